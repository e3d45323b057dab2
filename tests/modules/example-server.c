// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An RTRS server that keeps a note for each session. A write replaces the note;
 * a read returns the request's user message, followed by the note.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "rtrs-srv.h"

static ushort port = 4000;
module_param(port, ushort, 0444);
MODULE_PARM_DESC(port, "Port to listen on");

struct example_sess {
	char name[64];
	/* Guards the note: requests of different connections run at once. */
	struct mutex lock;
	size_t len;
	char note[256];
};

static struct rtrs_srv_ctx *example_ctx;

static int example_store(struct example_sess *sess, const char *data, size_t len)
{
	if (len > sizeof(sess->note))
		return -EFBIG;
	memcpy(sess->note, data, len);
	sess->len = len;
	return 0;
}

/* The lengths come from the client, and all of @data goes back to it. */
static int example_fetch(struct example_sess *sess, char *data, size_t len,
			 const void *usr, size_t usrlen)
{
	if (len < usrlen + sess->len)
		return -EOVERFLOW;
	memcpy(data, usr, usrlen);
	memcpy_and_pad(data + usrlen, len - usrlen, sess->note, sess->len, 0);
	return 0;
}

static int example_request(void *priv, struct rtrs_srv_op *op, void *data,
			   size_t len, const void *usr, size_t usrlen)
{
	struct example_sess *sess = priv;
	int err;

	mutex_lock(&sess->lock);
	if (op->dir == WRITE)
		err = example_store(sess, data, len);
	else
		err = example_fetch(sess, data, len, usr, usrlen);
	mutex_unlock(&sess->lock);

	/* This could as well happen later, from any context. */
	rtrs_srv_resp_rdma(op, err);
	return 0;
}

static int example_link_ev(struct rtrs_srv_sess *rtrs, enum rtrs_srv_link_ev ev,
			   void *priv)
{
	struct example_sess *sess = priv;

	if (ev == RTRS_SRV_LINK_EV_DISCONNECTED) {
		pr_info("%s has left\n", sess->name);
		kfree(sess);
		return 0;
	}

	sess = kzalloc_obj(*sess);
	if (!sess)
		return -ENOMEM;
	mutex_init(&sess->lock);
	rtrs_srv_get_path_name(rtrs, sess->name, sizeof(sess->name));
	rtrs_srv_set_sess_priv(rtrs, sess);
	pr_info("%s has arrived\n", sess->name);
	return 0;
}

static int __init example_init(void)
{
	struct rtrs_srv_ops ops = {
		.rdma_ev = example_request,
		.link_ev = example_link_ev,
	};

	example_ctx = rtrs_srv_open(&ops, port);
	return PTR_ERR_OR_ZERO(example_ctx);
}

static void __exit example_exit(void)
{
	rtrs_srv_close(example_ctx);
}

module_init(example_init);
module_exit(example_exit);

MODULE_DESCRIPTION("Example of an RTRS server");
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An RTRS client. Writing /sys/kernel/rtrs_note leaves a note with
 * example-server, and reading that file fetches it.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/completion.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "rtrs.h"

static char *path = "";
module_param(path, charp, 0444);
MODULE_PARM_DESC(path, "The first path, as [source@]destination");

static ushort port = 4000;
module_param(port, ushort, 0444);
MODULE_PARM_DESC(port, "The server's port");

static bool poll;
module_param(poll, bool, 0644);
MODULE_PARM_DESC(poll, "Poll for completions instead of sleeping");

static struct rtrs_clt_sess *example_sess;

struct example_call {
	struct completion done;
	int err;
};

static void example_done(void *priv, int err)
{
	struct example_call *call = priv;

	call->err = err;
	complete(&call->done);
}

/* Sends one request and waits for its answer. @data is from kmalloc(). */
static int example_call(int dir, void *data, size_t len)
{
	struct example_call call;
	struct rtrs_clt_req_ops ops = { .priv = &call, .conf_fn = example_done };
	struct kvec message[] = {
		{ "note of ", 8 },
		{ "example", 7 },
		{ ": ", 2 },
	};
	bool polled = READ_ONCE(poll);
	unsigned int queue = polled ? RTRS_POLL_QUEUE(0) : raw_smp_processor_id();
	struct rtrs_permit *permit;
	struct scatterlist sg;
	int err;

	init_completion(&call.done);
	sg_init_one(&sg, data, len);
	permit = rtrs_clt_get_queue_permit(example_sess, queue, RTRS_PERMIT_WAIT_KILLABLE);
	if (!permit)
		return -EINTR;
	err = rtrs_clt_request(dir, &ops, example_sess, permit, message,
			       ARRAY_SIZE(message), len, &sg, 1);
	if (!err) {
		while (polled && !completion_done(&call.done)) {
			rtrs_clt_rdma_cq_direct(example_sess, queue);
			cond_resched();
		}
		wait_for_completion(&call.done);
		err = call.err;
	}
	rtrs_clt_put_permit(example_sess, permit);
	return err;
}

static ssize_t rtrs_note_show(struct kobject *kobj, struct kobj_attribute *attr,
			      char *buf)
{
	const int size = 512;
	char *data = kmalloc(size, GFP_KERNEL);
	ssize_t ret;

	if (!data)
		return -ENOMEM;
	ret = example_call(READ, data, size) ?: sysfs_emit(buf, "%.*s", size, data);
	kfree(data);
	return ret;
}

static ssize_t rtrs_note_store(struct kobject *kobj, struct kobj_attribute *attr,
			       const char *buf, size_t len)
{
	char *data = kmemdup(buf, len, GFP_KERNEL);
	int err;

	if (!data)
		return -ENOMEM;
	err = example_call(WRITE, data, len);
	kfree(data);
	return err ?: len;
}

static struct kobj_attribute example_attr = __ATTR_RW(rtrs_note);

static void example_link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
	pr_info("the server is %s\n",
		ev == RTRS_CLT_LINK_EV_RECONNECTED ? "back" : "gone");
}

static int __init example_init(void)
{
	struct sockaddr_storage src, dst;
	struct rtrs_addr addr = { .src = &src, .dst = &dst };
	struct rtrs_clt_ops ops = { .link_ev = example_link_ev };
	struct rtrs_clt_config config = {
		.name = "example",
		.paths = &addr,
		.path_cnt = 1,
		.port = port,
		.reconnect_delay_sec = 1,
		.max_reconnect_attempts = -1,
		.nr_poll_queues = 1,
	};
	struct rtrs_attrs attrs;
	int err;

	err = rtrs_addr_to_sockaddr(path, strlen(path), port, &addr);
	if (err)
		return err;
	example_sess = rtrs_clt_open_config(&ops, &config);
	if (IS_ERR(example_sess))
		return PTR_ERR(example_sess);
	if (!rtrs_clt_query(example_sess, &attrs))
		pr_info("up to %u requests of %u bytes\n", attrs.queue_depth,
			attrs.max_io_size);

	err = sysfs_create_file(kernel_kobj, &example_attr.attr);
	if (err)
		rtrs_clt_close(example_sess);
	return err;
}

static void __exit example_exit(void)
{
	sysfs_remove_file(kernel_kobj, &example_attr.attr);
	rtrs_clt_close(example_sess);
}

module_init(example_init);
module_exit(example_exit);

MODULE_DESCRIPTION("Example of an RTRS client");
MODULE_LICENSE("GPL");

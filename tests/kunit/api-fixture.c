// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The two ends that the tests of the API talk through.
 */
#include <linux/delay.h>
#include <linux/highmem.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "api-fixture.h"
#include "rtrs-srv.h"

static char *address;
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "A local RDMA address, such as ip:192.0.2.1, for the tests of the API");

/* A server's link events carry nothing of its own, so there is one for all. */
struct api_server *api_server;

KUNIT_DEFINE_ACTION_WRAPPER(api_vfree, vfree, const void *);
KUNIT_DEFINE_ACTION_WRAPPER(api_srv_close, rtrs_srv_close, struct rtrs_srv_ctx *);
KUNIT_DEFINE_ACTION_WRAPPER(api_clt_close, rtrs_clt_close, struct rtrs_clt_sess *);

int api_init(struct kunit *test)
{
	if (!address)
		kunit_skip(test, "the module parameter \"address\" is not set");
	rtrs_test_seed(test);
	api_server = vzalloc(sizeof(*api_server));
	if (!api_server)
		return -ENOMEM;
	return kunit_add_action_or_reset(test, api_vfree, api_server);
}

void api_address(struct kunit *test, u16 port, struct sockaddr_storage *addr)
{
	struct sockaddr_storage src;
	struct rtrs_addr path = { &src, addr };

	KUNIT_ASSERT_EQ(test, rtrs_addr_to_sockaddr(address, strlen(address), port, &path), 0);
}

static void api_move(struct rtrs_srv_op *op, void *data, size_t offset, size_t len)
{
	api_server->aligned &= PAGE_ALIGNED(data);
	if (op->dir == WRITE)
		memcpy(api_server->data + offset, data, len);
	else
		memcpy(data, api_server->data + offset, len);
}

static int api_answer(struct api_server *server, struct rtrs_srv_op *op, size_t len,
		      const void *usr, size_t usr_len)
{
	int verdict = server->verdict;

	server->len = len;
	server->usr_len = usr_len;
	server->aligned &= IS_ALIGNED((uintptr_t)usr, 8);
	server->padded = usr_len >= 264 || !memchr_inv(usr + usr_len, 0, 264 - usr_len);
	memcpy(server->usr, usr, min_t(size_t, usr_len, API_MAX_USR));

	if (server->held)
		server->held[*(const u32 *)usr] = op;
	else if (!verdict)
		rtrs_srv_resp_rdma(op, server->answer);
	/* Fully ordered, so whoever sees the count also sees held[]. */
	atomic_inc_return(&server->requests);
	return verdict;
}

static int api_rdma_ev(void *priv, struct rtrs_srv_op *op, void *data, size_t len,
		       const void *usr, size_t usr_len)
{
	api_server->by_vec = false;
	api_server->aligned = true;
	api_move(op, data, 0, len);
	return api_answer(priv, op, len, usr, usr_len);
}

static int api_rdma_ev_vec(void *priv, struct rtrs_srv_op *op, const struct bio_vec *vec,
			   unsigned int nr_vecs, size_t len, const void *usr, size_t usr_len)
{
	size_t offset = 0;

	api_server->by_vec = true;
	api_server->aligned = true;
	for (; nr_vecs--; offset += vec++->bv_len)
		api_move(op, page_address(vec->bv_page) + vec->bv_offset, offset, vec->bv_len);
	if (offset != len)
		return -EBADMSG;
	return api_answer(priv, op, len, usr, usr_len);
}

static int api_srv_link_ev(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev, void *priv)
{
	if (ev == RTRS_SRV_LINK_EV_DISCONNECTED) {
		atomic_inc(&((struct api_server *)priv)->departures);
		return 0;
	}
	rtrs_srv_set_sess_priv(sess, api_server);
	api_server->queue_depth = rtrs_srv_get_queue_depth(sess);
	atomic_inc(&api_server->arrivals);
	return rtrs_srv_get_path_name(sess, api_server->name, sizeof(api_server->name)) ?:
	       api_server->admission;
}

/* On API_PORT if @cfg is NULL. The context is left in api_server->ctx. */
int api_listen(struct kunit *test, bool by_vec, const struct rtrs_srv_config *cfg)
{
	struct rtrs_srv_ops ops = {
		.rdma_ev = api_rdma_ev,
		.link_ev = api_srv_link_ev,
		.rdma_ev_vec = by_vec ? api_rdma_ev_vec : NULL,
	};
	struct rtrs_srv_ctx *ctx;

	ctx = cfg ? rtrs_srv_open_config(&ops, cfg) : rtrs_srv_open(&ops, API_PORT);
	if (IS_ERR(ctx))
		return PTR_ERR(ctx);
	api_server->ctx = ctx;
	return kunit_add_action_or_reset(test, api_srv_close, ctx);
}

void api_stop_listening(struct kunit *test, struct rtrs_srv_ctx *ctx)
{
	kunit_release_action(test, api_srv_close, ctx);
}

static void api_clt_link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
	struct api_client *client = priv;

	atomic_inc(ev == RTRS_CLT_LINK_EV_RECONNECTED ? &client->ups : &client->downs);
}

/* The session has one path and one poll queue. Returns an ERR_PTR() on failure. */
struct api_client *api_try_connect(struct kunit *test, const char *name, u16 port)
{
	struct api_client *client = kunit_kzalloc(test, sizeof(*client), GFP_KERNEL);
	struct rtrs_clt_ops ops = { client, api_clt_link_ev };
	struct sockaddr_storage dst;
	struct rtrs_addr path = { .dst = &dst };

	KUNIT_ASSERT_NOT_NULL(test, client);
	client->con_type = RTRS_IO_CON;
	api_address(test, port, &dst);
	client->sess = rtrs_clt_open(&ops, name, &path, 1, port, 0, 0, -1, 1);
	if (IS_ERR(client->sess))
		return ERR_CAST(client->sess);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, api_clt_close, client->sess), 0);
	KUNIT_ASSERT_EQ(test, rtrs_clt_query(client->sess, &client->attrs), 0);
	return client;
}

struct api_client *api_connect(struct kunit *test, const char *name, u16 port)
{
	struct api_client *client = api_try_connect(test, name, port);

	KUNIT_ASSERT_EQ(test, PTR_ERR_OR_ZERO(client), 0);
	return client;
}

/* A server on API_PORT, and a session "kunit" with it. */
struct api_client *api_start(struct kunit *test, bool by_vec)
{
	KUNIT_ASSERT_EQ(test, api_listen(test, by_vec, NULL), 0);
	return api_connect(test, "kunit", API_PORT);
}

void api_disconnect(struct kunit *test, struct api_client *client)
{
	kunit_release_action(test, api_clt_close, client->sess);
}

/* Does not end the test, which may have requests to answer and permits to return. */
void api_await(struct kunit *test, atomic_t *counter, int value)
{
	unsigned long deadline = jiffies + API_PATIENCE;

	while (atomic_read_acquire(counter) < value && time_before(jiffies, deadline))
		msleep(20);
	KUNIT_EXPECT_EQ(test, atomic_read(counter), value);
}

static void api_conf(void *priv, int err)
{
	struct api_call *call = priv;

	call->err = err;
	atomic_inc_return(&call->completions);
}

void api_call_init(struct api_call *call)
{
	*call = (struct api_call){ .ops = { call, api_conf } };
}

struct api_wait {
	struct completion done;
	int err;
};

static void api_wake(void *priv, int err)
{
	struct api_wait *wait = priv;

	wait->err = err;
	complete(&wait->done);
}

/* One request, from its permit to its result. @sg is terminated, or NULL. */
int api_request(struct api_client *client, int dir, const struct kvec *vec, size_t nr,
		struct scatterlist *sg)
{
	struct api_wait wait;
	struct rtrs_clt_req_ops ops = { &wait, api_wake };
	struct rtrs_permit *permit;
	struct scatterlist *entry;
	size_t len = 0;
	int err;

	for (entry = sg; entry; entry = sg_next(entry))
		len += entry->length;
	init_completion(&wait.done);
	permit = rtrs_clt_get_permit(client->sess, client->con_type, RTRS_PERMIT_WAIT);
	err = rtrs_clt_request(dir, &ops, client->sess, permit, vec, nr, len, sg, sg_nents(sg));
	if (!err)
		wait_for_completion(&wait.done);
	rtrs_clt_put_permit(client->sess, permit);
	return err ?: wait.err;
}

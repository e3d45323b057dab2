// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server module's start and end, and the functions that it exports to
 * consumers. The work is done in server/; Documentation/server-design.rst has
 * the map.
 */
#include <linux/module.h>
#include <rdma/ib_addr.h>

#include "rtrs-srv.h"
#include "core/addr.h"
#include "server/addresses.h"
#include "server/ctx.h"
#include "server/handshake-ext.h"
#include "server/identity-sysfs.h"
#include "server/link.h"
#include "server/listen.h"
#include "server/liveness.h"
#include "server/module.h"
#include "server/params.h"
#include "server/request.h"
#include "server/session.h"
#include "server/shrinker.h"
#include "server/sysfs.h"

/*
 * A consumer with rdma_ev_vec takes a request's data in several data buffers.
 * Any other needs it in one, so its requests are limited to the size of a chunk.
 */
static int rtrs_srv_size_buffers(struct rtrs_srv_ctx *ctx)
{
	u32 chunk_size = rtrs_srv_params.max_chunk_size;
	u32 buf_size;

	if (ctx->ops.rdma_ev_vec) {
		ctx->max_io_size = rtrs_srv_params.max_io_size;
		buf_size = max_t(u32, RTRS_SRV_MAX_IO_SIZE, chunk_size) / RTRS_SRV_MAX_VECS;
	} else {
		ctx->max_io_size = min(rtrs_srv_params.max_io_size, chunk_size);
		buf_size = chunk_size;
	}
	return rtrs_srv_pool_init(&ctx->pool, buf_size, max(ctx->max_io_size, chunk_size));
}

static bool rtrs_srv_config_valid(const struct rtrs_srv_config *cfg)
{
	size_t i;

	for (i = 0; i < cfg->addr_cnt; i++)
		if (!rdma_addr_size((const struct sockaddr *)&cfg->addrs[i]))
			return false;
	return true;
}

/**
 * rtrs_srv_open_config() - start a server
 * @ops: its callbacks, which are copied
 * @cfg: where it listens, which is copied
 *
 * The server listens on RDMA devices and addresses as they appear, so none has
 * to exist yet.
 *
 * Context: May sleep.
 * Return: the server, or an ERR_PTR(): -EINVAL if a callback is missing or an
 * address is of no known family, -EADDRINUSE if the port is taken, -ENOMEM.
 */
struct rtrs_srv_ctx *rtrs_srv_open_config(const struct rtrs_srv_ops *ops,
					  const struct rtrs_srv_config *cfg)
{
	struct rtrs_srv_ctx *ctx;
	size_t i;
	int err;

	if (!ops->link_ev || !(ops->rdma_ev || ops->rdma_ev_vec) || !rtrs_srv_config_valid(cfg))
		return ERR_PTR(-EINVAL);
	ctx = kzalloc(struct_size(ctx, addrs, cfg->addr_cnt), GFP_KERNEL);
	if (!ctx)
		return ERR_PTR(-ENOMEM);
	ctx->ops = *ops;
	ctx->sysfs = &rtrs_srv_sysfs;
	ctx->server_id = cfg->server_id;
	ctx->port = cfg->port;
	ctx->addr_cnt = cfg->addr_cnt;
	for (i = 0; i < cfg->addr_cnt; i++)
		rtrs_addr_copy(&ctx->addrs[i], &cfg->addrs[i]);

	err = rtrs_srv_size_buffers(ctx);
	if (err)
		goto free_ctx;
	err = rtrs_srv_listen(ctx);
	if (err)
		goto close_links;
	return ctx;

close_links:
	rtrs_srv_links_close(ctx);
	rtrs_srv_pool_exit(&ctx->pool);
free_ctx:
	kfree(ctx);
	return ERR_PTR(err);
}
EXPORT_SYMBOL(rtrs_srv_open_config);

/**
 * rtrs_srv_open() - start a server on every address
 * @ops: its callbacks, which are copied
 * @port: its port
 *
 * Context: May sleep.
 * Return: as rtrs_srv_open_config().
 */
struct rtrs_srv_ctx *rtrs_srv_open(struct rtrs_srv_ops *ops, u16 port)
{
	struct rtrs_srv_config cfg = { .port = port };

	return rtrs_srv_open_config(ops, &cfg);
}
EXPORT_SYMBOL(rtrs_srv_open);

/**
 * rtrs_srv_close() - stop a server and free it
 * @ctx: the server
 *
 * Drops every path, and waits for the consumer to answer the requests that it
 * has. No callback runs after this returns.
 *
 * Context: May sleep; not from a callback.
 */
void rtrs_srv_close(struct rtrs_srv_ctx *ctx)
{
	rtrs_srv_unlisten(ctx);
	rtrs_srv_links_close(ctx);
	rtrs_srv_pool_exit(&ctx->pool);
	kfree(ctx);
}
EXPORT_SYMBOL(rtrs_srv_close);

/**
 * rtrs_srv_set_sess_priv() - set what the callbacks get for a session
 * @sess: the session
 * @priv: their @priv argument from now on
 *
 * Context: Any; normally the CONNECTED event.
 */
void rtrs_srv_set_sess_priv(struct rtrs_srv_sess *sess, void *priv)
{
	WRITE_ONCE(sess->priv, priv);
}
EXPORT_SYMBOL(rtrs_srv_set_sess_priv);

/**
 * rtrs_srv_get_path_name() - get a session's name
 * @sess: the session
 * @pathname: where to put it; it is terminated, and cut short if need be
 * @len: the size of @pathname
 *
 * Context: Process context.
 * Return: 0, or -ENOTCONN if the session has no path left.
 */
int rtrs_srv_get_path_name(struct rtrs_srv_sess *sess, char *pathname, size_t len)
{
	if (list_empty(&sess->links))
		return -ENOTCONN;
	strscpy(pathname, sess->name, len);
	return 0;
}
EXPORT_SYMBOL(rtrs_srv_get_path_name);

/**
 * rtrs_srv_get_queue_depth() - get the number of a session's slots
 * @sess: the session
 *
 * Context: Any.
 * Return: the most requests that the consumer can have from it at a time.
 */
int rtrs_srv_get_queue_depth(struct rtrs_srv_sess *sess)
{
	return rtrs_srv_params.sess_queue_depth;
}
EXPORT_SYMBOL(rtrs_srv_get_queue_depth);

/**
 * rtrs_srv_get_identity() - get the identity that a session's client has proved
 * @sess: the session
 *
 * Context: Any.
 * Return: a string that lasts as long as the session, or NULL if the client has
 * not authenticated.
 */
const char *rtrs_srv_get_identity(struct rtrs_srv_sess *sess)
{
	return sess->identity[0] ? sess->identity : NULL;
}
EXPORT_SYMBOL(rtrs_srv_get_identity);

/**
 * rtrs_srv_get_uuid() - get the UUID that the client has given a session
 * @sess: the session
 *
 * A client keeps the UUID when it reconnects, so it tells a client that returns
 * from a new one of the same name.
 *
 * Context: Any.
 * Return: a UUID that lasts as long as the session.
 */
const uuid_t *rtrs_srv_get_uuid(struct rtrs_srv_sess *sess)
{
	return &sess->uuid;
}
EXPORT_SYMBOL_GPL(rtrs_srv_get_uuid);

/**
 * rtrs_srv_get_addrs() - list the addresses at which a session's server can be reached
 * @sess: the session
 * @addrs: where to store them, without a port
 * @max: how many fit there
 *
 * These are the routable IP addresses of RoCE ports, and the GIDs of InfiniBand ports with
 * the IPv4 addresses of IPoIB, as far as the server serves them.
 *
 * Context: May sleep.
 * Return: how many have been stored.
 */
size_t rtrs_srv_get_addrs(struct rtrs_srv_sess *sess, struct sockaddr_storage *addrs, size_t max)
{
	return rtrs_srv_list_addrs(sess->ctx, addrs, max);
}
EXPORT_SYMBOL_GPL(rtrs_srv_get_addrs);

/**
 * rtrs_srv_is_connected() - find out whether a session can still get requests
 * @sess: the session
 *
 * A session that has lost its last path lasts until its requests are answered.
 *
 * Context: Process context.
 * Return: true if one of its paths is connected, as far as the server knows.
 */
bool rtrs_srv_is_connected(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_link *link;
	bool connected = false;

	spin_lock(&sess->lock);
	rtrs_srv_sess_for_each_link(link, sess)
		connected |= rtrs_srv_link_state(link) == RTRS_SRV_CONNECTED;
	spin_unlock(&sess->lock);
	return connected;
}
EXPORT_SYMBOL_GPL(rtrs_srv_is_connected);

static struct rtrs_srv_req *to_req(const struct rtrs_srv_op *op)
{
	return container_of(op, struct rtrs_srv_req, op);
}

/**
 * rtrs_srv_resp_rdma() - answer a request
 * @id: the request, which is no longer the caller's afterwards, and nor are
 *	its data and user message
 * @errno: 0 or a negative errno; a read returns its data only with 0
 *
 * Context: Any.
 * Return: false if the send queue is full. The answer is then sent later, so
 * the caller has nothing to do in either case.
 */
bool rtrs_srv_resp_rdma(struct rtrs_srv_op *id, int errno)
{
	return rtrs_srv_req_complete(to_req(id), errno);
}
EXPORT_SYMBOL(rtrs_srv_resp_rdma);

/**
 * rtrs_srv_op_priv() - get the consumer's space in a request
 * @id: the request
 *
 * Context: Any.
 * Return: &rtrs_srv_ops.op_priv_size bytes, aligned as by kmalloc(). They are
 * the consumer's until it answers, and are not cleared between requests.
 */
void *rtrs_srv_op_priv(struct rtrs_srv_op *id)
{
	return to_req(id)->priv;
}
EXPORT_SYMBOL(rtrs_srv_op_priv);

/**
 * rtrs_srv_op_mark() - have rtrs_srv_count_marked() count a request until it is answered
 * @id: the request
 * @mark: a number other than 0, such as that of its disk
 *
 * Context: Any.
 */
void rtrs_srv_op_mark(struct rtrs_srv_op *id, u32 mark)
{
	struct rtrs_srv_req *req = to_req(id);
	struct rtrs_srv_slot *slot = &req->con->link->sess->slots[req->msg.slot];

	WRITE_ONCE(slot->marked_at, jiffies);
	/* This publishes the time to rtrs_srv_count_marked(). */
	smp_store_release(&slot->mark, mark);
}
EXPORT_SYMBOL_GPL(rtrs_srv_op_mark);

/**
 * rtrs_srv_count_marked() - count the unanswered requests that have a mark
 * @sess: the session
 * @mark: what they were given with rtrs_srv_op_mark()
 * @oldest: is set to the jiffies since the first of them was marked, or to 0
 *
 * This looks at each slot in turn, so the IO path needs no lock and no list for it.
 *
 * Context: Any.
 * Return: their number.
 */
unsigned int rtrs_srv_count_marked(struct rtrs_srv_sess *sess, u32 mark, unsigned long *oldest)
{
	unsigned long now = jiffies, earliest = now, marked_at;
	unsigned int count = 0, i;

	for (i = 0; i < rtrs_srv_params.sess_queue_depth; i++) {
		/* This pairs with the release in rtrs_srv_op_mark(). */
		if (smp_load_acquire(&sess->slots[i].mark) != mark)
			continue;
		count++;
		marked_at = READ_ONCE(sess->slots[i].marked_at);
		if (time_before(marked_at, earliest))
			earliest = marked_at;
	}
	*oldest = now - earliest;
	return count;
}
EXPORT_SYMBOL_GPL(rtrs_srv_count_marked);

/**
 * rtrs_srv_op_peer() - get the address that a request came from
 * @id: the request
 *
 * Context: Any.
 * Return: the client's end of the request's path, valid until it is answered.
 */
const struct sockaddr *rtrs_srv_op_peer(const struct rtrs_srv_op *id)
{
	return (const struct sockaddr *)&to_req(id)->con->link->path.base.src;
}
EXPORT_SYMBOL(rtrs_srv_op_peer);

static int __init rtrs_srv_init(void)
{
	int err;

	err = rtrs_srv_params_check();
	if (err)
		return err;
	err = rtrs_srv_keyring_create();
	if (err)
		return err;
	err = rtrs_srv_shrinker_init();
	if (err)
		goto destroy_keyring;
	err = rtrs_srv_sysfs_init();
	if (err)
		goto exit_shrinker;
	err = rtrs_srv_identity_sysfs_init();
	if (err)
		goto exit_sysfs;
	err = rtrs_srv_workqueues_create();
	if (err)
		goto exit_identity_sysfs;
	rtrs_srv_liveness_watch_ports();
	return 0;

exit_identity_sysfs:
	rtrs_srv_identity_sysfs_exit();
exit_sysfs:
	rtrs_srv_sysfs_exit();
exit_shrinker:
	rtrs_srv_shrinker_exit();
destroy_keyring:
	rtrs_srv_keyring_destroy();
	return err;
}

static void __exit rtrs_srv_exit(void)
{
	rtrs_srv_liveness_unwatch_ports();
	rtrs_srv_workqueues_destroy();
	rtrs_srv_identity_sysfs_exit();
	rtrs_srv_sysfs_exit();
	rtrs_srv_shrinker_exit();
	rtrs_srv_keyring_destroy();
}

module_init(rtrs_srv_init);
module_exit(rtrs_srv_exit);

MODULE_DESCRIPTION("RDMA multipath transport: server");
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Listeners, and the vetting of connect requests. A request that passes is
 * attached to its path, whose worker does the slow part and accepts it.
 *
 * A refusal here leaves every existing path alone, and only a client that has
 * been admitted can evict a path of the extended protocol.
 */
#include <net/net_namespace.h>
#include <rdma/ib_cm.h>

#include "rtrs-srv-pri.h"

/* A connect request that is being vetted. */
struct rtrs_srv_knock {
	struct rtrs_srv_ctx *ctx;
	struct rdma_cm_id *cm_id;
	struct sockaddr_storage *client;
	struct sockaddr_storage *server;
	struct rtrs_conn_req req;
	u32 features;
	u16 cid;
	u16 cid_num;
	u16 recon_cnt;
	bool may_create;
	const char *refusal;
};

static int rtrs_srv_deny(struct rtrs_srv_knock *knock, int err, const char *why)
{
	knock->refusal = why;
	return err;
}

void rtrs_srv_send_reject(struct rdma_cm_id *cm_id, int err)
{
	struct rtrs_conn_rsp rsp = {
		.magic = cpu_to_le16(RTRS_MAGIC),
		.version = cpu_to_le16(RTRS_VERSION),
		.errno = cpu_to_le16(err),
	};

	rdma_reject(cm_id, &rsp, sizeof(rsp), IB_CM_REJ_CONSUMER_DEFINED);
}

static bool rtrs_srv_serves(const struct rtrs_srv_ctx *ctx,
			    const struct sockaddr_storage *addr)
{
	size_t i;

	for (i = 0; i < ctx->addr_cnt; i++)
		if (rtrs_addr_same_host(&ctx->addrs[i], addr))
			return true;
	return !ctx->addr_cnt;
}

static int rtrs_srv_decode_knock(struct rtrs_srv_knock *knock,
				 const struct rdma_conn_param *param)
{
	struct rtrs_conn_req *req = &knock->req;

	if (param->private_data_len >= sizeof(*req))
		memcpy(req, param->private_data, sizeof(*req));
	if (!rtrs_conn_req_valid(req))
		return rtrs_srv_deny(knock, -ECONNRESET, "malformed connect request");
	knock->features = rtrs_features(req->marker, req->features);
	knock->cid = le16_to_cpu(req->cid);
	knock->cid_num = le16_to_cpu(req->cid_num);
	knock->recon_cnt = le16_to_cpu(req->recon_cnt);
	knock->may_create = knock->features ||
			    req->first_conn & (RTRS_FIRST_CONN | RTRS_FIRST_CONN_BE);

	if (!rtrs_srv_serves(knock->ctx, knock->server))
		return rtrs_srv_deny(knock, -EADDRNOTAVAIL, "this address is not served");
	if (READ_ONCE(rtrs_srv_params.require_auth) && !(knock->features & RTRS_FEAT_AUTH))
		return rtrs_srv_deny(knock, -ENOKEY, "authentication is required");
	if (knock->cid_num > READ_ONCE(rtrs_srv_params.max_connections))
		return rtrs_srv_deny(knock, -EUSERS, "max_connections is exceeded");
	return 0;
}

static bool rtrs_srv_same_client(const struct rtrs_srv_knock *knock,
				 const struct rtrs_srv_path *path)
{
	return rtrs_addr_same_host(&path->base.src, knock->client);
}

/*
 * Whether @path is an incarnation of the path that knocks. Anyone can make that
 * claim, so it counts against another address only once admitted to the session.
 */
static bool rtrs_srv_is_incarnation(const struct rtrs_srv_knock *knock,
				    const struct rtrs_srv_path *path)
{
	if (path->ctx != knock->ctx || !uuid_equal(&path->uuid, &knock->req.path_uuid))
		return false;
	return rtrs_srv_same_client(knock, path) ||
	       (path->sess && uuid_equal(&path->sess_uuid, &knock->req.sess_uuid));
}

static struct rtrs_srv_path *rtrs_srv_find_path(const struct rtrs_srv_knock *knock)
{
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &rtrs_srv_paths, entry)
		if (path->recon_cnt == knock->recon_cnt && rtrs_srv_is_incarnation(knock, path))
			return path;
	return NULL;
}

static int rtrs_srv_vet_join(struct rtrs_srv_knock *knock, struct rtrs_srv_path *path)
{
	if (rtrs_srv_is_ending(path))
		return rtrs_srv_deny(knock, -ECONNRESET, "the path is closing");
	if (knock->cid_num != path->cid_num || knock->features != path->terms.features ||
	    knock->cm_id->device != path->dev || !rtrs_srv_same_client(knock, path))
		return rtrs_srv_deny(knock, -ECONNRESET, "the connection differs from its path");
	if (test_bit(knock->cid, path->cids))
		return rtrs_srv_deny(knock, -ECONNRESET, "the connection's number is taken");
	if (rtrs_srv_is_ext(path) && READ_ONCE(path->state) != RTRS_SRV_JOINING)
		return rtrs_srv_deny(knock, -ECONNRESET, "the path is not admitted");

	if (!rtrs_srv_is_auth(path))
		return uuid_equal(&path->sess_uuid, &knock->req.sess_uuid) ? 0 :
		       rtrs_srv_deny(knock, -ECONNRESET, "the path is another session's");
	if (!path->sess || !rtrs_auth_verify(&path->key, RTRS_TAG_JOIN, knock->cid,
					     knock->req.join_tag, RTRS_JOIN_TAG_SIZE))
		return rtrs_srv_deny(knock, -EKEYREJECTED, "wrong tag");
	return 0;
}

static bool rtrs_srv_is_old_sibling(const struct rtrs_srv_knock *knock,
				    const struct rtrs_srv_path *path)
{
	return path->ctx == knock->ctx && !rtrs_srv_is_ext(path) &&
	       uuid_equal(&path->sess_uuid, &knock->req.sess_uuid);
}

/* Refuses a stale attempt; otherwise evicts what needs no admission to evict. */
static int rtrs_srv_succeed(struct rtrs_srv_knock *knock)
{
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &rtrs_srv_paths, entry)
		if (rtrs_srv_is_incarnation(knock, path) &&
		    !rtrs_recon_cnt_after(knock->recon_cnt, path->recon_cnt))
			return rtrs_srv_deny(knock, -ECONNRESET, "a newer attempt is here");

	list_for_each_entry(path, &rtrs_srv_paths, entry)
		if (rtrs_srv_is_incarnation(knock, path) &&
		    (!path->sess || (!knock->features && rtrs_srv_is_old_sibling(knock, path))))
			rtrs_srv_fail(path, -ECONNRESET, "replaced by a new connection");
	return 0;
}

/* Protocol 2.0 can tell the cause of a refusal only now, so look ahead. */
static int rtrs_srv_vet_old_path(struct rtrs_srv_knock *knock)
{
	struct rtrs_srv_sess *sess = rtrs_srv_find_sess(knock->ctx, &knock->req.sess_uuid);
	struct rtrs_srv_path *path;
	const char *limit;

	if (sess && sess->features)
		return rtrs_srv_deny(knock, sess->identity[0] ? -EKEYREJECTED : -ECONNRESET,
				     "the session speaks the extended protocol");

	list_for_each_entry(path, &rtrs_srv_paths, entry) {
		if (!rtrs_srv_is_old_sibling(knock, path) || rtrs_srv_is_ending(path))
			continue;
		if (rtrs_srv_same_client(knock, path) &&
		    rtrs_addr_same_host(&path->base.dst, knock->server))
			return rtrs_srv_deny(knock, -EEXIST, "the session has this path already");
		/* Whichever of the two is admitted first creates the session. */
		if (!sess)
			knock->may_create |= path->may_create;
	}
	if (!sess && !knock->may_create)
		return rtrs_srv_deny(knock, -ENXIO, "no such session");

	limit = rtrs_srv_limit_reached(sess);
	if (limit)
		return rtrs_srv_deny(knock, -EUSERS, limit);
	if (!rtrs_srv_has_budget((size_t)rtrs_srv_params.sess_queue_depth *
				 rtrs_srv_params.max_chunk_size))
		return rtrs_srv_deny(knock, -ENOMEM, "memory_budget_mb is used up");
	return 0;
}

static int rtrs_srv_vet_handshakes(struct rtrs_srv_knock *knock)
{
	unsigned int limit = READ_ONCE(rtrs_srv_params.max_handshakes), all = 0, own = 0;
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &rtrs_srv_paths, entry) {
		if (path->sess)
			continue;
		all++;
		own += rtrs_srv_same_client(knock, path);
	}
	if (all >= limit || own >= max(limit / 4, 1U))
		return rtrs_srv_deny(knock, -EUSERS, "max_handshakes is reached");
	return 0;
}

static int rtrs_srv_vet_new_path(struct rtrs_srv_knock *knock)
{
	if (knock->features && knock->cid)
		return rtrs_srv_deny(knock, -ECONNRESET, "no such path");
	return rtrs_srv_succeed(knock) ?:
	       (knock->features ? 0 : rtrs_srv_vet_old_path(knock)) ?:
	       rtrs_srv_vet_handshakes(knock);
}

static void rtrs_srv_set_terms(struct rtrs_srv_path *path, u32 features)
{
	struct rtrs_terms *terms = &path->terms;

	terms->features = features;
	terms->queue_depth = rtrs_srv_params.sess_queue_depth;
	terms->max_hdr_size = RTRS_SRV_MAX_HDR_SIZE;
	if (features) {
		terms->max_io_size = path->ctx->max_io_size;
		terms->inline_size = rtrs_srv_params.inline_size;
		terms->window = min(RTRS_SRV_BASE_WINDOW, terms->queue_depth);
		path->proto = &rtrs_srv_ext_proto;
	} else {
		terms->max_io_size = rtrs_srv_params.max_chunk_size - terms->max_hdr_size;
		terms->new_rkey = rtrs_srv_params.always_invalidate;
		path->proto = &rtrs_srv_chunk_proto;
	}
}

static struct rtrs_srv_path *rtrs_srv_new_path(const struct rtrs_srv_knock *knock)
{
	struct rtrs_srv_path *path = rtrs_srv_path_create(knock->ctx);

	if (!path)
		return NULL;
	path->dev = knock->cm_id->device;
	path->uuid = knock->req.path_uuid;
	path->sess_uuid = knock->req.sess_uuid;
	path->recon_cnt = knock->recon_cnt;
	path->cid_num = knock->cid_num;
	rtrs_srv_set_terms(path, knock->features);
	rtrs_path_set_addrs(&path->base, knock->client, knock->server);
	rtrs_path_set_link(&path->base, knock->cm_id, knock->features);
	return path;
}

/* On success @con belongs to its path. */
static int rtrs_srv_place(struct rtrs_srv_knock *knock, struct rtrs_srv_con *con)
{
	struct rtrs_srv_path *path;
	int err;

	lockdep_assert_held(&rtrs_srv_mutex);
	path = rtrs_srv_find_path(knock);
	err = path ? rtrs_srv_vet_join(knock, path) : rtrs_srv_vet_new_path(knock);
	if (err)
		return err;
	path = path ?: rtrs_srv_new_path(knock);
	if (!path)
		return rtrs_srv_deny(knock, -ENOMEM, "out of memory");

	path->may_create |= knock->may_create;
	rtrs_srv_con_attach(con, path, knock->cm_id, knock->cid);
	return 0;
}

static int rtrs_srv_take(struct rtrs_srv_knock *knock, const struct rdma_conn_param *param)
{
	struct rtrs_srv_con *con = rtrs_srv_con_alloc();
	int err;

	if (!con)
		return rtrs_srv_deny(knock, -ENOMEM, "out of memory");
	if (knock->features)
		con->initiator_depth = min_t(int, param->initiator_depth,
					     knock->cm_id->device->attrs.max_qp_init_rd_atom);

	mutex_lock(&rtrs_srv_mutex);
	err = rtrs_srv_place(knock, con);
	mutex_unlock(&rtrs_srv_mutex);
	if (err)
		kfree(con);
	return err;
}

/* On an error the connection manager destroys @cm_id. */
static int rtrs_srv_listener_event(struct rdma_cm_id *cm_id, struct rdma_cm_event *ev)
{
	struct rtrs_srv_knock knock = {
		.ctx = cm_id->context,
		.cm_id = cm_id,
		.client = &cm_id->route.addr.dst_addr,
		.server = &cm_id->route.addr.src_addr,
	};
	struct rtrs_addr addr = { knock.client, knock.server };
	char name[RTRS_PATH_NAME_SIZE];
	int err;

	if (ev->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;
	err = rtrs_srv_decode_knock(&knock, &ev->param.conn) ?:
	      rtrs_srv_take(&knock, &ev->param.conn);
	if (err) {
		rtrs_addr_to_str(&addr, name, sizeof(name));
		rtrs_srv_log(false, "path %s refused: %s (%pe)\n", name, knock.refusal,
			     ERR_PTR(err));
		rtrs_srv_send_reject(cm_id, err);
	}
	return err;
}

/* The wildcard follows devices and addresses as they come and go. */
static int rtrs_srv_listen_on(struct rtrs_srv_ctx *ctx, sa_family_t family,
			      enum rdma_ucm_port_space ps, struct rdma_cm_id **listener)
{
	struct sockaddr_storage any = { .ss_family = family };
	struct rdma_cm_id *cm_id;

	cm_id = rdma_create_id(&init_net, rtrs_srv_listener_event, ctx, ps, IB_QPT_RC);
	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);
	*listener = cm_id;
	rtrs_addr_set_port(&any, ctx->port);
	return rdma_set_afonly(cm_id, 0) ?:
	       rdma_bind_addr(cm_id, (struct sockaddr *)&any) ?:
	       rdma_listen(cm_id, SOMAXCONN);
}

/* The caller calls rtrs_srv_unlisten() even after a failure. */
int rtrs_srv_listen(struct rtrs_srv_ctx *ctx)
{
	int err = rtrs_srv_listen_on(ctx, AF_INET6, RDMA_PS_TCP, &ctx->ip_listener) ?:
		  rtrs_srv_listen_on(ctx, AF_IB, RDMA_PS_IB, &ctx->ib_listener);

	/* That is how the connection manager says that a wildcard's port is taken. */
	return err == -EADDRNOTAVAIL ? -EADDRINUSE : err;
}

/* Afterwards the server gets no further path or connection. */
void rtrs_srv_unlisten(struct rtrs_srv_ctx *ctx)
{
	if (ctx->ip_listener)
		rdma_destroy_id(ctx->ip_listener);
	if (ctx->ib_listener)
		rdma_destroy_id(ctx->ib_listener);
}

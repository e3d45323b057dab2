// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A server's listeners. They check each connect request and attach it to its
 * link. The link's worker then does the slow part and accepts it, so that one
 * client does not hold up the connect requests of the others.
 */
#include <net/net_namespace.h>
#include <rdma/ib.h>

#include "core/quirks.h"
#include "core/addr.h"
#include "connect.h"
#include "ctx.h"
#include "handshake-ext.h"
#include "handshake-legacy.h"
#include "link.h"
#include "listen.h"
#include "log.h"

static struct rtrs_srv_link *rtrs_srv_listener_new_link(struct rtrs_srv_connect *cr)
{
	struct rtrs_srv_link *link;

	link = rtrs_srv_link_create(cr->ctx, cr->cm_id, &cr->origin, cr->nr_cons, cr->features);
	if (!link)
		return NULL;
	rtrs_srv_handshake_init(link, cr->ops);
	rtrs_srv_worker_init(link);
	return link;
}

/* On success, @con and the CM id belong to a link. */
static int rtrs_srv_listener_attach(struct rtrs_srv_connect *cr, struct rtrs_srv_con *con)
{
	struct rtrs_srv_link *link;
	int err;

	lockdep_assert_held(&rtrs_srv_mutex);
	link = rtrs_srv_connect_find_link(cr);
	err = link ? rtrs_srv_connect_vet_con(cr, link) : rtrs_srv_connect_vet_link(cr);
	if (err)
		return err;
	if (!link)
		link = rtrs_srv_listener_new_link(cr);
	if (!link)
		return rtrs_srv_connect_deny(cr, -ENOMEM, "out of memory");

	if (cr->may_create)
		rtrs_srv_handshake_allow_create(&link->handshake);
	rtrs_srv_worker_add_con(link, con, cr->cm_id, cr->cid);
	con->base.peer_quirks = rtrs_quirks_of_client(&cr->msg);
	return 0;
}

static int rtrs_srv_listener_connect(struct rtrs_srv_connect *cr,
				     const struct rdma_conn_param *param)
{
	struct rtrs_srv_con *con;
	int err;

	err = rtrs_srv_connect_decode(cr, param);
	if (err)
		return err;
	/* This is the one place where the server chooses between the protocols. */
	cr->ops = cr->features & RTRS_FEAT_EXT ? &rtrs_srv_ext_handshake :
						 &rtrs_srv_legacy_handshake;
	cr->ops->read_connect(cr, param);

	con = rtrs_srv_con_alloc(cr->initiator_depth, cr->generation);
	if (!con)
		return rtrs_srv_connect_deny(cr, -ENOMEM, "out of memory");
	mutex_lock(&rtrs_srv_mutex);
	err = rtrs_srv_listener_attach(cr, con);
	mutex_unlock(&rtrs_srv_mutex);
	if (err)
		kfree(con);
	return err;
}

/* If this returns an error, the connection manager destroys the new @cm_id. */
static int rtrs_srv_listener_event(struct rdma_cm_id *cm_id, struct rdma_cm_event *ev)
{
	struct rtrs_srv_connect cr = {
		.ctx = cm_id->context,
		.cm_id = cm_id,
		.client = &cm_id->route.addr.dst_addr,
		.server = &cm_id->route.addr.src_addr,
	};
	struct rtrs_addr addr = { cr.client, cr.server };
	char name[RTRS_PATH_NAME_SIZE];
	int err;

	if (ev->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;
	err = rtrs_srv_listener_connect(&cr, &ev->param.conn);
	if (!err)
		return 0;
	if (cr.refusal) {
		rtrs_srv_count_refusal(err);
		rtrs_addr_to_str(&addr, name, sizeof(name));
		rtrs_srv_log(false, "path %s refused: %s (%pe)\n", name, cr.refusal, ERR_PTR(err));
	}
	rtrs_srv_con_reject(cm_id, err);
	return err;
}

/*
 * A listener on the wildcard address follows devices and addresses as they come
 * and go. A server that serves only some addresses checks each request instead.
 */
static struct rdma_cm_id *rtrs_srv_listener_create(struct rtrs_srv_ctx *ctx, sa_family_t family,
						   enum rdma_ucm_port_space ps)
{
	struct sockaddr_storage any = { .ss_family = family };
	struct rdma_cm_id *cm_id;
	int err;

	cm_id = rdma_create_id(&init_net, rtrs_srv_listener_event, ctx, ps, IB_QPT_RC);
	if (IS_ERR(cm_id))
		return cm_id;
	err = rdma_set_afonly(cm_id, 0);
	if (err)
		goto destroy;
	rtrs_addr_set_port(&any, ctx->port);
	err = rdma_bind_addr(cm_id, (struct sockaddr *)&any);
	if (err)
		goto destroy;
	err = rdma_listen(cm_id, SOMAXCONN);
	if (err)
		goto destroy;
	return cm_id;

destroy:
	rdma_destroy_id(cm_id);
	/* The connection manager says -EADDRNOTAVAIL when a wildcard's port is taken. */
	return ERR_PTR(err == -EADDRNOTAVAIL ? -EADDRINUSE : err);
}

/* Even after a failure the server may have links, which the first listener let in. */
int rtrs_srv_listen(struct rtrs_srv_ctx *ctx)
{
	struct rtrs_srv_listeners *listeners = &ctx->listeners;

	listeners->ip = rtrs_srv_listener_create(ctx, AF_INET6, RDMA_PS_TCP);
	if (IS_ERR(listeners->ip))
		return PTR_ERR(listeners->ip);
	listeners->ib = rtrs_srv_listener_create(ctx, AF_IB, RDMA_PS_IB);
	if (IS_ERR(listeners->ib)) {
		rdma_destroy_id(listeners->ip);
		return PTR_ERR(listeners->ib);
	}
	return 0;
}

/* Afterwards the server gets no further link or connection. */
void rtrs_srv_unlisten(struct rtrs_srv_ctx *ctx)
{
	rdma_destroy_id(ctx->listeners.ip);
	rdma_destroy_id(ctx->listeners.ib);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The handshake of the legacy protocol. The client makes all its connections
 * first. It then names its session in an info request, and the info response
 * gives it the address and rkey of each slot's chunk.
 *
 * No message can carry a refusal. The client learns an error only from the
 * reject of a connect request, so as much as possible is checked there.
 */
#include "core/addr.h"
#include "connect.h"
#include "handshake-legacy.h"
#include "link.h"
#include "params.h"
#include "proto-legacy.h"
#include "session.h"

/* A client that is reconnecting clears the flag, and may only join its session. */
static void rtrs_srv_legacy_read_connect(struct rtrs_srv_connect *cr,
					 const struct rdma_conn_param *param)
{
	cr->may_create = cr->msg.first_conn & (RTRS_FIRST_CONN | RTRS_FIRST_CONN_BE);
}

/* Whether @link is a legacy link for the session of @cr, admitted or not. */
static bool rtrs_srv_legacy_is_sibling(const struct rtrs_srv_connect *cr,
				       const struct rtrs_srv_link *link)
{
	return link->ctx == cr->ctx && link->handshake.ops == &rtrs_srv_legacy_handshake &&
	       uuid_equal(&link->origin.sess_uuid, &cr->origin.sess_uuid);
}

/* Refuses a link that admission or its start would be likely to refuse later. */
static int rtrs_srv_legacy_look_ahead(struct rtrs_srv_connect *cr)
{
	struct rtrs_srv_sess *sess = rtrs_srv_sess_find(cr->ctx, &cr->origin.sess_uuid);
	struct rtrs_srv_link *link;
	const char *limit;

	if (sess && sess->features)
		return rtrs_srv_connect_deny(cr, sess->identity[0] ? -EKEYREJECTED : -ECONNRESET,
					     "the session speaks the extended protocol");

	rtrs_srv_for_each_link(link) {
		if (!rtrs_srv_legacy_is_sibling(cr, link) || rtrs_srv_link_is_ending(link))
			continue;
		if (rtrs_srv_connect_same_client(cr, link) &&
		    rtrs_addr_same_host(&link->path.base.dst, cr->server))
			return rtrs_srv_connect_deny(cr, -EEXIST,
						     "the session has this path already");
		/* Whichever of the two links is admitted first creates the session. */
		if (!sess)
			cr->may_create |= link->handshake.may_create;
	}
	if (!sess && !cr->may_create)
		return rtrs_srv_connect_deny(cr, -ENXIO, "no such session");

	limit = rtrs_srv_sess_limit_reached(sess);
	if (limit)
		return rtrs_srv_connect_deny(cr, -EUSERS, limit);
	if (!rtrs_srv_budget_has_room((size_t)rtrs_srv_params.sess_queue_depth *
				      rtrs_srv_params.max_chunk_size))
		return rtrs_srv_connect_deny(cr, -ENOMEM, "memory_budget_mb is used up");
	return 0;
}

/*
 * A legacy client can never prove more than that it knows the UUIDs. So its
 * connect request alone replaces the path's earlier links, even admitted ones.
 */
static int rtrs_srv_legacy_vet_link(struct rtrs_srv_connect *cr)
{
	struct rtrs_srv_link *link;
	int err;

	lockdep_assert_held(&rtrs_srv_mutex);
	err = rtrs_srv_connect_replace(cr);
	if (err)
		return err;
	rtrs_srv_for_each_link(link)
		if (rtrs_srv_connect_same_path(cr, link) && rtrs_srv_legacy_is_sibling(cr, link))
			rtrs_srv_link_fail(link, -ECONNRESET, "replaced by a new connection");
	return rtrs_srv_legacy_look_ahead(cr);
}

static void rtrs_srv_legacy_set_terms(struct rtrs_srv_link *link)
{
	struct rtrs_terms *terms = &link->terms;

	terms->max_io_size = rtrs_srv_params.max_chunk_size - terms->max_hdr_size;
	terms->new_rkey = rtrs_srv_params.always_invalidate;
}

/* The info response is large, so its buffer waits until the link is admitted. */
static int rtrs_srv_legacy_alloc_msgs(struct rtrs_srv_link *link)
{
	return rtrs_iu_alloc(&link->handshake.rx, &link->cons.service->base,
			     sizeof(struct rtrs_msg_info_req), DMA_FROM_DEVICE);
}

static void rtrs_srv_legacy_read_info_req(struct rtrs_srv_link *link)
{
	struct rtrs_msg_info_req *msg;

	msg = rtrs_srv_handshake_message(link, RTRS_MSG_INFO_REQ, sizeof(*msg));
	if (!msg || !rtrs_srv_handshake_all_joined(link))
		return;
	if (!rtrs_name_valid(msg->name, sizeof(msg->name))) {
		rtrs_srv_refuse(link, -EINVAL, "invalid session name");
		return;
	}
	strscpy(link->handshake.hello.name, msg->name, sizeof(msg->name));
	rtrs_srv_link_raise(link, RTRS_SRV_EV_IDENTIFIED);
}

/*
 * A legacy client cannot fence, and after an outage it repeats its requests in
 * any slot. So a new link waits until no lost link can still be running one
 * (guarantee 4): each link with requests has to prove alive, or to drain.
 */
static int rtrs_srv_legacy_may_join(struct rtrs_srv_link *link, struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_link *other;
	int err = 0;

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_sess_for_each_link(other, sess)
		if (rtrs_srv_link_is_ending(other) ||
		    (other->cons.complete && rtrs_srv_cons_inflight(&other->cons) &&
		     !rtrs_srv_liveness_confirm(other, link->worker.state_since)))
			err = -EAGAIN;
	return err;
}

static int rtrs_srv_legacy_start(struct rtrs_srv_link *link)
{
	u32 pages = rtrs_srv_params.max_chunk_size / RTRS_MR_PAGE;
	struct rtrs_iu *tx = &link->handshake.tx;
	u32 depth = link->terms.queue_depth;
	struct rtrs_msg_info_rsp *rsp;
	int err;

	if (pages > link->dev->attrs.max_fast_reg_page_list_len)
		return rtrs_srv_refuse(link, -EINVAL, "max_chunk_size is too large for the device");
	err = rtrs_iu_alloc(tx, &link->cons.service->base, struct_size(rsp, descs, depth),
			    DMA_TO_DEVICE);
	if (!err)
		err = rtrs_srv_legacy_alloc_chunks(link);
	if (err)
		return rtrs_srv_refuse(link, err, err == -ENOMEM ? rtrs_srv_budget_shortage() :
						  "cannot register the chunks");

	rsp = rtrs_iu_compose(tx);
	rsp->type = cpu_to_le16(RTRS_MSG_INFO_RSP);
	rsp->nr_descs = cpu_to_le16(depth);
	err = rtrs_srv_legacy_register_chunks(link, rsp->descs);
	if (err)
		return err;

	rtrs_srv_legacy_fill_recvs(link);
	rtrs_iu_send(tx, tx->size);
	return 0;
}

const struct rtrs_srv_handshake_ops rtrs_srv_legacy_handshake = {
	.proto = &rtrs_srv_legacy_proto,
	.read_connect = rtrs_srv_legacy_read_connect,
	.vet_link = rtrs_srv_legacy_vet_link,
	.vet_con = rtrs_srv_connect_vet_session,
	.set_terms = rtrs_srv_legacy_set_terms,
	.alloc_msgs = rtrs_srv_legacy_alloc_msgs,
	.read_first = rtrs_srv_legacy_read_info_req,
	.may_join = rtrs_srv_legacy_may_join,
	.admitted = RTRS_SRV_EV_COMPLETE,
	.start = rtrs_srv_legacy_start,
};

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A link's handshake, which has one step for each of five states of the path:
 *
 * resolving   Find the route of the service connection, and so the device.
 * connecting  Connect the service connection. The accept decides the protocol.
 * admitting   Introduce the session and authenticate, if the protocol can.
 * joining     Connect the other connections, and give them their first buffers.
 * starting    Post the receives, and tell the server.
 *
 * No step waits. The path's worker calls it again whenever something has happened,
 * and it returns -EINPROGRESS until it is done. Nor does a step undo anything: an
 * error ends the link, and rtrs_clt_link_free() frees whatever the link has by then.
 */
#include "cm.h"
#include "con.h"
#include "core/fault.h"
#include "core/quirks.h"
#include "core/wire.h"
#include "handshake.h"
#include "link.h"
#include "proto-ext.h"
#include "proto-legacy.h"
#include "settings.h"

/*
 * A link makes this many connections at a time. More would only queue in the adapters'
 * firmware, and overflow the receives of the server's connection manager.
 */
#define RTRS_CLT_JOIN_WINDOW	8

static int rtrs_clt_step_resolve(struct rtrs_clt_link *link)
{
	struct rtrs_clt_con *con = link->cons[RTRS_CLT_SERVICE_CID];
	const char *lack;
	int err;

	if (!con) {
		err = rtrs_clt_link_add_con(link, RTRS_CLT_SERVICE_CID);
		if (err == -ENODEV || err == -EADDRNOTAVAIL)
			return rtrs_clt_link_fail(link, err, "no RDMA device has the local address",
						  NULL);
		return err ? err : -EINPROGRESS;
	}
	if (rtrs_clt_con_stage(con) != RTRS_CON_ROUTED)
		return -EINPROGRESS;

	err = rtrs_clt_link_bind(link);
	if (err)
		return err;
	err = link->params.ops->reserve_src(link);
	if (err)
		return rtrs_clt_link_fail(link, err, "the session has this path already", NULL);
	lack = rtrs_device_lacks(link->dev, con->base.cm_id->port_num, true);
	return lack ? rtrs_clt_link_fail(link, -ESOCKTNOSUPPORT, lack, NULL) : 0;
}

static u32 rtrs_clt_features_offered(const struct rtrs_clt_link *link)
{
	return RTRS_FEAT_EXT | RTRS_FEAT_CUT | RTRS_FEAT_PACE | RTRS_FEAT_LIST |
	       (rtrs_size_sge(&link->dev->attrs) > 1 ? RTRS_FEAT_WIDE : 0) |
	       (rtrs_clt_authenticates(link->params.settings) ? RTRS_FEAT_AUTH : 0);
}

/* A legacy server ignores the marker, the features and the flags. */
static void rtrs_clt_fill_conn_req(struct rtrs_clt_con *con, struct rtrs_conn_req *req)
{
	struct rtrs_clt_link *link = con->link;

	rtrs_clt_cm_fill_request(req, &link->params.settings->uuid, &link->params.path_uuid,
				 con->base.cid, rtrs_clt_link_nr_cons(link));
	req->recon_cnt = cpu_to_le16(link->params.recon_cnt);
	req->marker = cpu_to_le16(RTRS_EXT_MARKER);
	req->features = cpu_to_le32(rtrs_clt_features_offered(link));
	req->generation = cpu_to_le32(con->renewal.generation);
	req->flags = link->params.patient ? RTRS_CONN_PATIENT : 0;
	rtrs_quirks_announce(link->dev, req);
}

static int rtrs_clt_connect_service(struct rtrs_clt_con *con)
{
	struct rtrs_clt_link *link = con->link;
	struct rtrs_conn_req req;
	struct ib_pd *pd;
	int err;

	pd = ib_alloc_pd(link->dev, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	link->pd = pd;

	rtrs_clt_fill_conn_req(con, &req);
	/* A mainline server reads whichever of the two bits suits its own byte order. */
	if (link->params.ops->connecting(link))
		req.first_conn = RTRS_FIRST_CONN | RTRS_FIRST_CONN_BE;
	err = rtrs_clt_con_connect(con, &req);
	return err ? err : -EINPROGRESS;
}

/* Reads the accept of the service connection. This is where a link gets its protocol. */
static int rtrs_clt_read_terms(struct rtrs_clt_link *link, const struct rtrs_conn_rsp *accept)
{
	struct rtrs_terms *terms = &link->terms;
	int max_depth;

	if (!rtrs_terms_decode(accept, terms) ||
	    (terms->features & ~rtrs_clt_features_offered(link)))
		return rtrs_clt_link_violation(link, "invalid accept");
	if (rtrs_clt_authenticates(link->params.settings) && !(terms->features & RTRS_FEAT_AUTH))
		return rtrs_clt_link_fail(link, -ENOPROTOOPT, "the server cannot authenticate",
					  NULL);
	if (terms->features & RTRS_FEAT_CUT)
		link->proto = &rtrs_clt_proto_cut;
	else if (terms->features & RTRS_FEAT_EXT)
		link->proto = &rtrs_clt_proto_ext;
	else
		link->proto = &rtrs_clt_proto_legacy;

	max_depth = link->params.ops->accepted(link);
	if (max_depth < 0)
		return rtrs_clt_link_fail_transient(link, max_depth,
						    "another path was accepted first");
	link->depth = min_t(u32, terms->queue_depth, max_depth);
	return 0;
}

static int rtrs_clt_step_connect(struct rtrs_clt_link *link)
{
	struct rtrs_clt_con *con = link->cons[RTRS_CLT_SERVICE_CID];

	switch (rtrs_clt_con_stage(con)) {
	case RTRS_CON_ROUTED:
		return rtrs_clt_connect_service(con);
	case RTRS_CON_ACCEPTED:
		return rtrs_clt_read_terms(link, &con->accept);
	default:
		return -EINPROGRESS;
	}
}

static int rtrs_clt_step_admit(struct rtrs_clt_link *link)
{
	return link->proto->admit ? link->proto->admit(link) : 0;
}

int rtrs_clt_handshake_send_join(struct rtrs_clt_con *con)
{
	const struct rtrs_clt_proto *proto = con->link->proto;
	struct rtrs_conn_req req;
	int err;

	rtrs_clt_fill_conn_req(con, &req);
	if (proto->sign_join) {
		err = proto->sign_join(con, &req);
		if (err)
			return err;
	}
	return rtrs_clt_con_connect(con, &req);
}

/* Moves connection @cid on, if it can be. Returns 0 once the server has accepted it. */
static int rtrs_clt_advance_join(struct rtrs_clt_link *link, u16 cid)
{
	struct rtrs_clt_con *con = link->cons[cid];
	int err;

	if (!con)
		err = rtrs_clt_link_add_con(link, cid);
	else if (rtrs_clt_con_stage(con) == RTRS_CON_ROUTED)
		err = rtrs_clt_handshake_send_join(con);
	else
		return rtrs_clt_con_stage(con) == RTRS_CON_ACCEPTED ? 0 : -EINPROGRESS;
	return err ? err : -EINPROGRESS;
}

int rtrs_clt_handshake_check_join(struct rtrs_clt_con *con)
{
	const struct rtrs_clt_proto *proto = con->link->proto;

	if (!rtrs_version_ok(con->accept.magic, con->accept.version) || con->accept.errno)
		return rtrs_clt_link_violation(con->link, "invalid accept");
	return proto->verify_join ? proto->verify_join(con) : 0;
}

static int rtrs_clt_step_join(struct rtrs_clt_link *link)
{
	u32 nr_cons = rtrs_clt_link_nr_cons(link), waiting = 0, cid;
	int err;

	for (cid = 1; cid < nr_cons && waiting < RTRS_CLT_JOIN_WINDOW; cid++) {
		err = rtrs_clt_advance_join(link, cid);
		if (err == -EINPROGRESS)
			waiting++;
		else if (err)
			return err;
	}
	if (waiting)
		return -EINPROGRESS;

	for (cid = 1; cid < nr_cons; cid++) {
		err = rtrs_clt_handshake_check_join(link->cons[cid]);
		if (err)
			return err;
	}
	return rtrs_clt_link_alloc_reqs(link);
}

/* The server may send on any connection as soon as it has the message that is sent here. */
static int rtrs_clt_step_start(struct rtrs_clt_link *link)
{
	int err;

	if (link->start_sent)
		return link->proto->await_ready(link);

	err = link->proto->send_start(link);
	if (err)
		return err;
	WRITE_ONCE(link->start_sent, true);
	return -EINPROGRESS;
}

/* Returns 0 when the step is done, -EINPROGRESS, or another error if it has failed. */
int rtrs_clt_handshake_step(struct rtrs_clt_link *link, enum rtrs_clt_state state)
{
	static int (*const steps[RTRS_CLT_NR_STATES])(struct rtrs_clt_link *link) = {
		[RTRS_CLT_RESOLVING] = rtrs_clt_step_resolve,
		[RTRS_CLT_CONNECTING] = rtrs_clt_step_connect,
		[RTRS_CLT_ADMITTING] = rtrs_clt_step_admit,
		[RTRS_CLT_JOINING] = rtrs_clt_step_join,
		[RTRS_CLT_STARTING] = rtrs_clt_step_start,
	};

	return rtrs_should_fail(RTRS_FAULT_CONNECT) ? -EIO : steps[state](link);
}

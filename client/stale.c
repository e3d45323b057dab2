// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The query for a stale link, which is a link that the client has lost and that a
 * legacy server may still hold. The legacy protocol has no fence, so this is the
 * only way to learn that the link's requests are over.
 *
 * The query is a connect request with the lost link's path UUID, over the addresses
 * of a link that is up. The server refuses it with ECONNRESET while it has the stale
 * link or its requests, and afterwards as a duplicate of the link that is up.
 */
#include <rdma/ib_verbs.h>

#include "cm.h"
#include "stale.h"

/**
 * struct rtrs_clt_stale_attempt - a query that is under way
 * @query: what it asks
 * @event: is completed when the route is known, and when the attempt is over
 * @routed: the route is known
 * @gone: the server has shown that it does not have the stale link
 */
struct rtrs_clt_stale_attempt {
	struct rtrs_clt_stale_query *query;
	struct completion event;
	bool routed;
	bool gone;
};

static int rtrs_clt_stale_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *ev)
{
	struct rtrs_clt_stale_attempt *attempt = id->context;
	struct rtrs_clt_stale_query *query = attempt->query;
	int err;

	switch (ev->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		err = rtrs_clt_cm_resolve_route(id, query->has_route ? &query->route : NULL,
						query->timeout_ms);
		if (err == -EINPROGRESS)
			return 0;
		attempt->routed = !err;
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		attempt->routed = true;
		break;
	case RDMA_CM_EVENT_REJECTED:
		err = rtrs_clt_cm_refusal(id, ev);
		attempt->gone = err == -EEXIST || err == -ENXIO;
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		attempt->gone = true;
		break;
	default:
		break;
	}
	complete(&attempt->event);
	return 0;
}

/*
 * Sends the connect request, and waits for at most @timeout jiffies for the answer.
 *
 * The request has to name a queue pair, although that is never used. The queue pair
 * is not attached to @id, so the CM does not establish a connection if the server
 * should accept. It rejects the accept when @id is destroyed.
 */
static void rtrs_clt_stale_ask(struct rtrs_clt_stale_query *query, struct rdma_cm_id *id,
			       unsigned long timeout)
{
	struct rtrs_clt_stale_attempt *attempt = id->context;
	struct ib_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = id->port_num,
	};
	struct rtrs_conn_req req;
	struct rdma_conn_param param = { .private_data = &req, .private_data_len = sizeof(req) };
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;

	pd = ib_alloc_pd(id->device, 0);
	if (IS_ERR(pd))
		return;
	cq = ib_alloc_cq(id->device, NULL, 2, 0, IB_POLL_DIRECT);
	if (IS_ERR(cq))
		goto dealloc_pd;
	attr.send_cq = cq;
	attr.recv_cq = cq;
	qp = ib_create_qp(pd, &attr);
	if (IS_ERR(qp))
		goto free_cq;

	rtrs_clt_cm_fill_request(&req, &query->sess_uuid, &query->path_uuid, 0, 1);
	param.qp_num = qp->qp_num;
	if (!rdma_connect(id, &param))
		wait_for_completion_timeout(&attempt->event, timeout);

	ib_destroy_qp(qp);
free_cq:
	ib_free_cq(cq);
dealloc_pd:
	ib_dealloc_pd(pd);
}

/* Returns false if the server still has the link, and also if it could not be asked. */
bool rtrs_clt_stale_link_is_gone(struct rtrs_clt_stale_query *query)
{
	struct rtrs_clt_stale_attempt attempt = { .query = query };
	unsigned long left = msecs_to_jiffies(query->timeout_ms);
	struct rdma_cm_id *id;

	init_completion(&attempt.event);
	id = rtrs_clt_cm_create_id(&query->dst, rtrs_clt_stale_cm_handler, &attempt);
	if (IS_ERR(id))
		return false;
	if (rdma_resolve_addr(id, (struct sockaddr *)&query->src, (struct sockaddr *)&query->dst,
			      query->timeout_ms))
		goto destroy_id;
	left = wait_for_completion_timeout(&attempt.event, left);
	if (left && attempt.routed)
		rtrs_clt_stale_ask(query, id, left);

destroy_id:
	/* This waits for the handler, so the verdict cannot change afterwards. */
	rdma_destroy_id(id);
	return attempt.gone;
}

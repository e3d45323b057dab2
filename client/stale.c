// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds out whether a protocol 2.0 server still has a path that we have lost.
 *
 * The question is a connect request with the lost path's UUID, over the
 * addresses of a path that is up. It is refused with ECONNRESET while the
 * server has that path or its requests, and afterwards as a duplicate.
 */
#include <linux/sched/mm.h>

#include "rtrs-clt.h"

#define RTRS_GHOST_REPEAT	HZ
/* The request needs a queue pair's number, but never gets to use it. */
#define RTRS_GHOST_QP_NUM	1

struct rtrs_ghost {
	struct sockaddr_storage src;
	struct sockaddr_storage dst;
	struct rtrs_conn_req req;
	struct rtrs_clt_loss *loss;
	unsigned long since;
	u32 timeout_ms;
	struct completion answered;
	bool gone;
};

static int rtrs_ghost_connect(struct rtrs_ghost *ghost, struct rdma_cm_id *id)
{
	struct rdma_conn_param param = {
		.private_data = &ghost->req,
		.private_data_len = sizeof(ghost->req),
		.qp_num = RTRS_GHOST_QP_NUM,
	};

	return rdma_connect_locked(id, &param);
}

static int rtrs_ghost_handler(struct rdma_cm_id *id, struct rdma_cm_event *ev)
{
	struct rtrs_ghost *ghost = id->context;
	unsigned int noio = memalloc_noio_save();
	bool waiting = false;
	int err;

	switch (ev->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		waiting = !rdma_resolve_route(id, ghost->timeout_ms);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		waiting = !rtrs_ghost_connect(ghost, id);
		break;
	case RDMA_CM_EVENT_REJECTED:
		err = rtrs_clt_reject_errno(id, ev);
		ghost->gone = err == -EEXIST || err == -ENXIO;
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		ghost->gone = true;
		break;
	default:
		break;
	}
	memalloc_noio_restore(noio);
	if (!waiting)
		complete(&ghost->answered);
	return 0;
}

static bool rtrs_ghost_is_gone(struct rtrs_ghost *ghost)
{
	struct rdma_cm_id *id = rtrs_clt_create_id(&ghost->dst, rtrs_ghost_handler, ghost);

	if (IS_ERR(id))
		return false;
	init_completion(&ghost->answered);
	if (!rdma_resolve_addr(id, (struct sockaddr *)&ghost->src, (struct sockaddr *)&ghost->dst,
			       ghost->timeout_ms))
		wait_for_completion_timeout(&ghost->answered, msecs_to_jiffies(ghost->timeout_ms));
	rdma_destroy_id(id);
	return ghost->gone;
}

/* Prepares the question about the oldest loss; false if there is none to ask. */
static bool rtrs_ghost_prepare(struct rtrs_clt_sess *sess, struct rtrs_ghost *ghost)
{
	struct rtrs_clt_loss *loss = list_first_entry_or_null(&sess->losses, typeof(*loss), entry);
	struct rtrs_clt_chan *chan, *via = NULL;

	list_for_each_entry(chan, &sess->chans, entry)
		if (!via || READ_ONCE(via->suspect))
			via = chan;
	if (!loss || loss->path_id || !via)
		return false;

	ghost->src = via->path->src;
	ghost->dst = via->path->base.dst;
	ghost->loss = loss;
	ghost->since = loss->since;
	ghost->timeout_ms = rtrs_tuned(sess, RTRS_CONNECT_TIMEOUT_MS);
	rtrs_clt_fill_conn_req(&ghost->req, sess, &loss->path_uuid, 0, 1);
	return true;
}

/* The loss may have ended meanwhile, and a later one have its memory. */
static void rtrs_ghost_conclude(struct rtrs_clt_sess *sess, struct rtrs_ghost *ghost)
{
	struct rtrs_clt_loss *loss;

	list_for_each_entry(loss, &sess->losses, entry)
		if (loss == ghost->loss && loss->since == ghost->since)
			WRITE_ONCE(loss->drained, true);
	rtrs_clt_review_losses(sess);
}

void rtrs_clt_ghost_work(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, ghost_work.work);
	struct rtrs_ghost ghost = {};
	unsigned int noio;
	bool ask, gone;

	mutex_lock(&sess->lock);
	ask = rtrs_ghost_prepare(sess, &ghost);
	mutex_unlock(&sess->lock);
	if (!ask)
		return;

	noio = memalloc_noio_save();
	gone = rtrs_ghost_is_gone(&ghost);
	memalloc_noio_restore(noio);
	if (!gone) {
		queue_delayed_work(rtrs_clt_wq, &sess->ghost_work, RTRS_GHOST_REPEAT);
		return;
	}
	mutex_lock(&sess->lock);
	rtrs_ghost_conclude(sess, &ghost);
	mutex_unlock(&sess->lock);
}

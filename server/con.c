// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A server connection's resources, from its accept to its end. All but the
 * first two functions run in the path's worker.
 */
#include "rtrs-srv-pri.h"

/*
 * Drivers round a queue up to a power of two, after the drain marker and often
 * an entry of their own have been added.
 */
#define RTRS_SRV_QUEUE(entries)	((entries) - 2)

/* Roughly what adapters spend on an entry of each queue. */
#define RTRS_SRV_SEND_COST	512
#define RTRS_SRV_RECV_COST	128
#define RTRS_SRV_CQE_COST	64

static void rtrs_srv_con_fail(struct rtrs_con *base, const struct rtrs_reason *reason)
{
	rtrs_srv_fail_for(to_srv_con(base)->path, reason);
}

static const struct rtrs_con_ops rtrs_srv_con_ops = {
	.fail = rtrs_srv_con_fail,
	.retired = rtrs_srv_retired,
};

static int rtrs_srv_con_event(struct rdma_cm_id *cm_id, struct rdma_cm_event *ev)
{
	struct rtrs_con *con = cm_id->context;

	rtrs_count(con->path, RTRS_CNT_CM_EVENTS);
	if (ev->event != RDMA_CM_EVENT_ESTABLISHED)
		rtrs_con_cm_lost(con, ev);
	return 0;
}

struct rtrs_srv_con *rtrs_srv_con_alloc(void)
{
	return kzalloc_obj(struct rtrs_srv_con, GFP_KERNEL | __GFP_NOWARN);
}

/* Called from the handler of @cm_id's connect request, which keeps events off. */
void rtrs_srv_con_attach(struct rtrs_srv_con *con, struct rtrs_srv_path *path,
			 struct rdma_cm_id *cm_id, u16 cid)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_con_init(&con->base, &rtrs_srv_con_ops, &path->base, cid);
	con->base.cm_id = cm_id;
	con->path = path;
	con->proto = path->proto;
	rtrs_srv_io_init(con);
	cm_id->context = &con->base;
	cm_id->event_handler = rtrs_srv_con_event;

	if (!cid) {
		path->service = con;
		path->hb.con = &con->base;
	}
	__set_bit(cid, path->cids);
	atomic_inc(&path->nr_busy_cons);
	list_add_tail(&con->entry, &path->joiners);
	rtrs_count(&path->base, RTRS_CNT_CM_EVENTS);
	rtrs_srv_heard(path);
	rtrs_srv_post(path, RTRS_SRV_EV_JOIN);
}

static bool rtrs_srv_size_con(struct rtrs_srv_con *con)
{
	const struct ib_device_attr *attr = &con->path->dev->attrs;
	u32 sq = RTRS_SRV_QUEUE(128), rq = RTRS_SRV_QUEUE(64);

	if (!rtrs_srv_is_service(con)) {
		sq = RTRS_SRV_QUEUE(256);
		/* One CPU may hold every permit, and the consumer all their requests. */
		rq = max_t(u32, rq, con->path->terms.queue_depth + RTRS_SRV_BATCH);
	}
	return rtrs_size_con(attr, sq, rq, &con->base.size);
}

static bool rtrs_srv_charge_con(struct rtrs_srv_con *con)
{
	const struct rtrs_con_size *size = &con->base.size;
	size_t cost = size->sq * RTRS_SRV_SEND_COST + size->rq * RTRS_SRV_RECV_COST +
		      rtrs_cq_entries(size) * RTRS_SRV_CQE_COST;

	if (!rtrs_srv_charge(NULL, cost, RTRS_SRV_FIXED))
		return false;
	con->charge = cost;
	return true;
}

static void rtrs_srv_cq_interrupt(struct ib_cq *cq, void *base)
{
	rtrs_srv_kick(to_srv_con(base));
}

/* Not a shared queue from the pool, as the consumer may sleep in its poller. */
static int rtrs_srv_create_cq(struct rtrs_srv_con *con)
{
	/* Clients with few CPUs each must not all land on the first vectors. */
	static atomic_t rotors[2];
	struct ib_device *dev = con->path->dev;
	u32 turn = atomic_inc_return(&rotors[rtrs_srv_is_service(con)]);
	struct ib_cq_init_attr attr = {
		.cqe = rtrs_cq_entries(&con->base.size),
		.comp_vector = turn % clamp_t(u32, dev->num_comp_vectors, 1, num_online_cpus()),
	};
	struct ib_cq *cq;
	int err;

	cq = ib_create_cq(dev, rtrs_srv_cq_interrupt, rtrs_con_async_event, &con->base, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	con->base.cq = cq;
	err = ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
	return min(err, 0);
}

static int rtrs_srv_create_queues(struct rtrs_srv_con *con)
{
	struct rtrs_srv_path *path = con->path;

	/* A domain of its own keeps a path's keys from all others (guarantee 6). */
	if (!path->pd) {
		struct ib_pd *pd = ib_alloc_pd(path->dev, 0);

		if (IS_ERR(pd))
			return PTR_ERR(pd);
		path->pd = pd;
	}
	return rtrs_srv_create_cq(con) ?: rtrs_con_create_qp(&con->base, path->pd);
}

static int rtrs_srv_send_accept(struct rtrs_srv_con *con)
{
	struct rtrs_srv_path *path = con->path;
	struct rtrs_conn_rsp rsp;
	struct rdma_conn_param param = {
		.private_data = &rsp,
		.private_data_len = sizeof(rsp),
		.initiator_depth = con->initiator_depth,
		.rnr_retry_count = RTRS_RNR_RETRY_FOREVER,
	};
	int err;

	rtrs_terms_encode(&path->terms, &rsp);
	if (rtrs_srv_is_auth(path) && !rtrs_srv_is_service(con)) {
		err = rtrs_auth_tag(&path->key, RTRS_TAG_ACCEPT, con->base.cid, rsp.join_tag,
				    sizeof(rsp.join_tag));
		if (err)
			return err;
	}
	rdma_lock_handler(con->base.cm_id);
	err = rdma_accept(con->base.cm_id, &param);
	rdma_unlock_handler(con->base.cm_id);
	return err;
}

static void rtrs_srv_accept_one(struct rtrs_srv_con *con)
{
	struct rtrs_srv_path *path = con->path;
	int err;

	if (!rtrs_srv_size_con(con)) {
		rtrs_srv_fail(path, -EOPNOTSUPP, "the RDMA device's queues are too small");
		return;
	}
	if (!rtrs_srv_charge_con(con)) {
		rtrs_srv_refuse(path, -ENOMEM, "memory_budget_mb is used up");
		return;
	}
	/* The greeting can overtake the end of the connection manager's exchange. */
	err = rtrs_srv_create_queues(con) ?:
	      (rtrs_srv_is_service(con) ? rtrs_srv_expect_greeting(path) : 0) ?:
	      rtrs_srv_send_accept(con);
	if (err) {
		rtrs_srv_fail(path, err, "cannot accept a connection");
		return;
	}
	con->accepted = true;
	path->nr_accepted++;
}

/* Accepts the connections that are waiting to join @path. */
void rtrs_srv_accept(struct rtrs_srv_path *path)
{
	struct rtrs_srv_con *con;

	while (!rtrs_srv_is_ending(path)) {
		mutex_lock(&rtrs_srv_mutex);
		con = list_first_entry_or_null(&path->joiners, struct rtrs_srv_con, entry);
		if (con)
			list_move_tail(&con->entry, &path->cons);
		mutex_unlock(&rtrs_srv_mutex);
		if (!con)
			break;
		rtrs_srv_accept_one(con);
	}
}

/* Disconnects; the path is told when all its connections have had their answers. */
void rtrs_srv_con_stop(struct rtrs_srv_con *con)
{
	if (!con->accepted)
		rtrs_srv_send_reject(con->base.cm_id,
				     con->path->reason.err == -ENOMEM ? -ENOMEM : -ECONNRESET);
	rtrs_con_stop(&con->base);
	rtrs_srv_con_put(con);
}

/* Afterwards neither the device nor the poller does anything for @con. */
void rtrs_srv_con_drain(struct rtrs_srv_con *con)
{
	rtrs_con_drain(&con->base);
	WRITE_ONCE(con->closed, true);
	cancel_work_sync(&con->poll_work);
	cancel_work_sync(&con->admin_work);
	cancel_delayed_work_sync(&con->retry_work);
}

void rtrs_srv_con_destroy_queues(struct rtrs_srv_con *con)
{
	rtrs_con_destroy_qp(&con->base);
	if (con->base.cq)
		ib_destroy_cq(con->base.cq);
	/* A late interrupt or a sibling may have queued it again, to do nothing. */
	cancel_work_sync(&con->poll_work);
	rtrs_srv_uncharge(NULL, con->charge, RTRS_SRV_FIXED);
}

void rtrs_srv_con_free(struct rtrs_srv_con *con)
{
	rdma_destroy_id(con->base.cm_id);
	kfree(con);
}

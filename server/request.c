// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The course of a request, in either protocol:
 *
 *   slot -> pieces -> fetch -> consumer -> reply
 *
 * Up to the consumer it is moved along by its connection's poller, a work item
 * that also handles the completions. Where it cannot go on it waits in one of
 * the poller's queues, and small requests pass it. The reply is sent from
 * wherever the consumer answers.
 */
#include <linux/export.h>

#include "rtrs-srv-pri.h"
#include "rtrs_srv_trace.h"

/* Completions in a row before other connections get the CPU. */
#define RTRS_SRV_POLL_BUDGET	(4 * RTRS_SRV_BATCH)
/* Nothing tells a starved connection when the machine has memory again. */
#define RTRS_SRV_RETRY_MS	10

static struct rtrs_srv_req *to_req(const struct rtrs_srv_op *op)
{
	return container_of(op, struct rtrs_srv_req, op);
}

/* Has the poller run. Any context. */
void rtrs_srv_kick(struct rtrs_srv_con *con)
{
	queue_work(con->poll_wq, &con->poll_work);
}

/* After the last put the connection may be freed at any moment. */
void rtrs_srv_con_put(struct rtrs_srv_con *con)
{
	struct rtrs_srv_path *path = con->path;

	if (atomic_dec_and_test(&con->running) && atomic_dec_and_test(&path->nr_busy_cons))
		rtrs_srv_post(path, RTRS_SRV_EV_DRAINED);
}

/* Posts all that is ready with one doorbell. The lock is held. */
static void rtrs_srv_send_locked(struct rtrs_srv_con *con)
{
	if (likely(!con->base.broken))
		con->proto->reply(con);
	rtrs_sq_flush(&con->base);
}

static void rtrs_srv_send(struct rtrs_srv_con *con)
{
	unsigned long flags;

	spin_lock_irqsave(&con->base.lock, flags);
	rtrs_srv_send_locked(con);
	spin_unlock_irqrestore(&con->base.lock, flags);
}

/* Returns false if the reply has to wait for room in the send queue. */
static bool rtrs_srv_answer(struct rtrs_srv_req *req, int errno)
{
	struct rtrs_srv_con *con = req->con;
	struct rtrs_srv_path *path = con->path;
	unsigned long flags;
	bool sent = true;

	req->errno = errno;
	rtrs_count_latency(&path->base, ktime_get_ns() - req->arrival_ns);
	trace_rtrs_srv_reply(req);
	if (!rtrs_srv_returns_data(req))
		trace_send_io_resp_imm(req);
	if (unlikely(req->usr != req->usr_area)) {
		kfree(req->usr);
		req->usr = req->usr_area;
	}
	/*
	 * Before the reply, upon which the client may use the slot on any path.
	 * Pairs with the cmpxchg in rtrs_srv_take_slot().
	 */
	smp_store_release(&path->sess->slots[req->msg.slot], 0);

	spin_lock_irqsave(&con->base.lock, flags);
	if (req->needs_pieces && !rtrs_srv_returns_data(req))
		rtrs_srv_put_pieces(req);
	list_add_tail(&req->entry, &con->replies);
	/* An interrupt of the poller can leave its replies to the batch too. */
	if (READ_ONCE(con->batcher) != current) {
		rtrs_srv_send_locked(con);
		sent = list_empty(&con->replies) || con->base.broken;
	}
	spin_unlock_irqrestore(&con->base.lock, flags);
	return sent;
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
	struct rtrs_srv_con *con = to_req(id)->con;
	bool sent = rtrs_srv_answer(to_req(id), errno);

	rtrs_srv_con_put(con);
	return sent;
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
 * rtrs_srv_op_peer() - get the address that a request came from
 * @id: the request
 *
 * Context: Any.
 * Return: the client's end of the request's path, valid until it is answered.
 */
const struct sockaddr *rtrs_srv_op_peer(const struct rtrs_srv_op *id)
{
	return (const struct sockaddr *)&to_req(id)->con->path->base.src;
}
EXPORT_SYMBOL(rtrs_srv_op_peer);

static void rtrs_srv_call_consumer(struct rtrs_srv_req *req)
{
	struct rtrs_srv_path *path = req->con->path;
	const struct rtrs_srv_ops *ops = &path->ctx->ops;
	void *priv = READ_ONCE(path->sess->priv);
	int err;

	/* The path drains only when all are back, and none can follow (guarantee 3). */
	if (rtrs_srv_is_ending(path) || !atomic_inc_not_zero(&req->con->running))
		return;

	if (!req->needs_pieces) {
		req->vec[0] = (struct bio_vec){ virt_to_page(req->buf.cpu), req->msg.len, 0 };
		req->nr_vecs = !!req->msg.len;
	}
	if (ops->rdma_ev_vec)
		err = ops->rdma_ev_vec(priv, &req->op, req->vec, req->nr_vecs, req->msg.len,
				       req->usr, req->msg.usr_len);
	else
		err = ops->rdma_ev(priv, &req->op, page_address(req->vec[0].bv_page),
				   req->msg.len, req->usr, req->msg.usr_len);
	if (err)
		rtrs_srv_resp_rdma(&req->op, err);
}

/* The service connection's poller must stay free for heartbeats and fences. */
static void rtrs_srv_admin_work(struct work_struct *work)
{
	struct rtrs_srv_con *con = container_of(work, struct rtrs_srv_con, admin_work);
	struct rtrs_srv_req *req, *next;
	struct blk_plug plug;
	LIST_HEAD(reqs);

	spin_lock_irq(&con->base.lock);
	list_splice_init(&con->admin, &reqs);
	spin_unlock_irq(&con->base.lock);

	blk_start_plug(&plug);
	list_for_each_entry_safe(req, next, &reqs, entry)
		rtrs_srv_call_consumer(req);
	blk_finish_plug(&plug);
}

/*
 * The poller's plug is being pulled. If that is because the consumer sleeps,
 * the batch ends. Otherwise the bios go down next, and those that complete at
 * once can still share a doorbell.
 */
static void rtrs_srv_unplug(struct blk_plug_cb *cb, bool from_schedule)
{
	struct rtrs_srv_con *con = container_of(cb, struct rtrs_srv_con, unplug);

	INIT_LIST_HEAD(&cb->list);
	if (from_schedule)
		WRITE_ONCE(con->batcher, NULL);
	if (from_schedule || !list_empty(&con->replies))
		rtrs_srv_send(con);
}

static void rtrs_srv_deliver(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	if (rtrs_srv_is_service(con)) {
		spin_lock_irq(&con->base.lock);
		list_add_tail(&req->entry, &con->admin);
		spin_unlock_irq(&con->base.lock);
		queue_work(rtrs_srv_io_wq, &con->admin_work);
		return;
	}
	/* As blk_check_plugged(), which would allocate. */
	if (list_empty(&con->unplug.list)) {
		list_add(&con->unplug.list, &current->plug->cb_list);
		WRITE_ONCE(con->batcher, current);
	}
	rtrs_srv_call_consumer(req);
}

/* Gives requests their pieces and starts their fetches, strictly in turn. */
static void rtrs_srv_serve_waiting(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;
	int err;

	list_for_each_entry_safe(req, next, &con->waiting, entry) {
		if (rtrs_srv_is_ending(con->path))
			return;
		if (req->needs_pieces && list_empty(&req->pieces) && !rtrs_srv_get_pieces(req)) {
			queue_delayed_work(con->poll_wq, &con->retry_work,
					   msecs_to_jiffies(RTRS_SRV_RETRY_MS));
			return;
		}
		err = req->needs_fetch ? con->proto->fetch(req) : 0;
		if (err == -EAGAIN)
			return;
		list_del(&req->entry);
		if (err == -EINPROGRESS)
			list_add_tail(&req->entry, &con->fetching);
		else
			rtrs_srv_deliver(req);
	}
}

static void rtrs_srv_serve_fetched(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;

	list_for_each_entry_safe(req, next, &con->fetching, entry) {
		if (!rtrs_sq_is_retired(&con->base, req->seq))
			return;
		list_del(&req->entry);
		con->proto->fetched(req);
		rtrs_srv_deliver(req);
	}
}

/*
 * A slot that is busy on another path means that the client has given that
 * path up and is repeating the request, which waits its turn (guarantee 2).
 */
static bool rtrs_srv_take_slot(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;
	struct rtrs_srv_path *path = con->path;
	u32 user;

	/* A late copy on a path that is ending must not cut the live one. */
	if (rtrs_srv_is_ending(path))
		return false;
	user = cmpxchg(&path->sess->slots[req->msg.slot], 0, path->id);
	if (likely(!user))
		return true;

	if (user == path->id) {
		rtrs_con_violation(&con->base, "request for a busy slot");
	} else {
		list_add_tail(&req->entry, &con->parked);
		rtrs_srv_cut(path->sess, user, "its request was repeated on another path");
	}
	return false;
}

static void rtrs_srv_begin(struct rtrs_srv_req *req)
{
	if (!rtrs_srv_take_slot(req))
		return;
	if (unlikely(req->errno))
		rtrs_srv_answer(req, req->errno);
	else if (req->needs_pieces || req->needs_fetch)
		list_add_tail(&req->entry, &req->con->waiting);
	else
		rtrs_srv_deliver(req);
}

static void rtrs_srv_serve_parked(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;
	LIST_HEAD(reqs);

	if (!atomic_read(&con->unpark) || !atomic_xchg(&con->unpark, 0))
		return;
	list_splice_init(&con->parked, &reqs);
	list_for_each_entry_safe(req, next, &reqs, entry)
		rtrs_srv_begin(req);
}

/* Guarantee 5. Consumers may read a whole structure past a short message. */
static int rtrs_srv_copy_usr(struct rtrs_srv_req *req)
{
	const void *usr = req->buf.cpu + req->msg.usr_offset;
	u16 len = req->msg.usr_len;
	void *copy;

	if (likely(len <= sizeof(req->usr_area))) {
		memcpy(req->usr_area, usr, len);
		if (len < req->usr_dirty)
			memset(req->usr_area + len, 0, req->usr_dirty - len);
		req->usr_dirty = len;
		return 0;
	}
	copy = kmemdup(usr, len, GFP_NOIO | __GFP_NOWARN);
	if (!copy)
		return -ENOMEM;
	req->usr = copy;
	return 0;
}

/*
 * Takes over a request that the protocol has decoded. If it has set an errno,
 * that is the answer.
 */
void rtrs_srv_receive(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	req->op.dir = req->msg.write ? WRITE : READ;
	req->arrival_ns = con->polled_ns;
	if (likely(!req->errno))
		req->errno = rtrs_srv_copy_usr(req);
	rtrs_count_request(&con->path->base, req->op.dir, req->msg.len + req->msg.usr_len);
	trace_rtrs_srv_request(req);
	rtrs_srv_begin(req);
}

/* Returns false if @imm is no heartbeat or acknowledgment that belongs here. */
bool rtrs_srv_heartbeat(struct rtrs_srv_con *con, u32 imm)
{
	if (!rtrs_srv_is_service(con) || !rtrs_hb_receive(&con->path->hb, imm))
		return false;
	rtrs_srv_heard(con->path);
	return true;
}

/* What else has waited for these sends is served at the end of the poll. */
void rtrs_srv_retired(struct rtrs_con *base)
{
	struct rtrs_srv_con *con = to_srv_con(base);

	rtrs_srv_reap_pieces(con);
	if (rtrs_srv_is_service(con))
		wake_up(&con->path->wait);
}

/* Returns true if completions may be left. */
static bool rtrs_srv_poll(struct rtrs_srv_con *con)
{
	struct ib_cq *cq = con->base.cq;
	int done, nr, i;

	con->polled_ns = ktime_get_ns();
	for (done = 0; done < RTRS_SRV_POLL_BUDGET; done += nr) {
		nr = ib_poll_cq(cq, RTRS_SRV_BATCH, con->wcs);
		for (i = 0; i < nr; i++)
			con->wcs[i].wr_cqe->done(cq, &con->wcs[i]);
		if (nr < RTRS_SRV_BATCH)
			return false;
	}
	return true;
}

static void rtrs_srv_poll_work(struct work_struct *work)
{
	struct rtrs_srv_con *con = container_of(work, struct rtrs_srv_con, poll_work);
	struct blk_plug plug;
	bool more;

	if (READ_ONCE(con->closed))
		return;

	blk_start_plug(&plug);
	more = rtrs_srv_poll(con);
	rtrs_srv_serve_parked(con);
	rtrs_srv_serve_fetched(con);
	rtrs_srv_serve_waiting(con);
	blk_finish_plug(&plug);
	WRITE_ONCE(con->batcher, NULL);
	rtrs_srv_send(con);

	if (more || ib_req_notify_cq(con->base.cq,
				     IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0)
		rtrs_srv_kick(con);
}

static void rtrs_srv_retry_work(struct work_struct *work)
{
	rtrs_srv_kick(container_of(work, struct rtrs_srv_con, retry_work.work));
}

void rtrs_srv_io_init(struct rtrs_srv_con *con)
{
	atomic_set(&con->running, 1);
	INIT_LIST_HEAD(&con->replies);
	INIT_LIST_HEAD(&con->admin);
	INIT_LIST_HEAD(&con->parked);
	INIT_LIST_HEAD(&con->waiting);
	INIT_LIST_HEAD(&con->fetching);
	INIT_LIST_HEAD(&con->unplug.list);
	con->unplug.callback = rtrs_srv_unplug;
	con->poll_wq = rtrs_srv_is_service(con) ? rtrs_srv_service_wq : rtrs_srv_io_wq;
	INIT_WORK(&con->poll_work, rtrs_srv_poll_work);
	INIT_WORK(&con->admin_work, rtrs_srv_admin_work);
	INIT_DELAYED_WORK(&con->retry_work, rtrs_srv_retry_work);
	rtrs_srv_cache_init(&con->cache);
	con->proto->init(con);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The course of a request, which is the same in both protocols:
 *
 *   take the slot -> get data buffers -> fetch the data -> consumer -> reply
 *
 * A small request skips the second and third steps. Up to the consumer, a
 * request is moved along by its connection's poller. Where it cannot go on it
 * waits in one of the connection's queues, and small requests overtake it. The
 * reply is sent from whatever context the consumer answers in, or with those that
 * follow it in the same run of the poller or the same interrupt.
 *
 * When a connection ends, the requests that the consumer does not have are dropped,
 * and their slots are free again as soon as it has stopped.
 */
#include <linux/blkdev.h>

#include "core/path.h"
#include "core/sendq.h"
#include "ctx.h"
#include "link.h"
#include "module.h"
#include "request.h"
#include "session.h"
#include "trace.h"

/* How many flows a run of the poller remembers as having to wait for data buffers */
#define RTRS_SRV_DENIED_FLOWS	16

static size_t rtrs_srv_req_size(const struct rtrs_srv_link *link)
{
	return sizeof(struct rtrs_srv_req) + link->ctx->ops.op_priv_size;
}

static size_t rtrs_srv_req_cost(const struct rtrs_srv_link *link, size_t size)
{
	return rtrs_srv_buf_cost(link, size) + rtrs_srv_req_size(link);
}

/* Allocates a request with a buffer of @size bytes, which belongs to the device. */
struct rtrs_srv_req *rtrs_srv_req_alloc(struct rtrs_srv_link *link, size_t size,
					enum dma_data_direction dir, enum rtrs_srv_charge type)
{
	gfp_t gfp = rtrs_srv_budget_gfp(type);
	struct rtrs_srv_req *req;

	if (!rtrs_srv_budget_charge(link->account, rtrs_srv_req_cost(link, size), type))
		return NULL;
	req = kzalloc_node(rtrs_srv_req_size(link), gfp, ibdev_to_node(link->dev));
	if (!req)
		goto uncharge;
	if (rtrs_srv_buf_alloc(link, &req->buf, size, dir, gfp))
		goto free;
	req->usr = req->usr_area;
	rtrs_srv_data_init(&req->data);
	return req;

free:
	kfree(req);
uncharge:
	rtrs_srv_budget_uncharge(link->account, rtrs_srv_req_cost(link, size), type);
	return NULL;
}

/* A request that was never answered may still have the copy of a long user message. */
void rtrs_srv_req_free(struct rtrs_srv_link *link, struct rtrs_srv_req *req, size_t size,
		       enum dma_data_direction dir, enum rtrs_srv_charge type)
{
	if (req->usr != req->usr_area)
		kfree(req->usr);
	rtrs_srv_buf_free(link, &req->buf, size, dir);
	kfree(req);
	rtrs_srv_budget_uncharge(link->account, rtrs_srv_req_cost(link, size), type);
}

/* Posts the queued replies, and whatever else is staged, with one doorbell. */
static void rtrs_srv_send_locked(struct rtrs_srv_con *con)
{
	lockdep_assert_held(&con->base.lock);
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

/*
 * The block layer is flushing the poller's plug. If that is because the consumer
 * is about to sleep, the batch ends, as its replies must not wait for that.
 * Otherwise the plugged bios are submitted next, and those that complete at
 * once can still share a doorbell.
 */
static void rtrs_srv_batch_unplug(struct blk_plug_cb *cb, bool from_schedule)
{
	struct rtrs_srv_con *con = cb->data;
	struct rtrs_srv_queues *queues = &con->queues;

	kfree(cb);
	queues->plugged = false;
	if (from_schedule)
		WRITE_ONCE(queues->batcher, NULL);
	if (from_schedule || !list_empty(&queues->replies))
		rtrs_srv_send(con);
}

/*
 * Holds back the replies that are made in the poller's context until its run
 * ends, so that they share a doorbell. That is only safe with a plug callback to
 * tell when the consumer sleeps. The block layer allocates the callback, and if
 * it cannot, each reply is sent at once. A run that has found at most one
 * completion starts no batch, as it seldom has anything to share.
 */
static void rtrs_srv_batch_begin(struct rtrs_srv_con *con)
{
	struct rtrs_srv_queues *queues = &con->queues;

	if (queues->plugged)
		return;
	if (con->poller.burst) {
		queues->plugged = blk_check_plugged(rtrs_srv_batch_unplug, con,
						    sizeof(struct blk_plug_cb));
		WRITE_ONCE(queues->batcher, queues->plugged ? current : NULL);
	}
	/*
	 * Replies may be queued that this run has found room for. Without the
	 * callback, they would wait for as long as the consumer sleeps.
	 */
	if (!queues->plugged && !list_empty(&queues->replies))
		rtrs_srv_send(con);
}

/* Ends the poller's batch, and posts all that its run has made ready. */
void rtrs_srv_queues_flush(struct rtrs_srv_con *con)
{
	WRITE_ONCE(con->queues.batcher, NULL);
	rtrs_srv_send(con);
}

/*
 * A disk often completes many requests in one interrupt. So unless @con has no other with
 * the consumer, a reply that is made there waits for the softirq at the interrupt's end.
 */
static bool rtrs_srv_batch_in_interrupt(struct rtrs_srv_con *con)
{
	lockdep_assert_held(&con->base.lock);
	if (in_task() || !rtrs_srv_con_has_several_running(con))
		return false;
	irq_poll_sched(&con->queues.interrupt_end);
	return true;
}

static int rtrs_srv_batch_end_interrupt(struct irq_poll *iop, int budget)
{
	struct rtrs_srv_con *con = container_of(iop, struct rtrs_srv_con, queues.interrupt_end);

	guard(spinlock_irqsave)(&con->base.lock);
	rtrs_srv_send_locked(con);
	irq_poll_complete(iop);
	return 0;
}

/* Gives up what a request holds that will never be answered. Its slot is free already. */
static void rtrs_srv_req_drop(struct rtrs_srv_req *req)
{
	lockdep_assert_held(&req->con->base.lock);
	WRITE_ONCE(req->exposure, RTRS_SRV_NOT_EXPOSED);
	rtrs_srv_data_put(req->con, &req->data);
}

/* Returns false if the reply has to wait for room in the send queue. */
static bool rtrs_srv_req_queue_reply(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	lockdep_assert_held(&con->base.lock);
	if (req->needs_bufs) {
		WRITE_ONCE(req->exposure, RTRS_SRV_NOT_EXPOSED);
		if (unlikely(req->withdrawn)) {
			req->withdrawn = false;
			req->errno = -EAGAIN;
			req->msg.invalidate = false;
		}
		if (!rtrs_srv_req_returns_data(req))
			rtrs_srv_data_put(con, &req->data);
	}
	list_add_tail(&req->entry, &con->queues.replies);
	/* An interrupt that arrives on top of the poller joins its batch too. */
	if (READ_ONCE(con->queues.batcher) == current || rtrs_srv_batch_in_interrupt(con))
		return true;
	rtrs_srv_send_locked(con);
	return list_empty(&con->queues.replies) || con->base.broken;
}

/* Returns as rtrs_srv_req_queue_reply(). */
static bool rtrs_srv_req_reply(struct rtrs_srv_req *req, int errno)
{
	struct rtrs_srv_con *con = req->con;
	struct rtrs_srv_link *link = con->link;
	unsigned long flags;
	bool sent = true;

	req->errno = errno;
	if (likely(!req->msg.internal))
		rtrs_count_latency(&link->path.base, ktime_get_ns() - req->arrival_ns);
	trace_rtrs_srv_reply(req);
	if (!rtrs_srv_req_returns_data(req))
		trace_send_io_resp_imm(req);
	if (unlikely(req->usr != req->usr_area)) {
		kfree(req->usr);
		req->usr = req->usr_area;
	}
	/* The client may use the slot on any link as soon as it has the reply. */
	rtrs_srv_sess_free_slot(link->sess, req->msg.slot);

	spin_lock_irqsave(&con->base.lock, flags);
	req->running = false;
	if (likely(!con->base.stopped)) {
		sent = rtrs_srv_req_queue_reply(req);
	} else {
		/* For a slot that was freed before the stop, the stop raises this event. */
		rtrs_srv_req_drop(req);
		rtrs_srv_link_raise(link, RTRS_SRV_EV_SLOT_FREED);
	}
	spin_unlock_irqrestore(&con->base.lock, flags);
	return sent;
}

/* Drops a request that has its slot, and has not reached the consumer. */
static void rtrs_srv_req_abandon(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	rtrs_srv_sess_free_slot(con->link->sess, req->msg.slot);
	spin_lock_irq(&con->base.lock);
	rtrs_srv_req_drop(req);
	spin_unlock_irq(&con->base.lock);
}

/* Takes a request back from the consumer; see rtrs_srv_resp_rdma(). */
bool rtrs_srv_req_complete(struct rtrs_srv_req *req, int errno)
{
	struct rtrs_srv_con *con = req->con;
	bool sent = rtrs_srv_req_reply(req, errno);

	rtrs_srv_con_put(con);
	return sent;
}

static void rtrs_srv_req_call_consumer(struct rtrs_srv_req *req)
{
	struct rtrs_srv_link *link = req->con->link;
	const struct rtrs_srv_ops *ops = &link->ctx->ops;
	void *priv = READ_ONCE(link->sess->priv);
	struct rtrs_srv_data *data = &req->data;
	int err;

	/*
	 * This test comes after the slot was taken, which is what the cut relies on. The
	 * link has drained when the last reference is gone, and none can be taken after
	 * that, which is what the fence of release 1.0.0 relies on (guarantee 3).
	 */
	if (unlikely(rtrs_srv_con_is_ending(req->con) || !rtrs_srv_con_tryget(req->con))) {
		rtrs_srv_req_abandon(req);
		return;
	}

	req->running = true;
	if (!req->needs_bufs) {
		data->vec[0] = (struct bio_vec){ virt_to_page(req->buf.cpu), req->msg.len,
						 offset_in_page(req->buf.cpu) };
		data->nr_vecs = !!req->msg.len;
	}
	if (ops->rdma_ev_vec)
		err = ops->rdma_ev_vec(priv, &req->op, data->vec, data->nr_vecs, req->msg.len,
				       req->usr, req->msg.usr_len);
	else
		err = ops->rdma_ev(priv, &req->op, bvec_virt(data->vec), req->msg.len,
				   req->usr, req->msg.usr_len);
	if (err)
		rtrs_srv_req_complete(req, err);
}

/* Hands the consumer the requests that have arrived on the service connection. */
static void rtrs_srv_admin_work(struct work_struct *work)
{
	struct rtrs_srv_con *con = container_of(work, struct rtrs_srv_con, queues.admin_work);
	struct rtrs_srv_req *req, *next;
	struct blk_plug plug;
	LIST_HEAD(reqs);

	spin_lock_irq(&con->base.lock);
	list_splice_init(&con->queues.admin, &reqs);
	spin_unlock_irq(&con->base.lock);

	blk_start_plug(&plug);
	list_for_each_entry_safe(req, next, &reqs, entry)
		rtrs_srv_req_call_consumer(req);
	blk_finish_plug(&plug);
}

/*
 * Hands a request that has all it needs to the consumer. The consumer may sleep,
 * and the service connection's poller must stay free for heartbeats and fences.
 * So that connection calls the consumer from a second work item.
 */
static __always_inline void rtrs_srv_req_deliver(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	if (rtrs_srv_con_is_service(con)) {
		spin_lock_irq(&con->base.lock);
		list_add_tail(&req->entry, &con->queues.admin);
		spin_unlock_irq(&con->base.lock);
		queue_work(rtrs_srv_io_wq, &con->queues.admin_work);
		return;
	}
	rtrs_srv_batch_begin(con);
	rtrs_srv_req_call_consumer(req);
}

/*
 * If the slot is busy, the client has given up the connection that has it, and is
 * repeating the request. A slot serves one request at a time (guarantee 2), so this
 * copy is parked until the other has ended.
 */
static noinline bool rtrs_srv_req_contend(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;
	struct rtrs_srv_sess *sess = con->link->sess;
	const struct rtrs_srv_con *user;
	int err;

	do {
		/* A late copy must not drop the link that has replaced its own. */
		if (rtrs_srv_con_is_ending(con))
			return false;
		user = rtrs_srv_sess_take_slot(sess, req->msg.slot, con);
		if (likely(!user))
			return true;
		err = rtrs_srv_sess_cut_user(sess, user, con);
	} while (err == -ENOENT);

	if (!err)
		list_add_tail(&req->entry, &con->queues.parked);
	else if (!rtrs_srv_con_is_ending(con))
		rtrs_con_violation(&con->base, "request for a busy slot");
	return false;
}

static __always_inline void rtrs_srv_req_start(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	if (unlikely(rtrs_srv_con_is_ending(con) ||
		     rtrs_srv_sess_take_slot(con->link->sess, req->msg.slot, con)) &&
	    !rtrs_srv_req_contend(req))
		return;
	if (unlikely(req->errno || req->msg.internal))
		rtrs_srv_req_reply(req, req->errno);
	else if (req->needs_bufs || req->needs_fetch)
		list_add_tail(&req->entry, &req->con->queues.waiting);
	else
		rtrs_srv_req_deliver(req);
}

/*
 * Copies the user message out of the client's reach (guarantee 5). Zeroes follow
 * the copy, because consumers may read a whole structure from a short message.
 */
static int rtrs_srv_req_copy_usr(struct rtrs_srv_req *req, const void *usr)
{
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

/* Takes over a request that its protocol has decoded, and whose user message is at @usr. */
void rtrs_srv_req_receive(struct rtrs_srv_req *req, const void *usr)
{
	struct rtrs_srv_con *con = req->con;

	req->op.dir = req->msg.write ? WRITE : READ;
	req->arrival_ns = con->poller.now_ns;
	req->data.nr_vecs = 0;
	req->has_flow = false;
	if (likely(!req->errno))
		req->errno = rtrs_srv_req_copy_usr(req, usr);
	if (likely(!req->msg.internal))
		rtrs_count_request(&con->link->path.base, req->op.dir,
				   req->msg.len + req->msg.usr_len);
	trace_rtrs_srv_request(req);
	rtrs_srv_req_start(req);
}

static void rtrs_srv_serve_parked(struct rtrs_srv_con *con)
{
	struct rtrs_srv_queues *queues = &con->queues;
	struct rtrs_srv_req *req, *next;
	LIST_HEAD(reqs);

	if (!atomic_read(&queues->unpark) || !atomic_xchg(&queues->unpark, 0))
		return;
	list_splice_init(&queues->parked, &reqs);
	list_for_each_entry_safe(req, next, &reqs, entry)
		rtrs_srv_req_start(req);
}

/* Fetches retire in the order in which they were staged. */
static void rtrs_srv_serve_fetching(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;

	list_for_each_entry_safe(req, next, &con->queues.fetching, entry) {
		if (!rtrs_sq_is_retired(&con->base, req->seq))
			return;
		list_del(&req->entry);
		con->proto->fetched(req);
		rtrs_srv_req_deliver(req);
	}
}

/* The flows whose oldest request on a connection has found no data buffers in this run */
struct rtrs_srv_denied {
	u32 count;
	u32 flows[RTRS_SRV_DENIED_FLOWS];
};

static u32 rtrs_srv_req_flow(struct rtrs_srv_req *req)
{
	struct rtrs_srv_link *link = req->con->link;
	const struct rtrs_srv_ops *ops = &link->ctx->ops;

	if (!req->has_flow && ops->flow_of)
		req->flow = ops->flow_of(READ_ONCE(link->sess->priv), req->usr, req->msg.usr_len);
	req->has_flow = true;
	return req->flow;
}

/* A flow's requests are served in turn, so that smaller ones cannot starve a large one. */
static bool rtrs_srv_req_get_data(struct rtrs_srv_req *req, struct rtrs_srv_denied *denied)
{
	u32 i;

	for (i = 0; i < min(denied->count, RTRS_SRV_DENIED_FLOWS); i++)
		if (denied->flows[i] == rtrs_srv_req_flow(req))
			return false;
	if (likely(rtrs_srv_data_get(req->con, &req->data, req->msg.len)) ||
	    rtrs_srv_data_borrow(req->con, &req->data, req->msg.len, rtrs_srv_req_flow(req)))
		return true;
	denied->flows[denied->count++ % RTRS_SRV_DENIED_FLOWS] = req->flow;
	return false;
}

/* Returns as &rtrs_srv_proto.fetch does, or -ENOMEM. */
static int rtrs_srv_req_fetch(struct rtrs_srv_req *req, struct rtrs_srv_denied *denied)
{
	if (unlikely(READ_ONCE(req->withdrawn)))
		return -ECANCELED;
	if (req->needs_bufs && list_empty(&req->data.bufs) && !rtrs_srv_req_get_data(req, denied))
		return -ENOMEM;
	return req->needs_fetch ? req->con->proto->fetch(req) : 0;
}

/* Gives requests their data buffers and starts their fetches. Returns whether all have some. */
static bool rtrs_srv_serve_waiting(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;
	struct rtrs_srv_denied denied;
	int err;

	denied.count = 0;
	list_for_each_entry_safe(req, next, &con->queues.waiting, entry) {
		if (rtrs_srv_con_is_ending(con))
			break;
		err = rtrs_srv_req_fetch(req, &denied);
		if (err == -ENOMEM)
			continue;
		if (err == -EAGAIN)
			break;
		list_del(&req->entry);
		if (err == -EINPROGRESS)
			list_add_tail(&req->entry, &con->queues.fetching);
		else if (err)
			rtrs_srv_req_reply(req, err);
		else
			rtrs_srv_req_deliver(req);
	}
	return !denied.count;
}

/*
 * Moves each queued request as far as it can go. Called by the poller, under its
 * block plug. Returns true if something is left waiting for memory.
 */
bool rtrs_srv_queues_serve(struct rtrs_srv_con *con)
{
	bool starved;

	rtrs_srv_serve_parked(con);
	rtrs_srv_serve_fetching(con);
	starved = !list_empty(&con->queues.waiting) && !rtrs_srv_serve_waiting(con);
	if (unlikely(starved || con->cache.starved))
		rtrs_srv_cache_set_starved(con, starved);
	if (unlikely(con->queues.cramped))
		con->proto->relieve(con);
	return starved || con->queues.cramped;
}

void rtrs_srv_queues_init(struct rtrs_srv_con *con)
{
	struct rtrs_srv_queues *queues = &con->queues;

	INIT_LIST_HEAD(&queues->replies);
	INIT_LIST_HEAD(&queues->admin);
	INIT_LIST_HEAD(&queues->parked);
	INIT_LIST_HEAD(&queues->waiting);
	INIT_LIST_HEAD(&queues->fetching);
	INIT_WORK(&queues->admin_work, rtrs_srv_admin_work);
	irq_poll_init(&queues->interrupt_end, 1, rtrs_srv_batch_end_interrupt);
}

/* The poller must have stopped, as it would queue the work again. */
void rtrs_srv_queues_stop(struct rtrs_srv_con *con)
{
	cancel_work_sync(&con->queues.admin_work);
	irq_poll_disable(&con->queues.interrupt_end);
}

/* Drops the queued requests of a connection that is drained, and whose poller has stopped. */
void rtrs_srv_queues_abandon(struct rtrs_srv_con *con)
{
	struct rtrs_srv_queues *queues = &con->queues;
	struct rtrs_srv_req *req;
	LIST_HEAD(reqs);

	spin_lock_irq(&con->base.lock);
	list_for_each_entry(req, &queues->replies, entry)
		rtrs_srv_req_drop(req);
	INIT_LIST_HEAD(&queues->replies);
	list_splice_init(&queues->admin, &reqs);
	spin_unlock_irq(&con->base.lock);

	list_splice_init(&queues->waiting, &reqs);
	list_splice_init(&queues->fetching, &reqs);
	list_for_each_entry(req, &reqs, entry)
		rtrs_srv_req_abandon(req);
	INIT_LIST_HEAD(&queues->parked);
}

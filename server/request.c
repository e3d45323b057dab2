// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The course of a request, which is the same in both protocols:
 *
 *   take the slot -> get data buffers -> fetch the data -> consumer -> reply
 *
 * A small request skips the second and third steps. Up to the consumer, a
 * request is moved along by its connection's poller. Where it cannot go on it
 * waits in one of the connection's queues, and small requests overtake it. The
 * reply is sent from whatever context the consumer answers in.
 *
 * When a link ends, the requests that the consumer does not have are dropped
 * where they are. They are freed with the link, and so are their slots.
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

static size_t rtrs_srv_req_size(const struct rtrs_srv_link *link)
{
	return sizeof(struct rtrs_srv_req) + link->ctx->ops.op_priv_size;
}

static size_t rtrs_srv_req_cost(const struct rtrs_srv_link *link, size_t size)
{
	return PAGE_ALIGN(size) + rtrs_srv_req_size(link);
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
	if (rtrs_srv_buf_alloc(link->dev, &req->buf, size, dir, gfp))
		goto free;
	req->usr = req->usr_area;
	INIT_LIST_HEAD(&req->data.bufs);
	return req;

free:
	kfree(req);
uncharge:
	rtrs_srv_budget_uncharge(link->account, rtrs_srv_req_cost(link, size), type);
	return NULL;
}

/* This also frees what a request that was never answered still holds. */
void rtrs_srv_req_free(struct rtrs_srv_link *link, struct rtrs_srv_req *req, size_t size,
		       enum dma_data_direction dir, enum rtrs_srv_charge type)
{
	if (req->usr != req->usr_area)
		kfree(req->usr);
	rtrs_srv_data_free(link, &req->data);
	rtrs_srv_buf_free(link->dev, &req->buf, size, dir);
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

/* Returns false if the reply has to wait for room in the send queue. */
static bool rtrs_srv_req_reply(struct rtrs_srv_req *req, int errno)
{
	struct rtrs_srv_con *con = req->con;
	struct rtrs_srv_link *link = con->link;
	unsigned long flags;
	bool sent = true;

	req->errno = errno;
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
	if (req->needs_bufs && !rtrs_srv_req_returns_data(req))
		rtrs_srv_data_put(con, &req->data);
	list_add_tail(&req->entry, &con->queues.replies);
	/* An interrupt that arrives on top of the poller joins its batch too. */
	if (READ_ONCE(con->queues.batcher) != current) {
		rtrs_srv_send_locked(con);
		sent = list_empty(&con->queues.replies) || con->base.broken;
	}
	spin_unlock_irqrestore(&con->base.lock, flags);
	return sent;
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
	 * The link has drained when the last of these references is gone, and
	 * none can be taken after that. A fence relies on this (guarantee 3).
	 */
	if (rtrs_srv_link_is_ending(link) || !rtrs_srv_con_tryget(req->con))
		return;

	if (!req->needs_bufs) {
		data->vec[0] = (struct bio_vec){ virt_to_page(req->buf.cpu), req->msg.len, 0 };
		data->nr_vecs = !!req->msg.len;
	}
	if (ops->rdma_ev_vec)
		err = ops->rdma_ev_vec(priv, &req->op, data->vec, data->nr_vecs, req->msg.len,
				       req->usr, req->msg.usr_len);
	else
		err = ops->rdma_ev(priv, &req->op, page_address(data->vec[0].bv_page),
				   req->msg.len, req->usr, req->msg.usr_len);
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
static void rtrs_srv_req_deliver(struct rtrs_srv_req *req)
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
 * If the slot is busy on another link, the client has given that link up and is
 * repeating the request. A slot serves one request at a time (guarantee 2), so
 * the other link is dropped, and this copy is parked until it has drained.
 */
static bool rtrs_srv_req_take_slot(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;
	struct rtrs_srv_link *link = con->link;
	u32 user;

	/* A late copy on a link that is ending must not drop the link that replaced it. */
	if (rtrs_srv_link_is_ending(link))
		return false;
	user = rtrs_srv_sess_take_slot(link->sess, req->msg.slot, link->id);
	if (likely(!user))
		return true;

	if (user == link->id) {
		rtrs_con_violation(&con->base, "request for a busy slot");
	} else {
		list_add_tail(&req->entry, &con->queues.parked);
		rtrs_srv_sess_drop_link(link->sess, user,
					"its request was repeated on another path");
	}
	return false;
}

static void rtrs_srv_req_start(struct rtrs_srv_req *req)
{
	if (!rtrs_srv_req_take_slot(req))
		return;
	if (unlikely(req->errno))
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
static int rtrs_srv_req_copy_usr(struct rtrs_srv_req *req)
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

/* Takes over a request that its protocol has decoded. Called in the poller. */
void rtrs_srv_req_receive(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	req->op.dir = req->msg.write ? WRITE : READ;
	req->arrival_ns = con->poller.now_ns;
	req->data.nr_vecs = 0;
	if (likely(!req->errno))
		req->errno = rtrs_srv_req_copy_usr(req);
	rtrs_count_request(&con->link->path.base, req->op.dir, req->msg.len + req->msg.usr_len);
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

/*
 * Gives requests their data buffers and starts their fetches. They are served
 * strictly in turn, so that smaller ones cannot starve a large one.
 */
static int rtrs_srv_serve_waiting(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;
	int err;

	list_for_each_entry_safe(req, next, &con->queues.waiting, entry) {
		if (rtrs_srv_link_is_ending(con->link))
			break;
		if (req->needs_bufs && list_empty(&req->data.bufs) &&
		    !rtrs_srv_data_get(con, &req->data, req->msg.len))
			return -ENOMEM;
		err = req->needs_fetch ? con->proto->fetch(req) : 0;
		if (err == -EAGAIN)
			break;
		list_del(&req->entry);
		if (err == -EINPROGRESS)
			list_add_tail(&req->entry, &con->queues.fetching);
		else
			rtrs_srv_req_deliver(req);
	}
	return 0;
}

/*
 * Moves each queued request as far as it can go. Called by the poller, under its
 * block plug. Returns -ENOMEM if a request is left waiting for memory, or else 0.
 */
int rtrs_srv_queues_serve(struct rtrs_srv_con *con)
{
	rtrs_srv_serve_parked(con);
	rtrs_srv_serve_fetching(con);
	return rtrs_srv_serve_waiting(con);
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
}

/* The poller must have stopped, as it would queue the work again. */
void rtrs_srv_queues_stop(struct rtrs_srv_con *con)
{
	cancel_work_sync(&con->queues.admin_work);
}

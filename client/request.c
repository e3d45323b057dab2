// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A request's life on a link. The file follows it from top to bottom:
 *
 * 1. It is prepared: large data is mapped. That needs no lock, as the slot is
 *    the permit holder's alone.
 * 2. It is attached to a connection, and posted when there is a credit for it, a
 *    buffer, and room in the send queue. A credit is the right to send one request.
 * 3. Its reply arrives. When neither the server nor the adapter can reach its
 *    data any more, it is detached and completed.
 *
 * Whoever detaches a request, under its connection's lock, completes or resends
 * it (guarantee 1). That is the completion handler, a failover or an abort.
 *
 * A buffer is reused as soon as the reply is in, although the adapter may
 * still retransmit from it. The server has had that message and discards it.
 */
#include "con.h"
#include "core/path.h"
#include "core/sendq.h"
#include "data.h"
#include "link.h"
#include "proto.h"
#include "request.h"
#include "stats.h"
#include "trace.h"

void rtrs_clt_reqs_init(struct rtrs_clt_reqs *reqs)
{
	INIT_LIST_HEAD(&reqs->backlog);
	INIT_LIST_HEAD(&reqs->answered);
}

/* Sets how many replies @con may be owed, and the credits that it starts with. */
void rtrs_clt_reqs_allow(struct rtrs_clt_con *con, u32 max_posted, u32 credits)
{
	spin_lock_irq(&con->base.lock);
	con->reqs.max_posted = max_posted;
	con->reqs.credits = credits;
	spin_unlock_irq(&con->base.lock);
}

/* Preparing a request */

static __always_inline void rtrs_clt_req_put_mr(struct rtrs_clt_con *con, struct rtrs_clt_req *req)
{
	lockdep_assert_held(&con->base.lock);
	if (!req->mr)
		return;
	rtrs_clt_stock_add(&con->pool.mrs, &req->mr->qp_entry);
	req->mr = NULL;
	if (unlikely(!list_empty(&con->mapper.reqs)))
		rtrs_clt_mapper_kick(con);
}

/* Checks the data of a request that is copied, and maps that of any other. */
static int rtrs_clt_req_prepare(struct rtrs_clt_con *con, struct rtrs_clt_req *req,
				struct rtrs_permit *permit)
{
	struct rtrs_clt_link *link = con->link;
	int method = link->proto->choose_method(link, permit), err;

	if (unlikely(method < 0))
		return method;
	req->permit = permit;
	req->method = method;
	if (method == RTRS_CLT_COPY)
		return rtrs_clt_data_is_whole(permit) ? 0 : -EINVAL;

	if (method == RTRS_CLT_REGISTER)
		req->mr = rtrs_clt_mapper_bypass(con);
	err = rtrs_clt_data_map(link, req);
	if (unlikely(err)) {
		guard(spinlock_irqsave)(&con->base.lock);
		rtrs_clt_req_put_mr(con, req);
	}
	return err;
}

/* Gives the data back to the CPU. */
static void rtrs_clt_req_unprepare(struct rtrs_clt_link *link, struct rtrs_clt_req *req)
{
	if (req->method != RTRS_CLT_COPY)
		rtrs_clt_data_unmap(link, req);
}

/* Posting a request */

/*
 * Returns where the server finds or puts the data, for the protocol's header. For
 * data that is to be registered, this stages the registration.
 */
struct rtrs_desc rtrs_clt_req_expose(struct rtrs_con *con, struct rtrs_clt_req *req)
{
	struct rtrs_desc desc = { .len = cpu_to_le32(req->permit->len) };
	bool write = req->permit->dir == WRITE;
	struct ib_mr *mr = req->mr;

	lockdep_assert_held(&con->lock);
	if (req->method == RTRS_CLT_REGISTER) {
		rtrs_sq_stage_reg(con, mr, write ? IB_ACCESS_REMOTE_READ :
				  IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
		req->seq = con->sq_queued;
		desc.addr = cpu_to_le64(mr->iova);
		desc.key = cpu_to_le32(mr->rkey);
	} else if (!write) {
		desc.addr = cpu_to_le64(req->buf->iova);
		desc.key = cpu_to_le32(req->buf->rkey);
	}
	return desc;
}

static u32 rtrs_clt_req_nr_sends(const struct rtrs_clt_con *con, const struct rtrs_clt_req *req)
{
	if (req->method == RTRS_CLT_GATHER)
		return DIV_ROUND_UP(req->nr_mapped + 1, con->base.size.sge);
	return req->method == RTRS_CLT_REGISTER ? 2 : 1;
}

static __always_inline bool rtrs_clt_req_can_post(struct rtrs_clt_con *con,
						  struct rtrs_clt_req *req)
{
	lockdep_assert_held(&con->base.lock);
	return con->reqs.credits && con->reqs.nr_posted < con->reqs.max_posted &&
	       con->pool.buffers.count &&
	       rtrs_sq_has_room(&con->base, rtrs_clt_req_nr_sends(con, req));
}

/*
 * Returns whether the request that is being posted should ask for more credits.
 * A connection asks again only after as many requests as it had out when it last
 * asked, which gives the server's answer the time to arrive.
 */
static bool rtrs_clt_reqs_want_credits(struct rtrs_clt_reqs *reqs)
{
	if (reqs->posts_until_want)
		reqs->posts_until_want--;
	if (reqs->credits || reqs->posts_until_want || list_empty(&reqs->backlog))
		return false;
	reqs->posts_until_want = reqs->nr_posted;
	return true;
}

/* Stages the request's work requests, which the next rtrs_sq_flush() hands to the adapter. */
static void rtrs_clt_req_stage(struct rtrs_clt_con *con, struct rtrs_clt_req *req)
{
	lockdep_assert_held(&con->base.lock);
	con->reqs.credits--;
	con->reqs.nr_posted++;
	req->state = RTRS_CLT_REQ_POSTED;
	req->buf = rtrs_clt_pool_take_buffer(&con->pool);
	if (rtrs_clt_req_inline_len(req))
		rtrs_clt_data_copy(req->permit, req->buf->addr);
	con->link->proto->stage(con, req, rtrs_clt_reqs_want_credits(&con->reqs));
}

/* Returns false if the connection's teardown has begun, which might miss this request. */
static bool rtrs_clt_req_attach(struct rtrs_clt_con *con, struct rtrs_clt_req *req, bool more)
{
	unsigned long flags;

	spin_lock_irqsave(&con->base.lock, flags);
	if (unlikely(con->base.stopped)) {
		rtrs_clt_req_put_mr(con, req);
		spin_unlock_irqrestore(&con->base.lock, flags);
		return false;
	}
	WRITE_ONCE(req->con, con);
	WRITE_ONCE(con->reqs.inflight, con->reqs.inflight + 1);
	if (req->method == RTRS_CLT_REGISTER && unlikely(!req->mr)) {
		rtrs_clt_mapper_add(con, req);
	} else if (list_empty(&con->reqs.backlog) && rtrs_clt_req_can_post(con, req)) {
		rtrs_clt_req_stage(con, req);
	} else {
		req->state = RTRS_CLT_REQ_QUEUED;
		list_add_tail(&req->entry, &con->reqs.backlog);
		/* The backlog waits for what is staged to be answered, so that has to go out. */
		more = false;
	}
	if (!more)
		rtrs_sq_flush(&con->base);
	spin_unlock_irqrestore(&con->base.lock, flags);
	return true;
}

/*
 * Sends the permit's request on @con. With @more, it may stay staged until the
 * end of the batch. The caller keeps the link in place with rcu_read_lock().
 *
 * Returns 0, and the request may have completed already; -ESHUTDOWN if the
 * connection has just gone; or one of the errors of rtrs_clt_request().
 */
int rtrs_clt_req_start(struct rtrs_clt_con *con, struct rtrs_permit *permit, bool more,
		       u64 now_ns)
{
	struct rtrs_clt_link *link = con->link;
	struct rtrs_clt_req *req;
	int err;

	/* The permit was taken before this link, whose server has fewer slots, came up. */
	if (unlikely(permit->slot >= link->depth))
		return -EAGAIN;
	req = &link->reqs[permit->slot];
	err = rtrs_clt_req_prepare(con, req, permit);
	if (unlikely(err))
		return err;

	req->start_ns = now_ns;
	trace_rtrs_clt_request(link, permit);
	if (unlikely(!rtrs_clt_req_attach(con, req, more))) {
		rtrs_clt_req_unprepare(link, req);
		return -ESHUTDOWN;
	}
	return 0;
}

/* Completing a request */

/* Gives a buffer back to the CPU, and to the pool. It keeps its data until the lock is dropped. */
void rtrs_clt_reqs_put_buffer(struct rtrs_clt_con *con, struct rtrs_clt_buffer *buf)
{
	struct ib_device *dev = con->base.dev;

	lockdep_assert_held(&con->base.lock);
	ib_dma_sync_single_for_cpu(dev, buf->dma, buf->lent, DMA_BIDIRECTIONAL);
	if (buf->tail_lent) {
		ib_dma_sync_single_for_cpu(dev, buf->tail_dma, RTRS_TAIL_SIZE, DMA_BIDIRECTIONAL);
		buf->tail_lent = false;
	}
	rtrs_clt_stock_add(&con->pool.buffers, &buf->entry);
}

/* Moves the request to @done, which the caller deals with after dropping the lock. */
static void rtrs_clt_req_detach(struct rtrs_clt_con *con, struct rtrs_clt_req *req,
				struct list_head *done)
{
	lockdep_assert_held(&con->base.lock);
	rtrs_clt_req_put_mr(con, req);
	WRITE_ONCE(req->con, NULL);
	WRITE_ONCE(con->reqs.inflight, con->reqs.inflight - 1);
	list_add_tail(&req->entry, done);
}

/* A device without LOCAL_INV gives up the connection, whose end frees the memory region. */
static void rtrs_clt_req_invalidate(struct rtrs_clt_con *con, struct rtrs_clt_req *req)
{
	struct rtrs_con *base = &con->base;
	u32 rkey = req->mr->rkey;

	lockdep_assert_held(&base->lock);
	if (unlikely(con->link->quirks & RTRS_QUIRK_NO_LOCAL_INV)) {
		WRITE_ONCE(con->reqs.sacrificed, true);
		rtrs_con_fail_alone(base, -ECONNRESET, "the device cannot invalidate a key", NULL);
	} else if (rtrs_sq_has_room(base, 1)) {
		rtrs_sq_stage(base, IB_WR_LOCAL_INV)->wr.ex.invalidate_rkey = rkey;
		req->seq = rtrs_sq_signal(base);
		req->state = RTRS_CLT_REQ_RETIRING;
	}
}

/* Invalidates the rkeys that replies have left valid, and detaches what has retired. */
static void rtrs_clt_reqs_release_answered(struct rtrs_clt_con *con, struct list_head *done)
{
	struct rtrs_clt_req *req, *next;

	lockdep_assert_held(&con->base.lock);
	list_for_each_entry_safe(req, next, &con->reqs.answered, entry) {
		if (req->state == RTRS_CLT_REQ_INVALIDATING) {
			rtrs_clt_req_invalidate(con, req);
		} else if (rtrs_sq_is_retired(&con->base, req->seq)) {
			list_del(&req->entry);
			if (unlikely(req->withdrawn)) {
				req->state = RTRS_CLT_REQ_POSTED;
				con->link->params.ops->withdrawn(con->link);
			} else {
				rtrs_clt_req_detach(con, req, done);
			}
		}
	}
}

/* Does whatever has been waiting for credits or for the send queue. */
static void rtrs_clt_reqs_advance(struct rtrs_clt_con *con, struct list_head *done)
{
	struct rtrs_clt_reqs *reqs = &con->reqs;
	u32 queued = con->base.sq_queued;
	struct rtrs_clt_req *req;

	lockdep_assert_held(&con->base.lock);
	rtrs_clt_reqs_release_answered(con, done);
	while ((req = list_first_entry_or_null(&reqs->backlog, typeof(*req), entry)) &&
	       !con->base.broken && rtrs_clt_req_can_post(con, req)) {
		list_del(&req->entry);
		rtrs_clt_req_stage(con, req);
	}
	while (reqs->credits_to_return && rtrs_sq_has_room(&con->base, 1)) {
		rtrs_sq_stage_imm(&con->base, rtrs_imm(RTRS_IMM_RETURN, 0));
		reqs->credits_to_return--;
	}
	if (con->base.sq_queued != queued)
		rtrs_sq_flush(&con->base);
}

static bool rtrs_clt_req_is_copied_read(const struct rtrs_clt_req *req)
{
	return req->method == RTRS_CLT_COPY && req->permit->dir == READ && req->permit->len;
}

static __always_inline void rtrs_clt_req_account(struct rtrs_clt_con *con, u64 start_ns, u64 now_ns)
{
	rtrs_count_latency(con->base.path, now_ns - start_ns);
	rtrs_latency_add(&con->latency, now_ns - start_ns, now_ns);
	if (con->cpu != raw_smp_processor_id() && !con->base.polled)
		rtrs_clt_count_migration(con->link->params.stats, con->cpu);
}

static void rtrs_clt_req_wind_up(struct rtrs_clt_con *con, struct rtrs_clt_req *req, u64 now_ns)
{
	rtrs_clt_req_unprepare(con->link, req);
	if (likely(!req->permit->abandoned))
		rtrs_clt_req_account(con, req->start_ns, now_ns);
}

static noinline void rtrs_clt_reqs_finish_batch(struct rtrs_clt_con *con, struct list_head *done)
{
	const struct rtrs_clt_settings *settings = con->link->params.settings;
	struct rtrs_clt_req *req, *next;
	u64 now_ns = ktime_get_ns();
	struct rtrs_clt_batch batch;

	batch.count = 0;
	list_for_each_entry_safe(req, next, done, entry) {
		rtrs_clt_req_wind_up(con, req, now_ns);
		rtrs_clt_batch_add(&batch, req->permit, settings, req->errno);
	}
	rtrs_clt_batch_end(&batch, settings);
}

/*
 * Completes the answered and detached requests on @done. The connection's lock
 * must not be held, because a consumer may make its next request from the callback.
 */
static void rtrs_clt_reqs_finish(struct rtrs_clt_con *con, struct list_head *done)
{
	struct rtrs_clt_req *req;

	lockdep_assert_not_held(&con->base.lock);
	if (list_is_singular(done)) {
		req = list_first_entry(done, struct rtrs_clt_req, entry);
		rtrs_clt_req_wind_up(con, req, ktime_get_ns());
		rtrs_clt_permit_complete(req->permit, con->link->params.settings, req->errno);
	} else if (!list_empty(done)) {
		rtrs_clt_reqs_finish_batch(con, done);
	}
}

/* The adapter reports that a message from the server has invalidated @rkey. */
void rtrs_clt_reqs_on_invalidation(struct rtrs_clt_con *con, u32 rkey)
{
	con->reqs.invalidated = true;
	con->reqs.invalidated_rkey = rkey;
	con->reqs.invalidated_after = READ_ONCE(con->base.sq_queued);
}

/*
 * Only the adapter's report shows that an rkey is invalid, whatever a reply says.
 * An MR's rkeys recur, so the report must be later than the registration.
 */
static bool rtrs_clt_req_is_invalidated(const struct rtrs_clt_reqs *reqs,
					const struct rtrs_clt_req *req)
{
	return reqs->invalidated && reqs->invalidated_rkey == req->mr->rkey &&
	       (s32)(reqs->invalidated_after - req->seq) >= 0;
}

static bool rtrs_clt_req_awaits_reply(const struct rtrs_clt_req *req)
{
	return req->state == RTRS_CLT_REQ_POSTED || req->withdrawn;
}

/* Returns what is wrong with the reply, or NULL. */
static const char *rtrs_clt_reqs_take_reply(struct rtrs_clt_con *con, u32 reply, u32 data_len,
					    struct list_head *done)
{
	struct rtrs_clt_link *link = con->link;
	struct rtrs_clt_reqs *reqs = &con->reqs;
	struct rtrs_clt_req *req;

	lockdep_assert_held(&con->base.lock);
	if (!rtrs_imm_is_reply(reply) || rtrs_reply_slot(reply) >= link->depth)
		return "invalid reply";
	req = &link->reqs[rtrs_reply_slot(reply)];
	if (READ_ONCE(req->con) != con || !rtrs_clt_req_awaits_reply(req))
		return "reply without a request";
	req->errno = rtrs_reply_errno(reply);
	if (!req->errno && rtrs_clt_req_is_copied_read(req) && link->proto->reply_has_length &&
	    data_len != req->permit->len && data_len != RTRS_CLT_DATA_AHEAD)
		return "read of the wrong length";

	rtrs_clt_reqs_put_buffer(con, req->buf);
	if (!req->errno && rtrs_clt_req_is_copied_read(req))
		rtrs_clt_data_copy(req->permit, req->buf->addr);
	reqs->credits++;
	reqs->nr_posted--;
	if (unlikely(req->withdrawn)) {
		req->withdrawn = false;
		req->errno = -ETIMEDOUT;
		if (req->state == RTRS_CLT_REQ_POSTED)
			rtrs_clt_req_detach(con, req, done);
	} else if (req->method == RTRS_CLT_REGISTER && !rtrs_clt_req_is_invalidated(reqs, req)) {
		req->state = RTRS_CLT_REQ_INVALIDATING;
		list_add_tail(&req->entry, &reqs->answered);
	} else if (req->method == RTRS_CLT_GATHER) {
		req->state = RTRS_CLT_REQ_RETIRING;
		list_add_tail(&req->entry, &reqs->answered);
	} else {
		rtrs_clt_req_detach(con, req, done);
	}
	return NULL;
}

/* @data_len is how much data the message that carried the replies has written. */
void rtrs_clt_reqs_on_replies(struct rtrs_clt_con *con, const u32 *replies, u32 count,
			      u32 data_len)
{
	const char *violation = NULL;
	unsigned long flags;
	LIST_HEAD(done);
	u32 i;

	spin_lock_irqsave(&con->base.lock, flags);
	for (i = 0; i < count && !violation; i++)
		violation = rtrs_clt_reqs_take_reply(con, replies[i], data_len, &done);
	rtrs_clt_reqs_advance(con, &done);
	spin_unlock_irqrestore(&con->base.lock, flags);

	con->reqs.invalidated = false;
	if (unlikely(violation))
		rtrs_con_violation(&con->base, violation);
	rtrs_clt_reqs_finish(con, &done);
}

/*
 * The server grants more credits, or reclaims some. The connection gives back only
 * credits that it is not using, and keeps the window that it started with.
 */
void rtrs_clt_reqs_on_credits(struct rtrs_clt_con *con, u32 granted, u32 reclaimed)
{
	const struct rtrs_terms *terms = &con->link->terms;
	struct rtrs_clt_reqs *reqs = &con->reqs;
	unsigned long flags;
	LIST_HEAD(done);
	u32 held;

	spin_lock_irqsave(&con->base.lock, flags);
	reqs->credits = min(reqs->credits + granted, max(terms->window, terms->queue_depth));
	held = reqs->credits + reqs->nr_posted;
	reclaimed = min3(reclaimed, reqs->credits, held - min(held, terms->window));
	reqs->credits -= reclaimed;
	reqs->credits_to_return += reclaimed;
	rtrs_clt_reqs_advance(con, &done);
	spin_unlock_irqrestore(&con->base.lock, flags);
	rtrs_clt_reqs_finish(con, &done);
}

/* Sends have retired, which makes room in the send queue and may release answered requests. */
void rtrs_clt_reqs_on_retired(struct rtrs_clt_con *con)
{
	rtrs_clt_reqs_on_credits(con, 0, 0);
}

/* Taking requests back */

/*
 * The server will not touch the data of the request in @slot. A late WITHDRAW can hit
 * a request that nobody has aborted; its reply then asks for it to be made again.
 */
void rtrs_clt_reqs_on_withdrawn(struct rtrs_clt_con *con, u32 slot)
{
	struct rtrs_clt_req *req;
	unsigned long flags;

	if (slot >= con->link->depth) {
		rtrs_con_violation(&con->base, "invalid slot");
		return;
	}
	req = &con->link->reqs[slot];
	spin_lock_irqsave(&con->base.lock, flags);
	if (READ_ONCE(req->con) == con && req->state == RTRS_CLT_REQ_POSTED && !req->withdrawn &&
	    req->method == RTRS_CLT_REGISTER && READ_ONCE(req->permit->aborted)) {
		req->withdrawn = true;
		req->state = RTRS_CLT_REQ_INVALIDATING;
		list_add_tail(&req->entry, &con->reqs.answered);
	}
	spin_unlock_irqrestore(&con->base.lock, flags);
	rtrs_clt_reqs_on_retired(con);
}

/* The request keeps its buffer, because the reply may still write to it. */
static void rtrs_clt_req_abandon(struct rtrs_clt_con *con, struct rtrs_clt_req *req)
{
	rtrs_clt_req_unprepare(con->link, req);
	rtrs_clt_req_put_mr(con, req);
	req->method = RTRS_CLT_COPY;
	req->withdrawn = false;
	rtrs_clt_permit_abandon(req->permit);
}

static enum rtrs_clt_taken rtrs_clt_req_take_aborted(struct rtrs_clt_con *con,
						     struct rtrs_clt_req *req)
{
	LIST_HEAD(taken);

	lockdep_assert_held(&con->base.lock);
	if (req == con->mapper.busy_with)
		return RTRS_CLT_TAKEN_SOON;
	if (req->state == RTRS_CLT_REQ_MAPPING || req->state == RTRS_CLT_REQ_QUEUED) {
		list_del(&req->entry);
		rtrs_clt_req_detach(con, req, &taken);
		list_del(&req->entry);
		rtrs_clt_req_unprepare(con->link, req);
		return RTRS_CLT_TAKEN_UNSENT;
	}
	if (!con->link->proto->has_cut)
		return RTRS_CLT_TAKEN_NOT_YET;
	if (req->state != RTRS_CLT_REQ_POSTED)
		return RTRS_CLT_TAKEN_SOON;
	if (req->method != RTRS_CLT_COPY && !req->withdrawn)
		return RTRS_CLT_TAKEN_NOT_YET;
	rtrs_clt_req_abandon(con, req);
	return RTRS_CLT_TAKEN_ABANDONED;
}

/* Takes @req back if it is attached to @con and is aborted, and then sets *@permit. */
enum rtrs_clt_taken rtrs_clt_req_take_back(struct rtrs_clt_con *con, struct rtrs_clt_req *req,
					   struct rtrs_permit **permit)
{
	enum rtrs_clt_taken taken = RTRS_CLT_TAKEN_NOTHING;

	spin_lock_irq(&con->base.lock);
	/* The failover of a connection that has stopped deals with its aborted requests. */
	if (READ_ONCE(req->con) == con && !con->base.stopped &&
	    READ_ONCE(req->permit->aborted) && !req->permit->abandoned) {
		*permit = req->permit;
		taken = rtrs_clt_req_take_aborted(con, req);
	}
	spin_unlock_irq(&con->base.lock);
	return taken;
}

/*
 * Takes every request off a link's drained connections or, if there is one, only off
 * @only. Those that have their answer complete here. The permits of the others go to
 * @sent if the request has left on that connection, and otherwise to @unsent.
 */
void rtrs_clt_reqs_collect(struct rtrs_clt_link *link, const struct rtrs_clt_con *only,
			   struct list_head *unsent, struct list_head *sent)
{
	struct rtrs_clt_req *req;

	for (req = link->reqs; req < link->reqs + link->depth; req++) {
		struct rtrs_clt_con *con = READ_ONCE(req->con);
		LIST_HEAD(taken);

		if (!con || (only && con != only))
			continue;
		/* If the device could not be drained, a completion handler may still run. */
		spin_lock_irq(&con->base.lock);
		if (READ_ONCE(req->con) == con) {
			if (req->state != RTRS_CLT_REQ_POSTED)
				list_del(&req->entry);
			if (rtrs_clt_req_awaits_reply(req))
				rtrs_clt_reqs_put_buffer(con, req->buf);
			rtrs_clt_req_detach(con, req, &taken);
		}
		spin_unlock_irq(&con->base.lock);
		if (list_empty(&taken))
			continue;

		if (req->state == RTRS_CLT_REQ_MAPPING || req->state == RTRS_CLT_REQ_QUEUED ||
		    rtrs_clt_req_awaits_reply(req)) {
			list_add_tail(&req->permit->entry,
				      rtrs_clt_req_awaits_reply(req) ? sent : unsent);
			req->withdrawn = false;
			rtrs_clt_req_unprepare(link, req);
		} else {
			rtrs_clt_reqs_finish(con, &taken);
		}
	}
}

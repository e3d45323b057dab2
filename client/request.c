// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A request's life on a connection, from rtrs_clt_request() to its completion.
 *
 * Whoever detaches a slot from its connection, under that connection's lock,
 * completes or resends the request (guarantee 1). RCU keeps a channel's
 * resources in place for those who found it on the session's list.
 */
#include "rtrs-clt.h"
#include "client/trace.h"

/* Functions from here to rtrs_clt_pump() need the connection's lock. */

static bool rtrs_clt_can_post(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot)
{
	return con->credits && con->nr_posted < con->max_posted &&
	       rtrs_sq_has_room(&con->base, rtrs_clt_sends_needed(con, slot));
}

/* Asks at most once per window, so that the server's answer can arrive. */
static bool rtrs_clt_wants_credits(struct rtrs_clt_con *con)
{
	if (con->posts_until_want)
		con->posts_until_want--;
	if (con->credits || con->posts_until_want || list_empty(&con->backlog))
		return false;
	con->posts_until_want = con->nr_posted;
	return true;
}

static void rtrs_clt_post(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot)
{
	con->credits--;
	con->nr_posted++;
	slot->state = RTRS_SLOT_POSTED;
	rtrs_clt_stage(con, slot, rtrs_clt_wants_credits(con));
}

static void rtrs_clt_detach(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot,
			    struct list_head *done)
{
	WRITE_ONCE(slot->con, NULL);
	WRITE_ONCE(con->inflight, con->inflight - 1);
	list_add_tail(&slot->link, done);
}

/* Moves to @done the answered requests whose data nobody can reach any more. */
static void rtrs_clt_release_answered(struct rtrs_clt_con *con, struct list_head *done)
{
	struct rtrs_clt_slot *slot, *next;

	list_for_each_entry_safe(slot, next, &con->answered, link) {
		if (slot->state == RTRS_SLOT_REVOKING && rtrs_sq_has_room(&con->base, 1)) {
			struct rtrs_wr *wr = rtrs_sq_stage(&con->base, IB_WR_LOCAL_INV);

			wr->wr.ex.invalidate_rkey = slot->mr->rkey;
			slot->seq = rtrs_sq_signal(&con->base);
			slot->state = RTRS_SLOT_RETIRING;
		} else if (slot->state == RTRS_SLOT_RETIRING &&
			   rtrs_sq_is_retired(&con->base, slot->seq)) {
			list_del(&slot->link);
			rtrs_clt_detach(con, slot, done);
		}
	}
}

/* Does whatever has been waiting for credits or for the send queue. */
static void rtrs_clt_pump(struct rtrs_clt_con *con, struct list_head *done)
{
	u32 queued = con->base.sq_queued;
	struct rtrs_clt_slot *slot;

	rtrs_clt_release_answered(con, done);
	while ((slot = list_first_entry_or_null(&con->backlog, typeof(*slot), link)) &&
	       !con->base.broken && rtrs_clt_can_post(con, slot)) {
		list_del(&slot->link);
		rtrs_clt_post(con, slot);
	}
	for (; con->credits_to_return && rtrs_sq_has_room(&con->base, 1); con->credits_to_return--)
		rtrs_sq_stage_imm(&con->base, rtrs_imm(RTRS_IMM_RETURN, 0));
	if (con->base.sq_queued != queued)
		rtrs_sq_flush(&con->base);
}

/* Returns false if the connection's teardown has already taken its requests. */
static bool rtrs_clt_attach(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot, bool more)
{
	unsigned long flags;

	spin_lock_irqsave(&con->base.lock, flags);
	if (unlikely(con->base.stopped)) {
		spin_unlock_irqrestore(&con->base.lock, flags);
		return false;
	}
	WRITE_ONCE(slot->con, con);
	WRITE_ONCE(con->inflight, con->inflight + 1);
	if (list_empty(&con->backlog) && rtrs_clt_can_post(con, slot)) {
		rtrs_clt_post(con, slot);
	} else {
		slot->state = RTRS_SLOT_QUEUED;
		list_add_tail(&slot->link, &con->backlog);
		more = false;
	}
	if (!more)
		rtrs_sq_flush(&con->base);
	spin_unlock_irqrestore(&con->base.lock, flags);
	return true;
}

/* Earlier requests of a batch may have gone to any channel. Under RCU. */
static void rtrs_clt_ring_doorbells(struct rtrs_clt_sess *sess, u16 cid)
{
	struct rtrs_clt_chan *chan;
	unsigned long flags;

	list_for_each_entry_rcu(chan, &sess->chans, entry) {
		struct rtrs_con *con = &chan->cons[cid]->base;

		/* What this batch has staged is either seen here or already posted. */
		if (!data_race(con->nr_staged))
			continue;
		spin_lock_irqsave(&con->lock, flags);
		rtrs_sq_flush(con);
		spin_unlock_irqrestore(&con->lock, flags);
	}
}

/* Under RCU. On success @req may have completed already. */
static int rtrs_clt_dispatch(struct rtrs_clt_sess *sess, struct rtrs_permit *req, bool more,
			     bool failover)
{
	u32 bytes = req->len + req->usr_len;
	u64 now_ns = ktime_get_ns();
	struct rtrs_clt_slot *slot;
	struct rtrs_clt_con *con;
	int dir = req->dir, err;

	for (;;) {
		con = rtrs_clt_pick(sess, req->cid, now_ns);
		if (unlikely(!con))
			return -ECONNABORTED;
		err = rtrs_clt_prepare(con->chan, req);
		if (unlikely(err))
			return err;
		slot = &con->chan->slots[req->slot];
		slot->start_ns = now_ns;
		trace_rtrs_clt_request(con->chan, req);
		if (likely(rtrs_clt_attach(con, slot, more)))
			break;
		rtrs_clt_unprepare(con->chan, slot);
	}

	rtrs_count_request(con->base.path, dir, bytes);
	if (unlikely(failover))
		this_cpu_inc(con->chan->path->stats->failovers);
	if (unlikely(!READ_ONCE(sess->watch_closely)))
		rtrs_clt_watch_soon(sess);
	return 0;
}

int rtrs_clt_submit(struct rtrs_clt_sess *sess, struct rtrs_permit *req, bool more,
		    bool failover)
{
	u16 cid = req->cid;
	int err;

	rcu_read_lock();
	err = rtrs_clt_dispatch(sess, req, more, failover);
	if (!more || err)
		rtrs_clt_ring_doorbells(sess, cid);
	rcu_read_unlock();
	return err;
}

/* The message is kept with the permit, as a failover needs it again. */
static int rtrs_clt_keep_usr(struct rtrs_permit *req, const struct kvec *vec, size_t nr)
{
	size_t len = 0, i;

	for (i = 0; i < nr; i++) {
		if (vec[i].iov_len > RTRS_MAX_INLINE_SIZE - len)
			return -EMSGSIZE;
		len += vec[i].iov_len;
	}
	req->usr = likely(len <= sizeof(req->usr_inline)) ? req->usr_inline :
		   kmalloc(len, GFP_ATOMIC | __GFP_NOWARN);
	if (!req->usr)
		return -ENOMEM;
	for (req->usr_len = 0, i = 0; i < nr; req->usr_len += vec[i++].iov_len)
		memcpy(req->usr + req->usr_len, vec[i].iov_base, vec[i].iov_len);
	return 0;
}

static void rtrs_clt_drop_usr(struct rtrs_permit *req)
{
	if (unlikely(req->usr != req->usr_inline))
		kfree(req->usr);
}

/**
 * rtrs_clt_request() - send a request
 * @dir: READ fetches @len bytes into @sg, WRITE sends them
 * @ops: the completion callback; copied
 * @sess: the session
 * @permit: a permit that has no request outstanding
 * @vec: the pieces of the user message; copied
 * @nr: how many
 * @len: bytes of data, the sum of @sg's lengths
 * @sg: the data, not DMA-mapped and with no gap within a 4 KiB page; it is the
 *	transport's until the completion
 * @sg_cnt: its entries
 *
 * Failover is not visible to the caller.
 *
 * Context: Any.
 * Return: 0, and the callback runs once, perhaps before this returns. Otherwise
 * it does not run: -ECONNABORTED if the session is offline; -EMSGSIZE if the
 * message or the data is too long; -EINVAL for a bad @sg; -EAGAIN if @permit
 * has to be exchanged for another; -ENOMEM if the data cannot be mapped now,
 * or a message of over 320 bytes cannot be copied.
 */
int rtrs_clt_request(int dir, struct rtrs_clt_req_ops *ops,
		     struct rtrs_clt_sess *sess, struct rtrs_permit *permit,
		     const struct kvec *vec, size_t nr, size_t len,
		     struct scatterlist *sg, unsigned int sg_cnt)
{
	int err;

	if (unlikely((dir != READ && dir != WRITE) || (len && !sg_cnt)))
		return -EINVAL;
	if (unlikely(len > INT_MAX))
		return -EMSGSIZE;
	/* Guarantee 4 */
	if (unlikely(permit->in_doubt) && READ_ONCE(sess->slots.quarantine))
		return -EAGAIN;
	err = rtrs_clt_keep_usr(permit, vec, nr);
	if (unlikely(err))
		return err;

	permit->in_doubt = false;
	permit->was_lost = false;
	WRITE_ONCE(permit->aborted, false);
	permit->dir = dir;
	permit->len = len;
	permit->sg = sg;
	permit->sg_cnt = sg_cnt;
	permit->conf_fn = ops->conf_fn;
	permit->priv = ops->priv;
	err = rtrs_clt_submit(sess, permit, ops->more, false);
	if (unlikely(err))
		rtrs_clt_drop_usr(permit);
	return err;
}
EXPORT_SYMBOL(rtrs_clt_request);

/**
 * rtrs_clt_commit() - send the requests that were made with &rtrs_clt_req_ops.more
 * @sess: the session
 * @queue: the queue of their permits
 *
 * Context: Any.
 */
void rtrs_clt_commit(struct rtrs_clt_sess *sess, unsigned int queue)
{
	if (queue >= sess->nr_queues)
		return;
	rcu_read_lock();
	rtrs_clt_ring_doorbells(sess, sess->queue_cid[queue]);
	rcu_read_unlock();
}
EXPORT_SYMBOL(rtrs_clt_commit);

/**
 * rtrs_clt_rdma_cq_direct() - complete a poll queue's requests, on all paths
 * @sess: the session
 * @index: the queue; see RTRS_POLL_QUEUE()
 *
 * Context: Process context. Does not sleep.
 * Return: the number of work completions handled, which is 0 for a queue that
 * is not polled; -1 if no path is up.
 */
int rtrs_clt_rdma_cq_direct(struct rtrs_clt_sess *sess, unsigned int index)
{
	bool polled = index >= nr_cpu_ids && index < sess->nr_queues;
	struct rtrs_clt_chan *chan;
	int done = -1;

	rcu_read_lock();
	list_for_each_entry_rcu(chan, &sess->chans, entry) {
		done = max(done, 0);
		if (polled)
			done += rtrs_con_poll(&chan->cons[sess->queue_cid[index]]->base);
	}
	rcu_read_unlock();
	return done;
}
EXPORT_SYMBOL(rtrs_clt_rdma_cq_direct);

void rtrs_clt_complete(struct rtrs_clt_sess *sess, struct rtrs_permit *req, int errno)
{
	trace_rtrs_clt_complete(sess, req, errno);
	rtrs_clt_drop_usr(req);
	req->conf_fn(req->priv, errno);
}

static bool rtrs_clt_reads_by_copy(const struct rtrs_clt_slot *slot)
{
	return slot->method == RTRS_CLT_COPY && slot->req->dir == READ && slot->req->len;
}

static void rtrs_clt_account(struct rtrs_clt_con *con, u64 start_ns, u64 now_ns)
{
	struct rtrs_clt_path *path = con->chan->path;

	rtrs_count_latency(&path->base, now_ns - start_ns);
	rtrs_latency_add(&con->latency, now_ns - start_ns, now_ns);
	if (con->cpu != raw_smp_processor_id() && !con->base.polled) {
		this_cpu_inc(path->stats->migrated_to);
		atomic_inc(&per_cpu_ptr(path->stats, con->cpu)->migrated_from);
	}
}

/* Completes the answered and detached requests on @done. No lock is held. */
static void rtrs_clt_finish(struct rtrs_clt_con *con, struct list_head *done)
{
	struct rtrs_clt_slot *slot, *next;
	u64 now_ns;

	if (list_empty(done))
		return;
	now_ns = ktime_get_ns();
	list_for_each_entry_safe(slot, next, done, link) {
		struct rtrs_permit *req = slot->req;
		int errno = slot->errno;

		rtrs_clt_unprepare(con->chan, slot);
		if (!errno && rtrs_clt_reads_by_copy(slot) && !rtrs_clt_copy(slot))
			errno = -EINVAL;
		rtrs_clt_account(con, slot->start_ns, now_ns);
		rtrs_clt_complete(con->chan->sess, req, errno);
	}
}

/* Only the adapter's word counts, and only since the registration: keys recur. */
static bool rtrs_clt_key_revoked(const struct rtrs_clt_con *con, const struct rtrs_clt_slot *slot)
{
	return con->key_invalidated && con->invalidated_key == slot->mr->rkey &&
	       (s32)(con->invalidated_after - slot->seq) >= 0;
}

/* Under the connection's lock. Returns what is wrong with the reply, or NULL. */
static const char *rtrs_clt_take_reply(struct rtrs_clt_con *con, u32 reply, u32 data_len,
				       struct list_head *done)
{
	struct rtrs_clt_chan *chan = con->chan;
	struct rtrs_clt_slot *slot;

	if (!rtrs_imm_is_reply(reply) || rtrs_reply_slot(reply) >= chan->depth)
		return "invalid reply";
	slot = &chan->slots[rtrs_reply_slot(reply)];
	if (READ_ONCE(slot->con) != con || slot->state != RTRS_SLOT_POSTED)
		return "reply without a request";
	slot->errno = rtrs_reply_errno(reply);
	if (!slot->errno && rtrs_clt_reads_by_copy(slot) && rtrs_clt_extended(chan) &&
	    data_len != slot->req->len)
		return "read of the wrong length";

	con->credits++;
	con->nr_posted--;
	if (slot->method == RTRS_CLT_REGISTER && !rtrs_clt_key_revoked(con, slot)) {
		slot->state = RTRS_SLOT_REVOKING;
		list_add_tail(&slot->link, &con->answered);
	} else if (slot->method == RTRS_CLT_GATHER) {
		slot->state = RTRS_SLOT_RETIRING;
		list_add_tail(&slot->link, &con->answered);
	} else {
		rtrs_clt_detach(con, slot, done);
	}
	return NULL;
}

/* @data_len is how much the message that carried the replies has written. */
void rtrs_clt_on_replies(struct rtrs_clt_con *con, const u32 *replies, u32 count,
			 u32 data_len)
{
	const char *violation = NULL;
	unsigned long flags;
	LIST_HEAD(done);
	u32 i;

	spin_lock_irqsave(&con->base.lock, flags);
	for (i = 0; i < count && !violation; i++)
		violation = rtrs_clt_take_reply(con, replies[i], data_len, &done);
	rtrs_clt_pump(con, &done);
	spin_unlock_irqrestore(&con->base.lock, flags);

	con->key_invalidated = false;
	if (unlikely(violation))
		rtrs_con_violation(&con->base, violation);
	rtrs_clt_finish(con, &done);
}

void rtrs_clt_on_credits(struct rtrs_clt_con *con, u32 granted, u32 reclaimed)
{
	u32 window = con->chan->terms.window, held;
	unsigned long flags;
	LIST_HEAD(done);

	spin_lock_irqsave(&con->base.lock, flags);
	con->credits = min(con->credits + granted, max(window, con->chan->terms.queue_depth));
	held = con->credits + con->nr_posted;
	reclaimed = min3(reclaimed, con->credits, held - min(held, window));
	con->credits -= reclaimed;
	con->credits_to_return += reclaimed;
	rtrs_clt_pump(con, &done);
	spin_unlock_irqrestore(&con->base.lock, flags);
	rtrs_clt_finish(con, &done);
}

void rtrs_clt_on_retired(struct rtrs_clt_con *con)
{
	rtrs_clt_on_credits(con, 0, 0);
}

/*
 * Takes every request off a drained channel. Those that have their answer
 * complete here; the others go to @sent if the server may have them.
 */
void rtrs_clt_collect(struct rtrs_clt_chan *chan, struct list_head *unsent,
		      struct list_head *sent)
{
	struct rtrs_clt_slot *slot;

	for (slot = chan->slots; slot < chan->slots + chan->depth; slot++) {
		struct rtrs_clt_con *con = READ_ONCE(slot->con);
		LIST_HEAD(taken);

		if (!con)
			continue;
		/* A device that could not be drained may still be completing. */
		spin_lock_irq(&con->base.lock);
		if (slot->con) {
			if (slot->state != RTRS_SLOT_POSTED)
				list_del(&slot->link);
			rtrs_clt_detach(con, slot, &taken);
		}
		spin_unlock_irq(&con->base.lock);

		if (list_empty(&taken))
			continue;
		if (slot->state == RTRS_SLOT_QUEUED || slot->state == RTRS_SLOT_POSTED) {
			rtrs_clt_unprepare(chan, slot);
			list_add_tail(&slot->req->link,
				      slot->state == RTRS_SLOT_POSTED ? sent : unsent);
		} else {
			rtrs_clt_finish(con, &taken);
		}
	}
}

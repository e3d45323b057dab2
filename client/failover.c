// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The requests of lost channels.
 *
 * A channel that ends with requests at the server leaves a loss, which lasts
 * until the server is known to have drained it. Its requests are resent only
 * then (guarantee 3). Those that cannot wait complete in doubt, and their
 * slots stay out of use while any loss lasts (guarantee 4).
 *
 * A protocol 2.0 server cannot be told to drain a path. Its requests are resent
 * at once in their own slots, and are in doubt however they end.
 */
#include "rtrs-clt.h"

#define RTRS_FENCE_REPEAT	(HZ / 4)
#define RTRS_FIRST_GHOST_CHECK	(HZ / 10)

/* The time runs from the first loss, or a request that kills paths would never end. */
static bool rtrs_clt_overdue(struct rtrs_clt_sess *sess, struct rtrs_permit *req)
{
	if (!req->was_lost) {
		req->was_lost = true;
		req->lost_at = jiffies;
	}
	return time_after(jiffies,
			  req->lost_at + msecs_to_jiffies(rtrs_tuned(sess, RTRS_FENCE_TIMEOUT_MS)));
}

/* @in_doubt: the server may still be running these requests. */
static void rtrs_clt_dispose(struct rtrs_clt_sess *sess, struct list_head *requests,
			     bool may_resend, bool in_doubt)
{
	struct rtrs_permit *req, *next;
	int err;

	list_for_each_entry_safe(req, next, requests, link) {
		if (READ_ONCE(req->aborted) || rtrs_clt_overdue(sess, req))
			err = -ETIMEDOUT;
		else if (!sess->online)
			err = -ECONNABORTED;
		else if (may_resend)
			err = 0;
		else
			continue;

		list_del(&req->link);
		req->in_doubt |= in_doubt;
		err = err ?: rtrs_clt_submit(sess, req, false, true);
		/* In a completion, -ENOMEM would pass for the server's final answer. */
		if (err)
			rtrs_clt_complete(sess, req, err == -ENOMEM ? -EAGAIN : err);
	}
}

/* An offline session takes no request, so it has no need to withhold slots. */
static void rtrs_clt_update_quarantine(struct rtrs_clt_sess *sess)
{
	rtrs_slots_limit(&sess->slots, sess->attrs.queue_depth,
			 sess->online && !list_empty(&sess->losses));
}

/* Takes over the requests of the drained @chan. rtrs_clt_review_losses() follows. */
void rtrs_clt_record_loss(struct rtrs_clt_chan *chan)
{
	struct rtrs_clt_sess *sess = chan->sess;
	struct rtrs_clt_loss *loss = chan->loss;
	LIST_HEAD(unsent);

	lockdep_assert_held(&sess->lock);
	INIT_LIST_HEAD(&loss->requests);
	rtrs_clt_collect(chan, &unsent, &loss->requests);
	if (!list_empty(&loss->requests)) {
		loss->path_uuid = chan->path->uuid;
		loss->path_id = chan->path_id;
		loss->since = jiffies;
		/* The channel that is up now may have come from another kind of server. */
		loss->drained = !chan->server_id != !sess->server_id;
		list_add_tail_rcu(&loss->entry, &sess->losses);
		chan->loss = NULL;
		rtrs_count(&chan->path->base, RTRS_CNT_FENCES);
	}
	rtrs_clt_dispose(sess, &unsent, true, false);
}

/* Asks again each time: any of these channels may be the next to go. */
static void rtrs_clt_ask_to_drain(struct rtrs_clt_sess *sess, struct rtrs_clt_loss *loss)
{
	struct rtrs_clt_chan *chan;

	if (list_empty(&sess->chans))
		return;
	if (!loss->path_id) {
		queue_delayed_work(rtrs_clt_wq, &sess->ghost_work, RTRS_FIRST_GHOST_CHECK);
		return;
	}
	list_for_each_entry(chan, &sess->chans, entry)
		rtrs_con_send_imm(&chan->cons[0]->base, rtrs_imm(RTRS_IMM_FENCE, loss->path_id));
	queue_delayed_work(rtrs_clt_wq, &sess->fence_work, RTRS_FENCE_REPEAT);
}

/* Acts on whatever has changed: the channels, the losses, the time or an abort. */
void rtrs_clt_review_losses(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_loss *loss, *next;

	lockdep_assert_held(&sess->lock);
	rtrs_clt_update_quarantine(sess);
	list_for_each_entry_safe(loss, next, &sess->losses, entry) {
		if (READ_ONCE(loss->drained)) {
			list_del_rcu(&loss->entry);
			rtrs_clt_dispose(sess, &loss->requests, true, false);
			kfree_rcu(loss, rcu);
		} else {
			rtrs_clt_ask_to_drain(sess, loss);
			rtrs_clt_dispose(sess, &loss->requests, !loss->path_id, true);
		}
	}
	rtrs_clt_update_quarantine(sess);
	if (!sess->online)
		queue_work(rtrs_clt_link_wq, &sess->link_work);
}

/* A server of the other kind is not the one that had the requests. */
void rtrs_clt_losses_ended_by(struct rtrs_clt_chan *chan)
{
	struct rtrs_clt_loss *loss;

	lockdep_assert_held(&chan->sess->lock);
	list_for_each_entry(loss, &chan->sess->losses, entry)
		if (!loss->path_id != !chan->path_id)
			WRITE_ONCE(loss->drained, true);
}

/* A protocol 2.0 server has accepted @path again, which it does only when it has drained it. */
void rtrs_clt_path_drained(struct rtrs_clt_path *path)
{
	struct rtrs_clt_loss *loss;

	lockdep_assert_held(&path->sess->lock);
	list_for_each_entry(loss, &path->sess->losses, entry) {
		if (!loss->path_id && uuid_equal(&loss->path_uuid, &path->uuid)) {
			WRITE_ONCE(loss->drained, true);
			mod_delayed_work(rtrs_clt_wq, &path->sess->fence_work, 0);
		}
	}
}

/* From a completion handler. */
void rtrs_clt_on_fenced(struct rtrs_clt_sess *sess, u32 path_id)
{
	struct rtrs_clt_loss *loss;

	rcu_read_lock();
	list_for_each_entry_rcu(loss, &sess->losses, entry) {
		if (path_id && loss->path_id == path_id) {
			WRITE_ONCE(loss->drained, true);
			mod_delayed_work(rtrs_clt_wq, &sess->fence_work, 0);
		}
	}
	rcu_read_unlock();
}

/* Only the end of its channel takes a request's buffers away from the server. */
static void rtrs_clt_drop_aborted(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_chan *chan;
	u32 i;

	list_for_each_entry(chan, &sess->chans, entry)
		for (i = 0; i < chan->depth; i++)
			if (READ_ONCE(chan->slots[i].con) && READ_ONCE(sess->permits[i].aborted))
				rtrs_clt_chan_fail(chan, -ETIMEDOUT, "a request timed out", NULL);
}

void rtrs_clt_fence_work(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, fence_work.work);

	mutex_lock(&sess->lock);
	if (atomic_xchg(&sess->abort_wanted, 0))
		rtrs_clt_drop_aborted(sess);
	rtrs_clt_review_losses(sess);
	mutex_unlock(&sess->lock);
}

/* The session is closing, and has neither channels nor requests. */
void rtrs_clt_forget_losses(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_loss *loss, *next;

	list_for_each_entry_safe(loss, next, &sess->losses, entry)
		kfree(loss);
}

/**
 * rtrs_clt_abort() - give up waiting for a request
 * @sess: the session
 * @permit: the request's permit, which the caller still holds
 *
 * Unless its answer comes first, the request soon completes with -ETIMEDOUT,
 * in doubt. Its path is dropped for that, and reconnects.
 *
 * Context: Any.
 */
void rtrs_clt_abort(struct rtrs_clt_sess *sess, struct rtrs_permit *permit)
{
	WRITE_ONCE(permit->aborted, true);
	atomic_set_release(&sess->abort_wanted, 1);
	mod_delayed_work(rtrs_clt_wq, &sess->fence_work, 0);
}
EXPORT_SYMBOL(rtrs_clt_abort);

/**
 * rtrs_clt_in_doubt() - whether a completed request may still run on the server
 * @permit: its permit, not yet returned or reused
 *
 * That can be so even if it succeeded. Requests that must not be overtaken by
 * it have to wait for rtrs_clt_settled().
 *
 * Context: Any.
 * Return: true if a copy of the request was lost with a path and not fenced.
 */
bool rtrs_clt_in_doubt(const struct rtrs_permit *permit)
{
	return permit->in_doubt;
}
EXPORT_SYMBOL(rtrs_clt_in_doubt);

/**
 * rtrs_clt_settled() - whether the requests that were in doubt are over
 * @sess: the session
 *
 * Context: Any.
 * Return: true if no request that has completed can still run on the server.
 */
bool rtrs_clt_settled(struct rtrs_clt_sess *sess)
{
	return list_empty(&sess->losses);
}
EXPORT_SYMBOL(rtrs_clt_settled);

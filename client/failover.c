// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The requests of lost links and connections.
 *
 * A link that ends with requests at the server leaves a record, called a failover. The
 * client sends a FENCE over the other links, and resends the requests only when FENCED
 * has come back (guarantee 3). A connection that is replaced leaves such a record too,
 * which ends when the server accepts the new connection.
 *
 * A server with the cut answers as soon as no further request can start, and parks a
 * resent request while its first copy runs. So only the requests that are stuck wait.
 * A request that fails after it was sent is abandoned: it completes in doubt, and is
 * resent as an empty request, whose reply says that its slot is free (guarantee 4).
 *
 * A server of release 1.0.0 answers when all of the link's requests have ended. A
 * request that cannot wait so long completes in doubt, and its slot is withheld while
 * any such failover lasts.
 *
 * A legacy server cannot be told to drain a link. Its requests are resent at once in
 * their own slots, and are in doubt however they end. The failover then lasts until
 * the server accepts the same path again, or a query finds the link gone (stale.c).
 */
#include <linux/rculist.h>
#include <linux/sched/mm.h>

#include "abort.h"
#include "core/path.h"
#include "failover.h"
#include "link.h"
#include "multipath.h"
#include "permits.h"
#include "proto.h"
#include "request.h"
#include "settings.h"
#include "stale.h"
#include "work.h"

#define RTRS_FENCE_REPEAT	(HZ / 4)
#define RTRS_SETTLE_POLL	(HZ / 20)
#define RTRS_FIRST_QUERY	(HZ / 10)
#define RTRS_QUERY_REPEAT	HZ
/* A request that has been in this many failovers is taken to be their cause. */
#define RTRS_MAX_LOSSES		32

/**
 * struct rtrs_clt_failover - a lost link or connection, whose requests may still start
 * @entry: among the session's failovers
 * @permits: the requests that are still to be resent
 * @since: when it began, in jiffies
 * @id: tells this failover from all others of the session
 * @proto: the link's protocol
 * @fence_id: the server's number for the link, if the protocol has a fence
 * @path_uuid: the link's path
 * @cid: the lost connection, for as long as its link is up; otherwise -1
 * @fenced: the requests may be resent
 * @rcu: delays the freeing for readers of the list
 */
struct rtrs_clt_failover {
	struct list_head entry;
	struct list_head permits;
	unsigned long since;
	u64 id;
	const struct rtrs_clt_proto *proto;
	u32 fence_id;
	uuid_t path_uuid;
	int cid;
	bool fenced;
	struct rcu_head rcu;
};

static bool rtrs_clt_failover_overdue(struct rtrs_clt_failovers *all, unsigned long since)
{
	u32 timeout_ms = rtrs_tuned(all->settings, RTRS_FENCE_TIMEOUT_MS);

	return time_after(jiffies, since + msecs_to_jiffies(timeout_ms));
}

/* Returns the error that a lost request has to fail with, or 0 if it may go on. */
static int rtrs_clt_failover_error(struct rtrs_clt_failovers *all, struct rtrs_permit *permit)
{
	if (READ_ONCE(permit->aborted))
		return -ETIMEDOUT;
	/* A request that kills every link it is sent on would otherwise never end. */
	if (permit->nr_losses == RTRS_MAX_LOSSES && rtrs_clt_failover_overdue(all, permit->lost_at))
		return -ETIMEDOUT;
	return rtrs_clt_multipath_is_serving(all->multipath) ? 0 : -ECONNABORTED;
}

/* Fails a request that is on no list. If a copy of it may run, it goes to @abandoned. */
static void rtrs_clt_failover_fail(struct rtrs_clt_failovers *all, struct rtrs_permit *permit,
				   int err, struct list_head *abandoned)
{
	if (permit->may_run) {
		rtrs_clt_permit_abandon(permit);
		list_add(&permit->entry, abandoned);
	}
	rtrs_clt_permit_give_up(permit, all->settings, err);
}

/* Resends @permits, or fails those that cannot go on. @in_doubt is for a legacy server. */
static void rtrs_clt_failover_resend(struct rtrs_clt_failovers *all, struct list_head *permits,
				     bool in_doubt)
{
	struct rtrs_permit *permit, *next;
	int err;

	lockdep_assert_held(all->lock);
	list_for_each_entry_safe(permit, next, permits, entry) {
		if (permit->abandoned) {
			list_move_tail(&permit->entry, &all->abandoned);
			continue;
		}
		list_del(&permit->entry);
		permit->in_doubt |= in_doubt;
		err = rtrs_clt_failover_error(all, permit);
		if (!err)
			err = rtrs_clt_multipath_submit(all->multipath, permit, false, true);
		/* In a completion, -ENOMEM would pass for the server's final answer. */
		if (err)
			rtrs_clt_failover_fail(all, permit, err == -ENOMEM ? -EAGAIN : err,
					       &all->abandoned);
	}
}

/* Fails the requests that cannot wait for the answer to their fence. */
static void rtrs_clt_failover_expire(struct rtrs_clt_failovers *all,
				     struct rtrs_clt_failover *failover)
{
	bool overdue = rtrs_clt_failover_overdue(all, failover->since);
	struct rtrs_permit *permit, *next;
	int err;

	list_for_each_entry_safe(permit, next, &failover->permits, entry) {
		err = overdue ? -ETIMEDOUT : rtrs_clt_failover_error(all, permit);
		if (!err || permit->abandoned)
			continue;
		list_del(&permit->entry);
		permit->in_doubt = true;
		rtrs_clt_failover_fail(all, permit, err, &failover->permits);
	}
}

/* Asks the server to say when the abandoned requests' slots are free. */
static void rtrs_clt_failovers_send_abandoned(struct rtrs_clt_failovers *all)
{
	struct rtrs_permit *permit, *next;

	if (!rtrs_clt_multipath_has_links(all->multipath))
		return;
	list_for_each_entry_safe(permit, next, &all->abandoned, entry) {
		list_del(&permit->entry);
		if (!rtrs_clt_multipath_submit_empty(all->multipath, permit))
			rtrs_clt_permit_settle(permit);
	}
}

/* A session that takes no requests has no need to withhold slots. */
static void rtrs_clt_failovers_update_quarantine(struct rtrs_clt_failovers *all)
{
	rtrs_slots_limit(&all->permits->slots, all->multipath->limits.queue_depth,
			 rtrs_clt_multipath_is_serving(all->multipath) && all->nr_uncut);
}

/* The FENCE is repeated, and goes out on every link, as any of them may be the next to fail. */
static void rtrs_clt_failover_ask_server(struct rtrs_clt_failovers *all,
					 struct rtrs_clt_failover *failover)
{
	struct rtrs_clt_link *link;

	if (!rtrs_clt_multipath_has_links(all->multipath))
		return;
	if (!rtrs_clt_proto_has_fence(failover->proto)) {
		queue_delayed_work(rtrs_clt_wq, &all->query_work, RTRS_FIRST_QUERY);
		return;
	}
	/* A link with another protocol would have ended this failover when it came up. */
	list_for_each_entry(link, &all->multipath->links, entry)
		if (failover->cid < 0)
			failover->proto->send_fence(link, failover->fence_id);
	queue_delayed_work(rtrs_clt_wq, &all->review_work, RTRS_FENCE_REPEAT);
}

static void rtrs_clt_failover_review(struct rtrs_clt_failovers *all,
				     struct rtrs_clt_failover *failover)
{
	if (READ_ONCE(failover->fenced)) {
		rtrs_clt_failover_resend(all, &failover->permits, false);
		WRITE_ONCE(all->nr_uncut, all->nr_uncut - !failover->proto->has_cut);
		list_del_rcu(&failover->entry);
		kfree_rcu(failover, rcu);
		return;
	}
	rtrs_clt_failover_ask_server(all, failover);
	if (rtrs_clt_proto_has_fence(failover->proto))
		rtrs_clt_failover_expire(all, failover);
	else
		rtrs_clt_failover_resend(all, &failover->permits, true);
}

/* Acts on whatever has changed: the links, the server's answers, the time or an abort. */
static void rtrs_clt_failovers_review(struct rtrs_clt_failovers *all)
{
	struct rtrs_clt_failover *failover, *next;

	lockdep_assert_held(all->lock);
	/* The quarantine has to be in force before a request completes in doubt. */
	rtrs_clt_failovers_update_quarantine(all);
	list_for_each_entry_safe(failover, next, &all->list, entry)
		rtrs_clt_failover_review(all, failover);
	rtrs_clt_failovers_send_abandoned(all);
	rtrs_clt_failovers_update_quarantine(all);
	all->reviewed(all);
}

/*
 * Returns whether a session that has a link again may take requests. Nothing signals
 * the reply to an abandoned request, so while one is awaited, another review follows.
 */
bool rtrs_clt_failovers_allow_return(struct rtrs_clt_failovers *all)
{
	lockdep_assert_held(all->lock);
	if (!rtrs_clt_failovers_over(all))
		return false;
	if (rtrs_flow_settled(&all->permits->slots.main_flow))
		return true;
	queue_delayed_work(rtrs_clt_wq, &all->review_work, RTRS_SETTLE_POLL);
	return false;
}

/* A link gets its record before it comes up, so that a failover needs no memory (guarantee 7). */
int rtrs_clt_failover_reserve(struct rtrs_clt_link *link)
{
	link->failover = kzalloc_obj(*link->failover);
	return link->failover ? 0 : -ENOMEM;
}

void rtrs_clt_failover_unreserve(struct rtrs_clt_link *link)
{
	kfree(link->failover);
	link->failover = NULL;
}

static void rtrs_clt_failover_note_loss(struct rtrs_permit *permit, bool may_run)
{
	if (!permit->nr_losses)
		permit->lost_at = jiffies;
	permit->nr_losses = min(permit->nr_losses + 1, RTRS_MAX_LOSSES);
	permit->nr_withdraws = 0;
	permit->may_run |= may_run;
}

/*
 * Takes over the requests of the drained @link, or of its drained connection @only.
 * Returns whether the server may have some, and otherwise frees @failover.
 */
static bool rtrs_clt_failover_collect(struct rtrs_clt_failovers *all,
				      struct rtrs_clt_failover *failover,
				      struct rtrs_clt_link *link, struct rtrs_clt_con *only)
{
	struct rtrs_permit *permit;
	LIST_HEAD(unsent);
	bool any_sent;

	lockdep_assert_held(all->lock);
	INIT_LIST_HEAD(&failover->permits);
	rtrs_clt_reqs_collect(link, only, &unsent, &failover->permits);
	list_for_each_entry(permit, &failover->permits, entry)
		rtrs_clt_failover_note_loss(permit, link->proto->has_cut);
	any_sent = !list_empty(&failover->permits);
	if (any_sent) {
		failover->since = jiffies;
		failover->id = all->next_id++;
		failover->proto = link->proto;
		failover->fence_id = link->fence_id;
		failover->path_uuid = link->params.path_uuid;
		failover->cid = only ? only->base.cid : -1;
		/* While @link was draining, one with another protocol may have come up. */
		failover->fenced = link->proto != all->multipath->proto;
		WRITE_ONCE(all->nr_uncut, all->nr_uncut + !link->proto->has_cut);
		list_add_tail_rcu(&failover->entry, &all->list);
	} else {
		kfree(failover);
	}
	rtrs_clt_failover_resend(all, &unsent, false);
	rtrs_clt_failovers_review(all);
	return any_sent;
}

/* Takes over the requests of @link, which was up and has released them. */
void rtrs_clt_failover_begin(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link)
{
	struct rtrs_clt_failover *failover;

	lockdep_assert_held(all->lock);
	/* The connections that were being replaced now need the link's fence. */
	list_for_each_entry(failover, &all->list, entry)
		if (failover->fence_id == link->fence_id)
			failover->cid = -1;
	if (rtrs_clt_failover_collect(all, link->failover, link, NULL))
		rtrs_count(link->params.path, RTRS_CNT_FENCES);
	link->failover = NULL;
}

/* Takes over the requests of @con, which is replaced and drained. */
int rtrs_clt_failover_begin_con(struct rtrs_clt_failovers *all, struct rtrs_clt_con *con)
{
	struct rtrs_clt_failover *failover = kzalloc_obj(*failover);

	if (!failover)
		return -ENOMEM;
	mutex_lock(all->lock);
	rtrs_clt_failover_collect(all, failover, con->link, con);
	mutex_unlock(all->lock);
	return 0;
}

/* The server has cut the connection that @con replaces. */
void rtrs_clt_failovers_on_con_cut(struct rtrs_clt_failovers *all, struct rtrs_clt_con *con)
{
	struct rtrs_clt_failover *failover;

	mutex_lock(all->lock);
	list_for_each_entry(failover, &all->list, entry)
		if (failover->fence_id == con->link->fence_id && failover->cid == con->base.cid)
			WRITE_ONCE(failover->fenced, true);
	rtrs_clt_failovers_review(all);
	mutex_unlock(all->lock);
}

static void rtrs_clt_failovers_review_soon(struct rtrs_clt_failovers *all)
{
	mod_delayed_work(rtrs_clt_wq, &all->review_work, 0);
}

/* The server has answered a FENCE. This runs in a completion handler. */
void rtrs_clt_failovers_on_fenced(struct rtrs_clt_failovers *all, u32 fence_id)
{
	struct rtrs_clt_failover *failover;

	rcu_read_lock();
	list_for_each_entry_rcu(failover, &all->list, entry) {
		if (rtrs_clt_proto_has_fence(failover->proto) && failover->fence_id == fence_id) {
			WRITE_ONCE(failover->fenced, true);
			rtrs_clt_failovers_review_soon(all);
		}
	}
	rcu_read_unlock();
}

/* A legacy server accepts a path's new link only when it has drained the earlier ones. */
void rtrs_clt_failovers_on_accept(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link)
{
	struct rtrs_clt_failover *failover;

	lockdep_assert_held(all->lock);
	if (rtrs_clt_proto_has_fence(link->proto))
		return;
	list_for_each_entry(failover, &all->list, entry) {
		if (failover->proto == link->proto &&
		    uuid_equal(&failover->path_uuid, &link->params.path_uuid)) {
			WRITE_ONCE(failover->fenced, true);
			rtrs_clt_failovers_review_soon(all);
		}
	}
}

/* @link has come up. It can carry fences, and it may show that the server was replaced. */
void rtrs_clt_failovers_on_link_up(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link)
{
	struct rtrs_clt_failover *failover;

	lockdep_assert_held(all->lock);
	/* A server that speaks another protocol is not the one that had the requests. */
	list_for_each_entry(failover, &all->list, entry)
		if (failover->proto != link->proto)
			WRITE_ONCE(failover->fenced, true);
	rtrs_clt_failovers_review(all);
}

/* Has the links searched for aborted requests. This may be called in any context. */
void rtrs_clt_failovers_review_aborts(struct rtrs_clt_failovers *all)
{
	/* The release publishes a permit's mark to rtrs_clt_failovers_review_work(). */
	atomic_set_release(&all->abort_wanted, 1);
	rtrs_clt_failovers_review_soon(all);
}

/* Has the permit's request fail soon. This may be called in any context. */
void rtrs_clt_failovers_abort(struct rtrs_clt_failovers *all, struct rtrs_permit *permit)
{
	WRITE_ONCE(permit->aborted, true);
	rtrs_clt_failovers_review_aborts(all);
}

static void rtrs_clt_failovers_take_aborted(struct rtrs_clt_failovers *all)
{
	struct rtrs_clt_link *link;
	bool again = false;
	LIST_HEAD(unsent);

	lockdep_assert_held(all->lock);
	list_for_each_entry(link, &all->multipath->links, entry)
		again |= rtrs_clt_abort_on_link(link, &unsent);
	rtrs_clt_failover_resend(all, &unsent, false);
	if (again) {
		atomic_set(&all->abort_wanted, 1);
		queue_delayed_work(rtrs_clt_wq, &all->review_work, RTRS_FENCE_REPEAT);
	}
}

static void rtrs_clt_failovers_review_work(struct work_struct *work)
{
	struct rtrs_clt_failovers *all = container_of(work, typeof(*all), review_work.work);

	mutex_lock(all->lock);
	if (atomic_xchg(&all->abort_wanted, 0))
		rtrs_clt_failovers_take_aborted(all);
	rtrs_clt_failovers_review(all);
	mutex_unlock(all->lock);
}

/* Prepares the query for the oldest failover and gives its @id. Returns false if none is due. */
static bool rtrs_clt_failovers_prepare_query(struct rtrs_clt_failovers *all,
					     struct rtrs_clt_stale_query *query, u64 *id)
{
	struct rtrs_clt_link *link, *via = NULL;
	struct rtrs_clt_failover *oldest;

	lockdep_assert_held(all->lock);
	oldest = list_first_entry_or_null(&all->list, struct rtrs_clt_failover, entry);
	list_for_each_entry(link, &all->multipath->links, entry)
		if (!via || READ_ONCE(via->liveness.suspect))
			via = link;
	if (!oldest || rtrs_clt_proto_has_fence(oldest->proto) || !via)
		return false;

	query->src = via->params.src;
	query->dst = via->params.path->dst;
	query->has_route = via->route;
	if (via->route)
		query->route = *via->route;
	query->sess_uuid = all->settings->uuid;
	query->path_uuid = oldest->path_uuid;
	query->timeout_ms = rtrs_tuned(all->settings, RTRS_CONNECT_TIMEOUT_MS);
	*id = oldest->id;
	return true;
}

static void rtrs_clt_failovers_query_work(struct work_struct *work)
{
	struct rtrs_clt_failovers *all = container_of(work, typeof(*all), query_work.work);
	struct rtrs_clt_failover *failover;
	struct rtrs_clt_stale_query query;
	unsigned int noio;
	bool due, gone;
	u64 id;

	mutex_lock(all->lock);
	due = rtrs_clt_failovers_prepare_query(all, &query, &id);
	mutex_unlock(all->lock);
	if (!due)
		return;

	/* Writeback may be waiting for this failover, so no allocation may start IO. */
	noio = memalloc_noio_save();
	gone = rtrs_clt_stale_link_is_gone(&query);
	memalloc_noio_restore(noio);
	if (!gone) {
		queue_delayed_work(rtrs_clt_wq, &all->query_work, RTRS_QUERY_REPEAT);
		return;
	}

	/* The failover may have ended in another way meanwhile. */
	mutex_lock(all->lock);
	list_for_each_entry(failover, &all->list, entry)
		if (failover->id == id)
			WRITE_ONCE(failover->fenced, true);
	rtrs_clt_failovers_review(all);
	mutex_unlock(all->lock);
}

void rtrs_clt_failovers_init(struct rtrs_clt_failovers *all)
{
	INIT_LIST_HEAD(&all->list);
	INIT_LIST_HEAD(&all->abandoned);
	INIT_DELAYED_WORK(&all->review_work, rtrs_clt_failovers_review_work);
	INIT_DELAYED_WORK(&all->query_work, rtrs_clt_failovers_query_work);
}

/* The session is shut down, so its abandoned requests can be overtaken by no other. */
void rtrs_clt_failovers_forget(struct rtrs_clt_failovers *all)
{
	struct rtrs_clt_failover *failover;
	struct rtrs_permit *permit, *next;

	mutex_lock(all->lock);
	list_for_each_entry(failover, &all->list, entry)
		list_splice_init(&failover->permits, &all->abandoned);
	list_for_each_entry_safe(permit, next, &all->abandoned, entry) {
		list_del(&permit->entry);
		rtrs_clt_permit_settle(permit);
	}
	mutex_unlock(all->lock);
}

/* The session is closing, and has neither links nor requests. */
void rtrs_clt_failovers_stop(struct rtrs_clt_failovers *all)
{
	struct rtrs_clt_failover *failover, *next;

	cancel_delayed_work_sync(&all->query_work);
	cancel_delayed_work_sync(&all->review_work);
	list_for_each_entry_safe(failover, next, &all->list, entry)
		kfree(failover);
}

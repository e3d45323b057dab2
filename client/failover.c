// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The requests of lost links.
 *
 * A link that ends with requests at the server leaves a record, called a failover,
 * which lasts until the server is known to have drained the link. The client asks
 * for that with a FENCE over the other links, and resends the requests only when
 * FENCED has come back (guarantee 3). A request that cannot wait so long completes
 * in doubt, and its slot is withheld while any failover lasts (guarantee 4).
 *
 * A legacy server cannot be told to drain a link. Its requests are resent at once in
 * their own slots, and are in doubt however they end. The failover then lasts until
 * the server accepts the same path again, or a query finds the link gone (stale.c).
 */
#include <linux/rculist.h>
#include <linux/sched/mm.h>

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
#define RTRS_FIRST_QUERY	(HZ / 10)
#define RTRS_QUERY_REPEAT	HZ

/**
 * struct rtrs_clt_failover - the record of a lost link whose requests the server may still run
 * @entry: among the session's failovers
 * @permits: the requests that have been neither resent nor completed
 * @id: tells this failover from all others of the session
 * @proto: the link's protocol
 * @fence_id: the server's number for the link, if the protocol has a fence
 * @path_uuid: the link's path
 * @drained: the server runs no request of the link, and will start none
 * @rcu: delays the freeing for readers of the list
 */
struct rtrs_clt_failover {
	struct list_head entry;
	struct list_head permits;
	u64 id;
	const struct rtrs_clt_proto *proto;
	u32 fence_id;
	uuid_t path_uuid;
	bool drained;
	struct rcu_head rcu;
};

/* The time runs from a request's first failover, or one that kills links would never end. */
static bool rtrs_clt_failover_overdue(struct rtrs_clt_failovers *all, struct rtrs_permit *permit)
{
	u32 timeout_ms = rtrs_tuned(all->settings, RTRS_FENCE_TIMEOUT_MS);

	if (!permit->was_lost) {
		permit->was_lost = true;
		permit->lost_at = jiffies;
	}
	return time_after(jiffies, permit->lost_at + msecs_to_jiffies(timeout_ms));
}

/* Returns the error that a lost request has to fail with, or 0 if it may go on. */
static int rtrs_clt_failover_error(struct rtrs_clt_failovers *all, struct rtrs_permit *permit)
{
	if (READ_ONCE(permit->aborted) || rtrs_clt_failover_overdue(all, permit))
		return -ETIMEDOUT;
	return rtrs_clt_multipath_is_serving(all->multipath) ? 0 : -ECONNABORTED;
}

/*
 * Fails those of @permits that cannot go on. The others are resent if @may_resend,
 * and else stay on the list. @in_doubt says that the server may still be running them.
 */
static void rtrs_clt_failover_resend(struct rtrs_clt_failovers *all, struct list_head *permits,
				     bool may_resend, bool in_doubt)
{
	struct rtrs_permit *permit, *next;
	int err;

	lockdep_assert_held(all->lock);
	list_for_each_entry_safe(permit, next, permits, entry) {
		err = rtrs_clt_failover_error(all, permit);
		if (!err && !may_resend)
			continue;

		list_del(&permit->entry);
		permit->in_doubt |= in_doubt;
		if (!err)
			err = rtrs_clt_multipath_submit(all->multipath, permit, false, true);
		/* In a completion, -ENOMEM would pass for the server's final answer. */
		if (err == -ENOMEM)
			err = -EAGAIN;
		if (err)
			rtrs_clt_permit_complete(permit, all->settings, err);
	}
}

/* A session that takes no requests has no need to withhold slots. */
static void rtrs_clt_failovers_update_quarantine(struct rtrs_clt_failovers *all)
{
	rtrs_slots_limit(&all->permits->slots, all->multipath->limits.queue_depth,
			 rtrs_clt_multipath_is_serving(all->multipath) &&
			 !rtrs_clt_failovers_settled(all));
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
		failover->proto->send_fence(link, failover->fence_id);
	queue_delayed_work(rtrs_clt_wq, &all->review_work, RTRS_FENCE_REPEAT);
}

/* Acts on whatever has changed: the links, the server's answers, the time or an abort. */
static void rtrs_clt_failovers_review(struct rtrs_clt_failovers *all)
{
	struct rtrs_clt_failover *failover, *next;

	lockdep_assert_held(all->lock);
	/* The quarantine has to be in force before a request completes in doubt. */
	rtrs_clt_failovers_update_quarantine(all);
	list_for_each_entry_safe(failover, next, &all->list, entry) {
		if (READ_ONCE(failover->drained)) {
			list_del_rcu(&failover->entry);
			rtrs_clt_failover_resend(all, &failover->permits, true, false);
			kfree_rcu(failover, rcu);
		} else {
			rtrs_clt_failover_ask_server(all, failover);
			rtrs_clt_failover_resend(all, &failover->permits,
						 !rtrs_clt_proto_has_fence(failover->proto), true);
		}
	}
	rtrs_clt_failovers_update_quarantine(all);
	all->reviewed(all);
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

/* Takes over the requests of @link, which was up and is drained. */
void rtrs_clt_failover_begin(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link)
{
	struct rtrs_clt_failover *failover = link->failover;
	LIST_HEAD(unsent);

	lockdep_assert_held(all->lock);
	INIT_LIST_HEAD(&failover->permits);
	rtrs_clt_reqs_collect(link, &unsent, &failover->permits);
	if (list_empty(&failover->permits)) {
		rtrs_clt_failover_unreserve(link);
	} else {
		failover->id = all->next_id++;
		failover->proto = link->proto;
		failover->fence_id = link->fence_id;
		failover->path_uuid = link->params.path_uuid;
		/* While @link was draining, one with another protocol may have come up. */
		failover->drained = link->proto != all->multipath->proto;
		list_add_tail_rcu(&failover->entry, &all->list);
		link->failover = NULL;
		rtrs_count(link->params.path, RTRS_CNT_FENCES);
	}
	rtrs_clt_failover_resend(all, &unsent, true, false);
	rtrs_clt_failovers_review(all);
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
			WRITE_ONCE(failover->drained, true);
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
			WRITE_ONCE(failover->drained, true);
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
			WRITE_ONCE(failover->drained, true);
	rtrs_clt_failovers_review(all);
}

/* Has the permit's request fail soon. This may be called in any context. */
void rtrs_clt_failovers_abort(struct rtrs_clt_failovers *all, struct rtrs_permit *permit)
{
	WRITE_ONCE(permit->aborted, true);
	/* The release publishes the permit's mark to rtrs_clt_failovers_review_work(). */
	atomic_set_release(&all->abort_wanted, 1);
	rtrs_clt_failovers_review_soon(all);
}

/* Only the end of its link takes an aborted request's buffers out of the server's reach. */
static void rtrs_clt_failovers_fail_aborted_links(struct rtrs_clt_failovers *all)
{
	struct rtrs_clt_link *link;
	u32 slot;

	lockdep_assert_held(all->lock);
	list_for_each_entry(link, &all->multipath->links, entry)
		for (slot = 0; slot < link->depth; slot++)
			if (rtrs_clt_req_is_attached(&link->reqs[slot]) &&
			    READ_ONCE(all->permits->by_slot[slot].aborted))
				rtrs_clt_link_fail(link, -ETIMEDOUT, "a request timed out", NULL);
}

static void rtrs_clt_failovers_review_work(struct work_struct *work)
{
	struct rtrs_clt_failovers *all = container_of(work, typeof(*all), review_work.work);

	mutex_lock(all->lock);
	if (atomic_xchg(&all->abort_wanted, 0))
		rtrs_clt_failovers_fail_aborted_links(all);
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
			WRITE_ONCE(failover->drained, true);
	rtrs_clt_failovers_review(all);
	mutex_unlock(all->lock);
}

void rtrs_clt_failovers_init(struct rtrs_clt_failovers *all)
{
	INIT_LIST_HEAD(&all->list);
	INIT_DELAYED_WORK(&all->review_work, rtrs_clt_failovers_review_work);
	INIT_DELAYED_WORK(&all->query_work, rtrs_clt_failovers_query_work);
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

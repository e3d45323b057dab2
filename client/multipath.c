// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The links of a session that are up, and how a request gets to one of them.
 *
 * The IO path takes no lock of the session. It finds a link under RCU, and the
 * link's resources stay in place until a grace period after it has left the list.
 *
 * Either all links on the list take requests or none does. None does after an
 * outage, until the session decides that it is safe to go on.
 */
#include <linux/rculist.h>

#include "con.h"
#include "core/path.h"
#include "core/sendq.h"
#include "link.h"
#include "multipath.h"
#include "permits.h"
#include "request.h"
#include "stats.h"

/* A link that is the only one needs no policy. */
static struct rtrs_clt_con *rtrs_clt_multipath_pick(struct rtrs_clt_multipath *mp, u16 cid,
						    u64 now_ns)
{
	struct rtrs_clt_link *link = list_first_or_null_rcu(&mp->links, typeof(*link), entry);

	if (link && READ_ONCE(link->entry.next) == &mp->links && likely(READ_ONCE(link->serving)))
		return rtrs_clt_link_con(link, cid);
	return rtrs_clt_policy_pick(&mp->policy, &mp->links, cid, now_ns);
}

/* Starts the request on the link that the policy picks. */
static int rtrs_clt_multipath_dispatch(struct rtrs_clt_multipath *mp, struct rtrs_permit *permit,
				       bool more, bool resend)
{
	/* The permit cannot be read after the start, as the request may have completed. */
	u32 bytes = permit->len + permit->usr_len;
	u64 now_ns = ktime_get_ns();
	int dir = permit->dir, err;
	struct rtrs_clt_con *con;

	/* A connection leaves its place before it refuses requests, so it is picked once. */
	do {
		con = rtrs_clt_multipath_pick(mp, permit->cid, now_ns);
		if (unlikely(!con))
			return -ECONNABORTED;
		err = rtrs_clt_req_start(con, permit, more, now_ns);
	} while (unlikely(err == -ESHUTDOWN));
	if (unlikely(err))
		return err;

	rtrs_count_request(con->base.path, dir, bytes);
	if (unlikely(resend))
		rtrs_clt_count_failover(con->link->params.stats);
	rtrs_clt_liveness_request_sent(&mp->liveness);
	return 0;
}

/* The earlier requests of a batch may be staged on connection @cid of any link. */
static __always_inline void rtrs_clt_multipath_ring_doorbells(struct rtrs_clt_multipath *mp,
							      u16 cid)
{
	struct rtrs_clt_link *link;
	unsigned long flags;

	list_for_each_entry_rcu(link, &mp->links, entry) {
		struct rtrs_con *con = &rtrs_clt_link_con(link, cid)->base;

		/* What this batch has staged is either seen here or already posted. */
		if (!data_race(con->nr_staged))
			continue;
		spin_lock_irqsave(&con->lock, flags);
		rtrs_sq_flush(con);
		spin_unlock_irqrestore(&con->lock, flags);
	}
}

/*
 * Sends the permit's request, and with it the batch that it ends unless @more is
 * set. @resend says that the request comes from a lost link. Returns as
 * rtrs_clt_request() does.
 */
int rtrs_clt_multipath_submit(struct rtrs_clt_multipath *mp, struct rtrs_permit *permit, bool more,
			      bool resend)
{
	u16 cid = permit->cid;
	int err;

	rcu_read_lock();
	err = rtrs_clt_multipath_dispatch(mp, permit, more, resend);
	if (!more || err)
		rtrs_clt_multipath_ring_doorbells(mp, cid);
	rcu_read_unlock();
	return err;
}

/*
 * Sends an abandoned request, which goes out even while the links take no others.
 * Returns false if the links lead to a server that cannot have had that request.
 */
bool rtrs_clt_multipath_submit_empty(struct rtrs_clt_multipath *mp, struct rtrs_permit *permit)
{
	struct rtrs_clt_link *link, *best = NULL;

	lockdep_assert_held(mp->lock);
	list_for_each_entry(link, &mp->links, entry)
		if (!best || rtrs_clt_link_has_failed(best) || READ_ONCE(best->liveness.suspect))
			best = link;
	if (!best->proto->has_cut || rtrs_clt_req_start(best->cons[permit->cid], permit, false, 0))
		return false;
	rtrs_clt_liveness_request_sent(&mp->liveness);
	return true;
}

/* Ends a batch on connection @cid without a further request. */
void rtrs_clt_multipath_flush(struct rtrs_clt_multipath *mp, u16 cid)
{
	rcu_read_lock();
	rtrs_clt_multipath_ring_doorbells(mp, cid);
	rcu_read_unlock();
}

/* Returns the number of completions on the connections @cid, or -1 if no link is up. */
int rtrs_clt_multipath_poll(struct rtrs_clt_multipath *mp, u16 cid)
{
	struct rtrs_clt_link *link;
	int done = -1;

	rcu_read_lock();
	list_for_each_entry_rcu(link, &mp->links, entry)
		done = max(done, 0) + rtrs_con_poll(&rtrs_clt_link_con(link, cid)->base);
	rcu_read_unlock();
	return done;
}

/* Returns false if @link is known to lead to another server than the links that are up. */
bool rtrs_clt_multipath_same_server(struct rtrs_clt_multipath *mp,
				    const struct rtrs_clt_link *link)
{
	lockdep_assert_held(mp->lock);
	if (list_empty(&mp->links))
		return true;
	if (link->proto != mp->proto)
		return false;
	return !link->proto->identifies_server || link->sess_id == mp->sess_id;
}

/*
 * A new link has found a server that is not in this session. The server may have
 * restarted, but the new link's path may as well lead to the wrong machine. So the
 * links that are up are not dropped, but have to show that they are alive.
 */
void rtrs_clt_multipath_demand_answers(struct rtrs_clt_multipath *mp)
{
	struct rtrs_clt_link *link;

	lockdep_assert_held(mp->lock);
	list_for_each_entry(link, &mp->links, entry)
		rtrs_clt_liveness_demand_answer(&mp->liveness, link);
}

/*
 * The consumer has sized its requests by the limits, so those never rise. Only the
 * number of permits can, when the first link after an outage has room for more.
 */
static void rtrs_clt_multipath_merge_limits(struct rtrs_clt_multipath *mp,
					    const struct rtrs_clt_link *link, u32 nr_permits)
{
	struct rtrs_attrs *limits = &mp->limits;
	u32 depth = list_empty(&mp->links) ? nr_permits : limits->queue_depth;
	u32 segments = min_not_zero(limits->max_segments, link->max_segments);
	u32 io_size = min_t(u32, link->terms.max_io_size, segments * RTRS_MR_PAGE);

	WRITE_ONCE(limits->queue_depth, min(depth, link->depth));
	WRITE_ONCE(limits->max_segments, segments);
	WRITE_ONCE(limits->max_io_size, min_not_zero(limits->max_io_size, io_size));
}

void rtrs_clt_multipath_get_limits(const struct rtrs_clt_multipath *mp, struct rtrs_attrs *limits)
{
	limits->queue_depth = READ_ONCE(mp->limits.queue_depth);
	limits->max_io_size = READ_ONCE(mp->limits.max_io_size);
	limits->max_segments = READ_ONCE(mp->limits.max_segments);
}

bool rtrs_clt_multipath_is_serving(struct rtrs_clt_multipath *mp)
{
	lockdep_assert_held(mp->lock);
	return !list_empty(&mp->links) &&
	       list_first_entry(&mp->links, struct rtrs_clt_link, entry)->serving;
}

/* @link takes requests at once if the other links do. */
void rtrs_clt_multipath_add(struct rtrs_clt_multipath *mp, struct rtrs_clt_link *link,
			    u32 nr_permits)
{
	struct list_head *before = &mp->links;
	struct rtrs_clt_link *other;

	lockdep_assert_held(mp->lock);
	mp->proto = link->proto;
	mp->sess_id = link->sess_id;
	mp->server_id = link->terms.server_id ?: mp->server_id;
	rtrs_clt_multipath_merge_limits(mp, link, nr_permits);

	list_for_each_entry(other, &mp->links, entry)
		if (other->params.path_index < link->params.path_index)
			before = &other->entry;
	link->serving = rtrs_clt_multipath_is_serving(mp);
	WRITE_ONCE(link->up, true);
	list_add_rcu(&link->entry, before);
	rtrs_clt_liveness_link_up(&mp->liveness, link);
}

void rtrs_clt_multipath_remove(struct rtrs_clt_multipath *mp, struct rtrs_clt_link *link)
{
	lockdep_assert_held(mp->lock);
	list_del_rcu(&link->entry);
}

/* Lets the links take requests, from here on until the last of them has gone. */
void rtrs_clt_multipath_serve(struct rtrs_clt_multipath *mp)
{
	struct rtrs_clt_link *link;

	lockdep_assert_held(mp->lock);
	list_for_each_entry(link, &mp->links, entry)
		WRITE_ONCE(link->serving, true);
}

int rtrs_clt_multipath_init(struct rtrs_clt_multipath *mp, struct mutex *lock,
			    const struct rtrs_clt_settings *settings)
{
	INIT_LIST_HEAD(&mp->links);
	mp->lock = lock;
	rtrs_clt_liveness_init(&mp->liveness, &mp->links, settings);
	return rtrs_clt_policy_init(&mp->policy);
}

/* The last link has gone, and a grace period has passed. */
void rtrs_clt_multipath_stop(struct rtrs_clt_multipath *mp)
{
	rtrs_clt_liveness_stop(&mp->liveness);
}

void rtrs_clt_multipath_exit(struct rtrs_clt_multipath *mp)
{
	rtrs_clt_policy_exit(&mp->policy);
}

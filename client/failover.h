/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_FAILOVER_H
#define RTRS_CLT_FAILOVER_H

#include <linux/list.h>
#include <linux/workqueue.h>

struct rtrs_clt_link;
struct rtrs_clt_multipath;
struct rtrs_clt_permits;
struct rtrs_clt_settings;
struct rtrs_permit;

/**
 * struct rtrs_clt_failovers - the failovers of a session
 * @lock: the session's lock, which guards @list and @next_id
 * @settings: the session's settings
 * @multipath: the links that take the requests over
 * @permits: the permits, whose slots are withheld while a failover lasts
 * @reviewed: tells the session that failovers may have ended; the lock is held
 * @list: the failovers, oldest first. Completion handlers read it under RCU.
 * @next_id: the id for the next one
 * @abort_wanted: a consumer has given up a request since @review_work last ran
 * @review_work: reviews the failovers
 * @query_work: queries a legacy server about the oldest one
 *
 * The session fills in the members down to @reviewed.
 */
struct rtrs_clt_failovers {
	struct mutex *lock; /* &rtrs_clt_sess.lock */
	const struct rtrs_clt_settings *settings;
	struct rtrs_clt_multipath *multipath;
	struct rtrs_clt_permits *permits;
	void (*reviewed)(struct rtrs_clt_failovers *all);

	struct list_head list;
	u64 next_id;
	atomic_t abort_wanted;
	struct delayed_work review_work;
	struct delayed_work query_work;
};

void rtrs_clt_failovers_init(struct rtrs_clt_failovers *all);
void rtrs_clt_failovers_stop(struct rtrs_clt_failovers *all);
int rtrs_clt_failover_reserve(struct rtrs_clt_link *link);
void rtrs_clt_failover_unreserve(struct rtrs_clt_link *link);
void rtrs_clt_failover_begin(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link);
void rtrs_clt_failovers_on_fenced(struct rtrs_clt_failovers *all, u32 fence_id);
void rtrs_clt_failovers_on_accept(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link);
void rtrs_clt_failovers_on_link_up(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link);
void rtrs_clt_failovers_abort(struct rtrs_clt_failovers *all, struct rtrs_permit *permit);

/* Returns whether the server is known to run no request of a lost link. */
static inline bool rtrs_clt_failovers_settled(const struct rtrs_clt_failovers *all)
{
	return list_empty(&all->list);
}

#endif /* RTRS_CLT_FAILOVER_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_FAILOVER_H
#define RTRS_CLT_FAILOVER_H

#include <linux/list.h>
#include <linux/workqueue.h>

struct rtrs_clt_con;
struct rtrs_clt_link;
struct rtrs_clt_multipath;
struct rtrs_clt_permits;
struct rtrs_clt_settings;
struct rtrs_permit;

/**
 * struct rtrs_clt_failovers - the failovers of a session
 * @lock: the session's lock, which guards the members from @list to @next_id
 * @settings: the session's settings
 * @multipath: the links that take the requests over
 * @permits: the permits, whose slots are withheld while their requests are in doubt
 * @reviewed: tells the session that failovers may have ended; the lock is held
 * @list: the failovers, oldest first. Completion handlers read it under RCU.
 * @nr_uncut: those of them whose server lacks the cut
 * @abandoned: abandoned requests that wait for nothing but a link
 * @next_id: the id for the next one
 * @abort_wanted: @review_work has to look for aborted requests on the links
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
	u32 nr_uncut;
	struct list_head abandoned;
	u64 next_id;
	atomic_t abort_wanted;
	struct delayed_work review_work;
	struct delayed_work query_work;
};

void rtrs_clt_failovers_init(struct rtrs_clt_failovers *all);
void rtrs_clt_failovers_forget(struct rtrs_clt_failovers *all);
void rtrs_clt_failovers_stop(struct rtrs_clt_failovers *all);
int rtrs_clt_failover_reserve(struct rtrs_clt_link *link);
void rtrs_clt_failover_unreserve(struct rtrs_clt_link *link);
void rtrs_clt_failover_begin(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link);
int rtrs_clt_failover_begin_con(struct rtrs_clt_failovers *all, struct rtrs_clt_con *con);
void rtrs_clt_failovers_on_con_cut(struct rtrs_clt_failovers *all, struct rtrs_clt_con *con);
void rtrs_clt_failovers_on_fenced(struct rtrs_clt_failovers *all, u32 fence_id);
void rtrs_clt_failovers_on_accept(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link);
void rtrs_clt_failovers_on_link_up(struct rtrs_clt_failovers *all, struct rtrs_clt_link *link);
void rtrs_clt_failovers_abort(struct rtrs_clt_failovers *all, struct rtrs_permit *permit);
void rtrs_clt_failovers_review_aborts(struct rtrs_clt_failovers *all);
bool rtrs_clt_failovers_allow_return(struct rtrs_clt_failovers *all);

static inline bool rtrs_clt_failovers_over(const struct rtrs_clt_failovers *all)
{
	return list_empty(&all->list);
}

/* Returns whether requests may be in doubt of which no server will tell one by one. */
static inline bool rtrs_clt_failovers_in_quarantine(const struct rtrs_clt_failovers *all)
{
	return READ_ONCE(all->nr_uncut);
}

#endif /* RTRS_CLT_FAILOVER_H */

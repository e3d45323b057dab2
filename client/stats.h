/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_STATS_H
#define RTRS_CLT_STATS_H

#include <linux/atomic.h>
#include <linux/percpu.h>

/**
 * struct rtrs_clt_stats - one CPU's share of the counters that only a client's path has
 * @migrated_from: completions that belonged on this CPU and ran on another
 * @migrated_to: completions that ran on this CPU and belonged on another
 * @failovers: requests that the path has taken over from a lost link
 */
struct rtrs_clt_stats {
	atomic_t migrated_from;
	int migrated_to;
	u64 failovers;
};

static inline void rtrs_clt_count_migration(struct rtrs_clt_stats __percpu *stats, int from_cpu)
{
	this_cpu_inc(stats->migrated_to);
	atomic_inc(&per_cpu_ptr(stats, from_cpu)->migrated_from);
}

static inline void rtrs_clt_count_failover(struct rtrs_clt_stats __percpu *stats)
{
	this_cpu_inc(stats->failovers);
}

#endif /* RTRS_CLT_STATS_H */

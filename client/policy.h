/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_POLICY_H
#define RTRS_CLT_POLICY_H

#include <linux/compiler.h>
#include <linux/list.h>
#include <linux/minmax.h>
#include <linux/percpu.h>
#include <linux/time64.h>

struct rtrs_clt_con;

/* sysfs shows and takes these numbers. */
enum rtrs_policy {
	RTRS_ROUND_ROBIN,
	RTRS_MIN_INFLIGHT,
	RTRS_MIN_LATENCY,
	RTRS_NR_POLICIES,
};

/**
 * struct rtrs_clt_policy - how a session chooses among its links
 * @kind: the policy; sysfs changes it without a lock
 * @last_index: for round-robin, the index of the path that each CPU used last
 */
struct rtrs_clt_policy {
	enum rtrs_policy kind;
	u32 __percpu *last_index;
};

/**
 * struct rtrs_latency - an estimate of how long a connection's requests take
 * @smoothed_ns: a moving average
 * @on_trial: the average is stale, and the next sample replaces it
 * @renewed_ns: when it was last renewed
 *
 * CPUs share this without a lock, as a lost update costs only one sample.
 */
struct rtrs_latency {
	u32 smoothed_ns;
	bool on_trial;
	u64 renewed_ns;
};

/* An estimate that has not been renewed for this long is stale, and is tried out again. */
#define RTRS_LATENCY_STALE_NS	(250 * NSEC_PER_MSEC)

int rtrs_clt_policy_init(struct rtrs_clt_policy *policy);
void rtrs_clt_policy_exit(struct rtrs_clt_policy *policy);
struct rtrs_clt_con *rtrs_clt_policy_pick(struct rtrs_clt_policy *policy, struct list_head *links,
					  u16 cid, u64 now_ns);
const char *rtrs_policy_name(enum rtrs_policy kind);
const char *rtrs_policy_letters(enum rtrs_policy kind);
int rtrs_policy_parse(const char *text);

/* Indexes rise with each path that is added. The first one after @last_index is the cheapest. */
static inline u32 rtrs_round_robin_cost(u32 index, u32 last_index)
{
	return index - last_index - 1;
}

static inline bool rtrs_latency_stale(const struct rtrs_latency *latency, u64 now_ns)
{
	return (s64)(now_ns - READ_ONCE(latency->renewed_ns)) > RTRS_LATENCY_STALE_NS;
}

static inline u32 rtrs_latency_cost(const struct rtrs_latency *latency, u64 now_ns)
{
	return rtrs_latency_stale(latency, now_ns) ? 0 : READ_ONCE(latency->smoothed_ns);
}

/* One request tries out a stale estimate, and its latency then replaces it. */
static inline void rtrs_latency_chosen(struct rtrs_latency *latency, u64 now_ns)
{
	if (!rtrs_latency_stale(latency, now_ns))
		return;
	WRITE_ONCE(latency->renewed_ns, now_ns);
	WRITE_ONCE(latency->on_trial, true);
}

static inline void rtrs_latency_add(struct rtrs_latency *latency, u64 sample_ns, u64 now_ns)
{
	u32 old = READ_ONCE(latency->smoothed_ns), sample = min_t(u64, sample_ns, U32_MAX);

	if (old && !READ_ONCE(latency->on_trial))
		sample = old - old / 8 + sample / 8;
	WRITE_ONCE(latency->smoothed_ns, sample);
	WRITE_ONCE(latency->on_trial, false);
	WRITE_ONCE(latency->renewed_ns, now_ns);
}

#endif /* RTRS_CLT_POLICY_H */

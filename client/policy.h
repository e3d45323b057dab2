/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The path policies. Each gives a path a cost; the cheapest path gets the
 * request, and of equals the oldest.
 */
#ifndef RTRS_CLT_POLICY_H
#define RTRS_CLT_POLICY_H

#include <linux/bits.h>
#include <linux/compiler.h>
#include <linux/errno.h>
#include <linux/minmax.h>
#include <linux/string.h>
#include <linux/time64.h>

enum rtrs_policy {
	RTRS_ROUND_ROBIN,
	RTRS_MIN_INFLIGHT,
	RTRS_MIN_LATENCY,
	RTRS_NR_POLICIES,
};

/* Above every policy's cost: such a path is used only if all are like it. */
#define RTRS_COST_SUSPECT	BIT_ULL(32)

static inline const char *rtrs_policy_name(enum rtrs_policy policy)
{
	static const char * const names[] = { "round-robin", "min-inflight", "min-latency" };

	return names[policy];
}

static inline const char *rtrs_policy_letters(enum rtrs_policy policy)
{
	static const char * const letters[] = { "RR", "MI", "ML" };

	return letters[policy];
}

/* @text has no space around it. Whatever follows a full name is ignored. */
static inline int rtrs_policy_parse(const char *text)
{
	int policy;

	for (policy = 0; policy < RTRS_NR_POLICIES; policy++) {
		const char *name = rtrs_policy_name(policy);

		if ((text[0] == '0' + policy && !text[1]) ||
		    !strcasecmp(text, rtrs_policy_letters(policy)) ||
		    !strncasecmp(text, name, strlen(name)))
			return policy;
	}
	return -EINVAL;
}

/* Path ids rise with each added path; the one after @last_id is the cheapest. */
static inline u32 rtrs_round_robin_cost(u32 id, u32 last_id)
{
	return id - last_id - 1;
}

/* An estimate that has not been renewed for this long is tried out again. */
#define RTRS_LATENCY_STALE_NS	(250 * NSEC_PER_MSEC)

/* Shared without a lock: a lost update costs one sample. */
struct rtrs_latency {
	u32 smoothed_ns;
	bool on_trial;
	u64 renewed_ns;
};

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

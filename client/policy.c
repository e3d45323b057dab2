// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Chooses the link for a request. The session's policy gives each link a cost.
 * The cheapest link gets the request. Connections differ in which of equal links
 * they prefer, so that many CPUs with one request each use all paths.
 */
#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/rculist.h>

#include "con.h"
#include "link.h"
#include "policy.h"

/* This is above every policy's cost, so a suspect link is used only if all are suspect. */
#define RTRS_COST_SUSPECT	BIT_ULL(32)

static u64 rtrs_clt_policy_cost(struct rtrs_clt_policy *policy, enum rtrs_policy kind,
				const struct rtrs_clt_link *link, u16 cid, u64 now_ns)
{
	const struct rtrs_clt_con *con = rtrs_clt_link_con(link, cid);
	bool suspect = READ_ONCE(link->liveness.suspect) || rtrs_clt_link_has_failed(link) ||
		       READ_ONCE(con->health) != RTRS_CON_SOUND;
	u64 cost = suspect ? RTRS_COST_SUSPECT : 0;

	switch (kind) {
	case RTRS_ROUND_ROBIN:
		return cost + rtrs_round_robin_cost(link->params.path_index,
						    this_cpu_read(*policy->last_index));
	case RTRS_MIN_LATENCY:
		return cost + rtrs_latency_cost(&con->latency, now_ns);
	default:
		/* To count all of a link's requests would read a cache line of every CPU. */
		return cost + rtrs_clt_reqs_inflight(&con->reqs);
	}
}

/*
 * Returns whether the latest of @nr_equal links replaces the choice among the earlier ones. It
 * does for one value of @turn in @nr_equal, so the values are spread evenly over all of them.
 */
static bool rtrs_policy_takes_over(u32 *turn, u32 nr_equal)
{
	bool takes_over = nr_equal == 1 || *turn % nr_equal == nr_equal - 1;

	if (nr_equal > 1)
		*turn /= nr_equal;
	return takes_over;
}

/*
 * Returns connection @cid of the best of @links, or NULL if none takes requests.
 * The caller is in an RCU read-side section.
 */
struct rtrs_clt_con *rtrs_clt_policy_pick(struct rtrs_clt_policy *policy, struct list_head *links,
					  u16 cid, u64 now_ns)
{
	enum rtrs_policy kind = READ_ONCE(policy->kind);
	struct rtrs_clt_link *link, *best = NULL;
	/* CPUs go in pairs, so that a small host stays on its oldest path until it is busy. */
	u32 turn = cid ? (cid - 1) / 2 : 0, nr_equal = 0;
	u64 cost, best_cost = U64_MAX;

	list_for_each_entry_rcu(link, links, entry) {
		if (unlikely(!READ_ONCE(link->serving)))
			continue;
		cost = rtrs_clt_policy_cost(policy, kind, link, cid, now_ns);
		if (cost > best_cost)
			continue;
		nr_equal = cost < best_cost ? 1 : nr_equal + 1;
		best_cost = cost;
		if (rtrs_policy_takes_over(&turn, nr_equal))
			best = link;
	}
	if (!best)
		return NULL;
	if (kind == RTRS_ROUND_ROBIN)
		this_cpu_write(*policy->last_index, best->params.path_index);
	else if (kind == RTRS_MIN_LATENCY)
		rtrs_latency_chosen(&rtrs_clt_link_con(best, cid)->latency, now_ns);
	return rtrs_clt_link_con(best, cid);
}

int rtrs_clt_policy_init(struct rtrs_clt_policy *policy)
{
	policy->kind = RTRS_MIN_INFLIGHT;
	policy->last_index = alloc_percpu(u32);
	return policy->last_index ? 0 : -ENOMEM;
}

void rtrs_clt_policy_exit(struct rtrs_clt_policy *policy)
{
	free_percpu(policy->last_index);
}

const char *rtrs_policy_name(enum rtrs_policy kind)
{
	static const char * const names[] = { "round-robin", "min-inflight", "min-latency" };

	return names[kind];
}

const char *rtrs_policy_letters(enum rtrs_policy kind)
{
	static const char * const letters[] = { "RR", "MI", "ML" };

	return letters[kind];
}

/* @text has no space around it. Whatever follows a full name is ignored. */
int rtrs_policy_parse(const char *text)
{
	int kind;

	for (kind = 0; kind < RTRS_NR_POLICIES; kind++) {
		const char *name = rtrs_policy_name(kind);

		if ((text[0] == '0' + kind && !text[1]) ||
		    !strcasecmp(text, rtrs_policy_letters(kind)) ||
		    !strncasecmp(text, name, strlen(name)))
			return kind;
	}
	return -EINVAL;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_policy_parse);

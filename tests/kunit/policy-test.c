// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The costs by which the policies choose a path.
 */
#include "client/policy.h"
#include "rtrs-kunit.h"

static void policy_names(struct kunit *test)
{
	static const char * const good[] = {
		"0", "1", "2", "rr", "MI", "mL", "Round-Robin", "min-inflight",
		"min-latency (ML: 2)",
	};
	static const char * const bad[] = { "", "3", "-1", "00", "r", "rrr", "min", "min-" };
	int i;

	for (i = 0; i < ARRAY_SIZE(good); i++)
		KUNIT_EXPECT_EQ_MSG(test, rtrs_policy_parse(good[i]), i % 3, "'%s'", good[i]);
	for (i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_EXPECT_EQ_MSG(test, rtrs_policy_parse(bad[i]), -EINVAL, "'%s'", bad[i]);
}

/* Indexes have gaps where paths were removed, and may wrap. */
static void policy_round_robin_takes_turns(struct kunit *test)
{
	int round, count, turn, i, best;
	u32 ids[8], last;

	for (round = 0; round < 100; round++) {
		count = 1 + rtrs_test_below(ARRAY_SIZE(ids));
		last = rtrs_test_near(U32_MAX);
		for (i = 0; i < count; i++)
			ids[i] = (i ? ids[i - 1] : last) + 1 + rtrs_test_below(3);
		for (turn = 0; turn < 3 * count; turn++) {
			for (best = 0, i = 1; i < count; i++)
				if (rtrs_round_robin_cost(ids[i], last) <
				    rtrs_round_robin_cost(ids[best], last))
					best = i;
			KUNIT_ASSERT_EQ(test, best, turn % count);
			last = ids[best];
		}
	}
}

static void policy_latency_is_smoothed(struct kunit *test)
{
	struct rtrs_latency latency = {};
	u64 now = NSEC_PER_SEC;
	int i;

	rtrs_latency_add(&latency, 8000, now);
	KUNIT_EXPECT_EQ(test, rtrs_latency_cost(&latency, now), 8000);
	rtrs_latency_add(&latency, 88000, now);
	KUNIT_EXPECT_EQ_MSG(test, rtrs_latency_cost(&latency, now), 18000, "one outlier");

	for (i = 0; i < 200; i++)
		rtrs_latency_add(&latency, 100 * NSEC_PER_SEC, now);
	KUNIT_EXPECT_GT_MSG(test, rtrs_latency_cost(&latency, now), U32_MAX - 100, "no wrap");
	KUNIT_EXPECT_FALSE_MSG(test, rtrs_latency_stale(&latency, now - 1), "another CPU's clock");
}

/* One request a millisecond, for a second; returns how many the second path got. */
static int share_of_second(struct rtrs_latency *paths, u64 *now, u32 first_ns, u32 second_ns)
{
	int i, chosen, share = 0;

	for (i = 0; i < 1000; i++) {
		*now += NSEC_PER_MSEC;
		chosen = rtrs_latency_cost(&paths[1], *now) < rtrs_latency_cost(&paths[0], *now);
		rtrs_latency_chosen(&paths[chosen], *now);
		rtrs_latency_add(&paths[chosen], (chosen ? second_ns : first_ns) +
				 rtrs_test_below(10000), *now);
		share += chosen;
	}
	return share;
}

static void policy_latency_notices_an_unused_path(struct kunit *test)
{
	struct rtrs_latency paths[2] = {};
	u64 now = NSEC_PER_SEC;
	int share;

	share = share_of_second(paths, &now, 100000, 900000);
	KUNIT_EXPECT_TRUE_MSG(test, share >= 2 && share <= 10, "%d trials", share);
	/* Nothing changes on the path in use. */
	KUNIT_EXPECT_GT(test, share_of_second(paths, &now, 100000, 50000), 700);
}

/* A stale path must not draw every request until its first answer is back. */
static void policy_latency_trial_is_one_request(struct kunit *test)
{
	struct rtrs_latency latency = {};
	u64 now = 2 * NSEC_PER_SEC;

	rtrs_latency_add(&latency, 5000, NSEC_PER_SEC);
	KUNIT_EXPECT_EQ(test, rtrs_latency_cost(&latency, now), 0);
	rtrs_latency_chosen(&latency, now);
	KUNIT_EXPECT_EQ(test, rtrs_latency_cost(&latency, now), 5000);
}

static struct kunit_case policy_cases[] = {
	KUNIT_CASE(policy_names),
	KUNIT_CASE(policy_round_robin_takes_turns),
	KUNIT_CASE(policy_latency_is_smoothed),
	KUNIT_CASE(policy_latency_notices_an_unused_path),
	KUNIT_CASE(policy_latency_trial_is_one_request),
	{}
};

RTRS_TEST_SUITE("rtrs-policy", policy_cases);

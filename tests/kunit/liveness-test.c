// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The share of a CPU that the timers of its sessions get.
 */
#include "client/liveness.h"
#include "rtrs-kunit.h"

#define TICK_NS		(50 * NSEC_PER_USEC)
#define INTERVAL_NS	(50 * NSEC_PER_MSEC)

/* Runs ten ticks of each session in turn, and returns the mean time between two of one. */
static u64 mean_interval(struct kunit *test, unsigned int nr_sessions)
{
	u64 *due = kunit_kcalloc(test, nr_sessions, sizeof(*due), GFP_KERNEL);
	u64 now = NSEC_PER_SEC, paid = 0, start;
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, due);
	for (i = 0; i <= 10 * nr_sessions; i++) {
		start = max(now, due[i % nr_sessions]);
		now = start + TICK_NS;
		due[i % nr_sessions] = now + max_t(u64, INTERVAL_NS,
						   rtrs_clt_charge_tick(&paid, start, now));
	}
	return div_u64(now - NSEC_PER_SEC, 10);
}

static void liveness_dozens_keep_their_interval(struct kunit *test)
{
	KUNIT_EXPECT_LT(test, mean_interval(test, 48), INTERVAL_NS + NSEC_PER_MSEC);
}

static void liveness_crowd_gets_its_share(struct kunit *test)
{
	u64 fair_ns = 1000ULL * TICK_NS * RTRS_CLT_TICK_SHARE;
	u64 interval_ns = mean_interval(test, 1000);

	KUNIT_EXPECT_GT(test, interval_ns, fair_ns - fair_ns / 8);
	KUNIT_EXPECT_LT(test, interval_ns, fair_ns + fair_ns / 8);
}

/* A hypervisor may take the CPU away in the middle of a tick. */
static void liveness_stall_delays_no_tick(struct kunit *test)
{
	u64 paid = 0;

	KUNIT_EXPECT_LT(test, rtrs_clt_charge_tick(&paid, 0, NSEC_PER_SEC), INTERVAL_NS);
}

static struct kunit_case liveness_cases[] = {
	KUNIT_CASE(liveness_dozens_keep_their_interval),
	KUNIT_CASE(liveness_crowd_gets_its_share),
	KUNIT_CASE(liveness_stall_delays_no_tick),
	{}
};

RTRS_TEST_SUITE("rtrs-liveness", liveness_cases);

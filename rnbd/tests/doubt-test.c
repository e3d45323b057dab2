// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of a disk's ranges that are in doubt.
 */
#include "client/doubt.h"
#include "tests/kunit/rtrs-kunit.h"

static void doubt_edges(struct kunit *test)
{
	struct rnbd_clt_doubts *doubts = kunit_kzalloc(test, sizeof(*doubts), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, doubts);
	rnbd_clt_doubts_add(doubts, 8, 16);
	rnbd_clt_doubts_add(doubts, 32, 40);
	KUNIT_EXPECT_FALSE(test, rnbd_clt_doubts_overlap(doubts, 0, 8));
	KUNIT_EXPECT_TRUE(test, rnbd_clt_doubts_overlap(doubts, 0, 9));
	KUNIT_EXPECT_TRUE(test, rnbd_clt_doubts_overlap(doubts, 15, 32));
	KUNIT_EXPECT_FALSE(test, rnbd_clt_doubts_overlap(doubts, 16, 32));

	rnbd_clt_doubts_add(doubts, 16, 24);
	KUNIT_EXPECT_EQ_MSG(test, doubts->count, 2, "ranges that touch become one");
	KUNIT_EXPECT_TRUE(test, rnbd_clt_doubts_overlap(doubts, 23, 24));

	rnbd_clt_doubts_clear(doubts);
	KUNIT_EXPECT_TRUE(test, rnbd_clt_doubts_empty(doubts));
	KUNIT_EXPECT_FALSE(test, rnbd_clt_doubts_overlap(doubts, 0, 64));
}

static void doubt_full_table_forgets_nothing(struct kunit *test)
{
	struct rnbd_clt_doubts *doubts = kunit_kzalloc(test, sizeof(*doubts), GFP_KERNEL);
	const int count = 4 * RNBD_CLT_DOUBTS_MAX;
	sector_t *starts = kunit_kcalloc(test, count, sizeof(*starts), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, doubts);
	KUNIT_ASSERT_NOT_NULL(test, starts);
	for (i = 0; i < count; i++) {
		starts[i] = rtrs_test_below(SZ_1G);
		rnbd_clt_doubts_add(doubts, starts[i], starts[i] + 8);
	}
	KUNIT_EXPECT_EQ(test, doubts->count, RNBD_CLT_DOUBTS_MAX);
	for (i = 0; i < count; i++) {
		KUNIT_EXPECT_TRUE(test, rnbd_clt_doubts_overlap(doubts, starts[i], starts[i] + 1));
		KUNIT_EXPECT_TRUE(test, rnbd_clt_doubts_overlap(doubts, starts[i] + 7,
								starts[i] + 8));
	}
}

static struct kunit_case doubt_cases[] = {
	KUNIT_CASE(doubt_edges),
	KUNIT_CASE(doubt_full_table_forgets_nothing),
	{}
};

RTRS_TEST_SUITE("rnbd-doubt", doubt_cases);

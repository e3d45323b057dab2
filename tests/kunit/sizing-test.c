// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Queue sizes for adapters that are tighter than Soft-RoCE.
 */
#include "rtrs-kunit.h"
#include "core/sizing.h"

struct adapter {
	const char *name;
	int qp_wr, cqe, send_sge, sge_rd, key_pages;
	/* What must come of asking for 20000 sends, 600 receives and 256 pages. */
	u32 sq, rq, sge, segments, chunks_per_mr;
};

static const struct adapter adapters[] = {
	{ "like rxe",   1 << 20, 32767,   32, 32, 512,    16382, 600, 8, 256, 16 },
	{ "like mlx4",  16351,   4194303, 32, 30, 511,    16350, 600, 8, 256, 15 },
	{ "like mlx5",  32768,   4194303, 30, 30, 65536,  20000, 600, 8, 256, 16 },
	{ "like irdma", 4063,    1048574, 13, 13, 262144, 4062,  600, 8, 256, 16 },
	{ "few gather entries", 8192, 65536, 6, 2, 256,   8191,  600, 2, 255, 8 },
	{ "smallest",   64,      128,     1,  0,  16,     63,    63,  1, 15,  0 },
};

KUNIT_ARRAY_PARAM_DESC(adapter, adapters, name);

static struct ib_device_attr attr_of(const struct adapter *adapter)
{
	return (struct ib_device_attr){
		.max_qp_wr = adapter->qp_wr,
		.max_cqe = adapter->cqe,
		.max_send_sge = adapter->send_sge,
		.max_sge_rd = adapter->sge_rd,
		.max_fast_reg_page_list_len = adapter->key_pages,
	};
}

static void sizing_known_adapters(struct kunit *test)
{
	const struct adapter *adapter = test->param_value;
	struct ib_device_attr attr = attr_of(adapter);
	struct rtrs_con_size size;

	KUNIT_ASSERT_TRUE(test, rtrs_size_con(&attr, 20000, 600, &size));
	KUNIT_EXPECT_EQ(test, size.sq, adapter->sq);
	KUNIT_EXPECT_EQ(test, size.rq, adapter->rq);
	KUNIT_EXPECT_EQ(test, size.sge, adapter->sge);
	KUNIT_EXPECT_EQ(test, rtrs_size_segments(&attr, &size, 256), adapter->segments);
	KUNIT_EXPECT_EQ(test, rtrs_bufs_per_mr(&attr, SZ_128K), adapter->chunks_per_mr);
}

static void sizing_useless_adapters(struct kunit *test)
{
	static const struct adapter useless[] = {
		{ "short queues", 63, 4096, 4, 4, 256 },
		{ "short completion queue", 4096, 127, 4, 4, 256 },
		{ "no gather entry", 4096, 4096, 0, 0, 256 },
	};
	struct ib_device_attr attr;
	struct rtrs_con_size size;
	int i;

	for (i = 0; i < ARRAY_SIZE(useless); i++) {
		attr = attr_of(&useless[i]);
		KUNIT_EXPECT_FALSE_MSG(test, rtrs_size_con(&attr, 256, 256, &size),
				       "%s", useless[i].name);
	}

	attr = attr_of(&adapters[0]);
	attr.max_fast_reg_page_list_len = 0;
	KUNIT_ASSERT_TRUE(test, rtrs_size_con(&attr, 256, 256, &size));
	KUNIT_EXPECT_EQ(test, rtrs_size_segments(&attr, &size, 256), 0);
}

static void expect_within_limits(struct kunit *test, const struct ib_device_attr *attr,
				 const struct rtrs_con_size *size)
{
	u32 pages = rtrs_size_segments(attr, size, 256) + 1;
	u32 sends = DIV_ROUND_UP(pages + 1, size->sge);

	/* The drain's marker needs an entry in each queue. */
	KUNIT_ASSERT_LT(test, max(size->sq, size->rq), attr->max_qp_wr);
	KUNIT_ASSERT_LE(test, rtrs_cq_entries(size), attr->max_cqe);
	KUNIT_ASSERT_LE(test, size->sge, min(attr->max_send_sge, attr->max_sge_rd));
	KUNIT_ASSERT_LE(test, pages, attr->max_fast_reg_page_list_len);

	/* The largest request finds room, even behind sends that nothing retires. */
	KUNIT_ASSERT_GT(test, rtrs_signal_interval(size), 0);
	KUNIT_ASSERT_LE(test, sends + rtrs_signal_interval(size) + RTRS_SQ_RESERVE, size->sq);
}

static void sizing_random_adapters(struct kunit *test)
{
	struct rtrs_con_size size;
	int round;

	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		u32 sq = 64 + rtrs_test_below(4096), rq = 1 + rtrs_test_below(4096);
		struct ib_device_attr attr = {
			.max_qp_wr = 64 + rtrs_test_below(2 << rtrs_test_below(15)),
			.max_cqe = 128 + rtrs_test_below(2 << rtrs_test_below(22)),
			.max_send_sge = 1 + rtrs_test_below(32),
			.max_sge_rd = 1 + rtrs_test_below(32),
			.max_fast_reg_page_list_len = 2 + rtrs_test_below(600),
		};

		KUNIT_ASSERT_TRUE(test, rtrs_size_con(&attr, sq, rq, &size));
		KUNIT_ASSERT_TRUE(test, size.sq <= sq && size.rq && size.rq <= rq);
		expect_within_limits(test, &attr, &size);
	}
}

static struct kunit_case sizing_cases[] = {
	KUNIT_CASE_PARAM(sizing_known_adapters, adapter_gen_params),
	KUNIT_CASE(sizing_useless_adapters),
	KUNIT_CASE(sizing_random_adapters),
	{}
};

RTRS_TEST_SUITE("rtrs-sizing", sizing_cases);

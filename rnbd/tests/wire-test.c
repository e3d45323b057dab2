// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The checks of what an RNBD peer sends.
 */
#include <linux/log2.h>

#include "client/wire.h"
#include "server/wire.h"
#include "tests/kunit/rtrs-kunit.h"

/* An IO message in a request of that direction and length, and its outcome. */
struct io_row {
	const char *name;
	u32 rw, bytes;
	bool is_write;
	u32 datalen;
	int op_or_err;
};

static const struct io_row io_rows[] = {
	{ "read",                   0x000, 4096, false, 4096, RNBD_OP_READ },
	{ "write with FUA",         0x201, 512, true, 512, RNBD_OP_WRITE },
	{ "flush",                  0x002, 0, false, 0, RNBD_OP_FLUSH },
	{ "flush as an empty write", 0x401, 0, true, 0, RNBD_OP_FLUSH },
	{ "discard",                0x003, SZ_1G, true, 0, RNBD_OP_DISCARD },
	{ "secure erase",           0x004, 512, true, 0, RNBD_OP_SECURE_ERASE },
	{ "write zeroes",           0x805, 512, true, 0, RNBD_OP_WRITE_ZEROES },
	{ "unknown operation",      0x006, 512, true, 0, -EOPNOTSUPP },
	{ "write in a read request", 0x001, 512, false, 512, -EINVAL },
	{ "read in a write request", 0x000, 512, true, 512, -EINVAL },
	{ "write past its data",    0x001, 1024, true, 512, -EINVAL },
	{ "read short of its buffer", 0x000, 512, false, 1024, -EINVAL },
	{ "discard with data",      0x003, 512, true, 512, -EINVAL },
	{ "flush with a length",    0x002, 512, false, 0, -EINVAL },
	{ "empty write",            0x001, 0, true, 0, -EINVAL },
};

KUNIT_ARRAY_PARAM_DESC(io_row, io_rows, name);

static void rnbd_io_messages(struct kunit *test)
{
	const struct io_row *row = test->param_value;
	struct rnbd_msg_io msg = {
		.device_id = cpu_to_le32(7),
		.sector = cpu_to_le64(SZ_8G),
		.rw = cpu_to_le32(row->rw),
		.bi_size = cpu_to_le32(row->bytes),
	};
	struct rnbd_io_desc io;
	int err = rnbd_decode_io(&msg, sizeof(msg), 2, row->is_write, row->datalen, &io);

	KUNIT_ASSERT_EQ(test, err ?: io.op, row->op_or_err);
	if (err)
		return;
	KUNIT_EXPECT_TRUE(test, io.device_id == 7 && io.bytes == row->bytes);
	KUNIT_EXPECT_EQ(test, io.flags, row->rw & 0xF00);
	KUNIT_EXPECT_EQ(test, io.sector, io.op == RNBD_OP_FLUSH ? 0 : SZ_8G);
}

static int priority_of(u16 prio, size_t len, u8 version)
{
	struct rnbd_msg_io msg = { .bi_size = cpu_to_le32(512), .prio = cpu_to_le16(prio) };
	struct rnbd_io_desc io;

	return rnbd_decode_io(&msg, len, version, false, 512, &io) ?: io.prio;
}

static void rnbd_io_priority(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, priority_of(0x6005, 32, 2), 0x6005);
	KUNIT_EXPECT_EQ_MSG(test, priority_of(0x8005, 32, 2), 0, "unknown class");
	KUNIT_EXPECT_EQ_MSG(test, priority_of(0x6005, 32, 1), 0, "older protocol");
	KUNIT_EXPECT_EQ_MSG(test, priority_of(0x6005, 24, 2), 0, "not in the message");
	KUNIT_EXPECT_EQ(test, priority_of(0, 23, 2), -EINVAL);
}

static int check_range(u64 sector, u32 bytes, u32 block_size, u64 nsectors)
{
	struct rnbd_io_desc io = { .sector = sector, .bytes = bytes };

	return rnbd_check_range(&io, block_size, nsectors);
}

static void rnbd_ranges(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, check_range(8, 4096, 4096, 16), 0);
	KUNIT_EXPECT_EQ(test, check_range(0, 0, 512, 0), 0);
	KUNIT_EXPECT_EQ(test, check_range(9, 4096, 512, 16), -EIO);
	KUNIT_EXPECT_EQ(test, check_range(0, 512, 512, 0), -EIO);
	KUNIT_EXPECT_EQ(test, check_range(U64_MAX - 7, 4096, 512, 16), -EIO);
	KUNIT_EXPECT_EQ(test, check_range(BIT_ULL(55), 512, 512, 16), -EIO);
	KUNIT_EXPECT_EQ(test, check_range(1, 4096, 4096, 16), -EINVAL);
	KUNIT_EXPECT_EQ(test, check_range(0, 513, 512, 16), -EINVAL);
}

static void rnbd_open_messages(struct kunit *test)
{
	static const char * const bad_names[] = { "", "..", "a/../b", "a\nb", "\177" };
	struct rnbd_msg_open msg = { .access_mode = 2, .dev_name = "/dev/disk/by-id/a.b" };
	int i;

	KUNIT_EXPECT_EQ(test, rnbd_check_open(&msg, 264, 0), 0);
	KUNIT_EXPECT_EQ(test, rnbd_check_open(&msg, 263, 0), -EINVAL);
	for (i = 0; i < ARRAY_SIZE(bad_names); i++) {
		strscpy(msg.dev_name, bad_names[i], sizeof(msg.dev_name));
		KUNIT_EXPECT_EQ_MSG(test, rnbd_check_open(&msg, 264, 0), -EINVAL, "name %d", i);
	}
	memset(msg.dev_name, 'x', sizeof(msg.dev_name));
	KUNIT_EXPECT_EQ_MSG(test, rnbd_check_open(&msg, 264, 0), -EINVAL, "no NUL");
	msg.dev_name[254] = '\0';
	KUNIT_EXPECT_EQ(test, rnbd_check_open(&msg, 264, 0), 0);
	msg.access_mode = 3;
	KUNIT_EXPECT_EQ(test, rnbd_check_open(&msg, 264, 0), -EINVAL);
}

static void rnbd_size_queries(struct kunit *test)
{
	struct rnbd_msg_sizes msg = {};
	int round;

	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		u32 count = rtrs_test_near(64), len = rtrs_test_near(8 + 4 * count);

		msg.count = cpu_to_le32(count);
		KUNIT_ASSERT_EQ(test, rnbd_check_sizes(&msg, len),
				count && count <= 64 && len >= 8 + 4 * count ?
				(int)count : -EINVAL);
	}
}

static void rnbd_open_reply(struct kunit *test)
{
	struct rnbd_msg_open_rsp rsp = {
		.hdr.type = cpu_to_le16(3),
		.device_id = cpu_to_le32(9),
		.nsectors = cpu_to_le64(SZ_8G),
		.max_discard_sectors = cpu_to_le32(1027),
		.logical_block_size = cpu_to_le16(4096),
		.secure_discard = cpu_to_le16(1),
		.cache_policy = 0x3,
		.max_secure_erase_sectors = cpu_to_le32(64),
		.disk_id = "disk",
	};
	struct rnbd_disk_info info;

	KUNIT_ASSERT_EQ(test, rnbd_decode_open_rsp(&rsp, 0, 4096, &info), 0);
	KUNIT_EXPECT_TRUE(test, info.nsectors == SZ_8G && info.write_cache && info.fua);
	KUNIT_EXPECT_EQ(test, info.max_secure_erase_sectors, 1024);
	KUNIT_EXPECT_FALSE(test, info.has_ids);

	KUNIT_ASSERT_EQ(test, rnbd_decode_open_rsp(&rsp, RNBD_FEAT_IDENTITY, 4096, &info), 0);
	KUNIT_EXPECT_EQ(test, info.max_secure_erase_sectors, 64);
	KUNIT_EXPECT_MEMEQ(test, info.disk_id, rsp.disk_id, RNBD_ID_SIZE);

	KUNIT_EXPECT_EQ(test, rnbd_decode_open_rsp(&rsp, 0, 2048, &info), -EPROTO);
	KUNIT_EXPECT_EQ_MSG(test, info.device_id, 9, "the caller can still close it");
}

static void expect_usable_limits(struct kunit *test, const struct rnbd_disk_info *info)
{
	u32 ranges = info->max_discard_sectors | info->max_secure_erase_sectors |
		     info->max_write_zeroes_sectors;
	u32 block = info->block_size;

	KUNIT_ASSERT_TRUE(test, is_power_of_2(block) && block >= 512 && block <= 4096);
	KUNIT_ASSERT_TRUE(test, is_power_of_2(info->physical_block_size));
	KUNIT_ASSERT_GE(test, info->physical_block_size, block);
	KUNIT_ASSERT_LE(test, info->nsectors, S64_MAX / 512);
	KUNIT_ASSERT_TRUE(test, ranges <= U32_MAX / 512 && IS_ALIGNED(ranges * 512, block));
	KUNIT_ASSERT_TRUE(test, info->write_cache || !info->fua);
	KUNIT_ASSERT_EQ(test, (info->discard_granularity | info->discard_alignment) % block, 0);
	KUNIT_ASSERT_TRUE(test, !info->max_discard_sectors ||
			  info->discard_alignment < info->discard_granularity);
}

static void rnbd_random_open_replies(struct kunit *test)
{
	struct rnbd_msg_open_rsp rsp;
	struct rnbd_disk_info info;
	int round, accepted = 0;

	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		rtrs_test_fill(&rsp, sizeof(rsp));
		rsp.hdr.type = cpu_to_le16(3 + !rtrs_test_below(8));
		rsp.nsectors = cpu_to_le64(le64_to_cpu(rsp.nsectors) >> rtrs_test_below(64));
		rsp.logical_block_size = cpu_to_le16(rtrs_test_below(4) << rtrs_test_below(15));
		rsp.discard_granularity = cpu_to_le32(rtrs_test_near(64) << 8);
		rsp.discard_alignment = cpu_to_le32(rtrs_test_near(64) << 8);
		if (rnbd_decode_open_rsp(&rsp, round & RNBD_FEAT_IDENTITY, 4096, &info))
			continue;
		accepted++;
		expect_usable_limits(test, &info);
	}
	KUNIT_EXPECT_GT(test, accepted, round / 20);
}

static struct kunit_case rnbd_wire_cases[] = {
	KUNIT_CASE_PARAM(rnbd_io_messages, io_row_gen_params),
	KUNIT_CASE(rnbd_io_priority),
	KUNIT_CASE(rnbd_ranges),
	KUNIT_CASE(rnbd_open_messages),
	KUNIT_CASE(rnbd_size_queries),
	KUNIT_CASE(rnbd_open_reply),
	KUNIT_CASE(rnbd_random_open_replies),
	{}
};

RTRS_TEST_SUITE("rnbd-wire", rnbd_wire_cases);

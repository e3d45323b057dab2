// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The checks that stand between a peer's request or reply and our memory.
 */
#include "rtrs-kunit.h"
#include "core/wire.h"

#define CHUNK	SZ_8K
#define ADDR	0x1122334455667788ULL
#define KEY	0x99AABBCC

/* A header of the legacy protocol at @offset, and what the server must make of it. */
struct header {
	const char *name;
	u32 type, offset, usr_len, nr_descs, desc_len;
	int err;
	u32 len;
};

static const struct header headers[] = {
	{ "write",                   2, 4128, 32, .len = 4096 },
	{ "empty write",             2, 0, 0 },
	{ "write that fills the chunk", 2, CHUNK - 4, 0, .len = CHUNK - 4 },
	{ "read",                    3, 4128, 32, 1, 4096, .len = 4096 },
	{ "read without data",       3, CHUNK - 8, CHUNK - 8 },
	{ "unknown type",            4, 4128, 32, .err = -EPROTO },
	{ "write past the chunk",    2, CHUNK - 3, 0, .err = -EINVAL },
	{ "offset that wraps",       2, U32_MAX - 1, 0, .err = -EINVAL },
	{ "message before the chunk", 2, 31, 32, .err = -EINVAL },
	{ "descriptor past the chunk", 3, CHUNK - 23, 0, 1, CHUNK - 23, -EINVAL },
	{ "read to nowhere",         3, 4128, 32, 0, .err = -EINVAL },
	{ "two descriptors",         3, 4128, 32, 2, 4096, -EINVAL },
	{ "descriptor of another length", 3, 4128, 32, 1, 4097, -EINVAL },
};

KUNIT_ARRAY_PARAM_DESC(header, headers, name);

static int decode_header(const struct header *header, struct rtrs_request *req)
{
	struct rtrs_msg_io msg = {
		.type = cpu_to_le16(header->type),
		.usr_len = cpu_to_le16(header->usr_len),
		.flags = cpu_to_le16(0x1),
		.nr_descs = cpu_to_le16(header->nr_descs),
		.desc = { cpu_to_le64(ADDR), cpu_to_le32(KEY), cpu_to_le32(header->desc_len) },
	};

	return rtrs_io_decode(&msg, header->offset, CHUNK, req);
}

static void request_headers(struct kunit *test)
{
	const struct header *header = test->param_value;
	struct rtrs_request req;

	KUNIT_ASSERT_EQ(test, decode_header(header, &req), header->err);
	if (header->err)
		return;
	KUNIT_EXPECT_EQ(test, req.write, header->type == 2);
	KUNIT_EXPECT_EQ(test, req.len, header->len);
	KUNIT_EXPECT_EQ(test, req.usr_offset, header->len);
	KUNIT_EXPECT_EQ(test, req.usr_len, header->usr_len);
	KUNIT_EXPECT_EQ(test, req.invalidate, header->nr_descs == 1);
	KUNIT_EXPECT_TRUE(test, !header->nr_descs || (req.addr == ADDR && req.key == KEY));
}

/* The client waits for its rkey to be invalidated, even by a refusal. */
static void request_refused_read_keeps_its_rkey(struct kunit *test)
{
	static const struct header header = { "", 3, 16, 32, 1, 4096 };
	struct rtrs_request req;

	KUNIT_ASSERT_EQ(test, decode_header(&header, &req), -EINVAL);
	KUNIT_EXPECT_TRUE(test, req.invalidate && req.key == KEY);
	KUNIT_EXPECT_EQ(test, req.len, 0);
}

static void request_random_headers(struct kunit *test)
{
	int round, accepted = 0;
	struct rtrs_request req;

	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		struct header header = {
			.type = 1 + rtrs_test_below(4),
			.offset = rtrs_test_near(CHUNK - 4),
			.nr_descs = rtrs_test_below(3),
		};

		header.usr_len = (u16)rtrs_test_near(header.offset);
		header.desc_len = header.offset - header.usr_len + !rtrs_test_below(4);
		if (decode_header(&header, &req))
			continue;
		accepted++;
		KUNIT_ASSERT_LE(test, req.len, req.usr_offset);
		KUNIT_ASSERT_LE(test, (u64)req.usr_offset + req.usr_len, CHUNK - 4);
		KUNIT_ASSERT_TRUE(test, req.write || !req.len || req.len == header.desc_len);
	}
	KUNIT_EXPECT_GT(test, accepted, round / 20);
}

/* An extended request of @size bytes, trailer included. */
struct trailer {
	const char *name;
	u32 size, write, flags, len, usr_len, slot;
	bool valid;
};

static const struct trailer trailers[] = {
	{ "inline write",             4152, 1, 0, 4096, 32, 511, true },
	{ "largest inline write",     8192, 1, 0, 8136, 32, 0, true },
	{ "largest inline read",      56, 0, 0x2, 8136, 32, 0, true },
	{ "nothing but a trailer",    24, 1, 0, 0, 0, 0, true },
	{ "largest write",            4120, 1, 0x1, SZ_1M, 4096, 0, true },
	{ "unknown flag",             56, 0, 0x81, 1, 32, 0, true },
	{ "empty",                    24, 0, 0x4, 0, 0, 7, true },
	{ "echo",                     4120, 1, 0x8, 4096, 0, 0, true },
	{ "empty with a message",     56, 0, 0x4, 0, 32 },
	{ "empty that reads",         24, 0, 0x4, 4096 },
	{ "echo that reads",          24, 0, 0x8, 4096 },
	{ "large echo",               24, 1, 0x9, 4096 },
	{ "empty and echo",           4120, 1, 0xC, 4096 },
	{ "slot past the queue",      4152, 1, 0, 4096, 32, 512 },
	{ "third direction",          4152, 2, 0, 4096, 32 },
	{ "short message",            4151, 1, 0, 4096, 32 },
	{ "long message",             4153, 1, 0, 4096, 32 },
	{ "read that carries data",   4152, 0, 0, 4096, 32 },
	{ "inline read past a buffer", 56, 0, 0, 8137, 32 },
	{ "large without data",       56, 1, 0x1, 0, 32 },
	{ "past max_io_size",         56, 0, 0x1, SZ_1M + 1, 32 },
	{ "past max_hdr_size",        4121, 0, 0, 0, 4097 },
	{ "length that wraps",        55, 1, 0, U32_MAX, 32 },
};

KUNIT_ARRAY_PARAM_DESC(trailer, trailers, name);

static bool decode_on(const struct trailer *trailer, u32 feature, u16 cid, struct rtrs_request *req)
{
	const struct rtrs_terms terms = {
		.queue_depth = 512, .max_io_size = SZ_1M, .max_hdr_size = SZ_4K,
		.inline_size = SZ_8K, .features = RTRS_FEAT_EXT | RTRS_FEAT_CUT | feature,
	};
	struct rtrs_msg_trailer msg = {
		cpu_to_le64(ADDR), cpu_to_le32(KEY), cpu_to_le32(trailer->len),
		cpu_to_le16(trailer->slot), cpu_to_le16(trailer->usr_len),
		trailer->write, trailer->flags,
	};

	return rtrs_trailer_decode(&msg, trailer->size, &terms, cid, req);
}

static bool decode_trailer(const struct trailer *trailer, struct rtrs_request *req)
{
	return decode_on(trailer, 0, 1, req);
}

/* A header is in the buffer or in the tail, and never in both. */
static void request_wide_trailers(struct kunit *test)
{
	struct trailer t = { .write = 1, .usr_len = 32 };
	struct rtrs_request req;

	for (t.len = SZ_16K - 64; t.len <= SZ_16K + 8; t.len++) {
		t.size = t.len + 32 + 24;
		KUNIT_EXPECT_EQ(test, decode_on(&t, RTRS_FEAT_WIDE, 1, &req),
				t.size <= SZ_16K || t.len == SZ_16K);
		KUNIT_EXPECT_FALSE(test, decode_on(&t, RTRS_FEAT_WIDE, 0, &req));
		KUNIT_EXPECT_FALSE(test, decode_on(&t, 0, 1, &req));
	}
	t.len = SZ_16K;
	for (t.usr_len = 230; t.usr_len < 236; t.usr_len++) {
		t.size = t.len + t.usr_len + 24;
		KUNIT_EXPECT_EQ(test, decode_on(&t, RTRS_FEAT_WIDE, 1, &req), t.usr_len <= 232);
	}
}

static void request_trailers(struct kunit *test)
{
	const struct trailer *trailer = test->param_value;
	struct rtrs_request req;

	KUNIT_ASSERT_EQ(test, decode_trailer(trailer, &req), trailer->valid);
	if (!trailer->valid)
		return;
	KUNIT_EXPECT_TRUE(test, req.addr == ADDR && req.key == KEY);
	KUNIT_EXPECT_TRUE(test, req.slot == trailer->slot && req.write == trailer->write);
	KUNIT_EXPECT_TRUE(test, req.len == trailer->len && req.usr_len == trailer->usr_len);
	KUNIT_EXPECT_EQ(test, req.usr_offset, trailer->size - 24 - trailer->usr_len);
	KUNIT_EXPECT_EQ(test, req.invalidate | req.want_credits << 1, trailer->flags & 0x3);
}

static void request_random_trailers(struct kunit *test)
{
	struct rtrs_request req;
	int round, valid = 0;

	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		struct trailer t = {
			.write = rtrs_test_below(3),
			.flags = rtrs_test_below(4),
			.usr_len = (u16)rtrs_test_near(SZ_4K),
			.slot = (u16)rtrs_test_near(512),
		};

		t.len = rtrs_test_near(round & 1 ? SZ_1M : SZ_8K - 24 - t.usr_len);
		t.size = t.usr_len + 24 + (round & 2 ? t.len : 0) + !rtrs_test_below(8);
		if (!decode_trailer(&t, &req))
			continue;
		valid++;
		KUNIT_ASSERT_LT(test, req.slot, 512);
		KUNIT_ASSERT_LE(test, req.usr_offset + 24ULL + req.usr_len, min(t.size, SZ_8K));
		KUNIT_ASSERT_LE(test, req.len, req.invalidate ? SZ_1M : SZ_8K - 24 - req.usr_len);
	}
	KUNIT_EXPECT_GT(test, valid, round / 50);
}

static void request_reply_lists(struct kunit *test)
{
	struct rtrs_msg_replies msg = { .type = cpu_to_le16(22) };
	u32 count, size;

	for (count = 0; count <= 16; count++) {
		msg.count = cpu_to_le16(count);
		for (size = 0; size <= 68; size++)
			KUNIT_ASSERT_EQ(test, rtrs_replies_count(&msg, size),
					count <= 15 && size >= 4 + 4 * count ? count : 0);
	}
	msg = (struct rtrs_msg_replies){ cpu_to_le16(21), cpu_to_le16(1) };
	KUNIT_EXPECT_EQ(test, rtrs_replies_count(&msg, sizeof(msg)), 0);
}

static struct kunit_case request_cases[] = {
	KUNIT_CASE_PARAM(request_headers, header_gen_params),
	KUNIT_CASE(request_refused_read_keeps_its_rkey),
	KUNIT_CASE(request_random_headers),
	KUNIT_CASE_PARAM(request_trailers, trailer_gen_params),
	KUNIT_CASE(request_wide_trailers),
	KUNIT_CASE(request_random_trailers),
	KUNIT_CASE(request_reply_lists),
	{}
};

RTRS_TEST_SUITE("rtrs-wire-request", request_cases);

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Immediates and the messages that set a path up. The expected numbers are
 * those of Documentation/protocol.rst, not the header's own constants.
 */
#include "rtrs-kunit.h"
#include "core/wire.h"

#define FIELD(type, member, at)	{ #type "." #member, offsetof(struct type, member), at }
#define SIZE(type, bytes)	{ #type, sizeof(struct type), bytes }

static void wire_layout(struct kunit *test)
{
	static const struct {
		const char *name;
		size_t actual, documented;
	} places[] = {
		SIZE(rtrs_conn_req, 56), FIELD(rtrs_conn_req, magic, 2),
		FIELD(rtrs_conn_req, cid, 6), FIELD(rtrs_conn_req, recon_cnt, 10),
		FIELD(rtrs_conn_req, path_uuid, 12), FIELD(rtrs_conn_req, sess_uuid, 28),
		FIELD(rtrs_conn_req, first_conn, 44), FIELD(rtrs_conn_req, marker, 46),
		FIELD(rtrs_conn_req, flags, 45),
		FIELD(rtrs_conn_req, features, 48), FIELD(rtrs_conn_rsp, errno, 4),
		FIELD(rtrs_conn_rsp, server_id, 32),
		FIELD(rtrs_conn_rsp, join_tag, 40), SIZE(rtrs_conn_rsp, 56),
		SIZE(rtrs_msg_info_req, 272), SIZE(rtrs_msg_info_rsp, 8), SIZE(rtrs_desc, 16),
		SIZE(rtrs_msg_io, 24), SIZE(rtrs_msg_rkey, 8), SIZE(rtrs_msg_hello, 400),
		FIELD(rtrs_msg_hello, nonce, 40), FIELD(rtrs_msg_hello, identity, 72),
		FIELD(rtrs_msg_hello, name, 136), SIZE(rtrs_msg_step, 48),
		FIELD(rtrs_msg_step, sess_id, 8), FIELD(rtrs_msg_step, token, 16),
		SIZE(rtrs_msg_trailer, 24), SIZE(rtrs_msg_replies, 64),
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(places); i++)
		KUNIT_EXPECT_EQ_MSG(test, places[i].actual, places[i].documented, "%s",
				    places[i].name);
}

static void wire_known_immediates(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rtrs_imm(RTRS_IMM_HEARTBEAT, 0), 0x80000000);
	KUNIT_EXPECT_EQ(test, rtrs_imm(RTRS_IMM_FENCE, U32_MAX), 0xAFFFFFFF);
	KUNIT_EXPECT_EQ(test, rtrs_reply_imm(7, 0, false), 0x10000007);
	KUNIT_EXPECT_EQ(test, rtrs_reply_imm(0xFFFE, -5, true), 0x2028FFFE);
	KUNIT_EXPECT_EQ(test, rtrs_request_imm(511, 4128, rtrs_offset_bits(512)), 0x0FF81020);
	KUNIT_EXPECT_FALSE(test, rtrs_imm_is_reply(0x0FFFFFFF) || rtrs_imm_is_reply(0x90000000));
}

static void wire_reply_round_trip(struct kunit *test)
{
	int err;

	for (err = 0; err >= -MAX_ERRNO; err--) {
		u32 slot = rtrs_test_below(0xFFFF);
		u32 imm = rtrs_reply_imm(slot, err, err & 1);

		KUNIT_ASSERT_TRUE(test, rtrs_imm_is_reply(imm));
		KUNIT_ASSERT_EQ(test, rtrs_reply_slot(imm), slot);
		KUNIT_ASSERT_EQ(test, rtrs_reply_errno(imm), err < -511 ? -EIO : err);
	}
	KUNIT_EXPECT_EQ(test, rtrs_reply_errno(rtrs_reply_imm(0, INT_MIN, false)), -EIO);
}

static void wire_request_round_trip(struct kunit *test)
{
	int round;

	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		u32 depth = 1 + rtrs_test_below(1 << rtrs_test_below(16));
		u32 bits = rtrs_offset_bits(depth);
		u32 slot = round & 1 ? depth - 1 : rtrs_test_below(depth);
		u32 offset = rtrs_test_below(1 << bits);
		u32 imm = rtrs_request_imm(slot, offset, bits);

		KUNIT_ASSERT_EQ(test, rtrs_imm_type(imm), RTRS_IMM_REQUEST);
		KUNIT_ASSERT_EQ(test, rtrs_request_slot(imm, bits), slot);
		KUNIT_ASSERT_EQ(test, rtrs_request_offset(imm, bits), offset);
	}
}

static void wire_addressable_chunks(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, rtrs_chunks_addressable(1, SZ_256M));
	KUNIT_EXPECT_TRUE(test, rtrs_chunks_addressable(2048, SZ_128K));
	KUNIT_EXPECT_FALSE(test, rtrs_chunks_addressable(2049, SZ_128K));
	KUNIT_EXPECT_FALSE(test, rtrs_chunks_addressable(512, SZ_512K + 1));
	KUNIT_EXPECT_FALSE(test, rtrs_chunks_addressable(512, SZ_4G + SZ_8K));
	KUNIT_EXPECT_FALSE(test, rtrs_chunks_addressable(0, SZ_8K));
	KUNIT_EXPECT_FALSE(test, rtrs_chunks_addressable(65536, SZ_4K));
}

static void wire_recon_cnt_wraps(struct kunit *test)
{
	u32 count;

	for (count = 0; count <= U16_MAX; count += 257) {
		u16 later = count + 1 + rtrs_test_below(0x7FFF);

		KUNIT_ASSERT_TRUE(test, rtrs_recon_cnt_after(count + 1, count));
		KUNIT_ASSERT_TRUE(test, rtrs_recon_cnt_after(later, count));
		KUNIT_ASSERT_FALSE(test, rtrs_recon_cnt_after(count, later));
		KUNIT_ASSERT_FALSE(test, rtrs_recon_cnt_after(count, count));
	}
}

static void wire_refusal_is_never_success(struct kunit *test)
{
	int wire;

	for (wire = S16_MIN; wire <= S16_MAX; wire++) {
		/* The client keeps two for the state of its own attempt. */
		bool kept = wire < 0 && wire > -512 && wire != -EINPROGRESS && wire != -ECANCELED;

		KUNIT_ASSERT_EQ(test, rtrs_refusal_errno(cpu_to_le16(wire)),
				kept ? wire : -ECONNRESET);
	}
}

static void wire_names(struct kunit *test)
{
	static const char * const bad[] = { "", ".", "a/b", "a.b", "a\n", "\033[m", "\177" };
	char name[256];
	int i;

	KUNIT_EXPECT_TRUE(test, rtrs_name_valid("vm 1@h\303\266st", 255));
	for (i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_EXPECT_FALSE_MSG(test, rtrs_name_valid(bad[i], 255), "name %d", i);

	memset(name, 'x', sizeof(name));
	for (i = 256; i >= 254; i--) {
		if (i < sizeof(name))
			name[i] = '\0';
		KUNIT_EXPECT_EQ(test, rtrs_name_valid(name, sizeof(name)), i == 254);
	}
	KUNIT_EXPECT_FALSE(test, rtrs_name_valid(name, 254));
}

static void wire_identities(struct kunit *test)
{
	char identity[64] = "a?";
	int c, allowed = 0;

	for (c = 1; c < 256; c++) {
		identity[1] = c;
		allowed += rtrs_identity_valid(identity, sizeof(identity));
	}
	KUNIT_EXPECT_EQ(test, allowed, 26 + 26 + 10 + 4);
	KUNIT_EXPECT_TRUE(test, rtrs_identity_valid("AZaz09._@-", 64));
	KUNIT_EXPECT_FALSE(test, rtrs_identity_valid("", 64));

	memset(identity, 'x', sizeof(identity));
	KUNIT_EXPECT_FALSE(test, rtrs_identity_valid(identity, sizeof(identity)));
	identity[63] = '\0';
	KUNIT_EXPECT_TRUE(test, rtrs_identity_valid(identity, sizeof(identity)));
}

static void wire_feature_negotiation(struct kunit *test)
{
	/* The marker, what is offered, and what that counts as. */
	static const u32 offers[][3] = {
		{ 0x5845, 0x1, 0x1 }, { 0x5845, 0x3, 0x3 }, { 0x5845, 0x2, 0 },
		{ 0x5845, 0x7, 0x7 }, { 0x5845, 0x4, 0 },
		{ 0x5845, 0x80000001, 0x1 }, { 0, 0x3, 0 }, { 0x4558, 0x3, 0 },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(offers); i++)
		KUNIT_EXPECT_EQ(test, rtrs_features(cpu_to_le16(offers[i][0]),
						    cpu_to_le32(offers[i][1])), offers[i][2]);
}

static void wire_connect_requests(struct kunit *test)
{
	/* Magic, version, cid, cid_num, and whether that is valid. */
	static const u16 requests[][5] = {
		{ 0x1BBD, 0x0200, 0, 1, true }, { 0x1BBD, 0x02FF, 4095, 4096, true },
		{ 0xBD1B, 0x0200, 0, 1 }, { 0x1BBD, 0x0300, 0, 1 }, { 0x1BBD, 0x01FF, 0, 1 },
		{ 0x1BBD, 0x0200, 0, 0 }, { 0x1BBD, 0x0200, 3, 3 }, { 0x1BBD, 0x0200, 0, 4097 },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(requests); i++) {
		struct rtrs_conn_req req = {
			.magic = cpu_to_le16(requests[i][0]),
			.version = cpu_to_le16(requests[i][1]),
			.cid = cpu_to_le16(requests[i][2]),
			.cid_num = cpu_to_le16(requests[i][3]),
		};

		KUNIT_EXPECT_EQ_MSG(test, rtrs_conn_req_valid(&req), requests[i][4], "row %d", i);
	}
}

static const struct rtrs_terms extended_terms = {
	.features = RTRS_FEAT_EXT,
	.queue_depth = 512,
	.max_io_size = SZ_1M,
	.max_hdr_size = SZ_4K,
	.inline_size = SZ_8K,
	.window = 4,
};

static void expect_accept(struct kunit *test, const struct rtrs_terms *terms, const u8 *bytes)
{
	struct rtrs_terms decoded;
	struct rtrs_conn_rsp rsp;

	memset(&rsp, 0x55, sizeof(rsp));
	rtrs_terms_encode(terms, &rsp);
	KUNIT_EXPECT_MEMEQ(test, &rsp, bytes, sizeof(rsp));

	memset(&decoded, 0, sizeof(decoded));
	KUNIT_EXPECT_TRUE(test, rtrs_terms_decode(&rsp, &decoded));
	KUNIT_EXPECT_MEMEQ(test, &decoded, terms, sizeof(decoded));

	rsp.errno = cpu_to_le16(-ENOMEM);
	KUNIT_EXPECT_FALSE(test, rtrs_terms_decode(&rsp, &decoded));
}

static void wire_accept_bytes(struct kunit *test)
{
	static const struct rtrs_terms plain_terms = {
		.queue_depth = 512, .max_io_size = 126976, .max_hdr_size = SZ_4K, .new_rkey = true,
	};
	static const u8 plain[56] = {
		0xBD, 0x1B, 0, 2,  0, 0, 0, 2,  0, 0xF0, 1, 0,  0, 0x10, 0, 0,  2, 0, 0, 0,
	};
	static const u8 extended[56] = {
		0xBD, 0x1B, 0, 2,  0, 0, 0, 2,  0, 0, 0x10, 0,  0, 0x10, 0, 0,  0, 0, 0, 0,
		0x45, 0x58, 4, 0,  1, 0, 0, 0,  0, 0x20, 0, 0,
	};

	expect_accept(test, &plain_terms, plain);
	expect_accept(test, &extended_terms, extended);
}

/* Terms that pass are ones that the client can size its buffers by. */
static void wire_random_terms(struct kunit *test)
{
	int round, accepted[2] = {};
	struct rtrs_conn_rsp rsp;

	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		struct rtrs_terms terms = {
			.features = round & RTRS_FEAT_EXT,
			.queue_depth = rtrs_test_near(2048),
			.max_io_size = rtrs_test_near(SZ_128K),
			.max_hdr_size = rtrs_test_near(SZ_8K - 24),
			.inline_size = (SZ_4K << rtrs_test_below(5)) + !rtrs_test_below(8),
			.window = rtrs_test_below(4),
		};

		rtrs_terms_encode(&terms, &rsp);
		if (!rtrs_terms_decode(&rsp, &terms))
			continue;
		accepted[terms.features]++;
		KUNIT_ASSERT_TRUE(test, terms.queue_depth && terms.max_io_size >= SZ_4K);
		if (terms.features) {
			KUNIT_ASSERT_TRUE(test, terms.window && terms.inline_size <= SZ_32K);
			KUNIT_ASSERT_EQ(test, terms.inline_size % SZ_8K, 0);
			KUNIT_ASSERT_LE(test, terms.max_hdr_size + 24ULL, terms.inline_size);
		} else {
			KUNIT_ASSERT_LE(test, ((u64)terms.max_io_size + terms.max_hdr_size) *
					roundup_pow_of_two(terms.queue_depth), SZ_256M);
		}
	}
	KUNIT_EXPECT_GT(test, min(accepted[0], accepted[1]), round / 50);
}

static void wire_info_response(struct kunit *test)
{
	size_t size = sizeof(struct rtrs_msg_info_rsp) + 2 * sizeof(struct rtrs_desc);
	struct rtrs_msg_info_rsp *rsp = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, rsp);
	rsp->nr_descs = cpu_to_le16(2);
	rsp->descs[0].len = cpu_to_le32(3 * SZ_8K);
	rsp->descs[1].len = cpu_to_le32(SZ_8K);
	KUNIT_EXPECT_FALSE(test, rtrs_info_rsp_valid(rsp, size, 4, SZ_8K));
	rsp->type = cpu_to_le16(1);
	KUNIT_EXPECT_TRUE(test, rtrs_info_rsp_valid(rsp, size, 4, SZ_8K));

	KUNIT_EXPECT_FALSE_MSG(test, rtrs_info_rsp_valid(rsp, size, 3, SZ_8K), "spare chunk");
	KUNIT_EXPECT_FALSE_MSG(test, rtrs_info_rsp_valid(rsp, size, 5, SZ_8K), "missing chunk");
	KUNIT_EXPECT_FALSE_MSG(test, rtrs_info_rsp_valid(rsp, size, 1, SZ_16K), "part of one");
	while (size--)
		KUNIT_EXPECT_FALSE(test, rtrs_info_rsp_valid(rsp, size, 4, SZ_8K));
}

static struct kunit_case wire_cases[] = {
	KUNIT_CASE(wire_layout),
	KUNIT_CASE(wire_known_immediates),
	KUNIT_CASE(wire_reply_round_trip),
	KUNIT_CASE(wire_request_round_trip),
	KUNIT_CASE(wire_addressable_chunks),
	KUNIT_CASE(wire_recon_cnt_wraps),
	KUNIT_CASE(wire_refusal_is_never_success),
	KUNIT_CASE(wire_names),
	KUNIT_CASE(wire_identities),
	KUNIT_CASE(wire_feature_negotiation),
	KUNIT_CASE(wire_connect_requests),
	KUNIT_CASE(wire_accept_bytes),
	KUNIT_CASE(wire_random_terms),
	KUNIT_CASE(wire_info_response),
	{}
};

RTRS_TEST_SUITE("rtrs-wire", wire_cases);

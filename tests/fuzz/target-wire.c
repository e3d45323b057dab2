// SPDX-License-Identifier: GPL-2.0-or-later
/* Whatever the transport's validators accept must be safe to act on. */
#include "fuzz.h"
#include "core/wire.c"

static void check_connect(struct input *in)
{
	struct rtrs_conn_req req;
	u32 features;

	take(in, &req, sizeof(req));
	features = rtrs_features(req.marker, req.features);
	assert(!features || features & RTRS_FEAT_EXT);
	if (rtrs_conn_req_valid(&req))
		assert(req.cid < req.cid_num && req.cid_num <= RTRS_MAX_CONS);
}

static void check_immediate(struct input *in)
{
	u32 imm = take_u32(in), slot = rtrs_reply_slot(imm);
	int err = take_u32(in), refusal = rtrs_refusal_errno(err);

	assert(refusal < 0 && refusal >= -RTRS_MAX_WIRE_ERRNO);
	assert(rtrs_reply_errno(imm) <= 0 && rtrs_reply_errno(imm) >= -RTRS_MAX_WIRE_ERRNO);
	imm = rtrs_reply_imm(slot, err, imm >> 31);
	assert(rtrs_imm_is_reply(imm) && rtrs_reply_slot(imm) == slot);
	assert(!rtrs_reply_errno(imm) == !err);
}

static void check_replies(struct input *in)
{
	struct rtrs_msg_replies list;
	size_t size = take_u32(in) % (sizeof(list) + 1);
	u32 count;

	take(in, &list, sizeof(list));
	count = rtrs_replies_count(&list, size);
	assert(!count || (count <= ARRAY_SIZE(list.reply) && 4 + 4 * count <= size));
}

static void check_trailer(struct input *in, const struct rtrs_terms *terms)
{
	struct rtrs_msg_trailer trailer;
	struct rtrs_request req;
	u32 size, room = rtrs_terms_buf_size(terms, 1);
	bool in_tail;

	/* The input gives the size as a difference, so that zeroes make it right. */
	take(in, &trailer, sizeof(trailer));
	size = take_u32(in) + sizeof(trailer) + trailer.usr_len;
	if (trailer.write && !(trailer.flags & RTRS_REQ_LARGE))
		size += trailer.len;
	if (!rtrs_trailer_decode(&trailer, size, terms, 1, &req))
		return;
	assert(req.slot < terms->queue_depth && req.len <= terms->max_io_size);
	in_tail = rtrs_terms_wide(terms, 1) && req.usr_offset == room;
	assert(req.usr_len <= terms->max_hdr_size && size <= room + in_tail * RTRS_TAIL_SIZE);
	assert((u64)req.usr_offset + req.usr_len + sizeof(trailer) == size);
	assert(req.invalidate ? req.len : req.len < room + rtrs_terms_wide(terms, 1));
	assert(!req.internal || (!req.invalidate && req.write == (req.internal == RTRS_REQ_ECHO)));
}

static void check_header(struct input *in, const struct rtrs_terms *terms, u32 chunk_size)
{
	u32 bits = rtrs_offset_bits(terms->queue_depth), imm = rtrs_imm_payload(take_u32(in));
	u32 offset = rtrs_request_offset(imm, bits);
	struct rtrs_request req;
	struct rtrs_msg_io msg;

	assert(rtrs_request_imm(rtrs_request_slot(imm, bits), offset, bits) == imm);
	take(in, &msg, sizeof(msg));
	if (rtrs_io_decode(&msg, offset, chunk_size, &req))
		return;
	assert((u64)req.usr_offset + req.usr_len + RTRS_WRITE_HDR_SIZE <= chunk_size);
	assert(req.len <= req.usr_offset);
	assert(req.write || !req.len || req.len == msg.desc.len);
}

static void check_chunks(struct input *in, const struct rtrs_terms *terms, u32 chunk_size)
{
	struct rtrs_msg_info_rsp *rsp;
	u64 bytes = 0;
	size_t size;

	rsp = take_rest(in, &size);
	if (rtrs_info_rsp_valid(rsp, size, terms->queue_depth, chunk_size)) {
		for (u32 i = 0; i < rsp->nr_descs; i++)
			bytes += rsp->descs[i].len;
		assert(bytes == (u64)terms->queue_depth * chunk_size);
	}
	free(rsp);
}

/* A good accept with one field changed, which gets further than one made from nothing. */
static void take_accept(struct input *in, struct rtrs_conn_rsp *rsp)
{
	u32 choice = take_u32(in);
	struct rtrs_terms terms = {
		.features = choice & (RTRS_FEAT_EXT | RTRS_FEAT_WIDE), .queue_depth = 12,
		.max_io_size = 61440, .max_hdr_size = 4096, .inline_size = 8192, .window = 4,
	};

	rtrs_terms_encode(&terms, rsp);
	take(in, (u8 *)rsp + (choice & 30), choice >> 5 & 7);
}

/* An accept, and then messages under its terms. */
static void check_link(struct input *in)
{
	struct rtrs_terms terms, again;
	struct rtrs_conn_rsp rsp;
	u32 chunk_size;

	take_accept(in, &rsp);
	if (!rtrs_terms_decode(&rsp, &terms))
		return;
	rtrs_terms_encode(&terms, &rsp);
	assert(rtrs_terms_decode(&rsp, &again) && again.features == terms.features);
	if (terms.features) {
		check_trailer(in, &terms);
		return;
	}
	chunk_size = terms.max_io_size + terms.max_hdr_size;
	assert(chunk_size > terms.max_io_size);
	check_header(in, &terms, chunk_size);
	check_chunks(in, &terms, chunk_size);
}

void fuzz(struct input *in)
{
	static void (*const checks[])(struct input *in) = {
		check_connect, check_immediate, check_replies, check_link,
	};

	checks[take_u32(in) % ARRAY_SIZE(checks)](in);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The wire format of Documentation/protocol.rst, with its encoders and
 * validators. They keep no state, so that they can be fuzzed in user space.
 * Callers give them only copies that the peer cannot change (guarantee 5).
 *
 * Those that run for every request are inline here, and the rest are in wire.c.
 */
#ifndef RTRS_CORE_WIRE_H
#define RTRS_CORE_WIRE_H

#include <linux/errno.h>
#include <linux/log2.h>
#include <linux/string.h>
#include <linux/types.h>
#include <linux/uuid.h>
#include <asm/byteorder.h>

#define RTRS_MAGIC		0x1BBD
#define RTRS_VERSION		0x0200
#define RTRS_EXT_MARKER		0x5845

#define RTRS_FEAT_EXT		0x1
#define RTRS_FEAT_AUTH		0x2
#define RTRS_FEAT_CUT		0x4
#define RTRS_FEAT_PACE		0x8
#define RTRS_FEAT_WIDE		0x10
#define RTRS_FEAT_LIST		0x20
#define RTRS_FEAT_ALL		0x3f

#define RTRS_MAX_PATHS		128
#define RTRS_MAX_CONS		4096
#define RTRS_NAME_MAX		254
#define RTRS_NONCE_SIZE		32
#define RTRS_TAG_SIZE		32
#define RTRS_JOIN_TAG_SIZE	16
#define RTRS_MIN_INLINE_SIZE	8192
#define RTRS_MAX_INLINE_SIZE	32768
/*
 * With RTRS_FEAT_WIDE, an IO connection's buffers hold at least this much. Data that
 * fills one has its user message and trailer in a tail of their own.
 */
#define RTRS_WIDE_SIZE		16384
#define RTRS_TAIL_SIZE		256
/* A message of this size fills a packet at any MTU that RDMA has. */
#define RTRS_FULL_PACKET	4096

/* Mainline's flag is a bit-field, so its big-endian hosts set the top bit. */
#define RTRS_FIRST_CONN		0x01
#define RTRS_FIRST_CONN_BE	0x80

/* A flag of the extended protocol: the client's device needs no read barrier. */
#define RTRS_CONN_NO_READ_BARRIER	0x1
/* A flag of RTRS_FEAT_PACE: the client waits long for the answer to this request. */
#define RTRS_CONN_PATIENT		0x2

/* The private data of a connect request. */
struct rtrs_conn_req {
	u8	cm_header[2];
	__le16	magic;
	__le16	version;
	__le16	cid;
	__le16	cid_num;
	__le16	recon_cnt;
	uuid_t	path_uuid;
	union {
		uuid_t	sess_uuid;
		u8	join_tag[RTRS_JOIN_TAG_SIZE];
	};
	u8	first_conn;
	u8	flags;
	__le16	marker;
	__le32	features;
	__le32	generation;
};

#define RTRS_ACCEPT_NEW_RKEY	0x2

/* The private data of an accept or a reject. */
struct rtrs_conn_rsp {
	__le16	magic;
	__le16	version;
	__le16	errno;
	__le16	queue_depth;
	__le32	max_io_size;
	__le32	max_hdr_size;
	__le32	flags;
	__le16	marker;
	__le16	window;
	__le32	features;
	__le32	inline_size;
	__le64	server_id;
	u8	join_tag[RTRS_JOIN_TAG_SIZE];
};

enum rtrs_msg_type {
	RTRS_MSG_INFO_REQ	= 0,
	RTRS_MSG_INFO_RSP	= 1,
	RTRS_MSG_WRITE		= 2,
	RTRS_MSG_READ		= 3,
	RTRS_MSG_RKEY		= 4,
	RTRS_MSG_HELLO		= 16,
	RTRS_MSG_CHALLENGE	= 17,
	RTRS_MSG_PROOF		= 18,
	RTRS_MSG_ADMIT		= 19,
	RTRS_MSG_START		= 20,
	RTRS_MSG_READY		= 21,
	RTRS_MSG_REPLIES	= 22,
};

/* What a tag is for. The label keeps one tag from being replayed as another. */
enum rtrs_tag_label {
	RTRS_TAG_PROOF		= 1,
	RTRS_TAG_ADMIT		= 2,
	RTRS_TAG_JOIN		= 3,
	RTRS_TAG_ACCEPT		= 4,
};

/* A range of the sender's memory. @key is its rkey. */
struct rtrs_desc {
	__le64	addr;
	__le32	key;
	__le32	len;
};

/* The legacy protocol's handshake: the client names its session. */
struct rtrs_msg_info_req {
	__le16	type;
	char	name[RTRS_NAME_MAX + 1];
	u8	reserved[15];
};

/* The server answers with the memory that holds its chunks. */
struct rtrs_msg_info_rsp {
	__le16	type;
	__le16	nr_descs;
	u8	reserved[4];
	struct rtrs_desc descs[];
};

#define RTRS_READ_NEED_INVAL	0x1

/*
 * The header of a request in the legacy protocol. That of a write ends before
 * @flags, and that of a read without data before @desc.
 */
struct rtrs_msg_io {
	__le16	type;
	__le16	usr_len;
	__le16	flags;
	__le16	nr_descs;
	struct rtrs_desc desc;
};

#define RTRS_WRITE_HDR_SIZE	4
#define RTRS_READ_HDR_SIZE	8

/* The body of a reply in the legacy protocol, with the chunk's next rkey. */
struct rtrs_msg_rkey {
	__le16	type;
	__le16	slot;
	__le32	rkey;
};

/* The first message of the extended protocol's handshake. */
struct rtrs_msg_hello {
	__le16	type;
	__le16	recon_cnt;
	__le32	features;
	uuid_t	path_uuid;
	uuid_t	sess_uuid;
	u8	nonce[RTRS_NONCE_SIZE];
	char	identity[64];
	char	name[256];
	u8	reserved[8];
};

/* The other messages of that handshake: CHALLENGE, PROOF, ADMIT, START and READY. */
struct rtrs_msg_step {
	__le16	type;
	__le16	errno;
	__le32	path_id;
	__le64	sess_id;
	u8	token[RTRS_TAG_SIZE];
};

#define RTRS_REQ_LARGE		0x1
#define RTRS_REQ_WANT		0x2
/* With RTRS_FEAT_CUT, these two mark the requests that the transport answers itself. */
#define RTRS_REQ_EMPTY		0x4
#define RTRS_REQ_ECHO		0x8

/* The end of a request in the extended protocol. @key is an rkey. */
struct rtrs_msg_trailer {
	__le64	addr;
	__le32	key;
	__le32	len;
	__le16	slot;
	__le16	usr_len;
	u8	write;
	u8	flags;
	u8	reserved[2];
};

#define RTRS_MAX_REPLIES	15

/* A reply list. Each element has the format of a REPLY immediate. */
struct rtrs_msg_replies {
	__le16	type;
	__le16	count;
	__le32	reply[RTRS_MAX_REPLIES];
};

enum rtrs_imm_type {
	RTRS_IMM_REQUEST	= 0,
	RTRS_IMM_REPLY		= 1,
	RTRS_IMM_REPLY_INV	= 2,
	RTRS_IMM_WITHDRAW	= 5,
	RTRS_IMM_WITHDRAWN	= 6,
	RTRS_IMM_ECHOED		= 7,
	RTRS_IMM_HEARTBEAT	= 8,
	RTRS_IMM_HB_ACK		= 9,
	RTRS_IMM_FENCE		= 10,
	RTRS_IMM_FENCED		= 11,
	RTRS_IMM_CREDIT		= 12,
	RTRS_IMM_RECLAIM	= 13,
	RTRS_IMM_RETURN		= 14,
};

#define RTRS_IMM_PAYLOAD_BITS	28
#define RTRS_IMM_PAYLOAD_MASK	((1U << RTRS_IMM_PAYLOAD_BITS) - 1)
#define RTRS_REPLY_SLOT_BITS	19
#define RTRS_MAX_WIRE_ERRNO	511

static inline u32 rtrs_imm(enum rtrs_imm_type type, u32 payload)
{
	return (u32)type << RTRS_IMM_PAYLOAD_BITS |
	       (payload & RTRS_IMM_PAYLOAD_MASK);
}

static inline u32 rtrs_imm_type(u32 imm)
{
	return imm >> RTRS_IMM_PAYLOAD_BITS;
}

static inline u32 rtrs_imm_payload(u32 imm)
{
	return imm & RTRS_IMM_PAYLOAD_MASK;
}

static inline bool rtrs_imm_is_reply(u32 imm)
{
	return rtrs_imm_type(imm) == RTRS_IMM_REPLY ||
	       rtrs_imm_type(imm) == RTRS_IMM_REPLY_INV;
}

/*
 * An errno that does not fit is sent as EIO, as its low bits could read as
 * success.
 */
static inline u32 rtrs_reply_imm(u32 slot, int errno, bool invalidated)
{
	u32 code = errno < 0 ? -(u32)errno : (u32)errno;

	if (code > RTRS_MAX_WIRE_ERRNO)
		code = EIO;
	return rtrs_imm(invalidated ? RTRS_IMM_REPLY_INV : RTRS_IMM_REPLY,
			code << RTRS_REPLY_SLOT_BITS | slot);
}

static inline u32 rtrs_reply_slot(u32 imm)
{
	return imm & ((1U << RTRS_REPLY_SLOT_BITS) - 1);
}

static inline int rtrs_reply_errno(u32 imm)
{
	return -(int)(rtrs_imm_payload(imm) >> RTRS_REPLY_SLOT_BITS);
}

/* WITHDRAW names a request by its connection and its slot. */
static inline u32 rtrs_withdraw_imm(u16 cid, u16 slot)
{
	return rtrs_imm(RTRS_IMM_WITHDRAW, (u32)cid << 16 | slot);
}

static inline u16 rtrs_withdraw_cid(u32 imm)
{
	return rtrs_imm_payload(imm) >> 16;
}

static inline u16 rtrs_withdraw_slot(u32 imm)
{
	return imm & 0xFFFF;
}

/* How many bits of a legacy request's immediate hold the offset in the chunk. */
static inline u32 rtrs_offset_bits(u32 queue_depth)
{
	return RTRS_IMM_PAYLOAD_BITS - order_base_2(queue_depth);
}

static inline u32 rtrs_request_imm(u32 slot, u32 offset, u32 offset_bits)
{
	return rtrs_imm(RTRS_IMM_REQUEST, slot << offset_bits | offset);
}

static inline u32 rtrs_request_slot(u32 imm, u32 offset_bits)
{
	return rtrs_imm_payload(imm) >> offset_bits;
}

static inline u32 rtrs_request_offset(u32 imm, u32 offset_bits)
{
	return imm & ((1U << offset_bits) - 1);
}

/* Whether @a counts a later attempt to connect than @b. The counter wraps. */
static inline bool rtrs_recon_cnt_after(u16 a, u16 b)
{
	return (s16)(a - b) > 0;
}

/*
 * The terms of a link: what the server promises in its accept. @features is 0
 * for the legacy protocol. @server_id, @inline_size and @window belong to the
 * extended protocol, and @new_rkey to the legacy one.
 */
struct rtrs_terms {
	u64 server_id;
	u32 features;
	u32 queue_depth;
	u32 max_io_size;
	u32 max_hdr_size;
	u32 inline_size;
	u32 window;
	bool new_rkey;
};

/* Whether the buffers of connection @cid have tails. */
static inline bool rtrs_terms_wide(const struct rtrs_terms *terms, u16 cid)
{
	return cid && (terms->features & RTRS_FEAT_WIDE);
}

/* The size of the server's receive buffers on connection @cid, without their tails. */
static inline u32 rtrs_terms_buf_size(const struct rtrs_terms *terms, u16 cid)
{
	if (rtrs_terms_wide(terms, cid) && terms->inline_size < RTRS_WIDE_SIZE)
		return RTRS_WIDE_SIZE;
	return terms->inline_size;
}

/* Whether @len bytes of data fit such a buffer, together with their header. */
static inline bool rtrs_terms_fit(const struct rtrs_terms *terms, u16 cid, u32 len, u16 usr_len)
{
	u32 size = rtrs_terms_buf_size(terms, cid);
	u64 header = usr_len + sizeof(struct rtrs_msg_trailer);

	return len + header <= size ||
	       (len == size && header <= RTRS_TAIL_SIZE && rtrs_terms_wide(terms, cid));
}

bool rtrs_chunks_addressable(u32 queue_depth, u64 chunk_size);
int rtrs_refusal_errno(__le16 wire);
bool rtrs_name_valid(const char *name, size_t size);
bool rtrs_identity_valid(const char *identity, size_t size);
bool rtrs_version_ok(__le16 magic, __le16 version);
u32 rtrs_features(__le16 marker, __le32 wire);
bool rtrs_conn_req_valid(const struct rtrs_conn_req *req);
void rtrs_terms_encode(const struct rtrs_terms *terms,
		       struct rtrs_conn_rsp *rsp);
bool rtrs_terms_decode(const struct rtrs_conn_rsp *rsp,
		       struct rtrs_terms *terms);
bool rtrs_info_rsp_valid(const struct rtrs_msg_info_rsp *rsp,
			 size_t size, u32 queue_depth,
			 u32 chunk_size);

/*
 * A request of either protocol, as the server has decoded it. @addr and the
 * rkey @key name the client's buffer for the @len bytes of data, and
 * @invalidate says that the reply must invalidate that rkey. The user message
 * is at @usr_offset in the buffer that the request arrived in. @internal is
 * RTRS_REQ_EMPTY or RTRS_REQ_ECHO if the request is not for the consumer.
 */
struct rtrs_request {
	u64 addr;
	u32 key;
	u32 len;
	u32 usr_offset;
	u16 usr_len;
	u16 slot;
	bool write;
	bool invalidate;
	bool want_credits;
	u8 internal;
};

/*
 * Decodes the legacy header that was found at @offset in a chunk. Returns 0,
 * -EINVAL if the request is to be answered with that error, or -EPROTO if the
 * link is to be dropped. @req->invalidate and @req->key are set even for an
 * invalid read, because the client waits for the invalidation in any case.
 */
static inline int rtrs_io_decode(const struct rtrs_msg_io *msg, u32 offset,
				 u32 chunk_size, struct rtrs_request *req)
{
	u32 type = le16_to_cpu(msg->type), usr_len = le16_to_cpu(msg->usr_len);
	u32 nr_descs = le16_to_cpu(msg->nr_descs), hdr_size;

	if (type != RTRS_MSG_WRITE && type != RTRS_MSG_READ)
		return -EPROTO;
	req->write = type == RTRS_MSG_WRITE;
	req->invalidate = false;
	req->len = 0;
	req->usr_len = 0;

	hdr_size = req->write ? RTRS_WRITE_HDR_SIZE :
		   nr_descs ? sizeof(*msg) : RTRS_READ_HDR_SIZE;
	if ((u64)offset + hdr_size > chunk_size)
		return -EINVAL;
	if (!req->write && nr_descs) {
		req->addr = le64_to_cpu(msg->desc.addr);
		req->key = le32_to_cpu(msg->desc.key);
		req->invalidate = le16_to_cpu(msg->flags) & RTRS_READ_NEED_INVAL;
	}
	if (usr_len > offset)
		return -EINVAL;
	if (!req->write && (nr_descs != !!(offset - usr_len) ||
			    (nr_descs && le32_to_cpu(msg->desc.len) != offset - usr_len)))
		return -EINVAL;

	req->len = offset - usr_len;
	req->usr_offset = req->len;
	req->usr_len = usr_len;
	return 0;
}

/* An empty request has nothing but its slot, and an echo is a small write of data alone. */
static inline bool rtrs_internal_valid(const struct rtrs_request *req)
{
	if (req->invalidate || req->usr_len)
		return false;
	return req->internal == (req->len ? RTRS_REQ_ECHO : RTRS_REQ_EMPTY) &&
	       req->write == !!req->len;
}

/*
 * Decodes the trailer of an extended request on connection @cid. @size is the length
 * of the whole message, trailer included. Returns false if the link is to be dropped.
 */
static inline bool rtrs_trailer_decode(const struct rtrs_msg_trailer *msg,
				       u32 size, const struct rtrs_terms *terms,
				       u16 cid, struct rtrs_request *req)
{
	bool large = msg->flags & RTRS_REQ_LARGE;

	req->addr = le64_to_cpu(msg->addr);
	req->key = le32_to_cpu(msg->key);
	req->len = le32_to_cpu(msg->len);
	req->slot = le16_to_cpu(msg->slot);
	req->usr_len = le16_to_cpu(msg->usr_len);
	req->write = msg->write;
	req->invalidate = large;
	req->want_credits = msg->flags & RTRS_REQ_WANT;
	req->usr_offset = req->write && !large ? req->len : 0;
	req->internal = msg->flags & (RTRS_REQ_EMPTY | RTRS_REQ_ECHO);
	if (req->internal) {
		if (!(terms->features & RTRS_FEAT_CUT))
			req->internal = 0;
		else if (!rtrs_internal_valid(req))
			return false;
	}

	if (msg->write > 1 || req->slot >= terms->queue_depth ||
	    req->len > terms->max_io_size || req->usr_len > terms->max_hdr_size ||
	    (u64)req->usr_offset + req->usr_len + sizeof(*msg) != size || (large && !req->len))
		return false;
	return rtrs_terms_fit(terms, cid, large ? 0 : req->len, req->usr_len);
}

static inline size_t rtrs_replies_size(u32 count)
{
	return offsetof(struct rtrs_msg_replies, reply) + count * sizeof(__le32);
}

/*
 * Returns the number of replies in a message of @size bytes, or 0 if it is no
 * list.
 */
static inline u32 rtrs_replies_count(const struct rtrs_msg_replies *msg,
				     size_t size)
{
	u32 count = le16_to_cpu(msg->count);

	if (le16_to_cpu(msg->type) != RTRS_MSG_REPLIES ||
	    count > RTRS_MAX_REPLIES || size < rtrs_replies_size(count))
		return 0;
	return count;
}

#endif /* RTRS_CORE_WIRE_H */

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Encoders and validators for the messages that set up a link.
 */
#include <linux/build_bug.h>
#include <linux/export.h>

#include "wire.h"

static_assert(sizeof(struct rtrs_conn_req) == 56);
static_assert(sizeof(struct rtrs_conn_rsp) == 56);
static_assert(sizeof(struct rtrs_msg_info_req) == 272);
static_assert(sizeof(struct rtrs_msg_io) == 24);
static_assert(sizeof(struct rtrs_msg_hello) == 400);
static_assert(sizeof(struct rtrs_msg_step) == 48);
static_assert(sizeof(struct rtrs_msg_trailer) == 24);
static_assert(sizeof(struct rtrs_msg_replies) == 64);

/* Whether a legacy request's immediate can name every byte of every chunk. */
bool rtrs_chunks_addressable(u32 queue_depth, u64 chunk_size)
{
	return queue_depth && queue_depth <= 0xFFFF && chunk_size &&
	       chunk_size <= 1U << rtrs_offset_bits(queue_depth);
}
EXPORT_SYMBOL_GPL(rtrs_chunks_addressable);

/*
 * Returns the errno of a server's refusal, or -ECONNRESET if it is not a usable
 * one.
 */
int rtrs_refusal_errno(__le16 wire)
{
	int errno = (s16)le16_to_cpu(wire);

	/*
	 * The client uses these two for an attempt that is still going on and
	 * for one that it ended itself, so a server must not be able to send
	 * them.
	 */
	if (errno == -EINPROGRESS || errno == -ECANCELED)
		return -ECONNRESET;
	return errno < 0 && errno >= -RTRS_MAX_WIRE_ERRNO ? errno : -ECONNRESET;
}
EXPORT_SYMBOL_GPL(rtrs_refusal_errno);

/*
 * Whether @name is safe as a session's name in sysfs and in the log. It comes
 * from a peer, so it may lack a NUL within its @size bytes, and is then
 * invalid.
 */
bool rtrs_name_valid(const char *name, size_t size)
{
	size_t len = strnlen(name, size), i;

	if (!len || len == size || len > RTRS_NAME_MAX)
		return false;
	for (i = 0; i < len; i++) {
		u8 c = name[i];

		if (c < 0x20 || c == 0x7F || c == '/' || c == '.')
			return false;
	}
	return true;
}
EXPORT_SYMBOL_GPL(rtrs_name_valid);

/* Whether @identity ends within @size bytes, and is safe in the name of a key. */
bool rtrs_identity_valid(const char *identity, size_t size)
{
	size_t len = strnlen(identity, size), i;

	if (!len || len == size)
		return false;
	for (i = 0; i < len; i++) {
		char c = identity[i];

		if (!(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') &&
		    !(c >= '0' && c <= '9') && !strchr("._@-", c))
			return false;
	}
	return true;
}
EXPORT_SYMBOL_GPL(rtrs_identity_valid);

/* Only the major version, which is the high byte, has to match. */
bool rtrs_version_ok(__le16 magic, __le16 version)
{
	return le16_to_cpu(magic) == RTRS_MAGIC &&
	       le16_to_cpu(version) >> 8 == RTRS_VERSION >> 8;
}
EXPORT_SYMBOL_GPL(rtrs_version_ok);

/* Returns those of a peer's features that this end knows. All of them need EXT. */
u32 rtrs_features(__le16 marker, __le32 wire)
{
	u32 features = le32_to_cpu(wire) & RTRS_FEAT_ALL;

	if (le16_to_cpu(marker) != RTRS_EXT_MARKER || !(features & RTRS_FEAT_EXT))
		return 0;
	return features;
}
EXPORT_SYMBOL_GPL(rtrs_features);

bool rtrs_conn_req_valid(const struct rtrs_conn_req *req)
{
	return rtrs_version_ok(req->magic, req->version) &&
	       le16_to_cpu(req->cid_num) <= RTRS_MAX_CONS &&
	       le16_to_cpu(req->cid) < le16_to_cpu(req->cid_num);
}
EXPORT_SYMBOL_GPL(rtrs_conn_req_valid);

void rtrs_terms_encode(const struct rtrs_terms *terms,
		       struct rtrs_conn_rsp *rsp)
{
	memset(rsp, 0, sizeof(*rsp));
	rsp->magic = cpu_to_le16(RTRS_MAGIC);
	rsp->version = cpu_to_le16(RTRS_VERSION);
	rsp->queue_depth = cpu_to_le16(terms->queue_depth);
	rsp->max_io_size = cpu_to_le32(terms->max_io_size);
	rsp->max_hdr_size = cpu_to_le32(terms->max_hdr_size);
	rsp->flags = cpu_to_le32(terms->new_rkey ? RTRS_ACCEPT_NEW_RKEY : 0);
	if (!terms->features)
		return;
	rsp->marker = cpu_to_le16(RTRS_EXT_MARKER);
	rsp->window = cpu_to_le16(terms->window);
	rsp->features = cpu_to_le32(terms->features);
	rsp->inline_size = cpu_to_le32(terms->inline_size);
	rsp->server_id = cpu_to_le64(terms->server_id);
}
EXPORT_SYMBOL_GPL(rtrs_terms_encode);

static bool rtrs_ext_terms_valid(const struct rtrs_terms *terms)
{
	return terms->window && is_power_of_2(terms->inline_size) &&
	       terms->inline_size >= RTRS_MIN_INLINE_SIZE &&
	       terms->inline_size <= RTRS_MAX_INLINE_SIZE &&
	       terms->max_hdr_size <=
			terms->inline_size - sizeof(struct rtrs_msg_trailer);
}

/* Returns false if @rsp is a refusal, or has terms that a client cannot work with. */
bool rtrs_terms_decode(const struct rtrs_conn_rsp *rsp,
		       struct rtrs_terms *terms)
{
	terms->features = rtrs_features(rsp->marker, rsp->features);
	terms->queue_depth = le16_to_cpu(rsp->queue_depth);
	terms->max_io_size = le32_to_cpu(rsp->max_io_size);
	terms->max_hdr_size = le32_to_cpu(rsp->max_hdr_size);
	terms->inline_size = le32_to_cpu(rsp->inline_size);
	terms->window = le16_to_cpu(rsp->window);
	terms->server_id = terms->features ? le64_to_cpu(rsp->server_id) : 0;
	terms->new_rkey = le32_to_cpu(rsp->flags) & RTRS_ACCEPT_NEW_RKEY;

	if (!rtrs_version_ok(rsp->magic, rsp->version) || rsp->errno ||
	    !terms->queue_depth || terms->max_io_size < 4096 ||
	    terms->max_hdr_size < 512)
		return false;
	if (terms->features)
		return rtrs_ext_terms_valid(terms);
	return rtrs_chunks_addressable(terms->queue_depth,
				       (u64)terms->max_io_size + terms->max_hdr_size);
}
EXPORT_SYMBOL_GPL(rtrs_terms_decode);

/* Whether the descriptors hold whole chunks, and @queue_depth of them in all. */
bool rtrs_info_rsp_valid(const struct rtrs_msg_info_rsp *rsp,
			 size_t size, u32 queue_depth,
			 u32 chunk_size)
{
	u64 chunks = 0;
	u32 nr, i;

	if (size < sizeof(*rsp) || le16_to_cpu(rsp->type) != RTRS_MSG_INFO_RSP)
		return false;
	nr = le16_to_cpu(rsp->nr_descs);
	if (nr > (size - sizeof(*rsp)) / sizeof(rsp->descs[0]))
		return false;
	for (i = 0; i < nr; i++) {
		u32 len = le32_to_cpu(rsp->descs[i].len);

		if (!len || len % chunk_size)
			return false;
		chunks += len / chunk_size;
	}
	return chunks == queue_depth;
}
EXPORT_SYMBOL_GPL(rtrs_info_rsp_valid);

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * All messages other than IO: this file checks them and builds their replies. Each
 * is answered before its handler returns.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <crypto/sha2.h>
#include <linux/blkdev.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/uio.h>
#include <rdma/ib.h>

#include "describe.h"
#include "device.h"
#include "error.h"
#include "map.h"
#include "open.h"
#include "release.h"
#include "request.h"
#include "rnbd_srv_trace.h"
#include "service.h"
#include "session.h"
#include "wire.h"

/* A reply travels as the data of a read, so the client must have left room for it. */
static bool rnbd_srv_can_reply(const struct rnbd_srv_request *req, size_t len)
{
	return req->op->dir == READ && req->datalen >= len;
}

/* The rest of the buffer goes to the client too, so it is cleared. */
static void rnbd_srv_reply(const struct rnbd_srv_request *req, const void *reply, size_t len)
{
	struct iov_iter to;

	iov_iter_bvec(&to, ITER_DEST, req->vecs, req->nr_vecs, req->datalen);
	len = copy_to_iter(reply, len, &to);
	iov_iter_zero(req->datalen - len, &to);
}

static int rnbd_srv_msg_sess_info(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	struct rnbd_msg_sess_info_rsp rsp = { .hdr.type = cpu_to_le16(RNBD_MSG_SESS_INFO_RSP) };
	const struct rnbd_msg_sess_info *msg = req->msg;

	if (req->msglen < RNBD_SESS_INFO_BASE_SIZE || !rnbd_srv_can_reply(req, sizeof(rsp)))
		return -EINVAL;

	rsp.ver = min_t(u8, msg->ver, RNBD_PROTO_VER);
	if (req->msglen >= sizeof(*msg) && le32_to_cpu(msg->magic) == RNBD_EXT_MAGIC) {
		rsp.magic = msg->magic;
		rsp.features = msg->features & cpu_to_le32(RNBD_FEATURES);
	}
	rnbd_srv_sess_set_protocol(sess, rsp.ver, le32_to_cpu(rsp.features));
	trace_process_msg_sess_info(sess, msg);
	rnbd_srv_reply(req, &rsp, sizeof(rsp));
	return 0;
}

/* An export allows clients by their identity, or by the address that the OPEN came from. */
static void rnbd_srv_get_requester(struct rnbd_srv_sess *sess, const struct rtrs_srv_op *op,
				   struct rnbd_requester *who)
{
	const struct sockaddr *peer = rtrs_srv_op_peer(op);
	struct rnbd_prefix *addr = &who->addr;

	*who = (struct rnbd_requester){ .identity = rtrs_srv_get_identity(sess->rtrs) };
	addr->bits = 128;
	switch (peer->sa_family) {
	case AF_INET:
		addr->kind = RNBD_ADDR_IPV4;
		addr->bits = 32;
		memcpy(addr->bytes, &((const struct sockaddr_in *)peer)->sin_addr, 4);
		break;
	case AF_INET6:
		addr->kind = RNBD_ADDR_IPV6;
		memcpy(addr->bytes, &((const struct sockaddr_in6 *)peer)->sin6_addr, 16);
		rnbd_prefix_unmap_ipv4(addr);
		break;
	case AF_IB:
		addr->kind = RNBD_ADDR_GID;
		memcpy(addr->bytes, &((const struct sockaddr_ib *)peer)->sib_addr, 16);
		break;
	}
}

/* A session's UUID stays the same when its client returns, and a new client has another. */
static void rnbd_srv_make_legacy_token(struct rnbd_srv_sess *sess, struct rnbd_srv_ask *ask)
{
	u8 input[UUID_SIZE + RNBD_NAME_MAX];
	size_t len = strlen(ask->name);
	u8 digest[SHA256_DIGEST_SIZE];

	export_uuid(input, rtrs_srv_get_uuid(sess->rtrs));
	memcpy(input + UUID_SIZE, ask->name, len);
	sha256(input, UUID_SIZE + len, digest);
	memcpy(ask->token, digest, sizeof(ask->token));
}

static noinline_for_stack void rnbd_srv_decode_open(struct rnbd_srv_sess *sess, u32 features,
						    const struct rnbd_srv_request *req,
						    struct rnbd_srv_ask *ask)
{
	const struct rnbd_msg_open *msg = req->msg;

	*ask = (struct rnbd_srv_ask){
		.mode = msg->access_mode,
		.legacy = !(features & RNBD_FEAT_CLAIMS),
	};
	strscpy(ask->name, msg->dev_name, sizeof(ask->name));
	rnbd_srv_get_requester(sess, req->op, &ask->requester);
	if (ask->legacy) {
		rnbd_srv_make_legacy_token(sess, ask);
		return;
	}
	ask->flags = le32_to_cpu(msg->flags);
	ask->serial = le64_to_cpu(msg->serial);
	memcpy(ask->token, msg->claim, sizeof(ask->token));
}

static noinline_for_stack int rnbd_srv_msg_open(struct rnbd_srv_sess *sess,
						const struct rnbd_srv_request *req)
{
	u32 features = READ_ONCE(sess->features);
	size_t len = rnbd_open_rsp_len(features);
	const struct rnbd_msg_open *msg = req->msg;
	union rnbd_open_reply reply;
	struct rnbd_srv_ask ask;
	int err;

	if (rnbd_check_open(msg, req->msglen, features) || !rnbd_srv_can_reply(req, len))
		return -EINVAL;
	trace_process_msg_open(sess, msg);

	rnbd_srv_decode_open(sess, features, req, &ask);
	memset(&reply, 0, sizeof(reply));
	err = rnbd_srv_open(sess, &ask, &reply);
	if (err)
		rnbd_srv_log(&sess->log, pr_warn, "refused %s (%s): %s (%pe)", ask.name,
			     rnbd_access_mode_name(ask.mode), rnbd_refusal(err), ERR_PTR(err));
	/* A legacy client is told in the words that it knows for another writer. */
	if (ask.legacy && (err == -EIDRM || err == -EINPROGRESS))
		return -EPERM;
	if (err && err != -EIDRM)
		return err;
	rnbd_srv_reply(req, &reply, len);
	return 0;
}

static int rnbd_srv_msg_close(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	const struct rnbd_msg_close *msg = req->msg;

	if (req->msglen < sizeof(*msg) || req->op->dir != WRITE || req->datalen)
		return -EINVAL;
	trace_process_msg_close(sess, le32_to_cpu(msg->device_id));
	rnbd_srv_close(&sess->maps, le32_to_cpu(msg->device_id));
	return 0;
}

static int rnbd_srv_msg_release(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	const struct rnbd_msg_release *msg = req->msg;
	struct rnbd_srv_map *map;

	if (req->msglen < sizeof(*msg) || req->op->dir != WRITE || req->datalen)
		return -EINVAL;
	mutex_lock(&rnbd_srv_mutex);
	map = rnbd_srv_map_find_token(&sess->maps, msg->claim);
	if (map)
		trace_process_msg_close(sess, map->id);
	mutex_unlock(&rnbd_srv_mutex);
	rnbd_srv_release(&sess->maps, msg->claim);
	return 0;
}

/* Leaves @rsp zeroed if the device id is not open. */
static void rnbd_srv_get_status(struct rnbd_srv_sess *sess, u32 id, u32 flags,
				struct rnbd_msg_open_rsp *rsp)
{
	struct rnbd_srv_map *map;

	memset(rsp, 0, sizeof(*rsp));
	mutex_lock(&rnbd_srv_mutex);
	map = rnbd_srv_map_poll(&sess->maps, id);
	if (map && map->claim && (flags & RNBD_STATUS_FLUSHES))
		rnbd_srv_claim_set_flag(map->claim, RNBD_CLAIM_FLUSHES, true);
	if (map)
		rnbd_srv_describe(map, rsp);
	mutex_unlock(&rnbd_srv_mutex);
}

static noinline_for_stack int rnbd_srv_msg_status(struct rnbd_srv_sess *sess,
						  const struct rnbd_srv_request *req)
{
	const struct rnbd_msg_status *msg = req->msg;
	int i, count = rnbd_check_status(msg, req->msglen);
	struct rnbd_msg_open_rsp rsp;
	struct iov_iter to;

	if (count < 0 || !rnbd_srv_can_reply(req, count * sizeof(rsp)))
		return -EINVAL;

	iov_iter_bvec(&to, ITER_DEST, req->vecs, req->nr_vecs, req->datalen);
	for (i = 0; i < count; i++) {
		rnbd_srv_get_status(sess, le32_to_cpu(msg->devices[i].device_id),
				    le32_to_cpu(msg->devices[i].flags), &rsp);
		if (copy_to_iter(&rsp, sizeof(rsp), &to) != sizeof(rsp))
			return -EINVAL;
	}
	iov_iter_zero(iov_iter_count(&to), &to);
	return 0;
}

/* The reply is large. Inlined, it would be on the stack while an OPEN opens a device. */
static noinline_for_stack int rnbd_srv_msg_sizes(struct rnbd_srv_sess *sess,
						 const struct rnbd_srv_request *req)
{
	struct rnbd_msg_sizes_rsp rsp = { .hdr.type = cpu_to_le16(RNBD_MSG_SIZES_RSP) };
	const struct rnbd_msg_sizes *msg = req->msg;
	int i, count = rnbd_check_sizes(msg, req->msglen);

	if (count < 0 || !rnbd_srv_can_reply(req, rnbd_sizes_rsp_len(count)))
		return -EINVAL;

	rsp.count = msg->count;
	mutex_lock(&rnbd_srv_mutex);
	for (i = 0; i < count; i++) {
		u32 id = le32_to_cpu(msg->device_id[i]);
		struct rnbd_srv_map *map = rnbd_srv_map_poll(&sess->maps, id);

		rsp.nsectors[i] = cpu_to_le64(map ? bdev_nr_sectors(map->bdev) : RNBD_SIZE_UNKNOWN);
	}
	mutex_unlock(&rnbd_srv_mutex);
	rnbd_srv_reply(req, &rsp, rnbd_sizes_rsp_len(count));
	return 0;
}

/*
 * Returns 0 if the request has been answered, or the errno to answer it with. This
 * is not inlined, to keep the replies off the stack that bios are submitted on.
 */
noinline_for_stack int rnbd_srv_service(struct rnbd_srv_sess *sess, u16 type,
					const struct rnbd_srv_request *req)
{
	int err = -EINVAL;

	switch (type) {
	case RNBD_MSG_SESS_INFO:
		err = rnbd_srv_msg_sess_info(sess, req);
		break;
	case RNBD_MSG_OPEN:
		err = rnbd_srv_msg_open(sess, req);
		break;
	case RNBD_MSG_CLOSE:
		err = rnbd_srv_msg_close(sess, req);
		break;
	case RNBD_MSG_SIZES:
		err = rnbd_srv_msg_sizes(sess, req);
		break;
	case RNBD_MSG_STATUS:
		err = rnbd_srv_msg_status(sess, req);
		break;
	case RNBD_MSG_RELEASE:
		err = rnbd_srv_msg_release(sess, req);
		break;
	}
	if (err == -EINVAL)
		rnbd_srv_log(&sess->log, pr_warn, "invalid message of type %u", type);
	if (!err)
		rtrs_srv_resp_rdma(req->op, 0);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The messages SESS_INFO, OPEN, CLOSE and SIZES: this file checks them and builds
 * their replies. Each is answered before its handler returns.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blkdev.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/uio.h>
#include <rdma/ib.h>

#include "boot-id.h"
#include "error.h"
#include "map.h"
#include "open.h"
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

static void rnbd_srv_describe(const struct rnbd_srv_map *map, struct rnbd_msg_open_rsp *rsp)
{
	struct block_device *bdev = map->bdev;

	*rsp = (struct rnbd_msg_open_rsp){
		.hdr.type = cpu_to_le16(RNBD_MSG_OPEN_RSP),
		.device_id = cpu_to_le32(map->id),
		.nsectors = cpu_to_le64(bdev_nr_sectors(bdev)),
		.max_hw_sectors = cpu_to_le32(queue_max_hw_sectors(bdev_get_queue(bdev))),
		.max_write_zeroes_sectors = cpu_to_le32(bdev_write_zeroes_sectors(bdev)),
		.max_discard_sectors = cpu_to_le32(bdev_max_discard_sectors(bdev)),
		.discard_granularity = cpu_to_le32(bdev_discard_granularity(bdev)),
		.discard_alignment = cpu_to_le32(bdev_discard_alignment(bdev)),
		.physical_block_size = cpu_to_le16(min(bdev_physical_block_size(bdev), 32768U)),
		.logical_block_size = cpu_to_le16(bdev_logical_block_size(bdev)),
		.max_segments = cpu_to_le16(bdev_max_segments(bdev)),
		.disk_seq = cpu_to_le64(bdev->bd_disk->diskseq),
		.start_sector = cpu_to_le64(get_start_sect(bdev)),
		.max_secure_erase_sectors = cpu_to_le32(bdev_max_secure_erase_sectors(bdev)),
		.id_kind = map->disk_id.kind,
	};
	if (bdev_write_cache(bdev))
		rsp->cache_policy |= RNBD_CACHE_WRITEBACK;
	if (bdev_fua(bdev))
		rsp->cache_policy |= RNBD_CACHE_FUA;
	memcpy(rsp->disk_id, map->disk_id.bytes, RNBD_ID_SIZE);
	rnbd_srv_get_boot_id(rsp->boot_id);
}

static int rnbd_srv_msg_open(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	size_t len = rnbd_open_rsp_len(READ_ONCE(sess->features));
	const struct rnbd_msg_open *msg = req->msg;
	struct rnbd_msg_open_rsp rsp;
	struct rnbd_requester who;
	struct rnbd_srv_map *map;

	if (rnbd_check_open(msg, req->msglen) || !rnbd_srv_can_reply(req, len))
		return -EINVAL;
	trace_process_msg_open(sess, msg);

	rnbd_srv_get_requester(sess, req->op, &who);
	map = rnbd_srv_open(sess, msg->dev_name, msg->access_mode, &who);
	if (IS_ERR(map)) {
		rnbd_srv_log(&sess->log, pr_warn, "refused %s (%s): %s (%pe)", msg->dev_name,
			     rnbd_access_mode_name(msg->access_mode),
			     rnbd_refusal(PTR_ERR(map)), map);
		return PTR_ERR(map);
	}
	rnbd_srv_describe(map, &rsp);
	rnbd_srv_map_put(map);
	rnbd_srv_reply(req, &rsp, len);
	return 0;
}

static int rnbd_srv_msg_close(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	const struct rnbd_msg_close *msg = req->msg;

	if (req->msglen < sizeof(*msg) || req->op->dir != WRITE || req->datalen)
		return -EINVAL;
	trace_process_msg_close(sess, le32_to_cpu(msg->device_id));
	rnbd_srv_map_close_id(&sess->maps, le32_to_cpu(msg->device_id));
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
	for (i = 0; i < count; i++) {
		u32 id = le32_to_cpu(msg->device_id[i]);
		struct rnbd_srv_map *map = rnbd_srv_map_get(&sess->maps, id);

		rsp.nsectors[i] = cpu_to_le64(map ? bdev_nr_sectors(map->bdev) : RNBD_SIZE_UNKNOWN);
		if (map)
			rnbd_srv_map_put(map);
	}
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
	}
	if (err == -EINVAL)
		rnbd_srv_log(&sess->log, pr_warn, "invalid message of type %u", type);
	if (!err)
		rtrs_srv_resp_rdma(req->op, 0);
	return err;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Decoding and checking of what an RNBD peer sends. Everything here is pure, so
 * that unit tests and fuzzers can include it.
 */
#ifndef RNBD_WIRE_H
#define RNBD_WIRE_H

#include <asm/byteorder.h>
#include <linux/errno.h>
#include <linux/string.h>

#include "rnbd-proto.h"

#define RNBD_SECTOR_SIZE	512U
/* A disk's size in bytes must fit a loff_t, and a range's a u32. */
#define RNBD_DISK_SECTORS_MAX	((1ULL << 54) - 1)
#define RNBD_RANGE_SECTORS_MAX	(~0U >> RNBD_SECTOR_SHIFT)
#define RNBD_GRANULARITY_MAX	0x40000000U
#define RNBD_PRIO_CLASS_SHIFT	13
#define RNBD_PRIO_CLASS_MAX	3

static inline bool rnbd_has_control_char(const char *text)
{
	for (; *text; text++)
		if ((u8)*text < ' ' || *text == 0x7f)
			return true;
	return false;
}

/* Looks at no more than RNBD_NAME_MAX + 1 bytes. */
static inline bool rnbd_name_is_valid(const char *name)
{
	size_t len = strnlen(name, RNBD_NAME_MAX + 1);

	return len && len <= RNBD_NAME_MAX && !rnbd_has_control_char(name) &&
	       !strstr(name, "..");
}

static inline int rnbd_check_open(const struct rnbd_msg_open *msg, size_t len)
{
	if (len < sizeof(*msg) || msg->access_mode > RNBD_ACCESS_MIGRATION ||
	    !rnbd_name_is_valid(msg->dev_name))
		return -EINVAL;
	return 0;
}

static inline size_t rnbd_sizes_len(u32 count)
{
	return offsetof(struct rnbd_msg_sizes, device_id) + count * sizeof(__le32);
}

static inline size_t rnbd_sizes_rsp_len(u32 count)
{
	return offsetof(struct rnbd_msg_sizes_rsp, nsectors) + count * sizeof(__le64);
}

/* Returns the number of device ids, or -EINVAL. */
static inline int rnbd_check_sizes(const struct rnbd_msg_sizes *msg, size_t len)
{
	u32 count;

	if (len < rnbd_sizes_len(1))
		return -EINVAL;
	count = le32_to_cpu(msg->count);
	if (!count || count > RNBD_SIZES_MAX || len < rnbd_sizes_len(count))
		return -EINVAL;
	return count;
}

static inline size_t rnbd_open_rsp_len(u32 features)
{
	return features & RNBD_FEAT_IDENTITY ? sizeof(struct rnbd_msg_open_rsp) :
					       RNBD_OPEN_RSP_BASE_SIZE;
}

/* An IO message. Any request for an empty flush has become RNBD_OP_FLUSH. */
struct rnbd_io_desc {
	u64 sector;
	u32 device_id;
	u32 bytes;
	u32 flags;
	u16 prio;
	u8 op;
};

static inline bool rnbd_op_changes_data(u8 op)
{
	return op != RNBD_OP_READ && op != RNBD_OP_FLUSH;
}

static inline bool rnbd_op_has_data(u8 op)
{
	return op == RNBD_OP_READ || op == RNBD_OP_WRITE;
}

/* @is_write and @datalen describe the RTRS request that carried @msg. */
static inline int rnbd_decode_io(const struct rnbd_msg_io *msg, size_t len,
				 u8 version, bool is_write, size_t datalen,
				 struct rnbd_io_desc *io)
{
	if (len < RNBD_IO_BASE_SIZE)
		return -EINVAL;
	io->sector = le64_to_cpu(msg->sector);
	io->device_id = le32_to_cpu(msg->device_id);
	io->bytes = le32_to_cpu(msg->bi_size);
	io->flags = le32_to_cpu(msg->rw) & ~RNBD_OP_MASK;
	io->op = le32_to_cpu(msg->rw) & RNBD_OP_MASK;
	io->prio = 0;
	if (version == RNBD_PROTO_VER && len >= sizeof(*msg) &&
	    le16_to_cpu(msg->prio) >> RNBD_PRIO_CLASS_SHIFT <= RNBD_PRIO_CLASS_MAX)
		io->prio = le16_to_cpu(msg->prio);

	if (io->op > RNBD_OP_WRITE_ZEROES)
		return -EOPNOTSUPP;
	if (is_write != rnbd_op_changes_data(io->op) ||
	    datalen != (rnbd_op_has_data(io->op) ? io->bytes : 0))
		return -EINVAL;
	if (io->bytes)
		return io->op == RNBD_OP_FLUSH ? -EINVAL : 0;

	if (io->op == RNBD_OP_WRITE && (io->flags & RNBD_F_PREFLUSH))
		io->op = RNBD_OP_FLUSH;
	io->sector = 0;
	return io->op == RNBD_OP_FLUSH ? 0 : -EINVAL;
}

static inline int rnbd_check_range(const struct rnbd_io_desc *io,
				   u32 block_size, u64 nsectors)
{
	u32 count = io->bytes >> RNBD_SECTOR_SHIFT;

	if ((io->sector << RNBD_SECTOR_SHIFT | io->bytes) & (block_size - 1))
		return -EINVAL;
	if (count > nsectors || io->sector > nsectors - count)
		return -EIO;
	return 0;
}

/* Which disk a name led to. Only a server with RNBD_FEAT_IDENTITY tells. */
struct rnbd_identity {
	bool known;
	u8 kind;
	u8 boot_id[RNBD_ID_SIZE];
	u8 disk_id[RNBD_ID_SIZE];
	u64 disk_seq;
	u64 start_sector;
};

/* A reply to OPEN, with limits that the block layer will accept. */
struct rnbd_disk_info {
	u64 nsectors;
	u32 device_id;
	u32 block_size;
	u32 physical_block_size;
	u32 max_discard_sectors;
	u32 discard_granularity;
	u32 discard_alignment;
	u32 max_secure_erase_sectors;
	u32 max_write_zeroes_sectors;
	bool write_cache;
	bool fua;
	struct rnbd_identity identity;
};

static inline bool rnbd_is_block_size(u32 size, u32 least)
{
	return size >= least && !(size & (size - 1));
}

static inline u32 rnbd_decode_limit(__le32 limit, u32 block_size)
{
	u32 sectors = le32_to_cpu(limit);

	if (sectors > RNBD_RANGE_SECTORS_MAX)
		sectors = RNBD_RANGE_SECTORS_MAX;
	return sectors & ~((block_size >> RNBD_SECTOR_SHIFT) - 1);
}

static inline void rnbd_decode_discard(const struct rnbd_msg_open_rsp *rsp,
				       struct rnbd_disk_info *info)
{
	u32 granularity = le32_to_cpu(rsp->discard_granularity);
	u32 alignment = le32_to_cpu(rsp->discard_alignment);
	u32 block = info->block_size;

	info->max_discard_sectors = rnbd_decode_limit(rsp->max_discard_sectors, block);
	if (!info->max_discard_sectors)
		return;
	if (!granularity || granularity % block || granularity > RNBD_GRANULARITY_MAX)
		granularity = block;
	info->discard_granularity = granularity;
	info->discard_alignment = alignment % block ? 0 : alignment % granularity;
}

static inline void rnbd_decode_identity(const struct rnbd_msg_open_rsp *rsp,
					struct rnbd_identity *id)
{
	id->known = true;
	id->kind = rsp->id_kind;
	memcpy(id->boot_id, rsp->boot_id, RNBD_ID_SIZE);
	memcpy(id->disk_id, rsp->disk_id, RNBD_ID_SIZE);
	id->disk_seq = le64_to_cpu(rsp->disk_seq);
	id->start_sector = le64_to_cpu(rsp->start_sector);
}

/* Sets @info->device_id even if it fails, so that the caller can close it. */
static inline int rnbd_decode_open_rsp(const struct rnbd_msg_open_rsp *rsp,
				       u32 features, u32 max_block_size,
				       struct rnbd_disk_info *info)
{
	u32 physical = le16_to_cpu(rsp->physical_block_size);
	u32 block = le16_to_cpu(rsp->logical_block_size);

	memset(info, 0, sizeof(*info));
	info->device_id = le32_to_cpu(rsp->device_id);
	info->nsectors = le64_to_cpu(rsp->nsectors);
	if (le16_to_cpu(rsp->hdr.type) != RNBD_MSG_OPEN_RSP ||
	    !rnbd_is_block_size(block, RNBD_SECTOR_SIZE) ||
	    block > max_block_size || info->nsectors > RNBD_DISK_SECTORS_MAX)
		return -EPROTO;

	info->block_size = block;
	info->physical_block_size = rnbd_is_block_size(physical, block) ? physical : block;
	info->write_cache = rsp->cache_policy & RNBD_CACHE_WRITEBACK;
	info->fua = info->write_cache && (rsp->cache_policy & RNBD_CACHE_FUA);
	info->max_write_zeroes_sectors =
		rnbd_decode_limit(rsp->max_write_zeroes_sectors, block);
	rnbd_decode_discard(rsp, info);
	if (features & RNBD_FEAT_IDENTITY) {
		info->max_secure_erase_sectors =
			rnbd_decode_limit(rsp->max_secure_erase_sectors, block);
		rnbd_decode_identity(rsp, &info->identity);
	} else if (rsp->secure_discard) {
		info->max_secure_erase_sectors = info->max_discard_sectors;
	}
	return 0;
}

#endif /* RNBD_WIRE_H */

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Decoding of a server's reply to OPEN.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "wire.h"

static bool rnbd_is_block_size(u32 size, u32 least)
{
	return size >= least && !(size & (size - 1));
}

/* Rounds a limit in sectors down to whole blocks that one request can cover. */
static u32 rnbd_decode_limit(__le32 limit, u32 block_size)
{
	u32 sectors = le32_to_cpu(limit);

	if (sectors > RNBD_RANGE_SECTORS_MAX)
		sectors = RNBD_RANGE_SECTORS_MAX;
	return sectors & ~((block_size >> RNBD_SECTOR_SHIFT) - 1);
}

static void rnbd_decode_discard(const struct rnbd_msg_open_rsp *rsp,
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

static void rnbd_decode_disk_id(const struct rnbd_msg_open_rsp *rsp, struct rnbd_disk_info *info)
{
	struct rnbd_disk_ids *ids = &info->ids;

	info->has_ids = true;
	info->id_kind = rsp->id_kind;
	memcpy(info->disk_id, rsp->disk_id, RNBD_ID_SIZE);
	if (rsp->id_kind < RNBD_ID_KINDS)
		memcpy(ids->evidence[rsp->id_kind], rsp->disk_id, RNBD_ID_SIZE);
	memcpy(ids->boot_id, rsp->boot_id, RNBD_ID_SIZE);
	ids->disk_seq = le64_to_cpu(rsp->disk_seq);
	ids->start_sector = le64_to_cpu(rsp->start_sector);
}

/* Returns a length or an offset in bytes, or 0 if it is not whole blocks of a sane size. */
static u32 rnbd_decode_hint(__le32 hint, u32 block_size)
{
	u32 bytes = le32_to_cpu(hint);

	return bytes % block_size || bytes > RNBD_GRANULARITY_MAX ? 0 : bytes;
}

static void rnbd_decode_claims_part(const struct rnbd_msg_open_rsp *rsp,
				    struct rnbd_disk_info *info)
{
	u32 flags = le32_to_cpu(rsp->flags);

	memcpy(info->ids.evidence, rsp->evidence, sizeof(info->ids.evidence));
	info->ids.complete = true;
	info->has_claims = true;
	info->claim_stored = flags & RNBD_DISK_CLAIM_STORED;
	info->sole_writer = rsp->access_mode == RNBD_ACCESS_RW;
	info->shared = flags & RNBD_DISK_SHARED;
	info->read_only = flags & RNBD_DISK_READ_ONLY;
	info->rotational = flags & RNBD_DISK_ROTATIONAL;
	info->io_min = rnbd_decode_hint(rsp->io_min, info->block_size);
	info->io_opt = rnbd_decode_hint(rsp->io_opt, info->block_size);
	info->alignment_offset = rnbd_decode_hint(rsp->alignment_offset, info->block_size);
	info->writers_left = le32_to_cpu(rsp->writers_left);
}

/*
 * Returns 0, or -EPROTO if the reply describes no usable disk. Limits that make
 * no sense are rounded or dropped. @info->device_id is set even after a
 * failure, so that the caller can close the device on the server.
 */
int rnbd_decode_open_rsp(const struct rnbd_msg_open_rsp *rsp,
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
		rnbd_decode_disk_id(rsp, info);
	} else if (rsp->secure_discard) {
		info->max_secure_erase_sectors = info->max_discard_sectors;
	}
	if (features & RNBD_FEAT_CLAIMS)
		rnbd_decode_claims_part(rsp, info);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_decode_open_rsp);

/* Returns the number of addresses, or -EPROTO. */
int rnbd_check_server_rsp(const struct rnbd_msg_server_rsp *rsp)
{
	u32 count = le32_to_cpu(rsp->count);

	if (le16_to_cpu(rsp->hdr.type) != RNBD_MSG_SERVER_RSP || count > RNBD_ADDRS_MAX)
		return -EPROTO;
	return count;
}

/* Returns the number of exports in the reply to a request that began at @from, or -EPROTO. */
int rnbd_check_exports_rsp(const struct rnbd_msg_exports_rsp *rsp, u32 from)
{
	u32 i, count = le32_to_cpu(rsp->count), next = le32_to_cpu(rsp->next);

	if (le16_to_cpu(rsp->hdr.type) != RNBD_MSG_EXPORTS_RSP || count > RNBD_EXPORTS_PER_REPLY ||
	    (next && next <= from))
		return -EPROTO;
	for (i = 0; i < count; i++)
		if (!rnbd_name_is_valid(rsp->exports[i].name) ||
		    rsp->exports[i].access_mode > RNBD_ACCESS_MIGRATION ||
		    le64_to_cpu(rsp->exports[i].nsectors) > RNBD_DISK_SECTORS_MAX)
			return -EPROTO;
	return count;
}

void rnbd_decode_lost_rsp(const struct rnbd_msg_lost_rsp *rsp, struct rnbd_claim_loss *loss)
{
	u64 time = le64_to_cpu(rsp->time);

	memset(loss, 0, sizeof(*loss));
	if (rsp->cause <= RNBD_LOSS_FORCE_CLOSED)
		loss->cause = rsp->cause;
	if (time <= RNBD_TIME_MAX)
		loss->time = time;
	memcpy(loss->successor, rsp->successor, sizeof(loss->successor) - 1);
	if (rnbd_has_control_char(loss->successor))
		memcpy(loss->successor, "?", sizeof("?"));
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_decode_lost_rsp);

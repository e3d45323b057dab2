// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The description of a mapping: its device's size, limits and ids as they are now,
 * and who else writes to it.
 */
#include <linux/blkdev.h>

#include "claim.h"
#include "describe.h"
#include "device.h"
#include "disk-id.h"
#include "map.h"

static void rnbd_srv_describe_device(struct block_device *bdev, struct rnbd_msg_open_rsp *rsp)
{
	*rsp = (struct rnbd_msg_open_rsp){
		.hdr.type = cpu_to_le16(RNBD_MSG_OPEN_RSP),
		.nsectors = cpu_to_le64(bdev_nr_sectors(bdev)),
		.max_hw_sectors = cpu_to_le32(queue_max_hw_sectors(bdev_get_queue(bdev))),
		.max_write_zeroes_sectors = cpu_to_le32(bdev_write_zeroes_sectors(bdev)),
		.max_discard_sectors = cpu_to_le32(bdev_max_discard_sectors(bdev)),
		.discard_granularity = cpu_to_le32(bdev_discard_granularity(bdev)),
		.discard_alignment = cpu_to_le32(bdev_discard_alignment(bdev)),
		.physical_block_size = cpu_to_le16(min(bdev_physical_block_size(bdev), 32768U)),
		.logical_block_size = cpu_to_le16(bdev_logical_block_size(bdev)),
		.max_segments = cpu_to_le16(bdev_max_segments(bdev)),
		.max_secure_erase_sectors = cpu_to_le32(bdev_max_secure_erase_sectors(bdev)),
		.io_min = cpu_to_le32(bdev_io_min(bdev)),
		.io_opt = cpu_to_le32(bdev_io_opt(bdev)),
		/* The offset is -1 for a stack of devices that cannot be aligned. */
		.alignment_offset = cpu_to_le32(max(bdev_alignment_offset(bdev), 0)),
	};
	if (bdev_write_cache(bdev))
		rsp->cache_policy |= RNBD_CACHE_WRITEBACK;
	if (bdev_fua(bdev))
		rsp->cache_policy |= RNBD_CACHE_FUA;
}

static void rnbd_srv_describe_ids(const struct rnbd_srv_map *map, struct rnbd_msg_open_rsp *rsp)
{
	const struct rnbd_disk_ids *ids = &map->ids;

	rsp->id_kind = rnbd_srv_best_evidence(ids, !map->ask.legacy);
	rsp->disk_seq = cpu_to_le64(ids->disk_seq);
	rsp->start_sector = cpu_to_le64(ids->start_sector);
	memcpy(rsp->disk_id, ids->evidence[rsp->id_kind], RNBD_ID_SIZE);
	memcpy(rsp->boot_id, ids->boot_id, RNBD_ID_SIZE);
	memcpy(rsp->evidence, ids->evidence, sizeof(rsp->evidence));
}

/* A migration's destination counts its source even while that is away. */
static bool rnbd_srv_is_shared(const struct rnbd_srv_map *map)
{
	const struct rnbd_srv_map *other;

	if (!map->claim)
		return false;
	if (map->claim->has_partner && rnbd_srv_map_mode(map) == RNBD_ACCESS_MIGRATION)
		return true;
	list_for_each_entry(other, &map->dev->maps, dev_node)
		if (other != map && other->bdev == map->bdev && other->claim)
			return true;
	return false;
}

/* The mapping is open, or the caller holds one of its turns. */
void rnbd_srv_describe(const struct rnbd_srv_map *map, struct rnbd_msg_open_rsp *rsp)
{
	u32 flags = 0;

	lockdep_assert_held(&rnbd_srv_mutex);
	rnbd_srv_describe_device(map->bdev, rsp);
	rnbd_srv_describe_ids(map, rsp);
	if (bdev_rot(map->bdev))
		flags |= RNBD_DISK_ROTATIONAL;
	if (bdev_read_only(map->bdev))
		flags |= RNBD_DISK_READ_ONLY;
	if (rnbd_srv_is_shared(map))
		flags |= RNBD_DISK_SHARED;
	if (map->claim && rnbd_srv_has_state_dir())
		flags |= RNBD_DISK_CLAIM_STORED;
	rsp->flags = cpu_to_le32(flags);
	rsp->device_id = cpu_to_le32(map->id);
	rsp->writers_left = cpu_to_le32(map->dev->writers_left);
	rsp->access_mode = rnbd_srv_map_mode(map);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a server's reply to OPEN says of a disk.
 */
#ifndef RNBD_CLIENT_WIRE_H
#define RNBD_CLIENT_WIRE_H

#include "../wire.h"

/* The size in bytes must fit a loff_t for a disk, and a u32 for one request. */
#define RNBD_DISK_SECTORS_MAX	((1ULL << 54) - 1)
#define RNBD_RANGE_SECTORS_MAX	(~0U >> RNBD_SECTOR_SHIFT)
#define RNBD_GRANULARITY_MAX	0x40000000U

/*
 * The disk id and the boot id, which tell which disk a name led to. @known is
 * false unless the server has RNBD_FEAT_IDENTITY. @kind is an enum
 * rnbd_id_kind.
 */
struct rnbd_disk_ids {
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
	struct rnbd_disk_ids ids;
};

int rnbd_decode_open_rsp(const struct rnbd_msg_open_rsp *rsp,
			 u32 features, u32 max_block_size,
			 struct rnbd_disk_info *info);

#endif /* RNBD_CLIENT_WIRE_H */

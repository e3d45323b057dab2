/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a server's reply to OPEN says of a disk.
 */
#ifndef RNBD_CLIENT_WIRE_H
#define RNBD_CLIENT_WIRE_H

#include "../disk-ids.h"
#include "../wire.h"

/* The size in bytes must fit a loff_t for a disk, and a u32 for one request. */
#define RNBD_DISK_SECTORS_MAX	((1ULL << 54) - 1)
#define RNBD_RANGE_SECTORS_MAX	(~0U >> RNBD_SECTOR_SHIFT)
#define RNBD_GRANULARITY_MAX	0x40000000U
/* The last second of the year 9999 */
#define RNBD_TIME_MAX		253402300799ULL

/*
 * A reply to OPEN, with limits that the block layer will accept. @has_ids and
 * @has_claims say whether the server has RNBD_FEAT_IDENTITY and RNBD_FEAT_CLAIMS.
 * The members behind each are zero if it has not.
 */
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

	bool has_ids;
	u8 id_kind;
	u8 disk_id[RNBD_ID_SIZE];
	struct rnbd_disk_ids ids;

	bool has_claims;
	bool claim_stored;
	bool sole_writer;
	bool shared;
	bool read_only;
	bool rotational;
	u32 io_min;
	u32 io_opt;
	u32 alignment_offset;
	u32 writers_left;
};

/* Why the server has refused a claim. @successor has no control character. */
struct rnbd_claim_loss {
	enum rnbd_loss_cause cause;
	s64 time;
	char successor[RNBD_SUCCESSOR_SIZE];
};

int rnbd_decode_open_rsp(const struct rnbd_msg_open_rsp *rsp,
			 u32 features, u32 max_block_size,
			 struct rnbd_disk_info *info);
int rnbd_check_server_rsp(const struct rnbd_msg_server_rsp *rsp);
int rnbd_check_exports_rsp(const struct rnbd_msg_exports_rsp *rsp, u32 from);
void rnbd_decode_lost_rsp(const struct rnbd_msg_lost_rsp *rsp, struct rnbd_claim_loss *loss);

#endif /* RNBD_CLIENT_WIRE_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Decoding and checking of a client's requests. The functions that run for
 * every IO are inline here, and the rest are in wire.c.
 */
#ifndef RNBD_SERVER_WIRE_H
#define RNBD_SERVER_WIRE_H

#include "../wire.h"

#define RNBD_PRIO_CLASS_SHIFT	13
#define RNBD_PRIO_CLASS_MAX	3

int rnbd_check_open(const struct rnbd_msg_open *msg, size_t len, u32 features);
int rnbd_check_exports(const struct rnbd_msg_exports *msg, size_t len);
int rnbd_check_status(const struct rnbd_msg_status *msg, size_t len);
int rnbd_check_sizes(const struct rnbd_msg_sizes *msg, size_t len);

/*
 * A decoded IO message. An empty write with PREFLUSH has become RNBD_OP_FLUSH.
 * Only a flush has @flush_failures, which travels in the place of its sector.
 */
struct rnbd_io_desc {
	u64 sector;
	u32 device_id;
	u32 bytes;
	u32 flags;
	u32 flush_failures;
	u16 prio;
	u8 op;
};

/*
 * Decodes a message of @len bytes. @is_write and @datalen describe the RTRS
 * request that carried it, and must suit the operation. Returns 0, or the error
 * to answer with.
 */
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
	io->flush_failures = io->sector;
	io->sector = 0;
	return io->op == RNBD_OP_FLUSH ? 0 : -EINVAL;
}

/* Checks that @io covers whole blocks, and lies within a disk of @nsectors. */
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

#endif /* RNBD_SERVER_WIRE_H */

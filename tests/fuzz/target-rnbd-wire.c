// SPDX-License-Identifier: GPL-2.0-or-later
/* Whatever RNBD's decoders accept must be safe to hand to the block layer. */
#include "fuzz.h"
#include "rnbd/client/wire.c"
#include "rnbd/server/wire.c"

static void check_control(struct input *in)
{
	size_t size;
	void *msg = take_rest(in, &size);
	const struct rnbd_msg_open *open = msg;
	const struct rnbd_msg_exports *exports = msg;
	int count = rnbd_check_sizes(msg, size), devices = rnbd_check_status(msg, size);

	assert(count == -EINVAL || (count <= RNBD_SIZES_MAX && 8 + 4 * (size_t)count <= size));
	assert(devices == -EINVAL ||
	       (devices <= RNBD_STATUS_MAX && 8 + 8 * (size_t)devices <= size));
	if (!rnbd_check_open(msg, size, RNBD_FEATURES))
		assert(size >= sizeof(*open) && !rnbd_check_open(msg, size, 0));
	if (!rnbd_check_open(msg, size, 0))
		assert(open->access_mode <= RNBD_ACCESS_MIGRATION && *open->dev_name &&
		       memchr(open->dev_name, 0, sizeof(open->dev_name)) &&
		       !strstr(open->dev_name, "..") && !strchr(open->dev_name, '\n'));
	if (!rnbd_check_exports(msg, size))
		assert(size >= sizeof(*exports) && memchr(exports->name, 0, sizeof(exports->name)));
	free(msg);
}

static void check_io(struct input *in)
{
	u32 choice = take_u32(in), datalen = take_u32(in);
	u32 block_size = RNBD_SECTOR_SIZE << (choice >> 4 & 7);
	u64 nsectors = (u64)take_u32(in) << (choice >> 8 & 15);
	bool is_write = choice & 8;
	struct rnbd_io_desc io;
	size_t size;
	void *msg = take_rest(in, &size);

	if (!rnbd_decode_io(msg, size, choice & 3, is_write, datalen, &io) &&
	    !rnbd_check_range(&io, block_size, nsectors)) {
		assert(io.sector <= nsectors && io.sector + io.bytes / 512 <= nsectors);
		assert(!(io.bytes % block_size) && !(io.sector % (block_size / 512)));
		assert(io.op <= RNBD_OP_WRITE_ZEROES && !io.bytes == (io.op == RNBD_OP_FLUSH));
		assert(datalen == (io.op <= RNBD_OP_WRITE ? io.bytes : 0));
		assert(io.op == RNBD_OP_FLUSH || is_write == (io.op != RNBD_OP_READ));
		assert(io.prio >> RNBD_PRIO_CLASS_SHIFT <= RNBD_PRIO_CLASS_MAX);
	}
	free(msg);
}

static bool is_limit(u32 sectors, const struct rnbd_disk_info *info)
{
	return (u64)sectors * 512 <= ~0U && !(sectors * 512 % info->block_size);
}

static void check_open_rsp(struct input *in)
{
	u32 features = take_u32(in);
	struct rnbd_msg_open_rsp *rsp = malloc(rnbd_open_rsp_len(features));
	struct rnbd_disk_info info;

	/* The input gives the two fields that are hard to hit as differences. */
	take(in, rsp, rnbd_open_rsp_len(features));
	rsp->hdr.type ^= RNBD_MSG_OPEN_RSP;
	rsp->logical_block_size ^= 512 << (features >> 30);
	if (!rnbd_decode_open_rsp(rsp, features, 4096, &info)) {
		assert(is_power_of_2(info.block_size) && info.block_size >= 512 &&
		       info.block_size <= 4096 && !(info.nsectors >> 54));
		assert(is_power_of_2(info.physical_block_size / info.block_size));
		assert(is_limit(info.max_discard_sectors, &info) &&
		       is_limit(info.max_secure_erase_sectors, &info) &&
		       is_limit(info.max_write_zeroes_sectors, &info));
		assert(!info.max_discard_sectors ||
		       (info.discard_alignment < info.discard_granularity &&
			!(info.discard_granularity % info.block_size)));
		assert(info.write_cache || !info.fua);
		assert(!((info.io_min | info.io_opt | info.alignment_offset) % info.block_size));
	}
	free(rsp);
}

static void check_lost_rsp(struct input *in)
{
	struct rnbd_msg_lost_rsp rsp;
	struct rnbd_claim_loss loss;

	take(in, &rsp, sizeof(rsp));
	rnbd_decode_lost_rsp(&rsp, &loss);
	assert(loss.cause <= RNBD_LOSS_FORCE_CLOSED && loss.time >= 0);
	assert(memchr(loss.successor, 0, sizeof(loss.successor)) && !strchr(loss.successor, '\n'));
}

static void check_exports_rsp(struct input *in)
{
	struct rnbd_msg_exports_rsp rsp;
	u32 from = take_u32(in);
	int count;

	take(in, &rsp, sizeof(rsp));
	rsp.hdr.type ^= RNBD_MSG_EXPORTS_RSP;
	count = rnbd_check_exports_rsp(&rsp, from);
	assert(count == -EPROTO ||
	       (count <= RNBD_EXPORTS_PER_REPLY && (!rsp.next || rsp.next > from)));
	for (int i = 0; i < count; i++)
		assert(memchr(rsp.exports[i].name, 0, sizeof(rsp.exports[i].name)) &&
		       !strchr(rsp.exports[i].name, '\n'));
}

void fuzz(struct input *in)
{
	static void (*const checks[])(struct input *in) = {
		check_control, check_io, check_open_rsp, check_lost_rsp, check_exports_rsp,
	};

	checks[take_u32(in) % ARRAY_SIZE(checks)](in);
}

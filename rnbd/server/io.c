// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server's data path. Each request becomes the one bio that its slot owns;
 * the block layer splits it for the device. Nothing here allocates or takes a
 * lock (guarantee 7).
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blkdev.h>

#include "io.h"
#include "map.h"
#include "rnbd_srv_trace.h"
#include "session.h"
#include "wire.h"

static blk_opf_t rnbd_srv_opf(const struct rnbd_io_desc *desc)
{
	blk_opf_t opf = desc->flags & RNBD_F_SYNC ? REQ_SYNC : 0;

	switch (desc->op) {
	case RNBD_OP_READ:
		return opf | REQ_OP_READ;
	case RNBD_OP_WRITE:
		/* Writeback throttling lets SYNC | IDLE pass, as it does for direct IO. */
		if (desc->flags & RNBD_F_SYNC)
			opf |= REQ_IDLE;
		if (desc->flags & RNBD_F_FUA)
			opf |= REQ_FUA;
		if (desc->flags & RNBD_F_PREFLUSH)
			opf |= REQ_PREFLUSH;
		return opf | REQ_OP_WRITE;
	case RNBD_OP_FLUSH:
		return opf | REQ_OP_WRITE | REQ_PREFLUSH;
	case RNBD_OP_DISCARD:
		return opf | REQ_OP_DISCARD;
	case RNBD_OP_SECURE_ERASE:
		return opf | REQ_OP_SECURE_ERASE;
	default:
		/* rnbd_decode_io() lets no other operation through than write-zeroes. */
		if (desc->flags & RNBD_F_NOUNMAP)
			opf |= REQ_NOUNMAP;
		return opf | REQ_OP_WRITE_ZEROES;
	}
}

/* The device can shrink or become read-only while it is open, so each request is checked. */
static int rnbd_srv_check_access(const struct rnbd_srv_map *map, const struct rnbd_io_desc *desc)
{
	struct block_device *bdev = map->bdev;

	if (rnbd_op_changes_data(desc->op) &&
	    (map->mode == RNBD_ACCESS_RO || bdev_read_only(bdev)))
		return -EROFS;
	return rnbd_check_range(desc, bdev_logical_block_size(bdev), bdev_nr_sectors(bdev));
}

static void rnbd_srv_end_io(struct bio *bio)
{
	struct rnbd_srv_io *io = container_of(bio, struct rnbd_srv_io, bio);
	int err = bio->bi_status ? blk_status_to_errno(bio->bi_status) : 0;

	bio_uninit(bio);
	rnbd_srv_map_put(io->map);
	/* The answer comes last, because it frees the slot, and @io with it, for reuse. */
	rtrs_srv_resp_rdma(io->op, err);
}

static void rnbd_srv_start_io(struct rnbd_srv_map *map, const struct rnbd_srv_request *req,
			      const struct rnbd_io_desc *desc)
{
	struct rnbd_srv_io *io = rtrs_srv_op_priv(req->op);
	struct bio *bio = &io->bio;
	const struct bio_vec *vec;

	io->op = req->op;
	io->map = map;
	bio_init(bio, map->bdev, io->vecs, ARRAY_SIZE(io->vecs), rnbd_srv_opf(desc));
	for (vec = req->vecs; vec < req->vecs + req->nr_vecs; vec++)
		__bio_add_page(bio, vec->bv_page, vec->bv_len, vec->bv_offset);
	bio->bi_iter.bi_sector = desc->sector;
	bio->bi_iter.bi_size = desc->bytes;
	bio->bi_ioprio = desc->prio;
	bio->bi_end_io = rnbd_srv_end_io;
	submit_bio(bio);
}

/* Returns 0 if the request will be answered, or the errno to answer it with. */
int rnbd_srv_submit(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	struct rnbd_srv_map *map;
	struct rnbd_io_desc desc;
	int err;

	err = rnbd_decode_io(req->msg, req->msglen, READ_ONCE(sess->version),
			     req->op->dir == WRITE, req->datalen, &desc);
	if (unlikely(err)) {
		rnbd_srv_log(&sess->log, pr_warn, "invalid IO request (%pe)", ERR_PTR(err));
		return err;
	}
	trace_process_rdma(sess, req, &desc);

	map = rnbd_srv_map_get(&sess->maps, desc.device_id);
	if (unlikely(!map)) {
		rnbd_srv_log(&sess->log, pr_warn, "IO for device id %u, which is not open",
			     desc.device_id);
		return -ENOTCONN;
	}
	err = rnbd_srv_check_access(map, &desc);
	if (unlikely(err)) {
		rnbd_srv_log(&sess->log, pr_warn,
			     "refused operation %u on %u bytes at sector %llu of %s (%pe)",
			     desc.op, desc.bytes, desc.sector, map->name, ERR_PTR(err));
		rnbd_srv_map_put(map);
		return err;
	}
	rnbd_srv_start_io(map, req, &desc);
	return 0;
}

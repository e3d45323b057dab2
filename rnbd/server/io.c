// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server's data path. Each request becomes the one bio that its slot owns;
 * the block layer splits it for the device. Nothing here allocates or takes a
 * lock (guarantee 7), but for a flush that fails and a migration's first write.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blkdev.h>

#include "cgroup.h"
#include "device.h"
#include "hand-over.h"
#include "io.h"
#include "map.h"
#include "rnbd_srv_trace.h"
#include "session.h"
#include "wire.h"

static struct workqueue_struct *rnbd_srv_io_wq;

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
static int rnbd_srv_check_access(struct rnbd_srv_map *map, const struct rnbd_io_desc *desc)
{
	struct block_device *bdev = map->bdev;
	int err;

	if (unlikely(rnbd_srv_map_medium_changed(map)))
		return -ENOTCONN;
	if (rnbd_op_changes_data(desc->op) && (!map->claim || bdev_read_only(bdev)))
		return -EROFS;
	err = rnbd_check_range(desc, bdev_logical_block_size(bdev), bdev_nr_sectors(bdev));
	if (err)
		return err;
	if (rnbd_op_changes_data(desc->op) && unlikely(READ_ONCE(map->claim->unconfirmed)))
		return rnbd_srv_confirm_claim(map);
	return 0;
}

/* The client holds a request that failed because its device has gone, in case it returns. */
static int rnbd_srv_io_error(const struct rnbd_srv_map *map, int err)
{
	return rnbd_srv_map_device_gone(map) ? -ENOTCONN : err;
}

static void rnbd_srv_answer(struct rnbd_srv_io *io)
{
	struct rnbd_srv_map *map = io->turn->map;
	int err = 0;

	if (unlikely(io->bio.bi_status))
		err = rnbd_srv_io_error(map, blk_status_to_errno(io->bio.bi_status));
	/* Pairs with rnbd_srv_answer_lost_cache(): a failure shows here or in the claim. */
	if (io->is_flush && !err && unlikely(atomic_read_acquire(&map->dev->failing_flushes)))
		err = -EIO;
	if (io->is_flush && err != -ENOTCONN)
		err = rnbd_srv_flush_result(map->claim, io->receipt, err);
	bio_uninit(&io->bio);
	rnbd_srv_turn_put(io->turn);
	/* The answer comes last, because it frees the slot, and @io with it, for reuse. */
	rtrs_srv_resp_rdma(io->op, err);
}

static void rnbd_srv_end_io(struct bio *bio);

static void rnbd_srv_submit_bio(struct rnbd_srv_io *io)
{
	struct rnbd_srv_map *map = io->turn->map;

	if (rcu_access_pointer(map->cgroup))
		rnbd_srv_cgroup_charge(&map->cgroup, &io->bio);
	submit_bio(&io->bio);
}

static void rnbd_srv_flush_after(struct work_struct *work)
{
	struct rnbd_srv_io *io = container_of(work, struct rnbd_srv_io, work);

	io->needs_flush = false;
	io->flushes = true;
	bio_uninit(&io->bio);
	bio_init(&io->bio, io->turn->map->bdev, NULL, 0, REQ_OP_WRITE | REQ_PREFLUSH | REQ_SYNC);
	io->bio.bi_end_io = rnbd_srv_end_io;
	rnbd_srv_submit_bio(io);
}

static void rnbd_srv_answer_lost_cache(struct work_struct *work)
{
	struct rnbd_srv_io *io = container_of(work, struct rnbd_srv_io, work);
	struct rnbd_srv_map *map = io->turn->map;

	/* If the device has gone, the client's rules for resuming decide what was lost. */
	if (!rnbd_srv_map_device_gone(map))
		rnbd_srv_flush_failed(map->claim);
	atomic_dec_return_release(&map->dev->failing_flushes);
	rnbd_srv_answer(io);
}

static void rnbd_srv_end_io(struct bio *bio)
{
	struct rnbd_srv_io *io = container_of(bio, struct rnbd_srv_io, bio);

	if (unlikely(bio->bi_status && io->flushes)) {
		atomic_inc(&io->turn->map->dev->failing_flushes);
		INIT_WORK(&io->work, rnbd_srv_answer_lost_cache);
		queue_work(rnbd_srv_io_wq, &io->work);
	} else if (io->needs_flush && unlikely(bdev_write_cache(io->turn->map->bdev)) &&
		   !bio->bi_status) {
		INIT_WORK(&io->work, rnbd_srv_flush_after);
		queue_work(rnbd_srv_io_wq, &io->work);
	} else {
		rnbd_srv_answer(io);
	}
}

/*
 * A device can gain a write cache while it is open, even during a request. A client
 * that does not know of it sends no flushes, so each of its changes is made durable:
 * a write with FUA, and any other with a flush after it. Returns flags for the bio.
 */
static blk_opf_t rnbd_srv_plan_change(struct rnbd_srv_io *io, const struct rnbd_io_desc *desc)
{
	const struct rnbd_srv_map *map = io->turn->map;
	bool durable = !READ_ONCE(map->claim->client_flushes);

	if (desc->op != RNBD_OP_WRITE) {
		io->needs_flush = durable && desc->op != RNBD_OP_DISCARD;
		return 0;
	}
	durable |= !!(desc->flags & RNBD_F_FUA);
	if (!bdev_write_cache(map->bdev)) {
		io->needs_flush = durable;
		return 0;
	}
	io->flushes = durable || (desc->flags & RNBD_F_PREFLUSH);
	return durable ? REQ_FUA : 0;
}

static void rnbd_srv_plan_flush(struct rnbd_srv_io *io, const struct rnbd_io_desc *desc,
				u32 features)
{
	io->is_flush = true;
	io->flushes = true;
	io->receipt = RNBD_RECEIPT_ASSUMED;
	if (!io->turn->map->ask.legacy) {
		io->receipt = RNBD_RECEIPT_COUNTED;
		rnbd_srv_flush_begin(io->turn->map->claim, desc->flush_failures);
	} else if ((features & RNBD_FEAT_SIZES) && !(desc->flags & RNBD_F_SYNC)) {
		/* This is how a client of release 1.0.0 flushes an idle disk. */
		io->receipt = RNBD_RECEIPT_NEVER;
	}
}

static void rnbd_srv_start_io(struct rnbd_srv_sess *sess, struct rnbd_srv_turn *turn,
			      const struct rnbd_srv_request *req, const struct rnbd_io_desc *desc)
{
	struct rnbd_srv_io *io = rtrs_srv_op_priv(req->op);
	blk_opf_t opf = rnbd_srv_opf(desc);
	struct bio *bio = &io->bio;
	const struct bio_vec *vec;

	io->op = req->op;
	io->turn = turn;
	io->is_flush = false;
	io->flushes = false;
	io->needs_flush = false;
	if (desc->op == RNBD_OP_FLUSH)
		rnbd_srv_plan_flush(io, desc, READ_ONCE(sess->features));
	else if (desc->op != RNBD_OP_READ)
		opf |= rnbd_srv_plan_change(io, desc);

	bio_init(bio, turn->map->bdev, io->vecs, ARRAY_SIZE(io->vecs), opf);
	for (vec = req->vecs; vec < req->vecs + req->nr_vecs; vec++)
		__bio_add_page(bio, vec->bv_page, vec->bv_len, vec->bv_offset);
	bio->bi_iter.bi_sector = desc->sector;
	bio->bi_iter.bi_size = desc->bytes;
	bio->bi_ioprio = desc->prio;
	bio->bi_end_io = rnbd_srv_end_io;
	rnbd_srv_submit_bio(io);
}

static int rnbd_srv_refuse(struct rnbd_srv_sess *sess, struct rnbd_srv_turn *turn,
			   const struct rnbd_io_desc *desc, int err)
{
	err = rnbd_srv_io_error(turn->map, err);
	rnbd_srv_log(&sess->log, pr_warn,
		     "refused operation %u on %u bytes at sector %llu of %s (%pe)", desc->op,
		     desc->bytes, desc->sector, turn->map->ask.name, ERR_PTR(err));
	rnbd_srv_turn_put(turn);
	return err;
}

/* Returns 0 if the request is or will be answered, or the errno to answer it with. */
int rnbd_srv_submit(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	struct rnbd_srv_turn *turn;
	struct rnbd_io_desc desc;
	int err;

	err = rnbd_decode_io(req->msg, req->msglen, READ_ONCE(sess->version),
			     req->op->dir == WRITE, req->datalen, &desc);
	if (unlikely(err)) {
		rnbd_srv_log(&sess->log, pr_warn, "invalid IO request (%pe)", ERR_PTR(err));
		return err;
	}
	trace_process_rdma(sess, req, &desc);

	turn = rnbd_srv_turn_get(&sess->maps, desc.device_id);
	if (unlikely(!turn)) {
		rnbd_srv_log(&sess->log, pr_warn, "IO for device id %u, which is not open",
			     desc.device_id);
		return -ENOTCONN;
	}
	err = rnbd_srv_check_access(turn->map, &desc);
	if (unlikely(err))
		return rnbd_srv_refuse(sess, turn, &desc, err);
	/* A reader has nothing to flush, and its flush could consume a writer's error. */
	if (unlikely(desc.op == RNBD_OP_FLUSH && !turn->map->claim)) {
		rnbd_srv_turn_put(turn);
		rtrs_srv_resp_rdma(req->op, 0);
		return 0;
	}
	rnbd_srv_start_io(sess, turn, req, &desc);
	return 0;
}

int __init rnbd_srv_io_init(void)
{
	rnbd_srv_io_wq = alloc_workqueue("rnbd_server_io", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	return rnbd_srv_io_wq ? 0 : -ENOMEM;
}

void rnbd_srv_io_exit(void)
{
	destroy_workqueue(rnbd_srv_io_wq);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server's data path. Each request becomes the one bio that its slot owns;
 * the block layer splits it for the device. Nothing here allocates or takes a lock
 * that all CPUs share (guarantee 7), but for a failed flush and a migration's first write.
 *
 * The transport's thread serves other disks too, so it submits only the bios that
 * cannot make it sleep. The mapping's submitter gets the rest.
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
static __always_inline int rnbd_srv_check_access(struct rnbd_srv_map *map,
						 const struct rnbd_io_desc *desc)
{
	struct block_device *bdev = map->bdev;

	if (unlikely(rnbd_srv_map_medium_changed(map)))
		return -ENOTCONN;
	if (rnbd_op_changes_data(desc->op) && (!map->claim || bdev_read_only(bdev)))
		return -EROFS;
	return rnbd_check_range(desc, bdev_logical_block_size(bdev), bdev_nr_sectors(bdev));
}

static bool rnbd_srv_must_confirm(const struct rnbd_srv_map *map, const struct rnbd_io_desc *desc)
{
	return rnbd_op_changes_data(desc->op) && unlikely(READ_ONCE(map->claim->unconfirmed));
}

/* The client holds a request that failed because its device has gone, in case it returns. */
static int rnbd_srv_io_error(const struct rnbd_srv_map *map, int err)
{
	return rnbd_srv_map_device_gone(map) ? -ENOTCONN : err;
}

static void rnbd_srv_leave_map(struct rnbd_srv_io *io, int err)
{
	rnbd_srv_stats_count(io->turn->map->stats, &io->desc, jiffies - io->start, err);
	rnbd_srv_turn_put(io->turn);
}

/* Drops the request's turn, and returns the errno to answer it with. */
static int rnbd_srv_refuse(struct rnbd_srv_io *io, int err)
{
	const struct rnbd_io_desc *desc = &io->desc;
	struct rnbd_srv_map *map = io->turn->map;

	err = rnbd_srv_io_error(map, err);
	rnbd_srv_log(map->table->log, pr_warn,
		     "refused operation %u on %u bytes at sector %llu of %s (%pe)", desc->op,
		     desc->bytes, desc->sector, map->ask.name, ERR_PTR(err));
	rnbd_srv_leave_map(io, err);
	return err;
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
	rnbd_srv_leave_map(io, err);
	/* The answer comes last, because it frees the slot, and @io with it, for reuse. */
	rtrs_srv_resp_rdma(io->op, err);
}

static void rnbd_srv_end_io(struct bio *bio);

/* The block layer never writes to the array of a bio that it has not filled itself. */
static __always_inline void rnbd_srv_init_bio(struct rnbd_srv_io *io, bool nowait)
{
	struct bio_vec *vecs = io->nr_vecs ? (struct bio_vec *)io->vecs : NULL;
	struct bio *bio = &io->bio;

	io->nowait = nowait;
	bio_init(bio, io->turn->map->bdev, vecs, io->nr_vecs,
		 nowait ? io->opf | REQ_NOWAIT : io->opf);
	bio->bi_vcnt = io->nr_vecs;
	bio->bi_iter.bi_sector = io->desc.sector;
	bio->bi_iter.bi_size = io->desc.bytes;
	bio->bi_ioprio = io->desc.prio;
	bio->bi_end_io = rnbd_srv_end_io;
}

static void rnbd_srv_defer(struct rnbd_srv_io *io, void (*run)(struct rnbd_srv_step *step))
{
	rnbd_srv_submitter_add(io->turn->map->submitters, &io->step, run);
}

static void rnbd_srv_submit_charged(struct rnbd_srv_io *io)
{
	struct rnbd_srv_map *map = io->turn->map;

	if (rcu_access_pointer(map->cgroup))
		rnbd_srv_cgroup_charge(&map->cgroup, &io->bio);
	submit_bio(&io->bio);
}

/* The request may have waited for long, so it is judged as if it had just arrived. */
static void rnbd_srv_submit_deferred(struct rnbd_srv_step *step)
{
	struct rnbd_srv_io *io = container_of(step, struct rnbd_srv_io, step);
	struct rnbd_srv_map *map = io->turn->map;
	int err;

	err = READ_ONCE(map->closing) ? -ENOTCONN : rnbd_srv_check_access(map, &io->desc);
	if (!err && rnbd_srv_must_confirm(map, &io->desc))
		err = rnbd_srv_confirm_claim(map);
	if (unlikely(err)) {
		rtrs_srv_resp_rdma(io->op, rnbd_srv_refuse(io, err));
		return;
	}
	rnbd_srv_init_bio(io, false);
	rnbd_srv_submit_charged(io);
}

static void rnbd_srv_flush_after(struct rnbd_srv_step *step)
{
	struct rnbd_srv_io *io = container_of(step, struct rnbd_srv_io, step);

	io->nowait = false;
	io->needs_flush = false;
	io->flushes = true;
	bio_uninit(&io->bio);
	bio_init(&io->bio, io->turn->map->bdev, NULL, 0, REQ_OP_WRITE | REQ_PREFLUSH | REQ_SYNC);
	io->bio.bi_end_io = rnbd_srv_end_io;
	rnbd_srv_submit_charged(io);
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

	if (unlikely(bio->bi_status == BLK_STS_AGAIN && io->nowait)) {
		bio_uninit(bio);
		rnbd_srv_defer(io, rnbd_srv_submit_deferred);
	} else if (unlikely(bio->bi_status && io->flushes)) {
		atomic_inc(&io->turn->map->dev->failing_flushes);
		INIT_WORK(&io->work, rnbd_srv_answer_lost_cache);
		queue_work(rnbd_srv_io_wq, &io->work);
	} else if (io->needs_flush && unlikely(bdev_write_cache(io->turn->map->bdev)) &&
		   !bio->bi_status) {
		rnbd_srv_defer(io, rnbd_srv_flush_after);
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

static void rnbd_srv_plan(struct rnbd_srv_sess *sess, struct rnbd_srv_io *io)
{
	io->opf = rnbd_srv_opf(&io->desc);
	io->is_flush = false;
	io->flushes = false;
	io->needs_flush = false;
	if (io->desc.op == RNBD_OP_FLUSH)
		rnbd_srv_plan_flush(io, &io->desc, READ_ONCE(sess->features));
	else if (io->desc.op != RNBD_OP_READ)
		io->opf |= rnbd_srv_plan_change(io, &io->desc);
}

/*
 * Writeback throttling and the cgroup controllers sleep in spite of REQ_NOWAIT. The first
 * lets reads pass, and writes that are SYNC | IDLE. Nor may a request take the tag that the
 * submitter is waiting for.
 */
static bool rnbd_srv_may_submit_inline(const struct rnbd_srv_io *io)
{
	const struct rnbd_srv_map *map = io->turn->map;

	if (!map->honours_nowait || rcu_access_pointer(map->cgroup))
		return false;
	if (io->desc.op != RNBD_OP_READ &&
	    (!(io->opf & REQ_IDLE) || rnbd_srv_must_confirm(map, &io->desc)))
		return false;
	return rnbd_srv_submitter_is_idle(map->submitters);
}

static void rnbd_srv_start_io(struct rnbd_srv_io *io)
{
	if (!rnbd_srv_may_submit_inline(io)) {
		rnbd_srv_defer(io, rnbd_srv_submit_deferred);
		return;
	}
	rnbd_srv_init_bio(io, true);
	submit_bio(&io->bio);
}

/* Returns 0 if the request is or will be answered, or the errno to answer it with. */
int rnbd_srv_submit(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	struct rnbd_srv_io *io = rtrs_srv_op_priv(req->op);
	struct rnbd_io_desc *desc = &io->desc;
	int err;

	err = rnbd_decode_io(req->msg, req->msglen, READ_ONCE(sess->version),
			     req->op->dir == WRITE, req->datalen, desc);
	if (unlikely(err)) {
		rnbd_srv_log(&sess->log, pr_warn, "invalid IO request (%pe)", ERR_PTR(err));
		return err;
	}
	trace_process_rdma(sess, req, desc);

	io->turn = rnbd_srv_turn_get(&sess->maps, desc->device_id);
	if (unlikely(!io->turn)) {
		rnbd_srv_log(&sess->log, pr_warn, "IO for device id %u, which is not open",
			     desc->device_id);
		return -ENOTCONN;
	}
	io->start = jiffies;
	rtrs_srv_op_mark(req->op, rnbd_srv_map_mark(io->turn->map));
	err = rnbd_srv_check_access(io->turn->map, desc);
	if (unlikely(err))
		return rnbd_srv_refuse(io, err);
	/* A reader has nothing to flush, and its flush could consume a writer's error. */
	if (unlikely(desc->op == RNBD_OP_FLUSH && !io->turn->map->claim)) {
		rnbd_srv_leave_map(io, 0);
		rtrs_srv_resp_rdma(req->op, 0);
		return 0;
	}
	io->op = req->op;
	io->vecs = req->vecs;
	io->nr_vecs = req->nr_vecs;
	rnbd_srv_plan(sess, io);
	rnbd_srv_start_io(io);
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

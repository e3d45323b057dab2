// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * rnbd-client's data path. A request that can be sent at once writes to nothing
 * that is shared; any other goes to rnbd-clt-hold.c.
 */
#include "rnbd-clt.h"

/* How often a request's timer looks at io_timeout, which may have changed. */
#define RNBD_CLT_TIMER_MAX	(30 * HZ)

void rnbd_clt_put_permit(struct rnbd_clt_sess *sess, struct rtrs_permit *permit)
{
	rtrs_clt_put_permit(sess->rtrs, permit);
	/* No barrier: whoever waits for a permit also looks again after a moment. */
	if (unlikely(rnbd_clt_congested(sess)))
		rnbd_clt_wake_waiters(sess);
}

static int rnbd_clt_wire_op(struct request *rq)
{
	switch (req_op(rq)) {
	case REQ_OP_READ:
		return RNBD_OP_READ;
	case REQ_OP_WRITE:
		return RNBD_OP_WRITE;
	case REQ_OP_FLUSH:
	case REQ_OP_DRV_IN:	/* from rnbd_clt_flush_if_idle() */
		return RNBD_OP_FLUSH;
	case REQ_OP_DISCARD:
		return RNBD_OP_DISCARD;
	case REQ_OP_SECURE_ERASE:
		return RNBD_OP_SECURE_ERASE;
	case REQ_OP_WRITE_ZEROES:
		return RNBD_OP_WRITE_ZEROES;
	default:
		return -EOPNOTSUPP;
	}
}

static void rnbd_clt_encode(struct rnbd_clt_disk *disk, struct request *rq, struct rnbd_msg_io *msg)
{
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);
	u32 rw = io->op;

	if (op_is_sync(rq->cmd_flags))
		rw |= RNBD_F_SYNC;
	if (io->op == RNBD_OP_WRITE)
		rw |= READ_ONCE(disk->write_flags) | (rq->cmd_flags & REQ_FUA ? RNBD_F_FUA : 0);
	else if (io->op == RNBD_OP_WRITE_ZEROES && (rq->cmd_flags & REQ_NOUNMAP))
		rw |= RNBD_F_NOUNMAP;
	io->dirties = rnbd_op_changes_data(io->op) && !(rw & RNBD_F_FUA);
	io->device_id = READ_ONCE(disk->device_id);

	*msg = (struct rnbd_msg_io){
		.hdr.type = cpu_to_le16(RNBD_MSG_IO),
		.device_id = cpu_to_le32(io->device_id),
		.sector = cpu_to_le64(io->len ? blk_rq_pos(rq) : 0),
		.rw = cpu_to_le32(rw),
		.bi_size = cpu_to_le32(io->len),
		.prio = cpu_to_le16(req_get_ioprio(rq)),
	};
}

/* Cuts the mapped data down to @len bytes. */
static void rnbd_clt_trim(struct sg_table *table, u32 len)
{
	struct scatterlist *sg = table->sgl;

	for (table->nents = 1; sg->length < len; table->nents++) {
		len -= sg->length;
		sg = sg_next(sg);
	}
	sg->length = len;
	sg_mark_end(sg);
}

/* Describes as much of the data as the server now takes in one request. */
static int rnbd_clt_map_data(struct rnbd_clt_sess *sess, struct request *rq)
{
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);
	u32 most = READ_ONCE(sess->max_io_size);

	io->table.sgl = io->inline_sg;
	if (sg_alloc_table_chained(&io->table, blk_rq_nr_phys_segments(rq), io->inline_sg,
				   RNBD_CLT_INLINE_SEGMENTS)) {
		io->table.nents = 0;
		return -ENOMEM;
	}
	io->table.nents = blk_rq_map_sg(rq, io->table.sgl);
	if (likely(io->len <= most))
		return 0;

	most = round_down(most, queue_logical_block_size(rq->q));
	if (!most)
		return -EMSGSIZE;
	io->len = most;
	rnbd_clt_trim(&io->table, most);
	return 0;
}

/* Undoes what rnbd_clt_send() has set up, however the attempt went. */
static void rnbd_clt_end_attempt(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io, int err)
{
	struct rtrs_permit *permit = io->permit;
	unsigned long flags;

	if (io->table.nents)
		sg_free_table_chained(&io->table, RNBD_CLT_INLINE_SEGMENTS);
	if (unlikely(err && io->cleans))
		set_bit(RNBD_CLT_UNFLUSHED, &disk->cache);

	spin_lock_irqsave(&io->lock, flags);
	io->permit = NULL;
	spin_unlock_irqrestore(&io->lock, flags);
	rnbd_clt_put_permit(disk->sess, permit);
}

static void rnbd_clt_complete(struct request *rq)
{
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);

	blk_mq_end_request(rq, io->status);
}

static blk_status_t rnbd_clt_status(int err)
{
	/* To the block layer these mean "try again", and a request must not end so. */
	if (err == -ENOMEM || err == -EBUSY)
		return BLK_STS_IOERR;
	return errno_to_blk_status(err);
}

static bool rnbd_clt_worth_retrying(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io, int err)
{
	u32 most;

	if (err != -EMSGSIZE)
		return err == -ECONNABORTED || err == -EAGAIN;
	/* Only if there is a smaller part to send. */
	rnbd_clt_update_limits(disk->sess);
	most = READ_ONCE(disk->sess->max_io_size);
	return rnbd_op_has_data(io->op) && io->len > most &&
	       most >= queue_logical_block_size(disk->gd->queue);
}

static void rnbd_clt_failed(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io, int err)
{
	if (rnbd_clt_worth_retrying(disk, io, err)) {
		rnbd_clt_hold(io);
		return;
	}
	if (err == -ENOTCONN)
		rnbd_clt_revoke(disk, io->device_id);
	io->status = rnbd_clt_status(READ_ONCE(io->cancel) ?: err);
	blk_mq_complete_request(blk_mq_rq_from_pdu(io));
}

/* Tested first, so that the cache line stays shared while the bits stay set. */
static void rnbd_clt_note_unflushed(struct rnbd_clt_disk *disk)
{
	if (!test_bit(RNBD_CLT_UNFLUSHED, &disk->cache))
		set_bit(RNBD_CLT_UNFLUSHED, &disk->cache);
	if (!test_bit(RNBD_CLT_WRITTEN, &disk->cache))
		set_bit(RNBD_CLT_WRITTEN, &disk->cache);
}

static void rnbd_clt_io_done(void *priv, int err)
{
	struct rnbd_clt_io *io = priv;
	struct request *rq = blk_mq_rq_from_pdu(io);
	struct rnbd_clt_disk *disk = rq->q->queuedata;

	if (rnbd_op_changes_data(io->op) && unlikely(rtrs_clt_in_doubt(io->permit)))
		rnbd_clt_add_doubt(io);
	rnbd_clt_end_attempt(disk, io, err);
	if (unlikely(err)) {
		rnbd_clt_failed(disk, io, err);
		return;
	}
	if (io->dirties)
		rnbd_clt_note_unflushed(disk);
	if (unlikely(io->len < blk_rq_bytes(rq))) {
		blk_update_request(rq, BLK_STS_OK, io->len);
		rnbd_clt_add_backlog(io);
		return;
	}
	io->status = BLK_STS_OK;
	if (!blk_mq_complete_request_remote(rq))
		blk_mq_end_request(rq, BLK_STS_OK);
}

static int rnbd_clt_post(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io, bool more)
{
	struct rtrs_clt_req_ops ops = { .priv = io, .conf_fn = rnbd_clt_io_done, .more = more };
	struct request *rq = blk_mq_rq_from_pdu(io);
	struct rnbd_msg_io msg;
	const struct kvec vec = { .iov_base = &msg, .iov_len = sizeof(msg) };
	int err;

	if (likely(rnbd_op_has_data(io->op))) {
		err = rnbd_clt_map_data(disk->sess, rq);
		if (unlikely(err))
			return err;
	} else if (io->op == RNBD_OP_FLUSH) {
		/* It covers the writes that have completed by now, and no others. */
		io->cleans = test_and_clear_bit(RNBD_CLT_UNFLUSHED, &disk->cache);
	} else if (io->op == RNBD_OP_WRITE_ZEROES && !READ_ONCE(disk->can_write_zeroes)) {
		return -EOPNOTSUPP;
	}
	rnbd_clt_encode(disk, rq, &msg);
	return rtrs_clt_request(rnbd_op_changes_data(io->op) ? WRITE : READ, &ops,
				disk->sess->rtrs, io->permit, &vec, 1,
				io->table.nents ? io->len : 0, io->table.sgl, io->table.nents);
}

/*
 * Takes over @permit and @io, which has been admitted in this RCU section.
 * Returns true if the transport has accepted the request.
 */
bool rnbd_clt_send(struct rnbd_clt_io *io, struct rtrs_permit *permit, bool more)
{
	struct request *rq = blk_mq_rq_from_pdu(io);
	struct rnbd_clt_disk *disk = rq->q->queuedata;
	int err;

	io->len = blk_rq_bytes(rq);
	io->table.nents = 0;
	io->cleans = false;
	WRITE_ONCE(io->permit, permit);
	err = rnbd_clt_post(disk, io, more);
	if (likely(!err))
		return true;

	rnbd_clt_end_attempt(disk, io, err);
	rnbd_clt_failed(disk, io, err == -ENOMEM ? -EAGAIN : err);
	return false;
}

static bool rnbd_clt_admit(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io)
{
	/* Pairs with rnbd_clt_gate_changed(). */
	bool running = smp_load_acquire(&disk->running);

	if (likely(running && !(READ_ONCE(disk->nr_doubts) && rnbd_op_changes_data(io->op))))
		return true;
	return rnbd_clt_review(io);
}

static bool rnbd_clt_dispatch(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io, bool more)
{
	struct rnbd_clt_sess *sess = disk->sess;
	struct rtrs_permit *permit = NULL;

	if (!rnbd_clt_admit(disk, io))
		return false;
	if (likely(!rnbd_clt_congested(sess)))
		permit = rtrs_clt_get_queue_permit(sess->rtrs, io->queue, RTRS_PERMIT_NOWAIT);
	if (likely(permit))
		return rnbd_clt_send(io, permit, more);
	rnbd_clt_add_backlog(io);
	return false;
}

static unsigned int rnbd_clt_hctx_queue(struct blk_mq_hw_ctx *hctx)
{
	return (uintptr_t)hctx->driver_data;
}

static void rnbd_clt_commit_rqs(struct blk_mq_hw_ctx *hctx)
{
	struct rnbd_clt_disk *disk = hctx->queue->queuedata;

	rtrs_clt_commit(disk->sess->rtrs, rnbd_clt_hctx_queue(hctx));
}

/* The queue is not BLK_MQ_F_BLOCKING, so this runs in an RCU section. */
static blk_status_t rnbd_clt_queue_rq(struct blk_mq_hw_ctx *hctx,
				      const struct blk_mq_queue_data *bd)
{
	struct rnbd_clt_disk *disk = hctx->queue->queuedata;
	unsigned long timeout = READ_ONCE(disk->io_timeout) * HZ;
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(bd->rq);
	int op = rnbd_clt_wire_op(bd->rq);

	if (unlikely(op < 0))
		return BLK_STS_NOTSUPP;
	io->op = op;
	io->queue = rnbd_clt_hctx_queue(hctx);
	io->cancel = 0;
	io->start = jiffies;
	if (timeout && timeout < RNBD_CLT_TIMER_MAX)
		bd->rq->timeout = timeout;
	blk_mq_start_request(bd->rq);

	/* Earlier requests of the batch count on the last one for their doorbell. */
	if (!rnbd_clt_dispatch(disk, io, !bd->last) && bd->last)
		rnbd_clt_commit_rqs(hctx);
	return BLK_STS_OK;
}

static enum blk_eh_timer_return rnbd_clt_timeout(struct request *rq)
{
	struct rnbd_clt_disk *disk = rq->q->queuedata;
	unsigned long timeout = READ_ONCE(disk->io_timeout) * HZ;
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);
	unsigned long age = jiffies - io->start;

	if (timeout && age >= timeout) {
		rq->timeout = HZ;
		return rnbd_clt_cancel(io, -ETIMEDOUT) ? BLK_EH_DONE : BLK_EH_RESET_TIMER;
	}
	rq->timeout = RNBD_CLT_TIMER_MAX;
	if (timeout && timeout - age < RNBD_CLT_TIMER_MAX)
		rq->timeout = timeout - age;
	return BLK_EH_RESET_TIMER;
}

static int rnbd_clt_poll(struct blk_mq_hw_ctx *hctx, struct io_comp_batch *iob)
{
	struct rnbd_clt_disk *disk = hctx->queue->queuedata;

	return rtrs_clt_rdma_cq_direct(disk->sess->rtrs, rnbd_clt_hctx_queue(hctx));
}

static void rnbd_clt_map_queues(struct blk_mq_tag_set *set)
{
	struct rnbd_clt_disk *disk = set->driver_data;
	unsigned int nr_default = set->nr_hw_queues - disk->nr_poll_queues;

	set->map[HCTX_TYPE_DEFAULT].nr_queues = nr_default;
	blk_mq_map_queues(&set->map[HCTX_TYPE_DEFAULT]);
	if (!disk->nr_poll_queues)
		return;
	set->map[HCTX_TYPE_POLL].nr_queues = disk->nr_poll_queues;
	set->map[HCTX_TYPE_POLL].queue_offset = nr_default;
	blk_mq_map_queues(&set->map[HCTX_TYPE_POLL]);
}

/* An interrupt-driven hardware queue uses the transport's queue of its first CPU. */
static int rnbd_clt_init_hctx(struct blk_mq_hw_ctx *hctx, void *data, unsigned int index)
{
	const struct rnbd_clt_disk *disk = data;
	const struct blk_mq_queue_map *map = &disk->tag_set.map[HCTX_TYPE_DEFAULT];
	unsigned int cpu;

	if (index >= map->nr_queues) {
		hctx->driver_data = (void *)(uintptr_t)RTRS_POLL_QUEUE(index - map->nr_queues);
		return 0;
	}
	for_each_possible_cpu(cpu) {
		if (map->mq_map[cpu] == index) {
			hctx->driver_data = (void *)(uintptr_t)cpu;
			break;
		}
	}
	return 0;
}

static int rnbd_clt_init_request(struct blk_mq_tag_set *set, struct request *rq,
				 unsigned int hctx_index, int numa_node)
{
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);

	memset(io, 0, sizeof(*io));
	spin_lock_init(&io->lock);
	return 0;
}

const struct blk_mq_ops rnbd_clt_mq_ops = {
	.queue_rq = rnbd_clt_queue_rq,
	.commit_rqs = rnbd_clt_commit_rqs,
	.complete = rnbd_clt_complete,
	.timeout = rnbd_clt_timeout,
	.poll = rnbd_clt_poll,
	.map_queues = rnbd_clt_map_queues,
	.init_hctx = rnbd_clt_init_hctx,
	.init_request = rnbd_clt_init_request,
};

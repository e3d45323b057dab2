// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The data path: a disk's blk-mq queue.
 *
 * rnbd_clt_queue_rq() turns a block request into an IO message and gives it to
 * the transport, and rnbd_clt_io_done() completes it. A request that can be sent
 * at once takes no lock that other requests share. Any other is held by hold.c,
 * or goes back to blk-mq through hw-queue.c, and comes here again later.
 */
#include <linux/moduleparam.h>

#include "hw-queue.h"
#include "io.h"
#include "limits.h"
#include "map-options.h"
#include "sg.h"
#include "wire.h"

/* A disk has half as many tags as its session has permits, unless that is less than this. */
#define RNBD_CLT_TAGS_MIN		32U
/* How often a request's timer looks at io_timeout, which may have changed. */
#define RNBD_CLT_TIMER_MAX		(30 * HZ)
#define RNBD_CLT_ABORT_INTERVAL		(HZ / 10)

static unsigned int cpu_tags;
module_param(cpu_tags, uint, 0644);
MODULE_PARM_DESC(cpu_tags, "Tags for each CPU of a new disk; 0 to share them (default: 0)");

/**
 * struct rnbd_clt_io - the driver's part of a block request
 * @waiter: its place while it is held
 * @permit: set while the transport has the request
 * @lock: keeps @permit from being returned while the request is aborted
 * @device_id: the id that it was sent to
 * @len: bytes that the attempt under way covers
 * @op: its operation on the wire
 * @dirties: if it succeeds, it leaves data in the server's cache
 * @cleans: it is a flush that covers unflushed writes
 * @status: how it ended
 * @start: when the driver got it, in jiffies
 * @sg: its data, while it is being sent
 */
struct rnbd_clt_io {
	struct rnbd_clt_waiter waiter;
	struct rtrs_permit *permit;
	spinlock_t lock;		/* innermost */
	u32 device_id;
	u32 len;
	u8 op;
	bool dirties;
	bool cleans;
	blk_status_t status;
	unsigned long start;
	struct rnbd_clt_sg sg;
};

/* hold.c finds a waiter's request with blk_mq_rq_from_pdu(). */
static_assert(offsetof(struct rnbd_clt_io, waiter) == 0);

/* Completing a request */

/* Undoes what rnbd_clt_io_send() has set up, however the attempt went. */
static void rnbd_clt_io_end_attempt(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io, int err)
{
	struct rtrs_permit *permit = io->permit;
	unsigned long flags;

	rnbd_clt_sg_free(&io->sg);
	if (unlikely(io->cleans))
		rnbd_clt_cache_end_cleaning(&queue->cache, err);

	spin_lock_irqsave(&io->lock, flags);
	io->permit = NULL;
	spin_unlock_irqrestore(&io->lock, flags);
	rtrs_clt_put_permit(queue->transport->rtrs, permit);
}

static void rnbd_clt_complete_rq(struct request *rq)
{
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);

	blk_mq_end_request(rq, io->status);
}

static blk_status_t rnbd_clt_blk_status(int err)
{
	/* To the block layer these mean "try again", and a request must not end so. */
	if (err == -ENOMEM || err == -EBUSY)
		return BLK_STS_IOERR;
	return errno_to_blk_status(err);
}

static bool rnbd_clt_io_may_retry(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io, int err)
{
	u32 most;

	if (err != -EMSGSIZE)
		return err == -ECONNABORTED || err == -EAGAIN || err == -ENOTCONN;

	/* The server has lowered its limit. A retry helps if a smaller part can be sent. */
	rnbd_clt_transport_update_limits(queue->transport);
	most = READ_ONCE(queue->transport->max_io_size);
	return rnbd_op_has_data(io->op) && io->len > most &&
	       most >= queue_logical_block_size(blk_mq_rq_from_pdu(io)->q);
}

/* After a failed attempt, holds the request for another one or ends it. */
static void rnbd_clt_io_failed(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io, int err)
{
	/* The disk's state then decides whether the request waits for a reopen. */
	if (err == -ENOTCONN)
		queue->ops->device_gone(queue, io->device_id);
	if (rnbd_clt_io_may_retry(queue, io, err)) {
		rnbd_clt_hold_add(&queue->hold, &io->waiter);
		return;
	}
	atomic_long_inc(&queue->hold.errors);
	io->status = rnbd_clt_blk_status(READ_ONCE(io->waiter.cancel) ?: err);
	blk_mq_complete_request(blk_mq_rq_from_pdu(io));
}

/* Notes what a failed attempt has left behind, and returns the error that it stands for. */
static int rnbd_clt_io_judge(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io, int err)
{
	if (!rtrs_clt_gave_up(io->permit))
		return err;
	io->waiter.in_doubt = rtrs_clt_in_doubt(io->permit);
	/* A disk that holds its IO for ever outwaits the transport's limit for a fence too. */
	if (err == -ETIMEDOUT && rnbd_clt_hold_time(&queue->hold) == RNBD_HOLD_FOREVER &&
	    !READ_ONCE(io->waiter.cancel))
		return -EAGAIN;
	return err;
}

/* Ends an attempt that the transport has accepted. The request may join @batch, if any. */
static void rnbd_clt_io_complete(struct rnbd_clt_io *io, int err, struct io_comp_batch *batch)
{
	struct request *rq = blk_mq_rq_from_pdu(io);
	struct rnbd_clt_queue *queue = rq->q->queuedata;

	if (rnbd_op_changes_data(io->op) && unlikely(rtrs_clt_in_doubt(io->permit)))
		rnbd_clt_hold_add_doubt(&queue->hold, blk_rq_pos(rq),
					blk_rq_pos(rq) + (io->len >> SECTOR_SHIFT));
	if (unlikely(err))
		err = rnbd_clt_io_judge(queue, io, err);
	if (io->op == RNBD_OP_FLUSH)
		err = rnbd_clt_cache_end_flush(&queue->cache, err);
	rnbd_clt_io_end_attempt(queue, io, err);
	if (unlikely(err)) {
		rnbd_clt_io_failed(queue, io, err);
		return;
	}
	if (io->dirties)
		rnbd_clt_cache_note_write(&queue->cache);

	/* The request is being sent in parts, and the rest needs a new permit. */
	if (unlikely(io->len < blk_rq_bytes(rq))) {
		blk_update_request(rq, BLK_STS_OK, io->len);
		rnbd_clt_hwq_requeue(rq);
		return;
	}
	io->status = BLK_STS_OK;
	if (!blk_mq_complete_request_remote(rq) &&
	    !blk_mq_add_to_batch(rq, batch, false, blk_mq_end_request_batch))
		blk_mq_end_request(rq, BLK_STS_OK);
}

static void rnbd_clt_io_done(void *priv, int err)
{
	rnbd_clt_io_complete(priv, err, NULL);
}

void rnbd_clt_ios_done(void *const *ios, unsigned int count)
{
	DEFINE_IO_COMP_BATCH(batch);
	unsigned int i;

	for (i = 0; i < count; i++)
		rnbd_clt_io_complete(ios[i], 0, &batch);
	if (batch.complete)
		batch.complete(&batch);
}

/* Sending a request */

static int rnbd_clt_wire_op(struct request *rq)
{
	switch (req_op(rq)) {
	case REQ_OP_READ:
		return RNBD_OP_READ;
	case REQ_OP_WRITE:
		return RNBD_OP_WRITE;
	case REQ_OP_FLUSH:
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

static void rnbd_clt_io_encode(struct rnbd_clt_queue *queue, struct request *rq,
			       struct rnbd_msg_io *msg)
{
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);
	u32 rw = io->op;

	if (op_is_sync(rq->cmd_flags))
		rw |= RNBD_F_SYNC;
	if (io->op == RNBD_OP_WRITE)
		rw |= READ_ONCE(queue->write_flags) | (rq->cmd_flags & REQ_FUA ? RNBD_F_FUA : 0);
	else if (io->op == RNBD_OP_WRITE_ZEROES && (rq->cmd_flags & REQ_NOUNMAP))
		rw |= RNBD_F_NOUNMAP;
	io->dirties = rnbd_op_changes_data(io->op) && !(rw & RNBD_F_FUA);
	io->device_id = rnbd_clt_queue_device_id(queue);

	*msg = (struct rnbd_msg_io){
		.hdr.type = cpu_to_le16(RNBD_MSG_IO),
		.device_id = cpu_to_le32(io->device_id),
		.sector = cpu_to_le64(io->len ? blk_rq_pos(rq) :
						rnbd_clt_queue_flush_receipt(queue)),
		.rw = cpu_to_le32(rw),
		.bi_size = cpu_to_le32(io->len),
		.prio = cpu_to_le16(req_get_ioprio(rq)),
	};
}

/*
 * Builds the request's scatterlist. A disk keeps the largest request that it was
 * mapped with, so if its server has come back with a smaller one, this describes
 * only the first part of the data.
 */
static int rnbd_clt_io_map_data(struct rnbd_clt_queue *queue, struct request *rq)
{
	u32 most = READ_ONCE(queue->transport->max_io_size);
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);
	int err = rnbd_clt_sg_build(&io->sg, rq);

	if (likely(err || io->len <= most))
		return err;

	most = round_down(most, queue_logical_block_size(rq->q));
	if (!most)
		return -EMSGSIZE;
	io->len = most;
	rnbd_clt_sg_trim(&io->sg, most);
	return 0;
}

static int rnbd_clt_io_submit(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io, bool more)
{
	struct rtrs_clt_req_ops ops = {
		.priv = io, .conf_fn = rnbd_clt_io_done, .more = more, .may_batch = true,
	};
	struct request *rq = blk_mq_rq_from_pdu(io);
	const struct sg_table *table = &io->sg.table;
	struct rnbd_msg_io msg;
	const struct kvec vec = { .iov_base = &msg, .iov_len = sizeof(msg) };
	int err;

	if (likely(rnbd_op_has_data(io->op))) {
		err = rnbd_clt_io_map_data(queue, rq);
		if (unlikely(err))
			return err;
	} else if (io->op == RNBD_OP_FLUSH) {
		io->cleans = rnbd_clt_cache_begin_flush(&queue->cache);
	} else if (io->op == RNBD_OP_WRITE_ZEROES && !READ_ONCE(queue->can_write_zeroes)) {
		return -EOPNOTSUPP;
	}
	rnbd_clt_io_encode(queue, rq, &msg);
	return rtrs_clt_request(rnbd_op_changes_data(io->op) ? WRITE : READ, &ops,
				queue->transport->rtrs, io->permit, &vec, 1,
				table->nents ? io->len : 0, table->sgl, table->nents);
}

/*
 * Makes one attempt, and takes over @io and @permit. Returns true if the transport
 * has accepted the request.
 *
 * The caller has had the request admitted in the same RCU read section. An outage
 * waits for that section, so the device id cannot reach a later server.
 */
static bool rnbd_clt_io_send(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io,
			     struct rtrs_permit *permit, bool more)
{
	int err;

	io->len = blk_rq_bytes(blk_mq_rq_from_pdu(io));
	rnbd_clt_sg_init(&io->sg);
	io->cleans = false;
	WRITE_ONCE(io->permit, permit);
	err = rnbd_clt_io_submit(queue, io, more);
	if (likely(!err))
		return true;

	/* No request fails for want of memory (guarantee 7). */
	rnbd_clt_io_end_attempt(queue, io, err);
	rnbd_clt_io_failed(queue, io, err == -ENOMEM ? -EAGAIN : err);
	return false;
}

static unsigned int rnbd_clt_rtrs_queue(struct blk_mq_hw_ctx *hctx)
{
	const struct rnbd_clt_hwq *hwq = hctx->driver_data;

	return hwq->rtrs_queue;
}

static void rnbd_clt_commit_rqs(struct blk_mq_hw_ctx *hctx)
{
	struct rnbd_clt_queue *queue = hctx->queue->queuedata;

	rtrs_clt_commit(queue->transport->rtrs, rnbd_clt_rtrs_queue(hctx));
}

/* Returns the jiffies until the request's timer has to look at it, or 0 if it is overdue. */
static unsigned long rnbd_clt_io_time_left(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io)
{
	unsigned long timeout = rnbd_clt_queue_timeout(queue) * HZ, age = jiffies - io->start;

	if (!timeout)
		return RNBD_CLT_TIMER_MAX;
	return age < timeout ? min_t(unsigned long, timeout - age, RNBD_CLT_TIMER_MAX) : 0;
}

static int rnbd_clt_io_prepare(struct rnbd_clt_io *io)
{
	struct request *rq = blk_mq_rq_from_pdu(io);
	int op = rnbd_clt_wire_op(rq);

	if (unlikely(op < 0))
		return op;
	io->op = op;
	io->waiter.cancel = 0;
	io->waiter.in_doubt = false;
	io->start = jiffies;
	rq->rq_flags |= RQF_DONTPREP;
	return 0;
}

/* blk-mq has no timer for requests that wait behind a refused one, but it knows their age. */
static void rnbd_clt_io_backdate(struct rnbd_clt_io *io)
{
	struct request *rq = blk_mq_rq_from_pdu(io);

	if (rq->rq_flags & RQF_IO_STAT)
		io->start = jiffies - nsecs_to_jiffies(ktime_get_ns() - rq->start_time_ns);
}

static void rnbd_clt_io_start(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io)
{
	struct request *rq = blk_mq_rq_from_pdu(io);

	rq->timeout = rnbd_clt_io_time_left(queue, io);
	if (unlikely(!rq->timeout))
		WRITE_ONCE(io->waiter.cancel, -ETIMEDOUT);
	blk_mq_start_request(rq);
}

/* Leaves a request that has no permit with blk-mq. */
static blk_status_t rnbd_clt_io_refuse(struct rnbd_clt_queue *queue, struct rnbd_clt_io *io,
				       struct rnbd_clt_hwq *hwq)
{
	blk_status_t status;

	rnbd_clt_io_backdate(io);
	status = rnbd_clt_hwq_refuse(hwq);
	/* A request that has to be held or to fail needs no permit, and so no turn. */
	if (!rnbd_clt_hold_running(&queue->hold) || !rnbd_clt_io_time_left(queue, io))
		rtrs_clt_wake_flow(queue->hold.flow);
	return status;
}

/* The tag set is not BLK_MQ_F_BLOCKING, so this runs in an RCU read section. */
static blk_status_t rnbd_clt_queue_rq(struct blk_mq_hw_ctx *hctx,
				      const struct blk_mq_queue_data *bd)
{
	struct rnbd_clt_queue *queue = hctx->queue->queuedata;
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(bd->rq);
	bool retry = bd->rq->rq_flags & RQF_DONTPREP;
	struct rnbd_clt_hwq *hwq = hctx->driver_data;
	struct rtrs_permit *permit;

	if (unlikely(retry))
		rnbd_clt_hwq_note_retry(hwq);
	else if (unlikely(rnbd_clt_io_prepare(io)))
		return BLK_STS_NOTSUPP;
	if (unlikely(rtrs_clt_is_waiting(&hwq->waiter)))
		return rnbd_clt_io_refuse(queue, io, hwq);

	rnbd_clt_io_start(queue, io);
	if (rnbd_clt_hold_admit(&queue->hold, &io->waiter, rnbd_op_changes_data(io->op))) {
		permit = rtrs_clt_get_flow_permit(queue->transport->rtrs, queue->hold.flow,
						  hwq->rtrs_queue);
		if (unlikely(!permit))
			return rnbd_clt_io_refuse(queue, io, hwq);
		if (likely(rnbd_clt_io_send(queue, io, permit, !bd->last)))
			return BLK_STS_OK;
	}
	/* Earlier requests of the batch count on the last one for their doorbell. */
	if (bd->last)
		rnbd_clt_commit_rqs(hctx);
	return BLK_STS_OK;
}

static int rnbd_clt_poll(struct blk_mq_hw_ctx *hctx, struct io_comp_batch *iob)
{
	struct rnbd_clt_queue *queue = hctx->queue->queuedata;

	return rtrs_clt_rdma_cq_direct(queue->transport->rtrs, rnbd_clt_rtrs_queue(hctx));
}

static bool rnbd_clt_note_age(struct request *rq, void *arg)
{
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);
	unsigned long start = READ_ONCE(io->start), *earliest = arg;

	if (time_before(start, *earliest))
		*earliest = start;
	return true;
}

/* Returns for how many jiffies the oldest request has been sent or held. */
unsigned long rnbd_clt_queue_oldest(struct rnbd_clt_queue *queue)
{
	unsigned long now = jiffies, earliest = now;

	blk_mq_tagset_busy_iter(&queue->tag_set, rnbd_clt_note_age, &earliest);
	return now - earliest;
}

/* Taking requests back */

/*
 * Makes a started request fail with @err, and returns true if it already has.
 * One that is just being sent escapes, so the caller must try again later.
 */
static bool rnbd_clt_cancel_rq(struct request *rq, int err)
{
	struct rnbd_clt_queue *queue = rq->q->queuedata;
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);
	struct rtrs_permit *permit;
	unsigned long flags;

	if (rnbd_clt_hold_cancel(&queue->hold, &io->waiter, err))
		return true;

	spin_lock_irqsave(&io->lock, flags);
	permit = READ_ONCE(io->permit);
	if (permit)
		rtrs_clt_abort(queue->transport->rtrs, permit);
	spin_unlock_irqrestore(&io->lock, flags);
	return false;
}

static enum blk_eh_timer_return rnbd_clt_timeout(struct request *rq)
{
	unsigned long left = rnbd_clt_io_time_left(rq->q->queuedata, blk_mq_rq_to_pdu(rq));

	rq->timeout = left ?: HZ;
	if (!left && rnbd_clt_cancel_rq(rq, -ETIMEDOUT))
		return BLK_EH_DONE;
	return BLK_EH_RESET_TIMER;
}

static bool rnbd_clt_forbid_resend(struct request *rq, void *unused)
{
	struct rnbd_clt_queue *queue = rq->q->queuedata;
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);

	rnbd_clt_hold_cancel(&queue->hold, &io->waiter, -EIO);
	return true;
}

/*
 * Fails the requests that wait, while the disk is not running. Those that the transport has
 * are never sent again. A request that is back with blk-mq escapes the first pass.
 */
int rnbd_clt_queue_fail_started(struct rnbd_clt_queue *queue, struct gendisk *gd)
{
	int err;

	blk_mq_tagset_busy_iter(&queue->tag_set, rnbd_clt_forbid_resend, NULL);
	err = rnbd_clt_hwqs_await_returned(gd->queue);
	blk_mq_tagset_busy_iter(&queue->tag_set, rnbd_clt_forbid_resend, NULL);
	return err;
}

static bool rnbd_clt_abort_rq(struct request *rq, void *unused)
{
	rnbd_clt_cancel_rq(rq, -EIO);
	return true;
}

/* A request can escape one pass, so this repeats until rnbd_clt_queue_stop(). */
static void rnbd_clt_abort_work(struct work_struct *work)
{
	struct rnbd_clt_queue *queue = container_of(work, struct rnbd_clt_queue, abort_work.work);

	rnbd_clt_hold_set_drain(&queue->hold, RNBD_CLT_DRAIN_ABORT);
	blk_mq_tagset_busy_iter(&queue->tag_set, rnbd_clt_abort_rq, NULL);
	queue_delayed_work(rnbd_clt_io_wq, &queue->abort_work, RNBD_CLT_ABORT_INTERVAL);
}

/*
 * Bounds every wait for this disk's IO. From this call on an outage fails requests
 * at once, and after @grace jiffies all of them fail. The first call sets that time.
 */
void rnbd_clt_queue_drain(struct rnbd_clt_queue *queue, unsigned long grace)
{
	rnbd_clt_hold_set_drain(&queue->hold, RNBD_CLT_DRAIN_GRACE);
	queue_delayed_work(rnbd_clt_io_wq, &queue->abort_work, grace);
}

/* Setting up the queue */

static void rnbd_clt_map_queues(struct blk_mq_tag_set *set)
{
	struct rnbd_clt_queue *queue = set->driver_data;
	unsigned int nr_default = set->nr_hw_queues - queue->nr_poll_queues;

	set->map[HCTX_TYPE_DEFAULT].nr_queues = nr_default;
	blk_mq_map_queues(&set->map[HCTX_TYPE_DEFAULT]);
	if (!queue->nr_poll_queues)
		return;
	set->map[HCTX_TYPE_POLL].nr_queues = queue->nr_poll_queues;
	set->map[HCTX_TYPE_POLL].queue_offset = nr_default;
	blk_mq_map_queues(&set->map[HCTX_TYPE_POLL]);
}

/* An interrupt-driven hardware queue uses the transport's queue of its first CPU. */
static unsigned int rnbd_clt_choose_rtrs_queue(const struct rnbd_clt_queue *queue,
					       unsigned int index)
{
	const struct blk_mq_queue_map *map = &queue->tag_set.map[HCTX_TYPE_DEFAULT];
	unsigned int cpu;

	if (index >= map->nr_queues)
		return RTRS_POLL_QUEUE(index - map->nr_queues);
	for_each_possible_cpu(cpu)
		if (map->mq_map[cpu] == index)
			return cpu;
	return 0;
}

static int rnbd_clt_init_hctx(struct blk_mq_hw_ctx *hctx, void *data, unsigned int index)
{
	const struct rnbd_clt_queue *queue = data;

	return rnbd_clt_hwq_init(hctx, queue->hold.flow, rnbd_clt_choose_rtrs_queue(queue, index));
}

static int rnbd_clt_init_request(struct blk_mq_tag_set *set, struct request *rq,
				 unsigned int hctx_index, int numa_node)
{
	struct rnbd_clt_io *io = blk_mq_rq_to_pdu(rq);

	memset(io, 0, sizeof(*io));
	spin_lock_init(&io->lock);
	return 0;
}

static const struct blk_mq_ops rnbd_clt_mq_ops = {
	.queue_rq = rnbd_clt_queue_rq,
	.commit_rqs = rnbd_clt_commit_rqs,
	.complete = rnbd_clt_complete_rq,
	.timeout = rnbd_clt_timeout,
	.cleanup_rq = rnbd_clt_hwq_cleanup_rq,
	.poll = rnbd_clt_poll,
	.map_queues = rnbd_clt_map_queues,
	.init_hctx = rnbd_clt_init_hctx,
	.exit_hctx = rnbd_clt_hwq_exit,
	.init_request = rnbd_clt_init_request,
};

/*
 * The tags stand for permits, which one CPU can use as well as all of them together. So by
 * default the CPUs share them, although a task that waits for one is then woken from afar.
 */
static void rnbd_clt_size_tags(struct blk_mq_tag_set *set, u32 session_depth)
{
	u32 own = READ_ONCE(cpu_tags);

	set->queue_depth = max(session_depth / 2, min(session_depth, RNBD_CLT_TAGS_MIN));
	if (own)
		set->queue_depth = min(own, set->queue_depth);
	else
		set->flags |= BLK_MQ_F_TAG_HCTX_SHARED;
}

static int rnbd_clt_alloc_tags(struct rnbd_clt_queue *queue, u32 session_depth)
{
	struct blk_mq_tag_set *set = &queue->tag_set;

	set->ops = &rnbd_clt_mq_ops;
	set->driver_data = queue;
	set->nr_hw_queues = num_online_cpus() + queue->nr_poll_queues;
	set->nr_maps = queue->nr_poll_queues ? HCTX_MAX_TYPES : 1;
	set->cmd_size = sizeof(struct rnbd_clt_io);
	set->numa_node = NUMA_NO_NODE;
	/* The server's disk has a scheduler if it needs one. */
	set->flags = BLK_MQ_F_NO_SCHED_BY_DEFAULT;
	rnbd_clt_size_tags(set, session_depth);
	/*
	 * No interrupt belongs to a hardware queue, so its requests can complete after its
	 * CPU has gone offline. Without this flag, that CPU would wait for held requests.
	 */
	set->flags |= BLK_MQ_F_STACKING;
	return blk_mq_alloc_tag_set(set);
}

/* Makes a gendisk with the limits of the server's disk and of the transport. */
struct gendisk *rnbd_clt_queue_alloc_gendisk(struct rnbd_clt_queue *queue,
					     const struct rnbd_disk_info *info)
{
	struct queue_limits limits;
	struct rtrs_attrs attrs;
	struct gendisk *gd;
	int err;

	if (rtrs_clt_query(queue->transport->rtrs, &attrs))
		return ERR_PTR(-ECONNABORTED);
	err = rnbd_clt_alloc_tags(queue, attrs.queue_depth);
	if (err)
		return ERR_PTR(err);

	queue->has_write_cache = info->write_cache;
	limits = rnbd_clt_limits(info, &attrs);
	gd = blk_mq_alloc_disk(&queue->tag_set, &limits, queue);
	if (IS_ERR(gd))
		blk_mq_free_tag_set(&queue->tag_set);
	return gd;
}

void rnbd_clt_queue_put_gendisk(struct rnbd_clt_queue *queue, struct gendisk *gd)
{
	put_disk(gd);
	blk_mq_free_tag_set(&queue->tag_set);
}

/* Points the queue at a device that the server has opened, before its gate opens. */
void rnbd_clt_queue_set_device(struct rnbd_clt_queue *queue, const struct rnbd_disk_info *info)
{
	/* The block layer sends no flushes until it has been given the new limits. */
	bool needs_fua = info->write_cache && !queue->has_write_cache;

	WRITE_ONCE(queue->device_id, info->device_id);
	WRITE_ONCE(queue->write_flags, needs_fua ? RNBD_F_FUA : 0);
	WRITE_ONCE(queue->can_write_zeroes, info->max_write_zeroes_sectors);
	WRITE_ONCE(queue->counts_failures, info->has_claims);
}

/*
 * The block layer sends flushes from now on. It may have taken FUA off a write that is
 * still on its way here, so writes keep their flags until the next description.
 */
void rnbd_clt_queue_gain_cache(struct rnbd_clt_queue *queue)
{
	WRITE_ONCE(queue->has_write_cache, true);
}

int rnbd_clt_queue_init(struct rnbd_clt_queue *queue, struct rnbd_clt_transport *transport,
			const struct rnbd_map_options *opts, const struct rnbd_clt_queue_ops *ops)
{
	queue->transport = transport;
	queue->ops = ops;
	queue->io_timeout = opts->io_timeout;
	queue->nr_poll_queues = opts->nr_poll_queues;
	INIT_DELAYED_WORK(&queue->abort_work, rnbd_clt_abort_work);
	return rnbd_clt_hold_init(&queue->hold, transport->rtrs, opts->hold_time,
				  ops->hold_expired);
}

/*
 * Ends the queue's work items once it has no request left. The abort work goes
 * first, because each of its passes queues the hold's work.
 */
void rnbd_clt_queue_stop(struct rnbd_clt_queue *queue)
{
	cancel_delayed_work_sync(&queue->abort_work);
	rnbd_clt_hold_stop(&queue->hold);
}

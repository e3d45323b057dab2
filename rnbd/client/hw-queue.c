// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Giving requests back to blk-mq, and having it bring them again.
 *
 * By default a disk has fewer tags than its session has permits, so a task that submits too
 * much waits for a tag. Several disks together can still use up the permits. A request that
 * gets none stays with blk-mq, and its hardware queue waits for its turn in the transport.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "hw-queue.h"

/* How often a queue that waits for its turn is run, so that its requests can time out. */
#define RNBD_CLT_CHECK_WAITING	HZ
/* A wake-up is lost if it comes before blk-mq has listed the request, so another follows. */
#define RNBD_CLT_CHECK_WOKEN	2
#define RNBD_CLT_RETURN_WAIT	(5 * HZ)

struct workqueue_struct *rnbd_clt_io_wq;

static void rnbd_clt_hwq_wake(struct rtrs_permit_waiter *waiter)
{
	struct rnbd_clt_hwq *hwq = container_of(waiter, struct rnbd_clt_hwq, waiter);

	blk_mq_delay_run_hw_queue(hwq->hctx, 0);
	mod_delayed_work(rnbd_clt_io_wq, &hwq->check_work, RNBD_CLT_CHECK_WOKEN);
}

static void rnbd_clt_hwq_check(struct work_struct *work)
{
	struct rnbd_clt_hwq *hwq = container_of(work, struct rnbd_clt_hwq, check_work.work);

	if (!atomic_read(&hwq->nr_returned))
		return;
	blk_mq_run_hw_queue(hwq->hctx, true);
	queue_delayed_work(rnbd_clt_io_wq, &hwq->check_work, rtrs_clt_is_waiting(&hwq->waiter) ?
			   RNBD_CLT_CHECK_WAITING : RNBD_CLT_CHECK_WOKEN);
}

/* Returns the status with which a request that has no permit goes back to blk-mq. */
blk_status_t rnbd_clt_hwq_refuse(struct rnbd_clt_hwq *hwq)
{
	atomic_inc(&hwq->nr_returned);
	queue_delayed_work(rnbd_clt_io_wq, &hwq->check_work, RNBD_CLT_CHECK_WAITING);
	rtrs_clt_await_permit(&hwq->waiter);
	return BLK_STS_DEV_RESOURCE;
}

/* Has blk-mq bring a started request again. Any context. */
void rnbd_clt_hwq_requeue(struct request *rq)
{
	struct rnbd_clt_hwq *hwq = rq->mq_hctx->driver_data;
	struct request_queue *q = rq->q;

	atomic_inc(&hwq->nr_returned);
	/* The request may end, and the disk with it, before blk-mq has queued its work item. */
	percpu_ref_get(&q->q_usage_counter);
	blk_mq_requeue_request(rq, true);
	percpu_ref_put(&q->q_usage_counter);
}

/* A stacking driver such as dm-multipath frees a request that was refused, and never retries. */
void rnbd_clt_hwq_cleanup_rq(struct request *rq)
{
	struct rnbd_clt_hwq *hwq = rq->mq_hctx->driver_data;

	if (!(rq->rq_flags & RQF_DONTPREP))
		return;
	rq->rq_flags &= ~RQF_DONTPREP;
	atomic_dec(&hwq->nr_returned);
	rtrs_clt_wake_flow(hwq->waiter.flow);
}

/*
 * Sleeps until blk-mq has brought back all requests of a disk, which is not running. With an
 * IO scheduler they may be waiting for tags that stuck requests hold, so this can fail.
 */
int rnbd_clt_hwqs_await_returned(struct request_queue *q)
{
	unsigned long deadline = jiffies + RNBD_CLT_RETURN_WAIT;
	struct blk_mq_hw_ctx *hctx;
	struct rnbd_clt_hwq *hwq;
	unsigned long i;

	queue_for_each_hw_ctx(q, hctx, i) {
		hwq = hctx->driver_data;
		while (atomic_read(&hwq->nr_returned)) {
			if (fatal_signal_pending(current))
				return -EINTR;
			if (time_after(jiffies, deadline))
				return -ETIMEDOUT;
			schedule_timeout_killable(1);
		}
	}
	return 0;
}

int rnbd_clt_hwq_init(struct blk_mq_hw_ctx *hctx, struct rtrs_clt_flow *flow,
		      unsigned int rtrs_queue)
{
	struct rnbd_clt_hwq *hwq = kzalloc_node(sizeof(*hwq), GFP_KERNEL, hctx->numa_node);

	if (!hwq)
		return -ENOMEM;
	hwq->rtrs_queue = rtrs_queue;
	hwq->hctx = hctx;
	INIT_LIST_HEAD(&hwq->waiter.entry);
	hwq->waiter.flow = flow;
	hwq->waiter.wake = rnbd_clt_hwq_wake;
	INIT_DELAYED_WORK(&hwq->check_work, rnbd_clt_hwq_check);
	hctx->driver_data = hwq;
	return 0;
}

void rnbd_clt_hwq_exit(struct blk_mq_hw_ctx *hctx, unsigned int index)
{
	struct rnbd_clt_hwq *hwq = hctx->driver_data;

	cancel_delayed_work_sync(&hwq->check_work);
	/* The last request may have ended before the check had queued blk-mq's work item. */
	cancel_delayed_work_sync(&hctx->run_work);
	kfree_rcu(hwq, rcu);
}

int __init rnbd_clt_io_wq_create(void)
{
	rnbd_clt_io_wq = alloc_workqueue("rnbd_io", WQ_PERCPU | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	return rnbd_clt_io_wq ? 0 : -ENOMEM;
}

void rnbd_clt_io_wq_destroy(void)
{
	destroy_workqueue(rnbd_clt_io_wq);
}

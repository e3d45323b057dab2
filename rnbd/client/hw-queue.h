/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_HW_QUEUE_H
#define RNBD_CLT_HW_QUEUE_H

#include <linux/blk-mq.h>
#include <linux/workqueue.h>

#include "rtrs.h"

/**
 * struct rnbd_clt_hwq - the driver's part of a hardware queue
 * @rtrs_queue: the transport's queue that its requests are sent on
 * @nr_returned: its requests that the driver has seen, and given back to blk-mq
 * @waiter: its turn for a permit, which it keeps only while it has such a request
 * @hctx: blk-mq's part
 * @check_work: runs it again for as long as it has such requests
 * @rcu: delays the freeing, as a batch may be committed after its last request has ended
 */
struct rnbd_clt_hwq {
	unsigned int rtrs_queue;
	atomic_t nr_returned;
	struct rtrs_permit_waiter waiter;
	struct blk_mq_hw_ctx *hctx;
	struct delayed_work check_work;
	struct rcu_head rcu;
};

/* Runs the work that block requests depend on. None of it waits for the server. */
extern struct workqueue_struct *rnbd_clt_io_wq;

int rnbd_clt_io_wq_create(void);
void rnbd_clt_io_wq_destroy(void);

int rnbd_clt_hwq_init(struct blk_mq_hw_ctx *hctx, struct rtrs_clt_flow *flow,
		      unsigned int rtrs_queue);
void rnbd_clt_hwq_exit(struct blk_mq_hw_ctx *hctx, unsigned int index);
blk_status_t rnbd_clt_hwq_refuse(struct rnbd_clt_hwq *hwq);
void rnbd_clt_hwq_requeue(struct request *rq);
void rnbd_clt_hwq_cleanup_rq(struct request *rq);
int rnbd_clt_hwqs_await_returned(struct request_queue *q);

/* blk-mq has brought a request that was refused or requeued. */
static inline void rnbd_clt_hwq_note_retry(struct rnbd_clt_hwq *hwq)
{
	atomic_dec(&hwq->nr_returned);
}

#endif /* RNBD_CLT_HW_QUEUE_H */

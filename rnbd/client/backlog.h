/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_BACKLOG_H
#define RNBD_CLT_BACKLOG_H

#include <linux/blk-mq.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "transport.h"

/**
 * struct rnbd_clt_waiter - the part of a block request that lets it wait
 * @node: in its session's backlog, or among its disk's held requests
 * @rtrs_queue: the transport's queue that it is sent on
 * @cancel: if not 0, the errno that it is to fail with
 * @parked: @node is in one of those lists
 *
 * It is the first member of the driver's data in a request. Once the request has
 * started, the backlog's lock guards all but @rtrs_queue.
 */
struct rnbd_clt_waiter {
	struct list_head node;
	unsigned int rtrs_queue;
	int cancel;
	bool parked;
};

/* Takes over a request that has left the backlog, and the permit that is now its own. */
typedef void rnbd_clt_resend_fn(struct rnbd_clt_waiter *waiter, struct rtrs_permit *permit);

/**
 * struct rnbd_clt_backlog - those who wait for one of a session's permits
 * @requests: block requests that lack only a permit, oldest first
 * @nr_urgent: tasks that wait with a service request; they go before @requests
 * @transport: where the permits come from
 * @resend: sends a request whose turn has come
 * @lock: guards @requests. A request moves between here and its disk's held
 *	requests in one step, so it also guards each &struct rnbd_clt_hold of the
 *	session. Completions take it, from any context
 * @work: sends @requests as permits become free
 * @urgent_wait: where the tasks of @nr_urgent sleep
 */
struct rnbd_clt_backlog {
	struct list_head requests;
	atomic_t nr_urgent;
	struct rnbd_clt_transport *transport;
	rnbd_clt_resend_fn *resend;

	/* A request that need not wait reads the members above, and no others. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct delayed_work work;
	wait_queue_head_t urgent_wait;
};

/* Runs the work that block requests depend on. None of it waits for the server. */
extern struct workqueue_struct *rnbd_clt_io_wq;

int rnbd_clt_io_wq_create(void);
void rnbd_clt_io_wq_destroy(void);

void rnbd_clt_backlog_init(struct rnbd_clt_backlog *backlog, struct rnbd_clt_transport *transport,
			   rnbd_clt_resend_fn *resend);
void rnbd_clt_backlog_stop(struct rnbd_clt_backlog *backlog);
void rnbd_clt_backlog_add_locked(struct rnbd_clt_backlog *backlog, struct rnbd_clt_waiter *waiter);
void rnbd_clt_backlog_add(struct rnbd_clt_backlog *backlog, struct rnbd_clt_waiter *waiter);
void rnbd_clt_backlog_wake(struct rnbd_clt_backlog *backlog);

void rnbd_clt_backlog_urgent_begin(struct rnbd_clt_backlog *backlog);
struct rtrs_permit *rnbd_clt_backlog_urgent_wait(struct rnbd_clt_backlog *backlog,
						 enum rtrs_clt_con_type con_type);
void rnbd_clt_backlog_urgent_end(struct rnbd_clt_backlog *backlog);

void rnbd_clt_waiter_fail(struct rnbd_clt_waiter *waiter);
bool rnbd_clt_waiter_cancel(struct rnbd_clt_backlog *backlog, struct rnbd_clt_waiter *waiter,
			    int err);

/* Someone is waiting for a permit, and a new request must not overtake them. */
static inline bool rnbd_clt_backlog_busy(struct rnbd_clt_backlog *backlog)
{
	return !list_empty(&backlog->requests) || atomic_read(&backlog->nr_urgent);
}

/*
 * Returns a permit to the transport, and tells whoever waits for one. This needs
 * no barrier, because they also look again after RNBD_CLT_RETRY.
 */
static inline void rnbd_clt_put_permit(struct rnbd_clt_backlog *backlog, struct rtrs_permit *permit)
{
	rtrs_clt_put_permit(backlog->transport->rtrs, permit);
	if (unlikely(rnbd_clt_backlog_busy(backlog)))
		rnbd_clt_backlog_wake(backlog);
}

#endif /* RNBD_CLT_BACKLOG_H */

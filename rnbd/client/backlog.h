/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_BACKLOG_H
#define RNBD_CLT_BACKLOG_H

#include <linux/blk-mq.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "transport.h"

/**
 * struct rnbd_clt_waiter - the part of a block request that lets it wait
 * @node: in its disk's line, or among its disk's held requests
 * @rtrs_queue: the transport's queue that it is sent on
 * @cancel: if not 0, the errno that it is to fail with
 * @parked: @node is in one of those lists
 * @in_doubt: its last attempt may still be running on the server
 *
 * It is the first member of the driver's data in a request. Once the request has
 * started, the backlog's lock guards all but @rtrs_queue.
 */
struct rnbd_clt_waiter {
	struct list_head node;
	unsigned int rtrs_queue;
	int cancel;
	bool parked;
	bool in_doubt;
};

/**
 * struct rnbd_clt_line - one disk's part of the backlog
 * @flow: the transport's flow, which limits the disk's share of the permits
 * @requests: its block requests that lack only a permit, oldest first
 * @node: among the backlog's lines, from the first request until @requests is found empty
 */
struct rnbd_clt_line {
	struct rtrs_clt_flow *flow;
	struct list_head requests;
	struct list_head node;
};

/**
 * struct rnbd_clt_urgent - a task that waits for a permit for a service request
 * @node: in the backlog, until the task has @permit
 * @permit: what it has been given
 */
struct rnbd_clt_urgent {
	struct list_head node;
	struct rtrs_permit *permit;
};

/* Takes over a request that has left the backlog, and the permit that is now its own. */
typedef void rnbd_clt_resend_fn(struct rnbd_clt_waiter *waiter, struct rtrs_permit *permit);

/**
 * struct rnbd_clt_backlog - those who wait for one of a session's permits
 * @nr_waiting: how many lines and tasks wait
 * @transport: where the permits come from
 * @resend: sends a request whose turn has come
 * @lock: guards the lists here and in each line. A request moves between its line and
 *	its disk's held requests in one step, so it also guards each &struct
 *	rnbd_clt_hold of the session. Completions take it, from any context
 * @lines: the disks that have requests waiting, in the order of their turns
 * @urgent: tasks that wait with a service request; they go before @lines
 * @work: sends the requests of @lines as permits become free
 * @urgent_wait: where the tasks of @urgent sleep
 */
struct rnbd_clt_backlog {
	unsigned int nr_waiting;
	struct rnbd_clt_transport *transport;
	rnbd_clt_resend_fn *resend;

	/* A request that need not wait reads the members above, and no others. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct list_head lines;
	struct list_head urgent;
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
int rnbd_clt_line_open(struct rnbd_clt_backlog *backlog, struct rnbd_clt_line *line);
void rnbd_clt_line_close(struct rnbd_clt_backlog *backlog, struct rnbd_clt_line *line);
void rnbd_clt_backlog_add_locked(struct rnbd_clt_backlog *backlog, struct rnbd_clt_line *line,
				 struct rnbd_clt_waiter *waiter);
void rnbd_clt_backlog_add(struct rnbd_clt_backlog *backlog, struct rnbd_clt_line *line,
			  struct rnbd_clt_waiter *waiter);
void rnbd_clt_backlog_wake(struct rnbd_clt_backlog *backlog);

void rnbd_clt_backlog_urgent_begin(struct rnbd_clt_backlog *backlog,
				   struct rnbd_clt_urgent *urgent);
bool rnbd_clt_backlog_urgent_wait(struct rnbd_clt_backlog *backlog, struct rnbd_clt_urgent *urgent);
struct rtrs_permit *rnbd_clt_backlog_urgent_end(struct rnbd_clt_backlog *backlog,
						struct rnbd_clt_urgent *urgent);

void rnbd_clt_waiter_fail(struct rnbd_clt_waiter *waiter);
bool rnbd_clt_waiter_cancel(struct rnbd_clt_backlog *backlog, struct rnbd_clt_waiter *waiter,
			    int err);

/* Returns a permit for a new request, which must not overtake those of its disk that wait. */
static inline struct rtrs_permit *rnbd_clt_line_get_permit(struct rnbd_clt_backlog *backlog,
							   struct rnbd_clt_line *line,
							   unsigned int rtrs_queue)
{
	if (unlikely(!list_empty(&line->requests)))
		return NULL;
	return rtrs_clt_get_flow_permit(backlog->transport->rtrs, line->flow, rtrs_queue);
}

/*
 * Returns a permit to the transport, and tells whoever waits for one. This needs
 * no barrier, because they also look again after RNBD_CLT_RETRY.
 */
static inline void rnbd_clt_put_permit(struct rnbd_clt_backlog *backlog, struct rtrs_permit *permit)
{
	rtrs_clt_put_permit(backlog->transport->rtrs, permit);
	if (unlikely(READ_ONCE(backlog->nr_waiting)))
		rnbd_clt_backlog_wake(backlog);
}

#endif /* RNBD_CLT_BACKLOG_H */

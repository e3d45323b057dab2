// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Waiting for a permit.
 *
 * The disks of a session share its permits. Each disk is a flow of the transport, which
 * refuses it a permit when it has its share, so that some remain for the others. A block
 * request that gets none joins its disk's line, and a work item serves the lines in turn.
 * A task with a service request goes first, so that heavy IO cannot stall a map or a reopen.
 *
 * Nothing here uses RTRS_PERMIT_WAIT, which has no time limit (guarantee 8).
 */
#include "backlog.h"

/* A line that has been refused a permit is tried again after this many other requests. */
#define RNBD_CLT_RECALL_EVERY	8

struct workqueue_struct *rnbd_clt_io_wq;

static void rnbd_clt_backlog_enter(struct rnbd_clt_backlog *backlog, struct list_head *node,
				   struct list_head *list)
{
	lockdep_assert_held(&backlog->lock);
	list_add_tail(node, list);
	WRITE_ONCE(backlog->nr_waiting, backlog->nr_waiting + 1);
}

static void rnbd_clt_backlog_leave(struct rnbd_clt_backlog *backlog, struct list_head *node)
{
	lockdep_assert_held(&backlog->lock);
	if (list_empty(node))
		return;
	list_del_init(node);
	WRITE_ONCE(backlog->nr_waiting, backlog->nr_waiting - 1);
}

/* Even if this fails, rnbd_clt_line_close() may be called. */
int rnbd_clt_line_open(struct rnbd_clt_backlog *backlog, struct rnbd_clt_line *line)
{
	struct rtrs_clt_flow *flow = rtrs_clt_open_flow(backlog->transport->rtrs);

	INIT_LIST_HEAD(&line->requests);
	INIT_LIST_HEAD(&line->node);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	line->flow = flow;
	return 0;
}

/* The disk has no request left. */
void rnbd_clt_line_close(struct rnbd_clt_backlog *backlog, struct rnbd_clt_line *line)
{
	if (!line->flow)
		return;
	spin_lock_irq(&backlog->lock);
	rnbd_clt_backlog_leave(backlog, &line->node);
	spin_unlock_irq(&backlog->lock);
	rtrs_clt_close_flow(line->flow);
}

void rnbd_clt_backlog_add_locked(struct rnbd_clt_backlog *backlog, struct rnbd_clt_line *line,
				 struct rnbd_clt_waiter *waiter)
{
	lockdep_assert_held(&backlog->lock);
	if (list_empty(&line->requests))
		mod_delayed_work(rnbd_clt_io_wq, &backlog->work, 0);
	if (list_empty(&line->node))
		rnbd_clt_backlog_enter(backlog, &line->node, &backlog->lines);
	waiter->parked = true;
	list_add_tail(&waiter->node, &line->requests);
}

void rnbd_clt_backlog_add(struct rnbd_clt_backlog *backlog, struct rnbd_clt_line *line,
			  struct rnbd_clt_waiter *waiter)
{
	unsigned long flags;

	spin_lock_irqsave(&backlog->lock, flags);
	rnbd_clt_backlog_add_locked(backlog, line, waiter);
	spin_unlock_irqrestore(&backlog->lock, flags);
}

/* The tasks are handed their permits, so block requests need not stand back for them. */
static void rnbd_clt_backlog_serve_urgent(struct rnbd_clt_backlog *backlog)
{
	struct rnbd_clt_urgent *urgent, *next;
	struct rtrs_permit *permit;
	unsigned long flags;

	spin_lock_irqsave(&backlog->lock, flags);
	list_for_each_entry_safe(urgent, next, &backlog->urgent, node) {
		permit = rtrs_clt_get_permit(backlog->transport->rtrs, RTRS_ADMIN_CON,
					     RTRS_PERMIT_NOWAIT);
		if (!permit)
			break;
		rnbd_clt_backlog_leave(backlog, &urgent->node);
		WRITE_ONCE(urgent->permit, permit);
		wake_up_all(&backlog->urgent_wait);
	}
	spin_unlock_irqrestore(&backlog->lock, flags);
}

/* Tells those who wait that a permit may be free. */
void rnbd_clt_backlog_wake(struct rnbd_clt_backlog *backlog)
{
	if (!list_empty(&backlog->urgent))
		rnbd_clt_backlog_serve_urgent(backlog);
	if (READ_ONCE(backlog->nr_waiting))
		mod_delayed_work(rnbd_clt_io_wq, &backlog->work, 0);
}

/* Takes the line's oldest request, if there is a permit for it, and ends the line's turn. */
static struct rnbd_clt_waiter *rnbd_clt_line_take(struct rnbd_clt_backlog *backlog,
						  struct rnbd_clt_line *line,
						  struct rtrs_permit **permit)
{
	struct rnbd_clt_waiter *waiter = list_first_entry(&line->requests, typeof(*waiter), node);

	lockdep_assert_held(&backlog->lock);
	*permit = rtrs_clt_get_flow_permit(backlog->transport->rtrs, line->flow,
					   waiter->rtrs_queue);
	if (!*permit)
		return NULL;
	list_del(&waiter->node);
	waiter->parked = false;
	list_move_tail(&line->node, &backlog->lines);
	return waiter;
}

/*
 * Returns the next request that has a permit. A line that gets none moves to @refused.
 * When no other is left, those return to the backlog, and keep their turns.
 */
static struct rnbd_clt_waiter *rnbd_clt_backlog_next(struct rnbd_clt_backlog *backlog,
						     struct list_head *refused,
						     struct rtrs_permit **permit)
{
	struct rnbd_clt_waiter *waiter = NULL;
	struct rnbd_clt_line *line;

	spin_lock_irq(&backlog->lock);
	while (!waiter && (line = list_first_entry_or_null(&backlog->lines, typeof(*line), node))) {
		if (list_empty(&line->requests)) {
			rnbd_clt_backlog_leave(backlog, &line->node);
			continue;
		}
		waiter = rnbd_clt_line_take(backlog, line, permit);
		if (!waiter)
			list_move_tail(&line->node, refused);
	}
	if (!waiter && !list_empty(refused)) {
		list_splice_init(refused, &backlog->lines);
		/* The transport also frees permits by itself, and does not say so. */
		queue_delayed_work(rnbd_clt_io_wq, &backlog->work, RNBD_CLT_RETRY);
	}
	spin_unlock_irq(&backlog->lock);
	return waiter;
}

/* Lines that were refused get another turn, because a busy line could keep them waiting. */
static void rnbd_clt_backlog_recall(struct rnbd_clt_backlog *backlog, struct list_head *refused)
{
	spin_lock_irq(&backlog->lock);
	list_splice_init(refused, &backlog->lines);
	spin_unlock_irq(&backlog->lock);
}

static void rnbd_clt_backlog_work(struct work_struct *work)
{
	struct rnbd_clt_backlog *backlog = container_of(work, struct rnbd_clt_backlog, work.work);
	struct rtrs_clt_sess *rtrs = backlog->transport->rtrs;
	struct rnbd_clt_waiter *waiter;
	struct rtrs_permit *permit;
	unsigned int nr_sent = 0;
	LIST_HEAD(refused);
	int batch = -1;

	while ((waiter = rnbd_clt_backlog_next(backlog, &refused, &permit))) {
		if (++nr_sent % RNBD_CLT_RECALL_EVERY == 0)
			rnbd_clt_backlog_recall(backlog, &refused);
		/* Consecutive requests for one of the transport's queues share a doorbell. */
		if (batch >= 0 && batch != waiter->rtrs_queue)
			rtrs_clt_commit(rtrs, batch);
		batch = waiter->rtrs_queue;

		backlog->resend(waiter, permit);
		if (need_resched()) {
			rtrs_clt_commit(rtrs, batch);
			cond_resched();
		}
	}
	if (batch >= 0)
		rtrs_clt_commit(rtrs, batch);
}

/* Until rnbd_clt_backlog_urgent_end(), the caller is in line for a permit. */
void rnbd_clt_backlog_urgent_begin(struct rnbd_clt_backlog *backlog,
				   struct rnbd_clt_urgent *urgent)
{
	urgent->permit = NULL;
	spin_lock_irq(&backlog->lock);
	rnbd_clt_backlog_enter(backlog, &urgent->node, &backlog->urgent);
	spin_unlock_irq(&backlog->lock);
}

/* Waits for the permit, but only for a moment, so that the caller can give up in between. */
bool rnbd_clt_backlog_urgent_wait(struct rnbd_clt_backlog *backlog, struct rnbd_clt_urgent *urgent)
{
	rnbd_clt_backlog_serve_urgent(backlog);
	return wait_event_killable_timeout(backlog->urgent_wait, READ_ONCE(urgent->permit),
					   RNBD_CLT_RETRY) > 0;
}

/* Returns the permit that the caller has been given, or NULL. */
struct rtrs_permit *rnbd_clt_backlog_urgent_end(struct rnbd_clt_backlog *backlog,
						struct rnbd_clt_urgent *urgent)
{
	spin_lock_irq(&backlog->lock);
	rnbd_clt_backlog_leave(backlog, &urgent->node);
	spin_unlock_irq(&backlog->lock);
	return urgent->permit;
}

/* Ends a request that is in no list, and that the transport does not have. */
void rnbd_clt_waiter_fail(struct rnbd_clt_waiter *waiter)
{
	blk_mq_end_request(blk_mq_rq_from_pdu(waiter),
			   errno_to_blk_status(READ_ONCE(waiter->cancel) ?: -EIO));
}

/*
 * Marks a started request to fail with @err. If it is waiting, in its line or
 * among held requests, this ends it and returns true.
 */
bool rnbd_clt_waiter_cancel(struct rnbd_clt_backlog *backlog, struct rnbd_clt_waiter *waiter,
			    int err)
{
	unsigned long flags;
	bool parked;

	spin_lock_irqsave(&backlog->lock, flags);
	WRITE_ONCE(waiter->cancel, err);
	parked = waiter->parked;
	if (parked)
		list_del(&waiter->node);
	waiter->parked = false;
	spin_unlock_irqrestore(&backlog->lock, flags);
	if (parked)
		rnbd_clt_waiter_fail(waiter);
	return parked;
}

void rnbd_clt_backlog_init(struct rnbd_clt_backlog *backlog, struct rnbd_clt_transport *transport,
			   rnbd_clt_resend_fn *resend)
{
	backlog->transport = transport;
	backlog->resend = resend;
	INIT_LIST_HEAD(&backlog->lines);
	INIT_LIST_HEAD(&backlog->urgent);
	spin_lock_init(&backlog->lock);
	INIT_DELAYED_WORK(&backlog->work, rnbd_clt_backlog_work);
	init_waitqueue_head(&backlog->urgent_wait);
}

/* The session has no disk left, and so no request that could queue the work again. */
void rnbd_clt_backlog_stop(struct rnbd_clt_backlog *backlog)
{
	cancel_delayed_work_sync(&backlog->work);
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

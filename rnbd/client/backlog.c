// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Waiting for a permit.
 *
 * The disks of a session share its permits. When none is free, a block request
 * joins the session's backlog, and a work item sends it in its turn. A task with
 * a service request goes first, so that heavy IO cannot stall a map or a reopen.
 *
 * Nothing here uses RTRS_PERMIT_WAIT, which has no time limit (guarantee 8).
 */
#include "backlog.h"

struct workqueue_struct *rnbd_clt_io_wq;

void rnbd_clt_backlog_add_locked(struct rnbd_clt_backlog *backlog, struct rnbd_clt_waiter *waiter)
{
	lockdep_assert_held(&backlog->lock);
	if (list_empty(&backlog->requests))
		mod_delayed_work(rnbd_clt_io_wq, &backlog->work, 0);
	waiter->parked = true;
	list_add_tail(&waiter->node, &backlog->requests);
}

void rnbd_clt_backlog_add(struct rnbd_clt_backlog *backlog, struct rnbd_clt_waiter *waiter)
{
	unsigned long flags;

	spin_lock_irqsave(&backlog->lock, flags);
	rnbd_clt_backlog_add_locked(backlog, waiter);
	spin_unlock_irqrestore(&backlog->lock, flags);
}

/* Tells whoever is next in line that a permit may be free. */
void rnbd_clt_backlog_wake(struct rnbd_clt_backlog *backlog)
{
	if (atomic_read(&backlog->nr_urgent))
		wake_up_all(&backlog->urgent_wait);
	else if (!list_empty(&backlog->requests))
		mod_delayed_work(rnbd_clt_io_wq, &backlog->work, 0);
}

/* Takes the oldest request out of the backlog, if there is a permit for it. */
static struct rnbd_clt_waiter *rnbd_clt_backlog_next(struct rnbd_clt_backlog *backlog,
						     struct rtrs_permit **permit)
{
	struct rnbd_clt_waiter *waiter;

	*permit = NULL;
	spin_lock_irq(&backlog->lock);
	waiter = list_first_entry_or_null(&backlog->requests, struct rnbd_clt_waiter, node);
	if (waiter && !atomic_read(&backlog->nr_urgent))
		*permit = rtrs_clt_get_queue_permit(backlog->transport->rtrs, waiter->rtrs_queue,
						    RTRS_PERMIT_NOWAIT);
	if (*permit) {
		list_del(&waiter->node);
		waiter->parked = false;
	} else if (waiter) {
		/* The transport also frees permits by itself, and does not say so. */
		queue_delayed_work(rnbd_clt_io_wq, &backlog->work, RNBD_CLT_RETRY);
	}
	spin_unlock_irq(&backlog->lock);
	return *permit ? waiter : NULL;
}

static void rnbd_clt_backlog_work(struct work_struct *work)
{
	struct rnbd_clt_backlog *backlog = container_of(work, struct rnbd_clt_backlog, work.work);
	struct rtrs_clt_sess *rtrs = backlog->transport->rtrs;
	struct rnbd_clt_waiter *waiter;
	struct rtrs_permit *permit;
	int batch = -1;

	while ((waiter = rnbd_clt_backlog_next(backlog, &permit))) {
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

/* Until rnbd_clt_backlog_urgent_end(), block requests leave free permits to the caller. */
void rnbd_clt_backlog_urgent_begin(struct rnbd_clt_backlog *backlog)
{
	atomic_inc(&backlog->nr_urgent);
}

/* Waits for a permit, but only for a moment, so that the caller can give up in between. */
struct rtrs_permit *rnbd_clt_backlog_urgent_wait(struct rnbd_clt_backlog *backlog,
						 enum rtrs_clt_con_type con_type)
{
	struct rtrs_clt_sess *rtrs = backlog->transport->rtrs;
	struct rtrs_permit *permit = NULL;

	wait_event_killable_timeout(backlog->urgent_wait,
				    permit || (permit = rtrs_clt_get_permit(rtrs, con_type,
									    RTRS_PERMIT_NOWAIT)),
				    RNBD_CLT_RETRY);
	return permit;
}

void rnbd_clt_backlog_urgent_end(struct rnbd_clt_backlog *backlog)
{
	atomic_dec(&backlog->nr_urgent);
	rnbd_clt_backlog_wake(backlog);
}

/* Ends a request that is in no list, and that the transport does not have. */
void rnbd_clt_waiter_fail(struct rnbd_clt_waiter *waiter)
{
	blk_mq_end_request(blk_mq_rq_from_pdu(waiter),
			   errno_to_blk_status(READ_ONCE(waiter->cancel) ?: -EIO));
}

/*
 * Marks a started request to fail with @err. If it is waiting, in the backlog or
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
	INIT_LIST_HEAD(&backlog->requests);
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

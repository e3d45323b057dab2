// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Holding a disk's requests.
 *
 * A request is held during an outage, behind a write or its own last attempt while
 * that is in doubt, and for a moment after the transport has refused it. Only this
 * disk's requests in doubt count. When its wait is over, a request is requeued or
 * fails. It counts as started, so the block layer's timer runs for it.
 */
#include "hold.h"
#include "hw-queue.h"
#include "map-options.h"

static u64 rnbd_clt_hold_end(const struct rnbd_clt_hold *hold)
{
	return hold->holding_since + (u64)hold->hold_time * HZ;
}

static bool rnbd_clt_hold_expired(const struct rnbd_clt_hold *hold)
{
	return hold->gate == RNBD_CLT_HOLDING && hold->hold_time != RNBD_HOLD_FOREVER &&
	       time_after_eq64(get_jiffies_64(), rnbd_clt_hold_end(hold));
}

static enum rnbd_clt_io_state rnbd_clt_hold_io_state_locked(const struct rnbd_clt_hold *hold)
{
	lockdep_assert_held(&hold->lock);
	if (hold->running)
		return RNBD_CLT_RUNNING;
	if (hold->gate == RNBD_CLT_HOLDING && hold->drain == RNBD_CLT_DRAIN_NONE &&
	    !rnbd_clt_hold_expired(hold))
		return RNBD_CLT_HOLDING;
	return RNBD_CLT_FAILING;
}

/* Returns what would happen to a new request that overlaps nothing in doubt. */
enum rnbd_clt_io_state rnbd_clt_hold_io_state(struct rnbd_clt_hold *hold)
{
	enum rnbd_clt_io_state state;

	spin_lock_irq(&hold->lock);
	state = rnbd_clt_hold_io_state_locked(hold);
	spin_unlock_irq(&hold->lock);
	return state;
}

/* Applies a change of the gate, the drain or the hold time to new and held requests. */
static void rnbd_clt_hold_changed(struct rnbd_clt_hold *hold)
{
	lockdep_assert_held(&hold->lock);
	/* Publishes the disk's device id to rnbd_clt_hold_running(). */
	smp_store_release(&hold->running,
			  hold->gate == RNBD_CLT_RUNNING && hold->drain != RNBD_CLT_DRAIN_ABORT);
	mod_delayed_work(rnbd_clt_io_wq, &hold->work, 0);
	/* The requests that wait for a permit have to be held or failed too. */
	if (!hold->running && hold->flow)
		rtrs_clt_wake_flow(hold->flow);
}

/* The hold time starts when @gate becomes RNBD_CLT_HOLDING. Any context. */
void rnbd_clt_hold_set_gate(struct rnbd_clt_hold *hold, enum rnbd_clt_io_state gate)
{
	unsigned long flags;

	spin_lock_irqsave(&hold->lock, flags);
	if (gate == RNBD_CLT_HOLDING && hold->gate != gate) {
		hold->holding_since = get_jiffies_64();
		hold->expiry_raised = false;
	}
	hold->gate = gate;
	rnbd_clt_hold_changed(hold);
	spin_unlock_irqrestore(&hold->lock, flags);
}

void rnbd_clt_hold_set_drain(struct rnbd_clt_hold *hold, enum rnbd_clt_drain drain)
{
	spin_lock_irq(&hold->lock);
	WRITE_ONCE(hold->drain, max(hold->drain, drain));
	rnbd_clt_hold_changed(hold);
	spin_unlock_irq(&hold->lock);
}

/* The new time also applies to an outage that has already begun. */
void rnbd_clt_hold_set_time(struct rnbd_clt_hold *hold, int seconds)
{
	spin_lock_irq(&hold->lock);
	WRITE_ONCE(hold->hold_time, seconds);
	rnbd_clt_hold_changed(hold);
	spin_unlock_irq(&hold->lock);
}

/* Holds later writes to these sectors until the disk has settled. Any context. */
void rnbd_clt_hold_add_doubt(struct rnbd_clt_hold *hold, sector_t start, sector_t end)
{
	unsigned long flags;

	spin_lock_irqsave(&hold->lock, flags);
	rnbd_clt_doubts_add(&hold->doubts, start, end);
	spin_unlock_irqrestore(&hold->lock, flags);
}

static bool rnbd_clt_hold_settled(struct rnbd_clt_hold *hold)
{
	return rtrs_clt_flow_settled(hold->rtrs, hold->flow);
}

/* Could a late copy of an earlier write land on top of this request (guarantee 4)? */
static bool rnbd_clt_hold_overlaps_doubt(struct rnbd_clt_hold *hold, struct request *rq)
{
	lockdep_assert_held(&hold->lock);
	if (!rnbd_clt_hold_has_doubts(hold) || !op_is_write(req_op(rq)))
		return false;
	/* The lock keeps new ranges out, so the answer holds for all in the table. */
	if (rnbd_clt_hold_settled(hold))
		rnbd_clt_doubts_clear(&hold->doubts);
	return rnbd_clt_doubts_overlap(&hold->doubts, blk_rq_pos(rq),
				       blk_rq_pos(rq) + blk_rq_sectors(rq));
}

static enum rnbd_clt_io_state rnbd_clt_hold_verdict(struct rnbd_clt_hold *hold,
						    struct rnbd_clt_waiter *waiter)
{
	enum rnbd_clt_io_state state = rnbd_clt_hold_io_state_locked(hold);

	if (waiter->cancel)
		return RNBD_CLT_FAILING;
	if (state != RNBD_CLT_RUNNING)
		return state;
	/* A retry must not start while its earlier copy may be running (guarantee 3). */
	if (waiter->in_doubt && !rnbd_clt_hold_settled(hold))
		return RNBD_CLT_HOLDING;
	waiter->in_doubt = false;
	if (rnbd_clt_hold_overlaps_doubt(hold, blk_mq_rq_from_pdu(waiter)))
		return RNBD_CLT_HOLDING;
	return RNBD_CLT_RUNNING;
}

static void rnbd_clt_hold_add_locked(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter)
{
	lockdep_assert_held(&hold->lock);
	waiter->parked = true;
	list_add_tail(&waiter->node, &hold->held);
	queue_delayed_work(rnbd_clt_io_wq, &hold->work, RNBD_CLT_RETRY);
}

/* Keeps a request that the transport could not carry, to review it in a moment. */
void rnbd_clt_hold_add(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter)
{
	unsigned long flags;

	spin_lock_irqsave(&hold->lock, flags);
	rnbd_clt_hold_add_locked(hold, waiter);
	spin_unlock_irqrestore(&hold->lock, flags);
}

/* Ends a request that is in no list, and that the transport does not have. */
static void rnbd_clt_waiter_fail(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter)
{
	atomic_long_inc(&hold->errors);
	blk_mq_end_request(blk_mq_rq_from_pdu(waiter),
			   errno_to_blk_status(READ_ONCE(waiter->cancel) ?: -EIO));
}

/* Marks a started request to fail with @err. If it is held, this ends it and returns true. */
bool rnbd_clt_hold_cancel(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter, int err)
{
	unsigned long flags;
	bool parked;

	spin_lock_irqsave(&hold->lock, flags);
	WRITE_ONCE(waiter->cancel, err);
	parked = waiter->parked;
	if (parked)
		list_del(&waiter->node);
	waiter->parked = false;
	spin_unlock_irqrestore(&hold->lock, flags);
	if (parked)
		rnbd_clt_waiter_fail(hold, waiter);
	return parked;
}

/*
 * Returns true if the request may be sent before the caller's RCU read section
 * ends. Otherwise it has been held or failed, and is no longer the caller's.
 */
bool rnbd_clt_hold_review(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter)
{
	enum rnbd_clt_io_state verdict;
	unsigned long flags;

	spin_lock_irqsave(&hold->lock, flags);
	verdict = rnbd_clt_hold_verdict(hold, waiter);
	if (verdict == RNBD_CLT_HOLDING)
		rnbd_clt_hold_add_locked(hold, waiter);
	spin_unlock_irqrestore(&hold->lock, flags);
	if (verdict == RNBD_CLT_FAILING)
		rnbd_clt_waiter_fail(hold, waiter);
	return verdict == RNBD_CLT_RUNNING;
}

/* Requeues each held request whose wait is over, or moves it to @failed. */
static void rnbd_clt_hold_release(struct rnbd_clt_hold *hold, struct list_head *failed)
{
	struct rnbd_clt_waiter *waiter, *next;

	lockdep_assert_held(&hold->lock);
	list_for_each_entry_safe(waiter, next, &hold->held, node) {
		switch (rnbd_clt_hold_verdict(hold, waiter)) {
		case RNBD_CLT_RUNNING:
			waiter->parked = false;
			list_del(&waiter->node);
			rnbd_clt_hwq_requeue(blk_mq_rq_from_pdu(waiter));
			break;
		case RNBD_CLT_FAILING:
			waiter->parked = false;
			list_move_tail(&waiter->node, failed);
			break;
		case RNBD_CLT_HOLDING:
			break;
		}
	}
}

/* Nothing signals that the disk has settled, or that the hold time is over. */
static void rnbd_clt_hold_rearm(struct rnbd_clt_hold *hold)
{
	s64 left = rnbd_clt_hold_end(hold) - get_jiffies_64();

	lockdep_assert_held(&hold->lock);
	if (hold->running && !list_empty(&hold->held))
		queue_delayed_work(rnbd_clt_io_wq, &hold->work, RNBD_CLT_RETRY);
	else if (hold->gate == RNBD_CLT_HOLDING && hold->hold_time > 0 &&
		 (left > 0 || !list_empty(&hold->held)))
		/* Long timers are coarse, so approach the end in steps. */
		queue_delayed_work(rnbd_clt_io_wq, &hold->work, clamp_t(s64, left, 1, HZ));
}

static void rnbd_clt_hold_work(struct work_struct *work)
{
	struct rnbd_clt_hold *hold = container_of(work, struct rnbd_clt_hold, work.work);
	struct rnbd_clt_waiter *waiter, *next;
	LIST_HEAD(failed);
	bool just_expired;

	spin_lock_irq(&hold->lock);
	rnbd_clt_hold_release(hold, &failed);
	rnbd_clt_hold_rearm(hold);
	just_expired = hold->hold_time && rnbd_clt_hold_expired(hold) && !hold->expiry_raised;
	hold->expiry_raised |= just_expired;
	spin_unlock_irq(&hold->lock);

	if (just_expired)
		hold->expired(hold);
	list_for_each_entry_safe(waiter, next, &failed, node)
		rnbd_clt_waiter_fail(hold, waiter);
}

/* Even if this fails, rnbd_clt_hold_stop() may be called. */
int rnbd_clt_hold_init(struct rnbd_clt_hold *hold, struct rtrs_clt_sess *rtrs, int hold_time,
		       void (*expired)(struct rnbd_clt_hold *hold))
{
	struct rtrs_clt_flow *flow = rtrs_clt_open_flow(rtrs);

	spin_lock_init(&hold->lock);
	hold->rtrs = rtrs;
	hold->gate = RNBD_CLT_FAILING;
	hold->hold_time = hold_time;
	hold->expired = expired;
	INIT_LIST_HEAD(&hold->held);
	INIT_DELAYED_WORK(&hold->work, rnbd_clt_hold_work);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	hold->flow = flow;
	return 0;
}

/* The disk has no request left, and its gate will not change again. */
void rnbd_clt_hold_stop(struct rnbd_clt_hold *hold)
{
	cancel_delayed_work_sync(&hold->work);
	if (hold->flow)
		rtrs_clt_close_flow(hold->flow);
}

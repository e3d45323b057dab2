// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * How news reaches a link's worker. Any layer may raise an event, from any
 * context. That only sets a bit and queues the worker, so no layer has to call
 * into the ones above it, or wait for them.
 */
#include "events.h"
#include "module.h"

void rtrs_srv_events_init(struct rtrs_srv_events *events, work_func_t worker)
{
	rtrs_events_init(&events->set);
	init_waitqueue_head(&events->wait);
	INIT_DELAYED_WORK(&events->work, worker);
}

static void rtrs_srv_events_queue(struct rtrs_srv_events *events, enum rtrs_srv_event event)
{
	lockdep_assert_held(&events->set.lock);
	if (!events->closed && rtrs_events_add(&events->set, event))
		mod_delayed_work(rtrs_srv_link_wq, &events->work, 0);
}

void rtrs_srv_events_raise(struct rtrs_srv_events *events, enum rtrs_srv_event event)
{
	unsigned long flags;

	spin_lock_irqsave(&events->set.lock, flags);
	rtrs_srv_events_queue(events, event);
	spin_unlock_irqrestore(&events->set.lock, flags);
}

/*
 * Raises an event that ends the link. Only the first reason is kept, as later
 * failures are its consequences.
 */
void rtrs_srv_events_end(struct rtrs_srv_events *events, enum rtrs_srv_event event,
			 const struct rtrs_reason *reason)
{
	unsigned long flags;

	spin_lock_irqsave(&events->set.lock, flags);
	if (!events->ending) {
		events->reason = *reason;
		WRITE_ONCE(events->ending, true);
		wake_up(&events->wait);
	}
	rtrs_srv_events_queue(events, event);
	spin_unlock_irqrestore(&events->set.lock, flags);
}

/* @what has to be a constant string. */
void rtrs_srv_events_fail(struct rtrs_srv_events *events, int err, const char *what)
{
	struct rtrs_reason reason = { .what = what, .err = err };

	rtrs_srv_events_end(events, RTRS_SRV_EV_FAIL, &reason);
}

/* Takes the most urgent event. Returns false if none is pending. */
bool rtrs_srv_events_take(struct rtrs_srv_events *events, enum rtrs_srv_event *event)
{
	int taken;

	spin_lock_irq(&events->set.lock);
	taken = rtrs_events_take(&events->set);
	spin_unlock_irq(&events->set.lock);
	if (taken < 0)
		return false;
	*event = taken;
	return true;
}

/* Has the worker run again at @when, in jiffies, unless an event queues it sooner. */
void rtrs_srv_events_run_at(struct rtrs_srv_events *events, unsigned long when)
{
	queue_delayed_work(rtrs_srv_link_wq, &events->work, max_t(long, when - jiffies, 0));
}

/* Makes the worker's current run its last. Later events are dropped. */
void rtrs_srv_events_close(struct rtrs_srv_events *events)
{
	spin_lock_irq(&events->set.lock);
	events->closed = true;
	spin_unlock_irq(&events->set.lock);
	cancel_delayed_work(&events->work);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A path's events. Anyone may raise one, in any context, and the path's worker
 * takes them one by one. This is how news from a link reaches its path.
 *
 * A command is an event whose sender may wait for the outcome. The sender gets a
 * ticket, and the worker answers all the commands that it has taken at once.
 */
#include "events.h"
#include "work.h"

void rtrs_clt_events_init(struct rtrs_clt_events *events, work_func_t worker)
{
	rtrs_events_init(&events->set);
	INIT_WORK(&events->work, worker);
}

/* Waits for the worker. Nobody raises an event any more. */
void rtrs_clt_events_exit(struct rtrs_clt_events *events)
{
	cancel_work_sync(&events->work);
}

/* For a command, returns its ticket for rtrs_clt_command_done(). */
u32 rtrs_clt_event_raise(struct rtrs_clt_events *events, enum rtrs_clt_event event)
{
	unsigned long flags;
	u32 ticket;

	spin_lock_irqsave(&events->set.lock, flags);
	if (rtrs_clt_is_command(event)) {
		/* A command replaces a STOP or START that the worker has not yet taken. */
		rtrs_events_drop(&events->set, RTRS_CLT_EV_STOP);
		rtrs_events_drop(&events->set, RTRS_CLT_EV_START);
		WRITE_ONCE(events->commands_given, events->commands_given + 1);
	}
	rtrs_events_add(&events->set, event);
	queue_work(rtrs_clt_wq, &events->work);
	ticket = events->commands_given;
	spin_unlock_irqrestore(&events->set.lock, flags);
	return ticket;
}

/* Returns the most urgent event, or RTRS_CLT_EV_NONE. */
enum rtrs_clt_event rtrs_clt_event_take(struct rtrs_clt_events *events)
{
	int event;

	spin_lock_irq(&events->set.lock);
	event = rtrs_events_take(&events->set);
	if (event >= 0)
		events->commands_taken = events->commands_given;
	spin_unlock_irq(&events->set.lock);
	return event < 0 ? RTRS_CLT_EV_NONE : event;
}

/* Forgets an event whose source is gone, so that it is not taken for the next one's. */
void rtrs_clt_event_drop(struct rtrs_clt_events *events, enum rtrs_clt_event event)
{
	spin_lock_irq(&events->set.lock);
	rtrs_events_drop(&events->set, event);
	spin_unlock_irq(&events->set.lock);
}

/* Gives @result to the commands that the worker has taken. Returns false if there are none. */
bool rtrs_clt_commands_answer(struct rtrs_clt_events *events, int result)
{
	if (events->commands_done == events->commands_taken)
		return false;
	WRITE_ONCE(events->result, result);
	/* This publishes the result, and pairs with rtrs_clt_command_done(). */
	smp_store_release(&events->commands_done, events->commands_taken);
	return true;
}

bool rtrs_clt_command_done(const struct rtrs_clt_events *events, u32 ticket)
{
	/* This pairs with the release in rtrs_clt_commands_answer(). */
	return (s32)(smp_load_acquire(&events->commands_done) - ticket) >= 0;
}

bool rtrs_clt_commands_outstanding(const struct rtrs_clt_events *events)
{
	return !rtrs_clt_command_done(events, READ_ONCE(events->commands_given));
}

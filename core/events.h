/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The events that wait for a worker: a path's on the client, and a link's on the
 * server. An event is a small number, and the lowest is the most urgent. An event
 * that is raised twice before the worker takes it counts once.
 */
#ifndef RTRS_EVENTS_H
#define RTRS_EVENTS_H

#include <linux/bitops.h>
#include <linux/lockdep.h>
#include <linux/spinlock.h>

/**
 * struct rtrs_events - a set of pending events
 * @lock: guards @pending, and whatever the owner keeps in step with it
 * @pending: has a bit for each event that is raised and not yet taken
 */
struct rtrs_events {
	spinlock_t lock; /* taken with interrupts off */
	unsigned long pending;
};

static inline void rtrs_events_init(struct rtrs_events *events)
{
	spin_lock_init(&events->lock);
}

/* Returns false if the event was pending already. */
static inline bool rtrs_events_add(struct rtrs_events *events, unsigned int event)
{
	lockdep_assert_held(&events->lock);
	return !__test_and_set_bit(event, &events->pending);
}

static inline void rtrs_events_drop(struct rtrs_events *events, unsigned int event)
{
	lockdep_assert_held(&events->lock);
	__clear_bit(event, &events->pending);
}

/* Returns the most urgent event, or -1 if none is pending. */
static inline int rtrs_events_take(struct rtrs_events *events)
{
	int event = events->pending ? __ffs(events->pending) : -1;

	if (event >= 0)
		rtrs_events_drop(events, event);
	return event;
}

#endif /* RTRS_EVENTS_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The events that are pending for a link's worker.
 */
#ifndef RTRS_SRV_EVENTS_H
#define RTRS_SRV_EVENTS_H

#include <linux/wait.h>
#include <linux/workqueue.h>

#include "rtrs-pri.h"
#include "core/events.h"
#include "link-state.h"

struct rtrs_srv_events {
	/* The link has a @reason to end, and accepts nothing new. Read unlocked. */
	bool ending;
	/* The worker has run for the last time. */
	bool closed;
	/* Its lock also guards the flags above and @reason. */
	struct rtrs_events set;
	/* This is constant once @ending is set. */
	struct rtrs_reason reason;
	/* Woken when @ending is set, and when the service connection's sends retire. */
	wait_queue_head_t wait;
	struct delayed_work work;
};

/* These three may be called from any context. */
void rtrs_srv_events_raise(struct rtrs_srv_events *events, enum rtrs_srv_event event);
void rtrs_srv_events_end(struct rtrs_srv_events *events, enum rtrs_srv_event event,
			 const struct rtrs_reason *reason);
void rtrs_srv_events_fail(struct rtrs_srv_events *events, int err, const char *what);

/* These are for the worker. */
void rtrs_srv_events_init(struct rtrs_srv_events *events, work_func_t worker);
bool rtrs_srv_events_take(struct rtrs_srv_events *events, enum rtrs_srv_event *event);
void rtrs_srv_events_run_at(struct rtrs_srv_events *events, unsigned long when);
void rtrs_srv_events_close(struct rtrs_srv_events *events);

#endif /* RTRS_SRV_EVENTS_H */

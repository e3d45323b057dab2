/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_EVENTS_H
#define RTRS_CLT_EVENTS_H

#include <linux/workqueue.h>

#include "core/events.h"
#include "path-state.h"

/* The ticket of the first command that a path is given */
#define RTRS_CLT_FIRST_TICKET	1

/**
 * struct rtrs_clt_events - what waits for a path's worker
 * @set: the pending events; its lock also guards @commands_given and @commands_taken
 * @commands_given: counts the commands; a command's number is its ticket
 * @commands_taken: the worker has seen the commands up to this ticket
 * @commands_done: the worker has answered the commands up to this ticket
 * @result: its latest answer
 * @work: the worker
 */
struct rtrs_clt_events {
	struct rtrs_events set;
	u32 commands_given;
	u32 commands_taken;
	u32 commands_done;
	int result;
	struct work_struct work;
};

void rtrs_clt_events_init(struct rtrs_clt_events *events, work_func_t worker);
void rtrs_clt_events_exit(struct rtrs_clt_events *events);
u32 rtrs_clt_event_raise(struct rtrs_clt_events *events, enum rtrs_clt_event event);
enum rtrs_clt_event rtrs_clt_event_take(struct rtrs_clt_events *events);
void rtrs_clt_event_drop(struct rtrs_clt_events *events, enum rtrs_clt_event event);
bool rtrs_clt_commands_answer(struct rtrs_clt_events *events, int result);
bool rtrs_clt_commands_outstanding(const struct rtrs_clt_events *events);
bool rtrs_clt_command_done(const struct rtrs_clt_events *events, u32 ticket);

/* The result is valid once rtrs_clt_command_done() has returned true. */
static inline int rtrs_clt_command_result(const struct rtrs_clt_events *events)
{
	return READ_ONCE(events->result);
}

#endif /* RTRS_CLT_EVENTS_H */

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The state table of a link. It has no side effects, so that a unit test can
 * walk all of it; worker.c carries it out.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "link-state.h"

#define ON(event, next, action) \
	[RTRS_SRV_EV_##event] = { RTRS_SRV_##next, RTRS_SRV_DO_##action }

/* An event that a state does not list is ignored. */
static const struct rtrs_srv_move rtrs_srv_moves[RTRS_SRV_NR_STATES][RTRS_SRV_NR_EVENTS] = {
	[RTRS_SRV_GREETING] = {
		ON(JOIN,	GREETING,	ACCEPT),
		ON(MESSAGE,	GREETING,	READ_FIRST),
		ON(NEEDS_PROOF,	CHALLENGING,	CHALLENGE),
		ON(IDENTIFIED,	ADMITTING,	ADMIT),
		ON(TICK,	GREETING,	EXPIRE),
		ON(REFUSE,	REFUSING,	REFUSE),
		ON(FAIL,	DRAINING,	STOP),
	},
	[RTRS_SRV_CHALLENGING] = {
		ON(MESSAGE,	CHALLENGING,	READ_PROOF),
		ON(IDENTIFIED,	ADMITTING,	ADMIT),
		ON(TICK,	CHALLENGING,	EXPIRE),
		ON(REFUSE,	REFUSING,	REFUSE),
		ON(FAIL,	DRAINING,	STOP),
	},
	[RTRS_SRV_ADMITTING] = {
		ON(ADMITTED,	JOINING,	INVITE),
		ON(COMPLETE,	STARTING,	START),
		ON(TICK,	ADMITTING,	ADMIT),
		ON(REFUSE,	REFUSING,	REFUSE),
		ON(FAIL,	DRAINING,	STOP),
	},
	[RTRS_SRV_JOINING] = {
		ON(JOIN,	JOINING,	ACCEPT),
		ON(MESSAGE,	JOINING,	READ_START),
		ON(COMPLETE,	STARTING,	START),
		ON(TICK,	JOINING,	EXPIRE),
		ON(REFUSE,	REFUSING,	REFUSE),
		ON(FAIL,	DRAINING,	STOP),
	},
	[RTRS_SRV_STARTING] = {
		ON(STARTED,	CONNECTED,	ANNOUNCE),
		ON(REFUSE,	REFUSING,	REFUSE),
		ON(FAIL,	DRAINING,	STOP),
	},
	[RTRS_SRV_CONNECTED] = {
		ON(JOIN,	CONNECTED,	ACCEPT),
		ON(CON_LOST,	CONNECTED,	STOP_LOST),
		ON(SLOT_FREED,	CONNECTED,	UNPARK),
		ON(TICK,	CONNECTED,	WATCH),
		ON(FAIL,	DRAINING,	STOP),
	},
	[RTRS_SRV_REFUSING] = {
		ON(TICK,	REFUSING,	EXPIRE),
		ON(FAIL,	DRAINING,	STOP),
	},
	[RTRS_SRV_DRAINING] = {
		ON(SLOT_FREED,	DRAINING,	UNPARK),
		ON(NAME_WANTED,	DRAINING,	YIELD_NAME),
		ON(DRAINED,	CLOSED,		RELEASE),
	},
};

struct rtrs_srv_move rtrs_srv_link_next(enum rtrs_srv_state state, enum rtrs_srv_event event)
{
	struct rtrs_srv_move move = rtrs_srv_moves[state][event];

	if (move.action == RTRS_SRV_IGNORE)
		move.next = state;
	return move;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_srv_link_next);

/* Sysfs and the tracepoints show these names. */
const char *rtrs_srv_state_name(enum rtrs_srv_state state)
{
	static const char * const names[RTRS_SRV_NR_STATES] = {
		[RTRS_SRV_GREETING] = "greeting",
		[RTRS_SRV_CHALLENGING] = "challenging",
		[RTRS_SRV_ADMITTING] = "admitting",
		[RTRS_SRV_JOINING] = "joining",
		[RTRS_SRV_STARTING] = "starting",
		[RTRS_SRV_CONNECTED] = "connected",
		[RTRS_SRV_REFUSING] = "refusing",
		[RTRS_SRV_DRAINING] = "draining",
		[RTRS_SRV_CLOSED] = "closed",
	};

	return names[state];
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_srv_state_name);

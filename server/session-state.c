// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The state table of a session. It has no side effects, so that a unit test can
 * walk all of it; session.c carries it out.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "session-state.h"

#define DO(action)	RTRS_SRV_SESS_DO_##action
#define ON(event, next, actions) \
	[RTRS_SRV_SESS_EV_##event] = { RTRS_SRV_SESS_##next, actions }

/* An event that a state does not list is ignored. */
static const struct rtrs_srv_sess_move
rtrs_srv_sess_moves[RTRS_SRV_SESS_NR_STATES][RTRS_SRV_SESS_NR_EVENTS] = {
	[RTRS_SRV_SESS_NEW] = {
		ON(PUBLISHED,	OPENING, 0),
		ON(EMPTY,	CLOSING, DO(RELEASE) | DO(WAKE)),
	},
	[RTRS_SRV_SESS_OPENING] = {
		ON(ACCEPTED,	OPEN,	 DO(WAKE)),
		ON(EMPTY,	CLOSING, DO(UNPUBLISH) | DO(RELEASE) | DO(WAKE)),
	},
	[RTRS_SRV_SESS_OPEN] = {
		ON(JOIN,	OPEN,	 DO(ADMIT)),
		ON(SUPERSEDE,	SUPERSEDED, DO(SUPERSEDE) | DO(UNPUBLISH) | DO(WAKE)),
		ON(EMPTY,	CLOSING, DO(DISCONNECT) | DO(UNPUBLISH) | DO(RELEASE) | DO(WAKE)),
	},
	[RTRS_SRV_SESS_SUPERSEDED] = {
		ON(EMPTY,	CLOSING, DO(DISCONNECT) | DO(RELEASE) | DO(WAKE)),
	},
};

struct rtrs_srv_sess_move rtrs_srv_sess_next(enum rtrs_srv_sess_state state,
					     enum rtrs_srv_sess_event event)
{
	struct rtrs_srv_sess_move move = rtrs_srv_sess_moves[state][event];

	/* No move leads to NEW, so that value marks the entries that are not listed. */
	if (move.next == RTRS_SRV_SESS_NEW)
		move.next = state;
	return move;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_srv_sess_next);

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The states of a session and the moves between them. Nothing here has a side
 * effect: session.c carries out what is decided.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "session-state.h"

#define SHUT_DOWN(next)	{ (next), RTRS_CLT_SESS_DO_STOP_PATHS }

static const struct rtrs_clt_sess_move
rtrs_clt_sess_moves[RTRS_CLT_SESS_NR_STATES][RTRS_CLT_SESS_NR_EVENTS] = {
	[RTRS_CLT_SESS_CONNECTING] = {
		[RTRS_CLT_SESS_EV_LINK_UP] = { RTRS_CLT_SESS_OPENING, RTRS_CLT_SESS_DO_SERVE },
		[RTRS_CLT_SESS_EV_SHUT_DOWN] = SHUT_DOWN(RTRS_CLT_SESS_CLOSED),
	},
	/* No request has been made yet, so a lost link leaves nothing to wait for. */
	[RTRS_CLT_SESS_OPENING] = {
		[RTRS_CLT_SESS_EV_LAST_LINK_DOWN] = { RTRS_CLT_SESS_CONNECTING, 0 },
		[RTRS_CLT_SESS_EV_OPENED] = { RTRS_CLT_SESS_ONLINE, 0 },
		[RTRS_CLT_SESS_EV_SHUT_DOWN] = SHUT_DOWN(RTRS_CLT_SESS_CLOSED),
	},
	[RTRS_CLT_SESS_ONLINE] = {
		[RTRS_CLT_SESS_EV_LAST_LINK_DOWN] = { RTRS_CLT_SESS_DRAINING, 0 },
		[RTRS_CLT_SESS_EV_SHUT_DOWN] = SHUT_DOWN(RTRS_CLT_SESS_STOPPING),
	},
	[RTRS_CLT_SESS_DRAINING] = {
		[RTRS_CLT_SESS_EV_DRAINED] = { RTRS_CLT_SESS_OFFLINE, RTRS_CLT_SESS_DO_TELL_DOWN },
		[RTRS_CLT_SESS_EV_SHUT_DOWN] = SHUT_DOWN(RTRS_CLT_SESS_CLOSING),
	},
	[RTRS_CLT_SESS_OFFLINE] = {
		[RTRS_CLT_SESS_EV_RECOVERED] = {
			RTRS_CLT_SESS_ONLINE, RTRS_CLT_SESS_DO_SERVE | RTRS_CLT_SESS_DO_TELL_UP
		},
		[RTRS_CLT_SESS_EV_SHUT_DOWN] = SHUT_DOWN(RTRS_CLT_SESS_CLOSED),
	},
	[RTRS_CLT_SESS_STOPPING] = {
		[RTRS_CLT_SESS_EV_LAST_LINK_DOWN] = { RTRS_CLT_SESS_CLOSING, 0 },
	},
	[RTRS_CLT_SESS_CLOSING] = {
		[RTRS_CLT_SESS_EV_DRAINED] = { RTRS_CLT_SESS_CLOSED, RTRS_CLT_SESS_DO_TELL_DOWN },
	},
};

struct rtrs_clt_sess_move rtrs_clt_sess_decide(enum rtrs_clt_sess_state state,
					       enum rtrs_clt_sess_event event)
{
	return rtrs_clt_sess_moves[state][event];
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_clt_sess_decide);

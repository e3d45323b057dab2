// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The moves between a session's states. session.c carries out what is decided here.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "session-state.h"

static const struct rnbd_clt_sess_move
rnbd_clt_sess_moves[RNBD_CLT_SESS_NR_STATES][RNBD_CLT_SESS_NR_EVENTS] = {
	/* The transport raises events even before it has returned its handle. */
	[RNBD_CLT_SESS_OPENING] = {
		[RNBD_CLT_SESS_EV_OPENED] = { RNBD_CLT_SESS_CONNECTED },
		[RNBD_CLT_SESS_EV_DISCONNECTED] = { RNBD_CLT_SESS_OPENING_OFFLINE },
	},
	[RNBD_CLT_SESS_OPENING_OFFLINE] = {
		[RNBD_CLT_SESS_EV_OPENED] = { RNBD_CLT_SESS_OFFLINE },
		[RNBD_CLT_SESS_EV_RECONNECTED] = { RNBD_CLT_SESS_OPENING },
	},
	[RNBD_CLT_SESS_CONNECTED] = {
		[RNBD_CLT_SESS_EV_NEGOTIATED] = { RNBD_CLT_SESS_READY },
		[RNBD_CLT_SESS_EV_DISCONNECTED] = { RNBD_CLT_SESS_OFFLINE,
						    RNBD_CLT_SESS_DO_END_EPOCH },
		[RNBD_CLT_SESS_EV_UNUSED] = { RNBD_CLT_SESS_CLOSING },
	},
	[RNBD_CLT_SESS_READY] = {
		[RNBD_CLT_SESS_EV_DISCONNECTED] = { RNBD_CLT_SESS_OFFLINE,
						    RNBD_CLT_SESS_DO_END_EPOCH },
		[RNBD_CLT_SESS_EV_UNUSED] = { RNBD_CLT_SESS_CLOSING },
	},
	[RNBD_CLT_SESS_OFFLINE] = {
		[RNBD_CLT_SESS_EV_RECONNECTED] = { RNBD_CLT_SESS_CONNECTED,
						   RNBD_CLT_SESS_DO_REOPEN },
		[RNBD_CLT_SESS_EV_UNUSED] = { RNBD_CLT_SESS_CLOSING },
	},
};

struct rnbd_clt_sess_move rnbd_clt_sess_decide(enum rnbd_clt_sess_state state,
					       enum rnbd_clt_sess_event event)
{
	return rnbd_clt_sess_moves[state][event];
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_clt_sess_decide);

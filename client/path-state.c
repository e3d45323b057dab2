// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The states of a path, the moves between them, and the pause before a new
 * attempt. Nothing here has a side effect: path.c carries out what is decided.
 */
#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/minmax.h>

#include "path-state.h"

#define DO_ATTEMPT	(RTRS_CLT_DO_OPEN | RTRS_CLT_DO_STEP)

#define COMMANDS								\
	[RTRS_CLT_EV_REMOVE] = { RTRS_CLT_REMOVED, RTRS_CLT_DO_CLOSE | RTRS_CLT_DO_REST }, \
	[RTRS_CLT_EV_STOP] = { RTRS_CLT_DOWN, RTRS_CLT_DO_CLOSE | RTRS_CLT_DO_REST }, \
	[RTRS_CLT_EV_START] = { RTRS_CLT_RESOLVING, RTRS_CLT_DO_CLOSE | DO_ATTEMPT }

#define RETRY		{ RTRS_CLT_WAITING, RTRS_CLT_DO_CLOSE | RTRS_CLT_DO_PAUSE }

#define STEP(state, successor, actions) {					\
	COMMANDS,								\
	[RTRS_CLT_EV_FAILED] = RETRY,						\
	[RTRS_CLT_EV_TIMEOUT] = RETRY,						\
	[RTRS_CLT_EV_PROGRESS] = { (state), RTRS_CLT_DO_STEP },			\
	[RTRS_CLT_EV_DONE] = { (successor), (actions) },			\
}

static const struct rtrs_clt_move rtrs_clt_path_moves[RTRS_CLT_NR_STATES][RTRS_CLT_NR_EVENTS] = {
	[RTRS_CLT_DOWN] = { COMMANDS },
	[RTRS_CLT_WAITING] = {
		COMMANDS,
		[RTRS_CLT_EV_TIMEOUT] = { RTRS_CLT_RESOLVING, DO_ATTEMPT },
		[RTRS_CLT_EV_KICK] = { RTRS_CLT_RESOLVING, DO_ATTEMPT },
		[RTRS_CLT_EV_GIVE_UP] = { RTRS_CLT_DOWN, 0 },
	},
	[RTRS_CLT_RESOLVING] = STEP(RTRS_CLT_RESOLVING, RTRS_CLT_CONNECTING, RTRS_CLT_DO_STEP),
	[RTRS_CLT_CONNECTING] = STEP(RTRS_CLT_CONNECTING, RTRS_CLT_ADMITTING, RTRS_CLT_DO_STEP),
	[RTRS_CLT_ADMITTING] = STEP(RTRS_CLT_ADMITTING, RTRS_CLT_JOINING, RTRS_CLT_DO_STEP),
	[RTRS_CLT_JOINING] = STEP(RTRS_CLT_JOINING, RTRS_CLT_STARTING, RTRS_CLT_DO_STEP),
	[RTRS_CLT_STARTING] = STEP(RTRS_CLT_STARTING, RTRS_CLT_CONNECTED, RTRS_CLT_DO_ANNOUNCE),
	[RTRS_CLT_CONNECTED] = {
		COMMANDS,
		[RTRS_CLT_EV_FAILED] = RETRY,
		[RTRS_CLT_EV_TIMEOUT] = { RTRS_CLT_CONNECTED, RTRS_CLT_DO_REPLACE },
		[RTRS_CLT_EV_PROGRESS] = { RTRS_CLT_CONNECTED, RTRS_CLT_DO_REPLACE },
	},
};

struct rtrs_clt_move rtrs_clt_path_decide(enum rtrs_clt_state state, enum rtrs_clt_event event)
{
	return rtrs_clt_path_moves[state][event];
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_clt_path_decide);

const char *rtrs_clt_state_name(enum rtrs_clt_state state)
{
	static const char * const names[RTRS_CLT_NR_STATES] = {
		[RTRS_CLT_DOWN] = "down",
		[RTRS_CLT_WAITING] = "waiting",
		[RTRS_CLT_RESOLVING] = "resolving",
		[RTRS_CLT_CONNECTING] = "connecting",
		[RTRS_CLT_ADMITTING] = "admitting",
		[RTRS_CLT_JOINING] = "joining",
		[RTRS_CLT_STARTING] = "starting",
		[RTRS_CLT_CONNECTED] = "connected",
		[RTRS_CLT_REMOVED] = "removed",
	};

	return names[state];
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_clt_state_name);

/*
 * Returns the pause after @failures attempts in a row. It lies between a half and
 * the whole of a time that doubles up to @cap_ms. The @spent_ms that the last
 * attempt took count as part of the pause, but leave at least an eighth of it.
 */
u32 rtrs_clt_backoff_ms(u32 failures, u32 cap_ms, u32 spent_ms, u32 random)
{
	u32 limit = min_t(u32, RTRS_FIRST_BACKOFF_MS << min(failures, 16U), cap_ms);
	u32 pause = limit - random % (limit / 2 + 1);

	return max(pause - min(pause, spent_ms), pause / 8);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_clt_backoff_ms);

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The states of a client's path, the moves between them, and the pause before
 * a new attempt. rtrs-clt-cm.c carries out what is decided here.
 */
#ifndef RTRS_CLT_STATE_H
#define RTRS_CLT_STATE_H

#include <linux/bits.h>
#include <linux/minmax.h>
#include <linux/types.h>

enum rtrs_clt_state {
	/* Not a state: as the target of a move, the event is ignored. */
	RTRS_CLT_IGNORE,
	RTRS_CLT_DOWN,
	RTRS_CLT_WAITING,
	RTRS_CLT_RESOLVING,
	RTRS_CLT_CONNECTING,
	RTRS_CLT_ADMITTING,
	RTRS_CLT_JOINING,
	RTRS_CLT_STARTING,
	RTRS_CLT_CONNECTED,
	RTRS_CLT_REMOVED,
	RTRS_CLT_NR_STATES,
};

/* Pending events are handled in this order. */
enum rtrs_clt_event {
	/* Commands */
	RTRS_CLT_EV_REMOVE,
	RTRS_CLT_EV_STOP,
	RTRS_CLT_EV_START,
	/* From the connections, the path's timer and the local ports */
	RTRS_CLT_EV_FAILED,
	RTRS_CLT_EV_TIMEOUT,
	RTRS_CLT_EV_KICK,
	RTRS_CLT_EV_PROGRESS,
	/* Results of the worker's own actions */
	RTRS_CLT_EV_DONE,
	RTRS_CLT_EV_GIVE_UP,
	RTRS_CLT_NR_EVENTS,
	RTRS_CLT_EV_NONE = RTRS_CLT_NR_EVENTS,
};

/* A move's actions, in the order in which they are taken */
#define RTRS_CLT_DO_CLOSE	BIT(0)	/* end the channel, if there is one */
#define RTRS_CLT_DO_OPEN	BIT(1)	/* create a channel */
#define RTRS_CLT_DO_ARM		BIT(2)	/* start the new state's time limit */
#define RTRS_CLT_DO_STEP	BIT(3)	/* advance the state's part of the set-up */
#define RTRS_CLT_DO_PAUSE	BIT(4)	/* schedule the next attempt, or give up */
#define RTRS_CLT_DO_ANNOUNCE	BIT(5)	/* the path is up */
#define RTRS_CLT_DO_REST	BIT(6)	/* nothing more happens unasked */

#define RTRS_CLT_DO_ATTEMPT	(RTRS_CLT_DO_OPEN | RTRS_CLT_DO_ARM | RTRS_CLT_DO_STEP)

struct rtrs_clt_move {
	u8 next;
	u8 actions;
};

#define RTRS_CLT_COMMANDS							\
	[RTRS_CLT_EV_REMOVE] = { RTRS_CLT_REMOVED, RTRS_CLT_DO_CLOSE | RTRS_CLT_DO_REST }, \
	[RTRS_CLT_EV_STOP] = { RTRS_CLT_DOWN, RTRS_CLT_DO_CLOSE | RTRS_CLT_DO_REST }, \
	[RTRS_CLT_EV_START] = { RTRS_CLT_RESOLVING, RTRS_CLT_DO_CLOSE | RTRS_CLT_DO_ATTEMPT }

#define RTRS_CLT_RETRY		{ RTRS_CLT_WAITING, RTRS_CLT_DO_CLOSE | RTRS_CLT_DO_PAUSE }

#define RTRS_CLT_SET_UP(state, successor, actions) {				\
	RTRS_CLT_COMMANDS,							\
	[RTRS_CLT_EV_FAILED] = RTRS_CLT_RETRY,					\
	[RTRS_CLT_EV_TIMEOUT] = RTRS_CLT_RETRY,					\
	[RTRS_CLT_EV_PROGRESS] = { (state), RTRS_CLT_DO_STEP },			\
	[RTRS_CLT_EV_DONE] = { (successor), (actions) },			\
}

static inline struct rtrs_clt_move rtrs_clt_decide(enum rtrs_clt_state state,
						   enum rtrs_clt_event event)
{
	enum { GO_ON = RTRS_CLT_DO_ARM | RTRS_CLT_DO_STEP };
	static const struct rtrs_clt_move moves[RTRS_CLT_NR_STATES][RTRS_CLT_NR_EVENTS] = {
		[RTRS_CLT_DOWN] = { RTRS_CLT_COMMANDS },
		[RTRS_CLT_WAITING] = {
			RTRS_CLT_COMMANDS,
			[RTRS_CLT_EV_TIMEOUT] = { RTRS_CLT_RESOLVING, RTRS_CLT_DO_ATTEMPT },
			[RTRS_CLT_EV_KICK] = { RTRS_CLT_RESOLVING, RTRS_CLT_DO_ATTEMPT },
			[RTRS_CLT_EV_GIVE_UP] = { RTRS_CLT_DOWN, 0 },
		},
		[RTRS_CLT_RESOLVING] =
			RTRS_CLT_SET_UP(RTRS_CLT_RESOLVING, RTRS_CLT_CONNECTING, GO_ON),
		[RTRS_CLT_CONNECTING] =
			RTRS_CLT_SET_UP(RTRS_CLT_CONNECTING, RTRS_CLT_ADMITTING, GO_ON),
		[RTRS_CLT_ADMITTING] =
			RTRS_CLT_SET_UP(RTRS_CLT_ADMITTING, RTRS_CLT_JOINING, GO_ON),
		[RTRS_CLT_JOINING] =
			RTRS_CLT_SET_UP(RTRS_CLT_JOINING, RTRS_CLT_STARTING, GO_ON),
		[RTRS_CLT_STARTING] =
			RTRS_CLT_SET_UP(RTRS_CLT_STARTING, RTRS_CLT_CONNECTED,
					RTRS_CLT_DO_ANNOUNCE),
		[RTRS_CLT_CONNECTED] = {
			RTRS_CLT_COMMANDS,
			[RTRS_CLT_EV_FAILED] = RTRS_CLT_RETRY,
		},
	};

	return moves[state][event];
}

static inline const char *rtrs_clt_state_name(enum rtrs_clt_state state)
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

#define RTRS_FIRST_BACKOFF_MS	100

/*
 * The pause after @failures attempts in a row: between a half and the whole of
 * a time that doubles up to @cap_ms. An attempt that was itself a wait of
 * @spent_ms stands in for most of it.
 */
static inline u32 rtrs_backoff_ms(u32 failures, u32 cap_ms, u32 spent_ms, u32 random)
{
	u32 limit = min_t(u32, RTRS_FIRST_BACKOFF_MS << min(failures, 16U), cap_ms);
	u32 pause = limit - random % (limit / 2 + 1);

	return max(pause - min(pause, spent_ms), pause / 8);
}

#endif /* RTRS_CLT_STATE_H */

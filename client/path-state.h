/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_PATH_STATE_H
#define RTRS_CLT_PATH_STATE_H

#include <linux/bits.h>
#include <linux/types.h>

/* Tracepoints show these numbers. */
enum rtrs_clt_state {
	/* This is not a state. As the target of a move, it means that the event is ignored. */
	RTRS_CLT_IGNORE,
	/* The path has no link, and stays so until it is told to start. */
	RTRS_CLT_DOWN,
	/* The path pauses before its next attempt. */
	RTRS_CLT_WAITING,
	/* These five are the steps of the handshake; see handshake.c. */
	RTRS_CLT_RESOLVING,
	RTRS_CLT_CONNECTING,
	RTRS_CLT_ADMITTING,
	RTRS_CLT_JOINING,
	RTRS_CLT_STARTING,
	/* The path's link is up. */
	RTRS_CLT_CONNECTED,
	RTRS_CLT_REMOVED,
	RTRS_CLT_NR_STATES,
};

/* Pending events are handled in this order. */
enum rtrs_clt_event {
	/* These three are commands, from the session or its user. */
	RTRS_CLT_EV_REMOVE,
	RTRS_CLT_EV_STOP,
	RTRS_CLT_EV_START,
	/* The link has failed. */
	RTRS_CLT_EV_FAILED,
	/* Something has happened that the handshake or a replacement may be waiting for. */
	RTRS_CLT_EV_PROGRESS,
	/* The path's timer has fired. */
	RTRS_CLT_EV_TIMEOUT,
	/* A local port or address has appeared, so an attempt may succeed. */
	RTRS_CLT_EV_KICK,
	/* The worker has finished a step of the handshake. */
	RTRS_CLT_EV_DONE,
	/* The worker has found that no more attempts are allowed. */
	RTRS_CLT_EV_GIVE_UP,
	RTRS_CLT_NR_EVENTS,
	RTRS_CLT_EV_NONE = RTRS_CLT_NR_EVENTS,
};

/* A move's actions are taken in this order. */
#define RTRS_CLT_DO_CLOSE	BIT(0)	/* end the link, if there is one */
#define RTRS_CLT_DO_OPEN	BIT(1)	/* create a link */
#define RTRS_CLT_DO_STEP	BIT(2)	/* advance the handshake, and restart its time limit */
#define RTRS_CLT_DO_PAUSE	BIT(3)	/* schedule the next attempt, or give up */
#define RTRS_CLT_DO_ANNOUNCE	BIT(4)	/* report that the path is up */
#define RTRS_CLT_DO_REST	BIT(5)	/* report that the path stays down */
#define RTRS_CLT_DO_REPLACE	BIT(6)	/* advance the replacement of failed connections */

struct rtrs_clt_move {
	u8 next;
	u8 actions;
};

#define RTRS_FIRST_BACKOFF_MS	100

struct rtrs_clt_move rtrs_clt_path_decide(enum rtrs_clt_state state, enum rtrs_clt_event event);
const char *rtrs_clt_state_name(enum rtrs_clt_state state);
u32 rtrs_clt_backoff_ms(u32 failures, u32 cap_ms, u32 spent_ms, u32 random);

static inline bool rtrs_clt_is_command(enum rtrs_clt_event event)
{
	return event <= RTRS_CLT_EV_START;
}

#endif /* RTRS_CLT_PATH_STATE_H */

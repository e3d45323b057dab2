/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The states of a server path and the moves between them. The table is pure,
 * so that a unit test can walk all of it; rtrs-srv-path.c carries it out.
 */
#ifndef RTRS_SRV_STATE_H
#define RTRS_SRV_STATE_H

#include <linux/types.h>

/**
 * enum rtrs_srv_state - where a path is in its life; it only moves forward
 * @RTRS_SRV_GREETING: waits for HELLO, or for all connections and the info
 *	request of protocol 2.0
 * @RTRS_SRV_CHALLENGING: waits for PROOF
 * @RTRS_SRV_ADMITTING: waits for its session's name, or for its siblings
 * @RTRS_SRV_JOINING: waits for the other connections and START
 * @RTRS_SRV_STARTING: is being given its buffers
 * @RTRS_SRV_CONNECTED: carries requests
 * @RTRS_SRV_REFUSING: gives the client time to read a refusal
 * @RTRS_SRV_DRAINING: is disconnected, and waits for the consumer's answers
 * @RTRS_SRV_CLOSED: holds nothing any more
 * @RTRS_SRV_NR_STATES: how many there are
 */
enum rtrs_srv_state {
	RTRS_SRV_GREETING,
	RTRS_SRV_CHALLENGING,
	RTRS_SRV_ADMITTING,
	RTRS_SRV_JOINING,
	RTRS_SRV_STARTING,
	RTRS_SRV_CONNECTED,
	RTRS_SRV_REFUSING,
	RTRS_SRV_DRAINING,
	RTRS_SRV_CLOSED,
	RTRS_SRV_NR_STATES,
};

/* Of several pending events, the one listed first is taken first. */
enum rtrs_srv_event {
	RTRS_SRV_EV_FAIL,
	RTRS_SRV_EV_DRAINED,
	/* The outcomes of actions. */
	RTRS_SRV_EV_REFUSE,
	RTRS_SRV_EV_NEEDS_PROOF,
	RTRS_SRV_EV_IDENTIFIED,
	RTRS_SRV_EV_ADMITTED,
	RTRS_SRV_EV_COMPLETE,
	RTRS_SRV_EV_STARTED,
	/* A connect request, a handshake message, and the passing of time. */
	RTRS_SRV_EV_JOIN,
	RTRS_SRV_EV_MESSAGE,
	RTRS_SRV_EV_TICK,
	RTRS_SRV_NR_EVENTS,
};

enum rtrs_srv_action {
	RTRS_SRV_IGNORE,
	/* The steps of the set-up. */
	RTRS_SRV_DO_ACCEPT,
	RTRS_SRV_DO_READ_GREETING,
	RTRS_SRV_DO_CHALLENGE,
	RTRS_SRV_DO_READ_PROOF,
	RTRS_SRV_DO_ADMIT,
	RTRS_SRV_DO_INVITE,
	RTRS_SRV_DO_READ_START,
	RTRS_SRV_DO_START,
	/* The rest. */
	RTRS_SRV_DO_ANNOUNCE,
	RTRS_SRV_DO_WATCH,
	RTRS_SRV_DO_EXPIRE,
	RTRS_SRV_DO_REFUSE,
	RTRS_SRV_DO_STOP,
	RTRS_SRV_DO_RELEASE,
	RTRS_SRV_NR_ACTIONS,
};

/* The path enters @next, and then @action is taken. */
struct rtrs_srv_move {
	u8 next;
	u8 action;
};

#define RTRS_SRV_ON(event, next, action) \
	[RTRS_SRV_EV_##event] = { RTRS_SRV_##next, RTRS_SRV_DO_##action }

static inline struct rtrs_srv_move rtrs_srv_next(enum rtrs_srv_state state,
						 enum rtrs_srv_event event)
{
	static const struct rtrs_srv_move moves[RTRS_SRV_NR_STATES][RTRS_SRV_NR_EVENTS] = {
		[RTRS_SRV_GREETING] = {
			RTRS_SRV_ON(JOIN,	 GREETING,	ACCEPT),
			RTRS_SRV_ON(MESSAGE,	 GREETING,	READ_GREETING),
			RTRS_SRV_ON(NEEDS_PROOF, CHALLENGING,	CHALLENGE),
			RTRS_SRV_ON(IDENTIFIED,	 ADMITTING,	ADMIT),
			RTRS_SRV_ON(TICK,	 GREETING,	EXPIRE),
			RTRS_SRV_ON(REFUSE,	 REFUSING,	REFUSE),
			RTRS_SRV_ON(FAIL,	 DRAINING,	STOP),
		},
		[RTRS_SRV_CHALLENGING] = {
			RTRS_SRV_ON(MESSAGE,	 CHALLENGING,	READ_PROOF),
			RTRS_SRV_ON(IDENTIFIED,	 ADMITTING,	ADMIT),
			RTRS_SRV_ON(TICK,	 CHALLENGING,	EXPIRE),
			RTRS_SRV_ON(REFUSE,	 REFUSING,	REFUSE),
			RTRS_SRV_ON(FAIL,	 DRAINING,	STOP),
		},
		[RTRS_SRV_ADMITTING] = {
			RTRS_SRV_ON(ADMITTED,	 JOINING,	INVITE),
			RTRS_SRV_ON(COMPLETE,	 STARTING,	START),
			RTRS_SRV_ON(TICK,	 ADMITTING,	ADMIT),
			RTRS_SRV_ON(REFUSE,	 REFUSING,	REFUSE),
			RTRS_SRV_ON(FAIL,	 DRAINING,	STOP),
		},
		[RTRS_SRV_JOINING] = {
			RTRS_SRV_ON(JOIN,	 JOINING,	ACCEPT),
			RTRS_SRV_ON(MESSAGE,	 JOINING,	READ_START),
			RTRS_SRV_ON(COMPLETE,	 STARTING,	START),
			RTRS_SRV_ON(TICK,	 JOINING,	EXPIRE),
			RTRS_SRV_ON(REFUSE,	 REFUSING,	REFUSE),
			RTRS_SRV_ON(FAIL,	 DRAINING,	STOP),
		},
		[RTRS_SRV_STARTING] = {
			RTRS_SRV_ON(STARTED,	 CONNECTED,	ANNOUNCE),
			RTRS_SRV_ON(REFUSE,	 REFUSING,	REFUSE),
			RTRS_SRV_ON(FAIL,	 DRAINING,	STOP),
		},
		[RTRS_SRV_CONNECTED] = {
			RTRS_SRV_ON(TICK,	 CONNECTED,	WATCH),
			RTRS_SRV_ON(FAIL,	 DRAINING,	STOP),
		},
		[RTRS_SRV_REFUSING] = {
			RTRS_SRV_ON(TICK,	 REFUSING,	EXPIRE),
			RTRS_SRV_ON(FAIL,	 DRAINING,	STOP),
		},
		[RTRS_SRV_DRAINING] = {
			RTRS_SRV_ON(DRAINED,	 CLOSED,	RELEASE),
		},
	};
	struct rtrs_srv_move move = moves[state][event];

	if (move.action == RTRS_SRV_IGNORE)
		move.next = state;
	return move;
}

static inline bool rtrs_srv_is_setup_step(enum rtrs_srv_action action)
{
	return action >= RTRS_SRV_DO_ACCEPT && action <= RTRS_SRV_DO_START;
}

static inline const char *rtrs_srv_state_name(enum rtrs_srv_state state)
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

#endif /* RTRS_SRV_STATE_H */

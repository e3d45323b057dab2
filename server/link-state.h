/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The states of a link, the events that move it, and the actions that follow.
 */
#ifndef RTRS_SRV_LINK_STATE_H
#define RTRS_SRV_LINK_STATE_H

#include <linux/types.h>

/**
 * enum rtrs_srv_state - where a link is in its life; it only moves forward
 * @RTRS_SRV_GREETING: waits for the client's first message, which names the
 *	session. A legacy client makes all its connections before that.
 * @RTRS_SRV_CHALLENGING: waits for PROOF
 * @RTRS_SRV_ADMITTING: waits for its session's name, or for the session's
 *	other links
 * @RTRS_SRV_JOINING: waits for its other connections and START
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

/**
 * enum rtrs_srv_event - what has happened to a link
 * @RTRS_SRV_EV_FAIL: the link has to end
 * @RTRS_SRV_EV_DRAINED: the consumer has answered its last request
 * @RTRS_SRV_EV_REFUSE: the link has to end, and the client can be told why
 * @RTRS_SRV_EV_NEEDS_PROOF: the client has named an identity
 * @RTRS_SRV_EV_IDENTIFIED: the client has named its session, and has proved
 *	its identity if it has one
 * @RTRS_SRV_EV_ADMITTED: the link is in its session, but lacks connections
 * @RTRS_SRV_EV_COMPLETE: the link is in its session with all its connections
 * @RTRS_SRV_EV_STARTED: the link has its buffers, and the client has been told
 * @RTRS_SRV_EV_CON_LOST: a connection has been cut, and the link may go on
 * @RTRS_SRV_EV_SLOT_FREED: a connection that has stopped has freed a slot
 * @RTRS_SRV_EV_NAME_WANTED: a new client waits for the session's name
 * @RTRS_SRV_EV_JOIN: a connection waits to be accepted
 * @RTRS_SRV_EV_MESSAGE: a handshake message has arrived
 * @RTRS_SRV_EV_TICK: time has passed
 * @RTRS_SRV_NR_EVENTS: how many there are
 *
 * Of several pending events, the one listed first is handled first.
 */
enum rtrs_srv_event {
	RTRS_SRV_EV_FAIL,
	RTRS_SRV_EV_DRAINED,
	RTRS_SRV_EV_REFUSE,
	RTRS_SRV_EV_NEEDS_PROOF,
	RTRS_SRV_EV_IDENTIFIED,
	RTRS_SRV_EV_ADMITTED,
	RTRS_SRV_EV_COMPLETE,
	RTRS_SRV_EV_STARTED,
	RTRS_SRV_EV_CON_LOST,
	RTRS_SRV_EV_SLOT_FREED,
	RTRS_SRV_EV_NAME_WANTED,
	RTRS_SRV_EV_JOIN,
	RTRS_SRV_EV_MESSAGE,
	RTRS_SRV_EV_TICK,
	RTRS_SRV_NR_EVENTS,
};

/* rtrs_srv_worker_act() names the function behind each of these. */
enum rtrs_srv_action {
	RTRS_SRV_IGNORE,

	/* The steps that set a link up. */
	RTRS_SRV_DO_ACCEPT,
	RTRS_SRV_DO_READ_FIRST,
	RTRS_SRV_DO_CHALLENGE,
	RTRS_SRV_DO_READ_PROOF,
	RTRS_SRV_DO_ADMIT,
	RTRS_SRV_DO_INVITE,
	RTRS_SRV_DO_READ_START,
	RTRS_SRV_DO_START,

	/* The steps that keep it and end it. */
	RTRS_SRV_DO_ANNOUNCE,
	RTRS_SRV_DO_WATCH,
	RTRS_SRV_DO_STOP_LOST,
	RTRS_SRV_DO_UNPARK,
	RTRS_SRV_DO_YIELD_NAME,
	RTRS_SRV_DO_EXPIRE,
	RTRS_SRV_DO_REFUSE,
	RTRS_SRV_DO_STOP,
	RTRS_SRV_DO_RELEASE,
	RTRS_SRV_NR_ACTIONS,
};

/* The link enters the state @next, and then @action is taken. */
struct rtrs_srv_move {
	u8 next;
	u8 action;
};

struct rtrs_srv_move rtrs_srv_link_next(enum rtrs_srv_state state, enum rtrs_srv_event event);
const char *rtrs_srv_state_name(enum rtrs_srv_state state);

static inline bool rtrs_srv_is_setup_step(enum rtrs_srv_action action)
{
	return action >= RTRS_SRV_DO_ACCEPT && action <= RTRS_SRV_DO_START;
}

#endif /* RTRS_SRV_LINK_STATE_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The states of a session, the events that move it, and the actions that follow.
 */
#ifndef RTRS_SRV_SESSION_STATE_H
#define RTRS_SRV_SESSION_STATE_H

#include <linux/bits.h>
#include <linux/types.h>

/**
 * enum rtrs_srv_sess_state - where a session is in its life; it only moves forward
 * @RTRS_SRV_SESS_NEW: has its name and its first link
 * @RTRS_SRV_SESS_OPENING: has a directory in sysfs too, and its consumer has not
 *	accepted it
 * @RTRS_SRV_SESS_OPEN: its consumer has accepted it
 * @RTRS_SRV_SESS_SUPERSEDED: a new client has its name, and its links wait for the
 *	consumer's last answers
 * @RTRS_SRV_SESS_CLOSING: has no link left, and keeps its name until the
 *	consumer and sysfs have let go of it
 * @RTRS_SRV_SESS_NR_STATES: how many there are
 *
 * A session that fails to open stays where it is until its first link has left.
 */
enum rtrs_srv_sess_state {
	RTRS_SRV_SESS_NEW,
	RTRS_SRV_SESS_OPENING,
	RTRS_SRV_SESS_OPEN,
	RTRS_SRV_SESS_SUPERSEDED,
	RTRS_SRV_SESS_CLOSING,
	RTRS_SRV_SESS_NR_STATES,
};

/**
 * enum rtrs_srv_sess_event - what has happened to a session
 * @RTRS_SRV_SESS_EV_PUBLISHED: its directory has been created
 * @RTRS_SRV_SESS_EV_ACCEPTED: the consumer has returned 0 for CONNECTED
 * @RTRS_SRV_SESS_EV_JOIN: a further link asks to join
 * @RTRS_SRV_SESS_EV_SUPERSEDE: all its links are down, and a new client wants its name
 * @RTRS_SRV_SESS_EV_EMPTY: its last link has drained
 * @RTRS_SRV_SESS_NR_EVENTS: how many there are
 */
enum rtrs_srv_sess_event {
	RTRS_SRV_SESS_EV_PUBLISHED,
	RTRS_SRV_SESS_EV_ACCEPTED,
	RTRS_SRV_SESS_EV_JOIN,
	RTRS_SRV_SESS_EV_SUPERSEDE,
	RTRS_SRV_SESS_EV_EMPTY,
	RTRS_SRV_SESS_NR_EVENTS,
};

/**
 * enum rtrs_srv_sess_action - what follows an event, in this order
 * @RTRS_SRV_SESS_DO_ADMIT: the link that asks may go on; otherwise it waits
 * @RTRS_SRV_SESS_DO_SUPERSEDE: tell the consumer, and give up the name after UNPUBLISH
 * @RTRS_SRV_SESS_DO_DISCONNECT: tell the consumer that the session has ended
 * @RTRS_SRV_SESS_DO_UNPUBLISH: remove the directory
 * @RTRS_SRV_SESS_DO_RELEASE: leave the list of sessions
 * @RTRS_SRV_SESS_DO_WAKE: have the links that wait for admission try again
 */
enum rtrs_srv_sess_action {
	RTRS_SRV_SESS_DO_ADMIT		= BIT(0),
	RTRS_SRV_SESS_DO_SUPERSEDE	= BIT(1),
	RTRS_SRV_SESS_DO_DISCONNECT	= BIT(2),
	RTRS_SRV_SESS_DO_UNPUBLISH	= BIT(3),
	RTRS_SRV_SESS_DO_RELEASE	= BIT(4),
	RTRS_SRV_SESS_DO_WAKE		= BIT(5),
};

/* The session enters the state @next, and then all of @actions are taken. */
struct rtrs_srv_sess_move {
	u8 next;
	u8 actions;
};

struct rtrs_srv_sess_move rtrs_srv_sess_next(enum rtrs_srv_sess_state state,
					     enum rtrs_srv_sess_event event);

#endif /* RTRS_SRV_SESSION_STATE_H */

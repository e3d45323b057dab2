/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_SESSION_STATE_H
#define RTRS_CLT_SESSION_STATE_H

#include <linux/bits.h>
#include <linux/types.h>

enum rtrs_clt_sess_state {
	/* This is not a state. As the target of a move, it means that the event is ignored. */
	RTRS_CLT_SESS_IGNORE,
	/* The session is being opened, and no link is up. */
	RTRS_CLT_SESS_CONNECTING,
	/* A link is up, but the consumer does not have the session yet. */
	RTRS_CLT_SESS_OPENING,
	/* The session takes requests. */
	RTRS_CLT_SESS_ONLINE,
	/* The last link is lost, and the requests are being failed. */
	RTRS_CLT_SESS_DRAINING,
	/* The consumer knows of the outage. Links may be up, but take no requests yet. */
	RTRS_CLT_SESS_OFFLINE,
	/* The session is shut down, but takes requests until its last link has gone. */
	RTRS_CLT_SESS_STOPPING,
	/* The session is shut down, and the requests are being failed. */
	RTRS_CLT_SESS_CLOSING,
	/* The consumer hears nothing more. */
	RTRS_CLT_SESS_CLOSED,
	RTRS_CLT_SESS_NR_STATES,
};

enum rtrs_clt_sess_event {
	/* A link has finished its handshake. */
	RTRS_CLT_SESS_EV_LINK_UP,
	/* The only link that was up has gone down. */
	RTRS_CLT_SESS_EV_LAST_LINK_DOWN,
	/* The call that opens the session is about to return it. */
	RTRS_CLT_SESS_EV_OPENED,
	/* No link that went down has a request any more. */
	RTRS_CLT_SESS_EV_DRAINED,
	/* As for DRAINED, and also a link is up and the earlier requests are over. */
	RTRS_CLT_SESS_EV_RECOVERED,
	/* The consumer ends the session. */
	RTRS_CLT_SESS_EV_SHUT_DOWN,
	RTRS_CLT_SESS_NR_EVENTS,
};

#define RTRS_CLT_SESS_DO_SERVE		BIT(0)	/* let the links that are up take requests */
#define RTRS_CLT_SESS_DO_STOP_PATHS	BIT(1)	/* stop every path for good */
#define RTRS_CLT_SESS_DO_TELL_DOWN	BIT(2)	/* give the consumer DISCONNECTED */
#define RTRS_CLT_SESS_DO_TELL_UP	BIT(3)	/* give the consumer RECONNECTED */

struct rtrs_clt_sess_move {
	u8 next;
	u8 actions;
};

struct rtrs_clt_sess_move rtrs_clt_sess_decide(enum rtrs_clt_sess_state state,
					       enum rtrs_clt_sess_event event);

static inline bool rtrs_clt_sess_state_online(enum rtrs_clt_sess_state state)
{
	return state == RTRS_CLT_SESS_OPENING || state == RTRS_CLT_SESS_ONLINE ||
	       state == RTRS_CLT_SESS_STOPPING;
}

static inline bool rtrs_clt_sess_state_shut_down(enum rtrs_clt_sess_state state)
{
	return state >= RTRS_CLT_SESS_STOPPING;
}

#endif /* RTRS_CLT_SESSION_STATE_H */

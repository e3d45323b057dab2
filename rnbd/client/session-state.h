/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_SESSION_STATE_H
#define RNBD_CLT_SESSION_STATE_H

#include <linux/bits.h>
#include <linux/types.h>

enum rnbd_clt_sess_state {
	/* Not a state: as the target of a move, it means that the event is ignored. */
	RNBD_CLT_SESS_IGNORE,
	/* The map that made the session is still opening the transport. */
	RNBD_CLT_SESS_OPENING,
	/* The same, but the transport has already lost its paths again. */
	RNBD_CLT_SESS_OPENING_OFFLINE,
	/* A path is up, but SESS_INFO has not been answered in this epoch. */
	RNBD_CLT_SESS_CONNECTED,
	/* A path is up, and the server's features are known. */
	RNBD_CLT_SESS_READY,
	/* No path is up. */
	RNBD_CLT_SESS_OFFLINE,
	/* The last disk has gone. */
	RNBD_CLT_SESS_CLOSING,
	RNBD_CLT_SESS_NR_STATES,
};

enum rnbd_clt_sess_event {
	RNBD_CLT_SESS_EV_OPENED,	/* rtrs_clt_open_config() has succeeded */
	RNBD_CLT_SESS_EV_NEGOTIATED,	/* SESS_INFO has been answered */
	RNBD_CLT_SESS_EV_DISCONNECTED,	/* the transport has lost its last path */
	RNBD_CLT_SESS_EV_RECONNECTED,	/* the transport has a path again */
	RNBD_CLT_SESS_EV_UNUSED,	/* the last reference is gone */
	RNBD_CLT_SESS_NR_EVENTS,
};

/* A move's actions */
#define RNBD_CLT_SESS_DO_END_EPOCH	BIT(0)	/* all device ids are stale: close the disks */
#define RNBD_CLT_SESS_DO_REOPEN		BIT(1)	/* have the disks opened again */

struct rnbd_clt_sess_move {
	u8 next;
	u8 actions;
};

struct rnbd_clt_sess_move rnbd_clt_sess_decide(enum rnbd_clt_sess_state state,
					       enum rnbd_clt_sess_event event);

/* Does the transport take requests? */
static inline bool rnbd_clt_sess_state_online(enum rnbd_clt_sess_state state)
{
	return state == RNBD_CLT_SESS_CONNECTED || state == RNBD_CLT_SESS_READY;
}

/* May another disk join the session? */
static inline bool rnbd_clt_sess_state_usable(enum rnbd_clt_sess_state state)
{
	return rnbd_clt_sess_state_online(state) || state == RNBD_CLT_SESS_OFFLINE;
}

#endif /* RNBD_CLT_SESSION_STATE_H */

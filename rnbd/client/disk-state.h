/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_DISK_STATE_H
#define RNBD_CLT_DISK_STATE_H

#include <linux/bits.h>
#include <linux/types.h>

/* What happens to a disk's requests. */
enum rnbd_clt_io_state {
	RNBD_CLT_RUNNING,
	RNBD_CLT_HOLDING,
	RNBD_CLT_FAILING,
};

/* A disk's state tells whether the server has a device open for it. */
enum rnbd_clt_disk_state {
	/* Not a state: as the target of a move, it means that the event is ignored. */
	RNBD_CLT_DISK_IGNORE,
	/* The first OPEN has not been answered. */
	RNBD_CLT_DISK_INIT,
	RNBD_CLT_DISK_OPEN,
	/* The server has closed the device, though the session is up, and is asked why. */
	RNBD_CLT_DISK_ASKING,
	/* The server has taken the device away, and only an operator reopens it. */
	RNBD_CLT_DISK_REVOKED,
	/* An outage has closed the device, and IO waits for it to be reopened. */
	RNBD_CLT_DISK_CLOSED,
	/* It is closed and IO does not wait: it could not resume, or was withdrawn. */
	RNBD_CLT_DISK_FAILED,
	RNBD_CLT_DISK_UNMAPPED,
	RNBD_CLT_DISK_NR_STATES,
};

enum rnbd_clt_disk_event {
	RNBD_CLT_DISK_EV_OPENED,	/* the client accepts a device that the server opened */
	RNBD_CLT_DISK_EV_ID_GONE,	/* the server does not know the device id */
	RNBD_CLT_DISK_EV_DELAYED,	/* a reopen has failed, for a reason that may pass */
	RNBD_CLT_DISK_EV_REFUSED,	/* the disk cannot resume as things are */
	RNBD_CLT_DISK_EV_REVOKED,	/* the disk has lost its claim */
	RNBD_CLT_DISK_EV_OUTAGE,	/* the session has lost its last path */
	RNBD_CLT_DISK_EV_UNMAPPED,	/* an unmap has ended all IO */
	RNBD_CLT_DISK_NR_EVENTS,
};

/* A move's actions */
#define RNBD_CLT_DISK_DO_TRACE		BIT(0)	/* raise the tracepoint */
#define RNBD_CLT_DISK_DO_ONLINE		BIT(1)	/* raise the "online" uevent */
#define RNBD_CLT_DISK_DO_OFFLINE	BIT(2)	/* raise the "offline" uevent */
#define RNBD_CLT_DISK_DO_CLOSE		BIT(3)	/* send CLOSE for the device id */
#define RNBD_CLT_DISK_DO_ASK		BIT(4)	/* start a reopen, to learn the reason */

struct rnbd_clt_disk_move {
	u8 next;
	u8 actions;
};

/*
 * A disk's phase tells how far its map or unmap has got. That is independent of
 * its state: an outage can come in any phase, and an unmap in any state.
 */
enum rnbd_clt_disk_phase {
	/* It belongs to the task that is mapping it. */
	RNBD_CLT_DISK_MAPPING,
	/* User space has been told of it, and may unmap it. */
	RNBD_CLT_DISK_MAPPED,
	/* An unmap has begun, or the map has failed. */
	RNBD_CLT_DISK_LEAVING,
};

struct rnbd_clt_disk_move rnbd_clt_disk_decide(enum rnbd_clt_disk_state state,
					       enum rnbd_clt_disk_event event);
enum rnbd_clt_io_state rnbd_clt_disk_state_gate(enum rnbd_clt_disk_state state);
const char *rnbd_clt_disk_state_name(enum rnbd_clt_disk_state state);

/* Is the disk closed in such a way that it reopens by itself? */
static inline bool rnbd_clt_disk_state_reopens(enum rnbd_clt_disk_state state)
{
	return state == RNBD_CLT_DISK_ASKING || state == RNBD_CLT_DISK_CLOSED ||
	       state == RNBD_CLT_DISK_FAILED;
}

#endif /* RNBD_CLT_DISK_STATE_H */

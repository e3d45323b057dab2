// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The moves between a disk's states, and what each state means for its IO. disk.c
 * carries out what is decided here.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "disk-state.h"

#define TRACED		RNBD_CLT_DISK_DO_TRACE
#define GOES_ONLINE	(RNBD_CLT_DISK_DO_TRACE | RNBD_CLT_DISK_DO_ONLINE)
#define GOES_OFFLINE	(RNBD_CLT_DISK_DO_TRACE | RNBD_CLT_DISK_DO_OFFLINE)
#define NEW_REASON	RNBD_CLT_DISK_DO_OFFLINE

static const struct rnbd_clt_disk_move
rnbd_clt_disk_moves[RNBD_CLT_DISK_NR_STATES][RNBD_CLT_DISK_NR_EVENTS] = {
	/* The map raises the first uevent itself, once the disk's files exist. */
	[RNBD_CLT_DISK_INIT] = {
		[RNBD_CLT_DISK_EV_OPENED] = { RNBD_CLT_DISK_OPEN, TRACED },
		[RNBD_CLT_DISK_EV_UNMAPPED] = { RNBD_CLT_DISK_UNMAPPED, TRACED },
	},
	[RNBD_CLT_DISK_OPEN] = {
		[RNBD_CLT_DISK_EV_ID_GONE] = { RNBD_CLT_DISK_ASKING,
					       TRACED | RNBD_CLT_DISK_DO_ASK },
		[RNBD_CLT_DISK_EV_OUTAGE] = { RNBD_CLT_DISK_CLOSED, GOES_OFFLINE },
		[RNBD_CLT_DISK_EV_UNMAPPED] = { RNBD_CLT_DISK_UNMAPPED,
						TRACED | RNBD_CLT_DISK_DO_CLOSE },
	},
	/* The "offline" uevent waits for the server's answer, so that it has the reason. */
	[RNBD_CLT_DISK_ASKING] = {
		[RNBD_CLT_DISK_EV_OPENED] = { RNBD_CLT_DISK_OPEN, GOES_ONLINE },
		[RNBD_CLT_DISK_EV_DELAYED] = { RNBD_CLT_DISK_ASKING, NEW_REASON },
		[RNBD_CLT_DISK_EV_REFUSED] = { RNBD_CLT_DISK_FAILED, NEW_REASON },
		[RNBD_CLT_DISK_EV_REVOKED] = { RNBD_CLT_DISK_REVOKED, NEW_REASON },
		[RNBD_CLT_DISK_EV_OUTAGE] = { RNBD_CLT_DISK_CLOSED, NEW_REASON },
		[RNBD_CLT_DISK_EV_UNMAPPED] = { RNBD_CLT_DISK_UNMAPPED, TRACED },
	},
	/* Neither an outage nor its end changes anything here (guarantee 9). */
	[RNBD_CLT_DISK_REVOKED] = {
		[RNBD_CLT_DISK_EV_OPENED] = { RNBD_CLT_DISK_OPEN, GOES_ONLINE },
		[RNBD_CLT_DISK_EV_UNMAPPED] = { RNBD_CLT_DISK_UNMAPPED, TRACED },
	},
	[RNBD_CLT_DISK_CLOSED] = {
		[RNBD_CLT_DISK_EV_OPENED] = { RNBD_CLT_DISK_OPEN, GOES_ONLINE },
		[RNBD_CLT_DISK_EV_REFUSED] = { RNBD_CLT_DISK_FAILED, NEW_REASON },
		[RNBD_CLT_DISK_EV_REVOKED] = { RNBD_CLT_DISK_REVOKED, NEW_REASON },
		[RNBD_CLT_DISK_EV_UNMAPPED] = { RNBD_CLT_DISK_UNMAPPED, TRACED },
	},
	[RNBD_CLT_DISK_FAILED] = {
		[RNBD_CLT_DISK_EV_OPENED] = { RNBD_CLT_DISK_OPEN, GOES_ONLINE },
		[RNBD_CLT_DISK_EV_REVOKED] = { RNBD_CLT_DISK_REVOKED, NEW_REASON },
		[RNBD_CLT_DISK_EV_UNMAPPED] = { RNBD_CLT_DISK_UNMAPPED, TRACED },
	},
};

/* Sysfs and the tracepoint have four names. io_state tells apart states that share one. */
static const struct {
	const char *name;
	enum rnbd_clt_io_state gate;
} rnbd_clt_disk_states[RNBD_CLT_DISK_NR_STATES] = {
	[RNBD_CLT_DISK_INIT]		= { "init",	RNBD_CLT_FAILING },
	[RNBD_CLT_DISK_OPEN]		= { "open",	RNBD_CLT_RUNNING },
	[RNBD_CLT_DISK_ASKING]		= { "closed",	RNBD_CLT_HOLDING },
	[RNBD_CLT_DISK_REVOKED]		= { "closed",	RNBD_CLT_FAILING },
	[RNBD_CLT_DISK_CLOSED]		= { "closed",	RNBD_CLT_HOLDING },
	[RNBD_CLT_DISK_FAILED]		= { "closed",	RNBD_CLT_FAILING },
	[RNBD_CLT_DISK_UNMAPPED]	= { "unmapped",	RNBD_CLT_FAILING },
};

struct rnbd_clt_disk_move rnbd_clt_disk_decide(enum rnbd_clt_disk_state state,
					       enum rnbd_clt_disk_event event)
{
	return rnbd_clt_disk_moves[state][event];
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_clt_disk_decide);

/* Returns the most that @state allows. The hold time or an unmap may still fail IO. */
enum rnbd_clt_io_state rnbd_clt_disk_state_gate(enum rnbd_clt_disk_state state)
{
	return rnbd_clt_disk_states[state].gate;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_clt_disk_state_gate);

const char *rnbd_clt_disk_state_name(enum rnbd_clt_disk_state state)
{
	return rnbd_clt_disk_states[state].name;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_clt_disk_state_name);

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Noticing a connection whose sends do not retire.
 */
#ifndef RTRS_SRV_STALL_H
#define RTRS_SRV_STALL_H

#include <linux/types.h>

/* The interval of a link's ticks while it carries IO. */
#define RTRS_SRV_BUSY_TICK_MS	250

struct rtrs_srv_link;

/* What the link's worker knows of a connection's send queue. */
struct rtrs_srv_stall {
	/* The connection's counts at the last tick. */
	u32 seen_retired;
	u32 seen_activity;
	/* It has been probed, and no send has retired since. */
	bool probed;
	/* For how long, and for how much of that time a sibling was heard. */
	u32 waited_ms;
	u32 witnessed_ms;
};

bool rtrs_srv_stall_tick(struct rtrs_srv_link *link);

#endif /* RTRS_SRV_STALL_H */

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A client cannot tell a slow disk from a server whose replies do not get out, because
 * the server's adapter still acknowledges its probes. That happens if the network drops
 * only large packets, or if a send queue stops without an error. So the server watches
 * its own sends.
 *
 * A connection whose sends have not retired for a tick is probed, and so is one of its
 * siblings. The wait counts only while a sibling is heard. A link that is silent as a
 * whole is left to the client, which knows whether it has another.
 */
#include "core/congestion.h"
#include "core/sendq.h"
#include "link.h"
#include "stall.h"

#define RTRS_SRV_STALL_MS	1000
/* A client without the cut loses its whole link, so it gets longer. */
#define RTRS_SRV_STALL_LINK_MS	5000

static bool rtrs_srv_stall_is_watched(struct rtrs_srv_con *con)
{
	return con->accepted && !rtrs_srv_con_is_ending(con);
}

/* The service connection signals its replies, and its heartbeats have their own limit. */
static bool rtrs_srv_stall_has_sends(struct rtrs_srv_con *con)
{
	const struct rtrs_con *base = &con->base;

	return !rtrs_sq_is_retired(base, rtrs_srv_con_is_service(con) ?
				   READ_ONCE(base->sq_signalled) : READ_ONCE(base->sq_queued));
}

/* Returns whether the connection has had a completion since the last tick. */
static bool rtrs_srv_stall_listen(struct rtrs_srv_con *con)
{
	u32 activity = READ_ONCE(con->base.activity);
	bool heard = activity != con->stall.seen_activity;

	con->stall.seen_activity = activity;
	return heard;
}

static void rtrs_srv_stall_weigh(struct rtrs_srv_con *con, bool witnessed)
{
	struct rtrs_srv_link *link = con->link;
	u32 limit_ms = rtrs_srv_link_has_cut(link) ? RTRS_SRV_STALL_MS : RTRS_SRV_STALL_LINK_MS;

	/* A poller that waits for a CPU, or sleeps in the consumer, sees no completion. */
	if (work_busy(&con->poller.work))
		return;
	con->stall.waited_ms += RTRS_SRV_BUSY_TICK_MS;
	if (witnessed)
		con->stall.witnessed_ms += RTRS_SRV_BUSY_TICK_MS;
	if (con->stall.witnessed_ms >= rtrs_congestion_patience_ms(link->congestion, limit_ms))
		rtrs_con_fail_alone(&con->base, -ETIMEDOUT, "sends stall while small packets pass",
				    RTRS_MTU_HINT);
}

/* Returns whether the connection waits for the answer to a probe. */
static bool rtrs_srv_stall_check(struct rtrs_srv_con *con, bool witnessed)
{
	u32 retired = READ_ONCE(con->base.sq_retired);
	struct rtrs_srv_stall *stall = &con->stall;

	if (retired != stall->seen_retired || !rtrs_srv_stall_has_sends(con)) {
		rtrs_congestion_note_delay(con->link->congestion, stall->waited_ms);
		*stall = (struct rtrs_srv_stall){ retired, stall->seen_activity };
		return false;
	}
	if (stall->probed)
		rtrs_srv_stall_weigh(con, witnessed);
	/* If a packet was lost, each further probe makes the adapters notice at once. */
	if (!stall->probed || (witnessed && rtrs_sq_has_room(&con->base, 1)))
		rtrs_sq_probe(&con->base);
	stall->probed = true;
	return true;
}

/* Probes the first connection that is not itself waiting, to have a witness at the next tick. */
static void rtrs_srv_stall_call_witness(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con;

	rtrs_srv_for_each_con(con, link) {
		if (rtrs_srv_stall_is_watched(con) && !con->stall.probed) {
			rtrs_sq_probe(&con->base);
			return;
		}
	}
}

/* Returns true if the next tick should follow within RTRS_SRV_BUSY_TICK_MS. */
bool rtrs_srv_stall_tick(struct rtrs_srv_link *link)
{
	bool witnessed = false, busy = false, waiting = false;
	struct rtrs_srv_con *con;

	rtrs_srv_for_each_con(con, link) {
		if (!rtrs_srv_stall_is_watched(con) || !rtrs_srv_stall_listen(con))
			continue;
		witnessed = true;
		busy |= !rtrs_srv_con_is_service(con);
	}
	rtrs_srv_for_each_con(con, link)
		if (rtrs_srv_stall_is_watched(con))
			waiting |= rtrs_srv_stall_check(con, witnessed);
	if (waiting)
		rtrs_srv_stall_call_witness(link);
	return busy || waiting;
}

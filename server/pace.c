// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Paces the links that connect. A queue pair costs several commands to the adapter's
 * firmware, which runs few at a time. If all clients shared that time after a restart,
 * each would be too slow for its time limits, and none would ever finish.
 *
 * So a new link is put off while enough others are being served. Only a client with
 * RTRS_FEAT_PACE knows that as no failure; the others are not put off. Nor do they count, or
 * a storm of theirs would keep out those that wait their turn.
 */
#include "connect.h"
#include "pace.h"
#include "params.h"

/* An accept that takes this long would soon be too late for a client that is not patient. */
#define RTRS_SRV_SLOW_ACCEPT	(HZ / 4)
#define RTRS_SRV_SLOW_FOR	(30 * HZ)
/* Fewer links keep slow firmware busy, and each of them is then answered sooner. */
#define RTRS_SRV_SLOW_SHARE	4

/* The server counts as slow until then. */
static unsigned long rtrs_srv_slow_until = INITIAL_JIFFIES;
/* Links that start together all finish late, so the first accept must not wait for many. */
static bool rtrs_srv_has_accepted;

/* A link's worker has accepted a connection, which it @began with at that time. */
void rtrs_srv_pace_note_accept(unsigned long began)
{
	if (time_after(jiffies, began + RTRS_SRV_SLOW_ACCEPT))
		WRITE_ONCE(rtrs_srv_slow_until, jiffies + RTRS_SRV_SLOW_FOR);
	WRITE_ONCE(rtrs_srv_has_accepted, true);
}

static bool rtrs_srv_is_slow(void)
{
	unsigned long until = READ_ONCE(rtrs_srv_slow_until);

	return time_in_range(jiffies, until - RTRS_SRV_SLOW_FOR, until);
}

/* A link that waits for its client does not count, so a stuck client holds up no other. */
static bool rtrs_srv_link_is_being_served(const struct rtrs_srv_link *link)
{
	const struct rtrs_srv_cons *cons = &link->cons;

	if (!(link->terms.features & RTRS_FEAT_PACE) || rtrs_srv_link_is_ending(link))
		return false;
	if (cons->complete)
		return rtrs_srv_link_state(link) == RTRS_SRV_STARTING;
	return READ_ONCE(cons->nr_accepted) < bitmap_weight(cons->cids, cons->nr);
}

/* Returns whether the link that @cr asks for has to wait. That also makes its client patient. */
bool rtrs_srv_pace_defers(const struct rtrs_srv_connect *cr)
{
	unsigned int limit = READ_ONCE(rtrs_srv_params.max_joins), served = 0;
	bool slow = rtrs_srv_is_slow();
	struct rtrs_srv_link *link;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (!(cr->features & RTRS_FEAT_PACE) || !limit)
		return false;
	if (slow && !(cr->msg.flags & RTRS_CONN_PATIENT))
		return true;
	if (slow || !READ_ONCE(rtrs_srv_has_accepted))
		limit = DIV_ROUND_UP(limit, RTRS_SRV_SLOW_SHARE);
	rtrs_srv_for_each_link(link)
		served += link->dev == cr->cm_id->device && rtrs_srv_link_is_being_served(link);
	return served >= limit;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Apart from errors on its connections, the server learns in three ways that a
 * link is dead: its heartbeats go unanswered, it stays silent while a new link
 * waits for it, or its local port goes down.
 */
#include "core/port.h"
#include "link.h"
#include "liveness.h"

#define RTRS_SRV_HB_INTERVAL_MS		5000
/* How long a link that holds up a new one has to answer a heartbeat. */
#define RTRS_SRV_CONFIRM_TIMEOUT	(3 * HZ)

/* The client has shown that it is alive. */
void rtrs_srv_liveness_heard(struct rtrs_srv_link *link)
{
	WRITE_ONCE(link->liveness.heard_at, jiffies);
	WRITE_ONCE(link->liveness.asked, false);
}

/* Handles a heartbeat or its acknowledgment. Returns false for anything else. */
bool rtrs_srv_liveness_receive(struct rtrs_srv_con *con, u32 imm)
{
	if (!rtrs_srv_con_is_service(con) ||
	    !rtrs_hb_receive(&con->link->liveness.hb, &con->base, imm))
		return false;
	rtrs_srv_liveness_heard(con->link);
	return true;
}

/* Sends a heartbeat on a quiet link, and ends one that has been quiet for too long. */
void rtrs_srv_liveness_tick(struct rtrs_srv_link *link, u32 elapsed_ms)
{
	struct rtrs_srv_con *con;
	u32 received = 0;

	rtrs_srv_for_each_con(con, link)
		received += READ_ONCE(con->base.received);
	rtrs_hb_tick(&link->liveness.hb, &READ_ONCE(link->cons.service)->base, received, elapsed_ms,
		     RTRS_SRV_HB_INTERVAL_MS);
}

/*
 * Returns whether the client of @link has been heard from @since. If it has not,
 * it is sent a heartbeat, and the caller calls again until the client answers or
 * the link is dropped for its silence. The timeout is kept in @link, so it goes
 * on running when one caller gives up and another takes its place.
 */
bool rtrs_srv_liveness_confirm(struct rtrs_srv_link *link, unsigned long since)
{
	struct rtrs_srv_liveness *liveness = &link->liveness;
	enum rtrs_srv_state state = rtrs_srv_link_state(link);

	lockdep_assert_held(&rtrs_srv_mutex);
	if (rtrs_srv_link_is_ending(link))
		return false;
	if (time_after_eq(READ_ONCE(liveness->heard_at), since))
		return true;
	/* In the other states the client is waiting for the server, and owes it nothing. */
	if (state != RTRS_SRV_CONNECTED && state != RTRS_SRV_JOINING)
		return false;

	if (!READ_ONCE(liveness->asked)) {
		liveness->asked_at = jiffies;
		WRITE_ONCE(liveness->asked, true);
		if (state == RTRS_SRV_CONNECTED && rtrs_srv_con_is_accepted(link->cons.service))
			rtrs_hb_send(&liveness->hb, &link->cons.service->base);
	} else if (time_after(jiffies, liveness->asked_at + RTRS_SRV_CONFIRM_TIMEOUT)) {
		rtrs_srv_link_fail(link, -ETIMEDOUT, "silent while a new connection waits for it");
	}
	return false;
}

static int rtrs_srv_port_event(struct notifier_block *nb, unsigned long type, void *event)
{
	struct rtrs_srv_link *link;

	mutex_lock(&rtrs_srv_mutex);
	rtrs_srv_for_each_link(link)
		if (link->cons.service)
			rtrs_port_check(&link->cons.service->base, event);
	mutex_unlock(&rtrs_srv_mutex);
	return NOTIFY_OK;
}

static struct notifier_block rtrs_srv_port_notifier = {
	.notifier_call = rtrs_srv_port_event,
};

void rtrs_srv_liveness_watch_ports(void)
{
	rtrs_port_subscribe(&rtrs_srv_port_notifier);
}

void rtrs_srv_liveness_unwatch_ports(void)
{
	rtrs_port_unsubscribe(&rtrs_srv_port_notifier);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The end of a connection has three steps, and the second does not wait for a disk.
 *
 * 1. It is cut: it or its link is marked as ending, and from then on none of its
 *    requests reaches the consumer unless it has its slot already.
 * 2. It is stopped, in a work item of its own. That drains the queue pair, and frees the
 *    slots and the memory of all but the requests that the consumer has.
 * 3. When those have been answered, it is freed. If its link has ended, that waits for
 *    the link's other connections too.
 *
 * Step 2 takes firmware commands, and resent requests wait for the slots. So the idle
 * connections of a link share one work item, and the busy ones do not queue behind them.
 * A client without the cut waits for all of them, so all of its connections stop at once.
 *
 * The link's worker calls the functions of this file.
 */
#include "con-end.h"
#include "link.h"

/* A link ends if its client has not replaced a lost connection within this time. */
#define RTRS_SRV_REPLACE_TIMEOUT_MS	15000
/* A client that says nothing on the other connections either has most likely gone. */
#define RTRS_SRV_SILENT_TIMEOUT_MS	3000

static void rtrs_srv_con_release_requests(struct rtrs_srv_con *con)
{
	rtrs_con_drain(&con->base);
	rtrs_srv_poller_stop(con);
	rtrs_srv_queues_abandon(con);
	rtrs_srv_link_raise(con->link, RTRS_SRV_EV_SLOT_FREED);
	/* Fences wait for this reference, and destroying a queue pair can be slow. */
	WRITE_ONCE(con->end.idle, true);
	rtrs_srv_con_put(con);
}

static void rtrs_srv_con_release_queues(struct rtrs_srv_con *con)
{
	rtrs_srv_con_destroy_queues(con);
	if (con->proto->shed)
		con->proto->shed(con);
	rtrs_srv_cache_free(con);
}

static void rtrs_srv_con_stop_work(struct work_struct *work)
{
	struct rtrs_srv_con *con = container_of(work, struct rtrs_srv_con, end.work);

	rtrs_con_stop(&con->base);
	rtrs_srv_con_release_requests(con);
	rtrs_srv_con_release_queues(con);
}

/* The link is draining, so its list of connections no longer changes. */
static void rtrs_srv_cons_stop_work(struct work_struct *work)
{
	struct rtrs_srv_link *link = container_of(work, struct rtrs_srv_link, cons.stop_work);
	struct rtrs_srv_con *con;

	rtrs_srv_for_each_con(con, link)
		if (con->end.with_link)
			rtrs_con_stop(&con->base);
	rtrs_srv_for_each_con(con, link)
		if (con->end.with_link)
			rtrs_srv_con_release_requests(con);
	rtrs_srv_for_each_con(con, link)
		if (con->end.with_link)
			rtrs_srv_con_release_queues(con);
}

static void rtrs_srv_con_stop(struct rtrs_srv_con *con, bool with_link)
{
	if (con->end.stopping)
		return;
	con->end.stopping = true;
	con->end.with_link = with_link;
	con->end.since = jiffies;
	INIT_WORK(&con->end.work, rtrs_srv_con_stop_work);
	if (!with_link)
		queue_work(rtrs_srv_con_wq, &con->end.work);
}

/* This is a hint. A connection that is wrongly thought idle only frees its slots later. */
static bool rtrs_srv_con_looks_idle(struct rtrs_srv_con *con)
{
	return atomic_read(&con->refs) == 1 && rtrs_srv_queues_are_empty(&con->queues);
}

/* Returns a connection that has been lost, if the link has no other kind left. */
static struct rtrs_srv_con *rtrs_srv_cons_all_lost(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con, *lost = NULL;

	guard(mutex)(&rtrs_srv_mutex);
	if (!list_empty(&link->cons.joiners))
		return NULL;
	rtrs_srv_for_each_con(con, link) {
		if (!rtrs_srv_con_is_lost(con))
			return NULL;
		if (!lost && !con->end.replaced)
			lost = con;
	}
	return lost;
}

/* Stops the connections that have failed alone. The last of them takes the link with it. */
void rtrs_srv_cons_stop_lost(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con = rtrs_srv_cons_all_lost(link);

	if (con) {
		rtrs_srv_events_end(&link->events, RTRS_SRV_EV_FAIL, &con->end.reason);
		return;
	}
	rtrs_srv_for_each_con(con, link)
		if (con->accepted && rtrs_srv_con_is_lost(con))
			rtrs_srv_con_stop(con, false);
}

static void rtrs_srv_con_await_stopped(struct rtrs_srv_con *con)
{
	flush_work(&con->end.work);
	rtrs_srv_poller_exit(con);
	if (con->proto->shed)
		con->proto->shed(con);
	rtrs_srv_cache_free(con);
}

static bool rtrs_srv_con_replacement_overdue(const struct rtrs_srv_con *con)
{
	u32 waited_ms = jiffies_to_msecs(jiffies - con->end.since);

	return waited_ms >= RTRS_SRV_REPLACE_TIMEOUT_MS ||
	       min(waited_ms, con->link->liveness.hb.quiet_ms) >= RTRS_SRV_SILENT_TIMEOUT_MS;
}

/* Frees the replaced connections that have no request left, and waits for no other for ever. */
void rtrs_srv_cons_reap(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con, *next;

	list_for_each_entry_safe(con, next, &link->cons.list, entry) {
		if (!con->end.stopping)
			continue;
		if (!READ_ONCE(con->end.replaced)) {
			if (rtrs_srv_con_replacement_overdue(con))
				rtrs_srv_events_end(&link->events, RTRS_SRV_EV_FAIL,
						    &con->end.reason);
		} else if (!atomic_read_acquire(&con->refs) && !work_busy(&con->end.work)) {
			rtrs_srv_con_unlist(con);
			rtrs_srv_con_await_stopped(con);
			rtrs_srv_con_free(con);
		}
	}
}

/*
 * Disconnects a link that is ending. This does not wait for the consumer, which may take
 * any time. DRAINED is raised after its last answer.
 */
void rtrs_srv_cons_stop_all(struct rtrs_srv_link *link)
{
	int err = link->events.reason.err == -ENOMEM ? -ENOMEM : -ECONNRESET;
	struct rtrs_srv_con *con;

	/* No connection is attached to a link that is ending, so these are the last. */
	while (rtrs_srv_cons_next_joiner(&link->cons))
		;
	/* The rejects go first, because the client keeps the first reason that it hears. */
	rtrs_srv_for_each_con(con, link)
		if (!con->accepted)
			rtrs_srv_con_reject(con->base.cm_id, err);
	rtrs_srv_for_each_con(con, link)
		rtrs_srv_con_stop(con, rtrs_srv_link_has_cut(link) && rtrs_srv_con_looks_idle(con));
	INIT_WORK(&link->cons.stop_work, rtrs_srv_cons_stop_work);
	queue_work(rtrs_srv_con_wq, &link->cons.stop_work);
	rtrs_srv_con_drained(link);
}

/* The link has drained. Afterwards its connections have nothing left but their CM ids. */
void rtrs_srv_cons_await_stopped(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con;

	flush_work(&link->cons.stop_work);
	rtrs_srv_for_each_con(con, link)
		rtrs_srv_con_await_stopped(con);
}

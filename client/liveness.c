// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Notices links that have gone silent, from one timer for each session.
 *
 * A connection that has requests and hears nothing is probed with an RDMA WRITE
 * of no bytes, which the server's adapter answers by itself. If the probe gets no
 * answer either, the connections with the same number on the other links are
 * probed too. These are its witnesses.
 *
 * Silence counts towards the short dead_path_ms only during ticks in which a
 * witness was heard. A stalled server or CPU silences them all, and is no reason
 * to drop a link. A tick that comes late counts for little, so that a link is not
 * blamed for a stall of the client.
 */
#include <linux/rculist.h>

#include "con.h"
#include "core/heartbeat.h"
#include "core/sendq.h"
#include "link.h"
#include "liveness.h"
#include "settings.h"
#include "work.h"

/**
 * struct rtrs_clt_tick - one run of the timer
 * @live: the timer
 * @elapsed_ms: the time since the last tick, as it counts for heartbeats
 * @step_ms: the same, as it counts for silence
 * @busy: a request or a probe has been found outstanding
 */
struct rtrs_clt_tick {
	struct rtrs_clt_liveness *live;
	u32 elapsed_ms;
	u32 step_ms;
	bool busy;
};

static u32 rtrs_clt_tick_tuned(const struct rtrs_clt_tick *tick, enum rtrs_tunable tunable)
{
	return rtrs_tuned(tick->live->settings, tunable);
}

static void rtrs_clt_probe(struct rtrs_clt_con *con, struct rtrs_clt_tick *tick)
{
	tick->busy = true;
	if (con->liveness.probed)
		return;
	con->liveness.probed = true;
	con->liveness.quiet_ms = 0;
	rtrs_sq_probe(&con->base);
}

/* Notes whether @con has been heard, and probes it if an answer is overdue. */
static void rtrs_clt_listen_to_con(struct rtrs_clt_con *con, struct rtrs_clt_tick *tick)
{
	struct rtrs_clt_con_liveness *state = &con->liveness;
	u32 activity = READ_ONCE(con->base.activity);

	state->heard = activity != state->seen_activity;
	state->seen_activity = activity;
	if (state->heard) {
		if (state->probed && rtrs_clt_con_is_service(con))
			WRITE_ONCE(con->link->liveness.must_answer, false);
		state->probed = false;
		state->quiet_ms = 0;
		state->witnessed_ms = 0;
	}
	if (!state->probed && !rtrs_clt_reqs_inflight(&con->reqs))
		return;

	tick->busy = true;
	if (!state->heard)
		state->quiet_ms += tick->step_ms;
	if (state->quiet_ms >= rtrs_clt_tick_tuned(tick, RTRS_PROBE_INTERVAL_MS))
		rtrs_clt_probe(con, tick);
}

static void rtrs_clt_listen_to_link(struct rtrs_clt_link *link, struct rtrs_clt_tick *tick)
{
	u32 interval_ms = rtrs_clt_tick_tuned(tick, RTRS_HEARTBEAT_INTERVAL_MS);
	u32 received = 0, cid;

	link->liveness.heard = false;
	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++) {
		struct rtrs_clt_con *con = link->cons[cid];

		rtrs_clt_listen_to_con(con, tick);
		link->liveness.heard |= con->liveness.heard;
		received += READ_ONCE(con->base.received);
	}
	/* A probe goes with each heartbeat, and finds an idle link dead much sooner. */
	if (rtrs_hb_tick(&link->hb, received, tick->elapsed_ms, interval_ms, RTRS_HB_TIMEOUT_MS) ||
	    READ_ONCE(link->liveness.must_answer))
		rtrs_clt_probe(link->cons[RTRS_CLT_SERVICE_CID], tick);
}

/*
 * Returns whether a witness of the silent @con was heard, and probes them again.
 * They have the same number as @con, and so are served by the same CPU.
 */
static bool rtrs_clt_call_witnesses(struct rtrs_clt_con *con, struct rtrs_clt_tick *tick)
{
	struct rtrs_clt_link *other;
	bool heard = false;

	list_for_each_entry_rcu(other, tick->live->links, entry) {
		if (other == con->link || rtrs_clt_link_has_failed(other))
			continue;
		heard |= other->cons[con->base.cid]->liveness.heard;
		rtrs_clt_probe(other->cons[con->base.cid], tick);
	}
	return heard;
}

/* The probe of @con is unanswered. This fails the link if that has lasted too long. */
static void rtrs_clt_weigh_silence(struct rtrs_clt_con *con, struct rtrs_clt_tick *tick)
{
	u32 dead_ms = rtrs_clt_tick_tuned(tick, RTRS_DEAD_PATH_MS);
	struct rtrs_clt_con_liveness *state = &con->liveness;
	struct rtrs_clt_link *link = con->link;

	/* If the probe or its answer was lost, another packet makes the adapters notice at once. */
	if (state->quiet_ms <= 2 * dead_ms && rtrs_sq_has_room(&con->base, 1))
		rtrs_sq_probe(&con->base);
	rtrs_clt_probe(link->cons[RTRS_CLT_SERVICE_CID], tick);

	if (rtrs_clt_call_witnesses(con, tick)) {
		/*
		 * While others on its link are heard, a connection is more likely queued
		 * behind them, or waiting for a retransmission, than without a route.
		 * Its silence then counts for a quarter.
		 */
		state->witnessed_ms += DIV_ROUND_UP(tick->step_ms, link->liveness.heard ? 4 : 1);
		if (state->witnessed_ms >= dead_ms)
			rtrs_clt_link_fail(link, -ETIMEDOUT, "silent while another path answers",
					   NULL);
	}
	if (rtrs_clt_con_is_service(con) && READ_ONCE(link->liveness.must_answer) &&
	    state->quiet_ms >= rtrs_clt_tick_tuned(tick, RTRS_CONNECT_TIMEOUT_MS) / 2)
		rtrs_clt_link_fail(link, -ECONNRESET, "the server has lost the session", NULL);
	if (state->quiet_ms >= rtrs_clt_tick_tuned(tick, RTRS_LAST_PATH_MS))
		rtrs_clt_link_fail(link, -ETIMEDOUT, "silent for too long", NULL);
}

static void rtrs_clt_judge_link(struct rtrs_clt_link *link, struct rtrs_clt_tick *tick)
{
	bool suspect = false;
	u32 cid;

	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++) {
		struct rtrs_clt_con *con = link->cons[cid];

		if (con->liveness.probed && con->liveness.quiet_ms)
			rtrs_clt_weigh_silence(con, tick);
		suspect |= con->liveness.witnessed_ms > 0;
	}
	if (suspect != link->liveness.suspect)
		WRITE_ONCE(link->liveness.suspect, suspect);
}

static u32 rtrs_clt_idle_tick_ms(const struct rtrs_clt_liveness *live)
{
	return rtrs_tuned(live->settings, RTRS_HEARTBEAT_INTERVAL_MS) / 4;
}

static u32 rtrs_clt_busy_tick_ms(const struct rtrs_clt_liveness *live)
{
	return min(rtrs_tuned(live->settings, RTRS_PROBE_INTERVAL_MS), rtrs_clt_idle_tick_ms(live));
}

static void rtrs_clt_tick_within(struct rtrs_clt_liveness *live, u32 ms)
{
	timer_reduce(&live->timer, jiffies + msecs_to_jiffies(ms));
}

/*
 * A submitter may find @live->busy set just before it is cleared here. One more
 * short tick then finds that request, which spares the IO path a barrier.
 */
static void rtrs_clt_schedule_tick(struct rtrs_clt_liveness *live, bool busy)
{
	bool was_busy = READ_ONCE(live->busy);

	if (busy != was_busy)
		WRITE_ONCE(live->busy, busy);
	rtrs_clt_tick_within(live, busy || was_busy ? rtrs_clt_busy_tick_ms(live) :
						      rtrs_clt_idle_tick_ms(live));
}

/*
 * The consumer may have stopped polling, but a probe's answer has to be seen. The
 * timer cannot poll itself, because consumers expect polled requests to complete
 * in a task.
 */
static void rtrs_clt_liveness_poll(struct work_struct *work)
{
	struct rtrs_clt_liveness *live = container_of(work, struct rtrs_clt_liveness, poll_work);
	const struct rtrs_clt_queues *queues = &live->settings->queues;
	struct rtrs_clt_link *link;
	u32 cid;

	for (cid = rtrs_clt_queues_first_polled(queues); cid < queues->nr_cons; cid++) {
		rcu_read_lock();
		list_for_each_entry_rcu(link, live->links, entry)
			rtrs_con_poll(&link->cons[cid]->base);
		rcu_read_unlock();
	}
}

static void rtrs_clt_liveness_tick(struct timer_list *timer)
{
	struct rtrs_clt_liveness *live = container_of(timer, struct rtrs_clt_liveness, timer);
	const struct rtrs_clt_queues *queues = &live->settings->queues;
	unsigned long now = jiffies;
	u32 elapsed_ms = jiffies_to_msecs(now - live->ticked_at);
	struct rtrs_clt_tick tick = {
		.live = live,
		.elapsed_ms = min(elapsed_ms, 2 * rtrs_clt_idle_tick_ms(live)),
		.step_ms = min(elapsed_ms, 2 * rtrs_clt_busy_tick_ms(live)),
	};
	struct rtrs_clt_link *link;

	live->ticked_at = now;
	/* Every link is listened to before any is judged, as the others are its witnesses. */
	rcu_read_lock();
	list_for_each_entry_rcu(link, live->links, entry)
		rtrs_clt_listen_to_link(link, &tick);
	list_for_each_entry_rcu(link, live->links, entry)
		rtrs_clt_judge_link(link, &tick);
	rcu_read_unlock();

	if (rtrs_clt_queues_first_polled(queues) < queues->nr_cons)
		queue_work(rtrs_clt_wq, &live->poll_work);
	if (!list_empty(live->links))
		rtrs_clt_schedule_tick(live, tick.busy);
}

/*
 * This may be called in any context. A link that is up, or an RCU read-side
 * section in which one was found, keeps it ahead of rtrs_clt_liveness_stop().
 */
void rtrs_clt_liveness_tick_soon(struct rtrs_clt_liveness *live)
{
	WRITE_ONCE(live->busy, true);
	rtrs_clt_tick_within(live, rtrs_clt_busy_tick_ms(live));
}

void rtrs_clt_liveness_link_up(struct rtrs_clt_liveness *live, struct rtrs_clt_link *link)
{
	/* This heartbeat gives the link a round-trip time even if it is never quiet. */
	rtrs_hb_send(&link->hb);
	rtrs_clt_liveness_tick_soon(live);
}

/* Has @link fail unless it answers a probe within half of connect_timeout_ms. */
void rtrs_clt_liveness_demand_answer(struct rtrs_clt_liveness *live, struct rtrs_clt_link *link)
{
	WRITE_ONCE(link->liveness.must_answer, true);
	rtrs_clt_liveness_tick_soon(live);
}

void rtrs_clt_liveness_init(struct rtrs_clt_liveness *live, struct list_head *links,
			    const struct rtrs_clt_settings *settings)
{
	live->links = links;
	live->settings = settings;
	live->ticked_at = jiffies;
	timer_setup(&live->timer, rtrs_clt_liveness_tick, 0);
	INIT_WORK(&live->poll_work, rtrs_clt_liveness_poll);
}

/* The last link has gone, and a grace period has passed. */
void rtrs_clt_liveness_stop(struct rtrs_clt_liveness *live)
{
	timer_delete_sync(&live->timer);
	cancel_work_sync(&live->poll_work);
}

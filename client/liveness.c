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
 *
 * A link is dead only if no link of any session is heard between its two addresses.
 * Otherwise the silent connection is queued behind other traffic or has a fault of
 * its own. It gets four times as long, or more under congestion, and then fails alone.
 *
 * Probes add to the load that delays their answers. So where a CPU has too many sessions
 * to watch, their ticks come less often, and so do their probes and their verdicts.
 */
#include <linux/rculist.h>

#include "con.h"
#include "core/congestion.h"
#include "core/heartbeat.h"
#include "core/sendq.h"
#include "link.h"
#include "liveness.h"
#include "proto.h"
#include "quirks.h"
#include "settings.h"
#include "work.h"

/**
 * struct rtrs_clt_tick - one run of the timer
 * @live: the timer
 * @start_ns: when this tick began
 * @since: the time of the last tick, in jiffies
 * @period_ms: the time since the last tick
 * @elapsed_ms: the same, as it counts for heartbeats
 * @step_ms: the same, as it counts for silence
 * @busy: a request or a probe has been found outstanding
 * @has_requests: a request has
 */
struct rtrs_clt_tick {
	struct rtrs_clt_liveness *live;
	u64 start_ns;
	unsigned long since;
	u32 period_ms;
	u32 elapsed_ms;
	u32 step_ms;
	bool busy;
	bool has_requests;
};

/* Idle sessions have an account of their own, so that they delay no failover. */
static DEFINE_PER_CPU(u64, rtrs_clt_idle_paid_ns);
static DEFINE_PER_CPU(u64, rtrs_clt_busy_paid_ns);

static u32 rtrs_clt_tick_tuned(const struct rtrs_clt_tick *tick, enum rtrs_tunable tunable)
{
	return rtrs_tuned(tick->live->settings, tunable);
}

static void rtrs_clt_probe(struct rtrs_clt_con *con, struct rtrs_clt_tick *tick)
{
	tick->busy = true;
	if (con->liveness.probed || rtrs_clt_con_health(con) != RTRS_CON_SOUND)
		return;
	con->liveness.probed = true;
	con->liveness.quiet_ms = 0;
	con->liveness.repeated_ms = 0;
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
		if (state->probed)
			rtrs_congestion_note_delay(con->link->congestion, state->quiet_ms);
		state->probed = false;
		state->quiet_ms = 0;
		state->witnessed_ms = 0;
	}
	if (rtrs_clt_reqs_inflight(&con->reqs))
		tick->has_requests = true;
	else if (!state->probed)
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
	struct rtrs_clt_con *service = rtrs_clt_link_con(link, RTRS_CLT_SERVICE_CID);
	u32 received = 0, cid;

	link->liveness.heard = false;
	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++) {
		struct rtrs_clt_con *con = rtrs_clt_link_con(link, cid);

		rtrs_clt_listen_to_con(con, tick);
		link->liveness.heard |= con->liveness.heard;
		received += READ_ONCE(con->base.received);
	}
	if (link->liveness.heard)
		rtrs_congestion_note_heard(link->congestion, tick->since);
	/* A probe goes with each heartbeat, and finds an idle link dead much sooner. */
	if (rtrs_hb_tick(&link->hb, &service->base, received, tick->elapsed_ms, interval_ms) ||
	    READ_ONCE(link->liveness.must_answer))
		rtrs_clt_probe(service, tick);
}

/*
 * Returns whether a witness of the silent @con was heard, and probes them again.
 * They have the same number as @con, and so mostly share its CPU on both hosts. If there is
 * no other link, a connection that can be replaced has its siblings as witnesses.
 */
static bool rtrs_clt_call_witnesses(struct rtrs_clt_con *con, struct rtrs_clt_tick *tick)
{
	struct rtrs_clt_link *link = con->link, *other;
	bool heard = false, alone = true;
	struct rtrs_clt_con *witness;

	list_for_each_entry_rcu(other, tick->live->links, entry) {
		if (other == link || rtrs_clt_link_has_failed(other))
			continue;
		witness = rtrs_clt_link_con(other, con->base.cid);
		alone = false;
		heard |= witness->liveness.heard;
		rtrs_clt_probe(witness, tick);
	}
	return alone ? link->proto->has_cut && link->liveness.heard : heard;
}

/* What other sessions hear takes up to two ticks to show, however long those are. */
static bool rtrs_clt_route_is_heard(const struct rtrs_clt_link *link,
				    const struct rtrs_clt_tick *tick)
{
	return rtrs_congestion_quiet_ms(link->congestion) <= 2 * tick->period_ms;
}

/* Nothing that leads to the same place has been heard for @ms. */
static bool rtrs_clt_link_is_cut_off(const struct rtrs_clt_link *link,
				     const struct rtrs_clt_tick *tick, u32 ms)
{
	return !link->liveness.heard && !rtrs_clt_route_is_heard(link, tick) &&
	       rtrs_congestion_quiet_ms(link->congestion) >= ms;
}

/*
 * Other links to the same place are still heard, and their probes have lately waited twice as
 * long. If a lost probe were left for all of that time, it would keep the estimate up itself.
 */
static bool rtrs_clt_probe_is_queued(const struct rtrs_clt_con *con,
				     const struct rtrs_clt_tick *tick)
{
	return con->liveness.quiet_ms < rtrs_congestion_delay_ms(con->link->congestion) / 2 &&
	       rtrs_clt_route_is_heard(con->link, tick);
}

/*
 * If the probe or its answer was lost, another packet makes the adapters notice at once. If
 * no witness is heard either, an overload is as likely, so each repeat waits twice as long.
 */
static void rtrs_clt_repeat_probe(struct rtrs_clt_con *con, bool witnessed)
{
	struct rtrs_clt_con_liveness *state = &con->liveness;

	if (!witnessed && state->quiet_ms < 2 * state->repeated_ms)
		return;
	state->repeated_ms = state->quiet_ms;
	if (rtrs_sq_has_room(&con->base, 1))
		rtrs_sq_probe(&con->base);
}

/* The probe of @con is unanswered. This fails it or its link if that has lasted too long. */
static void rtrs_clt_weigh_silence(struct rtrs_clt_con *con, struct rtrs_clt_tick *tick)
{
	u32 dead_ms = rtrs_clt_tick_tuned(tick, RTRS_DEAD_PATH_MS);
	struct rtrs_clt_con_liveness *state = &con->liveness;
	struct rtrs_clt_link *link = con->link;
	u32 patience_ms = rtrs_congestion_patience_ms(link->congestion, 4 * dead_ms);
	bool witnessed = rtrs_clt_call_witnesses(con, tick);

	if (state->quiet_ms <= patience_ms / 2)
		rtrs_clt_repeat_probe(con, witnessed);
	/* A sibling's answer tells a silent connection from a silent link. */
	rtrs_clt_probe(rtrs_clt_link_con(link, rtrs_clt_con_is_service(con)), tick);

	if (witnessed) {
		state->witnessed_ms += tick->step_ms;
		if (state->witnessed_ms >= dead_ms && rtrs_clt_link_is_cut_off(link, tick, dead_ms))
			rtrs_clt_link_fail(link, -ETIMEDOUT, "silent while another path answers",
					   NULL);
		else if (state->witnessed_ms >= patience_ms)
			rtrs_con_fail_alone(&con->base, -ETIMEDOUT,
					    "a connection is silent while others answer", NULL);
	}
	if (rtrs_clt_con_is_service(con) && READ_ONCE(link->liveness.must_answer) &&
	    state->quiet_ms >= rtrs_clt_tick_tuned(tick, RTRS_CONNECT_TIMEOUT_MS) / 2)
		rtrs_clt_link_fail(link, -ECONNRESET, "the server has lost the session", NULL);
	if (state->quiet_ms < rtrs_clt_tick_tuned(tick, RTRS_LAST_PATH_MS))
		return;
	if (rtrs_clt_link_is_cut_off(link, tick, min(dead_ms, state->quiet_ms / 2)))
		rtrs_clt_link_fail(link, -ETIMEDOUT, "silent for too long", NULL);
	else
		rtrs_con_fail_alone(&con->base, -ETIMEDOUT, "silent for too long", NULL);
}

/*
 * The answer may be in the queue of @con while the CPU that it interrupts is stalled, and
 * on another adapter its witness has another CPU. So this CPU looks into the queue itself.
 * Returns false if it cannot, because the other one has begun to.
 */
static bool rtrs_clt_look_for_answer(struct rtrs_clt_con *con)
{
	if (rtrs_clt_quirk_cq_is_pending(con->base.cq))
		return false;
	rtrs_con_interrupt(&con->base);
	return true;
}

static void rtrs_clt_judge_link(struct rtrs_clt_link *link, struct rtrs_clt_tick *tick)
{
	bool suspect = false;
	u32 cid;

	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++) {
		struct rtrs_clt_con *con = rtrs_clt_link_con(link, cid);

		if (con->liveness.probed && con->liveness.quiet_ms &&
		    rtrs_clt_look_for_answer(con) && !rtrs_clt_probe_is_queued(con, tick))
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
static void rtrs_clt_schedule_tick(const struct rtrs_clt_tick *tick)
{
	u64 *paid_ns = tick->has_requests ? this_cpu_ptr(&rtrs_clt_busy_paid_ns) :
					    this_cpu_ptr(&rtrs_clt_idle_paid_ns);
	u64 turn_ns = rtrs_clt_charge_tick(paid_ns, tick->start_ns, ktime_get_ns());
	struct rtrs_clt_liveness *live = tick->live;
	bool was_busy = READ_ONCE(live->busy);
	u32 ms = tick->busy || was_busy ? rtrs_clt_busy_tick_ms(live) : rtrs_clt_idle_tick_ms(live);

	if (tick->busy != was_busy)
		WRITE_ONCE(live->busy, tick->busy);
	rtrs_clt_tick_within(live, max_t(u32, ms, div_u64(turn_ns, NSEC_PER_MSEC)));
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
			rtrs_con_poll(&rtrs_clt_link_con(link, cid)->base);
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
		.start_ns = ktime_get_ns(),
		.since = live->ticked_at,
		.period_ms = elapsed_ms,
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
		rtrs_clt_schedule_tick(&tick);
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
	rtrs_hb_send(&link->hb, rtrs_clt_link_service_con(link));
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

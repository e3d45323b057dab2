// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Notices paths that have gone silent, from one timer per session.
 *
 * A connection that has requests and hears nothing is probed. If that gets no
 * answer either, its counterparts on the other paths are probed, as witnesses.
 * Silence counts towards the short dead-path time only during ticks in which a
 * witness was heard: a stalled server or CPU silences them all, and is no reason
 * to drop a path. Ticks that come late count for little, so that our own stalls
 * are not blamed.
 */
#include "rtrs-clt.h"

struct rtrs_tick {
	u32 elapsed_ms;
	u32 step_ms;
	bool busy;
};

static void rtrs_clt_probe(struct rtrs_clt_con *con, struct rtrs_tick *tick)
{
	tick->busy = true;
	if (con->probed)
		return;
	con->probed = true;
	con->quiet_ms = 0;
	rtrs_sq_probe(&con->base);
}

static void rtrs_clt_listen_con(struct rtrs_clt_con *con, struct rtrs_tick *tick)
{
	u32 activity = READ_ONCE(con->base.activity);

	con->heard = activity != con->seen_activity;
	con->seen_activity = activity;
	if (con->heard) {
		if (con->probed && !con->base.cid)
			WRITE_ONCE(con->chan->doubted, false);
		con->probed = false;
		con->quiet_ms = 0;
		con->witnessed_ms = 0;
	}
	if (!con->probed && !READ_ONCE(con->inflight))
		return;

	tick->busy = true;
	if (!con->heard)
		con->quiet_ms += tick->step_ms;
	if (con->quiet_ms >= rtrs_tuned(con->chan->sess, RTRS_PROBE_INTERVAL_MS))
		rtrs_clt_probe(con, tick);
}

static void rtrs_clt_listen(struct rtrs_clt_chan *chan, struct rtrs_tick *tick)
{
	struct rtrs_clt_sess *sess = chan->sess;
	u32 received = 0, cid;

	chan->heard = false;
	for (cid = 0; cid < sess->nr_cons; cid++) {
		rtrs_clt_listen_con(chan->cons[cid], tick);
		chan->heard |= chan->cons[cid]->heard;
		received += READ_ONCE(chan->cons[cid]->base.received);
	}
	/* The probe is what finds an idle path dead in good time. */
	if (rtrs_hb_tick(&chan->hb, received, tick->elapsed_ms,
			 rtrs_tuned(sess, RTRS_HEARTBEAT_INTERVAL_MS), RTRS_HB_TIMEOUT_MS) ||
	    READ_ONCE(chan->doubted))
		rtrs_clt_probe(chan->cons[0], tick);
}

/*
 * Returns whether a witness of the silent @con was heard, and asks them again.
 * They have its number, and so are served by the same CPU.
 */
static bool rtrs_clt_call_witnesses(struct rtrs_clt_con *con, struct rtrs_tick *tick)
{
	struct rtrs_clt_chan *other;
	bool heard = false;

	list_for_each_entry_rcu(other, &con->chan->sess->chans, entry) {
		if (other == con->chan || READ_ONCE(other->failed))
			continue;
		heard |= other->cons[con->base.cid]->heard;
		rtrs_clt_probe(other->cons[con->base.cid], tick);
	}
	return heard;
}

/*
 * While others on its path are heard, a connection is more likely queued behind
 * them, or waiting for a retransmission, than without a route. Its silence then
 * counts for a quarter.
 */
static void rtrs_clt_weigh_silence(struct rtrs_clt_con *con, struct rtrs_tick *tick)
{
	struct rtrs_clt_chan *chan = con->chan;
	u32 dead_ms = rtrs_tuned(chan->sess, RTRS_DEAD_PATH_MS);

	/* If the probe or its answer was lost, the next packet shows that at once. */
	if (con->quiet_ms <= 2 * dead_ms && rtrs_sq_has_room(&con->base, 1))
		rtrs_sq_probe(&con->base);
	rtrs_clt_probe(chan->cons[0], tick);

	if (rtrs_clt_call_witnesses(con, tick)) {
		con->witnessed_ms += DIV_ROUND_UP(tick->step_ms, chan->heard ? 4 : 1);
		if (con->witnessed_ms >= dead_ms)
			rtrs_clt_chan_fail(chan, -ETIMEDOUT, "silent while another path answers",
					   NULL);
	}
	if (!con->base.cid && READ_ONCE(chan->doubted) &&
	    con->quiet_ms >= rtrs_tuned(chan->sess, RTRS_CONNECT_TIMEOUT_MS) / 2)
		rtrs_clt_chan_fail(chan, -ECONNRESET, "the server has lost the session", NULL);
	if (con->quiet_ms >= rtrs_tuned(chan->sess, RTRS_LAST_PATH_MS))
		rtrs_clt_chan_fail(chan, -ETIMEDOUT, "silent for too long", NULL);
}

static void rtrs_clt_judge_silence(struct rtrs_clt_chan *chan, struct rtrs_tick *tick)
{
	bool suspect = false;
	u32 cid;

	for (cid = 0; cid < chan->sess->nr_cons; cid++) {
		struct rtrs_clt_con *con = chan->cons[cid];

		if (con->probed && con->quiet_ms)
			rtrs_clt_weigh_silence(con, tick);
		suspect |= con->witnessed_ms > 0;
	}
	if (suspect != chan->suspect)
		WRITE_ONCE(chan->suspect, suspect);
}

static u32 rtrs_clt_idle_tick_ms(const struct rtrs_clt_sess *sess)
{
	return rtrs_tuned(sess, RTRS_HEARTBEAT_INTERVAL_MS) / 4;
}

static u32 rtrs_clt_busy_tick_ms(const struct rtrs_clt_sess *sess)
{
	return min(rtrs_tuned(sess, RTRS_PROBE_INTERVAL_MS), rtrs_clt_idle_tick_ms(sess));
}

static void rtrs_clt_tick_in(struct rtrs_clt_sess *sess, u32 ms)
{
	timer_reduce(&sess->watch, jiffies + msecs_to_jiffies(ms));
}

/* Any context, while a channel is up or under RCU. */
void rtrs_clt_watch_soon(struct rtrs_clt_sess *sess)
{
	WRITE_ONCE(sess->watch_closely, true);
	rtrs_clt_tick_in(sess, rtrs_clt_busy_tick_ms(sess));
}

/*
 * A request can be submitted just as watch_closely is cleared. One more short
 * tick finds it, which spares the IO path a barrier.
 */
static void rtrs_clt_schedule_tick(struct rtrs_clt_sess *sess, bool busy)
{
	bool was_busy = READ_ONCE(sess->watch_closely);

	if (busy != was_busy)
		WRITE_ONCE(sess->watch_closely, busy);
	rtrs_clt_tick_in(sess, busy || was_busy ? rtrs_clt_busy_tick_ms(sess) :
						  rtrs_clt_idle_tick_ms(sess));
}

/*
 * Whoever should poll may have stopped, and a probe's answer has to be seen.
 * Not from the timer: consumers expect polled requests to complete in a task.
 */
void rtrs_clt_poll_work(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, poll_work);
	u32 queue;

	for (queue = RTRS_POLL_QUEUE(0); queue < sess->nr_queues; queue++)
		rtrs_clt_rdma_cq_direct(sess, queue);
}

void rtrs_clt_watch_tick(struct timer_list *timer)
{
	struct rtrs_clt_sess *sess = container_of(timer, struct rtrs_clt_sess, watch);
	unsigned long now = jiffies;
	u32 elapsed_ms = jiffies_to_msecs(now - sess->watched_at);
	struct rtrs_tick tick = {
		.elapsed_ms = min(elapsed_ms, 2 * rtrs_clt_idle_tick_ms(sess)),
		.step_ms = min(elapsed_ms, 2 * rtrs_clt_busy_tick_ms(sess)),
	};
	struct rtrs_clt_chan *chan;

	sess->watched_at = now;
	rcu_read_lock();
	list_for_each_entry_rcu(chan, &sess->chans, entry)
		rtrs_clt_listen(chan, &tick);
	list_for_each_entry_rcu(chan, &sess->chans, entry)
		rtrs_clt_judge_silence(chan, &tick);
	rcu_read_unlock();

	if (sess->nr_queues > RTRS_POLL_QUEUE(0))
		queue_work(rtrs_clt_wq, &sess->poll_work);
	if (!list_empty(&sess->chans))
		rtrs_clt_schedule_tick(sess, tick.busy);
}

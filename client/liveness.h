/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_LIVENESS_H
#define RTRS_CLT_LIVENESS_H

#include <linux/minmax.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

struct rtrs_clt_link;
struct rtrs_clt_settings;

/**
 * struct rtrs_clt_con_liveness - what the timer knows of a connection
 * @seen_activity: its count of completions at the last tick
 * @quiet_ms: for how long it has been silent, or its probe unanswered
 * @witnessed_ms: how much of that counts, because a witness was heard
 * @repeated_ms: how much of it had passed when the probe was last repeated
 * @probed: it has been probed, and has not been heard since
 * @heard: it has had a completion during the last tick
 */
struct rtrs_clt_con_liveness {
	u32 seen_activity;
	u32 quiet_ms;
	u32 witnessed_ms;
	u32 repeated_ms;
	bool probed;
	bool heard;
};

/**
 * struct rtrs_clt_link_liveness - what the timer knows of a link
 * @suspect: it is silent while another link answers, so new requests avoid it
 * @heard: one of its connections was heard during the last tick
 * @must_answer: its server may have restarted, so it has to answer a probe soon
 */
struct rtrs_clt_link_liveness {
	bool suspect;
	bool heard;
	bool must_answer;
};

/**
 * struct rtrs_clt_liveness - the timer that watches a session's links
 * @busy: requests or probes are out, so the timer ticks often
 * @links: the links that are up, under RCU
 * @settings: the session's settings
 * @ticked_at: the time of the last tick, in jiffies
 * @timer: the timer
 * @poll_work: polls the polled connections after each tick
 */
struct rtrs_clt_liveness {
	bool busy;
	struct list_head *links;
	const struct rtrs_clt_settings *settings;
	unsigned long ticked_at;
	struct timer_list timer;
	struct work_struct poll_work;
};

/* The timers that share an account take at most one part in this many of a CPU's time. */
#define RTRS_CLT_TICK_SHARE	16
/* A tick that took longer than this was interrupted, and is charged only this much. */
#define RTRS_CLT_TICK_MAX_NS	NSEC_PER_MSEC

/*
 * Charges a tick that ran from @start_ns to @now_ns to an account, whose earlier ticks are
 * paid for at *@paid_ns. Returns how long the session has to wait for its next tick at least.
 */
static inline u64 rtrs_clt_charge_tick(u64 *paid_ns, u64 start_ns, u64 now_ns)
{
	u64 cost_ns = min_t(u64, now_ns - start_ns, RTRS_CLT_TICK_MAX_NS);

	*paid_ns = max(*paid_ns, now_ns) + RTRS_CLT_TICK_SHARE * cost_ns;
	return *paid_ns - now_ns;
}

void rtrs_clt_liveness_init(struct rtrs_clt_liveness *live, struct list_head *links,
			    const struct rtrs_clt_settings *settings);
void rtrs_clt_liveness_stop(struct rtrs_clt_liveness *live);
void rtrs_clt_liveness_tick_soon(struct rtrs_clt_liveness *live);
void rtrs_clt_liveness_link_up(struct rtrs_clt_liveness *live, struct rtrs_clt_link *link);
void rtrs_clt_liveness_demand_answer(struct rtrs_clt_liveness *live, struct rtrs_clt_link *link);

/* Has the timer tick often, as a request has gone out. Under load this is one read. */
static inline void rtrs_clt_liveness_request_sent(struct rtrs_clt_liveness *live)
{
	if (unlikely(!READ_ONCE(live->busy)))
		rtrs_clt_liveness_tick_soon(live);
}

#endif /* RTRS_CLT_LIVENESS_H */

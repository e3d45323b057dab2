// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each connection has a poller: a work item that handles the connection's
 * completions and then moves its waiting requests along. A work item never runs
 * twice at once, so what only the poller touches needs no lock.
 *
 * The RDMA core's IB_POLL_WORKQUEUE would not do. The block plug and the shared
 * doorbell have to know where a run begins and ends, and a run has to start
 * without a completion when memory or a slot becomes free.
 */
#include <linux/blkdev.h>

#include "buffers.h"
#include "link.h"
#include "moderation.h"
#include "module.h"
#include "params.h"
#include "poller.h"
#include "request.h"

/* The completions that one run handles before other connections get the CPU. */
#define RTRS_SRV_POLL_BUDGET	(4 * RTRS_SRV_POLL_BATCH)
/* Nothing tells a starved connection when there is memory again, so it retries. */
#define RTRS_SRV_RETRY_MS	10

static void rtrs_srv_poller_con_failed(struct rtrs_con *base, const struct rtrs_reason *reason)
{
	struct rtrs_srv_con *con = to_srv_con(base);
	struct rtrs_srv_link *link = con->link;

	if (reason->con_only && rtrs_srv_link_has_cut(link) &&
	    rtrs_srv_link_state(link) == RTRS_SRV_CONNECTED)
		rtrs_srv_con_lose(con, reason);
	else
		rtrs_srv_events_end(&link->events, RTRS_SRV_EV_FAIL, reason);
}

/* Requests and replies that waited for these sends are served at the end of the run. */
static void rtrs_srv_poller_sends_retired(struct rtrs_con *base)
{
	struct rtrs_srv_con *con = to_srv_con(base);

	rtrs_srv_cache_collect(con);
	if (rtrs_srv_con_is_service(con))
		wake_up(&con->link->events.wait);
}

const struct rtrs_con_ops rtrs_srv_poller_con_ops = {
	.fail = rtrs_srv_poller_con_failed,
	.retired = rtrs_srv_poller_sends_retired,
};

/* Calls the handlers of completions, and returns their number. */
static int rtrs_srv_poller_poll(struct rtrs_srv_poller *poller, struct ib_cq *cq)
{
	int done, nr, i;

	for (done = 0; done < RTRS_SRV_POLL_BUDGET; done += nr) {
		nr = ib_poll_cq(cq, RTRS_SRV_POLL_BATCH, poller->wcs);
		poller->burst = done + nr > 1;
		for (i = 0; i < nr; i++)
			poller->wcs[i].wr_cqe->done(cq, &poller->wcs[i]);
		if (nr < RTRS_SRV_POLL_BATCH)
			return done + max(nr, 0);
	}
	return done;
}

/*
 * Returns whether to run again without waiting for an interrupt. Other work items and
 * tasks get the CPU between two runs, so no connection keeps another from its turn.
 */
static bool rtrs_srv_poller_stays_busy(struct rtrs_srv_con *con, int done)
{
	u64 limit_ns = (u64)READ_ONCE(rtrs_srv_params.busy_poll_us) * NSEC_PER_USEC;
	struct rtrs_srv_poller *poller = &con->poller;

	if (likely(!limit_ns) || rtrs_srv_con_is_service(con))
		return false;
	if (done)
		poller->found_ns = poller->now_ns;
	return poller->now_ns - poller->found_ns < limit_ns;
}

static void rtrs_srv_poller_run(struct work_struct *work)
{
	struct rtrs_srv_con *con = container_of(work, struct rtrs_srv_con, poller.work);
	struct rtrs_srv_poller *poller = &con->poller;
	struct blk_plug plug;
	int done;

	if (READ_ONCE(poller->stopped))
		return;

	poller->now_ns = ktime_get_ns();
	blk_start_plug(&plug);
	done = rtrs_srv_poller_poll(poller, con->base.cq);
	if (rtrs_srv_queues_serve(con))
		queue_delayed_work(poller->wq, &poller->retry_work,
				   msecs_to_jiffies(RTRS_SRV_RETRY_MS));
	blk_finish_plug(&plug);
	rtrs_srv_queues_flush(con);

	rtrs_srv_moderation_sample(con->dim, done);
	if (done == RTRS_SRV_POLL_BUDGET || rtrs_srv_poller_stays_busy(con, done) ||
	    ib_req_notify_cq(con->base.cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0)
		rtrs_srv_poller_kick(poller);
}

static void rtrs_srv_poller_retry(struct work_struct *work)
{
	rtrs_srv_poller_kick(container_of(work, struct rtrs_srv_poller, retry_work.work));
}

/* Prepares the poller, and all that it serves, before the completion queue exists. */
void rtrs_srv_poller_init(struct rtrs_srv_con *con)
{
	struct rtrs_srv_poller *poller = &con->poller;

	poller->wq = rtrs_srv_con_is_service(con) ? rtrs_srv_service_wq : rtrs_srv_io_wq;
	INIT_WORK(&poller->work, rtrs_srv_poller_run);
	INIT_DELAYED_WORK(&poller->retry_work, rtrs_srv_poller_retry);
	rtrs_srv_queues_init(con);
	rtrs_srv_cache_init(con);
	con->proto->init(con);
}

/* Afterwards no work item touches the requests or buffers of @con. Its queue pair is drained. */
void rtrs_srv_poller_stop(struct rtrs_srv_con *con)
{
	WRITE_ONCE(con->poller.stopped, true);
	cancel_work_sync(&con->poller.work);
	rtrs_srv_queues_stop(con);
	cancel_delayed_work_sync(&con->poller.retry_work);
}

/*
 * A late interrupt or another connection may have queued the stopped poller
 * again. This waits for that run, once nothing is left that could queue another.
 */
void rtrs_srv_poller_exit(struct rtrs_srv_con *con)
{
	cancel_work_sync(&con->poller.work);
}

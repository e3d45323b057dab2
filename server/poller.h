/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The work item that handles a connection's completions.
 */
#ifndef RTRS_SRV_POLLER_H
#define RTRS_SRV_POLLER_H

#include <linux/workqueue.h>

#include "core/conn.h"

/* The completions that are taken from the driver with one call. */
#define RTRS_SRV_POLL_BATCH	16

struct rtrs_srv_con;

struct rtrs_srv_poller {
	struct workqueue_struct *wq;
	struct work_struct work;
	/* When the current run began. That counts as its requests' time of arrival. */
	u64 now_ns;
	/* With busy_poll_us, when the last run began that found a completion. */
	u64 found_ns;
	/* The current run has found more than one completion. */
	bool burst;
	/* The queue pair has been drained, so further runs do nothing. */
	bool stopped;
	struct delayed_work retry_work;
	struct ib_wc wcs[RTRS_SRV_POLL_BATCH];
};

extern const struct rtrs_con_ops rtrs_srv_poller_con_ops;

void rtrs_srv_poller_init(struct rtrs_srv_con *con);
void rtrs_srv_poller_stop(struct rtrs_srv_con *con);
void rtrs_srv_poller_exit(struct rtrs_srv_con *con);

/* Has the poller run once more. This may be called from any context. */
static inline void rtrs_srv_poller_kick(struct rtrs_srv_poller *poller)
{
	queue_work(poller->wq, &poller->work);
}

#endif /* RTRS_SRV_POLLER_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_WORK_H
#define RTRS_CLT_WORK_H

#include <linux/completion.h>
#include <linux/workqueue.h>

/* The pause before a work item that has found no memory tries again. */
#define RTRS_CLT_MEMORY_RETRY	msecs_to_jiffies(10)

/* Runs the paths' workers, failover and polling. */
extern struct workqueue_struct *rtrs_clt_wq;
/* Makes buffers and memory regions for connections that are short of them. */
extern struct workqueue_struct *rtrs_clt_alloc_wq;
/* Tells consumers that their sessions have gone offline or online. */
extern struct workqueue_struct *rtrs_clt_notify_wq;
/* Removes paths and closes sessions. */
extern struct workqueue_struct *rtrs_clt_teardown_wq;

int rtrs_clt_work_init(void);
void rtrs_clt_work_exit(void);
int rtrs_clt_await_teardown(struct completion *done);

#endif /* RTRS_CLT_WORK_H */

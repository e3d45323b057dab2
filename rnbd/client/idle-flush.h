/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_IDLE_FLUSH_H
#define RNBD_CLT_IDLE_FLUSH_H

#include <linux/completion.h>
#include <linux/spinlock.h>

struct rnbd_clt_queue;
struct rtrs_permit;

/**
 * struct rnbd_clt_idle_flush - the flush that the driver sends for an idle disk
 * @queue: the request queue of its disk
 * @lock: keeps @permit from being returned while the flush is aborted
 * @permit: set while the transport has the flush
 * @device_id: the id that it was sent to
 * @cleans: it covers unflushed writes
 * @done: complete unless a flush is under way
 */
struct rnbd_clt_idle_flush {
	struct rnbd_clt_queue *queue;
	spinlock_t lock;		/* innermost */
	struct rtrs_permit *permit;
	u32 device_id;
	bool cleans;
	struct completion done;
};

void rnbd_clt_idle_flush_init(struct rnbd_clt_idle_flush *flush, struct rnbd_clt_queue *queue);
void rnbd_clt_idle_flush_if_due(struct rnbd_clt_idle_flush *flush);
void rnbd_clt_idle_flush_stop(struct rnbd_clt_idle_flush *flush);

#endif /* RNBD_CLT_IDLE_FLUSH_H */

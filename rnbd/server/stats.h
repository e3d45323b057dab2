/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The statistics of a mapping. Each CPU has its own, for the requests that it has started.
 */
#ifndef RNBD_SERVER_STATS_H
#define RNBD_SERVER_STATS_H

#include <linux/jiffies.h>
#include <linux/list.h>
#include <linux/percpu.h>
#include <linux/spinlock.h>

#include "wire.h"

/**
 * struct rnbd_srv_counts - what the requests that have ended add up to
 * @requests: the reads and the writes, by their enum rnbd_op
 * @bytes: their sizes
 * @ticks: the jiffies that they took. A clock that is this cheap still gives the right mean
 * @errors: requests of any kind that have failed
 */
struct rnbd_srv_counts {
	u64 requests[2];
	u64 bytes[2];
	u64 ticks;
	u64 errors;
};

/**
 * struct rnbd_srv_stats - one CPU's statistics
 * @lock: guards the rest; completions take it, from any context
 * @running: the requests that have not ended, the oldest first
 * @counts: those that have
 */
struct rnbd_srv_stats {
	spinlock_t lock;	/* innermost */
	struct list_head running;
	struct rnbd_srv_counts counts;
};

/**
 * struct rnbd_srv_tally - a request's part in the statistics
 * @node: among the running requests
 * @stats: those of the CPU that started it
 * @start: when it did, in jiffies
 */
struct rnbd_srv_tally {
	struct list_head node;
	struct rnbd_srv_stats *stats;
	unsigned long start;
};

void rnbd_srv_count_refused_open(void);
unsigned long rnbd_srv_refused_opens(void);
struct rnbd_srv_stats __percpu *rnbd_srv_stats_alloc(void);
ssize_t rnbd_srv_stats_emit(struct rnbd_srv_stats __percpu *all, char *buf);

static inline void rnbd_srv_tally_start(struct rnbd_srv_tally *tally,
					struct rnbd_srv_stats __percpu *all)
{
	struct rnbd_srv_stats *stats = raw_cpu_ptr(all);
	unsigned long flags;

	tally->stats = stats;
	tally->start = jiffies;
	spin_lock_irqsave(&stats->lock, flags);
	list_add_tail(&tally->node, &stats->running);
	spin_unlock_irqrestore(&stats->lock, flags);
}

static inline void rnbd_srv_tally_end(struct rnbd_srv_tally *tally,
				      const struct rnbd_io_desc *desc, int err)
{
	struct rnbd_srv_stats *stats = tally->stats;
	unsigned long flags;

	spin_lock_irqsave(&stats->lock, flags);
	list_del(&tally->node);
	if (rnbd_op_has_data(desc->op)) {
		stats->counts.requests[desc->op]++;
		stats->counts.bytes[desc->op] += desc->bytes;
		stats->counts.ticks += jiffies - tally->start;
	}
	if (unlikely(err))
		stats->counts.errors++;
	spin_unlock_irqrestore(&stats->lock, flags);
}

#endif /* RNBD_SERVER_STATS_H */

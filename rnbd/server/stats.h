/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The statistics of a mapping. Each CPU has its own, for the requests that have ended on it.
 */
#ifndef RNBD_SERVER_STATS_H
#define RNBD_SERVER_STATS_H

#include <linux/percpu.h>
#include <linux/u64_stats_sync.h>

#include "wire.h"

struct rnbd_srv_map;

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
 * struct rnbd_srv_stats - one CPU's statistics, which it changes with interrupts off
 * @counts: the figures
 * @sync: lets a 32-bit reader see each of them whole
 */
struct rnbd_srv_stats {
	struct rnbd_srv_counts counts;
	struct u64_stats_sync sync;
};

void rnbd_srv_count_refused_open(void);
unsigned long rnbd_srv_refused_opens(void);
struct rnbd_srv_stats __percpu *rnbd_srv_stats_alloc(void);
ssize_t rnbd_srv_stats_emit(const struct rnbd_srv_map *map, char *buf);

static inline void rnbd_srv_stats_count(struct rnbd_srv_stats __percpu *all,
					const struct rnbd_io_desc *desc, unsigned long ticks,
					int err)
{
	struct rnbd_srv_stats *stats;
	unsigned long flags;

	local_irq_save(flags);
	stats = this_cpu_ptr(all);
	u64_stats_update_begin(&stats->sync);
	if (rnbd_op_has_data(desc->op)) {
		stats->counts.requests[desc->op]++;
		stats->counts.bytes[desc->op] += desc->bytes;
		stats->counts.ticks += ticks;
	}
	if (unlikely(err))
		stats->counts.errors++;
	u64_stats_update_end(&stats->sync);
	local_irq_restore(flags);
}

#endif /* RNBD_SERVER_STATS_H */

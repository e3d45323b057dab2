/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The statistics of a mapping. Each CPU has its own, for the requests that have ended on it.
 */
#ifndef RNBD_SERVER_STATS_H
#define RNBD_SERVER_STATS_H

#include <linux/percpu.h>

#include "wire.h"

struct rnbd_srv_map;

/**
 * struct rnbd_srv_stats - what the requests that have ended add up to
 * @requests: the reads and the writes, by their enum rnbd_op
 * @bytes: their sizes
 * @ticks: the jiffies that they took. A clock that is this cheap still gives the right mean
 * @errors: requests of any kind that have failed
 */
struct rnbd_srv_stats {
	u64 requests[2];
	u64 bytes[2];
	u64 ticks;
	u64 errors;
};

void rnbd_srv_count_refused_open(void);
unsigned long rnbd_srv_refused_opens(void);
ssize_t rnbd_srv_stats_emit(const struct rnbd_srv_map *map, char *buf);

static inline void rnbd_srv_stats_count(struct rnbd_srv_stats __percpu *stats,
					const struct rnbd_io_desc *desc, unsigned long ticks,
					int err)
{
	if (rnbd_op_has_data(desc->op)) {
		this_cpu_inc(stats->requests[desc->op]);
		this_cpu_add(stats->bytes[desc->op], desc->bytes);
		this_cpu_add(stats->ticks, ticks);
	}
	if (unlikely(err))
		this_cpu_inc(stats->errors);
}

#endif /* RNBD_SERVER_STATS_H */

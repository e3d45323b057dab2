// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The statistics that sysfs shows: the sums of each mapping, and the refused OPENs.
 */
#include <linux/sysfs.h>

#include "map.h"
#include "stats.h"

static atomic_long_t rnbd_srv_refusals;

void rnbd_srv_count_refused_open(void)
{
	atomic_long_inc(&rnbd_srv_refusals);
}

unsigned long rnbd_srv_refused_opens(void)
{
	return atomic_long_read(&rnbd_srv_refusals);
}

static void rnbd_srv_stats_add(struct rnbd_srv_stats *sum, const struct rnbd_srv_stats *stats)
{
	int op;

	for (op = RNBD_OP_READ; op <= RNBD_OP_WRITE; op++) {
		sum->requests[op] += READ_ONCE(stats->requests[op]);
		sum->bytes[op] += READ_ONCE(stats->bytes[op]);
	}
	sum->ticks += READ_ONCE(stats->ticks);
	sum->errors += READ_ONCE(stats->errors);
}

ssize_t rnbd_srv_stats_emit(const struct rnbd_srv_map *map, char *buf)
{
	struct rnbd_srv_stats sum = {};
	unsigned long oldest;
	unsigned int running;
	int cpu;

	for_each_possible_cpu(cpu)
		rnbd_srv_stats_add(&sum, per_cpu_ptr(map->stats, cpu));
	running = rtrs_srv_count_marked(map->table->rtrs, rnbd_srv_map_mark(map), &oldest);
	return sysfs_emit(buf, "%llu %llu %llu %llu %llu %llu %u %llu\n",
			  sum.requests[RNBD_OP_READ], sum.bytes[RNBD_OP_READ],
			  sum.requests[RNBD_OP_WRITE], sum.bytes[RNBD_OP_WRITE],
			  jiffies64_to_msecs(sum.ticks), sum.errors, running,
			  jiffies64_to_msecs(oldest));
}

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

/* Returns statistics for free_percpu(), or NULL. */
struct rnbd_srv_stats __percpu *rnbd_srv_stats_alloc(void)
{
	struct rnbd_srv_stats __percpu *all = alloc_percpu(struct rnbd_srv_stats);
	int cpu;

	if (!all)
		return NULL;
	for_each_possible_cpu(cpu)
		u64_stats_init(&per_cpu_ptr(all, cpu)->sync);
	return all;
}

static void rnbd_srv_stats_add(struct rnbd_srv_counts *sum, const struct rnbd_srv_stats *stats)
{
	struct rnbd_srv_counts counts;
	unsigned int seq;
	int op;

	do {
		seq = u64_stats_fetch_begin(&stats->sync);
		/* A 64-bit host reads each figure whole, and any other tries again. */
		counts = data_race(stats->counts);
	} while (u64_stats_fetch_retry(&stats->sync, seq));
	for (op = RNBD_OP_READ; op <= RNBD_OP_WRITE; op++) {
		sum->requests[op] += counts.requests[op];
		sum->bytes[op] += counts.bytes[op];
	}
	sum->ticks += counts.ticks;
	sum->errors += counts.errors;
}

static unsigned int rnbd_srv_stats_running(const struct rnbd_srv_map *map, unsigned long *oldest)
{
	struct rnbd_srv_map_table *table = map->table;

	*oldest = 0;
	guard(mutex)(&table->rtrs_mutex);
	return table->rtrs ? rtrs_srv_count_marked(table->rtrs, rnbd_srv_map_mark(map), oldest) : 0;
}

ssize_t rnbd_srv_stats_emit(const struct rnbd_srv_map *map, char *buf)
{
	struct rnbd_srv_counts sum = {};
	unsigned long oldest;
	unsigned int running;
	int cpu;

	for_each_possible_cpu(cpu)
		rnbd_srv_stats_add(&sum, per_cpu_ptr(map->stats, cpu));
	running = rnbd_srv_stats_running(map, &oldest);
	return sysfs_emit(buf, "%llu %llu %llu %llu %llu %llu %u %llu\n",
			  sum.requests[RNBD_OP_READ], sum.bytes[RNBD_OP_READ],
			  sum.requests[RNBD_OP_WRITE], sum.bytes[RNBD_OP_WRITE],
			  jiffies64_to_msecs(sum.ticks), sum.errors, running,
			  jiffies64_to_msecs(oldest));
}

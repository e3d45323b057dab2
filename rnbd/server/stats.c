// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The statistics that sysfs shows: the sums of each mapping, and the refused OPENs.
 */
#include <linux/sysfs.h>

#include "stats.h"

struct rnbd_srv_totals {
	struct rnbd_srv_counts counts;
	unsigned int running;
	unsigned long oldest;
};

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
	for_each_possible_cpu(cpu) {
		spin_lock_init(&per_cpu_ptr(all, cpu)->lock);
		INIT_LIST_HEAD(&per_cpu_ptr(all, cpu)->running);
	}
	return all;
}

static void rnbd_srv_stats_add(struct rnbd_srv_totals *sum, struct rnbd_srv_stats *stats)
{
	const struct rnbd_srv_tally *tally;
	int op;

	spin_lock_irq(&stats->lock);
	for (op = RNBD_OP_READ; op <= RNBD_OP_WRITE; op++) {
		sum->counts.requests[op] += stats->counts.requests[op];
		sum->counts.bytes[op] += stats->counts.bytes[op];
	}
	sum->counts.ticks += stats->counts.ticks;
	sum->counts.errors += stats->counts.errors;
	list_for_each_entry(tally, &stats->running, node) {
		sum->running++;
		sum->oldest = max(sum->oldest, jiffies - tally->start);
	}
	spin_unlock_irq(&stats->lock);
}

ssize_t rnbd_srv_stats_emit(struct rnbd_srv_stats __percpu *all, char *buf)
{
	struct rnbd_srv_totals sum = {};
	int cpu;

	for_each_possible_cpu(cpu)
		rnbd_srv_stats_add(&sum, per_cpu_ptr(all, cpu));
	return sysfs_emit(buf, "%llu %llu %llu %llu %llu %llu %u %llu\n",
			  sum.counts.requests[RNBD_OP_READ], sum.counts.bytes[RNBD_OP_READ],
			  sum.counts.requests[RNBD_OP_WRITE], sum.counts.bytes[RNBD_OP_WRITE],
			  jiffies64_to_msecs(sum.counts.ticks), sum.counts.errors, sum.running,
			  jiffies64_to_msecs(sum.oldest));
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spreads a session's queues, which consumers name, over the connections that
 * each of its links has.
 */
#include <linux/cpumask.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/topology.h>

#include "core/wire.h"
#include "queues.h"
#include "rtrs.h"

static unsigned int nr_io_cons;
module_param(nr_io_cons, uint, 0644);
MODULE_PARM_DESC(nr_io_cons, "IO connections per path; 0 for one per online CPU");

/* CPUs that share a connection are neighbours in one NUMA node where possible. */
static void rtrs_clt_queues_assign(struct rtrs_clt_queues *queues, u32 nr_cpus)
{
	u32 queue, rank = 0;
	int node, cpu;

	/* A CPU that is offline gets a connection too, as it may come online. */
	for (queue = 0; queue < nr_cpu_ids; queue++)
		queues->cid[queue] = 1 + queue % queues->nr_io_cons;
	for_each_online_node(node)
		for_each_cpu_and(cpu, cpumask_of_node(node), cpu_online_mask)
			queues->cid[cpu] = 1 + rank++ % nr_cpus * queues->nr_io_cons / nr_cpus;
	for (; queue < queues->nr_queues; queue++)
		queues->cid[queue] = rtrs_clt_queues_first_polled(queues) + queue - nr_cpu_ids;
}

int rtrs_clt_queues_init(struct rtrs_clt_queues *queues, const struct rtrs_clt_config *cfg)
{
	u32 wanted = cfg->nr_io_cons ?: READ_ONCE(nr_io_cons);
	u32 nr_cpus = num_online_cpus();

	queues->nr_io_cons = min3(wanted ?: nr_cpus, nr_cpus,
				  RTRS_MAX_CONS - 1 - cfg->nr_poll_queues);
	queues->nr_cons = 1 + queues->nr_io_cons + cfg->nr_poll_queues;
	queues->nr_queues = nr_cpu_ids + cfg->nr_poll_queues;
	queues->cid = kzalloc_objs(*queues->cid, queues->nr_queues);
	if (!queues->cid)
		return -ENOMEM;
	rtrs_clt_queues_assign(queues, nr_cpus);
	return 0;
}

void rtrs_clt_queues_exit(struct rtrs_clt_queues *queues)
{
	kfree(queues->cid);
}

/* Returns the first CPU that uses connection @cid, or any CPU if none does. */
int rtrs_clt_queues_first_cpu(const struct rtrs_clt_queues *queues, u16 cid)
{
	int cpu;

	for_each_online_cpu(cpu)
		if (queues->cid[cpu] == cid)
			return cpu;
	return cpumask_first(cpu_online_mask);
}

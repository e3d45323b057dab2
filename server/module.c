// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What all servers of the module share: the list of links and the workqueues.
 */
#include <linux/errno.h>
#include <linux/init.h>

#include "module.h"

/* module.h says what this mutex guards. */
DEFINE_MUTEX(rtrs_srv_mutex);
LIST_HEAD(rtrs_srv_links);

/* Runs the links' workers. */
struct workqueue_struct *rtrs_srv_link_wq;

/* Stops connections. Thousands may end at once, and must not hold up the links' workers. */
struct workqueue_struct *rtrs_srv_con_wq;

/*
 * Runs the pollers of service connections. They need a queue of their own to
 * answer heartbeats and fences, because a consumer that sleeps can hold up
 * every worker of rtrs_srv_io_wq.
 */
struct workqueue_struct *rtrs_srv_service_wq;

/* Runs every work item that hands requests to the consumer. */
struct workqueue_struct *rtrs_srv_io_wq;

int __init rtrs_srv_workqueues_create(void)
{
	unsigned int flags = WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM;

	rtrs_srv_link_wq = alloc_workqueue("rtrs_srv_path", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!rtrs_srv_link_wq)
		return -ENOMEM;
	rtrs_srv_con_wq = alloc_workqueue("rtrs_srv_con", WQ_UNBOUND, 0);
	if (!rtrs_srv_con_wq)
		goto destroy_link_wq;
	rtrs_srv_service_wq = alloc_workqueue("rtrs_srv_service", flags, 0);
	if (!rtrs_srv_service_wq)
		goto destroy_con_wq;
	rtrs_srv_io_wq = alloc_workqueue("rtrs_srv_io", flags, WQ_MAX_ACTIVE);
	if (!rtrs_srv_io_wq)
		goto destroy_service_wq;
	return 0;

destroy_service_wq:
	destroy_workqueue(rtrs_srv_service_wq);
destroy_con_wq:
	destroy_workqueue(rtrs_srv_con_wq);
destroy_link_wq:
	destroy_workqueue(rtrs_srv_link_wq);
	return -ENOMEM;
}

void rtrs_srv_workqueues_destroy(void)
{
	destroy_workqueue(rtrs_srv_link_wq);
	destroy_workqueue(rtrs_srv_con_wq);
	destroy_workqueue(rtrs_srv_service_wq);
	destroy_workqueue(rtrs_srv_io_wq);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The transport hands over the requests of many disks in one thread, which must not
 * sleep for any of them. So each mapping has a work item for each CPU, its submitter,
 * which sleeps in that thread's place and keeps only its own disk waiting.
 */
#include <linux/blk-mq.h>
#include <linux/blkdev.h>

#include "submitter.h"

static struct workqueue_struct *rnbd_srv_submit_wq;

/*
 * Does REQ_NOWAIT keep submit_bio() from sleeping, and do nothing else? A blocking driver
 * sleeps when the plug is flushed. Drivers that stack, such as dm and md, may sleep in
 * spite of the flag, or take a refusal from below for a fault of that device.
 */
bool rnbd_srv_bdev_honours_nowait(struct block_device *bdev)
{
	struct request_queue *q = bdev_get_queue(bdev);
	struct gendisk *gd = bdev->bd_disk;
	bool honours;

	if (!queue_is_mq(q) || !bdev_nowait(bdev))
		return false;
	/* A driver frees its tag set once the disk is not live, which this mutex holds off. */
	mutex_lock(&gd->open_mutex);
	honours = disk_live(gd) && !(q->tag_set->flags & (BLK_MQ_F_BLOCKING | BLK_MQ_F_STACKING));
	mutex_unlock(&gd->open_mutex);
	return honours;
}

static void rnbd_srv_submitter_run(struct work_struct *work)
{
	struct rnbd_srv_submitter *submitter = container_of(work, struct rnbd_srv_submitter, work);
	struct rnbd_srv_step *step, *next;
	struct llist_node *steps;
	struct blk_plug plug;

	WRITE_ONCE(submitter->running, true);
	steps = llist_reverse_order(llist_del_all(&submitter->steps));
	blk_start_plug(&plug);
	llist_for_each_entry_safe(step, next, steps, node)
		step->run(step);
	blk_finish_plug(&plug);
	WRITE_ONCE(submitter->running, false);
}

/*
 * Has this CPU's submitter call @run. Any context. The work item takes the list once for
 * each time that it is queued, so the step cannot end its mapping before queue_work_on().
 */
void rnbd_srv_submitter_add(struct rnbd_srv_submitter __percpu *submitters,
			    struct rnbd_srv_step *step, void (*run)(struct rnbd_srv_step *step))
{
	int cpu = get_cpu();
	struct rnbd_srv_submitter *submitter = per_cpu_ptr(submitters, cpu);

	step->run = run;
	if (llist_add(&step->node, &submitter->steps))
		queue_work_on(cpu, rnbd_srv_submit_wq, &submitter->work);
	put_cpu();
}

/* The caller frees them with free_percpu(), and flushes them first if they have had a step. */
struct rnbd_srv_submitter __percpu *rnbd_srv_submitters_alloc(void)
{
	struct rnbd_srv_submitter __percpu *submitters = alloc_percpu(struct rnbd_srv_submitter);
	int cpu;

	if (!submitters)
		return NULL;
	for_each_possible_cpu(cpu)
		INIT_WORK(&per_cpu_ptr(submitters, cpu)->work, rnbd_srv_submitter_run);
	return submitters;
}

/* No step is left, but a work item may not have returned from its last one yet. */
void rnbd_srv_submitters_flush(struct rnbd_srv_submitter __percpu *submitters)
{
	int cpu;

	for_each_possible_cpu(cpu)
		flush_work(&per_cpu_ptr(submitters, cpu)->work);
}

/* The priority is that of the transport's threads, which would otherwise starve these. */
int __init rnbd_srv_submitters_init(void)
{
	rnbd_srv_submit_wq = alloc_workqueue("rnbd_server_submit",
					     WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM,
					     WQ_MAX_ACTIVE);
	return rnbd_srv_submit_wq ? 0 : -ENOMEM;
}

void rnbd_srv_submitters_exit(void)
{
	destroy_workqueue(rnbd_srv_submit_wq);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mapping and unmapping: the order of their steps, and their time limits.
 *
 * The block layer waits for a disk's IO when it adds the disk and when it deletes
 * it. Those waits have no time limit and cannot be killed, so this file supplies
 * both (guarantee 8): it fails the IO that they wait for, or waits in their place.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "check.h"
#include "disk.h"
#include "map-options.h"
#include "map.h"
#include "recovery.h"

/* How often a partition scan is looked at, and how long it has once it is given up. */
#define RNBD_CLT_SCAN_TICK	(HZ / 10)

/**
 * struct rnbd_clt_mapping - a disk, with what only its map and unmap need
 * @disk: the disk. Its reference count is this structure's
 * @files: its part of sysfs
 * @succeeded: the map did, so the unmap is worth a line in the log
 * @at_exit: the module is being unloaded, and nobody waits for @unmapped
 * @unmap_work: runs rnbd_clt_teardown()
 * @unmapped: that work has ended
 */
struct rnbd_clt_mapping {
	struct rnbd_clt_disk disk;
	const struct rnbd_clt_disk_files *files;
	bool succeeded;
	bool at_exit;
	struct work_struct unmap_work;
	struct completion unmapped;
};

/**
 * struct rnbd_clt_scan - watches over a new disk's partition scan
 * @work: looks at the scan every RNBD_CLT_SCAN_TICK
 * @disk: the disk
 * @task: the task that is mapping it
 * @deadline: when the scan is given up, in jiffies
 * @err: why it was given up, or 0
 */
struct rnbd_clt_scan {
	struct delayed_work work;
	struct rnbd_clt_disk *disk;
	struct task_struct *task;
	unsigned long deadline;
	int err;
};

static struct workqueue_struct *rnbd_clt_unmap_wq;

const struct rnbd_clt_sess_ops rnbd_clt_sess_ops = {
	.close_disks = rnbd_clt_close_disks,
	.reopen_disks = rnbd_clt_reopen_disks,
	.wants_device = rnbd_clt_disk_wanted,
	.check = rnbd_clt_check_disks,
};

static struct rnbd_clt_mapping *to_mapping(struct rnbd_clt_disk *disk)
{
	return container_of(disk, struct rnbd_clt_mapping, disk);
}

/* Unmapping */

static void rnbd_clt_stop_io(struct rnbd_clt_mapping *mapping)
{
	struct rnbd_clt_disk *disk = &mapping->disk;
	bool added = disk->gd && disk_live(disk->gd);

	/* A reopen that is waiting for the server sees that the disk is leaving. */
	rnbd_clt_admin_wake(&disk->sess->admin);
	if (added)
		rnbd_clt_queue_drain(&disk->queue, RNBD_CLT_GRACE);
	mapping->files->del(disk);
	rnbd_clt_recovery_stop(&disk->recovery);
	rnbd_clt_follow_stop(&disk->follow);
	if (added)
		del_gendisk(disk->gd);
	rnbd_clt_idle_flush_stop(&disk->idle_flush);
	if (rnbd_clt_hold_has_doubts(&disk->queue.hold))
		rnbd_clt_sess_leave_doubt(disk->sess);
}

/*
 * Undoes a map, or as much of one as was done, for a disk that is leaving. It ends
 * within a time limit whatever the server does, and puts the map's references.
 */
static void rnbd_clt_teardown(struct rnbd_clt_mapping *mapping, bool tell_server)
{
	struct rnbd_clt_disk *disk = &mapping->disk;
	struct rnbd_clt_sess *sess = disk->sess;

	rnbd_clt_stop_io(mapping);
	rnbd_clt_disk_leave_session(disk, tell_server);
	rnbd_clt_queue_stop(&disk->queue);
	if (disk->gd)
		rnbd_clt_queue_put_gendisk(&disk->queue, disk->gd);
	if (mapping->succeeded)
		rnbd_clt_disk_log(pr_info, disk, "unmapped");
	kobject_put(&disk->kobj);
	rnbd_clt_sess_put(sess);
}

/*
 * The end of the session closes its devices on the server. The claims that this leaves
 * are in nobody's way, but for one that a migration waits on.
 */
static void rnbd_clt_teardown_at_exit(struct rnbd_clt_mapping *mapping)
{
	struct rnbd_clt_disk *disk = &mapping->disk;

	rnbd_clt_disk_begin_unmap(disk, true);
	rnbd_clt_teardown(mapping, READ_ONCE(disk->info.shared) &&
			  !rnbd_clt_admin_overdue(&disk->sess->admin));
}

static void rnbd_clt_unmap_work(struct work_struct *work)
{
	struct rnbd_clt_mapping *mapping = container_of(work, struct rnbd_clt_mapping, unmap_work);

	kobject_get(&mapping->disk.kobj);
	if (mapping->at_exit)
		rnbd_clt_teardown_at_exit(mapping);
	else
		rnbd_clt_teardown(mapping, true);
	complete(&mapping->unmapped);
	kobject_put(&mapping->disk.kobj);
}

/*
 * Tears down a disk that is leaving. A work item does that, so that if the caller
 * is killed it can return at once, and the disk's last IO still has its full time.
 */
void rnbd_clt_finish_unmap(struct rnbd_clt_disk *disk)
{
	struct rnbd_clt_mapping *mapping = to_mapping(disk);

	kobject_get(&disk->kobj);
	queue_work(rnbd_clt_unmap_wq, &mapping->unmap_work);
	/*
	 * The work still has a reference when it signals. Wait for that to go too, so
	 * that the N of rnbd<N> is free for a map that follows this unmap.
	 */
	if (!wait_for_completion_killable(&mapping->unmapped))
		flush_work(&mapping->unmap_work);
	kobject_put(&disk->kobj);
}

void rnbd_clt_map_release(struct kobject *kobj)
{
	struct rnbd_clt_disk *disk = container_of(kobj, struct rnbd_clt_disk, kobj);

	rnbd_clt_disk_destroy(disk);
	kfree(to_mapping(disk));
}

static void rnbd_clt_drain_session(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_disk *disk;

	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess)
		if (rnbd_clt_disk_mapped(disk))
			rnbd_clt_queue_drain(&disk->queue, RNBD_CLT_GRACE);
	rnbd_clt_sess_unlock(sess);
}

/* Gives the IO of all disks RNBD_CLT_GRACE to finish, and fails it after that. */
void rnbd_clt_drain_all(void)
{
	rnbd_clt_sess_for_each(rnbd_clt_drain_session);
}

static void rnbd_clt_unmap_session(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_disk *disk;

	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess) {
		to_mapping(disk)->at_exit = true;
		queue_work(rnbd_clt_unmap_wq, &to_mapping(disk)->unmap_work);
	}
	rnbd_clt_sess_unlock(sess);
}

/*
 * For the module's exit, when no user can start a map or an unmap any more. The disks go
 * side by side, because each mostly waits: for its IO, and for RCU grace periods.
 */
void rnbd_clt_unmap_all(void)
{
	rnbd_clt_drain_all();
	/* An unmap whose caller was killed may still be under way. */
	flush_workqueue(rnbd_clt_unmap_wq);
	rnbd_clt_sess_for_each(rnbd_clt_unmap_session);
	flush_workqueue(rnbd_clt_unmap_wq);
}

/* Mapping */

static struct rnbd_clt_mapping *rnbd_clt_mapping_alloc(struct rnbd_clt_sess *sess,
						       const struct rnbd_map_options *opts,
						       const struct rnbd_clt_disk_files *files)
{
	struct rnbd_clt_mapping *mapping = kzalloc_obj(*mapping);

	if (!mapping)
		return NULL;
	mapping->files = files;
	INIT_WORK(&mapping->unmap_work, rnbd_clt_unmap_work);
	init_completion(&mapping->unmapped);
	rnbd_clt_recovery_init(&mapping->disk);
	rnbd_clt_follow_init(&mapping->disk.follow);
	if (rnbd_clt_disk_init(&mapping->disk, sess, opts, files->ktype)) {
		kobject_put(&mapping->disk.kobj);
		return NULL;
	}
	return mapping;
}

static int rnbd_clt_first_attach(struct rnbd_clt_disk *disk, const struct rnbd_clt_opening *opening)
{
	int err;

	/*
	 * A mainline server may have given this disk the device id of an unmapped
	 * one, whose late writes could then land anywhere on it. Our server never
	 * reuses an id, and refuses a disk whose earlier IO is still running.
	 */
	if (!opening->info.has_ids && rnbd_clt_sess_has_doubt(disk->sess))
		rnbd_clt_hold_add_doubt(&disk->queue.hold, 0, RNBD_DISK_SECTORS_MAX);

	err = rnbd_clt_disk_alloc_gendisk(disk, &opening->info);
	if (err)
		return err;
	rnbd_clt_sess_lock(disk->sess);
	err = rnbd_clt_disk_attach(disk, opening);
	if (!err)
		rnbd_clt_follow_open(disk, true);
	rnbd_clt_sess_unlock(disk->sess);
	return err;
}

/* Opens the server's device, and makes a gendisk that fits it. */
static int rnbd_clt_first_open(struct rnbd_clt_disk *disk, bool take_over)
{
	struct rnbd_clt_admin *admin = &disk->sess->admin;
	struct rnbd_clt_opening opening = {
		.scope = rnbd_clt_admin_scope(admin),
		.claim = disk->claim,
		.flags = take_over ? RNBD_OPEN_TAKE_OVER : 0,
	};
	int err;

	err = rnbd_clt_disk_open_device(disk, &opening);
	/* The server may have granted the claim, though its answer has not arrived. */
	if (err && opening.claim.presented)
		rnbd_clt_admin_release_later(admin, opening.claim.token);
	if (err)
		return err;
	err = rnbd_clt_first_attach(disk, &opening);
	if (err)
		goto give_up_device;
	return 0;

give_up_device:
	/* If the CLOSE is left to the orphans' work item, no disk must seem to want the device. */
	rnbd_clt_disk_map_failed(disk);
	if (opening.info.has_claims)
		rnbd_clt_admin_release(admin, opening.claim.token);
	else
		rnbd_clt_admin_close(&opening.scope, disk->name, opening.info.device_id);
	return err;
}

/* Gives up the scan if its task is killed or its time is over. Failing its reads ends it. */
static bool rnbd_clt_scan_give_up(struct rnbd_clt_scan *scan)
{
	if (fatal_signal_pending(scan->task))
		scan->err = -EINTR;
	else if (time_after_eq(jiffies, scan->deadline))
		scan->err = -ETIMEDOUT;
	else
		return false;
	rnbd_clt_queue_drain(&scan->disk->queue, RNBD_CLT_SCAN_TICK);
	return true;
}

static void rnbd_clt_scan_work(struct work_struct *work)
{
	struct rnbd_clt_scan *scan = container_of(work, struct rnbd_clt_scan, work.work);

	if (!rnbd_clt_scan_give_up(scan))
		queue_delayed_work(system_dfl_wq, &scan->work, RNBD_CLT_SCAN_TICK);
}

/*
 * Adds the block device, which scans its partitions. The scan opens the disk. It
 * runs in the mapping task because that closes its files before it returns to user
 * space; a kernel thread closes them later, and an unmap could find the disk in use.
 */
static int rnbd_clt_add_and_scan(struct rnbd_clt_mapping *mapping)
{
	struct rnbd_clt_scan scan = {
		.disk = &mapping->disk,
		.task = current,
		.deadline = jiffies + RNBD_CLT_ANSWER_WAIT,
	};
	int err;

	INIT_DELAYED_WORK_ONSTACK(&scan.work, rnbd_clt_scan_work);
	queue_delayed_work(system_dfl_wq, &scan.work, RNBD_CLT_SCAN_TICK);
	err = rnbd_clt_disk_add_gendisk(&mapping->disk, mapping->files->gendisk_groups);
	cancel_delayed_work_sync(&scan.work);
	destroy_delayed_work_on_stack(&scan.work);

	/* A kill can also end the scan by itself, and leave its reads under way. */
	if (scan.err || rnbd_clt_scan_give_up(&scan))
		return scan.err;
	return err;
}

static int rnbd_clt_map_disk(struct rnbd_clt_mapping *mapping, bool take_over, const char **why)
{
	struct rnbd_clt_disk *disk = &mapping->disk;
	int err;

	err = rnbd_clt_disk_join_session(disk, why);
	if (err)
		return err;
	err = rnbd_clt_first_open(disk, take_over);
	if (err)
		return err;
	err = rnbd_clt_add_and_scan(mapping);
	if (err)
		return err;
	err = mapping->files->add(disk);
	if (err == -EEXIST)
		*why = "another disk has the same name in devices/";
	if (err)
		return err;

	mapping->succeeded = true;
	rnbd_clt_disk_announce(disk);
	return 0;
}

/* Maps a disk. A failure leaves nothing behind, and *@why may say more than the errno. */
int rnbd_clt_map(const struct rnbd_map_options *opts, const struct rtrs_addr *paths,
		 const struct rnbd_clt_disk_files *files, const char **why)
{
	struct rnbd_clt_mapping *mapping;
	struct rnbd_clt_sess *sess;
	int err;

	sess = rnbd_clt_sess_get(opts, paths, &rnbd_clt_sess_ops, why);
	if (IS_ERR(sess))
		return PTR_ERR(sess);
	/* The mapping takes over the reference to the session. */
	mapping = rnbd_clt_mapping_alloc(sess, opts, files);
	if (!mapping) {
		rnbd_clt_sess_put(sess);
		return -ENOMEM;
	}
	err = rnbd_clt_map_disk(mapping, opts->take_over, why);
	if (err)
		goto undo;
	return 0;

undo:
	rnbd_clt_disk_map_failed(&mapping->disk);
	/*
	 * A killed task would not wait for the unmap work, and its disk would outlast the
	 * failed map. It tears the disk down itself, which then waits for no answer.
	 */
	if (err == -EINTR && fatal_signal_pending(current))
		rnbd_clt_teardown(mapping, true);
	else
		rnbd_clt_finish_unmap(&mapping->disk);
	return err;
}

int __init rnbd_clt_unmap_wq_create(void)
{
	rnbd_clt_unmap_wq = alloc_workqueue("rnbd_unmap", WQ_UNBOUND, 0);
	return rnbd_clt_unmap_wq ? 0 : -ENOMEM;
}

void rnbd_clt_unmap_wq_destroy(void)
{
	destroy_workqueue(rnbd_clt_unmap_wq);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A disk follows what the server says of its device: the size, the limits, whether
 * it is read-only, and the access mode that is left when a migration has ended.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "disk.h"
#include "follow.h"
#include "limits.h"

/* The server holds a leaving writer until its partner has been checked twice more. */
#define RNBD_CLT_QUICK_CHECKS	4

/* New limits wait for the disk's IO, which must not hold up the session's other disks. */
static void rnbd_clt_limits_work(struct work_struct *work)
{
	struct rnbd_clt_disk *disk = container_of(work, struct rnbd_clt_disk, follow.limits_work);
	struct rnbd_disk_info info;

	rnbd_clt_sess_lock(disk->sess);
	info = disk->follow.limits_of;
	rnbd_clt_sess_unlock(disk->sess);
	if (rnbd_clt_update_limits(disk->gd->queue, &info)) {
		rnbd_clt_disk_log(pr_err, disk, "the block layer refuses the server's new limits");
		return;
	}
	if (!info.write_cache)
		return;
	rnbd_clt_sess_lock(disk->sess);
	rnbd_clt_queue_gain_cache(&disk->queue);
	rnbd_clt_sess_unlock(disk->sess);
}

static void rnbd_clt_follow_mode(struct rnbd_clt_disk *disk)
{
	char *env[2] = { "RNBD_ACCESS_MODE=rw", NULL };

	if (disk->access_mode != RNBD_ACCESS_MIGRATION || !disk->info.sole_writer)
		return;
	WRITE_ONCE(disk->access_mode, RNBD_ACCESS_RW);
	rnbd_clt_disk_log(pr_info, disk, "is now the only writer");
	if (rnbd_clt_disk_mapped(disk))
		kobject_uevent_env(&disk_to_dev(disk->gd)->kobj, KOBJ_CHANGE, env);
}

/* Follows all of the disk's description but for its size. */
static void rnbd_clt_follow_info(struct rnbd_clt_disk *disk)
{
	struct rnbd_clt_follow *follow = &disk->follow;

	set_disk_ro(disk->gd, disk->access_mode == RNBD_ACCESS_RO || disk->info.read_only);
	rnbd_clt_follow_mode(disk);
	if (disk->info.shared)
		follow->quick_checks = RNBD_CLT_QUICK_CHECKS;
	else if (follow->quick_checks)
		follow->quick_checks--;
	if (!rnbd_clt_limits_differ(&follow->limits_of, &disk->info) || rnbd_clt_disk_leaving(disk))
		return;
	follow->limits_of = disk->info;
	queue_work(system_dfl_wq, &follow->limits_work);
}

/* The disk has been attached to a device, for the @first time or after it was closed. */
void rnbd_clt_follow_open(struct rnbd_clt_disk *disk, bool first)
{
	lockdep_assert_held(&disk->sess->mutex);
	if (first)
		disk->follow.limits_of = disk->info;
	disk->follow.grown_above = disk->info.nsectors;
	rnbd_clt_follow_info(disk);
}

/*
 * The server reports @nsectors. A disk that an operator has made smaller than its
 * device stays so until that grows. Returns true if the disk has lost its end.
 */
bool rnbd_clt_follow_size(struct rnbd_clt_disk *disk, u64 nsectors)
{
	bool shrunk = nsectors < disk->info.nsectors;

	lockdep_assert_held(&disk->sess->mutex);
	if (nsectors > RNBD_DISK_SECTORS_MAX)
		return false;
	disk->info.nsectors = nsectors;
	if (!shrunk && nsectors <= disk->follow.grown_above)
		return false;
	disk->follow.grown_above = nsectors;
	if (shrunk && nsectors >= get_capacity(disk->gd))
		return false;
	if (shrunk)
		rnbd_clt_disk_log(pr_warn, disk, "the server's disk has shrunk to %llu sectors",
				  nsectors);
	set_capacity_and_notify(disk->gd, nsectors);
	return shrunk;
}

/* Follows a reply to STATUS. Returns true if what is cached of the disk may be stale. */
bool rnbd_clt_follow_status(struct rnbd_clt_disk *disk, const struct rnbd_disk_info *info)
{
	bool shrunk = rnbd_clt_follow_size(disk, info->nsectors);

	/* A page that is being read cannot be dropped, so that is done more than once. */
	if (info->writers_left != disk->info.writers_left)
		disk->follow.quick_checks = RNBD_CLT_QUICK_CHECKS;
	rnbd_clt_disk_set_info(disk, info);
	rnbd_clt_follow_info(disk);
	return shrunk || disk->follow.quick_checks;
}

/* Sets the size that an operator asks for. It does not involve the server. */
int rnbd_clt_resize(struct rnbd_clt_disk *disk, u64 nsectors)
{
	int err = -ENOENT;

	rnbd_clt_sess_lock(disk->sess);
	if (rnbd_clt_disk_state(disk) == RNBD_CLT_DISK_OPEN && !rnbd_clt_disk_leaving(disk)) {
		/*
		 * If the operator shrinks the disk again, the periodic check must not
		 * take a server's size of up to @nsectors for growth, and undo that.
		 */
		disk->follow.grown_above = max(disk->follow.grown_above, nsectors);
		set_capacity_and_notify(disk->gd, nsectors);
		err = 0;
	}
	rnbd_clt_sess_unlock(disk->sess);
	return err;
}

void rnbd_clt_follow_init(struct rnbd_clt_follow *follow)
{
	INIT_WORK(&follow->limits_work, rnbd_clt_limits_work);
}

/* The disk is leaving, and its queue is being drained. */
void rnbd_clt_follow_stop(struct rnbd_clt_follow *follow)
{
	cancel_work_sync(&follow->limits_work);
}

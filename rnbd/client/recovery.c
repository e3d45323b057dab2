// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Bringing disks through an outage.
 *
 * When a session loses its last path, its disks close and hold their IO. When a
 * path returns, each disk sends OPEN again from a work item of its own, so that
 * one slow device does not delay the others. resume.c then decides whether the
 * disk may carry on with the device that the server has opened.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "disk.h"
#include "error.h"
#include "recovery.h"
#include "resume.h"

#define RNBD_CLT_REOPEN_PAUSE_MIN	(HZ / 10)
#define RNBD_CLT_REOPEN_PAUSE_MAX	(2UL * HZ)

/* Held IO depends on a reopen, which waits for the server and so cannot use rnbd_clt_io_wq. */
static struct workqueue_struct *rnbd_clt_reopen_wq;

unsigned int rnbd_clt_close_disks(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_disk *disk;
	unsigned int closed = 0;

	lockdep_assert_held(&sess->mutex);
	rnbd_clt_for_each_disk(disk, sess)
		closed += rnbd_clt_disk_outage(disk);
	return closed;
}

static bool rnbd_clt_may_reopen(struct rnbd_clt_disk *disk)
{
	return rnbd_clt_sess_online(disk->sess) && !rnbd_clt_disk_leaving(disk) &&
	       rnbd_clt_disk_state_closed(rnbd_clt_disk_state(disk));
}

static void rnbd_clt_start_reopen(struct rnbd_clt_disk *disk)
{
	lockdep_assert_held(&disk->sess->mutex);
	if (!rnbd_clt_may_reopen(disk))
		return;
	disk->recovery.pause = RNBD_CLT_REOPEN_PAUSE_MIN;
	mod_delayed_work(rnbd_clt_reopen_wq, &disk->recovery.work, 0);
}

void rnbd_clt_reopen_disks(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_disk *disk;

	lockdep_assert_held(&sess->mutex);
	rnbd_clt_for_each_disk(disk, sess)
		rnbd_clt_start_reopen(disk);
}

/* A disk with a hold time of 0 gets one attempt for each reconnect, and no more. */
static void rnbd_clt_retry_reopen(struct rnbd_clt_disk *disk)
{
	struct rnbd_clt_recovery *recovery = &disk->recovery;

	rnbd_clt_sess_lock(disk->sess);
	if (rnbd_clt_may_reopen(disk) && rnbd_clt_hold_time(&disk->queue.hold)) {
		queue_delayed_work(rnbd_clt_reopen_wq, &recovery->work, recovery->pause);
		recovery->pause = min(2 * recovery->pause, RNBD_CLT_REOPEN_PAUSE_MAX);
	}
	rnbd_clt_sess_unlock(disk->sess);
}

static int rnbd_clt_resume(struct rnbd_clt_disk *disk, const struct rnbd_clt_scope *scope,
			   const struct rnbd_disk_info *info, bool force, const char **refusal)
{
	const struct rnbd_resume_terms terms = {
		.info = &disk->info,
		.sectors_in_use = min_t(u64, disk->info.nsectors, get_capacity(disk->gd)),
		.unflushed = rnbd_clt_cache_unflushed(&disk->queue.cache),
		.force = force,
	};
	int err;

	lockdep_assert_held(&disk->sess->mutex);
	if (rnbd_clt_disk_leaving(disk))
		return -ENODEV;
	err = rnbd_check_resume(&terms, info, refusal);
	if (err)
		return err;
	err = rnbd_clt_disk_attach(disk, scope, info);
	if (err)
		return err;
	rnbd_clt_disk_log(pr_info, disk, "reopened%s", force ? " by force" : "");
	return 0;
}

static bool rnbd_clt_reopen_cancelled(const void *disk)
{
	return rnbd_clt_disk_leaving(disk);
}

/* Sets *@refusal to the reason if it is the client, and not the server, that refuses. */
static int rnbd_clt_reopen(struct rnbd_clt_disk *disk, bool force, const char **refusal)
{
	const struct rnbd_clt_scope scope = rnbd_clt_admin_scope(&disk->sess->admin);
	struct rnbd_clt_scope until_unmap = scope;
	struct rnbd_disk_info info;
	int err;

	lockdep_assert_held(&disk->recovery.mutex);
	if (rnbd_clt_disk_state(disk) == RNBD_CLT_DISK_OPEN)
		return -EALREADY;

	/* An unmap cuts the OPEN short, but not the CLOSE that undoes it. */
	until_unmap.cancelled = rnbd_clt_reopen_cancelled;
	until_unmap.owner = disk;
	err = rnbd_clt_disk_open_device(disk, &until_unmap, &info);
	/* To our callers -EALREADY means that the disk is open, so the server may not say it. */
	if (err)
		return err == -EALREADY ? -EPROTO : err;

	rnbd_clt_sess_lock(disk->sess);
	err = rnbd_clt_resume(disk, &scope, &info, force, refusal);
	rnbd_clt_sess_unlock(disk->sess);
	if (err)
		rnbd_clt_admin_close(&scope, disk->name, info.device_id);
	return err;
}

/* Each of these two returns true if the failure differs from the last one. */
static bool rnbd_clt_note_refusal(struct rnbd_clt_disk *disk, const char *refusal)
{
	char text[RNBD_CLT_ERROR_SIZE];

	snprintf(text, sizeof(text), "not resumed: %s", refusal);
	return rnbd_clt_disk_stays_closed(disk, text, true);
}

static bool rnbd_clt_note_error(struct rnbd_clt_disk *disk, int err)
{
	char text[RNBD_CLT_ERROR_SIZE];

	snprintf(text, sizeof(text), "not reopened: %s (%pe)", rnbd_strerror(err), ERR_PTR(err));
	return rnbd_clt_disk_stays_closed(disk, text, false);
}

/* An error may pass, so it is retried. A refusal stands until a reconnect or a remap. */
static void rnbd_clt_reopen_failed(struct rnbd_clt_disk *disk, int err, const char *refusal)
{
	if (refusal) {
		if (rnbd_clt_note_refusal(disk, refusal))
			rnbd_clt_disk_log(pr_err, disk, "not resumed: %s", refusal);
		return;
	}
	/* The session reports a new outage, once for all its disks. */
	if (err != -ECONNABORTED && rnbd_clt_note_error(disk, err))
		rnbd_clt_disk_log(pr_err, disk, "not reopened: %s", rnbd_strerror(err));
	rnbd_clt_retry_reopen(disk);
}

static void rnbd_clt_reopen_work(struct work_struct *work)
{
	struct rnbd_clt_disk *disk = container_of(work, struct rnbd_clt_disk, recovery.work.work);
	const char *refusal = NULL;
	int err = 0;

	mutex_lock(&disk->recovery.mutex);
	if (rnbd_clt_disk_state_closed(rnbd_clt_disk_state(disk)))
		err = rnbd_clt_reopen(disk, false, &refusal);
	if (err && !rnbd_clt_disk_leaving(disk))
		rnbd_clt_reopen_failed(disk, err, refusal);
	mutex_unlock(&disk->recovery.mutex);
}

/* Reopens a disk for an operator, who is told *@why that failed. */
int rnbd_clt_remap(struct rnbd_clt_disk *disk, bool force, const char **why)
{
	const char *refusal = NULL;
	int err;

	err = mutex_lock_killable(&disk->recovery.mutex);
	if (!err) {
		err = rnbd_clt_reopen(disk, force, &refusal);
		if (refusal)
			rnbd_clt_note_refusal(disk, refusal);
		mutex_unlock(&disk->recovery.mutex);
	}
	if (err == -EALREADY)
		*why = "the disk is open";
	else if (rnbd_clt_disk_leaving(disk))
		*why = "the disk is being unmapped";
	else
		*why = refusal ?: rnbd_strerror(err);
	return err;
}

void rnbd_clt_set_hold_time(struct rnbd_clt_disk *disk, int seconds)
{
	rnbd_clt_sess_lock(disk->sess);
	rnbd_clt_hold_set_time(&disk->queue.hold, seconds);
	/* If the hold time was 0, nothing is retrying a reopen that failed. */
	if (seconds && rnbd_clt_disk_state(disk) == RNBD_CLT_DISK_CLOSED)
		rnbd_clt_start_reopen(disk);
	rnbd_clt_sess_unlock(disk->sess);
}

void rnbd_clt_recovery_init(struct rnbd_clt_recovery *recovery)
{
	mutex_init(&recovery->mutex);
	INIT_DELAYED_WORK(&recovery->work, rnbd_clt_reopen_work);
}

/* The disk is leaving, so nothing queues the work again. */
void rnbd_clt_recovery_stop(struct rnbd_clt_recovery *recovery)
{
	cancel_delayed_work_sync(&recovery->work);
}

int __init rnbd_clt_reopen_wq_create(void)
{
	rnbd_clt_reopen_wq = alloc_workqueue("rnbd_reopen", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	return rnbd_clt_reopen_wq ? 0 : -ENOMEM;
}

void rnbd_clt_reopen_wq_destroy(void)
{
	destroy_workqueue(rnbd_clt_reopen_wq);
}

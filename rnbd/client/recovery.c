// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Bringing disks through an outage.
 *
 * When a session loses its last path, its disks close and hold their IO. When a
 * path returns, each disk sends OPEN again from a work item of its own, so that
 * one slow device does not delay the others. resume.c then decides whether the
 * disk may carry on with the device that the server has opened.
 *
 * A disk whose device the server has closed does the same. The answer to its OPEN
 * says whether the device is missing, withdrawn, or has been given to another host.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "check.h"
#include "disk.h"
#include "error.h"
#include "page-cache.h"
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
	       rnbd_clt_disk_state_reopens(rnbd_clt_disk_state(disk));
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

/*
 * After an outage, a disk with a hold time of 0 gets one attempt for each reconnect.
 * One whose device has gone has no reconnect to wait for, and so keeps asking.
 */
static void rnbd_clt_retry_reopen(struct rnbd_clt_disk *disk)
{
	struct rnbd_clt_recovery *recovery = &disk->recovery;

	rnbd_clt_sess_lock(disk->sess);
	if (rnbd_clt_may_reopen(disk) && (rnbd_clt_hold_time(&disk->queue.hold) ||
					  rnbd_clt_disk_state(disk) == RNBD_CLT_DISK_ASKING)) {
		queue_delayed_work(rnbd_clt_reopen_wq, &recovery->work, recovery->pause);
		recovery->pause = min(2 * recovery->pause, RNBD_CLT_REOPEN_PAUSE_MAX);
	}
	rnbd_clt_sess_unlock(disk->sess);
}

/**
 * struct rnbd_clt_reopen - one attempt to reopen a disk
 * @opening: its OPEN
 * @force: the operator accepts whatever the block layer can
 * @refusal: the reason, if it is the client and not the server that refuses
 * @why: the words for its failure
 */
struct rnbd_clt_reopen {
	struct rnbd_clt_opening opening;
	bool force;
	const char *refusal;
	char why[RNBD_CLT_ERROR_SIZE];
};

static int rnbd_clt_resume(struct rnbd_clt_disk *disk, struct rnbd_clt_reopen *reopen)
{
	const struct rnbd_resume_terms terms = {
		.info = &disk->info,
		.sectors_in_use = min_t(u64, disk->info.nsectors, get_capacity(disk->gd)),
		.unflushed = rnbd_clt_cache_unflushed(&disk->queue.cache),
		.force = reopen->force,
	};
	int err;

	lockdep_assert_held(&disk->sess->mutex);
	if (rnbd_clt_disk_leaving(disk))
		return -ENODEV;
	err = rnbd_check_resume(&terms, &reopen->opening.info, &reopen->refusal);
	if (err)
		return err;
	err = rnbd_clt_disk_attach(disk, &reopen->opening);
	if (err)
		return err;
	disk->recovery.pause = RNBD_CLT_REOPEN_PAUSE_MIN;
	rnbd_clt_follow_open(disk, false);
	if (disk->info.shared)
		rnbd_clt_sess_check_soon(disk->sess);
	rnbd_clt_disk_log(pr_info, disk, "reopened%s", reopen->force ? " by force" : "");
	return 0;
}

static bool rnbd_clt_reopen_cancelled(const void *disk)
{
	return rnbd_clt_disk_leaving(disk);
}

/* Prepares an OPEN with the disk's claim, which an unmap cuts short. */
static void rnbd_clt_opening_init(struct rnbd_clt_opening *opening, struct rnbd_clt_disk *disk,
				  u32 flags)
{
	opening->scope = rnbd_clt_admin_scope(&disk->sess->admin);
	opening->scope.cancelled = rnbd_clt_reopen_cancelled;
	opening->scope.owner = disk;
	opening->flags = flags;
	rnbd_clt_sess_lock(disk->sess);
	opening->claim = disk->claim;
	rnbd_clt_sess_unlock(disk->sess);
}

static int rnbd_clt_reopen(struct rnbd_clt_disk *disk, struct rnbd_clt_reopen *reopen)
{
	struct rnbd_clt_opening *opening = &reopen->opening;
	int err;

	lockdep_assert_held(&disk->recovery.mutex);
	reopen->refusal = NULL;
	err = rnbd_clt_disk_open_device(disk, opening);
	if (err)
		return err;
	/* This may be another disk, and udev reads it as soon as it is attached. */
	if (reopen->force) {
		rnbd_clt_drop_clean_pages(disk->gd);
		set_bit(GD_NEED_PART_SCAN, &disk->gd->state);
	}
	rnbd_clt_sess_lock(disk->sess);
	err = rnbd_clt_resume(disk, reopen);
	rnbd_clt_sess_unlock(disk->sess);
	if (err) {
		/* An unmap must not cut short the CLOSE that undoes the OPEN. */
		opening->scope.cancelled = NULL;
		rnbd_clt_admin_close(&opening->scope, disk->name, opening->info.device_id);
		return err;
	}
	/* A migration's other host, or any writer beside a reader, may have written meanwhile. */
	rnbd_clt_drop_clean_pages(disk->gd);
	return 0;
}

static void rnbd_clt_describe_loss(const struct rnbd_claim_loss *loss, char *why, size_t size)
{
	time64_t time = loss->time;

	switch (loss->cause) {
	case RNBD_LOSS_TAKEN:
		scnprintf(why, size,
			  "not resumed: another host has had the disk: session %s took it at %ptTs UTC",
			  loss->successor, &time);
		break;
	case RNBD_LOSS_EVICTED:
		scnprintf(why, size, "not resumed: evicted by the server's operator at %ptTs UTC",
			  &time);
		break;
	case RNBD_LOSS_FORCE_CLOSED:
		scnprintf(why, size, RNBD_CLT_CLOSED_BY_SERVER " by force at %ptTs UTC", &time);
		break;
	default:
		scnprintf(why, size, "not resumed: %s, so another host may have had the disk",
			  "the server has no record of this client's claim");
	}
}

/*
 * A restarted server has its exports only some time after it listens. So these errors
 * are final only if the server has closed the device in a session that goes on.
 */
static bool rnbd_clt_is_withdrawn(struct rnbd_clt_disk *disk, int err)
{
	return rnbd_clt_disk_state(disk) == RNBD_CLT_DISK_ASKING &&
	       (err == -ENOENT || err == -ECONNREFUSED || err == -EROFS);
}

/* Puts a failure into words, and returns what it means for the disk's state. */
static enum rnbd_clt_disk_event rnbd_clt_judge_failure(struct rnbd_clt_disk *disk,
						       struct rnbd_clt_reopen *reopen, int err)
{
	if (err == -EIDRM) {
		rnbd_clt_describe_loss(&reopen->opening.loss, reopen->why, sizeof(reopen->why));
		return RNBD_CLT_DISK_EV_REVOKED;
	}
	if (reopen->refusal || err == -EMEDIUMTYPE) {
		scnprintf(reopen->why, sizeof(reopen->why), "not resumed: %s",
			  reopen->refusal ?: rnbd_refusal(err));
		return RNBD_CLT_DISK_EV_REFUSED;
	}
	scnprintf(reopen->why, sizeof(reopen->why), "not reopened: %s (%pe)", rnbd_strerror(err),
		  ERR_PTR(err));
	if (rnbd_clt_is_withdrawn(disk, err))
		return RNBD_CLT_DISK_EV_REFUSED;
	return RNBD_CLT_DISK_EV_DELAYED;
}

static void rnbd_clt_report_failure(struct rnbd_clt_disk *disk, enum rnbd_clt_disk_event event,
				    const char *why)
{
	if (rnbd_clt_disk_stays_closed(disk, event, why))
		rnbd_clt_disk_log(pr_err, disk, "%s", why);
}

/* An error may pass, so it is retried. A refusal stands until a reconnect or a remap. */
static void rnbd_clt_reopen_by_itself(struct rnbd_clt_disk *disk)
{
	struct rnbd_clt_reopen reopen = {};
	enum rnbd_clt_disk_event event;
	int err;

	rnbd_clt_opening_init(&reopen.opening, disk, 0);
	err = rnbd_clt_reopen(disk, &reopen);
	if (!err || rnbd_clt_disk_leaving(disk))
		return;
	event = rnbd_clt_judge_failure(disk, &reopen, err);
	/* The session reports a new outage, once for all its disks. */
	if (err != -ECONNABORTED)
		rnbd_clt_report_failure(disk, event, reopen.why);
	if (event == RNBD_CLT_DISK_EV_DELAYED)
		rnbd_clt_retry_reopen(disk);
}

static void rnbd_clt_reopen_work(struct work_struct *work)
{
	struct rnbd_clt_disk *disk = container_of(work, struct rnbd_clt_disk, recovery.work.work);
	enum rnbd_clt_disk_state state;

	mutex_lock(&disk->recovery.mutex);
	state = rnbd_clt_disk_state(disk);
	/* A server without claims would let a reopen undo its operator's force_close. */
	if (state == RNBD_CLT_DISK_ASKING &&
	    !rnbd_clt_sess_has_feature(disk->sess, RNBD_FEAT_CLAIMS))
		rnbd_clt_report_failure(disk, RNBD_CLT_DISK_EV_REVOKED, RNBD_CLT_CLOSED_BY_SERVER);
	else if (rnbd_clt_disk_state_reopens(state))
		rnbd_clt_reopen_by_itself(disk);
	mutex_unlock(&disk->recovery.mutex);
}

static void rnbd_clt_ask_why(struct rnbd_clt_disk *disk)
{
	mod_delayed_work(rnbd_clt_reopen_wq, &disk->recovery.work, 0);
}

/*
 * Starts over with a new claim, as a new map would. The disk is failing its IO, and
 * all writes from under the old claim are made to fail before it can run again.
 */
static int rnbd_clt_claim_anew(struct rnbd_clt_disk *disk, struct rnbd_clt_reopen *reopen,
			       u32 flags)
{
	struct rnbd_clt_opening *opening = &reopen->opening;
	struct rnbd_clt_claim old;
	int err;

	/* A page that is under writeback cannot be submitted again until that has failed. */
	err = rnbd_clt_queue_fail_started(&disk->queue, disk->gd);
	if (err)
		return err;
	rnbd_clt_submit_dirty_pages(disk->gd);
	err = rnbd_clt_queue_fail_started(&disk->queue, disk->gd);
	if (err)
		return err;
	rnbd_clt_opening_init(opening, disk, flags);
	old = opening->claim;
	rnbd_clt_claim_init(&opening->claim);
	err = rnbd_clt_reopen(disk, reopen);
	if (opening->claim.presented)
		rnbd_clt_admin_release_later(&disk->sess->admin,
					     err ? opening->claim.token : old.token);
	return err;
}

static int rnbd_clt_remap_closed(struct rnbd_clt_disk *disk, enum rnbd_clt_remap how,
				 struct rnbd_clt_reopen *reopen)
{
	u32 flags = how == RNBD_CLT_REMAP_TAKE_OVER ? RNBD_OPEN_TAKE_OVER : 0;
	enum rnbd_clt_disk_event event;
	int err;

	reopen->force = how != RNBD_CLT_REMAP_PLAIN;
	rnbd_clt_opening_init(&reopen->opening, disk, RNBD_OPEN_BY_OPERATOR | flags);
	err = rnbd_clt_reopen(disk, reopen);
	/* Any other failure is the operator's to see, and leaves the disk as it was. */
	if (!reopen->refusal && err != -EIDRM && err != -EMEDIUMTYPE)
		return err;
	event = rnbd_clt_judge_failure(disk, reopen, err);
	rnbd_clt_disk_stays_closed(disk, event, reopen->why);
	if (!reopen->force || reopen->refusal)
		return err;
	return rnbd_clt_claim_anew(disk, reopen, flags);
}

/* The disk is open, and becomes the only writer. */
static int rnbd_clt_take_over(struct rnbd_clt_disk *disk, struct rnbd_clt_reopen *reopen)
{
	int err;

	if (!rnbd_clt_sess_has_feature(disk->sess, RNBD_FEAT_CLAIMS))
		return -ENOMSG;
	rnbd_clt_opening_init(&reopen->opening, disk, RNBD_OPEN_TAKE_OVER);
	err = rnbd_clt_disk_open_device(disk, &reopen->opening);
	rnbd_clt_check_disk(disk);
	return err;
}

static int rnbd_clt_remap_locked(struct rnbd_clt_disk *disk, enum rnbd_clt_remap how,
				 struct rnbd_clt_reopen *reopen)
{
	bool takes_over = how == RNBD_CLT_REMAP_TAKE_OVER;
	int err;

	/* An idle disk may not have noticed that its device has gone. */
	if (rnbd_clt_disk_state(disk) == RNBD_CLT_DISK_OPEN)
		rnbd_clt_check_disk(disk);
	if (rnbd_clt_disk_state(disk) == RNBD_CLT_DISK_OPEN)
		return takes_over ? rnbd_clt_take_over(disk, reopen) : -EALREADY;

	err = rnbd_clt_remap_closed(disk, how, reopen);
	if (err)
		return err;
	if (takes_over && reopen->opening.info.has_claims)
		return rnbd_clt_take_over(disk, reopen);
	return 0;
}

/* Reopens a disk for an operator, who is told @why that failed. */
int rnbd_clt_remap(struct rnbd_clt_disk *disk, enum rnbd_clt_remap how, char *why, size_t size)
{
	struct rnbd_clt_reopen reopen = {};
	int err;

	err = mutex_lock_killable(&disk->recovery.mutex);
	if (!err) {
		err = rnbd_clt_remap_locked(disk, how, &reopen);
		mutex_unlock(&disk->recovery.mutex);
	}
	if (err == -EALREADY)
		strscpy(why, "the disk is open", size);
	else if (rnbd_clt_disk_leaving(disk))
		strscpy(why, "the disk is being unmapped", size);
	else if (err == -EIDRM)
		rnbd_clt_describe_loss(&reopen.opening.loss, why, size);
	else
		strscpy(why, reopen.refusal ?: rnbd_strerror(err), size);
	return err;
}

void rnbd_clt_set_hold_time(struct rnbd_clt_disk *disk, int seconds)
{
	rnbd_clt_sess_lock(disk->sess);
	rnbd_clt_hold_set_time(&disk->queue.hold, seconds);
	/* If the hold time was 0, nothing is retrying a reopen that failed. */
	if (seconds && rnbd_clt_disk_state_gate(rnbd_clt_disk_state(disk)) == RNBD_CLT_HOLDING)
		rnbd_clt_start_reopen(disk);
	rnbd_clt_sess_unlock(disk->sess);
}

void rnbd_clt_recovery_init(struct rnbd_clt_disk *disk)
{
	mutex_init(&disk->recovery.mutex);
	INIT_DELAYED_WORK(&disk->recovery.work, rnbd_clt_reopen_work);
	disk->recovery.pause = RNBD_CLT_REOPEN_PAUSE_MIN;
	disk->device_gone = rnbd_clt_ask_why;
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

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A disk's state: closing it when the session loses its last path, and opening
 * it again if the server still has the same disk.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "rnbd-clt.h"
#include "rnbd-resume.h"

#define CREATE_TRACE_POINTS
#include "rnbd_clt_trace.h"

#define RNBD_CLT_REOPEN_PAUSE_MIN	(HZ / 10)
#define RNBD_CLT_REOPEN_PAUSE_MAX	(2 * HZ)

static void rnbd_clt_set_state_locked(struct rnbd_clt_disk *disk, enum rnbd_clt_state state)
{
	lockdep_assert_held(&disk->sess->mutex);
	WRITE_ONCE(disk->state, state);
	rnbd_clt_gate_changed(disk);
	trace_rnbd_clt_disk_state(disk);
}

void rnbd_clt_set_state(struct rnbd_clt_disk *disk, enum rnbd_clt_state state)
{
	spin_lock_irq(&disk->sess->lock);
	rnbd_clt_set_state_locked(disk, state);
	spin_unlock_irq(&disk->sess->lock);
}

static void rnbd_clt_uevent(struct rnbd_clt_disk *disk, enum kobject_action action)
{
	if (disk->announced)
		kobject_uevent(&disk_to_dev(disk->gd)->kobj, action);
}

/* The server no longer has @device_id open for this disk. Any context. */
void rnbd_clt_revoke(struct rnbd_clt_disk *disk, u32 device_id)
{
	static const char why[] = "the server has closed the device";
	unsigned long flags;
	bool news;

	spin_lock_irqsave(&disk->sess->lock, flags);
	news = disk->running && disk->device_id == device_id;
	if (news) {
		WRITE_ONCE(disk->revoked, true);
		strscpy(disk->last_error, why, sizeof(disk->last_error));
		rnbd_clt_gate_changed(disk);
	}
	spin_unlock_irqrestore(&disk->sess->lock, flags);
	if (news)
		rnbd_clt_disk_log(pr_err, disk, "%s; IO fails until remap_device", why);
}

/* Lets IO run on what the server has opened, unless that was before an outage. */
int rnbd_clt_adopt(struct rnbd_clt_disk *disk, u32 epoch, const struct rnbd_disk_info *info)
{
	struct rnbd_clt_sess *sess = disk->sess;
	struct rnbd_clt_disk *other;

	lockdep_assert_held(&sess->mutex);
	if (sess->epoch != epoch)
		return -ECONNABORTED;
	/* A mainline server gives out again the id of a device that it has closed. */
	list_for_each_entry(other, &sess->disks, node)
		if (other != disk && other->device_id == info->device_id)
			rnbd_clt_revoke(other, info->device_id);

	disk->follow_above = info->nsectors;
	spin_lock_irq(&sess->lock);
	disk->info = *info;
	WRITE_ONCE(disk->device_id, info->device_id);
	/* The block layer sends no flushes to a disk that had no cache when it was mapped. */
	WRITE_ONCE(disk->write_flags, info->write_cache && !disk->has_write_cache ? RNBD_F_FUA : 0);
	WRITE_ONCE(disk->can_write_zeroes, info->max_write_zeroes_sectors);
	WRITE_ONCE(disk->revoked, false);
	disk->refused = false;
	rnbd_clt_set_state_locked(disk, RNBD_CLT_OPEN);
	spin_unlock_irq(&sess->lock);
	set_capacity_and_notify(disk->gd, info->nsectors);
	return 0;
}

static void rnbd_clt_close_for_outage(struct rnbd_clt_disk *disk)
{
	spin_lock_irq(&disk->sess->lock);
	disk->closed_at = get_jiffies_64();
	disk->expiry_logged = false;
	/* An outage does not bring back the hope of IO that was failing already. */
	disk->refused |= disk->revoked;
	strscpy(disk->last_error, rnbd_clt_strerror(-ECONNABORTED), sizeof(disk->last_error));
	rnbd_clt_set_state_locked(disk, RNBD_CLT_CLOSED);
	spin_unlock_irq(&disk->sess->lock);
	rnbd_clt_uevent(disk, KOBJ_OFFLINE);
}

static void rnbd_clt_went_offline(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_disk *disk;
	unsigned int closed = 0;

	rnbd_clt_sess_lock(sess);
	WRITE_ONCE(sess->epoch, sess->epoch + 1);
	sess->online = false;
	sess->greeted = false;
	list_for_each_entry(disk, &sess->disks, node) {
		if (disk->state == RNBD_CLT_OPEN) {
			rnbd_clt_close_for_outage(disk);
			closed++;
		}
	}
	rnbd_clt_sess_unlock(sess);
	if (closed)
		pr_warn("session %s: no path is up; closed %u disk(s)\n", sess->name, closed);

	/*
	 * The transport refuses requests until this returns. Wait for whoever is
	 * about to send an old device id: to a new server it may mean another disk.
	 */
	if (!READ_ONCE(sess->ending))
		synchronize_rcu();
}

static void rnbd_clt_start_reopen(struct rnbd_clt_disk *disk)
{
	lockdep_assert_held(&disk->sess->mutex);
	if (disk->state != RNBD_CLT_CLOSED || !disk->sess->online || READ_ONCE(disk->leaving))
		return;
	disk->reopen_pause = RNBD_CLT_REOPEN_PAUSE_MIN;
	mod_delayed_work(rnbd_clt_reopen_wq, &disk->reopen_work, 0);
}

static void rnbd_clt_came_online(struct rnbd_clt_sess *sess)
{
	const struct rnbd_clt_scope scope = rnbd_clt_scope(sess, &sess->ending);
	struct rnbd_clt_disk *disk;
	bool has_disks;

	rnbd_clt_sess_lock(sess);
	sess->online = true;
	/* With none, the session may not even have its handle yet. */
	has_disks = !list_empty(&sess->disks);
	rnbd_clt_sess_unlock(sess);
	if (!has_disks)
		return;

	/* Once for all disks. If it fails, each of them tries again. */
	rnbd_clt_greet(&scope);
	rnbd_clt_sess_lock(sess);
	list_for_each_entry(disk, &sess->disks, node)
		rnbd_clt_start_reopen(disk);
	rnbd_clt_sess_unlock(sess);
}

void rnbd_clt_link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
	if (ev == RTRS_CLT_LINK_EV_DISCONNECTED)
		rnbd_clt_went_offline(priv);
	else
		rnbd_clt_came_online(priv);
}

static int rnbd_clt_resume(struct rnbd_clt_disk *disk, u32 epoch,
			   const struct rnbd_disk_info *info, bool force, const char **why)
{
	const struct rnbd_resume_terms terms = {
		.info = &disk->info,
		.sectors_in_use = min_t(u64, disk->info.nsectors, get_capacity(disk->gd)),
		.unflushed = test_bit(RNBD_CLT_UNFLUSHED, &disk->cache),
		.force = force,
	};
	int err;

	if (READ_ONCE(disk->leaving))
		return -ENODEV;
	err = rnbd_check_resume(&terms, info, why) ?: rnbd_clt_adopt(disk, epoch, info);
	if (err)
		return err;
	rnbd_clt_disk_log(pr_info, disk, "reopened%s", force ? " by force" : "");
	rnbd_clt_uevent(disk, KOBJ_ONLINE);
	return 0;
}

/* Notes why the disk stays closed. Returns true if that is news. */
static bool rnbd_clt_note_failure(struct rnbd_clt_disk *disk, int err, const char *refusal)
{
	char text[RNBD_CLT_ERROR_SIZE];
	bool news;

	if (refusal)
		snprintf(text, sizeof(text), "not resumed: %s", refusal);
	else
		snprintf(text, sizeof(text), "not reopened: %s (%pe)", rnbd_clt_strerror(err),
			 ERR_PTR(err));
	spin_lock_irq(&disk->sess->lock);
	news = strcmp(disk->last_error, text);
	strscpy(disk->last_error, text, sizeof(disk->last_error));
	if (refusal) {
		disk->refused = true;
		rnbd_clt_gate_changed(disk);
	}
	spin_unlock_irq(&disk->sess->lock);
	return news;
}

/* Under the disk's reopen_mutex. *@refusal is set if the client is the one to refuse. */
static int rnbd_clt_reopen(struct rnbd_clt_disk *disk, bool force, const char **refusal)
{
	const struct rnbd_clt_scope scope = rnbd_clt_scope(disk->sess, &disk->leaving);
	struct rnbd_clt_scope regardless = scope;
	struct rnbd_disk_info info;
	int err;

	if (READ_ONCE(disk->state) == RNBD_CLT_OPEN && !READ_ONCE(disk->revoked))
		return -EALREADY;
	err = rnbd_clt_call_open(&scope, disk, &info);
	if (err)
		return err == -EALREADY ? -EPROTO : err;

	rnbd_clt_sess_lock(disk->sess);
	err = rnbd_clt_resume(disk, scope.epoch, &info, force, refusal);
	rnbd_clt_sess_unlock(disk->sess);
	regardless.cancel = NULL;
	if (err)
		rnbd_clt_call_close(&regardless, disk->name, info.device_id);
	return err;
}

static void rnbd_clt_retry_reopen(struct rnbd_clt_disk *disk)
{
	rnbd_clt_sess_lock(disk->sess);
	if (disk->sess->online && disk->hold_time && !READ_ONCE(disk->leaving)) {
		queue_delayed_work(rnbd_clt_reopen_wq, &disk->reopen_work, disk->reopen_pause);
		disk->reopen_pause = min(2 * disk->reopen_pause, 1UL * RNBD_CLT_REOPEN_PAUSE_MAX);
	}
	rnbd_clt_sess_unlock(disk->sess);
}

void rnbd_clt_reopen_work(struct work_struct *work)
{
	struct rnbd_clt_disk *disk = container_of(work, struct rnbd_clt_disk, reopen_work.work);
	const char *refusal = NULL;
	int err = 0;

	mutex_lock(&disk->reopen_mutex);
	if (READ_ONCE(disk->state) == RNBD_CLT_CLOSED)
		err = rnbd_clt_reopen(disk, false, &refusal);
	if (err && !READ_ONCE(disk->leaving)) {
		if (err != -ECONNABORTED && rnbd_clt_note_failure(disk, err, refusal))
			rnbd_clt_disk_log(pr_err, disk, "not %s: %s",
					  refusal ? "resumed" : "reopened",
					  refusal ?: rnbd_clt_strerror(err));
		if (!refusal)
			rnbd_clt_retry_reopen(disk);
	}
	mutex_unlock(&disk->reopen_mutex);
}

/* A reopen for an operator, who is told *@why it failed. */
int rnbd_clt_remap(struct rnbd_clt_disk *disk, bool force, const char **why)
{
	const char *refusal = NULL;
	int err;

	err = mutex_lock_killable(&disk->reopen_mutex);
	if (!err) {
		err = rnbd_clt_reopen(disk, force, &refusal);
		if (refusal)
			rnbd_clt_note_failure(disk, err, refusal);
		mutex_unlock(&disk->reopen_mutex);
	}
	if (err == -EALREADY)
		*why = "the disk is open";
	else if (READ_ONCE(disk->leaving))
		*why = "the disk is being unmapped";
	else
		*why = refusal ?: rnbd_clt_strerror(err);
	return err;
}

int rnbd_clt_resize(struct rnbd_clt_disk *disk, u64 nsectors)
{
	int err = -ENOENT;

	rnbd_clt_sess_lock(disk->sess);
	if (disk->state == RNBD_CLT_OPEN && !READ_ONCE(disk->leaving)) {
		/* The operator knows of growth up to here, so it must not undo a later resize. */
		disk->follow_above = max(disk->follow_above, nsectors);
		set_capacity_and_notify(disk->gd, nsectors);
		err = 0;
	}
	rnbd_clt_sess_unlock(disk->sess);
	return err;
}

void rnbd_clt_set_hold_time(struct rnbd_clt_disk *disk, int seconds)
{
	rnbd_clt_sess_lock(disk->sess);
	spin_lock_irq(&disk->sess->lock);
	WRITE_ONCE(disk->hold_time, seconds);
	rnbd_clt_gate_changed(disk);
	spin_unlock_irq(&disk->sess->lock);
	/* With a hold_time of 0, nothing has been trying. */
	if (seconds && !disk->refused)
		rnbd_clt_start_reopen(disk);
	rnbd_clt_sess_unlock(disk->sess);
}

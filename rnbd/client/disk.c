// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A disk: the block device on this machine, and its tie to a device that the
 * server has open. Every change of that tie goes through rnbd_clt_disk_move() and
 * the table in disk-state.c. map.c and recovery.c decide when to make one.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/hdreg.h>
#include <linux/idr.h>
#include <linux/module.h>
#include <linux/random.h>

#include "disk.h"
#include "error.h"
#include "map-options.h"

#define CREATE_TRACE_POINTS
#include "rnbd_clt_trace.h"

#define RNBD_CLT_MINORS		64
#define RNBD_CLT_DISKS_MAX	((MINORMASK + 1) / RNBD_CLT_MINORS)
#define RNBD_CLT_HEADS		4
#define RNBD_CLT_TRACK_SECTORS	16
#define RNBD_CLT_REASON_KEY	"RNBD_REASON="
#define RNBD_CLT_HAND_OVER_PAUSE	(HZ / 20)

static int rnbd_clt_major;
static DEFINE_IDA(rnbd_clt_indexes);

/* The disk's state */

/*
 * Moves the disk to its next state, and lets its IO run, wait or fail accordingly.
 * Returns the actions that are left to the caller, because they sleep.
 */
static unsigned int rnbd_clt_disk_move(struct rnbd_clt_disk *disk, enum rnbd_clt_disk_event event)
{
	struct rnbd_clt_disk_move move;

	lockdep_assert_held(&disk->lock);
	move = rnbd_clt_disk_decide(disk->state, event);
	if (move.next == RNBD_CLT_DISK_IGNORE)
		return 0;
	WRITE_ONCE(disk->state, move.next);
	rnbd_clt_hold_set_gate(&disk->queue.hold, rnbd_clt_disk_state_gate(move.next));
	if (move.actions & RNBD_CLT_DISK_DO_TRACE)
		trace_rnbd_clt_disk_state(disk);
	return move.actions;
}

static void rnbd_clt_disk_uevent(struct rnbd_clt_disk *disk, unsigned int actions)
{
	char reason[sizeof(RNBD_CLT_REASON_KEY) + RNBD_CLT_ERROR_SIZE] = RNBD_CLT_REASON_KEY;
	char *env[2] = { reason, NULL };

	lockdep_assert_held(&disk->sess->mutex);
	if (!rnbd_clt_disk_mapped(disk))
		return;
	if (actions & RNBD_CLT_DISK_DO_ONLINE)
		kobject_uevent(&disk_to_dev(disk->gd)->kobj, KOBJ_ONLINE);
	if (actions & RNBD_CLT_DISK_DO_OFFLINE) {
		rnbd_clt_disk_last_error(disk, reason + strlen(reason));
		kobject_uevent_env(&disk_to_dev(disk->gd)->kobj, KOBJ_OFFLINE, env);
	}
}

static void rnbd_clt_disk_set_error(struct rnbd_clt_disk *disk, const char *why)
{
	lockdep_assert_held(&disk->lock);
	strscpy(disk->last_error, why, sizeof(disk->last_error));
	disk->last_error_time = ktime_get_real_seconds();
}

/* The server has closed @device_id. If the disk still uses that id, it asks why. Any context. */
void rnbd_clt_disk_device_gone(struct rnbd_clt_disk *disk, u32 device_id)
{
	unsigned long flags;
	unsigned int actions = 0;

	spin_lock_irqsave(&disk->lock, flags);
	if (rnbd_clt_queue_device_id(&disk->queue) == device_id)
		actions = rnbd_clt_disk_move(disk, RNBD_CLT_DISK_EV_ID_GONE);
	if (actions & RNBD_CLT_DISK_DO_ASK) {
		rnbd_clt_disk_set_error(disk, RNBD_CLT_CLOSED_BY_SERVER);
		if (!rnbd_clt_disk_leaving(disk))
			disk->device_gone(disk);
	}
	spin_unlock_irqrestore(&disk->lock, flags);
}

static void rnbd_clt_queue_device_gone(struct rnbd_clt_queue *queue, u32 device_id)
{
	rnbd_clt_disk_device_gone(container_of(queue, struct rnbd_clt_disk, queue), device_id);
}

static void rnbd_clt_queue_flush_failed(struct rnbd_clt_queue *queue, int err)
{
	struct rnbd_clt_disk *disk = container_of(queue, struct rnbd_clt_disk, queue);

	rnbd_clt_disk_log(pr_err, disk, "a flush has failed (%d), and the next fsync will", err);
}

static void rnbd_clt_disk_hold_expired(struct rnbd_clt_hold *hold)
{
	struct rnbd_clt_disk *disk = container_of(hold, struct rnbd_clt_disk, queue.hold);

	rnbd_clt_disk_log(pr_err, disk, "hold_time is over; IO fails until it is reopened");
}

static const struct rnbd_clt_queue_ops rnbd_clt_disk_queue_ops = {
	.device_gone = rnbd_clt_queue_device_gone,
	.flush_failed = rnbd_clt_queue_flush_failed,
	.hold_expired = rnbd_clt_disk_hold_expired,
};

void rnbd_clt_claim_init(struct rnbd_clt_claim *claim)
{
	static atomic64_t last_serial;

	*claim = (struct rnbd_clt_claim){ .serial = atomic64_inc_return(&last_serial) };
	get_random_bytes(claim->token, sizeof(claim->token));
}

static void rnbd_clt_disk_present_claim(struct rnbd_clt_disk *disk,
					struct rnbd_clt_opening *opening, struct rnbd_msg_open *msg)
{
	struct rnbd_clt_claim *claim = &opening->claim;
	u32 flags = opening->flags;

	if (claim->granted)
		flags |= RNBD_OPEN_RESUME;
	if (claim->stored)
		flags |= RNBD_OPEN_STORED;
	if (rnbd_clt_queue_flushes(&disk->queue))
		flags |= RNBD_OPEN_FLUSHES;
	memcpy(msg->claim, claim->token, sizeof(msg->claim));
	msg->serial = cpu_to_le64(claim->serial);
	msg->flags = cpu_to_le32(flags);
	claim->presented = true;
}

/*
 * Sends OPEN for the disk's device, and again while the server waits for an earlier
 * writer's IO. The caller must attach the device, or give it up again.
 */
int rnbd_clt_disk_open_device(struct rnbd_clt_disk *disk, struct rnbd_clt_opening *opening)
{
	struct rnbd_msg_open msg = { .access_mode = READ_ONCE(disk->access_mode) };
	unsigned long deadline = jiffies + opening->scope.timeout;
	u32 features;
	int err;

	err = rnbd_clt_sess_negotiate(disk->sess, &opening->scope, &features);
	if (err)
		return err;
	strscpy(msg.dev_name, disk->name, sizeof(msg.dev_name));
	if (features & RNBD_FEAT_CLAIMS)
		rnbd_clt_disk_present_claim(disk, opening, &msg);
	for (;;) {
		err = rnbd_clt_admin_open(&opening->scope, features, &msg, &opening->info,
					  &opening->loss);
		if (err != -EINPROGRESS || time_after(jiffies, deadline))
			break;
		schedule_timeout_killable(RNBD_CLT_HAND_OVER_PAUSE);
	}
	if (err == -EPERM && (opening->flags & RNBD_OPEN_TAKE_OVER) &&
	    !(features & RNBD_FEAT_CLAIMS))
		return -ENOMSG;
	return err;
}

static void rnbd_clt_disk_set_info_locked(struct rnbd_clt_disk *disk,
					  const struct rnbd_disk_info *info)
{
	lockdep_assert_held(&disk->sess->mutex);
	lockdep_assert_held(&disk->lock);
	disk->info = *info;
	rnbd_clt_queue_set_device(&disk->queue, info);
}

/* @info is a newer description of the device that the disk has open. */
void rnbd_clt_disk_set_info(struct rnbd_clt_disk *disk, const struct rnbd_disk_info *info)
{
	spin_lock_irq(&disk->lock);
	rnbd_clt_disk_set_info_locked(disk, info);
	spin_unlock_irq(&disk->lock);
}

/* Lets IO run on the device that has been opened, unless an outage has closed it already. */
int rnbd_clt_disk_attach(struct rnbd_clt_disk *disk, const struct rnbd_clt_opening *opening)
{
	const struct rnbd_disk_info *info = &opening->info;
	struct rnbd_clt_disk *other;
	unsigned int actions;

	lockdep_assert_held(&disk->sess->mutex);
	if (!rnbd_clt_sess_in_epoch(disk->sess, &opening->scope))
		return -ECONNABORTED;
	/* A mainline server gives out again the id of a device that it has closed. */
	rnbd_clt_for_each_disk(other, disk->sess)
		if (other != disk)
			rnbd_clt_disk_device_gone(other, info->device_id);

	disk->claim = opening->claim;
	disk->claim.granted = true;
	disk->claim.stored = info->claim_stored;
	spin_lock_irq(&disk->lock);
	rnbd_clt_disk_set_info_locked(disk, info);
	actions = rnbd_clt_disk_move(disk, RNBD_CLT_DISK_EV_OPENED);
	spin_unlock_irq(&disk->lock);
	set_capacity_and_notify(disk->gd, info->nsectors);
	rnbd_clt_disk_uevent(disk, actions);
	return 0;
}

/* The session has lost its last path. Returns true if that closes the disk. */
bool rnbd_clt_disk_outage(struct rnbd_clt_disk *disk)
{
	unsigned int actions;

	lockdep_assert_held(&disk->sess->mutex);
	spin_lock_irq(&disk->lock);
	actions = rnbd_clt_disk_move(disk, RNBD_CLT_DISK_EV_OUTAGE);
	if (actions & RNBD_CLT_DISK_DO_OFFLINE)
		rnbd_clt_disk_set_error(disk, rnbd_strerror(-ECONNABORTED));
	spin_unlock_irq(&disk->lock);
	rnbd_clt_disk_uevent(disk, actions);
	return actions & RNBD_CLT_DISK_DO_OFFLINE;
}

/*
 * A reopen has failed, with @event, for the reason @why. Returns true if that is
 * news, because the disk's state has changed or the last reason was another.
 */
bool rnbd_clt_disk_stays_closed(struct rnbd_clt_disk *disk, enum rnbd_clt_disk_event event,
				const char *why)
{
	enum rnbd_clt_disk_state before;
	unsigned int actions;
	bool news;

	rnbd_clt_sess_lock(disk->sess);
	spin_lock_irq(&disk->lock);
	before = disk->state;
	actions = rnbd_clt_disk_move(disk, event);
	news = disk->state != before || strcmp(disk->last_error, why);
	if (news)
		rnbd_clt_disk_set_error(disk, why);
	spin_unlock_irq(&disk->lock);
	if (news)
		rnbd_clt_disk_uevent(disk, actions);
	rnbd_clt_sess_unlock(disk->sess);
	return news;
}

/* Copies the last error, and returns its time. */
time64_t rnbd_clt_disk_last_error(struct rnbd_clt_disk *disk, char text[RNBD_CLT_ERROR_SIZE])
{
	time64_t time;

	spin_lock_irq(&disk->lock);
	strscpy(text, disk->last_error, RNBD_CLT_ERROR_SIZE);
	time = disk->last_error_time;
	spin_unlock_irq(&disk->lock);
	return time;
}

/* Copies the disk id, and returns true if it is of a kind that outlasts the server's reboot. */
bool rnbd_clt_disk_lasting_id(struct rnbd_clt_disk *disk, u8 id[RNBD_ID_SIZE])
{
	bool lasting;

	spin_lock_irq(&disk->lock);
	lasting = disk->info.has_ids && disk->info.id_kind != RNBD_ID_KERNEL_NAME;
	memcpy(id, disk->info.disk_id, RNBD_ID_SIZE);
	spin_unlock_irq(&disk->lock);
	return lasting;
}

/* The block device */

static int rnbd_clt_bdev_open(struct gendisk *gd, blk_mode_t mode)
{
	struct rnbd_clt_disk *disk = gd->private_data;
	int err = 0;

	if (READ_ONCE(disk->access_mode) == RNBD_ACCESS_RO && (mode & BLK_OPEN_WRITE))
		return -EPERM;
	spin_lock_irq(&disk->lock);
	if (rnbd_clt_disk_leaving(disk))
		err = -EIO;
	else
		disk->openers++;
	spin_unlock_irq(&disk->lock);
	return err;
}

static void rnbd_clt_bdev_release(struct gendisk *gd)
{
	struct rnbd_clt_disk *disk = gd->private_data;

	spin_lock_irq(&disk->lock);
	disk->openers--;
	spin_unlock_irq(&disk->lock);
}

static int rnbd_clt_bdev_getgeo(struct gendisk *gd, struct hd_geometry *geo)
{
	geo->heads = RNBD_CLT_HEADS;
	geo->sectors = RNBD_CLT_TRACK_SECTORS;
	geo->cylinders = min_t(sector_t, U16_MAX, get_capacity(gd) /
			       (RNBD_CLT_HEADS * RNBD_CLT_TRACK_SECTORS));
	return 0;
}

static void rnbd_clt_bdev_free(struct gendisk *gd)
{
	struct rnbd_clt_disk *disk = gd->private_data;

	kobject_put(&disk->kobj);
}

static const struct block_device_operations rnbd_clt_bdev_ops = {
	.owner = THIS_MODULE,
	.open = rnbd_clt_bdev_open,
	.release = rnbd_clt_bdev_release,
	.getgeo = rnbd_clt_bdev_getgeo,
	.free_disk = rnbd_clt_bdev_free,
};

int rnbd_clt_disk_alloc_gendisk(struct rnbd_clt_disk *disk, const struct rnbd_disk_info *info)
{
	struct gendisk *gd = rnbd_clt_queue_alloc_gendisk(&disk->queue, info);

	if (IS_ERR(gd))
		return PTR_ERR(gd);
	gd->major = rnbd_clt_major;
	gd->first_minor = disk->index * RNBD_CLT_MINORS;
	gd->minors = RNBD_CLT_MINORS;
	gd->fops = &rnbd_clt_bdev_ops;
	gd->private_data = disk;
	snprintf(gd->disk_name, sizeof(gd->disk_name), "rnbd%d", disk->index);
	set_disk_ro(gd, disk->access_mode == RNBD_ACCESS_RO);
	disk->gd = gd;
	return 0;
}

/* This reads the partition table, and waits for that IO without a time limit. */
int rnbd_clt_disk_add_gendisk(struct rnbd_clt_disk *disk, const struct attribute_group **groups)
{
	int err = device_add_disk(NULL, disk->gd, groups);

	/* The reference is for rnbd_clt_bdev_free(), which only an added disk calls. */
	if (!err)
		kobject_get(&disk->kobj);
	return err;
}

/* The disk's place in its session */

static struct rnbd_clt_disk *rnbd_clt_disk_find(struct rnbd_clt_sess *sess, const char *name)
{
	struct rnbd_clt_disk *disk;

	lockdep_assert_held(&sess->mutex);
	rnbd_clt_for_each_disk(disk, sess)
		if (!strcmp(disk->name, name))
			return disk;
	return NULL;
}

bool rnbd_clt_disk_wanted(struct rnbd_clt_sess *sess, const char *name, const u8 *token)
{
	struct rnbd_clt_disk *disk = rnbd_clt_disk_find(sess, name);

	return disk && !rnbd_clt_disk_leaving(disk) &&
	       (!token || !memcmp(disk->claim.token, token, RNBD_ID_SIZE));
}

static int rnbd_clt_disk_take_name(struct rnbd_clt_disk *disk)
{
	struct rnbd_clt_sess *sess = disk->sess;

	lockdep_assert_held(&sess->mutex);
	if (rnbd_clt_disk_find(sess, disk->name))
		return -EEXIST;
	disk->position = 1;
	if (!list_empty(&sess->disks))
		disk->position += list_last_entry(&sess->disks, typeof(*disk), node)->position;
	list_add_tail(&disk->node, &sess->disks);
	return 0;
}

/* Takes the disk's number on this machine, and its name in its session. */
int rnbd_clt_disk_join_session(struct rnbd_clt_disk *disk, const char **why)
{
	struct rnbd_clt_sess *sess = disk->sess;
	int err;

	disk->index = ida_alloc_max(&rnbd_clt_indexes, RNBD_CLT_DISKS_MAX - 1, GFP_KERNEL);
	if (disk->index == -ENOSPC)
		*why = "this machine has 16384 disks mapped";
	if (disk->index < 0)
		return disk->index;

	err = rnbd_clt_admin_lock_orphans(&sess->admin);
	if (err)
		return err;
	rnbd_clt_sess_lock(sess);
	err = rnbd_clt_disk_take_name(disk);
	rnbd_clt_sess_unlock(sess);
	rnbd_clt_admin_unlock_orphans(&sess->admin);
	if (err)
		*why = "it is mapped in this session already";
	return err;
}

static void rnbd_clt_disk_release_claim(struct rnbd_clt_disk *disk)
{
	if (!rnbd_clt_admin_release(&disk->sess->admin, disk->claim.token) && disk->info.shared)
		rnbd_clt_disk_log(pr_warn, disk,
				  "the server was not told of the unmap; evict this session there to end the migration");
}

/* The disk has no IO left. Gives up its device if it is to @tell_server, and frees its name. */
void rnbd_clt_disk_leave_session(struct rnbd_clt_disk *disk, bool tell_server)
{
	struct rnbd_clt_sess *sess = disk->sess;
	struct rnbd_clt_scope scope;
	unsigned int actions;

	rnbd_clt_sess_lock(sess);
	scope = rnbd_clt_admin_scope(&sess->admin);
	spin_lock_irq(&disk->lock);
	actions = rnbd_clt_disk_move(disk, RNBD_CLT_DISK_EV_UNMAPPED);
	spin_unlock_irq(&disk->lock);
	rnbd_clt_sess_unlock(sess);

	/* The name stays taken meanwhile, or the CLOSE could hit the next disk of that name. */
	if (tell_server && disk->info.has_claims)
		rnbd_clt_disk_release_claim(disk);
	else if (tell_server && (actions & RNBD_CLT_DISK_DO_CLOSE))
		rnbd_clt_admin_close(&scope, disk->name, rnbd_clt_queue_device_id(&disk->queue));

	rnbd_clt_sess_lock(sess);
	list_del_init(&disk->node);
	rnbd_clt_sess_unlock(sess);
}

/* The disk's phase */

static void rnbd_clt_disk_set_phase(struct rnbd_clt_disk *disk, enum rnbd_clt_disk_phase phase)
{
	lockdep_assert_held(&disk->sess->mutex);
	spin_lock_irq(&disk->lock);
	WRITE_ONCE(disk->phase, phase);
	spin_unlock_irq(&disk->lock);
}

/* Ends a map. From here on the disk can be unmapped, so the caller must not touch it. */
void rnbd_clt_disk_announce(struct rnbd_clt_disk *disk)
{
	rnbd_clt_sess_lock(disk->sess);
	rnbd_clt_disk_log(pr_info, disk, "mapped, %llu sectors, %s", disk->info.nsectors,
			  rnbd_access_mode_name(disk->access_mode));
	rnbd_clt_disk_set_phase(disk, RNBD_CLT_DISK_MAPPED);
	rnbd_clt_disk_uevent(disk, RNBD_CLT_DISK_DO_ONLINE);
	if (disk->info.shared)
		rnbd_clt_sess_check_soon(disk->sess);
	rnbd_clt_sess_unlock(disk->sess);
}

void rnbd_clt_disk_map_failed(struct rnbd_clt_disk *disk)
{
	rnbd_clt_sess_lock(disk->sess);
	rnbd_clt_disk_set_phase(disk, RNBD_CLT_DISK_LEAVING);
	rnbd_clt_sess_unlock(disk->sess);
}

/* Lets nobody open the disk any more. Only one caller gets 0, and must finish the unmap. */
int rnbd_clt_disk_begin_unmap(struct rnbd_clt_disk *disk, bool force)
{
	int err = 0;

	rnbd_clt_sess_lock(disk->sess);
	spin_lock_irq(&disk->lock);
	if (disk->phase == RNBD_CLT_DISK_LEAVING)
		err = -EALREADY;
	else if (disk->phase == RNBD_CLT_DISK_MAPPING || (disk->openers && !force))
		err = -EBUSY;
	else
		WRITE_ONCE(disk->phase, RNBD_CLT_DISK_LEAVING);
	spin_unlock_irq(&disk->lock);
	rnbd_clt_sess_unlock(disk->sess);
	return err;
}

/*
 * Sets up a zeroed disk. Even if this fails, the caller has a reference to put,
 * and the release of @ktype must call rnbd_clt_disk_destroy().
 */
int rnbd_clt_disk_init(struct rnbd_clt_disk *disk, struct rnbd_clt_sess *sess,
		       const struct rnbd_map_options *opts, const struct kobj_type *ktype)
{
	disk->sess = sess;
	disk->state = RNBD_CLT_DISK_INIT;
	disk->phase = RNBD_CLT_DISK_MAPPING;
	disk->index = -1;
	disk->access_mode = opts->access_mode;
	disk->requested_mode = opts->access_mode;
	rnbd_clt_claim_init(&disk->claim);
	strscpy(disk->name, opts->device_path, sizeof(disk->name));
	spin_lock_init(&disk->lock);
	INIT_LIST_HEAD(&disk->node);
	rnbd_clt_idle_flush_init(&disk->idle_flush, &disk->queue);
	kobject_init(&disk->kobj, ktype);

	disk->link_name = kasprintf(GFP_KERNEL, "%s@%s", disk->name, sess->name);
	if (!disk->link_name)
		return -ENOMEM;
	strreplace(disk->link_name, '/', '!');
	return rnbd_clt_queue_init(&disk->queue, &sess->transport, opts, &rnbd_clt_disk_queue_ops);
}

/* The last reference is gone, which after a forced unmap is that of the last opener. */
void rnbd_clt_disk_destroy(struct rnbd_clt_disk *disk)
{
	if (disk->index >= 0)
		ida_free(&rnbd_clt_indexes, disk->index);
	kfree(disk->link_name);
}

int __init rnbd_clt_register_major(void)
{
	rnbd_clt_major = register_blkdev(0, "rnbd");
	return min(rnbd_clt_major, 0);
}

void rnbd_clt_unregister_major(void)
{
	unregister_blkdev(rnbd_clt_major, "rnbd");
}

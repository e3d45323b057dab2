// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mapping and unmapping: a disk's life, and its face to the block layer.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/file.h>
#include <linux/hdreg.h>
#include <linux/idr.h>
#include <linux/module.h>
#include <linux/sizes.h>

#include "rnbd-clt.h"

#define RNBD_CLT_MINORS		64
#define RNBD_CLT_DISKS_MAX	((MINORMASK + 1) / RNBD_CLT_MINORS)
/* A hardware queue has its share of the session's depth, but at least this. */
#define RNBD_CLT_TAGS_MIN	128U
#define RNBD_CLT_HEADS		4
#define RNBD_CLT_TRACK_SECTORS	16

static DEFINE_IDA(rnbd_clt_indexes);

static int rnbd_clt_bdev_open(struct gendisk *gd, blk_mode_t mode)
{
	struct rnbd_clt_disk *disk = gd->private_data;
	int err = 0;

	if (disk->access_mode == RNBD_ACCESS_RO && (mode & BLK_OPEN_WRITE))
		return -EPERM;
	spin_lock(&disk->openers_lock);
	if (disk->leaving)
		err = -EIO;
	else
		disk->openers++;
	spin_unlock(&disk->openers_lock);
	return err;
}

static void rnbd_clt_bdev_release(struct gendisk *gd)
{
	struct rnbd_clt_disk *disk = gd->private_data;

	spin_lock(&disk->openers_lock);
	disk->openers--;
	spin_unlock(&disk->openers_lock);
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

void rnbd_clt_disk_free(struct kobject *kobj)
{
	struct rnbd_clt_disk *disk = container_of(kobj, struct rnbd_clt_disk, kobj);

	if (disk->index >= 0)
		ida_free(&rnbd_clt_indexes, disk->index);
	kfree(disk->link_name);
	kfree(disk);
}

/* The disk takes over the caller's hold on @sess. */
static struct rnbd_clt_disk *rnbd_clt_disk_alloc(struct rnbd_clt_sess *sess,
						 const struct rnbd_map_options *opts)
{
	struct rnbd_clt_disk *disk = kzalloc_obj(*disk);

	if (!disk)
		return NULL;
	disk->sess = sess;
	disk->index = -1;
	disk->access_mode = opts->access_mode;
	disk->nr_poll_queues = opts->nr_poll_queues;
	disk->hold_time = opts->hold_time;
	disk->io_timeout = opts->io_timeout;
	strscpy(disk->name, opts->device_path, sizeof(disk->name));
	INIT_LIST_HEAD(&disk->node);
	spin_lock_init(&disk->openers_lock);
	mutex_init(&disk->reopen_mutex);
	INIT_DELAYED_WORK(&disk->reopen_work, rnbd_clt_reopen_work);
	rnbd_clt_hold_init(disk);
	kobject_init(&disk->kobj, &rnbd_clt_disk_ktype);

	disk->link_name = kasprintf(GFP_KERNEL, "%s@%s", disk->name, sess->name);
	if (!disk->link_name) {
		kobject_put(&disk->kobj);
		return NULL;
	}
	strreplace(disk->link_name, '/', '!');
	return disk;
}

/* Takes the disk's name in its session, and its number on this machine. */
static int rnbd_clt_reserve(struct rnbd_clt_disk *disk, const char **why)
{
	struct rnbd_clt_sess *sess = disk->sess;
	int err = 0;

	disk->index = ida_alloc_max(&rnbd_clt_indexes, RNBD_CLT_DISKS_MAX - 1, GFP_KERNEL);
	if (disk->index == -ENOSPC)
		*why = "this machine has 16384 disks mapped";
	if (disk->index < 0)
		return disk->index;

	/* The CLOSE for an abandoned OPEN of this name must not come after our OPEN. */
	if (mutex_lock_killable(&sess->orphan_mutex))
		return -EINTR;
	rnbd_clt_close_orphans(sess);
	rnbd_clt_sess_lock(sess);
	if (rnbd_clt_find_disk(sess, disk->name)) {
		*why = "it is mapped in this session already";
		err = -EEXIST;
	} else {
		list_add_tail(&disk->node, &sess->disks);
	}
	rnbd_clt_sess_unlock(sess);
	mutex_unlock(&sess->orphan_mutex);
	return err;
}

static int rnbd_clt_alloc_tags(struct rnbd_clt_disk *disk, u32 session_depth)
{
	struct blk_mq_tag_set *set = &disk->tag_set;
	unsigned int cpus = num_online_cpus();

	set->ops = &rnbd_clt_mq_ops;
	set->driver_data = disk;
	set->nr_hw_queues = cpus + disk->nr_poll_queues;
	set->nr_maps = disk->nr_poll_queues ? HCTX_MAX_TYPES : 1;
	set->queue_depth = clamp(session_depth / cpus, min(session_depth, RNBD_CLT_TAGS_MIN),
				 (unsigned int)BLK_MQ_MAX_DEPTH);
	set->cmd_size = sizeof(struct rnbd_clt_io);
	set->numa_node = NUMA_NO_NODE;
	/* The server's disk has a scheduler if it needs one. */
	set->flags = BLK_MQ_F_NO_SCHED_BY_DEFAULT;
	return blk_mq_alloc_tag_set(set);
}

static struct gendisk *rnbd_clt_alloc_queue(struct rnbd_clt_disk *disk,
					    const struct rnbd_disk_info *info,
					    const struct rtrs_attrs *attrs)
{
	/* The block layer insists on a page; a longer request is sent in parts. */
	u32 max_bytes = max_t(u32, attrs->max_io_size, PAGE_SIZE);
	struct queue_limits limits = {
		.logical_block_size = info->block_size,
		.physical_block_size = info->physical_block_size,
		.max_hw_sectors = max_bytes >> SECTOR_SHIFT,
		.io_opt = max_bytes,
		.max_segments = min_t(u32, attrs->max_segments, USHRT_MAX),
		.virt_boundary_mask = SZ_4K - 1,
		.max_hw_discard_sectors = info->max_discard_sectors,
		.discard_granularity = info->discard_granularity,
		.discard_alignment = info->discard_alignment,
		.max_secure_erase_sectors = info->max_secure_erase_sectors,
		.max_write_zeroes_sectors = info->max_write_zeroes_sectors,
	};

	if (info->write_cache)
		limits.features |= BLK_FEAT_WRITE_CACHE;
	if (info->fua)
		limits.features |= BLK_FEAT_FUA;
	return blk_mq_alloc_disk(&disk->tag_set, &limits, disk);
}

static int rnbd_clt_alloc_gendisk(struct rnbd_clt_disk *disk, const struct rnbd_disk_info *info)
{
	struct rtrs_attrs attrs;
	struct gendisk *gd;
	int err;

	if (rtrs_clt_query(disk->sess->rtrs, &attrs))
		return -ECONNABORTED;
	err = rnbd_clt_alloc_tags(disk, attrs.queue_depth);
	if (err)
		return err;
	gd = rnbd_clt_alloc_queue(disk, info, &attrs);
	if (IS_ERR(gd)) {
		blk_mq_free_tag_set(&disk->tag_set);
		return PTR_ERR(gd);
	}

	gd->major = rnbd_clt_major;
	gd->first_minor = disk->index * RNBD_CLT_MINORS;
	gd->minors = RNBD_CLT_MINORS;
	gd->fops = &rnbd_clt_bdev_ops;
	gd->private_data = disk;
	snprintf(gd->disk_name, sizeof(gd->disk_name), "rnbd%d", disk->index);
	set_disk_ro(gd, disk->access_mode == RNBD_ACCESS_RO);
	disk->has_write_cache = info->write_cache;
	disk->gd = gd;
	return 0;
}

static int rnbd_clt_first_open(struct rnbd_clt_disk *disk)
{
	const struct rnbd_clt_scope scope = rnbd_clt_scope(disk->sess, NULL);
	struct rnbd_disk_info info;
	int err;

	err = rnbd_clt_call_open(&scope, disk, &info);
	if (err)
		return err;
	/* Our server never reuses a device id, and refuses a disk whose old IO still runs. */
	if (!info.identity.known)
		rnbd_clt_inherit_doubts(disk);
	err = rnbd_clt_alloc_gendisk(disk, &info);
	if (!err) {
		rnbd_clt_sess_lock(disk->sess);
		err = rnbd_clt_adopt(disk, scope.epoch, &info);
		rnbd_clt_sess_unlock(disk->sess);
	}
	if (err) {
		WRITE_ONCE(disk->leaving, true);
		rnbd_clt_call_close(&scope, disk->name, info.device_id);
	}
	return err;
}

struct rnbd_clt_adding {
	struct work_struct work;
	struct completion done;
	struct rnbd_clt_disk *disk;
	int err;
};

static void rnbd_clt_add_work(struct work_struct *work)
{
	struct rnbd_clt_adding *adding = container_of(work, struct rnbd_clt_adding, work);
	struct rnbd_clt_disk *disk = adding->disk;

	adding->err = device_add_disk(NULL, disk->gd, rnbd_clt_gendisk_groups);
	if (!adding->err) {
		/* For rnbd_clt_bdev_free(), which only an added disk calls. */
		kobject_get(&disk->kobj);
		disk->added = true;
	}
	/* A kernel thread closes files later, and until then the disk would count as open. */
	flush_delayed_fput();
	complete(&adding->done);
}

/* Adding a disk reads its partition table, in a wait that has no bound and cannot be killed. */
static int rnbd_clt_add_gendisk(struct rnbd_clt_disk *disk)
{
	struct rnbd_clt_adding adding = { .disk = disk };
	long left;

	init_completion(&adding.done);
	INIT_WORK_ONSTACK(&adding.work, rnbd_clt_add_work);
	queue_work(system_dfl_wq, &adding.work);
	left = wait_for_completion_killable_timeout(&adding.done, RNBD_CLT_ANSWER_WAIT);
	if (left <= 0)
		rnbd_clt_wind_down(disk, HZ / 10);
	flush_work(&adding.work);
	destroy_work_on_stack(&adding.work);
	if (left <= 0)
		return left ? -EINTR : -ETIMEDOUT;
	return adding.err;
}

static int rnbd_clt_announce(struct rnbd_clt_disk *disk, const char **why)
{
	int err = rnbd_clt_sysfs_add_disk(disk);

	if (err == -EEXIST)
		*why = "another disk has the same name in devices/";
	if (err)
		return err;

	rnbd_clt_sess_lock(disk->sess);
	rnbd_clt_disk_log(pr_info, disk, "mapped, %llu sectors, %s", disk->info.nsectors,
			  rnbd_access_mode_name(disk->access_mode));
	kobject_uevent(&disk_to_dev(disk->gd)->kobj, KOBJ_ONLINE);
	/* From here on it can be unmapped, and is no longer the caller's. */
	disk->announced = true;
	rnbd_clt_sess_unlock(disk->sess);
	return 0;
}

/* A failure leaves nothing behind, and may say *@why. */
int rnbd_clt_map(const struct rnbd_map_options *opts, const struct rtrs_addr *paths,
		 const char **why)
{
	struct rnbd_clt_sess *sess = rnbd_clt_sess_get(opts, paths, why);
	struct rnbd_clt_disk *disk;
	int err;

	if (IS_ERR(sess))
		return PTR_ERR(sess);
	disk = rnbd_clt_disk_alloc(sess, opts);
	if (!disk) {
		rnbd_clt_sess_put(sess);
		return -ENOMEM;
	}

	err = rnbd_clt_reserve(disk, why) ?: rnbd_clt_first_open(disk) ?:
	      rnbd_clt_add_gendisk(disk) ?: rnbd_clt_announce(disk, why);
	if (err) {
		WRITE_ONCE(disk->leaving, true);
		rnbd_clt_finish_unmap(disk, true);
	}
	return err;
}

/* Whoever gets 0 must call rnbd_clt_finish_unmap(). */
int rnbd_clt_begin_unmap(struct rnbd_clt_disk *disk, bool force)
{
	int err = 0;

	/* Announcing holds this from before its uevent, which may have led to this call. */
	rnbd_clt_sess_lock(disk->sess);
	spin_lock(&disk->openers_lock);
	if (disk->leaving)
		err = -EALREADY;
	else if (!disk->announced || (disk->openers && !force))
		err = -EBUSY;
	else
		WRITE_ONCE(disk->leaving, true);
	spin_unlock(&disk->openers_lock);
	rnbd_clt_sess_unlock(disk->sess);
	return err;
}

static void rnbd_clt_stop_io(struct rnbd_clt_disk *disk)
{
	/* Whoever takes the mutex after this leaves the disk alone. */
	rnbd_clt_sess_lock(disk->sess);
	disk->announced = false;
	rnbd_clt_sess_unlock(disk->sess);
	wake_up_all(&disk->sess->call_wait);

	if (disk->added)
		rnbd_clt_wind_down(disk, RNBD_CLT_GRACE);
	rnbd_clt_sysfs_del_disk(disk);
	cancel_delayed_work_sync(&disk->reopen_work);
	if (disk->added)
		del_gendisk(disk->gd);
	rnbd_clt_leave_doubts(disk);
}

/* The name stays taken until the CLOSE is over, which would else hit its next user. */
static void rnbd_clt_leave_session(struct rnbd_clt_disk *disk, bool tell_server)
{
	struct rnbd_clt_sess *sess = disk->sess;
	struct rnbd_clt_scope scope;

	rnbd_clt_sess_lock(sess);
	scope = rnbd_clt_scope(sess, NULL);
	if (disk->state != RNBD_CLT_OPEN || READ_ONCE(disk->revoked))
		tell_server = false;
	rnbd_clt_set_state(disk, RNBD_CLT_UNMAPPED);
	rnbd_clt_sess_unlock(sess);
	if (tell_server)
		rnbd_clt_call_close(&scope, disk->name, disk->device_id);

	rnbd_clt_sess_lock(sess);
	list_del_init(&disk->node);
	rnbd_clt_sess_unlock(sess);
}

/* Ends within a bound, whatever the server does. Also undoes any part of a map. */
void rnbd_clt_finish_unmap(struct rnbd_clt_disk *disk, bool tell_server)
{
	struct rnbd_clt_sess *sess = disk->sess;
	bool was_mapped = disk->announced;

	rnbd_clt_stop_io(disk);
	rnbd_clt_leave_session(disk, tell_server);
	cancel_delayed_work_sync(&disk->reap_work);
	cancel_delayed_work_sync(&disk->hold_work);
	if (disk->gd) {
		put_disk(disk->gd);
		blk_mq_free_tag_set(&disk->tag_set);
	}
	if (was_mapped)
		rnbd_clt_disk_log(pr_info, disk, "unmapped");
	kobject_put(&disk->kobj);
	rnbd_clt_sess_put(sess);
}

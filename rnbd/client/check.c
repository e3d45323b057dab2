// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session's periodic check. It flushes disks that have gone idle, and asks the
 * server about each disk, because the server cannot start an exchange to say that one
 * has changed or gone. A server of release 1.0.0 can only be asked for their sizes.
 *
 * The check drops the session's mutex whenever it waits, so disks may come and go
 * meanwhile. It keeps its place in their list as a position, never as a pointer.
 */
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "check.h"
#include "disk.h"
#include "page-cache.h"

static bool idle_flush = true;
module_param(idle_flush, bool, 0644);
MODULE_PARM_DESC(idle_flush, "Flush the server's cache for disks that have gone idle (default: Y)");

/**
 * struct rnbd_clt_batch - the disks that one request asks about
 * @scope: the epoch that their device ids belong to
 * @has_status: the server knows STATUS, which is asked in the place of SIZES
 * @quick: only disks that have, or just had, two writers are asked about
 * @end: the position of the last disk that any batch is to have
 * @first: the position of the first
 * @last: the position of the last
 * @count: their number
 * @sizes: the request SIZES, which has their device ids in either case
 * @sizes_rsp: its reply
 * @status: the request STATUS
 * @status_rsp: its reply
 * @info: one element of that, decoded
 * @stale: a reference to each disk whose cached pages must go, or NULL
 */
struct rnbd_clt_batch {
	struct rnbd_clt_scope scope;
	bool has_status;
	bool quick;
	u64 end;
	u64 first;
	u64 last;
	u32 count;
	struct rnbd_msg_sizes sizes;
	struct rnbd_msg_sizes_rsp sizes_rsp;
	struct rnbd_msg_status status;
	struct rnbd_msg_open_rsp status_rsp[RNBD_STATUS_MAX];
	struct rnbd_disk_info info;
	struct gendisk *stale[RNBD_SIZES_MAX];
};

static bool rnbd_clt_in_service(struct rnbd_clt_disk *disk)
{
	lockdep_assert_held(&disk->sess->mutex);
	return rnbd_clt_disk_mapped(disk) && rnbd_clt_hold_running(&disk->queue.hold);
}

static void rnbd_clt_flush_idle_disks(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_disk *disk;

	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess)
		if (rnbd_clt_in_service(disk) && disk->info.write_cache)
			rnbd_clt_idle_flush_if_due(&disk->idle_flush);
	rnbd_clt_sess_unlock(sess);
}

static void rnbd_clt_batch_add(struct rnbd_clt_batch *batch, struct rnbd_clt_disk *disk)
{
	__le32 device_id = cpu_to_le32(rnbd_clt_queue_device_id(&disk->queue));
	u32 flags = rnbd_clt_queue_flushes(&disk->queue) ? RNBD_STATUS_FLUSHES : 0;

	batch->sizes.device_id[batch->count] = device_id;
	if (batch->has_status) {
		batch->status.devices[batch->count].device_id = device_id;
		batch->status.devices[batch->count].flags = cpu_to_le32(flags);
	}
	batch->last = disk->position;
	batch->count++;
}

/* Fills @batch with the disks behind those that it had. Returns false if there are none. */
static bool rnbd_clt_batch_next(struct rnbd_clt_sess *sess, struct rnbd_clt_batch *batch)
{
	u32 most = batch->has_status ? RNBD_STATUS_MAX : RNBD_SIZES_MAX;
	struct rnbd_clt_disk *disk;

	batch->first = batch->last + 1;
	batch->count = 0;
	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess) {
		if (batch->count == most || disk->position > batch->end)
			break;
		if (disk->position >= batch->first && rnbd_clt_in_service(disk) &&
		    (!batch->quick || disk->follow.quick_checks))
			rnbd_clt_batch_add(batch, disk);
	}
	rnbd_clt_sess_unlock(sess);
	return batch->count;
}

static int rnbd_clt_batch_ask(struct rnbd_clt_batch *batch)
{
	if (batch->has_status)
		return rnbd_clt_admin_status(&batch->scope, &batch->status, batch->count,
					     batch->status_rsp);
	return rnbd_clt_admin_sizes(&batch->scope, &batch->sizes, batch->count, &batch->sizes_rsp);
}

/* Applies the answer at index @i. Returns true if what is cached of @disk may be stale. */
static bool rnbd_clt_batch_answer(struct rnbd_clt_batch *batch, u32 i, struct rnbd_clt_disk *disk)
{
	u64 nsectors = le64_to_cpu(batch->sizes_rsp.nsectors[i]);
	struct rnbd_disk_info *info = &batch->info;

	if (!batch->has_status && nsectors != RNBD_SIZE_UNKNOWN)
		return rnbd_clt_follow_size(disk, nsectors);
	if (batch->has_status &&
	    !rnbd_decode_open_rsp(&batch->status_rsp[i], RNBD_FEATURES, PAGE_SIZE, info) &&
	    info->device_id == disk->info.device_id && info->block_size == disk->info.block_size)
		return rnbd_clt_follow_status(disk, info);
	rnbd_clt_disk_device_gone(disk, disk->info.device_id);
	return false;
}

/* A disk that was reopened meanwhile has a new device id, and so finds no answer. */
static void rnbd_clt_batch_apply_to(struct rnbd_clt_batch *batch, struct rnbd_clt_disk *disk)
{
	u32 i;

	for (i = 0; i < batch->count; i++) {
		if (le32_to_cpu(batch->sizes.device_id[i]) != disk->info.device_id)
			continue;
		if (!batch->stale[i] && rnbd_clt_batch_answer(batch, i, disk)) {
			get_device(disk_to_dev(disk->gd));
			batch->stale[i] = disk->gd;
		}
		return;
	}
}

static void rnbd_clt_batch_apply(struct rnbd_clt_sess *sess, struct rnbd_clt_batch *batch)
{
	struct rnbd_clt_disk *disk;
	u32 i;

	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess)
		if (disk->position >= batch->first && disk->position <= batch->last &&
		    rnbd_clt_sess_in_epoch(sess, &batch->scope) && rnbd_clt_in_service(disk))
			rnbd_clt_batch_apply_to(batch, disk);
	rnbd_clt_sess_unlock(sess);

	/* The server takes the next STATUS as proof that this has been done. */
	for (i = 0; i < batch->count; i++) {
		if (!batch->stale[i])
			continue;
		rnbd_clt_drop_clean_pages(batch->stale[i]);
		put_device(disk_to_dev(batch->stale[i]));
		batch->stale[i] = NULL;
	}
}

/* Asks about the disks at the positions from @first to @end. */
static void rnbd_clt_ask_about_disks(struct rnbd_clt_sess *sess, u64 first, u64 end, bool quick)
{
	struct rnbd_clt_batch *batch = kvzalloc_obj(*batch);

	if (!batch)
		return;
	batch->scope = rnbd_clt_admin_scope(&sess->admin);
	batch->has_status = rnbd_clt_sess_has_feature(sess, RNBD_FEAT_CLAIMS);
	batch->quick = quick;
	batch->end = end;
	batch->last = first - 1;
	while (rnbd_clt_batch_next(sess, batch) && !rnbd_clt_batch_ask(batch))
		rnbd_clt_batch_apply(sess, batch);
	kvfree(batch);
}

static bool rnbd_clt_needs_quick_check(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_disk *disk;
	bool found = false;

	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess)
		found |= disk->follow.quick_checks && rnbd_clt_in_service(disk);
	rnbd_clt_sess_unlock(sess);
	return found;
}

/* A mainline server cannot be asked, and one that owes an answer is not asked for more. */
static bool rnbd_clt_may_ask(struct rnbd_clt_sess *sess)
{
	return rnbd_clt_sess_has_feature(sess, RNBD_FEAT_SIZES) &&
	       !rnbd_clt_admin_overdue(&sess->admin);
}

/* This is the session's operation "check". */
bool rnbd_clt_check_disks(struct rnbd_clt_sess *sess, bool quick)
{
	if (!rnbd_clt_may_ask(sess))
		return false;
	if (!quick && READ_ONCE(idle_flush))
		rnbd_clt_flush_idle_disks(sess);
	if (!quick && rnbd_clt_sess_has_feature(sess, RNBD_FEAT_CLAIMS))
		rnbd_clt_admin_retry_releases(&sess->admin);
	rnbd_clt_ask_about_disks(sess, 1, U64_MAX, quick);
	return rnbd_clt_needs_quick_check(sess);
}

/* Asks about one disk at once, for an operator. */
void rnbd_clt_check_disk(struct rnbd_clt_disk *disk)
{
	if (rnbd_clt_may_ask(disk->sess))
		rnbd_clt_ask_about_disks(disk->sess, disk->position, disk->position, false);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session's periodic check. It flushes disks that have gone idle, and asks for
 * the size of each disk, because the server cannot start an exchange to say that
 * one has grown.
 *
 * The check drops the session's mutex whenever it waits, so disks may come and go
 * meanwhile. It keeps its place in their list as a position, never as a pointer.
 */
#include <linux/moduleparam.h>

#include "check.h"
#include "disk.h"

static bool idle_flush = true;
module_param(idle_flush, bool, 0644);
MODULE_PARM_DESC(idle_flush, "Flush the server's cache for disks that have gone idle (default: Y)");

/**
 * struct rnbd_clt_batch - the disks that one SIZES request asks about
 * @first: the position of the first
 * @last: the position of the last
 * @count: their number
 * @msg: the request
 * @rsp: its reply
 */
struct rnbd_clt_batch {
	u64 first;
	u64 last;
	u32 count;
	struct rnbd_msg_sizes msg;
	struct rnbd_msg_sizes_rsp rsp;
};

static bool rnbd_clt_in_service(struct rnbd_clt_disk *disk)
{
	lockdep_assert_held(&disk->sess->mutex);
	return rnbd_clt_disk_mapped(disk) && rnbd_clt_hold_running(&disk->queue.hold);
}

/* Returns the position of the next disk behind @position that is due for a flush, or 0. */
static u64 rnbd_clt_next_idle(struct rnbd_clt_sess *sess, u64 position)
{
	struct rnbd_clt_disk *disk;
	u64 found = 0;

	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess) {
		if (disk->position > position && rnbd_clt_in_service(disk) &&
		    disk->info.write_cache && rnbd_clt_idle_flush_due(&disk->idle_flush)) {
			found = disk->position;
			break;
		}
	}
	rnbd_clt_sess_unlock(sess);
	return found;
}

/* Flushes the disk at @position, if it is still in service. Takes over @permit. */
static void rnbd_clt_flush_at(struct rnbd_clt_sess *sess, u64 position, struct rtrs_permit *permit)
{
	struct rnbd_clt_disk *disk;

	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess) {
		if (disk->position == position && rnbd_clt_in_service(disk)) {
			rnbd_clt_idle_flush_send(&disk->idle_flush, permit);
			goto unlock;
		}
	}
	rnbd_clt_put_permit(&sess->backlog, permit);
unlock:
	rnbd_clt_sess_unlock(sess);
}

static void rnbd_clt_flush_idle_disks(struct rnbd_clt_sess *sess,
				      const struct rnbd_clt_scope *scope)
{
	struct rtrs_permit *permit;
	u64 position = 0;

	while ((position = rnbd_clt_next_idle(sess, position))) {
		permit = rnbd_clt_admin_get_io_permit(scope);
		if (IS_ERR(permit))
			return;
		rnbd_clt_flush_at(sess, position, permit);
	}
}

/* Fills @batch with the disks behind those that it had. Returns false if there are none. */
static bool rnbd_clt_batch_next(struct rnbd_clt_sess *sess, struct rnbd_clt_batch *batch)
{
	struct rnbd_clt_disk *disk;

	batch->first = batch->last + 1;
	batch->count = 0;
	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess) {
		if (disk->position < batch->first || !rnbd_clt_in_service(disk))
			continue;
		batch->last = disk->position;
		batch->msg.device_id[batch->count] =
			cpu_to_le32(rnbd_clt_queue_device_id(&disk->queue));
		if (++batch->count == RNBD_SIZES_MAX)
			break;
	}
	rnbd_clt_sess_unlock(sess);
	return batch->count;
}

/* A disk that was reopened meanwhile has a new device id, and so finds no answer. */
static void rnbd_clt_batch_apply_to(const struct rnbd_clt_batch *batch, struct rnbd_clt_disk *disk)
{
	u32 i;

	for (i = 0; i < batch->count; i++)
		if (le32_to_cpu(batch->msg.device_id[i]) == rnbd_clt_queue_device_id(&disk->queue))
			rnbd_clt_disk_follow_size(disk, le64_to_cpu(batch->rsp.nsectors[i]));
}

static void rnbd_clt_batch_apply(struct rnbd_clt_sess *sess, const struct rnbd_clt_scope *scope,
				 const struct rnbd_clt_batch *batch)
{
	struct rnbd_clt_disk *disk;

	rnbd_clt_sess_lock(sess);
	rnbd_clt_for_each_disk(disk, sess)
		if (disk->position >= batch->first && disk->position <= batch->last &&
		    rnbd_clt_sess_in_epoch(sess, scope) && rnbd_clt_in_service(disk))
			rnbd_clt_batch_apply_to(batch, disk);
	rnbd_clt_sess_unlock(sess);
}

static void rnbd_clt_follow_sizes(struct rnbd_clt_sess *sess, const struct rnbd_clt_scope *scope)
{
	struct rnbd_clt_batch batch = {};

	while (rnbd_clt_batch_next(sess, &batch)) {
		if (rnbd_clt_admin_sizes(scope, &batch.msg, batch.count, &batch.rsp))
			return;
		rnbd_clt_batch_apply(sess, scope, &batch);
	}
}

void rnbd_clt_check_disks(struct rnbd_clt_sess *sess)
{
	const struct rnbd_clt_scope scope = rnbd_clt_admin_scope(&sess->admin);

	/* A mainline server tells of neither sizes nor reboots, so both parts would be in vain. */
	if (!rnbd_clt_sess_has_feature(sess, RNBD_FEAT_SIZES))
		return;
	/* A server that owes an answer is not asked for more. */
	if (rnbd_clt_admin_overdue(&sess->admin))
		return;
	if (READ_ONCE(idle_flush))
		rnbd_clt_flush_idle_disks(sess, &scope);
	rnbd_clt_follow_sizes(sess, &scope);
}

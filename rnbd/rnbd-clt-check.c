// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session's periodic check. It follows disks that have grown, since the server
 * cannot start an exchange, and flushes disks that have gone idle, so that they
 * can resume after the server reboots.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "rnbd-clt.h"

static bool idle_flush = true;
module_param(idle_flush, bool, 0644);
MODULE_PARM_DESC(idle_flush, "Flush the server's cache for disks that have gone idle (default: Y)");

static unsigned int check_interval = 5;

void rnbd_clt_schedule_check(struct rnbd_clt_sess *sess)
{
	unsigned long seconds = READ_ONCE(check_interval);

	if (seconds)
		mod_delayed_work(system_dfl_wq, &sess->check_work, seconds * HZ);
}

static int rnbd_clt_set_check_interval(const char *text, const struct kernel_param *kp)
{
	int err = param_set_uint_minmax(text, kp, 0, RNBD_SECONDS_MAX);

	if (!err)
		rnbd_clt_visit_sessions(rnbd_clt_schedule_check);
	return err;
}

module_param_call(check_interval, rnbd_clt_set_check_interval, param_get_uint, &check_interval,
		  0644);
MODULE_PARM_DESC(check_interval, "Seconds between a session's checks; 0 for none (default: 5)");

static bool rnbd_clt_in_service(const struct rnbd_clt_disk *disk)
{
	return disk->announced && READ_ONCE(disk->running);
}

static enum rq_end_io_ret rnbd_clt_idle_flush_done(struct request *rq, blk_status_t status,
						   const struct io_comp_batch *batch)
{
	struct rnbd_clt_disk *disk = rq->q->queuedata;

	clear_bit(RNBD_CLT_IDLE_FLUSH, &disk->cache);
	return RQ_END_IO_FREE;
}

/* The flush is a block request, so it is held, timed out and drained like any other. */
static void rnbd_clt_flush_if_idle(struct rnbd_clt_disk *disk)
{
	struct request *rq;

	if (!disk->info.write_cache || !test_bit(RNBD_CLT_UNFLUSHED, &disk->cache) ||
	    test_and_clear_bit(RNBD_CLT_WRITTEN, &disk->cache) ||
	    test_bit(RNBD_CLT_IDLE_FLUSH, &disk->cache))
		return;
	rq = blk_mq_alloc_request(disk->gd->queue, REQ_OP_DRV_IN, BLK_MQ_REQ_NOWAIT);
	if (IS_ERR(rq))
		return;
	set_bit(RNBD_CLT_IDLE_FLUSH, &disk->cache);
	rq->end_io = rnbd_clt_idle_flush_done;
	blk_execute_rq_nowait(rq, false);
}

/* Puts the ids of the disks not asked about since @round into @msg. Returns how many. */
static u32 rnbd_clt_next_batch(struct rnbd_clt_sess *sess, u64 round, struct rnbd_msg_sizes *msg)
{
	struct rnbd_clt_disk *disk;
	u32 count = 0;

	rnbd_clt_sess_lock(sess);
	sess->check_serial++;
	list_for_each_entry(disk, &sess->disks, node) {
		if (!(sess->features & RNBD_FEAT_SIZES) || count == RNBD_SIZES_MAX)
			break;
		if (disk->check_serial > round || !rnbd_clt_in_service(disk))
			continue;
		disk->check_serial = sess->check_serial;
		disk->check_slot = count;
		msg->device_id[count++] = cpu_to_le32(disk->device_id);
		if (READ_ONCE(idle_flush))
			rnbd_clt_flush_if_idle(disk);
	}
	rnbd_clt_sess_unlock(sess);
	return count;
}

static void rnbd_clt_follow(struct rnbd_clt_disk *disk, u64 nsectors)
{
	if (nsectors > RNBD_DISK_SECTORS_MAX)
		return;
	disk->info.nsectors = max(disk->info.nsectors, nsectors);
	if (nsectors <= disk->follow_above)
		return;
	disk->follow_above = nsectors;
	set_capacity_and_notify(disk->gd, nsectors);
}

static void rnbd_clt_apply_batch(const struct rnbd_clt_scope *scope,
				 const struct rnbd_msg_sizes *msg,
				 const struct rnbd_msg_sizes_rsp *rsp)
{
	struct rnbd_clt_sess *sess = scope->sess;
	struct rnbd_clt_disk *disk;

	rnbd_clt_sess_lock(sess);
	list_for_each_entry(disk, &sess->disks, node)
		if (sess->epoch == scope->epoch && disk->check_serial == sess->check_serial &&
		    rnbd_clt_in_service(disk) &&
		    le32_to_cpu(msg->device_id[disk->check_slot]) == disk->device_id)
			rnbd_clt_follow(disk, le64_to_cpu(rsp->nsectors[disk->check_slot]));
	rnbd_clt_sess_unlock(sess);
}

void rnbd_clt_check_work(struct work_struct *work)
{
	struct rnbd_clt_sess *sess = container_of(work, struct rnbd_clt_sess, check_work.work);
	const struct rnbd_clt_scope scope = rnbd_clt_scope(sess, &sess->ending);
	u64 round = sess->check_serial;
	struct rnbd_msg_sizes_rsp rsp;
	struct rnbd_msg_sizes msg;
	u32 count;

	/* A server that owes an answer is not asked more. */
	while (READ_ONCE(check_interval) && !READ_ONCE(sess->nr_abandoned)) {
		count = rnbd_clt_next_batch(sess, round, &msg);
		if (!count || rnbd_clt_call_sizes(&scope, &msg, count, &rsp))
			break;
		rnbd_clt_apply_batch(&scope, &msg, &rsp);
	}
	rnbd_clt_schedule_check(sess);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Requests that have to wait, and taking requests back.
 *
 * A disk holds a request during an outage, behind a write that is in doubt, and
 * for a moment after the transport has refused it. One that lacks only a permit
 * is in its session's backlog. All of them count as started, so the block
 * layer's timer runs for them too. Both lists are under the session's spinlock.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "rnbd-clt.h"

#define RNBD_CLT_REAP_INTERVAL	(HZ / 10)

static u64 rnbd_clt_hold_end(const struct rnbd_clt_disk *disk)
{
	return disk->closed_at + (u64)disk->hold_time * HZ;
}

static bool rnbd_clt_hold_expired(const struct rnbd_clt_disk *disk)
{
	return disk->state == RNBD_CLT_CLOSED && disk->hold_time != RNBD_HOLD_FOREVER &&
	       time_after_eq64(get_jiffies_64(), rnbd_clt_hold_end(disk));
}

enum rnbd_clt_io_state rnbd_clt_io_state(const struct rnbd_clt_disk *disk)
{
	lockdep_assert_held(&disk->sess->lock);
	if (disk->running)
		return RNBD_CLT_RUNNING;
	if (disk->state != RNBD_CLT_CLOSED || disk->dead || disk->impatient || disk->refused ||
	    rnbd_clt_hold_expired(disk))
		return RNBD_CLT_FAILING;
	return RNBD_CLT_HOLDING;
}

/* Must follow each change to what rnbd_clt_io_state() depends on. */
void rnbd_clt_gate_changed(struct rnbd_clt_disk *disk)
{
	lockdep_assert_held(&disk->sess->lock);
	/* Publishes the device id to rnbd_clt_admit(). */
	smp_store_release(&disk->running,
			  disk->state == RNBD_CLT_OPEN && !disk->revoked && !disk->dead);
	mod_delayed_work(rnbd_clt_io_wq, &disk->hold_work, 0);
}

static sector_t rnbd_clt_gap(const struct rnbd_clt_range *a, const struct rnbd_clt_range *b)
{
	sector_t start = max(a->start, b->start), end = min(a->end, b->end);

	return start > end ? start - end : 0;
}

/* A full table widens its nearest range, which at worst delays a write needlessly. */
static void rnbd_clt_insert_doubt(struct rnbd_clt_disk *disk, const struct rnbd_clt_range *new)
{
	struct rnbd_clt_range *range, *nearest = NULL;

	for (range = disk->doubts; range < disk->doubts + disk->nr_doubts; range++)
		if (!nearest || rnbd_clt_gap(range, new) < rnbd_clt_gap(nearest, new))
			nearest = range;

	if (nearest && (!rnbd_clt_gap(nearest, new) || disk->nr_doubts == RNBD_CLT_DOUBTS_MAX)) {
		nearest->start = min(nearest->start, new->start);
		nearest->end = max(nearest->end, new->end);
	} else {
		disk->doubts[disk->nr_doubts] = *new;
		WRITE_ONCE(disk->nr_doubts, disk->nr_doubts + 1);
	}
}

/* A copy of this write may still land, and must not do so on top of a later one. */
void rnbd_clt_add_doubt(struct rnbd_clt_io *io)
{
	sector_t start = blk_rq_pos(blk_mq_rq_from_pdu(io));
	const struct rnbd_clt_range range = { start, start + (io->len >> SECTOR_SHIFT) };
	struct rnbd_clt_disk *disk = rnbd_clt_io_disk(io);
	unsigned long flags;

	spin_lock_irqsave(&disk->sess->lock, flags);
	rnbd_clt_insert_doubt(disk, &range);
	spin_unlock_irqrestore(&disk->sess->lock, flags);
}

void rnbd_clt_leave_doubts(struct rnbd_clt_disk *disk)
{
	spin_lock_irq(&disk->sess->lock);
	disk->sess->left_doubts |= disk->nr_doubts > 0;
	spin_unlock_irq(&disk->sess->lock);
}

/* The late write of an unmapped disk may land anywhere on one that gets its device id. */
void rnbd_clt_inherit_doubts(struct rnbd_clt_disk *disk)
{
	static const struct rnbd_clt_range everywhere = { 0, RNBD_DISK_SECTORS_MAX };
	struct rnbd_clt_sess *sess = disk->sess;

	spin_lock_irq(&sess->lock);
	if (rtrs_clt_settled(sess->rtrs))
		sess->left_doubts = false;
	if (sess->left_doubts)
		rnbd_clt_insert_doubt(disk, &everywhere);
	spin_unlock_irq(&sess->lock);
}

/* Guarantee 4 */
static bool rnbd_clt_overlaps_doubt(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io)
{
	struct request *rq = blk_mq_rq_from_pdu(io);
	const struct rnbd_clt_range *range;

	if (!disk->nr_doubts || !rnbd_op_changes_data(io->op))
		return false;
	/* Asked under the lock, so that it speaks for every range in the table. */
	if (rtrs_clt_settled(disk->sess->rtrs))
		WRITE_ONCE(disk->nr_doubts, 0);
	for (range = disk->doubts; range < disk->doubts + disk->nr_doubts; range++)
		if (blk_rq_pos(rq) < range->end &&
		    range->start < blk_rq_pos(rq) + blk_rq_sectors(rq))
			return true;
	return false;
}

static enum rnbd_clt_io_state rnbd_clt_verdict(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io)
{
	enum rnbd_clt_io_state state = io->cancel ? RNBD_CLT_FAILING : rnbd_clt_io_state(disk);

	if (state == RNBD_CLT_RUNNING && rnbd_clt_overlaps_doubt(disk, io))
		return RNBD_CLT_HOLDING;
	return state;
}

static void rnbd_clt_fail(struct rnbd_clt_io *io)
{
	blk_mq_end_request(blk_mq_rq_from_pdu(io),
			   errno_to_blk_status(READ_ONCE(io->cancel) ?: -EIO));
}

static void rnbd_clt_hold_locked(struct rnbd_clt_disk *disk, struct rnbd_clt_io *io)
{
	io->parked = true;
	list_add_tail(&io->node, &disk->held);
	queue_delayed_work(rnbd_clt_io_wq, &disk->hold_work, RNBD_CLT_RETRY);
}

/* Keeps a request that the transport could not carry, to review it in a moment. */
void rnbd_clt_hold(struct rnbd_clt_io *io)
{
	struct rnbd_clt_disk *disk = rnbd_clt_io_disk(io);
	struct rnbd_clt_sess *sess = disk->sess;
	unsigned long flags;

	spin_lock_irqsave(&sess->lock, flags);
	rnbd_clt_hold_locked(disk, io);
	spin_unlock_irqrestore(&sess->lock, flags);
}

/* Returns true if @io may be sent in this RCU section. Otherwise holds or fails it. */
bool rnbd_clt_review(struct rnbd_clt_io *io)
{
	struct rnbd_clt_disk *disk = rnbd_clt_io_disk(io);
	struct rnbd_clt_sess *sess = disk->sess;
	enum rnbd_clt_io_state verdict;
	unsigned long flags;

	spin_lock_irqsave(&sess->lock, flags);
	verdict = rnbd_clt_verdict(disk, io);
	if (verdict == RNBD_CLT_HOLDING)
		rnbd_clt_hold_locked(disk, io);
	spin_unlock_irqrestore(&sess->lock, flags);
	if (verdict == RNBD_CLT_FAILING)
		rnbd_clt_fail(io);
	return verdict == RNBD_CLT_RUNNING;
}

static void rnbd_clt_backlog_locked(struct rnbd_clt_sess *sess, struct rnbd_clt_io *io)
{
	if (list_empty(&sess->backlog))
		mod_delayed_work(rnbd_clt_io_wq, &sess->backlog_work, 0);
	io->parked = true;
	list_add_tail(&io->node, &sess->backlog);
}

void rnbd_clt_add_backlog(struct rnbd_clt_io *io)
{
	struct rnbd_clt_sess *sess = rnbd_clt_io_disk(io)->sess;
	unsigned long flags;

	spin_lock_irqsave(&sess->lock, flags);
	rnbd_clt_backlog_locked(sess, io);
	spin_unlock_irqrestore(&sess->lock, flags);
}

/* A permit may be free. */
void rnbd_clt_wake_waiters(struct rnbd_clt_sess *sess)
{
	if (atomic_read(&sess->callers_waiting))
		wake_up_all(&sess->call_wait);
	else if (!list_empty(&sess->backlog))
		mod_delayed_work(rnbd_clt_io_wq, &sess->backlog_work, 0);
}

/* Takes the oldest request out of the backlog, if there is a permit for it. */
static struct rnbd_clt_io *rnbd_clt_next_in_backlog(struct rnbd_clt_sess *sess,
						    struct rtrs_permit **permit)
{
	struct rnbd_clt_io *io;

	*permit = NULL;
	spin_lock_irq(&sess->lock);
	io = list_first_entry_or_null(&sess->backlog, struct rnbd_clt_io, node);
	if (io && !atomic_read(&sess->callers_waiting))
		*permit = rtrs_clt_get_queue_permit(sess->rtrs, io->queue, RTRS_PERMIT_NOWAIT);
	if (*permit) {
		list_del(&io->node);
		io->parked = false;
	} else if (io) {
		/* The transport also frees permits by itself, and does not say so. */
		queue_delayed_work(rnbd_clt_io_wq, &sess->backlog_work, RNBD_CLT_RETRY);
	}
	spin_unlock_irq(&sess->lock);
	return *permit ? io : NULL;
}

void rnbd_clt_backlog_work(struct work_struct *work)
{
	struct rnbd_clt_sess *sess = container_of(work, struct rnbd_clt_sess, backlog_work.work);
	struct rtrs_permit *permit;
	struct rnbd_clt_io *io;
	int batch = -1;

	while ((io = rnbd_clt_next_in_backlog(sess, &permit))) {
		/* Neighbours that are for one queue share a doorbell. */
		if (batch >= 0 && batch != io->queue)
			rtrs_clt_commit(sess->rtrs, batch);
		batch = io->queue;

		rcu_read_lock();
		if (rnbd_clt_review(io))
			rnbd_clt_send(io, permit, true);
		else
			rnbd_clt_put_permit(sess, permit);
		rcu_read_unlock();
		if (need_resched()) {
			rtrs_clt_commit(sess->rtrs, batch);
			cond_resched();
		}
	}
	if (batch >= 0)
		rtrs_clt_commit(sess->rtrs, batch);
}

/* Moves each held request whose wait is over to the backlog, or to @failed. */
static void rnbd_clt_sort_held(struct rnbd_clt_disk *disk, struct list_head *failed)
{
	struct rnbd_clt_io *io, *next;

	list_for_each_entry_safe(io, next, &disk->held, node) {
		switch (rnbd_clt_verdict(disk, io)) {
		case RNBD_CLT_RUNNING:
			list_del(&io->node);
			rnbd_clt_backlog_locked(disk->sess, io);
			break;
		case RNBD_CLT_FAILING:
			io->parked = false;
			list_move_tail(&io->node, failed);
			break;
		case RNBD_CLT_HOLDING:
			break;
		}
	}
}

static void rnbd_clt_rearm_hold(struct rnbd_clt_disk *disk)
{
	s64 left = rnbd_clt_hold_end(disk) - get_jiffies_64();

	if (disk->running && !list_empty(&disk->held))
		queue_delayed_work(rnbd_clt_io_wq, &disk->hold_work, RNBD_CLT_RETRY);
	else if (disk->state == RNBD_CLT_CLOSED && disk->hold_time > 0 &&
		 (left > 0 || !list_empty(&disk->held)))
		/* Long timers are coarse, so approach the end in steps. */
		queue_delayed_work(rnbd_clt_io_wq, &disk->hold_work, clamp_t(s64, left, 1, HZ));
}

static void rnbd_clt_hold_work(struct work_struct *work)
{
	struct rnbd_clt_disk *disk = container_of(work, struct rnbd_clt_disk, hold_work.work);
	struct rnbd_clt_io *io, *next;
	LIST_HEAD(failed);
	bool report;

	spin_lock_irq(&disk->sess->lock);
	rnbd_clt_sort_held(disk, &failed);
	rnbd_clt_rearm_hold(disk);
	report = disk->hold_time && rnbd_clt_hold_expired(disk) && !disk->refused &&
		 !disk->expiry_logged;
	disk->expiry_logged |= report;
	spin_unlock_irq(&disk->sess->lock);

	if (report)
		rnbd_clt_disk_log(pr_err, disk, "hold_time is over; IO fails until it is reopened");
	list_for_each_entry_safe(io, next, &failed, node)
		rnbd_clt_fail(io);
}

/*
 * Makes a started request fail with @err, and returns true if it already has.
 * One that is just being sent escapes, so the caller must try again later.
 */
bool rnbd_clt_cancel(struct rnbd_clt_io *io, int err)
{
	struct rnbd_clt_sess *sess = rnbd_clt_io_disk(io)->sess;
	struct rtrs_permit *permit;
	unsigned long flags;
	bool parked;

	spin_lock_irqsave(&sess->lock, flags);
	WRITE_ONCE(io->cancel, err);
	parked = io->parked;
	if (parked)
		list_del(&io->node);
	io->parked = false;
	spin_unlock_irqrestore(&sess->lock, flags);
	if (parked) {
		rnbd_clt_fail(io);
		return true;
	}

	spin_lock_irqsave(&io->lock, flags);
	permit = READ_ONCE(io->permit);
	if (permit)
		rtrs_clt_abort(sess->rtrs, permit);
	spin_unlock_irqrestore(&io->lock, flags);
	return false;
}

static bool rnbd_clt_reap_one(struct request *rq, void *unused)
{
	rnbd_clt_cancel(blk_mq_rq_to_pdu(rq), -EIO);
	return true;
}

static void rnbd_clt_reap_work(struct work_struct *work)
{
	struct rnbd_clt_disk *disk = container_of(work, struct rnbd_clt_disk, reap_work.work);

	spin_lock_irq(&disk->sess->lock);
	disk->dead = true;
	rnbd_clt_gate_changed(disk);
	spin_unlock_irq(&disk->sess->lock);
	blk_mq_tagset_busy_iter(&disk->tag_set, rnbd_clt_reap_one, NULL);
	queue_delayed_work(rnbd_clt_io_wq, &disk->reap_work, RNBD_CLT_REAP_INTERVAL);
}

/* From now on an outage fails IO at once, and after @grace all IO fails. */
void rnbd_clt_wind_down(struct rnbd_clt_disk *disk, unsigned long grace)
{
	spin_lock_irq(&disk->sess->lock);
	disk->impatient = true;
	rnbd_clt_gate_changed(disk);
	spin_unlock_irq(&disk->sess->lock);
	queue_delayed_work(rnbd_clt_io_wq, &disk->reap_work, grace);
}

void rnbd_clt_hold_init(struct rnbd_clt_disk *disk)
{
	INIT_LIST_HEAD(&disk->held);
	INIT_DELAYED_WORK(&disk->hold_work, rnbd_clt_hold_work);
	INIT_DELAYED_WORK(&disk->reap_work, rnbd_clt_reap_work);
}

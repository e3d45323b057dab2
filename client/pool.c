// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A connection's buffers and memory regions (MRs) follow its load. The one that was used
 * last is used next, so a light load stays in the caches of the connection's CPU.
 *
 * A connection always keeps one block of buffers and one MR, so its requests go on when
 * memory is short (guarantee 7). Making more takes a firmware command, so a work item does
 * that when the last one is taken. What has stayed idle for some seconds is freed again,
 * but for one of each, since stuck requests may have all the others (guarantee 10).
 */
#include <linux/sched/mm.h>

#include "con.h"
#include "core/sendq.h"
#include "link.h"
#include "pool.h"

#define RTRS_CLT_FIRST_BLOCK	2
#define RTRS_CLT_LATER_BLOCK	16
#define RTRS_CLT_TRIM_PERIOD	(4 * HZ)
/* This is the period while load has added more than two things for each of a link's slots. */
#define RTRS_CLT_TRIM_SOON	(HZ / 10)

/* Counts buffers or MRs that load has added, or with a negative @count removed. */
static void rtrs_clt_pool_count(struct rtrs_clt_con *con, int count)
{
	lockdep_assert_held(&con->base.lock);
	WRITE_ONCE(con->pool.nr_added, con->pool.nr_added + count);
	atomic_add(count, &con->link->nr_pooled);
}

/* A busy task that moves from CPU to CPU leaves a full pool behind on each. */
static void rtrs_clt_pool_trim_later(struct rtrs_clt_con *con)
{
	bool excess = atomic_read(&con->link->nr_pooled) > 2 * (int)con->link->depth;

	queue_delayed_work(rtrs_clt_wq, &con->pool.trim_work,
			   excess ? RTRS_CLT_TRIM_SOON : RTRS_CLT_TRIM_PERIOD);
}

/* Growing */

/* Returns false if the send queue cannot take the block's registration. */
static bool rtrs_clt_pool_add_block(struct rtrs_clt_con *con, struct rtrs_clt_block *block)
{
	struct rtrs_clt_pool *pool = &con->pool;
	u32 i;

	guard(spinlock_irq)(&con->base.lock);
	if (con->base.stopped || !rtrs_sq_has_room(&con->base, 1))
		return false;
	rtrs_clt_block_register(con, block);
	rtrs_sq_flush(&con->base);
	list_add_tail(&block->entry, &pool->blocks);
	for (i = 0; i < block->count; i++)
		rtrs_clt_stock_add(&pool->buffers, &block->buffers[i].entry);
	return true;
}

/* Returns how many buffers it has added, or an error. */
static int rtrs_clt_pool_add_buffers(struct rtrs_clt_con *con, u32 wanted, gfp_t gfp)
{
	struct rtrs_clt_block *block = con->pool.fresh ?: rtrs_clt_block_alloc(con, wanted, gfp);
	int count;

	if (IS_ERR(block))
		return PTR_ERR(block);
	count = block->count;
	con->pool.fresh = rtrs_clt_pool_add_block(con, block) ? NULL : block;
	return con->pool.fresh ? -ENOBUFS : count;
}

/* Returns 1, which is how many MRs it has added, or an error. */
static int rtrs_clt_pool_add_mr(struct rtrs_clt_con *con)
{
	struct rtrs_clt_link *link = con->link;
	struct ib_mr *mr;

	/* Data that starts within a page touches one page more than its length needs. */
	mr = ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG, link->max_segments + 1);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	guard(spinlock_irq)(&con->base.lock);
	rtrs_clt_stock_add(&con->pool.mrs, &mr->qp_entry);
	return 1;
}

/* @added is what an attempt to refill @stock has returned. */
static void rtrs_clt_pool_end_refill(struct rtrs_clt_con *con, struct rtrs_clt_stock *stock,
				     int added)
{
	guard(spinlock_irq)(&con->base.lock);
	if (con->base.stopped)
		return;
	if (added < 0) {
		queue_delayed_work(rtrs_clt_alloc_wq, &stock->refill, RTRS_CLT_MEMORY_RETRY);
		return;
	}
	rtrs_clt_pool_count(con, added);
	rtrs_clt_pool_trim_later(con);
	queue_delayed_work(rtrs_clt_wq, con->pool.refilled, 0);
}

static void rtrs_clt_pool_refill_buffers(struct work_struct *work)
{
	struct rtrs_clt_con *con = container_of(work, typeof(*con), pool.buffers.refill.work);
	unsigned int noio;
	int added;

	/* The last buffer may have been taken again while a block was being made. */
	if (!con->pool.fresh && READ_ONCE(con->pool.buffers.count) > RTRS_CLT_LATER_BLOCK / 2)
		return;
	noio = memalloc_noio_save();
	added = rtrs_clt_pool_add_buffers(con, RTRS_CLT_LATER_BLOCK, GFP_KERNEL | __GFP_NORETRY);
	memalloc_noio_restore(noio);
	rtrs_clt_pool_end_refill(con, &con->pool.buffers, added);
}

static void rtrs_clt_pool_refill_mrs(struct work_struct *work)
{
	struct rtrs_clt_con *con = container_of(work, typeof(*con), pool.mrs.refill.work);
	unsigned int noio;
	int added;

	if (READ_ONCE(con->pool.mrs.count) > 1)
		return;
	noio = memalloc_noio_save();
	added = rtrs_clt_pool_add_mr(con);
	memalloc_noio_restore(noio);
	rtrs_clt_pool_end_refill(con, &con->pool.mrs, added);
}

/* Gives a connection what it always keeps. After a failure, rtrs_clt_pool_free() frees the rest. */
int rtrs_clt_pool_fill(struct rtrs_clt_con *con, u32 buf_size)
{
	int added;

	con->pool.buf_size = buf_size;
	added = rtrs_clt_pool_add_buffers(con, RTRS_CLT_FIRST_BLOCK, GFP_KERNEL);
	if (added >= 0)
		added = rtrs_clt_pool_add_mr(con);
	return min(added, 0);
}

/* Shrinking */

static bool rtrs_clt_block_is_idle(const struct rtrs_clt_block *block)
{
	u32 i;

	for (i = 0; i < block->count; i++)
		if (list_empty(&block->buffers[i].entry))
			return false;
	return true;
}

static void rtrs_clt_pool_retire_blocks(struct rtrs_clt_con *con)
{
	struct rtrs_clt_pool *pool = &con->pool;
	struct rtrs_clt_stock *idle = &pool->buffers;
	struct rtrs_clt_block *block, *prev;
	u32 i;

	lockdep_assert_held(&con->base.lock);
	list_for_each_entry_safe_reverse(block, prev, &pool->blocks, entry) {
		if (list_is_first(&block->entry, &pool->blocks) ||
		    block->count >= idle->low_water || !rtrs_clt_block_is_idle(block))
			continue;
		for (i = 0; i < block->count; i++)
			list_del(&block->buffers[i].entry);
		idle->count -= block->count;
		idle->low_water -= block->count;
		list_move(&block->entry, &pool->old_blocks);
		rtrs_clt_pool_count(con, -block->count);
	}
	idle->low_water = idle->count;
}

static void rtrs_clt_pool_retire_mrs(struct rtrs_clt_con *con)
{
	struct rtrs_clt_pool *pool = &con->pool;

	lockdep_assert_held(&con->base.lock);
	for (; pool->mrs.low_water > 1; pool->mrs.low_water--) {
		list_move(pool->mrs.list.prev, &pool->old_mrs);
		pool->mrs.count--;
		rtrs_clt_pool_count(con, -1);
	}
	pool->mrs.low_water = pool->mrs.count;
}

static void rtrs_clt_pool_retire_unused(struct rtrs_clt_con *con)
{
	guard(spinlock_irq)(&con->base.lock);
	rtrs_clt_pool_retire_blocks(con);
	rtrs_clt_pool_retire_mrs(con);
	con->pool.old_seq = con->base.sq_queued;
}

static bool rtrs_clt_pool_has_old(const struct rtrs_clt_pool *pool)
{
	return !list_empty(&pool->old_blocks) || !list_empty(&pool->old_mrs);
}

static void rtrs_clt_pool_free_old(struct rtrs_clt_con *con)
{
	struct rtrs_clt_block *block, *next_block;
	struct ib_mr *mr, *next_mr;

	list_for_each_entry_safe(block, next_block, &con->pool.old_blocks, entry) {
		list_del(&block->entry);
		rtrs_clt_block_free(con, block);
	}
	list_for_each_entry_safe(mr, next_mr, &con->pool.old_mrs, qp_entry) {
		list_del(&mr->qp_entry);
		ib_dereg_mr(mr);
	}
}

/*
 * Until a send has retired, the adapter may retransmit from its buffer, and a driver may
 * look at its MR. So a trim takes things out, and a later run frees them.
 */
static void rtrs_clt_pool_trim_work(struct work_struct *work)
{
	struct rtrs_clt_con *con = container_of(work, struct rtrs_clt_con, pool.trim_work.work);
	struct rtrs_clt_pool *pool = &con->pool;

	if (READ_ONCE(con->base.stopped))
		return;
	if (!rtrs_clt_pool_has_old(pool)) {
		rtrs_clt_pool_retire_unused(con);
		if (rtrs_clt_pool_has_old(pool))
			rtrs_sq_probe(&con->base);
	} else if (rtrs_sq_is_retired(&con->base, pool->old_seq)) {
		rtrs_clt_pool_free_old(con);
	}

	if (rtrs_clt_pool_has_old(pool))
		queue_delayed_work(rtrs_clt_wq, &pool->trim_work, RTRS_CLT_TRIM_SOON);
	else if (READ_ONCE(pool->nr_added) > 0)
		rtrs_clt_pool_trim_later(con);
}

/* The start and end of a pool */

void rtrs_clt_pool_init(struct rtrs_clt_pool *pool, struct delayed_work *refilled)
{
	pool->refilled = refilled;
	INIT_LIST_HEAD(&pool->buffers.list);
	INIT_LIST_HEAD(&pool->mrs.list);
	INIT_LIST_HEAD(&pool->blocks);
	INIT_LIST_HEAD(&pool->old_blocks);
	INIT_LIST_HEAD(&pool->old_mrs);
	INIT_DELAYED_WORK(&pool->buffers.refill, rtrs_clt_pool_refill_buffers);
	INIT_DELAYED_WORK(&pool->mrs.refill, rtrs_clt_pool_refill_mrs);
	INIT_DELAYED_WORK(&pool->trim_work, rtrs_clt_pool_trim_work);
}

/* The connection's queue pair is gone, and so are its requests. */
void rtrs_clt_pool_free(struct rtrs_clt_con *con)
{
	struct rtrs_clt_pool *pool = &con->pool;

	cancel_delayed_work_sync(&pool->buffers.refill);
	cancel_delayed_work_sync(&pool->mrs.refill);
	cancel_delayed_work_sync(&pool->trim_work);
	atomic_sub(pool->nr_added, &con->link->nr_pooled);
	if (pool->fresh)
		list_add(&pool->fresh->entry, &pool->old_blocks);
	list_splice(&pool->blocks, &pool->old_blocks);
	list_splice(&pool->mrs.list, &pool->old_mrs);
	rtrs_clt_pool_free_old(con);
}

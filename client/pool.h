/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_POOL_H
#define RTRS_CLT_POOL_H

#include <linux/list.h>
#include <linux/minmax.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

#include "buffers.h"
#include "work.h"

struct rtrs_clt_con;

/**
 * struct rtrs_clt_stock - things of one kind that no request has
 * @list: the things, of which the one that was used last is first
 * @count: how many they are
 * @low_water: the fewest that they have been since the last trim
 * @refill: makes more, once the last one is taken
 */
struct rtrs_clt_stock {
	struct list_head list;
	u32 count;
	u32 low_water;
	struct delayed_work refill;
};

/**
 * struct rtrs_clt_pool - a connection's buffers, and its memory regions (MRs) for large data
 * @buf_size: the size of each buffer
 * @buffers: the idle buffers
 * @mrs: the idle MRs, whose rkeys are invalid
 * @blocks: the blocks of all buffers, oldest first
 * @nr_added: the buffers and MRs that load has added
 * @refilled: is queued when there are new ones, unless the connection has stopped
 * @fresh: a block that waits for room in the send queue; only the refill uses this
 * @old_blocks: blocks that a trim has taken out; only @trim_work uses this and the next two
 * @old_mrs: likewise for MRs
 * @old_seq: the number of the send that has to retire before those are freed
 * @trim_work: frees what load no longer needs
 *
 * The connection's lock guards the members down to @nr_added.
 */
struct rtrs_clt_pool {
	u32 buf_size;
	struct rtrs_clt_stock buffers;
	struct rtrs_clt_stock mrs;
	struct list_head blocks;
	int nr_added;

	struct delayed_work *refilled;
	struct rtrs_clt_block *fresh;
	struct list_head old_blocks;
	struct list_head old_mrs;
	u32 old_seq;
	struct delayed_work trim_work;
};

void rtrs_clt_pool_init(struct rtrs_clt_pool *pool, struct delayed_work *refilled);
int rtrs_clt_pool_fill(struct rtrs_clt_con *con, u32 buf_size);
void rtrs_clt_pool_free(struct rtrs_clt_con *con);

/* @stock is not empty. */
static inline struct list_head *rtrs_clt_stock_take(struct rtrs_clt_stock *stock)
{
	struct list_head *entry = stock->list.next;

	list_del_init(entry);
	stock->count--;
	stock->low_water = min(stock->low_water, stock->count);
	if (unlikely(!stock->count))
		queue_delayed_work(rtrs_clt_alloc_wq, &stock->refill, 0);
	return entry;
}

static inline void rtrs_clt_stock_add(struct rtrs_clt_stock *stock, struct list_head *entry)
{
	list_add(entry, &stock->list);
	stock->count++;
}

/* @pool has an idle buffer. */
static inline struct rtrs_clt_buffer *rtrs_clt_pool_take_buffer(struct rtrs_clt_pool *pool)
{
	return list_entry(rtrs_clt_stock_take(&pool->buffers), struct rtrs_clt_buffer, entry);
}

/* Returns NULL if @pool has no idle MR. */
static inline struct ib_mr *rtrs_clt_pool_take_mr(struct rtrs_clt_pool *pool)
{
	if (!pool->mrs.count)
		return NULL;
	return list_entry(rtrs_clt_stock_take(&pool->mrs), struct ib_mr, qp_entry);
}

#endif /* RTRS_CLT_POOL_H */

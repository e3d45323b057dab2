// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Data buffers hold the data that cannot stay in the buffer where its request
 * arrived. No client has an rkey for them. Each connection caches its own, so a
 * buffer never shows one session's data to another.
 *
 * A request gets all its data buffers or none. When the budget has no more to
 * give, the connections of a link take turns to borrow for one request, from the
 * server's reserve if the machine has no memory either. So every link makes
 * progress, whatever the others hold (guarantee 7).
 */
#include "core/sendq.h"
#include "budget.h"
#include "buffers.h"
#include "ctx.h"
#include "link.h"
#include "params.h"

/* A data buffer belongs to the CPU, except during a transfer. */
struct rtrs_srv_databuf {
	struct list_head entry;
	struct rtrs_srv_buf buf;
	/* The bytes that its request uses. */
	u32 len;
	/* While it is retiring, the number of the send that it must outlive. */
	u32 seq;
	bool borrowed;
};

/* The pages are compound, because a disk's driver may take references to them. */
static void *rtrs_srv_alloc_pages(size_t size, gfp_t gfp, int node)
{
	struct page *page = alloc_pages_node(node, gfp | __GFP_COMP, get_order(size));

	return page ? page_address(page) : NULL;
}

/* The buffer is cleared first, because a client can get to read it. */
static int rtrs_srv_buf_map(struct ib_device *dev, struct rtrs_srv_buf *buf, size_t size,
			    enum dma_data_direction dir)
{
	size_t offset;

	for (offset = 0; offset < size; offset += PAGE_SIZE)
		clear_page(buf->cpu + offset);
	buf->dma = ib_dma_map_single(dev, buf->cpu, size, dir);
	return ib_dma_mapping_error(dev, buf->dma) ? -ENOMEM : 0;
}

/* Allocates a cleared buffer, which belongs to the device at first. */
int rtrs_srv_buf_alloc(struct ib_device *dev, struct rtrs_srv_buf *buf, size_t size,
		       enum dma_data_direction dir, gfp_t gfp)
{
	int err;

	buf->cpu = rtrs_srv_alloc_pages(size, gfp, ibdev_to_node(dev));
	if (!buf->cpu)
		return -ENOMEM;
	err = rtrs_srv_buf_map(dev, buf, size, dir);
	if (err)
		free_pages((unsigned long)buf->cpu, get_order(size));
	return err;
}

void rtrs_srv_buf_free(struct ib_device *dev, struct rtrs_srv_buf *buf, size_t size,
		       enum dma_data_direction dir)
{
	ib_dma_unmap_single(dev, buf->dma, size, dir);
	free_pages((unsigned long)buf->cpu, get_order(size));
}

static struct rtrs_srv_databuf *rtrs_srv_pool_alloc(struct rtrs_srv_pool *pool, gfp_t gfp, int node)
{
	struct rtrs_srv_databuf *dbuf = kmalloc_node(sizeof(*dbuf), gfp, node);

	if (!dbuf)
		return NULL;
	dbuf->buf.cpu = rtrs_srv_alloc_pages(pool->buf_size, gfp, node);
	if (!dbuf->buf.cpu) {
		kfree(dbuf);
		return NULL;
	}
	return dbuf;
}

static void *rtrs_srv_reserve_alloc(gfp_t gfp, void *pool)
{
	return rtrs_srv_pool_alloc(pool, gfp | __GFP_NOWARN, NUMA_NO_NODE);
}

static void rtrs_srv_reserve_free(void *element, void *data)
{
	struct rtrs_srv_databuf *dbuf = element;
	struct rtrs_srv_pool *pool = data;

	free_pages((unsigned long)dbuf->buf.cpu, get_order(pool->buf_size));
	kfree(dbuf);
}

int rtrs_srv_pool_init(struct rtrs_srv_pool *pool, u32 buf_size, u32 largest_request)
{
	pool->buf_size = PAGE_ALIGN(buf_size);
	return mempool_init(&pool->reserve, DIV_ROUND_UP(largest_request, pool->buf_size),
			    rtrs_srv_reserve_alloc, rtrs_srv_reserve_free, pool);
}

void rtrs_srv_pool_exit(struct rtrs_srv_pool *pool)
{
	mempool_exit(&pool->reserve);
}

static struct rtrs_srv_databuf *rtrs_srv_databuf_create(struct rtrs_srv_link *link,
							enum rtrs_srv_charge type)
{
	struct rtrs_srv_pool *pool = &link->ctx->pool;
	struct rtrs_srv_databuf *dbuf;

	if (!rtrs_srv_budget_charge(link->account, pool->buf_size, type))
		return NULL;
	dbuf = rtrs_srv_pool_alloc(pool, rtrs_srv_budget_gfp(type), ibdev_to_node(link->dev));
	if (!dbuf && type == RTRS_SRV_BORROWED)
		dbuf = mempool_alloc(&pool->reserve, GFP_NOWAIT);
	if (!dbuf)
		goto uncharge;
	if (rtrs_srv_buf_map(link->dev, &dbuf->buf, pool->buf_size, DMA_BIDIRECTIONAL))
		goto free;
	ib_dma_sync_single_for_cpu(link->dev, dbuf->buf.dma, pool->buf_size, DMA_BIDIRECTIONAL);
	dbuf->borrowed = type == RTRS_SRV_BORROWED;
	return dbuf;

free:
	mempool_free(dbuf, &pool->reserve);
uncharge:
	rtrs_srv_budget_uncharge(link->account, pool->buf_size, type);
	return NULL;
}

/* Any buffer that is freed refills the reserve, wherever it came from. */
static void rtrs_srv_databuf_destroy(struct rtrs_srv_link *link, struct rtrs_srv_databuf *dbuf)
{
	struct rtrs_srv_pool *pool = &link->ctx->pool;

	list_del(&dbuf->entry);
	ib_dma_unmap_single(link->dev, dbuf->buf.dma, pool->buf_size, DMA_BIDIRECTIONAL);
	rtrs_srv_budget_uncharge(link->account, pool->buf_size,
				 dbuf->borrowed ? RTRS_SRV_BORROWED : RTRS_SRV_ELASTIC);
	mempool_free(dbuf, &pool->reserve);
}

/* Adds up to @wanted new buffers to @bufs, and returns how many are still missing. */
static u32 rtrs_srv_databufs_create(struct rtrs_srv_link *link, u32 wanted,
				    enum rtrs_srv_charge type, struct list_head *bufs)
{
	struct rtrs_srv_databuf *dbuf;

	for (; wanted; wanted--) {
		dbuf = rtrs_srv_databuf_create(link, type);
		if (!dbuf)
			break;
		list_add_tail(&dbuf->entry, bufs);
	}
	return wanted;
}

static void rtrs_srv_databufs_destroy(struct rtrs_srv_link *link, struct list_head *bufs)
{
	struct rtrs_srv_databuf *dbuf, *next;

	list_for_each_entry_safe(dbuf, next, bufs, entry)
		rtrs_srv_databuf_destroy(link, dbuf);
}

static void rtrs_srv_databuf_to_cpu(struct rtrs_srv_con *con, struct rtrs_srv_databuf *dbuf)
{
	ib_dma_sync_single_for_cpu(con->base.dev, dbuf->buf.dma, dbuf->len, DMA_BIDIRECTIONAL);
}

void rtrs_srv_borrowers_init(struct rtrs_srv_borrowers *borrowers)
{
	spin_lock_init(&borrowers->lock);
	INIT_LIST_HEAD(&borrowers->line);
}

/* Puts @con in line to borrow, and returns whether its turn has come. */
static bool rtrs_srv_take_turn(struct rtrs_srv_con *con)
{
	struct rtrs_srv_borrowers *borrowers = &con->link->borrowers;
	bool may;

	spin_lock_irq(&con->base.lock);
	spin_lock(&borrowers->lock);
	if (list_empty(&con->cache.turn))
		list_add_tail(&con->cache.turn, &borrowers->line);
	may = list_is_first(&con->cache.turn, &borrowers->line) && !con->cache.nr_borrowed;
	spin_unlock(&borrowers->lock);
	spin_unlock_irq(&con->base.lock);
	return may;
}

/* Takes @con out of the line, and has the connection that is then first try again. */
static void rtrs_srv_pass_turn(struct rtrs_srv_con *con)
{
	struct rtrs_srv_borrowers *borrowers = &con->link->borrowers;
	struct rtrs_srv_con *next;

	lockdep_assert_held(&con->base.lock);
	spin_lock(&borrowers->lock);
	list_del_init(&con->cache.turn);
	next = list_first_entry_or_null(&borrowers->line, struct rtrs_srv_con, cache.turn);
	if (next && !rtrs_srv_link_is_ending(con->link))
		rtrs_srv_poller_kick(&next->poller);
	spin_unlock(&borrowers->lock);
}

/* Adds @wanted borrowed buffers to @data, or none. */
static bool rtrs_srv_borrow(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 wanted)
{
	LIST_HEAD(bufs);

	if (!rtrs_srv_take_turn(con))
		return false;
	if (rtrs_srv_databufs_create(con->link, wanted, RTRS_SRV_BORROWED, &bufs)) {
		rtrs_srv_databufs_destroy(con->link, &bufs);
		return false;
	}
	list_splice_tail(&bufs, &data->bufs);
	return true;
}

void rtrs_srv_cache_init(struct rtrs_srv_con *con)
{
	INIT_LIST_HEAD(&con->cache.idle);
	INIT_LIST_HEAD(&con->cache.retiring);
	INIT_LIST_HEAD(&con->cache.turn);
}

/* Moves up to @wanted idle buffers to @data, and returns how many are still missing. */
static u32 rtrs_srv_cache_take(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 wanted)
{
	struct rtrs_srv_cache *cache = &con->cache;

	spin_lock_irq(&con->base.lock);
	for (; wanted && cache->nr_idle; wanted--, cache->nr_idle--)
		list_move_tail(cache->idle.next, &data->bufs);
	cache->low_water = min(cache->low_water, cache->nr_idle);
	spin_unlock_irq(&con->base.lock);
	return wanted;
}

/* A borrowed buffer is freed at once, so that the next connection can borrow. */
static void rtrs_srv_cache_put(struct rtrs_srv_con *con, struct rtrs_srv_databuf *dbuf)
{
	struct rtrs_srv_cache *cache = &con->cache;

	lockdep_assert_held(&con->base.lock);
	if (unlikely(dbuf->borrowed)) {
		rtrs_srv_databuf_destroy(con->link, dbuf);
		if (!--cache->nr_borrowed)
			rtrs_srv_pass_turn(con);
	} else {
		list_move(&dbuf->entry, &cache->idle);
		cache->nr_idle++;
	}
}

static void rtrs_srv_cache_put_all(struct rtrs_srv_con *con, struct rtrs_srv_data *data)
{
	struct rtrs_srv_databuf *dbuf, *next;

	list_for_each_entry_safe(dbuf, next, &data->bufs, entry)
		rtrs_srv_cache_put(con, dbuf);
	data->nr_vecs = 0;
}

/* Takes back the buffers whose sends have retired. Called by the poller. */
void rtrs_srv_cache_collect(struct rtrs_srv_con *con)
{
	struct rtrs_srv_databuf *dbuf, *next;

	spin_lock_irq(&con->base.lock);
	list_for_each_entry_safe(dbuf, next, &con->cache.retiring, entry) {
		if (!rtrs_sq_is_retired(&con->base, dbuf->seq))
			break;
		rtrs_srv_databuf_to_cpu(con, dbuf);
		rtrs_srv_cache_put(con, dbuf);
	}
	spin_unlock_irq(&con->base.lock);
}

/*
 * An unsignalled send retires only with a later signalled one. On a quiet
 * connection none follows, so this posts one for the buffers that are waiting.
 */
static void rtrs_srv_cache_signal(struct rtrs_srv_con *con)
{
	if (!list_empty(&con->cache.retiring) &&
	    READ_ONCE(con->base.sq_signalled) != READ_ONCE(con->base.sq_queued))
		rtrs_sq_probe(&con->base);
}

/*
 * Frees the buffers that were not used since the last call, or with @all every
 * idle one. Returns the number of pages freed.
 */
unsigned long rtrs_srv_cache_trim(struct rtrs_srv_con *con, bool all)
{
	struct rtrs_srv_cache *cache = &con->cache;
	LIST_HEAD(bufs);
	u32 nr, i;

	rtrs_srv_cache_signal(con);
	if (!READ_ONCE(cache->nr_idle))
		return 0;

	spin_lock_irq(&con->base.lock);
	nr = all ? cache->nr_idle : cache->low_water;
	for (i = 0; i < nr; i++)
		list_move(cache->idle.prev, &bufs);
	cache->nr_idle -= nr;
	cache->low_water = cache->nr_idle;
	spin_unlock_irq(&con->base.lock);

	rtrs_srv_databufs_destroy(con->link, &bufs);
	return nr * (con->link->ctx->pool.buf_size >> PAGE_SHIFT);
}

/* Frees every cached buffer of a connection that has been drained. */
void rtrs_srv_cache_free(struct rtrs_srv_con *con)
{
	rtrs_srv_databufs_destroy(con->link, &con->cache.idle);
	rtrs_srv_databufs_destroy(con->link, &con->cache.retiring);
}

/* Allocates or borrows the @missing buffers. On failure @data is left with none. */
static bool rtrs_srv_data_get_slow(struct rtrs_srv_con *con, struct rtrs_srv_data *data,
				   u32 missing)
{
	struct rtrs_srv_cache *cache = &con->cache;
	bool found;

	missing = rtrs_srv_databufs_create(con->link, missing, RTRS_SRV_ELASTIC, &data->bufs);
	found = !missing || rtrs_srv_borrow(con, data, missing);

	spin_lock_irq(&con->base.lock);
	cache->starved = !found;
	if (!found)
		rtrs_srv_cache_put_all(con, data);
	else if (missing)
		cache->nr_borrowed = missing;
	else if (!cache->nr_borrowed && !list_empty(&cache->turn))
		rtrs_srv_pass_turn(con);
	spin_unlock_irq(&con->base.lock);

	if (!found)
		rtrs_srv_cache_signal(con);
	return found;
}

/* Gives @data buffers for @len bytes. Called by the poller, which tries again on false. */
bool rtrs_srv_data_get(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len)
{
	u32 size = con->link->ctx->pool.buf_size;
	u32 missing = rtrs_srv_cache_take(con, data, DIV_ROUND_UP(len, size));
	struct rtrs_srv_databuf *dbuf;

	if (unlikely(missing || con->cache.starved) && !rtrs_srv_data_get_slow(con, data, missing))
		return false;

	list_for_each_entry(dbuf, &data->bufs, entry) {
		dbuf->len = min(len, size);
		len -= dbuf->len;
		data->vec[data->nr_vecs++] =
			(struct bio_vec){ virt_to_page(dbuf->buf.cpu), dbuf->len, 0 };
	}
	return true;
}

/* Returns the buffers of @data to the cache. The adapter must be done with them. */
void rtrs_srv_data_put(struct rtrs_srv_con *con, struct rtrs_srv_data *data)
{
	lockdep_assert_held(&con->base.lock);
	rtrs_srv_cache_put_all(con, data);
	if (unlikely(con->cache.starved))
		rtrs_srv_poller_kick(&con->poller);
}

/*
 * Hands the buffers to the device, and stages the RDMA READs or WRITEs between
 * them and the client's memory at @addr.
 *
 * rdma_rw would allocate with GFP_KERNEL for each transfer of several buffers,
 * which guarantee 7 forbids, and would map the buffers anew each time.
 */
void rtrs_srv_data_stage(struct rtrs_srv_con *con, struct rtrs_srv_data *data,
			 enum ib_wr_opcode opcode, u64 addr, u32 rkey)
{
	struct rtrs_transfer xfer = { opcode, addr, rkey };
	struct rtrs_con *base = &con->base;
	struct rtrs_srv_databuf *dbuf;

	list_for_each_entry(dbuf, &data->bufs, entry) {
		ib_dma_sync_single_for_device(base->dev, dbuf->buf.dma, dbuf->len,
					      DMA_BIDIRECTIONAL);
		rtrs_transfer_add(base, &xfer, dbuf->buf.dma, dbuf->len);
	}
}

/* Takes the buffers back from the device once their RDMA READs have retired. */
void rtrs_srv_data_to_cpu(struct rtrs_srv_con *con, struct rtrs_srv_data *data)
{
	struct rtrs_srv_databuf *dbuf;

	list_for_each_entry(dbuf, &data->bufs, entry)
		rtrs_srv_databuf_to_cpu(con, dbuf);
}

/*
 * Keeps the buffers of a read of @len bytes until its reply, which is the send
 * that was staged last, has retired. Unless memory is short, reads share one
 * completion until they hold about as much as one largest request.
 */
void rtrs_srv_data_retire(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len)
{
	u64 unsignalled = con->base.sq_queued - con->base.sq_signalled;
	struct rtrs_srv_databuf *dbuf;

	lockdep_assert_held(&con->base.lock);
	if (unsignalled * len >= RTRS_SRV_MAX_IO_SIZE ||
	    con->cache.starved || con->cache.nr_borrowed)
		rtrs_sq_signal(&con->base);
	list_for_each_entry(dbuf, &data->bufs, entry)
		dbuf->seq = con->base.sq_queued;
	list_splice_tail_init(&data->bufs, &con->cache.retiring);
}

/* Frees the buffers of a request that its link's end has left without a reply. */
void rtrs_srv_data_free(struct rtrs_srv_link *link, struct rtrs_srv_data *data)
{
	rtrs_srv_databufs_destroy(link, &data->bufs);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Data buffers hold the data that cannot stay in the buffer where its request
 * arrived. No client has an rkey for them. Each connection caches its own, so a
 * buffer never shows one session's data to another.
 *
 * A request gets all its data buffers or none. A session's caches grow only while they
 * leave a quarter of what the session could have. Beyond that a connection takes what
 * the others of its link have idle. Failing that a request gets a loan (loans.c), whose
 * buffers are freed after their one use. If memory is fragmented, a loan is made of
 * single pages, and if the machine has none, it comes from the server's reserve.
 */
#include "core/sendq.h"
#include "budget.h"
#include "buffers.h"
#include "ctx.h"
#include "link.h"
#include "params.h"

/* A session's caches may hold this many times what the session has left. */
#define RTRS_SRV_CACHE_SHARE	3
/* A reply needs at most this many sends besides those of its data. */
#define RTRS_SRV_REPLY_ROOM	3

/* A data buffer belongs to the CPU, except during a transfer. */
struct rtrs_srv_databuf {
	struct list_head entry;
	struct rtrs_srv_buf buf;
	u32 size;
	/* The bytes that its request uses. */
	u32 len;
	/* While it is retiring, the number of the send that it must outlive. */
	u32 seq;
	enum rtrs_srv_charge charge;
	bool on_loan;
	/* The last buffer of a loan stands for all of it. */
	struct rtrs_srv_loan loan;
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

	for (offset = 0; offset + PAGE_SIZE <= size; offset += PAGE_SIZE)
		clear_page(buf->cpu + offset);
	memset(buf->cpu + offset, 0, size - offset);
	buf->dma = ib_dma_map_single(dev, buf->cpu, size, dir);
	return ib_dma_mapping_error(dev, buf->dma) ? -ENOMEM : 0;
}

/* The sizes are powers of two, so kmalloc() aligns such a buffer to its size. */
static bool rtrs_srv_buf_shares_page(const struct rtrs_srv_link *link, size_t size)
{
	return size < PAGE_SIZE && link->ctx->ops.takes_offsets;
}

/* Returns the memory that a buffer of @size bytes takes. */
size_t rtrs_srv_buf_cost(const struct rtrs_srv_link *link, size_t size)
{
	return rtrs_srv_buf_shares_page(link, size) ? size : PAGE_ALIGN(size);
}

static void rtrs_srv_buf_release(struct rtrs_srv_link *link, struct rtrs_srv_buf *buf, size_t size)
{
	if (rtrs_srv_buf_shares_page(link, size))
		kfree(buf->cpu);
	else
		free_pages((unsigned long)buf->cpu, get_order(size));
}

/* Allocates a cleared buffer for requests to arrive in, which belongs to the device at first. */
int rtrs_srv_buf_alloc(struct rtrs_srv_link *link, struct rtrs_srv_buf *buf, size_t size,
		       enum dma_data_direction dir, gfp_t gfp)
{
	int node = ibdev_to_node(link->dev), err;

	if (rtrs_srv_buf_shares_page(link, size))
		buf->cpu = kmalloc_node(size, gfp, node);
	else
		buf->cpu = rtrs_srv_alloc_pages(size, gfp, node);
	if (!buf->cpu)
		return -ENOMEM;
	err = rtrs_srv_buf_map(link->dev, buf, size, dir);
	if (err)
		rtrs_srv_buf_release(link, buf, size);
	return err;
}

void rtrs_srv_buf_free(struct rtrs_srv_link *link, struct rtrs_srv_buf *buf, size_t size,
		       enum dma_data_direction dir)
{
	ib_dma_unmap_single(link->dev, buf->dma, size, dir);
	rtrs_srv_buf_release(link, buf, size);
}

/* Likewise for the tail of such a buffer, which no consumer sees. */
int rtrs_srv_tail_alloc(struct rtrs_srv_link *link, struct rtrs_srv_buf *tail, gfp_t gfp)
{
	int err;

	tail->cpu = kmalloc_node(RTRS_TAIL_SIZE, gfp, ibdev_to_node(link->dev));
	if (!tail->cpu)
		return -ENOMEM;
	err = rtrs_srv_buf_map(link->dev, tail, RTRS_TAIL_SIZE, DMA_BIDIRECTIONAL);
	if (err)
		kfree(tail->cpu);
	return err;
}

void rtrs_srv_tail_free(struct rtrs_srv_link *link, struct rtrs_srv_buf *tail)
{
	ib_dma_unmap_single(link->dev, tail->dma, RTRS_TAIL_SIZE, DMA_BIDIRECTIONAL);
	kfree(tail->cpu);
}

static struct rtrs_srv_databuf *rtrs_srv_databuf_alloc(u32 size, gfp_t gfp, int node)
{
	struct rtrs_srv_databuf *dbuf = kmalloc_node(sizeof(*dbuf), gfp, node);

	if (!dbuf)
		return NULL;
	dbuf->size = size;
	dbuf->buf.cpu = rtrs_srv_alloc_pages(size, gfp, node);
	if (!dbuf->buf.cpu) {
		kfree(dbuf);
		return NULL;
	}
	return dbuf;
}

static void *rtrs_srv_reserve_alloc(gfp_t gfp, void *data)
{
	struct rtrs_srv_pool *pool = data;

	return rtrs_srv_databuf_alloc(pool->buf_size, gfp | __GFP_NOWARN, NUMA_NO_NODE);
}

static void rtrs_srv_reserve_free(void *element, void *unused)
{
	struct rtrs_srv_databuf *dbuf = element;

	free_pages((unsigned long)dbuf->buf.cpu, get_order(dbuf->size));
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

/* Any buffer of the full size that is freed refills the reserve, wherever it came from. */
static void rtrs_srv_pool_put(struct rtrs_srv_pool *pool, struct rtrs_srv_databuf *dbuf)
{
	if (dbuf->size == pool->buf_size)
		mempool_free(dbuf, &pool->reserve);
	else
		rtrs_srv_reserve_free(dbuf, NULL);
}

/* Charges and maps @dbuf, and adds it to @bufs. Otherwise frees it. It may be NULL. */
static bool rtrs_srv_databuf_add(struct rtrs_srv_link *link, struct rtrs_srv_databuf *dbuf,
				 enum rtrs_srv_charge type, struct list_head *bufs)
{
	if (!dbuf)
		return false;
	if (!rtrs_srv_budget_charge(link->account, dbuf->size, type))
		goto free;
	if (rtrs_srv_buf_map(link->dev, &dbuf->buf, dbuf->size, DMA_BIDIRECTIONAL))
		goto uncharge;
	ib_dma_sync_single_for_cpu(link->dev, dbuf->buf.dma, dbuf->size, DMA_BIDIRECTIONAL);
	dbuf->charge = type;
	dbuf->on_loan = false;
	INIT_LIST_HEAD(&dbuf->loan.entry);
	list_add_tail(&dbuf->entry, bufs);
	return true;

uncharge:
	rtrs_srv_budget_uncharge(link->account, dbuf->size, type);
free:
	rtrs_srv_pool_put(&link->ctx->pool, dbuf);
	return false;
}

static void rtrs_srv_databuf_destroy(struct rtrs_srv_link *link, struct rtrs_srv_databuf *dbuf)
{
	list_del(&dbuf->entry);
	ib_dma_unmap_single(link->dev, dbuf->buf.dma, dbuf->size, DMA_BIDIRECTIONAL);
	rtrs_srv_budget_uncharge(link->account, dbuf->size, dbuf->charge);
	rtrs_srv_loan_end(link->loans, &dbuf->loan);
	rtrs_srv_pool_put(&link->ctx->pool, dbuf);
}

/* Adds new buffers of @size to @bufs until they hold @wanted bytes. Returns what is missing. */
static u32 rtrs_srv_databufs_create(struct rtrs_srv_link *link, u32 wanted, u32 size,
				    enum rtrs_srv_charge type, struct list_head *bufs)
{
	gfp_t gfp = rtrs_srv_budget_gfp(type);
	int node = ibdev_to_node(link->dev);

	while (wanted &&
	       rtrs_srv_databuf_add(link, rtrs_srv_databuf_alloc(size, gfp, node), type, bufs))
		wanted -= min(wanted, size);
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

void rtrs_srv_cache_init(struct rtrs_srv_con *con)
{
	INIT_LIST_HEAD(&con->cache.idle);
	INIT_LIST_HEAD(&con->cache.retiring);
}

/* Moves idle buffers to @data until they hold @wanted bytes. Returns what is missing. */
static u32 rtrs_srv_cache_take(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 wanted)
{
	u32 size = con->link->ctx->pool.buf_size;
	struct rtrs_srv_cache *cache = &con->cache;

	spin_lock_irq(&con->base.lock);
	for (; wanted && cache->nr_idle; wanted -= min(wanted, size), cache->nr_idle--)
		list_move_tail(cache->idle.next, &data->bufs);
	cache->low_water = min(cache->low_water, cache->nr_idle);
	spin_unlock_irq(&con->base.lock);
	return wanted;
}

/* Nothing is cached from a loan, which another flow may need, or on a stopped connection. */
static void rtrs_srv_cache_put(struct rtrs_srv_con *con, struct rtrs_srv_databuf *dbuf)
{
	lockdep_assert_held(&con->base.lock);
	if (unlikely(dbuf->on_loan || con->base.stopped)) {
		rtrs_srv_databuf_destroy(con->link, dbuf);
	} else {
		list_move(&dbuf->entry, &con->cache.idle);
		con->cache.nr_idle++;
	}
}

/* Forgets the consumer's view of the buffers, which have left @data. */
static void rtrs_srv_data_reset(struct rtrs_srv_data *data)
{
	if (unlikely(data->vec != data->vec_area)) {
		kfree(data->vec);
		data->vec = data->vec_area;
	}
	data->nr_vecs = 0;
	data->on_loan = false;
}

static void rtrs_srv_cache_put_all(struct rtrs_srv_con *con, struct rtrs_srv_data *data)
{
	struct rtrs_srv_databuf *dbuf, *next;

	list_for_each_entry_safe(dbuf, next, &data->bufs, entry)
		rtrs_srv_cache_put(con, dbuf);
	rtrs_srv_data_reset(data);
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
	LIST_HEAD(bufs);

	spin_lock_irq(&con->base.lock);
	list_splice_init(&con->cache.idle, &bufs);
	list_splice_init(&con->cache.retiring, &bufs);
	con->cache.nr_idle = 0;
	con->cache.low_water = 0;
	spin_unlock_irq(&con->base.lock);
	rtrs_srv_databufs_destroy(con->link, &bufs);
}

/* The poller says whether its run has left a request waiting for buffers. */
void rtrs_srv_cache_set_starved(struct rtrs_srv_con *con, bool starved)
{
	spin_lock_irq(&con->base.lock);
	con->cache.starved = starved;
	spin_unlock_irq(&con->base.lock);
	if (starved)
		rtrs_srv_cache_signal(con);
}

void rtrs_srv_data_init(struct rtrs_srv_data *data)
{
	INIT_LIST_HEAD(&data->bufs);
	INIT_LIST_HEAD(&data->loan.entry);
	data->vec = data->vec_area;
}

static void rtrs_srv_data_describe(struct rtrs_srv_data *data, u32 len)
{
	struct rtrs_srv_databuf *dbuf;

	list_for_each_entry(dbuf, &data->bufs, entry) {
		dbuf->len = min(len, dbuf->size);
		len -= dbuf->len;
		data->vec[data->nr_vecs++] =
			(struct bio_vec){ virt_to_page(dbuf->buf.cpu), dbuf->len, 0 };
	}
}

static void rtrs_srv_data_give_back(struct rtrs_srv_con *con, struct rtrs_srv_data *data)
{
	spin_lock_irq(&con->base.lock);
	rtrs_srv_cache_put_all(con, data);
	spin_unlock_irq(&con->base.lock);
}

/* Adds new buffers to @data if the session's caches may grow enough. Returns what is missing. */
static u32 rtrs_srv_cache_grow(struct rtrs_srv_link *link, struct rtrs_srv_data *data, u32 missing)
{
	u32 size = link->ctx->pool.buf_size, bytes = roundup(missing, size);
	u64 held = atomic_long_read(&link->account->elastic) + bytes;
	u64 left = rtrs_srv_budget_left(link->account);

	if (left < bytes || held > RTRS_SRV_CACHE_SHARE * (left - bytes))
		return missing;
	return rtrs_srv_databufs_create(link, missing, size, RTRS_SRV_ELASTIC, &data->bufs);
}

/*
 * Moves buffers that the link's other connections have idle to @data, which later gives them
 * to the cache of @con. Returns what is still missing. Those that wait for an unsignalled
 * send are made to come back, for a later request.
 */
static u32 rtrs_srv_cache_take_from_others(struct rtrs_srv_con *con, struct rtrs_srv_data *data,
					   u32 missing)
{
	struct rtrs_srv_con *other;

	rcu_read_lock();
	list_for_each_entry_rcu(other, &con->link->cons.list, entry) {
		if (!rtrs_srv_con_is_accepted(other))
			continue;
		if (READ_ONCE(other->cache.nr_idle))
			missing = rtrs_srv_cache_take(other, data, missing);
		if (!missing)
			break;
		rtrs_srv_cache_signal(other);
	}
	rcu_read_unlock();
	return missing;
}

/* Gives @data cached buffers for @len bytes, or returns false. Called by the poller. */
bool rtrs_srv_data_get(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len)
{
	u32 missing = rtrs_srv_cache_take(con, data, len);

	if (unlikely(missing))
		missing = rtrs_srv_cache_grow(con->link, data, missing);
	if (unlikely(missing) && rtrs_srv_cache_take_from_others(con, data, missing)) {
		rtrs_srv_data_give_back(con, data);
		return false;
	}
	if (unlikely(!list_empty(&data->loan.entry)))
		rtrs_srv_loan_end(con->link->loans, &data->loan);
	rtrs_srv_data_describe(data, len);
	return true;
}

/* Makes room to describe @len bytes in single pages, if the consumer and the queue take that. */
static bool rtrs_srv_data_allow_pages(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len)
{
	u32 nr_pages = DIV_ROUND_UP(len, PAGE_SIZE);
	const struct rtrs_con_size *size = &con->base.size;
	const struct rtrs_srv_ops *ops = &con->link->ctx->ops;
	struct bio_vec *vec;

	if (!ops->rdma_ev_vec || nr_pages > (ops->takes_pages ? RTRS_SRV_MAX_PAGES :
							       RTRS_SRV_MAX_VECS) ||
	    DIV_ROUND_UP(nr_pages, size->sge) + RTRS_SRV_REPLY_ROOM > rtrs_max_burst(size))
		return false;
	if (nr_pages <= RTRS_SRV_MAX_VECS)
		return true;
	vec = kmalloc_objs(*vec, nr_pages, rtrs_srv_budget_gfp(RTRS_SRV_BORROWED));
	if (vec)
		data->vec = vec;
	return vec;
}

/* Adds buffers for @len bytes to @data from wherever they can be had. */
static bool rtrs_srv_data_gather(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len,
				 enum rtrs_srv_charge type)
{
	struct rtrs_srv_link *link = con->link;
	struct rtrs_srv_pool *pool = &link->ctx->pool;
	u32 missing = rtrs_srv_databufs_create(link, len, pool->buf_size, type, &data->bufs);

	if (missing && rtrs_srv_data_allow_pages(con, data, len))
		missing = rtrs_srv_databufs_create(link, missing, PAGE_SIZE, type, &data->bufs);
	while (missing && type == RTRS_SRV_BORROWED &&
	       rtrs_srv_databuf_add(link, mempool_alloc(&pool->reserve, GFP_NOWAIT), type,
				    &data->bufs))
		missing -= min(missing, pool->buf_size);
	return !missing;
}

/* Gives @data buffers on loan. If this returns false, the poller has to try again later. */
bool rtrs_srv_data_borrow(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len, u32 flow)
{
	struct rtrs_srv_link *link = con->link;
	enum rtrs_srv_loan_answer answer;
	struct rtrs_srv_databuf *dbuf;

	/* Others read these once the loan is listed. */
	if (list_empty(&data->loan.entry)) {
		data->loan.flow = flow;
		data->loan.poller = &con->poller;
	}
	answer = rtrs_srv_loan_ask(link->loans, &data->loan, roundup(len, link->ctx->pool.buf_size),
				   rtrs_srv_budget_left(link->account));
	if (answer == RTRS_SRV_LOAN_WAIT)
		return false;
	if (!rtrs_srv_data_gather(con, data, len, answer == RTRS_SRV_LOAN_FIRST ?
						  RTRS_SRV_BORROWED : RTRS_SRV_ELASTIC)) {
		rtrs_srv_databufs_destroy(link, &data->bufs);
		rtrs_srv_data_reset(data);
		rtrs_srv_loan_postpone(link->loans, &data->loan);
		return false;
	}
	list_for_each_entry(dbuf, &data->bufs, entry)
		dbuf->on_loan = true;
	/* The buffers are freed in this order, so the loan lasts as long as any of them. */
	dbuf = list_last_entry(&data->bufs, struct rtrs_srv_databuf, entry);
	rtrs_srv_loan_move(link->loans, &data->loan, &dbuf->loan);
	data->on_loan = true;
	rtrs_srv_data_describe(data, len);
	return true;
}

/* Gives up the buffers of @data, or its wait for some. The adapter must be done with them. */
void rtrs_srv_data_put(struct rtrs_srv_con *con, struct rtrs_srv_data *data)
{
	lockdep_assert_held(&con->base.lock);
	if (unlikely(!list_empty(&data->loan.entry)))
		rtrs_srv_loan_end(con->link->loans, &data->loan);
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
	if (unsignalled * len >= RTRS_SRV_MAX_IO_SIZE || con->cache.starved || data->on_loan)
		rtrs_sq_signal(&con->base);
	list_for_each_entry(dbuf, &data->bufs, entry)
		dbuf->seq = con->base.sq_queued;
	list_splice_tail_init(&data->bufs, &con->cache.retiring);
	rtrs_srv_data_reset(data);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server's memory budget, and the buffers that are charged to it. The
 * counters change when a buffer is allocated or freed, never per request.
 */
#include <linux/mm.h>
#include <linux/shrinker.h>

#include "rtrs-srv-pri.h"

/* Bytes of all sessions and connections, and the elastic part of them. */
static atomic_long_t rtrs_srv_memory;
static atomic_long_t rtrs_srv_elastic;
static struct shrinker *rtrs_srv_shrinker;

static u64 rtrs_srv_budget(void)
{
	u64 mb = READ_ONCE(rtrs_srv_params.memory_budget_mb);

	return mb ? mb * SZ_1M : (u64)totalram_pages() * PAGE_SIZE / 2;
}

bool rtrs_srv_has_budget(size_t bytes)
{
	return (u64)atomic_long_read(&rtrs_srv_memory) + bytes <= rtrs_srv_budget();
}

/* Tells the likely reason why a path could not have a fixed buffer. */
const char *rtrs_srv_shortage(void)
{
	size_t largest = rtrs_srv_params.max_chunk_size + RTRS_MAX_INLINE_SIZE;

	return rtrs_srv_has_budget(largest) ? "out of memory" : "memory_budget_mb is used up";
}

static bool rtrs_srv_add_up_to(atomic_long_t *counter, size_t bytes, u64 limit)
{
	long old = atomic_long_read(counter);

	do {
		if ((u64)old + bytes > limit)
			return false;
	} while (!atomic_long_try_cmpxchg(counter, &old, old + bytes));
	return true;
}

/* The last quarter of the budget is left for new clients, however busy the old. */
static bool rtrs_srv_charge_elastic(struct rtrs_srv_sess *sess, size_t bytes)
{
	u64 cap = (u64)READ_ONCE(rtrs_srv_params.session_memory_mb) * SZ_1M;

	if (!rtrs_srv_add_up_to(&sess->elastic, bytes, cap))
		return false;
	if (!rtrs_srv_add_up_to(&rtrs_srv_memory, bytes, rtrs_srv_budget() / 4 * 3)) {
		atomic_long_sub(bytes, &sess->elastic);
		return false;
	}
	atomic_long_add(bytes, &rtrs_srv_elastic);
	return true;
}

/* @sess is NULL for a connection's queues, which come before the session. */
bool rtrs_srv_charge(struct rtrs_srv_sess *sess, size_t bytes, enum rtrs_srv_claim claim)
{
	bool granted;

	if (claim == RTRS_SRV_ELASTIC)
		granted = rtrs_srv_charge_elastic(sess, bytes);
	else
		granted = rtrs_srv_add_up_to(&rtrs_srv_memory, bytes,
					     claim == RTRS_SRV_FIXED ? rtrs_srv_budget() : U64_MAX);
	if (granted && sess)
		atomic_long_add(bytes, &sess->memory);
	return granted;
}

void rtrs_srv_uncharge(struct rtrs_srv_sess *sess, size_t bytes, enum rtrs_srv_claim claim)
{
	atomic_long_sub(bytes, &rtrs_srv_memory);
	if (sess)
		atomic_long_sub(bytes, &sess->memory);
	if (claim == RTRS_SRV_ELASTIC) {
		atomic_long_sub(bytes, &sess->elastic);
		atomic_long_sub(bytes, &rtrs_srv_elastic);
	}
}

/* No client gets a process killed, and no request waits for writeback. */
gfp_t rtrs_srv_gfp(enum rtrs_srv_claim claim)
{
	if (claim == RTRS_SRV_FIXED)
		return GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	return GFP_NOIO | __GFP_NORETRY | __GFP_NOWARN;
}

/* Compound, as a disk's driver may take references to the pages. Not cleared. */
void *rtrs_srv_alloc_pages(size_t size, gfp_t gfp, int node)
{
	struct page *page = alloc_pages_node(node, gfp | __GFP_COMP, get_order(size));

	return page ? page_address(page) : NULL;
}

/* Clears @buf, since a client can get to read it, and maps it for @dev. */
int rtrs_srv_buf_map(struct ib_device *dev, struct rtrs_srv_buf *buf, size_t size,
		     enum dma_data_direction dir)
{
	size_t offset;

	for (offset = 0; offset < size; offset += PAGE_SIZE)
		clear_page(buf->cpu + offset);
	buf->dma = ib_dma_map_single(dev, buf->cpu, size, dir);
	return ib_dma_mapping_error(dev, buf->dma) ? -ENOMEM : 0;
}

static size_t rtrs_srv_req_size(const struct rtrs_srv_path *path)
{
	return sizeof(struct rtrs_srv_req) + path->ctx->ops.op_priv_size;
}

static size_t rtrs_srv_req_cost(const struct rtrs_srv_path *path, size_t size)
{
	return PAGE_ALIGN(size) + rtrs_srv_req_size(path);
}

/* A request with a buffer of @size bytes, which is the device's. */
struct rtrs_srv_req *rtrs_srv_req_alloc(struct rtrs_srv_path *path, size_t size,
					enum dma_data_direction dir,
					enum rtrs_srv_claim claim)
{
	int node = ibdev_to_node(path->dev);
	gfp_t gfp = rtrs_srv_gfp(claim);
	struct rtrs_srv_req *req;

	if (!rtrs_srv_charge(path->sess, rtrs_srv_req_cost(path, size), claim))
		return NULL;
	req = kzalloc_node(rtrs_srv_req_size(path), gfp, node);
	if (!req)
		goto uncharge;
	req->buf.cpu = rtrs_srv_alloc_pages(size, gfp, node);
	if (!req->buf.cpu || rtrs_srv_buf_map(path->dev, &req->buf, size, dir))
		goto free;
	req->usr = req->usr_area;
	INIT_LIST_HEAD(&req->pieces);
	return req;

free:
	free_pages((unsigned long)req->buf.cpu, get_order(size));
	kfree(req);
uncharge:
	rtrs_srv_uncharge(path->sess, rtrs_srv_req_cost(path, size), claim);
	return NULL;
}

/* Also frees what a request that was never answered still holds. */
void rtrs_srv_req_free(struct rtrs_srv_path *path, struct rtrs_srv_req *req, size_t size,
		       enum dma_data_direction dir, enum rtrs_srv_claim claim)
{
	if (req->usr != req->usr_area)
		kfree(req->usr);
	rtrs_srv_free_pieces(path, &req->pieces);
	ib_dma_unmap_single(path->dev, req->buf.dma, size, dir);
	free_pages((unsigned long)req->buf.cpu, get_order(size));
	kfree(req);
	rtrs_srv_uncharge(path->sess, rtrs_srv_req_cost(path, size), claim);
}

static unsigned long rtrs_srv_shrink_count(struct shrinker *shrinker, struct shrink_control *sc)
{
	return atomic_long_read(&rtrs_srv_elastic) >> PAGE_SHIFT ?: SHRINK_EMPTY;
}

/* Frees idle pieces. Credits have to be asked for, which each tick does. */
static unsigned long rtrs_srv_shrink_scan(struct shrinker *shrinker, struct shrink_control *sc)
{
	struct rtrs_srv_path *path;
	struct rtrs_srv_con *con;
	unsigned long freed = 0;

	if (!mutex_trylock(&rtrs_srv_mutex))
		return SHRINK_STOP;
	list_for_each_entry(path, &rtrs_srv_paths, entry) {
		if (!path->complete)
			continue;
		list_for_each_entry(con, &path->cons, entry)
			freed += rtrs_srv_trim_pieces(con, true);
		if (freed >= sc->nr_to_scan)
			break;
	}
	mutex_unlock(&rtrs_srv_mutex);
	return freed ?: SHRINK_STOP;
}

int __init rtrs_srv_mem_init(void)
{
	rtrs_srv_shrinker = shrinker_alloc(0, KBUILD_MODNAME);
	if (!rtrs_srv_shrinker)
		return -ENOMEM;
	rtrs_srv_shrinker->count_objects = rtrs_srv_shrink_count;
	rtrs_srv_shrinker->scan_objects = rtrs_srv_shrink_scan;
	shrinker_register(rtrs_srv_shrinker);
	return 0;
}

void rtrs_srv_mem_exit(void)
{
	shrinker_free(rtrs_srv_shrinker);
}

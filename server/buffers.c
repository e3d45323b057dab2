// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Pieces hold the data that is not used where it arrives. Each connection
 * caches its own, so none ever shows one session's data to another.
 *
 * A request gets all its pieces or none. When the budget has no more to give,
 * the connections of a path take turns to borrow for one request, from the
 * server's reserve if the machine has no memory either. So every path goes on,
 * whatever the others hold (guarantee 7).
 */
#include "rtrs-srv-pri.h"

static struct rtrs_srv_piece *rtrs_srv_piece_alloc(struct rtrs_srv_ctx *ctx, gfp_t gfp, int node)
{
	struct rtrs_srv_piece *piece = kmalloc_node(sizeof(*piece), gfp, node);

	if (!piece)
		return NULL;
	piece->buf.cpu = rtrs_srv_alloc_pages(ctx->piece_size, gfp, node);
	if (piece->buf.cpu)
		return piece;
	kfree(piece);
	return NULL;
}

static void *rtrs_srv_reserve_alloc(gfp_t gfp, void *ctx)
{
	return rtrs_srv_piece_alloc(ctx, gfp | __GFP_NOWARN, NUMA_NO_NODE);
}

static void rtrs_srv_reserve_free(void *element, void *data)
{
	struct rtrs_srv_piece *piece = element;
	struct rtrs_srv_ctx *ctx = data;

	free_pages((unsigned long)piece->buf.cpu, get_order(ctx->piece_size));
	kfree(piece);
}

int rtrs_srv_reserve_init(struct rtrs_srv_ctx *ctx)
{
	u32 largest = max_t(u32, ctx->max_io_size, rtrs_srv_params.max_chunk_size);

	return mempool_init(&ctx->reserve, DIV_ROUND_UP(largest, ctx->piece_size),
			    rtrs_srv_reserve_alloc, rtrs_srv_reserve_free, ctx);
}

static struct rtrs_srv_piece *rtrs_srv_piece_create(struct rtrs_srv_path *path,
						    enum rtrs_srv_claim claim)
{
	struct rtrs_srv_ctx *ctx = path->ctx;
	struct rtrs_srv_piece *piece;

	if (!rtrs_srv_charge(path->sess, ctx->piece_size, claim))
		return NULL;
	piece = rtrs_srv_piece_alloc(ctx, rtrs_srv_gfp(claim), ibdev_to_node(path->dev));
	if (!piece && claim == RTRS_SRV_BORROWED)
		piece = mempool_alloc(&ctx->reserve, GFP_NOWAIT);
	if (piece && !rtrs_srv_buf_map(path->dev, &piece->buf, ctx->piece_size,
				       DMA_BIDIRECTIONAL)) {
		ib_dma_sync_single_for_cpu(path->dev, piece->buf.dma, ctx->piece_size,
					   DMA_BIDIRECTIONAL);
		piece->borrowed = claim == RTRS_SRV_BORROWED;
		return piece;
	}
	mempool_free(piece, &ctx->reserve);
	rtrs_srv_uncharge(path->sess, ctx->piece_size, claim);
	return NULL;
}

static void rtrs_srv_piece_destroy(struct rtrs_srv_path *path, struct rtrs_srv_piece *piece)
{
	struct rtrs_srv_ctx *ctx = path->ctx;

	list_del(&piece->entry);
	ib_dma_unmap_single(path->dev, piece->buf.dma, ctx->piece_size, DMA_BIDIRECTIONAL);
	rtrs_srv_uncharge(path->sess, ctx->piece_size,
			  piece->borrowed ? RTRS_SRV_BORROWED : RTRS_SRV_ELASTIC);
	mempool_free(piece, &ctx->reserve);
}

void rtrs_srv_free_pieces(struct rtrs_srv_path *path, struct list_head *pieces)
{
	struct rtrs_srv_piece *piece, *next;

	list_for_each_entry_safe(piece, next, pieces, entry)
		rtrs_srv_piece_destroy(path, piece);
}

void rtrs_srv_cache_init(struct rtrs_srv_cache *cache)
{
	INIT_LIST_HEAD(&cache->idle);
	INIT_LIST_HEAD(&cache->retiring);
	INIT_LIST_HEAD(&cache->turn);
}

/* Queues @con to borrow, and returns whether it may now. */
static bool rtrs_srv_take_turn(struct rtrs_srv_con *con)
{
	struct rtrs_srv_path *path = con->path;
	bool may;

	spin_lock_irq(&con->base.lock);
	spin_lock(&path->event_lock);
	if (list_empty(&con->cache.turn))
		list_add_tail(&con->cache.turn, &path->borrowers);
	may = list_is_first(&con->cache.turn, &path->borrowers) && !con->cache.nr_borrowed;
	spin_unlock(&path->event_lock);
	spin_unlock_irq(&con->base.lock);
	return may;
}

/* The connection's lock is held. */
static void rtrs_srv_pass_turn(struct rtrs_srv_con *con)
{
	struct rtrs_srv_path *path = con->path;

	spin_lock(&path->event_lock);
	list_del_init(&con->cache.turn);
	if (!list_empty(&path->borrowers) && !path->ending)
		rtrs_srv_kick(list_first_entry(&path->borrowers, struct rtrs_srv_con, cache.turn));
	spin_unlock(&path->event_lock);
}

/* The connection's lock is held. The piece used last is used next. */
static void rtrs_srv_put_piece(struct rtrs_srv_con *con, struct rtrs_srv_piece *piece)
{
	struct rtrs_srv_cache *cache = &con->cache;

	if (unlikely(piece->borrowed)) {
		rtrs_srv_piece_destroy(con->path, piece);
		if (!--cache->nr_borrowed)
			rtrs_srv_pass_turn(con);
	} else {
		list_move(&piece->entry, &cache->idle);
		cache->nr_idle++;
	}
}

static void rtrs_srv_put_all(struct rtrs_srv_req *req)
{
	struct rtrs_srv_piece *piece, *next;

	list_for_each_entry_safe(piece, next, &req->pieces, entry)
		rtrs_srv_put_piece(req->con, piece);
	req->nr_vecs = 0;
}

/* For pieces that the device is done with. The connection's lock is held. */
void rtrs_srv_put_pieces(struct rtrs_srv_req *req)
{
	rtrs_srv_put_all(req);
	if (unlikely(req->con->cache.starved))
		rtrs_srv_kick(req->con);
}

/* This and the next return how many of the @wanted pieces are still missing. */
static u32 rtrs_srv_take_idle(struct rtrs_srv_req *req, u32 wanted)
{
	struct rtrs_srv_cache *cache = &req->con->cache;

	spin_lock_irq(&req->con->base.lock);
	for (; wanted && cache->nr_idle; wanted--, cache->nr_idle--)
		list_move_tail(cache->idle.next, &req->pieces);
	cache->low_water = min(cache->low_water, cache->nr_idle);
	spin_unlock_irq(&req->con->base.lock);
	return wanted;
}

static u32 rtrs_srv_take_new(struct rtrs_srv_path *path, u32 wanted, enum rtrs_srv_claim claim,
			     struct list_head *pieces)
{
	struct rtrs_srv_piece *piece;

	for (; wanted; wanted--) {
		piece = rtrs_srv_piece_create(path, claim);
		if (!piece)
			break;
		list_add_tail(&piece->entry, pieces);
	}
	return wanted;
}

static bool rtrs_srv_borrow(struct rtrs_srv_req *req, u32 wanted)
{
	struct rtrs_srv_path *path = req->con->path;
	LIST_HEAD(pieces);

	if (!rtrs_srv_take_turn(req->con))
		return false;
	if (rtrs_srv_take_new(path, wanted, RTRS_SRV_BORROWED, &pieces)) {
		rtrs_srv_free_pieces(path, &pieces);
		return false;
	}
	list_splice_tail(&pieces, &req->pieces);
	return true;
}

/* Pieces that only wait for an unsignalled send would otherwise wait for ever. */
static void rtrs_srv_hurry_retiring(struct rtrs_srv_con *con)
{
	if (!list_empty(&con->cache.retiring) &&
	    READ_ONCE(con->base.sq_signalled) != READ_ONCE(con->base.sq_queued))
		rtrs_sq_probe(&con->base);
}

/* The slow part of rtrs_srv_get_pieces(), for the @missing ones. */
static bool rtrs_srv_find_pieces(struct rtrs_srv_req *req, u32 missing)
{
	struct rtrs_srv_con *con = req->con;
	struct rtrs_srv_cache *cache = &con->cache;
	bool found;

	missing = rtrs_srv_take_new(con->path, missing, RTRS_SRV_ELASTIC, &req->pieces);
	found = !missing || rtrs_srv_borrow(req, missing);

	spin_lock_irq(&con->base.lock);
	cache->starved = !found;
	if (!found)
		rtrs_srv_put_all(req);
	else if (missing)
		cache->nr_borrowed = missing;
	else if (!cache->nr_borrowed && !list_empty(&cache->turn))
		rtrs_srv_pass_turn(con);
	spin_unlock_irq(&con->base.lock);

	if (!found)
		rtrs_srv_hurry_retiring(con);
	return found;
}

/* Called by the poller, which tries again later if this fails. */
bool rtrs_srv_get_pieces(struct rtrs_srv_req *req)
{
	u32 size = req->con->path->ctx->piece_size, left = req->msg.len;
	u32 missing = rtrs_srv_take_idle(req, DIV_ROUND_UP(left, size));
	struct rtrs_srv_piece *piece;

	if (unlikely(missing || req->con->cache.starved) && !rtrs_srv_find_pieces(req, missing))
		return false;

	list_for_each_entry(piece, &req->pieces, entry) {
		piece->len = min(left, size);
		left -= piece->len;
		req->vec[req->nr_vecs++] =
			(struct bio_vec){ virt_to_page(piece->buf.cpu), piece->len, 0 };
	}
	return true;
}

/* Stages the RDMA READs or WRITEs between the pieces and the client's buffer. */
void rtrs_srv_stage_transfer(struct rtrs_srv_req *req, enum ib_wr_opcode opcode)
{
	struct rtrs_transfer xfer = { opcode, req->msg.addr, req->msg.key };
	struct rtrs_con *base = &req->con->base;
	struct rtrs_srv_piece *piece;

	list_for_each_entry(piece, &req->pieces, entry) {
		ib_dma_sync_single_for_device(base->dev, piece->buf.dma, piece->len,
					      DMA_BIDIRECTIONAL);
		rtrs_transfer_add(base, &xfer, piece->buf.dma, piece->len);
	}
}

static void rtrs_srv_piece_to_cpu(struct rtrs_srv_con *con, struct rtrs_srv_piece *piece)
{
	ib_dma_sync_single_for_cpu(con->base.dev, piece->buf.dma, piece->len, DMA_BIDIRECTIONAL);
}

/* Takes the pieces back from the device after RDMA READs. */
void rtrs_srv_sync_pieces(struct rtrs_srv_req *req)
{
	struct rtrs_srv_piece *piece;

	list_for_each_entry(piece, &req->pieces, entry)
		rtrs_srv_piece_to_cpu(req->con, piece);
}

/*
 * Keeps a read's pieces until its reply, which was staged last, has retired.
 * Unless memory is short, reads share a completion until they hold about as
 * much as one largest request.
 */
void rtrs_srv_retire_pieces(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;
	u64 unsignalled = con->base.sq_queued - con->base.sq_signalled;
	struct rtrs_srv_piece *piece;

	if (unsignalled * req->msg.len >= RTRS_SRV_MAX_IO_SIZE ||
	    con->cache.starved || con->cache.nr_borrowed)
		rtrs_sq_signal(&con->base);
	list_for_each_entry(piece, &req->pieces, entry)
		piece->seq = con->base.sq_queued;
	list_splice_tail_init(&req->pieces, &con->cache.retiring);
}

/* Called by the poller when sends have retired. */
void rtrs_srv_reap_pieces(struct rtrs_srv_con *con)
{
	struct rtrs_srv_piece *piece, *next;

	spin_lock_irq(&con->base.lock);
	list_for_each_entry_safe(piece, next, &con->cache.retiring, entry) {
		if (!rtrs_sq_is_retired(&con->base, piece->seq))
			break;
		rtrs_srv_piece_to_cpu(con, piece);
		rtrs_srv_put_piece(con, piece);
	}
	spin_unlock_irq(&con->base.lock);
}

/*
 * Frees the pieces that were not used since the last call, or @all that are
 * idle, and returns how many pages that was.
 */
unsigned long rtrs_srv_trim_pieces(struct rtrs_srv_con *con, bool all)
{
	struct rtrs_srv_cache *cache = &con->cache;
	LIST_HEAD(pieces);
	u32 nr, i;

	rtrs_srv_hurry_retiring(con);
	if (!READ_ONCE(cache->nr_idle))
		return 0;

	spin_lock_irq(&con->base.lock);
	nr = all ? cache->nr_idle : cache->low_water;
	for (i = 0; i < nr; i++)
		list_move(cache->idle.prev, &pieces);
	cache->nr_idle -= nr;
	cache->low_water = cache->nr_idle;
	spin_unlock_irq(&con->base.lock);

	rtrs_srv_free_pieces(con->path, &pieces);
	return nr * (con->path->ctx->piece_size >> PAGE_SHIFT);
}

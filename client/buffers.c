// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Buffers for messages and small data. They are registered once, a block of them in one
 * memory region (MR). All MRs are in the link's own protection domain, so no other
 * session can reach them (guarantee 6).
 */
#include "buffers.h"
#include "con.h"
#include "core/sendq.h"
#include "core/sizing.h"
#include "link.h"

/* Returns cleared memory that is mapped at *@dma, and is the CPU's. */
static void *rtrs_clt_alloc_mapped(struct rtrs_clt_con *con, u32 size, u64 *dma, gfp_t gfp)
{
	void *addr = kzalloc_node(size, gfp | __GFP_NOWARN, cpu_to_node(con->cpu));
	struct ib_device *dev = con->link->dev;

	if (!addr)
		return NULL;
	*dma = ib_dma_map_single(dev, addr, size, DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(dev, *dma)) {
		kfree(addr);
		return NULL;
	}
	ib_dma_sync_single_for_cpu(dev, *dma, size, DMA_BIDIRECTIONAL);
	return addr;
}

static void rtrs_clt_free_mapped(struct rtrs_clt_con *con, void *addr, u32 size, u64 dma)
{
	ib_dma_unmap_single(con->link->dev, dma, size, DMA_BIDIRECTIONAL);
	kfree(addr);
}

/* The size is a power of two, so each buffer is aligned to it, and to an MR's pages. */
static int rtrs_clt_block_fill(struct rtrs_clt_con *con, struct rtrs_clt_block *block, u32 wanted,
			       gfp_t gfp)
{
	struct rtrs_clt_buffer *buf;

	for (buf = block->buffers; block->count < wanted; buf++, block->count++) {
		buf->addr = rtrs_clt_alloc_mapped(con, con->pool.buf_size, &buf->dma, gfp);
		if (!buf->addr)
			break;
	}
	return block->count ? 0 : -ENOMEM;
}

/* A tail is a whole number of cache lines, so each can change hands by itself. */
static int rtrs_clt_block_add_tails(struct rtrs_clt_con *con, struct rtrs_clt_block *block,
				    gfp_t gfp)
{
	void *tails;
	u64 dma;
	u32 i;

	if (!rtrs_terms_wide(&con->link->terms, con->base.cid))
		return 0;
	tails = rtrs_clt_alloc_mapped(con, block->count * RTRS_TAIL_SIZE, &dma, gfp);
	if (!tails)
		return -ENOMEM;
	for (i = 0; i < block->count; i++) {
		block->buffers[i].tail = tails + i * RTRS_TAIL_SIZE;
		block->buffers[i].tail_dma = dma + i * RTRS_TAIL_SIZE;
	}
	return 0;
}

/* Puts the block's buffers side by side in one MR. */
static int rtrs_clt_block_add_mr(struct rtrs_clt_con *con, struct rtrs_clt_block *block, gfp_t gfp)
{
	u32 size = con->pool.buf_size, count = block->count;
	struct scatterlist *sg;
	struct ib_mr *mr;
	int mapped, i;

	mr = ib_alloc_mr(con->link->pd, IB_MR_TYPE_MEM_REG, count * size / RTRS_MR_PAGE);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	block->mr = mr;

	sg = kmalloc_objs(*sg, count, gfp);
	if (!sg)
		return -ENOMEM;
	sg_init_table(sg, count);
	for (i = 0; i < count; i++) {
		sg_set_buf(&sg[i], block->buffers[i].addr, size);
		sg_dma_address(&sg[i]) = block->buffers[i].dma;
		sg_dma_len(&sg[i]) = size;
	}
	mapped = ib_map_mr_sg(mr, sg, count, NULL, RTRS_MR_PAGE);
	kfree(sg);
	if (mapped != count)
		return mapped < 0 ? mapped : -EINVAL;
	return 0;
}

/* Returns a block of @wanted buffers or of as many as can be had, or an error pointer. */
struct rtrs_clt_block *rtrs_clt_block_alloc(struct rtrs_clt_con *con, u32 wanted, gfp_t gfp)
{
	struct rtrs_clt_block *block;
	int err;

	wanted = min(wanted, rtrs_bufs_per_mr(&con->link->dev->attrs, con->pool.buf_size));
	if (!wanted)
		return ERR_PTR(-ESOCKTNOSUPPORT);
	block = kzalloc_node(struct_size(block, buffers, wanted), gfp, cpu_to_node(con->cpu));
	if (!block)
		return ERR_PTR(-ENOMEM);
	err = rtrs_clt_block_fill(con, block, wanted, gfp);
	if (err)
		goto free;
	err = rtrs_clt_block_add_tails(con, block, gfp);
	if (err)
		goto free;
	err = rtrs_clt_block_add_mr(con, block, gfp);
	if (err)
		goto free;
	return block;

free:
	rtrs_clt_block_free(con, block);
	return ERR_PTR(err);
}

/*
 * Stages the block's registration, which takes one send. Its buffers can be used at once,
 * because the requests that name them follow on the same send queue.
 */
void rtrs_clt_block_register(struct rtrs_clt_con *con, struct rtrs_clt_block *block)
{
	u32 i;

	rtrs_sq_stage_reg(&con->base, block->mr, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	for (i = 0; i < block->count; i++) {
		block->buffers[i].iova = block->mr->iova + i * con->pool.buf_size;
		block->buffers[i].rkey = block->mr->rkey;
	}
}

/* No send that uses the block is outstanding. The MR goes before the memory that it covers. */
void rtrs_clt_block_free(struct rtrs_clt_con *con, struct rtrs_clt_block *block)
{
	struct rtrs_clt_buffer *buf = block->buffers;

	if (block->mr)
		ib_dereg_mr(block->mr);
	if (buf->tail)
		rtrs_clt_free_mapped(con, buf->tail, block->count * RTRS_TAIL_SIZE, buf->tail_dma);
	for (; buf < block->buffers + block->count; buf++)
		rtrs_clt_free_mapped(con, buf->addr, con->pool.buf_size, buf->dma);
	kfree(block);
}

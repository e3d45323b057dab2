// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A channel's memory: for each slot, a buffer for messages and small data, and
 * a key for large data. The buffers are registered once, many under one key,
 * and no other session can reach them (guarantee 6).
 */
#include "rtrs-clt.h"

#define RTRS_CLT_SEGMENTS_EXT	256
#define RTRS_CLT_SEGMENTS_V2	128

static u32 rtrs_clt_bufs_per_key(const struct rtrs_clt_chan *chan)
{
	return rtrs_bufs_per_key(&chan->dev->attrs, chan->buf_size);
}

static int rtrs_clt_alloc_slot(struct rtrs_clt_chan *chan, struct rtrs_clt_slot *slot)
{
	/* A power of two is aligned to its size, and so to the key's pages. */
	void *buf = kzalloc_node(chan->buf_size, GFP_KERNEL | __GFP_NOWARN,
				 ibdev_to_node(chan->dev));
	struct ib_mr *mr;

	if (!buf)
		return -ENOMEM;
	slot->buf_dma = ib_dma_map_single(chan->dev, buf, chan->buf_size, DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(chan->dev, slot->buf_dma)) {
		kfree(buf);
		return -ENOMEM;
	}
	ib_dma_sync_single_for_cpu(chan->dev, slot->buf_dma, chan->buf_size, DMA_BIDIRECTIONAL);
	slot->buf = buf;

	mr = ib_alloc_mr(chan->pd, IB_MR_TYPE_MEM_REG, chan->max_segments + 1);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	slot->mr = mr;
	return 0;
}

/* Puts @count buffers, from @slots on, side by side under one key. */
static int rtrs_clt_map_bufs(struct rtrs_clt_chan *chan, struct rtrs_clt_slot *slots, u32 count)
{
	struct scatterlist *sg;
	struct ib_mr *mr;
	int mapped, i;

	mr = ib_alloc_mr(chan->pd, IB_MR_TYPE_MEM_REG, count * chan->buf_size / RTRS_MR_PAGE);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	slots->buf_mr = mr;

	sg = kmalloc_objs(*sg, count);
	if (!sg)
		return -ENOMEM;
	sg_init_table(sg, count);
	for (i = 0; i < count; i++) {
		sg_set_buf(&sg[i], slots[i].buf, chan->buf_size);
		sg_dma_address(&sg[i]) = slots[i].buf_dma;
		sg_dma_len(&sg[i]) = chan->buf_size;
	}
	mapped = ib_map_mr_sg(mr, sg, count, NULL, RTRS_MR_PAGE);
	kfree(sg);
	if (mapped != count)
		return mapped < 0 ? mapped : -EINVAL;

	for (i = 0; i < count; i++) {
		slots[i].buf_mr = mr;
		slots[i].buf_iova = mr->iova + i * chan->buf_size;
	}
	return 0;
}

/* A request may be one segment, and bounce buffers limit the size of those. */
static u32 rtrs_clt_wanted_segments(const struct rtrs_clt_chan *chan)
{
	u32 wanted = rtrs_clt_extended(chan) ? RTRS_CLT_SEGMENTS_EXT : RTRS_CLT_SEGMENTS_V2;

	if (ib_uses_virt_dma(chan->dev))
		return wanted;
	return min_t(size_t, wanted, dma_max_mapping_size(chan->dev->dma_device) / RTRS_MR_PAGE);
}

/* rtrs_clt_free_slots() cleans up after a failure too. */
int rtrs_clt_alloc_slots(struct rtrs_clt_chan *chan)
{
	bool ext = rtrs_clt_extended(chan);
	u32 per_key, i;
	int err = 0;

	chan->buf_size = ext ? chan->terms.inline_size : RTRS_MIN_INLINE_SIZE;
	chan->max_segments = rtrs_size_segments(&chan->dev->attrs, &chan->cons[0]->base.size,
						rtrs_clt_wanted_segments(chan));
	per_key = rtrs_clt_bufs_per_key(chan);
	if (!chan->max_segments || !per_key)
		return -EOPNOTSUPP;

	chan->slots = kvzalloc_objs(*chan->slots, chan->depth);
	if (!chan->slots)
		return -ENOMEM;
	for (i = 0; !err && i < chan->depth; i++)
		err = rtrs_clt_alloc_slot(chan, &chan->slots[i]);
	for (i = 0; !err && i < chan->depth; i += per_key)
		err = rtrs_clt_map_bufs(chan, &chan->slots[i], min(per_key, chan->depth - i));
	return err;
}

/*
 * Registers the buffers on the service connection, where the handshake's last
 * message follows them. Returns -EINPROGRESS while the send queue is full.
 */
int rtrs_clt_register_slots(struct rtrs_clt_chan *chan)
{
	struct rtrs_con *con = &chan->cons[0]->base;

	spin_lock_irq(&con->lock);
	while (chan->nr_registered < chan->depth && rtrs_sq_has_room(con, 1)) {
		rtrs_sq_stage_reg(con, chan->slots[chan->nr_registered].buf_mr,
				  IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
		chan->nr_registered += rtrs_clt_bufs_per_key(chan);
	}
	rtrs_sq_flush(con);
	spin_unlock_irq(&con->lock);
	return chan->nr_registered < chan->depth ? -EINPROGRESS : 0;
}

/* The queue pairs are gone. Keys go before the memory that they open. */
void rtrs_clt_free_slots(struct rtrs_clt_chan *chan)
{
	u32 i;

	if (!chan->slots)
		return;
	for (i = 0; i < chan->depth; i += rtrs_clt_bufs_per_key(chan))
		if (chan->slots[i].buf_mr)
			ib_dereg_mr(chan->slots[i].buf_mr);
	for (i = 0; i < chan->depth && chan->slots[i].buf; i++) {
		struct rtrs_clt_slot *slot = &chan->slots[i];

		if (slot->mr)
			ib_dereg_mr(slot->mr);
		ib_dma_unmap_single(chan->dev, slot->buf_dma, chan->buf_size, DMA_BIDIRECTIONAL);
		kfree(slot->buf);
	}
	kvfree(chan->slots);
}

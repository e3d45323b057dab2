// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns a request into work requests. Preparing it, which copies or maps the
 * data, needs no lock: the slot is the permit holder's alone until it is
 * attached to a connection.
 *
 * A slot's buffer is reused as soon as the reply is in, though the adapter may
 * still retransmit from it. The server has had that message and discards it.
 */
#include <linux/highmem.h>

#include "rtrs-clt.h"

static enum dma_data_direction rtrs_clt_dma_dir(const struct rtrs_permit *req)
{
	return req->dir == WRITE ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
}

static u32 rtrs_clt_io_hdr_size(const struct rtrs_permit *req)
{
	if (req->dir == WRITE)
		return RTRS_WRITE_HDR_SIZE;
	return req->len ? sizeof(struct rtrs_msg_io) : RTRS_READ_HDR_SIZE;
}

static int rtrs_clt_method_ext(const struct rtrs_clt_chan *chan, const struct rtrs_permit *req)
{
	if (req->usr_len > chan->terms.max_hdr_size || req->len > chan->terms.max_io_size)
		return -EMSGSIZE;
	if (req->len + req->usr_len + sizeof(struct rtrs_msg_trailer) <= chan->buf_size)
		return RTRS_CLT_COPY;
	return RTRS_CLT_REGISTER;
}

static int rtrs_clt_method_v2(const struct rtrs_clt_chan *chan, const struct rtrs_permit *req)
{
	u32 overhead = req->usr_len + rtrs_clt_io_hdr_size(req);

	if (overhead > min(chan->terms.max_hdr_size, chan->buf_size) ||
	    req->len > chan->terms.max_io_size + chan->terms.max_hdr_size - overhead)
		return -EMSGSIZE;
	if (req->dir == READ)
		return req->len <= chan->buf_size ? RTRS_CLT_COPY : RTRS_CLT_REGISTER;
	return req->len + overhead <= chan->buf_size ? RTRS_CLT_COPY : RTRS_CLT_GATHER;
}

static bool rtrs_clt_fits_key(struct rtrs_clt_slot *slot)
{
	int nr = ib_map_mr_sg(slot->mr, slot->req->sg, slot->nr_mapped, NULL, RTRS_MR_PAGE);

	return nr == slot->nr_mapped && slot->mr->length == slot->req->len;
}

static bool rtrs_clt_fits_gather(struct rtrs_clt_chan *chan, struct rtrs_clt_slot *slot)
{
	struct scatterlist *sg;
	u64 len = 0;
	int i;

	for_each_sg(slot->req->sg, sg, slot->nr_mapped, i)
		len += sg_dma_len(sg);
	return len == slot->req->len && slot->nr_mapped <= chan->max_segments + 1;
}

static int rtrs_clt_map(struct rtrs_clt_chan *chan, struct rtrs_clt_slot *slot)
{
	struct rtrs_permit *req = slot->req;

	if (req->len > chan->max_segments * RTRS_MR_PAGE)
		return -EMSGSIZE;
	if (rtrs_should_fail(RTRS_FAULT_MAP))
		return -ENOMEM;
	slot->nr_mapped = ib_dma_map_sg(chan->dev, req->sg, req->sg_cnt, rtrs_clt_dma_dir(req));
	/* Address space and bounce buffers come back as other requests complete. */
	if (!slot->nr_mapped)
		return -ENOMEM;
	if (slot->method == RTRS_CLT_REGISTER ? rtrs_clt_fits_key(slot) :
						rtrs_clt_fits_gather(chan, slot))
		return 0;
	rtrs_clt_unprepare(chan, slot);
	return -EINVAL;
}

/*
 * Architectures tune copy_page(), whereas memcpy() may be a plain loop. A slot's
 * buffer is aligned to its size, so one that holds a page starts on a page.
 */
static void rtrs_clt_copy_page(void *buf, struct page *page, bool write)
{
	void *data = kmap_local_page(page);

	if (write) {
		copy_page(buf, data);
	} else {
		copy_page(data, buf);
		flush_dcache_page(page);
	}
	kunmap_local(data);
}

/*
 * Copies a write's data into the slot's buffer, or a read's out of it. Most lie
 * in one page, for which walking the list would add a fifth to the cost.
 */
bool rtrs_clt_copy(struct rtrs_clt_slot *slot)
{
	struct rtrs_permit *req = slot->req;
	struct scatterlist *sg = req->sg;
	bool write = req->dir == WRITE;

	if (sg->length < req->len || sg->offset + req->len > PAGE_SIZE)
		return sg_copy_buffer(sg, req->sg_cnt, slot->buf, req->len, 0, write) == req->len;
	if (req->len == PAGE_SIZE)
		rtrs_clt_copy_page(slot->buf, sg_page(sg), write);
	else if (write)
		memcpy_from_page(slot->buf, sg_page(sg), sg->offset, req->len);
	else
		memcpy_to_page(sg_page(sg), sg->offset, slot->buf, req->len);
	return true;
}

/* Fills the slot's buffer up to the header, which has to wait for the key. */
int rtrs_clt_prepare(struct rtrs_clt_chan *chan, struct rtrs_permit *req)
{
	struct rtrs_clt_slot *slot;
	u32 copied = 0;
	int method;

	if (unlikely(req->slot >= chan->depth))
		return -EAGAIN;
	method = rtrs_clt_extended(chan) ? rtrs_clt_method_ext(chan, req) :
					   rtrs_clt_method_v2(chan, req);
	if (unlikely(method < 0))
		return method;

	slot = &chan->slots[req->slot];
	slot->req = req;
	slot->method = method;
	if (method == RTRS_CLT_COPY && req->dir == WRITE && req->len) {
		if (unlikely(!rtrs_clt_copy(slot)))
			return -EINVAL;
		copied = req->len;
	}
	memcpy(slot->buf + copied, req->usr, req->usr_len);
	slot->hdr_offset = copied + req->usr_len;
	return method == RTRS_CLT_COPY ? 0 : rtrs_clt_map(chan, slot);
}

/* Gives the data and the slot's buffer back to the CPU. */
void rtrs_clt_unprepare(struct rtrs_clt_chan *chan, struct rtrs_clt_slot *slot)
{
	struct rtrs_permit *req = slot->req;

	if (slot->lent)
		ib_dma_sync_single_for_cpu(chan->dev, slot->buf_dma, slot->lent,
					   DMA_BIDIRECTIONAL);
	slot->lent = 0;
	if (slot->method != RTRS_CLT_COPY)
		ib_dma_unmap_sg(chan->dev, req->sg, req->sg_cnt, rtrs_clt_dma_dir(req));
}

u32 rtrs_clt_sends_needed(const struct rtrs_clt_con *con, const struct rtrs_clt_slot *slot)
{
	if (slot->method == RTRS_CLT_GATHER)
		return DIV_ROUND_UP(slot->nr_mapped + 1, con->base.size.sge);
	return slot->method == RTRS_CLT_REGISTER ? 2 : 1;
}

/* Lends the message of @size bytes, and the room for a copied read, to the device. */
static void rtrs_clt_lend(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot, u32 size)
{
	slot->lent = slot->method == RTRS_CLT_COPY ? max(size, slot->req->len) : size;
	ib_dma_sync_single_for_device(con->base.dev, slot->buf_dma, slot->lent,
				      DMA_BIDIRECTIONAL);
}

/* Where the server finds or puts the data; registers it if need be. */
static struct rtrs_desc rtrs_clt_expose(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot)
{
	struct rtrs_desc desc = { .len = cpu_to_le32(slot->req->len) };
	bool write = slot->req->dir == WRITE;

	if (slot->method == RTRS_CLT_REGISTER) {
		rtrs_sq_stage_reg(&con->base, slot->mr, write ? IB_ACCESS_REMOTE_READ :
				  IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
		slot->seq = con->base.sq_queued;
		desc.addr = cpu_to_le64(slot->mr->iova);
		desc.key = cpu_to_le32(slot->mr->rkey);
	} else if (!write) {
		desc.addr = cpu_to_le64(slot->buf_iova);
		desc.key = cpu_to_le32(slot->buf_mr->rkey);
	}
	return desc;
}

static void rtrs_clt_stage_ext(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot,
			       bool want_credits)
{
	struct rtrs_desc desc = rtrs_clt_expose(con, slot);
	struct rtrs_msg_trailer trailer = {
		.addr = desc.addr,
		.key = desc.key,
		.len = desc.len,
		.slot = cpu_to_le16(slot->req->slot),
		.usr_len = cpu_to_le16(slot->req->usr_len),
		.write = slot->req->dir == WRITE,
		.flags = (slot->method == RTRS_CLT_REGISTER ? RTRS_REQ_LARGE : 0) |
			 (want_credits ? RTRS_REQ_WANT : 0),
	};
	u32 size = slot->hdr_offset + sizeof(trailer);

	memcpy(slot->buf + slot->hdr_offset, &trailer, sizeof(trailer));
	rtrs_wr_set_msg(&con->base, rtrs_sq_stage(&con->base, IB_WR_SEND), slot->buf,
			slot->buf_dma, size);
	rtrs_clt_lend(con, slot, size);
}

static u32 rtrs_clt_request_imm(struct rtrs_clt_con *con, const struct rtrs_permit *req)
{
	return rtrs_request_imm(req->slot, req->len + req->usr_len,
				rtrs_offset_bits(con->chan->terms.queue_depth));
}

/* The pages may be read again until the last send retires, so it is signalled. */
static void rtrs_clt_stage_gather(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot,
				  u32 size)
{
	struct rtrs_transfer xfer = { IB_WR_RDMA_WRITE, slot->chunk_addr, slot->chunk_key };
	struct scatterlist *sg;
	int i;

	for_each_sg(slot->req->sg, sg, slot->nr_mapped, i)
		rtrs_transfer_add(&con->base, &xfer, sg_dma_address(sg), sg_dma_len(sg));
	rtrs_transfer_add(&con->base, &xfer, slot->buf_dma, size);
	xfer.wr->wr.opcode = IB_WR_RDMA_WRITE_WITH_IMM;
	xfer.wr->wr.ex.imm_data = cpu_to_be32(rtrs_clt_request_imm(con, slot->req));
	slot->seq = rtrs_sq_signal(&con->base);
}

static void rtrs_clt_stage_v2(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot)
{
	struct rtrs_permit *req = slot->req;
	struct rtrs_msg_io hdr = {
		.type = cpu_to_le16(req->dir == WRITE ? RTRS_MSG_WRITE : RTRS_MSG_READ),
		.usr_len = cpu_to_le16(req->usr_len),
		.flags = cpu_to_le16(slot->method == RTRS_CLT_REGISTER ? RTRS_READ_NEED_INVAL : 0),
		.nr_descs = cpu_to_le16(req->len ? 1 : 0),
		.desc = rtrs_clt_expose(con, slot),
	};
	u32 hdr_size = rtrs_clt_io_hdr_size(req), size = slot->hdr_offset + hdr_size;
	struct rtrs_wr *wr;

	memcpy(slot->buf + slot->hdr_offset, &hdr, hdr_size);
	if (slot->method == RTRS_CLT_GATHER) {
		rtrs_clt_lend(con, slot, size);
		rtrs_clt_stage_gather(con, slot, size);
		return;
	}
	wr = rtrs_sq_stage_imm(&con->base, rtrs_clt_request_imm(con, req));
	wr->rdma.remote_addr = slot->chunk_addr + (req->dir == READ ? req->len : 0);
	wr->rdma.rkey = slot->chunk_key;
	rtrs_wr_set_msg(&con->base, wr, slot->buf, slot->buf_dma, size);
	rtrs_clt_lend(con, slot, size);
}

/* The connection's lock is held, and its send queue has room. */
void rtrs_clt_stage(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot, bool want_credits)
{
	if (rtrs_clt_extended(con->chan))
		rtrs_clt_stage_ext(con, slot, want_credits);
	else
		rtrs_clt_stage_v2(con, slot);
}

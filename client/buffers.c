// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A link's memory. Each slot has a buffer for messages and small data, and a
 * memory region (MR) for large data. The buffers are registered once, many in one
 * MR. All MRs are in the link's own protection domain, so no other session can
 * reach them (guarantee 6).
 */
#include "bounce.h"
#include "buffers.h"
#include "con.h"
#include "core/sendq.h"
#include "core/sizing.h"
#include "link.h"
#include "proto.h"
#include "request.h"

static u32 rtrs_clt_buffers_per_mr(const struct rtrs_clt_link *link)
{
	return rtrs_bufs_per_mr(&link->dev->attrs, link->buffers.size);
}

/* Data that starts within a page touches one page more than its length needs. */
static struct ib_mr *rtrs_clt_alloc_data_mr(struct rtrs_clt_link *link)
{
	return ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG, link->buffers.max_segments + 1);
}

static int rtrs_clt_buffer_alloc(struct rtrs_clt_link *link, struct rtrs_clt_buffer *buf)
{
	u32 size = link->buffers.size;
	struct ib_mr *mr;
	void *addr;
	int err;

	/* The size is a power of two, so the buffer is aligned to it, and to an MR's pages. */
	addr = kzalloc_node(size, GFP_KERNEL | __GFP_NOWARN, ibdev_to_node(link->dev));
	if (!addr)
		return -ENOMEM;
	buf->dma = ib_dma_map_single(link->dev, addr, size, DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(link->dev, buf->dma)) {
		err = -ENOMEM;
		goto free;
	}
	ib_dma_sync_single_for_cpu(link->dev, buf->dma, size, DMA_BIDIRECTIONAL);

	mr = rtrs_clt_alloc_data_mr(link);
	if (IS_ERR(mr)) {
		err = PTR_ERR(mr);
		goto unmap;
	}
	buf->addr = addr;
	buf->data_mr = mr;
	return 0;

unmap:
	ib_dma_unmap_single(link->dev, buf->dma, size, DMA_BIDIRECTIONAL);
free:
	kfree(addr);
	return err;
}

static void rtrs_clt_buffer_free(struct rtrs_clt_link *link, struct rtrs_clt_buffer *buf)
{
	if (buf->data_mr)
		ib_dereg_mr(buf->data_mr);
	ib_dma_unmap_single(link->dev, buf->dma, link->buffers.size, DMA_BIDIRECTIONAL);
	kfree(buf->addr);
}

/* Puts the buffers of @count slots, from @reqs on, side by side in one MR. */
static int rtrs_clt_buffers_share_mr(struct rtrs_clt_link *link, struct rtrs_clt_req *reqs,
				     u32 count)
{
	u32 size = link->buffers.size;
	struct scatterlist *sg;
	struct ib_mr *mr;
	int mapped, i;

	mr = ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG, count * size / RTRS_MR_PAGE);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	reqs[0].buf.shared_mr = mr;

	sg = kmalloc_objs(*sg, count);
	if (!sg)
		return -ENOMEM;
	sg_init_table(sg, count);
	for (i = 0; i < count; i++) {
		sg_set_buf(&sg[i], reqs[i].buf.addr, size);
		sg_dma_address(&sg[i]) = reqs[i].buf.dma;
		sg_dma_len(&sg[i]) = size;
	}
	mapped = ib_map_mr_sg(mr, sg, count, NULL, RTRS_MR_PAGE);
	kfree(sg);
	if (mapped != count)
		return mapped < 0 ? mapped : -EINVAL;

	for (i = 0; i < count; i++) {
		reqs[i].buf.shared_mr = mr;
		reqs[i].buf.iova = mr->iova + i * size;
	}
	return 0;
}

/*
 * All of a request's data may be one segment. Bounce buffers limit the size of those, and
 * an IOMMU finds addresses for the larger ones only under a lock that all CPUs share.
 */
static u32 rtrs_clt_wanted_segments(const struct rtrs_clt_link *link)
{
	u32 wanted = link->proto->max_segments;

	if (ib_uses_virt_dma(link->dev))
		return wanted;
	return min_t(size_t, wanted, dma_opt_mapping_size(link->dev->dma_device) / RTRS_MR_PAGE);
}

/* A failure ends the link, and rtrs_clt_buffers_free() then frees what there is. */
int rtrs_clt_buffers_alloc(struct rtrs_clt_link *link)
{
	struct rtrs_con *con = rtrs_clt_link_service_con(link);
	u32 per_mr, i;
	int err;

	link->buffers.size = link->proto->buf_size(&link->terms);
	link->buffers.max_segments = rtrs_size_segments(&link->dev->attrs, &con->size,
							rtrs_clt_wanted_segments(link));
	per_mr = rtrs_clt_buffers_per_mr(link);
	if (!link->buffers.max_segments || !per_mr)
		return -ESOCKTNOSUPPORT;

	link->buffers.count = link->depth + link->proto->has_cut;
	link->reqs = kvzalloc_objs(*link->reqs, link->buffers.count);
	if (!link->reqs)
		return -ENOMEM;
	for (i = 0; i < link->buffers.count; i++) {
		err = rtrs_clt_buffer_alloc(link, &link->reqs[i].buf);
		if (err)
			return err;
	}
	for (i = 0; i < link->buffers.count; i += per_mr) {
		err = rtrs_clt_buffers_share_mr(link, &link->reqs[i],
						min(per_mr, link->buffers.count - i));
		if (err)
			return err;
	}
	return rtrs_clt_bounce_init(link);
}

/*
 * Registers the buffers on the service connection. The handshake's last message
 * follows on the same send queue, so the server cannot use them too early.
 * Returns -EINPROGRESS while the send queue is full.
 */
int rtrs_clt_buffers_register(struct rtrs_clt_link *link)
{
	struct rtrs_con *con = rtrs_clt_link_service_con(link);
	struct rtrs_clt_buffers *buffers = &link->buffers;

	spin_lock_irq(&con->lock);
	while (buffers->nr_registered < link->buffers.count && rtrs_sq_has_room(con, 1)) {
		rtrs_sq_stage_reg(con, link->reqs[buffers->nr_registered].buf.shared_mr,
				  IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
		buffers->nr_registered += rtrs_clt_buffers_per_mr(link);
	}
	rtrs_sq_flush(con);
	spin_unlock_irq(&con->lock);
	return buffers->nr_registered < link->buffers.count ? -EINPROGRESS : 0;
}

/* Returns whether the MR of @req, which is on no connection or on a drained one, may be valid. */
static bool rtrs_clt_req_is_exposed(const struct rtrs_clt_req *req)
{
	return READ_ONCE(req->con) && req->method == RTRS_CLT_REGISTER &&
	       req->state != RTRS_CLT_REQ_MAPPING && req->state != RTRS_CLT_REQ_QUEUED;
}

/*
 * Nothing tells which registrations and invalidations the drained @con has carried out,
 * and the link's other connections can reach a valid MR. So each of its requests with
 * registered data gets a new MR, before it completes or is resent (guarantee 1).
 */
int rtrs_clt_buffers_renew_mrs(struct rtrs_clt_con *con)
{
	struct rtrs_clt_link *link = con->link;
	struct rtrs_clt_req *req;
	struct ib_mr *mr;

	for (req = link->reqs; req < link->reqs + link->depth; req++) {
		if (READ_ONCE(req->con) != con || !rtrs_clt_req_is_exposed(req))
			continue;
		mr = rtrs_clt_alloc_data_mr(link);
		if (IS_ERR(mr))
			return PTR_ERR(mr);
		swap(mr, req->buf.data_mr);
		if (ib_dereg_mr(mr))
			return -EIO;
	}
	return 0;
}

u32 rtrs_clt_buffers_nr_exposed(const struct rtrs_clt_link *link)
{
	u32 count = 0, i;

	for (i = 0; i < link->depth; i++)
		count += rtrs_clt_req_is_exposed(&link->reqs[i]);
	return count;
}

/* Likewise for all requests of a link that is ending, which needs no new MRs. */
int rtrs_clt_buffers_revoke(struct rtrs_clt_link *link)
{
	struct rtrs_clt_req *req;

	for (req = link->reqs; req < link->reqs + link->depth; req++) {
		if (!rtrs_clt_req_is_exposed(req))
			continue;
		if (ib_dereg_mr(req->buf.data_mr))
			return -EIO;
		req->buf.data_mr = NULL;
	}
	return 0;
}

/* The link's queue pairs are gone. Each MR is freed before the memory that it covers. */
void rtrs_clt_buffers_free(struct rtrs_clt_link *link)
{
	u32 i;

	if (!link->reqs)
		return;
	for (i = 0; i < link->buffers.count; i += rtrs_clt_buffers_per_mr(link))
		if (link->reqs[i].buf.shared_mr)
			ib_dereg_mr(link->reqs[i].buf.shared_mr);
	for (i = 0; i < link->buffers.count && link->reqs[i].buf.addr; i++)
		rtrs_clt_buffer_free(link, &link->reqs[i].buf);
	kvfree(link->reqs);
	rtrs_clt_bounce_exit(link);
}

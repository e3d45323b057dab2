// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A request's data is either copied through a buffer, or mapped for the device where it is.
 */
#include <linux/highmem.h>

#include "bounce.h"
#include "core/fault.h"
#include "data.h"
#include "link.h"
#include "request.h"

/* Architectures tune copy_page(), whereas memcpy() may be a plain loop. */
static __always_inline void rtrs_clt_copy_in_page(void *buf, struct page *page, u32 offset, u32 len,
						  bool write)
{
	void *data = kmap_local_page(page) + offset;
	void *to = write ? buf : data, *from = write ? data : buf;

	if (len == PAGE_SIZE && PAGE_ALIGNED(buf))
		copy_page(to, from);
	else
		memcpy(to, from, len);
	if (!write)
		flush_dcache_page(page);
	kunmap_local(data);
}

static noinline void rtrs_clt_copy_in_pages(void *buf, struct page *page, u32 offset, u32 len,
					    bool write)
{
	u32 part;

	for (; len; buf += part, offset += part, len -= part) {
		part = min_t(u32, len, PAGE_SIZE - offset_in_page(offset));
		rtrs_clt_copy_in_page(buf, page + offset / PAGE_SIZE, offset_in_page(offset), part,
				      write);
	}
}

/*
 * Copies a write's data into @buf or a read's out of it, which sg_copy_buffer() does slower.
 * The request has data.
 */
void rtrs_clt_data_copy(const struct rtrs_permit *permit, void *buf)
{
	struct scatterlist *sg = permit->sg;
	bool write = permit->dir == WRITE;
	u32 left = permit->len, len;

	for (;; sg = sg_next(sg), buf += len) {
		len = min(left, sg->length);
		if (likely(len == PAGE_SIZE && !sg->offset))
			rtrs_clt_copy_in_page(buf, sg_page(sg), 0, PAGE_SIZE, write);
		else
			rtrs_clt_copy_in_pages(buf, sg_page(sg), sg->offset, len, write);
		left -= len;
		if (!left)
			return;
	}
}

static int rtrs_clt_data_skip_page(struct ib_mr *mr, u64 addr)
{
	return 0;
}

/*
 * Enters the data's pages in the request's MR. Returns false if they do not form one range.
 * A request that has no MR yet must not fail later (guarantee 7), so it has a trial run.
 */
static bool rtrs_clt_data_map_mr(struct rtrs_clt_req *req)
{
	struct scatterlist *sg = rtrs_clt_req_sg(req);
	struct ib_mr trial, *mr = req->mr;
	int nr;

	if (likely(mr)) {
		nr = ib_map_mr_sg(mr, sg, req->nr_mapped, NULL, RTRS_MR_PAGE);
	} else {
		mr = &trial;
		mr->page_size = RTRS_MR_PAGE;
		nr = ib_sg_to_pages(mr, sg, req->nr_mapped, NULL, rtrs_clt_data_skip_page);
	}
	return nr == req->nr_mapped && mr->length == req->permit->len;
}

static bool rtrs_clt_data_can_gather(struct rtrs_clt_link *link, struct rtrs_clt_req *req)
{
	struct scatterlist *sg;
	u64 len = 0;
	int i;

	for_each_sg(req->permit->sg, sg, req->nr_mapped, i)
		len += sg_dma_len(sg);
	return len == req->permit->len && req->nr_mapped <= link->max_segments + 1;
}

void rtrs_clt_data_unmap(struct rtrs_clt_link *link, struct rtrs_clt_req *req)
{
	struct rtrs_permit *permit = req->permit;

	if (unlikely(req->bounced))
		rtrs_clt_bounce_unmap(link, req);
	else
		ib_dma_unmap_sg(link->dev, permit->sg, permit->sg_cnt, rtrs_clt_dma_dir(permit));
}

/* Bouncing may be what has kept the data from forming one range. */
static int rtrs_clt_data_map_copy(struct rtrs_clt_link *link, struct rtrs_clt_req *req)
{
	int err;

	if (req->method != RTRS_CLT_REGISTER || !link->bounce_pool)
		return -EINVAL;
	err = rtrs_clt_bounce_map(link, req);
	if (err || rtrs_clt_data_map_mr(req))
		return err;
	rtrs_clt_data_unmap(link, req);
	return -EINVAL;
}

/* Maps the data of a request that is not copied, and enters it in its MR if it has one. */
int rtrs_clt_data_map(struct rtrs_clt_link *link, struct rtrs_clt_req *req)
{
	struct rtrs_permit *permit = req->permit;
	bool fits;

	if (permit->len > link->max_segments * RTRS_MR_PAGE)
		return -EMSGSIZE;
	if (rtrs_should_fail(RTRS_FAULT_MAP))
		return -ENOMEM;
	req->nr_mapped = ib_dma_map_sg(link->dev, permit->sg, permit->sg_cnt,
				       rtrs_clt_dma_dir(permit));
	/* The caller may try again: IOMMU space and bounce buffers return as requests complete. */
	if (!req->nr_mapped)
		return -ENOMEM;

	if (req->method == RTRS_CLT_REGISTER)
		fits = rtrs_clt_data_map_mr(req);
	else
		fits = rtrs_clt_data_can_gather(link, req);
	if (likely(fits))
		return 0;
	rtrs_clt_data_unmap(link, req);
	return rtrs_clt_data_map_copy(link, req);
}

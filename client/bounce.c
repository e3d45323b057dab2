// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A memory region covers whole pages but for its two ends. Where the kernel bounces DMA,
 * it does not keep a buffer's offset in its page, so data that had the right shape can
 * lose it. Such data is copied into one piece of memory, which has that shape anywhere.
 *
 * A link has one piece in reserve, so its requests go on when memory is short.
 */
#include <linux/dma-mapping.h>
#include <linux/mempool.h>

#include "bounce.h"
#include "link.h"
#include "request.h"

/* Nothing but the limit on the size of a mapping tells a driver that its DMA is bounced. */
static bool rtrs_clt_dma_may_bounce(struct ib_device *dev)
{
	return !ib_uses_virt_dma(dev) && dma_max_mapping_size(dev->dma_device) != SIZE_MAX;
}

int rtrs_clt_bounce_init(struct rtrs_clt_link *link)
{
	if (!rtrs_clt_dma_may_bounce(link->dev))
		return 0;
	link->bounce_pool =
		mempool_create_page_pool(1, get_order(link->max_segments * RTRS_MR_PAGE));
	return link->bounce_pool ? 0 : -ENOMEM;
}

void rtrs_clt_bounce_exit(struct rtrs_clt_link *link)
{
	mempool_destroy(link->bounce_pool);
}

/* The pool's pieces are of the largest size, which is the first to run out. */
static struct page *rtrs_clt_bounce_alloc(struct rtrs_clt_link *link, struct rtrs_clt_req *req)
{
	struct page *page = alloc_pages(GFP_NOWAIT | __GFP_NOWARN, get_order(req->permit->len));

	req->bounce_pooled = !page;
	return page ?: mempool_alloc(link->bounce_pool, GFP_NOWAIT);
}

static void rtrs_clt_bounce_free(struct rtrs_clt_link *link, struct rtrs_clt_req *req,
				 struct page *page)
{
	if (req->bounce_pooled)
		mempool_free(page, link->bounce_pool);
	else
		__free_pages(page, get_order(req->permit->len));
}

/*
 * Maps a copy of the request's data as @req->bounce. A read's is copied too, so that a
 * read that fails gives its consumer nothing of an earlier request.
 */
int rtrs_clt_bounce_map(struct rtrs_clt_link *link, struct rtrs_clt_req *req)
{
	struct rtrs_permit *permit = req->permit;
	struct page *page;
	int err;

	page = rtrs_clt_bounce_alloc(link, req);
	if (!page)
		return -ENOMEM;
	err = -EINVAL;
	if (sg_copy_to_buffer(permit->sg, permit->sg_cnt, page_address(page), permit->len) !=
	    permit->len)
		goto free;
	sg_init_one(&req->bounce, page_address(page), permit->len);
	req->nr_mapped = ib_dma_map_sg(link->dev, &req->bounce, 1, rtrs_clt_dma_dir(permit));
	err = -ENOMEM;
	if (!req->nr_mapped)
		goto free;
	req->bounced = true;
	return 0;

free:
	rtrs_clt_bounce_free(link, req, page);
	return err;
}

void rtrs_clt_bounce_unmap(struct rtrs_clt_link *link, struct rtrs_clt_req *req)
{
	struct rtrs_permit *permit = req->permit;

	req->bounced = false;
	ib_dma_unmap_sg(link->dev, &req->bounce, 1, rtrs_clt_dma_dir(permit));
	if (permit->dir == READ)
		sg_copy_from_buffer(permit->sg, permit->sg_cnt, sg_virt(&req->bounce), permit->len);
	rtrs_clt_bounce_free(link, req, sg_page(&req->bounce));
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_BUFFERS_H
#define RTRS_CLT_BUFFERS_H

#include <linux/mempool.h>
#include <linux/types.h>

struct ib_mr;
struct rtrs_clt_con;
struct rtrs_clt_link;

/**
 * struct rtrs_clt_buffer - the memory that a link has for one slot
 * @addr: a buffer for the request's message and for small data
 * @dma: its address for the local device
 * @iova: its address for the server, within @shared_mr
 * @shared_mr: the memory region that covers it and its neighbours
 * @data_mr: a memory region for data that is too large for the buffer
 */
struct rtrs_clt_buffer {
	void *addr;
	u64 dma;
	u64 iova;
	struct ib_mr *shared_mr;
	struct ib_mr *data_mr;
};

/**
 * struct rtrs_clt_buffers - what the buffers of a link have in common
 * @count: one for each slot and, if the protocol has the cut, a last one for echoes
 * @size: the size of each
 * @max_segments: the most pages that a request's data may have
 * @nr_registered: how many buffers have had their registration posted
 * @bounce_pool: the memory of bounce.c, or NULL if DMA is never bounced
 */
struct rtrs_clt_buffers {
	u32 count;
	u32 size;
	u32 max_segments;
	u32 nr_registered;
	mempool_t *bounce_pool;
};

int rtrs_clt_buffers_alloc(struct rtrs_clt_link *link);
int rtrs_clt_buffers_register(struct rtrs_clt_link *link);
int rtrs_clt_buffers_renew_mrs(struct rtrs_clt_con *con);
u32 rtrs_clt_buffers_nr_exposed(const struct rtrs_clt_link *link);
int rtrs_clt_buffers_revoke(struct rtrs_clt_link *link);
void rtrs_clt_buffers_free(struct rtrs_clt_link *link);

#endif /* RTRS_CLT_BUFFERS_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_BUFFERS_H
#define RTRS_CLT_BUFFERS_H

#include <linux/list.h>
#include <linux/types.h>

struct ib_mr;
struct rtrs_clt_con;

/**
 * struct rtrs_clt_buffer - memory for one request's message, and for its data if that is small
 * @entry: among the idle buffers; empty while a request has it
 * @addr: the memory
 * @dma: its address for the local device
 * @iova: its address for the server
 * @rkey: the key for that address
 * @lent: the first so many bytes are the device's, and the rest is the CPU's
 * @tail_lent: the tail is the device's
 * @tail: on a wide connection, room for the header of a write that fills the buffer
 * @tail_dma: its address for the local device
 */
struct rtrs_clt_buffer {
	struct list_head entry;
	void *addr;
	u64 dma;
	u64 iova;
	u32 rkey;
	u16 lent;
	bool tail_lent;
	void *tail;
	u64 tail_dma;
};

/**
 * struct rtrs_clt_block - buffers that are allocated, registered and freed together
 * @entry: among its connection's blocks, or those that are about to be freed
 * @mr: the memory region that covers them
 * @count: how many there are
 * @buffers: the buffers. The first one's tail is the start of a mapping that has all tails.
 */
struct rtrs_clt_block {
	struct list_head entry;
	struct ib_mr *mr;
	u32 count;
	struct rtrs_clt_buffer buffers[];
};

struct rtrs_clt_block *rtrs_clt_block_alloc(struct rtrs_clt_con *con, u32 wanted, gfp_t gfp);
void rtrs_clt_block_register(struct rtrs_clt_con *con, struct rtrs_clt_block *block);
void rtrs_clt_block_free(struct rtrs_clt_con *con, struct rtrs_clt_block *block);

#endif /* RTRS_CLT_BUFFERS_H */

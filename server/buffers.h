/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mapped buffers, and the pooled data buffers among them.
 */
#ifndef RTRS_SRV_BUFFERS_H
#define RTRS_SRV_BUFFERS_H

#include <linux/bvec.h>
#include <linux/mempool.h>
#include <rdma/ib_verbs.h>

#include "rtrs.h"
#include "loans.h"

struct rtrs_srv_con;
struct rtrs_srv_link;

/* Physically contiguous memory that is mapped for a device. */
struct rtrs_srv_buf {
	void *cpu;
	u64 dma;
};

/* Where a server's data buffers come from. */
struct rtrs_srv_pool {
	u32 buf_size;
	/* Enough buffers for one largest request, for when allocations fail. */
	mempool_t reserve;
};

/* The data buffers that a connection keeps. The connection's lock guards them. */
struct rtrs_srv_cache {
	/* These are ready for use, and the one that was used last is first. */
	struct list_head idle;
	/* These hold data that the adapter may still be sending. */
	struct list_head retiring;
	u32 nr_idle;
	/* The fewest that were idle since the last trim. */
	u32 low_water;
	/* A request is waiting for data buffers. */
	bool starved;
};

/* A request's data: its data buffers if it has any, and the consumer's view of it. */
struct rtrs_srv_data {
	struct list_head bufs;
	unsigned int nr_vecs;
	/* This is @vec_area, unless the data is in more single pages than fit there. */
	struct bio_vec *vec;
	/* Some of @bufs are on loan. */
	bool on_loan;
	/* The request's turn, while it waits for a loan. */
	struct rtrs_srv_loan loan;
	struct bio_vec vec_area[RTRS_SRV_MAX_VECS];
};

size_t rtrs_srv_buf_cost(const struct rtrs_srv_link *link, size_t size);
int rtrs_srv_buf_alloc(struct rtrs_srv_link *link, struct rtrs_srv_buf *buf, size_t size,
		       enum dma_data_direction dir, gfp_t gfp);
void rtrs_srv_buf_free(struct rtrs_srv_link *link, struct rtrs_srv_buf *buf, size_t size,
		       enum dma_data_direction dir);
int rtrs_srv_tail_alloc(struct rtrs_srv_link *link, struct rtrs_srv_buf *tail, gfp_t gfp);
void rtrs_srv_tail_free(struct rtrs_srv_link *link, struct rtrs_srv_buf *tail);

int rtrs_srv_pool_init(struct rtrs_srv_pool *pool, u32 buf_size, u32 largest_request);
void rtrs_srv_pool_exit(struct rtrs_srv_pool *pool);

void rtrs_srv_cache_init(struct rtrs_srv_con *con);
void rtrs_srv_cache_collect(struct rtrs_srv_con *con);
unsigned long rtrs_srv_cache_trim(struct rtrs_srv_con *con, bool all);
void rtrs_srv_cache_free(struct rtrs_srv_con *con);
void rtrs_srv_cache_set_starved(struct rtrs_srv_con *con, bool starved);

void rtrs_srv_data_init(struct rtrs_srv_data *data);
bool rtrs_srv_data_get(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len);
bool rtrs_srv_data_borrow(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len, u32 flow);
void rtrs_srv_data_put(struct rtrs_srv_con *con, struct rtrs_srv_data *data);
void rtrs_srv_data_stage(struct rtrs_srv_con *con, struct rtrs_srv_data *data,
			 enum ib_wr_opcode opcode, u64 addr, u32 rkey);
void rtrs_srv_data_to_cpu(struct rtrs_srv_con *con, struct rtrs_srv_data *data);
void rtrs_srv_data_retire(struct rtrs_srv_con *con, struct rtrs_srv_data *data, u32 len);

/* How many sends rtrs_srv_data_stage() takes, with @max_sge gather entries in each. */
static inline u32 rtrs_srv_data_nr_wrs(const struct rtrs_srv_data *data, u32 max_sge)
{
	return DIV_ROUND_UP(data->nr_vecs, max_sge);
}

#endif /* RTRS_SRV_BUFFERS_H */

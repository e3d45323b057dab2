/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Queue and request sizes, derived from a device's attributes alone.
 */
#ifndef RTRS_CORE_SIZING_H
#define RTRS_CORE_SIZING_H

#include <rdma/ib_verbs.h>

/* The most gather entries in a work request. More would enlarge every queue entry. */
#define RTRS_MAX_SGE		8
/* Send queue entries that requests leave for probes and control immediates. */
#define RTRS_SQ_RESERVE		8
/*
 * The page size that memory regions are registered with, and that the API
 * counts in.
 */
#define RTRS_MR_PAGE		SZ_4K

/**
 * struct rtrs_con_size - the queues of one connection
 * @sq: usable send queue entries
 * @rq: usable receive queue entries
 * @sge: gather entries per send, RDMA READ included
 * @recv_tails: each receive has a second scatter entry
 *
 * Each queue has one more entry, for the marker that drains it.
 */
struct rtrs_con_size {
	u32 sq;
	u32 rq;
	u32 sge;
	bool recv_tails;
};

/*
 * Drivers round a queue up to a power of two, after the drain marker and often a
 * few entries or a header of their own have been added. This leaves room for both.
 */
#define RTRS_QUEUE_SIZE(entries)	((entries) - 8)

static inline u32 rtrs_cq_entries(const struct rtrs_con_size *size)
{
	return size->sq + size->rq + 2;
}

/* A post is signalled once this many sends have gone without a signal. */
static inline u32 rtrs_signal_interval(const struct rtrs_con_size *size)
{
	return size->sq < RTRS_QUEUE_SIZE(128) ? size->sq / 4 : 63;
}

/* The most sends that one request may need and still be sure to find room. */
static inline u32 rtrs_max_burst(const struct rtrs_con_size *size)
{
	return size->sq - rtrs_signal_interval(size) - RTRS_SQ_RESERVE;
}

static inline u32 rtrs_size_sge(const struct ib_device_attr *attr)
{
	u32 sge = min(attr->max_send_sge, RTRS_MAX_SGE);

	return attr->max_sge_rd > 0 ? min_t(u32, sge, attr->max_sge_rd) : sge;
}

/*
 * Fills in @size with @sq and @rq entries, or as many as the device allows.
 * Returns false if the device's queues are too small to be of use.
 */
static inline bool rtrs_size_con(const struct ib_device_attr *attr, u32 sq,
				 u32 rq, struct rtrs_con_size *size)
{
	if (attr->max_qp_wr < 64 || attr->max_cqe < 128 || attr->max_send_sge < 1)
		return false;

	size->sq = min3(sq, (u32)attr->max_qp_wr - 1, (u32)attr->max_cqe / 2 - 1);
	size->rq = min3(rq, (u32)attr->max_qp_wr - 1, attr->max_cqe - size->sq - 2);
	size->sge = rtrs_size_sge(attr);
	return true;
}

/*
 * Returns how many pages a request may have, at most @wanted. Data that starts
 * within a page needs one more page in its memory region. Data that is gathered
 * needs one more entry for that reason, and another for the header.
 */
static inline u32 rtrs_size_segments(const struct ib_device_attr *attr,
				     const struct rtrs_con_size *size, u32 wanted)
{
	if (attr->max_fast_reg_page_list_len < 2)
		return 0;
	return min3(wanted, attr->max_fast_reg_page_list_len - 1,
		    rtrs_max_burst(size) * size->sge - 2);
}

/* How many buffers of @buf_size bytes one memory region can cover, which may be 0. */
static inline u32 rtrs_bufs_per_mr(const struct ib_device_attr *attr,
				   u32 buf_size)
{
	return min(attr->max_fast_reg_page_list_len, 512U) /
	       (buf_size / RTRS_MR_PAGE);
}

#endif /* RTRS_CORE_SIZING_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A connection's send queue; sendq.c explains it. The helpers that every
 * request uses are inline.
 */
#ifndef RTRS_CORE_SENDQ_H
#define RTRS_CORE_SENDQ_H

#include "conn.h"
#include "quirks.h"

/* The longest message that is sent by value. A block request without data fits. */
#define RTRS_WANTED_INLINE	64

/* A staged send work request, with room for its gather list and inline data. */
struct rtrs_wr {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
	};
	struct ib_sge sge[RTRS_MAX_SGE];
	u8 inline_msg[RTRS_WANTED_INLINE];
};

/* The most sends that are staged before they are posted. */
#define RTRS_SQ_BATCH		32

struct rtrs_wr *rtrs_sq_stage(struct rtrs_con *con, enum ib_wr_opcode opcode);
struct rtrs_wr *rtrs_sq_stage_imm(struct rtrs_con *con, u32 imm);
void rtrs_sq_stage_reg(struct rtrs_con *con, struct ib_mr *mr, int access);
u32 rtrs_sq_signal(struct rtrs_con *con);
void rtrs_sq_flush(struct rtrs_con *con);
void rtrs_sq_done(struct ib_cq *cq, struct ib_wc *wc);
u32 rtrs_sq_probe(struct rtrs_con *con);
bool rtrs_con_send_imm(struct rtrs_con *con, u32 imm);

/* The number of free entries. Without the connection's lock it is only a hint. */
static inline u32 rtrs_sq_free(const struct rtrs_con *con)
{
	return con->size.sq - (con->sq_queued - con->sq_retired);
}

/* Whether @nr_wrs sends fit and still leave the reserve free. */
static inline bool rtrs_sq_has_room(const struct rtrs_con *con, u32 nr_wrs)
{
	return rtrs_sq_free(con) >= nr_wrs + RTRS_SQ_RESERVE;
}

/* Whether the send with the number @seq has completed. */
static inline bool rtrs_sq_is_retired(const struct rtrs_con *con, u32 seq)
{
	return (s32)(READ_ONCE(con->sq_retired) - seq) >= 0;
}

/* Whether an RDMA READ is among the sends that have not retired. */
static inline bool rtrs_sq_is_reading(const struct rtrs_con *con)
{
	return con->sq_queued - con->sq_read < con->sq_queued - con->sq_retired;
}

/* Whether an RDMA WRITE of no bytes would have to wait behind a read barrier. */
static inline bool rtrs_sq_needs_barrier(const struct rtrs_con *con)
{
	return (con->peer_quirks & RTRS_QUIRK_READ_BARRIER) && rtrs_sq_is_reading(con);
}

/*
 * Whether an RDMA READ may be staged. None may follow an outstanding read
 * barrier: when Soft-RoCE retransmits a send with a barrier, it waits for the
 * READs behind that send as well, and those can never finish.
 */
static inline bool rtrs_sq_may_read(const struct rtrs_con *con)
{
	return !con->read_barrier;
}

/*
 * Appends a mapped buffer to the gather list of @wr. Until then the list is NULL,
 * because irdma takes the first entry of any other, whatever their number.
 */
static inline void rtrs_wr_add(struct rtrs_con *con, struct rtrs_wr *wr, u64 dma,
			       u32 len)
{
	wr->wr.sg_list = wr->sge;
	wr->sge[wr->wr.num_sge++] = (struct ib_sge){ dma, len, con->lkey };
}

/*
 * Gives @wr its only buffer, which is at @buf for the CPU and at @dma for the
 * device. A message that the device takes inline is copied here, so @buf must
 * not have been synced for the device yet. The driver reads inline data with
 * the CPU at the time of posting, and by then @buf belongs to the device.
 */
static inline void rtrs_wr_set_msg(struct rtrs_con *con, struct rtrs_wr *wr,
				   const void *buf, u64 dma, u32 len)
{
	if (len <= con->max_inline) {
		wr->wr.send_flags |= IB_SEND_INLINE;
		dma = (uintptr_t)memcpy(wr->inline_msg, buf, len);
	}
	rtrs_wr_add(con, wr, dma, len);
}

/* Stages a receive. The next rtrs_sq_flush() posts it ahead of its sends. */
static inline void rtrs_rq_stage(struct rtrs_con *con, struct ib_recv_wr *wr)
{
	lockdep_assert_held(&con->lock);
	wr->next = NULL;
	*con->recv_tail = wr;
	con->recv_tail = &wr->next;
}

/*
 * An RDMA READ or WRITE between local buffers and one range of remote memory,
 * which takes as many work requests as its buffers need. The caller sets
 * @opcode, and the range's @addr and rkey, @key. @wr starts as NULL.
 */
struct rtrs_transfer {
	enum ib_wr_opcode opcode;
	u64 addr;
	u32 key;
	struct rtrs_wr *wr;
};

/* Adds the next local buffer, in a new work request if the current one is full. */
static inline void rtrs_transfer_add(struct rtrs_con *con,
				     struct rtrs_transfer *xfer, u64 dma, u32 len)
{
	if (!xfer->wr || xfer->wr->wr.num_sge == con->size.sge) {
		xfer->wr = rtrs_sq_stage(con, xfer->opcode);
		xfer->wr->rdma.remote_addr = xfer->addr;
		xfer->wr->rdma.rkey = xfer->key;
	}
	rtrs_wr_add(con, xfer->wr, dma, len);
	xfer->addr += len;
}

#endif /* RTRS_CORE_SENDQ_H */

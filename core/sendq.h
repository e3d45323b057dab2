/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A connection's send queue.
 */
#ifndef RTRS_CORE_SENDQ_H
#define RTRS_CORE_SENDQ_H

#include "conn.h"

/* The longest message sent by value: enough for a block request without data. */
#define RTRS_WANTED_INLINE	64

/* One send work request with its gather list, staged until the doorbell. */
struct rtrs_wr {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
	};
	struct ib_sge sge[RTRS_MAX_SGE];
	u8 inline_msg[RTRS_WANTED_INLINE];
};

#define RTRS_SQ_BATCH		32

struct rtrs_wr *rtrs_sq_stage(struct rtrs_con *con, enum ib_wr_opcode opcode);
struct rtrs_wr *rtrs_sq_stage_imm(struct rtrs_con *con, u32 imm);
void rtrs_sq_stage_reg(struct rtrs_con *con, struct ib_mr *mr, int access);
u32 rtrs_sq_signal(struct rtrs_con *con);
void rtrs_sq_flush(struct rtrs_con *con);
void rtrs_sq_done(struct ib_cq *cq, struct ib_wc *wc);
u32 rtrs_sq_probe(struct rtrs_con *con);
bool rtrs_con_send_imm(struct rtrs_con *con, u32 imm);

static inline u32 rtrs_sq_free(const struct rtrs_con *con)
{
	return con->size.sq - (con->sq_queued - con->sq_retired);
}

static inline bool rtrs_sq_has_room(const struct rtrs_con *con, u32 nr_wrs)
{
	return rtrs_sq_free(con) >= nr_wrs + RTRS_SQ_RESERVE;
}

static inline bool rtrs_sq_is_retired(const struct rtrs_con *con, u32 seq)
{
	return (s32)(READ_ONCE(con->sq_retired) - seq) >= 0;
}

static inline bool rtrs_sq_is_reading(const struct rtrs_con *con)
{
	return con->sq_queued - con->sq_read < con->sq_queued - con->sq_retired;
}

static inline void rtrs_wr_add(struct rtrs_con *con, struct rtrs_wr *wr, u64 dma,
			       u32 len)
{
	wr->sge[wr->wr.num_sge++] = (struct ib_sge){ dma, len, con->lkey };
}

/*
 * Gives @wr its only buffer, by value if the device takes that much inline. @buf
 * must still be the CPU's: it is copied now, since the driver reads an inline
 * message with the CPU when it is posted, and @buf is the device's by then.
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

/* Has the next rtrs_sq_flush() post @wr ahead of its sends. */
static inline void rtrs_rq_stage(struct rtrs_con *con, struct ib_recv_wr *wr)
{
	wr->next = NULL;
	*con->recv_tail = wr;
	con->recv_tail = &wr->next;
}

/* Successive RDMA operations that gather into one range of remote memory. */
struct rtrs_transfer {
	enum ib_wr_opcode opcode;
	u64 addr;
	u32 key;
	struct rtrs_wr *wr;
};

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

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The send queue of a connection.
 *
 * A sender takes the connection's lock, checks for room, and stages work
 * requests. rtrs_sq_flush() then posts all that is staged as one chain, which
 * rings the device's doorbell once.
 *
 * Sends are numbered in the order of staging, and only some are signalled,
 * which means that they raise a completion. The device completes sends in
 * order, so a completion retires every send up to its own number. Whatever must
 * outlive a send therefore only has to remember that send's number.
 *
 * Posting never fails for the caller. A failure breaks the connection, and its
 * teardown deals with the requests that were sent or about to be.
 */
#include "fault.h"
#include "sendq.h"

static u32 *rtrs_sq_mark(struct rtrs_con *con, u32 index)
{
	return &con->marks[index & (roundup_pow_of_two(con->size.sq) - 1)];
}

/*
 * Returns the next work request. The caller has checked for room, and must fill
 * it in before staging another, because that may post this one.
 */
struct rtrs_wr *rtrs_sq_stage(struct rtrs_con *con, enum ib_wr_opcode opcode)
{
	struct rtrs_wr *wr;

	lockdep_assert_held(&con->lock);
	if (con->nr_staged == RTRS_SQ_BATCH)
		rtrs_sq_flush(con);

	wr = &con->staged[con->nr_staged];
	if (con->nr_staged++)
		wr[-1].wr.next = &wr->wr;
	wr->rdma = (struct ib_rdma_wr){
		.wr.wr_cqe = &con->send_cqe,
		.wr.opcode = opcode,
	};
	con->sq_queued++;
	if (opcode == IB_WR_RDMA_READ)
		con->sq_read = con->sq_queued;
	return wr;
}
EXPORT_SYMBOL_GPL(rtrs_sq_stage);

/* Stages an RDMA WRITE WITH IMM that has no data unless the caller adds some. */
struct rtrs_wr *rtrs_sq_stage_imm(struct rtrs_con *con, u32 imm)
{
	struct rtrs_wr *wr = rtrs_sq_stage(con, IB_WR_RDMA_WRITE_WITH_IMM);

	wr->wr.ex.imm_data = cpu_to_be32(imm);
	return wr;
}
EXPORT_SYMBOL_GPL(rtrs_sq_stage_imm);

/* Stages the registration of @mr under a new rkey. */
void rtrs_sq_stage_reg(struct rtrs_con *con, struct ib_mr *mr, int access)
{
	struct rtrs_wr *wr = rtrs_sq_stage(con, IB_WR_REG_MR);

	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	wr->reg.mr = mr;
	wr->reg.key = mr->rkey;
	wr->reg.access = access;
}
EXPORT_SYMBOL_GPL(rtrs_sq_stage_reg);

/* Asks for a completion of the send staged last, and returns its number. */
u32 rtrs_sq_signal(struct rtrs_con *con)
{
	lockdep_assert_held(&con->lock);
	if (con->sq_signalled != con->sq_queued) {
		con->staged[con->nr_staged - 1].wr.send_flags |= IB_SEND_SIGNALED;
		con->sq_signalled = con->sq_queued;
		*rtrs_sq_mark(con, con->marks_in++) = con->sq_queued;
	}
	return con->sq_queued;
}
EXPORT_SYMBOL_GPL(rtrs_sq_signal);

/*
 * For RTRS_QUIRK_READ_BARRIER: makes each staged RDMA WRITE of no bytes wait
 * until the READs before it have finished. Such writes are rare.
 */
static void rtrs_sq_add_read_barriers(struct rtrs_con *con)
{
	struct ib_send_wr *wr;

	for (wr = &con->staged[0].wr; wr; wr = wr->next) {
		if (wr->num_sge ||
		    (wr->opcode != IB_WR_RDMA_WRITE && wr->opcode != IB_WR_RDMA_WRITE_WITH_IMM))
			continue;
		wr->send_flags |= IB_SEND_FENCE;
		con->sq_barrier = rtrs_sq_signal(con);
		con->read_barrier = true;
	}
}

static int rtrs_sq_post(struct rtrs_con *con)
{
	int err = 0;

	if (rtrs_should_fail(RTRS_FAULT_POST))
		return -EIO;
	if (con->recv_head)
		err = ib_post_recv(con->qp, con->recv_head, NULL);
	if (err || !con->nr_staged)
		return err;

	if (con->sq_queued - con->sq_signalled >= rtrs_signal_interval(&con->size))
		rtrs_sq_signal(con);
	if (rtrs_sq_needs_barrier(con))
		rtrs_sq_add_read_barriers(con);
	return ib_post_send(con->qp, &con->staged[0].wr, NULL);
}

/*
 * Posts what is staged. The receives go first, because the peer may answer a
 * send at once.
 */
void rtrs_sq_flush(struct rtrs_con *con)
{
	int err;

	lockdep_assert_held(&con->lock);
	if (!con->nr_staged && !con->recv_head)
		return;

	err = con->broken ? 0 : rtrs_sq_post(con);
	if (unlikely(err)) {
		con->broken = true;
		rtrs_con_fail_alone(con, err, "cannot post a work request", NULL);
	}
	con->nr_staged = 0;
	con->recv_head = NULL;
	con->recv_tail = &con->recv_head;
}
EXPORT_SYMBOL_GPL(rtrs_sq_flush);

/* The completion handler of all sends. It retires those up to the oldest mark. */
void rtrs_sq_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_con *con = container_of(wc->wr_cqe, struct rtrs_con, send_cqe);
	bool ok = rtrs_wc_ok(con, wc);
	unsigned long flags;

	spin_lock_irqsave(&con->lock, flags);
	if (!ok)
		con->broken = true;
	/* After a failed or dropped send, completions do not match the marks. */
	ok = !con->broken;
	if (ok)
		WRITE_ONCE(con->sq_retired, *rtrs_sq_mark(con, con->marks_out++));
	if (unlikely(con->read_barrier) && rtrs_sq_is_retired(con, con->sq_barrier))
		con->read_barrier = false;
	spin_unlock_irqrestore(&con->lock, flags);

	if (ok)
		con->ops->retired(con);
}

/*
 * Sends a probe: an RDMA WRITE of no bytes, which the peer's adapter
 * acknowledges however busy its software is. Returns the number of a send whose
 * retirement shows that the adapter was reached. All earlier sends retire with
 * it.
 */
u32 rtrs_sq_probe(struct rtrs_con *con)
{
	unsigned long flags;
	u32 seq;

	spin_lock_irqsave(&con->lock, flags);
	/* A full queue holds a signalled send, which serves as the probe. */
	if (!con->broken && rtrs_sq_free(con)) {
		rtrs_sq_stage(con, IB_WR_RDMA_WRITE);
		rtrs_sq_signal(con);
		rtrs_sq_flush(con);
	}
	seq = con->sq_signalled;
	spin_unlock_irqrestore(&con->lock, flags);
	return seq;
}
EXPORT_SYMBOL_GPL(rtrs_sq_probe);

/* Sends an immediate without data. Returns false if the queue is full or broken. */
bool rtrs_con_send_imm(struct rtrs_con *con, u32 imm)
{
	unsigned long flags;
	bool room;

	spin_lock_irqsave(&con->lock, flags);
	room = !con->broken && rtrs_sq_free(con);
	if (room) {
		rtrs_sq_stage_imm(con, imm);
		rtrs_sq_flush(con);
	}
	spin_unlock_irqrestore(&con->lock, flags);
	return room;
}
EXPORT_SYMBOL_GPL(rtrs_con_send_imm);

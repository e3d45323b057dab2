// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The send queue: work requests are staged under the connection's lock, posted
 * as one chain, signalled sparsely, and retired by number.
 *
 * Posting never fails for the caller. A failure breaks the connection, and its
 * teardown deals with whatever was sent or about to be.
 */
#include "fault.h"
#include "sendq.h"

static u32 *rtrs_sq_mark(struct rtrs_con *con, u32 index)
{
	return &con->marks[index & (roundup_pow_of_two(con->size.sq) - 1)];
}

/*
 * Returns the next work request, to be filled in before anything else is
 * staged. The caller has checked for room.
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
		.wr.sg_list = wr->sge,
		.wr.opcode = opcode,
	};
	con->sq_queued++;
	if (opcode == IB_WR_RDMA_READ)
		con->sq_read = con->sq_queued;
	return wr;
}
EXPORT_SYMBOL_GPL(rtrs_sq_stage);

/* Stages an RDMA WRITE WITH IMM, so far without data. */
struct rtrs_wr *rtrs_sq_stage_imm(struct rtrs_con *con, u32 imm)
{
	struct rtrs_wr *wr = rtrs_sq_stage(con, IB_WR_RDMA_WRITE_WITH_IMM);

	wr->wr.ex.imm_data = cpu_to_be32(imm);
	return wr;
}
EXPORT_SYMBOL_GPL(rtrs_sq_stage_imm);

/* Stages the registration of @mr under a new key. */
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
	if (con->sq_signalled != con->sq_queued) {
		con->staged[con->nr_staged - 1].wr.send_flags |= IB_SEND_SIGNALED;
		con->sq_signalled = con->sq_queued;
		*rtrs_sq_mark(con, con->marks_in++) = con->sq_queued;
	}
	return con->sq_queued;
}
EXPORT_SYMBOL_GPL(rtrs_sq_signal);

/*
 * A Soft-RoCE peer warns and fails the connection if it has to repeat a read's
 * response after a write of no bytes. So these, which are rare, wait for reads.
 * Later reads wait for them in turn: when Soft-RoCE repeats a fenced send, it
 * waits for the reads behind it too, and so for ever.
 */
static void rtrs_sq_fence_empty_writes(struct rtrs_con *con)
{
	struct ib_send_wr *wr;

	for (wr = &con->staged[0].wr; wr; wr = wr->next) {
		if (wr->num_sge ||
		    (wr->opcode != IB_WR_RDMA_WRITE && wr->opcode != IB_WR_RDMA_WRITE_WITH_IMM))
			continue;
		wr->send_flags |= IB_SEND_FENCE;
		con->sq_fence = rtrs_sq_signal(con);
		con->fencing = true;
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
	if (rtrs_sq_is_reading(con))
		rtrs_sq_fence_empty_writes(con);
	return ib_post_send(con->qp, &con->staged[0].wr, NULL);
}

/* Posts what is staged: receives first, as the sends may invite their use. */
void rtrs_sq_flush(struct rtrs_con *con)
{
	int err;

	lockdep_assert_held(&con->lock);
	if (!con->nr_staged && !con->recv_head)
		return;

	err = con->broken ? 0 : rtrs_sq_post(con);
	if (unlikely(err)) {
		con->broken = true;
		rtrs_con_fail(con, err, "cannot post a work request", NULL);
	}
	con->nr_staged = 0;
	con->recv_head = NULL;
	con->recv_tail = &con->recv_head;
}
EXPORT_SYMBOL_GPL(rtrs_sq_flush);

void rtrs_sq_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_con *con = container_of(wc->wr_cqe, struct rtrs_con, send_cqe);
	bool ok = rtrs_wc_ok(con, wc);
	unsigned long flags;

	spin_lock_irqsave(&con->lock, flags);
	if (!ok)
		con->broken = true;
	/* Once a completion has been missed, the marks no longer match. */
	ok = !con->broken;
	if (ok)
		WRITE_ONCE(con->sq_retired, *rtrs_sq_mark(con, con->marks_out++));
	if (unlikely(con->fencing) && rtrs_sq_is_retired(con, con->sq_fence))
		con->fencing = false;
	spin_unlock_irqrestore(&con->lock, flags);

	if (ok)
		con->ops->retired(con);
}

/*
 * Returns the number of a send whose retirement shows that the peer's adapter
 * can be reached, however busy its software is. That also retires all sends
 * before it.
 */
u32 rtrs_sq_probe(struct rtrs_con *con)
{
	unsigned long flags;
	u32 seq;

	spin_lock_irqsave(&con->lock, flags);
	/* A full queue has a signalled send in it that serves as well. */
	if (rtrs_sq_free(con)) {
		rtrs_sq_stage(con, IB_WR_RDMA_WRITE);
		rtrs_sq_signal(con);
		rtrs_sq_flush(con);
	}
	seq = con->sq_signalled;
	spin_unlock_irqrestore(&con->lock, flags);
	return seq;
}
EXPORT_SYMBOL_GPL(rtrs_sq_probe);

/* Sends a control immediate, unless the queue is full. */
bool rtrs_con_send_imm(struct rtrs_con *con, u32 imm)
{
	unsigned long flags;
	bool room;

	spin_lock_irqsave(&con->lock, flags);
	room = rtrs_sq_free(con);
	if (room) {
		rtrs_sq_stage_imm(con, imm);
		rtrs_sq_flush(con);
	}
	spin_unlock_irqrestore(&con->lock, flags);
	return room;
}
EXPORT_SYMBOL_GPL(rtrs_con_send_imm);

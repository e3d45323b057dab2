// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's reliable connections. Soft-RoCE rounds their queues up, and frees an entry
 * as soon as its work is done. A real adapter need grant no more than was asked for, and
 * frees an entry only when its completion, or a later one, has been polled.
 */
#include <linux/module.h>

#include "adapter.h"

#define ADAPTER_INLINE_IN_WQE	32
#define ADAPTER_INLINE_UNIT	16

union adapter_wr {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_reg_wr reg;
};

static unsigned int connections;
module_param(connections, uint, 0444);
MODULE_PARM_DESC(connections, "Counts the reliable connections that were created");
static DEFINE_SPINLOCK(adapter_count_lock);

static bool adapter_qp_is_modelled(struct ib_qp *qp)
{
	return to_adapter_qp(qp)->cap.max_send_wr;
}

static int adapter_create_rc_qp(struct adapter_qp *qp, struct ib_qp_init_attr *attr)
{
	struct ib_qp_cap cap = attr->cap;
	int err;

	if (adapter_has(ADAPTER_NO_KERNEL_RC))
		return -EINVAL;
	if (cap.max_inline_data > adapter_profile->max_inline &&
	    !adapter_has(ADAPTER_CLAMPS_INLINE))
		return -EINVAL;
	cap.max_inline_data = min(cap.max_inline_data, adapter_profile->max_inline);
	err = kfifo_alloc(&qp->signalled, max(cap.max_send_wr, 2U), GFP_KERNEL);
	if (err)
		return err;
	err = adapter_rxe_ops->create_qp(&qp->rxe.ibqp, attr, NULL);
	if (err) {
		kfifo_free(&qp->signalled);
		return err;
	}
	scoped_guard(spinlock, &adapter_count_lock)
		connections++;
	spin_lock_init(&qp->lock);
	qp->cap = cap;
	attr->cap = cap;
	WARN_ONCE(attr->send_cq != attr->recv_cq, "only one CQ for both queues is modelled");
	rcu_assign_pointer(to_adapter_cq(attr->send_cq)->user, qp);
	return 0;
}

static int adapter_create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr,
			     struct ib_udata *udata)
{
	adapter_command();
	/* The queues are counted by way of the CQ, so those that share one are not modelled. */
	if (udata || attr->qp_type != IB_QPT_RC || attr->send_cq->shared)
		return adapter_rxe_ops->create_qp(qp, attr, udata);
	return adapter_create_rc_qp(to_adapter_qp(qp), attr);
}

static int adapter_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	int err;

	adapter_command();
	err = adapter_rxe_ops->destroy_qp(ibqp, udata);
	if (err || !adapter_qp_is_modelled(ibqp))
		return err;
	RCU_INIT_POINTER(to_adapter_cq(ibqp->send_cq)->user, NULL);
	synchronize_rcu_expedited();
	kfifo_free(&to_adapter_qp(ibqp)->signalled);
	return 0;
}

static int adapter_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			     struct ib_udata *udata)
{
	struct adapter_qp *qp = to_adapter_qp(ibqp);
	int err;

	adapter_command();
	err = adapter_rxe_ops->modify_qp(ibqp, attr, mask, udata);
	if (err || !adapter_qp_is_modelled(ibqp) || !(mask & IB_QP_STATE))
		return err;
	if (attr->qp_state == IB_QPS_RTS)
		WRITE_ONCE(qp->was_ready, true);
	if (attr->qp_state == IB_QPS_ERR)
		WRITE_ONCE(qp->stopped, true);
	if (attr->qp_state == IB_QPS_ERR && adapter_has(ADAPTER_FLUSH_INTERRUPTS))
		adapter_cq_interrupt(to_adapter_cq(ibqp->send_cq));
	return 0;
}

void adapter_qp_polled(struct adapter_qp *qp, const struct ib_wc *wc)
{
	guard(spinlock_irqsave)(&qp->lock);
	qp->failed |= wc->status != IB_WC_SUCCESS;
	if (qp->failed)
		return;
	if (wc->opcode & IB_WC_RECV)
		qp->recvs--;
	else
		WARN_ONCE(!kfifo_get(&qp->signalled, &qp->sends_freed), "an unasked completion");
}

static u32 adapter_wr_length(const struct ib_send_wr *wr)
{
	u32 length = 0;
	int i;

	for (i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length;
}

/* Returns what a real adapter would have against @wr, or NULL. */
static const char *adapter_objection(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	if (!qp->failed && qp->sends_posted - qp->sends_freed >= qp->cap.max_send_wr)
		return "the send queue is full";
	if (wr->num_sge > qp->cap.max_send_sge)
		return "too many SGEs";
	if (wr->opcode == IB_WR_RDMA_READ && wr->num_sge > qp->rxe.ibqp.device->attrs.max_sge_rd)
		return "too many SGEs for a READ";
	if ((wr->send_flags & IB_SEND_INLINE) && adapter_wr_length(wr) > qp->cap.max_inline_data)
		return "too much inline data";
	if ((wr->send_flags & IB_SEND_INLINE) && adapter_has(ADAPTER_INLINE_IGNORED))
		return "DMA from the address of inline data";
	if (wr->opcode == IB_WR_LOCAL_INV && adapter_has(ADAPTER_NO_LOCAL_INV))
		return "there is no LOCAL_INV";
	return NULL;
}

static void adapter_copy_wr(union adapter_wr *copy, const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		copy->rdma = *rdma_wr(wr);
		break;
	case IB_WR_REG_MR:
		copy->reg = *reg_wr(wr);
		break;
	default:
		copy->wr = *wr;
	}
	copy->wr.next = NULL;
}

/* Changes @wr into what the driver would make of it. @sge and @data are room for that. */
static void adapter_apply_habits(struct ib_send_wr *wr, struct ib_sge *sge, u8 *data)
{
	u32 length = adapter_wr_length(wr);

	if (wr->opcode == IB_WR_RDMA_WRITE && !wr->num_sge && wr->sg_list &&
	    adapter_has(ADAPTER_WRITE_TAKES_SGE))
		wr->num_sge = 1;
	if (!(wr->send_flags & IB_SEND_INLINE))
		return;
	if (adapter_has(ADAPTER_INLINE_IS_LOST))
		wr->num_sge = 0;
	if (adapter_has(ADAPTER_INLINE_LOSES_TAIL) && wr->num_sge == 1 &&
	    length > ADAPTER_INLINE_IN_WQE) {
		memset(data, 0xff, length);
		memcpy(data, ib_virt_dma_to_ptr(wr->sg_list->addr),
		       round_down(length, ADAPTER_INLINE_UNIT));
		*sge = (struct ib_sge){ (uintptr_t)data, length };
		wr->sg_list = sge;
	}
}

static int adapter_post_one_send(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	const char *objection = adapter_objection(qp, wr);
	const struct ib_send_wr *bad;
	u8 data[RXE_MAX_INLINE_DATA];
	union adapter_wr copy;
	struct ib_sge sge;
	int err;

	lockdep_assert_held(&qp->lock);
	if (WARN_ONCE(objection, "%s", objection))
		return -EINVAL;
	adapter_copy_wr(&copy, wr);
	adapter_apply_habits(&copy.wr, &sge, data);
	err = adapter_rxe_ops->post_send(&qp->rxe.ibqp, &copy.wr, &bad);
	if (err)
		return err;
	qp->sends_posted++;
	if (wr->send_flags & IB_SEND_SIGNALED)
		kfifo_put(&qp->signalled, qp->sends_posted);
	return 0;
}

static int adapter_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			     const struct ib_send_wr **bad)
{
	struct adapter_qp *qp = to_adapter_qp(ibqp);
	int err = 0;

	if (!adapter_qp_is_modelled(ibqp))
		return adapter_rxe_ops->post_send(ibqp, wr, bad);
	guard(spinlock_irqsave)(&qp->lock);
	for (; wr && !err; wr = wr->next) {
		*bad = wr;
		err = adapter_post_one_send(qp, wr);
	}
	return err;
}

static int adapter_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *first,
			     const struct ib_recv_wr **bad)
{
	struct adapter_qp *qp = to_adapter_qp(ibqp);
	const struct ib_recv_wr *wr;

	if (!adapter_qp_is_modelled(ibqp))
		return adapter_rxe_ops->post_recv(ibqp, first, bad);
	guard(spinlock_irqsave)(&qp->lock);
	for (wr = first; wr; wr = wr->next)
		qp->recvs++;
	WARN_ONCE(!qp->failed && qp->recvs > qp->cap.max_recv_wr, "the receive queue is full");
	return adapter_rxe_ops->post_recv(ibqp, first, bad);
}

void adapter_wrap_qps(struct ib_device *dev)
{
	dev->ops.size_ib_qp = sizeof(struct adapter_qp);
	dev->ops.create_qp = adapter_create_qp;
	dev->ops.destroy_qp = adapter_destroy_qp;
	dev->ops.modify_qp = adapter_modify_qp;
	dev->ops.post_send = adapter_post_send;
	dev->ops.post_recv = adapter_post_recv;
}

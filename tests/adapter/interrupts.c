// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Completion queues. Each interrupts on the CPU of its vector, and holds no more
 * entries than were asked for. Soft-RoCE's own queue is never armed.
 */
#include <linux/module.h>

#include "adapter.h"

static int stalled_cpu = -1;
module_param(stalled_cpu, int, 0644);
MODULE_PARM_DESC(stalled_cpu, "A CPU that takes no interrupts of reliable connections");

static void adapter_cq_handle_irq(void *data)
{
	struct ib_cq *cq = data;

	cq->comp_handler(cq, cq->cq_context);
}

/* An offline CPU's interrupts go to another. */
void adapter_cq_interrupt(struct adapter_cq *cq)
{
	guard(spinlock_irqsave)(&cq->irq_lock);
	if (smp_call_function_single_async(cq->cpu, &cq->irq) == -ENXIO)
		adapter_cq_handle_irq(&cq->rxe.ibcq);
}

static void adapter_cq_interrupt_if_armed(struct adapter_cq *cq)
{
	if (cq->cpu == READ_ONCE(stalled_cpu) && rcu_access_pointer(cq->user))
		return;
	if (atomic_xchg(&cq->armed, false))
		adapter_cq_interrupt(cq);
}

/* Whoever ran on this CPU between the two steps would be interrupted again and again. */
static int adapter_cq_add(struct adapter_cq *cq, struct rxe_cqe *cqe, int solicited)
{
	guard(irqsave)();
	WARN_ONCE(atomic_inc_return(&cq->entries) > cq->size, "a CQ of %u has overrun", cq->size);
	return rxe_cq_post(&cq->rxe, cqe, solicited);
}

int adapter_cq_post(struct rxe_cq *rxe, struct rxe_cqe *cqe, int solicited)
{
	struct adapter_cq *cq = to_adapter_cq(&rxe->ibcq);
	struct adapter_qp *user;
	int err;

	guard(rcu)();
	user = rcu_dereference(cq->user);
	if (user && !READ_ONCE(user->was_ready) && adapter_has(ADAPTER_FLUSH_NEEDS_RTS))
		return 0;
	err = adapter_cq_add(cq, cqe, solicited);
	if (user && READ_ONCE(user->stopped) && adapter_has(ADAPTER_FLUSH_IS_SILENT))
		return err;
	adapter_cq_interrupt_if_armed(cq);
	return err;
}

static int adapter_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct adapter_cq *cq = to_adapter_cq(ibcq);

	/* An adapter is armed with the consumer's index, and interrupts at once if it is ahead. */
	atomic_xchg(&cq->armed, true);
	if (atomic_read(&cq->entries))
		adapter_cq_interrupt_if_armed(cq);
	return 0;
}

static int adapter_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc)
{
	struct adapter_cq *cq = to_adapter_cq(ibcq);
	struct adapter_qp *user;
	int i, nr;

	nr = adapter_rxe_ops->poll_cq(ibcq, max, wc);
	atomic_sub(nr, &cq->entries);
	guard(rcu)();
	user = rcu_dereference(cq->user);
	for (i = 0; user && i < nr; i++)
		if (wc[i].qp == &user->rxe.ibqp)
			adapter_qp_polled(user, &wc[i]);
	return nr;
}

static int adapter_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			     struct uverbs_attr_bundle *bundle)
{
	unsigned int shift = adapter_has(ADAPTER_VECTORS_DIFFER) ? ibcq->device->index : 0;
	struct adapter_cq *cq = to_adapter_cq(ibcq);

	adapter_command();
	if (WARN_ONCE(attr->comp_vector >= ibcq->device->num_comp_vectors, "no such vector"))
		return -EINVAL;
	cq->size = attr->cqe;
	cq->cpu = (attr->comp_vector + shift) % nr_cpu_ids;
	spin_lock_init(&cq->irq_lock);
	INIT_CSD(&cq->irq, adapter_cq_handle_irq, ibcq);
	return adapter_rxe_ops->create_cq(ibcq, attr, bundle);
}

/* The moderation costs a command, and has no effect. */
static int adapter_modify_cq(struct ib_cq *cq, u16 count, u16 period_us)
{
	adapter_command();
	return 0;
}

static void adapter_nothing(void *data)
{
}

static int adapter_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	adapter_command();
	/* A CPU takes its calls in order, so this waits for an interrupt that is on its way. */
	smp_call_function_single(to_adapter_cq(ibcq)->cpu, adapter_nothing, NULL, true);
	return adapter_rxe_ops->destroy_cq(ibcq, udata);
}

void adapter_wrap_cqs(struct ib_device *dev)
{
	dev->ops.size_ib_cq = sizeof(struct adapter_cq);
	dev->ops.create_cq = adapter_create_cq;
	dev->ops.destroy_cq = adapter_destroy_cq;
	dev->ops.modify_cq = adapter_modify_cq;
	dev->ops.poll_cq = adapter_poll_cq;
	dev->ops.req_notify_cq = adapter_req_notify_cq;
}

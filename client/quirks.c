// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The one place where the client reaches into another subsystem's state.
 *
 * For a completion queue of type IB_POLL_SOFTIRQ, the RDMA core's softirq first
 * marks the queue idle and then rearms it. ib_free_cq() waits only for the mark,
 * so it can free the queue while the softirq is about to rearm it. The fault is
 * in the RDMA core and affects every device. A link that is refused frees its
 * queue right after the last completion, which makes the race likely enough to hit.
 *
 * The RDMA core has no call that waits for the end of that softirq. So the client
 * parks the queue, which keeps new runs from starting, lets an RCU grace period
 * see out the last run, and only then frees the queue. The parking can go when
 * ib_free_cq() waits for the softirq.
 */
#include <rdma/ib_verbs.h>

#include "quirks.h"

/* Returns whether an interrupt of @cq has been taken, and its softirq has not finished. */
bool rtrs_clt_quirk_cq_is_pending(const struct ib_cq *cq)
{
	return cq->poll_ctx == IB_POLL_SOFTIRQ && test_bit(IRQ_POLL_F_SCHED, &cq->iop.state);
}

/* No completion handler of @cq starts afterwards. */
void rtrs_clt_quirk_park_cq(struct ib_cq *cq)
{
	if (cq->poll_ctx != IB_POLL_SOFTIRQ)
		return;
	irq_poll_disable(&cq->iop);
	/* With this bit the queue ignores a late interrupt even after irq_poll_enable(). */
	set_bit(IRQ_POLL_F_DISABLE, &cq->iop.state);
}

/* A grace period has passed since @cq was parked, and its queue pair is gone. */
void rtrs_clt_quirk_free_parked_cq(struct ib_cq *cq)
{
	/* ib_free_cq() disables polling itself, which never ends if it is disabled already. */
	if (cq->poll_ctx == IB_POLL_SOFTIRQ)
		irq_poll_enable(&cq->iop);
	ib_free_cq(cq);
}

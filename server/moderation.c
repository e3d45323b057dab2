// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Adaptive interrupt moderation for the server's completion queues. The RDMA core has it
 * only for the queues that it polls itself, so this file feeds the same algorithm. It
 * follows the same switch too, which is "rdma dev set DEVICE adaptive-moderation".
 */
#include <rdma/ib_verbs.h>

#include "moderation.h"

/* Level 0 interrupts for each completion, and the top level for 32 or after 32 us. */
static void rtrs_srv_moderation_apply(struct work_struct *work)
{
	struct dim *dim = container_of(work, struct dim, work);
	u16 limit = BIT(DIV_ROUND_UP(dim->profile_ix * 5, RDMA_DIM_PARAMS_NUM_PROFILES - 1));

	rdma_set_cq_moderation(dim->priv, limit, limit);
	WRITE_ONCE(dim->state, DIM_START_MEASURE);
}

/* Returns NULL if @cq goes without moderation, which it may also do for want of memory. */
struct dim *rtrs_srv_moderation_create(struct ib_cq *cq)
{
	struct dim *dim;

	if (!cq->device->use_cq_dim || !cq->device->ops.modify_cq)
		return NULL;
	dim = kzalloc_obj(*dim, GFP_KERNEL | __GFP_NOWARN);
	if (!dim)
		return NULL;
	dim->priv = cq;
	dim->tune_state = DIM_GOING_RIGHT;
	INIT_WORK(&dim->work, rtrs_srv_moderation_apply);
	return dim;
}

/* The poller has stopped, and the completion queue is still there. */
void rtrs_srv_moderation_destroy(struct dim *dim)
{
	if (!dim)
		return;
	cancel_work_sync(&dim->work);
	kfree(dim);
}

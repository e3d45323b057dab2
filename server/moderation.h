/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_SRV_MODERATION_H
#define RTRS_SRV_MODERATION_H

#include <linux/dim.h>

struct ib_cq;

struct dim *rtrs_srv_moderation_create(struct ib_cq *cq);
void rtrs_srv_moderation_destroy(struct dim *dim);

/* One run of a poller has found so many @completions. */
static inline void rtrs_srv_moderation_sample(struct dim *dim, u32 completions)
{
	if (dim)
		rdma_dim(dim, completions);
}

#endif /* RTRS_SRV_MODERATION_H */

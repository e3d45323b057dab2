/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RDMA devices, and the one stretch of memory that is registered with them. */
#ifndef PEER_MEMORY_H
#define PEER_MEMORY_H

#include <infiniband/verbs.h>

#include "wire.h"

struct device {
	struct ibv_context *verbs;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_comp_channel *channel;
	struct device *next;
};

extern struct device *devices;

struct device *device_get(struct ibv_context *verbs);
u8 *dma_alloc(size_t size);
void dma_free(u8 *buffer);
void dma_free_all(void);

#endif

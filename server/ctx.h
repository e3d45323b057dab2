/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A server: one consumer on one port. rtrs-srv.c creates and frees it.
 */
#ifndef RTRS_SRV_CTX_H
#define RTRS_SRV_CTX_H

#include "rtrs.h"
#include "buffers.h"
#include "listen.h"

struct rtrs_srv_sysfs;

struct rtrs_srv_ctx {
	struct rtrs_srv_ops ops;
	/* The files that its sessions and paths show. */
	const struct rtrs_srv_sysfs *sysfs;
	/* The largest request of the extended protocol. */
	u32 max_io_size;
	/* Tells it from other servers, or is 0. */
	u64 server_id;
	struct rtrs_srv_pool pool;
	/* The links that still hold resources; rtrs_srv_close() waits for them. */
	atomic_t nr_links;

	struct rtrs_srv_listeners listeners;
	u16 port;
	/* The local addresses that it serves. If there are none, it serves all. */
	size_t addr_cnt;
	struct sockaddr_storage addrs[];
};

#endif /* RTRS_SRV_CTX_H */

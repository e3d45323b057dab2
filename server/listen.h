/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A server's listeners.
 */
#ifndef RTRS_SRV_LISTEN_H
#define RTRS_SRV_LISTEN_H

struct rdma_cm_id;
struct rtrs_srv_ctx;

struct rtrs_srv_listeners {
	/* For IPv4 and IPv6 addresses. */
	struct rdma_cm_id *ip;
	/* For GIDs. */
	struct rdma_cm_id *ib;
};

int rtrs_srv_listen(struct rtrs_srv_ctx *ctx);
void rtrs_srv_unlisten(struct rtrs_srv_ctx *ctx);

#endif /* RTRS_SRV_LISTEN_H */

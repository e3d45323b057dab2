/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_CON_H
#define RTRS_CLT_CON_H

#include "core/conn.h"
#include "core/wire.h"
#include "liveness.h"
#include "policy.h"
#include "queues.h"
#include "recv.h"
#include "request.h"

struct rtrs_clt_link;

/* The path's worker and the CM handler take turns in moving a connection through these. */
enum rtrs_clt_con_stage {
	RTRS_CON_RESOLVING,
	RTRS_CON_ROUTED,
	RTRS_CON_ASKED,
	RTRS_CON_ACCEPTED,
};

/**
 * struct rtrs_clt_con - a connection of a client's link
 * @base: its queue pair and send queue
 * @link: its link
 * @cpu: the CPU near which its memory and its interrupt are placed
 * @reqs: its requests (request.c)
 * @latency: how long they take (policy.h)
 * @recvs: its receives (recv.c)
 * @liveness: for how long it has been silent (liveness.c)
 * @stage: how far it is connected
 * @accept: the server's accept, valid from RTRS_CON_ACCEPTED on
 */
struct rtrs_clt_con {
	struct rtrs_con base;
	struct rtrs_clt_link *link;
	int cpu;

	struct rtrs_clt_reqs reqs;
	struct rtrs_latency latency;
	struct rtrs_clt_recvs recvs;
	struct rtrs_clt_con_liveness liveness;

	enum rtrs_clt_con_stage stage;
	struct rtrs_conn_rsp accept;
};

struct rtrs_clt_con *rtrs_clt_con_alloc(struct rtrs_clt_link *link, u16 cid,
					const struct rtrs_con_ops *ops);
int rtrs_clt_con_resolve_addr(struct rtrs_clt_con *con, rdma_cm_event_handler handler);
int rtrs_clt_con_resolve_route(struct rtrs_clt_con *con);
void rtrs_clt_con_routed(struct rtrs_clt_con *con);
int rtrs_clt_con_connect(struct rtrs_clt_con *con, const struct rtrs_conn_req *req);
void rtrs_clt_con_accepted(struct rtrs_clt_con *con, const struct rdma_conn_param *param);
enum rtrs_clt_con_stage rtrs_clt_con_stage(const struct rtrs_clt_con *con);
void rtrs_clt_con_park(struct rtrs_clt_con *con);
void rtrs_clt_con_destroy_queues(struct rtrs_clt_con *con);
void rtrs_clt_con_free(struct rtrs_clt_con *con);

static inline struct rtrs_clt_con *to_clt_con(struct rtrs_con *con)
{
	return container_of(con, struct rtrs_clt_con, base);
}

static inline bool rtrs_clt_con_is_service(const struct rtrs_clt_con *con)
{
	return con->base.cid == RTRS_CLT_SERVICE_CID;
}

#endif /* RTRS_CLT_CON_H */

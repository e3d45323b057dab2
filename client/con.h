/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_CON_H
#define RTRS_CLT_CON_H

#include "core/conn.h"
#include "core/wire.h"
#include "liveness.h"
#include "mapper.h"
#include "policy.h"
#include "pool.h"
#include "queues.h"
#include "recv.h"
#include "request.h"
#include "rtrs-pri.h"

struct rtrs_clt_link;

/* The path's worker and the CM handler take turns in moving a connection through these. */
enum rtrs_clt_con_stage {
	RTRS_CON_RESOLVING,
	RTRS_CON_ROUTED,
	RTRS_CON_ASKED,
	RTRS_CON_ACCEPTED,
};

/* Only a connection of a link that is up can be other than sound; see replace.c. */
enum rtrs_clt_con_health {
	RTRS_CON_SOUND,
	/* It has failed, and the path's worker is going to replace it. */
	RTRS_CON_FAILED,
	/* These three are the steps of a connection that replaces another. */
	RTRS_CON_JOINING,
	RTRS_CON_ECHOING,
	RTRS_CON_ECHOED,
};

/**
 * struct rtrs_clt_renewal - how a connection came to replace another
 * @generation: how many the link has had in this place before
 * @short_lives: how many of those, in a row, have failed soon
 * @since: when its present or last step began, in jiffies
 * @cause: why the one before it has failed
 * @echo: the buffer of its echo
 */
struct rtrs_clt_renewal {
	u32 generation;
	u32 short_lives;
	unsigned long since;
	struct rtrs_reason cause;
	struct rtrs_clt_buffer *echo;
};

/**
 * struct rtrs_clt_con - a connection of a client's link
 * @base: its queue pair and send queue
 * @link: its link
 * @cpu: the CPU near which its memory and its interrupt are placed
 * @health: whether it carries requests; it changes under the link's failure lock
 * @reqs: its requests (request.c)
 * @latency: how long they take (policy.h)
 * @recvs: its receives (recv.c)
 * @pool: its buffers and memory regions (pool.c)
 * @liveness: for how long it has been silent (liveness.c)
 * @mapper: its requests that wait for their memory regions (mapper.c)
 * @stage: how far it is connected
 * @accept: the server's accept, valid from RTRS_CON_ACCEPTED on
 * @failure: why it is RTRS_CON_FAILED
 * @renewal: all zeroes, unless it replaces another (replace.c)
 * @drained: rtrs_clt_con_drain() is done
 * @entry: on a list of the link's, while it is drained or once it is replaced itself
 */
struct rtrs_clt_con {
	struct rtrs_con base;
	struct rtrs_clt_link *link;
	int cpu;
	enum rtrs_clt_con_health health;

	struct rtrs_clt_reqs reqs;
	struct rtrs_latency latency;
	struct rtrs_clt_recvs recvs;
	struct rtrs_clt_pool pool;
	struct rtrs_clt_con_liveness liveness;

	struct rtrs_clt_mapper mapper;
	enum rtrs_clt_con_stage stage;
	struct rtrs_conn_rsp accept;
	struct rtrs_reason failure;
	struct rtrs_clt_renewal renewal;
	bool drained;
	struct list_head entry;
};

struct rtrs_clt_con *rtrs_clt_con_alloc(struct rtrs_clt_link *link, u16 cid,
					const struct rtrs_con_ops *ops);
int rtrs_clt_con_resolve_addr(struct rtrs_clt_con *con, rdma_cm_event_handler handler);
int rtrs_clt_con_resolve_route(struct rtrs_clt_con *con);
void rtrs_clt_con_routed(struct rtrs_clt_con *con);
int rtrs_clt_con_connect(struct rtrs_clt_con *con, const struct rtrs_conn_req *req);
void rtrs_clt_con_drain(struct rtrs_clt_con *con);
void rtrs_clt_con_accepted(struct rtrs_clt_con *con, const struct rdma_conn_param *param);
enum rtrs_clt_con_stage rtrs_clt_con_stage(const struct rtrs_clt_con *con);
void rtrs_clt_con_park(struct rtrs_clt_con *con);
void rtrs_clt_con_destroy_queues(struct rtrs_clt_con *con);
void rtrs_clt_con_free(struct rtrs_clt_con *con);

static inline struct rtrs_clt_con *to_clt_con(struct rtrs_con *con)
{
	return container_of(con, struct rtrs_clt_con, base);
}

static inline enum rtrs_clt_con_health rtrs_clt_con_health(const struct rtrs_clt_con *con)
{
	/* This pairs with the release in rtrs_clt_con_move_health(), for @con->failure. */
	return smp_load_acquire(&con->health);
}

static inline bool rtrs_clt_con_is_service(const struct rtrs_clt_con *con)
{
	return con->base.cid == RTRS_CLT_SERVICE_CID;
}

#endif /* RTRS_CLT_CON_H */

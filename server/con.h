/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A connection on the server, and the set of them that a link has.
 */
#ifndef RTRS_SRV_CON_H
#define RTRS_SRV_CON_H

#include "core/conn.h"
#include "core/wire.h"
#include "buffers.h"
#include "poller.h"
#include "proto.h"
#include "proto-ext.h"
#include "proto-legacy.h"
#include "request.h"
#include "stall.h"

/* How far a connection is in ending by itself; see con-end.c. */
struct rtrs_srv_con_end {
	/* It is cut, for @reason, while its link may go on. The events' lock guards both. */
	bool lost;
	struct rtrs_reason reason;
	/* Another connection has its number. rtrs_srv_mutex guards this. */
	bool replaced;
	/* The link's worker has queued @work, or left it to the link's, at the time @since. */
	bool stopping;
	bool with_link;
	unsigned long since;
	struct work_struct work;
	/* All its references are those of requests. */
	bool idle;
};

struct rtrs_srv_con {
	struct rtrs_con base;
	struct rtrs_srv_link *link;
	const struct rtrs_srv_proto *proto;
	/* One for each request that the consumer has, and one until it has stopped. */
	atomic_t refs;
	struct rtrs_srv_con_end end;

	/* Each of these parts belongs to the file that is named beside it. */
	struct rtrs_srv_queues queues;			/* request.c */
	struct rtrs_srv_cache cache;			/* buffers.c */
	union {
		struct rtrs_srv_window window;		/* proto-ext.c */
		struct rtrs_srv_empty_recvs recvs;	/* proto-legacy.c */
	};
	struct rtrs_srv_poller poller;			/* poller.c */
	struct rtrs_srv_stall stall;			/* stall.c */
	struct dim *dim;				/* moderation.c */

	/* Its place in one of the lists of struct rtrs_srv_cons. */
	struct list_head entry;
	/* The RDMA READs that the server may have outstanding on it. */
	u8 initiator_depth;
	bool accepted;
	/* The bytes that its queues have been charged. */
	size_t charge;
	/* How many connections have had its number before, and why the last one ended. */
	u32 generation;
	struct rtrs_reason cause;
	struct rcu_head rcu;
};

/* The connections of a link. */
struct rtrs_srv_cons {
	/* How many the client has said that the link is going to have. */
	u16 nr;
	/* Connection 0, which carries the handshake, heartbeats and fences. */
	struct rtrs_srv_con *service;
	/* The connections that still have references, plus one until the link is stopped. */
	atomic_t nr_busy;

	/* rtrs_srv_mutex guards these three. */

	/* The numbers that connect requests have taken. */
	DECLARE_BITMAP(cids, RTRS_MAX_CONS);
	/* The connections that the link's worker has not seen yet. */
	struct list_head joiners;
	/* All the connections that the link started with have been accepted. */
	bool complete;

	/* The link's worker changes the rest. It changes @list under the mutex, and for RCU. */
	struct list_head list;
	u32 nr_accepted;
	struct ib_pd *pd;
	/* Stops the connections that had no request when the link ended. */
	struct work_struct stop_work;
	/* The bytes that the session's identity has been charged for the queues. */
	size_t identity_charge;
};

struct rtrs_srv_con *rtrs_srv_con_alloc(u8 initiator_depth, u32 generation);
void rtrs_srv_con_attach(struct rtrs_srv_con *con, struct rtrs_srv_link *link,
			 struct rdma_cm_id *cm_id, u16 cid, const struct rtrs_con_ops *ops);
int rtrs_srv_con_size_queues(struct rtrs_srv_con *con);
int rtrs_srv_con_charge_queues(struct rtrs_srv_con *con);
int rtrs_srv_con_create_queues(struct rtrs_srv_con *con);
int rtrs_srv_con_accept(struct rtrs_srv_con *con, const struct rtrs_conn_rsp *rsp);
void rtrs_srv_con_reject(struct rdma_cm_id *cm_id, int err);
void rtrs_srv_con_lose(struct rtrs_srv_con *con, const struct rtrs_reason *reason);
void rtrs_srv_con_drained(struct rtrs_srv_link *link);
void rtrs_srv_con_destroy_queues(struct rtrs_srv_con *con);
void rtrs_srv_con_unlist(struct rtrs_srv_con *con);
void rtrs_srv_con_free(struct rtrs_srv_con *con);

void rtrs_srv_cons_init(struct rtrs_srv_cons *cons, u16 nr);
struct rtrs_srv_con *rtrs_srv_cons_next_joiner(struct rtrs_srv_cons *cons);
int rtrs_srv_cons_charge_identity(struct rtrs_srv_link *link);
void rtrs_srv_cons_complete(struct rtrs_srv_cons *cons);
unsigned int rtrs_srv_cons_inflight(struct rtrs_srv_cons *cons);
struct rtrs_srv_con *rtrs_srv_cons_find(struct rtrs_srv_cons *cons, u16 cid);
void rtrs_srv_cons_free(struct rtrs_srv_cons *cons);

static inline struct rtrs_srv_con *to_srv_con(struct rtrs_con *con)
{
	return container_of(con, struct rtrs_srv_con, base);
}

static inline bool rtrs_srv_con_is_service(const struct rtrs_srv_con *con)
{
	return !con->base.cid;
}

/* Others than the link's worker may use the queues only if this is true. */
static inline bool rtrs_srv_con_is_accepted(const struct rtrs_srv_con *con)
{
	/* This pairs with the release in rtrs_srv_con_accept(). */
	return smp_load_acquire(&con->accepted);
}

/*
 * Comes between marking a connection or a link as ending, and telling the client so. A
 * poller takes the slot first, and tests those marks afterwards. So either it sees the
 * mark and drops its request, or the client's next copy finds the slot taken.
 */
static inline void rtrs_srv_cut_barrier(void)
{
	/* This pairs with the cmpxchg() in rtrs_srv_sess_take_slot(). */
	smp_mb();
}

static inline bool rtrs_srv_con_is_lost(const struct rtrs_srv_con *con)
{
	/* This pairs with the release in rtrs_srv_con_lose(), for the reason. */
	return smp_load_acquire(&con->end.lost);
}

/* Takes a reference for a request, unless the last one has been put. */
static inline bool rtrs_srv_con_tryget(struct rtrs_srv_con *con)
{
	return atomic_inc_not_zero(&con->refs);
}

/* One reference is that of the connection itself, until it has stopped. */
static inline bool rtrs_srv_con_has_several_running(const struct rtrs_srv_con *con)
{
	return atomic_read(&con->refs) > 2;
}

/* After the last put, the connection may be freed at any moment. */
static inline void rtrs_srv_con_put(struct rtrs_srv_con *con)
{
	struct rtrs_srv_link *link = con->link;

	if (atomic_dec_and_test(&con->refs))
		rtrs_srv_con_drained(link);
}

#endif /* RTRS_SRV_CON_H */

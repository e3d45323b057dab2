/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A connection: one reliable queue pair and the state of its queues.
 */
#ifndef RTRS_CORE_CONN_H
#define RTRS_CORE_CONN_H

#include <linux/completion.h>
#include <linux/spinlock.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#include "sizing.h"

/* 0.64 ms: a shortage of receives is brief, and the default is 655 ms. */
#define RTRS_MIN_RNR_TIMER	12
#define RTRS_RNR_RETRY_FOREVER	7

struct rtrs_con;
struct rtrs_path;
struct rtrs_reason;
struct rtrs_wr;

/**
 * struct rtrs_con_ops - how a connection reports to its owner
 * @fail: the connection is lost. Any context, perhaps with its lock held.
 * @retired: sends have completed. Called from the completion handler, unlocked.
 */
struct rtrs_con_ops {
	void (*fail)(struct rtrs_con *con, const struct rtrs_reason *reason);
	void (*retired)(struct rtrs_con *con);
};

/*
 * Sends are numbered in the order of staging. They complete in that order, so
 * a signalled completion retires every send up to its own number, and whatever
 * must outlive a send only has to remember the number.
 */
struct rtrs_con {
	/* Guards the members down to @staged, and the owner's queues. */
	spinlock_t lock;
	/* Posts are dropped; whoever waits for them is served by the teardown. */
	bool broken;
	/* The teardown has begun: no new work may be attached. */
	bool stopped;
	u32 sq_queued;
	u32 sq_signalled;
	u32 sq_retired;
	/* The latest RDMA READ */
	u32 sq_read;
	/* While @fencing, no RDMA READ may be staged; that ends with @sq_fence. */
	u32 sq_fence;
	bool fencing;
	u32 marks_in;
	u32 marks_out;
	u32 *marks;
	struct ib_recv_wr *recv_head;
	struct ib_recv_wr **recv_tail;
	u32 nr_staged;
	struct rtrs_wr *staged;

	/* Successful completions, and the receives among them. */
	u32 activity;
	u32 received;

	const struct rtrs_con_ops *ops;
	struct rtrs_path *path;
	struct rdma_cm_id *cm_id;
	struct ib_device *dev;
	struct ib_qp *qp;
	struct ib_cq *cq;
	struct rtrs_con_size size;
	u32 max_inline;
	u32 lkey;
	u16 cid;
	bool polled;
	/* Keeps the pollers of a polled connection apart; only ever tried. */
	spinlock_t poll_lock;
	struct ib_cqe send_cqe;
	struct ib_cqe drain_cqe;
	bool markers_posted;
	struct completion marker_done;
};

void rtrs_con_init(struct rtrs_con *con, const struct rtrs_con_ops *ops,
		   struct rtrs_path *path, u16 cid);
int rtrs_con_create_qp(struct rtrs_con *con, struct ib_pd *pd);
void rtrs_con_destroy_qp(struct rtrs_con *con);
void rtrs_con_stop(struct rtrs_con *con);
void rtrs_con_drain(struct rtrs_con *con);
int rtrs_con_poll(struct rtrs_con *con);
void rtrs_con_fail(struct rtrs_con *con, int err, const char *what,
		   const char *detail);
void rtrs_con_cm_lost(struct rtrs_con *con, const struct rdma_cm_event *ev);
void rtrs_con_async_event(struct ib_event *event, void *context);
bool rtrs_wc_ok(struct rtrs_con *con, const struct ib_wc *wc);

/* A peer has broken the protocol. */
static inline void rtrs_con_violation(struct rtrs_con *con, const char *detail)
{
	rtrs_con_fail(con, -EPROTO, "protocol violation", detail);
}

#endif /* RTRS_CORE_CONN_H */

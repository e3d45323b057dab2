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

#include "error.h"
#include "fault.h"
#include "sizing.h"

/*
 * A sender that finds no receive posted retries after this time, which encodes
 * 0.64 ms. Such a shortage is brief, and the default would be 655 ms.
 */
#define RTRS_MIN_RNR_TIMER	12
#define RTRS_RNR_RETRY_FOREVER	7

struct rtrs_con;
struct rtrs_path;
struct rtrs_reason;
struct rtrs_wr;

/**
 * struct rtrs_con_ops - how a connection reports to its owner
 * @fail: the connection is lost, or its whole link. This is called in any context,
 *	possibly with the connection's lock held, and possibly more than once.
 * @retired: sends have completed, which has made room in the send queue. The
 *	completion handler calls this without the connection's lock.
 */
struct rtrs_con_ops {
	void (*fail)(struct rtrs_con *con, const struct rtrs_reason *reason);
	void (*retired)(struct rtrs_con *con);
};

/**
 * struct rtrs_con - one queue pair, embedded in the client's or server's own
 * @lock: guards the members down to @staged, and the owner's queues
 * @broken: nothing is posted, because the queue pair has failed or is not there
 *	yet. The teardown completes the requests that wait for a dropped work request.
 * @stopped: the teardown has begun, so the owner may attach no new request
 * @sq_queued: the number of the latest send that was staged; see sendq.c
 * @sq_signalled: the number of the latest send that asked for a completion
 * @sq_retired: the number of the latest send that is known to have completed
 * @sq_read: the number of the latest RDMA READ
 * @sq_barrier: the send whose retirement ends the read barrier
 * @read_barrier: a read barrier is outstanding; see rtrs_sq_may_read()
 * @marks_in: how many numbers have been put into @marks
 * @marks_out: how many have been taken out
 * @marks: a ring with the numbers of the signalled sends that are outstanding
 * @recv_head: the chain of staged receives
 * @recv_tail: where the next staged receive is linked in
 * @nr_staged: how many elements of @staged are in use
 * @staged: the sends that the next rtrs_sq_flush() posts
 * @activity: counts successful completions, which show that the peer's adapter
 *	can be reached
 * @received: counts the receives among them, which show that its software runs
 * @ops: the owner's callbacks
 * @path: the path whose statistics count this connection's events
 * @cm_id: the connection manager's id, which the owner creates and destroys
 * @dev: the RDMA device
 * @qp: the queue pair, or NULL while there is none
 * @cq: the completion queue of both queues, which the owner creates and destroys
 * @size: the sizes of the queues
 * @max_inline: the longest message that the device takes by value
 * @lkey: the protection domain's lkey for DMA addresses
 * @quirks: the workarounds that the device needs, a set of &enum rtrs_quirk
 * @peer_quirks: those that the peer's device needs
 * @cid: the connection's number in its link; 0 is the service connection
 * @polled: @cq raises no interrupt, and is served by rtrs_con_poll()
 * @poll_lock: admits one poller at a time; the others do not wait for it
 * @send_cqe: the completion handler of every send
 * @drain_cqe: the completion handler of the two drain markers, which are the
 *	last work requests of the send queue and of the receive queue
 * @connected: the owner has seen the queue pair become ready to send
 * @stopped_at: when rtrs_con_stop() was called, in jiffies
 * @markers_posted: both drain markers were posted
 * @marker_done: completed once for each drain marker
 */
struct rtrs_con {
	spinlock_t lock;	/* Taken with interrupts off. */
	bool broken;
	bool stopped;
	u32 sq_queued;
	u32 sq_signalled;
	u32 sq_retired;
	u32 sq_read;
	u32 sq_barrier;
	bool read_barrier;
	u32 marks_in;
	u32 marks_out;
	u32 *marks;
	struct ib_recv_wr *recv_head;
	struct ib_recv_wr **recv_tail;
	u32 nr_staged;
	struct rtrs_wr *staged;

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
	u32 quirks;
	u32 peer_quirks;
	u16 cid;
	bool polled;
	spinlock_t poll_lock;	/* Taken outside @lock. */
	struct ib_cqe send_cqe;
	struct ib_cqe drain_cqe;
	bool connected;
	unsigned long stopped_at;
	bool markers_posted;
	struct completion marker_done;
};

void rtrs_con_init(struct rtrs_con *con, const struct rtrs_con_ops *ops,
		   struct rtrs_path *path, u16 cid);
int rtrs_con_create_qp(struct rtrs_con *con, struct ib_pd *pd);
void rtrs_con_destroy_qp(struct rtrs_con *con);
void rtrs_con_close(struct rtrs_con *con);
void rtrs_con_interrupt(struct rtrs_con *con);
void rtrs_con_stop(struct rtrs_con *con);
void rtrs_con_drain(struct rtrs_con *con);
int rtrs_con_poll(struct rtrs_con *con);

/*
 * Counts a completion, and fails the connection if it reports an error. Every
 * completion handler calls this first, and must not use @wc if it returns
 * false.
 */
static inline bool rtrs_wc_ok(struct rtrs_con *con, const struct ib_wc *wc)
{
	enum ib_wc_status status = wc->status;

	if (rtrs_should_fail(RTRS_FAULT_COMPLETION))
		status = IB_WC_GENERAL_ERR;
	if (unlikely(status != IB_WC_SUCCESS)) {
		rtrs_wc_failed(con, status);
		return false;
	}
	WRITE_ONCE(con->activity, con->activity + 1);
	if (wc->opcode & IB_WC_RECV)
		WRITE_ONCE(con->received, con->received + 1);
	return true;
}

#endif /* RTRS_CORE_CONN_H */

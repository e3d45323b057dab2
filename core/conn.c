// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The life of a connection's queue pair, from its creation to its drain.
 *
 * The owner ends a connection in this order: rtrs_con_stop(), rtrs_con_drain(),
 * rtrs_con_destroy_qp(), the completion queue, and the CM id. The id comes last
 * because it keeps the device from going away.
 */
#include <linux/export.h>
#include <linux/slab.h>

#include "rtrs-pri.h"
#include "conn.h"
#include "sendq.h"

#define RTRS_POLL_BUDGET	64
#define RTRS_DRAIN_TIMEOUT	(30 * HZ)
/* This is for a queue pair that probably flushes nothing, but may just have connected. */
#define RTRS_DRAIN_BRIEF	(HZ / 4)
/*
 * The pause between two looks for a marker doubles from the first of these to the second.
 * Hundreds of links can drain at once, and their workers would otherwise starve the driver's.
 */
#define RTRS_DRAIN_POLL		DIV_ROUND_UP(HZ, 100)
#define RTRS_DRAIN_POLL_MAX	HZ

static void rtrs_marker_done(struct ib_cq *cq, struct ib_wc *wc)
{
	complete(&container_of(wc->wr_cqe, struct rtrs_con, drain_cqe)->marker_done);
}

void rtrs_con_init(struct rtrs_con *con, const struct rtrs_con_ops *ops,
		   struct rtrs_path *path, u16 cid)
{
	spin_lock_init(&con->lock);
	spin_lock_init(&con->poll_lock);
	init_completion(&con->marker_done);
	con->recv_tail = &con->recv_head;
	con->send_cqe.done = rtrs_sq_done;
	con->drain_cqe.done = rtrs_marker_done;
	con->ops = ops;
	con->path = path;
	con->cid = cid;
}
EXPORT_SYMBOL_GPL(rtrs_con_init);

static int rtrs_con_try_qp(struct rtrs_con *con, struct ib_pd *pd, u32 max_inline)
{
	struct ib_qp_init_attr attr = {
		.event_handler = rtrs_con_async_event,
		.qp_context = con,
		.send_cq = con->cq,
		.recv_cq = con->cq,
		.cap.max_send_wr = con->size.sq + 1,
		.cap.max_recv_wr = con->size.rq + 1,
		.cap.max_send_sge = con->size.sge,
		.cap.max_recv_sge = 1 + con->size.recv_tails,
		.cap.max_inline_data = max_inline,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	int err = rdma_create_qp(con->cm_id, pd, &attr);

	if (err)
		return err;
	con->qp = con->cm_id->qp;
	con->max_inline = min(attr.cap.max_inline_data, max_inline);
	return 0;
}

/*
 * Creates the queue pair. The caller has set @con->cm_id, @con->size and
 * @con->cq, and must call rtrs_con_destroy_qp() even if this fails.
 */
int rtrs_con_create_qp(struct rtrs_con *con, struct ib_pd *pd)
{
	int node = ibdev_to_node(pd->device);

	con->dev = pd->device;
	con->quirks = rtrs_device_quirks(con->dev);
	con->lkey = pd->local_dma_lkey;
	con->marks = kcalloc_node(roundup_pow_of_two(con->size.sq),
				  sizeof(*con->marks), GFP_KERNEL, node);
	con->staged = kcalloc_node(RTRS_SQ_BATCH, sizeof(*con->staged),
				   GFP_KERNEL, node);
	if (!con->marks || !con->staged)
		return -ENOMEM;

	rdma_set_min_rnr_timer(con->cm_id, RTRS_MIN_RNR_TIMER);
	/* No attribute tells whether a device sends inline; it has to be tried. */
	if (!(con->quirks & RTRS_QUIRK_NO_INLINE) && !rtrs_con_try_qp(con, pd, RTRS_WANTED_INLINE))
		return 0;
	return rtrs_con_try_qp(con, pd, 0);
}
EXPORT_SYMBOL_GPL(rtrs_con_create_qp);

void rtrs_con_destroy_qp(struct rtrs_con *con)
{
	if (con->qp)
		rdma_destroy_qp(con->cm_id);
	kfree(con->staged);
	kfree(con->marks);
}
EXPORT_SYMBOL_GPL(rtrs_con_destroy_qp);

/* Afterwards nothing is posted, and the owner attaches no request. The device is not told. */
void rtrs_con_close(struct rtrs_con *con)
{
	spin_lock_irq(&con->lock);
	con->stopped = true;
	con->broken = true;
	spin_unlock_irq(&con->lock);
}
EXPORT_SYMBOL_GPL(rtrs_con_close);

/* A disconnect moves the queue pair to the error state, unless it was never asked to connect. */
static int rtrs_con_disconnect(struct rtrs_con *con)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	return rdma_disconnect(con->cm_id) ? ib_modify_qp(con->qp, &attr, IB_QP_STATE) : 0;
}

/*
 * Disconnects, moves the queue pair to the error state, and posts a marker
 * behind the work requests of each queue. rtrs_con_drain() waits for the
 * markers.
 *
 * ib_drain_qp() does both in one call. With two calls, all the connections of a
 * link drain at the same time, and a polled one is polled without a pause.
 */
void rtrs_con_stop(struct rtrs_con *con)
{
	struct ib_rdma_wr send = {
		.wr.wr_cqe = &con->drain_cqe,
		.wr.opcode = IB_WR_RDMA_WRITE,
		.wr.send_flags = IB_SEND_SIGNALED,
	};
	struct ib_recv_wr recv = { .wr_cqe = &con->drain_cqe };

	rtrs_con_close(con);
	if (!con->qp)
		return;
	con->markers_posted = !rtrs_con_disconnect(con) &&
			      !ib_post_send(con->qp, &send.wr, NULL) &&
			      !ib_post_recv(con->qp, &recv, NULL);
	con->stopped_at = jiffies;
}
EXPORT_SYMBOL_GPL(rtrs_con_stop);

static unsigned long rtrs_con_drain_deadline(const struct rtrs_con *con)
{
	if ((con->quirks & RTRS_QUIRK_FLUSH_NEEDS_RTS) && !READ_ONCE(con->connected))
		return con->stopped_at + RTRS_DRAIN_BRIEF;
	return jiffies + RTRS_DRAIN_TIMEOUT;
}

/* Has the completions of @con handled as if the device had interrupted this CPU. */
void rtrs_con_interrupt(struct rtrs_con *con)
{
	local_bh_disable();
	con->cq->comp_handler(con->cq, con->cq->cq_context);
	local_bh_enable();
}
EXPORT_SYMBOL_GPL(rtrs_con_interrupt);

/* Drivers that flush in software can miss the interrupt for a marker, as bnxt_re does. */
static void rtrs_con_look_for_marker(struct rtrs_con *con)
{
	if (con->polled) {
		while (rtrs_con_poll(con) > 0)
			cond_resched();
		return;
	}
	rtrs_con_interrupt(con);
}

static bool rtrs_con_await_marker(struct rtrs_con *con)
{
	unsigned long deadline = rtrs_con_drain_deadline(con);
	unsigned long pause = con->polled ? 1 : RTRS_DRAIN_POLL;

	while (!try_wait_for_completion(&con->marker_done)) {
		rtrs_con_look_for_marker(con);
		if (wait_for_completion_timeout(&con->marker_done, pause))
			return true;
		if (time_after(jiffies, deadline))
			return false;
		pause = min_t(unsigned long, 2 * pause, RTRS_DRAIN_POLL_MAX);
	}
	return true;
}

/*
 * Waits for both markers of rtrs_con_stop(). Afterwards the device touches no
 * buffer on behalf of this connection.
 */
void rtrs_con_drain(struct rtrs_con *con)
{
	if (!con->qp)
		return;
	if (con->markers_posted && rtrs_con_await_marker(con) && rtrs_con_await_marker(con))
		return;

	/*
	 * The device does not flush, or it or its completion queue is broken. Destroying
	 * the queue pair is the only other way to be sure that its DMA has ended.
	 */
	rdma_destroy_qp(con->cm_id);
	con->qp = NULL;
}
EXPORT_SYMBOL_GPL(rtrs_con_drain);

/* Handles a polled connection's completions and returns their number. */
int rtrs_con_poll(struct rtrs_con *con)
{
	struct ib_cq *cq = READ_ONCE(con->cq);
	int done;

	/* A connection that replaces another is in use before it has its queues. */
	if (!cq || !spin_trylock(&con->poll_lock))
		return 0;
	done = ib_process_cq_direct(cq, RTRS_POLL_BUDGET);
	spin_unlock(&con->poll_lock);
	return done;
}
EXPORT_SYMBOL_GPL(rtrs_con_poll);

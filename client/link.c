// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A channel's connections: creating them, their connection manager events, and
 * taking them down. All but the handlers run in the path's worker.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "rtrs-clt.h"

#define RTRS_CLT_SQ_SIZE	255

static void rtrs_clt_con_failed(struct rtrs_con *con, const struct rtrs_reason *reason)
{
	rtrs_clt_chan_fail(to_clt_con(con)->chan, reason->err, reason->what, reason->detail);
}

static void rtrs_clt_con_retired(struct rtrs_con *base)
{
	struct rtrs_clt_con *con = to_clt_con(base);

	if (likely(READ_ONCE(con->chan->up)))
		rtrs_clt_on_retired(con);
	else
		rtrs_clt_post_event(con->chan->path, RTRS_CLT_EV_PROGRESS);
}

static const struct rtrs_con_ops rtrs_clt_con_ops = {
	.fail = rtrs_clt_con_failed,
	.retired = rtrs_clt_con_retired,
};

/* The errno of a server's refusal, or 0 if the reject is not one. */
int rtrs_clt_reject_errno(struct rdma_cm_id *id, struct rdma_cm_event *ev)
{
	const struct rtrs_conn_rsp *rsp;
	u8 len;

	rsp = rdma_consumer_reject_data(id, ev, &len);
	if (!rsp || len < sizeof(*rsp) || le16_to_cpu(rsp->magic) != RTRS_MAGIC)
		return 0;
	return rtrs_refusal_errno(rsp->errno);
}

/* Someone has asked @path to reconnect, and waits for the outcome. */
static bool rtrs_clt_reconnect_awaited(struct rtrs_clt_path *path)
{
	return READ_ONCE(path->persistent) &&
	       !rtrs_clt_command_done(path, READ_ONCE(path->commands_given));
}

static void rtrs_clt_con_rejected(struct rtrs_clt_con *con, struct rdma_cm_id *id,
				  struct rdma_cm_event *ev)
{
	struct rtrs_clt_chan *chan = con->chan;
	int err = rtrs_clt_reject_errno(id, ev);

	WRITE_ONCE(chan->refused, true);
	/* The server still knows the queue pair's number, or no longer the session. */
	if (ev->status == IB_CM_REJ_STALE_CONN || err == -ENXIO)
		WRITE_ONCE(chan->transient, true);
	/* A mainline server takes a moment to close the connection that we just left. */
	if (err == -ECONNRESET && rtrs_clt_reconnect_awaited(chan->path))
		WRITE_ONCE(chan->transient, true);

	if (err)
		rtrs_clt_chan_fail(chan, err, "server refused", rtrs_clt_refusal_text(err));
	else if (ev->status == IB_CM_REJ_INVALID_SERVICE_ID)
		rtrs_clt_chan_fail(chan, -ECONNRESET, "no server listens on that port", NULL);
	else
		rtrs_clt_chan_fail(chan, -ECONNRESET, "connection rejected",
				   rdma_reject_msg(id, ev->status));
}

static void rtrs_clt_con_advance(struct rtrs_clt_con *con, enum rtrs_clt_con_stage stage)
{
	/* Publishes the accept; pairs with rtrs_clt_con_stage(). */
	smp_store_release(&con->stage, stage);
	rtrs_clt_post_event(con->chan->path, RTRS_CLT_EV_PROGRESS);
}

static void rtrs_clt_con_find_route(struct rtrs_clt_con *con, struct rdma_cm_id *id)
{
	unsigned int noio = memalloc_noio_save();
	int err = rdma_resolve_route(id, rtrs_tuned(con->chan->sess, RTRS_CONNECT_TIMEOUT_MS));

	memalloc_noio_restore(noio);
	if (err)
		rtrs_clt_chan_fail(con->chan, err, "cannot resolve the route", NULL);
}

static int rtrs_clt_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *ev)
{
	struct rtrs_clt_con *con = id->context;

	rtrs_count(con->base.path, RTRS_CNT_CM_EVENTS);
	switch (ev->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		rtrs_clt_con_find_route(con, id);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		/*
		 * A path that gets no second attempt gets several short tries. One
		 * long one would sit out its time if the neighbour answered early.
		 */
		if (ev->status == -ETIMEDOUT && !READ_ONCE(con->chan->path->persistent))
			WRITE_ONCE(con->chan->transient, true);
		rtrs_con_cm_lost(&con->base, ev);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		rtrs_clt_con_advance(con, RTRS_CON_ROUTED);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		/* A short accept stays zero, which is not valid. */
		if (ev->param.conn.private_data_len >= sizeof(con->accept))
			memcpy(&con->accept, ev->param.conn.private_data, sizeof(con->accept));
		rtrs_clt_con_advance(con, RTRS_CON_ACCEPTED);
		break;
	case RDMA_CM_EVENT_REJECTED:
		rtrs_clt_con_rejected(con, id, ev);
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		rtrs_con_cm_lost(&con->base, ev);
	}
	return 0;
}

struct rdma_cm_id *rtrs_clt_create_id(const struct sockaddr_storage *dst,
				      rdma_cm_event_handler handler, void *context)
{
	return rdma_create_id(&init_net, handler, context,
			      dst->ss_family == AF_IB ? RDMA_PS_IB : RDMA_PS_TCP, IB_QPT_RC);
}

/* The first CPU that uses connection @cid. */
static int rtrs_clt_con_cpu(const struct rtrs_clt_sess *sess, u16 cid)
{
	int cpu;

	for_each_online_cpu(cpu)
		if (sess->queue_cid[cpu] == cid)
			return cpu;
	return cpumask_first(cpu_online_mask);
}

static struct rtrs_clt_con *rtrs_clt_con_alloc(struct rtrs_clt_chan *chan, u16 cid)
{
	int cpu = rtrs_clt_con_cpu(chan->sess, cid);
	struct rtrs_clt_con *con = kzalloc_node(sizeof(*con), GFP_KERNEL, cpu_to_node(cpu));

	if (!con)
		return NULL;
	rtrs_con_init(&con->base, &rtrs_clt_con_ops, &chan->path->base, cid);
	con->base.polled = cid > chan->sess->nr_io_cons;
	con->chan = chan;
	con->cpu = cpu;
	INIT_LIST_HEAD(&con->backlog);
	INIT_LIST_HEAD(&con->answered);
	return con;
}

/* Creates connection @cid and looks for its route. Later ones follow the first. */
int rtrs_clt_con_resolve(struct rtrs_clt_chan *chan, u16 cid)
{
	struct rtrs_clt_path *path = chan->path;
	u32 tos = READ_ONCE(path->tos) ?: rtrs_tuned(chan->sess, RTRS_TOS);
	struct rtrs_clt_con *con = rtrs_clt_con_alloc(chan, cid);
	struct rdma_cm_id *id;

	if (!con)
		return -ENOMEM;
	chan->cons[cid] = con;
	id = rtrs_clt_create_id(&path->base.dst, rtrs_clt_cm_handler, con);
	if (IS_ERR(id))
		return PTR_ERR(id);
	con->base.cm_id = id;
	if (tos)
		rdma_set_service_type(id, tos);
	return rdma_resolve_addr(id, cid || path->src_fixed ? (struct sockaddr *)&path->src : NULL,
				 (struct sockaddr *)&path->base.dst,
				 rtrs_tuned(chan->sess, RTRS_CONNECT_TIMEOUT_MS));
}

static int rtrs_clt_con_create_queues(struct rtrs_clt_con *con)
{
	struct ib_device *dev = con->chan->dev;
	struct rtrs_con *base = &con->base;
	struct ib_cq *cq;

	if (!rtrs_size_con(&dev->attrs, RTRS_CLT_SQ_SIZE, rtrs_clt_recvs_wanted(con), &base->size))
		return -EOPNOTSUPP;
	/* Not from the shared pool: a polled or stalled connection needs its own. */
	cq = ib_alloc_cq(dev, base, rtrs_cq_entries(&base->size),
			 con->cpu % max(dev->num_comp_vectors, 1),
			 base->polled ? IB_POLL_DIRECT : IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	cq->event_handler = rtrs_con_async_event;
	base->cq = cq;
	return rtrs_con_create_qp(base, con->chan->pd);
}

int rtrs_clt_con_connect(struct rtrs_clt_con *con, const struct rtrs_conn_req *req)
{
	struct rtrs_clt_chan *chan = con->chan;
	struct rdma_conn_param param = {
		.private_data = req,
		.private_data_len = sizeof(*req),
		.responder_resources = min(chan->dev->attrs.max_qp_rd_atom, U8_MAX),
		.retry_count = rtrs_tuned(chan->sess, RTRS_RETRY_COUNT),
		.rnr_retry_count = RTRS_RNR_RETRY_FOREVER,
	};
	int err;

	if (con->base.cm_id->device != chan->dev)
		return -EXDEV;
	err = rtrs_clt_con_create_queues(con);
	if (err)
		return err;
	/* Set before the route, it would also slow the server's and the CM's timers. */
	rdma_set_ack_timeout(con->base.cm_id, rtrs_tuned(chan->sess, RTRS_ACK_TIMEOUT));
	con->stage = RTRS_CON_ASKED;
	return rdma_connect(con->base.cm_id, &param);
}

struct rtrs_clt_chan *rtrs_clt_chan_alloc(struct rtrs_clt_path *path)
{
	struct rtrs_clt_chan *chan = kzalloc_obj(*chan);

	if (!chan)
		return NULL;
	chan->cons = kzalloc_objs(*chan->cons, path->sess->nr_cons);
	/* Guarantee 7: a failover cannot fail for want of memory. */
	chan->loss = kzalloc_obj(*chan->loss);
	if (!chan->cons || !chan->loss) {
		kfree(chan->cons);
		kfree(chan->loss);
		kfree(chan);
		return NULL;
	}
	chan->sess = path->sess;
	chan->path = path;
	chan->recon_cnt = ++path->recon_cnt;
	return chan;
}

static void rtrs_clt_visit_cons(struct rtrs_clt_chan *chan, void (*fn)(struct rtrs_con *con))
{
	u32 cid;

	for (cid = 0; cid < chan->sess->nr_cons && chan->cons[cid]; cid++)
		fn(&chan->cons[cid]->base);
}

/*
 * Silences the channel and hands its requests on. That does not wait for
 * rtrs_clt_chan_free(), which can take long on a dead link.
 */
void rtrs_clt_chan_close(struct rtrs_clt_chan *chan)
{
	rtrs_clt_withdraw(chan);
	rtrs_clt_visit_cons(chan, rtrs_con_stop);
	rtrs_clt_visit_cons(chan, rtrs_con_drain);
	if (chan->up)
		rtrs_clt_fail_over(chan);
}

static bool rtrs_clt_con_has_softirq(const struct rtrs_con *con)
{
	return con->cq && !con->polled;
}

static void rtrs_clt_con_park_softirq(struct rtrs_con *con)
{
	if (!rtrs_clt_con_has_softirq(con))
		return;
	irq_poll_disable(&con->cq->iop);
	/* Makes it ignore a late event even after irq_poll_enable(). */
	set_bit(IRQ_POLL_F_DISABLE, &con->cq->iop.state);
}

static void rtrs_clt_con_destroy_queues(struct rtrs_con *con)
{
	rtrs_con_destroy_qp(con);
	/* Nothing completes any more, and ib_free_cq() expects to do the disabling. */
	if (rtrs_clt_con_has_softirq(con))
		irq_poll_enable(&con->cq->iop);
	if (con->cq)
		ib_free_cq(con->cq);
	rtrs_clt_free_recvs(to_clt_con(con));
}

static void rtrs_clt_con_free(struct rtrs_con *con)
{
	if (con->cm_id)
		rdma_destroy_id(con->cm_id);
	kfree(to_clt_con(con));
}

void rtrs_clt_chan_free(struct rtrs_clt_chan *chan)
{
	/*
	 * The RDMA core's softirq rearms a queue after it has marked it idle, and
	 * ib_free_cq() waits only for that mark. So the grace period that submitters
	 * need must also see out the last run of each softirq.
	 */
	rtrs_clt_visit_cons(chan, rtrs_clt_con_park_softirq);
	synchronize_rcu();
	rtrs_clt_visit_cons(chan, rtrs_clt_con_destroy_queues);
	rtrs_clt_free_slots(chan);
	rtrs_iu_free(&chan->in);
	rtrs_iu_free(&chan->out);
	if (chan->pd)
		ib_dealloc_pd(chan->pd);
	rtrs_clt_visit_cons(chan, rtrs_clt_con_free);
	kfree(chan->cons);
	kfree(chan->loss);
	kfree_sensitive(chan);
}

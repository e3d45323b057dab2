// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A client's connection: a queue pair with its own completion queue and CM id.
 * The functions stand in the order in which a link calls them.
 */
#include "cm.h"
#include "con.h"
#include "core/path.h"
#include "core/sizing.h"
#include "link.h"
#include "quirks.h"
#include "settings.h"

/* The connection reports its failure, and that sends have retired, through @ops. */
struct rtrs_clt_con *rtrs_clt_con_alloc(struct rtrs_clt_link *link, u16 cid,
					const struct rtrs_con_ops *ops)
{
	const struct rtrs_clt_queues *queues = &link->params.settings->queues;
	int cpu = rtrs_clt_queues_first_cpu(queues, cid);
	struct rtrs_clt_con *con = kzalloc_node(sizeof(*con), GFP_KERNEL, cpu_to_node(cpu));

	if (!con)
		return NULL;
	rtrs_con_init(&con->base, ops, link->params.path, cid);
	con->base.polled = cid >= rtrs_clt_queues_first_polled(queues);
	con->link = link;
	con->cpu = cpu;
	rtrs_clt_reqs_init(&con->reqs);
	rtrs_clt_pool_init(&con->pool, &con->mapper.work);
	rtrs_clt_mapper_init(&con->mapper);
	return con;
}

/* Creates the connection's CM id, whose events go to @handler, and looks up the server. */
int rtrs_clt_con_resolve_addr(struct rtrs_clt_con *con, rdma_cm_event_handler handler)
{
	struct rtrs_clt_link_params *params = &con->link->params;
	struct sockaddr_storage *src = params->src_known ? &params->src : NULL;
	struct sockaddr_storage *dst = &params->path->dst;
	struct rdma_cm_id *id = rtrs_clt_cm_create_id(dst, handler, con);

	if (IS_ERR(id))
		return PTR_ERR(id);
	con->base.cm_id = id;
	if (params->tos)
		rdma_set_service_type(id, params->tos);
	return rdma_resolve_addr(id, (struct sockaddr *)src, (struct sockaddr *)dst,
				 rtrs_tuned(params->settings, RTRS_CONNECT_TIMEOUT_MS));
}

int rtrs_clt_con_resolve_route(struct rtrs_clt_con *con)
{
	u32 ms = rtrs_tuned(con->link->params.settings, RTRS_CONNECT_TIMEOUT_MS);

	return rtrs_clt_cm_resolve_route(con->base.cm_id, con->link->route,
					 RTRS_CLT_ROUTE_WAIT * ms);
}

static void rtrs_clt_con_set_stage(struct rtrs_clt_con *con, enum rtrs_clt_con_stage stage)
{
	/* This publishes the route or the accept, and pairs with rtrs_clt_con_stage(). */
	smp_store_release(&con->stage, stage);
}

enum rtrs_clt_con_stage rtrs_clt_con_stage(const struct rtrs_clt_con *con)
{
	/* This pairs with the release in rtrs_clt_con_set_stage(). */
	return smp_load_acquire(&con->stage);
}

void rtrs_clt_con_routed(struct rtrs_clt_con *con)
{
	rtrs_clt_con_set_stage(con, RTRS_CON_ROUTED);
}

/* ionic reports a flush even to a queue that is not armed, which the RDMA core warns of. */
static void rtrs_clt_con_ignore_interrupt(struct ib_cq *cq, void *context)
{
}

/*
 * Sends retire as soon as the server's adapter has them, so the queue need not hold one for
 * each slot. It has to hold the largest request, which takes more if each gathers little.
 * An IO connection has room to spare, so that few of its sends need a completion.
 */
static u32 rtrs_clt_con_sq_size(const struct rtrs_clt_con *con)
{
	if (rtrs_size_sge(&con->link->dev->attrs) < RTRS_MAX_SGE)
		return RTRS_QUEUE_SIZE(256);
	return RTRS_QUEUE_SIZE(rtrs_clt_con_is_service(con) ? 64 : 128);
}

static int rtrs_clt_con_create_queues(struct rtrs_clt_con *con)
{
	struct ib_device *dev = con->link->dev;
	struct rtrs_con *base = &con->base;
	struct ib_cq *cq;

	if (!rtrs_size_con(&dev->attrs, rtrs_clt_con_sq_size(con), rtrs_clt_recvs_wanted(con),
			   &base->size))
		return -ESOCKTNOSUPPORT;
	/* The queue is not from the shared pool: a polled or stalled connection needs its own. */
	cq = ib_alloc_cq(dev, base, rtrs_cq_entries(&base->size),
			 con->cpu % max(dev->num_comp_vectors, 1),
			 base->polled ? IB_POLL_DIRECT : IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	cq->event_handler = rtrs_con_async_event;
	if (base->polled)
		cq->comp_handler = rtrs_clt_con_ignore_interrupt;
	/* This publishes the queue to rtrs_con_poll(). */
	smp_store_release(&base->cq, cq);
	return rtrs_con_create_qp(base, con->link->pd);
}

/* Creates the queues and sends @req. A failure leaves the queues to the link's teardown. */
int rtrs_clt_con_connect(struct rtrs_clt_con *con, const struct rtrs_conn_req *req)
{
	struct rtrs_clt_link *link = con->link;
	const struct rtrs_clt_settings *settings = link->params.settings;
	struct rdma_conn_param param = {
		.private_data = req,
		.private_data_len = sizeof(*req),
		.responder_resources = min(link->dev->attrs.max_qp_rd_atom, U8_MAX),
		.retry_count = rtrs_tuned(settings, RTRS_RETRY_COUNT),
		.rnr_retry_count = RTRS_RNR_RETRY_FOREVER,
	};
	int err;

	if (con->base.cm_id->device != link->dev)
		return -EXDEV;
	err = rtrs_clt_con_create_queues(con);
	if (err)
		return err;
	/*
	 * If the timeout were set before the route is resolved, it would become part
	 * of the route, and slow the server's and the CM's timers too.
	 */
	rdma_set_ack_timeout(con->base.cm_id, rtrs_tuned(settings, RTRS_ACK_TIMEOUT));
	rtrs_clt_con_set_stage(con, RTRS_CON_ASKED);
	return rdma_connect(con->base.cm_id, &param);
}

/* The connection is stopped. Afterwards nothing touches its requests or their memory. */
void rtrs_clt_con_drain(struct rtrs_clt_con *con)
{
	rtrs_clt_mapper_stop(&con->mapper);
	rtrs_con_drain(&con->base);
	con->drained = true;
}

void rtrs_clt_con_accepted(struct rtrs_clt_con *con, const struct rdma_conn_param *param)
{
	WRITE_ONCE(con->base.connected, true);
	/* An accept that is too short stays all zeroes, which the handshake rejects. */
	if (param->private_data_len >= sizeof(con->accept))
		memcpy(&con->accept, param->private_data, sizeof(con->accept));
	rtrs_clt_con_set_stage(con, RTRS_CON_ACCEPTED);
}

/* The connection is drained. An RCU grace period has to pass before its queues are destroyed. */
void rtrs_clt_con_park(struct rtrs_clt_con *con)
{
	if (con->base.cq)
		rtrs_clt_quirk_park_cq(con->base.cq);
}

void rtrs_clt_con_destroy_queues(struct rtrs_clt_con *con)
{
	rtrs_con_destroy_qp(&con->base);
	if (con->base.cq)
		rtrs_clt_quirk_free_parked_cq(con->base.cq);
	rtrs_clt_recvs_free(con);
	rtrs_clt_pool_free(con);
}

/* The CM id keeps the device from going away, so all else of the link is freed first. */
void rtrs_clt_con_free(struct rtrs_clt_con *con)
{
	if (con->base.cm_id)
		rdma_destroy_id(con->base.cm_id);
	kfree(con);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A link is one attempt to connect a path. It has its own connections, protection
 * domain and buffers, and nothing of it is reused. So a late packet for an old
 * link finds no queue pair, rkey or buffer.
 *
 * The path's worker creates and destroys the link. The handlers here, which run
 * in the CM's threads and in completions, only note what has happened and raise
 * an event for that worker.
 */
#include <rdma/ib_cm.h>

#include "bounce.h"
#include "cm.h"
#include "core/addr.h"
#include "core/congestion.h"
#include "core/path.h"
#include "core/port.h"
#include "core/quirks.h"
#include "events.h"
#include "link.h"
#include "proto.h"
#include "recv.h"
#include "request.h"
#include "revoke.h"
#include "work.h"

/* The connections on @cons are drained, and nothing can find them any more. */
static void rtrs_clt_link_destroy_cons(struct list_head *cons)
{
	struct rtrs_clt_con *con, *next;

	if (list_empty(cons))
		return;
	list_for_each_entry(con, cons, entry)
		rtrs_clt_con_park(con);
	synchronize_rcu();
	list_for_each_entry_safe(con, next, cons, entry) {
		rtrs_clt_con_destroy_queues(con);
		rtrs_clt_con_free(con);
	}
}

static void rtrs_clt_link_old_cons_work(struct work_struct *work)
{
	struct rtrs_clt_link *link = container_of(work, struct rtrs_clt_link, old_cons.work);
	LIST_HEAD(cons);

	spin_lock_irq(&link->failure.lock);
	list_splice_init(&link->old_cons.unused, &cons);
	spin_unlock_irq(&link->failure.lock);
	rtrs_clt_link_destroy_cons(&cons);
}

struct rtrs_clt_link *rtrs_clt_link_alloc(const struct rtrs_clt_link_params *params)
{
	struct rtrs_clt_link *link = kzalloc_obj(*link);

	if (!link)
		return NULL;
	link->params = *params;
	spin_lock_init(&link->failure.lock);
	INIT_LIST_HEAD(&link->old_cons.busy);
	INIT_LIST_HEAD(&link->old_cons.unused);
	INIT_WORK(&link->old_cons.work, rtrs_clt_link_old_cons_work);
	link->cons = kzalloc_objs(*link->cons, rtrs_clt_link_nr_cons(link));
	if (!link->cons) {
		kfree(link);
		return NULL;
	}
	return link;
}

/*
 * Has the path's worker end the link. This may be called in any context and any
 * number of times; the first reason is the one that counts. Returns @err.
 */
int rtrs_clt_link_fail(struct rtrs_clt_link *link, int err, const char *what, const char *detail)
{
	unsigned long flags;

	spin_lock_irqsave(&link->failure.lock, flags);
	if (!link->failed) {
		link->failure.reason = (struct rtrs_reason){ what, detail, err };
		WRITE_ONCE(link->failed, true);
		rtrs_clt_event_raise(link->params.events, RTRS_CLT_EV_FAILED);
	}
	spin_unlock_irqrestore(&link->failure.lock, flags);
	return err;
}

/* Fails the link for a cause that the path's next attempt is unlikely to meet. */
int rtrs_clt_link_fail_transient(struct rtrs_clt_link *link, int err, const char *what)
{
	WRITE_ONCE(link->failure.transient, true);
	return rtrs_clt_link_fail(link, err, what, NULL);
}

/* Fails the link because the server has broken the protocol. */
int rtrs_clt_link_violation(struct rtrs_clt_link *link, const char *detail)
{
	return rtrs_clt_link_fail(link, -EPROTO, "protocol violation", detail);
}

/* Has the path's worker look at the handshake again, or at the replacements. */
void rtrs_clt_link_progress(struct rtrs_clt_link *link)
{
	rtrs_clt_event_raise(link->params.events, RTRS_CLT_EV_PROGRESS);
}

/* All connections use one port, but one that is being replaced may not know it yet. */
void rtrs_clt_link_check_port(struct rtrs_clt_link *link, const struct ib_event *event)
{
	u32 cid;

	lockdep_assert_held(link->params.lock);
	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++) {
		if (rtrs_clt_con_health(link->cons[cid]) == RTRS_CON_SOUND) {
			rtrs_port_check(&link->cons[cid]->base, event);
			return;
		}
	}
}

/* Small packets have just passed both ways, so the size is the likely cause. */
static void rtrs_clt_link_fail_full_packet(struct rtrs_clt_link *link)
{
	rtrs_clt_link_fail(link, -ETIMEDOUT, "no answer to a full-size packet", RTRS_MTU_HINT);
}

static bool rtrs_clt_link_awaits_full_packet(const struct rtrs_clt_link *link)
{
	return READ_ONCE(link->start_sent) && !READ_ONCE(link->up) && link->proto->has_cut &&
	       !rtrs_iu_received(&link->in);
}

/* The handshake has spent too long in @step. */
void rtrs_clt_link_time_out(struct rtrs_clt_link *link, const char *step)
{
	if (rtrs_clt_link_awaits_full_packet(link))
		rtrs_clt_link_fail_full_packet(link);
	else
		rtrs_clt_link_fail(link, -ETIMEDOUT, "no answer from the server", step);
}

/* @con was to replace another, and cannot. The link ends, mostly for the first cause. */
void rtrs_clt_link_replacement_failed(struct rtrs_clt_con *con)
{
	const struct rtrs_reason *cause = &con->renewal.cause;

	if (rtrs_clt_con_health(con) == RTRS_CON_ECHOING)
		rtrs_clt_link_fail_full_packet(con->link);
	else
		rtrs_clt_link_fail(con->link, cause->err, cause->what, cause->detail);
}

static bool rtrs_clt_con_move_health(struct rtrs_clt_con *con, enum rtrs_clt_con_health from,
				     enum rtrs_clt_con_health to, const struct rtrs_reason *why)
{
	unsigned long flags;
	bool moved;

	spin_lock_irqsave(&con->link->failure.lock, flags);
	moved = con->health == from;
	if (moved && why)
		con->failure = *why;
	if (moved)
		/* This publishes the reason, and pairs with rtrs_clt_con_health(). */
		smp_store_release(&con->health, to);
	spin_unlock_irqrestore(&con->link->failure.lock, flags);
	return moved;
}

/* Returns false, and changes nothing, unless the health of @con is @from. Any context. */
bool rtrs_clt_link_set_health(struct rtrs_clt_con *con, enum rtrs_clt_con_health from,
			      enum rtrs_clt_con_health to)
{
	return rtrs_clt_con_move_health(con, from, to, NULL);
}

static void rtrs_clt_link_con_failed(struct rtrs_con *base, const struct rtrs_reason *reason)
{
	struct rtrs_clt_con *con = to_clt_con(base);
	struct rtrs_clt_link *link = con->link;

	if (reason->con_only && rtrs_clt_link_awaits_full_packet(link))
		rtrs_clt_link_fail_full_packet(link);
	else if (!reason->con_only || !READ_ONCE(link->up) || !link->proto->has_cut)
		rtrs_clt_link_fail(link, reason->err, reason->what, reason->detail);
	else if (rtrs_clt_con_move_health(con, RTRS_CON_SOUND, RTRS_CON_FAILED, reason))
		rtrs_clt_link_progress(link);
	else if (rtrs_clt_con_health(con) != RTRS_CON_FAILED)
		rtrs_clt_link_replacement_failed(con);
}

static void rtrs_clt_link_con_retired(struct rtrs_con *base)
{
	struct rtrs_clt_con *con = to_clt_con(base);

	if (likely(READ_ONCE(con->link->up)))
		rtrs_clt_reqs_on_retired(con);
	else
		rtrs_clt_link_progress(con->link);
}

static const struct rtrs_con_ops rtrs_clt_link_con_ops = {
	.fail = rtrs_clt_link_con_failed,
	.retired = rtrs_clt_link_con_retired,
};

static void rtrs_clt_link_rejected(struct rtrs_clt_link *link, struct rdma_cm_id *id,
				   struct rdma_cm_event *ev)
{
	int err = rtrs_clt_cm_refusal(id, ev);

	WRITE_ONCE(link->failure.rejected, true);
	/*
	 * The server's CM may still know our queue pair's number from an earlier
	 * connection, or the server may just have dropped the session. Neither is
	 * likely to stand in the way of the next attempt.
	 */
	if (ev->status == IB_CM_REJ_STALE_CONN || err == -ENXIO)
		WRITE_ONCE(link->failure.transient, true);
	if (err == -ECONNRESET)
		WRITE_ONCE(link->failure.server_busy, true);

	if (err)
		rtrs_clt_link_fail(link, err, "server refused", rtrs_clt_refusal_text(err));
	else if (ev->status == IB_CM_REJ_INVALID_SERVICE_ID)
		rtrs_clt_link_fail(link, -ECONNRESET, "no server listens on that port", NULL);
	else
		rtrs_clt_link_fail(link, -ECONNRESET, "connection rejected",
				   rdma_reject_msg(id, ev->status));
}

static void rtrs_clt_link_find_route(struct rtrs_clt_con *con)
{
	int err = rtrs_clt_con_resolve_route(con);

	if (!err) {
		rtrs_clt_con_routed(con);
		rtrs_clt_link_progress(con->link);
	} else if (err != -EINPROGRESS) {
		rtrs_clt_link_fail(con->link, err, "cannot resolve the route", NULL);
	}
}

/* An address gets little time. A route gets much, but a subnet administrator may refuse. */
static void rtrs_clt_link_lookup_failed(struct rtrs_clt_con *con, struct rdma_cm_event *ev)
{
	bool timed_out = ev->status == -ETIMEDOUT;

	if (ev->event == RDMA_CM_EVENT_ADDR_ERROR ? timed_out : !timed_out)
		WRITE_ONCE(con->link->failure.lookup_may_pass, true);
	rtrs_con_cm_lost(&con->base, ev);
}

static int rtrs_clt_link_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *ev)
{
	struct rtrs_clt_con *con = id->context;
	struct rtrs_clt_link *link = con->link;

	rtrs_count(link->params.path, RTRS_CNT_CM_EVENTS);
	switch (ev->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		rtrs_clt_link_find_route(con);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		rtrs_clt_link_lookup_failed(con, ev);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		rtrs_clt_con_routed(con);
		rtrs_clt_link_progress(link);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		rtrs_clt_con_accepted(con, &ev->param.conn);
		rtrs_clt_link_progress(link);
		break;
	case RDMA_CM_EVENT_REJECTED:
		if (con->renewal.generation)
			rtrs_clt_link_replacement_failed(con);
		else
			rtrs_clt_link_rejected(link, id, ev);
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		rtrs_con_cm_lost(&con->base, ev);
	}
	return 0;
}

/* Looks for the route of a new connection. */
int rtrs_clt_link_resolve(struct rtrs_clt_con *con)
{
	return rtrs_clt_con_resolve_addr(con, rtrs_clt_link_cm_handler);
}

/* Creates connection @cid and looks for its route. Connections are added in order. */
int rtrs_clt_link_add_con(struct rtrs_clt_link *link, u16 cid)
{
	link->cons[cid] = rtrs_clt_con_alloc(link, cid, &rtrs_clt_link_con_ops);
	if (!link->cons[cid])
		return -ENOMEM;
	return rtrs_clt_link_resolve(link->cons[cid]);
}

/* Puts @con in the place of @old. The caller then drains @old, whose requests stay on it. */
void rtrs_clt_link_swap_con(struct rtrs_clt_link *link, struct rtrs_clt_con *old,
			    struct rtrs_clt_con *con)
{
	mutex_lock(link->params.lock);
	/* This publishes the new connection to rtrs_clt_link_con(). */
	smp_store_release(&link->cons[con->base.cid], con);
	mutex_unlock(link->params.lock);
	list_add(&old->entry, &link->old_cons.busy);
}

/* Has a replaced connection destroyed, now that its requests have been taken. */
void rtrs_clt_link_discard_con(struct rtrs_clt_link *link, struct rtrs_clt_con *old)
{
	spin_lock_irq(&link->failure.lock);
	list_move(&old->entry, &link->old_cons.unused);
	spin_unlock_irq(&link->failure.lock);
	queue_work(rtrs_clt_wq, &link->old_cons.work);
}

/* Takes the device and the local address that the service connection's route has. */
int rtrs_clt_link_bind(struct rtrs_clt_link *link)
{
	struct rtrs_con *con = rtrs_clt_link_service_con(link);
	struct rtrs_clt_link_params *params = &link->params;

	link->dev = con->cm_id->device;
	link->quirks = rtrs_device_quirks(link->dev);
	if (!params->src_known) {
		rtrs_addr_copy(&params->src, &con->cm_id->route.addr.src_addr);
		rtrs_addr_set_port(&params->src, 0);
		params->src_known = true;
	}
	/* On InfiniBand each lookup is a query to the one subnet administrator. */
	if (rdma_cap_ib_sa(link->dev, con->cm_id->port_num)) {
		link->route = kmemdup(con->cm_id->route.path_rec, sizeof(*link->route), GFP_KERNEL);
		if (!link->route)
			return -ENOMEM;
	}
	link->congestion = rtrs_congestion_get(&params->src, &params->path->dst);
	return link->congestion ? 0 : -ENOMEM;
}

/*
 * All of a request's data may be one segment. Bounce buffers limit the size of those, and
 * an IOMMU finds addresses for the larger ones only under a lock that all CPUs share.
 */
static u32 rtrs_clt_link_wanted_segments(const struct rtrs_clt_link *link)
{
	u32 wanted = link->proto->max_segments;

	if (ib_uses_virt_dma(link->dev))
		return wanted;
	return min_t(size_t, wanted, dma_opt_mapping_size(link->dev->dma_device) / RTRS_MR_PAGE);
}

int rtrs_clt_link_fill_pool(struct rtrs_clt_con *con)
{
	struct rtrs_clt_link *link = con->link;

	return rtrs_clt_pool_fill(con, link->proto->buf_size(&link->terms, con->base.cid));
}

/* Gives a link that has all its connections the memory for requests. */
int rtrs_clt_link_alloc_reqs(struct rtrs_clt_link *link)
{
	const struct rtrs_con_size *size = &rtrs_clt_link_service_con(link)->size;
	u32 cid;
	int err;

	link->max_segments = rtrs_size_segments(&link->dev->attrs, size,
						rtrs_clt_link_wanted_segments(link));
	if (!link->max_segments)
		return -ESOCKTNOSUPPORT;
	link->reqs = kvzalloc_objs(*link->reqs, link->depth);
	if (!link->reqs)
		return -ENOMEM;
	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++) {
		err = rtrs_clt_link_fill_pool(link->cons[cid]);
		if (err)
			return err;
	}
	return rtrs_clt_bounce_init(link);
}

/* Allocates the buffers for handshake messages. rtrs_clt_link_free() frees them. */
int rtrs_clt_link_alloc_messages(struct rtrs_clt_link *link, u32 in_size)
{
	struct rtrs_con *con = rtrs_clt_link_service_con(link);
	int err;

	/* No message that a client sends in either protocol's handshake is longer. */
	err = rtrs_iu_alloc(&link->out, con, RTRS_FULL_PACKET, DMA_TO_DEVICE);
	if (err)
		return err;
	return rtrs_iu_alloc(&link->in, con, in_size, DMA_FROM_DEVICE);
}

static void rtrs_clt_link_message_arrived(struct rtrs_con *con)
{
	rtrs_clt_link_progress(to_clt_con(con)->link);
}

/* Posts the receive for the server's next handshake message. */
void rtrs_clt_link_expect_message(struct rtrs_clt_link *link)
{
	rtrs_iu_expect(&link->in, rtrs_clt_link_message_arrived);
}

/* Sends @msg, and zeroes after it if @padded_len is more than @len. */
void rtrs_clt_link_send_message(struct rtrs_clt_link *link, const void *msg, u32 len,
				u32 padded_len)
{
	memcpy(rtrs_iu_compose(&link->out), msg, len);
	rtrs_iu_send(&link->out, max(len, padded_len));
}

/* Posts the receives of all connections, and gives each of them @credits. */
int rtrs_clt_link_start_receiving(struct rtrs_clt_link *link, u32 credits)
{
	u32 cid;
	int err;

	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++) {
		err = rtrs_clt_recvs_start(link->cons[cid], credits);
		if (err)
			return err;
	}
	return 0;
}

struct rtrs_clt_link_load rtrs_clt_link_get_load(const struct rtrs_clt_link *link)
{
	struct rtrs_clt_link_load load = { .round_trip_ns = READ_ONCE(link->hb.round_trip_ns) };
	u32 cid, nr_used = 0;

	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++) {
		const struct rtrs_clt_con *con = link->cons[cid];
		u32 latency_ns = READ_ONCE(con->latency.smoothed_ns);

		load.inflight += rtrs_clt_reqs_inflight(&con->reqs);
		if (latency_ns && !rtrs_clt_con_is_service(con)) {
			load.io_latency_ns += latency_ns;
			nr_used++;
		}
	}
	if (nr_used)
		load.io_latency_ns = div_u64(load.io_latency_ns, nr_used);
	return load;
}

/* A link whose handshake has failed may have fewer connections than it should. */
static u32 rtrs_clt_link_cons_made(const struct rtrs_clt_link *link)
{
	u32 cid = 0;

	while (cid < rtrs_clt_link_nr_cons(link) && link->cons[cid])
		cid++;
	return cid;
}

/* Disconnects those connections that are not yet, or only the busy ones, and drains them. */
static void rtrs_clt_link_drain_cons(struct rtrs_clt_link *link, bool only_busy)
{
	u32 nr_cons = rtrs_clt_link_cons_made(link), cid;
	struct rtrs_clt_con *con, *next;
	LIST_HEAD(stopped);

	for (cid = 0; cid < nr_cons; cid++) {
		con = link->cons[cid];
		if (con->drained || (only_busy && !rtrs_clt_reqs_inflight(&con->reqs)))
			continue;
		rtrs_con_stop(&con->base);
		list_add_tail(&con->entry, &stopped);
	}
	list_for_each_entry_safe(con, next, &stopped, entry)
		rtrs_clt_con_drain(con);
}

/*
 * Does what it takes before the requests of a link that was up can be taken off it. Each
 * connection costs a firmware command, and on a large host most have no request.
 *
 * The idle ones can still reach the requests' memory regions. So those regions are freed,
 * which costs a command each as well, unless it is cheaper to drain the connections.
 */
void rtrs_clt_link_drain_busy(struct rtrs_clt_link *link)
{
	u32 nr_idle = 0, most_exposed, cid;

	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++)
		rtrs_con_close(&link->cons[cid]->base);
	rtrs_clt_link_drain_cons(link, true);
	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++)
		nr_idle += !link->cons[cid]->drained;
	most_exposed = link->quirks & RTRS_QUIRK_SLOW_DEREG ? 0 : nr_idle;
	if (rtrs_clt_nr_exposed(link) > most_exposed || rtrs_clt_revoke(link, NULL))
		rtrs_clt_link_drain(link);
}

/* Afterwards the device touches no buffer for this link. */
void rtrs_clt_link_drain(struct rtrs_clt_link *link)
{
	rtrs_clt_link_drain_cons(link, false);
}

/* Destroys a drained link. That can take long when the network link is dead. */
void rtrs_clt_link_free(struct rtrs_clt_link *link)
{
	u32 nr_cons = rtrs_clt_link_cons_made(link), cid;

	cancel_work_sync(&link->old_cons.work);
	list_splice(&link->old_cons.busy, &link->old_cons.unused);
	rtrs_clt_link_destroy_cons(&link->old_cons.unused);
	for (cid = 0; cid < nr_cons; cid++)
		rtrs_clt_con_park(link->cons[cid]);
	/*
	 * Submitters and the liveness timer may have found the link before it left
	 * the session's list. The same grace period sees out the parked softirqs.
	 */
	synchronize_rcu();

	for (cid = 0; cid < nr_cons; cid++)
		rtrs_clt_con_destroy_queues(link->cons[cid]);
	rtrs_clt_bounce_exit(link);
	kvfree(link->reqs);
	rtrs_iu_free(&link->in);
	rtrs_iu_free(&link->out);
	if (link->pd)
		ib_dealloc_pd(link->pd);
	for (cid = 0; cid < nr_cons; cid++)
		rtrs_clt_con_free(link->cons[cid]);
	rtrs_congestion_put(link->congestion);
	kfree(link->route);
	kfree(link->cons);
	kfree_sensitive(link);
}

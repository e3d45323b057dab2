// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The RDMA resources of a link's connections: their CM ids, completion queues
 * and queue pairs, and the protection domain that they share.
 *
 * A connection is attached to its link in the handler of its connect request.
 * The link's worker does what is slow: it creates the queues and accepts the
 * connection. With the cut, a connection can take the place of an earlier one while
 * the link goes on. con-end.c has the rest of a connection's life.
 */
#include <linux/rculist.h>
#include <rdma/ib_cm.h>

#include "core/path.h"
#include "budget.h"
#include "con.h"
#include "identity.h"
#include "link.h"
#include "moderation.h"
#include "module.h"

/* Roughly the bytes that adapters spend on an entry of each queue. */
#define RTRS_SRV_SEND_COST	512
#define RTRS_SRV_RECV_COST	128
#define RTRS_SRV_CQE_COST	64

static int rtrs_srv_con_cm_event(struct rdma_cm_id *cm_id, struct rdma_cm_event *ev)
{
	struct rtrs_con *con = cm_id->context;

	rtrs_count(con->path, RTRS_CNT_CM_EVENTS);
	if (ev->event != RDMA_CM_EVENT_ESTABLISHED)
		rtrs_con_cm_lost(con, ev);
	return 0;
}

/* Until the connection is attached, kfree() undoes this. */
struct rtrs_srv_con *rtrs_srv_con_alloc(u8 initiator_depth, u32 generation)
{
	struct rtrs_srv_con *con = kzalloc_obj(*con, GFP_KERNEL | __GFP_NOWARN);

	if (!con)
		return NULL;
	atomic_set(&con->refs, 1);
	con->initiator_depth = initiator_depth;
	con->generation = generation;
	return con;
}

/* Cuts @con, and has the link's worker stop it. This may be called in any context. */
void rtrs_srv_con_lose(struct rtrs_srv_con *con, const struct rtrs_reason *reason)
{
	struct rtrs_srv_events *events = &con->link->events;
	unsigned long flags;
	bool first;

	spin_lock_irqsave(&events->set.lock, flags);
	first = !con->end.lost;
	if (first) {
		con->end.reason = *reason;
		/* This publishes the reason, and pairs with rtrs_srv_con_is_lost(). */
		smp_store_release(&con->end.lost, true);
	}
	spin_unlock_irqrestore(&events->set.lock, flags);
	if (first)
		rtrs_srv_events_raise(events, RTRS_SRV_EV_CON_LOST);
}

/* Cuts @old, so that the accept of @con can serve the client as a fence (guarantee 3). */
static void rtrs_srv_con_replace(struct rtrs_srv_con *old, struct rtrs_srv_con *con)
{
	static const struct rtrs_reason by_client = { "given up by the client", NULL, -ECONNRESET };

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_con_lose(old, &by_client);
	rtrs_srv_cut_barrier();
	WRITE_ONCE(old->end.replaced, true);
	con->cause = old->end.reason;
}

/*
 * Gives @con and @cm_id to @link. The caller is the handler of @cm_id's connect
 * request, so no other event of @cm_id can arrive while its handler is changed.
 */
void rtrs_srv_con_attach(struct rtrs_srv_con *con, struct rtrs_srv_link *link,
			 struct rdma_cm_id *cm_id, u16 cid, const struct rtrs_con_ops *ops)
{
	struct rtrs_srv_cons *cons = &link->cons;

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_con_init(&con->base, ops, &link->path.base, cid);
	con->base.cm_id = cm_id;
	con->link = link;
	con->proto = link->proto;
	cm_id->context = &con->base;
	cm_id->event_handler = rtrs_srv_con_cm_event;
	rtrs_count(&link->path.base, RTRS_CNT_CM_EVENTS);

	if (con->generation)
		rtrs_srv_con_replace(rtrs_srv_cons_find(cons, cid), con);
	if (rtrs_srv_con_is_service(con))
		WRITE_ONCE(cons->service, con);
	__set_bit(cid, cons->cids);
	atomic_inc(&cons->nr_busy);
	list_add_tail(&con->entry, &cons->joiners);
}

static bool rtrs_srv_size_queues(struct rtrs_srv_link *link, bool service,
				 struct rtrs_con_size *size)
{
	u32 sq = RTRS_QUEUE_SIZE(128), rq = RTRS_QUEUE_SIZE(64);

	if (!service) {
		sq = RTRS_QUEUE_SIZE(256);
		/* One of the client's CPUs may send a request for every slot. */
		rq = max_t(u32, rq, link->terms.queue_depth + RTRS_SRV_RECV_BATCH);
	}
	size->recv_tails = rtrs_terms_wide(&link->terms, !service);
	return rtrs_size_con(&link->dev->attrs, sq, rq, size);
}

int rtrs_srv_con_size_queues(struct rtrs_srv_con *con)
{
	bool service = rtrs_srv_con_is_service(con);

	return rtrs_srv_size_queues(con->link, service, &con->base.size) ? 0 : -ESOCKTNOSUPPORT;
}

/* Drivers give each queue whole pages. */
static size_t rtrs_srv_queues_cost(const struct rtrs_con_size *size)
{
	return PAGE_ALIGN(size->sq * RTRS_SRV_SEND_COST) +
	       PAGE_ALIGN(size->rq * RTRS_SRV_RECV_COST) +
	       PAGE_ALIGN(rtrs_cq_entries(size) * RTRS_SRV_CQE_COST);
}

/*
 * Charges an admitted link's identity for the queues of all its connections. That
 * is done before the others join, while the client can still be told a refusal.
 */
int rtrs_srv_cons_charge_identity(struct rtrs_srv_link *link)
{
	size_t cost = link->cons.service->charge;
	struct rtrs_con_size size;

	if (rtrs_srv_size_queues(link, false, &size))
		cost = size_add(cost, size_mul(link->cons.nr - 1, rtrs_srv_queues_cost(&size)));
	if (!rtrs_srv_identity_charge(link->account, cost, RTRS_SRV_FIXED))
		return -ENOMEM;
	link->cons.identity_charge = cost;
	return 0;
}

int rtrs_srv_con_charge_queues(struct rtrs_srv_con *con)
{
	size_t cost = rtrs_srv_queues_cost(&con->base.size);

	if (!rtrs_srv_budget_charge(NULL, cost, RTRS_SRV_FIXED))
		return -ENOMEM;
	con->charge = cost;
	return 0;
}

static void rtrs_srv_con_interrupt(struct ib_cq *cq, void *base)
{
	rtrs_srv_poller_kick(&to_srv_con(base)->poller);
}

/*
 * The consumer may sleep in a poller, which would hold up every other user of a
 * shared completion queue. So each connection has its own.
 */
static int rtrs_srv_con_create_cq(struct rtrs_srv_con *con)
{
	/*
	 * Vectors are handed out in turn over all links, or clients with few
	 * CPUs would all land on the first ones. Service connections, which are
	 * mostly idle, take their turns separately.
	 */
	static atomic_t turns[2];
	struct ib_device *dev = con->link->dev;
	u32 turn = atomic_inc_return(&turns[rtrs_srv_con_is_service(con)]);
	struct ib_cq_init_attr attr = {
		.cqe = rtrs_cq_entries(&con->base.size),
		.comp_vector = turn % clamp_t(u32, dev->num_comp_vectors, 1, num_online_cpus()),
	};
	struct ib_cq *cq;
	int err;

	cq = ib_create_cq(dev, rtrs_srv_con_interrupt, rtrs_con_async_event, &con->base, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	con->base.cq = cq;
	if (!rtrs_srv_con_is_service(con))
		con->dim = rtrs_srv_moderation_create(cq);
	err = ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
	return min(err, 0);
}

/* After a failure the link ends, and its teardown destroys what was created. */
int rtrs_srv_con_create_queues(struct rtrs_srv_con *con)
{
	struct rtrs_srv_cons *cons = &con->link->cons;
	int err;

	/* A link's rkeys work only within its own protection domain (guarantee 6). */
	if (!cons->pd) {
		struct ib_pd *pd = ib_alloc_pd(con->link->dev, 0);

		if (IS_ERR(pd))
			return PTR_ERR(pd);
		cons->pd = pd;
	}
	err = rtrs_srv_con_create_cq(con);
	if (err)
		return err;
	return rtrs_con_create_qp(&con->base, cons->pd);
}

int rtrs_srv_con_accept(struct rtrs_srv_con *con, const struct rtrs_conn_rsp *rsp)
{
	struct rdma_conn_param param = {
		.private_data = rsp,
		.private_data_len = sizeof(*rsp),
		.initiator_depth = con->initiator_depth,
		.rnr_retry_count = RTRS_RNR_RETRY_FOREVER,
	};
	int err;

	rdma_lock_handler(con->base.cm_id);
	err = rdma_accept(con->base.cm_id, &param);
	rdma_unlock_handler(con->base.cm_id);
	if (err)
		return err;
	WRITE_ONCE(con->base.connected, true);
	/* This publishes the queues, for those who test the flag before they use them. */
	smp_store_release(&con->accepted, true);
	WRITE_ONCE(con->link->cons.nr_accepted, con->link->cons.nr_accepted + 1);
	return 0;
}

void rtrs_srv_con_reject(struct rdma_cm_id *cm_id, int err)
{
	struct rtrs_conn_rsp rsp = {
		.magic = cpu_to_le16(RTRS_MAGIC),
		.version = cpu_to_le16(RTRS_VERSION),
		.errno = cpu_to_le16(err),
	};

	rdma_reject(cm_id, &rsp, sizeof(rsp), IB_CM_REJ_CONSUMER_DEFINED);
}

/* Called by the last rtrs_srv_con_put(). A link drains with its last connection. */
void rtrs_srv_con_drained(struct rtrs_srv_link *link)
{
	if (atomic_dec_and_test(&link->cons.nr_busy))
		rtrs_srv_link_raise(link, RTRS_SRV_EV_DRAINED);
}

void rtrs_srv_con_destroy_queues(struct rtrs_srv_con *con)
{
	rtrs_con_destroy_qp(&con->base);
	rtrs_srv_moderation_destroy(con->dim);
	if (con->base.cq)
		ib_destroy_cq(con->base.cq);
	rtrs_srv_budget_uncharge(NULL, con->charge, RTRS_SRV_FIXED);
}

void rtrs_srv_con_unlist(struct rtrs_srv_con *con)
{
	mutex_lock(&rtrs_srv_mutex);
	list_del_rcu(&con->entry);
	mutex_unlock(&rtrs_srv_mutex);
}

/* This comes last, as the CM id keeps the device from going away. */
void rtrs_srv_con_free(struct rtrs_srv_con *con)
{
	rdma_destroy_id(con->base.cm_id);
	kfree_rcu(con, rcu);
}

void rtrs_srv_cons_init(struct rtrs_srv_cons *cons, u16 nr)
{
	cons->nr = nr;
	atomic_set(&cons->nr_busy, 1);
	INIT_LIST_HEAD(&cons->joiners);
	INIT_LIST_HEAD(&cons->list);
}

/* Hands the worker the next connection that waits to be accepted, or NULL. */
struct rtrs_srv_con *rtrs_srv_cons_next_joiner(struct rtrs_srv_cons *cons)
{
	struct rtrs_srv_con *con;

	mutex_lock(&rtrs_srv_mutex);
	con = list_first_entry_or_null(&cons->joiners, struct rtrs_srv_con, entry);
	if (con) {
		list_del(&con->entry);
		list_add_tail_rcu(&con->entry, &cons->list);
	}
	mutex_unlock(&rtrs_srv_mutex);
	return con;
}

/* Called when every connection has been accepted. */
void rtrs_srv_cons_complete(struct rtrs_srv_cons *cons)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	cons->complete = true;
}

/* Counts the requests that the consumer has. */
unsigned int rtrs_srv_cons_inflight(struct rtrs_srv_cons *cons)
{
	struct rtrs_srv_con *con;
	unsigned int sum = 0;

	rcu_read_lock();
	list_for_each_entry_rcu(con, &cons->list, entry)
		sum += max(atomic_read(&con->refs) - !READ_ONCE(con->end.idle), 0);
	rcu_read_unlock();
	return sum;
}

/*
 * Returns the connection that has the number @cid now, or NULL while the worker has not
 * seen it. The caller holds rtrs_srv_mutex, or is in an RCU read-side section.
 */
struct rtrs_srv_con *rtrs_srv_cons_find(struct rtrs_srv_cons *cons, u16 cid)
{
	struct rtrs_srv_con *con;

	list_for_each_entry_rcu(con, &cons->list, entry, lockdep_is_held(&rtrs_srv_mutex))
		if (con->base.cid == cid && !READ_ONCE(con->end.replaced))
			return con;
	return NULL;
}

/* This comes last in a link's teardown, as the CM ids keep the device from going away. */
void rtrs_srv_cons_free(struct rtrs_srv_cons *cons)
{
	struct rtrs_srv_con *con, *next;

	if (cons->pd)
		ib_dealloc_pd(cons->pd);
	list_for_each_entry_safe(con, next, &cons->list, entry)
		rtrs_srv_con_free(con);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A request is made where nothing may sleep. One that is to be registered needs sleep if
 * its connection has no idle memory region (MR), or with RTRS_QUIRK_MAP_MR_SLEEPS. It then
 * waits for a work item to enter its pages in an MR, and afterwards joins the backlog.
 *
 * By then the request is accepted and must not fail (guarantee 7). So its pages are checked
 * beforehand, and the work item tries again when the driver has no memory.
 */
#include <linux/sched/mm.h>

#include "con.h"
#include "core/quirks.h"
#include "link.h"
#include "mapper.h"
#include "request.h"
#include "work.h"

/* Returns an MR that the caller may fill itself, or NULL if its request needs the mapper. */
struct ib_mr *rtrs_clt_mapper_bypass(struct rtrs_clt_con *con)
{
	if (unlikely(con->link->quirks & RTRS_QUIRK_MAP_MR_SLEEPS))
		return NULL;
	guard(spinlock_irqsave)(&con->base.lock);
	return list_empty(&con->mapper.reqs) ? rtrs_clt_pool_take_mr(&con->pool) : NULL;
}

void rtrs_clt_mapper_kick(struct rtrs_clt_con *con)
{
	lockdep_assert_held(&con->base.lock);
	if (!con->base.stopped)
		queue_delayed_work(rtrs_clt_wq, &con->mapper.work, 0);
}

void rtrs_clt_mapper_add(struct rtrs_clt_con *con, struct rtrs_clt_req *req)
{
	lockdep_assert_held(&con->base.lock);
	req->state = RTRS_CLT_REQ_MAPPING;
	list_add_tail(&req->entry, &con->mapper.reqs);
	rtrs_clt_mapper_kick(con);
}

/* Returns the oldest request if there is an MR for it, or NULL. */
static struct rtrs_clt_req *rtrs_clt_mapper_begin(struct rtrs_clt_con *con)
{
	struct rtrs_clt_req *req;

	guard(spinlock_irq)(&con->base.lock);
	req = list_first_entry_or_null(&con->mapper.reqs, struct rtrs_clt_req, entry);
	if (!req || con->base.stopped)
		return NULL;
	if (!req->mr)
		req->mr = rtrs_clt_pool_take_mr(&con->pool);
	con->mapper.busy_with = req->mr ? req : NULL;
	return con->mapper.busy_with;
}

/* Returns false if the driver has no memory. */
static bool rtrs_clt_mapper_map(struct rtrs_clt_con *con, struct rtrs_clt_req *req)
{
	unsigned int noio = memalloc_noio_save();
	int nr;

	nr = ib_map_mr_sg(req->mr, rtrs_clt_req_sg(req), req->nr_mapped, NULL, RTRS_MR_PAGE);
	memalloc_noio_restore(noio);

	guard(spinlock_irq)(&con->base.lock);
	con->mapper.busy_with = NULL;
	if (nr != req->nr_mapped) {
		queue_delayed_work(rtrs_clt_wq, &con->mapper.work, RTRS_CLT_MEMORY_RETRY);
		return false;
	}
	req->state = RTRS_CLT_REQ_QUEUED;
	list_move_tail(&req->entry, &con->reqs.backlog);
	return true;
}

static void rtrs_clt_mapper_work(struct work_struct *work)
{
	struct rtrs_clt_con *con = container_of(work, struct rtrs_clt_con, mapper.work.work);
	struct rtrs_clt_req *req;
	bool more;

	do {
		req = rtrs_clt_mapper_begin(con);
		more = req && rtrs_clt_mapper_map(con, req);
		/* This posts the backlog, as it does when the send queue has new room. */
		con->base.ops->retired(&con->base);
		cond_resched();
	} while (more);
}

void rtrs_clt_mapper_init(struct rtrs_clt_mapper *mapper)
{
	INIT_LIST_HEAD(&mapper->reqs);
	INIT_DELAYED_WORK(&mapper->work, rtrs_clt_mapper_work);
}

/* The connection is stopped. The requests that remain are collected as not sent. */
void rtrs_clt_mapper_stop(struct rtrs_clt_mapper *mapper)
{
	cancel_delayed_work_sync(&mapper->work);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The workaround for RTRS_QUIRK_MAP_MR_SLEEPS. A request is made where nothing may sleep,
 * so one that is registered waits for a work item to enter its pages in the memory region,
 * and then joins the connection's backlog.
 *
 * By then the request is accepted and must not fail (guarantee 7). So its pages are checked
 * beforehand, and the work item tries again when the driver has no memory.
 */
#include <linux/sched/mm.h>

#include "con.h"
#include "mapper.h"
#include "request.h"
#include "work.h"

static int rtrs_clt_mapper_skip_page(struct ib_mr *mr, u64 addr)
{
	return 0;
}

/* Returns what ib_map_mr_sg() is going to return, and sets the region's length as it will. */
int rtrs_clt_mapper_try(struct rtrs_clt_req *req)
{
	struct ib_mr *mr = req->buf.data_mr;

	mr->page_size = RTRS_MR_PAGE;
	return ib_sg_to_pages(mr, req->sg, req->nr_mapped, NULL, rtrs_clt_mapper_skip_page);
}

void rtrs_clt_mapper_add(struct rtrs_clt_con *con, struct rtrs_clt_req *req)
{
	lockdep_assert_held(&con->base.lock);
	req->state = RTRS_CLT_REQ_MAPPING;
	list_add_tail(&req->entry, &con->mapper.reqs);
	queue_delayed_work(rtrs_clt_wq, &con->mapper.work, 0);
}

/* Until the mapper is stopped, only it takes a request off its list. */
static struct rtrs_clt_req *rtrs_clt_mapper_first(struct rtrs_clt_con *con)
{
	guard(spinlock_irq)(&con->base.lock);
	if (con->base.stopped)
		return NULL;
	return list_first_entry_or_null(&con->mapper.reqs, struct rtrs_clt_req, entry);
}

static bool rtrs_clt_mapper_map(struct rtrs_clt_req *req)
{
	unsigned int noio = memalloc_noio_save();
	int nr;

	nr = ib_map_mr_sg(req->buf.data_mr, req->sg, req->nr_mapped, NULL, RTRS_MR_PAGE);
	memalloc_noio_restore(noio);
	return nr == req->nr_mapped;
}

static void rtrs_clt_mapper_work(struct work_struct *work)
{
	struct rtrs_clt_con *con = container_of(work, struct rtrs_clt_con, mapper.work.work);
	struct rtrs_clt_req *req;

	while ((req = rtrs_clt_mapper_first(con))) {
		if (!rtrs_clt_mapper_map(req)) {
			queue_delayed_work(rtrs_clt_wq, &con->mapper.work, 1);
			return;
		}
		spin_lock_irq(&con->base.lock);
		req->state = RTRS_CLT_REQ_QUEUED;
		list_move_tail(&req->entry, &con->reqs.backlog);
		spin_unlock_irq(&con->base.lock);
		/* This posts the backlog, as it does when the send queue has new room. */
		con->base.ops->retired(&con->base);
		cond_resched();
	}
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

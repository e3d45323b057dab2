// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ways in which a connection is found to be lost: an event of the connection
 * manager or of the adapter, or a failed completion. All of them end in
 * rtrs_con_fail() or rtrs_con_fail_alone(), which tell the connection's owner.
 */
#include <linux/export.h>

#include "rtrs-pri.h"
#include "conn.h"
#include "error.h"
#include "path.h"

/* Tells the owner that the link of @con is lost. @what and @detail must be constant strings. */
void rtrs_con_fail(struct rtrs_con *con, int err, const char *what,
		   const char *detail)
{
	struct rtrs_reason reason = { what, detail, err };

	con->ops->fail(con, &reason);
}
EXPORT_SYMBOL_GPL(rtrs_con_fail);

/* As rtrs_con_fail(), for a cause that a new connection in the same link may not meet. */
void rtrs_con_fail_alone(struct rtrs_con *con, int err, const char *what, const char *detail)
{
	struct rtrs_reason reason = { what, detail, err, .con_only = true };

	con->ops->fail(con, &reason);
}
EXPORT_SYMBOL_GPL(rtrs_con_fail_alone);

/* Fails @con with the reason that the connection manager's event @ev stands for. */
void rtrs_con_cm_lost(struct rtrs_con *con, const struct rdma_cm_event *ev)
{
	switch (ev->event) {
	case RDMA_CM_EVENT_DISCONNECTED:
		rtrs_con_fail_alone(con, -ECONNRESET, "disconnected by the peer", NULL);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		rtrs_con_fail(con, -ENODEV, "RDMA device removed", NULL);
		break;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		rtrs_con_fail(con, -ECONNRESET, "connection manager", rdma_event_msg(ev->event));
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		rtrs_con_fail(con, -EHOSTUNREACH, "server unreachable",
			      rdma_event_msg(ev->event));
		break;
	default:
		rtrs_con_fail_alone(con, ev->status == -ETIMEDOUT ? -ETIMEDOUT : -ECONNRESET,
				    "connection manager", rdma_event_msg(ev->event));
	}
}
EXPORT_SYMBOL_GPL(rtrs_con_cm_lost);

/* Handles the events of a connection's queue pair and completion queue. */
void rtrs_con_async_event(struct ib_event *event, void *context)
{
	struct rtrs_con *con = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		rdma_notify(con->cm_id, event->event);
		break;
	case IB_EVENT_CQ_ERR:
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		rtrs_con_fail_alone(con, -EIO, "adapter event", ib_event_msg(event->event));
		break;
	default:
		break;
	}
}
EXPORT_SYMBOL_GPL(rtrs_con_async_event);

/* A completion has reported @status, which is an error. */
void rtrs_wc_failed(struct rtrs_con *con, enum ib_wc_status status)
{
	if (status != IB_WC_WR_FLUSH_ERR)
		rtrs_count(con->path, RTRS_CNT_FAILED_COMPLETIONS);
	rtrs_con_fail_alone(con, -ECONNRESET, "failed completion", ib_wc_status_msg(status));
}
EXPORT_SYMBOL_GPL(rtrs_wc_failed);

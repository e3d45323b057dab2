/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reporting that a connection is lost.
 */
#ifndef RTRS_CORE_ERROR_H
#define RTRS_CORE_ERROR_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

struct rtrs_con;

void rtrs_con_fail(struct rtrs_con *con, int err, const char *what,
		   const char *detail);
void rtrs_con_fail_alone(struct rtrs_con *con, int err, const char *what, const char *detail);
void rtrs_con_cm_lost(struct rtrs_con *con, const struct rdma_cm_event *ev);
void rtrs_con_async_event(struct ib_event *event, void *context);
void rtrs_wc_failed(struct rtrs_con *con, enum ib_wc_status status);

/* Fails @con because its peer has broken the protocol. */
static inline void rtrs_con_violation(struct rtrs_con *con, const char *detail)
{
	rtrs_con_fail(con, -EPROTO, "protocol violation", detail);
}

#endif /* RTRS_CORE_ERROR_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The worker that takes a link through its states.
 */
#ifndef RTRS_SRV_WORKER_H
#define RTRS_SRV_WORKER_H

#include "link-state.h"

struct rdma_cm_id;
struct rtrs_srv_con;
struct rtrs_srv_link;

struct rtrs_srv_worker {
	/* Others read this with rtrs_srv_link_state(). */
	enum rtrs_srv_state state;
	/* These three are in jiffies. */
	unsigned long state_since;
	unsigned long next_tick;
	/* A connected link does its slower chores at the first tick after this time. */
	unsigned long next_chores;
};

void rtrs_srv_worker_init(struct rtrs_srv_link *link);
void rtrs_srv_worker_add_con(struct rtrs_srv_link *link, struct rtrs_srv_con *con,
			     struct rdma_cm_id *cm_id, u16 cid);

#endif /* RTRS_SRV_WORKER_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_MAPPER_H
#define RTRS_CLT_MAPPER_H

#include <linux/list.h>
#include <linux/workqueue.h>

struct ib_mr;
struct rtrs_clt_con;
struct rtrs_clt_req;

/**
 * struct rtrs_clt_mapper - gives a connection's requests memory regions where it may sleep
 * @reqs: the requests that wait for that
 * @busy_with: the one of them that @work is serving, which nobody else may take off the list
 * @work: serves them, and posts the backlog
 *
 * The connection's lock guards the first two.
 */
struct rtrs_clt_mapper {
	struct list_head reqs;
	struct rtrs_clt_req *busy_with;
	struct delayed_work work;
};

void rtrs_clt_mapper_init(struct rtrs_clt_mapper *mapper);
struct ib_mr *rtrs_clt_mapper_bypass(struct rtrs_clt_con *con);
void rtrs_clt_mapper_kick(struct rtrs_clt_con *con);
void rtrs_clt_mapper_add(struct rtrs_clt_con *con, struct rtrs_clt_req *req);
void rtrs_clt_mapper_stop(struct rtrs_clt_mapper *mapper);

#endif /* RTRS_CLT_MAPPER_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_MAPPER_H
#define RTRS_CLT_MAPPER_H

#include <linux/list.h>
#include <linux/workqueue.h>

struct rtrs_clt_con;
struct rtrs_clt_req;

/**
 * struct rtrs_clt_mapper - fills a connection's memory regions where it may sleep
 * @reqs: the requests that wait for that, under the connection's lock
 * @work: serves them
 */
struct rtrs_clt_mapper {
	struct list_head reqs;
	struct delayed_work work;
};

void rtrs_clt_mapper_init(struct rtrs_clt_mapper *mapper);
int rtrs_clt_mapper_try(struct rtrs_clt_req *req);
void rtrs_clt_mapper_add(struct rtrs_clt_con *con, struct rtrs_clt_req *req);
void rtrs_clt_mapper_stop(struct rtrs_clt_mapper *mapper);

#endif /* RTRS_CLT_MAPPER_H */

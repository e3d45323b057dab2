/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_REPLACE_H
#define RTRS_CLT_REPLACE_H

#include <linux/types.h>

struct rtrs_clt_con;
struct rtrs_clt_link;

typedef void rtrs_clt_replaced_fn(struct rtrs_clt_con *con);

bool rtrs_clt_replace_step(struct rtrs_clt_link *link, rtrs_clt_replaced_fn *replaced);

#endif /* RTRS_CLT_REPLACE_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_REVOKE_H
#define RTRS_CLT_REVOKE_H

#include <linux/types.h>

struct rtrs_clt_con;
struct rtrs_clt_link;

u32 rtrs_clt_nr_exposed(const struct rtrs_clt_link *link);
int rtrs_clt_revoke(struct rtrs_clt_link *link, const struct rtrs_clt_con *only);

#endif /* RTRS_CLT_REVOKE_H */

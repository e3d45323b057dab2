/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_BOUNCE_H
#define RTRS_CLT_BOUNCE_H

struct rtrs_clt_link;
struct rtrs_clt_req;

int rtrs_clt_bounce_init(struct rtrs_clt_link *link);
void rtrs_clt_bounce_exit(struct rtrs_clt_link *link);
int rtrs_clt_bounce_map(struct rtrs_clt_link *link, struct rtrs_clt_req *req);
void rtrs_clt_bounce_unmap(struct rtrs_clt_link *link, struct rtrs_clt_req *req);

#endif /* RTRS_CLT_BOUNCE_H */

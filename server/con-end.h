/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How connections end, one by one or all those of a link.
 */
#ifndef RTRS_SRV_CON_END_H
#define RTRS_SRV_CON_END_H

struct rtrs_srv_link;

void rtrs_srv_cons_stop_lost(struct rtrs_srv_link *link);
void rtrs_srv_cons_reap(struct rtrs_srv_link *link);
void rtrs_srv_cons_stop_all(struct rtrs_srv_link *link);
void rtrs_srv_cons_await_stopped(struct rtrs_srv_link *link);

#endif /* RTRS_SRV_CON_END_H */

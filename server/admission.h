/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a link enters its session, and leaves it.
 */
#ifndef RTRS_SRV_ADMISSION_H
#define RTRS_SRV_ADMISSION_H

struct rtrs_srv_link;

void rtrs_srv_admission_try(struct rtrs_srv_link *link);
void rtrs_srv_admission_yield_name(struct rtrs_srv_link *link);
void rtrs_srv_admission_leave(struct rtrs_srv_link *link);

#endif /* RTRS_SRV_ADMISSION_H */

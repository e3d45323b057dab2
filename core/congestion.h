/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What all links between two addresses know of the network between them.
 */
#ifndef RTRS_CORE_CONGESTION_H
#define RTRS_CORE_CONGESTION_H

#include <linux/socket.h>
#include <linux/types.h>

struct rtrs_congestion;

struct rtrs_congestion *rtrs_congestion_get(const struct sockaddr_storage *local,
					    const struct sockaddr_storage *peer);
void rtrs_congestion_put(struct rtrs_congestion *record);
void rtrs_congestion_note_heard(struct rtrs_congestion *record, unsigned long when);
u32 rtrs_congestion_quiet_ms(const struct rtrs_congestion *record);
u32 rtrs_congestion_delay_ms(const struct rtrs_congestion *record);
void rtrs_congestion_note_delay(struct rtrs_congestion *record, u32 delay_ms);
u32 rtrs_congestion_patience_ms(const struct rtrs_congestion *record, u32 least_ms);

#endif /* RTRS_CORE_CONGESTION_H */

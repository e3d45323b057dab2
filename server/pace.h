/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_SRV_PACE_H
#define RTRS_SRV_PACE_H

#include <linux/types.h>

struct rtrs_srv_connect;

bool rtrs_srv_pace_defers(const struct rtrs_srv_connect *cr);
void rtrs_srv_pace_note_accept(unsigned long began);

#endif /* RTRS_SRV_PACE_H */

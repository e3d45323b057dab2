/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The shrinker that frees idle data buffers.
 */
#ifndef RTRS_SRV_SHRINKER_H
#define RTRS_SRV_SHRINKER_H

int rtrs_srv_shrinker_init(void);
void rtrs_srv_shrinker_exit(void);

#endif /* RTRS_SRV_SHRINKER_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Log messages about clients.
 */
#ifndef RTRS_SRV_LOG_H
#define RTRS_SRV_LOG_H

#include <linux/atomic.h>
#include <linux/compiler.h>
#include <linux/types.h>

struct rtrs_srv_refusals {
	atomic_long_t paths;
	/* Those of the paths that were refused for a missing or wrong secret. */
	atomic_long_t authentications;
};

extern struct rtrs_srv_refusals rtrs_srv_refusals;

void rtrs_srv_count_refusal(int err);
__printf(2, 3) void rtrs_srv_log(bool admitted, const char *fmt, ...);

#endif /* RTRS_SRV_LOG_H */

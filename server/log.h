/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Log messages about clients.
 */
#ifndef RTRS_SRV_LOG_H
#define RTRS_SRV_LOG_H

#include <linux/compiler.h>
#include <linux/types.h>

__printf(2, 3) void rtrs_srv_log(bool admitted, const char *fmt, ...);

#endif /* RTRS_SRV_LOG_H */

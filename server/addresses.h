/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_SRV_ADDRESSES_H
#define RTRS_SRV_ADDRESSES_H

#include <linux/socket.h>

struct rtrs_srv_ctx;

bool rtrs_srv_serves(const struct rtrs_srv_ctx *ctx, const struct sockaddr_storage *addr);
size_t rtrs_srv_list_addrs(const struct rtrs_srv_ctx *ctx, struct sockaddr_storage *addrs,
			   size_t max);

#endif /* RTRS_SRV_ADDRESSES_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Helpers for the addresses of paths. The parser and printers are in rtrs.h.
 */
#ifndef RTRS_CORE_ADDR_H
#define RTRS_CORE_ADDR_H

#include <linux/socket.h>
#include <linux/types.h>

/* Room for "gid:" and eight groups of four digits, or "ip:" and any IPv6 address. */
#define RTRS_ADDR_STR_SIZE	52

void rtrs_addr_set_port(struct sockaddr_storage *addr, u16 port);
void rtrs_addr_copy(struct sockaddr_storage *to,
		    const struct sockaddr_storage *from);
bool rtrs_addr_same_host(const struct sockaddr_storage *a,
			 const struct sockaddr_storage *b);

#endif /* RTRS_CORE_ADDR_H */

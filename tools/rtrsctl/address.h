/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns what people type into the addresses that the kernel takes. */
#ifndef RTRSCTL_ADDRESS_H
#define RTRSCTL_ADDRESS_H

#include <sys/socket.h>

#include "util.h"

/*
 * A route is the pair of addresses for a path that may not exist yet. Both are in the
 * kernel's notation.
 */
struct route {
	const char *src;	/* NULL while the routing table has no way to @dst */
	const char *dst;
	bool src_given;		/* the user chose @src, and not the routing table */
};

const char *parse_network(const char *text);
bool network_covers(const char *network, const char *address);
const char *parse_route(const char *text);
enum status routes_resolve(const char *text, struct list *routes);
const char *route_text(const struct route *route);
const char *routes_describe(const struct list *routes, const char *port);
bool route_matches(const struct route *route, const char *path_name);

bool address_to_socket(const char *address, struct sockaddr_storage *socket);
const char *address_interface(const char *address);
const char *interface_address(const char *interface, int family);
const char *without_ip_prefixes(const char *text);

#endif

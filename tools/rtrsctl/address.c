// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns what people type for a path, "[SOURCE@]SERVER", into the addresses that the
 * kernel takes. The kernel writes an address as "ip:ADDRESS" or "gid:GID".
 */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "address.h"

#define DIGITS		"0123456789"
#define HOST_CHARS	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS ".-_"

static const char *socket_to_address(const struct sockaddr *socket)
{
	char host[NI_MAXHOST] = "";

	getnameinfo(socket, sizeof(struct sockaddr_in6), host, sizeof(host), NULL, 0,
		    NI_NUMERICHOST);
	return format("ip:%s", host);
}

bool address_to_socket(const char *address, struct sockaddr_storage *socket)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;
	const char *host = after_prefix(address, "ip:");

	if (!host || getaddrinfo(host, "1", &hints, &found))
		return false;
	memcpy(socket, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return true;
}

/* Drops the "%interface" of a link-local address, which sysfs does not show. */
static const char *without_scope(const char *address)
{
	return format("%.*s", (int)strcspn(address, "%"), address);
}

/* Returns a GID as sysfs shows it, in eight full groups, or NULL if @text lacks "gid:". */
static const char *parse_gid(const char *text)
{
	const char *gid = after_prefix(text, "gid:"), *result = "gid";
	uint16_t groups[8];

	if (!gid)
		return NULL;
	if (inet_pton(AF_INET6, gid, groups) != 1)
		die(BAD_INPUT, "'%s' is not a GID", text);
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		result = format("%s:%04x", result, ntohs(groups[i]));
	return result;
}

/* Returns the bare host name or IP address. */
static const char *parse_host(const char *text)
{
	const char *host = after_prefix(text, "ip:") ?: text;
	size_t len = strlen(host);
	struct in6_addr binary;

	if (len > 2 && host[0] == '[' && host[len - 1] == ']')
		host = format("%.*s", (int)len - 2, host + 1);
	if (inet_pton(AF_INET, host, &binary) == 1 ||
	    inet_pton(AF_INET6, without_scope(host), &binary) == 1)
		return host;
	if (strstr(host, "]:") || (strchr(host, ':') && strchr(host, ':') == strrchr(host, ':')))
		die(BAD_INPUT, "'%s': give the port apart from the address", text);
	/* The resolver would read 10.1 as 10.0.0.1, and 010.0.0.1 as 8.0.0.1. */
	if (host[strspn(host, HOST_CHARS)] || !host[strspn(host, DIGITS ".")])
		die(BAD_INPUT, "'%s' is neither an address nor a host name", text);
	return host;
}

static void split_route(const char *text, const char **src, const char **dst)
{
	const char *at = strchr(text, '@');

	if (strchr(text, ','))
		die(BAD_INPUT, "'%s': put a space between paths, and '@' after a source", text);
	*src = at ? format("%.*s", (int)(at - text), text) : NULL;
	*dst = at ? at + 1 : text;
	if (*src && !parse_gid(*src) != !parse_gid(*dst))
		die(BAD_INPUT, "'%s': either both ends are GIDs or neither is", text);
}

/* Ends the program unless @text could name a path. No host name is looked up. */
const char *parse_route(const char *text)
{
	const char *src, *dst;

	split_route(text, &src, &dst);
	if (parse_gid(dst))
		return text;
	parse_host(dst);
	if (src)
		parse_host(src);
	return text;
}

/* Returns "ADDRESS[/BITS]" in the kernel's notation, or NULL if @text is no address. */
const char *parse_network(const char *text)
{
	char *bits = format("%s", text), *host = strsep(&bits, "/"), shown[INET6_ADDRSTRLEN];
	const char *address = parse_gid(host), *ip = after_prefix(host, "ip:") ?: host;
	int family = strchr(ip, ':') ? AF_INET6 : AF_INET;
	struct in6_addr binary;

	if (!address && inet_pton(family, ip, &binary) != 1)
		return NULL;
	if (!address)
		address = format("ip:%s", inet_ntop(family, &binary, shown, sizeof(shown)));
	if (!bits)
		return address;
	return format("%s/%lld", address,
		      parse_number("a network's prefix", bits, 0, family == AF_INET ? 32 : 128));
}

/* An IPv4 address is kept in its mapped form, which the kernel takes for the same address. */
struct prefix {
	enum { INVALID, IPV4, IPV6, GID } kind;
	struct in6_addr bytes;
	int bits;
};

static struct prefix read_prefix(const char *text)
{
	const char *gid = after_prefix(text, "gid:"), *rest = gid ?: after_prefix(text, "ip:");
	char *bits = format("%s", rest ?: "");
	const char *host = without_scope(strsep(&bits, "/"));
	bool dotted = !strchr(host, ':');
	struct prefix prefix = { .bits = bits ? atoi(bits) + (dotted ? 96 : 0) : 128 };

	if (inet_pton(AF_INET6, dotted ? format("::ffff:%s", host) : host, &prefix.bytes) != 1 ||
	    prefix.bits < 0 || prefix.bits > 128)
		return prefix;
	if (gid)
		prefix.kind = GID;
	else if (IN6_IS_ADDR_V4MAPPED(&prefix.bytes) && prefix.bits >= 96)
		prefix.kind = IPV4;
	else
		prefix.kind = IPV6;
	return prefix;
}

/* Both are in the kernel's notation. A text that is no network, such as "any", covers nothing. */
bool network_covers(const char *network, const char *address)
{
	struct prefix net = read_prefix(network), host = read_prefix(address);
	int whole = net.bits / 8, rest = net.bits % 8;

	if (!net.kind || net.kind != host.kind || memcmp(&net.bytes, &host.bytes, whole))
		return false;
	return !rest || !((net.bytes.s6_addr[whole] ^ host.bytes.s6_addr[whole]) >> (8 - rest));
}

/*
 * Returns the source address that the routing table gives for @dst, or NULL.
 * Connecting a datagram socket makes the kernel choose one, and sends nothing.
 */
static const char *routed_source(const struct addrinfo *dst)
{
	int fd = socket(dst->ai_family, SOCK_DGRAM, 0);
	struct sockaddr_storage src;
	socklen_t len = sizeof(src);
	bool found;

	if (fd < 0)
		return NULL;
	found = !connect(fd, dst->ai_addr, dst->ai_addrlen) &&
		!getsockname(fd, (struct sockaddr *)&src, &len);
	close(fd);
	return found ? socket_to_address((struct sockaddr *)&src) : NULL;
}

static bool is_link_local(const struct sockaddr *socket)
{
	return socket->sa_family == AF_INET6 &&
	       IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)socket)->sin6_addr);
}

static bool has_ip_address(const struct ifaddrs *entry, int family)
{
	int found = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;

	return (found == AF_INET || found == AF_INET6) && (!family || found == family);
}

/* Returns an address of the interface, or NULL. It is link-local only if there is no other. */
const char *interface_address(const char *interface, int family)
{
	const char *address = NULL;
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return NULL;
	for (struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
		if (!same(entry->ifa_name, interface) || !has_ip_address(entry, family))
			continue;
		address = socket_to_address(entry->ifa_addr);
		if (!is_link_local(entry->ifa_addr))
			break;
	}
	freeifaddrs(all);
	return address;
}

/* Returns the interface that has this local address, or NULL. */
const char *address_interface(const char *address)
{
	const char *interface = NULL;
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return NULL;
	for (struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
		if (has_ip_address(entry, AF_UNSPEC) &&
		    same(without_scope(socket_to_address(entry->ifa_addr)), without_scope(address)))
			interface = format("%.*s", (int)strcspn(entry->ifa_name, ":"),
					   entry->ifa_name);
	freeifaddrs(all);
	return interface;
}

static int look_up(const char *text, int family, struct addrinfo **found)
{
	struct addrinfo hints = { .ai_family = family, .ai_socktype = SOCK_DGRAM };

	return getaddrinfo(parse_host(text), "1", &hints, found);
}

static const char *given_source(const char *text, int family)
{
	struct addrinfo *found;
	const char *address;

	if (if_nametoindex(text))
		return interface_address(text, family);
	if (look_up(text, family, &found))
		return NULL;
	address = socket_to_address(found->ai_addr);
	freeaddrinfo(found);
	return address;
}

static void add_route(struct list *routes, struct route route)
{
	const struct route *other;

	list_for_each(other, routes)
		if (same(route_text(other), route_text(&route)))
			return;
	list_add(routes, memcpy(scratch(sizeof(route)), &route, sizeof(route)));
}

static enum status add_ip_route(struct list *routes, const char *src, const struct addrinfo *dst)
{
	struct route route = { .dst = socket_to_address(dst->ai_addr), .src_given = src };

	if (is_link_local(dst->ai_addr) && !strchr(route.dst, '%'))
		return fail(BAD_INPUT, "%s is link-local: add %%INTERFACE to it",
			    without_ip_prefixes(route.dst));
	route.src = src ? given_source(src, dst->ai_family) : routed_source(dst);
	if (src && !route.src)
		return fail(UNREACHABLE, "the source %s has no IPv%d address", src,
			    dst->ai_family == AF_INET ? 4 : 6);
	add_route(routes, route);
	return OK;
}

/*
 * Adds a route to each address of the server. Only the address family that the
 * resolver prefers counts, as the other one most likely takes the same network links.
 */
enum status routes_resolve(const char *text, struct list *routes)
{
	enum status status = OK;
	struct addrinfo *found;
	const char *src, *dst;
	int error;

	split_route(text, &src, &dst);
	if (parse_gid(dst)) {
		add_route(routes, (struct route){ parse_gid(src), parse_gid(dst), src });
		return OK;
	}
	error = look_up(dst, AF_UNSPEC, &found);
	if (error)
		return fail(UNREACHABLE, "cannot look up %s: %s", dst, gai_strerror(error));
	for (struct addrinfo *entry = found; entry && !status; entry = entry->ai_next)
		if (entry->ai_family == found->ai_family)
			status = add_ip_route(routes, src, entry);
	freeaddrinfo(found);
	return status;
}

const char *route_text(const struct route *route)
{
	return route->src ? format("%s@%s", route->src, route->dst) : route->dst;
}

/* Names the servers of @routes for a message. @port may be NULL. */
const char *routes_describe(const struct list *routes, const char *port)
{
	const struct route *route;
	struct list servers = {};
	const char *text;

	list_for_each(route, routes)
		list_add_once(&servers, without_ip_prefixes(route->dst));
	text = list_join(&servers, " or ");
	return port ? format("%s (port %s)", text, port) : text;
}

/*
 * Tells whether the path of this name takes the route. The source counts only if the
 * user gave it, as the routing table may choose another one today.
 */
bool route_matches(const struct route *route, const char *path_name)
{
	struct list ends = split(path_name, "@");

	return same(list_at(&ends, 1), without_scope(route->dst)) &&
	       (!route->src_given || same(list_at(&ends, 0), without_scope(route->src)));
}

const char *without_ip_prefixes(const char *text)
{
	struct list ends = split(text, "@"), plain = {};
	const char *end;

	list_for_each(end, &ends)
		list_add(&plain, after_prefix(end, "ip:") ?: end);
	return list_join(&plain, "@");
}

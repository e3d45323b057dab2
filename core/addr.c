// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Addresses in text: "ip:" with IPv4 or IPv6, and "gid:".
 */
#include <linux/export.h>
#include <linux/inet.h>
#include <net/ipv6.h>
#include <net/net_namespace.h>
#include <rdma/ib.h>
#include <rdma/rdma_cm.h>

#include "rtrs.h"
#include "addr.h"

/* The parser also accepts an interface's name as the scope of an address. */
#define RTRS_ADDR_TEXT_SIZE	(RTRS_ADDR_STR_SIZE + IFNAMSIZ)

void rtrs_addr_set_port(struct sockaddr_storage *addr, u16 port)
{
	struct sockaddr_ib *ib = (struct sockaddr_ib *)addr;

	switch (addr->ss_family) {
	case AF_INET:
		((struct sockaddr_in *)addr)->sin_port = htons(port);
		break;
	case AF_INET6:
		((struct sockaddr_in6 *)addr)->sin6_port = htons(port);
		break;
	case AF_IB:
		ib->sib_sid = cpu_to_be64(RDMA_IB_IP_PS_IB | port);
		ib->sib_sid_mask = cpu_to_be64(U64_MAX);
		ib->sib_pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
		break;
	}
}
EXPORT_SYMBOL_GPL(rtrs_addr_set_port);

/* Reads only as many bytes of @from as its family has, and clears the rest of @to. */
void rtrs_addr_copy(struct sockaddr_storage *to,
		    const struct sockaddr_storage *from)
{
	memset(to, 0, sizeof(*to));
	memcpy(to, from, rdma_addr_size((const struct sockaddr *)from));
}
EXPORT_SYMBOL_GPL(rtrs_addr_copy);

/* Ports and scopes are ignored, as they are in a path's name. */
bool rtrs_addr_same_host(const struct sockaddr_storage *a,
			 const struct sockaddr_storage *b)
{
	if (a->ss_family != b->ss_family)
		return false;

	switch (a->ss_family) {
	case AF_INET:
		return ((const struct sockaddr_in *)a)->sin_addr.s_addr ==
		       ((const struct sockaddr_in *)b)->sin_addr.s_addr;
	case AF_INET6:
		return ipv6_addr_equal(&((const struct sockaddr_in6 *)a)->sin6_addr,
				       &((const struct sockaddr_in6 *)b)->sin6_addr);
	case AF_IB:
		return !ib_addr_cmp(&((const struct sockaddr_ib *)a)->sib_addr,
				    &((const struct sockaddr_ib *)b)->sib_addr);
	default:
		return false;
	}
}
EXPORT_SYMBOL_GPL(rtrs_addr_same_host);

static int rtrs_parse_gid(const char *text, struct sockaddr_storage *addr)
{
	struct sockaddr_ib *ib = (struct sockaddr_ib *)addr;
	const char *end;

	if (!in6_pton(text, -1, ib->sib_addr.sib_raw, -1, &end) || *end)
		return -EINVAL;
	ib->sib_family = AF_IB;
	return 0;
}

static int rtrs_parse_one(const char *str, size_t len, u16 port,
			  struct sockaddr_storage *addr)
{
	char buf[RTRS_ADDR_TEXT_SIZE], *text;
	int err;

	if (len >= sizeof(buf))
		return -EINVAL;
	memcpy(buf, str, len);
	buf[len] = '\0';
	text = strim(buf);
	/* The kernel's parsers would stop at a newline and ignore the rest. */
	if (strchr(text, '\n'))
		return -EINVAL;

	memset(addr, 0, sizeof(*addr));
	if (!strncasecmp(text, "ip:", 3))
		err = inet_pton_with_scope(&init_net, strchr(text + 3, ':') ?
					   AF_INET6 : AF_INET, text + 3, NULL, addr);
	else if (!strncasecmp(text, "gid:", 4))
		err = rtrs_parse_gid(text + 4, addr);
	else
		err = -EPROTONOSUPPORT;
	if (!err)
		rtrs_addr_set_port(addr, port);
	return err;
}

/**
 * rtrs_addr_to_sockaddr() - parse "dst", "src,dst" or "src@dst"
 * @str: the text; space around an address is ignored
 * @len: how many of its bytes count
 * @port: the destination's port
 * @addr: points to storage for both; @addr->src becomes NULL if there is none
 *
 * Context: May sleep.
 * Return: 0; -EPROTONOSUPPORT if the destination starts with neither "ip:" nor
 * "gid:"; -EINVAL for any other mistake.
 */
int rtrs_addr_to_sockaddr(const char *str, size_t len, u16 port,
			  struct rtrs_addr *addr)
{
	const char *sep;

	len = strnlen(str, len);
	sep = memchr(str, ',', len) ?: memchr(str, '@', len);
	if (!sep) {
		addr->src = NULL;
		return rtrs_parse_one(str, len, port, addr->dst);
	}
	if (rtrs_parse_one(str, sep - str, 0, addr->src))
		return -EINVAL;
	return rtrs_parse_one(sep + 1, str + len - sep - 1, port, addr->dst);
}
EXPORT_SYMBOL(rtrs_addr_to_sockaddr);

/**
 * sockaddr_to_str() - print an address, without port or scope
 * @addr: the address
 * @buf: where to
 * @len: its size
 *
 * Return: the number of characters written, without the NUL.
 */
int sockaddr_to_str(const struct sockaddr *addr, char *buf, size_t len)
{
	switch (addr->sa_family) {
	case AF_INET:
		return scnprintf(buf, len, "ip:%pI4",
				 &((const struct sockaddr_in *)addr)->sin_addr);
	case AF_INET6:
		return scnprintf(buf, len, "ip:%pI6c",
				 &((const struct sockaddr_in6 *)addr)->sin6_addr);
	case AF_IB:
		return scnprintf(buf, len, "gid:%pI6",
				 &((const struct sockaddr_ib *)addr)->sib_addr);
	default:
		return scnprintf(buf, len, "<invalid address family>");
	}
}
EXPORT_SYMBOL(sockaddr_to_str);

/**
 * rtrs_addr_to_str() - print "src@dst", or "dst" if there is no source
 * @addr: the addresses
 * @buf: where to
 * @len: its size
 *
 * Return: the number of characters written, without the NUL.
 */
int rtrs_addr_to_str(const struct rtrs_addr *addr, char *buf, size_t len)
{
	int n = 0;

	if (addr->src) {
		n = sockaddr_to_str((const struct sockaddr *)addr->src, buf, len);
		n += scnprintf(buf + n, len - n, "@");
	}
	return n + sockaddr_to_str((const struct sockaddr *)addr->dst, buf + n, len - n);
}
EXPORT_SYMBOL(rtrs_addr_to_str);

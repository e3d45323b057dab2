// SPDX-License-Identifier: GPL-2.0-or-later
/* ICMP echo, to tell a broken network link from one that drops only large packets. */
#include <netinet/icmp6.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <string.h>
#include <unistd.h>

#include "ping.h"

#define ATTEMPTS	3
#define WAIT_US		500000

static int open_socket(const struct route *route, int *family)
{
	struct timeval wait = { .tv_usec = WAIT_US };
	struct sockaddr_storage src, dst;
	int fd, unfragmented = IP_PMTUDISC_DO;
	bool v4;

	if (!address_to_socket(route->src, &src) || !address_to_socket(route->dst, &dst))
		return -1;
	*family = dst.ss_family;
	v4 = *family == AF_INET;
	fd = socket(*family, SOCK_RAW, v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6);
	if (fd < 0)
		return -1;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait)) ||
	    setsockopt(fd, v4 ? SOL_IP : SOL_IPV6, v4 ? IP_MTU_DISCOVER : IPV6_MTU_DISCOVER,
		       &unfragmented, sizeof(unfragmented)) ||
	    bind(fd, (struct sockaddr *)&src, sizeof(src))) {
		close(fd);
		return -1;
	}
	/* A raw socket would take the port for a protocol number. */
	((struct sockaddr_in *)&dst)->sin_port = 0;
	if (connect(fd, (struct sockaddr *)&dst, sizeof(dst))) {
		close(fd);
		return -1;
	}
	return fd;
}

/*
 * IPv4 and IPv6 lay an echo request out alike. The checksum is for IPv4, as the kernel
 * computes the one for IPv6.
 */
static void fill_request(struct icmphdr *echo, int family, int size)
{
	uint32_t sum;

	echo->type = family == AF_INET ? ICMP_ECHO : ICMP6_ECHO_REQUEST;
	echo->un.echo.id = getpid();
	echo->un.echo.sequence = size;
	sum = htons(echo->type << 8) + echo->un.echo.id + echo->un.echo.sequence;
	sum = (sum & 0xffff) + (sum >> 16);
	echo->checksum = ~(sum + (sum >> 16));
}

static bool await_reply(int fd, int family, const struct icmphdr *request)
{
	double deadline = seconds_now() + WAIT_US / 1e6;
	unsigned char packet[128] = {};
	struct icmphdr reply;

	while (seconds_now() < deadline && recv(fd, packet, sizeof(packet), 0) > 0) {
		/* Only IPv4 sockets pass the IP header on. */
		memcpy(&reply, packet + (family == AF_INET ? 4 * (packet[0] & 15) : 0),
		       sizeof(reply));
		if (reply.type == (family == AF_INET ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY) &&
		    reply.un.gateway == request->un.gateway)
			return true;
	}
	return false;
}

/* Tells whether the server answers an unfragmented IP packet of this size. It needs root. */
bool ping(const struct route *route, int packet_size)
{
	struct icmphdr *request = scratch(packet_size);
	int family, fd = open_socket(route, &family);
	bool answered = false;
	size_t len;

	if (fd < 0)
		return false;
	len = packet_size - (family == AF_INET ? sizeof(struct iphdr) : sizeof(struct ip6_hdr));
	fill_request(request, family, packet_size);
	for (int i = 0; i < ATTEMPTS && !answered; i++)
		answered = send(fd, request, len, 0) > 0 && await_reply(fd, family, request);
	close(fd);
	return answered;
}

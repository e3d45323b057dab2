/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * As much of the kernel as the parsers need, on a little-endian host. The
 * kernel headers that they include are empty files here; see "run".
 */
#ifndef SHIM_H
#define SHIM_H

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <linux/types.h>
#include <net/if.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The kernel uses it as a plain name. */
#undef errno

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s16 s16;
typedef __s64 s64;
typedef __u8 uuid_t[16];

struct bio_vec;
struct kvec;
struct scatterlist;

struct list_head {
	struct list_head *next, *prev;
};

bool list_empty_careful(const struct list_head *head);

#define U64_MAX			(~0ULL)
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define EXPORT_SYMBOL(name)	struct name
#define EXPORT_SYMBOL_GPL	EXPORT_SYMBOL
#define EXPORT_SYMBOL_IF_KUNIT	EXPORT_SYMBOL
#define min			MIN
#define strscpy(to, from, size)	snprintf(to, size, "%s", from)

#define le16_to_cpu		le16toh
#define le32_to_cpu		le32toh
#define le64_to_cpu		le64toh
#define cpu_to_le16		htole16
#define cpu_to_le32		htole32
#define cpu_to_le64		htole64
#define cpu_to_be16		htobe16
#define cpu_to_be64		htobe64

static inline bool is_power_of_2(u64 n)
{
	return n && !(n & (n - 1));
}

static inline int order_base_2(u64 n)
{
	return n > 1 ? 64 - __builtin_clzll(n - 1) : 0;
}

/* Text */

char *strim(char *text);
void *memchr_inv(const void *start, int byte, size_t len);
int kstrtoint(const char *text, unsigned int base, int *to);
int kstrtouint(const char *text, unsigned int base, unsigned int *to);
int scnprintf(char *buf, size_t size, const char *format, ...);

/* Addresses */

#define RDMA_IB_IP_PS_IB	0x00000000013f0000ULL
#define IB_DEFAULT_PKEY_FULL	0xffff
#define init_net		in6addr_any
#define ipv6_addr_equal		IN6_ARE_ADDR_EQUAL
#define ib_addr_cmp(a, b)	memcmp(a, b, sizeof(struct ib_addr))

struct ib_addr {
	u8 sib_raw[16];
};

struct sockaddr_ib {
	sa_family_t sib_family;
	__be16 sib_pkey;
	__be32 sib_flowinfo;
	struct ib_addr sib_addr;
	__be64 sib_sid, sib_sid_mask, sib_scope_id;
};

int rdma_addr_size(const struct sockaddr *addr);
int in4_pton(const char *text, int len, u8 *to, int delimiter, const char **end);
int in6_pton(const char *text, int len, u8 *to, int delimiter, const char **end);
int inet_pton_with_scope(const void *net, sa_family_t family, const char *text,
			 const char *port, struct sockaddr_storage *addr);

#endif

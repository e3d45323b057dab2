// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's library, by way of the C library. */
#include <assert.h>
#include <stdarg.h>

#include "shim.h"

char *strim(char *text)
{
	size_t len = strlen(text);

	while (len && isspace((u8)text[len - 1]))
		text[--len] = '\0';
	while (isspace((u8)*text))
		text++;
	return text;
}

void *memchr_inv(const void *start, int byte, size_t len)
{
	const u8 *at;

	for (at = start; len; at++, len--)
		if (*at != byte)
			return (void *)at;
	return NULL;
}

int kstrtoint(const char *text, unsigned int base, int *to)
{
	char *end;
	long value = strtol(text, &end, base);

	if (end == text || *end || isspace((u8)*text))
		return -EINVAL;
	if (value != (int)value)
		return -ERANGE;
	*to = value;
	return 0;
}

/* No parser takes a number that is too large for an int. */
int kstrtouint(const char *text, unsigned int base, unsigned int *to)
{
	return *text == '-' ? -EINVAL : kstrtoint(text, base, (int *)to);
}

/* Of the kernel's own conversions, it knows an address at the end of the format. */
int scnprintf(char *buf, size_t size, const char *format, ...)
{
	const char *mark = strstr(format, "%pI");
	char address[INET6_ADDRSTRLEN];
	va_list args;
	int len;

	va_start(args, format);
	if (mark) {
		inet_ntop(mark[3] == '4' ? AF_INET : AF_INET6, va_arg(args, void *), address,
			  sizeof(address));
		len = snprintf(buf, size, "%.*s%s", (int)(mark - format), format, address);
	} else {
		len = vsnprintf(buf, size, format, args);
	}
	va_end(args);
	return size ? min((size_t)len, size - 1) : 0;
}

int rdma_addr_size(const struct sockaddr *addr)
{
	if (addr->sa_family == AF_IB)
		return sizeof(struct sockaddr_ib);
	if (addr->sa_family == AF_INET6)
		return sizeof(struct sockaddr_in6);
	return sizeof(struct sockaddr_in);
}

int in4_pton(const char *text, int len, u8 *to, int delimiter, const char **end)
{
	assert(len == -1 && delimiter <= 0 && !end);
	return inet_pton(AF_INET, text, to);
}

int in6_pton(const char *text, int len, u8 *to, int delimiter, const char **end)
{
	assert(len == -1 && delimiter <= 0);
	if (end)
		*end = strchr(text, '\0');
	return inet_pton(AF_INET6, text, to);
}

/* There are no interfaces here, and so no scopes. */
int inet_pton_with_scope(const void *net, sa_family_t family, const char *text,
			 const char *port, struct sockaddr_storage *addr)
{
	void *to = family == AF_INET ? (void *)&((struct sockaddr_in *)addr)->sin_addr :
				       &((struct sockaddr_in6 *)addr)->sin6_addr;

	if (inet_pton(family, text, to) != 1)
		return -EINVAL;
	addr->ss_family = family;
	return 0;
}

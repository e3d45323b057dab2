// SPDX-License-Identifier: GPL-2.0-or-later
/* A path that parses must print, within any buffer, and parse again to the same. */
#include "fuzz.h"
#include "core/addr.c"

static void check_printing(const struct rtrs_addr *addr, size_t room)
{
	struct sockaddr_storage src, dst;
	struct rtrs_addr again = { &src, &dst };
	char whole[2 * RTRS_ADDR_STR_SIZE], *cut = malloc(room);
	size_t len = rtrs_addr_to_str(addr, whole, sizeof(whole));

	assert(!rtrs_addr_to_sockaddr(whole, len, 1, &again));
	assert(rtrs_addr_same_host(addr->dst, &dst) && !addr->src == !again.src);
	assert(!addr->src || rtrs_addr_same_host(addr->src, &src));
	assert((size_t)rtrs_addr_to_str(addr, cut, room) == min(len, room - 1));
	assert(!strncmp(cut, whole, room - 1));
	free(cut);
}

void fuzz(struct input *in)
{
	struct sockaddr_storage src, dst;
	struct rtrs_addr addr = { &src, &dst };
	size_t size;
	char *text = take_rest(in, &size);
	int err = rtrs_addr_to_sockaddr(text, size, 1234, &addr);

	assert(!err || err == -EINVAL || err == -EPROTONOSUPPORT);
	if (!err)
		check_printing(&addr, size / 2 + 1);
	free(text);
}

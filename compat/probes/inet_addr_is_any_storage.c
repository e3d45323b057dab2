// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 6.16 inet_addr_is_any() takes a struct sockaddr_storage. */
#include <linux/inet.h>

static inline void probe(struct sockaddr_storage *addr)
{
	inet_addr_is_any(addr);
}

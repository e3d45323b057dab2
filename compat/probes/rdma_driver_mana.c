// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux has had the mana driver since 6.2. */
#include <rdma/ib_verbs.h>

static inline int probe(void)
{
	return RDMA_DRIVER_MANA;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux 6.17 added WQ_PERCPU for what had been the default. */
#include <linux/workqueue.h>

static inline void probe(unsigned int *flags)
{
	*flags = WQ_PERCPU;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux 7.0 added allocators that take a type. */
#include <linux/slab.h>

static inline void probe(int **number)
{
	*number = kzalloc_obj(**number);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux 6.5 gave a block device's holder callbacks, and took the mode from closing. */
#include <linux/blkdev.h>

static inline void probe(struct blk_holder_ops *ops)
{
	ops->mark_dead = NULL;
}

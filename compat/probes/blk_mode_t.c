// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux 6.5 gave block devices open modes of their own. */
#include <linux/blkdev.h>

static inline void probe(blk_mode_t *mode)
{
	*mode = BLK_OPEN_READ;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Newer kernels ask whether a device rotates, and not whether it does not. */
#include <linux/blkdev.h>

static inline bool probe(struct block_device *bdev)
{
	return bdev_rot(bdev);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 6.18 a block driver's getgeo() takes the disk. */
#include <linux/blkdev.h>

static inline void probe(const struct block_device_operations *ops, struct gendisk *gd)
{
	ops->getgeo(gd, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* In Linux 6.7 and 6.8 an open block device is a handle. */
#include <linux/blkdev.h>

static inline void probe(const char *path)
{
	bdev_release(bdev_open_by_path(path, 0, NULL, NULL));
}

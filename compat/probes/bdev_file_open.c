// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 6.9 an open block device is a file. */
#include <linux/blkdev.h>

static inline void probe(const char *path)
{
	bdev_fput(bdev_file_open_by_path(path, 0, NULL, NULL));
}

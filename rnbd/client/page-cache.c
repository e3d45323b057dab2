// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What this machine has cached of a disk and its partitions, when another machine
 * may have written to it. Neither function waits for a page's IO to end.
 *
 * The block layer's own calls for a whole disk treat it as removed, and shut its
 * filesystems down. This file therefore walks the table of partitions itself.
 */
#include <linux/blkdev.h>

#include "page-cache.h"

static void rnbd_clt_visit_parts(struct gendisk *gd, void (*fn)(struct block_device *part))
{
	struct block_device *part;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&gd->part_tbl, index, part) {
		if (!kobject_get_unless_zero(bdev_kobj(part)))
			continue;
		rcu_read_unlock();
		fn(part);
		kobject_put(bdev_kobj(part));
		rcu_read_lock();
	}
	rcu_read_unlock();
}

void rnbd_clt_drop_clean_pages(struct gendisk *gd)
{
	rnbd_clt_visit_parts(gd, invalidate_bdev);
}

static void rnbd_clt_submit_part(struct block_device *part)
{
	sync_blockdev_nowait(part);
}

/* While the disk's IO fails, this gets rid of writes that must not reach it later. */
void rnbd_clt_submit_dirty_pages(struct gendisk *gd)
{
	rnbd_clt_visit_parts(gd, rnbd_clt_submit_part);
}

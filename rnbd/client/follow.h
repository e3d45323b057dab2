/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_FOLLOW_H
#define RNBD_CLT_FOLLOW_H

#include <linux/workqueue.h>

#include "wire.h"

struct rnbd_clt_disk;

/**
 * struct rnbd_clt_follow - how far a disk has followed its device
 * @limits_work: gives the block layer new limits
 * @limits_of: the description that the present limits, or those under way, are from
 * @grown_above: a server's size above this one means that the device has grown
 * @quick_checks: how many more times the disk is asked about at the short interval
 *
 * The session's mutex guards it.
 */
struct rnbd_clt_follow {
	struct work_struct limits_work;
	struct rnbd_disk_info limits_of;
	u64 grown_above;
	unsigned int quick_checks;
};

void rnbd_clt_follow_init(struct rnbd_clt_follow *follow);
void rnbd_clt_follow_stop(struct rnbd_clt_follow *follow);
void rnbd_clt_follow_open(struct rnbd_clt_disk *disk, bool first);
bool rnbd_clt_follow_status(struct rnbd_clt_disk *disk, const struct rnbd_disk_info *info);
bool rnbd_clt_follow_size(struct rnbd_clt_disk *disk, u64 nsectors);
int rnbd_clt_resize(struct rnbd_clt_disk *disk, u64 nsectors);

#endif /* RNBD_CLT_FOLLOW_H */

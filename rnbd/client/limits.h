/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_LIMITS_H
#define RNBD_CLT_LIMITS_H

#include <linux/blkdev.h>

struct rnbd_disk_info;
struct rtrs_attrs;

struct queue_limits rnbd_clt_limits(const struct rnbd_disk_info *info,
				    const struct rtrs_attrs *attrs);
bool rnbd_clt_limits_differ(const struct rnbd_disk_info *a, const struct rnbd_disk_info *b);
int rnbd_clt_update_limits(struct request_queue *q, const struct rnbd_disk_info *info);

#endif /* RNBD_CLT_LIMITS_H */

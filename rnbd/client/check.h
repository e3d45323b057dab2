/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_CHECK_H
#define RNBD_CLT_CHECK_H

#include <linux/types.h>

struct rnbd_clt_disk;
struct rnbd_clt_sess;

bool rnbd_clt_check_disks(struct rnbd_clt_sess *sess, bool quick);
void rnbd_clt_check_disk(struct rnbd_clt_disk *disk);

#endif /* RNBD_CLT_CHECK_H */

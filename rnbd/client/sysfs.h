/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_SYSFS_H
#define RNBD_CLT_SYSFS_H

int rnbd_clt_sysfs_init(void);
void rnbd_clt_sysfs_stop(void);
void rnbd_clt_sysfs_exit(void);

#endif /* RNBD_CLT_SYSFS_H */

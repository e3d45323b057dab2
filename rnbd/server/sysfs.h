/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files in /sys/class/rnbd-server.
 */
#ifndef RNBD_SERVER_SYSFS_H
#define RNBD_SERVER_SYSFS_H

#include <linux/kobject.h>

extern const struct kobj_type rnbd_srv_map_ktype;

int rnbd_srv_sysfs_init(void);
void rnbd_srv_sysfs_exit(void);

#endif /* RNBD_SERVER_SYSFS_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files of /sys/kernel/rtrs-server.
 */
#ifndef RTRS_SRV_IDENTITY_SYSFS_H
#define RTRS_SRV_IDENTITY_SYSFS_H

int rtrs_srv_identity_sysfs_init(void);
void rtrs_srv_identity_sysfs_exit(void);

#endif /* RTRS_SRV_IDENTITY_SYSFS_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files of /sys/class/rtrs-server, which rtrs-srv-sysfs.c implements.
 */
#ifndef RTRS_SRV_SYSFS_H
#define RTRS_SRV_SYSFS_H

#include <linux/device.h>

/**
 * struct rtrs_srv_sysfs - what sessions and links put into their directories
 * @class: the class of a session's device, with the session's files
 * @path: the server's own files in a path's directory
 * @stats: the server's own files in that directory's "stats"
 */
struct rtrs_srv_sysfs {
	struct class *class;
	const struct attribute_group *path;
	const struct attribute_group *stats;
};

extern const struct rtrs_srv_sysfs rtrs_srv_sysfs;

int rtrs_srv_sysfs_init(void);
void rtrs_srv_sysfs_exit(void);

#endif /* RTRS_SRV_SYSFS_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_SYSFS_H
#define RTRS_CLT_SYSFS_H

struct attribute_group;
struct class;

/**
 * struct rtrs_clt_files - what sessions and paths show in sysfs
 * @class: holds the sessions
 * @session: the files of a session
 * @path: the files of a path
 * @path_stats: the files in a path's folder "stats"
 *
 * The files call down into sessions and paths, which know of them only through this.
 */
struct rtrs_clt_files {
	struct class *class;
	const struct attribute_group **session;
	const struct attribute_group *path;
	const struct attribute_group *path_stats;
};

/* These are in rtrs-clt-sysfs.c. */
extern const struct rtrs_clt_files rtrs_clt_files;

int rtrs_clt_sysfs_init(void);
void rtrs_clt_sysfs_exit(void);

#endif /* RTRS_CLT_SYSFS_H */

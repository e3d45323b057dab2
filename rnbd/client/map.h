/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_MAP_H
#define RNBD_CLT_MAP_H

#include <linux/kobject.h>

struct rnbd_clt_disk;
struct rnbd_map_options;
struct rtrs_addr;

/**
 * struct rnbd_clt_disk_files - how a disk appears in sysfs
 * @ktype: its directory rnbd/. The release must be rnbd_clt_map_release()
 * @gendisk_groups: files of its block device
 * @add: creates the directory and the symbolic link in devices/
 * @del: removes them if they exist, and waits for those who are using the files
 */
struct rnbd_clt_disk_files {
	const struct kobj_type *ktype;
	const struct attribute_group **gendisk_groups;
	int (*add)(struct rnbd_clt_disk *disk);
	void (*del)(struct rnbd_clt_disk *disk);
};

/* Any session can get disks, whoever has opened it. */
extern const struct rnbd_clt_sess_ops rnbd_clt_sess_ops;

int rnbd_clt_unmap_wq_create(void);
void rnbd_clt_unmap_wq_destroy(void);

int rnbd_clt_map(const struct rnbd_map_options *opts, const struct rtrs_addr *paths,
		 const struct rnbd_clt_disk_files *files, const char **why);
void rnbd_clt_finish_unmap(struct rnbd_clt_disk *disk);
void rnbd_clt_map_release(struct kobject *kobj);
void rnbd_clt_drain_all(void);
void rnbd_clt_unmap_all(void);

#endif /* RNBD_CLT_MAP_H */

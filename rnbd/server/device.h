/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The block devices that clients have open.
 */
#ifndef RNBD_SERVER_DEVICE_H
#define RNBD_SERVER_DEVICE_H

#include <linux/list.h>
#include <linux/mutex.h>

struct block_device;
struct kobject;

/*
 * One mutex guards the devices, the mappings, the claims and the exports, so that an
 * OPEN and a change of its export cannot pass each other. Its holders never wait for
 * a disk or a client, so a user's process may take it without being killable.
 */
extern struct mutex rnbd_srv_mutex;

/**
 * struct rnbd_srv_dev - a block device that has mappings
 * @node: in the list of devices
 * @maps: its mappings, closing ones too; map.c adds and removes them
 * @writers_left: counts the writable mappings that have gone
 * @failing_flushes: failed flushes that its writers' claims do not show yet
 * @dir: devices/<device> in sysfs
 * @sessions: devices/<device>/sessions, the parent of its mappings' directories
 *
 * All but @failing_flushes is under rnbd_srv_mutex.
 */
struct rnbd_srv_dev {
	struct list_head node;
	struct list_head maps;
	u32 writers_left;
	atomic_t failing_flushes;
	struct kobject *dir;
	struct kobject *sessions;
};

void rnbd_srv_devs_init(struct kobject *parent);
struct rnbd_srv_dev *rnbd_srv_dev_find(struct block_device *bdev);
struct rnbd_srv_dev *rnbd_srv_dev_find_or_create(struct block_device *bdev);
void rnbd_srv_dev_drop_if_unused(struct rnbd_srv_dev *dev);

#endif /* RNBD_SERVER_DEVICE_H */

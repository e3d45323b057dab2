// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A device gathers the mappings of one block device, whichever sessions and names
 * they have. It exists, with its directory in sysfs, for as long as it has any.
 */

#include <linux/blkdev.h>
#include <linux/kobject.h>
#include <linux/slab.h>

#include "device.h"

/* This mutex guards the devices, mappings, claims and exports; device.h says why. */
DEFINE_MUTEX(rnbd_srv_mutex);
static LIST_HEAD(rnbd_srv_devs);
static struct kobject *rnbd_srv_devs_dir;

/* The devices' directories will be made in @parent. */
void __init rnbd_srv_devs_init(struct kobject *parent)
{
	rnbd_srv_devs_dir = parent;
}

/* kobject_del() frees the name for a new directory, whoever still holds a reference. */
static void rnbd_srv_remove_dir(struct kobject *dir)
{
	kobject_del(dir);
	kobject_put(dir);
}

static int rnbd_srv_dev_add_dirs(struct rnbd_srv_dev *dev, struct block_device *bdev)
{
	int err = -ENOMEM;

	dev->dir = kobject_create_and_add(kobject_name(bdev_kobj(bdev)), rnbd_srv_devs_dir);
	if (!dev->dir)
		return err;
	dev->sessions = kobject_create_and_add("sessions", dev->dir);
	if (!dev->sessions)
		goto remove_dir;
	err = sysfs_create_link(dev->dir, &disk_to_dev(bdev->bd_disk)->kobj, "block_dev");
	if (err)
		goto remove_sessions;
	return 0;

remove_sessions:
	rnbd_srv_remove_dir(dev->sessions);
remove_dir:
	rnbd_srv_remove_dir(dev->dir);
	return err;
}

/*
 * Devices are told apart by the kernel's name, as their directories are. So a disk
 * that was removed while it was open shares its entry with a new disk of that name.
 */
struct rnbd_srv_dev *rnbd_srv_dev_find(struct block_device *bdev)
{
	struct rnbd_srv_dev *dev;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(dev, &rnbd_srv_devs, node)
		if (!strcmp(kobject_name(dev->dir), kobject_name(bdev_kobj(bdev))))
			return dev;
	return NULL;
}

/* The caller adds a mapping, or calls rnbd_srv_dev_drop_if_unused(), before it unlocks. */
struct rnbd_srv_dev *rnbd_srv_dev_find_or_create(struct block_device *bdev)
{
	struct rnbd_srv_dev *dev = rnbd_srv_dev_find(bdev);
	int err;

	if (dev)
		return dev;
	dev = kzalloc_obj(*dev);
	if (!dev)
		return ERR_PTR(-ENOMEM);
	err = rnbd_srv_dev_add_dirs(dev, bdev);
	if (err) {
		kfree(dev);
		return ERR_PTR(err);
	}
	INIT_LIST_HEAD(&dev->maps);
	list_add(&dev->node, &rnbd_srv_devs);
	return dev;
}

void rnbd_srv_dev_drop_if_unused(struct rnbd_srv_dev *dev)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (!list_empty(&dev->maps))
		return;
	list_del(&dev->node);
	rnbd_srv_remove_dir(dev->sessions);
	rnbd_srv_remove_dir(dev->dir);
	kfree(dev);
}

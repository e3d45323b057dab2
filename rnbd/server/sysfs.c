// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /sys/class/rnbd-server, and the directories of its devices and mappings.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "rnbd-srv.h"
#include "rnbd-sysfs.h"

static struct rnbd_ctl rnbd_srv_ctl;

static struct rnbd_srv_map *to_map(struct kobject *kobj)
{
	return container_of(kobj, struct rnbd_srv_map, kobj);
}

static ssize_t read_only_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", to_map(kobj)->mode == RNBD_ACCESS_RO);
}

static ssize_t access_mode_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", rnbd_access_mode_name(to_map(kobj)->mode));
}

static ssize_t mapping_path_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_map(kobj)->name);
}

static ssize_t force_close_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo 1 > force_close\n");
}

static ssize_t force_close_store(struct kobject *kobj, struct kobj_attribute *attr,
				 const char *buf, size_t count)
{
	struct rnbd_srv_map *map = to_map(kobj);

	if (!rnbd_is_word(buf, "1")) {
		pr_err("force_close: takes only 1\n");
		return -EINVAL;
	}
	pr_notice("session %s: closed %s by force\n", map->sess->name, map->name);
	mutex_lock(&rnbd_srv_mutex);
	rnbd_srv_map_close(map);
	mutex_unlock(&rnbd_srv_mutex);
	if (!wait_for_completion_killable_timeout(&map->drained, RNBD_SRV_FORCE_CLOSE_WAIT))
		pr_warn("session %s: IO on %s is still running\n", map->sess->name, map->name);
	return count;
}

static struct kobj_attribute rnbd_srv_read_only = __ATTR_RO(read_only);
static struct kobj_attribute rnbd_srv_access_mode = __ATTR_RO(access_mode);
static struct kobj_attribute rnbd_srv_mapping_path = __ATTR_RO(mapping_path);
static struct kobj_attribute rnbd_srv_force_close = __ATTR_RW(force_close);

static struct attribute *rnbd_srv_map_attrs[] = {
	&rnbd_srv_read_only.attr,
	&rnbd_srv_access_mode.attr,
	&rnbd_srv_mapping_path.attr,
	/* Last: it takes rnbd_srv_mutex, under which a failed add removes the others. */
	&rnbd_srv_force_close.attr,
	NULL
};
ATTRIBUTE_GROUPS(rnbd_srv_map);

const struct kobj_type rnbd_srv_map_ktype = {
	.release = rnbd_srv_map_free,
	.sysfs_ops = &kobj_sysfs_ops,
	.default_groups = rnbd_srv_map_groups,
};

int rnbd_srv_sysfs_add_dev(struct rnbd_srv_dev *dev, struct block_device *bdev)
{
	int err = -ENOMEM;

	dev->dir = kobject_create_and_add(kobject_name(bdev_kobj(bdev)), rnbd_srv_ctl.devices);
	if (!dev->dir)
		return err;
	dev->sessions = kobject_create_and_add("sessions", dev->dir);
	if (dev->sessions)
		err = sysfs_create_link(dev->dir, &disk_to_dev(bdev->bd_disk)->kobj, "block_dev");
	if (err)
		rnbd_srv_sysfs_del_dev(dev);
	return err;
}

/* The name must be free at once, whoever still holds a reference. */
void rnbd_srv_sysfs_del_dev(struct rnbd_srv_dev *dev)
{
	kobject_del(dev->sessions);
	kobject_put(dev->sessions);
	kobject_del(dev->dir);
	kobject_put(dev->dir);
}

int __init rnbd_srv_sysfs_init(void)
{
	int err = rnbd_ctl_create(&rnbd_srv_ctl, "rnbd-server");

	if (err)
		return err;
	err = rnbd_srv_exports_init(&rnbd_srv_ctl.dev->kobj);
	if (err)
		rnbd_ctl_destroy(&rnbd_srv_ctl);
	return err;
}

void rnbd_srv_sysfs_exit(void)
{
	rnbd_srv_exports_exit(&rnbd_srv_ctl.dev->kobj);
	rnbd_ctl_destroy(&rnbd_srv_ctl);
}

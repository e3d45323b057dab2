// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /sys/class/rnbd-server: the files of each mapping, and those in ctl/ that edit the
 * exports. device.c and export.c make the directories of their own objects.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "ctl.h"
#include "device.h"
#include "export.h"
#include "map.h"
#include "release.h"
#include "stats.h"
#include "sysfs.h"

static struct rnbd_ctl rnbd_srv_ctl;

static struct rnbd_srv_map *to_map(struct kobject *kobj)
{
	return container_of(kobj, struct rnbd_srv_map, kobj);
}

static ssize_t read_only_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", to_map(kobj)->ask.mode == RNBD_ACCESS_RO);
}

static ssize_t access_mode_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", rnbd_access_mode_name(rnbd_srv_map_mode(to_map(kobj))));
}

static ssize_t mapping_path_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_map(kobj)->ask.name);
}

static ssize_t stat_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return rnbd_srv_stats_emit(to_map(kobj), buf);
}

static ssize_t force_close_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo 1 > force_close\n");
}

static ssize_t force_close_store(struct kobject *kobj, struct kobj_attribute *attr,
				 const char *buf, size_t count)
{
	if (!rnbd_is_word(buf, "1")) {
		pr_err("force_close: takes only 1\n");
		return -EINVAL;
	}
	rnbd_srv_force_close_map(to_map(kobj));
	return count;
}

static struct kobj_attribute rnbd_srv_read_only = __ATTR_RO(read_only);
static struct kobj_attribute rnbd_srv_access_mode = __ATTR_RO(access_mode);
static struct kobj_attribute rnbd_srv_mapping_path = __ATTR_RO(mapping_path);
static struct kobj_attribute rnbd_srv_stat = __ATTR_RO(stat);
static struct kobj_attribute rnbd_srv_force_close = __ATTR_RW(force_close);

static struct attribute *rnbd_srv_map_attrs[] = {
	&rnbd_srv_read_only.attr,
	&rnbd_srv_access_mode.attr,
	&rnbd_srv_mapping_path.attr,
	&rnbd_srv_stat.attr,
	/*
	 * This file must be the last. If adding a later one failed, sysfs would remove it
	 * under rnbd_srv_mutex, and wait for a writer that waits for that mutex.
	 */
	&rnbd_srv_force_close.attr,
	NULL
};
ATTRIBUTE_GROUPS(rnbd_srv_map);

const struct kobj_type rnbd_srv_map_ktype = {
	.release = rnbd_srv_map_free,
	.sysfs_ops = &kobj_sysfs_ops,
	.default_groups = rnbd_srv_map_groups,
};

static int rnbd_exports_parse_and_edit(char *text, bool is_new)
{
	const char *file = is_new ? "add_export" : "change_export";
	struct rnbd_export_options given;
	struct rnbd_option_error error;
	int err;

	err = rnbd_parse_export_options(text, is_new, &given, &error);
	if (err) {
		pr_err("%s: %.64s %s\n", file, error.option, error.why);
		return err;
	}
	return rnbd_srv_exports_edit(file, is_new ? RNBD_SRV_EXPORT_ADD : RNBD_SRV_EXPORT_CHANGE,
				     &given);
}

static int rnbd_exports_add_text(char *text)
{
	return rnbd_exports_parse_and_edit(text, true);
}

static int rnbd_exports_change_text(char *text)
{
	return rnbd_exports_parse_and_edit(text, false);
}

static ssize_t add_export_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo \"%s %s %s\" > add_export\n\nclient ::= [ %s ]\n",
			  "name=<name> device=<path> allow=<client>[,<client>...]",
			  "[access_mode=<ro|rw|migration>] [id=<text>] [allow_take_over=<0|1>]",
			  "[cgroup=<path>]",
			  "any | id:<identity> | ip:<address>[/<bits>] | gid:<gid>[/<bits>]");
}

static ssize_t add_export_store(struct device *dev, struct device_attribute *attr,
				const char *buf, size_t count)
{
	return rnbd_store_text(attr->attr.name, buf, count, rnbd_exports_add_text);
}
static DEVICE_ATTR_RW(add_export);

static ssize_t change_export_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo \"name=<name> [<option>...]\" > change_export\n");
}

static ssize_t change_export_store(struct device *dev, struct device_attribute *attr,
				   const char *buf, size_t count)
{
	return rnbd_store_text(attr->attr.name, buf, count, rnbd_exports_change_text);
}
static DEVICE_ATTR_RW(change_export);

static ssize_t remove_export_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo <name> > remove_export\n");
}

static ssize_t remove_export_store(struct device *dev, struct device_attribute *attr,
				   const char *buf, size_t count)
{
	char name[RNBD_NAME_MAX + 1];
	const struct rnbd_export_options given = { .value[RNBD_EXPORT_NAME] = name };
	int err;

	if (!rnbd_only_word(buf, name, sizeof(name)) || rnbd_has_control_char(name)) {
		pr_err("remove_export: takes the name of one export\n");
		return -EINVAL;
	}
	err = rnbd_srv_exports_edit(attr->attr.name, RNBD_SRV_EXPORT_REMOVE, &given);
	if (err)
		return err;
	return count;
}
static DEVICE_ATTR_RW(remove_export);

static int rnbd_srv_evict_text(char *text)
{
	const char *name, *sess_name, *why;
	struct rnbd_option_error error;
	int err;

	err = rnbd_parse_evict_options(text, &name, &sess_name, &error);
	if (err) {
		pr_err("evict: %.64s %s\n", error.option, error.why);
		return err;
	}
	err = rnbd_srv_evict(name, sess_name, &why);
	if (err)
		pr_err("evict: %.254s: %s\n", name, why);
	return err;
}

static ssize_t evict_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo \"name=<name> [session=<name>]\" > evict\n");
}

static ssize_t evict_store(struct device *dev, struct device_attribute *attr, const char *buf,
			   size_t count)
{
	return rnbd_store_text(attr->attr.name, buf, count, rnbd_srv_evict_text);
}
static DEVICE_ATTR_RW(evict);

static ssize_t exports_required_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", rnbd_srv_exports_are_required());
}

static ssize_t exports_required_store(struct device *dev, struct device_attribute *attr,
				      const char *buf, size_t count)
{
	if (!rnbd_is_word(buf, "1")) {
		pr_err("exports_required: takes only 1; reloading the module clears it\n");
		return -EINVAL;
	}
	rnbd_srv_exports_require();
	return count;
}
static DEVICE_ATTR_RW(exports_required);

static ssize_t refused_opens_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", rnbd_srv_refused_opens());
}
static DEVICE_ATTR_RO(refused_opens);

static struct attribute *rnbd_exports_ctl_attrs[] = {
	&dev_attr_add_export.attr,
	&dev_attr_change_export.attr,
	&dev_attr_remove_export.attr,
	&dev_attr_evict.attr,
	&dev_attr_exports_required.attr,
	&dev_attr_refused_opens.attr,
	NULL
};

static const struct attribute_group rnbd_exports_ctl_group = { .attrs = rnbd_exports_ctl_attrs };

int __init rnbd_srv_sysfs_init(void)
{
	int err;

	err = rnbd_ctl_create(&rnbd_srv_ctl, "rnbd-server");
	if (err)
		return err;
	rnbd_srv_devs_init(rnbd_srv_ctl.devices);
	err = rnbd_srv_exports_init(&rnbd_srv_ctl.dev->kobj);
	if (err)
		goto destroy_ctl;
	err = sysfs_create_group(&rnbd_srv_ctl.dev->kobj, &rnbd_exports_ctl_group);
	if (err)
		goto exit_exports;
	return 0;

exit_exports:
	rnbd_srv_exports_exit();
destroy_ctl:
	rnbd_ctl_destroy(&rnbd_srv_ctl);
	return err;
}

void rnbd_srv_sysfs_exit(void)
{
	sysfs_remove_group(&rnbd_srv_ctl.dev->kobj, &rnbd_exports_ctl_group);
	rnbd_srv_exports_exit();
	rnbd_ctl_destroy(&rnbd_srv_ctl);
}

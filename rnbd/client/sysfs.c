// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What user space sees: map_device, and the files of each mapped disk. This file
 * parses and prints, and leaves the work to the files below it.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "ctl.h"
#include "disk.h"
#include "error.h"
#include "map-options.h"
#include "map.h"
#include "paths.h"
#include "recovery.h"
#include "sysfs.h"

/* Room for any number that these files take. */
#define RNBD_CLT_NUMBER_SIZE	32

static struct rnbd_ctl rnbd_clt_ctl;

static int default_hold_time = 60;
static int default_io_timeout;

static bool rnbd_clt_parse_word(const char *buf, bool (*parse)(const char *, int *), int *value)
{
	char word[RNBD_CLT_NUMBER_SIZE];

	return rnbd_only_word(buf, word, sizeof(word)) && parse(word, value);
}

static int rnbd_clt_set_default(const char *text, const struct kernel_param *kp)
{
	bool is_hold_time = kp->arg == &default_hold_time;

	if (rnbd_clt_parse_word(text, is_hold_time ? rnbd_parse_hold_time : rnbd_parse_seconds,
				kp->arg))
		return 0;
	pr_err("%s %s\n", kp->name, is_hold_time ? RNBD_BAD_HOLD_TIME : RNBD_BAD_IO_TIMEOUT);
	return -EINVAL;
}

module_param_call(hold_time, rnbd_clt_set_default, param_get_int, &default_hold_time, 0644);
MODULE_PARM_DESC(hold_time,
		 "Seconds for which new disks hold IO in an outage; -1 for ever (default: 60)");
module_param_call(io_timeout, rnbd_clt_set_default, param_get_int, &default_io_timeout, 0644);
MODULE_PARM_DESC(io_timeout, "Seconds after which new disks fail a request (default: 0, never)");

static struct rnbd_clt_disk *to_disk(struct kobject *kobj)
{
	return container_of(kobj, struct rnbd_clt_disk, kobj);
}

/* Logs why a write to one of a disk's files has failed, and returns @err. */
static int rnbd_clt_reject(struct kobject *kobj, struct kobj_attribute *attr, int err,
			   const char *why)
{
	rnbd_clt_disk_log(pr_err, to_disk(kobj), "%s: %s", attr->attr.name, why);
	return err;
}

static ssize_t state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rnbd_clt_disk *disk = to_disk(kobj);
	enum rnbd_clt_disk_state state = rnbd_clt_disk_state(disk);

	if (rnbd_clt_disk_leaving(disk))
		state = RNBD_CLT_DISK_UNMAPPED;
	return sysfs_emit(buf, "%s\n", rnbd_clt_disk_state_name(state));
}

static ssize_t io_state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	static const char *const names[] = {
		[RNBD_CLT_RUNNING] = "running",
		[RNBD_CLT_HOLDING] = "holding",
		[RNBD_CLT_FAILING] = "failing",
	};

	return sysfs_emit(buf, "%s\n", names[rnbd_clt_hold_io_state(&to_disk(kobj)->queue.hold)]);
}

static ssize_t last_error_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	char text[RNBD_CLT_ERROR_SIZE];

	rnbd_clt_disk_last_error(to_disk(kobj), text);
	return sysfs_emit(buf, "%s\n", text);
}

static ssize_t last_error_time_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	char text[RNBD_CLT_ERROR_SIZE];

	return sysfs_emit(buf, "%lld\n", rnbd_clt_disk_last_error(to_disk(kobj), text));
}

static ssize_t errors_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", atomic_long_read(&to_disk(kobj)->queue.hold.errors));
}

static ssize_t oldest_request_ms_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu\n",
			  jiffies64_to_msecs(rnbd_clt_queue_oldest(&to_disk(kobj)->queue)));
}

static ssize_t session_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_disk(kobj)->sess->name);
}

static ssize_t mapping_path_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_disk(kobj)->name);
}

static ssize_t access_mode_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	enum rnbd_access_mode mode = READ_ONCE(to_disk(kobj)->access_mode);

	return sysfs_emit(buf, "%s\n", rnbd_access_mode_name(mode));
}

static ssize_t requested_access_mode_show(struct kobject *kobj, struct kobj_attribute *attr,
					  char *buf)
{
	return sysfs_emit(buf, "%s\n", rnbd_access_mode_name(to_disk(kobj)->requested_mode));
}

static ssize_t nr_poll_queues_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", to_disk(kobj)->queue.nr_poll_queues);
}

static ssize_t hold_time_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", rnbd_clt_hold_time(&to_disk(kobj)->queue.hold));
}

static ssize_t hold_time_store(struct kobject *kobj, struct kobj_attribute *attr,
			       const char *buf, size_t count)
{
	int seconds;

	if (!rnbd_clt_parse_word(buf, rnbd_parse_hold_time, &seconds))
		return rnbd_clt_reject(kobj, attr, -EINVAL, RNBD_BAD_HOLD_TIME);
	rnbd_clt_set_hold_time(to_disk(kobj), seconds);
	return count;
}

static ssize_t io_timeout_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", rnbd_clt_queue_timeout(&to_disk(kobj)->queue));
}

static ssize_t io_timeout_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	int seconds;

	if (!rnbd_clt_parse_word(buf, rnbd_parse_seconds, &seconds))
		return rnbd_clt_reject(kobj, attr, -EINVAL, RNBD_BAD_IO_TIMEOUT);
	rnbd_clt_queue_set_timeout(&to_disk(kobj)->queue, seconds);
	return count;
}

static ssize_t unmap_device_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo <normal|force> > unmap_device\n");
}

static ssize_t unmap_device_store(struct kobject *kobj, struct kobj_attribute *attr,
				  const char *buf, size_t count)
{
	bool force = rnbd_is_word(buf, "force");
	int err;

	if (!force && !rnbd_is_word(buf, "normal"))
		return rnbd_clt_reject(kobj, attr, -EINVAL, "takes normal or force");
	/* Once this file has removed itself, nothing else keeps the module loaded. */
	if (!try_module_get(THIS_MODULE))
		return rnbd_clt_reject(kobj, attr, -ENODEV, "the module is being unloaded");

	err = rnbd_clt_disk_begin_unmap(to_disk(kobj), force);
	if (err) {
		rnbd_clt_reject(kobj, attr, err,
				err == -EBUSY ? "the disk is in use" : "an unmap is under way");
	} else {
		/* The unmap waits for all users of the disk's files, and this is one. */
		sysfs_remove_file_self(kobj, &attr->attr);
		rnbd_clt_finish_unmap(to_disk(kobj));
	}
	module_put(THIS_MODULE);
	return err ? err : count;
}

static ssize_t resize_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo <new size in sectors> > resize\n");
}

static ssize_t resize_store(struct kobject *kobj, struct kobj_attribute *attr,
			    const char *buf, size_t count)
{
	char word[RNBD_CLT_NUMBER_SIZE];
	int err = -EINVAL;
	u64 nsectors;

	if (rnbd_only_word(buf, word, sizeof(word)))
		err = kstrtou64(word, 0, &nsectors);
	if (!err && nsectors > RNBD_DISK_SECTORS_MAX)
		err = -ERANGE;
	if (err)
		return rnbd_clt_reject(kobj, attr, err, "takes a number of sectors below 2^54");
	err = rnbd_clt_resize(to_disk(kobj), nsectors);
	return err ? rnbd_clt_reject(kobj, attr, err, "the disk is not open") : count;
}

static ssize_t remap_device_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo <1> > remap_device\n");
}

static ssize_t remap_device_store(struct kobject *kobj, struct kobj_attribute *attr,
				  const char *buf, size_t count)
{
	char why[RNBD_CLT_ERROR_SIZE];
	enum rnbd_clt_remap how;
	int err;

	if (rnbd_is_word(buf, "1"))
		how = RNBD_CLT_REMAP_PLAIN;
	else if (rnbd_is_word(buf, "force"))
		how = RNBD_CLT_REMAP_FORCE;
	else if (rnbd_is_word(buf, "take_over"))
		how = RNBD_CLT_REMAP_TAKE_OVER;
	else
		return rnbd_clt_reject(kobj, attr, -EINVAL, "takes 1, force or take_over");
	if (how == RNBD_CLT_REMAP_TAKE_OVER &&
	    READ_ONCE(to_disk(kobj)->access_mode) == RNBD_ACCESS_RO)
		return rnbd_clt_reject(kobj, attr, -EINVAL, "take_over is only for a writer");
	err = rnbd_clt_remap(to_disk(kobj), how, why, sizeof(why));
	return err ? rnbd_clt_reject(kobj, attr, err, why) : count;
}

static struct kobj_attribute rnbd_clt_attr_state = __ATTR_RO(state);
static struct kobj_attribute rnbd_clt_attr_io_state = __ATTR_RO(io_state);
static struct kobj_attribute rnbd_clt_attr_last_error = __ATTR_RO(last_error);
static struct kobj_attribute rnbd_clt_attr_last_error_time = __ATTR_RO(last_error_time);
static struct kobj_attribute rnbd_clt_attr_errors = __ATTR_RO(errors);
static struct kobj_attribute rnbd_clt_attr_oldest_request_ms = __ATTR_RO(oldest_request_ms);
static struct kobj_attribute rnbd_clt_attr_session = __ATTR_RO(session);
static struct kobj_attribute rnbd_clt_attr_mapping_path = __ATTR_RO(mapping_path);
static struct kobj_attribute rnbd_clt_attr_access_mode = __ATTR_RO(access_mode);
static struct kobj_attribute rnbd_clt_attr_requested_access_mode = __ATTR_RO(requested_access_mode);
static struct kobj_attribute rnbd_clt_attr_nr_poll_queues = __ATTR_RO(nr_poll_queues);
static struct kobj_attribute rnbd_clt_attr_hold_time = __ATTR_RW(hold_time);
static struct kobj_attribute rnbd_clt_attr_io_timeout = __ATTR_RW(io_timeout);
static struct kobj_attribute rnbd_clt_attr_unmap_device = __ATTR_RW(unmap_device);
static struct kobj_attribute rnbd_clt_attr_resize = __ATTR_RW(resize);
static struct kobj_attribute rnbd_clt_attr_remap_device = __ATTR_RW(remap_device);

static struct attribute *rnbd_clt_disk_attrs[] = {
	&rnbd_clt_attr_state.attr,
	&rnbd_clt_attr_io_state.attr,
	&rnbd_clt_attr_last_error.attr,
	&rnbd_clt_attr_last_error_time.attr,
	&rnbd_clt_attr_errors.attr,
	&rnbd_clt_attr_oldest_request_ms.attr,
	&rnbd_clt_attr_session.attr,
	&rnbd_clt_attr_mapping_path.attr,
	&rnbd_clt_attr_access_mode.attr,
	&rnbd_clt_attr_requested_access_mode.attr,
	&rnbd_clt_attr_nr_poll_queues.attr,
	&rnbd_clt_attr_hold_time.attr,
	&rnbd_clt_attr_io_timeout.attr,
	&rnbd_clt_attr_unmap_device.attr,
	&rnbd_clt_attr_resize.attr,
	&rnbd_clt_attr_remap_device.attr,
	NULL
};
ATTRIBUTE_GROUPS(rnbd_clt_disk);

static const struct kobj_type rnbd_clt_disk_ktype = {
	.release = rnbd_clt_map_release,
	.sysfs_ops = &kobj_sysfs_ops,
	.default_groups = rnbd_clt_disk_groups,
};

static ssize_t mapping_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct rnbd_clt_disk *disk = dev_to_disk(dev)->private_data;

	return sysfs_emit(buf, "%s\n", disk->link_name);
}
static DEVICE_ATTR_RO(mapping);

static ssize_t wwid_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct rnbd_clt_disk *disk = dev_to_disk(dev)->private_data;
	u8 id[RNBD_ID_SIZE];

	if (!rnbd_clt_disk_lasting_id(disk, id))
		return sysfs_emit(buf, "\n");
	return sysfs_emit(buf, "rnbd.%*phN\n", RNBD_ID_SIZE, id);
}
static DEVICE_ATTR_RO(wwid);

static struct attribute *rnbd_clt_gendisk_attrs[] = {
	&dev_attr_mapping.attr,
	&dev_attr_wwid.attr,
	NULL
};
ATTRIBUTE_GROUPS(rnbd_clt_gendisk);

static int rnbd_clt_sysfs_add_disk(struct rnbd_clt_disk *disk)
{
	struct kobject *parent = &disk_to_dev(disk->gd)->kobj;
	int err = kobject_add(&disk->kobj, parent, "rnbd");

	if (err)
		return err;
	/* Two different names can give the same link, which is the user's mistake. */
	err = sysfs_create_link_nowarn(rnbd_clt_ctl.devices, parent, disk->link_name);
	if (err)
		kobject_del(&disk->kobj);
	return err;
}

static void rnbd_clt_sysfs_del_disk(struct rnbd_clt_disk *disk)
{
	if (!disk->kobj.state_in_sysfs)
		return;
	sysfs_remove_link(rnbd_clt_ctl.devices, disk->link_name);
	kobject_del(&disk->kobj);
}

static const struct rnbd_clt_disk_files rnbd_clt_disk_files = {
	.ktype = &rnbd_clt_disk_ktype,
	.gendisk_groups = rnbd_clt_gendisk_groups,
	.add = rnbd_clt_sysfs_add_disk,
	.del = rnbd_clt_sysfs_del_disk,
};

static int rnbd_clt_map_parsed(const struct rnbd_map_options *opts)
{
	struct rnbd_clt_paths *paths = rnbd_clt_parse_paths("map_device", opts);
	const char *why = NULL;
	int err;

	if (IS_ERR(paths))
		return PTR_ERR(paths);
	err = rnbd_clt_map(opts, paths->addrs, &rnbd_clt_disk_files, &why);
	if (err)
		pr_err("map_device: %s@%s: %s (%pe)\n", opts->device_path, opts->sessname,
		       why ?: rnbd_strerror(err), ERR_PTR(err));
	kfree(paths);
	return err;
}

static int rnbd_clt_map_text(char *text)
{
	const struct rnbd_map_defaults defaults = {
		.hold_time = READ_ONCE(default_hold_time),
		.io_timeout = READ_ONCE(default_io_timeout),
		.nr_cpus = num_possible_cpus(),
	};
	struct rnbd_option_error error;
	struct rnbd_map_options opts;
	int err;

	err = rnbd_parse_map_options(text, &defaults, &opts, &error);
	if (!err)
		return rnbd_clt_map_parsed(&opts);
	pr_err("map_device: %.64s %s\n", error.option, error.why);
	return err;
}

static ssize_t map_device_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo \"%s %s %s %s\" > map_device\n\n%s\n",
			  "[dest_port=server port number] sessname=<name of the rtrs session>",
			  "path=<[srcaddr@]dstaddr> [path=<[srcaddr@]dstaddr>]",
			  "device_path=<full path on remote side> [access_mode=<ro|rw|migration>]",
			  "[nr_poll_queues=<number of queues>]",
			  "addr ::= [ ip:<ipv4> | ip:<ipv6> | gid:<gid> ]");
}

static ssize_t map_device_store(struct device *dev, struct device_attribute *attr,
				const char *buf, size_t count)
{
	return rnbd_store_text(attr->attr.name, buf, count, rnbd_clt_map_text);
}
static DEVICE_ATTR_RW(map_device);

static ssize_t features_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "identity sizes claims discovery\n");
}
static DEVICE_ATTR_RO(features);

static struct attribute *rnbd_clt_ctl_attrs[] = {
	&dev_attr_features.attr,
	&dev_attr_map_device.attr,
	NULL
};

static const struct attribute_group rnbd_clt_ctl_group = { .attrs = rnbd_clt_ctl_attrs };

int __init rnbd_clt_sysfs_init(void)
{
	int err = rnbd_ctl_create(&rnbd_clt_ctl, "rnbd-client");

	if (err)
		return err;
	err = device_add_group(rnbd_clt_ctl.dev, &rnbd_clt_ctl_group);
	if (err)
		rnbd_ctl_destroy(&rnbd_clt_ctl);
	return err;
}

/* Waits for the maps that are under way, and lets no other start. */
void rnbd_clt_sysfs_stop(void)
{
	device_remove_group(rnbd_clt_ctl.dev, &rnbd_clt_ctl_group);
}

void rnbd_clt_sysfs_exit(void)
{
	rnbd_ctl_destroy(&rnbd_clt_ctl);
}

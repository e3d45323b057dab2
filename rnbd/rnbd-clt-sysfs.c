// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * map_device, and the files of each mapped disk.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "rnbd-clt.h"
#include "rnbd-sysfs.h"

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

/* The one line that a failed write logs. Returns @err. */
static int rnbd_clt_reject(struct kobject *kobj, struct kobj_attribute *attr, int err,
			   const char *why)
{
	rnbd_clt_disk_log(pr_err, to_disk(kobj), "%s: %s", attr->attr.name, why);
	return err;
}

static ssize_t state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rnbd_clt_disk *disk = to_disk(kobj);

	return sysfs_emit(buf, "%s\n", rnbd_clt_state_name(READ_ONCE(disk->leaving) ?
			  RNBD_CLT_UNMAPPED : READ_ONCE(disk->state)));
}

static ssize_t io_state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	static const char *const names[] = { "running", "holding", "failing" };
	struct rnbd_clt_disk *disk = to_disk(kobj);
	enum rnbd_clt_io_state state;

	spin_lock_irq(&disk->sess->lock);
	state = rnbd_clt_io_state(disk);
	spin_unlock_irq(&disk->sess->lock);
	return sysfs_emit(buf, "%s\n", names[state]);
}

static ssize_t last_error_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rnbd_clt_disk *disk = to_disk(kobj);
	ssize_t len;

	spin_lock_irq(&disk->sess->lock);
	len = sysfs_emit(buf, "%s\n", disk->last_error);
	spin_unlock_irq(&disk->sess->lock);
	return len;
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
	return sysfs_emit(buf, "%s\n", rnbd_access_mode_name(to_disk(kobj)->access_mode));
}

static ssize_t nr_poll_queues_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", to_disk(kobj)->nr_poll_queues);
}

static ssize_t hold_time_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(to_disk(kobj)->hold_time));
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
	return sysfs_emit(buf, "%d\n", READ_ONCE(to_disk(kobj)->io_timeout));
}

static ssize_t io_timeout_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	int seconds;

	if (!rnbd_clt_parse_word(buf, rnbd_parse_seconds, &seconds))
		return rnbd_clt_reject(kobj, attr, -EINVAL, RNBD_BAD_IO_TIMEOUT);
	WRITE_ONCE(to_disk(kobj)->io_timeout, seconds);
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

	err = rnbd_clt_begin_unmap(to_disk(kobj), force);
	if (err) {
		rnbd_clt_reject(kobj, attr, err,
				err == -EBUSY ? "the disk is in use" : "an unmap is under way");
	} else {
		sysfs_remove_file_self(kobj, &attr->attr);
		rnbd_clt_finish_unmap(to_disk(kobj), true);
	}
	module_put(THIS_MODULE);
	return err ?: count;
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
	bool force = rnbd_is_word(buf, "force");
	const char *why;
	int err;

	if (!force && !rnbd_is_word(buf, "1"))
		return rnbd_clt_reject(kobj, attr, -EINVAL, "takes 1 or force");
	err = rnbd_clt_remap(to_disk(kobj), force, &why);
	return err ? rnbd_clt_reject(kobj, attr, err, why) : count;
}

static struct kobj_attribute rnbd_clt_attr_state = __ATTR_RO(state);
static struct kobj_attribute rnbd_clt_attr_io_state = __ATTR_RO(io_state);
static struct kobj_attribute rnbd_clt_attr_last_error = __ATTR_RO(last_error);
static struct kobj_attribute rnbd_clt_attr_session = __ATTR_RO(session);
static struct kobj_attribute rnbd_clt_attr_mapping_path = __ATTR_RO(mapping_path);
static struct kobj_attribute rnbd_clt_attr_access_mode = __ATTR_RO(access_mode);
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
	&rnbd_clt_attr_session.attr,
	&rnbd_clt_attr_mapping_path.attr,
	&rnbd_clt_attr_access_mode.attr,
	&rnbd_clt_attr_nr_poll_queues.attr,
	&rnbd_clt_attr_hold_time.attr,
	&rnbd_clt_attr_io_timeout.attr,
	&rnbd_clt_attr_unmap_device.attr,
	&rnbd_clt_attr_resize.attr,
	&rnbd_clt_attr_remap_device.attr,
	NULL
};
ATTRIBUTE_GROUPS(rnbd_clt_disk);

const struct kobj_type rnbd_clt_disk_ktype = {
	.release = rnbd_clt_disk_free,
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
	struct rnbd_identity id;

	spin_lock_irq(&disk->sess->lock);
	id = disk->info.identity;
	spin_unlock_irq(&disk->sess->lock);
	if (!id.known || id.kind == RNBD_ID_KERNEL_NAME)
		return sysfs_emit(buf, "\n");
	return sysfs_emit(buf, "rnbd.%*phN\n", RNBD_ID_SIZE, id.disk_id);
}
static DEVICE_ATTR_RO(wwid);

static struct attribute *rnbd_clt_gendisk_attrs[] = {
	&dev_attr_mapping.attr,
	&dev_attr_wwid.attr,
	NULL
};

static const struct attribute_group rnbd_clt_gendisk_group = { .attrs = rnbd_clt_gendisk_attrs };
const struct attribute_group *rnbd_clt_gendisk_groups[] = { &rnbd_clt_gendisk_group, NULL };

int rnbd_clt_sysfs_add_disk(struct rnbd_clt_disk *disk)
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

void rnbd_clt_sysfs_del_disk(struct rnbd_clt_disk *disk)
{
	if (!disk->kobj.state_in_sysfs)
		return;
	sysfs_remove_link(rnbd_clt_ctl.devices, disk->link_name);
	kobject_del(&disk->kobj);
}

struct rnbd_clt_paths {
	struct rtrs_addr addrs[RNBD_MAP_PATHS_MAX];
	struct sockaddr_storage ends[RNBD_MAP_PATHS_MAX][2];
};

static int rnbd_clt_parse_paths(const struct rnbd_map_options *opts, struct rnbd_clt_paths *paths)
{
	int i, err;

	for (i = 0; i < opts->nr_paths; i++) {
		const char *text = opts->paths[i].text;

		paths->addrs[i] = (struct rtrs_addr){ &paths->ends[i][0], &paths->ends[i][1] };
		err = rtrs_addr_to_sockaddr(text, strlen(text), opts->paths[i].port,
					    &paths->addrs[i]);
		if (err) {
			pr_err("map_device: path %.160s is not [<source>@]<destination>, each an address after ip: or gid:\n",
			       text);
			return err;
		}
	}
	return 0;
}

static int rnbd_clt_map_parsed(const struct rnbd_map_options *opts)
{
	struct rnbd_clt_paths *paths = kzalloc_obj(*paths);
	const char *why = NULL;
	int err = -ENOMEM;

	if (paths) {
		err = rnbd_clt_parse_paths(opts, paths);
		if (err)
			goto out;
		err = rnbd_clt_map(opts, paths->addrs, &why);
	}
	if (err)
		pr_err("map_device: %s@%s: %s (%pe)\n", opts->device_path, opts->sessname,
		       why ?: rnbd_clt_strerror(err), ERR_PTR(err));
out:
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

int __init rnbd_clt_sysfs_init(void)
{
	int err = rnbd_ctl_create(&rnbd_clt_ctl, "rnbd-client");

	if (err)
		return err;
	err = device_create_file(rnbd_clt_ctl.dev, &dev_attr_map_device);
	if (err)
		rnbd_ctl_destroy(&rnbd_clt_ctl);
	return err;
}

/* Waits for the maps that are under way, and lets no other start. */
void rnbd_clt_sysfs_stop(void)
{
	device_remove_file(rnbd_clt_ctl.dev, &dev_attr_map_device);
}

void rnbd_clt_sysfs_exit(void)
{
	rnbd_ctl_destroy(&rnbd_clt_ctl);
}

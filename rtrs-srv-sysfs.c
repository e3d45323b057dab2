// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /sys/class/rtrs-server. Directories are removed under rtrs_srv_mutex, which
 * waits for their files' users, so none of those may take it.
 */
#include "rtrs-srv-pri.h"

static struct rtrs_srv_sess *to_sess(struct device *dev)
{
	return container_of(dev, struct rtrs_srv_sess, dev);
}

static struct rtrs_srv_path *to_srv_path(struct kobject *kobj)
{
	return container_of(kobj, struct rtrs_srv_path, base.kobj);
}

/* Space around it, such as a CR, does not count. */
static bool rtrs_srv_is_one(const char *text)
{
	text = skip_spaces(text);
	return *text == '1' && !*skip_spaces(text + 1);
}

static ssize_t identity_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_sess(dev)->identity);
}
static DEVICE_ATTR_RO(identity);

static ssize_t port_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", to_sess(dev)->ctx->port);
}
static DEVICE_ATTR_RO(port);

static ssize_t memory_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%ld\n", atomic_long_read(&to_sess(dev)->memory));
}
static DEVICE_ATTR_RO(memory);

static ssize_t last_error_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct rtrs_srv_sess *sess = to_sess(dev);
	int len;

	spin_lock(&sess->lock);
	len = sysfs_emit(buf, "%s\n", sess->last_error);
	spin_unlock(&sess->lock);
	return len;
}
static DEVICE_ATTR_RO(last_error);

static struct attribute *rtrs_srv_sess_attrs[] = {
	&dev_attr_identity.attr,
	&dev_attr_port.attr,
	&dev_attr_memory.attr,
	&dev_attr_last_error.attr,
	NULL
};
ATTRIBUTE_GROUPS(rtrs_srv_sess);

static void rtrs_srv_sess_free(struct device *dev)
{
	kvfree(to_sess(dev)->slots);
	kfree(to_sess(dev));
}

static struct class rtrs_srv_class = {
	.name = "rtrs-server",
	.dev_groups = rtrs_srv_sess_groups,
	.dev_release = rtrs_srv_sess_free,
};

/* From here on, put_device() frees the session. */
void rtrs_srv_sess_dev_init(struct rtrs_srv_sess *sess)
{
	sess->dev.class = &rtrs_srv_class;
	device_initialize(&sess->dev);
}

static ssize_t detailed_state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	enum rtrs_srv_state state = READ_ONCE(to_srv_path(kobj)->state);

	if (state > RTRS_SRV_CONNECTED)
		state = RTRS_SRV_DRAINING;
	return sysfs_emit(buf, "%s\n", rtrs_srv_state_name(state));
}

static ssize_t disconnect_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo 1 > disconnect\n");
}

static ssize_t disconnect_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	if (!rtrs_srv_is_one(buf))
		return -EINVAL;
	rtrs_srv_fail(to_srv_path(kobj), -ECONNABORTED, "disconnected through sysfs");
	return count;
}

static ssize_t rdma_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	int len = rtrs_path_emit_io(&to_srv_path(kobj)->base, buf);

	return len + sysfs_emit_at(buf, len, "\n");
}

static ssize_t rdma_store(struct kobject *kobj, struct kobj_attribute *attr,
			  const char *buf, size_t count)
{
	if (!rtrs_srv_is_one(buf))
		return -EINVAL;
	rtrs_path_reset_io(&to_srv_path(kobj)->base);
	return count;
}

static ssize_t inflight_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_srv_inflight(to_srv_path(kobj)));
}

static struct kobj_attribute detailed_state_attr = __ATTR_RO(detailed_state);
static struct kobj_attribute disconnect_attr = __ATTR_RW(disconnect);
static struct kobj_attribute rdma_attr = __ATTR_RW(rdma);
static struct kobj_attribute inflight_attr = __ATTR_RO(inflight);

static struct attribute *rtrs_srv_path_attrs[] = {
	&detailed_state_attr.attr,
	&disconnect_attr.attr,
	NULL
};

static struct attribute *rtrs_srv_stats_attrs[] = {
	&rdma_attr.attr,
	&inflight_attr.attr,
	NULL
};

static const struct attribute_group rtrs_srv_path_group = {
	.attrs = rtrs_srv_path_attrs,
};

static const struct attribute_group rtrs_srv_stats_group = {
	.name = "stats",
	.attrs = rtrs_srv_stats_attrs,
};

void rtrs_srv_unpublish(struct rtrs_srv_path *path)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	if (path->published)
		kobject_del(&path->base.kobj);
	path->published = false;
}

/* A predecessor that is still draining gives its directory up. */
int rtrs_srv_publish(struct rtrs_srv_path *path)
{
	struct rtrs_srv_path *other;
	int err;

	if (rtrs_srv_is_ending(path))
		return -ECONNRESET;
	list_for_each_entry(other, &path->sess->paths, sibling)
		if (!strcmp(other->base.name, path->base.name))
			rtrs_srv_unpublish(other);

	err = rtrs_path_publish(&path->base, path->sess->paths_dir, &rtrs_srv_path_group,
				&rtrs_srv_stats_group);
	path->published = !err;
	return err;
}

int __init rtrs_srv_sysfs_init(void)
{
	return class_register(&rtrs_srv_class);
}

void rtrs_srv_sysfs_exit(void)
{
	class_unregister(&rtrs_srv_class);
}

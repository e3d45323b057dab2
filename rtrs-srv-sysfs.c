// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The files of /sys/class/rtrs-server.
 *
 * None of them sleeps, so a process that uses one never waits for a client or
 * for the consumer (guarantee 8). None may take rtrs_srv_mutex either, because
 * directories are removed under it, and that waits for their files' users.
 */
#include "core/path.h"
#include "server/ctx.h"
#include "server/link.h"
#include "server/session.h"
#include "server/sysfs.h"

/* White space around the digit, such as a CR, is ignored. */
static bool rtrs_srv_is_one(const char *text)
{
	text = skip_spaces(text);
	return *text == '1' && !*skip_spaces(text + 1);
}

static ssize_t identity_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_srv_sess(dev)->identity);
}
static DEVICE_ATTR_RO(identity);

static ssize_t port_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", to_srv_sess(dev)->ctx->port);
}
static DEVICE_ATTR_RO(port);

static ssize_t memory_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%ld\n", atomic_long_read(&to_srv_sess(dev)->account.total));
}
static DEVICE_ATTR_RO(memory);

static ssize_t last_error_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct rtrs_srv_sess *sess = to_srv_sess(dev);
	int len;

	spin_lock(&sess->lock);
	len = sysfs_emit(buf, "%s\n", sess->last_error);
	spin_unlock(&sess->lock);
	return len;
}
static DEVICE_ATTR_RO(last_error);

static ssize_t last_error_time_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct rtrs_srv_sess *sess = to_srv_sess(dev);
	time64_t time;

	spin_lock(&sess->lock);
	time = sess->last_error_time;
	spin_unlock(&sess->lock);
	return sysfs_emit(buf, "%lld\n", time);
}
static DEVICE_ATTR_RO(last_error_time);

static struct attribute *rtrs_srv_sess_attrs[] = {
	&dev_attr_identity.attr,
	&dev_attr_port.attr,
	&dev_attr_memory.attr,
	&dev_attr_last_error.attr,
	&dev_attr_last_error_time.attr,
	NULL
};
ATTRIBUTE_GROUPS(rtrs_srv_sess);

static struct class rtrs_srv_class = {
	.name = "rtrs-server",
	.dev_groups = rtrs_srv_sess_groups,
};

/* Every state of a link that is ending is shown as "draining". */
static ssize_t detailed_state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	enum rtrs_srv_state state = rtrs_srv_link_state(to_srv_link(kobj));

	if (state > RTRS_SRV_CONNECTED)
		state = RTRS_SRV_DRAINING;
	return sysfs_emit(buf, "%s\n", rtrs_srv_state_name(state));
}

/* A path is in sysfs only after its link has proved its secret. */
static ssize_t key_fingerprint_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rtrs_srv_link *link = to_srv_link(kobj);
	int len = link->terms.features & RTRS_FEAT_AUTH ? RTRS_FINGERPRINT_SIZE : 0;

	return sysfs_emit(buf, "%*phN\n", len, link->handshake.key.fingerprint);
}

static ssize_t disconnect_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo 1 > disconnect\n");
}

/* This only raises an event. The link's worker disconnects it afterwards. */
static ssize_t disconnect_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	if (!rtrs_srv_is_one(buf))
		return -EINVAL;
	rtrs_srv_link_fail(to_srv_link(kobj), -ECONNABORTED, "disconnected through sysfs");
	return count;
}

static ssize_t rdma_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	int len = rtrs_path_emit_io(&to_srv_link(kobj)->path.base, buf);

	return len + sysfs_emit_at(buf, len, "\n");
}

static ssize_t rdma_store(struct kobject *kobj, struct kobj_attribute *attr,
			  const char *buf, size_t count)
{
	if (!rtrs_srv_is_one(buf))
		return -EINVAL;
	rtrs_path_reset_io(&to_srv_link(kobj)->path.base);
	return count;
}

static ssize_t inflight_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_srv_cons_inflight(&to_srv_link(kobj)->cons));
}

static struct kobj_attribute detailed_state_attr = __ATTR_RO(detailed_state);
static struct kobj_attribute key_fingerprint_attr = __ATTR_RO_MODE(key_fingerprint, 0400);
static struct kobj_attribute disconnect_attr = __ATTR_RW(disconnect);
static struct kobj_attribute rdma_attr = __ATTR_RW(rdma);
static struct kobj_attribute inflight_attr = __ATTR_RO(inflight);

static struct attribute *rtrs_srv_path_attrs[] = {
	&detailed_state_attr.attr,
	&key_fingerprint_attr.attr,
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

const struct rtrs_srv_sysfs rtrs_srv_sysfs = {
	.class = &rtrs_srv_class,
	.path = &rtrs_srv_path_group,
	.stats = &rtrs_srv_stats_group,
};

int __init rtrs_srv_sysfs_init(void)
{
	return class_register(&rtrs_srv_class);
}

void rtrs_srv_sysfs_exit(void)
{
	class_unregister(&rtrs_srv_class);
}

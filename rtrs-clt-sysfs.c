// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The files of a session and of its paths; see
 * Documentation/ABI/sysfs-class-rtrs-client.
 */
#include <linux/module.h>

#include "client/path-set.h"
#include "client/path.h"
#include "client/policy.h"
#include "client/session.h"
#include "client/settings.h"
#include "client/stats.h"
#include "client/sysfs.h"
#include "core/path.h"

#define RTRS_MAX_RECONNECT_ATTEMPTS	9999

static int rtrs_clt_bad_value(struct device *dev, const struct attribute *attr,
			      const char *expected)
{
	dev_err_ratelimited(dev, "%s takes %s\n", attr->name, expected);
	return -EINVAL;
}

/* A session's files */

static struct rtrs_clt_settings *rtrs_clt_settings_of(struct device *dev)
{
	return &to_clt_sess(dev)->settings;
}

static struct rtrs_attrs rtrs_clt_limits_of(struct device *dev)
{
	struct rtrs_attrs limits;

	rtrs_clt_multipath_get_limits(&to_clt_sess(dev)->multipath, &limits);
	return limits;
}

static ssize_t state_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct rtrs_clt_sess *sess = to_clt_sess(dev);

	if (rtrs_clt_sess_is_online(sess))
		return sysfs_emit(buf, "online\n");
	if (rtrs_clt_multipath_has_links(&sess->multipath))
		return sysfs_emit(buf, "fencing\n");
	return sysfs_emit(buf, "offline\n");
}

static ssize_t identity_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", rtrs_clt_settings_of(dev)->identity);
}

static ssize_t port_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_clt_settings_of(dev)->port);
}

static ssize_t queue_depth_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_clt_limits_of(dev).queue_depth);
}

static ssize_t max_io_size_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_clt_limits_of(dev).max_io_size);
}

static ssize_t nr_io_cons_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_clt_settings_of(dev)->queues.nr_io_cons);
}

static ssize_t add_path_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo [<source addr>@]<destination addr> > add_path\n\n%s\n",
			  "*addr ::= [ ip:<ipv4|ipv6> | gid:<gid> ]");
}

static ssize_t add_path_store(struct device *dev, struct device_attribute *attr,
			      const char *buf, size_t count)
{
	struct rtrs_clt_sess *sess = to_clt_sess(dev);
	struct sockaddr_storage src, dst;
	struct rtrs_addr addr = { &src, &dst };
	int err;

	if (rtrs_addr_to_sockaddr(buf, count, sess->settings.port, &addr) ||
	    (addr.src && src.ss_family != dst.ss_family))
		return rtrs_clt_bad_value(dev, &attr->attr,
					  "[src@]dst, as ip:<address> or gid:<gid> of one family");
	err = rtrs_clt_paths_add(&sess->paths, &addr);
	return err ? err : count;
}

static ssize_t mpath_policy_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	enum rtrs_policy policy = READ_ONCE(to_clt_sess(dev)->multipath.policy.kind);

	return sysfs_emit(buf, "%s (%s: %d)\n", rtrs_policy_name(policy),
			  rtrs_policy_letters(policy), policy);
}

static ssize_t mpath_policy_store(struct device *dev, struct device_attribute *attr,
				  const char *buf, size_t count)
{
	char word[RTRS_CLT_WORD_SIZE];
	int policy = rtrs_policy_parse(rtrs_clt_word(buf, word));

	if (policy < 0)
		return rtrs_clt_bad_value(dev, &attr->attr,
					  "round-robin, min-inflight or min-latency");
	WRITE_ONCE(to_clt_sess(dev)->multipath.policy.kind, policy);
	return count;
}

static ssize_t max_reconnect_attempts_show(struct device *dev, struct device_attribute *attr,
					   char *buf)
{
	int value = READ_ONCE(rtrs_clt_settings_of(dev)->max_reconnect_attempts);

	return sysfs_emit(buf, "%d\n", value);
}

static ssize_t max_reconnect_attempts_store(struct device *dev, struct device_attribute *attr,
					    const char *buf, size_t count)
{
	char word[RTRS_CLT_WORD_SIZE];
	int value, err = kstrtoint(rtrs_clt_word(buf, word), 10, &value);

	if (err || value < -1 || value > RTRS_MAX_RECONNECT_ATTEMPTS) {
		rtrs_clt_bad_value(dev, &attr->attr, "a number from -1 to 9999");
		return err ? err : -EINVAL;
	}
	WRITE_ONCE(rtrs_clt_settings_of(dev)->max_reconnect_attempts, value);
	return count;
}

static DEVICE_ATTR_RO(state);
static DEVICE_ATTR_RO(identity);
static DEVICE_ATTR_RO(port);
static DEVICE_ATTR_RO(queue_depth);
static DEVICE_ATTR_RO(max_io_size);
static DEVICE_ATTR_RO(nr_io_cons);
static DEVICE_ATTR_RW(add_path);
static DEVICE_ATTR_RW(mpath_policy);
static DEVICE_ATTR_RW(max_reconnect_attempts);

static struct attribute *rtrs_clt_sess_attrs[] = {
	&dev_attr_state.attr,
	&dev_attr_identity.attr,
	&dev_attr_port.attr,
	&dev_attr_queue_depth.attr,
	&dev_attr_max_io_size.attr,
	&dev_attr_nr_io_cons.attr,
	&dev_attr_add_path.attr,
	&dev_attr_mpath_policy.attr,
	&dev_attr_max_reconnect_attempts.attr,
	NULL
};

static const struct attribute_group rtrs_clt_sess_group = { .attrs = rtrs_clt_sess_attrs };

/* rtrs_clt_sysfs_init() makes one file for each tunable. */
static struct device_attribute rtrs_clt_tunable_files[RTRS_NR_TUNABLES];
static struct attribute *rtrs_clt_tunable_attrs[RTRS_NR_TUNABLES + 1];

static ssize_t tunable_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	enum rtrs_tunable tunable = attr - rtrs_clt_tunable_files;

	return sysfs_emit(buf, "%u\n", rtrs_tuned(rtrs_clt_settings_of(dev), tunable));
}

static ssize_t tunable_store(struct device *dev, struct device_attribute *attr,
			     const char *buf, size_t count)
{
	enum rtrs_tunable tunable = attr - rtrs_clt_tunable_files;
	int err;

	err = rtrs_clt_tunable_parse(tunable, buf, &rtrs_clt_settings_of(dev)->tunables[tunable]);
	return err ? err : count;
}

static const struct attribute_group rtrs_clt_tunables_group = { .attrs = rtrs_clt_tunable_attrs };

static const struct attribute_group *rtrs_clt_sess_groups[] = {
	&rtrs_clt_sess_group,
	&rtrs_clt_tunables_group,
	NULL
};

/* A path's files */

/* A file that does something when "1" is written to it. */
struct rtrs_action_attr {
	struct kobj_attribute attr;
	int (*act)(struct rtrs_clt_path *path, struct attribute *attr);
};

static ssize_t action_store(struct kobject *kobj, struct kobj_attribute *attr,
			    const char *buf, size_t count)
{
	struct rtrs_action_attr *action = container_of(attr, struct rtrs_action_attr, attr);
	struct rtrs_clt_path *path = to_clt_path(kobj);
	char word[RTRS_CLT_WORD_SIZE];
	int err;

	if (strcmp(rtrs_clt_word(buf, word), "1"))
		return rtrs_clt_bad_value(path->parent->dev, &attr->attr, "only 1");
	err = action->act(path, &attr->attr);
	return err ? err : count;
}

#define RTRS_ACTION(_name, _show, _act) { __ATTR(_name, 0644, _show, action_store), (_act) }

static ssize_t usage_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo 1 > %s\n", attr->attr.name);
}

static int rtrs_clt_reconnect(struct rtrs_clt_path *path, struct attribute *attr)
{
	int err = rtrs_clt_paths_command(path, RTRS_CLT_EV_START);

	return err && err != -EINTR ? -ENOTCONN : err;
}

static int rtrs_clt_disconnect(struct rtrs_clt_path *path, struct attribute *attr)
{
	return rtrs_clt_paths_command(path, RTRS_CLT_EV_STOP);
}

static int rtrs_clt_remove_path(struct rtrs_clt_path *path, struct attribute *attr)
{
	int err;

	/* A session whose closing was killed can outlast the module's last user. */
	if (!try_module_get(THIS_MODULE))
		return -ENODEV;
	if (!rtrs_clt_paths_begin_removal(path)) {
		module_put(THIS_MODULE);
		return -ENODEV;
	}
	/*
	 * The removal would wait for this very write, so the file goes first. Nothing
	 * then keeps the path or the module in place but the references taken here.
	 */
	rtrs_clt_path_get(path);
	sysfs_remove_file_self(&path->base.kobj, attr);
	err = rtrs_clt_paths_remove(path);
	rtrs_clt_path_put(path);
	module_put(THIS_MODULE);
	return err;
}

static struct rtrs_clt_link_load rtrs_clt_load_of(struct kobject *kobj)
{
	return rtrs_clt_path_get_load(to_clt_path(kobj));
}

static ssize_t path_state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	bool up = READ_ONCE(to_clt_path(kobj)->state) == RTRS_CLT_CONNECTED;

	return sysfs_emit(buf, "%s\n", up ? "connected" : "disconnected");
}

static ssize_t detailed_state_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", rtrs_clt_state_name(READ_ONCE(to_clt_path(kobj)->state)));
}

static ssize_t rtrs_clt_emit_text(struct rtrs_clt_path *path, const char *text, char *buf)
{
	int len;

	spin_lock(&path->base.lock);
	len = sysfs_emit(buf, "%s\n", text);
	spin_unlock(&path->base.lock);
	return len;
}

static ssize_t rtrs_clt_emit_time(struct rtrs_clt_path *path, const time64_t *time, char *buf)
{
	int len;

	spin_lock(&path->base.lock);
	len = sysfs_emit(buf, "%lld\n", *time);
	spin_unlock(&path->base.lock);
	return len;
}

static ssize_t last_error_time_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return rtrs_clt_emit_time(to_clt_path(kobj), &to_clt_path(kobj)->last_error.time, buf);
}

static ssize_t last_connect_error_time_show(struct kobject *kobj, struct kobj_attribute *attr,
					    char *buf)
{
	struct rtrs_clt_path *path = to_clt_path(kobj);

	return rtrs_clt_emit_time(path, &path->last_connect_error.time, buf);
}

static ssize_t last_error_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return rtrs_clt_emit_text(to_clt_path(kobj), to_clt_path(kobj)->last_error.text, buf);
}

static ssize_t last_connect_error_show(struct kobject *kobj, struct kobj_attribute *attr,
				       char *buf)
{
	struct rtrs_clt_path *path = to_clt_path(kobj);

	return rtrs_clt_emit_text(path, path->last_connect_error.text, buf);
}

static ssize_t cur_latency_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu ns\n", rtrs_clt_load_of(kobj).round_trip_ns);
}

static ssize_t io_latency_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu ns\n", rtrs_clt_load_of(kobj).io_latency_ns);
}

static ssize_t tos_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(to_clt_path(kobj)->tos));
}

static ssize_t tos_store(struct kobject *kobj, struct kobj_attribute *attr, const char *buf,
			 size_t count)
{
	int err = rtrs_clt_tunable_parse(RTRS_TOS, buf, &to_clt_path(kobj)->tos);

	return err ? err : count;
}

static struct kobj_attribute path_state_attr = __ATTR(state, 0444, path_state_show, NULL);
static struct kobj_attribute detailed_state_attr = __ATTR_RO(detailed_state);
static struct kobj_attribute last_error_attr = __ATTR_RO(last_error);
static struct kobj_attribute last_connect_error_attr = __ATTR_RO(last_connect_error);
static struct kobj_attribute last_error_time_attr = __ATTR_RO(last_error_time);
static struct kobj_attribute last_connect_error_time_attr = __ATTR_RO(last_connect_error_time);
static struct kobj_attribute cur_latency_attr = __ATTR_RO(cur_latency);
static struct kobj_attribute io_latency_attr = __ATTR_RO(io_latency);
static struct kobj_attribute tos_attr = __ATTR_RW(tos);
static struct rtrs_action_attr reconnect_attr =
	RTRS_ACTION(reconnect, usage_show, rtrs_clt_reconnect);
static struct rtrs_action_attr disconnect_attr =
	RTRS_ACTION(disconnect, usage_show, rtrs_clt_disconnect);
static struct rtrs_action_attr remove_path_attr =
	RTRS_ACTION(remove_path, usage_show, rtrs_clt_remove_path);

static struct attribute *rtrs_clt_path_attrs[] = {
	&path_state_attr.attr,
	&detailed_state_attr.attr,
	&last_error_attr.attr,
	&last_connect_error_attr.attr,
	&last_error_time_attr.attr,
	&last_connect_error_time_attr.attr,
	&cur_latency_attr.attr,
	&io_latency_attr.attr,
	&tos_attr.attr,
	&reconnect_attr.attr.attr,
	&disconnect_attr.attr.attr,
	&remove_path_attr.attr.attr,
	NULL
};

/* A path's statistics */

static ssize_t rdma_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rtrs_clt_path *path = to_clt_path(kobj);
	int len = rtrs_path_emit_io(&path->base, buf), cpu;
	u64 failovers = 0;

	for_each_possible_cpu(cpu)
		failovers += per_cpu_ptr(path->stats, cpu)->failovers;
	return len + sysfs_emit_at(buf, len, " %u %llu\n", rtrs_clt_load_of(kobj).inflight,
				   failovers);
}

static int rtrs_clt_reset_rdma(struct rtrs_clt_path *path, struct attribute *attr)
{
	int cpu;

	rtrs_path_reset_io(&path->base);
	for_each_possible_cpu(cpu)
		per_cpu_ptr(path->stats, cpu)->failovers = 0;
	return 0;
}

static ssize_t reconnects_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rtrs_clt_path *path = to_clt_path(kobj);

	return sysfs_emit(buf, "%d %d\n", READ_ONCE(path->reconnects_ok),
			  READ_ONCE(path->reconnects_failed));
}

static int rtrs_clt_reset_reconnects(struct rtrs_clt_path *path, struct attribute *attr)
{
	WRITE_ONCE(path->reconnects_ok, 0);
	WRITE_ONCE(path->reconnects_failed, 0);
	return 0;
}

/* The list is cut short on a machine with more CPUs than fit in a page. */
static ssize_t rtrs_clt_emit_migrations(struct rtrs_clt_path *path, bool from, char *buf)
{
	int len = 0, cpu;

	for_each_possible_cpu(cpu) {
		struct rtrs_clt_stats *stats = per_cpu_ptr(path->stats, cpu);
		int count = from ? atomic_read(&stats->migrated_from) : stats->migrated_to;

		len += sysfs_emit_at(buf, len, "%d ", count);
	}
	return len + sysfs_emit_at(buf, len, "\n");
}

static ssize_t migrated_from_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return rtrs_clt_emit_migrations(to_clt_path(kobj), true, buf);
}

static ssize_t migrated_to_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return rtrs_clt_emit_migrations(to_clt_path(kobj), false, buf);
}

static int rtrs_clt_reset_migrations(struct rtrs_clt_path *path, struct attribute *attr)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		atomic_set(&per_cpu_ptr(path->stats, cpu)->migrated_from, 0);
		per_cpu_ptr(path->stats, cpu)->migrated_to = 0;
	}
	return 0;
}

static ssize_t reset_all_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "echo 1 to reset all statistics\n");
}

static int rtrs_clt_reset_all(struct rtrs_clt_path *path, struct attribute *attr)
{
	rtrs_path_reset_all(&path->base);
	WRITE_ONCE(path->losses, 0);
	rtrs_clt_reset_rdma(path, attr);
	rtrs_clt_reset_reconnects(path, attr);
	return rtrs_clt_reset_migrations(path, attr);
}

static ssize_t inflight_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_clt_load_of(kobj).inflight);
}

static ssize_t losses_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(to_clt_path(kobj)->losses));
}

static struct rtrs_action_attr rdma_attr = RTRS_ACTION(rdma, rdma_show, rtrs_clt_reset_rdma);
static struct rtrs_action_attr reconnects_attr =
	RTRS_ACTION(reconnects, reconnects_show, rtrs_clt_reset_reconnects);
static struct rtrs_action_attr migrated_from_attr =
	RTRS_ACTION(cpu_migration_from, migrated_from_show, rtrs_clt_reset_migrations);
static struct rtrs_action_attr migrated_to_attr =
	RTRS_ACTION(cpu_migration_to, migrated_to_show, rtrs_clt_reset_migrations);
static struct rtrs_action_attr reset_all_attr =
	RTRS_ACTION(reset_all, reset_all_show, rtrs_clt_reset_all);
static struct kobj_attribute inflight_attr = __ATTR_RO(inflight);
static struct kobj_attribute losses_attr = __ATTR_RO(losses);

static struct attribute *rtrs_clt_stats_attrs[] = {
	&rdma_attr.attr.attr,
	&reconnects_attr.attr.attr,
	&migrated_from_attr.attr.attr,
	&migrated_to_attr.attr.attr,
	&reset_all_attr.attr.attr,
	&inflight_attr.attr,
	&losses_attr.attr,
	NULL
};

static const struct attribute_group rtrs_clt_path_group = { .attrs = rtrs_clt_path_attrs };
static const struct attribute_group rtrs_clt_stats_group = {
	.name = "stats",
	.attrs = rtrs_clt_stats_attrs,
};

static struct class rtrs_clt_class = { .name = "rtrs-client" };

const struct rtrs_clt_files rtrs_clt_files = {
	.class = &rtrs_clt_class,
	.session = rtrs_clt_sess_groups,
	.path = &rtrs_clt_path_group,
	.path_stats = &rtrs_clt_stats_group,
};

int __init rtrs_clt_sysfs_init(void)
{
	int i;

	for (i = 0; i < RTRS_NR_TUNABLES; i++) {
		struct device_attribute *file = &rtrs_clt_tunable_files[i];

		sysfs_attr_init(&file->attr);
		file->attr.name = rtrs_clt_tunable_name(i);
		file->attr.mode = 0644;
		file->show = tunable_show;
		file->store = tunable_store;
		rtrs_clt_tunable_attrs[i] = &file->attr;
	}
	return class_register(&rtrs_clt_class);
}

void rtrs_clt_sysfs_exit(void)
{
	class_unregister(&rtrs_clt_class);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The files of a session and of its paths; see
 * Documentation/ABI/sysfs-class-rtrs-client.
 */
#include "rtrs-clt.h"

#define RTRS_MAX_RECONNECT_ATTEMPTS	9999

/* Returns @text without the space around it, or "" if it is too long for @buf. */
const char *rtrs_clt_word(const char *text, char buf[RTRS_CLT_WORD_SIZE])
{
	return strscpy(buf, text, RTRS_CLT_WORD_SIZE) < 0 ? "" : strim(buf);
}

static int rtrs_clt_bad_value(struct rtrs_clt_sess *sess, const struct attribute *attr,
			      const char *expected)
{
	dev_err_ratelimited(&sess->dev, "%s takes %s\n", attr->name, expected);
	return -EINVAL;
}

static ssize_t state_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct rtrs_clt_sess *sess = to_clt_sess(dev);

	return sysfs_emit(buf, "%s\n", READ_ONCE(sess->online) ? "online" :
			  list_empty(&sess->chans) ? "offline" : "fencing");
}

static ssize_t identity_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_clt_sess(dev)->identity);
}

static ssize_t port_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", to_clt_sess(dev)->port);
}

static ssize_t queue_depth_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(to_clt_sess(dev)->attrs.queue_depth));
}

static ssize_t max_io_size_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(to_clt_sess(dev)->attrs.max_io_size));
}

static ssize_t nr_io_cons_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", to_clt_sess(dev)->nr_io_cons);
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

	if (rtrs_addr_to_sockaddr(buf, count, sess->port, &addr) ||
	    (addr.src && src.ss_family != dst.ss_family))
		return rtrs_clt_bad_value(sess, &attr->attr,
					  "[src@]dst, as ip:<address> or gid:<gid> of one family");
	return rtrs_clt_path_add(sess, &addr) ?: count;
}

static ssize_t mpath_policy_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	enum rtrs_policy policy = READ_ONCE(to_clt_sess(dev)->policy);

	return sysfs_emit(buf, "%s (%s: %d)\n", rtrs_policy_name(policy),
			  rtrs_policy_letters(policy), policy);
}

static ssize_t mpath_policy_store(struct device *dev, struct device_attribute *attr,
				  const char *buf, size_t count)
{
	char word[RTRS_CLT_WORD_SIZE];
	int policy = rtrs_policy_parse(rtrs_clt_word(buf, word));

	if (policy < 0)
		return rtrs_clt_bad_value(to_clt_sess(dev), &attr->attr,
					  "round-robin, min-inflight or min-latency");
	WRITE_ONCE(to_clt_sess(dev)->policy, policy);
	return count;
}

static ssize_t max_reconnect_attempts_show(struct device *dev, struct device_attribute *attr,
					   char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(to_clt_sess(dev)->max_reconnect_attempts));
}

static ssize_t max_reconnect_attempts_store(struct device *dev, struct device_attribute *attr,
					    const char *buf, size_t count)
{
	char word[RTRS_CLT_WORD_SIZE];
	int value, err = kstrtoint(rtrs_clt_word(buf, word), 10, &value);

	if (err || value < -1 || value > RTRS_MAX_RECONNECT_ATTEMPTS) {
		rtrs_clt_bad_value(to_clt_sess(dev), &attr->attr, "a number from -1 to 9999");
		return err ?: -EINVAL;
	}
	WRITE_ONCE(to_clt_sess(dev)->max_reconnect_attempts, value);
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

const struct attribute_group *rtrs_clt_sess_groups[] = {
	&rtrs_clt_sess_group,
	&rtrs_clt_tunables_group,
	NULL
};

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

	if (strcmp(rtrs_clt_word(buf, word), "1"))
		return rtrs_clt_bad_value(path->sess, &attr->attr, "only 1");
	return action->act(path, &attr->attr) ?: count;
}

#define RTRS_ACTION(_name, _show, _act) { __ATTR(_name, 0644, _show, action_store), (_act) }

static ssize_t usage_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo 1 > %s\n", attr->attr.name);
}

static int rtrs_clt_reconnect(struct rtrs_clt_path *path, struct attribute *attr)
{
	int err = rtrs_clt_command(path, RTRS_CLT_EV_START);

	return err && err != -EINTR ? -ENOTCONN : err;
}

static int rtrs_clt_disconnect(struct rtrs_clt_path *path, struct attribute *attr)
{
	return rtrs_clt_command(path, RTRS_CLT_EV_STOP);
}

static int rtrs_clt_remove_path(struct rtrs_clt_path *path, struct attribute *attr)
{
	if (!rtrs_clt_path_leave(path))
		return -ENODEV;
	sysfs_remove_file_self(&path->base.kobj, attr);
	rtrs_clt_path_destroy(path);
	return 0;
}

/* What the path's channel says of itself; all zero while it is not up. */
struct rtrs_clt_snapshot {
	u32 inflight;
	u64 round_trip_ns;
	u64 io_latency_ns;
};

static struct rtrs_clt_snapshot rtrs_clt_snapshot(struct kobject *kobj)
{
	struct rtrs_clt_path *path = to_clt_path(kobj);
	struct rtrs_clt_snapshot snap = {};
	u32 cid, nr_used = 0;

	mutex_lock(&path->sess->lock);
	for (cid = 0; path->chan && path->chan->up && cid < path->sess->nr_cons; cid++) {
		struct rtrs_clt_con *con = path->chan->cons[cid];
		u32 latency_ns = cid ? READ_ONCE(con->latency.smoothed_ns) : 0;

		snap.inflight += READ_ONCE(con->inflight);
		snap.round_trip_ns = READ_ONCE(path->chan->hb.round_trip_ns);
		snap.io_latency_ns += latency_ns;
		nr_used += !!latency_ns;
	}
	mutex_unlock(&path->sess->lock);
	snap.io_latency_ns = div_u64(snap.io_latency_ns, nr_used ?: 1);
	return snap;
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

static ssize_t last_error_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return rtrs_clt_emit_text(to_clt_path(kobj), to_clt_path(kobj)->last_error, buf);
}

static ssize_t last_connect_error_show(struct kobject *kobj, struct kobj_attribute *attr,
				       char *buf)
{
	return rtrs_clt_emit_text(to_clt_path(kobj), to_clt_path(kobj)->last_connect_error, buf);
}

static ssize_t cur_latency_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu ns\n", rtrs_clt_snapshot(kobj).round_trip_ns);
}

static ssize_t io_latency_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu ns\n", rtrs_clt_snapshot(kobj).io_latency_ns);
}

static ssize_t tos_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(to_clt_path(kobj)->tos));
}

static ssize_t tos_store(struct kobject *kobj, struct kobj_attribute *attr, const char *buf,
			 size_t count)
{
	return rtrs_clt_parse_tunable(RTRS_TOS, buf, &to_clt_path(kobj)->tos) ?: count;
}

static struct kobj_attribute path_state_attr = __ATTR(state, 0444, path_state_show, NULL);
static struct kobj_attribute detailed_state_attr = __ATTR_RO(detailed_state);
static struct kobj_attribute last_error_attr = __ATTR_RO(last_error);
static struct kobj_attribute last_connect_error_attr = __ATTR_RO(last_connect_error);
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
	&cur_latency_attr.attr,
	&io_latency_attr.attr,
	&tos_attr.attr,
	&reconnect_attr.attr.attr,
	&disconnect_attr.attr.attr,
	&remove_path_attr.attr.attr,
	NULL
};

static ssize_t rdma_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rtrs_clt_path *path = to_clt_path(kobj);
	int len = rtrs_path_emit_io(&path->base, buf), cpu;
	u64 failovers = 0;

	for_each_possible_cpu(cpu)
		failovers += per_cpu_ptr(path->stats, cpu)->failovers;
	return len + sysfs_emit_at(buf, len, " %u %llu\n", rtrs_clt_snapshot(kobj).inflight,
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
	rtrs_clt_reset_rdma(path, attr);
	rtrs_clt_reset_reconnects(path, attr);
	return rtrs_clt_reset_migrations(path, attr);
}

static ssize_t inflight_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_clt_snapshot(kobj).inflight);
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

static struct attribute *rtrs_clt_stats_attrs[] = {
	&rdma_attr.attr.attr,
	&reconnects_attr.attr.attr,
	&migrated_from_attr.attr.attr,
	&migrated_to_attr.attr.attr,
	&reset_all_attr.attr.attr,
	&inflight_attr.attr,
	NULL
};

static const struct attribute_group rtrs_clt_path_group = { .attrs = rtrs_clt_path_attrs };
static const struct attribute_group rtrs_clt_stats_group = {
	.name = "stats",
	.attrs = rtrs_clt_stats_attrs,
};

/*
 * Gives the path its directory. With @resolved, the source address that has
 * just led to the server becomes the path's for good, and part of its name.
 * Called by the path's worker, or before that is started.
 */
int rtrs_clt_path_publish(struct rtrs_clt_path *path, bool resolved)
{
	struct kobject *kobj = &path->base.kobj;

	if (resolved && !path->src_fixed) {
		rtrs_path_set_addrs(&path->base, &path->src, NULL);
		path->src_fixed = true;
	}
	if (!kobj->state_in_sysfs)
		return rtrs_path_publish(&path->base, path->sess->paths_dir, &rtrs_clt_path_group,
					 &rtrs_clt_stats_group);
	if (!strcmp(kobject_name(kobj), path->base.name))
		return 0;
	return kobject_rename(kobj, path->base.name);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What user space sees of a path on either side: its name, its statistics, the
 * sysfs files that the client and the server have in common, and its uevents.
 */
#include <linux/device.h>
#include <linux/percpu.h>

#include "rtrs-pri.h"
#include "path.h"
#include "wire.h"

/*
 * A read-only file that shares its show function with others. @index tells that
 * function which counter to show, or the offset of which member of rtrs_path.
 */
struct rtrs_indexed_attr {
	struct kobj_attribute attr;
	size_t index;
};

#define RTRS_INDEXED(_name, _show, _index) \
	{ .attr = __ATTR(_name, 0444, _show, NULL), .index = (_index) }

static struct rtrs_path *to_path(struct kobject *kobj)
{
	return container_of(kobj, struct rtrs_path, kobj);
}

static size_t attr_index(struct kobj_attribute *attr)
{
	return container_of(attr, struct rtrs_indexed_attr, attr)->index;
}

int rtrs_path_init(struct rtrs_path *path)
{
	spin_lock_init(&path->lock);
	path->phase_since = ktime_get_ns();
	path->io = alloc_percpu(struct rtrs_io_stats);
	return path->io ? 0 : -ENOMEM;
}
EXPORT_SYMBOL_GPL(rtrs_path_init);

void rtrs_path_exit(struct rtrs_path *path)
{
	free_percpu(path->io);
}
EXPORT_SYMBOL_GPL(rtrs_path_exit);

/*
 * Sets the addresses and the name. @src is the client's address on both sides.
 * A NULL @dst keeps the server's address as it is.
 */
void rtrs_path_set_addrs(struct rtrs_path *path,
			 const struct sockaddr_storage *src,
			 const struct sockaddr_storage *dst)
{
	struct rtrs_addr addr = { &path->src, &path->dst };

	spin_lock(&path->lock);
	rtrs_addr_copy(&path->src, src);
	rtrs_addr_set_port(&path->src, 0);
	if (dst)
		rtrs_addr_copy(&path->dst, dst);
	rtrs_addr_to_str(&addr, path->name, sizeof(path->name));
	spin_unlock(&path->lock);
}
EXPORT_SYMBOL_GPL(rtrs_path_set_addrs);

/* Records the device, the port and the features of the path's new link. */
void rtrs_path_set_link(struct rtrs_path *path, struct rdma_cm_id *cm_id,
			u32 features)
{
	spin_lock(&path->lock);
	strscpy(path->hca_name, cm_id->device->name, sizeof(path->hca_name));
	path->hca_port = cm_id->port_num;
	path->features = features;
	spin_unlock(&path->lock);
}
EXPORT_SYMBOL_GPL(rtrs_path_set_link);

/* Brings the time statistics up to date, and returns the current time. */
static u64 rtrs_path_update_times(struct rtrs_path *path)
{
	u64 now = ktime_get_ns();

	lockdep_assert_held(&path->lock);
	path->phase_ns[path->phase] += now - path->phase_since;
	path->phase_since = now;
	if (path->outage_since)
		path->longest_outage = max(path->longest_outage, now - path->outage_since);
	return now;
}

void rtrs_path_set_phase(struct rtrs_path *path, enum rtrs_phase phase)
{
	u64 now;

	spin_lock(&path->lock);
	now = rtrs_path_update_times(path);
	if (phase == RTRS_PHASE_CONNECTED)
		path->outage_since = 0;
	else if (path->phase == RTRS_PHASE_CONNECTED)
		path->outage_since = now;
	path->phase = phase;
	spin_unlock(&path->lock);
}
EXPORT_SYMBOL_GPL(rtrs_path_set_phase);

void rtrs_reason_format(const struct rtrs_reason *reason, char *buf, size_t len)
{
	scnprintf(buf, len, "%s%s%s (%pe)", reason->what, reason->detail ? ": " : "",
		  reason->detail ?: "", ERR_PTR(reason->err));
}
EXPORT_SYMBOL_GPL(rtrs_reason_format);

static void rtrs_path_sum_io(struct rtrs_path *path, struct rtrs_io_stats *sum)
{
	int cpu, i;

	memset(sum, 0, sizeof(*sum));
	for_each_possible_cpu(cpu) {
		const struct rtrs_io_stats *io = per_cpu_ptr(path->io, cpu);

		for (i = READ; i <= WRITE; i++) {
			sum->count[i] += io->count[i];
			sum->bytes[i] += io->bytes[i];
		}
		for (i = 0; i < RTRS_LATENCY_BUCKETS; i++)
			sum->latency[i] += io->latency[i];
		sum->latency_sum += io->latency_sum;
	}
}

/* Starts the file stats/rdma with the four numbers that both sides have. */
int rtrs_path_emit_io(struct rtrs_path *path, char *buf)
{
	struct rtrs_io_stats sum;

	rtrs_path_sum_io(path, &sum);
	return sysfs_emit_at(buf, 0, "%llu %llu %llu %llu", sum.count[READ],
			     sum.bytes[READ], sum.count[WRITE], sum.bytes[WRITE]);
}
EXPORT_SYMBOL_GPL(rtrs_path_emit_io);

void rtrs_path_reset_io(struct rtrs_path *path)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct rtrs_io_stats *io = per_cpu_ptr(path->io, cpu);

		memset(io->count, 0, sizeof(io->count));
		memset(io->bytes, 0, sizeof(io->bytes));
	}
}
EXPORT_SYMBOL_GPL(rtrs_path_reset_io);

void rtrs_path_reset_all(struct rtrs_path *path)
{
	int i;

	for_each_possible_cpu(i)
		memset(per_cpu_ptr(path->io, i), 0, sizeof(struct rtrs_io_stats));
	for (i = 0; i < RTRS_NR_COUNTERS; i++)
		atomic_long_set(&path->counters[i], 0);

	spin_lock(&path->lock);
	rtrs_path_update_times(path);
	memset(path->phase_ns, 0, sizeof(path->phase_ns));
	path->longest_outage = 0;
	spin_unlock(&path->lock);
}
EXPORT_SYMBOL_GPL(rtrs_path_reset_all);

static ssize_t addr_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rtrs_path *path = to_path(kobj);
	char text[RTRS_ADDR_STR_SIZE];

	spin_lock(&path->lock);
	sockaddr_to_str((void *)path + attr_index(attr), text, sizeof(text));
	spin_unlock(&path->lock);
	return sysfs_emit(buf, "%s\n", text);
}

static ssize_t hca_name_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rtrs_path *path = to_path(kobj);
	int len;

	spin_lock(&path->lock);
	len = sysfs_emit(buf, "%s\n", path->hca_name);
	spin_unlock(&path->lock);
	return len;
}

static ssize_t hca_port_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(to_path(kobj)->hca_port));
}

static ssize_t features_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	u32 features = READ_ONCE(to_path(kobj)->features);

	return sysfs_emit(buf, "%s%s\n", features & RTRS_FEAT_EXT ? "ext" : "",
			  features & RTRS_FEAT_AUTH ? " auth" : "");
}

static struct rtrs_indexed_attr src_addr_attr =
	RTRS_INDEXED(src_addr, addr_show, offsetof(struct rtrs_path, src));
static struct rtrs_indexed_attr dst_addr_attr =
	RTRS_INDEXED(dst_addr, addr_show, offsetof(struct rtrs_path, dst));
static struct kobj_attribute hca_name_attr = __ATTR_RO(hca_name);
static struct kobj_attribute hca_port_attr = __ATTR_RO(hca_port);
static struct kobj_attribute features_attr = __ATTR_RO(features);

static struct attribute *rtrs_path_attrs[] = {
	&src_addr_attr.attr.attr,
	&dst_addr_attr.attr.attr,
	&hca_name_attr.attr,
	&hca_port_attr.attr,
	&features_attr.attr,
	NULL
};

static ssize_t counter_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n",
			  atomic_long_read(&to_path(kobj)->counters[attr_index(attr)]));
}

static ssize_t time_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct rtrs_path *path = to_path(kobj);
	u64 ns;

	spin_lock(&path->lock);
	rtrs_path_update_times(path);
	ns = *(u64 *)((void *)path + attr_index(attr));
	spin_unlock(&path->lock);
	return sysfs_emit(buf, "%llu\n", div_u64(ns, NSEC_PER_MSEC));
}

static ssize_t latency_histogram_show(struct kobject *kobj,
				      struct kobj_attribute *attr, char *buf)
{
	struct rtrs_io_stats sum;
	int len = 0, i;

	rtrs_path_sum_io(to_path(kobj), &sum);
	for (i = 0; i < RTRS_LATENCY_BUCKETS; i++)
		len += sysfs_emit_at(buf, len, "%llu%c", sum.latency[i],
				     i == RTRS_LATENCY_BUCKETS - 1 ? '\n' : ' ');
	return len;
}

static ssize_t latency_sum_ns_show(struct kobject *kobj,
				   struct kobj_attribute *attr, char *buf)
{
	struct rtrs_io_stats sum;

	rtrs_path_sum_io(to_path(kobj), &sum);
	return sysfs_emit(buf, "%llu\n", sum.latency_sum);
}

#define RTRS_TIME(_name, _member) \
	RTRS_INDEXED(_name, time_show, offsetof(struct rtrs_path, _member))

static struct rtrs_indexed_attr stat_attrs[] = {
	RTRS_INDEXED(cm_events, counter_show, RTRS_CNT_CM_EVENTS),
	RTRS_INDEXED(heartbeats, counter_show, RTRS_CNT_HEARTBEATS),
	RTRS_INDEXED(fences, counter_show, RTRS_CNT_FENCES),
	RTRS_INDEXED(failed_completions, counter_show, RTRS_CNT_FAILED_COMPLETIONS),
	RTRS_INDEXED(replaced_connections, counter_show, RTRS_CNT_REPLACED_CONS),
	RTRS_TIME(resolving_ms, phase_ns[RTRS_PHASE_RESOLVING]),
	RTRS_TIME(connecting_ms, phase_ns[RTRS_PHASE_CONNECTING]),
	RTRS_TIME(connected_ms, phase_ns[RTRS_PHASE_CONNECTED]),
	RTRS_TIME(longest_outage_ms, longest_outage),
	RTRS_INDEXED(latency_histogram, latency_histogram_show, 0),
	RTRS_INDEXED(latency_sum_ns, latency_sum_ns_show, 0),
};

static const struct attribute_group rtrs_path_group = { .attrs = rtrs_path_attrs };

/*
 * Creates the path's directory with the common files, and with the caller's own
 * @files and @stats. The group @stats must be named "stats". kobject_del()
 * removes the directory again.
 */
int rtrs_path_publish(struct rtrs_path *path, struct kobject *parent,
		      const struct attribute_group *files,
		      const struct attribute_group *stats)
{
	const struct attribute_group *groups[] = { &rtrs_path_group, files, stats, NULL };
	int err, i;

	err = kobject_add(&path->kobj, parent, "%s", path->name);
	if (err)
		return err;
	err = sysfs_create_groups(&path->kobj, groups);
	for (i = 0; !err && i < ARRAY_SIZE(stat_attrs); i++)
		err = sysfs_add_file_to_group(&path->kobj, &stat_attrs[i].attr.attr,
					      stats->name);
	if (err)
		kobject_del(&path->kobj);
	return err;
}
EXPORT_SYMBOL_GPL(rtrs_path_publish);

/* Sends the uevent for a path that is up, or down for @down_reason. */
void rtrs_path_announce(struct rtrs_path *path, struct device *sess_dev,
			const char *down_reason)
{
	char *env[5] = { down_reason ? "RTRS_EVENT=path_down" : "RTRS_EVENT=path_up" };

	env[1] = kasprintf(GFP_KERNEL, "RTRS_SESSION=%s", dev_name(sess_dev));
	env[2] = kasprintf(GFP_KERNEL, "RTRS_PATH=%s", path->name);
	if (down_reason)
		env[3] = kasprintf(GFP_KERNEL, "RTRS_REASON=%s", down_reason);
	if (env[1] && env[2])
		kobject_uevent_env(&sess_dev->kobj, KOBJ_CHANGE, env);
	kfree(env[1]);
	kfree(env[2]);
	kfree(env[3]);
}
EXPORT_SYMBOL_GPL(rtrs_path_announce);

/*
 * Adds a session's device with its directory "paths". The uevent is held back
 * until that directory exists, so that udev finds it.
 */
int rtrs_sess_dev_add(struct device *dev, const char *name, struct kobject **paths)
{
	int err;

	dev_set_uevent_suppress(dev, true);
	err = dev_set_name(dev, "%s", name);
	if (err)
		return err;
	err = device_add(dev);
	if (err)
		return err;
	*paths = kobject_create_and_add("paths", &dev->kobj);
	if (!*paths) {
		device_del(dev);
		return -ENOMEM;
	}
	dev_set_uevent_suppress(dev, false);
	kobject_uevent(&dev->kobj, KOBJ_ADD);
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_sess_dev_add);

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The tunables. Each is a module parameter, which new sessions start from, and
 * a file in every session's directory.
 */
#include <linux/moduleparam.h>

#include "rtrs-clt.h"

struct rtrs_tunable_attr {
	struct device_attribute attr;
	u32 default_value;
	u32 min;
	u32 max;
};

static struct rtrs_tunable_attr rtrs_tunables[RTRS_NR_TUNABLES];

static enum rtrs_tunable rtrs_tunable_of(struct device_attribute *attr)
{
	return container_of(attr, struct rtrs_tunable_attr, attr) - rtrs_tunables;
}

/* Sets @value only if @text is a number within the tunable's range. */
int rtrs_clt_parse_tunable(enum rtrs_tunable tunable, const char *text, u32 *value)
{
	const struct rtrs_tunable_attr *range = &rtrs_tunables[tunable];
	char buf[RTRS_CLT_WORD_SIZE];
	u32 number;

	if (kstrtou32(rtrs_clt_word(text, buf), 0, &number) || number < range->min ||
	    number > range->max) {
		pr_err_ratelimited(KBUILD_MODNAME ": %s takes a number from %u to %u\n",
				   range->attr.attr.name, range->min, range->max);
		return -EINVAL;
	}
	WRITE_ONCE(*value, number);
	return 0;
}

static ssize_t tunable_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", rtrs_tuned(to_clt_sess(dev), rtrs_tunable_of(attr)));
}

static ssize_t tunable_store(struct device *dev, struct device_attribute *attr,
			     const char *buf, size_t count)
{
	enum rtrs_tunable tunable = rtrs_tunable_of(attr);

	return rtrs_clt_parse_tunable(tunable, buf, &to_clt_sess(dev)->tunables[tunable]) ?: count;
}

#define RTRS_TUNABLE(_name, _default, _min, _max) \
	{ __ATTR(_name, 0644, tunable_show, tunable_store), (_default), (_min), (_max) }

static struct rtrs_tunable_attr rtrs_tunables[RTRS_NR_TUNABLES] = {
	[RTRS_PROBE_INTERVAL_MS] = RTRS_TUNABLE(probe_interval_ms, 50, 5, 10000),
	[RTRS_HEARTBEAT_INTERVAL_MS] = RTRS_TUNABLE(heartbeat_interval_ms, 2000, 50, 10000),
	[RTRS_DEAD_PATH_MS] = RTRS_TUNABLE(dead_path_ms, 300, 10, 600000),
	[RTRS_LAST_PATH_MS] = RTRS_TUNABLE(last_path_ms, 10000, 100, 600000),
	[RTRS_CONNECT_TIMEOUT_MS] = RTRS_TUNABLE(connect_timeout_ms, 1000, 50, 60000),
	[RTRS_MAX_BACKOFF_MS] = RTRS_TUNABLE(max_backoff_ms, 30000, 100, 600000),
	[RTRS_RECONNECT_DEADLINE_S] = RTRS_TUNABLE(reconnect_deadline_s, 0, 0, 2592000),
	[RTRS_FENCE_TIMEOUT_MS] = RTRS_TUNABLE(fence_timeout_ms, 60000, 100, 3600000),
	[RTRS_ACK_TIMEOUT] = RTRS_TUNABLE(ack_timeout, 20, 1, 31),
	[RTRS_RETRY_COUNT] = RTRS_TUNABLE(retry_count, 7, 0, 7),
	[RTRS_TOS] = RTRS_TUNABLE(tos, 0, 0, 255),
};

static struct attribute *rtrs_tunable_attrs[RTRS_NR_TUNABLES + 1];

const struct attribute_group rtrs_clt_tunables_group = { .attrs = rtrs_tunable_attrs };

void __init rtrs_clt_tunables_init(void)
{
	int i;

	for (i = 0; i < RTRS_NR_TUNABLES; i++)
		rtrs_tunable_attrs[i] = &rtrs_tunables[i].attr.attr;
}

void rtrs_clt_default_tunables(struct rtrs_clt_sess *sess)
{
	int i;

	for (i = 0; i < RTRS_NR_TUNABLES; i++)
		sess->tunables[i] = READ_ONCE(rtrs_tunables[i].default_value);
}

static int rtrs_default_set(const char *text, const struct kernel_param *kp)
{
	struct rtrs_tunable_attr *tunable = container_of(kp->arg, typeof(*tunable), default_value);

	return rtrs_clt_parse_tunable(tunable - rtrs_tunables, text, kp->arg);
}

static const struct kernel_param_ops rtrs_default_ops = {
	.set = rtrs_default_set,
	.get = param_get_uint,
};

#define RTRS_DEFAULT(name, tunable) \
	module_param_cb(name, &rtrs_default_ops, &rtrs_tunables[tunable].default_value, 0644)

RTRS_DEFAULT(probe_interval_ms, RTRS_PROBE_INTERVAL_MS);
MODULE_PARM_DESC(probe_interval_ms, "Quiet time after which a busy connection is probed");
RTRS_DEFAULT(heartbeat_interval_ms, RTRS_HEARTBEAT_INTERVAL_MS);
MODULE_PARM_DESC(heartbeat_interval_ms, "Quiet time after which a path sends a heartbeat");
RTRS_DEFAULT(dead_path_ms, RTRS_DEAD_PATH_MS);
MODULE_PARM_DESC(dead_path_ms, "Silence that ends a path while another one answers");
RTRS_DEFAULT(last_path_ms, RTRS_LAST_PATH_MS);
MODULE_PARM_DESC(last_path_ms, "Silence that ends any path");
RTRS_DEFAULT(connect_timeout_ms, RTRS_CONNECT_TIMEOUT_MS);
MODULE_PARM_DESC(connect_timeout_ms, "Wait for a server's first answer when reconnecting");
RTRS_DEFAULT(max_backoff_ms, RTRS_MAX_BACKOFF_MS);
MODULE_PARM_DESC(max_backoff_ms, "Longest pause between attempts to connect");
RTRS_DEFAULT(reconnect_deadline_s, RTRS_RECONNECT_DEADLINE_S);
MODULE_PARM_DESC(reconnect_deadline_s, "Outage after which a path is left down; 0 for none");
RTRS_DEFAULT(fence_timeout_ms, RTRS_FENCE_TIMEOUT_MS);
MODULE_PARM_DESC(fence_timeout_ms, "Wait for a lost path's requests to drain");
RTRS_DEFAULT(ack_timeout, RTRS_ACK_TIMEOUT);
MODULE_PARM_DESC(ack_timeout, "The adapter waits 4.096 us * 2^N for an acknowledgment");
RTRS_DEFAULT(retry_count, RTRS_RETRY_COUNT);
MODULE_PARM_DESC(retry_count, "The adapter's retries");
RTRS_DEFAULT(tos, RTRS_TOS);
MODULE_PARM_DESC(tos, "Type of service; 0 for the system's default");

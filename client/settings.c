// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session's settings, which come from its consumer and from the module's
 * parameters.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/key.h>
#include <linux/module.h>
#include <linux/ratelimit.h>

#include "core/auth.h"
#include "core/wire.h"
#include "path-state.h"
#include "settings.h"

struct key *rtrs_clt_keyring;

static bool require_auth;
module_param(require_auth, bool, 0644);
MODULE_PARM_DESC(require_auth, "Refuse to open a session without an identity");

static int keyring_serial;
module_param_named(keyring, keyring_serial, int, 0444);
MODULE_PARM_DESC(keyring, "Serial number of the keyring for secrets (cannot be set)");

struct rtrs_tunable_spec {
	const char *name;
	u32 default_value;
	u32 min;
	u32 max;
};

static struct rtrs_tunable_spec rtrs_tunables[RTRS_NR_TUNABLES] = {
	[RTRS_PROBE_INTERVAL_MS] = { "probe_interval_ms", 50, 5, 10000 },
	[RTRS_HEARTBEAT_INTERVAL_MS] = { "heartbeat_interval_ms", 2000, 50, 10000 },
	[RTRS_DEAD_PATH_MS] = { "dead_path_ms", 300, 10, 600000 },
	[RTRS_LAST_PATH_MS] = { "last_path_ms", 10000, 100, 600000 },
	[RTRS_CONNECT_TIMEOUT_MS] = { "connect_timeout_ms", 1000, 50, 60000 },
	[RTRS_MAX_BACKOFF_MS] = { "max_backoff_ms", 30000, 100, 600000 },
	[RTRS_RECONNECT_DEADLINE_S] = { "reconnect_deadline_s", 0, 0, 2592000 },
	[RTRS_FENCE_TIMEOUT_MS] = { "fence_timeout_ms", 60000, 100, 3600000 },
	[RTRS_ACK_TIMEOUT] = { "ack_timeout", 20, 1, 31 },
	[RTRS_RETRY_COUNT] = { "retry_count", 7, 0, 7 },
	[RTRS_TOS] = { "tos", 0, 0, 255 },
};

/* Returns @text without the space around it, or "" if it is too long for @buf. */
const char *rtrs_clt_word(const char *text, char buf[RTRS_CLT_WORD_SIZE])
{
	return strscpy(buf, text, RTRS_CLT_WORD_SIZE) < 0 ? "" : strim(buf);
}

const char *rtrs_clt_tunable_name(enum rtrs_tunable tunable)
{
	return rtrs_tunables[tunable].name;
}

/* Sets @value only if @text is a number within the tunable's range. */
int rtrs_clt_tunable_parse(enum rtrs_tunable tunable, const char *text, u32 *value)
{
	const struct rtrs_tunable_spec *spec = &rtrs_tunables[tunable];
	char buf[RTRS_CLT_WORD_SIZE];
	u32 number;

	if (kstrtou32(rtrs_clt_word(text, buf), 0, &number) || number < spec->min ||
	    number > spec->max) {
		pr_err_ratelimited("%s takes a number from %u to %u\n", spec->name, spec->min,
				   spec->max);
		return -EINVAL;
	}
	WRITE_ONCE(*value, number);
	return 0;
}

static int rtrs_default_set(const char *text, const struct kernel_param *kp)
{
	struct rtrs_tunable_spec *spec = container_of(kp->arg, typeof(*spec), default_value);

	return rtrs_clt_tunable_parse(spec - rtrs_tunables, text, kp->arg);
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

int rtrs_clt_config_check(const struct rtrs_clt_config *cfg)
{
	bool has_identity = cfg->identity && cfg->identity[0];

	if (!cfg->name || !rtrs_name_valid(cfg->name, RTRS_NAME_MAX + 1) ||
	    !cfg->path_cnt || cfg->path_cnt > RTRS_MAX_PATHS ||
	    cfg->nr_poll_queues > RTRS_MAX_CONS - 2 ||
	    (has_identity && !rtrs_identity_valid(cfg->identity, RTRS_IDENTITY_MAX + 1)))
		return -EINVAL;
	if (!has_identity && READ_ONCE(require_auth)) {
		pr_err_ratelimited("%s: require_auth is set, and the session has no identity\n",
				   cfg->name);
		return -ENOKEY;
	}
	return 0;
}

/* @cfg has passed rtrs_clt_config_check(). */
int rtrs_clt_settings_init(struct rtrs_clt_settings *settings, const struct rtrs_clt_config *cfg)
{
	u32 delay_ms = max_t(u32, cfg->reconnect_delay_sec * MSEC_PER_SEC, RTRS_FIRST_BACKOFF_MS);
	u32 *tunables = settings->tunables;
	int i;

	uuid_gen(&settings->uuid);
	strscpy(settings->name, cfg->name, sizeof(settings->name));
	strscpy(settings->identity, cfg->identity ?: "", sizeof(settings->identity));
	settings->port = cfg->port;
	settings->has_flows = cfg->has_flows;
	settings->batch_fn = cfg->batch_fn;
	settings->max_reconnect_attempts = cfg->max_reconnect_attempts;

	for (i = 0; i < RTRS_NR_TUNABLES; i++)
		tunables[i] = READ_ONCE(rtrs_tunables[i].default_value);
	tunables[RTRS_MAX_BACKOFF_MS] = min(tunables[RTRS_MAX_BACKOFF_MS], delay_ms);
	if (cfg->tos)
		tunables[RTRS_TOS] = cfg->tos;
	return rtrs_clt_queues_init(&settings->queues, cfg);
}

void rtrs_clt_settings_exit(struct rtrs_clt_settings *settings)
{
	rtrs_clt_queues_exit(&settings->queues);
}

int __init rtrs_clt_keyring_init(void)
{
	rtrs_clt_keyring = rtrs_keyring_create(".rtrs_client");
	if (IS_ERR(rtrs_clt_keyring))
		return PTR_ERR(rtrs_clt_keyring);
	keyring_serial = key_serial(rtrs_clt_keyring);
	return 0;
}

void rtrs_clt_keyring_exit(void)
{
	rtrs_keyring_destroy(rtrs_clt_keyring);
}

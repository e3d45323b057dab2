/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_SETTINGS_H
#define RTRS_CLT_SETTINGS_H

#include <linux/compiler.h>
#include <linux/uuid.h>

#include "core/wire.h"
#include "queues.h"
#include "rtrs.h"

/* Every step of connecting but the wait for a first answer gets this many connect timeouts. */
#define RTRS_CLT_LONG_WAIT	10
/* A route's lookup may take this many, because a busy subnet administrator answers late. */
#define RTRS_CLT_ROUTE_WAIT	30

struct key;

#define RTRS_CLT_WORD_SIZE	64

/* A tunable is a module parameter, which new sessions start from, and a file of each session. */
enum rtrs_tunable {
	RTRS_PROBE_INTERVAL_MS,
	RTRS_HEARTBEAT_INTERVAL_MS,
	RTRS_DEAD_PATH_MS,
	RTRS_LAST_PATH_MS,
	RTRS_CONNECT_TIMEOUT_MS,
	RTRS_MAX_BACKOFF_MS,
	RTRS_RECONNECT_DEADLINE_S,
	RTRS_FENCE_TIMEOUT_MS,
	RTRS_ACK_TIMEOUT,
	RTRS_RETRY_COUNT,
	RTRS_TOS,
	RTRS_NR_TUNABLES,
};

/**
 * struct rtrs_clt_settings - what every layer may know of its session
 * @queues: the connections of each link, and the queues that they serve
 * @uuid: tells this session from an earlier one of the same name
 * @name: the session's name
 * @identity: the name to authenticate under, or empty
 * @port: the server's port, for paths that are added through sysfs
 * @has_flows: the consumer divides its requests into flows
 * @batch_fn: see &struct rtrs_clt_config
 * @max_reconnect_attempts: failures in a row before a path is left down
 * @tunables: see rtrs_tuned()
 *
 * Only the last two change, through sysfs and without a lock.
 */
struct rtrs_clt_settings {
	struct rtrs_clt_queues queues;
	uuid_t uuid;
	char name[RTRS_NAME_MAX + 1];
	char identity[RTRS_IDENTITY_MAX + 1];
	u16 port;
	bool has_flows;
	void (*batch_fn)(void *const *privs, unsigned int count);
	int max_reconnect_attempts;
	u32 tunables[RTRS_NR_TUNABLES];
};

/* Holds the secret of each identity. */
extern struct key *rtrs_clt_keyring;

int rtrs_clt_keyring_init(void);
void rtrs_clt_keyring_exit(void);
int rtrs_clt_config_check(const struct rtrs_clt_config *cfg);
int rtrs_clt_settings_init(struct rtrs_clt_settings *settings, const struct rtrs_clt_config *cfg);
void rtrs_clt_settings_exit(struct rtrs_clt_settings *settings);
const char *rtrs_clt_word(const char *text, char buf[RTRS_CLT_WORD_SIZE]);
const char *rtrs_clt_tunable_name(enum rtrs_tunable tunable);
int rtrs_clt_tunable_parse(enum rtrs_tunable tunable, const char *text, u32 *value);

static inline u32 rtrs_tuned(const struct rtrs_clt_settings *settings, enum rtrs_tunable tunable)
{
	return READ_ONCE(settings->tunables[tunable]);
}

static inline bool rtrs_clt_authenticates(const struct rtrs_clt_settings *settings)
{
	return settings->identity[0];
}

#endif /* RTRS_CLT_SETTINGS_H */

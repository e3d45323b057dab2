/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parsed command line, and the commands. Each command returns its exit code. */
#ifndef RTRSCTL_COMMAND_H
#define RTRSCTL_COMMAND_H

#include <limits.h>

#include "sysfs.h"

enum option_id {
	OPT_ACCESS,
	OPT_ALL,
	OPT_ALLOW,
	OPT_ALLOW_PARTIAL,
	OPT_ALLOW_TAKE_OVER,
	OPT_CLIENT,
	OPT_CONFIG,
	OPT_CONNECTIONS,
	OPT_COUNT,
	OPT_DISCOVER,
	OPT_DRY_RUN,
	OPT_FORCE,
	OPT_HELP,
	OPT_ID,
	OPT_IDENTITY,
	OPT_INTERVAL,
	OPT_JSON,
	OPT_KEY_FILE,
	OPT_MAX_MEMORY,
	OPT_MAX_READ_BANDWIDTH,
	OPT_MAX_READ_IOPS,
	OPT_MAX_SESSIONS,
	OPT_MAX_WRITE_BANDWIDTH,
	OPT_MAX_WRITE_IOPS,
	OPT_OLD,
	OPT_POLL_QUEUES,
	OPT_PORT,
	OPT_QUICK,
	OPT_RETRY,
	OPT_SECONDS,
	OPT_SERVER,
	OPT_SESSION,
	OPT_SET,
	OPT_SOFT_ROCE,
	OPT_TAKE_OVER,
	OPT_TIMEOUT,
	OPT_VERSION,
	NR_OPTIONS
};

struct args {
	struct list operands;
	struct list options[NR_OPTIONS];	/* the values given; "" for a flag */
};

static inline const char *operand(const struct args *args, size_t i)
{
	return list_at(&args->operands, i);
}

static inline const char *option(const struct args *args, enum option_id id)
{
	return list_at(&args->options[id], 0);
}

static inline const char *parsed_option(const struct args *args, enum option_id id,
					const char *(*parse)(const char *text))
{
	return option(args, id) ? parse(option(args, id)) : NULL;
}

/* Returns how many reports a command that repeats is to print. Without --count it never ends. */
static inline long long count_option(const struct args *args)
{
	const char *text = option(args, OPT_COUNT);

	return text ? parse_number("--count", text, 1, INT_MAX) : LLONG_MAX;
}

/* A command line with neither --client nor --server asks for both sides. */
static inline bool wants_side(const struct args *args, enum side side)
{
	return option(args, side == CLIENT ? OPT_CLIENT : OPT_SERVER) ||
	       !option(args, side == CLIENT ? OPT_SERVER : OPT_CLIENT);
}

enum status cmd_apply(const struct args *args);
enum status cmd_discover(const struct args *args);
enum status cmd_doctor(const struct args *args);
enum status cmd_events(const struct args *args);
enum status cmd_export_add(const struct args *args);
enum status cmd_export_change(const struct args *args);
enum status cmd_export_evict(const struct args *args);
enum status cmd_export_list(const struct args *args);
enum status cmd_export_refresh(const struct args *args);
enum status cmd_export_remove(const struct args *args);
enum status cmd_get(const struct args *args);
enum status cmd_identity_evict(const struct args *args);
enum status cmd_identity_limit(const struct args *args);
enum status cmd_identity_list(const struct args *args);
enum status cmd_key_add(const struct args *args);
enum status cmd_key_generate(const struct args *args);
enum status cmd_key_list(const struct args *args);
enum status cmd_key_remove(const struct args *args);
enum status cmd_link_drain(const struct args *args);
enum status cmd_link_restore(const struct args *args);
enum status cmd_map(const struct args *args);
enum status cmd_metrics(const struct args *args);
enum status cmd_path_add(const struct args *args);
enum status cmd_path_disconnect(const struct args *args);
enum status cmd_path_reconnect(const struct args *args);
enum status cmd_path_remove(const struct args *args);
enum status cmd_remap(const struct args *args);
enum status cmd_resize(const struct args *args);
enum status cmd_save(const struct args *args);
enum status cmd_selftest_run(const struct args *args);
enum status cmd_selftest_serve(const struct args *args);
enum status cmd_set(const struct args *args);
enum status cmd_status(const struct args *args);
enum status cmd_top(const struct args *args);
enum status cmd_unmap(const struct args *args);

#endif

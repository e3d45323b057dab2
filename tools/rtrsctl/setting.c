// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The settings, which can be changed while the modules run. The ranges repeat the
 * kernel's, so that a bad value is found before anything has been changed.
 */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "setting.h"

static const struct setting settings[] = {
	{ "mpath_policy", OF_SESSION, POLICY, .initial = "min-inflight",
	  .help = "how a request's path is chosen" },
	{ "max_reconnect_attempts", OF_SESSION, NUMBER, -1, 9999, "-1",
	  .help = "failed attempts until a path is left down; -1 for no limit" },
	{ "probe_interval_ms", OF_SESSION, NUMBER, 5, 10000,
	  .help = "silence of a busy connection until it is probed" },
	{ "heartbeat_interval_ms", OF_SESSION, NUMBER, 50, 10000,
	  .help = "silence of a path until a heartbeat is sent" },
	{ "dead_path_ms", OF_SESSION, NUMBER, 10, 600000,
	  .help = "silence until a path is given up, if another answers" },
	{ "last_path_ms", OF_SESSION, NUMBER, 100, 600000,
	  .help = "silence until a path is given up, if none answers" },
	{ "connect_timeout_ms", OF_SESSION, NUMBER, 50, 60000,
	  .help = "wait for an address to resolve, or for a first answer" },
	{ "max_backoff_ms", OF_SESSION, NUMBER, 100, 600000, "1000",
	  .help = "longest pause between attempts to connect" },
	{ "reconnect_deadline_s", OF_SESSION, NUMBER, 0, 2592000,
	  .help = "outage until a path is left down; 0 for no limit" },
	{ "fence_timeout_ms", OF_SESSION, NUMBER, 100, 3600000,
	  .help = "wait for the server to cut off a lost path" },
	{ "ack_timeout", OF_SESSION, NUMBER, 1, 31,
	  .help = "the adapter resends after 4.096 us * 2^N" },
	{ "retry_count", OF_SESSION, NUMBER, 0, 7, .help = "how often the adapter resends" },
	{ "tos", OF_SESSION | OF_PATH, NUMBER, 0, 255,
	  .help = "type of service, from the next connect" },
	{ "hold_time", OF_DISK, NUMBER, -1, 604800,
	  .help = "seconds that IO waits for a path; -1 for no limit" },
	{ "io_timeout", OF_DISK, NUMBER, 0, 604800,
	  .help = "seconds until any request fails; 0 for no limit" },
	{ "require_auth", OF_SERVER, FLAG, .help = "refuse clients that do not authenticate" },
	{ "memory_budget_mb", OF_SERVER, NUMBER, 0, INT_MAX,
	  .help = "buffers of all sessions; 0 for half the memory" },
	{ "session_memory_mb", OF_SERVER, NUMBER, 0, INT_MAX,
	  .help = "buffers of one busy session" },
	{ "max_sessions", OF_SERVER, NUMBER, 1, INT_MAX, .help = "sessions at a time" },
	{ "max_paths", OF_SERVER, NUMBER, 1, INT_MAX, .help = "paths of a session" },
	{ "max_connections", OF_SERVER, NUMBER, 1, INT_MAX, .help = "connections of a path" },
	{ "max_handshakes", OF_SERVER, NUMBER, 1, INT_MAX,
	  .help = "paths that are not yet admitted" },
	{ "max_joins", OF_SERVER, NUMBER, 0, INT_MAX,
	  .help = "paths that an adapter connects at a time; 0 for all" },
	{ "busy_poll_us", OF_SERVER, NUMBER, 0, 100000,
	  .help = "how long a connection is polled after its last IO" },
};

struct list settings_of(unsigned int scopes)
{
	struct list found = {};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (settings[i].scopes & scopes)
			list_add(&found, &settings[i]);
	return found;
}

static const char *values_of(const struct setting *setting)
{
	if (setting->type == POLICY)
		return "round-robin, min-inflight or min-latency";
	if (setting->type == FLAG)
		return "yes or no";
	if (setting->max == INT_MAX)
		return format("from %lld", setting->min);
	return format("%lld to %lld", setting->min, setting->max);
}

static void print_scope(enum scope scope, const char *owner)
{
	struct list found = settings_of(scope);
	const struct setting *setting;

	printf("\nSettings of %s:\n", owner);
	list_for_each(setting, &found)
		printf("  %-26s %s (%s)\n", setting->name, setting->help, values_of(setting));
}

void settings_print_help(void)
{
	print_scope(OF_SESSION, "a session");
	print_scope(OF_PATH, "a path");
	print_scope(OF_DISK, "a disk");
	print_scope(OF_SERVER, "the server");
}

const struct setting *setting_find(const char *name, unsigned int scopes)
{
	struct list candidates = settings_of(scopes);
	const struct setting *setting;

	list_for_each(setting, &candidates)
		if (is_word(name, setting->name) ||
		    (setting->type == POLICY && is_word(name, "policy")))
			return setting;
	return NULL;
}

static const char *parse_policy(const char *text)
{
	static const char * const names[][3] = {
		{ "round-robin", "rr", "0" },
		{ "min-inflight", "mi", "1" },
		{ "min-latency", "ml", "2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		for (size_t form = 0; form < ARRAY_SIZE(names[i]); form++)
			if (is_word(text, names[i][form]))
				return names[i][0];
	die(BAD_INPUT, "the policy must be round-robin, min-inflight or min-latency, not '%s'",
	    text);
}

static const char *parse_value(const struct setting *setting, const char *text)
{
	if (setting->type == POLICY)
		return parse_policy(text);
	if (setting->type == FLAG)
		return parse_yes_no(setting->name, text) ? "yes" : "no";
	return format("%lld", parse_number(setting->name, text, setting->min, setting->max));
}

/* NULL where the modules lack the setting. */
const char *setting_read(const struct setting *setting, const char *dir)
{
	const char *text = sysfs_read(dir, setting->name);

	if (!text)
		return NULL;
	if (setting->type == FLAG)
		return is_yes(text) ? "yes" : "no";
	return format("%.*s", (int)strcspn(text, " "), text);
}

/* Returns the value that a new session or disk starts with. */
const char *setting_initial(const struct setting *setting)
{
	if (setting->initial)
		return setting->initial;
	return setting_read(setting, setting->scopes & OF_DISK ? "module/rnbd_client/parameters" :
								 transport_parameters(CLIENT));
}

enum status setting_write(const struct setting *setting, const char *dir, const char *value)
{
	if (!sysfs_has(dir, setting->name))
		return fail(FAILED, "the loaded modules have no setting %s; are they mainline's?",
			    setting->name);
	if (setting->type == FLAG)
		value = is_yes(value) ? "Y" : "N";
	return sysfs_set(dir, setting->name, value);
}

const char *assigned_value(const struct list *assignments, const struct setting *setting)
{
	const struct assignment *assignment;

	list_for_each(assignment, assignments)
		if (assignment->setting == setting)
			return assignment->value;
	return NULL;
}

void assignments_add(struct list *assignments, const struct setting *setting, const char *text)
{
	const char *earlier = assigned_value(assignments, setting);
	struct assignment *assignment = scratch(sizeof(*assignment));

	*assignment = (struct assignment){ setting, parse_value(setting, text) };
	if (earlier && !same(earlier, assignment->value))
		die(BAD_INPUT, "%s is given as both %s and %s", setting->name, earlier,
		    assignment->value);
	list_add(assignments, assignment);
}

/* Adds the assignment in @text, which is "SETTING=VALUE". */
void assignments_parse(struct list *assignments, const char *text, unsigned int scopes)
{
	char *value = format("%s", text), *name = trim(strsep(&value, "="));
	struct list known = settings_of(scopes), names = {};
	const struct setting *setting = setting_find(name, scopes);

	if (!value)
		die(BAD_INPUT, "'%s' is not SETTING=VALUE", text);
	if (setting) {
		assignments_add(assignments, setting, trim(value));
		return;
	}
	list_for_each(setting, &known)
		list_add(&names, setting->name);
	die(BAD_INPUT, "no setting '%s' here; there are: %s", name, list_join(&names, ", "));
}

/* Writes the assignments of one scope: all of them or, if the kernel refuses one, none. */
enum status assignments_write(const struct list *assignments, enum scope scope, const char *dir)
{
	const struct assignment *assignment;
	enum status status = OK;
	struct list undo = {};

	list_for_each(assignment, assignments) {
		struct assignment *before = scratch(sizeof(*before));

		if (!(assignment->setting->scopes & scope))
			continue;
		before->setting = assignment->setting;
		before->value = setting_read(before->setting, dir);
		status = setting_write(assignment->setting, dir, assignment->value);
		if (status)
			break;
		list_add(&undo, before);
	}
	while (status && undo.count) {
		assignment = undo.items[--undo.count];
		setting_write(assignment->setting, dir, assignment->value);
	}
	return status;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl selftest run: test against a server's scratch disk, and print the report. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../key.h"
#include "../path.h"
#include "../state.h"
#include "checks.h"
#include "facts.h"
#include "modules.h"

#define DEFAULT_SECONDS	"5"
#define QUICK_SECONDS	"1"

struct client {
	struct target target;
	struct list absent_modules;
	bool *loaded_key;	/* in shared memory */
};

/* A key that is loaded stays as it is, since other sessions may need it. */
static enum status prepare_key(const struct client *client)
{
	const struct session_spec *session = &client->target.session;
	const char *name = key_name(session->identity, false);

	if (key_is_loaded(CLIENT, name))
		return OK;
	if (!session->secret)
		return fail(NOT_FOUND, "the client has no key for that identity; give --key-file");
	*client->loaded_key = true;
	return key_load(CLIENT, name, session->secret);
}

static enum status prepare(const void *context, struct json_object *found __unused)
{
	const char *fio[] = { "fio", "--version", NULL };
	const struct client *client = context;
	enum status status;

	if (!run_program(fio, false))
		return fail(FAILED, "the self-test needs the program fio; install it");
	step_made_progress();
	status = modules_load_ours(CLIENT, NULL, "self-test");
	if (!status)
		status = targets_unmap();
	if (!status && client->target.session.identity)
		status = prepare_key(client);
	return status;
}

static enum status find_disk(const void *context, struct json_object *found)
{
	return target_find(context, found);
}

static enum status map_for_writing(const void *context, struct json_object *found __unused)
{
	return target_map(context);
}

/* A path that was lost by itself has cost no data, but its user will want to know. */
static enum status check_paths(const void *context, struct json_object *found __unused)
{
	const char *session = ((const struct target *)context)->session.name, *path;
	struct list paths = paths_of(CLIENT, session);
	enum status status = OK;

	list_for_each(path, &paths) {
		const char *dir = path_dir(CLIENT, session, path);
		int losses = atoi(sysfs_read(dir, "stats/losses") ?: "0");
		int replaced = atoi(sysfs_read(dir, "stats/replaced_connections") ?: "0");

		if (losses || replaced)
			printf("warning: %s was lost %d times, and had %d connections replaced\n",
			       without_ip_prefixes(path), losses, replaced);
		if (!same(path_state(dir), "connected"))
			status = fail(FAILED, "%s is down", without_ip_prefixes(path));
	}
	return status;
}

/* A failover that was cut short may have left the only path down. */
static enum status ask_server(const void *context, struct json_object *found)
{
	const char *session = ((const struct target *)context)->session.name, *path;
	struct list paths = paths_of(CLIENT, session);

	list_for_each(path, &paths)
		if (same(sysfs_read(path_dir(CLIENT, session, path), "detailed_state"), "down"))
			sysfs_write(path_dir(CLIENT, session, path), "reconnect", "1");
	return target_final_facts(context, found);
}

/* A session that was opened meanwhile may have come to need the key. */
static enum status remove_key(const char *identity)
{
	struct list sessions = sysfs_list(CLIENT_SESSIONS, "");
	const char *name = key_name(identity, false), *session;

	list_for_each(session, &sessions)
		if (!is_selftest_session(session) &&
		    same(sysfs_read(session_dir(CLIENT, session), "identity"), identity))
			return OK;
	return key_is_loaded(CLIENT, name) ? key_unload(CLIENT, name) : OK;
}

static enum status clean_up(const void *context, struct json_object *found __unused)
{
	const struct client *client = context;
	enum status status = targets_unmap();

	if (*client->loaded_key)
		note_status(&status, remove_key(client->target.session.identity));
	if (!status)
		modules_restore(CLIENT, &client->absent_modules);
	return status;
}

static void parse_target(const struct args *args, struct target *target)
{
	const char *seconds = option(args, OPT_QUICK) ? QUICK_SECONDS : DEFAULT_SECONDS, *text;
	struct session_spec *session = &target->session;

	list_for_each(text, &args->operands)
		list_add(&session->paths, parse_route(text));
	session->name = format(SELFTEST_NAME "-%s", random_hex(4));
	session_parse_access(args, session);
	target->quick = option(args, OPT_QUICK);
	target->job_seconds = parse_number("--seconds", option(args, OPT_SECONDS) ?: seconds,
					   1, 3600);
	target->token = shared_memory(-1, TOKEN_SIZE);
}

/* Returns whether the disk was mapped for writing, so that the server can be asked to report. */
static bool run_tests(const struct client *client, struct json_object *report)
{
	const struct target *target = &client->target;
	bool mapped;

	step_test("prepare", prepare, client);
	facts_add_modules();
	step_test_into("find the scratch disk", find_disk, target, report);
	mapped = step_test("map it for writing", map_for_writing, target);
	test_sizes(target);
	test_failover(target);
	test_benchmark(target);
	step_test("check the paths", check_paths, target);
	return mapped;
}

enum status cmd_selftest_run(const struct args *args)
{
	struct client client = { .loaded_key = shared_memory(-1, sizeof(bool)) };
	const struct session_spec *session = &client.target.session;
	struct json_object *report;
	bool mapped, complete;

	parse_target(args, &client.target);
	if (session->secret && !geteuid() &&
	    key_is_loaded(CLIENT, key_name(session->identity, false)))
		key_warn_not_replaced(session->identity, session->secret,
				      option(args, OPT_KEY_FILE));
	report = steps_begin(args, CLIENT);
	json_set_flag(report, "quick", client.target.quick);
	json_set_text(report, "note", NULL);
	facts_begin(report, CLIENT);
	client.absent_modules = modules_absent(CLIENT);

	mapped = run_tests(&client, report);
	facts_add_activity();
	complete = mapped && !steps_hung() &&
		   step_gather("ask the server", ask_server, &client.target, report);
	if (!complete)
		json_set_text(report, "note",
			      "Send the server's report too. If it still runs, press Ctrl-C there.");
	step_clean_up("clean up", clean_up, &client);
	facts_add_log();
	return steps_end(args);
}

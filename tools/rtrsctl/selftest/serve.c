// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl selftest serve: offer a scratch disk to one test, and take it away again. */
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../export.h"
#include "../map.h"
#include "facts.h"
#include "label.h"
#include "loop.h"
#include "modules.h"

/* A test that has been forgotten does not offer its disk for ever. */
#define CLIENT_WAIT_S	3600

struct server {
	struct export_spec export;
	struct list absent_modules;
	int file;
	struct disk_head *head;
};

/*
 * The first export would close a server that has none to all its present clients. Such a
 * server finds the scratch disk through a symbolic link, which is at the path returned.
 */
static const char *link_path(void)
{
	return format("%s/" SELFTEST_NAME, sysfs_read(SERVER_PARAMETERS, "dev_search_path") ?: "");
}

static const char *link_target(void)
{
	char target[PATH_MAX] = "";

	return readlink(link_path(), target, sizeof(target) - 1) < 0 ? NULL : format("%s", target);
}

static enum status offer_by_link(const char *device)
{
	if (strstr(link_path(), "%SESSNAME%"))
		return fail(FAILED, "a server with %s in dev_search_path needs exports for this",
			    "%SESSNAME%");
	if (symlink(device, link_path()))
		return fail(errno == EEXIST ? IN_USE : FAILED, "cannot create %s: %s", link_path(),
			    strerror(errno));
	puts("this server has no exports, so any client can map the scratch disk");
	return OK;
}

/* Returns the sysfs directory of each mapping of a scratch disk. */
static struct list scratch_mappings(void)
{
	struct list uses = export_uses(), dirs = {};
	const struct export_use *use;

	list_for_each(use, &uses)
		if (loop_is_scratch(format("/dev/%s", use->device)))
			list_add(&dirs, use->dir);
	return dirs;
}

/* An export or a link that has the test's name but leads elsewhere is somebody else's. */
static enum status withdraw_offer(void)
{
	const struct export_spec *export = export_find(SELFTEST_NAME);
	const char *writers = sysfs_read(SERVER_CTL "/exports/" SELFTEST_NAME, "writers");
	enum status status = OK;

	if (export && loop_is_scratch(export->device))
		status = export_remove(SELFTEST_NAME);
	else if (export)
		return OK;
	if (loop_is_scratch(link_target()) && unlink(link_path()))
		status = fail(FAILED, "cannot remove %s: %s", link_path(), strerror(errno));
	/* A client that has vanished still has its claim. */
	if (modules_have_claims(SERVER) && !same(writers, "") && access(link_path(), F_OK))
		sysfs_write(SERVER_CTL, "evict", "name=" SELFTEST_NAME);
	return status;
}

static enum status remove_disks(void)
{
	struct list loops = loops_of_selftest(), mappings;
	enum status status;
	const char *name;

	if (!loops.count)
		return OK;
	status = withdraw_offer();
	if (status)
		return status;
	mappings = scratch_mappings();
	list_for_each(name, &mappings)
		if (sysfs_has(name, "force_close"))
			sysfs_write(name, "force_close", "1");
	list_for_each(name, &loops)
		note_status(&status, loop_remove(name));
	return status;
}

static enum status make_disk(const void *context, struct json_object *found)
{
	const struct server *server = context;
	struct export_spec export = server->export;
	enum status status = modules_load_ours(SERVER, NULL, "self-test");

	/* A test that was killed may have left its disk. */
	if (!status)
		status = remove_disks();
	if (status)
		return status;
	if (export_find(SELFTEST_NAME))
		return fail(IN_USE, "an export named %s exists, and is not the test's",
			    SELFTEST_NAME);
	export.device = loop_attach(server->file);
	if (!export.device)
		return FAILED;
	json_set_text(found, "disk", format("%s, %s of memory", export.device,
					    human_size(DISK_SIZE)));
	if (server_is_open())
		return offer_by_link(export.device);
	return export_write(&export, "add_export");
}

/* Lets a moment pass, in which the client writes to the disk's head behind our back. */
static void beat(struct disk_head *head)
{
	head->label.beat++;
	step_made_progress();
	sleep_seconds(BEAT_S);
	atomic_thread_fence(memory_order_seq_cst);
	scratch_release();
}

static enum status await_client(const void *context, struct json_object *found __unused)
{
	struct disk_head *head = ((const struct server *)context)->head;
	double deadline = seconds_now() + CLIENT_WAIT_S;

	scratch_keep();
	while (head->stage == STAGE_NONE) {
		if (seconds_now() > deadline)
			return fail(FAILED, "no client has come in %d s", CLIENT_WAIT_S);
		beat(head);
	}
	return OK;
}

/* A client that tests its only path is away for a moment. */
static enum status serve_tests(const void *context, struct json_object *found __unused)
{
	struct disk_head *head = ((const struct server *)context)->head;
	double last_seen = seconds_now();

	scratch_keep();
	while (head->stage != STAGE_REPORTING) {
		if (scratch_mappings().count)
			last_seen = seconds_now();
		if (seconds_now() > last_seen + step_timeout())
			return fail(FAILED, "the client has gone before the end of its tests");
		beat(head);
	}
	return OK;
}

/* The client reads the facts and then unmaps the disk. One that does not has its own report. */
static enum status await_unmap(const void *context, struct json_object *found __unused)
{
	double deadline = seconds_now() + step_timeout();

	scratch_keep();
	while (scratch_mappings().count && seconds_now() < deadline)
		beat(((const struct server *)context)->head);
	return OK;
}

static enum status clean_up(const void *context, struct json_object *found __unused)
{
	enum status status = remove_disks();

	if (!status)
		modules_restore(SERVER, &((const struct server *)context)->absent_modules);
	return status;
}

static void publish(struct disk_head *head, struct json_object *facts, enum stage stage)
{
	snprintf(head->facts, sizeof(head->facts), "%s",
		 json_object_to_json_string_ext(facts, JSON_C_TO_STRING_PLAIN));
	atomic_thread_fence(memory_order_seq_cst);
	head->label.answered = stage;
}

static void write_label(struct server *server)
{
	server->export.id = random_hex(16);
	server->file = loop_make_file();
	server->head = shared_memory(server->file, sizeof(*server->head));
	strcpy(server->head->label.magic, LABEL_MAGIC);
	strcpy(server->head->label.token, server->export.id);
}

static void say_ready(void)
{
	const char *port = sysfs_read(SERVER_PARAMETERS, "port_nr");

	fprintf(stderr, "Now run on the client: rtrsctl selftest run %s%s%s\n",
		same(port, DEFAULT_PORT) ? "" : format("--port %s ", port),
		is_yes(sysfs_read(transport_parameters(SERVER), "require_auth")) ?
		"--identity NAME " : "", "SERVER... >report.txt");
}

enum status cmd_selftest_serve(const struct args *args)
{
	struct server server = { .export.name = SELFTEST_NAME };
	struct json_object *facts;
	const char *clients;
	bool served;

	list_for_each(clients, &args->options[OPT_ALLOW])
		export_allow(&server.export, clients);
	if (!server.export.allow.count)
		return fail(BAD_INPUT, "say who may run the test, as in --allow 192.0.2.0/24");
	write_label(&server);
	facts = facts_begin(steps_begin(args, SERVER), SERVER);
	server.absent_modules = modules_absent(SERVER);

	step_test("make the scratch disk", make_disk, &server);
	facts_add_modules();
	publish(server.head, facts, STAGE_NONE);
	if (!steps_status())
		say_ready();
	step_test("wait for the client", await_client, &server);
	served = step_test("serve the tests", serve_tests, &server);
	facts_add_activity();
	facts_add_log();
	publish(server.head, facts, STAGE_REPORTING);
	if (served)
		step_test("hand over the report", await_unmap, &server);
	step_clean_up("clean up", clean_up, &server);
	facts_add_log();
	return steps_end(args);
}

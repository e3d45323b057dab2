// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl status: a tree of sessions, paths and disks. */
#include <stdio.h>

#include "address.h"
#include "identity.h"
#include "state.h"

/* Adds @label followed by @text, unless @text is NULL. */
static void add_detail(struct list *details, const char *label, const char *text)
{
	if (text)
		list_add(details, format("%s%s", label, text));
}

/* Adds the failure in the member @key, if there is one, and when it happened. */
static void add_failure(struct list *details, const char *label, struct json_object *object,
			const char *key)
{
	const char *text = json_text(object, key);
	time_t time = json_number(object, format("%s_time", key));

	if (text && time)
		text = format("%s at %s", text, human_date(time));
	add_detail(details, label, text);
}

/*
 * Returns the best latency that is known. That is the client's running average, or the
 * mean of all requests on the server, or for a path without IO a heartbeat's round
 * trip.
 */
static const char *path_latency(struct json_object *path)
{
	int64_t count = json_number(path, "latency_count"), ns = json_number(path, "io_latency_ns");

	if (!ns && count)
		ns = json_number(path, "latency_sum_ns") / count;
	ns = ns ?: json_number(path, "heartbeat_latency_ns");
	return ns && same(json_text(path, "state"), "connected") ? human_time(ns) : "-";
}

static void add_path(struct libscols_table *table, struct libscols_line *parent,
		     struct json_object *path)
{
	struct list details = {};

	if (json_has(path, "hca_name"))
		list_add(&details, format("%s/%d", json_text(path, "hca_name"),
					  (int)json_number(path, "hca_port")));
	add_failure(&details, "last lost: ", path, "last_error");
	add_failure(&details, "cannot connect: ", path, "last_connect_error");
	table_add(table, parent, (const char *[]){
		without_ip_prefixes(json_text(path, "name")), json_text(path, "state"),
		path_latency(path), list_join(&details, ", ") });
}

static void add_disk(struct libscols_table *table, struct libscols_line *parent,
		     struct json_object *disk)
{
	const char *io = json_text(disk, "io_state");
	bool troubled = io && !same(io, "running");
	struct list details = {};

	add_detail(&details, "", json_text(disk, "export"));
	add_detail(&details, "", human_size(json_number(disk, "size_bytes")));
	add_detail(&details, "", json_text(disk, "access_mode"));
	if (state_disk_write_protected(disk))
		list_add(&details, "now read-only");
	if (troubled)
		add_failure(&details, "", disk, "last_error");
	add_detail(&details, "stuck for ", state_disk_stuck(disk));
	if (json_number(disk, "errors"))
		add_detail(&details, "errors: ", json_text(disk, "errors"));
	table_add(table, parent, (const char *[]){
		format("/dev/%s", json_text(disk, "name")),
		troubled ? io : json_text(disk, "state"), "", list_join(&details, ", ") });
}

static void add_session(struct libscols_table *table, struct json_object *session)
{
	struct libscols_line *line;
	struct json_object *member;
	struct list details = {};

	add_detail(&details, "", json_text(session, "side"));
	add_detail(&details, "", json_text(session, "mpath_policy"));
	add_detail(&details, "identity ", json_text(session, "identity"));
	if (json_has(session, "memory_bytes"))
		add_detail(&details, "buffers ", human_size(json_number(session, "memory_bytes")));
	add_failure(&details, "last lost: ", session, "last_error");
	line = table_add(table, NULL, (const char *[]){
		json_text(session, "name"), json_text(session, "state"), "",
		list_join(&details, ", ") });

	json_for_each(member, session, "paths")
		add_path(table, line, member);
	json_for_each(member, session, "disks")
		add_disk(table, line, member);
}

static void print_refusals(struct json_object *server)
{
	if (json_number(server, "refused_paths") || json_number(server, "refused_opens"))
		printf("\nRefused: %s paths (%s failed to authenticate), %s opens\n",
		       json_text(server, "refused_paths"),
		       json_text(server, "failed_authentications"),
		       json_text(server, "refused_opens"));
}

static void print_tree(struct json_object *state)
{
	struct libscols_table *table = table_new("+NAME,STATE,>LATENCY,DETAILS");
	struct json_object *session;

	json_for_each(session, state, "sessions")
		add_session(table, session);
	if (scols_table_is_empty(table))
		puts("No sessions.");
	table_print(table);
	if (json_object_array_length(json_object_object_get(state, "identities"))) {
		putchar('\n');
		identities_print(state);
	}
	print_refusals(json_object_object_get(state, "server"));
}

enum status cmd_status(const struct args *args)
{
	struct state_filter filter = state_filter_from(args);

	document_print(state_read_existing(&filter), option(args, OPT_JSON), print_tree);
	return OK;
}

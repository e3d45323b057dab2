// SPDX-License-Identifier: GPL-2.0-or-later
/* The server's limits for each identity, and rtrsctl identity. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "identity.h"
#include "key.h"
#include "result.h"

#define IDENTITIES	SERVER_TRANSPORT "/identities"

static const char *identity_dir(const char *name)
{
	return format(IDENTITIES "/id:%s", name);
}

struct list identities_limited(void)
{
	struct list entries = sysfs_list(IDENTITIES, ""), names = {};
	const char *entry;

	list_for_each(entry, &entries)
		if (after_prefix(entry, "id:"))
			list_add(&names, after_prefix(entry, "id:"));
	return names;
}

void identity_read_limits(const char *name, const char **limits)
{
	for (size_t i = 0; i < NR_IDENTITY_LIMITS; i++)
		limits[i] = sysfs_read(identity_dir(name), identity_limits[i].kernel) ?: NO_LIMIT;
}

/* An identity has a directory only while it has a limit. */
enum status identity_write_limits(const char *name, const char *const *limits)
{
	const char *dir = identity_dir(name);
	enum status status = OK;
	int error;

	if (!limits_any(identity_limits, limits))
		return sysfs_has(dir, "") ? sysfs_set(SERVER_TRANSPORT, "remove_identity", name) :
					    OK;
	if (!sysfs_has(SERVER_TRANSPORT, "add_identity"))
		return fail(FAILED, "the loaded rtrs-server is too old for limits per identity");
	error = sysfs_write(SERVER_TRANSPORT, "add_identity", name);
	if (error == ENOSPC)
		return fail(FAILED, "the server has limits for as many identities as it can have");
	if (error && error != EEXIST)
		return fail(FAILED, "cannot limit %s: %s", name, strerror(error));
	for (size_t i = 0; i < NR_IDENTITY_LIMITS; i++)
		note_status(&status, sysfs_set(dir, identity_limits[i].kernel, limits[i]));
	return status;
}

/* Adds the identities that have limits to @array, or just @only unless that is NULL. */
void identities_to_json(struct json_object *array, const char *only)
{
	const char *limits[NR_IDENTITY_LIMITS], *name;
	struct list names = identities_limited();
	struct json_object *entry;

	list_for_each(name, &names) {
		if (only && !same(name, only))
			continue;
		entry = json_append_object(array);
		identity_read_limits(name, limits);
		json_set_text(entry, "name", name);
		json_set_number(entry, "sessions", sysfs_read(identity_dir(name), "sessions"));
		json_set_number(entry, "memory_bytes", sysfs_read(identity_dir(name), "memory"));
		limits_to_json(identity_limits, limits, entry);
	}
}

static const char *size_or_none(struct json_object *identity, const char *key)
{
	return json_has(identity, key) ? human_size(json_number(identity, key)) : "none";
}

void identities_print(struct json_object *document)
{
	struct libscols_table *table = table_new("IDENTITY,>SESSIONS,>LIMIT,>MEMORY,>LIMIT");
	struct json_object *identity;

	json_for_each(identity, document, "identities")
		table_add(table, NULL, (const char *[]){
			json_text(identity, "name"), json_text(identity, "sessions"),
			json_text(identity, "max_sessions") ?: "none",
			size_or_none(identity, "memory_bytes"),
			size_or_none(identity, "max_memory_bytes") });
	if (scols_table_is_empty(table))
		puts("No identity has limits.");
	table_print(table);
}

enum status cmd_identity_limit(const struct args *args)
{
	const char *name = parse_identity(operand(args, 0));
	const char *limits[NR_IDENTITY_LIMITS];

	if (!option(args, OPT_MAX_SESSIONS) && !option(args, OPT_MAX_MEMORY))
		return fail(BAD_INPUT, "give --max-sessions or --max-memory");
	identity_read_limits(name, limits);
	limits_parse_options(identity_limits, limits, args);
	server_warn_of_start("");
	die_on(modules_load_ours(SERVER, NULL, "limits per identity"));
	die_on(identity_write_limits(name, limits));
	result_note(CHANGE("limit_identity", name), "give identity %s %s", name,
		    limits_describe(identity_limits, limits));
	return OK;
}

enum status cmd_identity_list(const struct args *args)
{
	struct json_object *document = json_object_new_object();

	identities_to_json(json_set_array(document, "identities"), NULL);
	document_print(document, option(args, OPT_JSON), identities_print);
	return OK;
}

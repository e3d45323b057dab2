// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl set and get. */
#include <string.h>

#include "disk.h"
#include "path.h"
#include "result.h"
#include "setting.h"
#include "state.h"

struct target {
	enum scope scope;
	const char *dir;
	const char *name, *session;	/* @name is that of a path or a disk */
};

static struct target server_target(const struct list *names)
{
	if (names->count)
		die(BAD_INPUT, "the server's settings hold for all sessions; leave out '%s'",
		    (const char *)names->items[0]);
	if (!sysfs_has(transport_parameters(SERVER), ""))
		die(NOT_FOUND, "the server is not running");
	return (struct target){ OF_SERVER, transport_parameters(SERVER) };
}

/*
 * Finds the session, path or disk. If a session and an export share a name,
 * @prefer_disk decides.
 */
static struct target client_target(const struct list *names, bool prefer_disk)
{
	const char *name = list_at(names, 0), *path = list_at(names, 1);

	if (!name || names->count > 2)
		die(BAD_INPUT, "name one session, path or disk, or give --server");
	if (path) {
		name = state_session_operand(CLIENT, name);
		path = path_operand(CLIENT, name, path);
		return (struct target){ OF_PATH, path_dir(CLIENT, name, path), path, name };
	}
	if (disks_matching(name).count && (prefer_disk || !session_exists(CLIENT, name))) {
		name = disk_operand(name);
		return (struct target){ OF_DISK, disk_dir(name), name, disk_session(name) };
	}
	if (!session_exists(CLIENT, name))
		die(NOT_FOUND, "no session or disk named %s", name);
	return (struct target){ OF_SESSION, session_dir(CLIENT, name), .session = name };
}

static struct target find_target(const struct args *args, const struct list *names,
				 bool prefer_disk)
{
	return option(args, OPT_SERVER) ? server_target(names) : client_target(names, prefer_disk);
}

enum status cmd_set(const struct args *args)
{
	struct list names = {}, texts = {}, assignments = {};
	const struct assignment *assignment;
	struct target target;
	const char *word;

	list_for_each(word, &args->operands)
		list_add(strchr(word, '=') ? &texts : &names, word);
	if (!texts.count)
		return fail(BAD_INPUT, "give a SETTING=VALUE; 'rtrsctl set --help' lists them");
	word = texts.items[0];
	word = format("%.*s", (int)strcspn(word, "= "), word);
	target = find_target(args, &names, setting_find(word, OF_DISK));
	list_for_each(word, &texts)
		assignments_parse(&assignments, word, target.scope);
	die_on(assignments_write(&assignments, target.scope, target.dir));
	list_for_each(assignment, &assignments)
		result_note(CHANGE("set", target.name, target.session), "set %s=%s",
			    assignment->setting->name, assignment->value);
	return OK;
}

static struct json_object *read_settings(const struct target *target)
{
	struct json_object *document = json_object_new_object();
	struct list settings = settings_of(target->scope);
	const struct setting *setting;

	list_for_each(setting, &settings) {
		const char *value = setting_read(setting, target->dir);

		if (!value)
			continue;
		if (setting->type == NUMBER)
			json_set_number(document, setting->name, value);
		else if (setting->type == FLAG)
			json_set_flag(document, setting->name, is_yes(value));
		else
			json_set_text(document, setting->name, value);
	}
	return document;
}

static void print_settings(struct json_object *document)
{
	struct libscols_table *table = table_new("SETTING,VALUE");

	json_object_object_foreach(document, name, value)
		table_add(table, NULL, (const char *[]){ name, json_object_get_string(value) });
	table_print(table);
}

enum status cmd_get(const struct args *args)
{
	struct target target = find_target(args, &args->operands, false);

	document_print(read_settings(&target), option(args, OPT_JSON), print_settings);
	return OK;
}

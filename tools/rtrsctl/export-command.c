// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl export: add, change, evict, remove and list. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "closing.h"
#include "explain.h"
#include "map.h"
#include "mistake.h"
#include "result.h"

static struct export_spec parse_export(const struct args *args)
{
	struct export_spec export = { .name = parse_export_name(operand(args, 0)) };
	const char *clients;

	list_for_each(clients, &args->options[OPT_ALLOW])
		export_allow(&export, clients);
	export.access = parsed_option(args, OPT_ACCESS, parse_access);
	export.id = parsed_option(args, OPT_ID, parse_disk_id);
	export.allow_take_over = parsed_option(args, OPT_ALLOW_TAKE_OVER, parse_allow_take_over);
	limits_parse_options(io_limits, export.limits, args);
	return export;
}

/* Checks the options that @edit gives. */
static void warn_of_mistakes(const struct export_spec *edit)
{
	struct list edits = {}, mistakes = {};
	const struct mistake *mistake;

	if (edit->device || edit->id) {
		const struct export_spec *before = export_find(edit->name);
		struct export_spec after = *edit;
		struct list exports;

		after.device = edit->device ?: before ? before->device : NULL;
		after.id = edit->id ?: "none";
		exports = exports_related(&after);
		list_add(&exports, &after);
		mistakes_find_clashes(&mistakes, &exports);
	}
	list_add(&edits, edit);
	mistakes_find_unloaded_keys(&mistakes, &edits);
	list_for_each(mistake, &mistakes)
		warning("%s", mistake->text);
}

/* @verb is "add" or "change". */
static enum status edit_export(const struct export_spec *edit, const char *verb, bool dry_run)
{
	const char *control = format("%s_export", verb);
	const struct change change = { control, edit->name };
	struct index uses = export_uses_by_name();
	struct list closings = closings_foresee(&uses, edit);

	if (dry_run) {
		result_say(&change, "%s export %s", verb, edit->name);
	} else {
		die_on(export_write(edit, control));
		result_note(&change, "%s export %s", verb, edit->name);
	}
	closings_report(&closings, dry_run);
	warn_of_mistakes(edit);
	return OK;
}

static enum status need_export(const char *name)
{
	return export_find(name) ? OK : fail(NOT_FOUND, "no export named %s", name);
}

enum status cmd_export_add(const struct args *args)
{
	struct export_spec export = parse_export(args);
	enum status status;
	struct stat info;

	export.device = parse_device(operand(args, 1));
	if (!export.allow.count)
		return fail(BAD_INPUT, "say who may map it, as in --allow 192.0.2.0/24");
	if (stat(export.device, &info))
		return fail(NOT_FOUND, "%s: %s", export.device, strerror(errno));
	status = modules_load_ours(SERVER, NULL, "exports");
	if (status)
		return status;
	return edit_export(&export, "add", false);
}

enum status cmd_export_change(const struct args *args)
{
	struct export_spec export = parse_export(args);
	enum status status;

	if (!export.allow.count && !export.access && !export.id && !export.allow_take_over &&
	    !limits_given(io_limits, export.limits))
		return fail(BAD_INPUT,
			    "give --allow, --access or --id, --allow-take-over or a limit");
	status = need_export(export.name);
	if (status)
		return status;
	return edit_export(&export, "change", option(args, OPT_DRY_RUN));
}

/* The name need not be an export's: a claim outlasts its export, and an open server has none. */
enum status cmd_export_evict(const struct args *args)
{
	const char *name = parse_export_name(operand(args, 0));
	const char *session = parsed_option(args, OPT_SESSION, parse_session_name);
	const char *options = format("name=%s", name);
	struct index uses = export_uses_by_name();
	struct list closings = closings_of_eviction(&uses, name);
	int error;

	if (!modules_loaded(SERVER))
		return need_export(name);
	die_on(modules_need_claims(SERVER, "evict"));
	error = sysfs_write(SERVER_CTL, "evict",
			    session ? format("%s session=%s", options, session) : options);
	if (error == ESRCH && !server_is_open())
		die_on(need_export(name));
	if (error)
		return explain_export(name, error);
	result_note(CHANGE("evict", name, session), "evict %s from export %s",
		    session ?: "the writers", name);
	closings_report(&closings, false);
	return OK;
}

enum status cmd_export_remove(const struct args *args)
{
	const char *name = parse_export_name(operand(args, 0));
	struct index uses = export_uses_by_name();
	struct list closings = closings_of_removal(&uses, name);

	die_on(need_export(name));
	if (!option(args, OPT_FORCE))
		die_on(export_check_unused(&uses, name));
	die_on(export_remove(name));
	result_note(CHANGE("remove_export", name), "remove export %s", name);
	closings_report(&closings, false);
	return OK;
}

/* Adds the clients that have a claim to write, and those among them that are away. */
static void add_writers(struct json_object *entry, const char *name)
{
	struct json_object *array = json_set_array(entry, "writers");
	struct list writers = export_writers(name);
	const struct export_writer *writer;

	list_for_each(writer, &writers) {
		struct json_object *object = json_append_object(array);

		json_set_text(object, "access_mode", writer->access);
		json_set_text(object, "state", writer->state);
		json_set_text(object, "session", writer->session);
	}
}

static void add_limits(struct json_object *entry, const struct export_spec *export)
{
	limits_to_json(io_limits, export->limits, entry);
	if (limits_any(io_limits, export->limits))
		json_set_flag(entry, "limits_in_force", throttle_in_force(export->name));
	else
		json_set_text(entry, "limits_in_force", NULL);
}

static const char *mapped_by(struct json_object *export)
{
	const char *open = json_join(export, "sessions");
	struct json_object *writer;
	struct list users = {};

	if (open && *open)
		list_add(&users, open);
	json_for_each(writer, export, "writers")
		if (same(json_text(writer, "state"), "away"))
			list_add(&users, format("%s (away)", json_text(writer, "session")));
	return list_join(&users, ", ");
}

/* Returns "" for an export without limits. */
static const char *limits_of(struct json_object *export)
{
	const char *limits[NR_IO_LIMITS];

	if (!json_has(export, "limits_in_force"))
		return "";
	for (size_t i = 0; i < NR_IO_LIMITS; i++)
		limits[i] = json_text(export, io_limits[i].member);
	return format("%s%s", limits_describe(io_limits, limits),
		      json_number(export, "limits_in_force") ? "" : " (not in force)");
}

static void print_exports(struct json_object *document)
{
	struct libscols_table *table;
	struct json_object *export;
	bool limited = false;

	json_for_each(export, document, "exports")
		limited |= *limits_of(export);
	table = table_new(format("NAME,DEVICE,ACCESS,ALLOW,MAPPED BY%s", limited ? ",LIMITS" : ""));
	json_for_each(export, document, "exports")
		table_add(table, NULL, (const char *[]){
			json_text(export, "name"), json_text(export, "device"),
			json_text(export, "access_mode"), json_join(export, "allow"),
			mapped_by(export), limits_of(export) });
	if (json_number(document, "open"))
		puts("Exports are not required: any client can map any block device.");
	else if (scols_table_is_empty(table))
		puts("No exports.");
	table_print(table);
}

enum status cmd_export_list(const struct args *args)
{
	struct json_object *document = json_object_new_object();
	struct json_object *array = json_set_array(document, "exports");
	struct index uses = export_uses_by_name();
	struct list exports = exports_all();
	const struct export_spec *export;

	json_set_flag(document, "open", server_is_open());
	list_for_each(export, &exports) {
		struct list sessions = export_sessions(&uses, export->name);
		struct json_object *entry = json_append_object(array);

		json_set_text(entry, "name", export->name);
		json_set_text(entry, "device", export->device);
		json_set_text(entry, "access_mode", export->access);
		json_set_text(entry, "id", same(export->id, "none") ? NULL : export->id);
		json_set_texts(entry, "allow", &export->allow);
		json_set_texts(entry, "sessions", &sessions);
		json_set_flag(entry, "allow_take_over", same(export->allow_take_over, "1"));
		add_writers(entry, export->name);
		add_limits(entry, export);
	}
	document_print(document, option(args, OPT_JSON), print_exports);
	return OK;
}

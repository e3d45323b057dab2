// SPDX-License-Identifier: GPL-2.0-or-later
/* The server's exports, and rtrsctl export. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "address.h"
#include "command.h"
#include "explain.h"
#include "export.h"
#include "key.h"
#include "map.h"
#include "output.h"
#include "result.h"

#define EXPORTS		SERVER_CTL "/exports"
#define DEVICES		SERVER_CTL "/devices"
#define DEVICE_LEN_MAX	1023
#define ID_LEN_MAX	128
#define CLIENTS_MAX	64

/* Checks the path of a device to export. The device need not exist yet. */
const char *parse_device(const char *text)
{
	struct stat info;

	check_word("a device's path", text, DEVICE_LEN_MAX, "");
	if (*text != '/')
		die(BAD_INPUT, "'%s': a device's path starts with '/'", text);
	if (!stat(text, &info) && !S_ISBLK(info.st_mode))
		die(BAD_INPUT, "%s is not a block device%s", text,
		    S_ISREG(info.st_mode) ? "; losetup makes one of a file" : "");
	return text;
}

const char *parse_disk_id(const char *text)
{
	check_word("an id", text, ID_LEN_MAX, "");
	return is_word(text, "none") ? "none" : text;
}

const char *parse_allow_take_over(const char *text)
{
	return parse_yes_no("allow_take_over", text) ? "1" : "0";
}

static bool same_device(const char *a, const char *b)
{
	struct stat first, second;

	return same(a, b) ||
	       (!stat(a, &first) && !stat(b, &second) && first.st_rdev == second.st_rdev);
}

/* Returns a struct id_clash for each of @exports that has the id of another device. */
struct list exports_id_clashes(const struct list *exports)
{
	struct json_object *first_with = json_object_new_object();
	const struct export_spec *export, *first;
	struct list clashes = {};
	struct id_clash *clash;

	list_for_each(export, exports) {
		if (same(export->id, "none"))
			continue;
		if (!json_has(first_with, export->id))
			json_set_number(first_with, export->id, format("%zu", export_i));
		first = list_at(exports, json_number(first_with, export->id));
		if (same_device(first->device, export->device))
			continue;
		clash = scratch(sizeof(*clash));
		clash->index = export_i;
		clash->text = format("exports %s and %s give the id %s to different devices, %s",
				     first->name, export->name, export->id, "so neither gets it");
		list_add(&clashes, clash);
	}
	json_object_put(first_with);
	return clashes;
}

static const char *parse_client(const char *text)
{
	const char *identity = after_prefix(text, "id:"), *network;

	if (is_word(text, "any") || is_word(text, "none"))
		return is_word(text, "any") ? "any" : "none";
	if (identity)
		return format("id:%s", parse_identity(identity));
	network = parse_network(text);
	if (!network)
		die(BAD_INPUT, "'%s' is not an address, a network, id:IDENTITY, any or none", text);
	return network;
}

/* Adds @clients, which are separated by commas or white space, to those that may map @export. */
void export_allow(struct export_spec *export, const char *clients)
{
	struct list words = split(clients, LIST_SEPARATORS);
	const char *word;

	if (!words.count)
		die(BAD_INPUT, "the list of clients is empty; 'none' allows nobody");
	list_for_each(word, &words)
		list_add_once(&export->allow, parse_client(word));
	if (export->allow.count > CLIENTS_MAX)
		die(BAD_INPUT, "an export allows at most %d clients or networks", CLIENTS_MAX);
	if (export->allow.count > 1 && list_has(&export->allow, "none"))
		die(BAD_INPUT, "'none' cannot be allowed along with others");
	list_sort(&export->allow);
}

const struct export_spec *export_find(const char *name)
{
	const char *dir = format(EXPORTS "/%s", sysfs_name(name)), *id = sysfs_read(dir, "id");
	struct export_spec *export = scratch(sizeof(*export));
	struct throttle throttle = throttle_of(name);

	export->name = sysfs_read(dir, "name");
	export->device = sysfs_read(dir, "device");
	export->access = sysfs_read(dir, "access_mode");
	export->id = id && *id ? id : "none";
	export->allow_take_over = sysfs_read(dir, "allow_take_over") ?: "1";
	export->allow = split(sysfs_read(dir, "allow"), ",");
	memcpy(export->limits, throttle.limits, sizeof(export->limits));
	return export->name ? export : NULL;
}

struct list exports_all(void)
{
	struct list names = sysfs_list(EXPORTS, ""), exports = {};
	const char *name;

	list_for_each(name, &names) {
		const struct export_spec *export = export_find(name);

		if (export)
			list_add(&exports, export);
	}
	return exports;
}

struct list export_uses(void)
{
	struct list devices = sysfs_list(DEVICES, ""), uses = {};
	const char *device, *session;

	list_for_each(device, &devices) {
		const char *dir = format(DEVICES "/%s/sessions", device);
		struct list sessions = sysfs_list(dir, "");

		list_for_each(session, &sessions) {
			struct export_use *use = scratch(sizeof(*use));

			use->dir = format("%s/%s", dir, session);
			use->export = sysfs_read(use->dir, "mapping_path");
			use->device = device;
			use->session = session;
			list_add(&uses, use);
		}
	}
	return uses;
}

static const char *export_of(const void *use)
{
	return ((const struct export_use *)use)->export;
}

struct index export_uses_by_name(void)
{
	struct list uses = export_uses();

	return index_by(&uses, export_of);
}

static struct list sessions_using(const struct index *uses, const char *name)
{
	struct list found = index_all(uses, name), sessions = {};
	const struct export_use *use;

	list_for_each(use, &found)
		list_add(&sessions, use->session);
	return sessions;
}

enum status export_check_unused(const struct index *uses, const char *name)
{
	struct list sessions = sessions_using(uses, name);

	if (!sessions.count)
		return OK;
	return fail(IN_USE, "export %s is mapped by %s; --force makes their IO fail", name,
		    list_join(&sessions, ", "));
}

struct edit {
	const struct export_spec *export;
	const char *control;
};

static enum status write_options(const char *cgroup, const void *context)
{
	const struct edit *edit = context;
	const struct export_spec *export = edit->export;
	const char *options = format("name=%s", export->name);
	int error;

	if (export->device)
		options = format("%s device=%s", options, export->device);
	if (export->allow.count)
		options = format("%s allow=%s", options, list_join(&export->allow, ","));
	if (export->access)
		options = format("%s access_mode=%s", options, export->access);
	if (export->id)
		options = format("%s id=%s", options, export->id);
	if (same(export->allow_take_over, "0") && modules_need_claims(SERVER, "allow_take_over"))
		return FAILED;
	if (export->allow_take_over && modules_have_claims(SERVER))
		options = format("%s allow_take_over=%s", options, export->allow_take_over);
	if (cgroup)
		options = format("%s cgroup=%s", options, cgroup);
	error = sysfs_write(SERVER_CTL, edit->control, options);
	return error ? explain_export(export->name, error) : OK;
}

/* Adds or changes an export. @control is the sysfs file: "add_export" or "change_export". */
enum status export_write(const struct export_spec *export, const char *control)
{
	const struct edit edit = { export, control };

	/* The export that has the name must not get the new one's limits, even for a moment. */
	if (same(control, "add_export") && export_find(export->name))
		return explain_export(export->name, EEXIST);
	if (!limits_given(io_limits, export->limits))
		return write_options(NULL, &edit);
	return throttle_set(export->name, export->device, export->limits, write_options, &edit);
}

static enum status withdraw(const char *name)
{
	return sysfs_set(SERVER_CTL, "remove_export", name);
}

enum status export_remove(const char *name)
{
	return throttle_remove(name, withdraw);
}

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

/* Writes an export from the command line, and warns if its id is another device's too. */
static enum status write_and_warn(const struct export_spec *export, const char *control)
{
	enum status status = export_write(export, control);
	const struct export_spec *other;
	const struct id_clash *clash;
	struct list exports, clashes;

	if (!status)
		result_note(CHANGE(control, export->name), "%.*s export %s",
			    (int)strcspn(control, "_"), control, export->name);
	if (status || !export->id || same(export->id, "none"))
		return status;
	exports = exports_all();
	clashes = exports_id_clashes(&exports);
	list_for_each(clash, &clashes) {
		other = list_at(&exports, clash->index);
		if (same(other->id, export->id))
			warning("%s", clash->text);
	}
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
	return write_and_warn(&export, "add_export");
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
	return write_and_warn(&export, "change_export");
}

/* The name need not be an export's: a claim outlasts its export, and an open server has none. */
enum status cmd_export_evict(const struct args *args)
{
	const char *name = parse_export_name(operand(args, 0));
	const char *session = parsed_option(args, OPT_SESSION, parse_session_name);
	const char *options = format("name=%s", name);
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
	return OK;
}

enum status cmd_export_remove(const struct args *args)
{
	const char *name = parse_export_name(operand(args, 0));
	enum status status = need_export(name);

	if (status)
		return status;
	if (!option(args, OPT_FORCE)) {
		struct index uses = export_uses_by_name();

		status = export_check_unused(&uses, name);
		if (status)
			return status;
	}
	die_on(export_remove(name));
	result_note(CHANGE("remove_export", name), "remove export %s", name);
	return OK;
}

/* Adds the clients that have a claim to write, and those among them that are away. */
static void add_writers(struct json_object *entry, const char *name)
{
	struct list lines = split(sysfs_read(format(EXPORTS "/%s", sysfs_name(name)), "writers"),
				  "\n");
	struct json_object *writers = json_set_array(entry, "writers");
	const char *line;

	list_for_each(line, &lines) {
		struct json_object *writer = json_append_object(writers);
		char *rest = format("%s", line);

		json_set_text(writer, "access_mode", strsep(&rest, " "));
		json_set_text(writer, "state", strsep(&rest, " "));
		json_set_text(writer, "session", rest);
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
		struct list sessions = sessions_using(&uses, export->name);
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

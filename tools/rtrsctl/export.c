// SPDX-License-Identifier: GPL-2.0-or-later
/* The server's exports, and who has them open. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "address.h"
#include "explain.h"
#include "export.h"
#include "key.h"
#include "map.h"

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

/* Returns a text that is the same for all paths to one device. A missing one has only its path. */
const char *device_key(const char *device)
{
	struct stat info;

	if (!device || stat(device, &info))
		return device;
	return format("%ju", (uintmax_t)info.st_rdev);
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

/* Returns the addresses that the server is confined to, however modprobe.d has spelled them. */
struct list server_addresses(void)
{
	struct list given = split(sysfs_read(SERVER_PARAMETERS, "listen_addrs"), ",");
	struct list addresses = {};
	const char *address;

	list_for_each(address, &given)
		list_add_once(&addresses, parse_network(address) ?: address);
	return addresses;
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

/* Returns the other exports that have the device or the id of @export. */
struct list exports_related(const struct export_spec *export)
{
	struct list names = sysfs_list(EXPORTS, ""), exports = {};
	const char *device = device_key(export->device), *name;

	list_for_each(name, &names) {
		const char *dir = format(EXPORTS "/%s", name);
		const struct export_spec *other = NULL;

		if (same(device_key(sysfs_read(dir, "device")), device) ||
		    (!same(export->id, "none") && same(sysfs_read(dir, "id"), export->id)))
			other = export_find(name);
		if (other && !same(other->name, export->name))
			list_add(&exports, other);
	}
	return exports;
}

struct list export_writers(const char *name)
{
	const char *dir = format(EXPORTS "/%s", sysfs_name(name));
	struct list lines = split(sysfs_read(dir, "writers"), "\n"), writers = {};
	char *line;

	list_for_each(line, &lines) {
		struct export_writer *writer = scratch(sizeof(*writer));

		writer->access = strsep(&line, " ");
		writer->state = strsep(&line, " ");
		writer->session = line ?: "";
		list_add(&writers, writer);
	}
	return writers;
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

struct list export_sessions(const struct index *uses, const char *name)
{
	struct list found = index_all(uses, name), sessions = {};
	const struct export_use *use;

	list_for_each(use, &found)
		list_add(&sessions, use->session);
	return sessions;
}

enum status export_check_unused(const struct index *uses, const char *name)
{
	struct list sessions = export_sessions(uses, name);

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

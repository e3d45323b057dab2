// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * rtrsctl save: the running state as a configuration file. The kernel gives no secret
 * back, so each key becomes the name of the file in which the manual puts it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "config.h"
#include "disk.h"
#include "identity.h"
#include "key.h"
#include "path.h"
#include "setting.h"
#include "state.h"

/* Returns the new section's object of keys. */
static struct json_object *add_section(struct json_object *sections, const char *type,
				       const char *name)
{
	struct json_object *section = json_append_object(sections);
	struct json_object *keys = json_object_new_object();

	json_set_text(section, "type", type);
	json_set_text(section, "name", name);
	json_object_object_add(section, "keys", keys);
	return keys;
}

/* Leaves out a key that the modules lack, that is empty or that has the value @usual. */
static void add_key(struct json_object *keys, const char *key, const char *value, const char *usual)
{
	if (value && *value && !same(value, usual))
		json_set_text(keys, key, value);
}

static void add_settings(struct json_object *keys, enum scope scope, const char *dir)
{
	struct list settings = settings_of(scope);
	const struct setting *setting;

	list_for_each(setting, &settings)
		add_key(keys, setting->name, setting_read(setting, dir),
			scope == OF_SERVER ? NULL : setting_initial(setting));
}

static void add_limits(struct json_object *keys, const struct limit *limits,
		       const char *const *values)
{
	for (size_t i = 0; limits[i].key; i++)
		add_key(keys, limits[i].key, values[i], NO_LIMIT);
}

static void add_key_file(struct json_object *keys, const char *identity, bool old)
{
	const char *file = host_path(format(CONFIG_DIR "/%s%s.key", identity, old ? ".old" : ""));

	json_set_text(keys, old ? "old_key_file" : "key_file", file);
	if (access(file, F_OK))
		warning("%s does not exist; put the %ssecret of %s there, or name its file", file,
			old ? "old " : "", identity);
}

/* A script can give sysfs a name that a configuration file cannot hold. */
static bool can_save(const char *what, const char *name)
{
	for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
		if (*c <= ' ' || *c == 0x7f || *c == 0xa0) {
			warning("the %s '%s' is left out, as a file cannot name it", what, name);
			return false;
		}
	}
	return true;
}

static void save_soft_roce(struct json_object *sections)
{
	struct list devices = sysfs_list("class/infiniband", ""), interfaces = {};
	const char *device;

	list_for_each(device, &devices) {
		const char *dir = format("class/infiniband/%s", device);

		if (!strstr(sysfs_read(dir, "node_type") ?: "", "RNIC"))
			list_add_once(&interfaces, sysfs_read(dir, "parent"));
	}
	if (interfaces.count)
		json_set_texts(add_section(sections, "soft-roce", NULL), "interface", &interfaces);
}

static void save_identities(struct json_object *sections)
{
	struct list keys = key_names(SERVER), limited = identities_limited();
	struct index loaded = index_of_texts(&keys);
	const char *limits[NR_IDENTITY_LIMITS], *name;

	list_sort(&keys);
	list_for_each(name, &keys) {
		const char *identity = key_identity(name);
		struct json_object *section;

		if (!index_first(&loaded, format("rtrs:%s", identity)))
			warning("the key %s is left out, as its identity has no current one", name);
		if (!same(name, format("rtrs:%s", identity)) || !can_save("identity", identity))
			continue;
		section = add_section(sections, "identity", identity);
		add_key_file(section, identity, false);
		if (index_first(&loaded, format("rtrs-old:%s", identity)))
			add_key_file(section, identity, true);
		identity_read_limits(identity, limits);
		add_limits(section, identity_limits, limits);
	}
	list_for_each(name, &limited)
		if (!index_first(&loaded, format("rtrs:%s", name)))
			warning("the limits of %s are left out, as it has no key", name);
}

static void save_export(struct json_object *sections, const struct export_spec *export)
{
	struct json_object *keys;

	if (!can_save("export", export->name) || !can_save("device", export->device))
		return;
	keys = add_section(sections, "export", export->name);
	json_set_text(keys, "device", export->device);
	json_set_texts(keys, "allow", &export->allow);
	add_key(keys, "access", export->access, "rw");
	add_key(keys, "id", export->id, "none");
	add_key(keys, "allow_take_over", is_yes(export->allow_take_over) ? "yes" : "no", "yes");
	add_limits(keys, io_limits, export->limits);
}

static void save_server(struct json_object *sections)
{
	struct list exports = exports_all(), listen = server_addresses();
	const struct export_spec *export;
	struct json_object *keys;

	if (!modules_are_ours(SERVER)) {
		warning("the server is left out, as its modules are mainline's");
		return;
	}
	if (server_is_open())
		warning("the server offers every device now, and with this file it offers none");
	keys = add_section(sections, "server", NULL);
	add_key(keys, "port", sysfs_read(SERVER_PARAMETERS, "port_nr"), NULL);
	if (listen.count)
		json_set_texts(keys, "listen", &listen);
	add_key(keys, "state_dir", sysfs_read(SERVER_PARAMETERS, "state_dir"), NULL);
	add_settings(keys, OF_SERVER, transport_parameters(SERVER));
	save_identities(sections);
	list_for_each(export, &exports)
		save_export(sections, export);
}

/* Sysfs shows no source for a path that has never connected, and no address's interface. */
static const char *route_of(const char *path)
{
	const char *src = path_source(path), *dst = path_destination(path);
	const char *interface = after_prefix(dst, "ip:fe80:") ? address_interface(src) : NULL;

	if (interface)
		return without_ip_prefixes(format("%s%%%s", dst, interface));
	if (network_covers("ip:0.0.0.0", src) || network_covers("ip:::", src) ||
	    network_covers("gid:::", src))
		return without_ip_prefixes(dst);
	return without_ip_prefixes(path);
}

static void add_paths(struct json_object *keys, const char *session)
{
	struct list paths = paths_of(CLIENT, session), routes = {};
	const char *path;

	list_for_each(path, &paths) {
		list_add_once(&routes, route_of(path));
		if (atoi(sysfs_read(path_dir(CLIENT, session, path), "tos") ?: "0"))
			warning("the tos of path %s of %s is left out, as a file has only the %s",
				without_ip_prefixes(path), session, "session's");
	}
	json_set_texts(keys, "path", &routes);
}

static bool save_session(struct json_object *sections, const char *name)
{
	const char *dir = session_dir(CLIENT, name), *identity = session_identity(CLIENT, name);
	int usual = atoi(sysfs_read(transport_parameters(CLIENT), "nr_io_cons") ?: "0");
	struct json_object *keys;

	if (!can_save("session", name))
		return false;
	if (!paths_of(CLIENT, name).count) {
		warning("the session %s is left out, as it has no path", name);
		return false;
	}
	keys = add_section(sections, "session", name);
	add_paths(keys, name);
	add_key(keys, "port", sysfs_read(dir, "port"), DEFAULT_PORT);
	add_key(keys, "identity", identity, NULL);
	if (*identity)
		add_key_file(keys, identity, false);
	add_key(keys, "connections", sysfs_read(dir, "nr_io_cons"),
		format("%d", usual ?: get_nprocs()));
	add_settings(keys, OF_SESSION, dir);
	return true;
}

/* A section has its export's name, unless several sessions map exports of that name. */
static void save_disk(struct json_object *sections, const char *disk, const struct index *by_export)
{
	const char *dir = disk_dir(disk), *export = disk_export(disk), *name = export;
	struct json_object *keys;

	if (!can_save("disk", export))
		return;
	if (index_all(by_export, export).count > 1)
		name = format("%s@%s", export, disk_session(disk));
	if (strlen(name) > NAME_LEN_MAX || strchr(name, '!') || strstr(name, ".."))
		name = format("/dev/%s", disk);
	keys = add_section(sections, "disk", name);
	json_set_text(keys, "session", disk_session(disk));
	add_key(keys, "export", export, name);
	add_key(keys, "access", sysfs_read(dir, "access_mode"), "rw");
	add_key(keys, "poll_queues", sysfs_read(dir, "nr_poll_queues"), "0");
	add_settings(keys, OF_DISK, dir);
}

static const char *session_of(const void *disk)
{
	return disk_session(disk);
}

static const char *export_of(const void *disk)
{
	return disk_export(disk);
}

/* A session without disks is closing, or belongs to another driver than RNBD. */
static void save_client(struct json_object *sections)
{
	struct list sessions = sysfs_list(CLIENT_SESSIONS, ""), all = disks_all();
	struct index by_session = index_by(&all, session_of), by_export = index_by(&all, export_of);
	const char *session, *disk;

	if (all.count && !modules_are_ours(CLIENT))
		warning("mainline's modules do not show a session's port; add it unless it is %s",
			DEFAULT_PORT);
	list_for_each(session, &sessions) {
		struct list disks = index_all(&by_session, session);

		if (!disks.count || !save_session(sections, session))
			continue;
		list_for_each(disk, &disks)
			save_disk(sections, disk, &by_export);
	}
}

/* Without quotes, such a first character would start a comment or be taken for a quote. */
static const char *quoted(const char *text)
{
	return *text && strchr("#;\"'", *text) ? format("\"%s\"", text) : text;
}

static void print_section(struct json_object *section)
{
	const char *name = json_text(section, "name");
	struct json_object *keys = json_object_object_get(section, "keys"), *item;

	printf("\n[%s%s%s]\n", json_text(section, "type"), name ? " " : "", quoted(name ?: ""));
	json_object_object_foreach(keys, key, value) {
		if (!json_object_is_type(value, json_type_array)) {
			printf("%s = %s\n", key, quoted(json_object_get_string(value)));
			continue;
		}
		json_for_each(item, keys, key)
			printf("%s = %s\n", key, quoted(json_object_get_string(item)));
	}
}

static void print_sections(struct json_object *document)
{
	struct json_object *section;

	puts("# Made by 'rtrsctl save'; see rtrs.conf(5).");
	json_for_each(section, document, "sections")
		print_section(section);
}

enum status cmd_save(const struct args *args)
{
	struct json_object *document = json_object_new_object();
	struct json_object *sections = json_set_array(document, "sections");

	save_soft_roce(sections);
	if (wants_side(args, SERVER) && modules_loaded(SERVER))
		save_server(sections);
	if (wants_side(args, CLIENT))
		save_client(sections);
	document_print(document, option(args, OPT_JSON), print_sections);
	return OK;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Mapping a disk, and rtrsctl map. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "discover.h"
#include "disk.h"
#include "explain.h"
#include "key.h"
#include "map.h"
#include "path.h"
#include "setting.h"
#include "stable-path.h"
#include "state.h"

#define PATHS_AT_MAP	6

/*
 * Adds a path= option for each route that map_device has room for. While a network
 * link is down, the routing table picks some other interface. A path that may come up
 * later must not be tied to that interface's address, so it is given no source.
 */
static enum status add_path_options(struct list *options, const struct session_spec *session,
				    const struct list *routes)
{
	const struct route *route;

	list_for_each(route, routes) {
		if (!session->allow_partial && route_check_usable(route))
			return UNREACHABLE;
		if (route_i < PATHS_AT_MAP)
			option_add(options, "path", route->src_given || !route_obstacle(route) ?
				   route_text(route) : route->dst);
	}
	return OK;
}

static enum status add_session_options(struct list *options, const struct session_spec *session,
				       const struct list *routes)
{
	/* Mainline's dest_port holds only for the paths that follow it. */
	option_add(options, "dest_port", session->port);
	option_add(options, "nr_io_cons", session->connections);
	option_add(options, "allow_partial", session->allow_partial ? "1" : NULL);
	option_add(options, "tos",
		   assigned_value(&session->settings, setting_find("tos", OF_SESSION)));
	return add_path_options(options, session, routes);
}

/* Passes @status on. If a path could not connect, this tells how to do without it. */
static enum status suggest_partial(const struct session_spec *session, const struct list *routes,
				   enum status status)
{
	if (status == UNREACHABLE && routes->count > 1 && !session->allow_partial &&
	    session->partial_hint && modules_are_ours(CLIENT))
		fail(status, "all %zu paths must connect; with %s, one is enough", routes->count,
		     session->partial_hint);
	return status;
}

static enum status write_map_device(const struct session_spec *session,
				    const struct disk_spec *disk, const struct list *routes)
{
	struct attempt attempt = { .session = session->name, .export = disk->export };
	struct list options = {};
	enum status status;
	int error;

	option_add(&options, "sessname", session->name);
	option_add(&options, "device_path", disk->export);
	option_add(&options, "access_mode", disk->access);
	option_add(&options, "nr_poll_queues", disk->poll_queues);
	option_add(&options, "take_over", disk->take_over ? "1" : NULL);
	attempt.takes_over = disk->take_over;
	attempt.identity = session->identity;
	if (session->identity && *session->identity)
		option_add(&options, "identity", session->identity);
	if (!session_exists(CLIENT, session->name)) {
		attempt.routes = routes;
		attempt.port = session->port ?: DEFAULT_PORT;
		if (add_session_options(&options, session, routes))
			return suggest_partial(session, routes, UNREACHABLE);
	}
	error = attempt_write(&attempt, CLIENT_CTL, "map_device", list_join(&options, " "));
	if (!error)
		return OK;
	status = explain(&attempt, error);
	return attempt.routes ? suggest_partial(session, routes, status) : status;
}

/* Writes the settings, and adds the paths that map_device had no room for. */
static enum status finish_mapping(const struct session_spec *session, const struct disk_spec *disk,
				  const struct list *routes, const char *name)
{
	enum status status;

	status = assignments_write(&disk->settings, OF_DISK, disk_dir(name));
	if (status)
		return status;
	status = assignments_write(&session->settings, OF_SESSION,
				   session_dir(CLIENT, session->name));
	for (size_t i = PATHS_AT_MAP; i < routes->count && !status; i++) {
		enum status added = OK;

		if (!path_find(session->name, routes->items[i]))
			added = path_add(session->name, routes->items[i]);
		if (!session->allow_partial)
			status = suggest_partial(session, routes, added);
	}
	return status;
}

/*
 * Maps a disk, and opens its session if need be. The modules and the session's key
 * must be loaded already. A failure leaves no disk behind.
 */
enum status map_disk(const struct session_spec *session, const struct disk_spec *disk,
		     const struct list *routes)
{
	enum status status = write_map_device(session, disk, routes);
	const char *name = disk_find(session->name, disk->export);

	if (status)
		return status;
	if (!name)
		return fail(FAILED, "%s was mapped, but has gone again", disk->export);
	status = finish_mapping(session, disk, routes, name);
	if (status)
		disk_unmap(name, false);
	return status;
}

/*
 * Makes up the name "CLIENT-SERVER", since a server needs a different name from each
 * client. The server's address that sorts first is used, so that the order of the
 * paths does not matter.
 */
static const char *default_session_name(const struct session_spec *session,
					const struct disk_spec *disk)
{
	const char *server = NULL, *path;
	struct utsname self;
	char *name;

	list_for_each(path, &session->paths) {
		const char *dst = without_ip_prefixes(strchr(path, '@') ?: path);

		if (!server || strcasecmp(dst, server) < 0)
			server = dst;
	}
	uname(&self);
	name = format("%.*s-%.80s", (int)strcspn(self.nodename, "."), self.nodename, server);
	if (session->port && !same(session->port, DEFAULT_PORT))
		name = format("%s-%s", name, session->port);
	if (disk_polls(disk))
		name = format("%s-%.80s", name, disk->export);
	for (char *c = name; *c; c++)
		*c = isascii(*c) && isalnum(*c) ? tolower(*c) : '-';
	return name;
}

static void parse_specs(const struct args *args, struct session_spec *session,
			struct disk_spec *disk)
{
	const char *text;

	disk->export = parse_export_name(operand(args, 0));
	disk->access = parsed_option(args, OPT_ACCESS, parse_access);
	disk->poll_queues = parsed_option(args, OPT_POLL_QUEUES, parse_poll_queues);
	disk->take_over = option(args, OPT_TAKE_OVER);
	if (disk->take_over && same(disk->access, "ro"))
		die(BAD_INPUT, "--take-over is only for a writer");
	list_for_each(text, &args->options[OPT_SET])
		assignments_parse(&disk->settings, text, OF_SESSION | OF_DISK);
	session->settings = disk->settings;

	for (size_t i = 1; operand(args, i); i++)
		list_add(&session->paths, parse_route(operand(args, i)));
	session_parse_access(args, session);
	session->connections = parsed_option(args, OPT_CONNECTIONS, parse_connections);
	session->allow_partial = option(args, OPT_ALLOW_PARTIAL);
	session->partial_hint = "--allow-partial";

	session->name = parsed_option(args, OPT_SESSION, parse_session_name);
	if (!session->paths.count && !(session->name && session_exists(CLIENT, session->name)))
		die(BAD_INPUT, "name the server, or with --session one that is open");
	session->name = session->name ?: default_session_name(session, disk);
}

/*
 * Checks that an open session is the one that the user described. The kernel ignores
 * the paths given for an open session, and so might map another server's disk.
 */
static enum status check_open_session(const struct session_spec *session,
				      const struct disk_spec *disk, const struct list *routes)
{
	const char *mismatch = session_mismatch(session);
	const char *mapped = disk_find(session->name, disk->export);
	const char *connections = sysfs_differs(session_dir(CLIENT, session->name), "nr_io_cons",
						session->connections);
	const struct route *route;

	list_for_each(route, routes)
		if (!path_find(session->name, route))
			mismatch = format("no path to %s", without_ip_prefixes(route->dst));
	if (mismatch)
		return fail(IN_USE, "session %s is open and has %s; name another with --session",
			    session->name, mismatch);
	if (mapped)
		return fail(IN_USE, "%s is already mapped as /dev/%s%s", disk->export, mapped,
			    disk->take_over ? "; see 'rtrsctl remap --take-over'" : "");
	if (connections && !same(session->connections, "0"))
		warning("--connections is not used, as session %s is open and has %s",
			session->name, connections);
	return OK;
}

/*
 * Makes sure that the session's key is loaded. A key that an open session needs to
 * reconnect is not replaced, as the file given may be the wrong one.
 */
static enum status prepare_key(const struct session_spec *session, const char *key_file)
{
	const char *name = key_name(session->identity, false);
	struct list needed = keys_in_use();

	need_root();
	if (key_is_loaded(CLIENT, name) && (!session->secret || list_has(&needed, name))) {
		if (key_file)
			key_warn_not_replaced(session->identity, session->secret, key_file);
		return OK;
	}
	if (!session->secret)
		return fail(NOT_FOUND, "the client has no key for %s; give --key-file",
			    session->identity);
	return key_load(CLIENT, name, session->secret);
}

static enum status prepare_client(const struct session_spec *session, const char *key_file)
{
	enum status status = modules_load(CLIENT, NULL);

	if (!status && (session->identity || session->connections || session->allow_partial))
		status = modules_need_ours(CLIENT, "identity, connections or allow-partial");
	if (status || !session->identity)
		return status;
	return prepare_key(session, key_file);
}

static void print_node(struct json_object *document)
{
	puts(json_text(document, "device"));
}

enum status cmd_map(const struct args *args)
{
	struct session_spec session = {};
	struct disk_spec disk = {};
	struct json_object *document;
	struct list routes = {};
	const char *name;

	parse_specs(args, &session, &disk);
	die_on(session_resolve(&session, &routes));
	if (session_exists(CLIENT, session.name))
		die_on(check_open_session(&session, &disk, &routes));
	die_on(prepare_client(&session, option(args, OPT_KEY_FILE)));
	if (disk.take_over)
		die_on(modules_need_claims(CLIENT, "--take-over"));
	if (option(args, OPT_DISCOVER) && !session_exists(CLIENT, session.name))
		die_on(discover_routes(&session, disk.export, &routes));
	die_on(map_disk(&session, &disk, &routes));

	name = disk_find(session.name, disk.export) ?: "";
	document = json_object_new_object();
	json_set_text(document, "device", format("/dev/%s", name));
	json_set_text(document, "session", session.name);
	json_set_text(document, "stable_path", stable_path_await(name));
	document_print(document, option(args, OPT_JSON), print_node);
	return OK;
}

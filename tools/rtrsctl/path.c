// SPDX-License-Identifier: GPL-2.0-or-later
/* The paths of a session, and rtrsctl path. */
#include <string.h>

#include "explain.h"
#include "path.h"
#include "rdma.h"
#include "result.h"
#include "state.h"

/* These two return the client's address and the server's, in the kernel's notation. */
const char *path_source(const char *path)
{
	return format("%.*s", (int)strcspn(path, "@"), path);
}

const char *path_destination(const char *path)
{
	return strchr(path, '@') ? strchr(path, '@') + 1 : path;
}

struct list paths_of(enum side side, const char *session)
{
	return sysfs_list(session_dir(side, session), "paths");
}

/* Returns the name of the client's path that takes this route, or NULL. */
const char *path_find(const char *session, const struct route *route)
{
	struct list paths = paths_of(CLIENT, session);
	const char *path;

	list_for_each(path, &paths)
		if (route_matches(route, path))
			return path;
	return NULL;
}

static bool path_is_meant(const char *path, const struct route *route)
{
	struct list ends = split(path, "@");

	return route_matches(route, path) ||
	       (!route->src_given && same(list_at(&ends, 0), route->dst));
}

/*
 * Returns the one path that @text means, or ends the program. @text is both ends of
 * the path or, if that is enough to tell, either of them.
 */
const char *path_operand(enum side side, const char *session, const char *text)
{
	struct list paths = paths_of(side, session), routes = {}, found = {};
	const struct route *route;
	const char *path;

	/*
	 * Names are tried first, as "status" shows a link-local address without the
	 * interface that resolving it would need.
	 */
	list_for_each(path, &paths)
		if (same(path, text) || same(without_ip_prefixes(path), text))
			return path;
	die_on(routes_resolve(text, &routes));
	list_for_each(path, &paths)
		list_for_each(route, &routes)
			if (path_is_meant(path, route))
				list_add_once(&found, path);
	if (!found.count)
		die(NOT_FOUND, "session %s has no path %s", session, text);
	if (found.count > 1)
		die(BAD_INPUT, "%s could be any of %s", text, list_join(&found, ", "));
	return found.items[0];
}

/* Tells whether @path is the session's only connected path. */
bool path_is_last(enum side side, const char *session, const char *path)
{
	struct list paths = paths_of(side, session);
	const char *other;

	list_for_each(other, &paths)
		if (same(path_state(path_dir(side, session, other)), "connected") !=
		    same(other, path))
			return false;
	return true;
}

/* Returns why the route cannot work as this machine is set up, or NULL if it may work. */
const char *route_obstacle(const struct route *route)
{
	const char *server = without_ip_prefixes(route->dst), *interface;
	struct list ports;

	if (after_prefix(route->dst, "gid:"))
		return NULL;
	if (!route->src)
		return format("no route to %s", server);
	interface = address_interface(route->src);
	if (!interface)
		return format("%s is not an address of this machine",
			      without_ip_prefixes(route->src));
	ports = rdma_ports();
	if (!rdma_port_of(&ports, interface))
		return format("%s is reached through %s, which has no RDMA device", server,
			      interface);
	return NULL;
}

enum status route_check_usable(const struct route *route)
{
	const char *obstacle = route_obstacle(route);

	return obstacle ? fail(UNREACHABLE, "%s; try 'rtrsctl doctor %s'", obstacle,
			       without_ip_prefixes(route->dst)) : OK;
}

enum status path_add(const char *session, const struct route *route)
{
	struct list routes = {};
	struct attempt attempt = { .session = session, .routes = &routes };
	enum status status = route_check_usable(route);
	int error;

	if (status)
		return status;
	/* The kernel's errno for this is the one with which a full server refuses. */
	if (paths_of(CLIENT, session).count >= PATHS_MAX && !path_find(session, route))
		return fail(FAILED, "session %s has %d paths, which is the most that it can have",
			    session, PATHS_MAX);
	list_add(&routes, route);
	attempt.identity = session_identity(CLIENT, session);
	error = attempt_write(&attempt, session_dir(CLIENT, session), "add_path",
			      route_text(route));
	return error ? explain(&attempt, error) : OK;
}

enum status path_reconnect(const char *session, const char *path)
{
	const char *dir = path_dir(CLIENT, session, path);
	int error = sysfs_write(dir, "reconnect", "1");

	return error ? explain_reconnect(path, sysfs_read(dir, "last_connect_error"), error) : OK;
}

static void note_change(const char *verb, const char *session, const char *path)
{
	result_note(CHANGE(format("%s_path", verb), path, session), "%s path %s of session %s",
		    verb, without_ip_prefixes(path), session);
}

enum status cmd_path_add(const struct args *args)
{
	const char *session = state_session_operand(CLIENT, operand(args, 0));
	const struct route *route;
	enum status status = OK;
	struct list routes = {};

	for (size_t i = 1; operand(args, i); i++)
		die_on(routes_resolve(operand(args, i), &routes));
	list_for_each(route, &routes) {
		enum status added = path_add(session, route);

		if (!added)
			note_change("add", session, route_text(route));
		note_status(&status, added);
	}
	return status;
}

static enum status take_down(const struct args *args, enum side side, const char *verb,
			     const char *control)
{
	const char *session = state_session_operand(side, operand(args, 0));
	const char *path = path_operand(side, session, operand(args, 1));

	if (path_is_last(side, session, path) && !option(args, OPT_FORCE))
		return fail(IN_USE, "%s is the last connected path of %s; --force stops its IO",
			    without_ip_prefixes(path), session);
	die_on(sysfs_set(path_dir(side, session, path), control, "1"));
	note_change(verb, session, path);
	return OK;
}

enum status cmd_path_remove(const struct args *args)
{
	return take_down(args, CLIENT, "remove", "remove_path");
}

enum status cmd_path_disconnect(const struct args *args)
{
	const char *session = operand(args, 0);
	bool only_served = session_exists(SERVER, session) && !session_exists(CLIENT, session);

	return take_down(args, option(args, OPT_SERVER) || only_served ? SERVER : CLIENT,
			 "disconnect", "disconnect");
}

enum status cmd_path_reconnect(const struct args *args)
{
	const char *session = state_session_operand(CLIENT, operand(args, 0));
	const char *path = path_operand(CLIENT, session, operand(args, 1));

	die_on(path_reconnect(session, path));
	note_change("reconnect", session, path);
	return OK;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl link: take a network link out of all of the client's sessions, and put it back. */
#include <stdio.h>
#include <string.h>

#include "path.h"
#include "rdma.h"
#include "result.h"
#include "state.h"

/* A network link as the user has named it: by an address, an interface or an RDMA port. */
struct link {
	const char *network, *interface;
	struct list ports;	/* the names of its RDMA ports */
};

/* The paths of one session that take the links. */
struct crossing {
	const char *session;
	struct list paths;
};

static bool port_has_name(const struct rdma_port *port, const char *name)
{
	return same(port->name, name) ||
	       same(format("%.*s", (int)strcspn(port->name, "/"), port->name), name);
}

static const struct link *parse_link(const char *text)
{
	struct link *link = scratch(sizeof(*link));
	struct list ports = rdma_ports(), interfaces = sysfs_list("class/net", "");
	const struct rdma_port *port;

	link->interface = list_has(&interfaces, text) ? text : NULL;
	list_for_each(port, &ports)
		if (link->interface ? list_has(&port->interfaces, text) : port_has_name(port, text))
			list_add(&link->ports, port->name);
	if (link->interface || link->ports.count)
		return link;
	link->network = parse_network(text);
	if (!link->network)
		die(NOT_FOUND, "%s is no interface, RDMA device or address", text);
	return link;
}

/* Tells whether @interface is @base, or a VLAN, bond or the like on top of it. */
static bool rests_on(const char *interface, const char *base)
{
	struct list files = sysfs_list("class/net", interface);
	const char *file;

	list_for_each(file, &files)
		if (after_prefix(file, "lower_") && rests_on(after_prefix(file, "lower_"), base))
			return true;
	return same(interface, base);
}

/*
 * VLANs share an RDMA port, so a path's interface is found by its address. The port decides
 * only for a GID, and for an address that has gone with its interface's link.
 */
static bool link_carries(const struct link *link, enum side side, const char *session,
			 const char *path)
{
	const char *local = side == CLIENT ? path_source(path) : path_destination(path);
	const char *dir = path_dir(side, session, path), *interface;

	if (link->network)
		return network_covers(link->network, path_source(path)) ||
		       network_covers(link->network, path_destination(path));
	interface = link->interface ? address_interface(local) : NULL;
	if (interface)
		return rests_on(interface, link->interface);
	return list_has(&link->ports, format("%s/%s", sysfs_read(dir, "hca_name") ?: "",
					     sysfs_read(dir, "hca_port") ?: ""));
}

static struct list find_crossings(const struct list *links, enum side side)
{
	struct list sessions = sysfs_list(session_dir(side, ""), ""), crossings = {};
	const char *session, *path;
	const struct link *link;

	list_for_each(session, &sessions) {
		struct crossing *crossing = scratch(sizeof(*crossing));
		struct list paths = paths_of(side, session);

		crossing->session = session;
		list_for_each(path, &paths)
			list_for_each(link, links)
				if (link_carries(link, side, session, path))
					list_add_once(&crossing->paths, path);
		if (crossing->paths.count)
			list_add(&crossings, crossing);
	}
	return crossings;
}

/* An address that no path has is most likely mistyped, and the real link would stay in use. */
static struct list parse_links(const struct args *args)
{
	struct list links = {};
	const char *text;

	list_for_each(text, &args->operands) {
		const struct link *link = parse_link(text);
		struct list alone = {};

		list_add(&alone, link);
		if (link->network && !find_crossings(&alone, CLIENT).count &&
		    !find_crossings(&alone, SERVER).count)
			die(NOT_FOUND, "no path has the address %s", text);
		list_add(&links, link);
	}
	return links;
}

static const char *state_of(const char *session, const char *path)
{
	return path_state(path_dir(CLIENT, session, path));
}

/* Fails if the session is connected, but only over the links. */
static enum status check_survives(const struct crossing *crossing)
{
	struct list paths = paths_of(CLIENT, crossing->session);
	bool connected = false;
	const char *path;

	list_for_each(path, &paths) {
		if (!same(state_of(crossing->session, path), "connected"))
			continue;
		if (!list_has(&crossing->paths, path))
			return OK;
		connected = true;
	}
	if (!connected)
		return OK;
	return fail(IN_USE, "session %s has no other connected path; --force stops its IO",
		    crossing->session);
}

static void say(const char *verb, const char *session, const char *path)
{
	result_say(CHANGE(format("%s_path", verb), path, session), "%s path %s of session %s", verb,
		   without_ip_prefixes(path), session);
}

/* Another path may have been lost since the first check, so each step checks again. */
static enum status drain_session(const struct crossing *crossing, const struct args *args,
				 unsigned int *changes)
{
	const char *session = crossing->session, *path;
	enum status status = OK;

	list_for_each(path, &crossing->paths) {
		const char *dir = path_dir(CLIENT, session, path);

		if (same(state_of(session, path), "down") || !sysfs_has(dir, "disconnect"))
			continue;
		if (!option(args, OPT_FORCE))
			status = check_survives(crossing);
		if (!status && !option(args, OPT_DRY_RUN))
			status = sysfs_set(dir, "disconnect", "1");
		if (status)
			return status;
		say("disconnect", session, path);
		++*changes;
	}
	return OK;
}

/* A server cannot keep a path down, as its client connects it again at once. */
static enum status check_not_served(const struct list *links)
{
	struct list crossings = find_crossings(links, SERVER), addresses = {}, sessions = {};
	const struct crossing *crossing;
	const char *path;

	list_for_each(crossing, &crossings) {
		list_add(&sessions, crossing->session);
		list_for_each(path, &crossing->paths)
			list_add_once(&addresses, without_ip_prefixes(path_destination(path)));
	}
	if (!sessions.count)
		return OK;
	return fail(IN_USE, "the link still serves %s; run 'rtrsctl link drain %s' on each client",
		    list_join(&sessions, ", "), list_join(&addresses, " "));
}

static enum status finish(enum status status, unsigned int changes)
{
	if (!status && !changes && !result_is_json())
		puts("Nothing to change.");
	return status;
}

enum status cmd_link_drain(const struct args *args)
{
	struct list links = parse_links(args), crossings = find_crossings(&links, CLIENT);
	const struct crossing *crossing;
	enum status status = OK;
	unsigned int changes = 0;

	if (!option(args, OPT_FORCE))
		list_for_each(crossing, &crossings)
			note_status(&status, check_survives(crossing));
	if (status)
		return status;
	list_for_each(crossing, &crossings)
		note_status(&status, drain_session(crossing, args, &changes));
	note_status(&status, check_not_served(&links));
	return finish(status, changes);
}

/*
 * A reconnect tells the kernel to accept a server that was replaced. Once the kernel has
 * noticed one, that is for the operator to decide, session by session.
 */
static enum status check_same_server(const char *session)
{
	struct list paths = paths_of(CLIENT, session);
	const char *path;

	list_for_each(path, &paths)
		if (strstr(sysfs_read(path_dir(CLIENT, session, path), "last_connect_error") ?: "",
			   "another server than the session had"))
			return fail(FAILED, "session %s finds another server; %s", session,
				    "'rtrsctl path reconnect' accepts it");
	return OK;
}

static enum status restore_session(const struct crossing *crossing, bool dry_run,
				   unsigned int *changes)
{
	const char *session = crossing->session, *path;
	enum status status = check_same_server(session);

	if (status)
		return status;
	list_for_each(path, &crossing->paths) {
		enum status result = OK;

		if (same(state_of(session, path), "connected"))
			continue;
		error_context = format("session %s", session);
		if (!dry_run)
			result = path_reconnect(session, path);
		error_context = NULL;
		if (!result)
			say("reconnect", session, path);
		note_status(&status, result);
		++*changes;
	}
	return status;
}

enum status cmd_link_restore(const struct args *args)
{
	struct list links = parse_links(args), crossings = find_crossings(&links, CLIENT);
	const struct crossing *crossing;
	enum status status = OK;
	unsigned int changes = 0;

	list_for_each(crossing, &crossings)
		note_status(&status,
			    restore_session(crossing, option(args, OPT_DRY_RUN), &changes));
	return finish(status, changes);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl discover, and map --discover: what a server offers, and all the paths to it. */
#include <errno.h>
#include <string.h>

#include "discover.h"
#include "index.h"
#include "key-loan.h"
#include "key.h"
#include "path.h"
#include "probe.h"
#include "state.h"

static int try_route(struct probe *probe, const struct session_spec *session,
		     const struct route *route, const char *export)
{
	return probe_connect(probe, session, route, export) ?: probe_read(probe);
}

/* Reports a failure, and returns its exit code. */
static enum status ask(struct probe *probe, const struct session_spec *session,
		       const struct route *route, const char *export)
{
	int error;

	if (!probes_possible())
		return fail(FAILED, "the loaded rnbd-client is too old for discovery");
	if (route && route_check_usable(route))
		return UNREACHABLE;
	error = try_route(probe, session, route, export);
	if (error == ENOMSG)
		return fail(REFUSED, "the server is too old for discovery: %s",
			    "it runs mainline's modules, or those of release 1.0.0");
	if (error == EUSERS)
		warning("with --session, discovery uses an open session and needs no other");
	return error ? explain(&probe->attempt, error) : OK;
}

/* An interface with IPv4 and IPv6 is one network link, and needs only one path. */
static bool same_kind(const char *a, const char *b)
{
	return !after_prefix(a, "gid:") == !after_prefix(b, "gid:") &&
	       !strchr(a, '.') == !strchr(b, '.');
}

/* Paths with one source share a cable, and may well lead to two names of one port. */
static bool shares_an_end(const struct list *routes, const struct route *route)
{
	const struct route *other;

	list_for_each(other, routes)
		if (same(other->dst, route->dst) || same(other->src, route->src))
			return true;
	return false;
}

/* A session may open its disk over any path, so the export has to allow each one. */
static const char *flaw_of(const struct route *route, const struct session_spec *session,
			   const char *export, const struct probe *first)
{
	struct probe probe;
	int error = try_route(&probe, session, route, export);

	if (error)
		return attempt_reason(&probe.attempt, error);
	if (!same(probe.server_id, first->server_id))
		return "from here it leads to another machine";
	if (!probe.offers.count && !probe.server_is_open)
		return format("export %s does not allow this client there", export);
	return NULL;
}

/* Adds to @routes one for each further address of their server over which @export can be had. */
enum status discover_routes(const struct session_spec *session, const char *export,
			    struct list *routes)
{
	const struct route *given = routes->items[0], *route;
	const char *address, *flaw;
	struct probe first;
	enum status status = ask(&first, session, given, export);

	/* If there is no such export for this client, the map will say why. */
	if (status || (!first.offers.count && !first.server_is_open))
		return status;
	list_for_each(address, &first.addresses) {
		struct list found = {};

		if (!same_kind(address, given->dst) || routes->count == PATHS_MAX ||
		    routes_resolve(address, &found))
			continue;
		route = found.items[0];
		if (shares_an_end(routes, route) || route_obstacle(route))
			continue;
		flaw = flaw_of(route, session, export, &first);
		if (flaw)
			warning("%s gets no path: %s", without_ip_prefixes(address), flaw);
		else
			list_add(routes, route);
	}
	if (routes->count == 1)
		warning("no second path to the server was found");
	return OK;
}

static const char *name_of(const void *offer)
{
	return ((const struct offer *)offer)->name;
}

static struct json_object *describe(const struct probe *probe)
{
	struct json_object *document = json_object_new_object(), *exports, *export;
	struct index by_name = index_by(&probe->offers, name_of);
	struct list offers = index_items(&by_name), addresses = {};
	const struct offer *offer;
	const char *address;

	list_for_each(address, &probe->addresses)
		list_add(&addresses, without_ip_prefixes(address));
	json_set_texts(document, "addresses", &addresses);
	json_set_flag(document, "open", probe->server_is_open);
	exports = json_set_array(document, "exports");
	list_for_each(offer, &offers) {
		bool has_size = same(offer->state, "free") || same(offer->state, "taken");

		export = json_append_object(exports);
		json_set_text(export, "name", offer->name);
		json_set_number(export, "size_bytes", has_size ? offer->size : NULL);
		json_set_text(export, "access_mode", offer->access);
		json_set_text(export, "state", offer->state);
	}
	return document;
}

static void print_offers(struct json_object *document)
{
	struct libscols_table *table = table_new("EXPORT,>SIZE,ACCESS,STATE");
	struct list addresses = split(json_join(document, "addresses"), ",");
	struct json_object *export;

	json_for_each(export, document, "exports") {
		int64_t size = json_number(export, "size_bytes");

		table_add(table, NULL, (const char *[]){
			json_text(export, "name"),
			json_has(export, "size_bytes") ? human_size(size) : "-",
			json_text(export, "access_mode"), json_text(export, "state") });
	}
	if (json_number(document, "open"))
		puts("The server has no exports, and serves any block device by its path.");
	else if (scols_table_is_empty(table))
		puts("No export allows this client.");
	table_print(table);
	printf("Addresses: %s\n", list_join(&addresses, " "));
}

static const struct route *parse_target(const struct args *args, struct session_spec *session)
{
	struct list routes = {};

	session_parse_access(args, session);
	if (!operand(args, 0) == !option(args, OPT_SESSION))
		die(BAD_INPUT, "name either the server or, with --session, one that is open");
	if (operand(args, 0)) {
		die_on(routes_resolve(parse_route(operand(args, 0)), &routes));
		return routes.items[0];
	}
	session->name = state_session_operand(CLIENT, option(args, OPT_SESSION));
	if (session_mismatch(session))
		die(BAD_INPUT, "session %s has %s", session->name, session_mismatch(session));
	return NULL;
}

enum status cmd_discover(const struct args *args)
{
	struct session_spec session = {};
	const struct route *route = parse_target(args, &session);
	struct probe probe;
	struct key_loan loan;
	enum status status;

	need_root();
	die_on(modules_load_ours(CLIENT, NULL, "discovery"));
	loan = key_lend(&session);
	if (session.secret && !loan.lender)
		key_warn_not_replaced(session.identity, session.secret, option(args, OPT_KEY_FILE));
	if (route && session.identity && !key_is_loaded(CLIENT, key_name(session.identity, false)))
		return fail(NOT_FOUND, "the client has no key for %s; give --key-file",
			    session.identity);
	status = ask(&probe, &session, route, NULL);
	key_return(&loan);
	if (!status)
		document_print(describe(&probe), option(args, OPT_JSON), print_offers);
	return status;
}

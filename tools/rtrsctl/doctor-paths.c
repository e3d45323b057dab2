// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl doctor: connect over each path, and find out which step fails and why. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "exam.h"
#include "fingerprint.h"
#include "key-loan.h"
#include "key.h"
#include "path.h"
#include "ping.h"
#include "probe.h"
#include "rdma.h"
#include "setting.h"

#define MTU_FIX		"give both hosts and the switches between them the same MTU"

struct target {
	const struct route *route;
	const struct session_spec *session;
};

/* The first row whose @error and @reason fit tells what has failed. The last fits all. */
static const struct step {
	int error;
	const char *reason;	/* a part of the kernel's words, or NULL for any */
	const char *check, *what, *fix;
	enum verdict verdict;
} steps[] = {
	{ ETIMEDOUT, "full-size", "mtu", "exchange full-size packets with", MTU_FIX, PROBLEM },
	{ ETIMEDOUT, NULL, "connect", "connect to",
	  "let UDP port 4791 pass both ways, and see that 'rdma link' on the server shows that interface as active",
	  PROBLEM },
	{ EHOSTUNREACH, NULL, "route", "find the way to",
	  "check the cable and the server's address, and on InfiniBand the subnet manager",
	  PROBLEM },
	{ EADDRNOTAVAIL, "server refused", "connect", "connect to",
	  "use another address of the server, or add this one to its setting listen", PROBLEM },
	{ ECONNRESET, NULL, "connect", "connect to",
	  "start the server with 'systemctl start rtrs-server', and compare the ports", PROBLEM },
	{ ENOKEY, NULL, "authenticate", "authenticate to",
	  "give --identity and --key-file", PROBLEM },
	{ EKEYREJECTED, NULL, "authenticate", "authenticate to",
	  "see whether 'rtrsctl key list' on the server has that identity with that fingerprint",
	  PROBLEM },
	{ ENOPROTOOPT, NULL, "authenticate", "authenticate to",
	  "upgrade the server's modules, or give no identity", PROBLEM },
	{ EUSERS, NULL, "admit", "get one more session from",
	  "the server's log names the limit", WARNING },
	{ ENOMEM, NULL, "admit", "get one more session from",
	  "memory is short, or the server's log names a limit", WARNING },
	{ ENETDOWN, NULL, "route", "find the way to", "check this machine's cable", PROBLEM },
	{ ENETUNREACH, NULL, "route", "find the way to", "check the routing table", PROBLEM },
	{ 0, NULL, "connect", "connect to", "the kernel's log on the server may say why", PROBLEM },
};

static const char *key_of(const void *item)
{
	const struct target *target = item;
	const struct session_spec *session = target->session;

	return format("%s %s %s %s", route_text(target->route), session->port ?: DEFAULT_PORT,
		      assigned_value(&session->settings, setting_find("tos", OF_SESSION)) ?: "0",
		      session->identity ?: "");
}

static void add_target(struct exam *exam, const struct session_spec *session,
		       const struct route *route)
{
	struct target *target = scratch(sizeof(*target));

	*target = (struct target){ route, session };
	list_add(&exam->targets, target);
}

/* A server that is named with no more than its address is tried as its sessions reach it. */
static bool is_covered(const struct exam *exam, const struct session_spec *session,
		       const struct route *route)
{
	const struct target *other;

	if (session->name || session->port || session->identity)
		return false;
	list_for_each(other, &exam->targets)
		if (same(route_text(other->route), route_text(route)))
			return true;
	return false;
}

/* Has the paths that @text stands for checked, with the port and the identity of @session. */
void exam_add_path(struct exam *exam, const struct session_spec *session, const char *text)
{
	const struct route *route;
	struct list routes = {};

	if (routes_resolve(parse_route(text), &routes))
		report(exam, PROBLEM, "route", format("%s cannot be resolved", text),
		       "correct the name, or use the address");
	list_for_each(route, &routes)
		if (!is_covered(exam, session, route))
			add_target(exam, session, route);
}

static void check_ping(struct exam *exam, const struct route *route)
{
	const char *server = without_ip_prefixes(route->dst), *interface;
	int mtu;

	if (after_prefix(route->dst, "gid:"))
		return;
	interface = address_interface(route->src) ?: "";
	mtu = interface_mtu(interface);
	if (!ping(route, PING_SMALL))
		report(exam, PROBLEM, "reach",
		       format("%s does not answer pings from %s", server, interface),
		       "unless a firewall bars pings, check the cable and the server's address");
	else if (!ping(route, mtu < FULL_ROCE_MTU ? mtu : FULL_ROCE_MTU))
		report(exam, PROBLEM, "mtu",
		       format("%s answers small packets but not large ones", server),
		       format("give the server and the switches the MTU of %s, %d, or lower that",
			      interface, mtu));
	else
		report(exam, FINE, "reach", format("%s answers through %s", server, interface),
		       NULL);
}

static const char *as_whom(const struct session_spec *session)
{
	const char *fingerprint;

	if (!session->identity || !*session->identity)
		return "";
	fingerprint = key_fingerprint(CLIENT, key_name(session->identity, false));
	return format(" as %s%s", session->identity,
		      fingerprint ? format(" (fingerprint %s)", fingerprint) : "");
}

/* Pings tell a broken network link from one that bars RDMA, and a wrong MTU from a refusal. */
static void report_failure(struct exam *exam, const struct target *target, int error,
			   const char *reason)
{
	const struct step *step = steps;

	while (step->error &&
	       (step->error != error || (step->reason && !strstr(reason, step->reason))))
		step++;
	if (error == ETIMEDOUT || error == EHOSTUNREACH || error == ECONNRESET)
		check_ping(exam, target->route);
	report(exam, step->verdict, step->check,
	       format("cannot %s %s%s: %s", step->what, without_ip_prefixes(target->route->dst),
		      as_whom(target->session), reason), step->fix);
}

static void check_connect(struct exam *exam, const struct target *target)
{
	const char *server = without_ip_prefixes(target->route->dst);
	struct probe probe;
	int error = probe_connect(&probe, target->session, target->route, NULL);

	if (!error) {
		probe_close(&probe);
		report(exam, FINE, "reach",
		       format("%s connects over RDMA%s, and full-size packets pass both ways",
			      server, as_whom(target->session)), NULL);
	} else if (error == ENOMSG) {
		report(exam, FINE, "connect",
		       format("%s connects over RDMA%s, but is too old to test large packets",
			      server, as_whom(target->session)), NULL);
		check_ping(exam, target->route);
	} else {
		report_failure(exam, target, error, attempt_reason(&probe.attempt, error));
	}
}

/* Sessions use the key that is loaded, and so does this check. */
static void check_loaded_key(struct exam *exam, const struct session_spec *session)
{
	const char *loaded = key_fingerprint(CLIENT, key_name(session->identity, false));

	if (loaded && !same(loaded, fingerprint_of(session->secret)))
		report(exam, WARNING, "authenticate",
		       format("the key file of %s differs from its key that is loaded",
			      session->identity),
		       "if the file is the right one, replace the key as the manual shows");
}

static void check_with_key(struct exam *exam, const struct target *target)
{
	struct key_loan loan = key_lend(target->session);

	if (target->session->secret && !loan.lender)
		check_loaded_key(exam, target->session);
	check_connect(exam, target);
	key_return(&loan);
}

static void report_obstacle(struct exam *exam, const struct route *route, const char *obstacle)
{
	const char *interface = route->src ? address_interface(route->src) : NULL;

	if (!interface)
		report(exam, PROBLEM, "route", obstacle,
		       "give an RDMA interface an address in the server's network");
	else
		report(exam, PROBLEM, "route", obstacle,
		       format("%s, run 'rdma link add rxe_%s type rxe netdev %s'",
			      "use the server's RDMA address or, without an adapter", interface,
			      interface));
}

static void check_target(struct exam *exam, const struct target *target)
{
	const char *server = without_ip_prefixes(target->route->dst);
	const char *obstacle = route_obstacle(target->route);

	if (obstacle) {
		report_obstacle(exam, target->route, obstacle);
	} else if (geteuid()) {
		report(exam, WARNING, "reach", format("%s was not tried", server), "run as root");
	} else if (probes_possible()) {
		check_with_key(exam, target);
	} else {
		report(exam, WARNING, "connect", format("%s was not tried over RDMA", server),
		       "load the newest rnbd-client");
		check_ping(exam, target->route);
	}
}

void check_paths(struct exam *exam)
{
	struct index alike = index_by(&exam->targets, key_of);
	const struct target *target;

	list_for_each(target, &exam->targets)
		if (index_first(&alike, key_of(target)) == target)
			check_target(exam, target);
}

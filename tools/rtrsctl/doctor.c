// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl doctor: check what RTRS depends on, from the modules to the network links. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "mistake.h"
#include "path.h"
#include "ping.h"
#include "rdma.h"
#include "state.h"

/* RoCE's largest packets carry 4096 bytes, and headers come on top. */
#define FULL_ROCE_MTU	4200

enum verdict { FINE, WARNING, PROBLEM };

struct exam {
	struct json_object *findings;
	struct list ports;
	struct list routes;	/* to the servers that were named or configured */
	bool has_problem;
};

static void report(struct exam *exam, enum verdict verdict, const char *check, const char *text,
		   const char *fix)
{
	static const char * const verdicts[] = { "ok", "warning", "problem" };
	struct json_object *finding = json_append_object(exam->findings);

	json_set_text(finding, "check", check);
	json_set_text(finding, "result", verdicts[verdict]);
	json_set_text(finding, "text", text);
	json_set_text(finding, "fix", fix);
	exam->has_problem |= verdict == PROBLEM;
}

static void check_modules(struct exam *exam, enum side side)
{
	const char *name = format("rnbd-%s", side_names[side]);
	const char *find[] = { "modprobe", "--dry-run", name, NULL };

	if (modules_loaded(side) && modules_are_ours(side))
		report(exam, FINE, "modules", format("%s is loaded", name), NULL);
	else if (modules_loaded(side))
		report(exam, WARNING, "modules", format("the loaded %s is mainline's", name),
		       "install rtrs-dkms, and reboot or unload the old modules");
	else if (run_program(find, true))
		report(exam, FINE, "modules", format("%s is installed", name), NULL);
	else
		report(exam, PROBLEM, "modules",
		       format("%s is not installed for the running kernel", name),
		       "install rtrs-dkms and this kernel's headers; see 'dkms status'");
}

static void check_interface(struct exam *exam, const struct rdma_port *port, const char *interface)
{
	const char *address = interface_address(interface, AF_UNSPEC);
	int mtu = interface_mtu(interface);

	if (address && !after_prefix(address, "ip:fe80:"))
		report(exam, FINE, "address", format("%s has %s", interface,
						     without_ip_prefixes(address)), NULL);
	else
		report(exam, WARNING, "address", format("%s has no routable address", interface),
		       format("ip address add ADDRESS/BITS dev %s", interface));
	if (port->ethernet && mtu < FULL_ROCE_MTU)
		report(exam, WARNING, "mtu",
		       format("%s has MTU %d, so RoCE sends small packets", interface, mtu),
		       format("raise it to %d or more on both hosts and the switches between",
			      FULL_ROCE_MTU));
}

static void check_ports(struct exam *exam)
{
	const struct rdma_port *port;
	const char *interface;
	bool any_active = false;

	list_for_each(port, &exam->ports) {
		if (port->unfit) {
			report(exam, WARNING, "rdma",
			       format("%s cannot be used: %s", port->name, port->unfit),
			       "use another adapter, or its RoCE mode if it has one");
			continue;
		}
		if (port->only_serves)
			report(exam, WARNING, "rdma",
			       format("%s can only be a server's, %s: %s", port->name,
				      "and not for mainline's clients", port->only_serves),
			       "use another adapter to map disks");
		any_active |= port->active;
		if (!port->active) {
			report(exam, WARNING, "rdma", format("%s is down", port->name),
			       port->ethernet ? "check the cable, and that its interface is up" :
						"check the cable, and that a subnet manager runs");
			continue;
		}
		report(exam, FINE, "rdma", format("%s is active", port->name), NULL);
		list_for_each(interface, &port->interfaces)
			check_interface(exam, port, interface);
	}
	if (!any_active)
		report(exam, PROBLEM, "rdma", "there is no active RDMA port",
		       "load the adapter's driver or, without one, run 'rtrsctl doctor --soft-roce INTERFACE'");
}

static void check_state_dir(struct exam *exam)
{
	const char *dir = sysfs_read(SERVER_PARAMETERS, "state_dir");

	if (!dir)
		return;
	if (!*dir)
		report(exam, WARNING, "claims",
		       "the server has no state directory, so a restart makes it forget who may write",
		       "set state_dir in the [server] section of rtrs.conf, and restart the server");
	else if (access(dir, geteuid() ? F_OK : W_OK))
		report(exam, PROBLEM, "claims",
		       format("the server cannot store who may write in %s: %m", dir),
		       "create that directory, on a filesystem that is writable");
	else
		report(exam, FINE, "claims", format("the server stores its claims in %s", dir),
		       NULL);
}

static void check_export(struct exam *exam, const struct export_spec *export)
{
	if (access(export->device, F_OK))
		report(exam, PROBLEM, "exports",
		       format("%s, the device of %s, is missing", export->device, export->name),
		       "bring the device back, or change the export");
	if (!throttle_in_force(export->name))
		report(exam, PROBLEM, "limits",
		       format("the limits of export %s are not in force", export->name),
		       "run 'rtrsctl export refresh'");
}

static void check_server(struct exam *exam)
{
	struct list exports = exports_all(), mistakes = {};
	const struct export_spec *export;
	const struct mistake *mistake;

	check_state_dir(exam);
	mistakes_find_clashes(&mistakes, &exports);
	mistakes_find_unloaded_keys(&mistakes, &exports);
	list_for_each(mistake, &mistakes)
		report(exam, WARNING, "exports", mistake->text, mistake->fix);
	if (server_is_open())
		report(exam, WARNING, "exports", "any client can map any block device",
		       "add an export; after that, nothing but exports can be mapped");
	list_for_each(export, &exports)
		check_export(exam, export);
}

static void check_ping(struct exam *exam, const struct route *route)
{
	const char *server = without_ip_prefixes(route->dst);
	const char *interface = address_interface(route->src) ?: "";
	int mtu = interface_mtu(interface);

	if (geteuid())
		report(exam, WARNING, "reach", format("%s was not pinged", server), "run as root");
	else if (!ping(route, PING_SMALL))
		report(exam, PROBLEM, "reach",
		       format("%s does not answer pings from %s", server, interface),
		       "check the cable, the server's address and any firewall; RoCE uses UDP port 4791");
	else if (!ping(route, mtu < FULL_ROCE_MTU ? mtu : FULL_ROCE_MTU))
		report(exam, PROBLEM, "mtu",
		       format("%s answers small packets but not large ones", server),
		       format("give the server and the switches the MTU of %s, %d, or lower that",
			      interface, mtu));
	else
		report(exam, FINE, "reach", format("%s answers through %s", server, interface),
		       NULL);
}

static void check_route(struct exam *exam, const struct route *route)
{
	const char *obstacle = route_obstacle(route);
	const char *interface = route->src ? address_interface(route->src) : NULL;

	if (obstacle && interface)
		report(exam, PROBLEM, "route", obstacle,
		       format("use the server's RDMA address, or 'rtrsctl doctor --soft-roce %s'",
			      interface));
	else if (obstacle)
		report(exam, PROBLEM, "route", obstacle,
		       "give an RDMA interface an address in the server's network");
	else if (after_prefix(route->dst, "gid:"))
		report(exam, WARNING, "reach", format("%s was not pinged", route->dst),
		       "use ibping to try a GID");
	else
		check_ping(exam, route);
}

static void add_server(struct exam *exam, const char *text)
{
	if (routes_resolve(parse_route(text), &exam->routes))
		report(exam, PROBLEM, "route", format("%s cannot be resolved", text),
		       "correct the name, or use the address");
}

/* Adds the configured servers to those to be checked. A fault in the file ends the program. */
static void check_config(struct exam *exam, const char *given)
{
	const struct config *config = config_read(given, !geteuid());
	struct list warnings = config_warnings(config);
	const struct section *section;
	const char *text;

	list_for_each(text, &config->files)
		report(exam, FINE, "config", format("%s is valid", text), NULL);
	list_for_each(text, &warnings)
		report(exam, WARNING, "config", text, "correct that section");
	list_for_each(section, &config->sections[SECTION_SESSION])
		list_for_each(text, &section->session.paths)
			add_server(exam, text);
}

static const char *disk_remedy(struct json_object *session, struct json_object *disk)
{
	const char *name = json_text(disk, "name"), *error = json_text(disk, "last_error") ?: "";

	if (after_prefix(error, "not resumed"))
		return format("unmount it; then unmap it, or run 'rtrsctl remap --force %s' %s",
			      name,
			      "to use it as it is now, with --take-over if another host has it");
	if (!same(json_text(session, "state"), "online"))
		return "bring a path back; if it was not resumed, see 'rtrsctl remap'";
	if (strstr(error, "is missing"))
		return "bring the device back on the server; the disk then reopens by itself";
	return format("mend that on the server, then run 'rtrsctl remap %s'", name);
}

static void check_disk(struct exam *exam, struct json_object *session, struct json_object *disk)
{
	const char *name = json_text(disk, "name");

	if (same(json_text(disk, "io_state"), "failing") || !same(json_text(disk, "state"), "open"))
		report(exam, PROBLEM, "disk",
		       format("/dev/%s is stopped: %s", name,
			      json_text(disk, "last_error") ?: "it is closed"),
		       disk_remedy(session, disk));
	else if (state_disk_write_protected(disk))
		report(exam, PROBLEM, "disk",
		       format("/dev/%s is mapped for writing, but has become read-only", name),
		       "make its device writable on the server, with 'blockdev --setrw'");
}

static void check_session(struct exam *exam, struct json_object *session)
{
	const char *name = json_text(session, "name");
	struct json_object *member;

	json_for_each(member, session, "paths") {
		const char *path = without_ip_prefixes(json_text(member, "name"));
		const char *reason = json_text(member, "last_connect_error") ?:
				     json_text(member, "last_error") ?: "no reason is known";

		if (same(json_text(member, "state"), "connected"))
			report(exam, FINE, "path", format("%s of %s is connected", path, name),
			       NULL);
		else
			report(exam, PROBLEM, "path",
			       format("%s of %s is not connected: %s", path, name, reason),
			       format("check the link with 'rtrsctl doctor %s', then the server",
				      path));
	}
	json_for_each(member, session, "disks")
		check_disk(exam, session, member);
}

static void check_sessions(struct exam *exam)
{
	struct json_object *state = state_read(&(struct state_filter){ .sides[CLIENT] = true });
	struct json_object *session;

	json_for_each(session, state, "sessions")
		check_session(exam, session);
	json_object_put(state);
}

static void set_up_soft_roce(const struct list *interfaces)
{
	const char *name;

	list_for_each(name, interfaces)
		if (!sysfs_has("class/net", parse_interface(name)))
			die(NOT_FOUND, "no network interface named %s", name);
	list_for_each(name, interfaces)
		if (soft_roce_needed(name))
			die_on(soft_roce_add(name));
}

static void print_findings(struct json_object *document)
{
	struct json_object *finding;

	json_for_each(finding, document, "findings") {
		printf("%-8s %s\n", json_text(finding, "result"),
		       printable(json_text(finding, "text")));
		if (json_has(finding, "fix"))
			printf("%-8s -> %s\n", "", printable(json_text(finding, "fix")));
	}
}

enum status cmd_doctor(const struct args *args)
{
	struct json_object *document = json_object_new_object();
	struct exam exam = { .findings = json_set_array(document, "findings") };
	const struct route *route;
	const char *text;

	if (option(args, OPT_CONFIG) || config_exists())
		check_config(&exam, option(args, OPT_CONFIG));
	list_for_each(text, &args->operands)
		add_server(&exam, text);
	set_up_soft_roce(&args->options[OPT_SOFT_ROCE]);

	exam.ports = rdma_ports();
	check_modules(&exam, CLIENT);
	check_modules(&exam, SERVER);
	check_ports(&exam);
	check_server(&exam);
	list_for_each(route, &exam.routes)
		check_route(&exam, route);
	check_sessions(&exam);
	document_print(document, option(args, OPT_JSON), print_findings);
	return exam.has_problem ? FAILED : OK;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl doctor: check what RTRS depends on, from the modules to the network links. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "exam.h"
#include "mistake.h"
#include "path.h"
#include "rdma.h"
#include "setting.h"
#include "state.h"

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
		       "give it an address in the storage network");
	if (port->ethernet && mtu < FULL_ROCE_MTU)
		report(exam, WARNING, "mtu",
		       format("%s has MTU %d, so RoCE sends small packets", interface, mtu),
		       format("raise it to %d or more on both hosts and the switches between",
			      FULL_ROCE_MTU));
}

static void check_ports(struct exam *exam)
{
	struct list ports = rdma_ports();
	const struct rdma_port *port;
	const char *interface;
	bool any_active = false;

	list_for_each(port, &ports) {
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
		       "load the adapter's driver or, without one, set up Soft-RoCE with the option --soft-roce");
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
	check_export_holders(exam, export);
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
			exam_add_path(exam, &section->session, text);
}

static const char *disk_remedy(struct json_object *session, struct json_object *disk)
{
	const char *name = json_text(disk, "name"), *error = json_text(disk, "last_error") ?: "";

	if (after_prefix(error, "not resumed"))
		return format("unmount it; then unmap it, or run 'rtrsctl remap --force %s' %s",
			      name,
			      "to use it as it is now, with --take-over if another host has it");
	if (!same(json_text(session, "state"), "online"))
		return "bring a path back";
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
		       "make its device writable on the server; blockdev(8) has --setrw for that");
}

static bool is_client(struct json_object *session)
{
	return same(json_text(session, "side"), side_names[CLIENT]);
}

static void check_stuck(struct exam *exam, struct json_object *session, struct json_object *disk)
{
	const char *age = state_disk_stuck(disk);

	if (age)
		report(exam, PROBLEM, "disk",
		       format("/dev/%s (export %s, session %s) is stuck: a request has waited %s",
			      json_text(disk, "name"), json_text(disk, "export"),
			      json_text(session, "name"), age),
		       is_client(session) ?
		       "see whether 'rtrsctl status' on the server shows it as stuck too" :
		       "see whether that device is suspended, failing or limited too much");
}

static void check_path(struct exam *exam, const char *session, struct json_object *state)
{
	const char *path = without_ip_prefixes(json_text(state, "name"));
	const char *reason = json_text(state, "last_connect_error") ?:
			     json_text(state, "last_error") ?: "no reason is known";

	if (same(json_text(state, "state"), "connected"))
		report(exam, FINE, "path", format("%s of %s is connected", path, session), NULL);
	else
		report(exam, PROBLEM, "path",
		       format("%s of %s is not connected: %s", path, session, reason),
		       format("mend any fault above, then run 'rtrsctl path reconnect %s %s'",
			      shell_word(session), path));
}

static void check_client_session(struct exam *exam, struct json_object *session)
{
	struct json_object *member;

	json_for_each(member, session, "paths")
		check_path(exam, json_text(session, "name"), member);
	json_for_each(member, session, "disks") {
		check_disk(exam, session, member);
		check_disk_in_raid(exam, session, member);
	}
}

static void check_sessions(struct exam *exam, struct json_object *state)
{
	struct json_object *session, *disk;
	bool has_disks = false;

	json_for_each(session, state, "sessions") {
		has_disks |= is_client(session);
		if (is_client(session))
			check_client_session(exam, session);
		json_for_each(disk, session, "disks")
			check_stuck(exam, session, disk);
	}
	if (has_disks)
		check_lvm(exam);
}

static const struct session_spec *spec_of(struct json_object *session, struct json_object *path)
{
	struct session_spec *spec = scratch(sizeof(*spec));

	spec->name = json_text(session, "name");
	spec->port = json_text(session, "port");
	spec->identity = json_text(session, "identity");
	if (json_number(path, "tos") > 0)
		assignments_add(&spec->settings, setting_find("tos", OF_SESSION),
				json_text(path, "tos"));
	return spec;
}

/* The paths of open sessions are tried if they are down, or if the command line names them. */
static void add_session_paths(struct exam *exam, struct json_object *session,
			      const struct list *named)
{
	struct json_object *path;

	json_for_each(path, session, "paths") {
		const char *name = json_text(path, "name");

		/* A path's name lacks the interface that a link-local address needs. */
		if (strstr(name, "ip:fe80:"))
			continue;
		if (!same(json_text(path, "state"), "connected") ||
		    list_has(named, without_ip_prefixes(path_destination(name))))
			exam_add_path(exam, spec_of(session, path), name);
	}
}

static void load_client(void)
{
	const char *load[] = { "modprobe", "rnbd-client", NULL };

	if (!modules_loaded(CLIENT) && !geteuid() && !sysfs_copy())
		run_program(load, true);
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
	struct json_object *document = json_object_new_object(), *state, *session;
	struct exam exam = { .findings = json_set_array(document, "findings") };
	struct session_spec named = {};
	const char *text;

	session_parse_access(args, &named);
	list_for_each(text, &args->operands)
		parse_route(text);
	if (option(args, OPT_CONFIG) || config_exists())
		check_config(&exam, option(args, OPT_CONFIG));
	set_up_soft_roce(&args->options[OPT_SOFT_ROCE]);
	state = state_read(&(struct state_filter){ .sides = { true, true } });
	json_for_each(session, state, "sessions")
		if (is_client(session))
			add_session_paths(&exam, session, &args->operands);
	list_for_each(text, &args->operands)
		exam_add_path(&exam, &named, text);
	if (exam.targets.count)
		load_client();

	check_modules(&exam, CLIENT);
	check_modules(&exam, SERVER);
	check_ports(&exam);
	check_server(&exam);
	check_paths(&exam);
	check_sessions(&exam, state);
	json_object_put(state);
	document_print(document, option(args, OPT_JSON), print_findings);
	return exam.has_problem ? FAILED : OK;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server's half of rtrsctl apply. Changes that restrict clients are made before
 * those that admit them.
 */
#include <string.h>

#include "apply.h"
#include "closing.h"

static const struct section *server_section(const struct round *round)
{
	static const struct section defaults = { .title = "server" };

	return list_at(&round->config->sections[SECTION_SERVER], 0) ?: &defaults;
}

static const char *load_parameters(const struct section *section)
{
	struct list parameters = {};

	if (section->server.port)
		list_add(&parameters, format("port_nr=%s", section->server.port));
	if (section->server.listen.count)
		list_add(&parameters,
			 format("listen_addrs=%s", list_join(&section->server.listen, ",")));
	if (section->server.state_dir)
		list_add(&parameters, format("state_dir=%s", section->server.state_dir));
	return list_join(&parameters, " ");
}

static enum status check_parameters(const struct section *section)
{
	struct list listening = server_addresses();
	const char *port = sysfs_read(SERVER_PARAMETERS, "port_nr");
	const struct list *wanted = &section->server.listen;

	if ((section->server.port && !same(section->server.port, port)) ||
	    (wanted->count && !same_texts(wanted, &listening)))
		return fail(IN_USE,
			    "the server listens elsewhere; 'systemctl restart rtrs-server' moves it");
	if (section->server.state_dir &&
	    !same(section->server.state_dir, sysfs_read(SERVER_PARAMETERS, "state_dir")))
		return fail(IN_USE,
			    "the server has another state_dir; 'systemctl restart rtrs-server' changes it");
	return OK;
}

/* Loads the server's modules, or checks that those already loaded suit the file. */
static enum status load_server(struct round *round, const struct section *section)
{
	enum status status;

	if (!modules_loaded(SERVER)) {
		if (!announce(round, CHANGE("start_server"), "start the server"))
			return OK;
		return modules_load_ours(SERVER, load_parameters(section), "exports");
	}
	status = modules_need_ours(SERVER, "exports");
	if (status)
		return status;
	return check_parameters(section);
}

static enum status start_server(struct round *round, const struct section *section)
{
	enum status status;

	error_context = section->where;
	status = load_server(round, section);
	if (!status && server_is_open() &&
	    announce(round, CHANGE("require_exports"), "require exports"))
		status = sysfs_set(SERVER_CTL, "exports_required", "1");
	if (!status)
		status = apply_settings(round, section, &section->server.settings, OF_SERVER,
					transport_parameters(SERVER));
	error_context = NULL;
	return status;
}

/* Makes an edit that has been announced, and names the mappings that it closes. */
static enum status write_export(struct round *round, const struct export_spec *edit,
				const char *control)
{
	struct list closings = closings_foresee(round_uses(round), edit);
	enum status status = round->dry_run ? OK : export_write(edit, control);

	if (!status)
		closings_report(&closings, round->dry_run);
	return status;
}

static const char *describe(const struct export_spec *export)
{
	return format("%s: %s, %s, for %s%s%s", export->name, export->device, export->access,
		      list_join(&export->allow, " "),
		      same(export->id, "none") ? "" : format(", id %s", export->id),
		      same(export->allow_take_over, "0") ? ", no take-over" : "");
}

static enum status add_export(struct round *round, const struct export_spec *wanted)
{
	const char *limits = "";

	if (limits_any(io_limits, wanted->limits))
		limits = format(", %s", limits_describe(io_limits, wanted->limits));
	announce(round, CHANGE("add_export", wanted->name), "add export %s%s", describe(wanted),
		 limits);
	return write_export(round, wanted, "add_export");
}

static enum status check_unused(struct round *round, const char *name)
{
	return round->force ? OK : export_check_unused(round_uses(round), name);
}

static enum status change_export(struct round *round, const struct export_spec *wanted,
				 const struct export_spec *actual)
{
	struct export_spec terms = *wanted;

	if (same(actual->device, wanted->device) && same(actual->access, wanted->access) &&
	    same(actual->id, wanted->id) && same_texts(&actual->allow, &wanted->allow) &&
	    same(actual->allow_take_over, wanted->allow_take_over))
		return OK;
	if (!same(actual->device, wanted->device) && check_unused(round, wanted->name))
		return IN_USE;
	/*
	 * A new device needs the limits before a client can open it. Any other change
	 * leaves them out, so that a failure to set them keeps no client's access alive.
	 */
	if (same(actual->device, wanted->device))
		memset(terms.limits, 0, sizeof(terms.limits));
	announce(round, CHANGE("change_export", wanted->name), "change export %s",
		 describe(wanted));
	return write_export(round, &terms, "change_export");
}

static enum status limit_export(struct round *round, const struct export_spec *wanted,
				const struct export_spec *actual)
{
	struct export_spec change = { wanted->name };

	if (limits_same(io_limits, actual->limits, wanted->limits)) {
		if (throttle_in_force(wanted->name) ||
		    !announce(round, CHANGE("limit_export", wanted->name),
			      "put the limits of export %s back in force", wanted->name))
			return OK;
		return throttle_refresh(wanted->name);
	}
	memcpy(change.limits, wanted->limits, sizeof(change.limits));
	announce(round, CHANGE("limit_export", wanted->name), "give export %s %s", wanted->name,
		 limits_describe(io_limits, wanted->limits));
	return write_export(round, &change, "change_export");
}

static enum status apply_export(struct round *round, const struct section *section)
{
	const struct export_spec *wanted = &section->export, *actual = export_find(wanted->name);
	enum status status;

	if (!actual)
		return add_export(round, wanted);
	status = limit_export(round, wanted, actual);
	note_status(&status, change_export(round, wanted, actual));
	return status;
}

static enum status remove_export(struct round *round, const char *name)
{
	struct list closings = closings_of_removal(round_uses(round), name);
	enum status status = check_unused(round, name);

	if (!status && announce(round, CHANGE("remove_export", name), "remove export %s", name))
		status = export_remove(name);
	if (!status)
		closings_report(&closings, round->dry_run);
	return status;
}

static void prune_exports(struct round *round)
{
	struct list exports = exports_all();
	const struct export_spec *export;

	list_for_each(export, &exports)
		if (!config_find(round->config, SECTION_EXPORT, export->name) &&
		    !config_keeps(round->config, KEPT_EXPORTS, export->name))
			note_status(&round->status, remove_export(round, export->name));
}

void apply_server(struct round *round)
{
	const struct list *sections = round->config->sections;
	struct list warnings = config_warnings(round->config), busy_keys = {};
	enum status status = OK;
	const char *text;

	list_for_each(text, &warnings)
		warning("%s", text);
	if (sections[SECTION_SERVER].count || sections[SECTION_EXPORT].count ||
	    sections[SECTION_IDENTITY].count)
		status = start_server(round, server_section(round));
	note_status(&round->status, status);
	if (status)
		return;
	apply_sections(round, SECTION_IDENTITY, apply_identity);
	if (prunes(round)) {
		busy_keys = prune_idle_keys(round);
		prune_exports(round);
	}
	apply_sections(round, SECTION_EXPORT, apply_export);
	if (prunes(round))
		prune_identities(round, &busy_keys);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl apply: the command, and what the client's and the server's halves share. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "apply.h"
#include "command.h"
#include "disk.h"
#include "key.h"
#include "rdma.h"

#define RETRY_MAX_S	10

/* Prints what is about to change. Returns whether to make the change: false in a dry run. */
bool announce(struct round *round, const struct change *change, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	result_say(change, "%s", vformat(fmt, args));
	va_end(args);
	round->changes++;
	return !round->dry_run;
}

/* Calls @apply for each section of one type. A section that fails does not stop the others. */
enum status apply_sections(struct round *round, enum section_type type,
			   enum status (*apply)(struct round *round, const struct section *section))
{
	const struct section *section;
	enum status first = OK;

	list_for_each(section, &round->config->sections[type]) {
		enum status status;

		if (round->only && !json_has(round->only, section->title))
			continue;
		error_context = section->where;
		status = apply(round, section);
		if (status)
			json_set_flag(round->failed, section->title, true);
		note_status(&first, status);
	}
	error_context = NULL;
	note_status(&round->status, first);
	return first;
}

static struct change change_of_setting(const struct section *section)
{
	const char *session = section->disk.session;

	if (section->type == SECTION_DISK)
		return (struct change){ "set", disk_find(session, section->disk.spec.export),
					session };
	return (struct change){ "set", NULL,
				section->type == SECTION_SESSION ? section->name : NULL };
}

/*
 * Writes a section's settings to the sysfs directory @dir, which is NULL if a dry run
 * has not created it. A setting that a session or a disk leaves out returns to its
 * default. One of the server's stays as it is, since it is a module parameter that
 * modprobe.d may have set.
 */
enum status apply_settings(struct round *round, const struct section *section,
			   const struct list *assignments, enum scope scope, const char *dir)
{
	const struct change change = change_of_setting(section);
	struct list settings = settings_of(scope);
	const struct setting *setting;
	enum status status = OK;

	list_for_each(setting, &settings) {
		const char *actual = dir ? setting_read(setting, dir) : NULL;
		const char *value = assigned_value(assignments, setting);

		if (!value && actual && scope != OF_SERVER)
			value = setting_initial(setting);
		if (value && !same(value, actual) &&
		    announce(round, &change, "set %s=%s in %s", setting->name, value,
			     section->title))
			note_status(&status, setting_write(setting, dir, value));
	}
	return status;
}

/* A secret cannot be read back to compare it, so a loaded key is replaced without a message. */
enum status apply_key(struct round *round, enum side side, const char *name, const char *secret)
{
	if (!index_first(&round->keys[side], name) && !key_is_loaded(side, name))
		announce(round, CHANGE("add_key", name), "load the %s's key %s", side_names[side],
			 name);
	return round->dry_run ? OK : key_load(side, name, secret);
}

void remove_key(struct round *round, enum side side, const char *name)
{
	if (announce(round, CHANGE("remove_key", name), "remove the %s's key %s", side_names[side],
		     name))
		note_status(&round->status, key_unload(side, name));
}

/* The server's mappings are read once for all exports, as a large server has thousands. */
const struct index *round_uses(struct round *round)
{
	if (!round->uses_known)
		round->uses = export_uses_by_name();
	round->uses_known = true;
	return &round->uses;
}

static enum status apply_soft_roce(struct round *round, const struct section *section)
{
	enum status status = OK;
	const char *interface;

	list_for_each(interface, &section->interfaces)
		if (soft_roce_needed(interface) &&
		    announce(round, CHANGE("add_soft_roce", interface), "set up Soft-RoCE on %s",
			     interface))
			note_status(&status, soft_roce_add(interface));
	return status;
}

static void run_round(struct round *round, const struct args *args)
{
	round->config = config_read(option(args, OPT_CONFIG), true);
	if (!round->dry_run)
		need_root();
	json_object_put(round->only);
	round->only = round->failed;
	round->failed = json_object_new_object();
	round->status = OK;
	round->uses_known = false;
	for (enum side side = CLIENT; side <= SERVER; side++) {
		struct list names = wants_side(args, side) ? key_names(side) : (struct list){};

		round->keys[side] = index_of_texts(&names);
	}

	apply_sections(round, SECTION_SOFT_ROCE, apply_soft_roce);
	if (wants_side(args, SERVER))
		apply_server(round);
	if (wants_side(args, CLIENT))
		apply_client(round);
}

enum status cmd_apply(const struct args *args)
{
	struct round round = {
		.dry_run = option(args, OPT_DRY_RUN),
		.force = option(args, OPT_FORCE),
	};
	bool retry = option(args, OPT_RETRY) && !round.dry_run;

	run_round(&round, args);
	for (int pause = 1; retry && json_object_object_length(round.failed);
	     pause += pause < RETRY_MAX_S) {
		result_end(round.status);
		result_begin(option(args, OPT_JSON), false);
		scratch_release();
		sleep_seconds(pause);
		run_round(&round, args);
	}
	if (!round.changes && !round.status && !result_is_json())
		puts("Nothing to change.");
	json_object_put(round.only);
	json_object_put(round.failed);
	return round.status;
}

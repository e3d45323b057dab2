// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The client's half of rtrsctl apply. It never unmaps a disk that is in use, and never
 * removes a session's last connected path.
 */
#include <stdlib.h>

#include "apply.h"
#include "disk.h"
#include "key.h"
#include "path.h"
#include "state.h"

static struct list disks_in(const struct round *round, const char *session)
{
	return index_all(&round->config->disks_by_session, session);
}

static const struct section *section_of_disk(const struct round *round, const char *disk)
{
	const char *export = sysfs_read(disk_dir(disk), "mapping_path");
	struct list disks = disks_in(round, sysfs_read(disk_dir(disk), "session"));
	const struct section *section;

	list_for_each(section, &disks)
		if (same(section->disk.spec.export, export))
			return section;
	return NULL;
}

static bool is_kept(const struct round *round, const char *disk)
{
	const char *export = disk_export(disk);

	return config_keeps(round->config, KEPT_DISKS, export) ||
	       config_keeps(round->config, KEPT_DISKS, format("%s@%s", export, disk_session(disk)));
}

static bool same_polling(const char *wanted, const char *actual)
{
	return same(wanted, "-1") ? !same(actual, "0") : same(wanted ?: "0", actual);
}

/* A migration's destination becomes "rw" by itself when the source has gone. */
static bool same_access(const char *wanted, const char *dir)
{
	return same(wanted, sysfs_read(dir, "access_mode")) ||
	       same(wanted, sysfs_read(dir, "requested_access_mode"));
}

/* Returns why a mapped disk has to go, perhaps to be mapped anew, or NULL if it can stay. */
static const char *reason_to_unmap(const struct round *round, const char *disk)
{
	const struct section *section = section_of_disk(round, disk);
	const char *dir = disk_dir(disk), *mismatch;

	if (!section)
		return is_kept(round, disk) ? NULL : "it is not in the file";
	if (!same_access(section->disk.spec.access, dir))
		return "its access changes";
	if (!same_polling(section->disk.spec.poll_queues, sysfs_read(dir, "nr_poll_queues")))
		return "its poll queues change";
	section = config_find(round->config, SECTION_SESSION, section->disk.session);
	mismatch = session_mismatch(&section->session);
	return mismatch ? format("its session has %s", mismatch) : NULL;
}

/* Unmaps the disks that do not suit the file. Returns those that a dry run left mapped. */
static struct list prune_disks(struct round *round)
{
	struct list disks = disks_all(), gone = {};
	const char *disk;

	list_for_each(disk, &disks) {
		const char *reason = reason_to_unmap(round, disk);

		if (!reason)
			continue;
		if (disk_is_open_exclusively(disk))
			note_status(&round->status,
				    fail(IN_USE, "/dev/%s is in use and stays mapped, though %s",
					 disk, reason));
		else if (announce(round, CHANGE("unmap", disk, disk_session(disk)),
				  "unmap /dev/%s (%s@%s), as %s", disk, disk_export(disk),
				  disk_session(disk), reason))
			note_status(&round->status, disk_unmap(disk, false));
		else
			list_add(&gone, disk);
	}
	return gone;
}

static bool is_wanted(const struct list *routes, const char *path)
{
	const struct route *route;

	list_for_each(route, routes)
		if (route_matches(route, path))
			return true;
	return false;
}

static enum status prune_paths(struct round *round, const char *session, const struct list *routes)
{
	struct list paths = paths_of(CLIENT, session);
	enum status status = OK;
	const char *path;

	list_for_each(path, &paths) {
		const char *shown = without_ip_prefixes(path);

		if (is_wanted(routes, path))
			continue;
		if (!round->dry_run && path_is_last(CLIENT, session, path))
			status = fail(IN_USE, "%s stays, as it is the last connected path", shown);
		else if (announce(round, CHANGE("remove_path", path, session),
				  "remove path %s from session %s", shown, session))
			note_status(&status, sysfs_set(path_dir(CLIENT, session, path),
						       "remove_path", "1"));
	}
	return status;
}

static enum status add_paths(struct round *round, const char *session, const struct list *routes)
{
	const struct route *route;
	enum status status = OK;

	list_for_each(route, routes)
		if (!path_find(session, route) &&
		    announce(round, CHANGE("add_path", route_text(route), session),
			     "add path %s to session %s", without_ip_prefixes(route_text(route)),
			     session))
			note_status(&status, path_add(session, route));
	return status;
}

/*
 * Brings an open session's paths and settings into line with the file. No path is
 * removed unless @all_resolved, as it may belong to a host name that cannot be looked
 * up just now.
 */
static enum status update_session(struct round *round, const struct section *section,
				  const struct list *routes, bool all_resolved)
{
	enum status status = add_paths(round, section->name, routes);

	if (all_resolved && prunes(round))
		note_status(&status, prune_paths(round, section->name, routes));
	note_status(&status, apply_settings(round, section, &section->session.settings, OF_SESSION,
					    session_dir(CLIENT, section->name)));
	return status;
}

static enum status apply_disk(struct round *round, const struct section *section,
			      const struct session_spec *session, const struct list *routes)
{
	const struct disk_spec *spec = &section->disk.spec;
	const char *disk = disk_find(session->name, spec->export);

	error_context = section->where;
	if (disk && !list_has(&round->unmapped, disk))
		return apply_settings(round, section, &spec->settings, OF_DISK, disk_dir(disk));
	if (!round->dry_run && session_mismatch(session))
		return fail(IN_USE, "%s is not mapped, as session %s is open and has %s",
			    spec->export, session->name, session_mismatch(session));
	if (announce(round, CHANGE("map", spec->export, session->name),
		     "map %s (%s) in session %s", spec->export, spec->access, session->name))
		return map_disk(session, spec, routes);
	return apply_settings(round, section, &spec->settings, OF_DISK, NULL);
}

static enum status prepare_client(struct round *round, struct session_spec *session)
{
	enum status status = round->dry_run ? OK : modules_load(CLIENT, NULL);

	session->allow_partial &= modules_are_ours(CLIENT);
	if (!status && session->connections)
		status = modules_need_ours(CLIENT, "choice of connections");
	if (status || !session->secret)
		return status;
	return apply_key(round, CLIENT, key_name(session->identity, false), session->secret);
}

/* The kernel opens a session with its first disk, and ends it with its last. */
static enum status apply_session(struct round *round, const struct section *section)
{
	struct list disks = disks_in(round, section->name), routes = {};
	struct session_spec session = section->session;
	const struct section *disk;
	enum status status;

	if (!disks.count)
		return OK;
	status = prepare_client(round, &session);
	if (status)
		return status;
	status = session_resolve(&session, &routes);
	if (session_exists(CLIENT, session.name))
		note_status(&status, update_session(round, section, &routes, !status));
	else if (!routes.count || (status && !session.allow_partial))
		return status;
	else if (!announce(round, CHANGE("open_session", NULL, session.name),
			   "open session %s to %s", session.name,
			   routes_describe(&routes, session.port)))
		apply_settings(round, section, &session.settings, OF_SESSION, NULL);

	list_for_each(disk, &disks) {
		enum status result = apply_disk(round, disk, &session, &routes);

		note_status(&status, result);
		/* The remaining disks would each wait in vain for the same server. */
		if (result == UNREACHABLE)
			break;
	}
	return status;
}

/*
 * Removes the client's keys that the file does not name. An open session keeps its
 * key, which it needs to reconnect.
 */
static void prune_client_keys(struct round *round)
{
	struct list wanted = keys_in_use(), loaded = key_names(CLIENT);
	const struct section *section;
	struct index kept;
	const char *key;

	list_for_each(section, &round->config->sections[SECTION_SESSION])
		if (section->session.secret)
			list_add(&wanted, key_name(section->session.identity, false));
	kept = index_of_texts(&wanted);
	list_for_each(key, &loaded)
		if (!index_first(&kept, key) &&
		    !config_keeps(round->config, KEPT_IDENTITIES, key_identity(key)))
			remove_key(round, CLIENT, key);
}

void apply_client(struct round *round)
{
	if (prunes(round)) {
		round->unmapped = prune_disks(round);
		prune_client_keys(round);
	}
	apply_sections(round, SECTION_SESSION, apply_session);
	round->unmapped = (struct list){};
}

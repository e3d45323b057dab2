// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads sessions, paths and disks from sysfs into one JSON document. A member is null
 * if the loaded modules lack its file, as mainline's often do.
 */
#include <stdlib.h>
#include <string.h>

#include "disk.h"
#include "export.h"
#include "identity.h"
#include "setting.h"
#include "state.h"

/* Reads a file of several numbers into the members @keys, which are separated by spaces. */
static void read_numbers(struct json_object *object, const char *dir, const char *file,
			 const char *keys)
{
	struct list values = split(sysfs_read(dir, file), " "), names = split(keys, " ");
	const char *name;

	list_for_each(name, &names)
		json_set_number(object, name, list_at(&values, name_i));
}

/* Copies @files, whose names are separated by spaces, to members of the same names. */
static void copy_files(struct json_object *object, const char *dir, const char *files,
		       void (*set)(struct json_object *object, const char *key, const char *text))
{
	struct list names = split(files, " ");
	const char *name;

	list_for_each(name, &names)
		set(object, name, sysfs_read(dir, name));
}

static void read_histogram(struct json_object *path, const char *stats)
{
	struct list counts = split(sysfs_read(stats, "latency_histogram"), " ");
	struct json_object *buckets = counts.count ? json_object_new_array() : NULL;
	long long total = 0;
	const char *count;

	list_for_each(count, &counts) {
		json_object_array_add(buckets, json_object_new_int64(atoll(count)));
		total += atoll(count);
	}
	json_object_object_add(path, "latency_histogram", buckets);
	json_set_number(path, "latency_count", buckets ? format("%lld", total) : NULL);
}

static void read_statistics(struct json_object *path, const char *stats)
{
	read_numbers(path, stats, "rdma", "reads read_bytes writes write_bytes inflight failovers");
	if (sysfs_has(stats, "inflight"))
		read_numbers(path, stats, "inflight", "inflight");
	read_numbers(path, stats, "reconnects", "reconnects failed_reconnects");
	copy_files(path, stats, "resolving_ms connecting_ms connected_ms longest_outage_ms",
		   json_set_number);
	copy_files(path, stats, "cm_events heartbeats fences failed_completions latency_sum_ns",
		   json_set_number);
	copy_files(path, stats, "replaced_connections losses", json_set_number);
	read_histogram(path, stats);
}

static void read_path(struct json_object *path, const char *dir, const char *name)
{
	struct list features = split(sysfs_read(dir, "features"), " ");

	json_set_text(path, "name", name);
	json_set_text(path, "state", path_state(dir));
	copy_files(path, dir, "src_addr dst_addr hca_name last_error last_connect_error",
		   json_set_text);
	copy_files(path, dir, "hca_port tos", json_set_number);
	json_set_texts(path, "features", &features);
	read_numbers(path, dir, "io_latency", "io_latency_ns");
	read_numbers(path, dir, "cur_latency", "heartbeat_latency_ns");
	read_statistics(path, format("%s/stats", dir));
}

/* Mainline's server has no file for a path's state, as it lists only connected paths. */
const char *path_state(const char *dir)
{
	return sysfs_read(dir, "detailed_state") ?: sysfs_read(dir, "state") ?: "connected";
}

static struct json_object *add_disk(struct json_object *session, const char *name, const char *dir)
{
	struct json_object *disk = json_append_object(json_object_object_get(session, "disks"));

	json_set_text(disk, "name", name);
	json_set_text(disk, "export", sysfs_read(dir, "mapping_path"));
	json_set_text(disk, "state", sysfs_read(dir, "state") ?: "open");
	copy_files(disk, dir, "access_mode io_state last_error", json_set_text);
	json_set_number(disk, "size_bytes", format("%lld", disk_size(name)));
	json_set_flag(disk, "read_only",
		      same(sysfs_read("class/block", format("%s/ro", name)), "1"));
	return disk;
}

/* Adds each mapped disk to its session in @sessions, which has the sessions by name. */
static void read_client_disks(struct json_object *sessions)
{
	struct list disks = disks_all();
	const char *name;

	list_for_each(name, &disks) {
		const char *dir = disk_dir(name), *owner = sysfs_read(dir, "session");
		struct json_object *session = json_object_object_get(sessions, owner ?: "");

		if (session)
			copy_files(add_disk(session, name, dir), dir,
				   "nr_poll_queues hold_time io_timeout", json_set_number);
	}
}

static void read_server_disks(struct json_object *sessions)
{
	struct list uses = export_uses();
	const struct export_use *use;

	list_for_each(use, &uses)
		if (json_has(sessions, use->session))
			add_disk(json_object_object_get(sessions, use->session), use->device,
				 use->dir);
}

static void read_session(struct json_object *session, enum side side, const char *name)
{
	const char *dir = session_dir(side, name), *path_name;
	struct list path_names = sysfs_list(dir, "paths");
	struct json_object *paths = json_object_new_array();
	bool online = false;

	list_for_each(path_name, &path_names) {
		struct json_object *path = json_append_object(paths);

		read_path(path, path_dir(side, name, path_name), path_name);
		online |= same(json_text(path, "state"), "connected");
	}
	json_set_text(session, "name", name);
	json_set_text(session, "side", side_names[side]);
	json_set_text(session, "state",
		      sysfs_read(dir, "state") ?: online ? "online" : "offline");
	json_set_text(session, "mpath_policy",
		      setting_read(setting_find("mpath_policy", OF_SESSION), dir));
	copy_files(session, dir, "identity last_error", json_set_text);
	copy_files(session, dir, "port queue_depth max_io_size nr_io_cons", json_set_number);
	read_numbers(session, dir, "memory", "memory_bytes");
	json_object_object_add(session, "paths", paths);
	json_set_array(session, "disks");
}

static void read_side(struct json_object *sessions, enum side side, const char *only)
{
	struct json_object *by_name = json_object_new_object();
	struct list names = sysfs_list(session_dir(side, ""), "");
	const char *name;

	list_for_each(name, &names) {
		struct json_object *session;

		if (only && !same(name, only))
			continue;
		session = json_append_object(sessions);
		read_session(session, side, name);
		json_object_object_add(by_name, name, json_object_get(session));
	}
	if (side == CLIENT)
		read_client_disks(by_name);
	else
		read_server_disks(by_name);
	json_object_put(by_name);
}

/* With a session in the filter, only that session's identity is of interest. */
static void read_identities(struct json_object *identities, const char *session)
{
	if (session)
		identities_to_json(identities,
				   sysfs_read(session_dir(SERVER, session), "identity") ?: "");
	else
		identities_to_json(identities, NULL);
}

struct json_object *state_read(const struct state_filter *filter)
{
	struct json_object *state = json_object_new_object();
	struct json_object *sessions = json_set_array(state, "sessions");
	struct json_object *identities = json_set_array(state, "identities");

	for (enum side side = CLIENT; side <= SERVER; side++)
		if (filter->sides[side])
			read_side(sessions, side, filter->session);
	if (filter->sides[SERVER])
		read_identities(identities, filter->session);
	return state;
}

/* Reads as state_read() does, but ends the program if the filter names a missing session. */
struct json_object *state_read_existing(const struct state_filter *filter)
{
	bool found = !filter->session;

	for (enum side side = CLIENT; side <= SERVER && !found; side++)
		found = filter->sides[side] && session_exists(side, filter->session);
	if (!found)
		die(NOT_FOUND, "no session named %s", filter->session);
	return state_read(filter);
}

struct state_filter state_filter_from(const struct args *args)
{
	const char *session = option(args, OPT_SESSION);

	if (session && operand(args, 0) && !same(session, operand(args, 0)))
		die(BAD_INPUT, "name one session, not both %s and %s", session, operand(args, 0));
	return (struct state_filter){
		.sides = { wants_side(args, CLIENT), wants_side(args, SERVER) },
		.session = session ?: operand(args, 0),
	};
}

/* Finds @session, which is from another reading, in @state. Returns NULL if it is not there. */
struct json_object *state_same_session(struct json_object *state, struct json_object *session)
{
	struct json_object *other;

	json_for_each(other, state, "sessions")
		if (same(json_text(other, "name"), json_text(session, "name")) &&
		    same(json_text(other, "side"), json_text(session, "side")))
			return other;
	return NULL;
}

/* Is @disk mapped for writing, and read-only all the same? */
bool state_disk_write_protected(struct json_object *disk)
{
	return json_number(disk, "read_only") && !same(json_text(disk, "access_mode"), "ro");
}

bool session_exists(enum side side, const char *name)
{
	return *name && !strchr(name, '/') && sysfs_has(session_dir(side, name), "paths");
}

const char *state_session_operand(enum side side, const char *name)
{
	if (!session_exists(side, name))
		die(NOT_FOUND, "the %s has no session named %s", side_names[side], name);
	return name;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads sessions, paths and disks from sysfs into one JSON document. A member is null
 * if the loaded modules lack its file, as mainline's often do.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "disk.h"
#include "export.h"
#include "identity.h"
#include "setting.h"
#include "state.h"

#define NS_PER_MS	1000000
#define SECTOR_SIZE	512
/* No disk that works takes this long for a request. */
#define STUCK_MS	10000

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

/* Copies the text of a failure, and beside it when that happened. */
static void read_error(struct json_object *object, const char *dir, const char *file)
{
	const char *key = format("%s_time", file), *time = sysfs_read(dir, key);

	json_set_text(object, file, sysfs_read(dir, file));
	json_set_number(object, key, same(time, "0") ? NULL : time);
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
	copy_files(path, dir, "src_addr dst_addr hca_name key_fingerprint", json_set_text);
	read_error(path, dir, "last_error");
	read_error(path, dir, "last_connect_error");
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
	copy_files(disk, dir, "access_mode io_state", json_set_text);
	read_error(disk, dir, "last_error");
	json_set_number(disk, "size_bytes", format("%lld", disk_size(name)));
	json_set_flag(disk, "read_only",
		      same(sysfs_read("class/block", format("%s/ro", name)), "1"));
	return disk;
}

/* Multiplies a number that was read in another unit. */
static void scale(struct json_object *object, const char *key, int64_t factor)
{
	if (json_has(object, key))
		json_object_set_int64(json_object_object_get(object, key),
				      json_number(object, key) * factor);
}

/* Both sides count a disk's time in milliseconds, and over its reads and writes. */
static void finish_latency(struct json_object *disk)
{
	int64_t count = json_number(disk, "reads") + json_number(disk, "writes");

	scale(disk, "latency_sum_ns", NS_PER_MS);
	json_set_number(disk, "latency_count",
			json_has(disk, "reads") ? format("%" PRId64, count) : NULL);
}

/* The fields are those of the kernel's Documentation/block/stat.rst. */
static void read_client_load(struct json_object *disk, const char *name)
{
	enum { READS, READ_SECTORS = 2, READ_MS, WRITES, WRITE_SECTORS = 6, WRITE_MS, INFLIGHT };
	struct list stat = split(sysfs_read("block", format("%s/stat", name)), " ");
	const char *ms = NULL;

	/* Each time has 32 bits. If their sum wraps in the same way, it looks like a reset. */
	if (stat.count > INFLIGHT)
		ms = format("%" PRIu32,
			    (uint32_t)(atoll(stat.items[READ_MS]) + atoll(stat.items[WRITE_MS])));
	json_set_number(disk, "reads", list_at(&stat, READS));
	json_set_number(disk, "read_bytes", list_at(&stat, READ_SECTORS));
	json_set_number(disk, "writes", list_at(&stat, WRITES));
	json_set_number(disk, "write_bytes", list_at(&stat, WRITE_SECTORS));
	json_set_number(disk, "latency_sum_ns", ms);
	json_set_number(disk, "inflight", list_at(&stat, INFLIGHT));
	scale(disk, "read_bytes", SECTOR_SIZE);
	scale(disk, "write_bytes", SECTOR_SIZE);
	copy_files(disk, disk_dir(name), "errors oldest_request_ms", json_set_number);
	finish_latency(disk);
}

static void read_client_disk(struct json_object *session, const char *name)
{
	struct json_object *disk = add_disk(session, name, disk_dir(name));

	copy_files(disk, disk_dir(name), "nr_poll_queues hold_time io_timeout", json_set_number);
	read_client_load(disk, name);
}

static void read_server_disk(struct json_object *session, const struct export_use *use)
{
	struct json_object *disk = add_disk(session, use->device, use->dir);

	read_numbers(disk, use->dir, "stat",
		     "reads read_bytes writes write_bytes latency_sum_ns errors inflight oldest_request_ms");
	finish_latency(disk);
}

/* Adds each mapped disk to its session in @sessions, which has the sessions by name. */
static void read_client_disks(struct json_object *sessions)
{
	struct list disks = disks_all();
	const char *name;

	list_for_each(name, &disks) {
		const char *owner = sysfs_read(disk_dir(name), "session") ?: "";

		if (json_has(sessions, owner))
			read_client_disk(json_object_object_get(sessions, owner), name);
	}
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
	json_set_text(session, "identity", sysfs_read(dir, "identity"));
	read_error(session, dir, "last_error");
	copy_files(session, dir, "port queue_depth max_io_size nr_io_cons", json_set_number);
	read_numbers(session, dir, "memory", "memory_bytes");
	json_object_object_add(session, "paths", paths);
	json_set_array(session, "disks");
}

/* A mapping outlasts its session for as long as a request of it is stuck in the disk. */
static void read_server_disks(struct json_object *sessions, struct json_object *by_name,
			      const char *only)
{
	struct list uses = export_uses();
	const struct export_use *use;
	struct json_object *session;

	list_for_each(use, &uses) {
		if (only && !same(use->session, only))
			continue;
		if (!json_has(by_name, use->session)) {
			session = json_append_object(sessions);
			read_session(session, SERVER, use->session);
			json_object_object_add(by_name, use->session, json_object_get(session));
		}
		read_server_disk(json_object_object_get(by_name, use->session), use);
	}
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
		read_server_disks(sessions, by_name, only);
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

static struct json_object *read_refusals(void)
{
	struct json_object *server = json_object_new_object();

	copy_files(server, SERVER_TRANSPORT, "refused_paths failed_authentications",
		   json_set_number);
	copy_files(server, SERVER_CTL, "refused_opens", json_set_number);
	return server;
}

struct json_object *state_read(const struct state_filter *filter)
{
	struct json_object *state = json_object_new_object();
	struct json_object *sessions = json_set_array(state, "sessions");
	struct json_object *identities = json_set_array(state, "identities");
	bool serves = filter->sides[SERVER] && !filter->session && modules_loaded(SERVER);

	for (enum side side = CLIENT; side <= SERVER; side++)
		if (filter->sides[side])
			read_side(sessions, side, filter->session);
	if (filter->sides[SERVER])
		read_identities(identities, filter->session);
	json_object_object_add(state, "server", serves ? read_refusals() : NULL);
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

/* Returns for how long the oldest request of @disk has waited, if that is too long, or NULL. */
const char *state_disk_stuck(struct json_object *disk)
{
	int64_t ms = json_number(disk, "oldest_request_ms");

	return ms < STUCK_MS ? NULL : format("%" PRId64 " s", ms / 1000);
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

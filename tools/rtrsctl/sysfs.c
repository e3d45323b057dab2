// SPDX-License-Identifier: GPL-2.0-or-later
/* Access to sysfs and to the modules behind it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sysfs.h"

/* A sysfs file holds at most a page, and this is the largest page size in common use. */
#define SYSFS_FILE_MAX	65536

const char * const side_names[] = { [CLIENT] = "client", [SERVER] = "server" };

/* Returns the folder that stands in for /sys, or NULL. With one, the kernel is left alone. */
const char *sysfs_copy(void)
{
	return getenv("RTRSCTL_SYSFS");
}

const char *sysfs_path(const char *dir, const char *file)
{
	return format("%s/%s/%s", sysfs_copy() ?: "/sys", dir, file);
}

/* Returns the path of a file outside sysfs. A copy of sysfs has such files beside it. */
const char *host_path(const char *path)
{
	return sysfs_copy() ? format("%s/..%s", sysfs_copy(), path) : path;
}

bool sysfs_has(const char *dir, const char *file)
{
	return !access(sysfs_path(dir, file), F_OK);
}

/*
 * Returns a file's text without its last newline. Returns NULL if it cannot be read,
 * as when mainline's modules lack it or its object has just gone.
 */
const char *sysfs_read(const char *dir, const char *file)
{
	static char buffer[SYSFS_FILE_MAX];
	int fd = open(sysfs_path(dir, file), O_RDONLY | O_CLOEXEC);
	ssize_t len;

	if (fd < 0)
		return NULL;
	len = read(fd, buffer, sizeof(buffer));
	close(fd);
	if (len < 0)
		return NULL;
	if (len && buffer[len - 1] == '\n')
		len--;
	return format("%.*s", (int)len, buffer);
}

/* Returns the last part of a symbolic link's target, or NULL. */
const char *sysfs_link_name(const char *dir, const char *file)
{
	char target[PATH_MAX] = "";

	if (readlink(sysfs_path(dir, file), target, sizeof(target) - 1) < 0)
		return NULL;
	return format("%s", basename(target));
}

/* Returns the sorted names in a directory, or none if it does not exist. */
struct list sysfs_list(const char *dir, const char *subdir)
{
	struct dirent **entries = NULL;
	struct list names = {};
	int count;

	count = scandir(sysfs_path(dir, subdir), &entries, NULL, versionsort);
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (!same(name, ".") && !same(name, ".."))
			list_add(&names, format("%s", name));
		free(entries[i]);
	}
	free(entries);
	return names;
}

/* Adds NAME=VALUE to the words that are to be written to a file, unless @value is NULL. */
void option_add(struct list *options, const char *name, const char *value)
{
	if (value)
		list_add(options, format("%s=%s", name, value));
}

static int write_file(const char *dir, const char *file, const char *value, bool must_exist)
{
	const char *path = sysfs_path(dir, file), *line = format("%s\n", value);
	int fd, error = 0;

	need_root();
	/* Sysfs would pass on only the first page, and the module would act on that. */
	if ((long)strlen(line) >= sysconf(_SC_PAGESIZE))
		return E2BIG;
	fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
	if (fd < 0 && must_exist)
		die(FAILED, "cannot open %s: %s", path, strerror(errno));
	if (fd < 0)
		return errno;
	if (write(fd, line, strlen(line)) < 0)
		error = errno;
	close(fd);
	return error;
}

/* Returns 0 or the kernel's errno, for the caller to explain. */
int sysfs_write(const char *dir, const char *file, const char *value)
{
	return write_file(dir, file, value, true);
}

/* This is for an object that may have just gone. */
void sysfs_try_write(const char *dir, const char *file, const char *value)
{
	write_file(dir, file, value, false);
}

/* Writes a file and reports a failure, for files whose errors strerror() explains well enough. */
enum status sysfs_set(const char *dir, const char *file, const char *value)
{
	int error = sysfs_write(dir, file, value);

	if (error)
		return fail(FAILED, "cannot write %s to %s: %s", value, sysfs_path(dir, file),
			    strerror(error));
	return OK;
}

/* Returns @name as it appears in a sysfs directory, with '!' for each '/'. */
const char *sysfs_name(const char *name)
{
	char *copy = format("%s", name), *slash;

	while ((slash = strchr(copy, '/')))
		*slash = '!';
	return copy;
}

const char *session_dir(enum side side, const char *session)
{
	return format("%s/%s", side == CLIENT ? CLIENT_SESSIONS : SERVER_SESSIONS, session);
}

/* Returns "" for a session that does not authenticate, or that has gone. */
const char *session_identity(enum side side, const char *session)
{
	return sysfs_read(session_dir(side, session), "identity") ?: "";
}

struct list sessions_of(enum side side, const char *identity)
{
	struct list all = sysfs_list(session_dir(side, ""), ""), sessions = {};
	const char *session;

	list_for_each(session, &all)
		if (same(session_identity(side, session), identity))
			list_add(&sessions, session);
	return sessions;
}

const char *path_dir(enum side side, const char *session, const char *path)
{
	return format("%s/paths/%s", session_dir(side, session), path);
}

const char *disk_dir(const char *disk)
{
	return format("block/%s/rnbd", disk);
}

const char *transport_parameters(enum side side)
{
	return format("module/rtrs_%s/parameters", side_names[side]);
}

void need_root(void)
{
	if (geteuid() && !sysfs_copy())
		die(FAILED, "only root can do this");
}

bool modules_loaded(enum side side)
{
	return sysfs_has(side == CLIENT ? CLIENT_CTL : SERVER_CTL, "");
}

bool modules_are_ours(enum side side)
{
	return sysfs_has(transport_parameters(side), "keyring");
}

/* Tells whether the server runs without exports, so that any client can map any disk. */
bool server_is_open(void)
{
	return modules_loaded(SERVER) && !is_yes(sysfs_read(SERVER_CTL, "exports_required"));
}

/* A command calls this if its user may not expect it to open a port. */
void server_warn_of_start(const char *advice)
{
	if (!modules_loaded(SERVER))
		warning("starting the server, which listens for clients%s", advice);
}

/*
 * Loads one side's modules, unless they are loaded. @parameters are for the block
 * driver, and may be NULL. A server is told to serve nothing but exports.
 */
enum status modules_load(enum side side, const char *parameters)
{
	const char *name = format("rnbd-%s", side_names[side]);
	const char *closed = side == SERVER ? "require_exports=1" : "";
	struct list argv = split(format("modprobe %s %s %s", name, closed, parameters ?: ""), " ");

	if (modules_loaded(side))
		return OK;
	need_root();
	list_add(&argv, NULL);
	if (sysfs_copy() || !run_program((const char **)argv.items, false))
		return fail(FAILED, "cannot load the module %s; try 'rtrsctl doctor'", name);
	return OK;
}

enum status modules_need_ours(enum side side, const char *feature)
{
	if (!modules_loaded(side) || modules_are_ours(side))
		return OK;
	return fail(FAILED, "the loaded %s modules are mainline's, which have no %s",
		    side_names[side], feature);
}

/*
 * Loads one side's modules, and fails if they turn out to be mainline's, which lack
 * @feature. Mainline's server ignores require_exports and would offer every disk, so
 * it is unloaded again.
 */
enum status modules_load_ours(enum side side, const char *parameters, const char *feature)
{
	const char *unload[] = { "modprobe", "-r", "rnbd-server", NULL };
	bool was_loaded = modules_loaded(side);
	enum status status = modules_load(side, parameters);

	if (!status)
		status = modules_need_ours(side, feature);
	if (!was_loaded && side == SERVER && server_is_open())
		run_program(unload, false);
	return status;
}

bool client_has_feature(const char *feature)
{
	struct list features = split(sysfs_read(CLIENT_CTL, "features"), " ");

	return list_has(&features, feature);
}

/* Mainline's modules have no claims, and neither have those of release 1.0.0. */
bool modules_have_claims(enum side side)
{
	return side == SERVER ? sysfs_has(SERVER_CTL, "evict") : client_has_feature("claims");
}

enum status modules_need_claims(enum side side, const char *feature)
{
	if (modules_have_claims(side))
		return OK;
	return fail(FAILED, "the loaded rnbd-%s is too old for %s", side_names[side], feature);
}

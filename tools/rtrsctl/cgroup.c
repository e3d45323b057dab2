// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The cgroups of exports, and their io.max.
 *
 * Where systemd runs it owns the hierarchy, and turns off controllers that none of its
 * units asks for. There the cgroups are made in the subtree that it delegates to
 * rtrs-limits.service. Elsewhere they are made in /rtrs.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cgroup.h"
#include "limit.h"

#define UNIT		"rtrs-limits.service"
#define OWN_PARENT	"/rtrs"
#define MOVE_ATTEMPTS	10

static const char *dir_of(const char *cgroup)
{
	return format("fs/cgroup%s", cgroup);
}

/* Returns 0 or an errno. */
static int write_file(const char *cgroup, const char *file, const char *text)
{
	int fd = open(sysfs_path(dir_of(cgroup), file), O_WRONLY | O_CLOEXEC), error;

	if (fd < 0)
		return errno;
	error = write(fd, text, strlen(text)) < 0 ? errno : 0;
	close(fd);
	return error;
}

static int make_dir(const char *cgroup)
{
	return mkdir(sysfs_path(dir_of(cgroup), ""), 0755) && errno != EEXIST ? errno : 0;
}

static bool has_io(const char *cgroup)
{
	struct list controllers = split(sysfs_read(dir_of(cgroup), "cgroup.controllers"), " ");

	return list_has(&controllers, "io");
}

/* A cgroup that has processes cannot give a controller to its children. */
static int move_processes_down(const char *parent)
{
	struct list processes = split(sysfs_read(dir_of(parent), "cgroup.procs"), "\n");
	const char *leaf = format("%s/service", parent), *process;
	int error = make_dir(leaf);

	list_for_each(process, &processes)
		write_file(leaf, "cgroup.procs", process);
	return error;
}

static int enable_io_below(const char *parent)
{
	int error = write_file(parent, "cgroup.subtree_control", "+io");

	/* A process can fork while it is being moved. */
	for (int i = 0; error == EBUSY && i < MOVE_ATTEMPTS; i++)
		error = move_processes_down(parent) ?:
			write_file(parent, "cgroup.subtree_control", "+io");
	return error;
}

static const char *delegated_parent(void)
{
	const char *start[] = { "systemctl", "start", UNIT, NULL };
	char line[PATH_MAX] = "";
	FILE *output;

	if (!run_program(start, false))
		return NULL;
	output = popen("systemctl show --property=ControlGroup --value " UNIT, "re");
	if (!output)
		return NULL;
	if (!fgets(line, sizeof(line), output))
		*line = '\0';
	pclose(output);
	return *line == '/' ? format("%s", trim(line)) : NULL;
}

static const char *own_parent(void)
{
	int error = write_file("", "cgroup.subtree_control", "+io") ?: make_dir(OWN_PARENT);

	if (error)
		fail(FAILED, "cannot create the cgroup %s: %s", OWN_PARENT, strerror(error));
	return error ? NULL : OWN_PARENT;
}

/* Prepares the parent of the exports' cgroups. Returns NULL after reporting a failure. */
static const char *prepare_parent(void)
{
	const char *parent;
	int error;

	if (sysfs_copy() || !has_io("")) {
		fail(FAILED,
		     "limits on IO need cgroup v2 with the io controller at /sys/fs/cgroup");
		return NULL;
	}
	parent = access("/run/systemd/system", F_OK) ? own_parent() : delegated_parent();
	if (!parent) {
		fail(FAILED, "there is no cgroup for limits on IO; with systemd, they need " UNIT);
		return NULL;
	}
	error = enable_io_below(parent);
	if (error)
		fail(FAILED, "cannot enable the io controller in %s: %s", parent, strerror(error));
	return error ? NULL : parent;
}

/*
 * Returns where the cgroup of an export belongs, or NULL after reporting a failure. The
 * prefix keeps an export such as "io.max" apart from the parent's files.
 */
const char *cgroup_for_export(const char *name)
{
	const char *parent = prepare_parent();

	return parent ? format("%s/_%s", parent, sysfs_name(name)) : NULL;
}

bool cgroup_exists(const char *cgroup)
{
	return sysfs_has(dir_of(cgroup), "");
}

enum status cgroup_create(const char *cgroup)
{
	int error = make_dir(cgroup);

	if (error)
		return fail(FAILED, "cannot create the cgroup %s: %s", cgroup, strerror(error));
	return OK;
}

void cgroup_remove(const char *cgroup)
{
	cgroup_lift(cgroup);
	if (rmdir(sysfs_path(dir_of(cgroup), "")) && errno != ENOENT)
		fail(OK, "warning: cannot remove the cgroup %s: %m", cgroup);
}

/* Returns "MAJOR:MINOR" of the whole disk, as io.max takes no partition. NULL if it is missing. */
static const char *disk_number(const char *device)
{
	const char *dir;
	struct stat info;

	if (!device || stat(device, &info) || !S_ISBLK(info.st_mode))
		return NULL;
	dir = format("dev/block/%u:%u", major(info.st_rdev), minor(info.st_rdev));
	return sysfs_read(dir, sysfs_has(dir, "partition") ? "../dev" : "dev");
}

static struct list io_max_lines(const char *cgroup)
{
	return split(sysfs_read(dir_of(cgroup), "io.max"), "\n");
}

static struct list io_max_words(const char *disk, const char *const *values)
{
	struct list words = {};

	list_add(&words, disk);
	for (size_t i = 0; i < NR_IO_LIMITS; i++)
		list_add(&words, format("%s=%s", io_limits[i].kernel, values[i]));
	return words;
}

/*
 * Sets the limits for @device, unless it is missing. They are also set for the disks that
 * had some, since a client may still have a disk open that the path no longer leads to.
 */
enum status cgroup_limit(const char *cgroup, const char *device, const char *const *values)
{
	struct list lines = io_max_lines(cgroup), disks = {};
	const char *present = disk_number(device), *line, *disk;

	list_add_once(&disks, present);
	list_for_each(line, &lines)
		list_add_once(&disks, format("%.*s", (int)strcspn(line, " "), line));
	list_for_each(disk, &disks) {
		struct list words = io_max_words(disk, values);
		int error = write_file(cgroup, "io.max", list_join(&words, " "));

		if (error && (error != ENODEV || same(disk, present)))
			return fail(FAILED, "cannot write io.max of the cgroup %s for disk %s: %s",
				    cgroup, disk, strerror(error));
	}
	return OK;
}

/* Tells whether the limits are set for @device. One that is missing needs none. */
bool cgroup_limits(const char *cgroup, const char *device, const char *const *values)
{
	const char *disk = disk_number(device), *line;
	struct list lines = io_max_lines(cgroup);

	if (!disk)
		return sysfs_has(dir_of(cgroup), "io.max");
	list_for_each(line, &lines) {
		struct list actual = split(line, " "), wanted = io_max_words(disk, values);

		if (same_texts(&actual, &wanted))
			return true;
	}
	return false;
}

/* This also lets the IO go that is waiting for the limits. */
void cgroup_lift(const char *cgroup)
{
	const char *values[NR_IO_LIMITS];

	limits_lift(io_limits, values);
	cgroup_limit(cgroup, NULL, values);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* The client's mapped disks: finding them, and rtrsctl unmap, resize and remap. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "disk.h"
#include "explain.h"
#include "result.h"

#define SECTOR_SIZE	512
/* udev opens a disk for a moment after each change, so an unmap is retried for this long. */
#define PROBE_WAIT_S	5

struct list disks_all(void)
{
	struct list names = sysfs_list("block", ""), disks = {};
	const char *name;

	list_for_each(name, &names)
		if (after_prefix(name, "rnbd") && sysfs_has(disk_dir(name), "session"))
			list_add(&disks, name);
	return disks;
}

/* These two return "" for a disk that has just gone. */
const char *disk_session(const char *disk)
{
	return sysfs_read(disk_dir(disk), "session") ?: "";
}

const char *disk_export(const char *disk)
{
	return sysfs_read(disk_dir(disk), "mapping_path") ?: "";
}

/*
 * Returns the disks that @text may mean. It is a kernel name, a device node or a
 * symbolic link to one, EXPORT or EXPORT@SESSION.
 */
struct list disks_matching(const char *text)
{
	struct list disks = disks_all(), found = {};
	const char *node, *disk;
	char real[PATH_MAX];

	node = *text == '/' && realpath(text, real) ? real : text;
	list_for_each(disk, &disks) {
		const char *export = disk_export(disk), *session = disk_session(disk);

		if (same(text, disk) || same(after_prefix(node, "/dev/"), disk)) {
			found.count = 0;
			list_add(&found, disk);
			break;
		}
		if (same(text, export) || same(text, format("%s@%s", export, session)))
			list_add(&found, disk);
	}
	return found;
}

/* Returns the one disk that @text means, or ends the program. */
const char *disk_operand(const char *text)
{
	struct list found = disks_matching(text);

	if (!found.count)
		die(NOT_FOUND, "no mapped disk named %s", text);
	if (found.count > 1)
		die(BAD_INPUT, "%s could be any of %s", text, list_join(&found, ", "));
	return found.items[0];
}

const char *disk_find(const char *session, const char *export)
{
	return sysfs_link_name(CLIENT_CTL "/devices", format("%s@%s", sysfs_name(export), session));
}

/* Returns the size in bytes of any block device, mapped or not. */
long long disk_size(const char *disk)
{
	return atoll(sysfs_read("class/block", format("%s/size", disk)) ?: "0") * SECTOR_SIZE;
}

/*
 * Tells whether a filesystem or another driver, such as RAID, has the disk open
 * exclusively. Plain openers cannot be seen from here; the kernel refuses the unmap
 * for those.
 */
bool disk_is_open_exclusively(const char *disk)
{
	int fd = sysfs_copy() ? -1 : open(format("/dev/%s", disk), O_RDONLY | O_EXCL | O_CLOEXEC);

	if (fd >= 0)
		close(fd);
	return fd < 0 && !sysfs_copy() && errno == EBUSY;
}

enum status disk_unmap(const char *disk, bool force)
{
	const char *dir = disk_dir(disk), *export = disk_export(disk);
	double deadline = seconds_now() + PROBE_WAIT_S;
	int error;

	while ((error = sysfs_write(dir, "unmap_device", force ? "force" : "normal")) == EBUSY) {
		if (seconds_now() > deadline || disk_is_open_exclusively(disk))
			return fail(IN_USE, "/dev/%s (%s) is in use, and stays mapped", disk,
				    export);
		sleep_seconds(0.1);
	}
	return error ? fail(FAILED, "cannot unmap /dev/%s: %s", disk, strerror(error)) : OK;
}

static enum status unmap_and_note(const char *disk, bool force)
{
	const char *session = disk_session(disk);
	enum status status = disk_unmap(disk, force);

	if (!status)
		result_note(CHANGE("unmap", disk, session), "unmap /dev/%s", disk);
	return status;
}

enum status cmd_unmap(const struct args *args)
{
	struct list disks = option(args, OPT_ALL) ? disks_all() : (struct list){};
	enum status status = OK;
	const char *name;

	if (!option(args, OPT_ALL) == !args->operands.count)
		return fail(BAD_INPUT, "either name the disks or give --all");
	list_for_each(name, &args->operands)
		list_add_once(&disks, disk_operand(name));
	list_for_each(name, &disks)
		note_status(&status, unmap_and_note(name, option(args, OPT_FORCE)));
	return status;
}

static long long parse_size(const char *text)
{
	static const char units[] = "KMGTP";
	char *rest = format("%s", text);
	size_t digits = strspn(rest, "0123456789");
	const char *unit = trim(rest + digits), *letter = strchr(units, toupper(*unit));
	int shift = 0;

	if (*unit && letter && (!unit[1] || is_word(unit + 1, "iB")))
		shift = 10 * (letter - units + 1);
	else if (!digits || (*unit && !is_word(unit, "B")))
		die(BAD_INPUT, "'%s': a size is a whole number of bytes, KiB, MiB, GiB, TiB or PiB",
		    text);
	rest[digits] = '\0';
	return parse_number("the size", rest, 0, LLONG_MAX >> shift) << shift;
}

enum status cmd_resize(const struct args *args)
{
	long long size = parse_size(operand(args, 1));
	const char *disk = disk_operand(operand(args, 0));
	int block = atoi(sysfs_read("block", format("%s/queue/logical_block_size", disk)) ?: "512");

	if (size % block)
		return fail(BAD_INPUT, "the size must be a multiple of %d bytes", block);
	if (size < disk_size(disk) && !option(args, OPT_FORCE))
		return fail(BAD_INPUT, "that would shrink /dev/%s from %lld bytes; give --force",
			    disk, disk_size(disk));
	if (!same(sysfs_read(disk_dir(disk), "state"), "open"))
		return fail(UNREACHABLE, "/dev/%s is not open on the server", disk);
	die_on(sysfs_set(disk_dir(disk), "resize", format("%lld", size / SECTOR_SIZE)));
	result_note(CHANGE("resize", disk, disk_session(disk)), "resize /dev/%s to %lld bytes",
		    disk, size);
	return OK;
}

/* After a forced remap, the kernel reads the partition table when the whole disk is opened. */
static void open_and_close(const char *disk)
{
	int fd = sysfs_copy() ? -1 : open(format("/dev/%s", disk), O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		close(fd);
}

enum status cmd_remap(const struct args *args)
{
	const char *disk = disk_operand(operand(args, 0)), *dir = disk_dir(disk);
	const char *how = option(args, OPT_FORCE) ? "force" : "1";
	struct attempt attempt = {
		.session = sysfs_read(dir, "session"),
		.export = sysfs_read(dir, "mapping_path"),
		.takes_over = option(args, OPT_TAKE_OVER),
	};
	int error;

	if (attempt.takes_over && same(sysfs_read(dir, "access_mode"), "ro"))
		return fail(BAD_INPUT, "--take-over is only for a writer");
	if (attempt.takes_over) {
		die_on(modules_need_claims(CLIENT, "--take-over"));
		how = "take_over";
	}
	error = attempt_write(&attempt, dir, "remap_device", how);
	if (error == EALREADY)
		return fail(OK, "/dev/%s is open already, so nothing was done", disk);
	if (error == EIDRM)
		return fail(REFUSED, "%s; --force maps it anew, once it is unmounted here",
			    sysfs_read(dir, "last_error") ?: "not resumed");
	if (error)
		return explain(&attempt, error);
	open_and_close(disk);
	result_note(CHANGE("remap", disk, attempt.session), "remap /dev/%s", disk);
	return OK;
}

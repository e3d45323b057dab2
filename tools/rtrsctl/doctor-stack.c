// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl doctor: the traps of LVM and md, on top of a mapped disk or of an exported device. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "exam.h"

/* An array with another copy should not wait longer than this for a lost server. */
#define RAID_STALL_MS	5000

/* Returns the devices that are stacked on the one in the sysfs @dir, or on its partitions. */
static struct list holders_of(const char *dir)
{
	struct list holders = {};
	glob_t found;

	glob(sysfs_path(dir, "holders/*"), 0, NULL, &found);
	glob(sysfs_path(dir, "*[0-9]/holders/*"), GLOB_APPEND, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		list_add_once(&holders, format("%s", basename(found.gl_pathv[i])));
	globfree(&found);
	return holders;
}

/* The server's LVM or md has found a client's own volumes, and keeps every writer out. */
void check_export_holders(struct exam *exam, const struct export_spec *export)
{
	struct list holders;
	const char *holder;
	struct stat info;

	if (same(export->access, "ro") || stat(export->device, &info))
		return;
	holders = holders_of(format("dev/block/%u:%u", major(info.st_rdev), minor(info.st_rdev)));
	list_for_each(holder, &holders) {
		const char *name = sysfs_read(format("block/%s", holder), "dm/name");
		const char *stop = name ? format("dmsetup remove %s", shell_word(name)) :
					  format("mdadm --stop /dev/%s", holder);

		report(exam, PROBLEM, "stack",
		       format("%s on this server uses %s, the device of %s", name ?: holder,
			      export->device, export->name),
		       format("if that is a client's, run '%s', and keep %s %s", stop,
			      name ? "LVM" : "md", "off exported devices as the manual shows"));
	}
}

static bool has_other_copy(const char *holder)
{
	const char *level = sysfs_read(format("block/%s", holder), "md/level");

	return level && after_prefix(level, "raid") && !same(level, "raid0");
}

/* A silent server is given up after last_path_ms, and only then does hold_time start. */
static const char *stall_of(struct json_object *session, struct json_object *disk)
{
	const char *dir = session_dir(CLIENT, json_text(session, "name"));
	long long hold = json_number(disk, "hold_time"), ms;

	ms = atoll(sysfs_read(dir, "last_path_ms") ?: "0") + 1000 * hold;
	if (hold < 0)
		return "for ever if its server is lost";
	if (ms > RAID_STALL_MS)
		return format("for %lld s if its server is lost", ms / 1000);
	if (same(json_text(disk, "io_timeout"), "0"))
		return "for as long as it hangs on its server";
	return NULL;
}

void check_disk_in_raid(struct exam *exam, struct json_object *session, struct json_object *disk)
{
	const char *name = json_text(disk, "name"), *stall = stall_of(session, disk), *array;
	struct list holders = holders_of(format("block/%s", name));

	list_for_each(array, &holders)
		if (stall && has_other_copy(array))
			report(exam, WARNING, "stack",
			       format("/dev/%s stalls %s %s", name, array, stall),
			       "configure it with hold_time=0 and io_timeout=30, in a session of its own with last_path_ms=2000");
}

/* This is no fault on a hypervisor, but nothing else tells why pvcreate refuses a disk. */
void check_lvm(struct exam *exam)
{
	FILE *lvm = popen("lvmconfig --typeconfig full devices 2>/dev/null", "re");
	bool takes_rnbd = false;
	char line[BUFSIZ];

	if (!lvm)
		return;
	while (fgets(line, sizeof(line), lvm))
		takes_rnbd |= after_prefix(trim(line), "types") && strstr(line, "\"rnbd\"");
	if (!pclose(lvm) && !takes_rnbd)
		report(exam, FINE, "stack", "LVM ignores mapped disks",
		       "if it should not, add 'types = [ \"rnbd\", 64 ]' to the devices section of /etc/lvm/lvmlocal.conf");
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* The name that udev gives a mapped disk in /dev/disk/by-path, by the rules in 60-rnbd.rules. */
#include <libudev.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "stable-path.h"
#include "sysfs.h"

#define BY_PATH		"/dev/disk/by-path/"
#define WAIT_S		30
/* A udev that has had no work for this long lacks the rule, and will make no link. */
#define IDLE_S		3
#define ESCAPE_LEN	4

/* udev puts '_' in a link's name for each byte that its library would write as \xNN. */
static const char *link_name(const char *mapping)
{
	size_t size = ESCAPE_LEN * strlen(mapping) + 1;
	char *encoded = scratch(size), *name = scratch(size), *end = name;

	udev_util_encode_string(mapping, encoded, size);
	for (const char *c = encoded; *c; c += *c == '\\' ? ESCAPE_LEN : 1)
		*end++ = *c == '\\' ? '_' : *c;
	return format("rnbd-%s", name);
}

/* The link of a disk that was just unmapped may still be there, and lead to another node. */
static bool leads_to(const char *link, const char *disk)
{
	char target[PATH_MAX] = "";

	return readlink(host_path(link), target, sizeof(target) - 1) > 0 &&
	       same(basename(target), disk);
}

/*
 * Waits until the disk's link exists, and returns its path. Returns NULL at once if there
 * can be none: without udev, with mainline's modules, or if the name is too long for a file.
 */
const char *stable_path_await(const char *disk)
{
	const char *mapping = sysfs_read("block", format("%s/mapping", disk));
	const char *name = link_name(mapping ?: ""), *link = format(BY_PATH "%s", name);
	double began = seconds_now(), busy = began;

	if (!mapping || strlen(name) > NAME_MAX || access(host_path("/run/udev/control"), F_OK))
		return NULL;
	while (!leads_to(link, disk)) {
		double now = seconds_now();

		if (!access(host_path("/run/udev/queue"), F_OK))
			busy = now;
		if (now > began + WAIT_S || now > busy + IDLE_S) {
			warning("/dev/%s is mapped, but udev has not made %s for it", disk, link);
			return NULL;
		}
		sleep_seconds(0.02);
	}
	return link;
}

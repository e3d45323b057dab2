// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The self-test's scratch disk on the server. The loop device is not one that goes away
 * with its last opener: if the test is killed, its export must not come to lead to
 * whichever disk gets that number next.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../sysfs.h"
#include "label.h"
#include "loop.h"

#define CONTROL		"/dev/loop-control"
/*
 * The server's claims can know a disk by its kernel name, and outlast it. So the scratch
 * disk keeps clear of the names that the host's own loop devices have had.
 */
#define FIRST_NUMBER	4000
#define NUMBERS		64
#define WAIT_S		10

/* Returns the file that holds the disk's content. It takes memory only as it is written. */
int loop_make_file(void)
{
	int fd = memfd_create(SELFTEST_NAME, MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, DISK_SIZE))
		die(FAILED, "cannot make a file in memory: %s", strerror(errno));
	return fd;
}

static int control(unsigned long request, int number)
{
	int fd = open(CONTROL, O_RDWR | O_CLOEXEC), error;

	if (fd < 0)
		return errno;
	error = ioctl(fd, request, number) < 0 ? errno : 0;
	close(fd);
	return error;
}

static int configure(const char *device, int file)
{
	int fd = open(device, O_RDWR | O_CLOEXEC), error;
	struct loop_config config = { .fd = file };

	if (fd < 0)
		return errno;
	error = ioctl(fd, LOOP_CONFIGURE, &config) ? errno : 0;
	close(fd);
	return error;
}

/* Makes a new loop device of @file. Returns its path, or NULL after saying why not. */
const char *loop_attach(int file)
{
	const char *load[] = { "modprobe", "loop", NULL };
	int error = EEXIST;

	if (!sysfs_has("class/misc", "loop-control"))
		run_program(load, false);
	for (int number = FIRST_NUMBER; number < FIRST_NUMBER + NUMBERS; number++) {
		const char *device = format("/dev/loop%d", number);

		error = control(LOOP_CTL_ADD, number);
		if (error == EEXIST)
			continue;
		if (error)
			break;
		error = configure(device, file);
		if (!error)
			return device;
		control(LOOP_CTL_REMOVE, number);
		break;
	}
	fail(FAILED, "cannot make a loop device: %s", strerror(error));
	return NULL;
}

/* @device is a path in /dev, or NULL. */
bool loop_is_scratch(const char *device)
{
	const char *name = after_prefix(device, "/dev/");

	return name && same(sysfs_read("block", format("%s/loop/backing_file", name)),
			    "/memfd:" SELFTEST_NAME " (deleted)");
}

/* Returns the kernel names of the scratch disks. */
struct list loops_of_selftest(void)
{
	struct list names = sysfs_list("block", ""), loops = {};
	const char *name;

	list_for_each(name, &names)
		if (loop_is_scratch(format("/dev/%s", name)))
			list_add(&loops, name);
	return loops;
}

/* The kernel detaches the file once the last opener, which may be udev, has gone. */
enum status loop_remove(const char *name)
{
	int fd = open(format("/dev/%s", name), O_RDONLY | O_CLOEXEC), error;
	double deadline = seconds_now() + WAIT_S;

	if (fd < 0 || ioctl(fd, LOOP_CLR_FD))
		return fail(FAILED, "cannot detach /dev/%s: %s", name, strerror(errno));
	close(fd);
	while ((error = control(LOOP_CTL_REMOVE, atoi(after_prefix(name, "loop")))) == EBUSY &&
	       seconds_now() < deadline)
		sleep_seconds(0.05);
	return error ? fail(FAILED, "cannot remove /dev/%s: %s", name, strerror(error)) : OK;
}

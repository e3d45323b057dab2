// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The limits on an export's IO, and rtrsctl export refresh.
 *
 * The kernel keeps limits by device number, and forgets them when the device goes. So
 * each limited export has a record in /run, from which they are set again. The record is
 * one line of the cgroup and the limits, and counts only while the export has that cgroup.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup.h"
#include "result.h"
#include "throttle.h"

#define RUN_DIR		"/run/rtrs"
#define RECORDS		RUN_DIR "/limits"
#define NEW_RECORD	RUN_DIR "/limits.new"
#define LOCK		RUN_DIR "/limits.lock"

static const char *export_option(const char *name, const char *file)
{
	return sysfs_read(format(SERVER_CTL "/exports/%s", sysfs_name(name)), file);
}

static const char *record_path(const char *name)
{
	return format(RECORDS "/%s", sysfs_name(name));
}

static struct throttle no_throttle(void)
{
	struct throttle throttle = {};

	limits_lift(io_limits, throttle.limits);
	return throttle;
}

static struct throttle read_record(const char *name)
{
	FILE *stream = sysfs_copy() ? NULL : fopen(record_path(name), "re");
	struct throttle throttle = no_throttle();
	struct list words = {};
	char line[PATH_MAX];

	if (!stream)
		return throttle;
	if (fgets(line, sizeof(line), stream))
		words = split(trim(line), " ");
	fclose(stream);
	if (words.count != 1 + NR_IO_LIMITS)
		return throttle;
	throttle.cgroup = words.items[0];
	for (size_t i = 0; i < NR_IO_LIMITS; i++)
		throttle.limits[i] = words.items[1 + i];
	return throttle;
}

static enum status write_record(const char *name, const struct throttle *throttle)
{
	int fd = open(NEW_RECORD, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	struct list words = {};
	bool written;

	list_add(&words, throttle->cgroup);
	for (size_t i = 0; i < NR_IO_LIMITS; i++)
		list_add(&words, throttle->limits[i]);
	written = fd >= 0 && !fchmod(fd, 0644) && dprintf(fd, "%s\n", list_join(&words, " ")) > 0;
	if (fd >= 0)
		close(fd);
	if (!written || rename(NEW_RECORD, record_path(name)))
		return fail(FAILED, "cannot write %s: %m", record_path(name));
	return OK;
}

/* udev refreshes the limits at any time. Closing the descriptor gives the lock up. */
static int lock_records(void)
{
	mode_t mask = umask(022);
	int fd;

	need_root();
	mkdir(RUN_DIR, 0755);
	mkdir(RECORDS, 0755);
	umask(mask);
	fd = open(LOCK, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || flock(fd, LOCK_EX))
		die(FAILED, "cannot lock %s: %m", LOCK);
	return fd;
}

struct throttle throttle_of(const char *name)
{
	struct throttle throttle = read_record(name);

	if (throttle.cgroup && !same(throttle.cgroup, export_option(name, "cgroup")))
		return no_throttle();
	return throttle;
}

/* An export without limits counts as having them in force. */
bool throttle_in_force(const char *name)
{
	struct throttle throttle = throttle_of(name);

	return !throttle.cgroup ||
	       cgroup_limits(throttle.cgroup, export_option(name, "device"), throttle.limits);
}

/* Removes the record and the cgroup, if the export is gone or no longer has that cgroup. */
static void sweep(const char *name)
{
	struct throttle record = read_record(name);

	if (!record.cgroup || throttle_of(name).cgroup)
		return;
	cgroup_remove(record.cgroup);
	unlink(record_path(name));
}

/* The limits are set before the export gets the cgroup, so that no IO escapes them. */
static enum status impose(const char *name, const char *device, struct throttle *wanted,
			  enum status (*attach)(const char *cgroup, const void *context),
			  const void *context)
{
	struct throttle before = throttle_of(name);
	enum status status;
	bool in_use;

	wanted->cgroup = cgroup_for_export(name);
	if (!wanted->cgroup)
		return FAILED;
	in_use = same(before.cgroup, wanted->cgroup) && cgroup_exists(wanted->cgroup);
	status = cgroup_create(wanted->cgroup);
	if (!status)
		status = cgroup_limit(wanted->cgroup, device, wanted->limits);
	if (!status)
		status = attach(wanted->cgroup, context);
	if (status) {
		if (in_use)
			cgroup_limit(before.cgroup, NULL, before.limits);
		else
			cgroup_remove(wanted->cgroup);
		return status;
	}
	status = write_record(name, wanted);
	/* If the device has only just appeared, udev found no record yet. */
	if (!status && !throttle_in_force(name))
		status = cgroup_limit(wanted->cgroup, device, wanted->limits);
	return status;
}

/*
 * Changes those of an export's @limits that are not NULL. @device is NULL if it stays.
 * @attach adds or changes the export, and gives it the cgroup unless that is NULL. If
 * it fails, the limits stay as they were.
 */
enum status throttle_set(const char *name, const char *device, const char *const *limits,
			 enum status (*attach)(const char *cgroup, const void *context),
			 const void *context)
{
	struct throttle wanted;
	enum status status;
	int lock;

	if (!limits_any(io_limits, limits) && !throttle_of(name).cgroup)
		return attach(NULL, context);
	if (!strstr(sysfs_read(SERVER_CTL, "add_export") ?: "", "cgroup="))
		return fail(FAILED, "the loaded rnbd-server is too old for limits on IO");
	lock = lock_records();
	sweep(name);
	wanted = throttle_of(name);
	for (size_t i = 0; i < NR_IO_LIMITS; i++)
		wanted.limits[i] = limits[i] ?: wanted.limits[i];
	if (limits_any(io_limits, wanted.limits))
		status = impose(name, device ?: export_option(name, "device"), &wanted, attach,
				context);
	else
		status = attach(NO_CGROUP, context);
	sweep(name);
	close(lock);
	return status;
}

/* The limits are lifted first, or closing the disks would wait for the IO that they hold. */
enum status throttle_remove(const char *name, enum status (*remove_export)(const char *name))
{
	struct throttle throttle = throttle_of(name);
	enum status status;
	int lock;

	if (!throttle.cgroup)
		return remove_export(name);
	lock = lock_records();
	cgroup_lift(throttle.cgroup);
	status = remove_export(name);
	if (status)
		cgroup_limit(throttle.cgroup, export_option(name, "device"), throttle.limits);
	sweep(name);
	close(lock);
	return status;
}

static enum status reattach(const char *cgroup, const void *name)
{
	return sysfs_set(SERVER_CTL, "change_export",
			 format("name=%s cgroup=%s", (const char *)name, cgroup));
}

static enum status restore(const char *name)
{
	const char *device = export_option(name, "device");
	struct throttle throttle = throttle_of(name);

	if (!throttle.cgroup)
		return OK;
	if (cgroup_limits(throttle.cgroup, NULL, throttle.limits))
		return cgroup_limit(throttle.cgroup, device, throttle.limits);
	return impose(name, device, &throttle, reattach, export_option(name, "name"));
}

/* Puts an export's limits back in force. If they are, this waits for no other command. */
enum status throttle_refresh(const char *name)
{
	enum status status;
	int lock;

	if (throttle_of(name).cgroup && throttle_in_force(name))
		return OK;
	lock = lock_records();
	sweep(name);
	status = restore(name);
	close(lock);
	return status;
}

static enum status refresh_and_note(const char *record)
{
	const char *name = export_option(record, "name");
	bool lapsed = result_is_json() && !throttle_in_force(record);
	enum status status = throttle_refresh(record);

	if (lapsed && throttle_in_force(record))
		result_note(CHANGE("limit_export", name),
			    "put the limits of export %s back in force", name);
	return status;
}

enum status cmd_export_refresh(const struct args *args __unused)
{
	DIR *records = sysfs_copy() ? NULL : opendir(RECORDS);
	enum status status = OK;
	struct dirent *entry;

	if (!records)
		return OK;
	while ((entry = readdir(records))) {
		if (!same(entry->d_name, ".") && !same(entry->d_name, ".."))
			note_status(&status, refresh_and_note(entry->d_name));
		scratch_release();
	}
	closedir(records);
	return status;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The scratch disk as the self-test's client sees it. Any server can offer any disk under
 * the test's name, and a disk's name here can pass to another while the test runs. So the
 * disk is mapped for writing only after its label has been seen to live, and all writes
 * go through a descriptor from target_open(), which checks the label again.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../disk.h"
#include "../setting.h"
#include "step.h"
#include "target.h"

#define BEAT_WAIT_S	10

/* Returns the disk's kernel name, or ends the step. */
const char *target_disk(const struct target *target)
{
	const char *disk = disk_find(target->session.name, SELFTEST_NAME);

	if (!disk)
		die(FAILED, "the scratch disk is no longer mapped");
	return disk;
}

/* Direct IO needs an aligned buffer. */
static struct disk_head *head_buffer(void)
{
	static struct disk_head *head;

	if (!head)
		head = shared_memory(-1, sizeof(*head));
	return head;
}

static struct disk_head *read_head(int fd, size_t size)
{
	if (pread(fd, head_buffer(), size, 0) < 0)
		die(FAILED, "cannot read the disk: %s", strerror(errno));
	return head_buffer();
}

static struct label read_label(int fd)
{
	struct label label;

	memset(head_buffer(), 0, LABEL_BLOCK);
	label = read_head(fd, LABEL_BLOCK)->label;
	label.token[TOKEN_SIZE - 1] = '\0';
	return label;
}

static int open_disk(const struct target *target, int access)
{
	const char *device = format("/dev/%s", target_disk(target));
	int fd = open(device, access | O_DIRECT);

	if (fd < 0)
		die(FAILED, "cannot open %s: %s", device, strerror(errno));
	return fd;
}

/*
 * Returns a descriptor that programs inherit, or ends the step. While it is open, no other
 * disk can get this one's device number.
 */
int target_open(const struct target *target)
{
	int fd = open_disk(target, O_RDWR);

	if (!*target->token || !same(read_label(fd).token, target->token))
		die(REFUSED, "the disk no longer has the scratch disk's label");
	return fd;
}

static enum status map_as(const struct target *target, const char *access)
{
	struct disk_spec disk = { .export = SELFTEST_NAME, .access = access };
	struct list routes = {};
	enum status status = session_resolve(&target->session, &routes);

	if (status)
		return status;
	/* IO that cannot go on shall show as a hang, whatever the host's defaults are. */
	assignments_parse(&disk.settings, format("hold_time=%d", 2 * step_timeout()), OF_DISK);
	assignments_parse(&disk.settings, "io_timeout=0", OF_DISK);
	status = map_disk(&target->session, &disk, &routes);
	step_made_progress();
	return status;
}

static bool label_lives(int fd, const struct label *first)
{
	double deadline = seconds_now() + BEAT_WAIT_S;

	while (read_label(fd).beat == first->beat) {
		if (seconds_now() > deadline)
			return false;
		step_made_progress();
		sleep_seconds(BEAT_S / 2);
	}
	return true;
}

/* The server is not trusted to send an object, or even text. */
static void add_server_facts(int fd, struct json_object *found)
{
	struct disk_head *head = read_head(fd, sizeof(*head));
	struct json_object *facts;

	head->facts[sizeof(head->facts) - 1] = '\0';
	facts = json_tokener_parse(head->facts);
	if (json_object_is_type(facts, json_type_object))
		json_object_object_add(found, "server", facts);
}

/*
 * Checks that the server offers a scratch disk, and adds the server's facts to @found.
 * Even an unused mapping for writing could cost another disk's writer its claim.
 */
enum status target_find(const struct target *target, struct json_object *found)
{
	enum status status = map_as(target, "ro");
	struct label label;
	int fd;

	if (status == UNREACHABLE || status == REFUSED)
		puts("the server must run 'rtrsctl selftest serve', and allow this client");
	if (status)
		return status;
	fd = open_disk(target, O_RDONLY);
	label = read_label(fd);
	if (memcmp(label.magic, LABEL_MAGIC, sizeof(LABEL_MAGIC)) ||
	    disk_size(target_disk(target)) != DISK_SIZE || !label_lives(fd, &label))
		return fail(REFUSED, "the server's %s is no running test's scratch disk; %s",
			    SELFTEST_NAME, "nothing was written to it");
	add_server_facts(fd, found);
	strcpy(target->token, label.token);
	close(fd);
	return disk_unmap(target_disk(target), false);
}

static enum status write_stage(int fd, enum stage stage)
{
	struct disk_head *head = head_buffer();

	memset(head->stage_block, 0, LABEL_BLOCK);
	head->stage = stage;
	if (pwrite(fd, head->stage_block, LABEL_BLOCK, offsetof(struct disk_head, stage)) < 0)
		return fail(FAILED, "cannot write to the disk: %s", strerror(errno));
	return OK;
}

enum status target_map(const struct target *target)
{
	enum status status = map_as(target, "rw");

	return status ? status : write_stage(target_open(target), STAGE_TESTING);
}

/* Tells the server that the tests are over, and adds what it has seen of them to @found. */
enum status target_final_facts(const struct target *target, struct json_object *found)
{
	int fd = target_open(target);
	enum status status = write_stage(fd, STAGE_REPORTING);

	if (status)
		return status;
	while (read_label(fd).answered != STAGE_REPORTING)
		sleep_seconds(BEAT_S);
	add_server_facts(fd, found);
	return OK;
}

/* Unmaps this test's disk, and any that a killed test has left. IO that is stuck then fails. */
enum status targets_unmap(void)
{
	struct list disks = disks_all();
	enum status status = OK;
	const char *disk;

	list_for_each(disk, &disks)
		if (is_selftest_session(sysfs_read(disk_dir(disk), "session")) &&
		    same(sysfs_read(disk_dir(disk), "mapping_path"), SELFTEST_NAME))
			note_status(&status, disk_unmap(disk, true));
	return status;
}

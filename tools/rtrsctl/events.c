// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl events: follow sessions, paths and disks. */
#include <errno.h>
#include <libudev.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "address.h"
#include "state.h"

#define QUEUE_BYTES		(8 << 20)
#define MAINLINE_POLL_MS	250

struct event {
	const char *name;
	enum side side;
	const char *session, *path, *disk, *reason;
};

struct follower {
	struct state_filter filter;
	bool json;
	long long remaining;	/* events to print before the command ends */
	/*
	 * Mainline's modules send no uevents for paths, so their state is read at
	 * intervals and compared with this, the previous reading.
	 */
	struct json_object *mainline;
};

static const char *timestamp(void)
{
	struct timespec now;
	char text[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(text, sizeof(text), "%FT%T", gmtime(&now.tv_sec));
	return format("%s.%03ldZ", text, now.tv_nsec / 1000000);
}

static void print_json(const struct event *event)
{
	struct json_object *line = json_object_new_object();

	json_set_text(line, "time", timestamp());
	json_set_text(line, "side", side_names[event->side]);
	json_set_text(line, "event", event->name);
	json_set_text(line, "session", event->session);
	json_set_text(line, "path", event->path);
	json_set_text(line, "disk", event->disk);
	json_set_text(line, "reason", event->reason);
	json_print(line, true);
}

static void print_text(const struct event *event)
{
	const char *subject = event->path ? without_ip_prefixes(event->path) : event->disk;

	puts(printable(format("%s %s %s %s%s%s%s%s", timestamp(), side_names[event->side],
			      event->name, event->session ?: "-", subject ? " " : "", subject ?: "",
			      event->reason ? ": " : "", event->reason ?: "")));
}

static void report(struct follower *follower, const struct event *event)
{
	const struct state_filter *filter = &follower->filter;

	if (!filter->sides[event->side] ||
	    (filter->session && !same(filter->session, event->session)))
		return;
	if (follower->json)
		print_json(event);
	else
		print_text(event);
	if (fflush(stdout))
		die(FAILED, "cannot write the output: %s", strerror(errno));
	if (!--follower->remaining)
		exit(OK);
}

static const char *property(struct udev_device *uevent, const char *name)
{
	return udev_device_get_property_value(uevent, name);
}

/* udev_device_get_sysname() would turn each '!' of a session's name into '/'. */
static const char *device_name(struct udev_device *uevent)
{
	return basename(udev_device_get_devpath(uevent));
}

static void decode_disk(struct udev_device *uevent, struct event *event)
{
	const char *action = udev_device_get_action(uevent);
	const char *read_only = property(uevent, "DISK_RO");

	if (same(action, "online") || same(action, "offline"))
		event->name = format("disk_%s", action);
	else if (property(uevent, "RESIZE"))
		event->name = "disk_resized";
	else if (read_only)
		event->name = same(read_only, "1") ? "disk_read_only" : "disk_writable";
	else if (property(uevent, "RNBD_ACCESS_MODE"))
		event->name = "disk_sole_writer";
	event->reason = property(uevent, "RNBD_REASON");
	event->disk = device_name(uevent);
	event->session = sysfs_read(disk_dir(event->disk), "session");
}

static void decode_session(struct udev_device *uevent, struct event *event)
{
	const char *action = udev_device_get_action(uevent);

	if (same(action, "add"))
		event->name = "session_opened";
	else if (same(action, "remove"))
		event->name = "session_closed";
	else
		event->name = property(uevent, "RTRS_EVENT");
	event->session = property(uevent, "RTRS_SESSION") ?: device_name(uevent);
	event->path = property(uevent, "RTRS_PATH");
	event->reason = property(uevent, "RTRS_REASON");
}

static void receive_uevent(struct follower *follower, struct udev_monitor *monitor)
{
	struct udev_device *uevent = udev_monitor_receive_device(monitor);
	struct event event = {};
	const char *subsystem;

	if (!uevent) {
		/* EAGAIN means that the monitor's filter dropped what had arrived. */
		if (errno != EAGAIN)
			fail(FAILED, "events were lost: %s", strerror(errno));
		return;
	}
	subsystem = udev_device_get_subsystem(uevent);
	event.side = same(subsystem, "rtrs-server") ? SERVER : CLIENT;
	if (!same(subsystem, "block"))
		decode_session(uevent, &event);
	else if (after_prefix(device_name(uevent), "rnbd"))
		decode_disk(uevent, &event);
	if (event.name)
		report(follower, &event);
	udev_device_unref(uevent);
}

static bool is_connected(struct json_object *path)
{
	return same(json_text(path, "state"), "connected");
}

/* Finds @session, which is from another reading, in @state. Returns NULL if it is not there. */
static struct json_object *same_session(struct json_object *state, struct json_object *session)
{
	struct json_object *other;

	json_for_each(other, state, "sessions")
		if (same(json_text(other, "name"), json_text(session, "name")) &&
		    same(json_text(other, "side"), json_text(session, "side")))
			return other;
	return NULL;
}

/* Reports the event @name for each path that is connected in @state but not in @other. */
static void report_difference(struct follower *follower, struct json_object *state,
			      struct json_object *other, const char *name)
{
	struct json_object *session, *path;

	json_for_each(session, state, "sessions") {
		struct json_object *twin = same_session(other, session);
		struct event event = { .name = name, .session = json_text(session, "name") };

		event.side = same(json_text(session, "side"), "server") ? SERVER : CLIENT;
		json_for_each(path, session, "paths") {
			event.path = json_text(path, "name");
			if (is_connected(path) &&
			    !is_connected(json_find(twin, "paths", event.path)))
				report(follower, &event);
		}
	}
}

static void poll_mainline(struct follower *follower)
{
	struct state_filter filter = follower->filter;
	struct json_object *state;

	for (enum side side = CLIENT; side <= SERVER; side++)
		filter.sides[side] &= !modules_are_ours(side);
	state = state_read(&filter);
	if (follower->mainline) {
		report_difference(follower, follower->mainline, state, "path_down");
		report_difference(follower, state, follower->mainline, "path_up");
	}
	json_object_put(follower->mainline);
	follower->mainline = state;
}

/* Takes the result of a libudev function that returns a negative errno when it fails. */
static void check_udev(int result)
{
	if (result < 0)
		die(FAILED, "cannot listen for uevents: %s", strerror(-result));
}

/*
 * The monitor listens to the kernel and not to udevd, so that it also works where no
 * udevd runs, and so that udevd's probe of a stuck disk cannot delay that disk's events.
 */
static struct udev_monitor *listen_for_uevents(struct udev *udev)
{
	struct udev_monitor *monitor = udev ? udev_monitor_new_from_netlink(udev, "kernel") : NULL;

	if (!monitor)
		die(FAILED, "cannot listen for uevents: %s", strerror(errno));
	check_udev(udev_monitor_filter_add_match_subsystem_devtype(monitor, "rtrs-client", NULL));
	check_udev(udev_monitor_filter_add_match_subsystem_devtype(monitor, "rtrs-server", NULL));
	check_udev(udev_monitor_filter_add_match_subsystem_devtype(monitor, "block", "disk"));
	/*
	 * A lost network link ends a path of every session at once, so the queue is made
	 * long. Only root may have that much room, and other users make do with less.
	 */
	udev_monitor_set_receive_buffer_size(monitor, QUEUE_BYTES);
	check_udev(udev_monitor_enable_receiving(monitor));
	return monitor;
}

enum status cmd_events(const struct args *args)
{
	struct follower follower = {
		.filter = state_filter_from(args),
		.json = option(args, OPT_JSON),
	};
	struct pollfd uevents = { .events = POLLIN };
	struct udev_monitor *monitor;
	double next_poll = 0;

	follower.remaining = count_option(args);
	monitor = listen_for_uevents(udev_new());
	uevents.fd = udev_monitor_get_fd(monitor);
	for (;;) {
		scratch_release();
		if (seconds_now() >= next_poll) {
			poll_mainline(&follower);
			next_poll = seconds_now() + MAINLINE_POLL_MS / 1e3;
		}
		if (poll(&uevents, 1, MAINLINE_POLL_MS) > 0)
			receive_uevent(&follower, monitor);
	}
}

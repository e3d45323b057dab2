// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl events: follow sessions, paths and disks. */
#include <errno.h>
#include <limits.h>
#include <linux/netlink.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "address.h"
#include "state.h"

#define KERNEL_UEVENTS	1
#define UEVENT_MAX	8192
#define QUEUE_BYTES	(8 << 20)
#define MAINLINE_POLL_MS 250

struct event {
	const char *name;
	enum side side;
	const char *session, *path, *disk, *reason;
};

struct follower {
	struct state_filter filter;
	bool json;
	long long remaining;
	/* Mainline's paths send no uevents, so readings of them are compared. */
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

/* A uevent is strings one after another; ours ends with an empty one. */
static const char *property(const char *uevent, const char *name)
{
	for (; *uevent; uevent += strlen(uevent) + 1)
		if (!strncmp(uevent, name, strlen(name)) && uevent[strlen(name)] == '=')
			return uevent + strlen(name) + 1;
	return NULL;
}

static void decode_disk(const char *uevent, const char *device, struct event *event)
{
	const char *action = property(uevent, "ACTION");

	if (same(action, "online") || same(action, "offline"))
		event->name = format("disk_%s", action);
	else if (property(uevent, "RESIZE"))
		event->name = "disk_resized";
	event->disk = device;
	event->session = sysfs_read(disk_dir(device), "session");
}

static void decode_session(const char *uevent, const char *device, struct event *event)
{
	const char *action = property(uevent, "ACTION");

	if (same(action, "add"))
		event->name = "session_opened";
	else if (same(action, "remove"))
		event->name = "session_closed";
	else
		event->name = property(uevent, "RTRS_EVENT");
	event->session = property(uevent, "RTRS_SESSION") ?: device;
	event->path = property(uevent, "RTRS_PATH");
	event->reason = property(uevent, "RTRS_REASON");
}

static void receive_uevent(struct follower *follower, int fd)
{
	char *uevent = scratch(UEVENT_MAX + 2);
	const char *subsystem, *device;
	struct sockaddr_nl sender = {};
	socklen_t len = sizeof(sender);
	struct event event = {};

	if (recvfrom(fd, uevent, UEVENT_MAX, 0, (struct sockaddr *)&sender, &len) < 0) {
		fail(FAILED, "events were lost: %s", strerror(errno));
		return;
	}
	subsystem = property(uevent, "SUBSYSTEM");
	device = basename(property(uevent, "DEVPATH") ?: "");
	if (sender.nl_pid)
		return;

	event.side = same(subsystem, "rtrs-server") ? SERVER : CLIENT;
	if (event.side == SERVER || same(subsystem, "rtrs-client"))
		decode_session(uevent, device, &event);
	else if (same(property(uevent, "DEVTYPE"), "disk") && after_prefix(device, "rnbd"))
		decode_disk(uevent, device, &event);
	if (event.name)
		report(follower, &event);
}

static bool is_connected(struct json_object *path)
{
	return same(json_text(path, "state"), "connected");
}

/* Report as @name the paths that are connected in @state but not in @other. */
static void report_difference(struct follower *follower, struct json_object *state,
			      struct json_object *other, const char *name)
{
	struct json_object *session, *path;

	json_for_each(session, state, "sessions") {
		struct json_object *twin = state_same_session(other, session);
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

static int listen_for_uevents(void)
{
	struct sockaddr_nl group = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	int fd = socket(AF_NETLINK, SOCK_DGRAM, NETLINK_KOBJECT_UEVENT), size = QUEUE_BYTES;

	if (fd < 0 || bind(fd, (struct sockaddr *)&group, sizeof(group)))
		die(FAILED, "cannot listen for uevents: %s", strerror(errno));
	/* A lost link ends a path of every session at once. Only root gets the room. */
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	return fd;
}

enum status cmd_events(const struct args *args)
{
	struct follower follower = {
		.filter = state_filter_from(args),
		.json = option(args, OPT_JSON),
		.remaining = LLONG_MAX,
	};
	struct pollfd uevents = { .events = POLLIN };
	double next_poll = 0;

	if (option(args, OPT_COUNT))
		follower.remaining = parse_number("--count", option(args, OPT_COUNT), 1, INT_MAX);
	uevents.fd = listen_for_uevents();
	for (;;) {
		scratch_release();
		if (seconds_now() >= next_poll) {
			poll_mainline(&follower);
			next_poll = seconds_now() + MAINLINE_POLL_MS / 1e3;
		}
		if (poll(&uevents, 1, MAINLINE_POLL_MS) > 0)
			receive_uevent(&follower, uevents.fd);
	}
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* A short session over one path, which asks what the server offers. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probe.h"
#include "setting.h"

#define DEVICE		"/dev/rtrs-discover"
#define NAME_BYTES	8

bool probes_possible(void)
{
	return !sysfs_copy() && client_has_feature("discovery");
}

static const char *options_for(const char *name, const struct session_spec *session,
			       const struct route *route, const char *export)
{
	struct list options = {};

	option_add(&options, "sessname", name);
	option_add(&options, "device_path", export);
	option_add(&options, "nr_io_cons", "1");
	option_add(&options, "dest_port", session->port);
	option_add(&options, "path", route ? route_text(route) : NULL);
	option_add(&options, "tos",
		   assigned_value(&session->settings, setting_find("tos", OF_SESSION)));
	if (session->identity && *session->identity)
		option_add(&options, "identity", session->identity);
	return list_join(&options, " ");
}

/*
 * Connects over @route or, if that is NULL, uses the open session of that name. With an
 * @export, only that will be listed. Returns 0 or an errno, which is ENOMSG if the path
 * works but the server has no discovery.
 */
int probe_connect(struct probe *probe, const struct session_spec *session,
		  const struct route *route, const char *export)
{
	const char *name = route ? format(PROBE_PREFIX "%s", random_hex(NAME_BYTES)) :
				   session->name;
	const char *options = options_for(name, session, route, export);
	int fd, error;

	need_root();
	*probe = (struct probe){ .attempt = { .session = name, .identity = session->identity } };
	if (route) {
		list_add(&probe->routes, route);
		probe->attempt.routes = &probe->routes;
		probe->attempt.port = session->port ?: DEFAULT_PORT;
	}
	fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	probe->stream = fd < 0 ? NULL : fdopen(fd, "r");
	if (!probe->stream)
		die(FAILED, "cannot open %s: %m", DEVICE);
	attempt_begin(&probe->attempt);
	error = attempt_end(&probe->attempt, write(fd, options, strlen(options)) < 0 ? errno : 0);
	if (error)
		probe_close(probe);
	return error;
}

static void read_line(struct probe *probe, char *line)
{
	const char *kind = strsep(&line, " ");
	struct offer *offer;

	if (same(kind, "server")) {
		probe->server_id = strsep(&line, " ");
		probe->server_is_open = same(line, "open");
	} else if (same(kind, "address")) {
		list_add(&probe->addresses, parse_network(line) ?: line);
	} else if (same(kind, "export")) {
		offer = scratch(sizeof(*offer));
		offer->state = strsep(&line, " ");
		offer->access = strsep(&line, " ");
		offer->size = strsep(&line, " ");
		offer->name = line;
		list_add(&probe->offers, offer);
	}
}

/* Reads all that the server tells, and closes the probe. Returns 0 or an errno. */
int probe_read(struct probe *probe)
{
	char *line = NULL;
	size_t size = 0;
	int error;

	while (getline(&line, &size, probe->stream) > 0)
		read_line(probe, format("%.*s", (int)strcspn(line, "\n"), line));
	error = ferror(probe->stream) ? errno : 0;
	free(line);
	probe_close(probe);
	return error;
}

void probe_close(struct probe *probe)
{
	fclose(probe->stream);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Sessions and disks as the command line or the configuration file describes them. */
#include <string.h>
#include <sys/sysinfo.h>

#include "key.h"
#include "path.h"
#include "spec.h"

const char *parse_session_name(const char *text)
{
	check_word("a session's name", text, NAME_LEN_MAX, "/.");
	return text;
}

const char *parse_export_name(const char *text)
{
	check_word("an export's name", text, NAME_LEN_MAX, "!");
	if (same(text, ".") || strstr(text, ".."))
		die(BAD_INPUT, "an export's name cannot be '.' or contain '..'");
	return text;
}

const char *parse_access(const char *text)
{
	static const char * const modes[] = { "ro", "rw", "migration" };

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		if (is_word(text, modes[i]))
			return modes[i];
	die(BAD_INPUT, "the access must be ro, rw or migration, not '%s'", text);
}

const char *parse_port(const char *text)
{
	return format("%lld", parse_number("the port", text, 1, UINT16_MAX));
}

const char *parse_connections(const char *text)
{
	return format("%lld", parse_number("the number of connections", text, 0, UINT16_MAX));
}

const char *parse_poll_queues(const char *text)
{
	return format("%lld",
		      parse_number("the number of poll queues", text, -1, get_nprocs_conf()));
}

bool disk_polls(const struct disk_spec *disk)
{
	return disk->poll_queues && !same(disk->poll_queues, "0");
}

/*
 * Adds a route for each of the session's paths. A name that cannot be looked up is
 * reported, and does not stop the others.
 */
enum status session_resolve(const struct session_spec *session, struct list *routes)
{
	enum status status = OK;
	const char *text;

	list_for_each(text, &session->paths)
		note_status(&status, routes_resolve(text, routes));
	if (routes->count > PATHS_MAX)
		die(BAD_INPUT, "a session has at most %d paths", PATHS_MAX);
	return status;
}

/* Returns what the file has, such as "port 1234", unless that is @wanted or either is unknown. */
const char *sysfs_differs(const char *dir, const char *file, const char *wanted)
{
	const char *actual = sysfs_read(dir, file);

	if (!wanted || !actual || same(actual, wanted))
		return NULL;
	return *actual ? format("%s %s", file, actual) : format("no %s", file);
}

/*
 * A session keeps its port and its identity for life. If the open session of this name
 * differs from @session in either, returns what it has, such as "port 1234"; else
 * NULL.
 */
const char *session_mismatch(const struct session_spec *session)
{
	const char *dir = session_dir(CLIENT, session->name);
	const char *port = sysfs_differs(dir, "port", session->port);

	if (port)
		return port;
	return sysfs_differs(dir, "identity", session->identity);
}

/* Reads the options that say at which port to reach a server, and as whom. */
void session_parse_access(const struct args *args, struct session_spec *session)
{
	const char *file = option(args, OPT_KEY_FILE);

	session->port = parsed_option(args, OPT_PORT, parse_port);
	session->identity = parsed_option(args, OPT_IDENTITY, parse_identity);
	if (file && !session->identity)
		die(BAD_INPUT, "--key-file needs --identity");
	session->secret = file ? key_read_file(file, file) : NULL;
}

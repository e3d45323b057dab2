/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sessions and disks as the command line or the configuration file describes them. */
#ifndef RTRSCTL_SPEC_H
#define RTRSCTL_SPEC_H

#include "command.h"

#define DEFAULT_PORT	"1234"
#define NAME_LEN_MAX	254

/* A session as the user asked for it. Each text has been checked, or is NULL if not given. */
struct session_spec {
	const char *name, *port, *identity, *secret, *connections;
	bool allow_partial;
	const char *partial_hint;	/* how the user would ask for that, or NULL */
	struct list paths;	/* as typed */
	struct list settings;	/* struct assignment */
};

struct disk_spec {
	const char *export, *access, *poll_queues;
	bool take_over;
	struct list settings;
};

const char *parse_session_name(const char *text);
const char *parse_export_name(const char *text);
const char *parse_access(const char *text);
const char *parse_port(const char *text);
const char *parse_connections(const char *text);
const char *parse_poll_queues(const char *text);

bool disk_polls(const struct disk_spec *disk);
enum status session_resolve(const struct session_spec *session, struct list *routes);
const char *session_mismatch(const struct session_spec *session);
const char *sysfs_differs(const char *dir, const char *file, const char *wanted);
void session_parse_access(const struct args *args, struct session_spec *session);

#endif

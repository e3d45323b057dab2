/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server's exports, and who has them open. */
#ifndef RTRSCTL_EXPORT_H
#define RTRSCTL_EXPORT_H

#include "index.h"
#include "throttle.h"

/* An export's options. Each text has been checked and is in the kernel's notation, or is NULL. */
struct export_spec {
	const char *name, *device, *access, *id, *allow_take_over;
	struct list allow;
	const char *limits[NR_IO_LIMITS];
};

/* A client's claim to write. @state is "open", or "away" while it has no mapping or no path. */
struct export_writer {
	const char *access, *state, *session;
};

/* One session's mapping of one device, as the server sees it. @dir is its sysfs directory. */
struct export_use {
	const char *export, *device, *session, *dir;
	bool closed;	/* by this command, or in its dry run */
};

const char *parse_device(const char *text);
const char *parse_disk_id(const char *text);
const char *parse_allow_take_over(const char *text);
const char *device_key(const char *device);
void export_allow(struct export_spec *export, const char *clients);

struct list server_addresses(void);
struct list exports_all(void);
const struct export_spec *export_find(const char *name);
struct list exports_related(const struct export_spec *export);
struct list export_writers(const char *name);
struct list export_uses(void);
struct index export_uses_by_name(void);
struct list export_sessions(const struct index *uses, const char *name);
enum status export_check_unused(const struct index *uses, const char *name);
enum status export_write(const struct export_spec *export, const char *control);
enum status export_remove(const char *name);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The configuration file, which rtrs.conf(5) describes. */
#ifndef RTRSCTL_CONFIG_H
#define RTRSCTL_CONFIG_H

#include "export.h"
#include "index.h"
#include "map.h"

#define DEFAULT_CONFIG	"/etc/rtrs/rtrs.conf"

enum section_type {
	SECTION_SERVER,
	SECTION_EXPORT,
	SECTION_IDENTITY,
	SECTION_SESSION,
	SECTION_DISK,
	SECTION_SOFT_ROCE,
	NR_SECTION_TYPES
};

struct section {
	enum section_type type;
	const char *name;	/* "" if the type takes none */
	const char *title;	/* "type name" */
	const char *where;	/* "file:line" */
	struct list keys;	/* the keys seen so far that cannot be repeated */
	union {
		struct {
			const char *port, *state_dir;
			struct list listen, settings;
		} server;
		struct {
			const char *secret, *old_secret;
			const char *limits[NR_IDENTITY_LIMITS];
		} identity;
		struct {
			const char *session;
			struct disk_spec spec;
		} disk;
		struct export_spec export;
		struct session_spec session;
		struct list interfaces;
	};
};

struct config {
	struct list sections[NR_SECTION_TYPES];
	struct index by_name[NR_SECTION_TYPES];
	struct index disks_by_session;
};

const struct config *config_read(const char *file, bool with_secrets);
struct list config_warnings(const struct config *config);
const struct section *config_find(const struct config *config, enum section_type type,
				  const char *name);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The configuration, which rtrs.conf(5) describes. */
#ifndef RTRSCTL_CONFIG_H
#define RTRSCTL_CONFIG_H

#include "config-files.h"
#include "export.h"
#include "index.h"
#include "map.h"

/* The kinds of things that a [keep] section can leave to other programs. */
enum kept_kind { KEPT_DISKS, KEPT_EXPORTS, KEPT_IDENTITIES, NR_KEPT_KINDS };

enum section_type {
	SECTION_SERVER,
	SECTION_EXPORT,
	SECTION_IDENTITY,
	SECTION_SESSION,
	SECTION_DISK,
	SECTION_SOFT_ROCE,
	SECTION_KEEP,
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
	struct list files;
	struct list kept[NR_KEPT_KINDS];	/* patterns */
};

const struct config *config_read(const char *given, bool with_secrets);
bool config_keeps(const struct config *config, enum kept_kind kind, const char *name);
struct list config_warnings(const struct config *config);
const struct section *config_find(const struct config *config, enum section_type type,
				  const char *name);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* rtrsctl apply brings the machine to the state in the configuration file. */
#ifndef RTRSCTL_APPLY_H
#define RTRSCTL_APPLY_H

#include "config.h"
#include "output.h"
#include "result.h"
#include "setting.h"

/* A round is one pass over the file. With --retry, more rounds follow while sections fail. */
struct round {
	const struct config *config;
	bool dry_run, force;
	enum status status;
	unsigned int changes;
	struct list unmapped;	/* the disks that a dry run only pretended to unmap */
	struct index keys[SERVER + 1];	/* the keys that were loaded when the round began */
	struct index uses;	/* the server's mappings by export, if @uses_known */
	bool uses_known;
	/*
	 * These are sets of sections' titles. @failed has those that failed in this
	 * round, and @only those of the round before. The first round has no @only,
	 * and applies every section.
	 */
	struct json_object *only, *failed;
};

__printf(3, 4) bool announce(struct round *round, const struct change *change,
			     const char *fmt, ...);
enum status apply_sections(struct round *round, enum section_type type,
			   enum status (*apply)(struct round *round,
						const struct section *section));
enum status apply_settings(struct round *round, const struct section *section,
			   const struct list *assignments, enum scope scope, const char *dir);
enum status apply_key(struct round *round, enum side side, const char *name, const char *secret);
void remove_key(struct round *round, enum side side, const char *name);
const struct index *round_uses(struct round *round);

enum status apply_identity(struct round *round, const struct section *section);
struct list prune_idle_keys(struct round *round);
void prune_identities(struct round *round, const struct list *keys);

void apply_client(struct round *round);
void apply_server(struct round *round);

/*
 * Only the first round removes what the file does not name. A retry may come hours
 * later, and must not undo what the operator has done by hand since.
 */
static inline bool prunes(const struct round *round)
{
	return !round->only;
}

#endif

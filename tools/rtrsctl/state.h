/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sessions, paths and disks, as the document that "status --json" prints. */
#ifndef RTRSCTL_STATE_H
#define RTRSCTL_STATE_H

#include "command.h"
#include "output.h"

struct state_filter {
	bool sides[2];
	const char *session;	/* NULL for all */
};

struct state_filter state_filter_from(const struct args *args);
struct json_object *state_read(const struct state_filter *filter);
struct json_object *state_read_existing(const struct state_filter *filter);
bool session_exists(enum side side, const char *name);
const char *path_state(const char *dir);
const char *state_session_operand(enum side side, const char *name);
const char *state_disk_stuck(struct json_object *disk);
bool state_disk_write_protected(struct json_object *disk);

#endif

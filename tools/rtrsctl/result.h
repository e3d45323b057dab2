/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a command has changed, as lines of text or as the object that --json prints. */
#ifndef RTRSCTL_RESULT_H
#define RTRSCTL_RESULT_H

#include "util.h"

/* rtrsctl(8) lists the actions, and what @name is for each. @session may be NULL. */
struct change {
	const char *action, *name, *session;
};

#define CHANGE(...)	(&(const struct change){ __VA_ARGS__ })

void result_begin(bool as_json, bool dry_run);
bool result_is_json(void);
__printf(2, 3) void result_note(const struct change *change, const char *fmt, ...);
__printf(2, 3) void result_say(const struct change *change, const char *fmt, ...);
void result_set(const char *key, const char *text);
void result_end(enum status status);

#endif

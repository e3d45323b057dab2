/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The limits on an export's IO, and keeping them in force. */
#ifndef RTRSCTL_THROTTLE_H
#define RTRSCTL_THROTTLE_H

#include "limit.h"

/* What rtrsctl has set for an export. If it has set nothing, @cgroup is NULL. */
struct throttle {
	const char *cgroup;
	const char *limits[NR_IO_LIMITS];
};

struct throttle throttle_of(const char *name);
bool throttle_in_force(const char *name);
enum status throttle_set(const char *name, const char *device, const char *const *limits,
			 enum status (*attach)(const char *cgroup, const void *context),
			 const void *context);
enum status throttle_remove(const char *name, enum status (*remove_export)(const char *name));
enum status throttle_refresh(const char *name);

#endif

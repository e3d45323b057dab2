/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cgroups of exports. A cgroup is named by its path in the version 2 hierarchy. */
#ifndef RTRSCTL_CGROUP_H
#define RTRSCTL_CGROUP_H

#include "util.h"

#define NO_CGROUP	"/"

const char *cgroup_for_export(const char *name);
bool cgroup_exists(const char *cgroup);
enum status cgroup_create(const char *cgroup);
void cgroup_remove(const char *cgroup);
enum status cgroup_limit(const char *cgroup, const char *device, const char *const *values);
bool cgroup_limits(const char *cgroup, const char *device, const char *const *values);
void cgroup_lift(const char *cgroup);

#endif

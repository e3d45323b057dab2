/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The paths of a session, which go by their names in sysfs. */
#ifndef RTRSCTL_PATH_H
#define RTRSCTL_PATH_H

#include "address.h"
#include "sysfs.h"

#define PATHS_MAX	128

const char *path_source(const char *path);
const char *path_destination(const char *path);
struct list paths_of(enum side side, const char *session);
const char *path_find(const char *session, const struct route *route);
const char *path_operand(enum side side, const char *session, const char *text);
bool path_is_last(enum side side, const char *session, const char *path);
enum status route_check_usable(const struct route *route);
const char *route_obstacle(const struct route *route);
enum status path_add(const char *session, const struct route *route);
enum status path_reconnect(const char *session, const char *path);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which files make up the configuration. */
#ifndef RTRSCTL_CONFIG_FILES_H
#define RTRSCTL_CONFIG_FILES_H

#include "util.h"

#define CONFIG_DIR	"/etc/rtrs"

bool config_exists(void);
struct list config_files(const char *given);

#endif

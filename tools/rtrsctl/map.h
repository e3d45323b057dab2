/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mapping a disk, as the command line or the configuration file describes it. */
#ifndef RTRSCTL_MAP_H
#define RTRSCTL_MAP_H

#include "spec.h"

enum status map_disk(const struct session_spec *session, const struct disk_spec *disk,
		     const struct list *routes);

#endif

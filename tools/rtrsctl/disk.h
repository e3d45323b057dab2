/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The client's mapped disks, which go by kernel names such as "rnbd0". */
#ifndef RTRSCTL_DISK_H
#define RTRSCTL_DISK_H

#include "util.h"

struct list disks_all(void);
struct list disks_matching(const char *text);
const char *disk_operand(const char *text);
const char *disk_find(const char *session, const char *export);
const char *disk_session(const char *disk);
const char *disk_export(const char *disk);
long long disk_size(const char *disk);
bool disk_is_open_exclusively(const char *disk);
enum status disk_unmap(const char *disk, bool force);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Secrets, in files and in the modules' keyrings. A key's name is "rtrs[-old]:IDENTITY". */
#ifndef RTRSCTL_KEY_H
#define RTRSCTL_KEY_H

#include "sysfs.h"

const char *parse_identity(const char *identity);
const char *key_name(const char *identity, bool old);
const char *key_read_file(const char *file, const char *typed);
struct list key_names(enum side side);
struct list keys_in_use(void);
bool key_is_loaded(enum side side, const char *name);
enum status key_load(enum side side, const char *name, const char *secret);
enum status key_unload(enum side side, const char *name);

#endif

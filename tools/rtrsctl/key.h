/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Secrets, in files and in the modules' keyrings. A key's name is "rtrs[-old]:IDENTITY". */
#ifndef RTRSCTL_KEY_H
#define RTRSCTL_KEY_H

#include "sysfs.h"

const char *parse_identity(const char *identity);
const char *key_name(const char *identity, bool old);
const char *key_identity(const char *name);
bool key_is_old(const char *name);
struct list key_identities(const struct list *names);
const char *key_read_file(const char *file, const char *typed);
struct list key_names(enum side side);
struct list keys_in_use(void);
bool key_is_loaded(enum side side, const char *name);
struct list key_fingerprints(enum side side, struct list *names);
const char *key_fingerprint(enum side side, const char *name);
void key_warn_not_replaced(const char *identity, const char *secret, const char *file);
enum status key_load(enum side side, const char *name, const char *secret);
enum status key_unload(enum side side, const char *name);

#endif

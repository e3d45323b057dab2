/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server's limits for each identity. */
#ifndef RTRSCTL_IDENTITY_H
#define RTRSCTL_IDENTITY_H

#include "limit.h"

struct list identities_limited(void);
void identity_read_limits(const char *name, const char **limits);
enum status identity_write_limits(const char *name, const char *const *limits);
void identities_to_json(struct json_object *array, const char *only);
void identities_print(struct json_object *document);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The values of limits, as people write them. */
#ifndef RTRSCTL_LIMIT_H
#define RTRSCTL_LIMIT_H

#include "command.h"
#include "output.h"

/* A limit's value is its decimal digits, or this text, which the kernel takes too. */
#define NO_LIMIT	"max"

enum { READ_IOPS, WRITE_IOPS, READ_BANDWIDTH, WRITE_BANDWIDTH, NR_IO_LIMITS };
enum { MOST_SESSIONS, MOST_MEMORY, NR_IDENTITY_LIMITS };

struct limit {
	const char *key;	/* in the configuration file */
	const char *member;	/* in JSON */
	const char *kernel;	/* in io.max, or in the identity's directory */
	enum option_id option;
	bool in_bytes;
	const char *suffix;	/* may follow the value */
	long long min, max;
};

/* Each table ends with an empty entry. An array of values runs parallel to its table. */
extern const struct limit io_limits[], identity_limits[];

bool limits_parse_key(const struct limit *limits, const char **values, const char *key,
		      const char *text);
void limits_parse_options(const struct limit *limits, const char **values, const struct args *args);
void limits_lift(const struct limit *limits, const char **values);
bool limits_given(const struct limit *limits, const char *const *values);
bool limits_any(const struct limit *limits, const char *const *values);
bool limits_same(const struct limit *limits, const char *const *a, const char *const *b);
const char *limits_describe(const struct limit *limits, const char *const *values);
void limits_to_json(const struct limit *limits, const char *const *values,
		    struct json_object *object);

#endif

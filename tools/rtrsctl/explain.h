/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the errno of a connect or an open to its cause, in words. */
#ifndef RTRSCTL_EXPLAIN_H
#define RTRSCTL_EXPLAIN_H

#include "util.h"

struct attempt {
	const char *session;
	const char *export;	/* NULL for a path */
	const char *servers;	/* NULL if the session has its paths already */
	struct list log;	/* what the kernel said of the session meanwhile */
};

int attempt_write(struct attempt *attempt, const char *dir, const char *file, const char *value);
enum status explain(const struct attempt *attempt, int error);
enum status explain_export(const char *name, int error);

#endif

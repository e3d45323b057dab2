/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the errno of a write to sysfs into a message and an exit code. */
#ifndef RTRSCTL_EXPLAIN_H
#define RTRSCTL_EXPLAIN_H

#include "util.h"

/* A client's attempt to connect a path or to open a disk, with the names for its messages. */
struct attempt {
	const char *session;
	const char *export;	/* NULL if only a path is connected */
	const char *servers;	/* NULL if the session has its paths already */
	bool takes_over;	/* the disk is to be taken from another writer */
	struct list log;	/* what the kernel said of the session meanwhile */
};

int attempt_write(struct attempt *attempt, const char *dir, const char *file, const char *value);
enum status explain(const struct attempt *attempt, int error);
enum status explain_export(const char *name, int error);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the errno of a write to sysfs into a message and an exit code. */
#ifndef RTRSCTL_EXPLAIN_H
#define RTRSCTL_EXPLAIN_H

#include "util.h"

/* A client's attempt to connect a path or to open a disk, with the names for its messages. */
struct attempt {
	const char *session;
	const char *export;	/* NULL if only a path is connected */
	bool takes_over;	/* the disk is to be taken from another writer */
	const struct list *routes;	/* those that are to be connected, or NULL */
	const char *identity;	/* the session's, or NULL */
	const char *port;	/* NULL to leave it out of messages */
	int kmsg;	/* the kernel's log while the attempt lasts, or -1 */
	struct list log;	/* what the kernel said of the session meanwhile */
	struct list failures;	/* of that, "PATH cannot connect: REASON" for each path */
};

void attempt_begin(struct attempt *attempt);
int attempt_end(struct attempt *attempt, int error);
const char *attempt_reason(const struct attempt *attempt, int error);
int attempt_write(struct attempt *attempt, const char *dir, const char *file, const char *value);
enum status explain(const struct attempt *attempt, int error);
enum status explain_reconnect(const char *path, const char *reason, int error);
enum status explain_export(const char *name, int error);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The syntax of the configuration file: lines, comments, [sections] and KEY = VALUE. */
#ifndef RTRSCTL_INI_H
#define RTRSCTL_INI_H

/*
 * The texts that these callbacks get are in scratch memory, and have no quotes or white
 * space around them. During a call, error_context names the file and the line.
 */
struct ini_ops {
	/* A line "[TYPE NAME]" was read. @name is "" if the line has none. */
	void (*section)(void *context, const char *type, const char *name);
	/* A line "KEY = VALUE" or "KEY: VALUE" was read. */
	void (*entry)(void *context, const char *key, const char *value);
};

void ini_read(const char *file, const struct ini_ops *ops, void *context);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The settings, which can be changed while the modules run. Each is one file in sysfs. */
#ifndef RTRSCTL_SETTING_H
#define RTRSCTL_SETTING_H

#include "sysfs.h"

/* A scope is the kind of object that has a setting. These are bits, as "tos" has two scopes. */
enum scope {
	OF_SESSION = 1,
	OF_PATH = 2,
	OF_DISK = 4,
	OF_SERVER = 8,
};

struct setting {
	const char *name;
	unsigned int scopes;
	enum { NUMBER, POLICY, FLAG } type;
	long long min, max;
	const char *initial;	/* the default; NULL if a module parameter has it */
	const char *help;
};

struct assignment {
	const struct setting *setting;
	const char *value;	/* as setting_read() would give it */
};

struct list settings_of(unsigned int scopes);
void settings_print_help(void);
const struct setting *setting_find(const char *name, unsigned int scopes);
const char *setting_read(const struct setting *setting, const char *dir);
const char *setting_initial(const struct setting *setting);
enum status setting_write(const struct setting *setting, const char *dir, const char *value);

void assignments_add(struct list *assignments, const struct setting *setting, const char *text);
void assignments_parse(struct list *assignments, const char *text, unsigned int scopes);
const char *assigned_value(const struct list *assignments, const struct setting *setting);
enum status assignments_write(const struct list *assignments, enum scope scope, const char *dir);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The scratch disk as the self-test's client sees it. */
#ifndef RTRSCTL_SELFTEST_TARGET_H
#define RTRSCTL_SELFTEST_TARGET_H

#include "../map.h"
#include "../output.h"
#include "label.h"

struct target {
	struct session_spec session;
	char *token;	/* in shared memory; empty until target_find() has succeeded */
	int job_seconds;
	bool quick;
};

const char *target_disk(const struct target *target);
int target_open(const struct target *target);
enum status target_find(const struct target *target, struct json_object *found);
enum status target_map(const struct target *target);
enum status target_final_facts(const struct target *target, struct json_object *found);
enum status targets_unmap(void);

#endif

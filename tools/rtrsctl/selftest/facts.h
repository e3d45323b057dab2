/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the self-test's report says of one host. */
#ifndef RTRSCTL_SELFTEST_FACTS_H
#define RTRSCTL_SELFTEST_FACTS_H

#include "step.h"

struct json_object *facts_begin(struct json_object *report, enum side side);
void facts_add_modules(void);
void facts_add_activity(void);
void facts_add_log(void);

#endif

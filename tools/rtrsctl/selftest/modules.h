/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unloading the modules that the self-test has loaded. */
#ifndef RTRSCTL_SELFTEST_MODULES_H
#define RTRSCTL_SELFTEST_MODULES_H

#include "../sysfs.h"

struct list modules_absent(enum side side);
void modules_restore(enum side side, const struct list *absent);

#endif

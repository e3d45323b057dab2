/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The self-test's report as text. */
#ifndef RTRSCTL_SELFTEST_REPORT_H
#define RTRSCTL_SELFTEST_REPORT_H

#include "../output.h"

void report_print(struct json_object *report);

#endif

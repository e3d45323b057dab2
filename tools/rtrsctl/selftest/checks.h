/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The self-test's steps that do IO. */
#ifndef RTRSCTL_SELFTEST_CHECKS_H
#define RTRSCTL_SELFTEST_CHECKS_H

#include "target.h"

void test_sizes(const struct target *target);
void test_failover(const struct target *target);
void test_benchmark(const struct target *target);

#endif

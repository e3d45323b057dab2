/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The self-test's scratch disk on the server, which is a loop device over a file in memory. */
#ifndef RTRSCTL_SELFTEST_LOOP_H
#define RTRSCTL_SELFTEST_LOOP_H

#include "../util.h"

int loop_make_file(void);
const char *loop_attach(int file);
struct list loops_of_selftest(void);
bool loop_is_scratch(const char *device);
enum status loop_remove(const char *name);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The self-test's steps, which can fail, hang or be interrupted without costing the report. */
#ifndef RTRSCTL_SELFTEST_STEP_H
#define RTRSCTL_SELFTEST_STEP_H

#include "../command.h"
#include "../output.h"

/*
 * A step runs in a process of its own, so it changes no variable of its caller. It adds
 * its results to @found, and what it prints becomes its messages.
 */
typedef enum status (*step_fn)(const void *context, struct json_object *found);

struct json_object *steps_begin(const struct args *args, enum side side);
bool step_test(const char *name, step_fn run, const void *context);
bool step_clean_up(const char *name, step_fn run, const void *context);
bool step_test_into(const char *name, step_fn run, const void *context, struct json_object *into);
bool step_gather(const char *name, step_fn run, const void *context, struct json_object *into);
void step_made_progress(void);
int step_timeout(void);
bool steps_hung(void);
enum status steps_status(void);
enum status steps_end(const struct args *args);

void *shared_memory(int fd, size_t size);
int memory_file(const char *text);
char *file_text(int fd);

#endif

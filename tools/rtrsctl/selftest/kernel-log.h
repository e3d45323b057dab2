/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the kernel has to say about the self-test: its log, and where tasks wait. */
#ifndef RTRSCTL_SELFTEST_KERNEL_LOG_H
#define RTRSCTL_SELFTEST_KERNEL_LOG_H

#include <sys/types.h>

#include "../output.h"

void kernel_log_mark_start(void);
void kernel_log_add(struct json_object *object, const struct list *adapter_words);
void kernel_stacks_add(struct json_object *object, pid_t group);

#endif

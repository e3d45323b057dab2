// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fault injection points, under rtrs/ in debugfs.
 */
#include <linux/debugfs.h>
#include <linux/fault-inject.h>

#include "fault.h"

static const char * const rtrs_fault_names[RTRS_NR_FAULTS] = {
	[RTRS_FAULT_POST] = "fail_post",
	[RTRS_FAULT_COMPLETION] = "fail_completion",
	[RTRS_FAULT_CONNECT] = "fail_connect",
	[RTRS_FAULT_MAP] = "fail_map",
};

static struct fault_attr rtrs_faults[RTRS_NR_FAULTS] = {
	[0 ... RTRS_NR_FAULTS - 1] = FAULT_ATTR_INITIALIZER,
};

static struct dentry *rtrs_fault_dir;

bool rtrs_should_fail(enum rtrs_fault fault)
{
	/*
	 * Testing the probability first leaves a task's fail-nth count alone,
	 * which posts and completions are frequent enough to use up.
	 */
	return READ_ONCE(rtrs_faults[fault].probability) &&
	       should_fail(&rtrs_faults[fault], 1);
}
EXPORT_SYMBOL_GPL(rtrs_should_fail);

void rtrs_fault_init(void)
{
	int i;

	rtrs_fault_dir = debugfs_create_dir("rtrs", NULL);
	for (i = 0; i < RTRS_NR_FAULTS; i++) {
		rtrs_faults[i].verbose = 0;
		fault_create_debugfs_attr(rtrs_fault_names[i], rtrs_fault_dir,
					  &rtrs_faults[i]);
	}
}

void rtrs_fault_exit(void)
{
	debugfs_remove_recursive(rtrs_fault_dir);
}

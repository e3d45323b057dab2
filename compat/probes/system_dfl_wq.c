// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux 6.17 added system_dfl_wq in place of system_unbound_wq. */
#include <linux/workqueue.h>

static inline void probe(struct work_struct *work)
{
	queue_work(system_dfl_wq, work);
}

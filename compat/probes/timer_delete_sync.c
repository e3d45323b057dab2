// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux 6.2 renamed del_timer_sync(), and only later updates of 6.1 followed. */
#include <linux/timer.h>

static inline void probe(struct timer_list *timer)
{
	timer_delete_sync(timer);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 7.3 a kernel thread has to ask for the root filesystem. */
#include <linux/fs_struct.h>

static inline void probe(bool *entered)
{
	scoped_with_init_fs()
		WRITE_ONCE(*entered, true);
}

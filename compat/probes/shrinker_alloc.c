// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 6.7 the kernel allocates shrinkers. */
#include <linux/shrinker.h>

static inline void probe(struct shrinker **shrinker)
{
	*shrinker = shrinker_alloc(0, "probe");
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What kernels before 6.12 lack.
 */
#ifndef RTRS_COMPAT_H
#define RTRS_COMPAT_H

#include <linux/shrinker.h>
#include <linux/slab.h>

/* This flag came with shrinker_alloc(). */
#ifndef SHRINKER_ALLOCATED
static inline struct shrinker *shrinker_alloc(unsigned int flags,
					      const char *name)
{
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);

	if (!shrinker)
		return NULL;
	shrinker->seeks = DEFAULT_SEEKS;
	return shrinker;
}

/* A failure only leaves idle memory to the periodic trim. */
static inline void shrinker_register(struct shrinker *shrinker)
{
	register_shrinker(shrinker, KBUILD_MODNAME);
}

static inline void shrinker_free(struct shrinker *shrinker)
{
	unregister_shrinker(shrinker);
	kfree(shrinker);
}
#endif

#endif /* RTRS_COMPAT_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Memory, timers, workqueues, paths, addresses and tracing on older kernels.
 */
#ifndef RTRS_COMPAT_KERNEL_H
#define RTRS_COMPAT_KERNEL_H

#ifndef HAVE_KMALLOC_OBJ
#include <linux/slab.h>

/* The flags are optional, and GFP_KERNEL by default. */
#define compat_second(first, second, ...)	((void)(first), (second))
#define compat_gfp(...)				compat_second(0, ##__VA_ARGS__, GFP_KERNEL)

#define kmalloc_obj(obj, ...)		kmalloc(sizeof(obj), compat_gfp(__VA_ARGS__))
#define kzalloc_obj(obj, ...)		kzalloc(sizeof(obj), compat_gfp(__VA_ARGS__))
#define kvzalloc_obj(obj, ...)		kvzalloc(sizeof(obj), compat_gfp(__VA_ARGS__))
#define kmalloc_objs(obj, count, ...)	kmalloc_array(count, sizeof(obj), compat_gfp(__VA_ARGS__))
#define kzalloc_objs(obj, count, ...)	kcalloc(count, sizeof(obj), compat_gfp(__VA_ARGS__))
#define kvmalloc_objs(obj, count, ...)	kvmalloc_array(count, sizeof(obj), compat_gfp(__VA_ARGS__))
#define kvzalloc_objs(obj, count, ...)	kvcalloc(count, sizeof(obj), compat_gfp(__VA_ARGS__))
#define kzalloc_flex(obj, member, count, ...) \
	kzalloc(struct_size((typeof(obj) *)NULL, member, count), compat_gfp(__VA_ARGS__))
#define kvzalloc_flex(obj, member, count, ...) \
	kvzalloc(struct_size((typeof(obj) *)NULL, member, count), compat_gfp(__VA_ARGS__))
#endif

#ifndef HAVE_SHRINKER_ALLOC
#include <linux/shrinker.h>
#include <linux/slab.h>

static inline struct shrinker *shrinker_alloc(unsigned int flags, const char *name)
{
	struct shrinker *shrinker = kzalloc_obj(*shrinker);

	if (!shrinker)
		return NULL;
	shrinker->seeks = DEFAULT_SEEKS;
	return shrinker;
}

/* If this fails, the server's periodic trim still frees idle memory. */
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

#ifndef HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync	del_timer_sync
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU	0
#endif

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq	system_unbound_wq
#endif

/* The threads of an older kernel always see the root filesystem. */
#ifndef HAVE_SCOPED_WITH_INIT_FS
#define scoped_with_init_fs()
#endif

#ifndef HAVE_INET_ADDR_IS_ANY_STORAGE
#include <linux/inet.h>

#define inet_addr_is_any(addr)	inet_addr_is_any((struct sockaddr *)(addr))
#endif

/* The ids of drivers are part of the kernel's ABI, and never change. */
#ifndef HAVE_RDMA_DRIVER_MANA
#define RDMA_DRIVER_MANA	(RDMA_DRIVER_ERDMA + 1)
#endif

#ifndef HAVE_ASSIGN_STR_NO_SOURCE
#include <linux/string.h>

/* A string's @location has its length in the upper half, and its offset in the lower. */
static inline void compat_trace_string(void *entry, u32 *field, u32 location, const char *text)
{
	*field = location;
	strscpy(entry + (location & 0xffff), text, location >> 16);
}
#endif

#endif /* RTRS_COMPAT_KERNEL_H */

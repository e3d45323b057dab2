/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_CACHE_H
#define RNBD_CLT_CACHE_H

#include <linux/bitops.h>

enum {
	/* A write was acknowledged after the last flush was sent. */
	RNBD_CLT_UNFLUSHED,
	/* Such a write was acknowledged after the last periodic check. */
	RNBD_CLT_WRITTEN,
};

/**
 * struct rnbd_clt_cache - whether the server's write cache may hold a disk's data
 * @bits: see above
 *
 * If it may, a reboot of the server loses acknowledged writes, and the disk must
 * not resume.
 */
struct rnbd_clt_cache {
	unsigned long bits;
};

static inline bool rnbd_clt_cache_unflushed(const struct rnbd_clt_cache *cache)
{
	return test_bit(RNBD_CLT_UNFLUSHED, &cache->bits);
}

/* Each bit is tested first, so that CPUs keep sharing the line while it stays set. */
static inline void rnbd_clt_cache_note_write(struct rnbd_clt_cache *cache)
{
	if (!test_bit(RNBD_CLT_UNFLUSHED, &cache->bits))
		set_bit(RNBD_CLT_UNFLUSHED, &cache->bits);
	if (!test_bit(RNBD_CLT_WRITTEN, &cache->bits))
		set_bit(RNBD_CLT_WRITTEN, &cache->bits);
}

/*
 * A flush covers the writes that have completed when it is sent, and no others.
 * Returns true if there are any. If that flush then fails, the caller must call
 * rnbd_clt_cache_flush_failed().
 */
static inline bool rnbd_clt_cache_begin_flush(struct rnbd_clt_cache *cache)
{
	return test_and_clear_bit(RNBD_CLT_UNFLUSHED, &cache->bits);
}

static inline void rnbd_clt_cache_flush_failed(struct rnbd_clt_cache *cache)
{
	set_bit(RNBD_CLT_UNFLUSHED, &cache->bits);
}

/* Returns true if there are unflushed writes, but none since the last call. */
static inline bool rnbd_clt_cache_gone_idle(struct rnbd_clt_cache *cache)
{
	return rnbd_clt_cache_unflushed(cache) &&
	       !test_and_clear_bit(RNBD_CLT_WRITTEN, &cache->bits);
}

#endif /* RNBD_CLT_CACHE_H */

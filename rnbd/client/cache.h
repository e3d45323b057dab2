/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_CACHE_H
#define RNBD_CLT_CACHE_H

#include <linux/atomic.h>
#include <linux/bitops.h>
#include <linux/errno.h>

enum {
	/* A write was acknowledged after the last flush was sent. */
	RNBD_CLT_UNFLUSHED,
	/* Such a write was acknowledged after the last periodic check. */
	RNBD_CLT_WRITTEN,
	/* The driver's own flush is under way. */
	RNBD_CLT_IDLE_FLUSHING,
	/* That flush has failed, and no application has been told. */
	RNBD_CLT_ERROR_OWED,
};

/**
 * struct rnbd_clt_cache - whether the server's write cache may hold a disk's data
 * @bits: see above
 * @cleaning: flushes under way that cover unflushed writes
 * @failures: counts failed flushes, to show the server that their answers have arrived
 *
 * If it may, a reboot of the server loses acknowledged writes, and the disk must
 * not resume.
 */
struct rnbd_clt_cache {
	unsigned long bits;
	atomic_t cleaning;
	atomic_t failures;
};

static inline bool rnbd_clt_cache_unflushed(const struct rnbd_clt_cache *cache)
{
	/* Pairs with rnbd_clt_cache_end_cleaning(), so that a failed flush is seen in one place. */
	return atomic_read_acquire(&cache->cleaning) || test_bit(RNBD_CLT_UNFLUSHED, &cache->bits);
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
 * Returns true if there are any. The caller must then call
 * rnbd_clt_cache_end_cleaning() when that flush has ended.
 */
static inline bool rnbd_clt_cache_begin_flush(struct rnbd_clt_cache *cache)
{
	atomic_inc(&cache->cleaning);
	if (test_and_clear_bit(RNBD_CLT_UNFLUSHED, &cache->bits))
		return true;
	atomic_dec(&cache->cleaning);
	return false;
}

static inline void rnbd_clt_cache_end_cleaning(struct rnbd_clt_cache *cache, int err)
{
	if (err)
		set_bit(RNBD_CLT_UNFLUSHED, &cache->bits);
	atomic_dec_return_release(&cache->cleaning);
}

/* Does @err say that a flush was not carried out, and so tell nothing about the cache? */
static inline bool rnbd_clt_flush_missed(int err)
{
	return err == -ECONNABORTED || err == -EAGAIN || err == -ENOMEM || err == -ENOTCONN;
}

static inline void rnbd_clt_cache_begin_idle_flush(struct rnbd_clt_cache *cache)
{
	set_bit(RNBD_CLT_IDLE_FLUSHING, &cache->bits);
}

/*
 * A device may report lost writes to one flush only. If that is the driver's own, the
 * application's next flush gets the error. Returns true if none was owed before.
 */
static inline bool rnbd_clt_cache_end_idle_flush(struct rnbd_clt_cache *cache, int err)
{
	bool news = false;

	if (err && !rnbd_clt_flush_missed(err)) {
		news = !test_and_set_bit(RNBD_CLT_ERROR_OWED, &cache->bits);
		atomic_inc(&cache->failures);
	}
	clear_bit_unlock(RNBD_CLT_IDLE_FLUSHING, &cache->bits);
	return news;
}

/* Returns what becomes of an application's flush that the server has ended with @err. */
static inline int rnbd_clt_cache_end_flush(struct rnbd_clt_cache *cache, int err)
{
	if (rnbd_clt_flush_missed(err))
		return err;
	if (err) {
		atomic_inc(&cache->failures);
		clear_bit(RNBD_CLT_ERROR_OWED, &cache->bits);
		return err;
	}
	/* The driver's flush may have got the error, and be about to say so. */
	if (test_bit_acquire(RNBD_CLT_IDLE_FLUSHING, &cache->bits))
		return -EAGAIN;
	return test_and_clear_bit(RNBD_CLT_ERROR_OWED, &cache->bits) ? -EIO : 0;
}

/* Returns true if there are unflushed writes, but none since the last call. */
static inline bool rnbd_clt_cache_gone_idle(struct rnbd_clt_cache *cache)
{
	return test_bit(RNBD_CLT_UNFLUSHED, &cache->bits) &&
	       !test_and_clear_bit(RNBD_CLT_WRITTEN, &cache->bits);
}

#endif /* RNBD_CLT_CACHE_H */

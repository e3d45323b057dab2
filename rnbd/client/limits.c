// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A disk's limits for the block layer. The transport decides how large a request can
 * be, and the server's device decides all else.
 */
#include <linux/sizes.h>

#include "limits.h"
#include "rtrs.h"
#include "wire.h"

static void rnbd_clt_set_device_limits(struct queue_limits *lim, const struct rnbd_disk_info *info)
{
	lim->physical_block_size = info->physical_block_size;
	lim->alignment_offset = info->alignment_offset;
	lim->io_min = info->io_min;
	lim->io_opt = info->io_opt;
	/* A device without a preference is best used in the transport's largest requests. */
	if (!info->io_opt && info->io_min <= info->physical_block_size)
		lim->io_opt = lim->max_hw_sectors << SECTOR_SHIFT;
	lim->max_hw_discard_sectors = info->max_discard_sectors;
	lim->discard_granularity = info->discard_granularity;
	lim->discard_alignment = info->discard_alignment;
	lim->max_secure_erase_sectors = info->max_secure_erase_sectors;
	lim->max_write_zeroes_sectors = info->max_write_zeroes_sectors;

	lim->features &= ~BLK_FEAT_ROTATIONAL;
	if (info->rotational)
		lim->features |= BLK_FEAT_ROTATIONAL;
	/* A cache is never taken away, since the server counts on flushes once it gets them. */
	if (info->write_cache)
		lim->features |= BLK_FEAT_WRITE_CACHE;
	if (info->fua)
		lim->features |= BLK_FEAT_FUA;
}

struct queue_limits rnbd_clt_limits(const struct rnbd_disk_info *info,
				    const struct rtrs_attrs *attrs)
{
	struct queue_limits lim = {
		.logical_block_size = info->block_size,
		/* The block layer insists on a page; a longer request is sent in parts. */
		.max_hw_sectors = max_t(u32, attrs->max_io_size, PAGE_SIZE) >> SECTOR_SHIFT,
		.max_segments = min_t(u32, attrs->max_segments, USHRT_MAX),
		.virt_boundary_mask = SZ_4K - 1,
	};

	rnbd_clt_set_device_limits(&lim, info);
	return lim;
}

bool rnbd_clt_limits_differ(const struct rnbd_disk_info *a, const struct rnbd_disk_info *b)
{
	return a->physical_block_size != b->physical_block_size ||
	       a->alignment_offset != b->alignment_offset || a->io_min != b->io_min ||
	       a->io_opt != b->io_opt || a->max_discard_sectors != b->max_discard_sectors ||
	       a->discard_granularity != b->discard_granularity ||
	       a->discard_alignment != b->discard_alignment ||
	       a->max_secure_erase_sectors != b->max_secure_erase_sectors ||
	       a->max_write_zeroes_sectors != b->max_write_zeroes_sectors ||
	       a->rotational != b->rotational || a->write_cache != b->write_cache ||
	       a->fua != b->fua;
}

/* This waits until all requests of the queue have ended, and holds new ones meanwhile. */
int rnbd_clt_update_limits(struct request_queue *q, const struct rnbd_disk_info *info)
{
	struct queue_limits lim = queue_limits_start_update(q);

	rnbd_clt_set_device_limits(&lim, info);
	return queue_limits_commit_update_frozen(q, &lim);
}

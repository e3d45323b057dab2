/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tag sets, requests and queue limits on older kernels.
 */
#ifndef RTRS_COMPAT_BLK_MQ_H
#define RTRS_COMPAT_BLK_MQ_H

#ifdef HAVE_MQ_SHOULD_MERGE
#include <linux/blk-mq.h>

static inline int compat_alloc_tag_set(struct blk_mq_tag_set *set)
{
	set->flags |= BLK_MQ_F_SHOULD_MERGE;
	return blk_mq_alloc_tag_set(set);
}

#define blk_mq_alloc_tag_set	compat_alloc_tag_set
#endif

#ifndef HAVE_RQ_MAP_SG_NO_QUEUE
#include <linux/blk-mq.h>

static inline int compat_rq_map_sg(struct request *rq, struct scatterlist *sg)
{
	return blk_rq_map_sg(rq->q, rq, sg);
}

#define blk_rq_map_sg	compat_rq_map_sg
#endif

#ifndef HAVE_QUEUE_LIMITS_FEATURES
#include <linux/blk-mq.h>

#define BLK_FEAT_WRITE_CACHE	BIT(0)
#define BLK_FEAT_FUA		BIT(1)
#define BLK_FEAT_ROTATIONAL	BIT(2)

/* The members of today's struct queue_limits that RNBD sets. */
struct compat_queue_limits {
	unsigned int features;
	unsigned int logical_block_size;
	unsigned int physical_block_size;
	unsigned int alignment_offset;
	unsigned int max_hw_sectors;
	unsigned int io_min;
	unsigned int io_opt;
	unsigned short max_segments;
	unsigned long virt_boundary_mask;
	unsigned int max_hw_discard_sectors;
	unsigned int discard_granularity;
	unsigned int discard_alignment;
	unsigned int max_secure_erase_sectors;
	unsigned int max_write_zeroes_sectors;
};

#ifdef HAVE_ALLOC_DISK_LIMITS
static inline struct gendisk *compat_alloc_limited_disk(struct blk_mq_tag_set *set,
							const struct compat_queue_limits *want,
							void *queuedata)
{
	struct queue_limits lim = {
		.logical_block_size = want->logical_block_size,
		.max_hw_sectors = want->max_hw_sectors,
		.max_segments = want->max_segments,
		.virt_boundary_mask = want->virt_boundary_mask,
	};

	return blk_mq_alloc_disk(set, &lim, queuedata);
}

static inline void compat_set_device_limits(struct request_queue *q,
					    const struct compat_queue_limits *want)
{
	struct queue_limits lim = queue_limits_start_update(q);

	lim.physical_block_size = want->physical_block_size;
	lim.alignment_offset = want->alignment_offset;
	lim.io_min = want->io_min;
	lim.io_opt = want->io_opt;
	lim.max_hw_discard_sectors = want->max_hw_discard_sectors;
	lim.discard_granularity = want->discard_granularity;
	lim.discard_alignment = want->discard_alignment;
	lim.max_secure_erase_sectors = want->max_secure_erase_sectors;
	lim.max_write_zeroes_sectors = want->max_write_zeroes_sectors;
	queue_limits_commit_update(q, &lim);
}
#else
static inline struct gendisk *compat_alloc_limited_disk(struct blk_mq_tag_set *set,
							const struct compat_queue_limits *want,
							void *queuedata)
{
	struct gendisk *gd = blk_mq_alloc_disk(set, queuedata);

	if (IS_ERR(gd))
		return gd;
	blk_queue_logical_block_size(gd->queue, want->logical_block_size);
	blk_queue_max_hw_sectors(gd->queue, want->max_hw_sectors);
	blk_queue_max_segments(gd->queue, want->max_segments);
	blk_queue_virt_boundary(gd->queue, want->virt_boundary_mask);
	return gd;
}

static inline void compat_set_device_limits(struct request_queue *q,
					    const struct compat_queue_limits *want)
{
	blk_queue_physical_block_size(q, want->physical_block_size);
	blk_queue_alignment_offset(q, want->alignment_offset);
	blk_queue_io_min(q, want->io_min);
	blk_queue_io_opt(q, want->io_opt);
	blk_queue_max_discard_sectors(q, want->max_hw_discard_sectors);
	blk_queue_max_secure_erase_sectors(q, want->max_secure_erase_sectors);
	blk_queue_max_write_zeroes_sectors(q, want->max_write_zeroes_sectors);
	q->limits.discard_granularity = want->discard_granularity;
	q->limits.discard_alignment = want->discard_alignment;
}
#endif

static inline void compat_set_limits(struct request_queue *q,
				     const struct compat_queue_limits *want)
{
	compat_set_device_limits(q, want);
	blk_queue_write_cache(q, want->features & BLK_FEAT_WRITE_CACHE,
			      want->features & BLK_FEAT_FUA);
	if (want->features & BLK_FEAT_ROTATIONAL)
		blk_queue_flag_clear(QUEUE_FLAG_NONROT, q);
	else
		blk_queue_flag_set(QUEUE_FLAG_NONROT, q);
}

static inline struct gendisk *compat_alloc_disk(struct blk_mq_tag_set *set,
						const struct compat_queue_limits *want,
						void *queuedata)
{
	struct gendisk *gd = compat_alloc_limited_disk(set, want, queuedata);

	if (!IS_ERR(gd))
		compat_set_limits(gd->queue, want);
	return gd;
}

/* Of the present limits, this returns those that RNBD reads or keeps in an update. */
static inline struct compat_queue_limits compat_start_update(struct request_queue *q)
{
	struct compat_queue_limits lim = { .max_hw_sectors = queue_max_hw_sectors(q) };

	if (test_bit(QUEUE_FLAG_WC, &q->queue_flags))
		lim.features |= BLK_FEAT_WRITE_CACHE;
	if (test_bit(QUEUE_FLAG_FUA, &q->queue_flags))
		lim.features |= BLK_FEAT_FUA;
	return lim;
}

static inline int compat_commit_update(struct request_queue *q, struct compat_queue_limits *lim)
{
	compat_set_limits(q, lim);
	return 0;
}

#undef blk_mq_alloc_disk
#define blk_mq_alloc_disk		compat_alloc_disk
#define queue_limits			compat_queue_limits
#define queue_limits_start_update	compat_start_update
#define queue_limits_commit_update	compat_commit_update
#endif

#ifndef HAVE_LIMITS_UPDATE_FROZEN
#include <linux/blk-mq.h>

static inline int queue_limits_commit_update_frozen(struct request_queue *q,
						    struct queue_limits *lim)
{
	int err;

	blk_mq_freeze_queue(q);
	err = queue_limits_commit_update(q, lim);
	blk_mq_unfreeze_queue(q);
	return err;
}
#endif

#endif /* RTRS_COMPAT_BLK_MQ_H */

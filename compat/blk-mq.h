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

/* The members of today's struct queue_limits that RNBD sets. */
struct compat_queue_limits {
	unsigned int features;
	unsigned int logical_block_size;
	unsigned int physical_block_size;
	unsigned int max_hw_sectors;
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
		.physical_block_size = want->physical_block_size,
		.max_hw_sectors = want->max_hw_sectors,
		.io_opt = want->io_opt,
		.max_segments = want->max_segments,
		.virt_boundary_mask = want->virt_boundary_mask,
		.max_hw_discard_sectors = want->max_hw_discard_sectors,
		.discard_granularity = want->discard_granularity,
		.discard_alignment = want->discard_alignment,
		.max_secure_erase_sectors = want->max_secure_erase_sectors,
		.max_write_zeroes_sectors = want->max_write_zeroes_sectors,
	};

	return blk_mq_alloc_disk(set, &lim, queuedata);
}
#else
static inline struct gendisk *compat_alloc_limited_disk(struct blk_mq_tag_set *set,
							const struct compat_queue_limits *want,
							void *queuedata)
{
	struct gendisk *gd = blk_mq_alloc_disk(set, queuedata);
	struct request_queue *q;

	if (IS_ERR(gd))
		return gd;
	q = gd->queue;
	blk_queue_logical_block_size(q, want->logical_block_size);
	blk_queue_physical_block_size(q, want->physical_block_size);
	blk_queue_max_hw_sectors(q, want->max_hw_sectors);
	blk_queue_io_opt(q, want->io_opt);
	blk_queue_max_segments(q, want->max_segments);
	blk_queue_virt_boundary(q, want->virt_boundary_mask);
	blk_queue_max_discard_sectors(q, want->max_hw_discard_sectors);
	blk_queue_max_secure_erase_sectors(q, want->max_secure_erase_sectors);
	blk_queue_max_write_zeroes_sectors(q, want->max_write_zeroes_sectors);
	q->limits.discard_granularity = want->discard_granularity;
	q->limits.discard_alignment = want->discard_alignment;
	return gd;
}
#endif

static inline struct gendisk *compat_alloc_disk(struct blk_mq_tag_set *set,
						const struct compat_queue_limits *want,
						void *queuedata)
{
	struct gendisk *gd = compat_alloc_limited_disk(set, want, queuedata);

	if (IS_ERR(gd))
		return gd;
	blk_queue_write_cache(gd->queue, want->features & BLK_FEAT_WRITE_CACHE,
			      want->features & BLK_FEAT_FUA);
	blk_queue_flag_set(QUEUE_FLAG_NONROT, gd->queue);
	return gd;
}

#undef blk_mq_alloc_disk
#define blk_mq_alloc_disk	compat_alloc_disk
#define queue_limits		compat_queue_limits
#endif

#endif /* RTRS_COMPAT_BLK_MQ_H */

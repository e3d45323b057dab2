/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The block layer of 6.12, as far as RNBD needs it, on older kernels.
 */
#ifndef RNBD_COMPAT_H
#define RNBD_COMPAT_H

#include <linux/blk-mq.h>
#include <linux/blkdev.h>
#include <linux/file.h>

/* What RNBD sets of a new disk's limits. */
struct rnbd_limits {
	struct queue_limits queue;
	bool write_cache;
	bool fua;
};

#ifdef BLK_FEAT_WRITE_CACHE

#define rnbd_bdev_handle	file
#define RNBD_OPEN_ARGS		struct gendisk *gd, blk_mode_t mode
#define RNBD_OPEN_DISK		gd
#define RNBD_RELEASE_ARGS	struct gendisk *gd
#define rnbd_assign_str(field, ...)	__assign_str(field)

static inline struct gendisk *rnbd_alloc_disk(struct blk_mq_tag_set *set,
					      struct rnbd_limits *lim,
					      void *queuedata)
{
	if (lim->write_cache)
		lim->queue.features |= BLK_FEAT_WRITE_CACHE;
	if (lim->fua)
		lim->queue.features |= BLK_FEAT_FUA;
	return blk_mq_alloc_disk(set, &lim->queue, queuedata);
}

#else

#define rnbd_bdev_handle	rnbd_old_bdev_handle
#define RNBD_OPEN_ARGS		struct block_device *bdev, fmode_t mode
#define RNBD_OPEN_DISK		(bdev->bd_disk)
#define RNBD_RELEASE_ARGS	struct gendisk *gd, fmode_t mode
#define rnbd_assign_str(field, text)	__assign_str(field, text)

#define BLK_OPEN_READ		FMODE_READ
#define BLK_OPEN_WRITE		FMODE_WRITE

struct rnbd_old_bdev_handle {
	struct block_device *bdev;
	fmode_t mode;
};

static inline struct rnbd_bdev_handle *
bdev_file_open_by_path(const char *path, fmode_t mode, void *holder,
		       const void *holder_ops)
{
	struct rnbd_bdev_handle *handle = kmalloc(sizeof(*handle), GFP_KERNEL);
	struct block_device *bdev;

	if (!handle)
		return ERR_PTR(-ENOMEM);
	handle->mode = holder ? mode | FMODE_EXCL : mode;
	bdev = blkdev_get_by_path(path, handle->mode, holder);
	if (IS_ERR(bdev)) {
		kfree(handle);
		return ERR_CAST(bdev);
	}
	handle->bdev = bdev;
	return handle;
}

static inline struct block_device *file_bdev(struct rnbd_bdev_handle *handle)
{
	return handle->bdev;
}

static inline void bdev_fput(struct rnbd_bdev_handle *handle)
{
	blkdev_put(handle->bdev, handle->mode);
	kfree(handle);
}

static inline struct gendisk *rnbd_alloc_disk(struct blk_mq_tag_set *set,
					      struct rnbd_limits *lim,
					      void *queuedata)
{
	struct gendisk *gd = blk_mq_alloc_disk(set, queuedata);
	const struct queue_limits *want = &lim->queue;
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
	blk_queue_write_cache(q, lim->write_cache, lim->fua);
	blk_queue_flag_set(QUEUE_FLAG_NONROT, q);
	return gd;
}

#endif

#endif /* RNBD_COMPAT_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Opening and querying a block device on older kernels.
 */
#ifndef RTRS_COMPAT_BDEV_H
#define RTRS_COMPAT_BDEV_H

#ifndef HAVE_BLK_MODE_T
#define blk_mode_t	fmode_t
#define BLK_OPEN_READ	FMODE_READ
#define BLK_OPEN_WRITE	FMODE_WRITE
#endif

#ifndef HAVE_BDEV_ROT
#define bdev_rot(bdev)	(!bdev_nonrot(bdev))
#endif

#ifndef HAVE_BDEV_FILE_OPEN
#include <linux/blkdev.h>
#include <linux/slab.h>

/* RNBD never looks into the struct file of a device, so this can pass for one. */
struct compat_bdev_file {
	struct block_device *bdev;
	struct bdev_handle *handle;
	blk_mode_t mode;
	void *holder;
};

#if defined(HAVE_BDEV_OPEN)
static inline struct block_device *compat_bdev_get(struct compat_bdev_file *file, const char *path)
{
	file->handle = bdev_open_by_path(path, file->mode, file->holder, NULL);
	return IS_ERR(file->handle) ? ERR_CAST(file->handle) : file->handle->bdev;
}

static inline void compat_bdev_put(struct compat_bdev_file *file)
{
	bdev_release(file->handle);
}
#elif defined(HAVE_BLK_HOLDER_OPS)
static inline struct block_device *compat_bdev_get(struct compat_bdev_file *file, const char *path)
{
	return blkdev_get_by_path(path, file->mode, file->holder, NULL);
}

static inline void compat_bdev_put(struct compat_bdev_file *file)
{
	blkdev_put(file->bdev, file->holder);
}
#else
static inline struct block_device *compat_bdev_get(struct compat_bdev_file *file, const char *path)
{
	if (file->holder)
		file->mode |= FMODE_EXCL;
	return blkdev_get_by_path(path, file->mode, file->holder);
}

static inline void compat_bdev_put(struct compat_bdev_file *file)
{
	blkdev_put(file->bdev, file->mode);
}
#endif

static inline struct file *bdev_file_open_by_path(const char *path, blk_mode_t mode, void *holder,
						  const void *holder_ops)
{
	struct compat_bdev_file *file = kzalloc_obj(*file);
	struct block_device *bdev;

	if (!file)
		return ERR_PTR(-ENOMEM);
	file->mode = mode;
	file->holder = holder;
	bdev = compat_bdev_get(file, path);
	if (IS_ERR(bdev)) {
		kfree(file);
		return ERR_CAST(bdev);
	}
	file->bdev = bdev;
	return (struct file *)file;
}

static inline struct block_device *file_bdev(struct file *file)
{
	return ((struct compat_bdev_file *)file)->bdev;
}

static inline void bdev_fput(struct file *file)
{
	compat_bdev_put((struct compat_bdev_file *)file);
	kfree(file);
}
#endif

#endif /* RTRS_COMPAT_BDEV_H */

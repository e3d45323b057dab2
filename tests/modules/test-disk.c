// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /dev/testdisk: a small RAM disk that has every block operation and shows
 * which ones reached it.
 *
 * Discard and secure erase fill their range with a byte of their own, so a
 * reader can tell the operation and its exact extent. The parameters flushes,
 * fua_writes and last_ioprio show what leaves no mark in the data.
 *
 * With the parameter tags it is a plain blk-mq disk instead, which can be made to hang.
 */
#include <linux/blk-mq.h>
#include <linux/blkdev.h>
#include <linux/highmem.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#define DISK_BYTES	SZ_8M
#define DISK_SECTORS	(DISK_BYTES >> SECTOR_SHIFT)
#define DISCARDED	'D'
#define ERASED		'E'

static unsigned int flushes;
module_param(flushes, uint, 0644);
MODULE_PARM_DESC(flushes, "Cache flushes so far");

static unsigned int fua_writes;
module_param(fua_writes, uint, 0644);
MODULE_PARM_DESC(fua_writes, "Writes with FUA so far");

static unsigned int last_ioprio;
module_param(last_ioprio, uint, 0644);
MODULE_PARM_DESC(last_ioprio, "IO priority of the latest read or write");

static unsigned int failing_flushes;
module_param(failing_flushes, uint, 0644);
MODULE_PARM_DESC(failing_flushes, "How many of the next flushes fail");

static unsigned int hardware_id;
module_param(hardware_id, uint, 0644);
MODULE_PARM_DESC(hardware_id, "The disk's unique id; 0 for none");

static bool misaligned;
module_param(misaligned, bool, 0444);
MODULE_PARM_DESC(misaligned, "Be a rotating disk whose 4 KiB sectors start at block 7");

static unsigned int tags;
module_param(tags, uint, 0444);
MODULE_PARM_DESC(tags, "Be a blk-mq disk with this many tags, for reads and writes only");

static bool interrupts;
module_param(interrupts, bool, 0644);
MODULE_PARM_DESC(interrupts, "End the requests of blk-mq together, in the next timer interrupt");

/* Guards the counters and the data. */
static DEFINE_SPINLOCK(test_disk_lock);
static struct gendisk *test_disk;
static char *test_disk_data;
static struct blk_mq_tag_set test_disk_tag_set;
static DECLARE_WAIT_QUEUE_HEAD(test_disk_wait);
static bool hung;

static int test_disk_set_hung(const char *value, const struct kernel_param *kp)
{
	int err = param_set_bool(value, kp);

	if (err || hung)
		return err;
	wake_up_all(&test_disk_wait);
	if (test_disk && tags)
		blk_mq_run_hw_queues(test_disk->queue, true);
	return 0;
}

module_param_call(hung, test_disk_set_hung, param_get_bool, &hung, 0644);
MODULE_PARM_DESC(hung, "Answer no request of blk-mq or, without tags, no open");

static void test_disk_transfer(struct bio *bio, char *data)
{
	struct bvec_iter iter;
	struct bio_vec bvec;

	bio_for_each_segment(bvec, bio, iter) {
		if (bio_op(bio) == REQ_OP_WRITE)
			memcpy_from_bvec(data, &bvec);
		else
			memcpy_to_bvec(&bvec, data);
		data += bvec.bv_len;
	}
	last_ioprio = bio->bi_ioprio;
	if (bio->bi_opf & REQ_FUA)
		fua_writes++;
}

static blk_status_t test_disk_execute(struct bio *bio)
{
	unsigned int len = bio->bi_iter.bi_size;
	char *data;

	if (bio->bi_opf & REQ_PREFLUSH)
		flushes++;
	if ((bio->bi_opf & REQ_PREFLUSH) && failing_flushes) {
		failing_flushes--;
		return BLK_STS_IOERR;
	}
	if (!len)
		return BLK_STS_OK;

	data = test_disk_data + (bio->bi_iter.bi_sector << SECTOR_SHIFT);
	switch (bio_op(bio)) {
	case REQ_OP_READ:
	case REQ_OP_WRITE:
		test_disk_transfer(bio, data);
		break;
	case REQ_OP_DISCARD:
		memset(data, DISCARDED, len);
		break;
	case REQ_OP_SECURE_ERASE:
		memset(data, ERASED, len);
		break;
	case REQ_OP_WRITE_ZEROES:
		memset(data, 0, len);
		break;
	default:
		return BLK_STS_NOTSUPP;
	}
	return BLK_STS_OK;
}

static void test_disk_submit_bio(struct bio *bio)
{
	spin_lock(&test_disk_lock);
	bio->bi_status = test_disk_execute(bio);
	spin_unlock(&test_disk_lock);
	bio_endio(bio);
}

static LLIST_HEAD(test_disk_done);

static void test_disk_interrupt(struct timer_list *timer)
{
	struct request *rq, *next;

	llist_for_each_entry_safe(rq, next, llist_del_all(&test_disk_done), ipi_list)
		blk_mq_end_request(rq, BLK_STS_OK);
}

static DEFINE_TIMER(test_disk_timer, test_disk_interrupt);

static blk_status_t test_disk_queue_rq(struct blk_mq_hw_ctx *hctx,
				       const struct blk_mq_queue_data *bd)
{
	blk_status_t status = BLK_STS_OK;
	struct bio *bio;

	if (READ_ONCE(hung))
		return BLK_STS_DEV_RESOURCE;
	blk_mq_start_request(bd->rq);
	spin_lock(&test_disk_lock);
	__rq_for_each_bio(bio, bd->rq)
		status = status ?: test_disk_execute(bio);
	spin_unlock(&test_disk_lock);
	if (status || !READ_ONCE(interrupts))
		blk_mq_end_request(bd->rq, status);
	else if (llist_add(&bd->rq->ipi_list, &test_disk_done))
		mod_timer(&test_disk_timer, jiffies + 1);
	return BLK_STS_OK;
}

static int test_disk_get_unique_id(struct gendisk *disk, u8 id[16], enum blk_unique_id type)
{
	u64 eui = READ_ONCE(hardware_id);

	if (type != BLK_UID_EUI64)
		return -EINVAL;
	memcpy(id, &eui, sizeof(eui));
	return sizeof(eui);
}

/* The caller holds the disk's open_mutex, so a close waits too. */
#ifdef HAVE_BDEV_OPS_OPEN_GENDISK
static int test_disk_open(struct gendisk *disk, blk_mode_t mode)
#else
static int test_disk_open(struct block_device *bdev, fmode_t mode)
#endif
{
	wait_event(test_disk_wait, !READ_ONCE(hung));
	return 0;
}

static const struct block_device_operations test_disk_ops = {
	.owner = THIS_MODULE,
	.open = test_disk_open,
	.submit_bio = test_disk_submit_bio,
	.get_unique_id = test_disk_get_unique_id,
};

static const struct block_device_operations test_disk_mq_fops = {
	.owner = THIS_MODULE,
	.get_unique_id = test_disk_get_unique_id,
};

static struct gendisk *test_disk_alloc_mq(void)
{
	static const struct blk_mq_ops ops = { .queue_rq = test_disk_queue_rq };
	struct queue_limits limits = {
		.logical_block_size = SECTOR_SIZE,
		.max_hw_sectors = SZ_64K >> SECTOR_SHIFT,
		.max_segments = BLK_MAX_SEGMENTS,
	};
	struct gendisk *disk;
	int err;

	err = blk_mq_alloc_sq_tag_set(&test_disk_tag_set, &ops, tags, 0);
	if (err)
		return ERR_PTR(err);
	disk = blk_mq_alloc_disk(&test_disk_tag_set, &limits, NULL);
	if (IS_ERR(disk))
		blk_mq_free_tag_set(&test_disk_tag_set);
	return disk;
}

#ifdef HAVE_QUEUE_LIMITS_FEATURES
static struct gendisk *test_disk_alloc(void)
{
	struct queue_limits limits = {
		.features = BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA,
		.discard_granularity = SECTOR_SIZE,
		.max_hw_discard_sectors = DISK_SECTORS,
		.max_secure_erase_sectors = DISK_SECTORS,
		.max_write_zeroes_sectors = DISK_SECTORS,
	};

	if (misaligned) {
		limits.features |= BLK_FEAT_ROTATIONAL;
		limits.physical_block_size = SZ_4K;
		limits.alignment_offset = 7 * SECTOR_SIZE;
	}
	return blk_alloc_disk(&limits, NUMA_NO_NODE);
}
#else
static struct gendisk *test_disk_alloc(void)
{
	struct gendisk *disk = blk_alloc_disk(NUMA_NO_NODE);

	if (!disk)
		return ERR_PTR(-ENOMEM);
	blk_queue_write_cache(disk->queue, true, true);
	disk->queue->limits.discard_granularity = SECTOR_SIZE;
	blk_queue_max_discard_sectors(disk->queue, DISK_SECTORS);
	blk_queue_max_secure_erase_sectors(disk->queue, DISK_SECTORS);
	blk_queue_max_write_zeroes_sectors(disk->queue, DISK_SECTORS);
	return disk;
}
#endif

static void test_disk_free(void)
{
	struct gendisk *disk = test_disk;

	kernel_param_lock(THIS_MODULE);
	test_disk = NULL;
	kernel_param_unlock(THIS_MODULE);
	put_disk(disk);
	if (tags)
		blk_mq_free_tag_set(&test_disk_tag_set);
}

static int __init test_disk_init(void)
{
	int err;

	test_disk_data = vzalloc(DISK_BYTES);
	if (!test_disk_data)
		return -ENOMEM;

	test_disk = tags ? test_disk_alloc_mq() : test_disk_alloc();
	if (IS_ERR(test_disk)) {
		err = PTR_ERR(test_disk);
		goto free_data;
	}
	test_disk->fops = tags ? &test_disk_mq_fops : &test_disk_ops;
	strscpy(test_disk->disk_name, "testdisk", DISK_NAME_LEN);
	set_capacity(test_disk, DISK_SECTORS);
	err = add_disk(test_disk);
	if (!err)
		return 0;

	test_disk_free();
free_data:
	vfree(test_disk_data);
	return err;
}

static void __exit test_disk_exit(void)
{
	del_gendisk(test_disk);
	timer_delete_sync(&test_disk_timer);
	test_disk_free();
	vfree(test_disk_data);
}

module_init(test_disk_init);
module_exit(test_disk_exit);

MODULE_DESCRIPTION("RAM disk with every block operation, for testing RNBD");
MODULE_LICENSE("GPL");

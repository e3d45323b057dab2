/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_IO_H
#define RNBD_CLT_IO_H

#include <linux/blk-mq.h>

#include "cache.h"
#include "hold.h"

struct rnbd_clt_queue;
struct rnbd_disk_info;
struct rnbd_map_options;

/**
 * struct rnbd_clt_queue_ops - the news that a queue has for its disk
 * @device_gone: the server does not know this device id; called in any context
 * @flush_failed: the server has failed a flush that no application asked for; any context
 * @hold_expired: the outage has lasted for longer than the hold time
 */
struct rnbd_clt_queue_ops {
	void (*device_gone)(struct rnbd_clt_queue *queue, u32 device_id);
	void (*flush_failed)(struct rnbd_clt_queue *queue, int err);
	void (*hold_expired)(struct rnbd_clt_hold *hold);
};

/**
 * struct rnbd_clt_queue - a disk's request queue
 * @transport: the RTRS session that its requests are sent on
 * @device_id: the server's id for the disk
 * @write_flags: added to each write
 * @can_write_zeroes: the present server knows that operation
 * @counts_failures: the present server wants to know how many flushes have failed
 * @io_timeout: seconds after which a request fails, or 0 for never
 * @cache: what may be in the server's write cache
 * @hold: whether requests may be sent, and those that are held
 * @ops: see &struct rnbd_clt_queue_ops
 * @has_write_cache: the block layer sends flushes
 * @nr_poll_queues: hardware queues that complete only when they are polled
 * @abort_work: takes back all requests of a disk that is going away
 * @tag_set: the disk's own, so that its held IO cannot starve or freeze another
 *
 * The members up to the start of @hold are all that the data path reads.
 */
struct rnbd_clt_queue {
	struct rnbd_clt_transport *transport;
	u32 device_id;
	u32 write_flags;
	bool can_write_zeroes;
	bool counts_failures;
	int io_timeout;
	struct rnbd_clt_cache cache;
	struct rnbd_clt_hold hold;

	const struct rnbd_clt_queue_ops *ops;
	bool has_write_cache;
	unsigned int nr_poll_queues;
	struct delayed_work abort_work;
	struct blk_mq_tag_set tag_set;
};

int rnbd_clt_queue_init(struct rnbd_clt_queue *queue, struct rnbd_clt_transport *transport,
			const struct rnbd_map_options *opts, const struct rnbd_clt_queue_ops *ops);
struct gendisk *rnbd_clt_queue_alloc_gendisk(struct rnbd_clt_queue *queue,
					     const struct rnbd_disk_info *info);
void rnbd_clt_queue_put_gendisk(struct rnbd_clt_queue *queue, struct gendisk *gd);
void rnbd_clt_queue_set_device(struct rnbd_clt_queue *queue, const struct rnbd_disk_info *info);
void rnbd_clt_queue_gain_cache(struct rnbd_clt_queue *queue);
int rnbd_clt_queue_fail_started(struct rnbd_clt_queue *queue, struct gendisk *gd);
void rnbd_clt_queue_drain(struct rnbd_clt_queue *queue, unsigned long grace);
void rnbd_clt_queue_stop(struct rnbd_clt_queue *queue);
unsigned long rnbd_clt_queue_oldest(struct rnbd_clt_queue *queue);
void rnbd_clt_ios_done(void *const *ios, unsigned int count);

static inline u32 rnbd_clt_queue_device_id(const struct rnbd_clt_queue *queue)
{
	return READ_ONCE(queue->device_id);
}

/* Returns what a flush carries in the place of a sector. */
static inline u32 rnbd_clt_queue_flush_receipt(const struct rnbd_clt_queue *queue)
{
	return READ_ONCE(queue->counts_failures) ? atomic_read(&queue->cache.failures) : 0;
}

static inline bool rnbd_clt_queue_flushes(const struct rnbd_clt_queue *queue)
{
	return READ_ONCE(queue->has_write_cache);
}

static inline int rnbd_clt_queue_timeout(const struct rnbd_clt_queue *queue)
{
	return READ_ONCE(queue->io_timeout);
}

static inline void rnbd_clt_queue_set_timeout(struct rnbd_clt_queue *queue, int seconds)
{
	WRITE_ONCE(queue->io_timeout, seconds);
}

#endif /* RNBD_CLT_IO_H */

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Flushing the server's cache for a disk that has gone idle, so that the disk can
 * resume if the server reboots.
 *
 * The driver sends this FLUSH itself. A REQ_PREFLUSH bio would not do: the block
 * layer may merge it with an application's flush, and drops it if the operator has
 * turned the cache off in sysfs. Only an unmap ever waits for the flush, so a disk
 * that hangs does not hold up the check of the others. A flush that fails leaves the
 * disk unflushed, and its error is kept for the application.
 */
#include "idle-flush.h"
#include "io.h"
#include "proto.h"

#define RNBD_CLT_FLUSH_ABORT_INTERVAL	(HZ / 10)

static void rnbd_clt_idle_flush_done(void *priv, int err)
{
	struct rnbd_clt_idle_flush *flush = priv;
	struct rnbd_clt_queue *queue = flush->queue;
	struct rtrs_permit *permit = flush->permit;
	unsigned long flags;

	/* A flush without an answer says nothing of the cache, and is tried again later. */
	if (rtrs_clt_gave_up(permit))
		err = -EAGAIN;
	if (flush->cleans)
		rnbd_clt_cache_end_cleaning(&queue->cache, err);
	if (rnbd_clt_cache_end_idle_flush(&queue->cache, err))
		queue->ops->flush_failed(queue, err);
	if (err == -ENOTCONN)
		queue->ops->device_gone(queue, flush->device_id);

	spin_lock_irqsave(&flush->lock, flags);
	flush->permit = NULL;
	spin_unlock_irqrestore(&flush->lock, flags);
	rtrs_clt_put_permit(queue->transport->rtrs, permit);
	/* This must come last, because it lets an unmap free the disk. */
	complete_all(&flush->done);
}

/* Takes over @permit. */
static void rnbd_clt_idle_flush_send(struct rnbd_clt_idle_flush *flush, struct rtrs_permit *permit)
{
	struct rtrs_clt_req_ops ops = { .priv = flush, .conf_fn = rnbd_clt_idle_flush_done };
	struct rnbd_clt_queue *queue = flush->queue;
	u32 device_id = rnbd_clt_queue_device_id(queue);
	struct rnbd_msg_io msg = {
		.hdr.type = cpu_to_le16(RNBD_MSG_IO),
		.device_id = cpu_to_le32(device_id),
		.sector = cpu_to_le64(rnbd_clt_queue_flush_receipt(queue)),
		.rw = cpu_to_le32(RNBD_OP_FLUSH),
	};
	const struct kvec vec = { .iov_base = &msg, .iov_len = sizeof(msg) };
	int err;

	reinit_completion(&flush->done);
	flush->permit = permit;
	flush->device_id = device_id;
	flush->cleans = rnbd_clt_cache_begin_flush(&queue->cache);
	rnbd_clt_cache_begin_idle_flush(&queue->cache);
	err = rtrs_clt_request(READ, &ops, queue->transport->rtrs, permit, &vec, 1, 0, NULL, 0);
	if (err)
		rnbd_clt_idle_flush_done(flush, -EAGAIN);
}

/*
 * Call this once in each periodic check: "idle" means no write since the last call. A
 * flush that gets no permit waits for the next. The caller holds the session's mutex,
 * which keeps an outage from making the device id stale meanwhile.
 */
void rnbd_clt_idle_flush_if_due(struct rnbd_clt_idle_flush *flush)
{
	struct rnbd_clt_queue *queue = flush->queue;
	struct rtrs_permit *permit;

	if (!rnbd_clt_cache_gone_idle(&queue->cache) || !completion_done(&flush->done))
		return;
	permit = rtrs_clt_get_flow_permit(queue->transport->rtrs, queue->hold.flow,
					  raw_smp_processor_id());
	if (permit)
		rnbd_clt_idle_flush_send(flush, permit);
}

/*
 * Waits for a flush that is under way, and takes it back when the disk's block
 * requests are taken back. The caller has made sure that no other flush starts,
 * and has called rnbd_clt_queue_drain() if the disk was ever in service.
 */
void rnbd_clt_idle_flush_stop(struct rnbd_clt_idle_flush *flush)
{
	while (!wait_for_completion_timeout(&flush->done, RNBD_CLT_FLUSH_ABORT_INTERVAL)) {
		if (!rnbd_clt_hold_aborting(&flush->queue->hold))
			continue;
		spin_lock_irq(&flush->lock);
		if (flush->permit)
			rtrs_clt_abort(flush->queue->transport->rtrs, flush->permit);
		spin_unlock_irq(&flush->lock);
	}
}

void rnbd_clt_idle_flush_init(struct rnbd_clt_idle_flush *flush, struct rnbd_clt_queue *queue)
{
	flush->queue = queue;
	spin_lock_init(&flush->lock);
	init_completion(&flush->done);
	complete_all(&flush->done);
}

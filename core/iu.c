// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Information units: the buffers in which handshake messages travel.
 */
#include <linux/export.h>
#include <linux/slab.h>

#include "iu.h"
#include "sendq.h"

int rtrs_iu_alloc(struct rtrs_iu *iu, struct rtrs_con *con, u32 size,
		  enum dma_data_direction dir)
{
	void *buf = kzalloc(size, GFP_KERNEL | __GFP_NOWARN);

	if (!buf)
		return -ENOMEM;
	iu->dma = ib_dma_map_single(con->dev, buf, size, dir);
	if (ib_dma_mapping_error(con->dev, iu->dma)) {
		kfree(buf);
		return -ENOMEM;
	}
	iu->buf = buf;
	iu->size = size;
	iu->dir = dir;
	iu->dev = con->dev;
	iu->con = con;
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_iu_alloc);

/* Does nothing for a zeroed @iu, or one that is already freed. */
void rtrs_iu_free(struct rtrs_iu *iu)
{
	if (!iu->buf)
		return;
	ib_dma_unmap_single(iu->dev, iu->dma, iu->size, iu->dir);
	kfree(iu->buf);
	iu->buf = NULL;
}
EXPORT_SYMBOL_GPL(rtrs_iu_free);

static void rtrs_iu_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_iu *iu = container_of(wc->wr_cqe, struct rtrs_iu, cqe);

	if (!rtrs_wc_ok(iu->con, wc))
		return;
	if (wc->opcode != IB_WC_RECV || !wc->byte_len) {
		rtrs_con_violation(iu->con, "traffic before the handshake's end");
		return;
	}
	ib_dma_sync_single_for_cpu(iu->dev, iu->dma, iu->size, iu->dir);
	/* Publishes the contents; pairs with rtrs_iu_received(). */
	smp_store_release(&iu->len, wc->byte_len);
	iu->arrived(iu->con);
}

/* Posts @iu as the receive for the peer's next message. */
void rtrs_iu_expect(struct rtrs_iu *iu, void (*arrived)(struct rtrs_con *con))
{
	struct rtrs_con *con = iu->con;
	struct ib_sge sge = { iu->dma, iu->size, con->lkey };
	struct ib_recv_wr wr = { .wr_cqe = &iu->cqe, .sg_list = &sge, .num_sge = 1 };

	iu->cqe.done = rtrs_iu_done;
	iu->arrived = arrived;
	iu->len = 0;
	ib_dma_sync_single_for_device(con->dev, iu->dma, iu->size, iu->dir);

	spin_lock_irq(&con->lock);
	rtrs_rq_stage(con, &wr);
	rtrs_sq_flush(con);
	spin_unlock_irq(&con->lock);
}
EXPORT_SYMBOL_GPL(rtrs_iu_expect);

/*
 * Returns the cleared buffer, for the caller to write its next message into.
 * The previous send need not have retired: the peer has answered that message,
 * so it would discard a retransmission that carried the new contents.
 */
void *rtrs_iu_compose(struct rtrs_iu *iu)
{
	ib_dma_sync_single_for_cpu(iu->dev, iu->dma, iu->size, iu->dir);
	return memset(iu->buf, 0, iu->size);
}
EXPORT_SYMBOL_GPL(rtrs_iu_compose);

/*
 * Sends the first @len bytes. There is no check for room, because a handshake
 * has fewer messages than the send queue has entries in reserve.
 */
void rtrs_iu_send(struct rtrs_iu *iu, u32 len)
{
	struct rtrs_con *con = iu->con;

	ib_dma_sync_single_for_device(con->dev, iu->dma, iu->size, iu->dir);
	spin_lock_irq(&con->lock);
	rtrs_wr_add(con, rtrs_sq_stage(con, IB_WR_SEND), iu->dma, len);
	rtrs_sq_flush(con);
	spin_unlock_irq(&con->lock);
}
EXPORT_SYMBOL_GPL(rtrs_iu_send);

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A connection's receives, and what the server sends into them once the
 * handshake is over.
 */
#include "rtrs-clt.h"

#define RTRS_RECV_SIZE		sizeof(struct rtrs_msg_replies)
/* The CPU never writes to them, so receives can share a mapping and cache lines. */
#define RTRS_RECVS_PER_MAP	64
#define RTRS_RECV_MAP_SIZE	(RTRS_RECVS_PER_MAP * RTRS_RECV_SIZE)
/* Receives are reposted this many at a time. */
#define RTRS_RECV_BATCH		16
/* For the batch, and for immediates that answer no request. */
#define RTRS_RECV_SPARE		(RTRS_RECV_BATCH + 15)
/* The service connection is created before the server has named its depth. */
#define RTRS_SERVICE_REQUESTS	48

/* A protocol 2.0 server invalidates a key with a message of its own. */
static u32 rtrs_clt_recvs_per_request(const struct rtrs_clt_chan *chan)
{
	return rtrs_clt_extended(chan) ? 1 : 2;
}

u32 rtrs_clt_recvs_wanted(const struct rtrs_clt_con *con)
{
	u32 requests = con->base.cid ? con->chan->depth : RTRS_SERVICE_REQUESTS;

	return requests * rtrs_clt_recvs_per_request(con->chan) + RTRS_RECV_SPARE;
}

static void rtrs_clt_on_control(struct rtrs_clt_con *con, u32 imm)
{
	struct rtrs_clt_chan *chan = con->chan;
	u32 type = rtrs_imm_type(imm), payload = rtrs_imm_payload(imm);
	bool ext = rtrs_clt_extended(chan);

	if (!con->base.cid && rtrs_hb_receive(&chan->hb, imm))
		return;
	if (ext && !con->base.cid && type == RTRS_IMM_FENCED)
		rtrs_clt_on_fenced(chan->sess, payload);
	else if (ext && type == RTRS_IMM_CREDIT)
		rtrs_clt_on_credits(con, payload, 0);
	else if (ext && type == RTRS_IMM_RECLAIM)
		rtrs_clt_on_credits(con, 0, payload);
	else
		rtrs_con_violation(&con->base, "unexpected immediate");
}

static void rtrs_clt_on_list(struct rtrs_clt_con *con, const struct rtrs_msg_replies *msg,
			     u32 size)
{
	u32 replies[RTRS_MAX_REPLIES], count = rtrs_replies_count(msg, size), i;

	if (!count) {
		rtrs_con_violation(&con->base, "invalid reply list");
		return;
	}
	for (i = 0; i < count; i++)
		replies[i] = le32_to_cpu(msg->reply[i]);
	rtrs_clt_on_replies(con, replies, count, 0);
}

static void rtrs_clt_on_new_rkey(struct rtrs_clt_con *con, const struct rtrs_msg_rkey *msg,
				 u32 size, u32 reply)
{
	u32 slot = rtrs_reply_slot(reply);

	if (size < sizeof(*msg) || le16_to_cpu(msg->type) != RTRS_MSG_RKEY ||
	    le16_to_cpu(msg->slot) != slot || slot >= con->chan->depth) {
		rtrs_con_violation(&con->base, "invalid key message");
		return;
	}
	con->chan->slots[slot].chunk_key = le32_to_cpu(msg->rkey);
	rtrs_clt_on_replies(con, &reply, 1, 0);
}

static void rtrs_clt_on_send(struct rtrs_clt_con *con, struct rtrs_clt_recv *recv,
			     const struct ib_wc *wc)
{
	struct ib_device *dev = con->base.dev;
	bool ext = rtrs_clt_extended(con->chan), imm = wc->wc_flags & IB_WC_WITH_IMM;
	union {
		struct rtrs_msg_replies list;
		struct rtrs_msg_rkey rkey;
	} msg;

	if (wc->wc_flags & IB_WC_WITH_INVALIDATE) {
		con->key_invalidated = true;
		con->invalidated_key = wc->ex.invalidate_rkey;
		con->invalidated_after = READ_ONCE(con->base.sq_queued);
		if (!ext && !wc->byte_len)
			return;
	}

	/* Guarantee 5 */
	ib_dma_sync_single_for_cpu(dev, recv->sge.addr, RTRS_RECV_SIZE, DMA_FROM_DEVICE);
	memcpy(&msg, recv->buf, RTRS_RECV_SIZE);
	ib_dma_sync_single_for_device(dev, recv->sge.addr, RTRS_RECV_SIZE, DMA_FROM_DEVICE);

	if (ext && !imm)
		rtrs_clt_on_list(con, &msg.list, wc->byte_len);
	else if (!ext && imm)
		rtrs_clt_on_new_rkey(con, &msg.rkey, wc->byte_len, be32_to_cpu(wc->ex.imm_data));
	else
		rtrs_con_violation(&con->base, "unexpected message");
}

static void rtrs_clt_post_recvs(struct rtrs_clt_con *con, struct ib_recv_wr *wr)
{
	struct ib_recv_wr *next;
	unsigned long flags;

	spin_lock_irqsave(&con->base.lock, flags);
	for (; wr; wr = next) {
		next = wr->next;
		rtrs_rq_stage(&con->base, wr);
	}
	rtrs_sq_flush(&con->base);
	spin_unlock_irqrestore(&con->base.lock, flags);
}

static void rtrs_clt_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_clt_recv *recv = container_of(wc->wr_cqe, struct rtrs_clt_recv, cqe);
	struct rtrs_clt_con *con = to_clt_con(cq->cq_context);
	u32 imm = be32_to_cpu(wc->ex.imm_data);

	if (unlikely(!rtrs_wc_ok(&con->base, wc)))
		return;
	if (wc->opcode != IB_WC_RECV_RDMA_WITH_IMM)
		rtrs_clt_on_send(con, recv, wc);
	else if (rtrs_imm_is_reply(imm))
		rtrs_clt_on_replies(con, &imm, 1, wc->byte_len);
	else
		rtrs_clt_on_control(con, imm);

	recv->wr.next = con->spent;
	con->spent = &recv->wr;
	if (++con->nr_spent < RTRS_RECV_BATCH)
		return;
	rtrs_clt_post_recvs(con, con->spent);
	con->spent = NULL;
	con->nr_spent = 0;
}

static int rtrs_clt_map_recvs(struct rtrs_clt_con *con, struct rtrs_clt_recv *recv, u32 count)
{
	void *buf = kzalloc_node(RTRS_RECV_MAP_SIZE, GFP_KERNEL, cpu_to_node(con->cpu));
	u64 dma;
	u32 i;

	if (!buf)
		return -ENOMEM;
	dma = ib_dma_map_single(con->base.dev, buf, RTRS_RECV_MAP_SIZE, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(con->base.dev, dma)) {
		kfree(buf);
		return -ENOMEM;
	}
	for (i = 0; i < count; i++, recv++) {
		recv->buf = buf + i * RTRS_RECV_SIZE;
		recv->sge = (struct ib_sge){ dma + i * RTRS_RECV_SIZE, RTRS_RECV_SIZE,
					     con->base.lkey };
		recv->cqe.done = rtrs_clt_recv_done;
		recv->wr = (struct ib_recv_wr){
			.next = i + 1 < count ? &recv[1].wr : NULL,
			.wr_cqe = &recv->cqe,
			.sg_list = &recv->sge,
			.num_sge = 1,
		};
	}
	return 0;
}

/* One entry of the queue is left for the handshake's last message. */
static u32 rtrs_clt_nr_recvs(const struct rtrs_clt_con *con)
{
	return con->base.size.rq - !con->base.cid;
}

/* Posts the receives, and allows as many requests as they can answer. */
int rtrs_clt_start_receiving(struct rtrs_clt_con *con)
{
	struct rtrs_clt_chan *chan = con->chan;
	u32 nr = rtrs_clt_nr_recvs(con), i;
	int err;

	con->recvs = kvzalloc_node(array_size(nr, sizeof(*con->recvs)), GFP_KERNEL,
				   cpu_to_node(con->cpu));
	if (!con->recvs)
		return -ENOMEM;

	spin_lock_irq(&con->base.lock);
	con->max_posted = (nr - RTRS_RECV_SPARE) / rtrs_clt_recvs_per_request(chan);
	con->credits = rtrs_clt_extended(chan) ? chan->terms.window : con->max_posted;
	spin_unlock_irq(&con->base.lock);

	for (i = 0; i < nr; i += RTRS_RECVS_PER_MAP) {
		err = rtrs_clt_map_recvs(con, &con->recvs[i],
					 min_t(u32, nr - i, RTRS_RECVS_PER_MAP));
		if (err)
			return err;
		rtrs_clt_post_recvs(con, &con->recvs[i].wr);
	}
	return 0;
}

void rtrs_clt_free_recvs(struct rtrs_clt_con *con)
{
	u32 i;

	if (!con->recvs)
		return;
	for (i = 0; i < rtrs_clt_nr_recvs(con) && con->recvs[i].buf; i += RTRS_RECVS_PER_MAP) {
		ib_dma_unmap_single(con->base.dev, con->recvs[i].sge.addr, RTRS_RECV_MAP_SIZE,
				    DMA_FROM_DEVICE);
		kfree(con->recvs[i].buf);
	}
	kvfree(con->recvs);
}

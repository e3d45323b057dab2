// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The data path of the legacy protocol. Each slot has a chunk: a registered
 * buffer into which the client writes its request, with an RDMA WRITE WITH IMM
 * whose immediate gives the slot and the offset of the request's header.
 *
 * Chunks belong to one link, so a request that is repeated on another link cannot
 * overwrite the data of its first copy (guarantee 2).
 *
 * A read is served from data buffers. A write's data is in the chunk, where the
 * client could alter it while the consumer has it. With always_invalidate the
 * server prevents that: it copies a small write into a data buffer, and for a
 * large one it invalidates the chunk's rkey and sends a new one with the reply.
 */
#include "core/sendq.h"
#include "handshake.h"
#include "link.h"
#include "liveness.h"
#include "params.h"
#include "proto-legacy.h"
#include "request.h"

/* Up to this size, a copy is cheaper than invalidating and registering a chunk. */
#define RTRS_SRV_COPY_MAX	SZ_16K
#define RTRS_SRV_CHUNK_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)
/*
 * Besides its data, a reply can take one send to invalidate the client's rkey,
 * one to register the chunk again, and one for the status.
 */
#define RTRS_SRV_REPLY_WRS	3

static u32 rtrs_srv_chunk_size(void)
{
	return rtrs_srv_params.max_chunk_size;
}

/* The part of a chunk that a request with its header at @offset has filled. */
static u32 rtrs_srv_chunk_extent(u32 offset)
{
	return min_t(u32, offset + sizeof(struct rtrs_msg_io), rtrs_srv_chunk_size());
}

static void rtrs_srv_chunk_to_cpu(struct rtrs_srv_req *req)
{
	ib_dma_sync_single_for_cpu(req->con->base.dev, req->buf.dma, req->chunk.extent,
				   DMA_FROM_DEVICE);
}

/* With NEW_RKEY, the client expects every reply to be a SEND with the chunk's rkey. */
static void rtrs_srv_legacy_stage_rkey(struct rtrs_srv_req *req, u32 imm)
{
	struct rtrs_con *base = &req->con->base;
	struct rtrs_iu *msgs = &req->con->link->chunks.rkey_msgs;
	struct rtrs_msg_rkey *msg = (struct rtrs_msg_rkey *)msgs->buf + req->msg.slot;
	u64 dma = msgs->dma + req->msg.slot * sizeof(*msg);
	struct rtrs_wr *wr;

	if (req->chunk.revoked)
		rtrs_sq_stage_reg(base, req->chunk.mr, RTRS_SRV_CHUNK_ACCESS);

	ib_dma_sync_single_for_cpu(base->dev, dma, sizeof(*msg), DMA_TO_DEVICE);
	msg->type = cpu_to_le16(RTRS_MSG_RKEY);
	msg->slot = cpu_to_le16(req->msg.slot);
	msg->rkey = cpu_to_le32(req->chunk.mr->rkey);

	wr = rtrs_sq_stage(base, IB_WR_SEND_WITH_IMM);
	wr->wr.ex.imm_data = cpu_to_be32(imm);
	rtrs_wr_set_msg(base, wr, msg, dma, sizeof(*msg));
	ib_dma_sync_single_for_device(base->dev, dma, sizeof(*msg), DMA_TO_DEVICE);
}

static void rtrs_srv_legacy_stage_reply(struct rtrs_srv_req *req)
{
	u32 imm = rtrs_reply_imm(req->msg.slot, req->errno, req->msg.invalidate);
	struct rtrs_con *base = &req->con->base;
	bool data = rtrs_srv_req_returns_data(req);

	ib_dma_sync_single_for_device(base->dev, req->buf.dma, req->chunk.extent,
				      DMA_FROM_DEVICE);
	if (data)
		rtrs_srv_data_stage(req->con, &req->data, IB_WR_RDMA_WRITE,
				    req->msg.addr, req->msg.key);
	if (req->msg.invalidate)
		rtrs_sq_stage(base, IB_WR_SEND_WITH_INV)->wr.ex.invalidate_rkey = req->msg.key;
	if (req->con->link->terms.new_rkey)
		rtrs_srv_legacy_stage_rkey(req, imm);
	else
		rtrs_sq_stage_imm(base, imm);
	if (data)
		rtrs_srv_data_retire(req->con, &req->data, req->msg.len);
}

static void rtrs_srv_legacy_reply(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;

	lockdep_assert_held(&con->base.lock);
	list_for_each_entry_safe(req, next, &con->queues.replies, entry) {
		u32 data_wrs = rtrs_srv_data_nr_wrs(&req->data, con->base.size.sge);

		if (!rtrs_sq_has_room(&con->base, data_wrs + RTRS_SRV_REPLY_WRS))
			return;
		list_del(&req->entry);
		rtrs_srv_legacy_stage_reply(req);
		/* Any connection's poller may take the chunk from here on. */
		clear_bit_unlock(0, &req->chunk.busy);
	}
}

static void rtrs_srv_legacy_copy(struct rtrs_srv_req *req)
{
	const struct bio_vec *vec;
	void *from = req->buf.cpu;

	for (vec = req->data.vec; vec < req->data.vec + req->data.nr_vecs; vec++) {
		memcpy(page_address(vec->bv_page), from, vec->bv_len);
		from += vec->bv_len;
	}
}

/* Puts a write's data out of the client's reach, by a copy or by invalidating the rkey. */
static int rtrs_srv_legacy_fetch(struct rtrs_srv_req *req)
{
	struct rtrs_con *base = &req->con->base;
	int err = -EAGAIN;

	if (req->needs_bufs) {
		rtrs_srv_legacy_copy(req);
		return 0;
	}
	spin_lock_irq(&base->lock);
	if (rtrs_sq_has_room(base, 1)) {
		rtrs_sq_stage(base, IB_WR_LOCAL_INV)->wr.ex.invalidate_rkey = req->chunk.mr->rkey;
		req->seq = rtrs_sq_signal(base);
		req->chunk.revoked = true;
		err = -EINPROGRESS;
	}
	spin_unlock_irq(&base->lock);
	return err;
}

static bool rtrs_srv_legacy_copies(const struct rtrs_srv_req *req)
{
	return req->msg.len <= RTRS_SRV_COPY_MAX ||
	       (req->con->base.quirks & RTRS_QUIRK_NO_LOCAL_INV);
}

/* Only a copy of the header at @offset is checked and used (guarantee 5). */
static void rtrs_srv_legacy_decode(struct rtrs_srv_req *req, u32 offset)
{
	struct rtrs_msg_io msg = {};

	req->chunk.extent = rtrs_srv_chunk_extent(offset);
	req->chunk.revoked = false;
	rtrs_srv_chunk_to_cpu(req);
	memcpy(&msg, req->buf.cpu + offset, req->chunk.extent - offset);
	req->errno = rtrs_io_decode(&msg, offset, rtrs_srv_chunk_size(), &req->msg);

	req->needs_fetch = req->msg.write && req->msg.len && req->con->link->terms.new_rkey;
	if (req->msg.write)
		req->needs_bufs = req->needs_fetch && rtrs_srv_legacy_copies(req);
	else
		req->needs_bufs = req->msg.len;
}

static void rtrs_srv_legacy_request(struct rtrs_srv_con *con, u32 imm)
{
	struct rtrs_srv_link *link = con->link;
	u32 bits = rtrs_offset_bits(link->terms.queue_depth);
	u32 slot = rtrs_request_slot(imm, bits), offset = rtrs_request_offset(imm, bits);
	struct rtrs_srv_req *req;

	if (slot >= link->terms.queue_depth || offset >= rtrs_srv_chunk_size()) {
		rtrs_con_violation(&con->base, "request outside the chunks");
		return;
	}
	req = link->chunks.reqs[slot];
	if (test_and_set_bit_lock(0, &req->chunk.busy)) {
		rtrs_con_violation(&con->base, "request for a busy slot");
		return;
	}
	req->con = con;
	rtrs_srv_legacy_decode(req, offset);
	if (req->errno == -EPROTO)
		rtrs_con_violation(&con->base, "unknown type of request");
	else
		rtrs_srv_req_receive(req, req->buf.cpu + req->msg.usr_offset);
}

static void rtrs_srv_legacy_post_recvs(struct rtrs_srv_con *con)
{
	int i;

	spin_lock_irq(&con->base.lock);
	for (i = 0; i < RTRS_SRV_RECV_BATCH; i++)
		rtrs_rq_stage(&con->base, &con->recvs.wr[i]);
	rtrs_sq_flush(&con->base);
	spin_unlock_irq(&con->base.lock);
}

static void rtrs_srv_legacy_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_srv_con *con = container_of(wc->wr_cqe, struct rtrs_srv_con, recvs.cqe);
	u32 imm = be32_to_cpu(wc->ex.imm_data);

	if (!rtrs_wc_ok(&con->base, wc))
		return;
	if (++con->recvs.used % RTRS_SRV_RECV_BATCH == 0)
		rtrs_srv_legacy_post_recvs(con);

	if (wc->opcode != IB_WC_RECV_RDMA_WITH_IMM)
		rtrs_con_violation(&con->base, "unexpected message");
	else if (rtrs_imm_type(imm) == RTRS_IMM_REQUEST)
		rtrs_srv_legacy_request(con, imm);
	else if (!rtrs_srv_liveness_receive(con, imm))
		rtrs_con_violation(&con->base, "unexpected immediate");
}

static int rtrs_srv_chunk_alloc(struct rtrs_srv_link *link, u32 slot)
{
	u32 size = rtrs_srv_chunk_size();
	struct rtrs_srv_req *req;
	struct scatterlist sg;
	struct ib_mr *mr;

	req = rtrs_srv_req_alloc(link, size, DMA_FROM_DEVICE, RTRS_SRV_FIXED);
	if (!req)
		return -ENOMEM;
	req->msg.slot = slot;
	link->chunks.reqs[slot] = req;

	mr = ib_alloc_mr(link->cons.pd, IB_MR_TYPE_MEM_REG, size / RTRS_MR_PAGE);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	req->chunk.mr = mr;
	/* The chunk is not mapped as a scatterlist, because one cannot be synced in part. */
	sg_init_one(&sg, req->buf.cpu, size);
	sg_dma_address(&sg) = req->buf.dma;
	sg_dma_len(&sg) = size;
	if (ib_map_mr_sg(mr, &sg, 1, NULL, RTRS_MR_PAGE) != 1 || mr->length != size)
		return -EINVAL;
	return 0;
}

/* After a failure the link ends, and its release frees what was allocated. */
int rtrs_srv_legacy_alloc_chunks(struct rtrs_srv_link *link)
{
	struct rtrs_srv_chunks *chunks = &link->chunks;
	u32 depth = link->terms.queue_depth, slot;
	int err;

	chunks->reqs = kvzalloc_objs(*chunks->reqs, depth);
	if (!chunks->reqs)
		return -ENOMEM;
	err = rtrs_iu_alloc(&chunks->rkey_msgs, &link->cons.service->base,
			    depth * sizeof(struct rtrs_msg_rkey), DMA_TO_DEVICE);
	if (err)
		return err;

	for (slot = 0; slot < depth; slot++) {
		if (rtrs_srv_link_is_ending(link))
			return -ECONNRESET;
		err = rtrs_srv_chunk_alloc(link, slot);
		if (err)
			return err;
		cond_resched();
	}
	return 0;
}

/*
 * Waits until the service connection has room for a registration and for the
 * info response. The handshake's deadline bounds the wait.
 */
static int rtrs_srv_legacy_await_room(struct rtrs_srv_link *link)
{
	struct rtrs_con *service = &link->cons.service->base;

	while (!wait_event_timeout(link->events.wait, rtrs_sq_has_room(service, 2) ||
				   rtrs_srv_link_is_ending(link), HZ))
		rtrs_srv_handshake_expire(link);
	return rtrs_srv_link_is_ending(link) ? -ECONNRESET : 0;
}

/* Registers the chunks and describes them in @descs. This fails only if the link ends. */
int rtrs_srv_legacy_register_chunks(struct rtrs_srv_link *link, struct rtrs_desc *descs)
{
	struct rtrs_con *service = &link->cons.service->base;
	u32 slot = 0;

	while (slot < link->terms.queue_depth) {
		if (rtrs_srv_legacy_await_room(link))
			return -ECONNRESET;
		spin_lock_irq(&service->lock);
		for (; slot < link->terms.queue_depth && rtrs_sq_has_room(service, 2); slot++) {
			struct ib_mr *mr = link->chunks.reqs[slot]->chunk.mr;

			rtrs_sq_stage_reg(service, mr, RTRS_SRV_CHUNK_ACCESS);
			descs[slot].addr = cpu_to_le64(mr->iova);
			descs[slot].key = cpu_to_le32(mr->rkey);
			descs[slot].len = cpu_to_le32(mr->length);
		}
		rtrs_sq_flush(service);
		spin_unlock_irq(&service->lock);
	}
	return 0;
}

/* Fills the receive queue of each connection. */
void rtrs_srv_legacy_fill_recvs(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con;
	u32 i;

	rtrs_srv_for_each_con(con, link)
		for (i = 0; i < con->base.size.rq / RTRS_SRV_RECV_BATCH; i++)
			rtrs_srv_legacy_post_recvs(con);
}

static void rtrs_srv_legacy_release(struct rtrs_srv_link *link)
{
	struct rtrs_srv_chunks *chunks = &link->chunks;
	u32 slot;

	for (slot = 0; chunks->reqs && slot < link->terms.queue_depth; slot++) {
		struct rtrs_srv_req *req = chunks->reqs[slot];

		if (!req)
			break;
		if (req->chunk.mr)
			ib_dereg_mr(req->chunk.mr);
		rtrs_srv_req_free(link, req, rtrs_srv_chunk_size(), DMA_FROM_DEVICE,
				  RTRS_SRV_FIXED);
		cond_resched();
	}
	kvfree(chunks->reqs);
	rtrs_iu_free(&chunks->rkey_msgs);
}

static void rtrs_srv_legacy_init(struct rtrs_srv_con *con)
{
	int i;

	con->recvs.cqe.done = rtrs_srv_legacy_received;
	for (i = 0; i < RTRS_SRV_RECV_BATCH; i++)
		con->recvs.wr[i].wr_cqe = &con->recvs.cqe;
}

const struct rtrs_srv_proto rtrs_srv_legacy_proto = {
	.init = rtrs_srv_legacy_init,
	.fetch = rtrs_srv_legacy_fetch,
	.fetched = rtrs_srv_chunk_to_cpu,
	.reply = rtrs_srv_legacy_reply,
	.release = rtrs_srv_legacy_release,
};

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Protocol 2.0: the client writes each request into its slot's chunk.
 *
 * Chunks belong to one incarnation of one path, so that a repeated request
 * cannot overwrite the data of its first copy (guarantee 2). The consumer gets
 * a chunk only for a write: a small one is copied out instead if the client
 * must not be able to alter it, and only a large one costs a change of key.
 */
#include "rtrs-srv-pri.h"

/* Up to here a copy is cheaper than invalidating and registering a key. */
#define RTRS_SRV_COPY_MAX	SZ_16K
#define RTRS_SRV_CHUNK_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)
/* A reply's sends besides its data: the client's key, ours, and the status. */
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

/* Under NEW_RKEY the client takes every reply as a SEND that names a key. */
static void rtrs_srv_chunk_stage_key(struct rtrs_srv_req *req, u32 imm)
{
	struct rtrs_con *base = &req->con->base;
	struct rtrs_iu *keys = &req->con->path->keys;
	struct rtrs_msg_rkey *msg = (struct rtrs_msg_rkey *)keys->buf + req->msg.slot;
	u64 dma = keys->dma + req->msg.slot * sizeof(*msg);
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

static void rtrs_srv_chunk_stage_reply(struct rtrs_srv_req *req)
{
	u32 imm = rtrs_reply_imm(req->msg.slot, req->errno, req->msg.invalidate);
	struct rtrs_con *base = &req->con->base;
	bool data = rtrs_srv_returns_data(req);

	ib_dma_sync_single_for_device(base->dev, req->buf.dma, req->chunk.extent,
				      DMA_FROM_DEVICE);
	if (data)
		rtrs_srv_stage_transfer(req, IB_WR_RDMA_WRITE);
	if (req->msg.invalidate)
		rtrs_sq_stage(base, IB_WR_SEND_WITH_INV)->wr.ex.invalidate_rkey = req->msg.key;
	if (req->con->path->terms.new_rkey)
		rtrs_srv_chunk_stage_key(req, imm);
	else
		rtrs_sq_stage_imm(base, imm);
	if (data)
		rtrs_srv_retire_pieces(req);
}

static void rtrs_srv_chunk_reply(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;

	list_for_each_entry_safe(req, next, &con->replies, entry) {
		if (!rtrs_sq_has_room(&con->base, RTRS_SRV_REPLY_WRS + rtrs_srv_transfer_wrs(req)))
			return;
		list_del(&req->entry);
		rtrs_srv_chunk_stage_reply(req);
		/* Any connection's poller may have it from here on. */
		clear_bit_unlock(0, &req->chunk.busy);
	}
}

/* Puts a write's data out of the client's reach. */
static int rtrs_srv_chunk_fetch(struct rtrs_srv_req *req)
{
	struct rtrs_con *base = &req->con->base;
	int err = -EAGAIN;

	if (req->needs_pieces) {
		memcpy(page_address(req->vec[0].bv_page), req->buf.cpu, req->msg.len);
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

static void rtrs_srv_chunk_decode(struct rtrs_srv_req *req, u32 offset)
{
	struct rtrs_msg_io msg = {};

	req->chunk.extent = rtrs_srv_chunk_extent(offset);
	req->chunk.revoked = false;
	rtrs_srv_chunk_to_cpu(req);
	memcpy(&msg, req->buf.cpu + offset, req->chunk.extent - offset);
	req->errno = rtrs_io_decode(&msg, offset, rtrs_srv_chunk_size(), &req->msg);

	req->nr_vecs = 0;
	req->needs_fetch = req->msg.write && req->msg.len && req->con->path->terms.new_rkey;
	if (req->msg.write)
		req->needs_pieces = req->needs_fetch && req->msg.len <= RTRS_SRV_COPY_MAX;
	else
		req->needs_pieces = req->msg.len;
}

static void rtrs_srv_chunk_request(struct rtrs_srv_con *con, u32 imm)
{
	struct rtrs_srv_path *path = con->path;
	u32 bits = rtrs_offset_bits(path->terms.queue_depth);
	u32 slot = rtrs_request_slot(imm, bits), offset = rtrs_request_offset(imm, bits);
	struct rtrs_srv_req *req;

	if (slot >= path->terms.queue_depth || offset >= rtrs_srv_chunk_size()) {
		rtrs_con_violation(&con->base, "request outside the chunks");
		return;
	}
	req = path->chunks[slot];
	if (test_and_set_bit_lock(0, &req->chunk.busy)) {
		rtrs_con_violation(&con->base, "request for a busy slot");
		return;
	}
	req->con = con;
	rtrs_srv_chunk_decode(req, offset);
	if (req->errno == -EPROTO)
		rtrs_con_violation(&con->base, "unknown type of request");
	else
		rtrs_srv_receive(req);
}

static void rtrs_srv_chunk_post_recvs(struct rtrs_srv_con *con)
{
	int i;

	spin_lock_irq(&con->base.lock);
	for (i = 0; i < RTRS_SRV_BATCH; i++)
		rtrs_rq_stage(&con->base, &con->recvs.wr[i]);
	rtrs_sq_flush(&con->base);
	spin_unlock_irq(&con->base.lock);
}

static void rtrs_srv_chunk_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_srv_con *con = container_of(wc->wr_cqe, struct rtrs_srv_con, recvs.cqe);
	u32 imm = be32_to_cpu(wc->ex.imm_data);

	if (!rtrs_wc_ok(&con->base, wc))
		return;
	if (++con->recvs.used % RTRS_SRV_BATCH == 0)
		rtrs_srv_chunk_post_recvs(con);

	if (wc->opcode != IB_WC_RECV_RDMA_WITH_IMM)
		rtrs_con_violation(&con->base, "unexpected message");
	else if (rtrs_imm_type(imm) == RTRS_IMM_REQUEST)
		rtrs_srv_chunk_request(con, imm);
	else if (!rtrs_srv_heartbeat(con, imm))
		rtrs_con_violation(&con->base, "unexpected immediate");
}

static int rtrs_srv_chunk_alloc(struct rtrs_srv_path *path, u32 slot)
{
	u32 size = rtrs_srv_chunk_size();
	struct rtrs_srv_req *req;
	struct scatterlist sg;
	struct ib_mr *mr;

	req = rtrs_srv_req_alloc(path, size, DMA_FROM_DEVICE, RTRS_SRV_FIXED);
	if (!req)
		return -ENOMEM;
	req->msg.slot = slot;
	path->chunks[slot] = req;

	mr = ib_alloc_mr(path->pd, IB_MR_TYPE_MEM_REG, size / RTRS_MR_PAGE);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	req->chunk.mr = mr;
	/* Mapped as a single buffer, because only those can be synced in part. */
	sg_init_one(&sg, req->buf.cpu, size);
	sg_dma_address(&sg) = req->buf.dma;
	sg_dma_len(&sg) = size;
	return ib_map_mr_sg(mr, &sg, 1, NULL, RTRS_MR_PAGE) == 1 && mr->length == size ?
	       0 : -EINVAL;
}

static int rtrs_srv_chunk_alloc_all(struct rtrs_srv_path *path)
{
	struct rtrs_con *service = &path->service->base;
	u32 depth = path->terms.queue_depth, slot;
	struct rtrs_msg_info_rsp *rsp;
	int err;

	path->chunks = kvzalloc_objs(*path->chunks, depth);
	if (!path->chunks)
		return -ENOMEM;
	err = rtrs_iu_alloc(&path->tx, service, struct_size(rsp, descs, depth), DMA_TO_DEVICE) ?:
	      rtrs_iu_alloc(&path->keys, service, depth * sizeof(struct rtrs_msg_rkey),
			    DMA_TO_DEVICE);
	for (slot = 0; !err && slot < depth; slot++) {
		err = rtrs_srv_is_ending(path) ? -ECONNRESET : rtrs_srv_chunk_alloc(path, slot);
		cond_resched();
	}
	return err;
}

/* Waits until the service connection has room for a key and the response. */
static int rtrs_srv_chunk_await_room(struct rtrs_srv_path *path)
{
	struct rtrs_con *service = &path->service->base;

	while (!wait_event_timeout(path->wait, rtrs_sq_has_room(service, 2) ||
				   rtrs_srv_is_ending(path), HZ))
		rtrs_srv_expire(path);
	return rtrs_srv_is_ending(path) ? -ECONNRESET : 0;
}

static int rtrs_srv_chunk_register(struct rtrs_srv_path *path, struct rtrs_desc *descs)
{
	struct rtrs_con *service = &path->service->base;
	u32 slot = 0;

	while (slot < path->terms.queue_depth) {
		if (rtrs_srv_chunk_await_room(path))
			return -ECONNRESET;
		spin_lock_irq(&service->lock);
		for (; slot < path->terms.queue_depth && rtrs_sq_has_room(service, 2); slot++) {
			struct ib_mr *mr = path->chunks[slot]->chunk.mr;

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

static int rtrs_srv_chunk_start(struct rtrs_srv_path *path)
{
	struct rtrs_msg_info_rsp *rsp;
	struct rtrs_srv_con *con;
	int err, i;

	if (rtrs_srv_chunk_size() / RTRS_MR_PAGE > path->dev->attrs.max_fast_reg_page_list_len)
		return rtrs_srv_refuse(path, -EINVAL, "max_chunk_size is too large for the device");
	err = rtrs_srv_chunk_alloc_all(path);
	if (err)
		return rtrs_srv_refuse(path, err, err == -ENOMEM ? rtrs_srv_shortage() :
						  "cannot register the chunks");

	rsp = rtrs_iu_compose(&path->tx);
	rsp->type = cpu_to_le16(RTRS_MSG_INFO_RSP);
	rsp->nr_descs = cpu_to_le16(path->terms.queue_depth);
	err = rtrs_srv_chunk_register(path, rsp->descs);
	if (err)
		return err;

	list_for_each_entry(con, &path->cons, entry)
		for (i = 0; i < con->base.size.rq / RTRS_SRV_BATCH; i++)
			rtrs_srv_chunk_post_recvs(con);
	rtrs_iu_send(&path->tx, path->tx.size);
	return 0;
}

static void rtrs_srv_chunk_release(struct rtrs_srv_path *path)
{
	u32 slot;

	for (slot = 0; path->chunks && slot < path->terms.queue_depth; slot++) {
		struct rtrs_srv_req *req = path->chunks[slot];

		if (!req)
			break;
		if (req->chunk.mr)
			ib_dereg_mr(req->chunk.mr);
		rtrs_srv_req_free(path, req, rtrs_srv_chunk_size(), DMA_FROM_DEVICE,
				  RTRS_SRV_FIXED);
		cond_resched();
	}
	kvfree(path->chunks);
	rtrs_iu_free(&path->keys);
}

static void rtrs_srv_chunk_init(struct rtrs_srv_con *con)
{
	int i;

	con->recvs.cqe.done = rtrs_srv_chunk_received;
	for (i = 0; i < RTRS_SRV_BATCH; i++)
		con->recvs.wr[i].wr_cqe = &con->recvs.cqe;
}

const struct rtrs_srv_proto rtrs_srv_chunk_proto = {
	.init = rtrs_srv_chunk_init,
	.start = rtrs_srv_chunk_start,
	.release = rtrs_srv_chunk_release,
	.fetch = rtrs_srv_chunk_fetch,
	.fetched = rtrs_srv_chunk_to_cpu,
	.reply = rtrs_srv_chunk_reply,
};

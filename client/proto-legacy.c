// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The legacy protocol, which a link speaks with a mainline server. See
 * Documentation/protocol.rst.
 *
 * The server has a buffer, called a chunk, for each slot, and lists the chunks at
 * the end of the handshake. The client writes a request into its slot's chunk by
 * RDMA WRITE: a write's data or the room for a read's, then the user message, then
 * a header. The protocol has no authentication, no credits and no fence.
 */
#include "con.h"
#include "core/iu.h"
#include "core/sendq.h"
#include "core/wire.h"
#include "link.h"
#include "proto-legacy.h"
#include "recv.h"
#include "request.h"

static u32 rtrs_clt_legacy_buf_size(const struct rtrs_terms *terms, u16 cid)
{
	return RTRS_MIN_INLINE_SIZE;
}

static u32 rtrs_clt_legacy_chunk_size(const struct rtrs_clt_link *link)
{
	return link->terms.max_io_size + link->terms.max_hdr_size;
}

static int rtrs_clt_legacy_send_start(struct rtrs_clt_link *link)
{
	struct rtrs_msg_info_req info = { .type = cpu_to_le16(RTRS_MSG_INFO_REQ) };
	u32 queue_depth = link->terms.queue_depth;
	int err;

	err = rtrs_clt_link_alloc_messages(link, sizeof(struct rtrs_msg_info_rsp) +
					   queue_depth * sizeof(struct rtrs_desc));
	if (err)
		return err;
	/* The list of chunks is the first message to arrive, so its receive is posted first. */
	rtrs_clt_link_expect_message(link);
	/* With a credit for every slot, no request ever waits for one. */
	err = rtrs_clt_link_start_receiving(link, queue_depth);
	if (err)
		return err;
	strscpy(info.name, link->params.settings->name, sizeof(info.name));
	rtrs_clt_link_send_message(link, &info, sizeof(info), 0);
	return 0;
}

/*
 * Reads the list of chunks in place. Its receive has completed and its buffer has
 * no rkey, so the server cannot change it after the check (guarantee 5).
 */
static int rtrs_clt_legacy_await_ready(struct rtrs_clt_link *link)
{
	u32 chunk_size = rtrs_clt_legacy_chunk_size(link);
	const struct rtrs_msg_info_rsp *rsp = link->in.buf;
	u32 len = rtrs_iu_received(&link->in), offset = 0, slot;
	const struct rtrs_desc *desc = rsp->descs;

	if (!len)
		return -EINPROGRESS;
	if (!rtrs_info_rsp_valid(rsp, len, link->terms.queue_depth, chunk_size))
		return rtrs_clt_link_violation(link, "invalid list of chunks");
	/* A descriptor covers one or more chunks that lie side by side. */
	for (slot = 0; slot < link->depth; slot++, offset += chunk_size) {
		if (offset == le32_to_cpu(desc->len)) {
			desc++;
			offset = 0;
		}
		link->reqs[slot].chunk.addr = le64_to_cpu(desc->addr) + offset;
		link->reqs[slot].chunk.rkey = le32_to_cpu(desc->key);
	}
	return 0;
}

static u32 rtrs_clt_legacy_hdr_size(const struct rtrs_permit *permit)
{
	if (permit->dir == WRITE)
		return RTRS_WRITE_HDR_SIZE;
	return permit->len ? sizeof(struct rtrs_msg_io) : RTRS_READ_HDR_SIZE;
}

static int rtrs_clt_legacy_choose_method(const struct rtrs_clt_link *link,
					 const struct rtrs_permit *permit)
{
	u32 overhead = permit->usr_len + rtrs_clt_legacy_hdr_size(permit);
	u32 buf_size = rtrs_clt_legacy_buf_size(&link->terms, permit->cid);

	if (overhead > min(link->terms.max_hdr_size, buf_size) ||
	    permit->len > rtrs_clt_legacy_chunk_size(link) - overhead)
		return -EMSGSIZE;
	if (permit->dir == READ)
		return permit->len <= buf_size ? RTRS_CLT_COPY : RTRS_CLT_REGISTER;
	return permit->len + overhead <= buf_size ? RTRS_CLT_COPY : RTRS_CLT_GATHER;
}

/* A request's immediate names its slot, and where in the chunk its header is. */
static u32 rtrs_clt_legacy_imm(struct rtrs_clt_con *con, const struct rtrs_permit *permit)
{
	return rtrs_request_imm(permit->slot, permit->len + permit->usr_len,
				rtrs_offset_bits(con->link->terms.queue_depth));
}

/* Writes the consumer's pages into the chunk, followed by @size bytes of the request's buffer. */
static void rtrs_clt_legacy_stage_gather(struct rtrs_clt_con *con, struct rtrs_clt_req *req,
					 u32 size)
{
	struct rtrs_transfer xfer = { IB_WR_RDMA_WRITE, req->chunk.addr, req->chunk.rkey };
	struct scatterlist *sg;
	int i;

	rtrs_clt_req_lend(&con->base, req, size);
	for_each_sg(req->permit->sg, sg, req->nr_mapped, i)
		rtrs_transfer_add(&con->base, &xfer, sg_dma_address(sg), sg_dma_len(sg));
	rtrs_transfer_add(&con->base, &xfer, req->buf->dma, size);
	xfer.wr->wr.opcode = IB_WR_RDMA_WRITE_WITH_IMM;
	xfer.wr->wr.ex.imm_data = cpu_to_be32(rtrs_clt_legacy_imm(con, req->permit));
	/* The adapter may read the pages again until this send retires, so it is signalled. */
	req->seq = rtrs_sq_signal(&con->base);
}

/* Writes @size bytes of the request's buffer to the chunk, behind the room for a read's data. */
static void rtrs_clt_legacy_stage_buffer(struct rtrs_clt_con *con, struct rtrs_clt_req *req,
					 u32 size)
{
	struct rtrs_permit *permit = req->permit;
	struct rtrs_wr *wr = rtrs_sq_stage_imm(&con->base, rtrs_clt_legacy_imm(con, permit));

	wr->rdma.remote_addr = req->chunk.addr + (permit->dir == READ ? permit->len : 0);
	wr->rdma.rkey = req->chunk.rkey;
	rtrs_wr_set_msg(&con->base, wr, req->buf->addr, req->buf->dma, size);
	rtrs_clt_req_lend(&con->base, req, size);
}

static void rtrs_clt_legacy_stage(struct rtrs_clt_con *con, struct rtrs_clt_req *req,
				  bool want_credits)
{
	struct rtrs_permit *permit = req->permit;
	struct rtrs_msg_io hdr = {
		.type = cpu_to_le16(permit->dir == WRITE ? RTRS_MSG_WRITE : RTRS_MSG_READ),
		.usr_len = cpu_to_le16(permit->usr_len),
		.flags = cpu_to_le16(req->method == RTRS_CLT_REGISTER ? RTRS_READ_NEED_INVAL : 0),
		.nr_descs = cpu_to_le16(permit->len ? 1 : 0),
		.desc = rtrs_clt_req_expose(&con->base, req),
	};
	u32 hdr_size = rtrs_clt_legacy_hdr_size(permit), size = rtrs_clt_req_inline_len(req);

	memcpy(req->buf->addr + size, permit->usr, permit->usr_len);
	size += permit->usr_len;
	memcpy(req->buf->addr + size, &hdr, hdr_size);
	if (req->method == RTRS_CLT_GATHER)
		rtrs_clt_legacy_stage_gather(con, req, size + hdr_size);
	else
		rtrs_clt_legacy_stage_buffer(con, req, size + hdr_size);
}

/*
 * A server makes two kinds of SEND. An empty one invalidates the rkey of a read,
 * ahead of the reply. One with an immediate is a reply that brings the chunk's
 * next rkey.
 */
static void rtrs_clt_legacy_on_send(struct rtrs_clt_con *con, const struct ib_wc *wc)
{
	u32 reply = be32_to_cpu(wc->ex.imm_data), slot = rtrs_reply_slot(reply);
	struct rtrs_msg_rkey msg;

	if ((wc->wc_flags & IB_WC_WITH_INVALIDATE) && !wc->byte_len)
		return;
	if (!(wc->wc_flags & IB_WC_WITH_IMM)) {
		rtrs_con_violation(&con->base, "unexpected message");
		return;
	}
	rtrs_clt_recv_copy(con, &msg, sizeof(msg));
	if (wc->byte_len < sizeof(msg) || le16_to_cpu(msg.type) != RTRS_MSG_RKEY ||
	    le16_to_cpu(msg.slot) != slot || slot >= con->link->depth) {
		rtrs_con_violation(&con->base, "invalid key message");
		return;
	}
	con->link->reqs[slot].chunk.rkey = le32_to_cpu(msg.rkey);
	rtrs_clt_reqs_on_replies(con, &reply, 1, 0);
}

const struct rtrs_clt_proto rtrs_clt_proto_legacy = {
	.max_segments = 128,
	/* The invalidation of a read's rkey is a message of its own. */
	.recvs_per_request = 2,
	.buf_size = rtrs_clt_legacy_buf_size,
	.send_start = rtrs_clt_legacy_send_start,
	.await_ready = rtrs_clt_legacy_await_ready,
	.choose_method = rtrs_clt_legacy_choose_method,
	.stage = rtrs_clt_legacy_stage,
	.on_send = rtrs_clt_legacy_on_send,
};

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The extended protocol, which a link speaks when the server offers it too. See
 * Documentation/protocol.rst.
 *
 * The handshake is HELLO and ADMIT, with CHALLENGE and PROOF between them if the
 * session has an identity, and last START and READY. A request is one SEND, which
 * ends in a trailer. The server moves large data itself, by RDMA READ or WRITE.
 */
#include <linux/random.h>

#include "cm.h"
#include "con.h"
#include "core/iu.h"
#include "core/sendq.h"
#include "link.h"
#include "proto-ext.h"
#include "recv.h"
#include "request.h"
#include "settings.h"

static void rtrs_clt_ext_expect(struct rtrs_clt_link *link, enum rtrs_msg_type type)
{
	link->ext.expected = type;
	rtrs_clt_link_expect_message(link);
}

/* Returns 0 once the expected message has been copied to @step. */
static int rtrs_clt_ext_receive(struct rtrs_clt_link *link, struct rtrs_msg_step *step)
{
	u32 len = rtrs_iu_received(&link->in);
	int err;

	if (!len)
		return -EINPROGRESS;
	memcpy(step, link->in.buf, sizeof(*step));
	if (len < sizeof(*step))
		return rtrs_clt_link_violation(link, "short handshake message");
	if (step->errno) {
		err = rtrs_refusal_errno(step->errno);
		return rtrs_clt_link_fail(link, err, "server refused", rtrs_clt_refusal_text(err));
	}
	if (le16_to_cpu(step->type) != link->ext.expected)
		return rtrs_clt_link_violation(link, "unexpected handshake message");
	return 0;
}

/* Fails the link unless @tag shows that the server has the secret, where there is one. */
static int rtrs_clt_ext_verify(struct rtrs_clt_link *link, struct rtrs_tag_subject subject,
			       const u8 *tag, size_t len)
{
	if (!rtrs_clt_authenticates(link->params.settings) ||
	    rtrs_auth_verify(&link->ext.key, subject, tag, len))
		return 0;
	return rtrs_clt_link_fail(link, -EKEYREJECTED, "the server does not know the secret", NULL);
}

static int rtrs_clt_ext_send_hello(struct rtrs_clt_link *link)
{
	const struct rtrs_clt_settings *settings = link->params.settings;
	struct rtrs_msg_hello *hello = &link->ext.hello;
	int err;

	err = rtrs_clt_link_alloc_messages(link, RTRS_FULL_PACKET);
	if (err)
		return err;
	hello->type = cpu_to_le16(RTRS_MSG_HELLO);
	hello->recon_cnt = cpu_to_le16(link->params.recon_cnt);
	hello->features = cpu_to_le32(link->terms.features);
	hello->path_uuid = link->params.path_uuid;
	hello->sess_uuid = settings->uuid;
	get_random_bytes(hello->nonce, sizeof(hello->nonce));
	strscpy_pad(hello->identity, settings->identity, sizeof(hello->identity));
	strscpy_pad(hello->name, settings->name, sizeof(hello->name));

	rtrs_clt_ext_expect(link, rtrs_clt_authenticates(settings) ? RTRS_MSG_CHALLENGE :
								    RTRS_MSG_ADMIT);
	rtrs_clt_link_send_message(link, hello, sizeof(*hello), 0);
	link->ext.hello_sent = true;
	return -EINPROGRESS;
}

static int rtrs_clt_ext_send_proof(struct rtrs_clt_link *link, const u8 *nonce)
{
	struct rtrs_msg_step proof = { .type = cpu_to_le16(RTRS_MSG_PROOF) };
	struct rtrs_clt_ext *ext = &link->ext;
	int err;

	err = rtrs_auth_derive(rtrs_clt_keyring, "rtrs", &ext->hello, nonce, &ext->key);
	if (err == -ENOKEY)
		return rtrs_clt_link_fail(link, err, "no secret for this identity in the keyring",
					  NULL);
	if (err)
		return err;
	err = rtrs_auth_tag(&ext->key, RTRS_TAG(PROOF, 0, 0), proof.token, sizeof(proof.token));
	if (err)
		return err;

	rtrs_clt_ext_expect(link, RTRS_MSG_ADMIT);
	rtrs_clt_link_send_message(link, &proof, sizeof(proof), 0);
	return -EINPROGRESS;
}

static int rtrs_clt_ext_admitted(struct rtrs_clt_link *link, const struct rtrs_msg_step *admit)
{
	int err;

	err = rtrs_clt_ext_verify(link, RTRS_TAG(ADMIT, 0, 0), admit->token, sizeof(admit->token));
	if (err)
		return err;
	link->fence_id = le32_to_cpu(admit->path_id);
	link->sess_id = le64_to_cpu(admit->sess_id);
	if (!link->fence_id || link->fence_id > RTRS_IMM_PAYLOAD_MASK || !link->sess_id)
		return rtrs_clt_link_violation(link, "invalid admission");
	return 0;
}

static int rtrs_clt_ext_admit(struct rtrs_clt_link *link)
{
	struct rtrs_msg_step step;
	int err;

	if (!link->ext.hello_sent)
		return rtrs_clt_ext_send_hello(link);
	err = rtrs_clt_ext_receive(link, &step);
	if (err)
		return err;
	if (link->ext.expected == RTRS_MSG_CHALLENGE)
		return rtrs_clt_ext_send_proof(link, step.token);
	return rtrs_clt_ext_admitted(link, &step);
}

static int rtrs_clt_ext_sign_join(struct rtrs_clt_con *con, struct rtrs_conn_req *req)
{
	struct rtrs_clt_link *link = con->link;

	if (!rtrs_clt_authenticates(link->params.settings))
		return 0;
	return rtrs_auth_tag(&link->ext.key, RTRS_TAG(JOIN, con->base.cid, con->renewal.generation),
			     req->join_tag, sizeof(req->join_tag));
}

static int rtrs_clt_ext_verify_join(struct rtrs_clt_con *con)
{
	return rtrs_clt_ext_verify(con->link,
				   RTRS_TAG(ACCEPT, con->base.cid, con->renewal.generation),
				   con->accept.join_tag, sizeof(con->accept.join_tag));
}

static int rtrs_clt_ext_send_start(struct rtrs_clt_link *link)
{
	struct rtrs_msg_step start = { .type = cpu_to_le16(RTRS_MSG_START) };
	int err;

	/* READY is the first message to arrive, so its receive is posted first. */
	rtrs_clt_ext_expect(link, RTRS_MSG_READY);
	err = rtrs_clt_link_start_receiving(link, link->terms.window);
	if (err)
		return err;
	/* With the cut, START and READY show that the link carries full-size packets. */
	rtrs_clt_link_send_message(link, &start, sizeof(start),
				   link->proto->has_cut ? RTRS_FULL_PACKET : 0);
	return 0;
}

static int rtrs_clt_ext_await_ready(struct rtrs_clt_link *link)
{
	struct rtrs_msg_step ready;

	return rtrs_clt_ext_receive(link, &ready);
}

static int rtrs_clt_ext_choose_method(const struct rtrs_clt_link *link,
				      const struct rtrs_permit *permit)
{
	if (permit->usr_len > link->terms.max_hdr_size || permit->len > link->terms.max_io_size)
		return -EMSGSIZE;
	if (rtrs_terms_fit(&link->terms, permit->cid, permit->len, permit->usr_len))
		return RTRS_CLT_COPY;
	return RTRS_CLT_REGISTER;
}

/* Writes the user message and the trailer to @header, and returns their length. */
static u32 rtrs_clt_ext_encode(struct rtrs_clt_con *con, struct rtrs_clt_req *req, void *header,
			       bool want_credits)
{
	struct rtrs_desc desc = rtrs_clt_req_expose(&con->base, req);
	struct rtrs_permit *permit = req->permit;
	struct rtrs_msg_trailer trailer = {
		.addr = desc.addr,
		.key = desc.key,
		.len = desc.len,
		.slot = cpu_to_le16(permit->slot),
		.usr_len = cpu_to_le16(permit->usr_len),
		.write = permit->dir == WRITE,
		.flags = (req->method == RTRS_CLT_REGISTER ? RTRS_REQ_LARGE : 0) |
			 (want_credits ? RTRS_REQ_WANT : 0) |
			 (permit->abandoned ? RTRS_REQ_EMPTY : 0),
	};

	memcpy(header, permit->usr, permit->usr_len);
	memcpy(header + permit->usr_len, &trailer, sizeof(trailer));
	return permit->usr_len + sizeof(trailer);
}

static void rtrs_clt_ext_stage(struct rtrs_clt_con *con, struct rtrs_clt_req *req,
			       bool want_credits)
{
	u32 size = rtrs_clt_req_inline_len(req), header;
	bool in_tail = size == con->pool.buf_size;
	struct rtrs_clt_buffer *buf = req->buf;
	struct rtrs_con *base = &con->base;
	struct rtrs_wr *wr;

	header = rtrs_clt_ext_encode(con, req, in_tail ? buf->tail : buf->addr + size,
				     want_credits);
	if (!in_tail)
		size += header;
	wr = rtrs_sq_stage(base, IB_WR_SEND);
	rtrs_wr_set_msg(base, wr, buf->addr, buf->dma, size);
	rtrs_clt_req_lend(base, req, size);
	if (!in_tail)
		return;
	rtrs_wr_add(base, wr, buf->tail_dma, header);
	ib_dma_sync_single_for_device(base->dev, buf->tail_dma, RTRS_TAIL_SIZE, DMA_BIDIRECTIONAL);
	buf->tail_lent = true;
}

/* The only SEND that a server makes after the handshake is a list of replies. */
static void rtrs_clt_ext_on_send(struct rtrs_clt_con *con, const struct ib_wc *wc)
{
	u32 replies[RTRS_MAX_REPLIES], count, i;
	struct rtrs_msg_replies msg;

	if (wc->wc_flags & IB_WC_WITH_IMM) {
		rtrs_con_violation(&con->base, "unexpected message");
		return;
	}
	rtrs_clt_recv_copy(con, &msg, sizeof(msg));
	count = rtrs_replies_count(&msg, wc->byte_len);
	if (!count) {
		rtrs_con_violation(&con->base, "invalid reply list");
		return;
	}
	for (i = 0; i < count; i++)
		replies[i] = le32_to_cpu(msg.reply[i]);
	rtrs_clt_reqs_on_replies(con, replies, count, con->link->terms.features & RTRS_FEAT_LIST ?
				 RTRS_CLT_DATA_AHEAD : 0);
}

static bool rtrs_clt_ext_on_control(struct rtrs_clt_con *con, u32 imm)
{
	struct rtrs_clt_link *link = con->link;
	u32 payload = rtrs_imm_payload(imm);

	switch (rtrs_imm_type(imm)) {
	case RTRS_IMM_FENCED:
		if (!rtrs_clt_con_is_service(con))
			return false;
		link->params.ops->fenced(link, payload);
		return true;
	case RTRS_IMM_CREDIT:
		rtrs_clt_reqs_on_credits(con, payload, 0);
		return true;
	case RTRS_IMM_RECLAIM:
		rtrs_clt_reqs_on_credits(con, 0, payload);
		return true;
	default:
		return false;
	}
}

/* A full send queue drops the FENCE. That does no harm, because the failover repeats it. */
static void rtrs_clt_ext_send_fence(struct rtrs_clt_link *link, u32 fence_id)
{
	rtrs_con_send_imm(rtrs_clt_link_service_con(link), rtrs_imm(RTRS_IMM_FENCE, fence_id));
}

static bool rtrs_clt_cut_on_control(struct rtrs_clt_con *con, u32 imm)
{
	switch (rtrs_imm_type(imm)) {
	case RTRS_IMM_WITHDRAWN:
		rtrs_clt_reqs_on_withdrawn(con, rtrs_imm_payload(imm));
		return true;
	case RTRS_IMM_ECHOED:
		if (!rtrs_clt_link_set_health(con, RTRS_CON_ECHOING, RTRS_CON_ECHOED))
			return false;
		rtrs_clt_link_progress(con->link);
		return true;
	default:
		return rtrs_clt_ext_on_control(con, imm);
	}
}

/* WITHDRAW takes the service connection, because the request's own may have no credit left. */
static bool rtrs_clt_cut_send_withdraw(struct rtrs_clt_con *con, u16 slot)
{
	struct rtrs_con *service = rtrs_clt_link_service_con(con->link);

	if (rtrs_clt_con_health(to_clt_con(service)) != RTRS_CON_SOUND ||
	    !rtrs_sq_has_room(service, 1))
		return false;
	rtrs_con_send_imm(service, rtrs_withdraw_imm(con->base.cid, slot));
	return true;
}

static void rtrs_clt_cut_send_echo(struct rtrs_clt_con *con)
{
	struct rtrs_msg_trailer trailer = {
		.len = cpu_to_le32(RTRS_FULL_PACKET),
		.write = 1,
		.flags = RTRS_REQ_ECHO,
	};
	struct rtrs_clt_buffer *buf = con->renewal.echo;
	struct rtrs_con *base = &con->base;

	guard(spinlock_irq)(&base->lock);
	trailer.addr = cpu_to_le64(buf->iova);
	trailer.key = cpu_to_le32(buf->rkey);
	memcpy(buf->addr + RTRS_FULL_PACKET, &trailer, sizeof(trailer));
	buf->lent = RTRS_FULL_PACKET + sizeof(trailer);
	ib_dma_sync_single_for_device(base->dev, buf->dma, buf->lent, DMA_BIDIRECTIONAL);
	rtrs_wr_add(base, rtrs_sq_stage(base, IB_WR_SEND), buf->dma, buf->lent);
	rtrs_sq_flush(base);
}

#define RTRS_CLT_EXT_COMMON					\
	.max_segments = 256,					\
	.recvs_per_request = 1,					\
	.identifies_server = true,				\
	.reply_has_length = true,				\
	.buf_size = rtrs_terms_buf_size,			\
	.admit = rtrs_clt_ext_admit,				\
	.sign_join = rtrs_clt_ext_sign_join,			\
	.verify_join = rtrs_clt_ext_verify_join,		\
	.send_start = rtrs_clt_ext_send_start,			\
	.await_ready = rtrs_clt_ext_await_ready,		\
	.choose_method = rtrs_clt_ext_choose_method,		\
	.stage = rtrs_clt_ext_stage,				\
	.on_send = rtrs_clt_ext_on_send,			\
	.send_fence = rtrs_clt_ext_send_fence

const struct rtrs_clt_proto rtrs_clt_proto_ext = {
	RTRS_CLT_EXT_COMMON,
	.on_control = rtrs_clt_ext_on_control,
};

const struct rtrs_clt_proto rtrs_clt_proto_cut = {
	RTRS_CLT_EXT_COMMON,
	.has_cut = true,
	.on_control = rtrs_clt_cut_on_control,
	.send_withdraw = rtrs_clt_cut_send_withdraw,
	.send_echo = rtrs_clt_cut_send_echo,
};

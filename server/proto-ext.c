// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The extended protocol: a request lives in the buffer that received it, and
 * each buffer stands for one of the client's credits.
 *
 * A reply may be sent from its request's buffer, which is nevertheless posted
 * again at once. Buffers are posted in the order in which credits are given
 * back, so the client cannot reach one before it has the reply that it holds.
 * Heartbeats and fences take receives without a credit, so on the service
 * connection a buffer does wait until its reply has retired.
 */
#include "rtrs-srv-pri.h"

/* The service connection's receives for what needs no credit. */
#define RTRS_SRV_SPARE_RECVS	4

static u32 rtrs_srv_ext_spare(const struct rtrs_srv_con *con)
{
	return rtrs_srv_is_service(con) ? RTRS_SRV_SPARE_RECVS : 0;
}

static u32 rtrs_srv_ext_nr_fixed(const struct rtrs_srv_con *con)
{
	return con->path->terms.window + rtrs_srv_ext_spare(con);
}

/* Buffers are alike, so whichever goes while there are extra ones is elastic. */
static void rtrs_srv_ext_free(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;
	bool elastic = con->window.nr_reqs-- > rtrs_srv_ext_nr_fixed(con);

	list_del(&req->recv.sibling);
	rtrs_srv_req_free(con->path, req, req->recv.sge.length, DMA_BIDIRECTIONAL,
			  elastic ? RTRS_SRV_ELASTIC : RTRS_SRV_FIXED);
}

static void rtrs_srv_ext_post_now(struct rtrs_srv_req *req)
{
	struct rtrs_con *base = &req->con->base;

	spin_lock_irq(&base->lock);
	rtrs_rq_stage(base, &req->recv.wr);
	rtrs_sq_flush(base);
	spin_unlock_irq(&base->lock);
}

/*
 * Gives up the buffer of a request whose reply was staged last. Staging anything
 * more can post it, and a client that ignores its credits then overwrites @req.
 */
static void rtrs_srv_ext_recycle(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	ib_dma_sync_single_for_device(con->base.dev, req->buf.dma, req->recv.sge.length,
				      DMA_BIDIRECTIONAL);
	WRITE_ONCE(con->window.answered, con->window.answered + 1);
	if (rtrs_srv_is_service(con)) {
		req->seq = con->base.sq_queued;
		list_move_tail(&req->entry, &con->window.retiring);
	} else {
		list_del(&req->entry);
		rtrs_rq_stage(&con->base, &req->recv.wr);
	}
}

static void rtrs_srv_ext_reap(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;

	list_for_each_entry_safe(req, next, &con->window.retiring, entry) {
		if (!rtrs_sq_is_retired(&con->base, req->seq))
			return;
		list_del(&req->entry);
		if (req->recv.returned)
			rtrs_srv_ext_free(req);
		else
			rtrs_rq_stage(&con->base, &req->recv.wr);
	}
}

static u32 rtrs_srv_ext_reply_imm(const struct rtrs_srv_req *req)
{
	return rtrs_reply_imm(req->msg.slot, req->errno, false);
}

/* Answers, with its data if it has any, a request that is not large. */
static void rtrs_srv_ext_stage_imm(struct rtrs_srv_req *req)
{
	struct rtrs_con *base = &req->con->base;
	struct rtrs_wr *wr = rtrs_sq_stage_imm(base, rtrs_srv_ext_reply_imm(req));

	if (rtrs_srv_returns_data(req)) {
		wr->rdma.remote_addr = req->msg.addr;
		wr->rdma.rkey = req->msg.key;
		rtrs_wr_add(base, wr, req->buf.dma, req->msg.len);
	}
	rtrs_srv_ext_recycle(req);
}

/* Answers all of @reqs with one reply list, which the first one's buffer holds. */
static struct rtrs_wr *rtrs_srv_ext_stage_list(struct list_head *reqs, enum ib_wr_opcode opcode)
{
	struct rtrs_srv_req *first = list_first_entry(reqs, struct rtrs_srv_req, entry);
	struct rtrs_msg_replies *msg = first->buf.cpu;
	struct rtrs_con *base = &first->con->base;
	struct rtrs_srv_req *req, *next;
	struct rtrs_wr *wr;
	u32 count = 0;

	list_for_each_entry(req, reqs, entry)
		msg->reply[count++] = cpu_to_le32(rtrs_srv_ext_reply_imm(req));
	msg->type = cpu_to_le16(RTRS_MSG_REPLIES);
	msg->count = cpu_to_le16(count);
	wr = rtrs_sq_stage(base, opcode);
	rtrs_wr_set_msg(base, wr, msg, first->buf.dma, rtrs_replies_size(count));

	list_for_each_entry_safe(req, next, reqs, entry)
		rtrs_srv_ext_recycle(req);
	return wr;
}

/* Unlike a list, an immediate without data would have to wait for fetches. */
static void rtrs_srv_ext_stage_dataless(struct rtrs_srv_con *con, struct list_head *reqs)
{
	if (list_is_singular(reqs) && !rtrs_sq_needs_barrier(&con->base))
		rtrs_srv_ext_stage_imm(list_first_entry(reqs, struct rtrs_srv_req, entry));
	else if (!list_empty(reqs))
		rtrs_srv_ext_stage_list(reqs, IB_WR_SEND);
}

static void rtrs_srv_ext_stage_large(struct rtrs_srv_req *req)
{
	bool data = rtrs_srv_returns_data(req);
	LIST_HEAD(alone);

	if (data)
		rtrs_srv_stage_transfer(req, IB_WR_RDMA_WRITE);
	list_move(&req->entry, &alone);
	rtrs_srv_ext_stage_list(&alone, IB_WR_SEND_WITH_INV)->wr.ex.invalidate_rkey = req->msg.key;
	if (data)
		rtrs_srv_retire_pieces(req);
}

static void rtrs_srv_ext_stage_replies(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;
	u32 nr_dataless = 0;
	LIST_HEAD(dataless);

	list_for_each_entry_safe(req, next, &con->replies, entry) {
		bool large = req->msg.invalidate;

		/* One more than it needs, for the list that is being gathered. */
		if (!rtrs_sq_has_room(&con->base, 2 + (large ? rtrs_srv_transfer_wrs(req) : 0)))
			break;
		if (large) {
			rtrs_srv_ext_stage_large(req);
		} else if (rtrs_srv_returns_data(req)) {
			rtrs_srv_ext_stage_imm(req);
		} else {
			list_move_tail(&req->entry, &dataless);
			if (++nr_dataless % RTRS_MAX_REPLIES == 0)
				rtrs_srv_ext_stage_dataless(con, &dataless);
		}
	}
	rtrs_srv_ext_stage_dataless(con, &dataless);
}

static void rtrs_srv_ext_stage_credits(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req;
	u32 credits = 0;

	if (list_empty(&con->window.fresh) || !rtrs_sq_has_room(&con->base, 1))
		return;
	list_for_each_entry(req, &con->window.fresh, entry) {
		rtrs_rq_stage(&con->base, &req->recv.wr);
		credits++;
	}
	INIT_LIST_HEAD(&con->window.fresh);
	rtrs_sq_stage_imm(&con->base, rtrs_imm(RTRS_IMM_CREDIT, credits));
}

static void rtrs_srv_ext_reply(struct rtrs_srv_con *con)
{
	rtrs_srv_ext_reap(con);
	rtrs_srv_ext_stage_credits(con);
	rtrs_srv_ext_stage_replies(con);
	if (rtrs_srv_is_service(con) && con->base.nr_staged)
		rtrs_sq_signal(&con->base);
}

static int rtrs_srv_ext_fetch(struct rtrs_srv_req *req)
{
	struct rtrs_con *base = &req->con->base;
	int err = -EAGAIN;

	spin_lock_irq(&base->lock);
	if (rtrs_sq_may_read(base) && rtrs_sq_has_room(base, rtrs_srv_transfer_wrs(req))) {
		rtrs_srv_stage_transfer(req, IB_WR_RDMA_READ);
		req->seq = rtrs_sq_signal(base);
		err = -EINPROGRESS;
	}
	spin_unlock_irq(&base->lock);
	return err;
}

static void rtrs_srv_ext_received(struct ib_cq *cq, struct ib_wc *wc);

/* Adds a buffer to @con, and to @list. */
static bool rtrs_srv_ext_add(struct rtrs_srv_con *con, enum rtrs_srv_claim claim,
			     struct list_head *list)
{
	u32 size = con->path->terms.inline_size;
	struct rtrs_srv_req *req;

	req = rtrs_srv_req_alloc(con->path, size, DMA_BIDIRECTIONAL, claim);
	if (!req)
		return false;
	req->con = con;
	req->recv.cqe.done = rtrs_srv_ext_received;
	req->recv.sge = (struct ib_sge){ req->buf.dma, size, con->base.lkey };
	req->recv.wr.wr_cqe = &req->recv.cqe;
	req->recv.wr.sg_list = &req->recv.sge;
	req->recv.wr.num_sge = 1;

	spin_lock_irq(&con->base.lock);
	list_add(&req->recv.sibling, &con->window.reqs);
	con->window.nr_reqs++;
	list_add_tail(&req->entry, list);
	spin_unlock_irq(&con->base.lock);
	return true;
}

/* Doubles the window, as far as the receive queue and the budget allow. */
static void rtrs_srv_ext_grow(struct rtrs_srv_con *con)
{
	struct rtrs_srv_window *window = &con->window;
	u32 target = min3(2 * window->size, con->path->terms.queue_depth,
			  con->base.size.rq - rtrs_srv_ext_spare(con));

	/* So many requests may be sent before the client hears of this. */
	window->deaf = window->size;
	while (window->size < target && rtrs_srv_ext_add(con, RTRS_SRV_ELASTIC, &window->fresh))
		WRITE_ONCE(window->size, window->size + 1);
}

/* The credits that requests hold; an estimate, except for the poller. */
static u32 rtrs_srv_ext_busy(const struct rtrs_srv_window *window)
{
	return min(READ_ONCE(window->arrived) - READ_ONCE(window->answered),
		   READ_ONCE(window->size));
}

static void rtrs_srv_ext_spend_credit(struct rtrs_srv_con *con, bool want_more)
{
	struct rtrs_srv_window *window = &con->window;
	u32 busy;

	WRITE_ONCE(window->arrived, window->arrived + 1);
	busy = rtrs_srv_ext_busy(window);
	if (busy > READ_ONCE(window->peak))
		WRITE_ONCE(window->peak, busy);
	if (window->deaf)
		window->deaf--;
	if (likely(!want_more && busy < window->size))
		return;
	/* Needing more is as good as using all, when it comes to trimming. */
	WRITE_ONCE(window->peak, window->size);
	if (!window->deaf)
		rtrs_srv_ext_grow(con);
}

static void rtrs_srv_ext_request(struct rtrs_srv_req *req, u32 size)
{
	struct rtrs_srv_con *con = req->con;
	struct rtrs_msg_trailer trailer;

	if (size < sizeof(trailer)) {
		rtrs_con_violation(&con->base, "request without a trailer");
		return;
	}
	ib_dma_sync_single_for_cpu(con->base.dev, req->buf.dma, req->recv.sge.length,
				   DMA_BIDIRECTIONAL);
	memcpy(&trailer, req->buf.cpu + size - sizeof(trailer), sizeof(trailer));
	if (!rtrs_trailer_decode(&trailer, size, &con->path->terms, &req->msg)) {
		rtrs_con_violation(&con->base, "malformed request");
		return;
	}
	req->nr_vecs = 0;
	req->needs_pieces = req->msg.invalidate;
	req->needs_fetch = req->needs_pieces && req->msg.write;
	req->errno = req->needs_fetch && !con->initiator_depth ? -EINVAL : 0;
	rtrs_srv_ext_spend_credit(con, req->msg.want_credits);
	rtrs_srv_receive(req);
}

/* The adapter may still read the buffer, to repeat the last reply that it held. */
static void rtrs_srv_ext_take_back(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	if (con->window.size <= con->path->terms.window) {
		rtrs_con_violation(&con->base, "returned a credit of the starting window");
		return;
	}
	WRITE_ONCE(con->window.size, con->window.size - 1);
	con->window.deaf = 0;
	req->recv.returned = true;

	spin_lock_irq(&con->base.lock);
	req->seq = con->base.sq_queued;
	list_add_tail(&req->entry, &con->window.retiring);
	spin_unlock_irq(&con->base.lock);

	/* A client with no credit left cannot even ask for more. */
	if (rtrs_srv_ext_busy(&con->window) == con->window.size)
		rtrs_srv_ext_grow(con);
}

/* A path that is still known answers on all paths when it has drained. */
static void rtrs_srv_ext_fence(struct rtrs_srv_con *con, u32 path_id)
{
	rtrs_count(&con->path->base, RTRS_CNT_FENCES);
	if (!rtrs_srv_cut(con->path->sess, path_id, "fenced by the client"))
		rtrs_con_send_imm(&con->base, rtrs_imm(RTRS_IMM_FENCED, path_id));
}

static void rtrs_srv_ext_control(struct rtrs_srv_req *req, u32 imm)
{
	struct rtrs_srv_con *con = req->con;

	if (rtrs_imm_type(imm) == RTRS_IMM_RETURN) {
		rtrs_srv_ext_take_back(req);
		return;
	}
	rtrs_srv_ext_post_now(req);
	if (rtrs_imm_type(imm) == RTRS_IMM_FENCE && rtrs_srv_is_service(con))
		rtrs_srv_ext_fence(con, rtrs_imm_payload(imm));
	else if (!rtrs_srv_heartbeat(con, imm))
		rtrs_con_violation(&con->base, "unexpected immediate");
}

static void rtrs_srv_ext_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_srv_req *req = container_of(wc->wr_cqe, struct rtrs_srv_req, recv.cqe);

	if (!rtrs_wc_ok(&req->con->base, wc))
		return;
	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM)
		rtrs_srv_ext_control(req, be32_to_cpu(wc->ex.imm_data));
	else if (wc->wc_flags & IB_WC_WITH_IMM)
		rtrs_con_violation(&req->con->base, "request with an immediate");
	else
		rtrs_srv_ext_request(req, wc->byte_len);
}

/* Asks for the credits beyond twice what was in use since the last time. */
static void rtrs_srv_ext_trim(struct rtrs_srv_con *con)
{
	struct rtrs_srv_window *window = &con->window;
	u32 size = READ_ONCE(window->size), base = con->path->terms.window;
	u32 peak, keep;

	if (size > base) {
		peak = xchg(&window->peak, 0);
		keep = max3(2 * peak, 2 * rtrs_srv_ext_busy(window), base);
		if (size > keep)
			rtrs_con_send_imm(&con->base, rtrs_imm(RTRS_IMM_RECLAIM, size - keep));
	}
	if (!list_empty(&window->retiring))
		rtrs_sq_probe(&con->base);
}

static int rtrs_srv_ext_start(struct rtrs_srv_path *path)
{
	struct rtrs_srv_req *req, *next;
	struct rtrs_srv_con *con;
	LIST_HEAD(reqs);
	u32 i;

	list_for_each_entry(con, &path->cons, entry)
		for (i = 0; i < rtrs_srv_ext_nr_fixed(con); i++)
			if (!rtrs_srv_ext_add(con, RTRS_SRV_FIXED, &reqs))
				return rtrs_srv_refuse(path, -ENOMEM, rtrs_srv_shortage());

	list_for_each_entry_safe(req, next, &reqs, entry)
		rtrs_srv_ext_post_now(req);
	rtrs_srv_send_ready(path);
	return 0;
}

static void rtrs_srv_ext_release(struct rtrs_srv_path *path)
{
	struct rtrs_srv_req *req, *next;
	struct rtrs_srv_con *con;

	list_for_each_entry(con, &path->cons, entry)
		list_for_each_entry_safe(req, next, &con->window.reqs, recv.sibling)
			rtrs_srv_ext_free(req);
}

static void rtrs_srv_ext_init(struct rtrs_srv_con *con)
{
	con->window.size = con->path->terms.window;
	INIT_LIST_HEAD(&con->window.reqs);
	INIT_LIST_HEAD(&con->window.fresh);
	INIT_LIST_HEAD(&con->window.retiring);
}

const struct rtrs_srv_proto rtrs_srv_ext_proto = {
	.init = rtrs_srv_ext_init,
	.start = rtrs_srv_ext_start,
	.release = rtrs_srv_ext_release,
	.fetch = rtrs_srv_ext_fetch,
	.fetched = rtrs_srv_sync_pieces,
	.reply = rtrs_srv_ext_reply,
	.trim = rtrs_srv_ext_trim,
};

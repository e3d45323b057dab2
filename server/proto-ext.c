// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The data path of the extended protocol. A request arrives as a SEND, and lives
 * in the buffer that received it. Each such buffer stands for one of the client's
 * credits, and a reply gives the credit back. The credits of a connection are
 * its window, which grows and shrinks with the load.
 *
 * A small request has its data in that buffer. A large one names the client's
 * memory instead, and its data moves through data buffers by RDMA READ or WRITE.
 *
 * A reply may be sent from its request's buffer, which is nevertheless posted
 * again at once. That is safe because buffers are posted in the order in which
 * credits are given back, so the client cannot reach a buffer before it has the
 * reply that the buffer holds. Heartbeats and fences take receives without a
 * credit, so on the service connection a buffer waits until its reply has retired.
 */
#include <linux/sched/mm.h>

#include "core/path.h"
#include "core/sendq.h"
#include "link.h"
#include "liveness.h"
#include "proto-ext.h"
#include "request.h"
#include "session.h"

/* The service connection's extra receives, for the messages that need no credit. */
#define RTRS_SRV_SPARE_RECVS	4
/* A window that stays full for this long grows, even beyond the limits on elastic memory. */
#define RTRS_SRV_STUCK_MS	20
/* A reply list ends once its reads have this much data, which its first reply waits for. */
#define RTRS_SRV_LIST_BYTES	SZ_128K

/**
 * struct rtrs_srv_listed - small requests that are to be answered together
 * @reqs: the requests
 * @count: how many they are
 * @bytes: the data that has been staged for them
 */
struct rtrs_srv_listed {
	struct rtrs_srv_req *reqs[RTRS_MAX_REPLIES];
	u32 count;
	u32 bytes;
};

static u32 rtrs_srv_ext_spare(const struct rtrs_srv_con *con)
{
	return rtrs_srv_con_is_service(con) ? RTRS_SRV_SPARE_RECVS : 0;
}

static u32 rtrs_srv_ext_nr_fixed(const struct rtrs_srv_con *con)
{
	return con->link->terms.window + rtrs_srv_ext_spare(con);
}

/*
 * Receive buffers do not remember how they were charged. One that is freed while
 * the connection has an elastic one counts as that.
 */
static void rtrs_srv_ext_free(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;
	bool elastic = con->window.nr_elastic;

	con->window.nr_elastic -= elastic;
	list_del(&req->recv.sibling);
	if (req->recv.tail.cpu)
		rtrs_srv_tail_free(con->link, &req->recv.tail);
	rtrs_srv_req_free(con->link, req, req->recv.sge[0].length, DMA_BIDIRECTIONAL,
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

/* Makes the first @size bytes of a receive buffer the CPU's, as far as they are not yet. */
static __always_inline void rtrs_srv_ext_take(struct rtrs_srv_req *req, u32 size)
{
	u32 from = req->recv.taken, length = req->recv.sge[0].length;
	struct ib_device *dev = req->con->base.dev;

	if (size <= from)
		return;
	req->recv.taken = size;
	ib_dma_sync_single_for_cpu(dev, req->buf.dma + from, min(size, length) - from,
				   DMA_BIDIRECTIONAL);
	if (size > length)
		ib_dma_sync_single_for_cpu(dev, req->recv.tail.dma, RTRS_TAIL_SIZE,
					   DMA_BIDIRECTIONAL);
}

static __always_inline void rtrs_srv_ext_give_back(struct rtrs_srv_req *req)
{
	u32 size = req->recv.taken, length = req->recv.sge[0].length;
	struct ib_device *dev = req->con->base.dev;

	req->recv.taken = 0;
	ib_dma_sync_single_for_device(dev, req->buf.dma, min(size, length), DMA_BIDIRECTIONAL);
	if (size > length)
		ib_dma_sync_single_for_device(dev, req->recv.tail.dma, RTRS_TAIL_SIZE,
					      DMA_BIDIRECTIONAL);
}

/*
 * Makes a request's buffer a receive buffer again, just after its reply has been
 * staged. The caller must be done with @req before it stages another send. That
 * can post the buffer, and a client that ignores its credits then overwrites it.
 */
static __always_inline void rtrs_srv_ext_recycle(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	lockdep_assert_held(&con->base.lock);
	if (req->recv.taken)
		rtrs_srv_ext_give_back(req);
	WRITE_ONCE(con->window.answered, con->window.answered + 1);
	if (rtrs_srv_con_is_service(con)) {
		req->seq = con->base.sq_queued;
		list_move_tail(&req->entry, &con->window.retiring);
	} else {
		list_del(&req->entry);
		rtrs_rq_stage(&con->base, &req->recv.wr);
	}
}

/* Posts or frees the buffers whose sends have retired. */
static void rtrs_srv_ext_collect(struct rtrs_srv_con *con)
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
	if (unlikely(req->msg.internal == RTRS_REQ_ECHO))
		return rtrs_imm(RTRS_IMM_ECHOED, 0);
	return rtrs_reply_imm(req->msg.slot, req->errno, false);
}

/* Makes @wr write a small read's data to the client's buffer. */
static void rtrs_srv_ext_add_data(struct rtrs_srv_req *req, struct rtrs_wr *wr)
{
	wr->rdma.remote_addr = req->msg.addr;
	wr->rdma.rkey = req->msg.key;
	rtrs_wr_add(&req->con->base, wr, req->buf.dma, req->msg.len);
	rtrs_srv_ext_give_back(req);
}

/* Replies to a small request with one RDMA WRITE WITH IMM, which carries any data. */
static void rtrs_srv_ext_stage_imm(struct rtrs_srv_req *req)
{
	struct rtrs_wr *wr = rtrs_sq_stage_imm(&req->con->base, rtrs_srv_ext_reply_imm(req));

	if (rtrs_srv_req_returns_data(req))
		rtrs_srv_ext_add_data(req, wr);
	rtrs_srv_ext_recycle(req);
}

/* Replies to @reqs with one list. That is sent from the first one's buffer, or else its tail. */
static struct rtrs_wr *rtrs_srv_ext_stage_list(struct rtrs_srv_req *const *reqs, u32 count,
					       enum ib_wr_opcode opcode)
{
	struct rtrs_srv_req *first = reqs[0];
	bool in_tail = !first->needs_bufs && rtrs_srv_req_returns_data(first);
	struct rtrs_srv_buf *buf = in_tail ? &first->recv.tail : &first->buf;
	struct rtrs_con *base = &first->con->base;
	struct rtrs_msg_replies *msg = buf->cpu;
	struct rtrs_wr *wr;
	u32 i;

	if (in_tail)
		ib_dma_sync_single_for_cpu(base->dev, buf->dma, RTRS_TAIL_SIZE, DMA_BIDIRECTIONAL);
	msg->type = cpu_to_le16(RTRS_MSG_REPLIES);
	msg->count = cpu_to_le16(count);
	for (i = 0; i < count; i++)
		msg->reply[i] = cpu_to_le32(rtrs_srv_ext_reply_imm(reqs[i]));
	wr = rtrs_sq_stage(base, opcode);
	rtrs_wr_set_msg(base, wr, msg, buf->dma, rtrs_replies_size(count));
	if (in_tail)
		ib_dma_sync_single_for_device(base->dev, buf->dma, RTRS_TAIL_SIZE,
					      DMA_BIDIRECTIONAL);

	for (i = 0; i < count; i++)
		rtrs_srv_ext_recycle(reqs[i]);
	return wr;
}

/*
 * An immediate is cheaper for a single reply without data, unless it would need a read
 * barrier and so wait for the fetches that are under way. A list never needs one.
 */
static void rtrs_srv_ext_stage_listed(struct rtrs_srv_con *con, struct rtrs_srv_listed *listed)
{
	if (listed->count == 1 && !listed->bytes && !rtrs_sq_needs_barrier(&con->base))
		rtrs_srv_ext_stage_imm(listed->reqs[0]);
	else
		rtrs_srv_ext_stage_list(listed->reqs, listed->count, IB_WR_SEND);
	listed->count = 0;
	listed->bytes = 0;
}

static void rtrs_srv_ext_enlist(struct rtrs_srv_req *req, struct rtrs_srv_listed *listed)
{
	if (rtrs_srv_req_returns_data(req)) {
		rtrs_srv_ext_add_data(req, rtrs_sq_stage(&req->con->base, IB_WR_RDMA_WRITE));
		listed->bytes += req->msg.len;
	}
	listed->reqs[listed->count++] = req;
	if (listed->count == RTRS_MAX_REPLIES || listed->bytes >= RTRS_SRV_LIST_BYTES)
		rtrs_srv_ext_stage_listed(req->con, listed);
}

/* Writes a large read's data. The reply invalidates the rkey of the client's memory. */
static void rtrs_srv_ext_stage_large(struct rtrs_srv_req *req)
{
	bool data = rtrs_srv_req_returns_data(req);

	if (data)
		rtrs_srv_data_stage(req->con, &req->data, IB_WR_RDMA_WRITE,
				    req->msg.addr, req->msg.key);
	rtrs_srv_ext_stage_list(&req, 1, IB_WR_SEND_WITH_INV)->wr.ex.invalidate_rkey = req->msg.key;
	if (data)
		rtrs_srv_data_retire(req->con, &req->data, req->msg.len);
}

/* Reads that share a list cost the client one completion. Their list needs a tail. */
static bool rtrs_srv_ext_lists_reads(const struct rtrs_srv_con *con)
{
	return !list_is_singular(&con->queues.replies) && con->base.size.recv_tails &&
	       (con->link->terms.features & RTRS_FEAT_LIST);
}

static void rtrs_srv_ext_stage_replies(struct rtrs_srv_con *con)
{
	bool lists_reads = rtrs_srv_ext_lists_reads(con);
	struct rtrs_srv_req *req, *next;
	struct rtrs_srv_listed listed;

	listed.count = 0;
	listed.bytes = 0;
	list_for_each_entry_safe(req, next, &con->queues.replies, entry) {
		bool large = req->msg.invalidate;
		/* One send is for this reply, and one is kept for @listed. */
		u32 nr_wrs = 2;

		if (large)
			nr_wrs += rtrs_srv_data_nr_wrs(&req->data, con->base.size.sge);
		if (!rtrs_sq_has_room(&con->base, nr_wrs))
			break;
		if (large)
			rtrs_srv_ext_stage_large(req);
		else if (!rtrs_srv_req_returns_data(req) || (lists_reads && !req->msg.internal))
			rtrs_srv_ext_enlist(req, &listed);
		else
			rtrs_srv_ext_stage_imm(req);
	}
	if (listed.count)
		rtrs_srv_ext_stage_listed(con, &listed);
}

/* Posts the new buffers of a window that has grown, and grants their credits. */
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
	lockdep_assert_held(&con->base.lock);
	rtrs_srv_ext_collect(con);
	rtrs_srv_ext_stage_credits(con);
	if (!list_empty(&con->queues.replies))
		rtrs_srv_ext_stage_replies(con);
	/* The service connection's buffers wait for their replies to retire. */
	if (rtrs_srv_con_is_service(con) && con->base.nr_staged)
		rtrs_sq_signal(&con->base);
}

/* Reads a large write's data from the client's memory into its data buffers. */
static int rtrs_srv_ext_fetch(struct rtrs_srv_req *req)
{
	struct rtrs_con *base = &req->con->base;
	u32 nr_wrs = rtrs_srv_data_nr_wrs(&req->data, base->size.sge);
	int err = -EAGAIN;

	spin_lock_irq(&base->lock);
	if (unlikely(req->withdrawn)) {
		err = -ECANCELED;
	} else if (rtrs_sq_may_read(base) && rtrs_sq_has_room(base, nr_wrs)) {
		WRITE_ONCE(req->exposure, RTRS_SRV_FETCHING);
		rtrs_srv_data_stage(req->con, &req->data, IB_WR_RDMA_READ,
				    req->msg.addr, req->msg.key);
		req->seq = rtrs_sq_signal(base);
		err = -EINPROGRESS;
	}
	spin_unlock_irq(&base->lock);
	return err;
}

static void rtrs_srv_ext_fetched(struct rtrs_srv_req *req)
{
	rtrs_srv_data_to_cpu(req->con, &req->data);
	WRITE_ONCE(req->exposure, RTRS_SRV_EXPOSED);
}

static void rtrs_srv_ext_received(struct ib_cq *cq, struct ib_wc *wc);

static struct rtrs_srv_req *rtrs_srv_ext_alloc(struct rtrs_srv_con *con, enum rtrs_srv_charge type)
{
	u32 size = rtrs_terms_buf_size(&con->link->terms, con->base.cid);
	bool wide = con->base.size.recv_tails;
	struct rtrs_srv_recv *recv;
	struct rtrs_srv_req *req;

	req = rtrs_srv_req_alloc(con->link, size, DMA_BIDIRECTIONAL, type);
	if (!req)
		return NULL;
	recv = &req->recv;
	if (wide && rtrs_srv_tail_alloc(con->link, &recv->tail, rtrs_srv_budget_gfp(type))) {
		rtrs_srv_req_free(con->link, req, size, DMA_BIDIRECTIONAL, type);
		return NULL;
	}
	req->con = con;
	recv->cqe.done = rtrs_srv_ext_received;
	recv->sge[0] = (struct ib_sge){ req->buf.dma, size, con->base.lkey };
	recv->sge[1] = (struct ib_sge){ recv->tail.dma, RTRS_TAIL_SIZE, con->base.lkey };
	recv->wr.wr_cqe = &recv->cqe;
	recv->wr.sg_list = recv->sge;
	recv->wr.num_sge = 1 + wide;
	return req;
}

/* Gives @con another receive buffer, and puts it on @list to be posted. */
static bool rtrs_srv_ext_add(struct rtrs_srv_con *con, enum rtrs_srv_charge type,
			     struct list_head *list)
{
	struct rtrs_srv_req *req = rtrs_srv_ext_alloc(con, type);

	if (!req)
		return false;
	spin_lock_irq(&con->base.lock);
	list_add(&req->recv.sibling, &con->window.reqs);
	con->window.nr_elastic += type != RTRS_SRV_FIXED;
	list_add_tail(&req->entry, list);
	spin_unlock_irq(&con->base.lock);
	return true;
}

static u32 rtrs_srv_ext_largest_window(const struct rtrs_srv_con *con)
{
	return min(con->link->terms.queue_depth, con->base.size.rq - rtrs_srv_ext_spare(con));
}

/* Doubles the window, as far as the receive queue and the budget allow. */
static void rtrs_srv_ext_grow(struct rtrs_srv_con *con, enum rtrs_srv_charge type)
{
	struct rtrs_srv_window *window = &con->window;
	u32 target = min(2 * window->size, rtrs_srv_ext_largest_window(con));

	/* The client may send a whole window of requests before it hears of the growth. */
	window->holdoff = window->size;
	while (window->size < target && rtrs_srv_ext_add(con, type, &window->fresh))
		WRITE_ONCE(window->size, window->size + 1);
}

/* Counts the credits that requests hold. Outside the poller this is an estimate. */
static u32 rtrs_srv_ext_busy(const struct rtrs_srv_window *window)
{
	return min(READ_ONCE(window->arrived) - READ_ONCE(window->answered),
		   READ_ONCE(window->size));
}

/* Notes whether requests hold all credits of a window that the receive queue would let grow. */
static void rtrs_srv_ext_check_cramped(struct rtrs_srv_con *con)
{
	struct rtrs_srv_window *window = &con->window;

	con->queues.cramped = rtrs_srv_ext_busy(window) == window->size &&
			      window->size < rtrs_srv_ext_largest_window(con);
}

/* A window has just been found full. It may stay so, if its requests are stuck in a disk. */
static void rtrs_srv_ext_watch_full(struct rtrs_srv_con *con)
{
	con->window.stuck_since = jiffies;
	rtrs_srv_ext_check_cramped(con);
}

/* Without a credit, no flow could use the connection, so this growth may pass the limits. */
static void rtrs_srv_ext_relieve(struct rtrs_srv_con *con)
{
	unsigned long due = con->window.stuck_since + msecs_to_jiffies(RTRS_SRV_STUCK_MS);

	rtrs_srv_ext_check_cramped(con);
	if (!con->queues.cramped || time_before(jiffies, due))
		return;
	rtrs_srv_ext_grow(con, RTRS_SRV_RELIEF);
	rtrs_srv_ext_watch_full(con);
}

/* Counts a request, and grows a window that is full or that the client finds too small. */
static void rtrs_srv_ext_spend_credit(struct rtrs_srv_con *con, bool want_more)
{
	struct rtrs_srv_window *window = &con->window;
	u32 busy;

	WRITE_ONCE(window->arrived, window->arrived + 1);
	busy = rtrs_srv_ext_busy(window);
	if (busy > READ_ONCE(window->peak))
		WRITE_ONCE(window->peak, busy);
	if (window->holdoff)
		window->holdoff--;
	if (likely(!want_more && busy < window->size))
		return;
	/* The next trim must not shrink a window that was too small. */
	WRITE_ONCE(window->peak, window->size);
	if (!window->holdoff)
		rtrs_srv_ext_grow(con, RTRS_SRV_ELASTIC);
	rtrs_srv_ext_watch_full(con);
}

/* Sends an echo's data back, as if it were that of a small read. An echo has no slot. */
static void rtrs_srv_ext_echo(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	req->msg.write = false;
	spin_lock_irq(&con->base.lock);
	list_add_tail(&req->entry, &con->queues.replies);
	spin_unlock_irq(&con->base.lock);
}

/* Returns the user message of the @size bytes that have arrived, or NULL if they are no request. */
static const void *rtrs_srv_ext_decode(struct rtrs_srv_req *req, u32 size)
{
	u32 length = req->recv.sge[0].length, start = size > length ? length : 0;
	const void *part = start ? req->recv.tail.cpu : req->buf.cpu;
	struct rtrs_srv_con *con = req->con;
	struct rtrs_msg_trailer trailer;

	if (size - start < sizeof(trailer)) {
		rtrs_con_violation(&con->base, "request without a trailer");
		return NULL;
	}
	/* Each sync ends where a cache line does, and this one leaves room for a reply list. */
	rtrs_srv_ext_take(req, round_up(size, RTRS_TAIL_SIZE));
	/* Only a copy of the trailer is checked and used (guarantee 5). */
	memcpy(&trailer, part + size - start - sizeof(trailer), sizeof(trailer));
	if (!rtrs_trailer_decode(&trailer, size, &con->link->terms, con->base.cid, &req->msg)) {
		rtrs_con_violation(&con->base, "malformed request");
		return NULL;
	}
	if (!req->msg.invalidate)
		rtrs_srv_ext_take(req, round_up(req->msg.len, RTRS_TAIL_SIZE));
	return part + req->msg.usr_offset - start;
}

static void rtrs_srv_ext_request(struct rtrs_srv_req *req, u32 size)
{
	const void *usr = rtrs_srv_ext_decode(req, size);
	struct rtrs_srv_con *con = req->con;

	if (unlikely(!usr))
		return;
	/* In this protocol @invalidate means "large": only those requests have it set. */
	req->needs_bufs = req->msg.invalidate;
	req->needs_fetch = req->needs_bufs && req->msg.write;
	/* A client that has allowed no RDMA READs cannot have its writes fetched. */
	req->errno = req->needs_fetch && !con->initiator_depth ? -EINVAL : 0;
	rtrs_srv_ext_spend_credit(con, req->msg.want_credits);
	if (req->needs_bufs)
		/* This publishes the slot to rtrs_srv_ext_withdraw_slot(). */
		smp_store_release(&req->exposure, RTRS_SRV_EXPOSED);
	if (unlikely(req->msg.internal == RTRS_REQ_ECHO))
		rtrs_srv_ext_echo(req);
	else
		rtrs_srv_req_receive(req, usr);
}

/*
 * The client has spent a credit on RETURN, so this buffer is to be freed. That
 * waits for the sends so far, because the adapter may still read the buffer to
 * retransmit the last reply that it held.
 */
static void rtrs_srv_ext_take_back(struct rtrs_srv_req *req)
{
	struct rtrs_srv_con *con = req->con;

	if (con->window.size <= con->link->terms.window) {
		rtrs_con_violation(&con->base, "returned a credit of the starting window");
		return;
	}
	WRITE_ONCE(con->window.size, con->window.size - 1);
	con->window.holdoff = 0;
	req->recv.returned = true;

	spin_lock_irq(&con->base.lock);
	req->seq = con->base.sq_queued;
	list_add_tail(&req->entry, &con->window.retiring);
	spin_unlock_irq(&con->base.lock);

	/* A client with no credit left cannot even ask for more. */
	if (rtrs_srv_ext_busy(&con->window) == con->window.size) {
		rtrs_srv_ext_grow(con, RTRS_SRV_ELASTIC);
		rtrs_srv_ext_watch_full(con);
	}
}

/*
 * The client wants to resend the requests of the link @id. With the cut it may do so at
 * once. Otherwise, if the session still has that link, rtrs_srv_ext_drained() answers later.
 */
static void rtrs_srv_ext_fence(struct rtrs_srv_con *con, u32 id)
{
	bool found = rtrs_srv_sess_drop_link(con->link->sess, id, "fenced by the client");

	rtrs_count(&con->link->path.base, RTRS_CNT_FENCES);
	rtrs_srv_cut_barrier();
	if (!found || rtrs_srv_link_has_cut(con->link))
		rtrs_con_send_imm(&con->base, rtrs_imm(RTRS_IMM_FENCED, id));
}

/* FENCED goes out on every link, asked for or not, so the server remembers no fence. */
static void rtrs_srv_ext_drained(struct rtrs_srv_link *link, u32 id)
{
	if (rtrs_srv_link_state(link) == RTRS_SRV_CONNECTED && !rtrs_srv_link_has_cut(link))
		rtrs_con_send_imm(&link->cons.service->base, rtrs_imm(RTRS_IMM_FENCED, id));
}

/* If the large request in @slot cannot be withdrawn just now, the client asks again. */
static void rtrs_srv_ext_withdraw_slot(struct rtrs_srv_con *con, u16 slot)
{
	struct rtrs_srv_req *req;

	lockdep_assert_held(&con->base.lock);
	if (con->base.broken || !rtrs_sq_has_room(&con->base, 1))
		return;
	list_for_each_entry(req, &con->window.reqs, recv.sibling) {
		/* This pairs with the release in rtrs_srv_ext_request(). */
		if (smp_load_acquire(&req->exposure) != RTRS_SRV_EXPOSED || req->msg.slot != slot)
			continue;
		WRITE_ONCE(req->withdrawn, true);
		rtrs_sq_stage_imm(&con->base, rtrs_imm(RTRS_IMM_WITHDRAWN, slot));
		rtrs_sq_flush(&con->base);
		return;
	}
}

/* The client gives up a request, and wants to know that its memory will be left alone. */
static void rtrs_srv_ext_withdraw(struct rtrs_srv_link *link, u32 imm)
{
	struct rtrs_srv_con *con;

	rcu_read_lock();
	con = rtrs_srv_cons_find(&link->cons, rtrs_withdraw_cid(imm));
	if (con && rtrs_srv_con_is_accepted(con)) {
		spin_lock_irq(&con->base.lock);
		rtrs_srv_ext_withdraw_slot(con, rtrs_withdraw_slot(imm));
		spin_unlock_irq(&con->base.lock);
	}
	rcu_read_unlock();
}

/* Handles an immediate, which has used up the receive of @req but not its buffer. */
static void rtrs_srv_ext_control(struct rtrs_srv_req *req, u32 imm)
{
	struct rtrs_srv_con *con = req->con;

	if (rtrs_imm_type(imm) == RTRS_IMM_RETURN) {
		rtrs_srv_ext_take_back(req);
		return;
	}
	rtrs_srv_ext_post_now(req);
	if (rtrs_imm_type(imm) == RTRS_IMM_FENCE && rtrs_srv_con_is_service(con))
		rtrs_srv_ext_fence(con, rtrs_imm_payload(imm));
	else if (rtrs_imm_type(imm) == RTRS_IMM_WITHDRAW && rtrs_srv_con_is_service(con) &&
		 rtrs_srv_link_has_cut(con->link))
		rtrs_srv_ext_withdraw(con->link, imm);
	else if (!rtrs_srv_liveness_receive(con, imm))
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

/* Asks the client to return the credits beyond twice the peak since the last trim. */
static void rtrs_srv_ext_trim(struct rtrs_srv_con *con)
{
	struct rtrs_srv_window *window = &con->window;
	u32 size = READ_ONCE(window->size), base = con->link->terms.window;
	u32 peak, keep;

	if (size > base) {
		peak = xchg(&window->peak, 0);
		keep = max3(2 * peak, 2 * rtrs_srv_ext_busy(window), base);
		if (size > keep)
			rtrs_con_send_imm(&con->base, rtrs_imm(RTRS_IMM_RECLAIM, size - keep));
	}
	/* On a quiet connection, only a signalled send lets these buffers go. */
	if (!list_empty(&window->retiring))
		rtrs_sq_probe(&con->base);
}

/* Posts a connection's first receive buffers. Its end undoes any part of this. */
int rtrs_srv_ext_fill_window(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;
	LIST_HEAD(reqs);
	u32 i;

	for (i = 0; i < rtrs_srv_ext_nr_fixed(con); i++)
		if (!rtrs_srv_ext_add(con, RTRS_SRV_FIXED, &reqs))
			return -ENOMEM;
	list_for_each_entry_safe(req, next, &reqs, entry)
		rtrs_srv_ext_post_now(req);
	return 0;
}

int rtrs_srv_ext_fill_windows(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con;
	int err;

	rtrs_srv_for_each_con(con, link) {
		err = rtrs_srv_ext_fill_window(con);
		if (err)
			return err;
	}
	return 0;
}

static void rtrs_srv_ext_shed(struct rtrs_srv_con *con)
{
	struct rtrs_srv_req *req, *next;
	LIST_HEAD(reqs);

	spin_lock_irq(&con->base.lock);
	list_for_each_entry_safe(req, next, &con->window.reqs, recv.sibling)
		if (!req->running)
			list_move(&req->recv.sibling, &reqs);
	spin_unlock_irq(&con->base.lock);
	list_for_each_entry_safe(req, next, &reqs, recv.sibling)
		rtrs_srv_ext_free(req);
}

static void rtrs_srv_ext_init(struct rtrs_srv_con *con)
{
	con->window.size = con->link->terms.window;
	INIT_LIST_HEAD(&con->window.reqs);
	INIT_LIST_HEAD(&con->window.fresh);
	INIT_LIST_HEAD(&con->window.retiring);
}

const struct rtrs_srv_proto rtrs_srv_ext_proto = {
	.init = rtrs_srv_ext_init,
	.fetch = rtrs_srv_ext_fetch,
	.fetched = rtrs_srv_ext_fetched,
	.reply = rtrs_srv_ext_reply,
	.relieve = rtrs_srv_ext_relieve,
	.trim = rtrs_srv_ext_trim,
	.drained = rtrs_srv_ext_drained,
	.shed = rtrs_srv_ext_shed,
};

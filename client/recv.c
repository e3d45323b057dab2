// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A connection's receives. Everything that the server sends after the handshake
 * arrives in rtrs_clt_recv_done(), which passes it on by its kind.
 */
#include "con.h"
#include "core/heartbeat.h"
#include "core/sendq.h"
#include "core/wire.h"
#include "link.h"
#include "proto.h"
#include "recv.h"
#include "request.h"

/* The longest message is a list of replies. */
#define RTRS_RECV_SIZE		sizeof(struct rtrs_msg_replies)
/* The CPU never writes to a receive's buffer, so many can share a mapping and cache lines. */
#define RTRS_RECVS_PER_MAP	64
#define RTRS_RECV_MAP_SIZE	(RTRS_RECVS_PER_MAP * RTRS_RECV_SIZE)
/* Receives are posted again this many at a time. */
#define RTRS_RECV_BATCH		16U
/* Spare receives cover a batch that awaits posting, and immediates that answer no request. */
#define RTRS_RECV_SPARE		(RTRS_RECV_BATCH + 15)
/* The receives of the service connection allow it at least this many requests. */
#define RTRS_SERVICE_REQUESTS	64

struct rtrs_clt_recv_ring {
	/* The work requests of one batch, which are used again as soon as they are posted. */
	struct ib_recv_wr wr[RTRS_RECV_BATCH];
	struct ib_sge sge[RTRS_RECV_BATCH];
	struct {
		void *buf;
		u64 dma;
	} maps[];
};

/*
 * A connection has receives for two thirds of the replies that it can be owed, which halves
 * its queues at the usual depths. Only a stalled CPU leaves more than that unhandled, and
 * the server's adapter then tries again, until the server replaces a stalled connection.
 */
static u32 rtrs_clt_recvs_for_requests(u32 nr_requests, u32 recvs_per_request)
{
	return DIV_ROUND_UP(nr_requests * recvs_per_request * 2, 3) + RTRS_RECV_SPARE;
}

static u32 rtrs_clt_requests_for_recvs(u32 nr_recvs, u32 recvs_per_request)
{
	return (nr_recvs - RTRS_RECV_SPARE) * 3 / 2 / recvs_per_request;
}

/* Returns the size that the connection's receive queue should have. */
u32 rtrs_clt_recvs_wanted(const struct rtrs_clt_con *con)
{
	/*
	 * The service connection is made before the server names its protocol and depth. It
	 * has one more receive, for the handshake's last message.
	 */
	if (rtrs_clt_con_is_service(con))
		return rtrs_clt_recvs_for_requests(RTRS_SERVICE_REQUESTS,
						   RTRS_CLT_MAX_RECVS_PER_REQUEST) + 1;
	return rtrs_clt_recvs_for_requests(con->link->depth, con->link->proto->recvs_per_request);
}

static u64 rtrs_clt_recv_dma(const struct rtrs_clt_recvs *recvs, u32 index)
{
	return recvs->ring->maps[index / RTRS_RECVS_PER_MAP].dma +
	       index % RTRS_RECVS_PER_MAP * RTRS_RECV_SIZE;
}

/* Copies the first @size bytes of the SEND at hand out of the device's reach (guarantee 5). */
void rtrs_clt_recv_copy(struct rtrs_clt_con *con, void *msg, size_t size)
{
	struct rtrs_clt_recvs *recvs = &con->recvs;
	void *buf = recvs->ring->maps[recvs->next / RTRS_RECVS_PER_MAP].buf;
	u64 dma = rtrs_clt_recv_dma(recvs, recvs->next);
	struct ib_device *dev = con->base.dev;

	ib_dma_sync_single_for_cpu(dev, dma, RTRS_RECV_SIZE, DMA_FROM_DEVICE);
	memcpy(msg, buf + recvs->next % RTRS_RECVS_PER_MAP * RTRS_RECV_SIZE,
	       min(size, RTRS_RECV_SIZE));
	ib_dma_sync_single_for_device(dev, dma, RTRS_RECV_SIZE, DMA_FROM_DEVICE);
}

static void rtrs_clt_recv_send(struct rtrs_clt_con *con, const struct ib_wc *wc)
{
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		rtrs_clt_reqs_on_invalidation(con, wc->ex.invalidate_rkey);
	con->link->proto->on_send(con, wc);
}

static void rtrs_clt_recv_control(struct rtrs_clt_con *con, u32 imm)
{
	struct rtrs_clt_link *link = con->link;

	if (rtrs_clt_con_is_service(con) && rtrs_hb_receive(&link->hb, &con->base, imm))
		return;
	if (!link->proto->on_control || !link->proto->on_control(con, imm))
		rtrs_con_violation(&con->base, "unexpected immediate");
}

/* Posts @count receives, at most a batch, from @index on. */
static void rtrs_clt_recvs_post(struct rtrs_clt_con *con, u32 index, u32 count)
{
	struct rtrs_clt_recvs *recvs = &con->recvs;
	u32 i;

	lockdep_assert_held(&con->base.lock);
	for (i = 0; i < count; i++, index++) {
		if (index >= recvs->count)
			index -= recvs->count;
		recvs->ring->sge[i].addr = rtrs_clt_recv_dma(recvs, index);
		rtrs_rq_stage(&con->base, &recvs->ring->wr[i]);
	}
	rtrs_sq_flush(&con->base);
}

static void rtrs_clt_recv_recycle(struct rtrs_clt_con *con)
{
	struct rtrs_clt_recvs *recvs = &con->recvs;

	if (++recvs->next == recvs->count)
		recvs->next = 0;
	if (++recvs->nr_spent < RTRS_RECV_BATCH)
		return;
	recvs->nr_spent = 0;
	guard(spinlock_irqsave)(&con->base.lock);
	rtrs_clt_recvs_post(con, recvs->next + recvs->count - RTRS_RECV_BATCH, RTRS_RECV_BATCH);
}

static void rtrs_clt_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_clt_con *con = to_clt_con(cq->cq_context);
	u32 imm = be32_to_cpu(wc->ex.imm_data);

	if (unlikely(!rtrs_wc_ok(&con->base, wc) || con->recvs.failed)) {
		con->recvs.failed = true;
		return;
	}
	if (wc->opcode != IB_WC_RECV_RDMA_WITH_IMM)
		rtrs_clt_recv_send(con, wc);
	else if (rtrs_imm_is_reply(imm))
		rtrs_clt_reqs_on_replies(con, &imm, 1, wc->byte_len);
	else
		rtrs_clt_recv_control(con, imm);
	rtrs_clt_recv_recycle(con);
}

static int rtrs_clt_recvs_map(struct rtrs_clt_con *con, u32 index)
{
	void *buf = kzalloc_node(RTRS_RECV_MAP_SIZE, GFP_KERNEL, cpu_to_node(con->cpu));
	u64 dma;

	if (!buf)
		return -ENOMEM;
	dma = ib_dma_map_single(con->base.dev, buf, RTRS_RECV_MAP_SIZE, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(con->base.dev, dma)) {
		kfree(buf);
		return -ENOMEM;
	}
	con->recvs.ring->maps[index].buf = buf;
	con->recvs.ring->maps[index].dma = dma;
	return 0;
}

static u32 rtrs_clt_recvs_nr_maps(const struct rtrs_clt_recvs *recvs)
{
	return DIV_ROUND_UP(recvs->count, RTRS_RECVS_PER_MAP);
}

static int rtrs_clt_recvs_alloc(struct rtrs_clt_con *con)
{
	struct rtrs_clt_recvs *recvs = &con->recvs;
	struct rtrs_clt_recv_ring *ring;
	int err = 0;
	u32 i;

	ring = kzalloc_node(struct_size(ring, maps, rtrs_clt_recvs_nr_maps(recvs)), GFP_KERNEL,
			    cpu_to_node(con->cpu));
	if (!ring)
		return -ENOMEM;
	recvs->ring = ring;
	recvs->cqe.done = rtrs_clt_recv_done;
	for (i = 0; i < RTRS_RECV_BATCH; i++) {
		ring->sge[i] = (struct ib_sge){ .length = RTRS_RECV_SIZE, .lkey = con->base.lkey };
		ring->wr[i].wr_cqe = &recvs->cqe;
		ring->wr[i].sg_list = &ring->sge[i];
		ring->wr[i].num_sge = 1;
	}
	for (i = 0; i < rtrs_clt_recvs_nr_maps(recvs) && !err; i++)
		err = rtrs_clt_recvs_map(con, i);
	return err;
}

/*
 * Posts the receives, and allows as many requests as they are meant for. After a
 * failure, rtrs_clt_recvs_free() frees what there is.
 */
int rtrs_clt_recvs_start(struct rtrs_clt_con *con, u32 credits)
{
	/* The service connection leaves one entry of its queue for the handshake's last message. */
	u32 count = con->base.size.rq - rtrs_clt_con_is_service(con), i;
	int err;

	con->recvs.count = count;
	err = rtrs_clt_recvs_alloc(con);
	if (err)
		return err;
	rtrs_clt_reqs_allow(con,
			    rtrs_clt_requests_for_recvs(count, con->link->proto->recvs_per_request),
			    credits);
	/* The completion handler must not post before the last of these, or the order is lost. */
	guard(spinlock_irq)(&con->base.lock);
	for (i = 0; i < count; i += RTRS_RECV_BATCH)
		rtrs_clt_recvs_post(con, i, min(count - i, RTRS_RECV_BATCH));
	return 0;
}

/* The connection's queue pair is gone. */
void rtrs_clt_recvs_free(struct rtrs_clt_con *con)
{
	struct rtrs_clt_recv_ring *ring = con->recvs.ring;
	u32 i;

	if (!ring)
		return;
	for (i = 0; i < rtrs_clt_recvs_nr_maps(&con->recvs) && ring->maps[i].buf; i++) {
		ib_dma_unmap_single(con->base.dev, ring->maps[i].dma, RTRS_RECV_MAP_SIZE,
				    DMA_FROM_DEVICE);
		kfree(ring->maps[i].buf);
	}
	kfree(ring);
}

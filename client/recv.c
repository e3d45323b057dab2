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
#define RTRS_RECV_BATCH		16
/* Spare receives cover a batch that awaits posting, and immediates that answer no request. */
#define RTRS_RECV_SPARE		(RTRS_RECV_BATCH + 15)
/* The service connection has receives for the replies to at least this many requests. */
#define RTRS_SERVICE_REQUESTS	48

struct rtrs_clt_recv {
	struct ib_cqe cqe;
	struct ib_recv_wr wr;
	struct ib_sge sge;
	void *buf;
};

/* Returns the size that the connection's receive queue should have. */
u32 rtrs_clt_recvs_wanted(const struct rtrs_clt_con *con)
{
	/* The service connection is made before the server names its protocol and depth. */
	if (rtrs_clt_con_is_service(con))
		return RTRS_SERVICE_REQUESTS * RTRS_CLT_MAX_RECVS_PER_REQUEST + RTRS_RECV_SPARE;
	return con->link->depth * con->link->proto->recvs_per_request + RTRS_RECV_SPARE;
}

/* The service connection leaves one entry of its queue for the handshake's last message. */
static u32 rtrs_clt_recvs_count(const struct rtrs_clt_con *con)
{
	return con->base.size.rq - rtrs_clt_con_is_service(con);
}

static struct rtrs_clt_recv *rtrs_clt_recv_of(const struct ib_wc *wc)
{
	return container_of(wc->wr_cqe, struct rtrs_clt_recv, cqe);
}

/* Copies the first @size bytes of a SEND out of the device's reach (guarantee 5). */
void rtrs_clt_recv_copy(struct rtrs_clt_con *con, const struct ib_wc *wc, void *msg, size_t size)
{
	struct rtrs_clt_recv *recv = rtrs_clt_recv_of(wc);
	struct ib_device *dev = con->base.dev;

	ib_dma_sync_single_for_cpu(dev, recv->sge.addr, RTRS_RECV_SIZE, DMA_FROM_DEVICE);
	memcpy(msg, recv->buf, min(size, RTRS_RECV_SIZE));
	ib_dma_sync_single_for_device(dev, recv->sge.addr, RTRS_RECV_SIZE, DMA_FROM_DEVICE);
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

static void rtrs_clt_recvs_post(struct rtrs_clt_con *con, struct ib_recv_wr *wr)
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

static void rtrs_clt_recv_recycle(struct rtrs_clt_con *con, struct rtrs_clt_recv *recv)
{
	struct rtrs_clt_recvs *recvs = &con->recvs;

	recv->wr.next = recvs->spent;
	recvs->spent = &recv->wr;
	if (++recvs->nr_spent < RTRS_RECV_BATCH)
		return;
	rtrs_clt_recvs_post(con, recvs->spent);
	recvs->spent = NULL;
	recvs->nr_spent = 0;
}

static void rtrs_clt_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_clt_con *con = to_clt_con(cq->cq_context);
	u32 imm = be32_to_cpu(wc->ex.imm_data);

	if (unlikely(!rtrs_wc_ok(&con->base, wc)))
		return;
	if (wc->opcode != IB_WC_RECV_RDMA_WITH_IMM)
		rtrs_clt_recv_send(con, wc);
	else if (rtrs_imm_is_reply(imm))
		rtrs_clt_reqs_on_replies(con, &imm, 1, wc->byte_len);
	else
		rtrs_clt_recv_control(con, imm);
	rtrs_clt_recv_recycle(con, rtrs_clt_recv_of(wc));
}

/* Gives @count receives, from @recv on, their buffers in one mapping, and chains them. */
static int rtrs_clt_recvs_map(struct rtrs_clt_con *con, struct rtrs_clt_recv *recv, u32 count)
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

/*
 * Posts the receives, and allows as many requests as they can answer. After a
 * failure some may be posted, so only rtrs_clt_recvs_free() frees them.
 */
int rtrs_clt_recvs_start(struct rtrs_clt_con *con, u32 credits)
{
	u32 nr = rtrs_clt_recvs_count(con), i;
	struct rtrs_clt_recv *all;
	int err;

	all = kvzalloc_node(array_size(nr, sizeof(*all)), GFP_KERNEL, cpu_to_node(con->cpu));
	if (!all)
		return -ENOMEM;
	con->recvs.all = all;
	rtrs_clt_reqs_allow(con, (nr - RTRS_RECV_SPARE) / con->link->proto->recvs_per_request,
			    credits);

	for (i = 0; i < nr; i += RTRS_RECVS_PER_MAP) {
		err = rtrs_clt_recvs_map(con, &all[i], min_t(u32, nr - i, RTRS_RECVS_PER_MAP));
		if (err)
			return err;
		rtrs_clt_recvs_post(con, &all[i].wr);
	}
	return 0;
}

/* The connection's queue pair is gone. */
void rtrs_clt_recvs_free(struct rtrs_clt_con *con)
{
	struct rtrs_clt_recv *all = con->recvs.all;
	u32 i;

	if (!all)
		return;
	for (i = 0; i < rtrs_clt_recvs_count(con) && all[i].buf; i += RTRS_RECVS_PER_MAP) {
		ib_dma_unmap_single(con->base.dev, all[i].sge.addr, RTRS_RECV_MAP_SIZE,
				    DMA_FROM_DEVICE);
		kfree(all[i].buf);
	}
	kvfree(all);
}

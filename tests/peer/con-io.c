// SPDX-License-Identifier: GPL-2.0-or-later
/* A connection's queue pair: sending, receiving and keys. */
#include <arpa/inet.h>

#include "con.h"

#define RECEIVE_DEPTH	64
#define SEND_ID		(~0ULL)

void con_create_qp(struct con *con)
{
	struct ibv_qp_init_attr attr = {
		.cap = { SEND_DEPTH, RECEIVE_DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	con->device = device_get(con->id->verbs);
	con->cq = ibv_create_cq(con->id->verbs, SEND_DEPTH + RECEIVE_DEPTH, con,
				con->device->channel, 0);
	expect(con->cq && !ibv_req_notify_cq(con->cq, 0), "ibv_create_cq: %m");
	attr.send_cq = con->cq;
	attr.recv_cq = con->cq;
	expect(!rdma_create_qp(con->id, con->device->pd, &attr), "rdma_create_qp: %m");
}

void con_destroy_qp(struct con *con)
{
	for (int i = 0; i < SEND_DEPTH; i++)
		if (con->windows[i])
			con_conceal(con, con->windows[i]->rkey);
	if (con->id->qp)
		rdma_destroy_qp(con->id);
	if (con->cq)
		ibv_destroy_cq(con->cq);
	while (con->completed != con->posted)
		dma_free(con->sends[con->completed++ % SEND_DEPTH]);
	dma_free(con->receives);
}

static bool usable(const struct con *con)
{
	return con->state == CON_UP || con->state == CON_ACCEPTED;
}

static void post_receive(struct con *con, unsigned int index)
{
	struct ibv_sge sge = {
		(uintptr_t)con->receives + index * con->receive_size,
		con->receive_size, con->device->mr->lkey,
	};
	struct ibv_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 }, *bad;

	if (usable(con))
		expect(!ibv_post_recv(con->id->qp, &wr, &bad), "cannot post a receive");
}

void con_post_receives(struct con *con, unsigned int count, size_t size)
{
	con->receives = dma_alloc(count * size);
	con->receive_size = size;
	for (unsigned int i = 0; i < count; i++)
		post_receive(con, i);
}

static void received(struct con *con, const struct ibv_wc *wc)
{
	bool is_send = wc->opcode == IBV_WC_RECV;
	struct message *msg = zalloc(sizeof(*msg) + (is_send ? wc->byte_len : 0));

	msg->is_send = is_send;
	msg->len = wc->byte_len;
	msg->has_imm = wc->wc_flags & IBV_WC_WITH_IMM;
	msg->imm = msg->has_imm ? ntohl(wc->imm_data) : 0;
	/* Soft-RoCE passes on the kernel's flag, which has the value of the second. */
	msg->invalidated = wc->wc_flags & (IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK);
	msg->invalidated_key = msg->invalidated ? wc->invalidated_rkey : 0;
	if (is_send)
		memcpy(msg->data, con->receives + wc->wr_id * con->receive_size, msg->len);
	post_receive(con, wc->wr_id);

	if (IMM_TYPE(msg->imm) != IMM_HEARTBEAT)
		STAILQ_INSERT_TAIL(&con->inbox, msg, link);
	else if (!con->ignore_heartbeats)
		con_send_imm(con, IMM(IMM_HB_ACK, 0));
}

void con_reap(struct con *con)
{
	struct ibv_wc wc;

	while (con->cq && ibv_poll_cq(con->cq, 1, &wc) > 0) {
		if (wc.wr_id == SEND_ID) {
			dma_free(con->sends[con->completed++ % SEND_DEPTH]);
			con->send_status = con->send_status ?: wc.status;
		} else if (wc.status == IBV_WC_SUCCESS) {
			received(con, &wc);
		}
	}
}

/* The oldest message that has not been taken, or NULL. */
struct message *con_take(struct con *con)
{
	struct message *msg = STAILQ_FIRST(&con->inbox);

	if (msg)
		STAILQ_REMOVE_HEAD(&con->inbox, link);
	return msg;
}

/* @owned is freed on completion. A connection that has ended takes nothing. */
static void post_send(struct con *con, struct ibv_send_wr *wr, u8 *owned)
{
	struct ibv_send_wr *bad;

	expect(con->posted - con->completed < SEND_DEPTH, "the send queue is full");
	wr->wr_id = SEND_ID;
	if (usable(con) && !ibv_post_send(con->id->qp, wr, &bad)) {
		con->sends[con->posted++ % SEND_DEPTH] = owned;
		return;
	}
	con->send_status = con->send_status ?: IBV_WC_WR_FLUSH_ERR;
	dma_free(owned);
}

static void post_work(struct con *con, const struct work *work, u8 *buffer, u8 *owned)
{
	struct ibv_sge sge = { (uintptr_t)buffer, work->len, con->device->mr->lkey };
	struct ibv_send_wr wr = {
		.opcode = work->opcode,
		.sg_list = &sge,
		.num_sge = !!work->len,
		.imm_data = htonl(work->imm),
		.wr.rdma = { work->addr, work->key },
	};

	if (work->opcode == IBV_WR_SEND_WITH_INV)
		wr.invalidate_rkey = work->key;
	post_send(con, &wr, owned);
}

void con_post(struct con *con, const struct work *work)
{
	u8 *copy = work->len ? memcpy(dma_alloc(work->len), work->data, work->len) : NULL;

	post_work(con, work, copy, copy);
}

void con_send(struct con *con, enum message_kind kind, const u8 *msg, size_t len)
{
	u8 *copy = memcpy(zalloc(len + TAMPER_ROOM), msg, len);

	con_post(con, &(struct work){ IBV_WR_SEND, copy, tamper(kind, copy, len) });
}

void con_send_imm(struct con *con, u32 imm)
{
	con_post(con, &(struct work){ .opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .imm = imm });
}

/* Wait until all that was posted has completed. */
enum ibv_wc_status con_flush(struct con *con)
{
	until(con->completed == con->posted || !usable(con), "sends to complete")
		con_pump();
	if (con->completed != con->posted && !con->send_status)
		return IBV_WC_WR_FLUSH_ERR;
	return con->send_status;
}

enum ibv_wc_status con_write(struct con *con, u64 addr, u32 key, u8 fill, size_t len)
{
	u8 *data = memset(zalloc(len), fill, len);

	con_post(con, &(struct work){ IBV_WR_RDMA_WRITE, data, len, .addr = addr, .key = key });
	return con_flush(con);
}

enum ibv_wc_status con_read(struct con *con, u64 addr, u32 key, u8 *data, size_t len)
{
	struct work work = { IBV_WR_RDMA_READ, .len = len, .addr = addr, .key = key };
	u8 *buffer = dma_alloc(len);
	enum ibv_wc_status status;

	post_work(con, &work, buffer, NULL);
	status = con_flush(con);
	memcpy(data, buffer, len);
	dma_free(buffer);
	return status;
}

static struct ibv_mw **free_window(struct con *con)
{
	for (int i = 0; i < SEND_DEPTH; i++)
		if (!con->windows[i])
			return &con->windows[i];
	fail("too many keys at once");
}

/*
 * Returns a key for exactly this buffer. It is that of a memory window, the
 * only kind of key from user space that a peer can invalidate.
 */
u32 con_expose(struct con *con, u8 *buffer, size_t len, int access)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_BIND_MW };
	struct ibv_mw **window = free_window(con);

	*window = ibv_alloc_mw(con->device->pd, IBV_MW_TYPE_2);
	expect(*window, "ibv_alloc_mw: %m");
	wr.bind_mw.mw = *window;
	wr.bind_mw.rkey = ibv_inc_rkey((*window)->rkey);
	wr.bind_mw.bind_info = (struct ibv_mw_bind_info){
		con->device->mr, (uintptr_t)buffer, len, access,
	};
	post_send(con, &wr, NULL);
	(*window)->rkey = wr.bind_mw.rkey;
	return wr.bind_mw.rkey;
}

void con_conceal(struct con *con, u32 key)
{
	for (int i = 0; i < SEND_DEPTH; i++) {
		if (con->windows[i] && con->windows[i]->rkey == key) {
			ibv_dealloc_mw(con->windows[i]);
			con->windows[i] = NULL;
		}
	}
}

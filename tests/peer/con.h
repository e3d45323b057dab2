/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One RC connection, for either role. Nothing happens in the background:
 * con_pump() takes in what has arrived on all connections, and acknowledges
 * heartbeats.
 */
#ifndef PEER_CON_H
#define PEER_CON_H

#include <rdma/rdma_cma.h>
#include <sys/queue.h>

#include "check.h"
#include "memory.h"

#define SEND_DEPTH	128

enum con_state {
	CON_NEW, CON_ADDRESSED, CON_ROUTED, CON_REQUESTED, CON_ACCEPTED, CON_UP,
	CON_REJECTED, CON_DOWN, CON_CLOSED,
};

struct message {
	bool is_send, has_imm, invalidated;
	u32 imm, invalidated_key;
	/* Of the SEND, or of the RDMA WRITE that carried the immediate */
	u32 len;

	STAILQ_ENTRY(message) link;
	u8 data[];
};

struct work {
	enum ibv_wr_opcode opcode;
	/* Copied when posted */
	const void *data;
	size_t len;
	u32 imm;
	u64 addr;
	/* To write under, or to invalidate */
	u32 key;
};

struct con {
	struct rdma_cm_id *id;
	struct device *device;
	struct ibv_cq *cq;
	enum con_state state;
	/* What came with the request, the accept or the reject */
	u8 cm_data[CM_DATA_SIZE];
	int reject_reason;
	/* The other end has responder resources */
	bool may_read;
	bool ignore_heartbeats;

	u8 *receives;
	size_t receive_size;

	STAILQ_HEAD(, message) inbox;

	/* Send buffers, as a ring between the two counts */
	u8 *sends[SEND_DEPTH];
	unsigned int posted, completed;
	/* Of the first send that failed */
	enum ibv_wc_status send_status;
	struct ibv_mw *windows[SEND_DEPTH];
	struct con *next;
};

void con_pump(void);
void con_idle(double seconds);

struct con *con_connect(const char *source, const char *server, u16 port,
			const u8 *data, size_t len, bool allow_reads);
void con_listen(const char *address, u16 port);
struct con *con_next_request(void);
void con_accept(struct con *con, const u8 *data, size_t len,
		unsigned int receives, size_t receive_size);
void con_reject(struct con *con, const u8 *data, size_t len);
void con_close(struct con *con);
void con_close_all(void);

void con_create_qp(struct con *con);
void con_destroy_qp(struct con *con);
void con_reap(struct con *con);
void con_post_receives(struct con *con, unsigned int count, size_t size);
struct message *con_take(struct con *con);
void con_post(struct con *con, const struct work *work);
void con_send(struct con *con, enum message_kind kind, const u8 *msg, size_t len);
void con_send_imm(struct con *con, u32 imm);
enum ibv_wc_status con_flush(struct con *con);
enum ibv_wc_status con_write(struct con *con, u64 addr, u32 key, u8 fill, size_t len);
enum ibv_wc_status con_read(struct con *con, u64 addr, u32 key, u8 *data, size_t len);
u32 con_expose(struct con *con, u8 *buffer, size_t len, int access);
void con_conceal(struct con *con, u32 key);

#endif

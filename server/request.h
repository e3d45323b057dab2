/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A request, and the queues of a connection in which requests wait.
 */
#ifndef RTRS_SRV_REQUEST_H
#define RTRS_SRV_REQUEST_H

#include <linux/irq_poll.h>
#include <linux/workqueue.h>

#include "rtrs-pri.h"
#include "rtrs-srv.h"
#include "core/wire.h"
#include "budget.h"
#include "buffers.h"
#include "proto-ext.h"
#include "proto-legacy.h"

/* Whether the server may yet touch the client's memory for a request. */
enum rtrs_srv_exposure {
	RTRS_SRV_NOT_EXPOSED,
	RTRS_SRV_EXPOSED,
	/* An RDMA READ is under way, so the request cannot be withdrawn just now. */
	RTRS_SRV_FETCHING,
};

/*
 * A request is allocated together with the buffer that it arrives in, and the
 * two are used again and again. That buffer is a receive buffer in the extended
 * protocol, and a chunk in the legacy protocol.
 */
struct rtrs_srv_req {
	struct rtrs_srv_op op;

	/* The protocol sets these for rtrs_srv_req_receive(). */

	/* Its data belongs in data buffers, and not in @buf. */
	bool needs_bufs;
	/* Its data is not yet where the consumer may have it. */
	bool needs_fetch;
	/* If this is not 0, it is the answer, and the consumer is not asked. */
	int errno;
	struct rtrs_srv_con *con;
	struct rtrs_request msg;
	/* The consumer has it. This is cleared under the connection's lock. */
	bool running;
	/* The client has asked that its memory be left alone. This is set under that lock. */
	bool withdrawn;
	enum rtrs_srv_exposure exposure;
	/* The consumer's number for its flow, once it has had to wait for data buffers. */
	bool has_flow;
	u32 flow;

	/* Its place in a queue of the connection, unless the consumer has it. */
	struct list_head entry;
	/* The number of the send that it is waiting for. */
	u32 seq;
	u64 arrival_ns;
	struct rtrs_srv_buf buf;
	union {
		struct rtrs_srv_recv recv;
		struct rtrs_srv_chunk chunk;
	};

	/* The copy of the user message. It is in @usr_area unless it is too long. */
	void *usr;
	/* @usr_area is zero from this offset on. */
	u16 usr_dirty;
	u8 usr_area[RTRS_USR_INLINE_SIZE] __aligned(8);
	struct rtrs_srv_data data;
	u8 priv[] __aligned(ARCH_KMALLOC_MINALIGN);
};

struct rtrs_srv_queues {
	/* The connection's lock guards these two. */

	/* Answered requests, whose replies are not staged yet. */
	struct list_head replies;
	/* Requests of the service connection, on their way to @admin_work. */
	struct list_head admin;

	/* Only the poller touches these three. */

	/* Requests whose slot is busy on a connection that has been cut. */
	struct list_head parked;
	/* Requests that need data buffers, or room in the send queue for a fetch. */
	struct list_head waiting;
	/* Writes whose fetch has been staged. */
	struct list_head fetching;

	/* The poller's task, while it holds its replies back to share a doorbell. */
	struct task_struct *batcher;
	/* Sends the replies that an interrupt has made, when it ends. */
	struct irq_poll interrupt_end;
	/* The poller's block plug is going to call rtrs_srv_batch_unplug(). */
	bool plugged;
	/* Requests hold all the connection's credits, and the limits allow no more. */
	bool cramped;
	/* A slot has become free, which a request in @parked may be waiting for. */
	atomic_t unpark;
	struct work_struct admin_work;
};

struct rtrs_srv_req *rtrs_srv_req_alloc(struct rtrs_srv_link *link, size_t size,
					enum dma_data_direction dir, enum rtrs_srv_charge type);
void rtrs_srv_req_free(struct rtrs_srv_link *link, struct rtrs_srv_req *req, size_t size,
		       enum dma_data_direction dir, enum rtrs_srv_charge type);
void rtrs_srv_req_receive(struct rtrs_srv_req *req, const void *usr);
bool rtrs_srv_req_complete(struct rtrs_srv_req *req, int errno);

void rtrs_srv_queues_init(struct rtrs_srv_con *con);
bool rtrs_srv_queues_serve(struct rtrs_srv_con *con);
void rtrs_srv_queues_flush(struct rtrs_srv_con *con);
void rtrs_srv_queues_stop(struct rtrs_srv_con *con);
void rtrs_srv_queues_abandon(struct rtrs_srv_con *con);

/* Has the poller's next run retry the parked requests. */
static inline void rtrs_srv_queues_unpark(struct rtrs_srv_queues *queues)
{
	/* Pairs with the exchange in rtrs_srv_serve_parked(), to show the free slots. */
	atomic_set_release(&queues->unpark, 1);
}

/* Returns whether no request waits in @queues. Only the poller gets more than a hint. */
static inline bool rtrs_srv_queues_are_empty(const struct rtrs_srv_queues *queues)
{
	return list_empty(&queues->replies) && list_empty(&queues->admin) &&
	       list_empty(&queues->waiting) && list_empty(&queues->fetching);
}

/* Only a read that has succeeded sends data to the client. */
static inline bool rtrs_srv_req_returns_data(const struct rtrs_srv_req *req)
{
	return !req->msg.write && req->msg.len && !req->errno;
}

#endif /* RTRS_SRV_REQUEST_H */

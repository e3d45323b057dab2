/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_REQUEST_H
#define RTRS_CLT_REQUEST_H

#include <linux/cache.h>
#include <linux/list.h>

#include "buffers.h"
#include "core/conn.h"
#include "core/wire.h"
#include "permits.h"
#include "proto-legacy.h"

struct rtrs_clt_con;
struct rtrs_clt_link;

/* This stands for the length of the data if that has arrived ahead of the replies. */
#define RTRS_CLT_DATA_AHEAD	U32_MAX

/* The ways in which a request's data can travel */
enum rtrs_clt_method {
	/* The data is copied through a buffer of the connection, which is always registered. */
	RTRS_CLT_COPY,
	/* The data stays in place, and is registered for as long as the request lasts. */
	RTRS_CLT_REGISTER,
	/* The data stays in place, and the client writes it into a legacy server's chunk. */
	RTRS_CLT_GATHER,
};

enum rtrs_clt_req_state {
	/* The request waits for the connection's mapper. */
	RTRS_CLT_REQ_MAPPING,
	/* The request is on the backlog, for want of a credit, a buffer or room to send. */
	RTRS_CLT_REQ_QUEUED,
	/* The server may have the request. */
	RTRS_CLT_REQ_POSTED,
	/* The request is answered or withdrawn, but the rkey of its data is still valid. */
	RTRS_CLT_REQ_INVALIDATING,
	/* The same, but the adapter has yet to retire its last send. */
	RTRS_CLT_REQ_RETIRING,
};

/* What has come of an attempt to take a request back; see abort.c */
enum rtrs_clt_taken {
	/* The request is not aborted, or is about to complete anyway. */
	RTRS_CLT_TAKEN_NOTHING,
	/* It was on the backlog, and is now on no connection. */
	RTRS_CLT_TAKEN_UNSENT,
	/* It stays attached as an empty request, and its consumer has to be told. */
	RTRS_CLT_TAKEN_ABANDONED,
	/* The server can still reach its memory. */
	RTRS_CLT_TAKEN_NOT_YET,
	/* Only the local adapter or its driver is still busy with it. */
	RTRS_CLT_TAKEN_SOON,
};

/**
 * struct rtrs_clt_req - a request on a link, which has one of these for each slot
 * @con: the connection that the request is attached to, or NULL. While it is
 *	set, that connection's lock guards the other members.
 * @entry: on the list of the connection that its state stands for
 * @permit: what the consumer has asked for
 * @buf: its buffer, from when it is posted until its reply
 * @mr: the memory region of data that is registered; it is NULL while there is none
 * @start_ns: when the request was given to this link
 * @errno: the server's answer
 * @state: how far the request has come, an &enum rtrs_clt_req_state
 * @method: how its data travels, an &enum rtrs_clt_method
 * @withdrawn: the server has promised to leave its data alone, and has not yet replied.
 *	It is POSTED again once its rkey is invalid.
 * @bounced: @bounce is mapped in the place of the permit's scatterlist
 * @bounce_pooled: that copy is in the link's pool
 * @seq: the number of the send that registers the data, or that has to retire
 * @nr_mapped: the entries of its scatterlist after the mapping
 * @chunk: the slot's place on a legacy server (proto-legacy.c)
 * @bounce: a copy of its data (bounce.c)
 *
 * A copied request of the extended protocol touches only the members above @seq.
 */
struct rtrs_clt_req {
	struct rtrs_clt_con *con;
	struct list_head entry;
	struct rtrs_permit *permit;
	struct rtrs_clt_buffer *buf;
	struct ib_mr *mr;
	u64 start_ns;
	s16 errno;
	u8 state;
	u8 method;
	bool withdrawn;
	bool bounced;
	bool bounce_pooled;

	u32 seq;
	u32 nr_mapped;
	struct rtrs_clt_chunk chunk;
	struct scatterlist bounce;
} ____cacheline_aligned_in_smp;

/**
 * struct rtrs_clt_reqs - the requests of one connection
 * @inflight: how many are attached, in any state
 * @nr_posted: how many wait for the server's reply
 * @max_posted: the most that it may be, for the connection's receives
 * @credits: how many more the server allows
 * @credits_to_return: credits that the server has reclaimed and not yet been sent
 * @posts_until_want: requests to post before asking for more credits again
 * @backlog: the requests that wait to be posted
 * @answered: the requests that wait for an invalidation or a send to retire
 * @sacrificed: the connection has no fault, and is given up to end an rkey
 * @invalidated: a message since the last reply has invalidated an rkey
 * @invalidated_rkey: which one
 * @invalidated_after: the number of the last send that was staged by then
 *
 * The last three are the completion handler's. The connection's lock guards the rest.
 */
struct rtrs_clt_reqs {
	u32 inflight;
	u32 nr_posted;
	u32 max_posted;
	u32 credits;
	u32 credits_to_return;
	u32 posts_until_want;
	struct list_head backlog;
	struct list_head answered;
	bool sacrificed;

	bool invalidated;
	u32 invalidated_rkey;
	u32 invalidated_after;
};

static inline enum dma_data_direction rtrs_clt_dma_dir(const struct rtrs_permit *permit)
{
	return permit->dir == WRITE ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
}

static inline struct scatterlist *rtrs_clt_req_sg(struct rtrs_clt_req *req)
{
	return unlikely(req->bounced) ? &req->bounce : req->permit->sg;
}

/* Returns how much data precedes the user message in the request's buffer. */
static inline u32 rtrs_clt_req_inline_len(const struct rtrs_clt_req *req)
{
	return req->method == RTRS_CLT_COPY && req->permit->dir == WRITE ? req->permit->len : 0;
}

void rtrs_clt_reqs_init(struct rtrs_clt_reqs *reqs);
void rtrs_clt_reqs_allow(struct rtrs_clt_con *con, u32 max_posted, u32 credits);
int rtrs_clt_req_start(struct rtrs_clt_con *con, struct rtrs_permit *permit, bool more,
		       u64 now_ns);
struct rtrs_desc rtrs_clt_req_expose(struct rtrs_con *con, struct rtrs_clt_req *req);
void rtrs_clt_reqs_put_buffer(struct rtrs_clt_con *con, struct rtrs_clt_buffer *buf);
void rtrs_clt_reqs_on_invalidation(struct rtrs_clt_con *con, u32 rkey);
void rtrs_clt_reqs_on_replies(struct rtrs_clt_con *con, const u32 *replies, u32 count,
			      u32 data_len);
void rtrs_clt_reqs_on_credits(struct rtrs_clt_con *con, u32 granted, u32 reclaimed);
void rtrs_clt_reqs_on_retired(struct rtrs_clt_con *con);
void rtrs_clt_reqs_on_withdrawn(struct rtrs_clt_con *con, u32 slot);
enum rtrs_clt_taken rtrs_clt_req_take_back(struct rtrs_clt_con *con, struct rtrs_clt_req *req,
					   struct rtrs_permit **permit);
void rtrs_clt_reqs_collect(struct rtrs_clt_link *link, const struct rtrs_clt_con *only,
			   struct list_head *unsent, struct list_head *sent);

static inline u32 rtrs_clt_reqs_inflight(const struct rtrs_clt_reqs *reqs)
{
	return READ_ONCE(reqs->inflight);
}

/* Lends the device the message of @size bytes, and the room for a copied read's data. */
static inline void rtrs_clt_req_lend(struct rtrs_con *con, struct rtrs_clt_req *req, u32 size)
{
	struct rtrs_clt_buffer *buf = req->buf;

	buf->lent = req->method == RTRS_CLT_COPY ? max(size, req->permit->len) : size;
	ib_dma_sync_single_for_device(con->dev, buf->dma, buf->lent, DMA_BIDIRECTIONAL);
}

#endif /* RTRS_CLT_REQUEST_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The data path.
 */
#ifndef RNBD_SERVER_IO_H
#define RNBD_SERVER_IO_H

#include <linux/blk_types.h>
#include <linux/workqueue.h>

#include "flush.h"
#include "request.h"

struct rnbd_srv_sess;
struct rnbd_srv_turn;

/**
 * struct rnbd_srv_io - a request that is in the block layer
 * @op: the transport's request, which the bio's completion answers
 * @turn: the mapping's turn, of which this request is a user
 * @is_flush: the client has asked for a flush
 * @flushes: the device may flush its cache for it, and so report earlier losses to it
 * @needs_flush: it must be durable, and is not if the device has a cache when it ends
 * @receipt: how the client shows that it has learnt of a failed flush
 * @work: takes the steps after the bio's completion that can sleep
 * @bio: the request's only bio
 * @vecs: the pages of @bio
 *
 * The transport keeps one with each of its slots, so that IO allocates nothing.
 */
struct rnbd_srv_io {
	struct rtrs_srv_op *op;
	struct rnbd_srv_turn *turn;
	bool is_flush;
	bool flushes;
	bool needs_flush;
	enum rnbd_flush_receipt receipt;
	struct work_struct work;
	struct bio bio;
	struct bio_vec vecs[RTRS_SRV_MAX_VECS];
};

int rnbd_srv_io_init(void);
void rnbd_srv_io_exit(void);
int rnbd_srv_submit(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req);

#endif /* RNBD_SERVER_IO_H */

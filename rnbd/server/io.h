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
#include "stats.h"
#include "submitter.h"
#include "wire.h"

struct rnbd_srv_sess;
struct rnbd_srv_turn;

/**
 * struct rnbd_srv_io - a request that is in the block layer, or on its way there
 * @op: the transport's request, which the bio's completion answers
 * @turn: the mapping's turn, of which this request is a user
 * @start: when it joined that turn, in jiffies
 * @desc: what the client asks for
 * @vecs: the transport's pages, which @bio uses in place
 * @nr_vecs: the number of @vecs
 * @opf: the operation and flags for @bio
 * @nowait: @bio has REQ_NOWAIT as well, and is submitted again if the device refuses it
 * @is_flush: the client has asked for a flush
 * @flushes: the device may flush its cache for it, and so report earlier losses to it
 * @needs_flush: it must be durable, and is not if the device has a cache when it ends
 * @receipt: how the client shows that it has learnt of a failed flush
 * @step: has the mapping's submitter submit @bio
 * @work: records a failed flush, which must not wait behind a submitter
 * @bio: the request's only bio
 *
 * The transport keeps one with each of its slots, so that IO allocates nothing.
 */
struct rnbd_srv_io {
	struct rtrs_srv_op *op;
	struct rnbd_srv_turn *turn;
	unsigned long start;
	struct rnbd_io_desc desc;
	const struct bio_vec *vecs;
	unsigned int nr_vecs;
	blk_opf_t opf;
	bool nowait;
	bool is_flush;
	bool flushes;
	bool needs_flush;
	enum rnbd_flush_receipt receipt;
	struct rnbd_srv_step step;
	struct work_struct work;
	struct bio bio;
};

int rnbd_srv_io_init(void);
void rnbd_srv_io_exit(void);
int rnbd_srv_submit(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req);

#endif /* RNBD_SERVER_IO_H */

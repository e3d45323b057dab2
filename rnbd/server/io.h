/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The data path.
 */
#ifndef RNBD_SERVER_IO_H
#define RNBD_SERVER_IO_H

#include <linux/blk_types.h>

#include "request.h"

struct rnbd_srv_map;
struct rnbd_srv_sess;

/**
 * struct rnbd_srv_io - a request that is in the block layer
 * @op: the transport's request, which the bio's completion answers
 * @map: the mapping, of which this request is a user
 * @bio: the request's only bio
 * @vecs: the pages of @bio
 *
 * The transport keeps one with each of its slots, so that IO allocates nothing.
 */
struct rnbd_srv_io {
	struct rtrs_srv_op *op;
	struct rnbd_srv_map *map;
	struct bio bio;
	struct bio_vec vecs[RTRS_SRV_MAX_VECS];
};

int rnbd_srv_submit(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req);

#endif /* RNBD_SERVER_IO_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A client's request, as the transport hands it over.
 */
#ifndef RNBD_SERVER_REQUEST_H
#define RNBD_SERVER_REQUEST_H

#include <linux/bvec.h>

#include "rtrs-srv.h"

/**
 * struct rnbd_srv_request - the arguments of the transport's rdma_ev_vec()
 * @op: the transport's request, by which it is answered
 * @vecs: the data of a write, or the room for the data of a read
 * @nr_vecs: the number of @vecs
 * @datalen: their length in bytes
 * @msg: the RNBD message
 * @msglen: its length in bytes
 */
struct rnbd_srv_request {
	struct rtrs_srv_op *op;
	const struct bio_vec *vecs;
	unsigned int nr_vecs;
	size_t datalen;
	const void *msg;
	size_t msglen;
};

#endif /* RNBD_SERVER_REQUEST_H */

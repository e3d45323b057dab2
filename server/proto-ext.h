/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The data path of the extended protocol.
 */
#ifndef RTRS_SRV_PROTO_EXT_H
#define RTRS_SRV_PROTO_EXT_H

#include <rdma/ib_verbs.h>

#include "buffers.h"
#include "proto.h"

/* What makes a request's buffer a receive buffer. */
struct rtrs_srv_recv {
	struct ib_recv_wr wr;
	/* The second entry is for @tail. */
	struct ib_sge sge[2];
	struct ib_cqe cqe;
	/* On a wide connection, the header of a write that fills the buffer arrives here. */
	struct rtrs_srv_buf tail;
	/* So many bytes of the buffer and its tail are the CPU's. */
	u32 taken;
	/* Its place in &rtrs_srv_window.reqs. */
	struct list_head sibling;
	/* The client has given this buffer's credit back, so it is to be freed. */
	bool returned;
};

/* A connection's receive buffers, and the credits that stand for them. */
struct rtrs_srv_window {
	/* The poller writes these. The link's tick reads them, and resets @peak. */

	/* The credits that the client has been granted. */
	u32 size;
	/* The requests so far. Those not yet @answered each hold a credit. */
	u32 arrived;
	/* The most credits that were in use since the last trim. */
	u32 peak;
	/* The requests that must still arrive before the window may grow again. */
	u32 holdoff;
	/* While the window is cramped, no request has been answered since this time. */
	unsigned long stuck_since;

	/* The connection's lock guards the rest. */

	u32 answered;
	/* Every request of the connection, wherever it is, and how many are elastic. */
	struct list_head reqs;
	u32 nr_elastic;
	/* New buffers, whose credits the client has not been sent yet. */
	struct list_head fresh;
	/* Buffers that may be posted or freed only when a send has retired. */
	struct list_head retiring;
};

extern const struct rtrs_srv_proto rtrs_srv_ext_proto;

int rtrs_srv_ext_fill_window(struct rtrs_srv_con *con);
int rtrs_srv_ext_fill_windows(struct rtrs_srv_link *link);

#endif /* RTRS_SRV_PROTO_EXT_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The data path of the legacy protocol.
 */
#ifndef RTRS_SRV_PROTO_LEGACY_H
#define RTRS_SRV_PROTO_LEGACY_H

#include "core/iu.h"
#include "core/wire.h"
#include "proto.h"

/* Receives that have been used are posted again in groups of this size. */
#define RTRS_SRV_RECV_BATCH	16

/* What makes a request's buffer a chunk, which the client writes into. */
struct rtrs_srv_chunk {
	struct ib_mr *mr;
	/* Bit 0 is a lock, held from a request's arrival until its reply is staged. */
	unsigned long busy;
	/* How many of its bytes the request has filled. */
	u32 extent;
	/* Its rkey has been invalidated, so the reply has to register a new one. */
	bool revoked;
};

/* The chunks of a link. */
struct rtrs_srv_chunks {
	/* One request for each slot. */
	struct rtrs_srv_req **reqs;
	/* One struct rtrs_msg_rkey for each slot, for replies to be sent from. */
	struct rtrs_iu rkey_msgs;
};

/* A connection's receives. They have no buffers, as only immediates arrive in them. */
struct rtrs_srv_empty_recvs {
	struct ib_cqe cqe;
	u32 used;
	struct ib_recv_wr wr[RTRS_SRV_RECV_BATCH];
};

extern const struct rtrs_srv_proto rtrs_srv_legacy_proto;

int rtrs_srv_legacy_alloc_chunks(struct rtrs_srv_link *link);
int rtrs_srv_legacy_register_chunks(struct rtrs_srv_link *link, struct rtrs_desc *descs);
void rtrs_srv_legacy_fill_recvs(struct rtrs_srv_link *link);

#endif /* RTRS_SRV_PROTO_LEGACY_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A connect request, while it is being checked.
 */
#ifndef RTRS_SRV_CONNECT_H
#define RTRS_SRV_CONNECT_H

#include "core/wire.h"
#include "link.h"

struct rtrs_srv_connect {
	struct rtrs_srv_ctx *ctx;
	struct rdma_cm_id *cm_id;
	struct sockaddr_storage *client;
	struct sockaddr_storage *server;

	/* A copy of the request's private data, and what has been decoded from it. */
	struct rtrs_conn_req msg;
	struct rtrs_srv_origin origin;
	u32 features;
	u16 cid;
	u16 nr_cons;
	/* If this is not 0, the connection is to replace an earlier one. */
	u32 generation;

	/* The protocol that it asks for, and what that protocol makes of it. */
	const struct rtrs_srv_handshake_ops *ops;
	bool may_create;
	u8 initiator_depth;

	/* Why it is denied, if that is for the log. */
	const char *refusal;
};

int rtrs_srv_connect_decode(struct rtrs_srv_connect *cr, const struct rdma_conn_param *param);
struct rtrs_srv_link *rtrs_srv_connect_find_link(const struct rtrs_srv_connect *cr);
int rtrs_srv_connect_vet_con(struct rtrs_srv_connect *cr, struct rtrs_srv_link *link);
int rtrs_srv_connect_vet_link(struct rtrs_srv_connect *cr);

/* These are for the protocols' operations. */
bool rtrs_srv_connect_same_client(const struct rtrs_srv_connect *cr,
				  const struct rtrs_srv_link *link);
bool rtrs_srv_connect_same_path(const struct rtrs_srv_connect *cr,
				const struct rtrs_srv_link *link);
int rtrs_srv_connect_vet_session(struct rtrs_srv_connect *cr, struct rtrs_srv_link *link);
int rtrs_srv_connect_replace(struct rtrs_srv_connect *cr);

static inline int rtrs_srv_connect_deny(struct rtrs_srv_connect *cr, int err, const char *why)
{
	cr->refusal = why;
	return err;
}

#endif /* RTRS_SRV_CONNECT_H */

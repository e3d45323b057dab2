/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a link is set up, from its first connect request until it carries requests.
 */
#ifndef RTRS_SRV_HANDSHAKE_H
#define RTRS_SRV_HANDSHAKE_H

#include "rtrs-pri.h"
#include "core/auth.h"
#include "core/iu.h"
#include "core/wire.h"
#include "link-state.h"

struct rtrs_srv_con;
struct rtrs_srv_connect;
struct rtrs_srv_link;
struct rtrs_srv_proto;
struct rtrs_srv_sess;

/**
 * struct rtrs_srv_handshake_ops - how one protocol sets a link up
 * @proto: the data path that the link then uses
 * @read_connect: takes what is particular to the protocol from a connect request
 * @vet_link: checks a connect request for a new link, and ends the links that it
 *	replaces. Called under rtrs_srv_mutex.
 * @vet_con: checks a connect request for a further connection of @link. Called
 *	under rtrs_srv_mutex.
 * @set_terms: completes the limits that the server promises in its accept
 * @alloc_msgs: allocates the buffers that are needed for the first message
 * @prepare_replacement: gives a connection that replaces another its receives
 * @sign_accept: completes the accept of a connection. Optional.
 * @read_first: reads the first message, which names the session
 * @challenge: asks the client to prove its identity
 * @read_proof: checks the client's answer
 * @may_join: decides whether the open session @sess can take the link yet, with
 *	the results that admission.c describes. Called under rtrs_srv_mutex.
 * @admitted: the event that is raised when the link is in its session
 * @invite: tells the client to make its other connections
 * @read_start: reads the message that says that it has made them
 * @start: gives the link its buffers and tells the client, or else ends the link
 *	and returns an error
 * @send_refusal: answers the client's last message with the link's error.
 *	Without this, a link that is refused is only disconnected.
 *
 * The listener calls the operations up to @set_terms, and the link's worker the
 * rest. A step that returns nothing reports its outcome by raising an event.
 * @challenge and @read_proof are needed only by a protocol that raises
 * NEEDS_PROOF, and @invite and @read_start only by one that raises ADMITTED.
 */
struct rtrs_srv_handshake_ops {
	const struct rtrs_srv_proto *proto;

	void (*read_connect)(struct rtrs_srv_connect *cr, const struct rdma_conn_param *param);
	int (*vet_link)(struct rtrs_srv_connect *cr);
	int (*vet_con)(struct rtrs_srv_connect *cr, struct rtrs_srv_link *link);
	void (*set_terms)(struct rtrs_srv_link *link);

	int (*alloc_msgs)(struct rtrs_srv_link *link);
	int (*prepare_replacement)(struct rtrs_srv_con *con);
	int (*sign_accept)(struct rtrs_srv_con *con, struct rtrs_conn_rsp *rsp);
	void (*read_first)(struct rtrs_srv_link *link);
	void (*challenge)(struct rtrs_srv_link *link);
	void (*read_proof)(struct rtrs_srv_link *link);
	int (*may_join)(struct rtrs_srv_link *link, struct rtrs_srv_sess *sess);
	enum rtrs_srv_event admitted;
	void (*invite)(struct rtrs_srv_link *link);
	void (*read_start)(struct rtrs_srv_link *link);
	int (*start)(struct rtrs_srv_link *link);
	void (*send_refusal)(struct rtrs_srv_link *link);
};

struct rtrs_srv_handshake {
	const struct rtrs_srv_handshake_ops *ops;
	/* The link may create its session. rtrs_srv_mutex guards this. */
	bool may_create;

	/* The link's worker changes the rest. */

	/* The link is ending because the server turned it down. */
	bool refused;
	/* The text of a refusal that names the client's identity. */
	char refusal[RTRS_REASON_SIZE];
	/* When the link is dropped if it has made no progress by then, in jiffies. */
	unsigned long deadline;
	/* The buffers for the client's messages and for the server's. */
	struct rtrs_iu rx;
	struct rtrs_iu tx;
	/* The client's first message. The legacy protocol fills in only the name. */
	struct rtrs_msg_hello hello;
	/* The challenge, and the key that is derived from it and the client's secret. */
	u8 nonce[RTRS_NONCE_SIZE];
	struct rtrs_link_key key;
};

void rtrs_srv_handshake_init(struct rtrs_srv_link *link, const struct rtrs_srv_handshake_ops *ops);
void rtrs_srv_handshake_exit(struct rtrs_srv_link *link);
int rtrs_srv_handshake_accept(struct rtrs_srv_con *con);
bool rtrs_srv_handshake_expire(struct rtrs_srv_link *link);
int rtrs_srv_refuse(struct rtrs_srv_link *link, int err, const char *what);
int rtrs_srv_refuse_identity(struct rtrs_srv_link *link, int err);
void rtrs_srv_handshake_send_refusal(struct rtrs_srv_link *link);

/* These are for the protocols' operations. */
void rtrs_srv_handshake_expect(struct rtrs_srv_link *link);
void *rtrs_srv_handshake_message(struct rtrs_srv_link *link, enum rtrs_msg_type type, u32 size);
bool rtrs_srv_handshake_all_joined(struct rtrs_srv_link *link);

/* Any one of a link's connect requests can give it the right to create its session. */
static inline void rtrs_srv_handshake_allow_create(struct rtrs_srv_handshake *handshake)
{
	handshake->may_create = true;
}

#endif /* RTRS_SRV_HANDSHAKE_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_PROTO_H
#define RTRS_CLT_PROTO_H

#include <linux/types.h>

struct ib_wc;
struct rtrs_clt_con;
struct rtrs_clt_link;
struct rtrs_clt_req;
struct rtrs_conn_req;
struct rtrs_permit;
struct rtrs_terms;

/* No protocol has a larger &rtrs_clt_proto.recvs_per_request. */
#define RTRS_CLT_MAX_RECVS_PER_REQUEST	2

/**
 * struct rtrs_clt_proto - all that differs between the protocols
 * @max_segments: the most pages that a request should have
 * @recvs_per_request: the most receives that the answer to a request uses up
 * @identifies_server: the handshake tells which server a link has reached
 * @reply_has_length: a reply's completion tells how much data it has written
 * @has_cut: the server answers a fence without waiting for its consumer, and knows
 *	empty requests, WITHDRAW, echoes and the replacement of a connection
 * @buf_size: returns the size of each buffer of connection @cid
 * @admit: optional. Gets the link admitted over its service connection, before
 *	the other connections are made.
 * @sign_join: optional. Completes the connect request of such a connection.
 * @verify_join: optional. Checks the server's accept of such a connection.
 * @send_start: posts the receives, and sends the handshake's last message
 * @await_ready: reads the server's answer to that message
 * @choose_method: returns the &enum rtrs_clt_method for a request, or -EMSGSIZE
 * @stage: adds the header to a request's buffer, and stages its work requests. The
 *	connection's lock is held, and its send queue has room.
 * @on_send: handles a SEND from the server
 * @on_control: optional. Handles an immediate that is neither a reply nor a
 *	heartbeat, and returns false if the server should not have sent it.
 * @send_fence: optional. Asks the server to end the lost link that it knows as
 *	@fence_id, and to answer when that link's requests can be sent again.
 * @send_withdraw: with @has_cut. Asks the server to leave a request's memory alone.
 *	Returns false if the service connection cannot send that now.
 * @send_echo: with @has_cut. Has a new connection carry a full-size packet both ways.
 *
 * A link gets its protocol when the server accepts its first connection.
 * @admit and @await_ready are called whenever something has happened, and return
 * -EINPROGRESS until they are done.
 */
struct rtrs_clt_proto {
	u32 max_segments;
	u32 recvs_per_request;
	bool identifies_server;
	bool reply_has_length;
	bool has_cut;
	u32 (*buf_size)(const struct rtrs_terms *terms, u16 cid);

	int (*admit)(struct rtrs_clt_link *link);
	int (*sign_join)(struct rtrs_clt_con *con, struct rtrs_conn_req *req);
	int (*verify_join)(struct rtrs_clt_con *con);
	int (*send_start)(struct rtrs_clt_link *link);
	int (*await_ready)(struct rtrs_clt_link *link);

	int (*choose_method)(const struct rtrs_clt_link *link, const struct rtrs_permit *permit);
	void (*stage)(struct rtrs_clt_con *con, struct rtrs_clt_req *req, bool want_credits);
	void (*on_send)(struct rtrs_clt_con *con, const struct ib_wc *wc);
	bool (*on_control)(struct rtrs_clt_con *con, u32 imm);

	void (*send_fence)(struct rtrs_clt_link *link, u32 fence_id);
	bool (*send_withdraw)(struct rtrs_clt_con *con, u16 slot);
	void (*send_echo)(struct rtrs_clt_con *con);
};

static inline bool rtrs_clt_proto_has_fence(const struct rtrs_clt_proto *proto)
{
	return proto->send_fence;
}

#endif /* RTRS_CLT_PROTO_H */

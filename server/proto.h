/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a protocol carries requests and replies. handshake.h has the table for
 * how it sets a link up.
 */
#ifndef RTRS_SRV_PROTO_H
#define RTRS_SRV_PROTO_H

#include <linux/types.h>

struct rtrs_srv_con;
struct rtrs_srv_link;
struct rtrs_srv_req;

/**
 * struct rtrs_srv_proto - the data path of one protocol
 * @init: prepares the protocol's part of a new connection
 * @fetch: starts to bring a write's data to where the consumer may have it.
 *	Returns 0 if it is there, -EINPROGRESS if it will be when the send
 *	&rtrs_srv_req.seq retires, or -EAGAIN if the send queue cannot take the
 *	fetch yet; or -ECANCELED if the request is withdrawn. Called by the poller.
 * @fetched: finishes a fetch that was in progress
 * @reply: stages the connection's queued replies, as far as there is room.
 *	Called with the connection's lock held.
 * @relieve: called by the poller while &rtrs_srv_queues.cramped is set
 * @trim: gives back what a connection has not needed lately. Optional.
 * @drained: tells the client over @link that the link @id of the same session
 *	has drained. Optional.
 * @shed: frees the requests of a stopped connection, other than those that the
 *	consumer has. Optional.
 * @release: frees the requests that belong to the link, however many it got, once
 *	its queue pairs are gone. Optional.
 *
 * Requests travel the other way: the protocol's receive completion decodes one
 * and passes it to rtrs_srv_req_receive().
 */
struct rtrs_srv_proto {
	void (*init)(struct rtrs_srv_con *con);
	int (*fetch)(struct rtrs_srv_req *req);
	void (*fetched)(struct rtrs_srv_req *req);
	void (*reply)(struct rtrs_srv_con *con);
	void (*relieve)(struct rtrs_srv_con *con);
	void (*trim)(struct rtrs_srv_con *con);
	void (*drained)(struct rtrs_srv_link *link, u32 id);
	void (*shed)(struct rtrs_srv_con *con);
	void (*release)(struct rtrs_srv_link *link);
};

#endif /* RTRS_SRV_PROTO_H */

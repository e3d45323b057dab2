/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * RTRS, a multipath request transport over RDMA: the consumers' interface.
 *
 * Documentation/api.rst shows it in use. "Guarantee N" refers to the list in
 * Documentation/design.rst.
 */
#ifndef RTRS_H
#define RTRS_H

#include <linux/bvec.h>
#include <linux/list.h>
#include <linux/scatterlist.h>
#include <linux/socket.h>
#include <linux/uio.h>
#include <linux/uuid.h>

struct rtrs_permit;
struct rtrs_clt_flow;
struct rtrs_clt_sess;
struct rtrs_srv_ctx;
struct rtrs_srv_sess;
struct rtrs_srv_op;

/* Longest identity, without its NUL. */
#define RTRS_IDENTITY_MAX	63
/* Most elements that &rtrs_srv_ops.rdma_ev_vec is given, without and with @takes_pages. */
#define RTRS_SRV_MAX_VECS	32
#define RTRS_SRV_MAX_PAGES	256

/**
 * struct rtrs_addr - the two ends of a path
 * @src: local address, or NULL to let routing choose
 * @dst: the server's address, with its port
 */
struct rtrs_addr {
	struct sockaddr_storage *src;
	struct sockaddr_storage *dst;
};

int rtrs_addr_to_sockaddr(const char *str, size_t len, u16 port,
			  struct rtrs_addr *addr);
int sockaddr_to_str(const struct sockaddr *addr, char *buf, size_t len);
int rtrs_addr_to_str(const struct rtrs_addr *addr, char *buf, size_t len);

/**
 * enum rtrs_clt_link_ev - changes of a client session as a whole
 * @RTRS_CLT_LINK_EV_RECONNECTED: requests are accepted again, and none from
 *	before the outage can still run, other than those of flows. The server may
 *	have restarted.
 * @RTRS_CLT_LINK_EV_DISCONNECTED: the last link is gone and every request has
 *	completed. New ones are refused until just before RECONNECTED.
 */
enum rtrs_clt_link_ev {
	RTRS_CLT_LINK_EV_RECONNECTED,
	RTRS_CLT_LINK_EV_DISCONNECTED,
};

/**
 * struct rtrs_clt_ops - a client session's callback
 * @priv: passed to @link_ev
 * @link_ev: may sleep, also for permits. Events alternate and do not overlap;
 *	there is none for the first connection.
 */
struct rtrs_clt_ops {
	void *priv;
	void (*link_ev)(void *priv, enum rtrs_clt_link_ev ev);
};

/**
 * struct rtrs_clt_config - how to open a session
 * @name: 1 to 254 characters, without '/', '.' or control characters
 * @paths: the paths to connect
 * @path_cnt: how many, 1 to 128
 * @port: server port for paths that are added through sysfs
 * @reconnect_delay_sec: longest pause between attempts; 0 stands for 100 ms
 * @max_reconnect_attempts: failures in a row before a path is left down;
 *	0 for no attempt, -1 for no limit
 * @nr_poll_queues: connections per link that complete only when polled
 * @nr_io_cons: interrupt-driven IO connections per link; 0 for the default
 * @identity: authenticate under this name and insist that the server does
 *	too; NULL or empty for neither
 * @allow_partial: succeed if one path connects, and keep trying the others
 * @tos: type of service of the paths; 0 for the default
 * @has_flows: the consumer uses rtrs_clt_open_flow(), so a quarter of the permits
 *	is kept to be shared among the flows
 * @batch_fn: optional. Completes several requests that have succeeded together, in the
 *	place of their @conf_fn, if they allow that. It gets their @priv, and must not sleep.
 *
 * Members that later releases add will have zero as their default.
 */
struct rtrs_clt_config {
	const char *name;
	const struct rtrs_addr *paths;
	size_t path_cnt;
	u16 port;
	u8 reconnect_delay_sec;
	s16 max_reconnect_attempts;
	u32 nr_poll_queues;
	u32 nr_io_cons;
	const char *identity;
	bool allow_partial;
	u8 tos;
	bool has_flows;
	void (*batch_fn)(void *const *privs, unsigned int count);
};

struct rtrs_clt_sess *rtrs_clt_open(struct rtrs_clt_ops *ops, const char *name,
				    const struct rtrs_addr *paths,
				    size_t path_cnt, u16 port, size_t pdu_sz,
				    u8 reconnect_delay_sec,
				    s16 max_reconnect_attempts,
				    u32 nr_poll_queues);
struct rtrs_clt_sess *rtrs_clt_open_config(const struct rtrs_clt_ops *ops,
					   const struct rtrs_clt_config *cfg);
void rtrs_clt_shutdown(struct rtrs_clt_sess *sess);
void rtrs_clt_close(struct rtrs_clt_sess *sess);

/**
 * enum wait_type - what to do when no permit is free
 * @RTRS_PERMIT_NOWAIT: return NULL
 * @RTRS_PERMIT_WAIT: sleep uninterruptibly until there is one
 * @RTRS_PERMIT_WAIT_KILLABLE: sleep until there is one, or return NULL if the
 *	task is killed. This is the wait to make for a user's process (guarantee 8).
 */
enum wait_type {
	RTRS_PERMIT_NOWAIT = 0,
	RTRS_PERMIT_WAIT = 1,
	RTRS_PERMIT_WAIT_KILLABLE = 2,
};

/**
 * enum rtrs_clt_con_type - which connection a permit's requests take
 * @RTRS_ADMIN_CON: the service connection
 * @RTRS_IO_CON: the IO connection of the CPU that takes the permit
 */
enum rtrs_clt_con_type {
	RTRS_ADMIN_CON,
	RTRS_IO_CON,
};

/*
 * Queues name a session's IO connections whatever their number: queue c is
 * CPU c's, for c below nr_cpu_ids, and the poll queues follow.
 */
#define RTRS_POLL_QUEUE(k)	(nr_cpu_ids + (k))

struct rtrs_permit *rtrs_clt_get_permit(struct rtrs_clt_sess *sess,
					enum rtrs_clt_con_type con_type,
					enum wait_type wait);
struct rtrs_permit *rtrs_clt_get_queue_permit(struct rtrs_clt_sess *sess,
					      unsigned int queue,
					      enum wait_type wait);
struct rtrs_permit *rtrs_clt_get_admin_permit(struct rtrs_clt_sess *sess, long timeout);
void rtrs_clt_put_permit(struct rtrs_clt_sess *sess,
			 struct rtrs_permit *permit);

struct rtrs_clt_flow *rtrs_clt_open_flow(struct rtrs_clt_sess *sess);
void rtrs_clt_close_flow(struct rtrs_clt_flow *flow);
struct rtrs_permit *rtrs_clt_get_flow_permit(struct rtrs_clt_sess *sess, struct rtrs_clt_flow *flow,
					     unsigned int queue);

/**
 * struct rtrs_permit_waiter - waits for a permit of a flow without sleeping
 * @entry: its place among the session's waiters; starts as an empty list
 * @flow: the flow
 * @wake: ends the wait, mostly because a permit is free. It is called with a spinlock
 *	held and interrupts off, and must not call the transport.
 */
struct rtrs_permit_waiter {
	struct list_head entry;
	struct rtrs_clt_flow *flow;
	void (*wake)(struct rtrs_permit_waiter *waiter);
};

void rtrs_clt_await_permit(struct rtrs_permit_waiter *waiter);
void rtrs_clt_wake_flow(struct rtrs_clt_flow *flow);

/**
 * rtrs_clt_is_waiting() - whether a waiter's turn is still to come
 * @waiter: the waiter
 *
 * Context: Any.
 * Return: true from rtrs_clt_await_permit() until its callback has returned.
 */
static inline bool rtrs_clt_is_waiting(const struct rtrs_permit_waiter *waiter)
{
	return !list_empty_careful(&waiter->entry);
}

/**
 * struct rtrs_clt_req_ops - how one request is sent and completed
 * @priv: passed to @conf_fn
 * @conf_fn: called once with 0 or a negative errno; must not sleep. -EAGAIN
 *	asks for the request again, with a new permit: a failover could not send it
 * @more: another request for this queue follows at once, so the doorbell may
 *	wait for a request without @more, or for rtrs_clt_commit()
 * @may_batch: the session's &rtrs_clt_config.batch_fn may complete the request
 */
struct rtrs_clt_req_ops {
	void *priv;
	void (*conf_fn)(void *priv, int errno);
	bool more;
	bool may_batch;
};

int rtrs_clt_request(int dir, struct rtrs_clt_req_ops *ops,
		     struct rtrs_clt_sess *sess, struct rtrs_permit *permit,
		     const struct kvec *vec, size_t nr, size_t len,
		     struct scatterlist *sg, unsigned int sg_cnt);
void rtrs_clt_commit(struct rtrs_clt_sess *sess, unsigned int queue);
int rtrs_clt_rdma_cq_direct(struct rtrs_clt_sess *sess, unsigned int index);
void rtrs_clt_abort(struct rtrs_clt_sess *sess, struct rtrs_permit *permit);
bool rtrs_clt_in_doubt(const struct rtrs_permit *permit);
bool rtrs_clt_gave_up(const struct rtrs_permit *permit);
bool rtrs_clt_settled(struct rtrs_clt_sess *sess);
bool rtrs_clt_flow_settled(struct rtrs_clt_sess *sess, const struct rtrs_clt_flow *flow);

/**
 * struct rtrs_attrs - a session's limits; a reconnect can lower them
 * @queue_depth: number of permits
 * @max_io_size: most data bytes in a request
 * @max_segments: most 4 KiB pages that a request's data may touch
 */
struct rtrs_attrs {
	u32 queue_depth;
	u32 max_io_size;
	u32 max_segments;
};

int rtrs_clt_query(struct rtrs_clt_sess *sess, struct rtrs_attrs *attr);

/**
 * enum rtrs_srv_link_ev - start and end of a server session
 * @RTRS_SRV_LINK_EV_CONNECTED: a client asks to be admitted; a negative errno
 *	refuses it, and then no DISCONNECTED follows
 * @RTRS_SRV_LINK_EV_DISCONNECTED: the last link is gone and every request has
 *	been answered
 */
enum rtrs_srv_link_ev {
	RTRS_SRV_LINK_EV_CONNECTED,
	RTRS_SRV_LINK_EV_DISCONNECTED,
};

/**
 * struct rtrs_srv_ops - a server's callbacks, all of which may sleep
 * @rdma_ev: handles a request whose data is page-aligned and physically
 *	contiguous. Returns 0 and calls rtrs_srv_resp_rdma() now or later, or
 *	returns the negative errno to answer with. The user message is a private
 *	copy, aligned to 8 bytes and followed by zeroes up to 264 bytes. A read's
 *	buffer may hold earlier data of the same session. Calls are made under a
 *	block plug.
 * @link_ev: tells of a session's start and end
 * @rdma_ev_vec: if set, is called instead of @rdma_ev, with the data in
 *	page-aligned buffers of low memory, none if there is no data. Requests
 *	can then be as large as the max_io_size module parameter.
 * @op_priv_size: bytes to keep with each request for rtrs_srv_op_priv()
 * @takes_pages: @rdma_ev_vec accepts up to RTRS_SRV_MAX_PAGES elements, so large
 *	requests go on when memory is fragmented. With or without this, the array
 *	stays valid and unchanged until the request is answered.
 * @takes_offsets: small data need not be page-aligned, so where pages are large the
 *	server fits several buffers into one. Such data is aligned to 8 KiB and lies in
 *	slab memory, whose pages nobody may take references to; see sendpage_ok().
 * @flow_of: optional, and must not sleep. Returns a number for the flow, such as
 *	a disk, that a user message belongs to. When memory is short, each flow of a
 *	session can still have one request's buffers, so the consumer must bound
 *	the numbers that a client can cause. Without this, a session is one flow.
 * @superseded: optional. The session has no link left, and a new client waits for
 *	its name, but some requests are still unanswered. The consumer lets go of all
 *	that those do not need, and keeps the new session's requests from overtaking
 *	them. The name passes on afterwards, and DISCONNECTED follows as usual.
 *	Without this, the new client waits for the last answer.
 */
struct rtrs_srv_ops {
	int (*rdma_ev)(void *priv, struct rtrs_srv_op *id, void *data,
		       size_t datalen, const void *usr, size_t usrlen);
	int (*link_ev)(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev,
		       void *priv);
	int (*rdma_ev_vec)(void *priv, struct rtrs_srv_op *id,
			   const struct bio_vec *vec, unsigned int nr_vecs,
			   size_t datalen, const void *usr, size_t usrlen);
	size_t op_priv_size;
	bool takes_pages;
	bool takes_offsets;
	u32 (*flow_of)(void *priv, const void *usr, size_t usrlen);
	void (*superseded)(void *priv);
};

/**
 * struct rtrs_srv_config - where a server listens
 * @port: its port, which no other server on the machine may have
 * @addrs: the local addresses that it serves; they need not exist yet
 * @addr_cnt: how many; 0 for every address
 * @server_id: a random number that stays the same when the server restarts, by
 *	which clients tell it from other servers; 0 for none
 *
 * Members that later releases add will have zero as their default.
 */
struct rtrs_srv_config {
	u16 port;
	const struct sockaddr_storage *addrs;
	size_t addr_cnt;
	u64 server_id;
};

struct rtrs_srv_ctx *rtrs_srv_open(struct rtrs_srv_ops *ops, u16 port);
struct rtrs_srv_ctx *rtrs_srv_open_config(const struct rtrs_srv_ops *ops,
					  const struct rtrs_srv_config *cfg);
void rtrs_srv_close(struct rtrs_srv_ctx *ctx);

bool rtrs_srv_resp_rdma(struct rtrs_srv_op *id, int errno);
void *rtrs_srv_op_priv(struct rtrs_srv_op *id);
void rtrs_srv_op_mark(struct rtrs_srv_op *id, u32 mark);
const struct sockaddr *rtrs_srv_op_peer(const struct rtrs_srv_op *id);

void rtrs_srv_set_sess_priv(struct rtrs_srv_sess *sess, void *priv);
int rtrs_srv_get_path_name(struct rtrs_srv_sess *sess, char *pathname,
			   size_t len);
int rtrs_srv_get_queue_depth(struct rtrs_srv_sess *sess);
const char *rtrs_srv_get_identity(struct rtrs_srv_sess *sess);
const uuid_t *rtrs_srv_get_uuid(struct rtrs_srv_sess *sess);
size_t rtrs_srv_get_addrs(struct rtrs_srv_sess *sess, struct sockaddr_storage *addrs, size_t max);
bool rtrs_srv_is_connected(struct rtrs_srv_sess *sess);
unsigned int rtrs_srv_count_marked(struct rtrs_srv_sess *sess, u32 mark, unsigned long *oldest);

#endif /* RTRS_H */

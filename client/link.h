/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_LINK_H
#define RTRS_CLT_LINK_H

#include <linux/list.h>
#include <linux/mempool.h>
#include <linux/uuid.h>

#include "con.h"
#include "core/conn.h"
#include "core/heartbeat.h"
#include "core/iu.h"
#include "core/wire.h"
#include "liveness.h"
#include "proto-ext.h"
#include "rtrs-pri.h"
#include "settings.h"

struct rtrs_clt_events;
struct rtrs_clt_failover;
struct rtrs_clt_link;
struct rtrs_clt_stats;
struct rtrs_congestion;

/**
 * struct rtrs_clt_link_ops - what a link asks of its session, and tells it
 * @reserve_src: the link has its local address. Returns -EEXIST if another
 *	path leads from there to the same place.
 * @connecting: the first connect request is about to go out. Returns whether
 *	it may create the session on the server.
 * @accepted: the server has accepted that request. Returns the most slots that
 *	the session can use, or -EAGAIN if the path has to start over.
 * @con_drained: a connection has been replaced and drained, so its requests can be taken
 * @con_cut: the server has accepted @con, and so has cut the connection before it
 * @fenced: the server has answered the fence for the lost link that it knew as @fence_id
 * @withdrawn: an aborted request's memory is now out of the server's reach
 *
 * The last two are called from completion handlers, and the others by the path's worker.
 */
struct rtrs_clt_link_ops {
	int (*reserve_src)(struct rtrs_clt_link *link);
	bool (*connecting)(struct rtrs_clt_link *link);
	int (*accepted)(struct rtrs_clt_link *link);
	int (*con_drained)(struct rtrs_clt_con *con);
	void (*con_cut)(struct rtrs_clt_con *con);
	void (*fenced)(struct rtrs_clt_link *link, u32 fence_id);
	void (*withdrawn)(struct rtrs_clt_link *link);
};

/**
 * struct rtrs_clt_link_params - all that a link knows of its path and session
 * @settings: the session's settings
 * @stats: the path's counters that only a client has
 * @path: the path's name, destination and other counters
 * @events: where the link raises FAILED and PROGRESS
 * @ops: the session's callbacks
 * @lock: the session's lock
 * @path_index: rises with each path that the session is given
 * @path_uuid: names the path to the server
 * @recon_cnt: rises with each link of the path
 * @tos: the type of service, or 0 for the system's default
 * @patient: the server is given long for its first answer
 * @src_known: @src is valid. Otherwise the first connection lets routing choose.
 * @src: the local address of all connections
 */
struct rtrs_clt_link_params {
	const struct rtrs_clt_settings *settings;
	struct rtrs_clt_stats __percpu *stats;
	struct rtrs_path *path;
	struct rtrs_clt_events *events;
	const struct rtrs_clt_link_ops *ops;
	struct mutex *lock; /* &rtrs_clt_sess.lock */
	u32 path_index;
	uuid_t path_uuid;
	u16 recon_cnt;
	u8 tos;
	bool patient;
	bool src_known;
	struct sockaddr_storage src;
};

/**
 * struct rtrs_clt_link_failure - why a link ends
 * @lock: makes sure that the first reason is the one that counts
 * @reason: that reason
 * @transient: the cause is expected to pass, so this is not a failed attempt
 * @rejected: the server's host has rejected a connect request
 * @server_busy: it did so because the server still has the path's last link
 * @lookup_may_pass: the lookup of the address or the route has failed, and another may not
 */
struct rtrs_clt_link_failure {
	spinlock_t lock; /* taken with interrupts off */
	struct rtrs_reason reason;
	bool transient;
	bool rejected;
	bool server_busy;
	bool lookup_may_pass;
};

/**
 * struct rtrs_clt_old_cons - the connections of a link that have been replaced
 * @busy: those that may still have requests; only the path's worker uses this list
 * @unused: those that wait for @work; the link's failure lock guards this list
 * @work: destroys them, which can take too long for the path's worker
 */
struct rtrs_clt_old_cons {
	struct list_head busy;
	struct list_head unused;
	struct work_struct work;
};

/**
 * struct rtrs_clt_link - one attempt to connect a path
 * @entry: among the session's links that are up (multipath.c)
 * @up: the link has been put on that list; this stays set when it leaves
 * @serving: it takes requests (multipath.c)
 * @failed: it has failed, for the reason in @failure
 * @liveness: whether it is heard (liveness.c)
 * @proto: its protocol
 * @cons: its connections, by number. The path's worker replaces one under the session's
 *	lock, so others need that lock, or RCU and rtrs_clt_link_con().
 * @reqs: its requests, by slot (request.c)
 * @depth: how many slots it has
 * @max_segments: the most pages that a request's data may have
 * @bounce_pool: the memory of bounce.c, or NULL if DMA is never bounced
 * @dev: its RDMA device
 * @quirks: the workarounds that @dev needs
 * @terms: the limits that the server has named in its accept
 * @params: what its path has told it
 * @route: its service connection's route, if the other connections can use that
 * @pd: its protection domain
 * @sess_id: the server's number for the session, if the protocol identifies servers
 * @fence_id: the server's number for this link, if the protocol has a fence
 * @congestion: what it shares with other links between the same addresses
 * @nr_pooled: the buffers and memory regions that load has added to its connections (pool.c)
 * @old_cons: its connections that have been replaced
 * @hb: its heartbeats
 * @failure: why it ends
 * @failover: the record that it may leave behind (failover.c)
 * @out: the handshake message that it sends
 * @in: the handshake message that it expects
 * @start_sent: the handshake's last message is out (handshake.c)
 * @ext: the extended protocol's handshake (proto-ext.c)
 *
 * The path's worker fills in the members from @proto to @congestion during the
 * handshake. They do not change once the link is up, so any file may read them.
 */
struct rtrs_clt_link {
	struct list_head entry;
	bool up;
	bool serving;
	bool failed;
	struct rtrs_clt_link_liveness liveness;

	const struct rtrs_clt_proto *proto;
	struct rtrs_clt_con **cons;
	struct rtrs_clt_req *reqs;
	u32 depth;
	u32 max_segments;
	mempool_t *bounce_pool;
	struct ib_device *dev;
	u32 quirks;
	struct rtrs_terms terms;
	struct rtrs_clt_link_params params;
	struct sa_path_rec *route;
	struct ib_pd *pd;
	u64 sess_id;
	u32 fence_id;

	struct rtrs_congestion *congestion;
	atomic_t nr_pooled;
	struct rtrs_clt_old_cons old_cons;
	struct rtrs_hb hb;
	struct rtrs_clt_link_failure failure;
	struct rtrs_clt_failover *failover;

	struct rtrs_iu out;
	struct rtrs_iu in;
	bool start_sent;
	struct rtrs_clt_ext ext;
};

/**
 * struct rtrs_clt_link_load - what sysfs shows of a link's traffic
 * @inflight: its requests
 * @round_trip_ns: the time that its last heartbeat took
 * @io_latency_ns: the mean latency of the IO connections that have been used
 */
struct rtrs_clt_link_load {
	u32 inflight;
	u64 round_trip_ns;
	u64 io_latency_ns;
};

struct rtrs_clt_link *rtrs_clt_link_alloc(const struct rtrs_clt_link_params *params);
void rtrs_clt_link_drain_busy(struct rtrs_clt_link *link);
void rtrs_clt_link_drain(struct rtrs_clt_link *link);
void rtrs_clt_link_free(struct rtrs_clt_link *link);

int rtrs_clt_link_fail(struct rtrs_clt_link *link, int err, const char *what, const char *detail);
int rtrs_clt_link_fail_transient(struct rtrs_clt_link *link, int err, const char *what);
int rtrs_clt_link_violation(struct rtrs_clt_link *link, const char *detail);

int rtrs_clt_link_add_con(struct rtrs_clt_link *link, u16 cid);
int rtrs_clt_link_resolve(struct rtrs_clt_con *con);
int rtrs_clt_link_bind(struct rtrs_clt_link *link);
void rtrs_clt_link_progress(struct rtrs_clt_link *link);
void rtrs_clt_link_check_port(struct rtrs_clt_link *link, const struct ib_event *event);
void rtrs_clt_link_time_out(struct rtrs_clt_link *link, const char *step);
bool rtrs_clt_link_set_health(struct rtrs_clt_con *con, enum rtrs_clt_con_health from,
			      enum rtrs_clt_con_health to);
void rtrs_clt_link_replacement_failed(struct rtrs_clt_con *con);
void rtrs_clt_link_swap_con(struct rtrs_clt_link *link, struct rtrs_clt_con *old,
			    struct rtrs_clt_con *con);
void rtrs_clt_link_discard_con(struct rtrs_clt_link *link, struct rtrs_clt_con *old);
int rtrs_clt_link_alloc_reqs(struct rtrs_clt_link *link);
int rtrs_clt_link_fill_pool(struct rtrs_clt_con *con);
int rtrs_clt_link_alloc_messages(struct rtrs_clt_link *link, u32 in_size);
void rtrs_clt_link_expect_message(struct rtrs_clt_link *link);
void rtrs_clt_link_send_message(struct rtrs_clt_link *link, const void *msg, u32 len,
				u32 padded_len);
int rtrs_clt_link_start_receiving(struct rtrs_clt_link *link, u32 credits);

struct rtrs_clt_link_load rtrs_clt_link_get_load(const struct rtrs_clt_link *link);

static inline u32 rtrs_clt_link_nr_cons(const struct rtrs_clt_link *link)
{
	return link->params.settings->queues.nr_cons;
}

static inline struct rtrs_clt_con *rtrs_clt_link_con(const struct rtrs_clt_link *link, u32 cid)
{
	return READ_ONCE(link->cons[cid]);
}

static inline struct rtrs_con *rtrs_clt_link_service_con(const struct rtrs_clt_link *link)
{
	return &rtrs_clt_link_con(link, RTRS_CLT_SERVICE_CID)->base;
}

static inline bool rtrs_clt_link_has_failed(const struct rtrs_clt_link *link)
{
	return READ_ONCE(link->failed);
}

/* Returns whether the link has failed because its server does not know the session. */
static inline bool rtrs_clt_link_session_unknown(const struct rtrs_clt_link *link)
{
	return link->failure.reason.err == -ENXIO && READ_ONCE(link->failure.rejected);
}

/* Returns whether the link has failed because its server wants it to come back later. */
static inline bool rtrs_clt_link_was_deferred(const struct rtrs_clt_link *link)
{
	return link->failure.reason.err == -EBUSY && READ_ONCE(link->failure.rejected);
}

#endif /* RTRS_CLT_LINK_H */

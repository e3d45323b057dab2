/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The server's internals. Documentation/server-design.rst gives the overview.
 *
 * Locks nest in this order: rtrs_srv_mutex, a session's lock, a connection's
 * lock, a path's event_lock.
 */
#ifndef RTRS_SRV_PRI_H
#define RTRS_SRV_PRI_H

#include <linux/blkdev.h>
#include <linux/device.h>
#include <linux/mempool.h>
#include <linux/workqueue.h>

#include "rtrs-pri.h"
#include "rtrs-srv.h"
#include "rtrs-srv-state.h"

#define RTRS_SRV_MAX_HDR_SIZE	SZ_4K
#define RTRS_SRV_MAX_IO_SIZE	SZ_1M
#define RTRS_SRV_PIECE_SIZE	(RTRS_SRV_MAX_IO_SIZE / RTRS_SRV_MAX_VECS)
/* The credits that a connection of the extended protocol always has. */
#define RTRS_SRV_BASE_WINDOW	8U
/* Completions per call of the driver, and empty receives per post. */
#define RTRS_SRV_BATCH		16

struct rtrs_srv_con;
struct rtrs_srv_path;

struct rtrs_srv_params {
	bool always_invalidate;
	bool require_auth;
	int max_chunk_size;
	int sess_queue_depth;
	unsigned int max_io_size;
	unsigned int inline_size;
	unsigned int memory_budget_mb;
	unsigned int session_memory_mb;
	unsigned int max_sessions;
	unsigned int max_paths;
	unsigned int max_connections;
	unsigned int max_handshakes;
};

struct rtrs_srv_ctx {
	struct rtrs_srv_ops ops;
	struct rdma_cm_id *ip_listener;
	struct rdma_cm_id *ib_listener;
	/* Paths that still hold resources. */
	atomic_t nr_paths;
	u16 port;
	u32 piece_size;
	/* The largest request of the extended protocol. */
	u32 max_io_size;
	/* Pieces for one largest request, for when the machine has no memory. */
	mempool_t reserve;
	size_t addr_cnt;
	struct sockaddr_storage addrs[];
};

struct rtrs_srv_sess {
	struct rtrs_srv_ctx *ctx;
	void *priv;
	/* For each slot, the id of the path that is using it, or 0. */
	u32 *slots;
	u64 id;
	uuid_t uuid;
	u32 features;
	char name[RTRS_NAME_MAX + 1];
	char identity[RTRS_IDENTITY_MAX + 1];

	/* Under rtrs_srv_mutex. Paths may join only while it is @open. */
	struct list_head entry;
	bool open;
	u32 last_path_id;

	/* Guards @last_error. @paths changes under this and rtrs_srv_mutex. */
	spinlock_t lock;
	struct list_head paths;
	char last_error[RTRS_PATH_NAME_SIZE + RTRS_REASON_SIZE];

	atomic_long_t memory;
	atomic_long_t elastic;
	struct device dev;
	struct kobject *paths_dir;
};

/* Whole pages, mapped for the device. */
struct rtrs_srv_buf {
	void *cpu;
	u64 dma;
};

/* A buffer that no peer can reach. It is the CPU's except during a transfer. */
struct rtrs_srv_piece {
	struct list_head entry;
	struct rtrs_srv_buf buf;
	/* The bytes that its request uses. */
	u32 len;
	/* While it is retiring: the send that it must outlive. */
	u32 seq;
	bool borrowed;
};

/*
 * A request, with the buffer that it arrives in: a receive buffer in the
 * extended protocol, a chunk in protocol 2.0.
 */
struct rtrs_srv_req {
	struct rtrs_srv_op op;
	/* Its data is in @pieces, not in @buf. */
	bool needs_pieces;
	/* Its data is not yet where the consumer may have it. */
	bool needs_fetch;
	int errno;
	struct rtrs_srv_con *con;
	/* In one of the connection's queues, unless the consumer has it. */
	struct list_head entry;
	/* The send that it is waiting for. */
	u32 seq;
	u64 arrival_ns;
	struct rtrs_request msg;
	struct rtrs_srv_buf buf;
	struct list_head pieces;
	unsigned int nr_vecs;
	union {
		struct {
			struct ib_recv_wr wr;
			struct ib_sge sge;
			struct ib_cqe cqe;
			struct list_head sibling;
			/* The client has given its credit up. */
			bool returned;
		} recv;
		struct {
			struct ib_mr *mr;
			unsigned long busy;
			/* How much of it the request has filled. */
			u32 extent;
			/* Its key has been invalidated. */
			bool revoked;
		} chunk;
	};
	void *usr;
	/* @usr_area is zero from here on. */
	u16 usr_dirty;
	u8 usr_area[RTRS_USR_INLINE_SIZE] __aligned(8);
	struct bio_vec vec[RTRS_SRV_MAX_VECS];
	u8 priv[] __aligned(ARCH_KMALLOC_MINALIGN);
};

/**
 * struct rtrs_srv_proto - what differs between the two protocols
 * @init: prepares a new connection's share of the state
 * @start: gives a complete path its buffers and tells the client, or ends the
 *	path and returns an error
 * @release: undoes @start, however far it got, once the queue pairs are gone
 * @fetch: starts to bring a write's data in. Returns 0 if it is there,
 *	-EINPROGRESS if it will be when &rtrs_srv_req.seq retires, or -EAGAIN
 *	if the send queue is full. Called by the poller.
 * @fetched: finishes a fetch that was in progress
 * @reply: stages the connection's replies, as far as there is room. Called
 *	with its lock held.
 * @trim: gives back what a connection has not needed lately; may be NULL
 */
struct rtrs_srv_proto {
	void (*init)(struct rtrs_srv_con *con);
	int (*start)(struct rtrs_srv_path *path);
	void (*release)(struct rtrs_srv_path *path);
	int (*fetch)(struct rtrs_srv_req *req);
	void (*fetched)(struct rtrs_srv_req *req);
	void (*reply)(struct rtrs_srv_con *con);
	void (*trim)(struct rtrs_srv_con *con);
};

/* The receive buffers and credits of an extended connection. */
struct rtrs_srv_window {
	/* The poller's. */
	u32 size;
	u32 arrived;
	/* The most credits in use since the last trim, which resets it. */
	u32 peak;
	/* Requests to go before the window may grow again. */
	u32 deaf;
	/* Under the connection's lock. */
	u32 answered;
	u32 nr_reqs;
	struct list_head reqs;
	struct list_head fresh;
	struct list_head retiring;
};

/* The receives of a protocol 2.0 connection, which carry only an immediate. */
struct rtrs_srv_empty_recvs {
	struct ib_cqe cqe;
	u32 used;
	struct ib_recv_wr wr[RTRS_SRV_BATCH];
};

/* A connection's pieces, under its lock. */
struct rtrs_srv_cache {
	struct list_head idle;
	struct list_head retiring;
	u32 nr_idle;
	/* The fewest that were idle since the last trim. */
	u32 low_water;
	u32 nr_borrowed;
	/* A request is waiting for pieces. */
	bool starved;
	/* In the path's @borrowers, under its event_lock. */
	struct list_head turn;
};

struct rtrs_srv_con {
	struct rtrs_con base;
	struct rtrs_srv_path *path;
	const struct rtrs_srv_proto *proto;
	/* Requests that the consumer has, and one more until the path stops. */
	atomic_t running;

	/* Under the lock. */
	struct list_head replies;
	struct list_head admin;
	struct rtrs_srv_cache cache;

	/* The poller's own. */
	struct list_head parked;
	struct list_head waiting;
	struct list_head fetching;
	u64 polled_ns;
	/* The poller, while it holds its replies back for one doorbell. */
	struct task_struct *batcher;
	struct blk_plug_cb unplug;

	union {
		struct rtrs_srv_window window;
		struct rtrs_srv_empty_recvs recvs;
	};

	struct workqueue_struct *poll_wq;
	struct work_struct poll_work;
	struct work_struct admin_work;
	struct delayed_work retry_work;
	/* A path has drained, so @parked is worth another try. */
	atomic_t unpark;
	/* Drained: the poller has nothing more to do. */
	bool closed;

	/* The path worker's. */
	struct list_head entry;
	bool accepted;
	u8 initiator_depth;
	size_t charge;
	struct ib_wc wcs[RTRS_SRV_BATCH];
};

struct rtrs_srv_path {
	struct rtrs_path base;

	/* Constant while requests flow. */
	struct rtrs_srv_ctx *ctx;
	struct rtrs_srv_sess *sess;
	const struct rtrs_srv_proto *proto;
	struct ib_device *dev;
	struct ib_pd *pd;
	struct rtrs_srv_con *service;
	struct rtrs_terms terms;
	u32 id;
	/* It has a @reason. Nothing new is accepted from then on. */
	bool ending;
	/* Protocol 2.0: the requests by slot, and their key messages. */
	struct rtrs_srv_req **chunks;
	struct rtrs_iu keys;

	/* Under rtrs_srv_mutex. */
	struct list_head entry;
	struct list_head sibling;
	struct list_head joiners;
	DECLARE_BITMAP(cids, RTRS_MAX_CONS);
	bool may_create;
	bool published;
	/* @cons is final, so that others may walk it while the path is listed. */
	bool complete;
	unsigned long probed_at;

	/* What the client has said, and what proves it. */
	uuid_t uuid;
	uuid_t sess_uuid;
	u16 recon_cnt;
	u16 cid_num;
	struct rtrs_msg_hello hello;
	u8 nonce[RTRS_NONCE_SIZE];
	struct rtrs_path_key key;

	/* The worker's. */
	struct delayed_work work;
	enum rtrs_srv_state state;
	struct list_head cons;
	u32 nr_accepted;
	bool refused;
	bool was_up;
	unsigned long state_since;
	unsigned long deadline;
	unsigned long next_tick;
	struct rtrs_iu rx;
	struct rtrs_iu tx;
	struct rtrs_hb hb;

	/* When the service connection last heard from the client. */
	unsigned long heard_at;
	/* It has not since @probed_at. */
	bool probed;
	/* Connections that have not yet stopped and had all their answers. */
	atomic_t nr_busy_cons;
	/* Woken when the service connection's sends retire, or the path ends. */
	wait_queue_head_t wait;

	/* Guards the rest. */
	spinlock_t event_lock;
	unsigned long events;
	bool dead;
	struct rtrs_reason reason;
	struct list_head borrowers;
};

static inline struct rtrs_srv_con *to_srv_con(struct rtrs_con *con)
{
	return container_of(con, struct rtrs_srv_con, base);
}

static inline bool rtrs_srv_is_ext(const struct rtrs_srv_path *path)
{
	return path->terms.features & RTRS_FEAT_EXT;
}

static inline bool rtrs_srv_is_auth(const struct rtrs_srv_path *path)
{
	return path->terms.features & RTRS_FEAT_AUTH;
}

static inline bool rtrs_srv_is_ending(const struct rtrs_srv_path *path)
{
	return READ_ONCE(path->ending);
}

static inline bool rtrs_srv_is_service(const struct rtrs_srv_con *con)
{
	return !con->base.cid;
}

/* rtrs-srv.c: the module and its servers */

extern struct rtrs_srv_params rtrs_srv_params;
extern struct mutex rtrs_srv_mutex;
extern struct list_head rtrs_srv_paths;
extern struct key *rtrs_srv_keyring;
extern struct workqueue_struct *rtrs_srv_path_wq;
extern struct workqueue_struct *rtrs_srv_service_wq;
extern struct workqueue_struct *rtrs_srv_io_wq;

__printf(2, 3) void rtrs_srv_log(bool admitted, const char *fmt, ...);

/* rtrs-srv-cm.c: connect requests */

int rtrs_srv_listen(struct rtrs_srv_ctx *ctx);
void rtrs_srv_unlisten(struct rtrs_srv_ctx *ctx);
void rtrs_srv_send_reject(struct rdma_cm_id *cm_id, int err);

/* rtrs-srv-con.c: a connection's resources */

struct rtrs_srv_con *rtrs_srv_con_alloc(void);
void rtrs_srv_con_attach(struct rtrs_srv_con *con, struct rtrs_srv_path *path,
			 struct rdma_cm_id *cm_id, u16 cid);
void rtrs_srv_accept(struct rtrs_srv_path *path);
void rtrs_srv_con_stop(struct rtrs_srv_con *con);
void rtrs_srv_con_drain(struct rtrs_srv_con *con);
void rtrs_srv_con_destroy_queues(struct rtrs_srv_con *con);
void rtrs_srv_con_free(struct rtrs_srv_con *con);

/* rtrs-srv-path.c: the state machine */

struct rtrs_srv_path *rtrs_srv_path_create(struct rtrs_srv_ctx *ctx);
void rtrs_srv_post(struct rtrs_srv_path *path, enum rtrs_srv_event event);
void rtrs_srv_fail(struct rtrs_srv_path *path, int err, const char *what);
void rtrs_srv_fail_for(struct rtrs_srv_path *path, const struct rtrs_reason *reason);
int rtrs_srv_refuse(struct rtrs_srv_path *path, int err, const char *what);
bool rtrs_srv_expire(struct rtrs_srv_path *path);
void rtrs_srv_heard(struct rtrs_srv_path *path);
bool rtrs_srv_probe(struct rtrs_srv_path *path, unsigned long since);
unsigned int rtrs_srv_inflight(struct rtrs_srv_path *path);

/* rtrs-srv-hello.c: the handshake's messages */

int rtrs_srv_expect_greeting(struct rtrs_srv_path *path);
void rtrs_srv_read_greeting(struct rtrs_srv_path *path);
void rtrs_srv_challenge(struct rtrs_srv_path *path);
void rtrs_srv_read_proof(struct rtrs_srv_path *path);
void rtrs_srv_invite(struct rtrs_srv_path *path);
void rtrs_srv_read_start(struct rtrs_srv_path *path);
void rtrs_srv_send_ready(struct rtrs_srv_path *path);
void rtrs_srv_send_refusal(struct rtrs_srv_path *path);

/* rtrs-srv-sess.c: sessions */

struct rtrs_srv_sess *rtrs_srv_find_sess(struct rtrs_srv_ctx *ctx, const uuid_t *uuid);
const char *rtrs_srv_limit_reached(struct rtrs_srv_sess *sess);
void rtrs_srv_admit(struct rtrs_srv_path *path);
void rtrs_srv_leave(struct rtrs_srv_path *path);
bool rtrs_srv_cut(struct rtrs_srv_sess *sess, u32 path_id, const char *why);

/* rtrs-srv-io.c: the course of a request */

void rtrs_srv_io_init(struct rtrs_srv_con *con);
void rtrs_srv_kick(struct rtrs_srv_con *con);
void rtrs_srv_con_put(struct rtrs_srv_con *con);
void rtrs_srv_retired(struct rtrs_con *base);
bool rtrs_srv_heartbeat(struct rtrs_srv_con *con, u32 imm);
void rtrs_srv_receive(struct rtrs_srv_req *req);

/* rtrs-srv-ext.c and rtrs-srv-chunk.c: the protocols */

extern const struct rtrs_srv_proto rtrs_srv_ext_proto;
extern const struct rtrs_srv_proto rtrs_srv_chunk_proto;

/* rtrs-srv-mem.c: the budget and buffers */

/**
 * enum rtrs_srv_claim - on what grounds memory is taken
 * @RTRS_SRV_FIXED: a path cannot do without; up to the budget
 * @RTRS_SRV_ELASTIC: load asks for it; up to three quarters of the budget, and
 *	the session's cap
 * @RTRS_SRV_BORROWED: for one request of a path at a time; always granted
 */
enum rtrs_srv_claim {
	RTRS_SRV_FIXED,
	RTRS_SRV_ELASTIC,
	RTRS_SRV_BORROWED,
};

int rtrs_srv_mem_init(void);
void rtrs_srv_mem_exit(void);
bool rtrs_srv_has_budget(size_t bytes);
const char *rtrs_srv_shortage(void);
bool rtrs_srv_charge(struct rtrs_srv_sess *sess, size_t bytes, enum rtrs_srv_claim claim);
void rtrs_srv_uncharge(struct rtrs_srv_sess *sess, size_t bytes, enum rtrs_srv_claim claim);
gfp_t rtrs_srv_gfp(enum rtrs_srv_claim claim);
void *rtrs_srv_alloc_pages(size_t size, gfp_t gfp, int node);
int rtrs_srv_buf_map(struct ib_device *dev, struct rtrs_srv_buf *buf, size_t size,
		     enum dma_data_direction dir);
struct rtrs_srv_req *rtrs_srv_req_alloc(struct rtrs_srv_path *path, size_t size,
					enum dma_data_direction dir,
					enum rtrs_srv_claim claim);
void rtrs_srv_req_free(struct rtrs_srv_path *path, struct rtrs_srv_req *req, size_t size,
		       enum dma_data_direction dir, enum rtrs_srv_claim claim);

/* rtrs-srv-piece.c: buffers for data that is not used where it arrives */

int rtrs_srv_reserve_init(struct rtrs_srv_ctx *ctx);
void rtrs_srv_cache_init(struct rtrs_srv_cache *cache);
bool rtrs_srv_get_pieces(struct rtrs_srv_req *req);
void rtrs_srv_put_pieces(struct rtrs_srv_req *req);
void rtrs_srv_stage_transfer(struct rtrs_srv_req *req, enum ib_wr_opcode opcode);
void rtrs_srv_sync_pieces(struct rtrs_srv_req *req);
void rtrs_srv_retire_pieces(struct rtrs_srv_req *req);
void rtrs_srv_reap_pieces(struct rtrs_srv_con *con);
unsigned long rtrs_srv_trim_pieces(struct rtrs_srv_con *con, bool all);
void rtrs_srv_free_pieces(struct rtrs_srv_path *path, struct list_head *pieces);

/* Whether a successful read has data to return. */
static inline bool rtrs_srv_returns_data(const struct rtrs_srv_req *req)
{
	return !req->msg.write && req->msg.len && !req->errno;
}

/* The sends that rtrs_srv_stage_transfer() takes. */
static inline u32 rtrs_srv_transfer_wrs(const struct rtrs_srv_req *req)
{
	return DIV_ROUND_UP(req->nr_vecs, req->con->base.size.sge);
}

/* rtrs-srv-sysfs.c */

int rtrs_srv_sysfs_init(void);
void rtrs_srv_sysfs_exit(void);
void rtrs_srv_sess_dev_init(struct rtrs_srv_sess *sess);
int rtrs_srv_publish(struct rtrs_srv_path *path);
void rtrs_srv_unpublish(struct rtrs_srv_path *path);

#endif /* RTRS_SRV_PRI_H */

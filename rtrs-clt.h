/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The client's objects.
 *
 * A session has paths. A path lasts until it is removed, and each attempt to
 * connect it makes a new channel, which owns the connections, buffers and keys.
 * Locks nest as: session, connection, path's events.
 */
#ifndef RTRS_CLT_H
#define RTRS_CLT_H

#include <linux/device.h>
#include <linux/ratelimit.h>

#include "rtrs-pri.h"
#include "client/policy.h"
#include "client/slots.h"
#include "client/path-state.h"

/* A server may offer more slots; they stay unused. */
#define RTRS_CLT_MAX_DEPTH	4096

enum rtrs_tunable {
	RTRS_PROBE_INTERVAL_MS,
	RTRS_HEARTBEAT_INTERVAL_MS,
	RTRS_DEAD_PATH_MS,
	RTRS_LAST_PATH_MS,
	RTRS_CONNECT_TIMEOUT_MS,
	RTRS_MAX_BACKOFF_MS,
	RTRS_RECONNECT_DEADLINE_S,
	RTRS_FENCE_TIMEOUT_MS,
	RTRS_ACK_TIMEOUT,
	RTRS_RETRY_COUNT,
	RTRS_TOS,
	RTRS_NR_TUNABLES,
};

/* A slot, and all that is needed to send its request on any channel. */
struct rtrs_permit {
	u16 slot;
	u16 cid;
	u16 usr_len;
	u8 dir;
	bool in_doubt;
	bool aborted;
	bool was_lost;
	u32 len;
	u32 sg_cnt;
	struct scatterlist *sg;
	void (*conf_fn)(void *priv, int errno);
	void *priv;
	void *usr;
	/* Between two channels, under the session's lock. */
	struct list_head link;
	unsigned long lost_at;
	u8 usr_inline[RTRS_USR_INLINE_SIZE];
} ____cacheline_aligned_in_smp;

/* How a request's data travels. */
enum rtrs_clt_method {
	/* Through the slot's buffer, which is mapped and registered once */
	RTRS_CLT_COPY,
	/* In place, under a key that lives as long as the request */
	RTRS_CLT_REGISTER,
	/* In place, written into a protocol 2.0 chunk */
	RTRS_CLT_GATHER,
};

enum rtrs_clt_slot_state {
	/* On the backlog, for want of a credit or of room in the send queue */
	RTRS_SLOT_QUEUED,
	RTRS_SLOT_POSTED,
	/* Answered, but its key is still valid */
	RTRS_SLOT_REVOKING,
	/* Answered, but the adapter has yet to retire send @seq */
	RTRS_SLOT_RETIRING,
};

/* What a channel has for one slot. */
struct rtrs_clt_slot {
	/* While @con is set, its lock guards the members down to @link. */
	struct rtrs_clt_con *con;
	enum rtrs_clt_slot_state state;
	int errno;
	u32 seq;
	u32 lent;
	struct list_head link;

	struct rtrs_permit *req;
	u64 start_ns;
	enum rtrs_clt_method method;
	u32 nr_mapped;
	u32 hdr_offset;

	/* The buffer is the CPU's, but for the first @lent bytes. */
	void *buf;
	u64 buf_dma;
	u64 buf_iova;
	struct ib_mr *buf_mr;
	struct ib_mr *mr;
	/* Protocol 2.0 */
	u64 chunk_addr;
	u32 chunk_key;
} ____cacheline_aligned_in_smp;

struct rtrs_clt_recv {
	struct ib_cqe cqe;
	struct ib_recv_wr wr;
	struct ib_sge sge;
	void *buf;
};

enum rtrs_clt_con_stage {
	RTRS_CON_RESOLVING,
	RTRS_CON_ROUTED,
	RTRS_CON_ASKED,
	RTRS_CON_ACCEPTED,
};

struct rtrs_clt_con {
	struct rtrs_con base;
	struct rtrs_clt_chan *chan;
	int cpu;

	/* Under the connection's lock */
	u32 inflight;
	u32 nr_posted;
	u32 max_posted;
	u32 credits;
	u32 credits_to_return;
	u32 posts_until_want;
	struct list_head backlog;
	struct list_head answered;

	/* The completion handler's */
	struct rtrs_latency latency;
	bool key_invalidated;
	u32 invalidated_key;
	u32 invalidated_after;
	struct rtrs_clt_recv *recvs;
	struct ib_recv_wr *spent;
	u32 nr_spent;

	/* The watch timer's */
	u32 seen_activity;
	u32 quiet_ms;
	u32 witnessed_ms;
	bool probed;
	bool heard;

	/* Handed back and forth between the CM handler and the path's worker */
	enum rtrs_clt_con_stage stage;
	struct rtrs_conn_rsp accept;
};

/* What remains of a channel whose requests may still run on the server. */
struct rtrs_clt_loss {
	struct list_head entry;
	struct list_head requests;
	uuid_t path_uuid;
	/* 0 with a protocol 2.0 server, which has no fence */
	u32 path_id;
	unsigned long since;
	bool drained;
	struct rcu_head rcu;
};

struct rtrs_clt_chan {
	struct list_head entry;
	struct rtrs_clt_sess *sess;
	struct rtrs_clt_path *path;
	struct rtrs_clt_con **cons;
	struct rtrs_clt_slot *slots;
	struct ib_device *dev;
	struct rtrs_terms terms;
	u32 depth;
	u32 buf_size;
	u32 max_segments;
	/* On the session's list; takes requests; is avoided; has its @reason */
	bool up;
	bool serving;
	bool suspect;
	bool failed;
	struct rtrs_reason reason;
	/* The failure is expected to pass, and does not count as an attempt. */
	bool transient;
	bool refused;

	struct ib_pd *pd;
	struct rtrs_clt_loss *loss;
	struct rtrs_hb hb;
	/* Its server may have restarted; the watch timer finds out. */
	bool doubted;
	/* The watch timer's: something has completed during the last tick. */
	bool heard;

	/* The set-up, which belongs to the path's worker */
	u16 recon_cnt;
	bool first_conn;
	bool accepted;
	/* The session's count of accepts when this channel asked */
	u64 asked_at;
	u32 path_id;
	u64 server_id;
	u32 nr_registered;
	enum rtrs_msg_type expected;
	struct rtrs_iu out;
	struct rtrs_iu in;
	struct rtrs_msg_hello hello;
	struct rtrs_path_key key;
};

/* Per CPU */
struct rtrs_clt_stats {
	atomic_t migrated_from;
	int migrated_to;
	u64 failovers;
};

struct rtrs_clt_path {
	struct rtrs_path base;
	struct rtrs_clt_sess *sess;
	struct rtrs_clt_stats __percpu *stats;
	u32 id;
	uuid_t uuid;
	u32 tos;

	/* Under the session's lock */
	struct list_head entry;
	struct rtrs_clt_chan *chan;
	struct sockaddr_storage src;
	bool leaving;

	/* Guards the next three, and the first failure of the channel. */
	spinlock_t event_lock;
	unsigned long events;
	u32 commands_given;
	u32 commands_taken;

	/* The worker's. The texts are under the lock in @base. */
	struct work_struct work;
	struct timer_list timer;
	enum rtrs_clt_state state;
	u32 commands_done;
	int result;
	bool src_fixed;
	bool persistent;
	bool was_connected;
	u16 recon_cnt;
	u32 failures;
	u32 transient_failures;
	unsigned long down_since;
	unsigned long attempt_since;
	unsigned long patient_until;
	int reconnects_ok;
	int reconnects_failed;
	char last_error[RTRS_REASON_SIZE];
	char last_connect_error[RTRS_REASON_SIZE];
};

struct rtrs_clt_sess {
	/* What the IO path reads. @chans is under RCU, in the order of path ids. */
	struct list_head chans;
	struct rtrs_permit *permits;
	u16 *queue_cid;
	u32 __percpu *last_path_id;
	u32 nr_cons;
	u32 nr_io_cons;
	u32 nr_queues;
	enum rtrs_policy policy;
	bool watch_closely;
	struct rtrs_slots slots;

	/* Guards changes of @chans and the members down to @shut_down. */
	struct mutex lock ____cacheline_aligned_in_smp;
	struct list_head paths;
	u32 nr_paths;
	u32 next_path_id;
	/* Also under RCU */
	struct list_head losses;
	u32 nr_closing;
	u64 nr_accepts;
	u64 server_id;
	struct rtrs_attrs attrs;
	bool online;
	bool told_online;
	bool opened;
	bool shut_down;
	atomic_t abort_wanted;
	/* Channels from when they come up until their requests are handed on */
	atomic_t nr_carrying;
	/* For changes of the above, and for commands to paths */
	wait_queue_head_t wait;

	struct work_struct link_work;
	struct delayed_work fence_work;
	struct delayed_work ghost_work;
	struct work_struct poll_work;
	struct timer_list watch;
	unsigned long watched_at;
	struct notifier_block port_nb;

	struct rtrs_clt_ops ops;
	uuid_t uuid;
	char identity[RTRS_IDENTITY_MAX + 1];
	u16 port;
	int max_reconnect_attempts;
	u32 tunables[RTRS_NR_TUNABLES];
	struct ratelimit_state log_limit;
	struct device dev;
	struct kobject *paths_dir;
};

static inline struct rtrs_clt_con *to_clt_con(struct rtrs_con *con)
{
	return container_of(con, struct rtrs_clt_con, base);
}

static inline struct rtrs_clt_path *to_clt_path(struct kobject *kobj)
{
	return container_of(kobj, struct rtrs_clt_path, base.kobj);
}

static inline struct rtrs_clt_sess *to_clt_sess(struct device *dev)
{
	return container_of(dev, struct rtrs_clt_sess, dev);
}

static inline u32 rtrs_tuned(const struct rtrs_clt_sess *sess, enum rtrs_tunable tunable)
{
	return READ_ONCE(sess->tunables[tunable]);
}

static inline bool rtrs_clt_extended(const struct rtrs_clt_chan *chan)
{
	return chan->terms.features & RTRS_FEAT_EXT;
}

/* rtrs-clt.c */

extern struct workqueue_struct *rtrs_clt_wq;
extern struct workqueue_struct *rtrs_clt_link_wq;
extern struct key *rtrs_clt_keyring;

int rtrs_clt_alloc_permits(struct rtrs_clt_sess *sess, u32 depth);

/* rtrs-clt-path.c: adding and removing paths */

struct rtrs_clt_path *rtrs_clt_path_create(struct rtrs_clt_sess *sess,
					   const struct rtrs_addr *addr);
int rtrs_clt_path_add(struct rtrs_clt_sess *sess, const struct rtrs_addr *addr);
int rtrs_clt_path_claim_src(struct rtrs_clt_path *path, const struct sockaddr_storage *src);
bool rtrs_clt_path_leave(struct rtrs_clt_path *path);
void rtrs_clt_path_destroy(struct rtrs_clt_path *path);
void rtrs_clt_destroy_paths(struct rtrs_clt_sess *sess);

/* rtrs-clt-cm.c: a path's worker */

void rtrs_clt_cm_init(struct rtrs_clt_path *path);
u32 rtrs_clt_post_event(struct rtrs_clt_path *path, enum rtrs_clt_event event);
bool rtrs_clt_command_done(struct rtrs_clt_path *path, u32 ticket);
int rtrs_clt_command(struct rtrs_clt_path *path, enum rtrs_clt_event command);
int rtrs_clt_chan_fail(struct rtrs_clt_chan *chan, int err, const char *what,
		       const char *detail);

/* rtrs-clt-handshake.c: the steps of a set-up */

int rtrs_clt_step(struct rtrs_clt_chan *chan, enum rtrs_clt_state state);
void rtrs_clt_fill_conn_req(struct rtrs_conn_req *req, const struct rtrs_clt_sess *sess,
			    const uuid_t *path_uuid, u16 cid, u16 cid_num);
const char *rtrs_clt_refusal_text(int err);

/* rtrs-clt-chan.c: channels and their connections */

struct rtrs_clt_chan *rtrs_clt_chan_alloc(struct rtrs_clt_path *path);
void rtrs_clt_chan_close(struct rtrs_clt_chan *chan);
void rtrs_clt_chan_free(struct rtrs_clt_chan *chan);
int rtrs_clt_con_resolve(struct rtrs_clt_chan *chan, u16 cid);
int rtrs_clt_con_connect(struct rtrs_clt_con *con, const struct rtrs_conn_req *req);
struct rdma_cm_id *rtrs_clt_create_id(const struct sockaddr_storage *dst,
				      rdma_cm_event_handler handler, void *context);
int rtrs_clt_reject_errno(struct rdma_cm_id *id, struct rdma_cm_event *ev);

/* rtrs-clt-mem.c: a channel's buffers and keys */

int rtrs_clt_alloc_slots(struct rtrs_clt_chan *chan);
int rtrs_clt_register_slots(struct rtrs_clt_chan *chan);
void rtrs_clt_free_slots(struct rtrs_clt_chan *chan);

/* rtrs-clt-recv.c: what the server sends */

u32 rtrs_clt_recvs_wanted(const struct rtrs_clt_con *con);
int rtrs_clt_start_receiving(struct rtrs_clt_con *con);
void rtrs_clt_free_recvs(struct rtrs_clt_con *con);

/* rtrs-clt-post.c: a request's data and work requests */

bool rtrs_clt_copy(struct rtrs_clt_slot *slot);
int rtrs_clt_prepare(struct rtrs_clt_chan *chan, struct rtrs_permit *req);
void rtrs_clt_unprepare(struct rtrs_clt_chan *chan, struct rtrs_clt_slot *slot);
u32 rtrs_clt_sends_needed(const struct rtrs_clt_con *con, const struct rtrs_clt_slot *slot);
void rtrs_clt_stage(struct rtrs_clt_con *con, struct rtrs_clt_slot *slot, bool want_credits);

/* rtrs-clt-io.c: a request's life on a connection */

int rtrs_clt_submit(struct rtrs_clt_sess *sess, struct rtrs_permit *req, bool more,
		    bool failover);
void rtrs_clt_complete(struct rtrs_clt_sess *sess, struct rtrs_permit *req, int errno);
void rtrs_clt_on_replies(struct rtrs_clt_con *con, const u32 *replies, u32 count,
			 u32 data_len);
void rtrs_clt_on_credits(struct rtrs_clt_con *con, u32 granted, u32 reclaimed);
void rtrs_clt_on_retired(struct rtrs_clt_con *con);
void rtrs_clt_collect(struct rtrs_clt_chan *chan, struct list_head *unsent,
		      struct list_head *sent);

/* rtrs-clt-mpath.c: the channels that are up */

void rtrs_clt_mpath_init(struct rtrs_clt_sess *sess);
int rtrs_clt_adopt(struct rtrs_clt_chan *chan);
void rtrs_clt_withdraw(struct rtrs_clt_chan *chan);
void rtrs_clt_fail_over(struct rtrs_clt_chan *chan);
struct rtrs_clt_con *rtrs_clt_pick(struct rtrs_clt_sess *sess, u16 cid, u64 now_ns);

/* rtrs-clt-fence.c: the requests of lost channels */

void rtrs_clt_fence_work(struct work_struct *work);
void rtrs_clt_record_loss(struct rtrs_clt_chan *chan);
void rtrs_clt_review_losses(struct rtrs_clt_sess *sess);
void rtrs_clt_losses_ended_by(struct rtrs_clt_chan *chan);
void rtrs_clt_path_drained(struct rtrs_clt_path *path);
void rtrs_clt_on_fenced(struct rtrs_clt_sess *sess, u32 path_id);
void rtrs_clt_forget_losses(struct rtrs_clt_sess *sess);

/* rtrs-clt-ghost.c: lost paths on a server that has no fence */

void rtrs_clt_ghost_work(struct work_struct *work);

/* rtrs-clt-watch.c: noticing silence */

void rtrs_clt_watch_tick(struct timer_list *timer);
void rtrs_clt_poll_work(struct work_struct *work);
void rtrs_clt_watch_soon(struct rtrs_clt_sess *sess);

/* rtrs-clt-tunables.c */

extern const struct attribute_group rtrs_clt_tunables_group;

void rtrs_clt_tunables_init(void);
void rtrs_clt_default_tunables(struct rtrs_clt_sess *sess);
int rtrs_clt_parse_tunable(enum rtrs_tunable tunable, const char *text, u32 *value);

/* rtrs-clt-sysfs.c */

#define RTRS_CLT_WORD_SIZE	64

extern const struct attribute_group *rtrs_clt_sess_groups[];

const char *rtrs_clt_word(const char *text, char buf[RTRS_CLT_WORD_SIZE]);
int rtrs_clt_path_publish(struct rtrs_clt_path *path, bool resolved);

#endif /* RTRS_CLT_H */

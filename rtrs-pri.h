/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What rtrs-core provides to the client and the server.
 */
#ifndef RTRS_PRI_H
#define RTRS_PRI_H

#include <linux/kobject.h>
#include <linux/notifier.h>
#include <rdma/ib.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#include "rtrs.h"
#include "rtrs-sizing.h"
#include "rtrs-wire.h"

/* "gid:" and eight groups of four digits, or "ip:" and the longest IPv6. */
#define RTRS_ADDR_STR_SIZE	52
#define RTRS_PATH_NAME_SIZE	(2 * RTRS_ADDR_STR_SIZE)
#define RTRS_REASON_SIZE	128
/* User messages up to this size are kept without an allocation. */
#define RTRS_USR_INLINE_SIZE	320
/* No byte for this long means that the peer's software is dead. */
#define RTRS_HB_TIMEOUT_MS	30000
/* 0.64 ms: a shortage of receives is brief, and the default is 655 ms. */
#define RTRS_MIN_RNR_TIMER	12
#define RTRS_RNR_RETRY_FOREVER	7

/* rtrs-addr.c */

void rtrs_addr_set_port(struct sockaddr_storage *addr, u16 port);
void rtrs_addr_copy(struct sockaddr_storage *to,
		    const struct sockaddr_storage *from);
bool rtrs_addr_same_host(const struct sockaddr_storage *a,
			 const struct sockaddr_storage *b);

/* rtrs-path.c: what a path shows of itself, on either side */

#define RTRS_LATENCY_BUCKETS	24

/* Per CPU. @count and @bytes are indexed by READ and WRITE. */
struct rtrs_io_stats {
	u64 count[2];
	u64 bytes[2];
	u64 latency_sum;
	u64 latency[RTRS_LATENCY_BUCKETS];
};

enum rtrs_counter {
	RTRS_CNT_CM_EVENTS,
	RTRS_CNT_HEARTBEATS,
	RTRS_CNT_FENCES,
	RTRS_CNT_FAILED_COMPLETIONS,
	RTRS_NR_COUNTERS,
};

enum rtrs_phase {
	RTRS_PHASE_IDLE,
	RTRS_PHASE_RESOLVING,
	RTRS_PHASE_CONNECTING,
	RTRS_PHASE_CONNECTED,
	RTRS_NR_PHASES,
};

/* Why a path ends. The strings are constants; @detail may be NULL. */
struct rtrs_reason {
	const char *what;
	const char *detail;
	int err;
};

struct rtrs_path {
	struct kobject kobj;
	struct rtrs_io_stats __percpu *io;
	atomic_long_t counters[RTRS_NR_COUNTERS];
	/* Guards the rest against sysfs readers; the path's worker writes it. */
	spinlock_t lock;
	struct sockaddr_storage src;
	struct sockaddr_storage dst;
	char name[RTRS_PATH_NAME_SIZE];
	char hca_name[IB_DEVICE_NAME_MAX];
	u32 hca_port;
	u32 features;
	enum rtrs_phase phase;
	u64 phase_since;
	u64 phase_ns[RTRS_NR_PHASES];
	u64 outage_since;
	u64 longest_outage;
};

static inline void rtrs_count(struct rtrs_path *path, enum rtrs_counter counter)
{
	atomic_long_inc(&path->counters[counter]);
}

static inline void rtrs_count_request(struct rtrs_path *path, int dir, u32 bytes)
{
	this_cpu_inc(path->io->count[dir]);
	this_cpu_add(path->io->bytes[dir], bytes);
}

static inline void rtrs_count_latency(struct rtrs_path *path, u64 ns)
{
	this_cpu_inc(path->io->latency[min(fls64(ns >> 10), RTRS_LATENCY_BUCKETS - 1)]);
	this_cpu_add(path->io->latency_sum, ns);
}

int rtrs_path_init(struct rtrs_path *path);
void rtrs_path_exit(struct rtrs_path *path);
void rtrs_path_set_addrs(struct rtrs_path *path,
			 const struct sockaddr_storage *src,
			 const struct sockaddr_storage *dst);
void rtrs_path_set_link(struct rtrs_path *path, struct rdma_cm_id *cm_id,
			u32 features);
void rtrs_path_set_phase(struct rtrs_path *path, enum rtrs_phase phase);
int rtrs_path_publish(struct rtrs_path *path, struct kobject *parent,
		      const struct attribute_group *files,
		      const struct attribute_group *stats);
void rtrs_path_announce(struct rtrs_path *path, struct device *sess_dev,
			const char *down_reason);
int rtrs_path_emit_io(struct rtrs_path *path, char *buf);
void rtrs_path_reset_io(struct rtrs_path *path);
void rtrs_path_reset_all(struct rtrs_path *path);
void rtrs_reason_format(const struct rtrs_reason *reason, char *buf, size_t len);
int rtrs_sess_dev_add(struct device *dev, const char *name,
		      struct kobject **paths);

/* rtrs-core.c: connections and information units */

/* The longest message sent by value: enough for a block request without data. */
#define RTRS_WANTED_INLINE	64

/* One send work request with its gather list, staged until the doorbell. */
struct rtrs_wr {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
	};
	struct ib_sge sge[RTRS_MAX_SGE];
	u8 inline_msg[RTRS_WANTED_INLINE];
};

#define RTRS_SQ_BATCH		32

struct rtrs_con;

/**
 * struct rtrs_con_ops - how a connection reports to its owner
 * @fail: the connection is lost. Any context, perhaps with its lock held.
 * @retired: sends have completed. Called from the completion handler, unlocked.
 */
struct rtrs_con_ops {
	void (*fail)(struct rtrs_con *con, const struct rtrs_reason *reason);
	void (*retired)(struct rtrs_con *con);
};

/*
 * Sends are numbered in the order of staging. They complete in that order, so
 * a signalled completion retires every send up to its own number, and whatever
 * must outlive a send only has to remember the number.
 */
struct rtrs_con {
	/* Guards the members down to @staged, and the owner's queues. */
	spinlock_t lock;
	/* Posts are dropped; whoever waits for them is served by the teardown. */
	bool broken;
	/* The teardown has begun: no new work may be attached. */
	bool stopped;
	u32 sq_queued;
	u32 sq_signalled;
	u32 sq_retired;
	/* The latest RDMA READ */
	u32 sq_read;
	/* While @fencing, no RDMA READ may be staged; that ends with @sq_fence. */
	u32 sq_fence;
	bool fencing;
	u32 marks_in;
	u32 marks_out;
	u32 *marks;
	struct ib_recv_wr *recv_head;
	struct ib_recv_wr **recv_tail;
	u32 nr_staged;
	struct rtrs_wr *staged;

	/* Successful completions, and the receives among them. */
	u32 activity;
	u32 received;

	const struct rtrs_con_ops *ops;
	struct rtrs_path *path;
	struct rdma_cm_id *cm_id;
	struct ib_device *dev;
	struct ib_qp *qp;
	struct ib_cq *cq;
	struct rtrs_con_size size;
	u32 max_inline;
	u32 lkey;
	u16 cid;
	bool polled;
	/* Keeps the pollers of a polled connection apart; only ever tried. */
	spinlock_t poll_lock;
	struct ib_cqe send_cqe;
	struct ib_cqe drain_cqe;
	bool markers_posted;
	struct completion marker_done;
};

void rtrs_con_init(struct rtrs_con *con, const struct rtrs_con_ops *ops,
		   struct rtrs_path *path, u16 cid);
int rtrs_con_create_qp(struct rtrs_con *con, struct ib_pd *pd);
void rtrs_con_destroy_qp(struct rtrs_con *con);
void rtrs_con_stop(struct rtrs_con *con);
void rtrs_con_drain(struct rtrs_con *con);
int rtrs_con_poll(struct rtrs_con *con);
void rtrs_con_fail(struct rtrs_con *con, int err, const char *what,
		   const char *detail);
void rtrs_con_cm_lost(struct rtrs_con *con, const struct rdma_cm_event *ev);
void rtrs_con_async_event(struct ib_event *event, void *context);
bool rtrs_wc_ok(struct rtrs_con *con, const struct ib_wc *wc);

/* A peer has broken the protocol. */
static inline void rtrs_con_violation(struct rtrs_con *con, const char *detail)
{
	rtrs_con_fail(con, -EPROTO, "protocol violation", detail);
}

/* An information unit: a mapped buffer for one handshake message. */
struct rtrs_iu {
	void *buf;
	u64 dma;
	u32 size;
	enum dma_data_direction dir;
	struct rtrs_con *con;
	struct ib_cqe cqe;
	/* Receiving: the message's length once it is there, else 0. */
	u32 len;
	void (*arrived)(struct rtrs_con *con);
};

int rtrs_iu_alloc(struct rtrs_iu *iu, struct rtrs_con *con, u32 size,
		  enum dma_data_direction dir);
void rtrs_iu_free(struct rtrs_iu *iu);
void rtrs_iu_expect(struct rtrs_iu *iu, void (*arrived)(struct rtrs_con *con));
void *rtrs_iu_compose(struct rtrs_iu *iu);
void rtrs_iu_send(struct rtrs_iu *iu, u32 len);

/* The length of the message that @iu has received, or 0 while it waits. */
static inline u32 rtrs_iu_received(const struct rtrs_iu *iu)
{
	/* Pairs with the release in rtrs_iu_done(). */
	return smp_load_acquire(&iu->len);
}

/* rtrs-sq.c: the send queue. All but the last two need the connection's lock. */

struct rtrs_wr *rtrs_sq_stage(struct rtrs_con *con, enum ib_wr_opcode opcode);
struct rtrs_wr *rtrs_sq_stage_imm(struct rtrs_con *con, u32 imm);
void rtrs_sq_stage_reg(struct rtrs_con *con, struct ib_mr *mr, int access);
u32 rtrs_sq_signal(struct rtrs_con *con);
void rtrs_sq_flush(struct rtrs_con *con);
void rtrs_sq_done(struct ib_cq *cq, struct ib_wc *wc);
u32 rtrs_sq_probe(struct rtrs_con *con);
bool rtrs_con_send_imm(struct rtrs_con *con, u32 imm);

static inline u32 rtrs_sq_free(const struct rtrs_con *con)
{
	return con->size.sq - (con->sq_queued - con->sq_retired);
}

static inline bool rtrs_sq_has_room(const struct rtrs_con *con, u32 nr_wrs)
{
	return rtrs_sq_free(con) >= nr_wrs + RTRS_SQ_RESERVE;
}

static inline bool rtrs_sq_is_retired(const struct rtrs_con *con, u32 seq)
{
	return (s32)(READ_ONCE(con->sq_retired) - seq) >= 0;
}

static inline bool rtrs_sq_is_reading(const struct rtrs_con *con)
{
	return con->sq_queued - con->sq_read < con->sq_queued - con->sq_retired;
}

static inline void rtrs_wr_add(struct rtrs_con *con, struct rtrs_wr *wr, u64 dma,
			       u32 len)
{
	wr->sge[wr->wr.num_sge++] = (struct ib_sge){ dma, len, con->lkey };
}

/*
 * Gives @wr its only buffer, by value if the device takes that much inline. @buf
 * must still be the CPU's: it is copied now, since the driver reads an inline
 * message with the CPU when it is posted, and @buf is the device's by then.
 */
static inline void rtrs_wr_set_msg(struct rtrs_con *con, struct rtrs_wr *wr,
				   const void *buf, u64 dma, u32 len)
{
	if (len <= con->max_inline) {
		wr->wr.send_flags |= IB_SEND_INLINE;
		dma = (uintptr_t)memcpy(wr->inline_msg, buf, len);
	}
	rtrs_wr_add(con, wr, dma, len);
}

/* Has the next rtrs_sq_flush() post @wr ahead of its sends. */
static inline void rtrs_rq_stage(struct rtrs_con *con, struct ib_recv_wr *wr)
{
	wr->next = NULL;
	*con->recv_tail = wr;
	con->recv_tail = &wr->next;
}

/* Successive RDMA operations that gather into one range of remote memory. */
struct rtrs_transfer {
	enum ib_wr_opcode opcode;
	u64 addr;
	u32 key;
	struct rtrs_wr *wr;
};

static inline void rtrs_transfer_add(struct rtrs_con *con,
				     struct rtrs_transfer *xfer, u64 dma, u32 len)
{
	if (!xfer->wr || xfer->wr->wr.num_sge == con->size.sge) {
		xfer->wr = rtrs_sq_stage(con, xfer->opcode);
		xfer->wr->rdma.remote_addr = xfer->addr;
		xfer->wr->rdma.rkey = xfer->key;
	}
	rtrs_wr_add(con, xfer->wr, dma, len);
	xfer->addr += len;
}

/* rtrs-hb.c: heartbeats */

struct rtrs_hb {
	struct rtrs_con *con;
	u32 received;
	u32 quiet_ms;
	u32 unasked_ms;
	u64 sent_ns;
	u64 round_trip_ns;
};

void rtrs_hb_send(struct rtrs_hb *hb);
bool rtrs_hb_tick(struct rtrs_hb *hb, u32 received, u32 elapsed_ms,
		  u32 interval_ms, u32 timeout_ms);
bool rtrs_hb_receive(struct rtrs_hb *hb, u32 imm);

/* rtrs-auth.c: secrets and tags */

struct rtrs_path_key {
	u8 bytes[RTRS_TAG_SIZE];
};

int rtrs_auth_init(void);
void rtrs_auth_exit(void);
struct key *rtrs_keyring_create(const char *name);
void rtrs_keyring_destroy(struct key *keyring);
int rtrs_auth_derive(struct key *keyring, const char *prefix,
		     const struct rtrs_msg_hello *hello, const u8 *nonce,
		     struct rtrs_path_key *key);
int rtrs_auth_tag(const struct rtrs_path_key *key, enum rtrs_tag_label label,
		  u16 cid, u8 *tag, size_t len);
bool rtrs_auth_verify(const struct rtrs_path_key *key, enum rtrs_tag_label label,
		      u16 cid, const u8 *tag, size_t len);

/* rtrs-port.c: port and address events, told in process context */

int rtrs_port_init(void);
void rtrs_port_exit(void);
void rtrs_port_subscribe(struct notifier_block *nb);
void rtrs_port_unsubscribe(struct notifier_block *nb);
void rtrs_port_check(struct rtrs_con *con, const struct ib_event *event);

/* rtrs-fault.c: fault injection */

enum rtrs_fault {
	RTRS_FAULT_POST,
	RTRS_FAULT_COMPLETION,
	RTRS_FAULT_CONNECT,
	RTRS_FAULT_MAP,
	RTRS_NR_FAULTS,
};

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
void rtrs_fault_init(void);
void rtrs_fault_exit(void);
bool rtrs_should_fail(enum rtrs_fault fault);
#else
static inline void rtrs_fault_init(void) {}
static inline void rtrs_fault_exit(void) {}
static inline bool rtrs_should_fail(enum rtrs_fault fault)
{
	return false;
}
#endif

#endif /* RTRS_PRI_H */

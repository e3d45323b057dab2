/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the files of rnbd-client share. Documentation/rnbd-design.rst gives the
 * order of the locks.
 */
#ifndef RNBD_CLT_H
#define RNBD_CLT_H

#include <linux/blk-mq.h>
#include <linux/kobject.h>
#include <linux/sched/mm.h>

#include "rnbd-map-options.h"

/* How long the server has to answer a service request, or a new disk's first reads. */
#define RNBD_CLT_ANSWER_WAIT	(30 * HZ)
/* How long a disk that is going away may still use the server. */
#define RNBD_CLT_GRACE		(5 * HZ)
/* The pause before looking again at something that the transport does not signal. */
#define RNBD_CLT_RETRY		msecs_to_jiffies(10)

#define RNBD_CLT_INLINE_SEGMENTS	4
#define RNBD_CLT_DOUBTS_MAX		128
#define RNBD_CLT_ERROR_SIZE		128

/**
 * struct rnbd_clt_sess - the disks that share one RTRS session
 * @rtrs: the transport's session
 * @max_io_size: most data bytes in one request, which a reconnect can change
 * @epoch: counts outages. A device id means something in one epoch only
 * @backlog: requests that lack only a permit, oldest first; under @lock
 * @callers_waiting: service requests that lack a permit; they go before @backlog
 * @lock: guards all that waiting requests depend on; taken from any context
 * @backlog_work: sends @backlog
 * @call_wait: where service requests wait, for a permit and for the answer
 * @nr_abandoned: service requests that nobody waits for any more; under @lock
 * @orphans: those of them that have opened a device; under @lock
 * @orphan_work: closes those devices
 * @orphan_mutex: held while they are closed
 * @left_doubts: a disk was unmapped with writes in doubt; under @lock
 * @mutex: guards @disks, their states, @online, @greeted and @features; never
 *	held while waiting for the server
 * @noio_flags: the allocation scope of @mutex's holder before it took it
 * @disks: its disks, from the start of a map to the end of an unmap
 * @online: the transport takes requests
 * @greeted: SESS_INFO has been answered in this epoch
 * @features: what that answer agreed to
 * @check_work: the periodic check
 * @check_serial: numbers the check's requests
 * @node: in the list of sessions
 * @users: disks that hold it; under the mutex of that list
 * @usable: connected, and not yet @ending; under that mutex too
 * @ending: its last disk has gone
 * @polls: it has poll queues, and so only one disk
 * @identity: the name that it authenticates under, or empty
 * @name: the session's name
 */
struct rnbd_clt_sess {
	struct rtrs_clt_sess *rtrs;
	u32 max_io_size;
	u32 epoch;
	struct list_head backlog;
	atomic_t callers_waiting;

	/* The data path only reads what is above. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct delayed_work backlog_work;
	wait_queue_head_t call_wait;
	unsigned int nr_abandoned;
	struct list_head orphans;
	struct work_struct orphan_work;
	struct mutex orphan_mutex;	/* before @mutex */
	bool left_doubts;

	struct mutex mutex;		/* before @lock */
	unsigned int noio_flags;
	struct list_head disks;
	bool online;
	bool greeted;
	u32 features;
	struct delayed_work check_work;
	u64 check_serial;

	struct list_head node;
	unsigned int users;
	bool usable;
	bool ending;
	bool polls;
	char identity[RTRS_IDENTITY_MAX + 1];
	char name[RNBD_NAME_MAX + 1];
};

enum rnbd_clt_state {
	RNBD_CLT_INIT,
	RNBD_CLT_OPEN,
	RNBD_CLT_CLOSED,
	RNBD_CLT_UNMAPPED,
};

enum rnbd_clt_io_state {
	RNBD_CLT_RUNNING,
	RNBD_CLT_HOLDING,
	RNBD_CLT_FAILING,
};

/* Bits of &rnbd_clt_disk.cache */
enum {
	RNBD_CLT_UNFLUSHED,	/* a write was acknowledged after the last flush was sent */
	RNBD_CLT_WRITTEN,	/* ... and after the last periodic check */
	RNBD_CLT_IDLE_FLUSH,	/* the check's flush is under way */
};

struct rnbd_clt_range {
	sector_t start;
	sector_t end;
};

/**
 * struct rnbd_clt_disk - one mapped disk
 * @sess: its session, until the end of the unmap
 * @running: requests may be sent. It sums up @state, @revoked and @dead, and
 *	publishes the three members that follow
 * @device_id: the server's id for it
 * @write_flags: added to each write
 * @can_write_zeroes: the present server knows that operation
 * @io_timeout: seconds, or 0
 * @nr_doubts: elements of @doubts in use
 * @cache: what may be in the server's write cache
 * @state: changed under both locks of @sess
 * @revoked: the server has closed @device_id
 * @refused: what the server reopened was not accepted
 * @impatient: it is going away, and holds no IO
 * @dead: all its IO fails from now on
 * @expiry_logged: the end of this outage's hold time has been reported
 * @hold_time: seconds, or RNBD_HOLD_FOREVER
 * @closed_at: the start of the outage, in jiffies
 * @held: requests that have to wait for more than a permit
 * @hold_work: reviews @held
 * @reap_work: takes back all requests, until there are none
 * @doubts: where writes that have completed may yet land (guarantee 4)
 * @last_error: why IO is or was held or failing
 * @info: the server's description. From here to @node, all is under @sess's
 *	mutex; the identity changes under its spinlock too
 * @follow_above: a server's size above this one means that the disk has grown
 * @announced: user space has been told that it is online
 * @check_serial: the check request that last asked about it
 * @check_slot: its place in that request
 * @node: in @sess's list
 * @reopen_mutex: lets one reopen run at a time
 * @reopen_work: reopens it after an outage
 * @reopen_pause: jiffies until the next attempt
 * @openers_lock: guards @openers and setting @leaving
 * @openers: how often it is open locally
 * @leaving: an unmap has begun; also cancels its service requests
 * @has_write_cache: the block layer sends it flushes
 * @access_mode: as mapped
 * @nr_poll_queues: as mapped
 * @index: the N of rnbd<N>
 * @gd: the block layer's disk
 * @added: @gd has been added, and so must be deleted
 * @tag_set: its own, so that held IO cannot starve or freeze another disk
 * @kobj: its directory rnbd/, and its reference count
 * @link_name: its link in devices/
 * @name: its device_path
 *
 * From @running to @last_error, all but @io_timeout and @cache change under the
 * spinlock of @sess.
 */
struct rnbd_clt_disk {
	struct rnbd_clt_sess *sess;
	bool running;
	u32 device_id;
	u32 write_flags;
	bool can_write_zeroes;
	int io_timeout;
	unsigned int nr_doubts;
	unsigned long cache;

	enum rnbd_clt_state state;
	bool revoked;
	bool refused;
	bool impatient;
	bool dead;
	bool expiry_logged;
	int hold_time;
	u64 closed_at;
	struct list_head held;
	struct delayed_work hold_work;
	struct delayed_work reap_work;
	struct rnbd_clt_range doubts[RNBD_CLT_DOUBTS_MAX];
	char last_error[RNBD_CLT_ERROR_SIZE];

	struct rnbd_disk_info info;
	u64 follow_above;
	bool announced;
	u64 check_serial;
	unsigned int check_slot;
	struct list_head node;

	struct mutex reopen_mutex;	/* before the session's mutex */
	struct delayed_work reopen_work;
	unsigned long reopen_pause;

	spinlock_t openers_lock;	/* after the session's mutex */
	unsigned int openers;
	bool leaving;

	bool has_write_cache;
	enum rnbd_access_mode access_mode;
	unsigned int nr_poll_queues;
	int index;
	struct gendisk *gd;
	bool added;
	struct blk_mq_tag_set tag_set;
	struct kobject kobj;
	char *link_name;
	char name[RNBD_NAME_MAX + 1];
};

/**
 * struct rnbd_clt_io - the driver's part of a block request
 * @lock: keeps @permit from being returned while it is aborted
 * @permit: set while the transport has the request
 * @queue: the transport's queue for it
 * @device_id: the id that it was sent to
 * @len: bytes that the attempt under way covers
 * @op: its operation on the wire
 * @dirties: if it succeeds, it leaves data in the server's cache
 * @cleans: it is a flush that has cleared RNBD_CLT_UNFLUSHED
 * @parked: @node is in a backlog or among held requests; under the session's lock
 * @status: how it ended
 * @cancel: if not 0, the errno that it is to fail with; under the session's lock
 * @start: when the driver got it, in jiffies
 * @node: see @parked
 * @table: its data, while it is being sent
 * @inline_sg: the start of @table
 */
struct rnbd_clt_io {
	spinlock_t lock;		/* innermost */
	struct rtrs_permit *permit;
	unsigned int queue;
	u32 device_id;
	u32 len;
	u8 op;
	bool dirties;
	bool cleans;
	bool parked;
	blk_status_t status;
	int cancel;
	unsigned long start;
	struct list_head node;
	struct sg_table table;
	struct scatterlist inline_sg[RNBD_CLT_INLINE_SEGMENTS];
};

/**
 * struct rnbd_clt_scope - the terms on which service requests are made
 * @sess: the session
 * @epoch: they are refused with -ECONNABORTED in any other
 * @timeout: jiffies to wait for each
 * @cancel: if not NULL, they end with -ENODEV once it is true and the session's
 *	call_wait has been woken
 */
struct rnbd_clt_scope {
	struct rnbd_clt_sess *sess;
	u32 epoch;
	unsigned long timeout;
	const bool *cancel;
};

static inline struct rnbd_clt_scope rnbd_clt_scope(struct rnbd_clt_sess *sess, const bool *cancel)
{
	return (struct rnbd_clt_scope){
		sess, READ_ONCE(sess->epoch), RNBD_CLT_ANSWER_WAIT, cancel
	};
}

/* Held IO waits for this mutex, so its holder must not wait for writeback. */
static inline void rnbd_clt_sess_lock(struct rnbd_clt_sess *sess)
{
	mutex_lock(&sess->mutex);
	sess->noio_flags = memalloc_noio_save();
}

static inline void rnbd_clt_sess_unlock(struct rnbd_clt_sess *sess)
{
	memalloc_noio_restore(sess->noio_flags);
	mutex_unlock(&sess->mutex);
}

static inline struct rnbd_clt_disk *rnbd_clt_io_disk(struct rnbd_clt_io *io)
{
	return blk_mq_rq_from_pdu(io)->q->queuedata;
}

/* Someone is waiting for a permit, and a new request must not overtake them. */
static inline bool rnbd_clt_congested(struct rnbd_clt_sess *sess)
{
	return !list_empty(&sess->backlog) || atomic_read(&sess->callers_waiting);
}

static inline const char *rnbd_clt_state_name(enum rnbd_clt_state state)
{
	static const char *const names[] = { "init", "open", "closed", "unmapped" };

	return names[state];
}

#define rnbd_clt_disk_log(level, disk, fmt, ...) \
	({ \
		const struct rnbd_clt_disk *logged = (disk); \
		level("rnbd%d (%s@%s): " fmt "\n", logged->index, logged->name, \
		      logged->sess->name, ##__VA_ARGS__); \
	})

/* For work that IO depends on: the first never waits, the second waits for the server. */
extern struct workqueue_struct *rnbd_clt_io_wq;
extern struct workqueue_struct *rnbd_clt_reopen_wq;

/* rnbd-clt.c */
extern int rnbd_clt_major;
struct rnbd_clt_sess *rnbd_clt_sess_get(const struct rnbd_map_options *opts,
					const struct rtrs_addr *paths, const char **why);
void rnbd_clt_sess_put(struct rnbd_clt_sess *sess);
void rnbd_clt_visit_sessions(void (*fn)(struct rnbd_clt_sess *sess));
void rnbd_clt_update_limits(struct rnbd_clt_sess *sess);
struct rnbd_clt_disk *rnbd_clt_find_disk(struct rnbd_clt_sess *sess, const char *name);
const char *rnbd_clt_strerror(int err);

/* rnbd-clt-call.c */
int rnbd_clt_greet(const struct rnbd_clt_scope *scope);
int rnbd_clt_call_open(const struct rnbd_clt_scope *scope, const struct rnbd_clt_disk *disk,
		       struct rnbd_disk_info *info);
void rnbd_clt_call_close(const struct rnbd_clt_scope *scope, const char *name, u32 device_id);
int rnbd_clt_call_sizes(const struct rnbd_clt_scope *scope, struct rnbd_msg_sizes *msg,
			u32 count, struct rnbd_msg_sizes_rsp *rsp);
void rnbd_clt_close_orphans(struct rnbd_clt_sess *sess);
void rnbd_clt_orphan_work(struct work_struct *work);

/* rnbd-clt-check.c */
void rnbd_clt_schedule_check(struct rnbd_clt_sess *sess);
void rnbd_clt_check_work(struct work_struct *work);

/* rnbd-clt-disk.c */
int rnbd_clt_map(const struct rnbd_map_options *opts, const struct rtrs_addr *paths,
		 const char **why);
int rnbd_clt_begin_unmap(struct rnbd_clt_disk *disk, bool force);
void rnbd_clt_finish_unmap(struct rnbd_clt_disk *disk, bool tell_server);
void rnbd_clt_disk_free(struct kobject *kobj);

/* rnbd-clt-hold.c */
void rnbd_clt_hold_init(struct rnbd_clt_disk *disk);
enum rnbd_clt_io_state rnbd_clt_io_state(const struct rnbd_clt_disk *disk);
void rnbd_clt_gate_changed(struct rnbd_clt_disk *disk);
bool rnbd_clt_review(struct rnbd_clt_io *io);
void rnbd_clt_hold(struct rnbd_clt_io *io);
void rnbd_clt_add_backlog(struct rnbd_clt_io *io);
void rnbd_clt_wake_waiters(struct rnbd_clt_sess *sess);
void rnbd_clt_backlog_work(struct work_struct *work);
void rnbd_clt_add_doubt(struct rnbd_clt_io *io);
void rnbd_clt_leave_doubts(struct rnbd_clt_disk *disk);
void rnbd_clt_inherit_doubts(struct rnbd_clt_disk *disk);
bool rnbd_clt_cancel(struct rnbd_clt_io *io, int err);
void rnbd_clt_wind_down(struct rnbd_clt_disk *disk, unsigned long grace);

/* rnbd-clt-io.c */
extern const struct blk_mq_ops rnbd_clt_mq_ops;
bool rnbd_clt_send(struct rnbd_clt_io *io, struct rtrs_permit *permit, bool more);
void rnbd_clt_put_permit(struct rnbd_clt_sess *sess, struct rtrs_permit *permit);

/* rnbd-clt-state.c */
void rnbd_clt_set_state(struct rnbd_clt_disk *disk, enum rnbd_clt_state state);
int rnbd_clt_adopt(struct rnbd_clt_disk *disk, u32 epoch, const struct rnbd_disk_info *info);
void rnbd_clt_revoke(struct rnbd_clt_disk *disk, u32 device_id);
void rnbd_clt_link_ev(void *priv, enum rtrs_clt_link_ev ev);
void rnbd_clt_reopen_work(struct work_struct *work);
int rnbd_clt_remap(struct rnbd_clt_disk *disk, bool force, const char **why);
int rnbd_clt_resize(struct rnbd_clt_disk *disk, u64 nsectors);
void rnbd_clt_set_hold_time(struct rnbd_clt_disk *disk, int seconds);

/* rnbd-clt-sysfs.c */
extern const struct kobj_type rnbd_clt_disk_ktype;
extern const struct attribute_group *rnbd_clt_gendisk_groups[];
int rnbd_clt_sysfs_add_disk(struct rnbd_clt_disk *disk);
void rnbd_clt_sysfs_del_disk(struct rnbd_clt_disk *disk);
int rnbd_clt_sysfs_init(void);
void rnbd_clt_sysfs_stop(void);
void rnbd_clt_sysfs_exit(void);

#endif /* RNBD_CLT_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_ADMIN_H
#define RNBD_CLT_ADMIN_H

#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "transport.h"
#include "wire.h"

/* How long the server has to answer a service request, or a new disk's first reads. */
#define RNBD_CLT_ANSWER_WAIT	(30 * HZ)
/* How long a disk that is going away may still use the server. */
#define RNBD_CLT_GRACE		(5 * HZ)

struct rnbd_clt_admin;

/*
 * Does a disk of the session want the server's device of this name to stay open? If
 * there is a @token, the disk must have that claim.
 */
typedef bool rnbd_clt_wanted_fn(struct rnbd_clt_admin *admin, const char *name, const u8 *token);

/**
 * struct rnbd_clt_admin - a session's service requests
 * @transport: the RTRS session that they are sent on
 * @wanted: is asked before an orphan is closed
 * @wait: where callers wait for their answers
 * @lock: guards the four members that follow, and the state of each request
 * @stopped: the session is closing
 * @nr_abandoned: requests under way whose callers have stopped waiting
 * @orphans: devices that are open on the server, though their openers have left
 * @unreleased: orphans whose RELEASE has not reached the server
 * @orphan_work: closes @orphans
 * @orphan_mutex: held while they are closed
 */
struct rnbd_clt_admin {
	struct rnbd_clt_transport *transport;
	rnbd_clt_wanted_fn *wanted;
	wait_queue_head_t wait;

	spinlock_t lock;		/* innermost; completions take it */
	bool stopped;
	unsigned int nr_abandoned;
	struct list_head orphans;
	struct list_head unreleased;

	struct work_struct orphan_work;
	struct mutex orphan_mutex;	/* before the session's mutex */
};

/**
 * struct rnbd_clt_scope - the terms on which a series of service requests is made
 * @admin: the session's
 * @epoch: in any other epoch they are refused with -ECONNABORTED
 * @timeout: jiffies to wait for each
 * @cancelled: if it is set and returns true, they end with -ENODEV. Whoever makes
 *	it true must call rnbd_clt_admin_wake()
 * @owner: the argument of @cancelled
 */
struct rnbd_clt_scope {
	struct rnbd_clt_admin *admin;
	u32 epoch;
	unsigned long timeout;
	bool (*cancelled)(const void *owner);
	const void *owner;
};

/* Returns a scope for the present epoch. */
static inline struct rnbd_clt_scope rnbd_clt_admin_scope(struct rnbd_clt_admin *admin)
{
	return (struct rnbd_clt_scope){
		.admin = admin,
		.epoch = READ_ONCE(admin->transport->epoch),
		.timeout = RNBD_CLT_ANSWER_WAIT,
	};
}

/* Has the server left a request unanswered for longer than its caller waited? */
static inline bool rnbd_clt_admin_overdue(const struct rnbd_clt_admin *admin)
{
	return READ_ONCE(admin->nr_abandoned);
}

void rnbd_clt_admin_init(struct rnbd_clt_admin *admin, struct rnbd_clt_transport *transport,
			 rnbd_clt_wanted_fn *wanted);
void rnbd_clt_admin_stop(struct rnbd_clt_admin *admin);
void rnbd_clt_admin_wake(struct rnbd_clt_admin *admin);
int rnbd_clt_admin_lock_orphans(struct rnbd_clt_admin *admin);
void rnbd_clt_admin_unlock_orphans(struct rnbd_clt_admin *admin);

int rnbd_clt_admin_sess_info(const struct rnbd_clt_scope *scope, u32 *features);
int rnbd_clt_admin_open(const struct rnbd_clt_scope *scope, u32 features, struct rnbd_msg_open *msg,
			struct rnbd_disk_info *info, struct rnbd_claim_loss *loss);
bool rnbd_clt_admin_release(struct rnbd_clt_admin *admin, const u8 token[RNBD_ID_SIZE]);
void rnbd_clt_admin_release_later(struct rnbd_clt_admin *admin, const u8 token[RNBD_ID_SIZE]);
void rnbd_clt_admin_retry_releases(struct rnbd_clt_admin *admin);
int rnbd_clt_admin_status(const struct rnbd_clt_scope *scope, struct rnbd_msg_status *msg,
			  u32 count, struct rnbd_msg_open_rsp *rsp);
void rnbd_clt_admin_close(const struct rnbd_clt_scope *scope, const char *name, u32 device_id);
int rnbd_clt_admin_sizes(const struct rnbd_clt_scope *scope, struct rnbd_msg_sizes *msg,
			 u32 count, struct rnbd_msg_sizes_rsp *rsp);
int rnbd_clt_admin_server(const struct rnbd_clt_scope *scope, struct rnbd_msg_server_rsp *rsp);
int rnbd_clt_admin_exports(const struct rnbd_clt_scope *scope, struct rnbd_msg_exports *msg,
			   struct rnbd_msg_exports_rsp *rsp);

#endif /* RNBD_CLT_ADMIN_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_SESSION_H
#define RNBD_CLT_SESSION_H

#include <linux/mutex.h>
#include <linux/sched/mm.h>

#include "admin.h"
#include "session-state.h"
#include "transport.h"

struct rnbd_clt_sess;
struct rnbd_map_options;

/**
 * struct rnbd_clt_sess_ops - how a session reaches its disks
 * @close_disks: an outage has begun. Returns the number of disks that it closed
 * @reopen_disks: the outage is over
 * @wants_device: does a disk that is not being unmapped have this name, and claim if any?
 * @check: it is time for the periodic check or, if @quick, for that of the disks that
 *	have two writers. It may wait for the server. Returns true if there are such disks
 *
 * @close_disks, @reopen_disks and @wants_device are called under the session's mutex.
 */
struct rnbd_clt_sess_ops {
	unsigned int (*close_disks)(struct rnbd_clt_sess *sess);
	void (*reopen_disks)(struct rnbd_clt_sess *sess);
	bool (*wants_device)(struct rnbd_clt_sess *sess, const char *name, const u8 *token);
	bool (*check)(struct rnbd_clt_sess *sess, bool quick);
};

/**
 * struct rnbd_clt_sess - an RTRS session, and what the disks that share it have in common
 * @transport: the RTRS session and its epoch
 * @admin: its service requests
 * @mutex: guards the members from @noio_flags to @left_in_doubt, and changes of
 *	the epoch. It is never held while waiting for the server
 * @noio_flags: the allocation scope of @mutex's holder before it took it
 * @state: see session-state.h. It becomes usable, and ceases to be, only under
 *	the mutex of the list of sessions as well
 * @features: what the last SESS_INFO agreed on
 * @disks: its disks, from the start of a map to the end of an unmap
 * @left_in_doubt: a disk was unmapped while some of its writes were in doubt
 * @ops: see &struct rnbd_clt_sess_ops
 * @check_work: starts the periodic check
 * @next_check: when all disks are next checked, in jiffies
 * @node: in the list of sessions
 * @users: references to it; under the mutex of that list
 * @nr_poll_queues: if it has any, it can have only one disk
 * @identity: the name that it authenticates under, or empty
 * @name: the session's name
 */
struct rnbd_clt_sess {
	struct rnbd_clt_transport transport;
	struct rnbd_clt_admin admin;

	struct mutex mutex;		/* before the lock of any disk */
	unsigned int noio_flags;
	enum rnbd_clt_sess_state state;
	u32 features;
	struct list_head disks;
	bool left_in_doubt;

	const struct rnbd_clt_sess_ops *ops;
	struct delayed_work check_work;
	unsigned long next_check;
	struct list_head node;
	unsigned int users;
	unsigned int nr_poll_queues;
	char identity[RTRS_IDENTITY_MAX + 1];
	char name[RNBD_NAME_MAX + 1];
};

struct rnbd_clt_sess *rnbd_clt_sess_get(const struct rnbd_map_options *opts,
					const struct rtrs_addr *paths,
					const struct rnbd_clt_sess_ops *ops, const char **why);
void rnbd_clt_sess_put(struct rnbd_clt_sess *sess);
void rnbd_clt_sess_for_each(void (*fn)(struct rnbd_clt_sess *sess));

int rnbd_clt_sess_negotiate(struct rnbd_clt_sess *sess, const struct rnbd_clt_scope *scope,
			    u32 *features);
void rnbd_clt_sess_check_soon(struct rnbd_clt_sess *sess);
void rnbd_clt_sess_leave_doubt(struct rnbd_clt_sess *sess);
bool rnbd_clt_sess_has_doubt(struct rnbd_clt_sess *sess);

/* Held IO waits for this mutex, so its holder's allocations must not wait for IO. */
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

static inline bool rnbd_clt_sess_online(struct rnbd_clt_sess *sess)
{
	lockdep_assert_held(&sess->mutex);
	return rnbd_clt_sess_state_online(sess->state);
}

/* Has there been no outage since @scope began, so that its answers still hold? */
static inline bool rnbd_clt_sess_in_epoch(struct rnbd_clt_sess *sess,
					  const struct rnbd_clt_scope *scope)
{
	lockdep_assert_held(&sess->mutex);
	return sess->transport.epoch == scope->epoch;
}

static inline bool rnbd_clt_sess_has_feature(struct rnbd_clt_sess *sess, enum rnbd_feature feature)
{
	return READ_ONCE(sess->features) & feature;
}

#endif /* RNBD_CLT_SESSION_H */

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session lives from the admission of its first link until its last link has
 * drained. It has no worker of its own. The worker of its first link opens it,
 * and that of its last link closes it, as the table in session-state.c says.
 */
#include <linux/random.h>

#include "ctx.h"
#include "identity.h"
#include "link.h"
#include "params.h"
#include "session.h"
#include "sysfs.h"

/* The sessions of all servers, under rtrs_srv_mutex. */
static LIST_HEAD(rtrs_srv_sessions);
static unsigned int rtrs_srv_nr_sessions;

struct rtrs_srv_sess *rtrs_srv_sess_find(struct rtrs_srv_ctx *ctx, const uuid_t *uuid)
{
	struct rtrs_srv_sess *sess;

	lockdep_assert_held(&rtrs_srv_mutex);
	list_for_each_entry(sess, &rtrs_srv_sessions, entry)
		if (sess->ctx == ctx && uuid_equal(&sess->uuid, uuid))
			return sess;
	return NULL;
}

/* A name is unique among all servers, because they share one directory in sysfs. */
struct rtrs_srv_sess *rtrs_srv_sess_find_name(const char *name)
{
	struct rtrs_srv_sess *sess;

	lockdep_assert_held(&rtrs_srv_mutex);
	list_for_each_entry(sess, &rtrs_srv_sessions, entry)
		if (!sess->nameless && !strcmp(sess->name, name))
			return sess;
	return NULL;
}

static bool rtrs_srv_sess_is_leaving(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_link *link;

	rtrs_srv_sess_for_each_link(link, sess)
		if (!rtrs_srv_link_is_ending(link))
			return false;
	return !sess->nameless;
}

/* Is a session that counts against @identity about to end? */
bool rtrs_srv_sess_any_leaving(const char *identity)
{
	struct rtrs_srv_sess *sess;

	lockdep_assert_held(&rtrs_srv_mutex);
	list_for_each_entry(sess, &rtrs_srv_sessions, entry)
		if (!strcmp(sess->identity, identity) && rtrs_srv_sess_is_leaving(sess))
			return true;
	return false;
}

static struct rtrs_srv_link *rtrs_srv_sess_find_link(struct rtrs_srv_sess *sess, u32 id)
{
	struct rtrs_srv_link *link;

	lockdep_assert(lockdep_is_held(&sess->lock) || lockdep_is_held(&rtrs_srv_mutex));
	rtrs_srv_sess_for_each_link(link, sess)
		if (link->id == id)
			return link;
	return NULL;
}

/*
 * Names the limit that forbids another link in @sess, or a new session if @sess
 * is NULL. Returns NULL if no limit does. Links that wait for a disk do not count;
 * each holds a slot, so there is a bound on those too.
 */
const char *rtrs_srv_sess_limit_reached(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_link *link;
	unsigned int nr_links = 0;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (sess) {
		rtrs_srv_sess_for_each_link(link, sess)
			nr_links += !rtrs_srv_link_is_ending(link);
	} else if (rtrs_srv_nr_sessions >= READ_ONCE(rtrs_srv_params.max_sessions)) {
		return "max_sessions is reached";
	}
	return nr_links >= READ_ONCE(rtrs_srv_params.max_paths) ? "max_paths is reached" : NULL;
}

/* Has every link that waits for admission try again, ahead of its next tick. */
static void rtrs_srv_wake_admitting(void)
{
	struct rtrs_srv_link *link;

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_for_each_link(link)
		if (!link->sess && rtrs_srv_link_state(link) == RTRS_SRV_ADMITTING)
			rtrs_srv_link_raise(link, RTRS_SRV_EV_TICK);
}

/* Changes the session's state, and returns the actions that are due. */
static unsigned int rtrs_srv_sess_step(struct rtrs_srv_sess *sess, enum rtrs_srv_sess_event event)
{
	struct rtrs_srv_sess_move move = rtrs_srv_sess_next(sess->state, event);

	lockdep_assert_held(&rtrs_srv_mutex);
	sess->state = move.next;
	return move.actions;
}

/*
 * Takes the actions of a move. This calls the consumer, so the caller has dropped
 * the mutex. The caller's link holds a reference to the session.
 */
void rtrs_srv_sess_act(struct rtrs_srv_sess *sess, unsigned int actions)
{
	lockdep_assert_not_held(&rtrs_srv_mutex);
	if (!actions)
		return;
	if (actions & RTRS_SRV_SESS_DO_SUPERSEDE)
		sess->ctx->ops.superseded(sess->priv);
	if (actions & RTRS_SRV_SESS_DO_DISCONNECT)
		sess->ctx->ops.link_ev(sess, RTRS_SRV_LINK_EV_DISCONNECTED, sess->priv);
	if (actions & RTRS_SRV_SESS_DO_UNPUBLISH) {
		kobject_put(sess->paths_dir);
		device_del(&sess->dev);
	}

	mutex_lock(&rtrs_srv_mutex);
	if (actions & RTRS_SRV_SESS_DO_SUPERSEDE) {
		sess->nameless = true;
		rtrs_srv_identity_retire(&sess->account);
	}
	if (actions & RTRS_SRV_SESS_DO_RELEASE) {
		list_del(&sess->entry);
		rtrs_srv_nr_sessions--;
		rtrs_srv_identity_retire(&sess->account);
		rtrs_srv_sess_put(sess);
	}
	if (actions & RTRS_SRV_SESS_DO_WAKE)
		rtrs_srv_wake_admitting();
	mutex_unlock(&rtrs_srv_mutex);
}

static void rtrs_srv_sess_handle(struct rtrs_srv_sess *sess, enum rtrs_srv_sess_event event)
{
	unsigned int actions;

	mutex_lock(&rtrs_srv_mutex);
	actions = rtrs_srv_sess_step(sess, event);
	mutex_unlock(&rtrs_srv_mutex);
	rtrs_srv_sess_act(sess, actions);
}

static void rtrs_srv_sess_free(struct device *dev)
{
	struct rtrs_srv_sess *sess = to_srv_sess(dev);

	rtrs_srv_identity_leave(&sess->account);
	kvfree(sess->slots);
	kfree(sess);
}

/* Before it drops the mutex, the caller must add a link, whose end closes the session. */
struct rtrs_srv_sess *rtrs_srv_sess_create(struct rtrs_srv_ctx *ctx, const uuid_t *uuid,
					   u32 features, const char *name, const char *identity)
{
	struct rtrs_srv_sess *sess;

	lockdep_assert_held(&rtrs_srv_mutex);
	sess = kzalloc_obj(*sess, GFP_KERNEL | __GFP_NOWARN);
	if (!sess)
		return NULL;
	sess->slots = kvzalloc_objs(*sess->slots, rtrs_srv_params.sess_queue_depth);
	if (!sess->slots || rtrs_srv_identity_join(&sess->account, identity)) {
		kvfree(sess->slots);
		kfree(sess);
		return NULL;
	}
	sess->ctx = ctx;
	sess->id = get_random_u64() ?: 1;
	sess->uuid = *uuid;
	sess->features = features;
	strscpy(sess->name, name, sizeof(sess->name));
	strscpy(sess->identity, identity, sizeof(sess->identity));
	sess->state = RTRS_SRV_SESS_NEW;
	/* Ids start at random, so that a fence meant for an earlier session hits no link. */
	sess->last_link_id = get_random_u32();
	spin_lock_init(&sess->lock);
	INIT_LIST_HEAD(&sess->links);
	rtrs_srv_loans_init(&sess->loans);
	sess->dev.class = ctx->sysfs->class;
	sess->dev.release = rtrs_srv_sess_free;
	device_initialize(&sess->dev);

	list_add(&sess->entry, &rtrs_srv_sessions);
	rtrs_srv_nr_sessions++;
	return sess;
}

/* Creates the directory of a new session. */
int rtrs_srv_sess_publish(struct rtrs_srv_sess *sess)
{
	int err;

	err = rtrs_sess_dev_add(&sess->dev, sess->name, &sess->paths_dir);
	if (err)
		return err;
	rtrs_srv_sess_handle(sess, RTRS_SRV_SESS_EV_PUBLISHED);
	return 0;
}

/* Asks the consumer to accept a session that has its directory. */
int rtrs_srv_sess_open(struct rtrs_srv_sess *sess)
{
	int err;

	err = sess->ctx->ops.link_ev(sess, RTRS_SRV_LINK_EV_CONNECTED, NULL);
	if (err)
		return err < 0 ? err : -ECONNRESET;
	rtrs_srv_sess_handle(sess, RTRS_SRV_SESS_EV_ACCEPTED);
	return 0;
}

/* Returns false if a further link has to wait for the session to open, or to go away. */
bool rtrs_srv_sess_admits(struct rtrs_srv_sess *sess)
{
	return rtrs_srv_sess_step(sess, RTRS_SRV_SESS_EV_JOIN) & RTRS_SRV_SESS_DO_ADMIT;
}

/* The link gets a reference to the session, which it puts when it has freed its buffers. */
void rtrs_srv_sess_add_link(struct rtrs_srv_sess *sess, struct rtrs_srv_link *link)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	/* FENCE carries the id in its immediate. */
	do
		link->id = ++sess->last_link_id & RTRS_IMM_PAYLOAD_MASK;
	while (!link->id || rtrs_srv_sess_find_link(sess, link->id));

	get_device(&sess->dev);
	link->sess = sess;
	link->account = &sess->account;
	link->loans = &sess->loans;
	spin_lock(&sess->lock);
	list_add_tail(&link->sibling, &sess->links);
	spin_unlock(&sess->lock);
}

/* Has the link @id end. Returns false if it has drained already. Called by pollers. */
bool rtrs_srv_sess_drop_link(struct rtrs_srv_sess *sess, u32 id, const char *why)
{
	struct rtrs_srv_link *link;

	spin_lock(&sess->lock);
	link = rtrs_srv_sess_find_link(sess, id);
	if (link)
		rtrs_srv_link_fail(link, -ECONNABORTED, why);
	spin_unlock(&sess->lock);
	return link;
}

static struct rtrs_srv_link *rtrs_srv_sess_link_of(struct rtrs_srv_sess *sess,
						   const struct rtrs_srv_con *wanted)
{
	struct rtrs_srv_link *link;
	struct rtrs_srv_con *con;

	lockdep_assert_held(&sess->lock);
	rtrs_srv_sess_for_each_link(link, sess)
		list_for_each_entry_rcu(con, &link->cons.list, entry)
			if (con == wanted)
				return link;
	return NULL;
}

/*
 * A request on @con has found its slot taken by @user. A client without fences shows
 * in this way that it has given up the link of @user, which is dropped. Returns 0 if
 * @user is cut, -ENOENT if it has gone, or -EBUSY if it is a sound sibling of @con.
 */
int rtrs_srv_sess_cut_user(struct rtrs_srv_sess *sess, const struct rtrs_srv_con *user,
			   const struct rtrs_srv_con *con)
{
	struct rtrs_srv_link *link;
	int err = 0;

	rcu_read_lock();
	spin_lock(&sess->lock);
	link = rtrs_srv_sess_link_of(sess, user);
	if (!link)
		err = -ENOENT;
	else if (rtrs_srv_con_is_ending(user))
		err = 0;
	else if (link == con->link)
		err = -EBUSY;
	else if (!rtrs_srv_con_is_ending(con))
		rtrs_srv_link_fail(link, -ECONNABORTED, "its request was repeated on another path");
	spin_unlock(&sess->lock);
	rcu_read_unlock();
	return err;
}

/* Has all links try their parked requests again. */
void rtrs_srv_sess_unpark(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_link *link;

	mutex_lock(&rtrs_srv_mutex);
	rtrs_srv_sess_for_each_link(link, sess)
		if (link->cons.complete)
			rtrs_srv_link_unpark(link);
	mutex_unlock(&rtrs_srv_mutex);
}

/* The session gives its name to a new client. Returns the actions for rtrs_srv_sess_act(). */
unsigned int rtrs_srv_sess_supersede(struct rtrs_srv_sess *sess)
{
	return rtrs_srv_sess_step(sess, RTRS_SRV_SESS_EV_SUPERSEDE);
}

/*
 * Forgets a link that has drained, and tells the session's other links. None of
 * its requests is running and none ever will, which is what the answer to a
 * fence promises without the cut (guarantee 3). Returns the actions for
 * rtrs_srv_sess_act().
 */
unsigned int rtrs_srv_sess_remove_link(struct rtrs_srv_sess *sess, struct rtrs_srv_link *link)
{
	struct rtrs_srv_link *other;

	lockdep_assert_held(&rtrs_srv_mutex);
	spin_lock(&sess->lock);
	list_del(&link->sibling);
	spin_unlock(&sess->lock);
	rtrs_srv_sess_for_each_link(other, sess)
		rtrs_srv_link_sibling_drained(other, link->id);
	rtrs_srv_wake_admitting();

	return list_empty(&sess->links) ? rtrs_srv_sess_step(sess, RTRS_SRV_SESS_EV_EMPTY) : 0;
}

/* Records why a link has ended, for the file last_error. */
void rtrs_srv_sess_set_error(struct rtrs_srv_sess *sess, const char *path, const char *reason)
{
	spin_lock(&sess->lock);
	scnprintf(sess->last_error, sizeof(sess->last_error), "%s: %s", path, reason);
	sess->last_error_time = ktime_get_real_seconds();
	spin_unlock(&sess->lock);
}

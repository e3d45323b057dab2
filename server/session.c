// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sessions: which path may join which, who gets a name, and what a path's end
 * means for its siblings. A session lives from the admission of its first path
 * until its last one has drained.
 */
#include <linux/export.h>
#include <linux/random.h>

#include "rtrs-srv-pri.h"

/* Both under rtrs_srv_mutex. Names are unique among all servers, as in sysfs. */
static LIST_HEAD(rtrs_srv_sessions);
static unsigned int rtrs_srv_nr_sessions;

struct rtrs_srv_sess *rtrs_srv_find_sess(struct rtrs_srv_ctx *ctx, const uuid_t *uuid)
{
	struct rtrs_srv_sess *sess;

	lockdep_assert_held(&rtrs_srv_mutex);
	list_for_each_entry(sess, &rtrs_srv_sessions, entry)
		if (sess->ctx == ctx && uuid_equal(&sess->uuid, uuid))
			return sess;
	return NULL;
}

static struct rtrs_srv_sess *rtrs_srv_find_name(const char *name)
{
	struct rtrs_srv_sess *sess;

	list_for_each_entry(sess, &rtrs_srv_sessions, entry)
		if (!strcmp(sess->name, name))
			return sess;
	return NULL;
}

/* Needs rtrs_srv_mutex or the session's lock. */
static struct rtrs_srv_path *rtrs_srv_find_id(struct rtrs_srv_sess *sess, u32 id)
{
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &sess->paths, sibling)
		if (path->id == id)
			return path;
	return NULL;
}

/* Names the limit that forbids another path of @sess, or for NULL a new session. */
const char *rtrs_srv_limit_reached(struct rtrs_srv_sess *sess)
{
	struct list_head *pos;
	unsigned int nr = 0;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (sess)
		list_for_each(pos, &sess->paths)
			nr++;
	else if (rtrs_srv_nr_sessions >= READ_ONCE(rtrs_srv_params.max_sessions))
		return "max_sessions is reached";
	return nr >= READ_ONCE(rtrs_srv_params.max_paths) ? "max_paths is reached" : NULL;
}

/* Paths that wait for a session or a sibling have reason to try again. */
static void rtrs_srv_wake_applicants(void)
{
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &rtrs_srv_paths, entry)
		if (!path->sess && READ_ONCE(path->state) == RTRS_SRV_ADMITTING)
			rtrs_srv_post(path, RTRS_SRV_EV_TICK);
}

/*
 * A protocol 2.0 client cannot fence. After an outage it repeats requests in
 * any slot, so it is let in only when no lost path has any left (guarantee 4).
 */
static int rtrs_srv_await_siblings(struct rtrs_srv_path *path, struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_path *other;
	int err = 0;

	list_for_each_entry(other, &sess->paths, sibling)
		if (rtrs_srv_is_ending(other) ||
		    (other->complete && rtrs_srv_inflight(other) &&
		     !rtrs_srv_probe(other, path->state_since)))
			err = -EAGAIN;
	return err;
}

static int rtrs_srv_evict_siblings(struct rtrs_srv_path *path, struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_path *other;

	list_for_each_entry(other, &sess->paths, sibling)
		if (uuid_equal(&other->uuid, &path->uuid) &&
		    !rtrs_recon_cnt_after(path->recon_cnt, other->recon_cnt))
			return rtrs_srv_refuse(path, -ECONNRESET, "a newer attempt is here");

	list_for_each_entry(other, &sess->paths, sibling)
		if (uuid_equal(&other->uuid, &path->uuid) ||
		    !strcmp(other->base.name, path->base.name))
			rtrs_srv_fail(other, -ECONNRESET, "replaced by a new connection");
	return 0;
}

/* Like the next: 0, -EAGAIN to be asked again, or the error it has refused with. */
static int rtrs_srv_may_join(struct rtrs_srv_path *path, struct rtrs_srv_sess *sess)
{
	if (strcmp(sess->identity, path->hello.identity))
		return rtrs_srv_refuse(path, -EKEYREJECTED, "the session is another identity's");
	if (sess->features != path->terms.features)
		return rtrs_srv_refuse(path, -ECONNRESET, "the session speaks another protocol");
	if (!sess->open)
		return -EAGAIN;
	if (rtrs_srv_is_ext(path))
		return rtrs_srv_evict_siblings(path, sess);
	return rtrs_srv_await_siblings(path, sess);
}

static int rtrs_srv_may_create(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *holder = rtrs_srv_find_name(path->hello.name);
	struct rtrs_srv_path *other;

	if (!path->may_create)
		return rtrs_srv_refuse(path, -ENXIO, "the session has ended");
	if (!holder)
		return 0;
	if (holder->identity[0] && strcmp(holder->identity, path->hello.identity))
		return rtrs_srv_refuse(path, -EADDRINUSE, "the name is another identity's");

	list_for_each_entry(other, &holder->paths, sibling)
		if (rtrs_srv_probe(other, path->state_since))
			return rtrs_srv_refuse(path, -EADDRINUSE, "the name is in use");
	return -EAGAIN;
}

static struct rtrs_srv_sess *rtrs_srv_sess_create(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *sess = kzalloc_obj(*sess, GFP_KERNEL | __GFP_NOWARN);

	if (!sess)
		return NULL;
	sess->slots = kvzalloc_objs(*sess->slots, path->terms.queue_depth);
	if (!sess->slots) {
		kfree(sess);
		return NULL;
	}
	sess->ctx = path->ctx;
	sess->id = get_random_u64() ?: 1;
	sess->uuid = path->sess_uuid;
	sess->features = path->terms.features;
	/* So that a fence meant for an earlier session hits nothing in this one. */
	sess->last_path_id = get_random_u32();
	strscpy(sess->name, path->hello.name, sizeof(sess->name));
	strscpy(sess->identity, path->hello.identity, sizeof(sess->identity));
	spin_lock_init(&sess->lock);
	INIT_LIST_HEAD(&sess->paths);
	rtrs_srv_sess_dev_init(sess);

	list_add(&sess->entry, &rtrs_srv_sessions);
	rtrs_srv_nr_sessions++;
	return sess;
}

static void rtrs_srv_attach(struct rtrs_srv_path *path, struct rtrs_srv_sess *sess)
{
	do
		path->id = ++sess->last_path_id & RTRS_IMM_PAYLOAD_MASK;
	while (!path->id || rtrs_srv_find_id(sess, path->id));

	get_device(&sess->dev);
	path->sess = sess;
	spin_lock(&sess->lock);
	list_add_tail(&path->sibling, &sess->paths);
	spin_unlock(&sess->lock);
}

/* Attaches @path to its session, which is not yet open if it is new. */
static int rtrs_srv_enter(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *sess = rtrs_srv_find_sess(path->ctx, &path->sess_uuid);
	const char *limit;
	int err;

	/* An evicted path must not evict in its turn. */
	if (rtrs_srv_is_ending(path))
		return -ECONNRESET;
	err = sess ? rtrs_srv_may_join(path, sess) : rtrs_srv_may_create(path);
	if (err)
		return err;
	limit = rtrs_srv_limit_reached(sess);
	if (limit)
		return rtrs_srv_refuse(path, -EUSERS, limit);

	sess = sess ?: rtrs_srv_sess_create(path);
	if (!sess)
		return rtrs_srv_refuse(path, -ENOMEM, "out of memory");
	rtrs_srv_attach(path, sess);
	return 0;
}

/* If this fails the session stays shut, and ends with @path. */
static int rtrs_srv_sess_open(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *sess = path->sess;
	int err;

	err = rtrs_sess_dev_add(&sess->dev, sess->name, &sess->paths_dir);
	if (err)
		return rtrs_srv_refuse(path, err, "cannot create the session's directory");
	err = sess->ctx->ops.link_ev(sess, RTRS_SRV_LINK_EV_CONNECTED, NULL);
	if (err)
		return rtrs_srv_refuse(path, err < 0 ? err : -ECONNRESET,
				       "turned down by the server's consumer");

	mutex_lock(&rtrs_srv_mutex);
	sess->open = true;
	rtrs_srv_wake_applicants();
	mutex_unlock(&rtrs_srv_mutex);
	return 0;
}

/* Admits @path, refuses it, or leaves it to try again at its next tick. */
void rtrs_srv_admit(struct rtrs_srv_path *path)
{
	bool is_new;
	int err;

	if (path->sess || rtrs_srv_expire(path))
		return;
	mutex_lock(&rtrs_srv_mutex);
	err = rtrs_srv_enter(path);
	is_new = !err && !path->sess->open;
	mutex_unlock(&rtrs_srv_mutex);

	if (is_new)
		err = rtrs_srv_sess_open(path);
	if (!err)
		rtrs_srv_post(path, rtrs_srv_is_ext(path) ? RTRS_SRV_EV_ADMITTED :
							    RTRS_SRV_EV_COMPLETE);
}

/* The name stays taken until the consumer and sysfs have let go of it. */
static void rtrs_srv_sess_end(struct rtrs_srv_sess *sess, bool was_open)
{
	if (was_open)
		sess->ctx->ops.link_ev(sess, RTRS_SRV_LINK_EV_DISCONNECTED, sess->priv);
	if (sess->paths_dir) {
		kobject_put(sess->paths_dir);
		device_del(&sess->dev);
	}

	mutex_lock(&rtrs_srv_mutex);
	list_del(&sess->entry);
	rtrs_srv_nr_sessions--;
	rtrs_srv_wake_applicants();
	mutex_unlock(&rtrs_srv_mutex);
	put_device(&sess->dev);
}

/* Tells @path that its sibling @id has drained. */
static void rtrs_srv_tell_drained(struct rtrs_srv_path *path, u32 id)
{
	struct rtrs_srv_con *con;

	if (!path->complete || rtrs_srv_is_ending(path))
		return;
	if (rtrs_srv_is_ext(path) && READ_ONCE(path->state) == RTRS_SRV_CONNECTED)
		rtrs_con_send_imm(&path->service->base, rtrs_imm(RTRS_IMM_FENCED, id));
	list_for_each_entry(con, &path->cons, entry) {
		atomic_set_release(&con->unpark, 1);
		rtrs_srv_kick(con);
	}
}

static void rtrs_srv_detach(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *sess = path->sess;
	struct rtrs_srv_path *other;
	u32 slot;

	/* The slots of requests that never reached the consumer. */
	for (slot = 0; slot < path->terms.queue_depth; slot++)
		if (READ_ONCE(sess->slots[slot]) == path->id)
			WRITE_ONCE(sess->slots[slot], 0);

	rtrs_srv_unpublish(path);
	spin_lock(&sess->lock);
	list_del(&path->sibling);
	spin_unlock(&sess->lock);
	list_for_each_entry(other, &sess->paths, sibling)
		rtrs_srv_tell_drained(other, path->id);
	rtrs_srv_wake_applicants();
}

/*
 * Makes a drained path unknown. None of its requests is running, and none ever
 * will (guarantee 3), which is what the answer to a fence promises.
 */
void rtrs_srv_leave(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *sess = path->sess;
	bool last = false, was_open = false;

	mutex_lock(&rtrs_srv_mutex);
	list_del(&path->entry);
	if (sess) {
		rtrs_srv_detach(path);
		last = list_empty(&sess->paths);
		was_open = sess->open;
		if (last)
			sess->open = false;
	}
	mutex_unlock(&rtrs_srv_mutex);

	if (last)
		rtrs_srv_sess_end(sess, was_open);
}

/* Drops the path @path_id of @sess. Returns false if it has drained already. */
bool rtrs_srv_cut(struct rtrs_srv_sess *sess, u32 path_id, const char *why)
{
	struct rtrs_srv_path *path;

	spin_lock(&sess->lock);
	path = rtrs_srv_find_id(sess, path_id);
	if (path)
		rtrs_srv_fail(path, -ECONNABORTED, why);
	spin_unlock(&sess->lock);
	return path;
}

/**
 * rtrs_srv_set_sess_priv() - set what the callbacks get for a session
 * @sess: the session
 * @priv: their @priv argument from now on
 *
 * Context: Any; normally the CONNECTED event.
 */
void rtrs_srv_set_sess_priv(struct rtrs_srv_sess *sess, void *priv)
{
	WRITE_ONCE(sess->priv, priv);
}
EXPORT_SYMBOL(rtrs_srv_set_sess_priv);

/**
 * rtrs_srv_get_path_name() - get a session's name
 * @sess: the session
 * @pathname: where to put it; it is terminated, and cut short if need be
 * @len: the size of @pathname
 *
 * Context: Process context.
 * Return: 0, or -ENOTCONN if the session has no path left.
 */
int rtrs_srv_get_path_name(struct rtrs_srv_sess *sess, char *pathname, size_t len)
{
	if (list_empty(&sess->paths))
		return -ENOTCONN;
	strscpy(pathname, sess->name, len);
	return 0;
}
EXPORT_SYMBOL(rtrs_srv_get_path_name);

/**
 * rtrs_srv_get_queue_depth() - get the number of a session's slots
 * @sess: the session
 *
 * Context: Any.
 * Return: the most requests that the consumer can have from it at a time.
 */
int rtrs_srv_get_queue_depth(struct rtrs_srv_sess *sess)
{
	return rtrs_srv_params.sess_queue_depth;
}
EXPORT_SYMBOL(rtrs_srv_get_queue_depth);

/**
 * rtrs_srv_get_identity() - get the identity that a session's client has proved
 * @sess: the session
 *
 * Context: Any.
 * Return: a string that lasts as long as the session, or NULL if the client has
 * not authenticated.
 */
const char *rtrs_srv_get_identity(struct rtrs_srv_sess *sess)
{
	return sess->identity[0] ? sess->identity : NULL;
}
EXPORT_SYMBOL(rtrs_srv_get_identity);

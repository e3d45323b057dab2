// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sessions. The first disk that names a session connects it, later ones join it,
 * and it closes with the last. A session follows the transport's events through
 * the table in session-state.c, and tells its disks through its operations.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "io.h"
#include "map-options.h"
#include "session.h"

#define RNBD_CLT_RECONNECT_DELAY_SEC	1
/* The interval of the checks of a disk that has two writers */
#define RNBD_CLT_QUICK_CHECK		(HZ / 4)

/* A session is listed from before it connects until after it has closed. */
static DEFINE_MUTEX(rnbd_clt_sessions_mutex);
static LIST_HEAD(rnbd_clt_sessions);
/* These count, and signal, each time that a session becomes usable or leaves the list. */
static unsigned int rnbd_clt_sessions_changes;
static DECLARE_WAIT_QUEUE_HEAD(rnbd_clt_sessions_wait);

static unsigned int check_interval = 5;

/* Events */

/* Moves the session to its next state, and returns the actions that the caller must take. */
static unsigned int rnbd_clt_sess_move(struct rnbd_clt_sess *sess, enum rnbd_clt_sess_event event)
{
	struct rnbd_clt_sess_move move;

	lockdep_assert_held(&sess->mutex);
	move = rnbd_clt_sess_decide(sess->state, event);
	if (move.next != RNBD_CLT_SESS_IGNORE)
		WRITE_ONCE(sess->state, move.next);
	return move.actions;
}

/* Sets *@features to the server's, and exchanges SESS_INFO first unless this epoch has. */
int rnbd_clt_sess_negotiate(struct rnbd_clt_sess *sess, const struct rnbd_clt_scope *scope,
			    u32 *features)
{
	bool known;
	int err;

	rnbd_clt_sess_lock(sess);
	known = sess->state == RNBD_CLT_SESS_READY;
	*features = sess->features;
	rnbd_clt_sess_unlock(sess);
	if (known)
		return 0;

	err = rnbd_clt_admin_sess_info(scope, features);
	if (err)
		return err;
	rnbd_clt_transport_update_limits(&sess->transport);

	rnbd_clt_sess_lock(sess);
	if (rnbd_clt_sess_in_epoch(sess, scope)) {
		WRITE_ONCE(sess->features, *features);
		rnbd_clt_sess_move(sess, RNBD_CLT_SESS_EV_NEGOTIATED);
	}
	rnbd_clt_sess_unlock(sess);
	return 0;
}

static void rnbd_clt_sess_disconnected(struct rnbd_clt_sess *sess)
{
	unsigned int actions, closed;

	rnbd_clt_sess_lock(sess);
	actions = rnbd_clt_sess_move(sess, RNBD_CLT_SESS_EV_DISCONNECTED);
	if (!(actions & RNBD_CLT_SESS_DO_END_EPOCH)) {
		rnbd_clt_sess_unlock(sess);
		return;
	}
	WRITE_ONCE(sess->transport.epoch, sess->transport.epoch + 1);
	closed = sess->ops->close_disks(sess);
	rnbd_clt_sess_unlock(sess);
	if (closed)
		pr_warn("session %s: no path is up; closed %u disk(s)\n", sess->name, closed);

	/*
	 * To the next server an old device id may mean another disk. Senders check
	 * their id and send it in one RCU read section, and the transport refuses
	 * requests until this function returns. So wait for those sections here.
	 */
	synchronize_rcu();
}

static void rnbd_clt_sess_reconnected(struct rnbd_clt_sess *sess)
{
	const struct rnbd_clt_scope scope = rnbd_clt_admin_scope(&sess->admin);
	unsigned int actions;
	bool has_disks;
	u32 features;

	rnbd_clt_sess_lock(sess);
	actions = rnbd_clt_sess_move(sess, RNBD_CLT_SESS_EV_RECONNECTED);
	has_disks = !list_empty(&sess->disks);
	rnbd_clt_sess_unlock(sess);
	if (!(actions & RNBD_CLT_SESS_DO_REOPEN) || !has_disks)
		return;

	/* One exchange serves all disks. If it fails, each reopen tries it again. */
	rnbd_clt_sess_negotiate(sess, &scope, &features);
	rnbd_clt_sess_lock(sess);
	sess->ops->reopen_disks(sess);
	rnbd_clt_sess_unlock(sess);
	if (rnbd_clt_sess_has_feature(sess, RNBD_FEAT_CLAIMS))
		rnbd_clt_admin_retry_releases(&sess->admin);
}

static void rnbd_clt_sess_link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
	if (ev == RTRS_CLT_LINK_EV_DISCONNECTED)
		rnbd_clt_sess_disconnected(priv);
	else
		rnbd_clt_sess_reconnected(priv);
}

static bool rnbd_clt_sess_wants_device(struct rnbd_clt_admin *admin, const char *name,
				       const u8 *token)
{
	struct rnbd_clt_sess *sess = container_of(admin, struct rnbd_clt_sess, admin);
	bool wanted;

	rnbd_clt_sess_lock(sess);
	wanted = sess->ops->wants_device(sess, name, token);
	rnbd_clt_sess_unlock(sess);
	return wanted;
}

/* Notes that the server may still be running writes of a disk that is being unmapped. */
void rnbd_clt_sess_leave_doubt(struct rnbd_clt_sess *sess)
{
	rnbd_clt_sess_lock(sess);
	sess->left_in_doubt = true;
	rnbd_clt_sess_unlock(sess);
}

/* May the server still be running writes of a disk that has been unmapped? */
bool rnbd_clt_sess_has_doubt(struct rnbd_clt_sess *sess)
{
	bool in_doubt;

	rnbd_clt_sess_lock(sess);
	if (rtrs_clt_settled(sess->transport.rtrs))
		sess->left_in_doubt = false;
	in_doubt = sess->left_in_doubt;
	rnbd_clt_sess_unlock(sess);
	return in_doubt;
}

/* The timer of the periodic check */

static void rnbd_clt_sess_schedule_check(struct rnbd_clt_sess *sess)
{
	unsigned long seconds = READ_ONCE(check_interval);

	WRITE_ONCE(sess->next_check, jiffies + seconds * HZ);
	if (seconds)
		mod_delayed_work(system_dfl_wq, &sess->check_work, RNBD_CLT_QUICK_CHECK);
}

/* A disk has been opened that may have two writers. */
void rnbd_clt_sess_check_soon(struct rnbd_clt_sess *sess)
{
	mod_delayed_work(system_dfl_wq, &sess->check_work, RNBD_CLT_QUICK_CHECK);
}

static void rnbd_clt_sess_check_work(struct work_struct *work)
{
	struct rnbd_clt_sess *sess = container_of(work, struct rnbd_clt_sess, check_work.work);
	bool quick = time_before(jiffies, READ_ONCE(sess->next_check));
	long delay = RNBD_CLT_QUICK_CHECK;
	bool again_soon;

	if (!READ_ONCE(check_interval))
		return;
	again_soon = sess->ops->check(sess, quick);
	if (!quick)
		WRITE_ONCE(sess->next_check, jiffies + READ_ONCE(check_interval) * HZ);
	if (!again_soon)
		delay = max_t(long, READ_ONCE(sess->next_check) - jiffies, 1);
	/* This leaves the timer alone if someone has asked for a check meanwhile. */
	queue_delayed_work(system_dfl_wq, &sess->check_work, delay);
}

static int rnbd_clt_set_check_interval(const char *text, const struct kernel_param *kp)
{
	int err = param_set_uint_minmax(text, kp, 0, RNBD_SECONDS_MAX);

	if (!err)
		rnbd_clt_sess_for_each(rnbd_clt_sess_schedule_check);
	return err;
}

module_param_call(check_interval, rnbd_clt_set_check_interval, param_get_uint, &check_interval,
		  0644);
MODULE_PARM_DESC(check_interval, "Seconds between a session's checks; 0 for none (default: 5)");

/* The list of sessions */

static bool rnbd_clt_sess_usable(struct rnbd_clt_sess *sess)
{
	lockdep_assert_held(&rnbd_clt_sessions_mutex);
	return rnbd_clt_sess_state_usable(READ_ONCE(sess->state));
}

/* Calls @fn for each usable session, which stays so until @fn returns. */
void rnbd_clt_sess_for_each(void (*fn)(struct rnbd_clt_sess *sess))
{
	struct rnbd_clt_sess *sess;

	mutex_lock(&rnbd_clt_sessions_mutex);
	list_for_each_entry(sess, &rnbd_clt_sessions, node)
		if (rnbd_clt_sess_usable(sess))
			fn(sess);
	mutex_unlock(&rnbd_clt_sessions_mutex);
}

static void rnbd_clt_sessions_changed(void)
{
	lockdep_assert_held(&rnbd_clt_sessions_mutex);
	WRITE_ONCE(rnbd_clt_sessions_changes, rnbd_clt_sessions_changes + 1);
	wake_up_all(&rnbd_clt_sessions_wait);
}

static struct rnbd_clt_sess *rnbd_clt_sess_find(const char *name)
{
	struct rnbd_clt_sess *sess;

	lockdep_assert_held(&rnbd_clt_sessions_mutex);
	list_for_each_entry(sess, &rnbd_clt_sessions, node)
		if (!strcmp(sess->name, name))
			return sess;
	return NULL;
}

/*
 * Returns the usable session of that name, NULL if there is none, or -EINTR. It
 * drops the list's mutex to wait for a session that is opening or closing, both
 * of which have a time limit.
 */
static struct rnbd_clt_sess *rnbd_clt_sess_await(const char *name)
{
	struct rnbd_clt_sess *sess;
	unsigned int seen;
	int err;

	while ((sess = rnbd_clt_sess_find(name)) && !rnbd_clt_sess_usable(sess)) {
		seen = rnbd_clt_sessions_changes;
		mutex_unlock(&rnbd_clt_sessions_mutex);
		err = wait_event_killable(rnbd_clt_sessions_wait,
					  READ_ONCE(rnbd_clt_sessions_changes) != seen);
		mutex_lock(&rnbd_clt_sessions_mutex);
		if (err)
			return ERR_PTR(-EINTR);
	}
	return sess;
}

/* Opening and closing */

static struct rnbd_clt_sess *rnbd_clt_sess_alloc(const struct rnbd_map_options *opts,
						 const struct rnbd_clt_sess_ops *ops,
						 const char **why)
{
	struct rnbd_clt_sess *sess;

	lockdep_assert_held(&rnbd_clt_sessions_mutex);
	if (!opts->nr_paths) {
		*why = "a new session needs a path";
		return ERR_PTR(-ENXIO);
	}
	sess = kzalloc_obj(*sess);
	if (!sess)
		return ERR_PTR(-ENOMEM);

	strscpy(sess->name, opts->sessname, sizeof(sess->name));
	strscpy(sess->identity, opts->identity ?: "", sizeof(sess->identity));
	sess->nr_poll_queues = opts->nr_poll_queues;
	sess->ops = ops;
	sess->state = RNBD_CLT_SESS_OPENING;
	sess->users = 1;
	mutex_init(&sess->mutex);
	INIT_LIST_HEAD(&sess->disks);
	INIT_DELAYED_WORK(&sess->check_work, rnbd_clt_sess_check_work);
	rnbd_clt_admin_init(&sess->admin, &sess->transport, rnbd_clt_sess_wants_device);
	list_add_tail(&sess->node, &rnbd_clt_sessions);
	return sess;
}

static void rnbd_clt_sess_free(struct rnbd_clt_sess *sess)
{
	mutex_lock(&rnbd_clt_sessions_mutex);
	list_del(&sess->node);
	rnbd_clt_sessions_changed();
	mutex_unlock(&rnbd_clt_sessions_mutex);
	kfree(sess);
}

static int rnbd_clt_sess_open(struct rnbd_clt_sess *sess, const struct rnbd_map_options *opts,
			      const struct rtrs_addr *paths)
{
	const struct rtrs_clt_ops ops = { .priv = sess, .link_ev = rnbd_clt_sess_link_ev };
	const struct rtrs_clt_config cfg = {
		.name = sess->name,
		.paths = paths,
		.path_cnt = opts->nr_paths,
		.port = opts->dest_port,
		.reconnect_delay_sec = RNBD_CLT_RECONNECT_DELAY_SEC,
		.max_reconnect_attempts = -1,
		.nr_poll_queues = opts->nr_poll_queues,
		.nr_io_cons = opts->nr_io_cons,
		.identity = opts->identity,
		.allow_partial = opts->allow_partial,
		.tos = opts->tos,
		.has_flows = true,
		.batch_fn = rnbd_clt_ios_done,
	};
	struct rtrs_clt_sess *rtrs = rtrs_clt_open_config(&ops, &cfg);

	if (IS_ERR(rtrs))
		return PTR_ERR(rtrs);

	mutex_lock(&rnbd_clt_sessions_mutex);
	rnbd_clt_sess_lock(sess);
	sess->transport.rtrs = rtrs;
	rnbd_clt_sess_move(sess, RNBD_CLT_SESS_EV_OPENED);
	rnbd_clt_sess_unlock(sess);
	rnbd_clt_sess_schedule_check(sess);
	rnbd_clt_sessions_changed();
	mutex_unlock(&rnbd_clt_sessions_mutex);
	return 0;
}

static void rnbd_clt_sess_close(struct rnbd_clt_sess *sess)
{
	/* This comes first, because the check may be waiting for an answer. */
	rnbd_clt_admin_stop(&sess->admin);
	cancel_delayed_work_sync(&sess->check_work);
	rtrs_clt_close(sess->transport.rtrs);
}

static struct rnbd_clt_sess *rnbd_clt_sess_join(struct rnbd_clt_sess *sess,
						const struct rnbd_map_options *opts,
						const char **why)
{
	lockdep_assert_held(&rnbd_clt_sessions_mutex);
	if (sess->nr_poll_queues || opts->nr_poll_queues) {
		*why = "a disk with poll queues needs a session of its own";
		return ERR_PTR(-EINVAL);
	}
	if (opts->identity && strcmp(opts->identity, sess->identity)) {
		*why = "the session exists, and does not have that identity";
		return ERR_PTR(-EINVAL);
	}
	sess->users++;
	return sess;
}

/*
 * Returns a reference to the session that @opts name, and connects it over @paths
 * if it does not exist. After a failure, *@why may say more than the errno.
 */
struct rnbd_clt_sess *rnbd_clt_sess_get(const struct rnbd_map_options *opts,
					const struct rtrs_addr *paths,
					const struct rnbd_clt_sess_ops *ops, const char **why)
{
	struct rnbd_clt_sess *sess;
	bool is_new;
	int err;

	mutex_lock(&rnbd_clt_sessions_mutex);
	sess = rnbd_clt_sess_await(opts->sessname);
	is_new = !sess;
	if (is_new)
		sess = rnbd_clt_sess_alloc(opts, ops, why);
	else if (!IS_ERR(sess))
		sess = rnbd_clt_sess_join(sess, opts, why);
	mutex_unlock(&rnbd_clt_sessions_mutex);
	if (IS_ERR(sess) || !is_new)
		return sess;

	err = rnbd_clt_sess_open(sess, opts, paths);
	if (err)
		goto free_sess;
	return sess;

free_sess:
	if (err == -EEXIST)
		*why = "a path is given twice, or another driver has a session of that name";
	else if (err == -EINVAL)
		*why = "the transport does not accept the identity or an address";
	rnbd_clt_sess_free(sess);
	return ERR_PTR(err);
}

/* Dropping the last reference closes the session, without waiting for the server. */
void rnbd_clt_sess_put(struct rnbd_clt_sess *sess)
{
	bool last;

	mutex_lock(&rnbd_clt_sessions_mutex);
	last = !--sess->users;
	if (last) {
		rnbd_clt_sess_lock(sess);
		rnbd_clt_sess_move(sess, RNBD_CLT_SESS_EV_UNUSED);
		rnbd_clt_sess_unlock(sess);
	}
	mutex_unlock(&rnbd_clt_sessions_mutex);
	if (!last)
		return;
	rnbd_clt_sess_close(sess);
	rnbd_clt_sess_free(sess);
}

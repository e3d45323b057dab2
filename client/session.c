// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session. It hears from its paths when links come and go, passes that on to its
 * other parts, and tells the consumer when it goes offline or online.
 *
 * A session goes offline with its last link. Links that come up later take requests
 * only when every earlier request has completed, the consumer has heard of the
 * outage, and none of those requests can run on the server. So no request crosses from
 * one session on the server to another, and none is overtaken by a later one. The
 * requests of flows are an exception: the consumer waits for those, flow by flow.
 */
#include <linux/sched/mm.h>

#include "core/path.h"
#include "link.h"
#include "session.h"
#include "sysfs.h"
#include "work.h"

/* This is held while a session's folder comes or goes, which keeps names unique. */
static DEFINE_MUTEX(rtrs_clt_names_lock);

/*
 * Makes the move that session-state.c has for @event, and returns it. Telling the
 * consumer is left to the caller, which has to drop the lock for that.
 */
static struct rtrs_clt_sess_move rtrs_clt_sess_move(struct rtrs_clt_sess *sess,
						    enum rtrs_clt_sess_event event)
{
	struct rtrs_clt_sess_move move = rtrs_clt_sess_decide(sess->state, event);

	lockdep_assert_held(&sess->lock);
	if (move.next == RTRS_CLT_SESS_IGNORE)
		return move;
	if (move.actions & RTRS_CLT_SESS_DO_SERVE)
		rtrs_clt_multipath_serve(&sess->multipath);
	if (move.actions & RTRS_CLT_SESS_DO_STOP_PATHS)
		rtrs_clt_paths_stop(&sess->paths);
	WRITE_ONCE(sess->state, move.next);
	return move;
}

/* Telling the consumer */

/* Takes the next step of an outage if it is due, and returns its actions. */
static unsigned int rtrs_clt_sess_advance_outage(struct rtrs_clt_sess *sess)
{
	unsigned int actions;

	lockdep_assert_held(&sess->lock);
	if (sess->nr_closing)
		return 0;
	actions = rtrs_clt_sess_move(sess, RTRS_CLT_SESS_EV_DRAINED).actions;
	if (!actions && rtrs_clt_multipath_has_links(&sess->multipath) &&
	    rtrs_clt_failovers_allow_return(&sess->failovers))
		actions = rtrs_clt_sess_move(sess, RTRS_CLT_SESS_EV_RECOVERED).actions;
	return actions;
}

/* This is not left to a path's worker, because the consumer may wait for requests here. */
static void rtrs_clt_sess_notify_work(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, notify_work);
	unsigned int noio = memalloc_noio_save();
	unsigned int actions;

	do {
		mutex_lock(&sess->lock);
		actions = rtrs_clt_sess_advance_outage(sess);
		mutex_unlock(&sess->lock);

		if (actions & RTRS_CLT_SESS_DO_TELL_DOWN)
			sess->ops.link_ev(sess->ops.priv, RTRS_CLT_LINK_EV_DISCONNECTED);
		if (actions & RTRS_CLT_SESS_DO_TELL_UP)
			sess->ops.link_ev(sess->ops.priv, RTRS_CLT_LINK_EV_RECONNECTED);
	} while (actions);
	memalloc_noio_restore(noio);
}

/* Failovers are reviewed after everything that can bring an outage a step further. */
static void rtrs_clt_sess_failovers_reviewed(struct rtrs_clt_failovers *failovers)
{
	struct rtrs_clt_sess *sess = container_of(failovers, struct rtrs_clt_sess, failovers);

	if (!rtrs_clt_sess_is_online(sess))
		queue_work(rtrs_clt_notify_wq, &sess->notify_work);
}

/* News from links and paths */

static struct rtrs_clt_sess *rtrs_clt_sess_of(const struct rtrs_clt_link *link)
{
	return container_of(rtrs_clt_path_of(link)->parent, struct rtrs_clt_sess, paths.parent);
}

static int rtrs_clt_sess_link_accepted(struct rtrs_clt_link *link)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(link);
	int result = -EAGAIN;

	mutex_lock(&sess->lock);
	rtrs_clt_failovers_on_accept(&sess->failovers, link);
	if (rtrs_clt_paths_note_accepted(link))
		result = rtrs_clt_permits_max_depth(&sess->permits);
	mutex_unlock(&sess->lock);
	return result;
}

static void rtrs_clt_sess_fenced(struct rtrs_clt_link *link, u32 fence_id)
{
	rtrs_clt_failovers_on_fenced(&rtrs_clt_sess_of(link)->failovers, fence_id);
}

static int rtrs_clt_sess_con_drained(struct rtrs_clt_con *con)
{
	return rtrs_clt_failover_begin_con(&rtrs_clt_sess_of(con->link)->failovers, con);
}

static void rtrs_clt_sess_con_cut(struct rtrs_clt_con *con)
{
	rtrs_clt_failovers_on_con_cut(&rtrs_clt_sess_of(con->link)->failovers, con);
}

static void rtrs_clt_sess_withdrawn(struct rtrs_clt_link *link)
{
	rtrs_clt_failovers_review_aborts(&rtrs_clt_sess_of(link)->failovers);
}

static const struct rtrs_clt_link_ops rtrs_clt_sess_link_ops = {
	.reserve_src = rtrs_clt_paths_reserve_src,
	.connecting = rtrs_clt_paths_note_connecting,
	.accepted = rtrs_clt_sess_link_accepted,
	.con_drained = rtrs_clt_sess_con_drained,
	.con_cut = rtrs_clt_sess_con_cut,
	.fenced = rtrs_clt_sess_fenced,
	.withdrawn = rtrs_clt_sess_withdrawn,
};

/*
 * Decides on the first link after an outage, which no other link can be compared
 * with. A link to the wrong machine would answer the fences, and get the requests.
 */
static bool rtrs_clt_sess_may_return_by(struct rtrs_clt_sess *sess, struct rtrs_clt_link *link)
{
	const struct rtrs_clt_multipath *mp = &sess->multipath;
	struct rtrs_clt_path *path = rtrs_clt_path_of(link);

	if (link->proto->identifies_server && link->sess_id == mp->sess_id)
		return true;
	if (!mp->server_id)
		return !path->member.stray;
	if (!link->terms.server_id)
		return path->was_connected;
	/* By reconnecting one of its paths, an operator accepts a server that was replaced. */
	return link->terms.server_id == mp->server_id ||
	       (path->was_connected && rtrs_clt_commands_outstanding(&path->events));
}

static int rtrs_clt_sess_check_server(struct rtrs_clt_sess *sess, struct rtrs_clt_link *link)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(link);

	lockdep_assert_held(&sess->lock);
	if (!rtrs_clt_multipath_same_server(&sess->multipath, link)) {
		path->member.stray = !path->was_connected;
		rtrs_clt_multipath_demand_answers(&sess->multipath);
		return rtrs_clt_link_fail_transient(link, -ESTALE,
						    "it leads to another server than the other paths");
	}
	if (!rtrs_clt_multipath_has_links(&sess->multipath) &&
	    !rtrs_clt_sess_may_return_by(sess, link))
		return rtrs_clt_link_fail(link, -ESTALE,
					  "it leads to another server than the session had", NULL);
	path->member.stray = false;
	return 0;
}

static int rtrs_clt_sess_take_link(struct rtrs_clt_sess *sess, struct rtrs_clt_link *link)
{
	int err;

	lockdep_assert_held(&sess->lock);
	if (rtrs_clt_sess_state_shut_down(sess->state))
		return rtrs_clt_link_fail(link, -ECANCELED, "closed on request", NULL);
	err = rtrs_clt_sess_check_server(sess, link);
	if (err)
		return err;
	err = rtrs_clt_permits_alloc(&sess->permits, link->depth, &sess->settings);
	if (err)
		return err;

	atomic_inc(&sess->nr_carrying);
	rtrs_clt_multipath_add(&sess->multipath, link, rtrs_clt_permits_max_depth(&sess->permits));
	rtrs_clt_sess_move(sess, RTRS_CLT_SESS_EV_LINK_UP);
	rtrs_clt_failovers_on_link_up(&sess->failovers, link);
	return 0;
}

static int rtrs_clt_sess_link_ready(struct rtrs_clt_link *link)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(link);
	int err = rtrs_clt_failover_reserve(link);

	if (err)
		return err;
	mutex_lock(&sess->lock);
	err = rtrs_clt_sess_take_link(sess, link);
	mutex_unlock(&sess->lock);
	if (err)
		rtrs_clt_failover_unreserve(link);
	return err;
}

static void rtrs_clt_sess_link_closing(struct rtrs_clt_link *link)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(link);

	lockdep_assert_held(&sess->lock);
	rtrs_clt_paths_note_closing(link);
	if (link->up) {
		rtrs_clt_multipath_remove(&sess->multipath, link);
		sess->nr_closing++;
		if (!rtrs_clt_multipath_has_links(&sess->multipath))
			rtrs_clt_sess_move(sess, RTRS_CLT_SESS_EV_LAST_LINK_DOWN);
	} else if (rtrs_clt_link_session_unknown(link)) {
		rtrs_clt_multipath_demand_answers(&sess->multipath);
	}
}

static void rtrs_clt_sess_link_released(struct rtrs_clt_link *link)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(link);

	mutex_lock(&sess->lock);
	rtrs_clt_failover_begin(&sess->failovers, link);
	mutex_unlock(&sess->lock);
}

static void rtrs_clt_sess_link_drained(struct rtrs_clt_link *link)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(link);

	mutex_lock(&sess->lock);
	sess->nr_closing--;
	rtrs_clt_sess_failovers_reviewed(&sess->failovers);
	mutex_unlock(&sess->lock);
	if (atomic_dec_and_test(&sess->nr_carrying))
		wake_up_all(&sess->wait);
}

static const struct rtrs_clt_path_ops rtrs_clt_sess_path_ops = {
	.link_ready = rtrs_clt_sess_link_ready,
	.link_closing = rtrs_clt_sess_link_closing,
	.link_released = rtrs_clt_sess_link_released,
	.link_drained = rtrs_clt_sess_link_drained,
};

/* Closing */

/* Stops the paths, and waits until every request has completed. That needs no peer. */
void rtrs_clt_sess_shut_down(struct rtrs_clt_sess *sess)
{
	mutex_lock(&sess->lock);
	rtrs_clt_sess_move(sess, RTRS_CLT_SESS_EV_SHUT_DOWN);
	mutex_unlock(&sess->lock);
	wait_event(sess->wait, !atomic_read_acquire(&sess->nr_carrying));
}

/* This is the part of closing that can wait for the network. It never calls the consumer. */
static void rtrs_clt_sess_close_work(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, close_work);

	rtrs_clt_paths_close(&sess->paths);

	mutex_lock(&rtrs_clt_names_lock);
	kobject_put(sess->paths.parent.dir);
	device_del(&sess->dev);
	mutex_unlock(&rtrs_clt_names_lock);

	/* Whoever submitted the last request or returned the last permit may still be running. */
	synchronize_rcu();
	rtrs_clt_multipath_stop(&sess->multipath);
	rtrs_clt_failovers_stop(&sess->failovers);
	cancel_work_sync(&sess->notify_work);
	complete(&sess->closed);
	put_device(&sess->dev);
}

void rtrs_clt_sess_close(struct rtrs_clt_sess *sess)
{
	/* First the session finishes with the consumer, which may be gone after the return. */
	rtrs_clt_sess_shut_down(sess);
	flush_work(&sess->notify_work);
	rtrs_clt_failovers_forget(&sess->failovers);
	rtrs_clt_permits_wait_for_all(&sess->permits);

	get_device(&sess->dev);
	queue_work(rtrs_clt_teardown_wq, &sess->close_work);
	rtrs_clt_await_teardown(&sess->closed);
	put_device(&sess->dev);
}

static void rtrs_clt_sess_release(struct device *dev)
{
	struct rtrs_clt_sess *sess = to_clt_sess(dev);

	rtrs_clt_permits_free(&sess->permits);
	rtrs_clt_multipath_exit(&sess->multipath);
	rtrs_clt_settings_exit(&sess->settings);
	mutex_destroy(&sess->lock);
	kfree(sess);
}

/* Opening */

/* Gives the session's paths and failovers the parts of it that they work with. */
static void rtrs_clt_sess_init_parts(struct rtrs_clt_sess *sess, const struct rtrs_clt_files *files)
{
	struct rtrs_clt_path_parent *parent = &sess->paths.parent;
	struct rtrs_clt_failovers *failovers = &sess->failovers;

	parent->ops = &rtrs_clt_sess_path_ops;
	parent->link_ops = &rtrs_clt_sess_link_ops;
	parent->settings = &sess->settings;
	parent->files = files;
	parent->dev = &sess->dev;
	parent->lock = &sess->lock;
	rtrs_clt_paths_init(&sess->paths);

	failovers->lock = &sess->lock;
	failovers->settings = &sess->settings;
	failovers->multipath = &sess->multipath;
	failovers->permits = &sess->permits;
	failovers->reviewed = rtrs_clt_sess_failovers_reviewed;
	rtrs_clt_failovers_init(failovers);
}

static void rtrs_clt_sess_init(struct rtrs_clt_sess *sess, const struct rtrs_clt_ops *ops,
			       const struct rtrs_clt_files *files)
{
	device_initialize(&sess->dev);
	sess->dev.class = files->class;
	sess->dev.groups = files->session;
	sess->dev.release = rtrs_clt_sess_release;
	mutex_init(&sess->lock);
	sess->state = RTRS_CLT_SESS_CONNECTING;
	init_waitqueue_head(&sess->wait);
	sess->ops = *ops;
	INIT_WORK(&sess->notify_work, rtrs_clt_sess_notify_work);
	INIT_WORK(&sess->close_work, rtrs_clt_sess_close_work);
	init_completion(&sess->closed);
	rtrs_clt_sess_init_parts(sess, files);
}

static int rtrs_clt_sess_publish(struct rtrs_clt_sess *sess, const char *name)
{
	struct device *namesake;
	int err = -EEXIST;

	mutex_lock(&rtrs_clt_names_lock);
	namesake = class_find_device_by_name(sess->dev.class, name);
	if (!namesake)
		err = rtrs_sess_dev_add(&sess->dev, name, &sess->paths.parent.dir);
	mutex_unlock(&rtrs_clt_names_lock);
	put_device(namesake);
	return err;
}

/* From here on the consumer hears of the session's changes, and the first is an outage. */
static int rtrs_clt_sess_hand_over(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_sess_move move;

	mutex_lock(&sess->lock);
	move = rtrs_clt_sess_move(sess, RTRS_CLT_SESS_EV_OPENED);
	mutex_unlock(&sess->lock);
	return move.next == RTRS_CLT_SESS_ONLINE ? 0 : -ECONNRESET;
}

struct rtrs_clt_sess *rtrs_clt_sess_open(const struct rtrs_clt_ops *ops,
					 const struct rtrs_clt_config *cfg,
					 const struct rtrs_clt_files *files)
{
	struct rtrs_clt_sess *sess = kzalloc_obj(*sess);
	int err;

	if (!sess)
		return ERR_PTR(-ENOMEM);
	rtrs_clt_sess_init(sess, ops, files);
	err = rtrs_clt_settings_init(&sess->settings, cfg);
	if (err)
		goto put;
	err = rtrs_clt_multipath_init(&sess->multipath, &sess->lock, &sess->settings);
	if (err)
		goto put;
	err = rtrs_clt_sess_publish(sess, cfg->name);
	if (err)
		goto put;

	err = rtrs_clt_paths_open(&sess->paths, cfg);
	if (err)
		goto close;
	err = rtrs_clt_sess_hand_over(sess);
	if (err)
		goto close;
	return sess;

close:
	rtrs_clt_sess_close(sess);
	return ERR_PTR(err);
put:
	put_device(&sess->dev);
	return ERR_PTR(err);
}

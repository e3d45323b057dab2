// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Admission decides whether a link whose client is identified may join a
 * session or create one. It runs in the link's worker and never sleeps for
 * another link: a link that has to wait is tried again at its next tick.
 *
 * The checks return 0 to let the link in, -EAGAIN to have it wait, or the error
 * with which they have refused it.
 */
#include "admission.h"
#include "ctx.h"
#include "handshake.h"
#include "identity.h"
#include "link.h"
#include "log.h"
#include "session.h"

/* A link that has been draining for this long is taken to wait for a disk. */
#define RTRS_SRV_SLOW_DRAIN	(HZ / 10)
/* How long a link may wait for a session of its identity to make room. */
#define RTRS_SRV_ROOM_WAIT	HZ

static int rtrs_srv_may_join(struct rtrs_srv_link *link, struct rtrs_srv_sess *sess)
{
	if (strcmp(sess->identity, link->handshake.hello.identity))
		return rtrs_srv_refuse(link, -EKEYREJECTED, "the session is another identity's");
	/* Whether a link is wide depends on its adapters. */
	if ((sess->features ^ link->terms.features) & ~RTRS_FEAT_WIDE)
		return rtrs_srv_refuse(link, -ECONNRESET, "the session speaks another protocol");
	if (!rtrs_srv_sess_admits(sess))
		return -EAGAIN;
	return link->handshake.ops->may_join(link, sess);
}

/*
 * A client that has crashed comes back with its name but with a new UUID. It
 * gets the name when all links of the session that holds it have proved dead.
 */
static int rtrs_srv_may_create(struct rtrs_srv_link *link)
{
	const struct rtrs_msg_hello *hello = &link->handshake.hello;
	struct rtrs_srv_sess *holder = rtrs_srv_sess_find_name(hello->name);
	struct rtrs_srv_link *other;

	if (!link->handshake.may_create)
		return rtrs_srv_refuse(link, -ENXIO, "the session has ended");
	if (!holder)
		return 0;
	if (holder->identity[0] && strcmp(holder->identity, hello->identity))
		return rtrs_srv_refuse(link, -EADDRINUSE, "the name is another identity's");

	rtrs_srv_sess_for_each_link(other, holder)
		if (rtrs_srv_liveness_confirm(other, link->worker.state_since))
			return rtrs_srv_refuse(link, -EADDRINUSE, "the name is in use");
	/* The holder lasts as long as one of its links, so that link's worker deals with it. */
	other = list_first_entry_or_null(&holder->links, struct rtrs_srv_link, sibling);
	if (other && holder->ctx->ops.superseded)
		rtrs_srv_link_raise(other, RTRS_SRV_EV_NAME_WANTED);
	return -EAGAIN;
}

/* A client that closes one session and opens another does not wait for the server between. */
static int rtrs_srv_await_room(struct rtrs_srv_link *link)
{
	if (time_before(jiffies, link->worker.state_since + RTRS_SRV_ROOM_WAIT) &&
	    rtrs_srv_sess_any_leaving(link->handshake.hello.identity))
		return -EAGAIN;
	return rtrs_srv_refuse_identity(link, -EUSERS);
}

/* Adds @link to @sess, or to a new session if @sess is NULL. */
static int rtrs_srv_enter(struct rtrs_srv_link *link, struct rtrs_srv_sess *sess)
{
	const struct rtrs_msg_hello *hello = &link->handshake.hello;
	const char *limit;
	int err;

	lockdep_assert_held(&rtrs_srv_mutex);
	/* A link that has been replaced must not replace others in its turn. */
	if (rtrs_srv_link_is_ending(link))
		return -ECONNRESET;
	err = sess ? rtrs_srv_may_join(link, sess) : rtrs_srv_may_create(link);
	if (err)
		return err;
	limit = rtrs_srv_sess_limit_reached(sess);
	if (limit)
		return rtrs_srv_refuse(link, -EUSERS, limit);
	if (!sess && rtrs_srv_identity_is_full(hello->identity))
		return rtrs_srv_await_room(link);

	if (!sess)
		sess = rtrs_srv_sess_create(link->ctx, &link->origin.sess_uuid,
					    link->terms.features, hello->name, hello->identity);
	if (!sess)
		return rtrs_srv_refuse(link, -ENOMEM, "out of memory");
	rtrs_srv_sess_add_link(sess, link);
	return 0;
}

/* If this fails, the new session admits no other link, and ends with @link. */
static int rtrs_srv_open_session(struct rtrs_srv_link *link)
{
	int err;

	err = rtrs_srv_sess_publish(link->sess);
	if (err)
		return rtrs_srv_refuse(link, err, "cannot create the session's directory");
	err = rtrs_srv_sess_open(link->sess);
	if (err)
		return rtrs_srv_refuse(link, err, "turned down by the server's consumer");
	return 0;
}

/* Admits @link, refuses it, or leaves it to try again at its next tick. */
void rtrs_srv_admission_try(struct rtrs_srv_link *link)
{
	struct rtrs_srv_sess *existing;
	int err;

	if (link->sess || rtrs_srv_handshake_expire(link))
		return;

	mutex_lock(&rtrs_srv_mutex);
	existing = rtrs_srv_sess_find(link->ctx, &link->origin.sess_uuid);
	err = rtrs_srv_enter(link, existing);
	mutex_unlock(&rtrs_srv_mutex);

	if (!err && rtrs_srv_cons_charge_identity(link))
		err = rtrs_srv_refuse_identity(link, -ENOMEM);
	if (!err && !existing)
		err = rtrs_srv_open_session(link);
	if (!err)
		rtrs_srv_link_raise(link, link->handshake.ops->admitted);
}

static bool rtrs_srv_only_waits_for_consumer(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_link *link;

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_sess_for_each_link(link, sess)
		if (!READ_ONCE(link->path.reported_down) ||
		    time_before(jiffies, link->worker.state_since + RTRS_SRV_SLOW_DRAIN))
			return false;
	return true;
}

/* A new client wants the name of the draining @link's session, and need not wait for a disk. */
void rtrs_srv_admission_yield_name(struct rtrs_srv_link *link)
{
	struct rtrs_srv_sess *sess = link->sess;
	unsigned int actions = 0;
	struct rtrs_srv_link *other;

	mutex_lock(&rtrs_srv_mutex);
	if (rtrs_srv_only_waits_for_consumer(sess))
		actions = rtrs_srv_sess_supersede(sess);
	if (actions) {
		rtrs_srv_sess_for_each_link(other, sess)
			rtrs_srv_path_unpublish(other);
		rtrs_srv_log(true, "session %s: a new client has the name; %s\n", sess->name,
			     "requests of the earlier one are still running");
	}
	mutex_unlock(&rtrs_srv_mutex);
	rtrs_srv_sess_act(sess, actions);
}

/* Makes a drained link unknown to all others. The last link of a session closes it. */
void rtrs_srv_admission_leave(struct rtrs_srv_link *link)
{
	struct rtrs_srv_sess *sess = link->sess;
	unsigned int actions = 0;

	mutex_lock(&rtrs_srv_mutex);
	rtrs_srv_link_unlist(link);
	rtrs_srv_path_unpublish(link);
	if (sess)
		actions = rtrs_srv_sess_remove_link(sess, link);
	mutex_unlock(&rtrs_srv_mutex);

	if (sess)
		rtrs_srv_sess_act(sess, actions);
}

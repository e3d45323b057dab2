// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A server path's life. Anyone may post an event; the path's worker alone
 * changes its state, sets it up and tears it down, and in the end frees it.
 */
#include <linux/wait_bit.h>

#include "rtrs-srv-pri.h"
#include "rtrs_srv_trace.h"

#define RTRS_SRV_TICK_MS		1000
#define RTRS_SRV_ADMIT_RETRY_MS		50
#define RTRS_SRV_HB_INTERVAL_MS		5000
#define RTRS_SRV_HANDSHAKE_TIMEOUT	(30 * HZ)
#define RTRS_SRV_REFUSAL_TIMEOUT	(2 * HZ)
#define RTRS_SRV_PROBE_TIMEOUT		(3 * HZ)

/* The first reason stays: later ones are only its consequences. */
static void rtrs_srv_post_for(struct rtrs_srv_path *path, enum rtrs_srv_event event,
			      const struct rtrs_reason *reason)
{
	unsigned long flags;

	spin_lock_irqsave(&path->event_lock, flags);
	if (reason && !path->ending) {
		path->reason = *reason;
		WRITE_ONCE(path->ending, true);
		wake_up(&path->wait);
	}
	if (!path->dead && !__test_and_set_bit(event, &path->events))
		mod_delayed_work(rtrs_srv_path_wq, &path->work, 0);
	spin_unlock_irqrestore(&path->event_lock, flags);
}

/* This and the next two may be called from any context. */
void rtrs_srv_post(struct rtrs_srv_path *path, enum rtrs_srv_event event)
{
	rtrs_srv_post_for(path, event, NULL);
}

void rtrs_srv_fail_for(struct rtrs_srv_path *path, const struct rtrs_reason *reason)
{
	rtrs_srv_post_for(path, RTRS_SRV_EV_FAIL, reason);
}

void rtrs_srv_fail(struct rtrs_srv_path *path, int err, const char *what)
{
	struct rtrs_reason reason = { .what = what, .err = err };

	rtrs_srv_fail_for(path, &reason);
}

/*
 * Called by the worker. Answers the handshake message that is waiting with @err,
 * and returns that. With no such message, or in protocol 2.0, the path is dropped.
 */
int rtrs_srv_refuse(struct rtrs_srv_path *path, int err, const char *what)
{
	bool can_answer = rtrs_srv_is_ext(path) && rtrs_iu_received(&path->rx);
	struct rtrs_reason reason = { .what = what, .err = err };

	path->refused |= !rtrs_srv_is_ending(path);
	rtrs_srv_post_for(path, can_answer ? RTRS_SRV_EV_REFUSE : RTRS_SRV_EV_FAIL, &reason);
	return err;
}

/* Drops a path whose time to get established is up, and says if it did. */
bool rtrs_srv_expire(struct rtrs_srv_path *path)
{
	if (time_before(jiffies, path->deadline))
		return false;
	rtrs_srv_fail(path, -ETIMEDOUT, path->state == RTRS_SRV_ADMITTING ?
		      "earlier requests of the session have not finished" :
		      "the handshake was not finished in time");
	return true;
}

/* The client has shown that it is alive. */
void rtrs_srv_heard(struct rtrs_srv_path *path)
{
	WRITE_ONCE(path->heard_at, jiffies);
	WRITE_ONCE(path->probed, false);
}

/*
 * Returns whether @path's client has been heard from @since. Until it has, the
 * caller keeps calling, and a path that stays silent is dropped. The question
 * belongs to the path, so a caller that gives up has still brought that nearer.
 */
bool rtrs_srv_probe(struct rtrs_srv_path *path, unsigned long since)
{
	enum rtrs_srv_state state = READ_ONCE(path->state);

	lockdep_assert_held(&rtrs_srv_mutex);
	if (rtrs_srv_is_ending(path))
		return false;
	if (time_after_eq(READ_ONCE(path->heard_at), since))
		return true;
	/* In the other states it is the client that waits for the server. */
	if (state != RTRS_SRV_CONNECTED && state != RTRS_SRV_JOINING)
		return false;

	if (!READ_ONCE(path->probed)) {
		path->probed_at = jiffies;
		WRITE_ONCE(path->probed, true);
		if (state == RTRS_SRV_CONNECTED)
			rtrs_hb_send(&path->hb);
	} else if (time_after(jiffies, path->probed_at + RTRS_SRV_PROBE_TIMEOUT)) {
		rtrs_srv_fail(path, -ETIMEDOUT, "silent while a new connection waits for it");
	}
	return false;
}

/* The requests that the consumer has. @path must be complete. */
unsigned int rtrs_srv_inflight(struct rtrs_srv_path *path)
{
	struct rtrs_srv_con *con;
	unsigned int sum = 0;

	list_for_each_entry(con, &path->cons, entry)
		sum += max(atomic_read(&con->running) - !READ_ONCE(con->base.stopped), 0);
	return sum;
}

static void rtrs_srv_start(struct rtrs_srv_path *path)
{
	int err;

	mutex_lock(&rtrs_srv_mutex);
	path->complete = true;
	err = rtrs_srv_publish(path);
	mutex_unlock(&rtrs_srv_mutex);

	if (err)
		rtrs_srv_refuse(path, err, "cannot create the path's directory");
	else if (!path->proto->start(path))
		rtrs_srv_post(path, RTRS_SRV_EV_STARTED);
}

static void rtrs_srv_announce(struct rtrs_srv_path *path)
{
	path->was_up = true;
	rtrs_srv_heard(path);
	rtrs_path_set_phase(&path->base, RTRS_PHASE_CONNECTED);
	rtrs_srv_log(true, "session %s: path %s is up\n", path->sess->name, path->base.name);
	rtrs_path_announce(&path->base, &path->sess->dev, NULL);
}

/* Time is counted in ticks, so that a stalled server does not blame its clients. */
static void rtrs_srv_watch(struct rtrs_srv_path *path)
{
	struct rtrs_srv_con *con;
	u32 received = 0;

	list_for_each_entry(con, &path->cons, entry) {
		received += READ_ONCE(con->base.received);
		rtrs_srv_trim_pieces(con, false);
		if (path->proto->trim)
			path->proto->trim(con);
	}
	rtrs_hb_tick(&path->hb, received, RTRS_SRV_TICK_MS, RTRS_SRV_HB_INTERVAL_MS,
		     RTRS_HB_TIMEOUT_MS);
}

static void rtrs_srv_check_deadline(struct rtrs_srv_path *path)
{
	rtrs_srv_expire(path);
}

/* A disconnect could overtake the refusal, so the client is left to do it. */
static void rtrs_srv_linger(struct rtrs_srv_path *path)
{
	path->deadline = jiffies + RTRS_SRV_REFUSAL_TIMEOUT;
	rtrs_srv_send_refusal(path);
}

static void rtrs_srv_report_end(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *sess = path->sess;
	const char *name = sess ? sess->name : path->hello.name;
	const char *verdict = path->refused ? "refused" : "did not come up";
	char reason[RTRS_REASON_SIZE];

	if (path->was_up)
		verdict = "is down";
	rtrs_reason_format(&path->reason, reason, sizeof(reason));
	rtrs_srv_log(sess, "%s%s%spath %s %s: %s\n", *name ? "session " : "", name,
		     *name ? ": " : "", path->base.name, verdict, reason);
	if (!sess)
		return;

	spin_lock(&sess->lock);
	scnprintf(sess->last_error, sizeof(sess->last_error), "%s: %s", path->base.name, reason);
	spin_unlock(&sess->lock);
	if (path->was_up)
		rtrs_path_announce(&path->base, &sess->dev, reason);
}

/* Does not wait for the consumer, which may take for ever (guarantee 4). */
static void rtrs_srv_stop(struct rtrs_srv_path *path)
{
	struct rtrs_srv_con *con;

	/* The path is ending, so these are the last to join. */
	mutex_lock(&rtrs_srv_mutex);
	list_splice_tail_init(&path->joiners, &path->cons);
	mutex_unlock(&rtrs_srv_mutex);

	list_for_each_entry(con, &path->cons, entry)
		rtrs_srv_con_stop(con);
	rtrs_path_set_phase(&path->base, RTRS_PHASE_IDLE);
	rtrs_srv_report_end(path);
}

static void rtrs_srv_free_buffers(struct rtrs_srv_path *path)
{
	struct rtrs_srv_con *con;

	if (path->complete)
		path->proto->release(path);
	list_for_each_entry(con, &path->cons, entry) {
		rtrs_srv_free_pieces(path, &con->cache.idle);
		rtrs_srv_free_pieces(path, &con->cache.retiring);
	}
	rtrs_iu_free(&path->rx);
	rtrs_iu_free(&path->tx);
}

static void rtrs_srv_release(struct rtrs_srv_path *path)
{
	struct rtrs_srv_con *con, *next;

	list_for_each_entry(con, &path->cons, entry)
		rtrs_srv_con_drain(con);
	/* Others are waiting for this, and destroying a queue pair can be slow. */
	rtrs_srv_leave(path);

	list_for_each_entry(con, &path->cons, entry)
		rtrs_srv_con_destroy_queues(con);
	rtrs_srv_free_buffers(path);
	if (path->pd)
		ib_dealloc_pd(path->pd);
	list_for_each_entry_safe(con, next, &path->cons, entry)
		rtrs_srv_con_free(con);
	if (path->sess)
		put_device(&path->sess->dev);
}

static void (* const rtrs_srv_actions[RTRS_SRV_NR_ACTIONS])(struct rtrs_srv_path *path) = {
	[RTRS_SRV_DO_ACCEPT] = rtrs_srv_accept,
	[RTRS_SRV_DO_READ_GREETING] = rtrs_srv_read_greeting,
	[RTRS_SRV_DO_CHALLENGE] = rtrs_srv_challenge,
	[RTRS_SRV_DO_READ_PROOF] = rtrs_srv_read_proof,
	[RTRS_SRV_DO_ADMIT] = rtrs_srv_admit,
	[RTRS_SRV_DO_INVITE] = rtrs_srv_invite,
	[RTRS_SRV_DO_READ_START] = rtrs_srv_read_start,
	[RTRS_SRV_DO_START] = rtrs_srv_start,
	[RTRS_SRV_DO_ANNOUNCE] = rtrs_srv_announce,
	[RTRS_SRV_DO_WATCH] = rtrs_srv_watch,
	[RTRS_SRV_DO_EXPIRE] = rtrs_srv_check_deadline,
	[RTRS_SRV_DO_REFUSE] = rtrs_srv_linger,
	[RTRS_SRV_DO_STOP] = rtrs_srv_stop,
	[RTRS_SRV_DO_RELEASE] = rtrs_srv_release,
};

/* Whole seconds let the ticks of all idle paths share one wake-up. */
static void rtrs_srv_set_tick(struct rtrs_srv_path *path)
{
	if (path->state == RTRS_SRV_ADMITTING)
		path->next_tick = jiffies + msecs_to_jiffies(RTRS_SRV_ADMIT_RETRY_MS);
	else
		path->next_tick = round_jiffies(jiffies + msecs_to_jiffies(RTRS_SRV_TICK_MS));
}

static void rtrs_srv_handle(struct rtrs_srv_path *path, enum rtrs_srv_event event)
{
	struct rtrs_srv_move move = rtrs_srv_next(path->state, event);

	if (move.action == RTRS_SRV_IGNORE)
		return;
	if (move.next != path->state) {
		trace_rtrs_srv_path_state(path, move.next);
		WRITE_ONCE(path->state, move.next);
		path->state_since = jiffies;
		rtrs_srv_set_tick(path);
	}
	if (rtrs_srv_is_setup_step(move.action) && rtrs_should_fail(RTRS_FAULT_CONNECT))
		rtrs_srv_fail(path, -EIO, "injected fault");
	else
		rtrs_srv_actions[move.action](path);
}

static bool rtrs_srv_take_event(struct rtrs_srv_path *path, enum rtrs_srv_event *event)
{
	bool any;

	spin_lock_irq(&path->event_lock);
	any = path->events;
	if (any) {
		*event = __ffs(path->events);
		__clear_bit(*event, &path->events);
	}
	spin_unlock_irq(&path->event_lock);
	return any;
}

static void rtrs_srv_bury(struct rtrs_srv_path *path)
{
	struct rtrs_srv_ctx *ctx = path->ctx;

	spin_lock_irq(&path->event_lock);
	path->dead = true;
	spin_unlock_irq(&path->event_lock);
	cancel_delayed_work(&path->work);
	kobject_put(&path->base.kobj);

	if (atomic_dec_and_test(&ctx->nr_paths))
		wake_up_var(&ctx->nr_paths);
}

static void rtrs_srv_path_work(struct work_struct *work)
{
	struct rtrs_srv_path *path = container_of(work, struct rtrs_srv_path, work.work);
	enum rtrs_srv_event event;

	while (rtrs_srv_take_event(path, &event))
		rtrs_srv_handle(path, event);
	if (path->state == RTRS_SRV_CLOSED) {
		rtrs_srv_bury(path);
		return;
	}

	if (time_after_eq(jiffies, path->next_tick)) {
		rtrs_srv_set_tick(path);
		rtrs_srv_handle(path, RTRS_SRV_EV_TICK);
	}
	/* Has no effect if an event has queued the work meanwhile. */
	queue_delayed_work(rtrs_srv_path_wq, &path->work,
			   max_t(long, path->next_tick - jiffies, 0));
}

static void rtrs_srv_path_free(struct kobject *kobj)
{
	struct rtrs_srv_path *path = container_of(kobj, struct rtrs_srv_path, base.kobj);

	rtrs_path_exit(&path->base);
	kfree_sensitive(path);
}

static const struct kobj_type rtrs_srv_path_type = {
	.release = rtrs_srv_path_free,
	.sysfs_ops = &kobj_sysfs_ops,
};

/* The caller must attach a connection before it drops the mutex. */
struct rtrs_srv_path *rtrs_srv_path_create(struct rtrs_srv_ctx *ctx)
{
	struct rtrs_srv_path *path = kzalloc_obj(*path, GFP_KERNEL | __GFP_NOWARN);

	lockdep_assert_held(&rtrs_srv_mutex);
	if (!path)
		return NULL;
	if (rtrs_path_init(&path->base)) {
		kfree(path);
		return NULL;
	}
	kobject_init(&path->base.kobj, &rtrs_srv_path_type);
	rtrs_path_set_phase(&path->base, RTRS_PHASE_CONNECTING);
	INIT_LIST_HEAD(&path->joiners);
	INIT_LIST_HEAD(&path->cons);
	INIT_LIST_HEAD(&path->borrowers);
	INIT_DELAYED_WORK(&path->work, rtrs_srv_path_work);
	init_waitqueue_head(&path->wait);
	spin_lock_init(&path->event_lock);
	path->deadline = jiffies + RTRS_SRV_HANDSHAKE_TIMEOUT;
	rtrs_srv_set_tick(path);

	path->ctx = ctx;
	atomic_inc(&ctx->nr_paths);
	list_add(&path->entry, &rtrs_srv_paths);
	return path;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A path's worker. Anyone may post an event; the worker alone changes the
 * state, as rtrs-clt-state.h decides, and sets up and tears down channels.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "rtrs-clt.h"
#include "client/trace.h"

#define RTRS_CLT_COMMAND_EVENTS \
	(BIT(RTRS_CLT_EV_REMOVE) | BIT(RTRS_CLT_EV_STOP) | BIT(RTRS_CLT_EV_START))
/* Transient failures in a row before one counts as a failed attempt. */
#define RTRS_CLT_MAX_TRANSIENT	5
/* Every step but the wait for a first answer gets this many connect timeouts. */
#define RTRS_CLT_PATIENCE	10

static void rtrs_clt_raise(struct rtrs_clt_path *path, enum rtrs_clt_event event)
{
	lockdep_assert_held(&path->event_lock);
	if (BIT(event) & RTRS_CLT_COMMAND_EVENTS) {
		/* The later of two commands counts. */
		path->events &= ~(BIT(RTRS_CLT_EV_STOP) | BIT(RTRS_CLT_EV_START));
		WRITE_ONCE(path->commands_given, path->commands_given + 1);
	}
	path->events |= BIT(event);
	queue_work(rtrs_clt_wq, &path->work);
}

/* Any context. For a command, returns a ticket for rtrs_clt_command_done(). */
u32 rtrs_clt_post_event(struct rtrs_clt_path *path, enum rtrs_clt_event event)
{
	unsigned long flags;
	u32 ticket;

	spin_lock_irqsave(&path->event_lock, flags);
	rtrs_clt_raise(path, event);
	ticket = path->commands_given;
	spin_unlock_irqrestore(&path->event_lock, flags);
	return ticket;
}

/* Any context. The first reason given is the one that counts. Returns @err. */
int rtrs_clt_chan_fail(struct rtrs_clt_chan *chan, int err, const char *what,
		       const char *detail)
{
	struct rtrs_clt_path *path = chan->path;
	unsigned long flags;

	spin_lock_irqsave(&path->event_lock, flags);
	if (!chan->failed) {
		chan->reason = (struct rtrs_reason){ what, detail, err };
		WRITE_ONCE(chan->failed, true);
		rtrs_clt_raise(path, RTRS_CLT_EV_FAILED);
	}
	spin_unlock_irqrestore(&path->event_lock, flags);
	return err;
}

bool rtrs_clt_command_done(struct rtrs_clt_path *path, u32 ticket)
{
	/* Pairs with rtrs_clt_answer_commands(). */
	return (s32)(smp_load_acquire(&path->commands_done) - ticket) >= 0;
}

/* Gives a command and waits for it; START is done when its attempt is. */
int rtrs_clt_command(struct rtrs_clt_path *path, enum rtrs_clt_event command)
{
	struct rtrs_clt_sess *sess = path->sess;
	u32 ticket;

	mutex_lock(&sess->lock);
	if (sess->shut_down || path->leaving) {
		mutex_unlock(&sess->lock);
		return -ENODEV;
	}
	ticket = rtrs_clt_post_event(path, command);
	mutex_unlock(&sess->lock);

	if (wait_event_killable(sess->wait, rtrs_clt_command_done(path, ticket)))
		return -EINTR;
	return command == RTRS_CLT_EV_START ? READ_ONCE(path->result) : 0;
}

static void rtrs_clt_answer_commands(struct rtrs_clt_path *path, int result)
{
	if (path->commands_done == path->commands_taken)
		return;
	WRITE_ONCE(path->result, result);
	/* Publishes the result; pairs with rtrs_clt_command_done(). */
	smp_store_release(&path->commands_done, path->commands_taken);
	wake_up_all(&path->sess->wait);
}

static enum rtrs_clt_event rtrs_clt_take_event(struct rtrs_clt_path *path)
{
	enum rtrs_clt_event event = RTRS_CLT_EV_NONE;

	spin_lock_irq(&path->event_lock);
	if (path->events) {
		event = __ffs(path->events);
		path->events &= ~BIT(event);
		path->commands_taken = path->commands_given;
	}
	spin_unlock_irq(&path->event_lock);
	return event;
}

static void rtrs_clt_drop_event(struct rtrs_clt_path *path, enum rtrs_clt_event event)
{
	spin_lock_irq(&path->event_lock);
	path->events &= ~BIT(event);
	spin_unlock_irq(&path->event_lock);
}

static void rtrs_clt_disarm(struct rtrs_clt_path *path)
{
	timer_delete_sync(&path->timer);
	rtrs_clt_drop_event(path, RTRS_CLT_EV_TIMEOUT);
}

static void rtrs_clt_arm(struct rtrs_clt_path *path, u32 ms)
{
	mod_timer(&path->timer, jiffies + msecs_to_jiffies(ms));
}

static void rtrs_clt_timer_fired(struct timer_list *timer)
{
	rtrs_clt_post_event(container_of(timer, struct rtrs_clt_path, timer), RTRS_CLT_EV_TIMEOUT);
}

/*
 * Short attempts find a healed link soon. But a server that has just refused
 * us is reachable, and may be slow because all of its clients are returning.
 */
static u32 rtrs_clt_time_limit_ms(struct rtrs_clt_path *path)
{
	u32 ms = rtrs_tuned(path->sess, RTRS_CONNECT_TIMEOUT_MS);

	if (path->state == RTRS_CLT_CONNECTING && path->persistent &&
	    !time_before(jiffies, path->patient_until))
		return ms;
	return RTRS_CLT_PATIENCE * ms;
}

static enum rtrs_phase rtrs_clt_phase(enum rtrs_clt_state state)
{
	switch (state) {
	case RTRS_CLT_RESOLVING:
		return RTRS_PHASE_RESOLVING;
	case RTRS_CLT_CONNECTING ... RTRS_CLT_STARTING:
		return RTRS_PHASE_CONNECTING;
	case RTRS_CLT_CONNECTED:
		return RTRS_PHASE_CONNECTED;
	default:
		return RTRS_PHASE_IDLE;
	}
}

static void rtrs_clt_set_state(struct rtrs_clt_path *path, enum rtrs_clt_state state)
{
	if (state == path->state)
		return;
	trace_rtrs_clt_state(path, state);
	rtrs_clt_disarm(path);
	rtrs_path_set_phase(&path->base, rtrs_clt_phase(state));
	WRITE_ONCE(path->state, state);
}

static void rtrs_clt_log(struct rtrs_clt_path *path, const char *level, const char *what,
			 const char *why)
{
	if (__ratelimit(&path->sess->log_limit))
		dev_printk(level, &path->sess->dev, "path %s %s%s\n", path->base.name, what, why);
}

/* Returns whether the text differs from what @field held. */
static bool rtrs_clt_set_text(struct rtrs_clt_path *path, char *field, const char *text)
{
	bool changed = strcmp(field, text);

	spin_lock(&path->base.lock);
	strscpy(field, text, RTRS_REASON_SIZE);
	spin_unlock(&path->base.lock);
	return changed;
}

/* A failure is logged once, however often it repeats. */
static void rtrs_clt_report(struct rtrs_clt_path *path, const struct rtrs_reason *reason,
			    bool was_up)
{
	char text[RTRS_REASON_SIZE];

	rtrs_reason_format(reason, text, sizeof(text));
	if (was_up) {
		rtrs_clt_set_text(path, path->last_error, text);
		if (reason->err != -ECANCELED)
			rtrs_clt_log(path, KERN_WARNING, "lost: ", text);
	} else if (reason->err != -ECANCELED &&
		   rtrs_clt_set_text(path, path->last_connect_error, text)) {
		rtrs_clt_log(path, KERN_WARNING, "cannot connect: ", text);
	}
}

static void rtrs_clt_count_failure(struct rtrs_clt_path *path, const struct rtrs_reason *reason)
{
	path->transient_failures = 0;
	path->failures++;
	if (path->persistent)
		path->reconnects_failed++;
	rtrs_clt_report(path, reason, false);
}

/* Settles why the channel ends, before the state shows that it does. */
static void rtrs_clt_judge(struct rtrs_clt_chan *chan, enum rtrs_clt_event event)
{
	struct rtrs_clt_path *path = chan->path;
	bool commanded = BIT(event) & RTRS_CLT_COMMAND_EVENTS;

	if (commanded) {
		trace_rtrs_clt_close_conns(path);
		rtrs_clt_chan_fail(chan, -ECANCELED, "closed on request", NULL);
	} else {
		trace_rtrs_rdma_error_recovery(path);
		rtrs_clt_chan_fail(chan, -ETIMEDOUT, "no answer from the server",
				   rtrs_clt_state_name(path->state));
	}

	if (READ_ONCE(chan->refused))
		path->patient_until = jiffies + RTRS_CLT_PATIENCE *
			msecs_to_jiffies(rtrs_tuned(path->sess, RTRS_CONNECT_TIMEOUT_MS));
	if (chan->up) {
		path->down_since = jiffies;
		path->attempt_since = jiffies;
		rtrs_clt_report(path, &chan->reason, true);
	} else if (!commanded && (!READ_ONCE(chan->transient) ||
				  ++path->transient_failures > RTRS_CLT_MAX_TRANSIENT)) {
		rtrs_clt_count_failure(path, &chan->reason);
	}
}

/* Returns the channel's error. */
static int rtrs_clt_close_chan(struct rtrs_clt_chan *chan)
{
	struct rtrs_clt_path *path = chan->path;
	int err = chan->reason.err;

	rtrs_clt_chan_close(chan);
	if (chan->up)
		rtrs_path_announce(&path->base, &path->sess->dev, path->last_error);
	rtrs_clt_chan_free(chan);
	rtrs_clt_drop_event(path, RTRS_CLT_EV_FAILED);
	rtrs_clt_disarm(path);
	return err;
}

static int rtrs_clt_open_chan(struct rtrs_clt_path *path)
{
	static const struct rtrs_reason no_memory = { "out of memory", NULL, -ENOMEM };
	struct rtrs_clt_chan *chan = rtrs_clt_chan_alloc(path);

	path->attempt_since = jiffies;
	if (path->was_connected)
		trace_rtrs_clt_reconnect_work(path);
	if (!chan) {
		rtrs_clt_count_failure(path, &no_memory);
		return -ENOMEM;
	}
	mutex_lock(&path->sess->lock);
	path->chan = chan;
	mutex_unlock(&path->sess->lock);
	return 0;
}

static enum rtrs_clt_event rtrs_clt_take_step(struct rtrs_clt_path *path)
{
	int err = rtrs_clt_step(path->chan, path->state);

	if (err == -EINPROGRESS)
		return RTRS_CLT_EV_NONE;
	if (!err)
		return RTRS_CLT_EV_DONE;
	rtrs_clt_chan_fail(path->chan, err, "set-up failed", rtrs_clt_state_name(path->state));
	return RTRS_CLT_EV_FAILED;
}

static bool rtrs_clt_may_retry(struct rtrs_clt_path *path)
{
	u64 deadline = (u64)rtrs_tuned(path->sess, RTRS_RECONNECT_DEADLINE_S) * HZ;
	int max_attempts = READ_ONCE(path->sess->max_reconnect_attempts);

	return (max_attempts < 0 || path->failures < max_attempts) &&
	       (!deadline || jiffies - path->down_since < deadline);
}

static enum rtrs_clt_event rtrs_clt_pause(struct rtrs_clt_path *path, int err)
{
	u32 cap_ms = rtrs_tuned(path->sess, RTRS_MAX_BACKOFF_MS);

	if (path->transient_failures) {
		rtrs_clt_arm(path, (path->transient_failures - 1) * RTRS_FIRST_BACKOFF_MS);
		return RTRS_CLT_EV_NONE;
	}
	rtrs_clt_answer_commands(path, err);
	if (!path->persistent)
		return RTRS_CLT_EV_GIVE_UP;
	if (!rtrs_clt_may_retry(path)) {
		rtrs_clt_log(path, KERN_ERR, "is left down: ", "no more attempts are allowed");
		return RTRS_CLT_EV_GIVE_UP;
	}
	rtrs_clt_arm(path, rtrs_backoff_ms(path->failures, cap_ms,
					   jiffies_to_msecs(jiffies - path->attempt_since),
					   get_random_u32()));
	return RTRS_CLT_EV_NONE;
}

static void rtrs_clt_announce(struct rtrs_clt_path *path)
{
	if (path->persistent)
		rtrs_clt_log(path, KERN_INFO, "connected", "");
	if (path->was_connected)
		path->reconnects_ok++;
	path->was_connected = true;
	path->persistent = true;
	path->failures = 0;
	path->transient_failures = 0;
	path->patient_until = jiffies;
	rtrs_clt_set_text(path, path->last_connect_error, "");
}

/* Makes one move, and returns the event that follows from it. */
static enum rtrs_clt_event rtrs_clt_handle(struct rtrs_clt_path *path, enum rtrs_clt_event event)
{
	struct rtrs_clt_move move = rtrs_clt_decide(path->state, event);
	struct rtrs_clt_chan *ending = move.actions & RTRS_CLT_DO_CLOSE ? path->chan : NULL;
	int err = -ENOMEM;

	if (move.next == RTRS_CLT_IGNORE)
		return RTRS_CLT_EV_NONE;
	if (ending)
		rtrs_clt_judge(ending, event);
	if (move.actions & RTRS_CLT_DO_ANNOUNCE)
		rtrs_clt_announce(path);
	rtrs_clt_set_state(path, move.next);
	if (ending)
		err = rtrs_clt_close_chan(ending);

	if (event == RTRS_CLT_EV_START) {
		path->failures = 0;
		path->down_since = jiffies;
	}
	if ((move.actions & RTRS_CLT_DO_OPEN) && rtrs_clt_open_chan(path))
		return RTRS_CLT_EV_FAILED;
	if (move.actions & RTRS_CLT_DO_ARM)
		rtrs_clt_arm(path, rtrs_clt_time_limit_ms(path));
	if (move.actions & RTRS_CLT_DO_STEP)
		return rtrs_clt_take_step(path);
	if (move.actions & RTRS_CLT_DO_PAUSE)
		return rtrs_clt_pause(path, err);
	if (move.actions & RTRS_CLT_DO_ANNOUNCE) {
		rtrs_path_announce(&path->base, &path->sess->dev, NULL);
		rtrs_clt_answer_commands(path, 0);
	}
	if (move.actions & RTRS_CLT_DO_REST)
		rtrs_clt_answer_commands(path, -ENOTCONN);
	return RTRS_CLT_EV_NONE;
}

static void rtrs_clt_path_work(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, work);
	/* Writeback may be waiting for this very path. */
	unsigned int noio = memalloc_noio_save();
	enum rtrs_clt_event event;

	while ((event = rtrs_clt_take_event(path)) != RTRS_CLT_EV_NONE)
		while (event != RTRS_CLT_EV_NONE)
			event = rtrs_clt_handle(path, event);
	memalloc_noio_restore(noio);
}

void rtrs_clt_cm_init(struct rtrs_clt_path *path)
{
	spin_lock_init(&path->event_lock);
	INIT_WORK(&path->work, rtrs_clt_path_work);
	timer_setup(&path->timer, rtrs_clt_timer_fired, 0);
	path->state = RTRS_CLT_DOWN;
	path->patient_until = jiffies;
}

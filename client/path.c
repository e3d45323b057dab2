// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A path and its worker. The worker takes the path's events one at a time, looks
 * up the move in path-state.c, and carries it out. It alone changes the state, and
 * creates and destroys links, so these need no lock against each other.
 */
#include <linux/inet.h>
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "core/addr.h"
#include "handshake.h"
#include "path.h"
#include "replace.h"
#include "settings.h"
#include "stats.h"
#include "sysfs.h"
#include "trace.h"

/* After this many transient failures in a row, the next counts as a failed attempt. */
#define RTRS_CLT_MAX_TRANSIENT	5
/* Likewise for the times that a busy server may put a path off, which is about ten minutes */
#define RTRS_CLT_MAX_DEFERRALS	800
#define RTRS_CLT_DEFERRAL_MS	1000
/* How often the time limits of replacements are looked at */
#define RTRS_CLT_REPLACE_TICK_MS	50

static u32 rtrs_clt_path_tuned(const struct rtrs_clt_path *path, enum rtrs_tunable tunable)
{
	return rtrs_tuned(path->parent->settings, tunable);
}

/* What a path tells its user */

/* Gives the path its folder in sysfs, or renames the folder if the path's name has changed. */
static int rtrs_clt_path_publish(struct rtrs_clt_path *path)
{
	const struct rtrs_clt_files *files = path->parent->files;
	struct kobject *kobj = &path->base.kobj;

	if (!kobj->state_in_sysfs)
		return rtrs_path_publish(&path->base, path->parent->dir, files->path,
					 files->path_stats);
	if (!strcmp(kobject_name(kobj), path->base.name))
		return 0;
	return kobject_rename(kobj, path->base.name);
}

static void rtrs_clt_path_log(struct rtrs_clt_path *path, const char *level, const char *what,
			      const char *why)
{
	if (__ratelimit(&path->parent->log_limit))
		dev_printk(level, path->parent->dev, "path %s %s%s\n", path->base.name, what, why);
}

/* Returns whether @text differs from what @error held. */
static bool rtrs_clt_path_set_error(struct rtrs_clt_path *path, struct rtrs_clt_path_error *error,
				    const char *text)
{
	bool changed = strcmp(error->text, text);

	spin_lock(&path->base.lock);
	strscpy(error->text, text, sizeof(error->text));
	error->time = *text ? ktime_get_real_seconds() : 0;
	spin_unlock(&path->base.lock);
	return changed;
}

static void rtrs_clt_path_answer(struct rtrs_clt_path *path, int result)
{
	if (rtrs_clt_commands_answer(&path->events, result))
		wake_up_all(&path->parent->wait);
}

static void rtrs_clt_path_note_connected(struct rtrs_clt_path *path)
{
	if (path->retry.persistent)
		rtrs_clt_path_log(path, KERN_INFO, "connected", "");
	if (path->was_connected)
		path->reconnects_ok++;
	path->was_connected = true;
	path->retry.persistent = true;
	path->retry.failures = 0;
	path->retry.transient_failures = 0;
	path->retry.deferrals = 0;
	path->retry.long_wait_until = get_jiffies_64();
	rtrs_clt_path_set_error(path, &path->last_connect_error, "");
}

static void rtrs_clt_path_note_lost(struct rtrs_clt_path *path, const struct rtrs_reason *reason)
{
	char text[RTRS_REASON_SIZE];

	path->retry.down_since = jiffies;
	path->retry.attempt_since = jiffies;
	rtrs_reason_format(reason, text, sizeof(text));
	rtrs_clt_path_set_error(path, &path->last_error, text);
	if (reason->err == -ECANCELED)
		return;
	WRITE_ONCE(path->losses, path->losses + 1);
	rtrs_clt_path_log(path, KERN_WARNING, "lost: ", text);
}

static void rtrs_clt_path_note_replaced(struct rtrs_clt_con *con)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(con->link);
	char what[40], why[RTRS_REASON_SIZE];

	rtrs_count(&path->base, RTRS_CNT_REPLACED_CONS);
	scnprintf(what, sizeof(what), "has replaced connection %u: ", con->base.cid);
	rtrs_reason_format(&con->renewal.cause, why, sizeof(why));
	rtrs_clt_path_log(path, KERN_WARNING, what, why);
}

/* The reason of a failed attempt is logged once, however often it repeats. */
static void rtrs_clt_path_note_failure(struct rtrs_clt_path *path,
				       const struct rtrs_reason *reason)
{
	char text[RTRS_REASON_SIZE];

	path->retry.transient_failures = 0;
	path->retry.deferrals = 0;
	path->retry.failures++;
	if (path->retry.persistent)
		path->reconnects_failed++;
	rtrs_reason_format(reason, text, sizeof(text));
	if (reason->err != -ECANCELED &&
	    rtrs_clt_path_set_error(path, &path->last_connect_error, text))
		rtrs_clt_path_log(path, KERN_WARNING, "cannot connect: ", text);
}

/* Time limits and pauses */

static void rtrs_clt_path_timer_fired(struct timer_list *timer)
{
	struct rtrs_clt_path *path = container_of(timer, struct rtrs_clt_path, timer);

	rtrs_clt_event_raise(&path->events, RTRS_CLT_EV_TIMEOUT);
}

static void rtrs_clt_path_arm(struct rtrs_clt_path *path, u32 ms)
{
	mod_timer(&path->timer, jiffies + msecs_to_jiffies(ms));
}

static void rtrs_clt_path_disarm(struct rtrs_clt_path *path)
{
	timer_delete_sync(&path->timer);
	rtrs_clt_event_drop(&path->events, RTRS_CLT_EV_TIMEOUT);
}

/*
 * A path that retries waits only briefly for the server's first answer, because
 * short attempts soon find a network link that has healed. But a server that has
 * just refused us is reachable, and may be slow because all its clients are returning.
 */
static bool rtrs_clt_path_is_patient(const struct rtrs_clt_path *path)
{
	return !path->retry.persistent || path->retry.deferrals ||
	       time_before64(get_jiffies_64(), path->retry.long_wait_until);
}

/* Returns for how long the handshake may make no progress. */
static u32 rtrs_clt_path_time_limit_ms(struct rtrs_clt_path *path)
{
	u32 ms = rtrs_clt_path_tuned(path, RTRS_CONNECT_TIMEOUT_MS);

	switch (path->state) {
	case RTRS_CLT_RESOLVING:
		return (RTRS_CLT_ROUTE_WAIT + RTRS_CLT_LONG_WAIT) * ms;
	case RTRS_CLT_CONNECTING:
		return path->link->params.patient ? RTRS_CLT_LONG_WAIT * ms : ms;
	default:
		return RTRS_CLT_LONG_WAIT * ms;
	}
}

static bool rtrs_clt_path_has_time(struct rtrs_clt_path *path)
{
	u64 deadline = (u64)rtrs_clt_path_tuned(path, RTRS_RECONNECT_DEADLINE_S) * HZ;

	return !deadline || jiffies - path->retry.down_since < deadline;
}

static bool rtrs_clt_path_may_retry(struct rtrs_clt_path *path)
{
	int max_attempts = READ_ONCE(path->parent->settings->max_reconnect_attempts);

	return (max_attempts < 0 || path->retry.failures < max_attempts) &&
	       rtrs_clt_path_has_time(path);
}

/* Schedules the next attempt after one that has ended with @err, or gives up. */
static enum rtrs_clt_event rtrs_clt_path_pause(struct rtrs_clt_path *path, int err)
{
	u32 cap_ms = rtrs_clt_path_tuned(path, RTRS_MAX_BACKOFF_MS);
	struct rtrs_clt_path_retry *retry = &path->retry;
	u32 spent_ms = jiffies_to_msecs(jiffies - retry->attempt_since);

	/* Whoever waits for the outcome hears neither of a deferral nor of a transient failure. */
	if (retry->deferrals) {
		rtrs_clt_path_arm(path, rtrs_clt_backoff_ms(retry->deferrals - 1,
							    RTRS_CLT_DEFERRAL_MS, 0,
							    get_random_u32()));
		return RTRS_CLT_EV_NONE;
	}
	if (retry->transient_failures) {
		rtrs_clt_path_arm(path, (retry->transient_failures - 1) * RTRS_FIRST_BACKOFF_MS);
		return RTRS_CLT_EV_NONE;
	}
	rtrs_clt_path_answer(path, err);
	if (!retry->persistent)
		return RTRS_CLT_EV_GIVE_UP;
	if (!rtrs_clt_path_may_retry(path)) {
		rtrs_clt_path_log(path, KERN_ERR, "is left down: ", "no more attempts are allowed");
		return RTRS_CLT_EV_GIVE_UP;
	}
	rtrs_clt_path_arm(path, rtrs_clt_backoff_ms(retry->failures, cap_ms, spent_ms,
						    get_random_u32()));
	return RTRS_CLT_EV_NONE;
}

/* The life of a path's link */

static int rtrs_clt_path_open_link(struct rtrs_clt_path *path)
{
	static const struct rtrs_reason no_memory = { "out of memory", NULL, -ENOMEM };
	struct rtrs_clt_link_params params = {
		.settings = path->parent->settings,
		.stats = path->stats,
		.path = &path->base,
		.events = &path->events,
		.ops = path->parent->link_ops,
		.lock = path->parent->lock,
		.path_index = path->member.index,
		.path_uuid = path->uuid,
		.recon_cnt = path->recon_cnt + 1,
		.tos = READ_ONCE(path->tos) ?: rtrs_clt_path_tuned(path, RTRS_TOS),
		.patient = rtrs_clt_path_is_patient(path),
		.src_known = path->src_fixed,
		.src = path->src,
	};
	struct rtrs_clt_link *link = rtrs_clt_link_alloc(&params);

	path->retry.attempt_since = jiffies;
	if (path->was_connected)
		trace_rtrs_clt_reconnect_work(path);
	if (!link) {
		rtrs_clt_path_note_failure(path, &no_memory);
		return -ENOMEM;
	}
	path->recon_cnt = params.recon_cnt;
	mutex_lock(path->parent->lock);
	path->link = link;
	mutex_unlock(path->parent->lock);
	return 0;
}

/* Takes the local address that routing has chosen for the path's link. */
void rtrs_clt_path_take_src(struct rtrs_clt_path *path)
{
	lockdep_assert_held(path->parent->lock);
	path->src = path->link->params.src;
}

/* Offers the session a link whose handshake is complete. */
static int rtrs_clt_path_bring_up(struct rtrs_clt_path *path)
{
	struct rtrs_clt_link *link = path->link;
	int err;

	/* The local address that has led to the server stays the path's, and is in its name. */
	if (!path->src_fixed) {
		rtrs_path_set_addrs(&path->base, &path->src, NULL);
		path->src_fixed = true;
	}
	err = rtrs_clt_path_publish(path);
	if (err)
		return err;
	rtrs_path_set_link(&path->base, rtrs_clt_link_service_con(link)->cm_id,
			   link->terms.features);
	return path->parent->ops->link_ready(link);
}

static enum rtrs_clt_event rtrs_clt_path_step(struct rtrs_clt_path *path)
{
	int err = rtrs_clt_handshake_step(path->link, path->state);

	if (!err && path->state == RTRS_CLT_STARTING)
		err = rtrs_clt_path_bring_up(path);
	if (err == -EINPROGRESS) {
		/* The step may itself have waited for firmware, which is not the server's time. */
		rtrs_clt_path_disarm(path);
		rtrs_clt_path_arm(path, rtrs_clt_path_time_limit_ms(path));
		return RTRS_CLT_EV_NONE;
	}
	if (!err)
		return RTRS_CLT_EV_DONE;
	rtrs_clt_link_fail(path->link, err, "set-up failed", rtrs_clt_state_name(path->state));
	return RTRS_CLT_EV_FAILED;
}

static bool rtrs_clt_path_failure_is_transient(struct rtrs_clt_path *path)
{
	const struct rtrs_clt_link_failure *failure = &path->link->failure;

	if (READ_ONCE(failure->transient))
		return true;
	/*
	 * A path that gets no second attempt gets several short lookups instead. One
	 * long one would sit out its whole time even if the neighbour answered early.
	 */
	if (!path->retry.persistent)
		return READ_ONCE(failure->lookup_may_pass);
	/*
	 * A user has asked for a reconnect and waits for the outcome, but a mainline
	 * server takes a moment to close the link that the path has just left.
	 */
	return READ_ONCE(failure->server_busy) && rtrs_clt_commands_outstanding(&path->events);
}

/* An attempt has failed. This counts it as a deferral, a transient failure or a failure. */
static void rtrs_clt_path_count_attempt(struct rtrs_clt_path *path)
{
	struct rtrs_clt_path_retry *retry = &path->retry;
	struct rtrs_clt_link *link = path->link;
	char text[RTRS_REASON_SIZE];

	if (rtrs_clt_link_was_deferred(link) && rtrs_clt_path_has_time(path) &&
	    ++retry->deferrals <= RTRS_CLT_MAX_DEFERRALS) {
		rtrs_reason_format(&link->failure.reason, text, sizeof(text));
		rtrs_clt_path_set_error(path, &path->last_connect_error, text);
		return;
	}
	retry->deferrals = 0;
	if (!rtrs_clt_path_failure_is_transient(path) ||
	    ++retry->transient_failures > RTRS_CLT_MAX_TRANSIENT)
		rtrs_clt_path_note_failure(path, &link->failure.reason);
}

/* Records why the link ends. This comes before the new state, which a user may act on. */
static void rtrs_clt_path_record_end(struct rtrs_clt_path *path, enum rtrs_clt_event event)
{
	struct rtrs_clt_path_retry *retry = &path->retry;
	struct rtrs_clt_link *link = path->link;

	/* A link that has failed already keeps its own reason. */
	if (rtrs_clt_is_command(event)) {
		trace_rtrs_clt_close_conns(path);
		rtrs_clt_link_fail(link, -ECANCELED, "closed on request", NULL);
	} else {
		trace_rtrs_rdma_error_recovery(path);
		rtrs_clt_link_time_out(link, rtrs_clt_state_name(path->state));
	}

	if (READ_ONCE(link->failure.rejected))
		retry->long_wait_until = get_jiffies_64() + RTRS_CLT_LONG_WAIT *
			msecs_to_jiffies(rtrs_clt_path_tuned(path, RTRS_CONNECT_TIMEOUT_MS));
	if (link->up)
		rtrs_clt_path_note_lost(path, &link->failure.reason);
	else if (!rtrs_clt_is_command(event))
		rtrs_clt_path_count_attempt(path);
}

/* Ends the link, and returns its error. Its requests move on before the slow part. */
static int rtrs_clt_path_close_link(struct rtrs_clt_path *path)
{
	struct rtrs_clt_path_parent *parent = path->parent;
	struct rtrs_clt_link *link = path->link;
	int err = link->failure.reason.err;

	mutex_lock(parent->lock);
	path->link = NULL;
	parent->ops->link_closing(link);
	mutex_unlock(parent->lock);

	if (link->up) {
		rtrs_clt_link_drain_busy(link);
		parent->ops->link_released(link);
	}
	rtrs_clt_link_drain(link);
	if (link->up) {
		parent->ops->link_drained(link);
		rtrs_path_announce(&path->base, parent->dev, path->last_error.text);
	}
	rtrs_clt_link_free(link);
	rtrs_clt_event_drop(&path->events, RTRS_CLT_EV_FAILED);
	rtrs_clt_path_disarm(path);
	return err;
}

/* The worker */

static enum rtrs_phase rtrs_clt_path_phase(enum rtrs_clt_state state)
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

static void rtrs_clt_path_set_state(struct rtrs_clt_path *path, enum rtrs_clt_state state)
{
	if (state == path->state)
		return;
	trace_rtrs_clt_state(path, state);
	rtrs_clt_path_disarm(path);
	rtrs_path_set_phase(&path->base, rtrs_clt_path_phase(state));
	WRITE_ONCE(path->state, state);
}

/* Makes one move, and returns the event that follows from it. */
static enum rtrs_clt_event rtrs_clt_path_move(struct rtrs_clt_path *path, enum rtrs_clt_event event)
{
	struct rtrs_clt_move move = rtrs_clt_path_decide(path->state, event);
	bool ends_link = (move.actions & RTRS_CLT_DO_CLOSE) && path->link;
	/* An attempt fails without a link only if the link could not be allocated. */
	int err = -ENOMEM;

	if (move.next == RTRS_CLT_IGNORE)
		return RTRS_CLT_EV_NONE;
	if (ends_link)
		rtrs_clt_path_record_end(path, event);
	if (move.actions & RTRS_CLT_DO_ANNOUNCE)
		rtrs_clt_path_note_connected(path);
	rtrs_clt_path_set_state(path, move.next);
	if (ends_link)
		err = rtrs_clt_path_close_link(path);

	if (event == RTRS_CLT_EV_START) {
		path->retry.failures = 0;
		path->retry.down_since = jiffies;
	}
	if ((move.actions & RTRS_CLT_DO_OPEN) && rtrs_clt_path_open_link(path))
		return RTRS_CLT_EV_FAILED;
	if (move.actions & RTRS_CLT_DO_STEP)
		return rtrs_clt_path_step(path);
	if (move.actions & RTRS_CLT_DO_PAUSE)
		return rtrs_clt_path_pause(path, err);
	if (move.actions & RTRS_CLT_DO_ANNOUNCE) {
		rtrs_path_announce(&path->base, path->parent->dev, NULL);
		rtrs_clt_path_answer(path, 0);
	}
	if ((move.actions & RTRS_CLT_DO_REPLACE) &&
	    rtrs_clt_replace_step(path->link, rtrs_clt_path_note_replaced))
		rtrs_clt_path_arm(path, RTRS_CLT_REPLACE_TICK_MS);
	if (move.actions & RTRS_CLT_DO_REST)
		rtrs_clt_path_answer(path, -ENOTCONN);
	return RTRS_CLT_EV_NONE;
}

static void rtrs_clt_path_work(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, events.work);
	/* Writeback may be waiting for this very path, so no allocation may start IO. */
	unsigned int noio = memalloc_noio_save();
	enum rtrs_clt_event event;

	while ((event = rtrs_clt_event_take(&path->events)) != RTRS_CLT_EV_NONE)
		while (event != RTRS_CLT_EV_NONE)
			event = rtrs_clt_path_move(path, event);
	memalloc_noio_restore(noio);
}

/* What others do with a path */

static void rtrs_clt_path_release(struct kobject *kobj)
{
	struct rtrs_clt_path *path = to_clt_path(kobj);

	put_device(path->parent->dev);
	free_percpu(path->stats);
	rtrs_path_exit(&path->base);
	kfree(path);
}

static const struct kobj_type rtrs_clt_path_type = {
	.sysfs_ops = &kobj_sysfs_ops,
	.release = rtrs_clt_path_release,
};

static int rtrs_clt_path_set_addrs(struct rtrs_clt_path *path, const struct rtrs_addr *addr)
{
	sa_family_t family = addr->dst ? addr->dst->ss_family : AF_UNSPEC;

	if (family != AF_INET && family != AF_INET6 && family != AF_IB)
		return -EINVAL;
	path->src.ss_family = family;
	if (addr->src && addr->src->ss_family) {
		if (addr->src->ss_family != family)
			return -EINVAL;
		rtrs_addr_copy(&path->src, addr->src);
		rtrs_addr_set_port(&path->src, 0);
		path->src_fixed = family == AF_IB || !inet_addr_is_any(&path->src);
	}
	rtrs_path_set_addrs(&path->base, &path->src, addr->dst);
	return 0;
}

/* Returns a path that is down, with a reference for the caller. */
struct rtrs_clt_path *rtrs_clt_path_alloc(struct rtrs_clt_path_parent *parent,
					  const struct rtrs_addr *addr)
{
	struct rtrs_clt_path *path = kzalloc_obj(*path);
	int err;

	if (!path)
		return ERR_PTR(-ENOMEM);
	kobject_init(&path->base.kobj, &rtrs_clt_path_type);
	get_device(parent->dev);
	path->parent = parent;
	uuid_gen(&path->uuid);
	rtrs_clt_events_init(&path->events, rtrs_clt_path_work);
	timer_setup(&path->timer, rtrs_clt_path_timer_fired, 0);
	path->state = RTRS_CLT_DOWN;
	path->retry.long_wait_until = get_jiffies_64();

	path->stats = alloc_percpu(struct rtrs_clt_stats);
	if (!path->stats) {
		err = -ENOMEM;
		goto put;
	}
	err = rtrs_path_init(&path->base);
	if (err)
		goto put;
	err = rtrs_clt_path_set_addrs(path, addr);
	if (err)
		goto put;
	return path;

put:
	rtrs_clt_path_put(path);
	return ERR_PTR(err);
}

/* Has a path that is not yet started show in sysfs and retry, as if it had been up. */
int rtrs_clt_path_make_persistent(struct rtrs_clt_path *path)
{
	path->retry.persistent = true;
	return rtrs_clt_path_publish(path);
}

/* A change of a local port can end the path's link, or make a new attempt worthwhile. */
void rtrs_clt_path_port_event(struct rtrs_clt_path *path, const struct ib_event *event)
{
	lockdep_assert_held(path->parent->lock);
	if (path->link && path->link->up)
		rtrs_clt_link_check_port(path->link, event);
	else if (event->event == IB_EVENT_PORT_ACTIVE || event->event == IB_EVENT_GID_CHANGE)
		rtrs_clt_event_raise(&path->events, RTRS_CLT_EV_KICK);
}

/* Returns all zeroes while the path is not up. */
struct rtrs_clt_link_load rtrs_clt_path_get_load(struct rtrs_clt_path *path)
{
	struct rtrs_clt_link_load load = {};

	mutex_lock(path->parent->lock);
	if (path->link && path->link->up)
		load = rtrs_clt_link_get_load(path->link);
	mutex_unlock(path->parent->lock);
	return load;
}

/* Destroys the path's link and its folder for good. The wait cannot be killed. */
void rtrs_clt_path_end(struct rtrs_clt_path *path)
{
	u32 ticket = rtrs_clt_event_raise(&path->events, RTRS_CLT_EV_REMOVE);

	wait_event(path->parent->wait, rtrs_clt_command_done(&path->events, ticket));
	kobject_del(&path->base.kobj);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The paths of a session: adding, commanding and removing them, and the rules
 * that hold between them.
 */
#include "core/addr.h"
#include "core/port.h"
#include "path-set.h"
#include "proto.h"
#include "work.h"

/* A session's paths log at most this many lines within DEFAULT_RATELIMIT_INTERVAL. */
#define RTRS_CLT_LOG_BURST	20

/* Returns whether a path other than @path leads from @src to the same place. */
static bool rtrs_clt_paths_have_twin(struct rtrs_clt_path *path, const struct sockaddr_storage *src)
{
	struct rtrs_clt_path *other;

	lockdep_assert_held(path->parent->lock);
	list_for_each_entry(other, &rtrs_clt_path_set_of(path)->list, member.entry)
		if (other != path && rtrs_addr_same_host(&other->src, src) &&
		    rtrs_addr_same_host(&other->base.dst, &path->base.dst))
			return true;
	return false;
}

/*
 * Routing may have chosen the local address of another path to the same place.
 * The server would evict that path in favour of this one, so it is not asked.
 */
int rtrs_clt_paths_reserve_src(struct rtrs_clt_link *link)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(link);
	int err = 0;

	if (path->src_fixed)
		return 0;
	mutex_lock(path->parent->lock);
	if (rtrs_clt_paths_have_twin(path, &link->params.src))
		err = -EEXIST;
	else
		rtrs_clt_path_take_src(path);
	mutex_unlock(path->parent->lock);
	return err;
}

/*
 * Returns whether @link may create the session on the server.
 *
 * A legacy server does not say which session a link has joined. So a link may
 * create one only if no other link is accepted, from before it asks until its own
 * accept. Otherwise the two might be in different sessions, one from before a
 * restart of the server and one from after it.
 */
bool rtrs_clt_paths_note_connecting(struct rtrs_clt_link *link)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(link), *other;
	struct rtrs_clt_path_set *set = rtrs_clt_path_set_of(path);
	bool may_create = true;

	mutex_lock(set->parent.lock);
	list_for_each_entry(other, &set->list, member.entry)
		if (other->member.accepted)
			may_create = false;
	path->member.may_create = may_create;
	path->member.accepts_before = set->nr_accepts;
	mutex_unlock(set->parent.lock);
	return may_create;
}

/* Returns false if @link has broken the rule above, and so must not be used. */
bool rtrs_clt_paths_note_accepted(struct rtrs_clt_link *link)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(link);
	struct rtrs_clt_path_set *set = rtrs_clt_path_set_of(path);

	lockdep_assert_held(set->parent.lock);
	if (path->member.may_create && !link->proto->identifies_server &&
	    set->nr_accepts != path->member.accepts_before)
		return false;
	path->member.accepted = true;
	set->nr_accepts++;
	return true;
}

void rtrs_clt_paths_note_closing(struct rtrs_clt_link *link)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(link);

	lockdep_assert_held(path->parent->lock);
	path->member.accepted = false;
}

/* Gives @path the command START or STOP, and waits. START is done when its attempt is. */
int rtrs_clt_paths_command(struct rtrs_clt_path *path, enum rtrs_clt_event command)
{
	struct rtrs_clt_path_set *set = rtrs_clt_path_set_of(path);
	u32 ticket;

	mutex_lock(set->parent.lock);
	if (set->stopped || path->member.leaving) {
		mutex_unlock(set->parent.lock);
		return -ENODEV;
	}
	ticket = rtrs_clt_event_raise(&path->events, command);
	mutex_unlock(set->parent.lock);

	if (wait_event_killable(set->parent.wait, rtrs_clt_command_done(&path->events, ticket)))
		return -EINTR;
	return command == RTRS_CLT_EV_START ? rtrs_clt_command_result(&path->events) : 0;
}

/* Removing paths */

/* Returns true to the one caller that then has to call rtrs_clt_paths_remove(). */
bool rtrs_clt_paths_begin_removal(struct rtrs_clt_path *path)
{
	bool first;

	mutex_lock(path->parent->lock);
	first = !path->member.leaving;
	path->member.leaving = true;
	mutex_unlock(path->parent->lock);
	return first;
}

static void rtrs_clt_paths_destroy(struct rtrs_clt_path *path)
{
	struct rtrs_clt_path_set *set = rtrs_clt_path_set_of(path);

	/* The path stays on the list until its folder is gone, so that no twin takes the name. */
	rtrs_clt_path_end(path);
	mutex_lock(set->parent.lock);
	list_del(&path->member.entry);
	WRITE_ONCE(set->count, set->count - 1);
	mutex_unlock(set->parent.lock);

	/* Port events reach only the paths on the list, so none can queue the worker again. */
	rtrs_clt_events_exit(&path->events);
	wake_up_all(&set->parent.wait);
	complete(&path->member.removed);
	rtrs_clt_path_put(path);
}

static void rtrs_clt_paths_remove_work(struct work_struct *work)
{
	rtrs_clt_paths_destroy(container_of(work, struct rtrs_clt_path, member.remove_work));
}

/*
 * Removes a path of which the caller holds a reference. Returns -EINTR if the
 * caller is killed first; the removal then goes on without it.
 */
int rtrs_clt_paths_remove(struct rtrs_clt_path *path)
{
	queue_work(rtrs_clt_teardown_wq, &path->member.remove_work);
	return rtrs_clt_await_teardown(&path->member.removed);
}

/* Adding paths */

static int rtrs_clt_paths_insert(struct rtrs_clt_path_set *set, struct rtrs_clt_path *path)
{
	lockdep_assert_held(set->parent.lock);
	if (set->stopped)
		return -ENODEV;
	if (set->count == RTRS_MAX_PATHS) {
		dev_err_ratelimited(set->parent.dev, "a session has at most %d paths\n",
				    RTRS_MAX_PATHS);
		return -EUSERS;
	}
	if (rtrs_clt_paths_have_twin(path, &path->src)) {
		dev_err_ratelimited(set->parent.dev, "path %s exists already\n", path->base.name);
		return -EEXIST;
	}
	INIT_WORK(&path->member.remove_work, rtrs_clt_paths_remove_work);
	init_completion(&path->member.removed);
	path->member.index = set->next_index++;
	rtrs_clt_path_get(path);
	list_add_tail(&path->member.entry, &set->list);
	set->count++;
	return 0;
}

/* Returns a new path of @set that is down, with a reference for the caller. */
static struct rtrs_clt_path *rtrs_clt_paths_create(struct rtrs_clt_path_set *set,
						   const struct rtrs_addr *addr)
{
	struct rtrs_clt_path *path = rtrs_clt_path_alloc(&set->parent, addr);
	int err;

	if (IS_ERR(path))
		return path;
	mutex_lock(set->parent.lock);
	err = rtrs_clt_paths_insert(set, path);
	mutex_unlock(set->parent.lock);
	if (err) {
		rtrs_clt_path_put(path);
		return ERR_PTR(err);
	}
	return path;
}

/* Adds a path and waits until it is up. A path that does not come up is removed. */
int rtrs_clt_paths_add(struct rtrs_clt_path_set *set, const struct rtrs_addr *addr)
{
	struct rtrs_clt_path *path = rtrs_clt_paths_create(set, addr);
	int err;

	if (IS_ERR(path))
		return PTR_ERR(path);
	err = rtrs_clt_paths_command(path, RTRS_CLT_EV_START);
	if (err && rtrs_clt_paths_begin_removal(path))
		rtrs_clt_paths_remove(path);
	rtrs_clt_path_put(path);
	return err;
}

/* Opening and closing the whole set */

static int rtrs_clt_paths_connect_all(struct rtrs_clt_path_set *set,
				      const struct rtrs_clt_config *cfg)
{
	size_t i;
	int err;

	for (i = 0; i < cfg->path_cnt; i++) {
		err = rtrs_clt_paths_add(set, &cfg->paths[i]);
		if (err)
			return err;
	}
	return 0;
}

/* Returns 0 if a path is up, -EINPROGRESS while one is on its first attempt, or an error. */
static int rtrs_clt_paths_best_result(struct rtrs_clt_path **paths, size_t count)
{
	int result = 0;

	while (count--) {
		const struct rtrs_clt_events *events = &paths[count]->events;

		if (!rtrs_clt_command_done(events, RTRS_CLT_FIRST_TICKET))
			result = -EINPROGRESS;
		else if (!rtrs_clt_command_result(events))
			return 0;
		else if (result != -EINPROGRESS)
			result = rtrs_clt_command_result(events);
	}
	return result;
}

static int rtrs_clt_paths_start_any(struct rtrs_clt_path_set *set, struct rtrs_clt_path **paths,
				    size_t count)
{
	size_t i;
	int err;

	for (i = 0; i < count; i++) {
		err = rtrs_clt_path_make_persistent(paths[i]);
		if (err)
			return err;
		/* The path is in sysfs, so a user may be removing it already. */
		mutex_lock(set->parent.lock);
		if (!paths[i]->member.leaving)
			rtrs_clt_event_raise(&paths[i]->events, RTRS_CLT_EV_START);
		mutex_unlock(set->parent.lock);
	}
	if (wait_event_killable(set->parent.wait,
				rtrs_clt_paths_best_result(paths, count) != -EINPROGRESS))
		return -EINTR;
	return rtrs_clt_paths_best_result(paths, count);
}

/* Starts all paths at once, and returns when one is up. The others keep trying. */
static int rtrs_clt_paths_connect_any(struct rtrs_clt_path_set *set,
				      const struct rtrs_clt_config *cfg)
{
	struct rtrs_clt_path **paths = kzalloc_objs(*paths, cfg->path_cnt);
	size_t count;
	int err;

	if (!paths)
		return -ENOMEM;
	for (count = 0; count < cfg->path_cnt; count++) {
		paths[count] = rtrs_clt_paths_create(set, &cfg->paths[count]);
		if (IS_ERR(paths[count])) {
			err = PTR_ERR(paths[count]);
			goto put;
		}
	}
	err = rtrs_clt_paths_start_any(set, paths, count);
put:
	while (count--)
		rtrs_clt_path_put(paths[count]);
	kfree(paths);
	return err;
}

static int rtrs_clt_paths_port_event(struct notifier_block *nb, unsigned long type, void *event)
{
	struct rtrs_clt_path_set *set = container_of(nb, struct rtrs_clt_path_set, port_nb);
	struct rtrs_clt_path *path;

	mutex_lock(set->parent.lock);
	list_for_each_entry(path, &set->list, member.entry)
		rtrs_clt_path_port_event(path, event);
	mutex_unlock(set->parent.lock);
	return NOTIFY_OK;
}

void rtrs_clt_paths_init(struct rtrs_clt_path_set *set)
{
	init_waitqueue_head(&set->parent.wait);
	ratelimit_state_init(&set->parent.log_limit, DEFAULT_RATELIMIT_INTERVAL,
			     RTRS_CLT_LOG_BURST);
	INIT_LIST_HEAD(&set->list);
	set->port_nb.notifier_call = rtrs_clt_paths_port_event;
}

/* Connects a new session's paths. The set has to be stopped and closed even if this fails. */
int rtrs_clt_paths_open(struct rtrs_clt_path_set *set, const struct rtrs_clt_config *cfg)
{
	rtrs_port_subscribe(&set->port_nb);
	if (cfg->allow_partial)
		return rtrs_clt_paths_connect_any(set, cfg);
	return rtrs_clt_paths_connect_all(set, cfg);
}

/* Tells every path to go down and stay so, without waiting for that. */
void rtrs_clt_paths_stop(struct rtrs_clt_path_set *set)
{
	struct rtrs_clt_path *path;

	lockdep_assert_held(set->parent.lock);
	set->stopped = true;
	list_for_each_entry(path, &set->list, member.entry)
		if (!path->member.leaving)
			rtrs_clt_event_raise(&path->events, RTRS_CLT_EV_STOP);
}

/* Returns a path that the caller has to destroy, or NULL if all are leaving already. */
static struct rtrs_clt_path *rtrs_clt_paths_next_to_leave(struct rtrs_clt_path_set *set)
{
	struct rtrs_clt_path *path, *found = NULL;

	mutex_lock(set->parent.lock);
	list_for_each_entry(path, &set->list, member.entry) {
		if (!path->member.leaving) {
			path->member.leaving = true;
			found = path;
			break;
		}
	}
	mutex_unlock(set->parent.lock);
	return found;
}

/* Destroys the paths of a stopped set, and waits for the removals that others have begun. */
void rtrs_clt_paths_close(struct rtrs_clt_path_set *set)
{
	struct rtrs_clt_path *path;

	rtrs_port_unsubscribe(&set->port_nb);
	while ((path = rtrs_clt_paths_next_to_leave(set)))
		rtrs_clt_paths_destroy(path);
	wait_event(set->parent.wait, !READ_ONCE(set->count));
}

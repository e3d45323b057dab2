// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Adding paths to a session, and removing them.
 */
#include <linux/inet.h>

#include "rtrs-clt.h"

static void rtrs_clt_path_release(struct kobject *kobj)
{
	struct rtrs_clt_path *path = to_clt_path(kobj);

	put_device(&path->sess->dev);
	free_percpu(path->stats);
	rtrs_path_exit(&path->base);
	kfree(path);
}

static const struct kobj_type rtrs_clt_path_type = {
	.sysfs_ops = &kobj_sysfs_ops,
	.release = rtrs_clt_path_release,
};

/* Whether a path other than @path leads from @src to the same place. */
static bool rtrs_clt_has_twin(struct rtrs_clt_path *path, const struct sockaddr_storage *src)
{
	struct rtrs_clt_path *other;

	lockdep_assert_held(&path->sess->lock);
	list_for_each_entry(other, &path->sess->paths, entry)
		if (other != path && rtrs_addr_same_host(&other->src, src) &&
		    rtrs_addr_same_host(&other->base.dst, &path->base.dst))
			return true;
	return false;
}

/* Takes the source that routing has chosen, before the server would evict a twin. */
int rtrs_clt_path_claim_src(struct rtrs_clt_path *path, const struct sockaddr_storage *src)
{
	int err = 0;

	if (path->src_fixed)
		return 0;
	mutex_lock(&path->sess->lock);
	if (rtrs_clt_has_twin(path, src)) {
		err = -EEXIST;
	} else {
		rtrs_addr_copy(&path->src, src);
		rtrs_addr_set_port(&path->src, 0);
	}
	mutex_unlock(&path->sess->lock);
	return err;
}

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
		path->src_fixed = family == AF_IB ||
				  !inet_addr_is_any(&path->src);
	}
	rtrs_path_set_addrs(&path->base, &path->src, addr->dst);
	return 0;
}

static int rtrs_clt_path_link(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = path->sess;
	int err = 0;

	mutex_lock(&sess->lock);
	if (sess->shut_down) {
		err = -ENODEV;
	} else if (sess->nr_paths == RTRS_MAX_PATHS) {
		err = -EUSERS;
		dev_err_ratelimited(&sess->dev, "a session has at most %d paths\n", RTRS_MAX_PATHS);
	} else if (rtrs_clt_has_twin(path, &path->src)) {
		err = -EEXIST;
		dev_err_ratelimited(&sess->dev, "path %s exists already\n", path->base.name);
	} else {
		path->id = sess->next_path_id++;
		sess->nr_paths++;
		kobject_get(&path->base.kobj);
		list_add_tail(&path->entry, &sess->paths);
	}
	mutex_unlock(&sess->lock);
	return err;
}

/* Returns a path that is down, with a reference for the caller. */
struct rtrs_clt_path *rtrs_clt_path_create(struct rtrs_clt_sess *sess,
					   const struct rtrs_addr *addr)
{
	struct rtrs_clt_path *path = kzalloc_obj(*path);
	int err;

	if (!path)
		return ERR_PTR(-ENOMEM);
	kobject_init(&path->base.kobj, &rtrs_clt_path_type);
	path->sess = to_clt_sess(get_device(&sess->dev));
	uuid_gen(&path->uuid);
	rtrs_clt_cm_init(path);
	path->stats = alloc_percpu(struct rtrs_clt_stats);

	err = path->stats ? rtrs_path_init(&path->base) : -ENOMEM;
	err = err ?: rtrs_clt_path_set_addrs(path, addr) ?: rtrs_clt_path_link(path);
	if (err) {
		kobject_put(&path->base.kobj);
		return ERR_PTR(err);
	}
	return path;
}

/* Adds a path and waits until it is up. A failure leaves nothing behind. */
int rtrs_clt_path_add(struct rtrs_clt_sess *sess, const struct rtrs_addr *addr)
{
	struct rtrs_clt_path *path = rtrs_clt_path_create(sess, addr);
	int err;

	if (IS_ERR(path))
		return PTR_ERR(path);
	err = rtrs_clt_command(path, RTRS_CLT_EV_START);
	if (err && rtrs_clt_path_leave(path))
		rtrs_clt_path_destroy(path);
	kobject_put(&path->base.kobj);
	return err;
}

/* Returns true to the one caller that must then call rtrs_clt_path_destroy(). */
bool rtrs_clt_path_leave(struct rtrs_clt_path *path)
{
	bool first;

	mutex_lock(&path->sess->lock);
	first = !path->leaving;
	path->leaving = true;
	mutex_unlock(&path->sess->lock);
	return first;
}

void rtrs_clt_path_destroy(struct rtrs_clt_path *path)
{
	u32 ticket = rtrs_clt_post_event(path, RTRS_CLT_EV_REMOVE);
	struct rtrs_clt_sess *sess = path->sess;

	wait_event(sess->wait, rtrs_clt_command_done(path, ticket));
	/* The name stays claimed until the directory is gone. */
	kobject_del(&path->base.kobj);

	mutex_lock(&sess->lock);
	list_del(&path->entry);
	WRITE_ONCE(sess->nr_paths, sess->nr_paths - 1);
	mutex_unlock(&sess->lock);

	cancel_work_sync(&path->work);
	wake_up_all(&sess->wait);
	kobject_put(&path->base.kobj);
}

static struct rtrs_clt_path *rtrs_clt_any_path_leave(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_path *path, *found = NULL;

	mutex_lock(&sess->lock);
	list_for_each_entry(path, &sess->paths, entry) {
		if (!path->leaving) {
			path->leaving = true;
			found = path;
			break;
		}
	}
	mutex_unlock(&sess->lock);
	return found;
}

/* The session is shut down. Waits also for removals that others have begun. */
void rtrs_clt_destroy_paths(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_path *path;

	while ((path = rtrs_clt_any_path_leave(sess)))
		rtrs_clt_path_destroy(path);
	wait_event(sess->wait, !READ_ONCE(sess->nr_paths));
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * rnbd-client: the module, and the sessions that its disks share.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/reboot.h>

#include "rnbd-clt.h"

#define RNBD_CLT_RECONNECT_DELAY_SEC	1

int rnbd_clt_major;
struct workqueue_struct *rnbd_clt_io_wq;
struct workqueue_struct *rnbd_clt_reopen_wq;

/* A session is listed from before it connects until after it has closed. */
static DEFINE_MUTEX(rnbd_clt_sessions_mutex);
static LIST_HEAD(rnbd_clt_sessions);
/* Counts, and signals, each time that a session becomes usable or leaves the list. */
static unsigned int rnbd_clt_sessions_changes;
static DECLARE_WAIT_QUEUE_HEAD(rnbd_clt_sessions_wait);

/* What an errno of the transport or the server means for a map or a reopen. */
const char *rnbd_clt_strerror(int err)
{
	switch (err) {
	case -EHOSTUNREACH:	return "no route to the server over an RDMA device";
	case -ECONNRESET:	return "no server listens there, or it hung up";
	case -ETIMEDOUT:	return "the server does not answer";
	case -ECONNABORTED:	return "no path to the server is up";
	case -EADDRINUSE:	return "another client has this session name";
	case -EUSERS:		return "the server has reached one of its limits";
	case -ENOKEY:		return "an identity is required, or its secret is missing";
	case -EKEYREJECTED:	return "the secrets of client and server differ";
	case -ENOPROTOOPT:	return "the server cannot authenticate";
	case -EPROTO:		return "the server's reply makes no sense";
	case -ENOMEM:		return "out of memory, here or on the server";
	case -EINTR:
	case -ERESTARTSYS:	return "interrupted";
	case -ENOENT:		return "server refused: no such export or device";
	case -ECONNREFUSED:	return "server refused: the export does not allow this";
	case -EROFS:		return "server refused: the export is read-only";
	case -ENOMEDIUM:	return "server refused: the export's device is missing";
	case -ENOTBLK:		return "server refused: not a block device";
	case -EACCES:		return "server refused: the device is read-only";
	case -EBUSY:		return "server refused: the device is in use there";
	case -EPERM:		return "server refused: another client has it mapped for writing";
	case -EEXIST:		return "server refused: it is mapped under another name";
	case -EMFILE:		return "server refused: the session has too many disks";
	default:		return "unexpected error";
	}
}

void rnbd_clt_update_limits(struct rnbd_clt_sess *sess)
{
	struct rtrs_attrs attrs;

	if (!rtrs_clt_query(sess->rtrs, &attrs))
		WRITE_ONCE(sess->max_io_size, attrs.max_io_size);
}

struct rnbd_clt_disk *rnbd_clt_find_disk(struct rnbd_clt_sess *sess, const char *name)
{
	struct rnbd_clt_disk *disk;

	lockdep_assert_held(&sess->mutex);
	list_for_each_entry(disk, &sess->disks, node)
		if (!strcmp(disk->name, name))
			return disk;
	return NULL;
}

/* Calls @fn for each usable session, which stays so until it returns. */
void rnbd_clt_visit_sessions(void (*fn)(struct rnbd_clt_sess *sess))
{
	struct rnbd_clt_sess *sess;

	mutex_lock(&rnbd_clt_sessions_mutex);
	list_for_each_entry(sess, &rnbd_clt_sessions, node)
		if (sess->usable)
			fn(sess);
	mutex_unlock(&rnbd_clt_sessions_mutex);
}

static void rnbd_clt_sessions_changed(void)
{
	lockdep_assert_held(&rnbd_clt_sessions_mutex);
	WRITE_ONCE(rnbd_clt_sessions_changes, rnbd_clt_sessions_changes + 1);
	wake_up_all(&rnbd_clt_sessions_wait);
}

static struct rnbd_clt_sess *rnbd_clt_sess_alloc(const struct rnbd_map_options *opts)
{
	struct rnbd_clt_sess *sess = kzalloc_obj(*sess);

	if (!sess)
		return ERR_PTR(-ENOMEM);
	strscpy(sess->name, opts->sessname, sizeof(sess->name));
	strscpy(sess->identity, opts->identity ?: "", sizeof(sess->identity));
	sess->polls = opts->nr_poll_queues;
	sess->online = true;
	sess->users = 1;
	spin_lock_init(&sess->lock);
	mutex_init(&sess->mutex);
	mutex_init(&sess->orphan_mutex);
	init_waitqueue_head(&sess->call_wait);
	INIT_LIST_HEAD(&sess->backlog);
	INIT_LIST_HEAD(&sess->orphans);
	INIT_LIST_HEAD(&sess->disks);
	INIT_DELAYED_WORK(&sess->backlog_work, rnbd_clt_backlog_work);
	INIT_DELAYED_WORK(&sess->check_work, rnbd_clt_check_work);
	INIT_WORK(&sess->orphan_work, rnbd_clt_orphan_work);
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

static int rnbd_clt_sess_connect(struct rnbd_clt_sess *sess, const struct rnbd_map_options *opts,
				 const struct rtrs_addr *paths)
{
	const struct rtrs_clt_ops ops = { .priv = sess, .link_ev = rnbd_clt_link_ev };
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
	};
	struct rtrs_clt_sess *rtrs = rtrs_clt_open_config(&ops, &cfg);

	if (IS_ERR(rtrs))
		return PTR_ERR(rtrs);

	mutex_lock(&rnbd_clt_sessions_mutex);
	sess->rtrs = rtrs;
	sess->usable = true;
	rnbd_clt_schedule_check(sess);
	rnbd_clt_sessions_changed();
	mutex_unlock(&rnbd_clt_sessions_mutex);
	return 0;
}

static struct rnbd_clt_sess *rnbd_clt_sess_join(struct rnbd_clt_sess *sess,
						const struct rnbd_map_options *opts,
						const char **why)
{
	if (sess->polls || opts->nr_poll_queues)
		*why = "a disk with poll queues needs a session of its own";
	else if (opts->identity && strcmp(opts->identity, sess->identity))
		*why = "the session exists, and does not have that identity";
	if (*why)
		return ERR_PTR(-EINVAL);
	sess->users++;
	return sess;
}

/*
 * Returns the usable session of that name, NULL if there is none, or -EINTR. It
 * drops rnbd_clt_sessions_mutex to wait for one that is connecting or closing.
 */
static struct rnbd_clt_sess *rnbd_clt_sess_await(const char *name)
{
	struct rnbd_clt_sess *sess;
	unsigned int seen;
	int err;

again:
	list_for_each_entry(sess, &rnbd_clt_sessions, node) {
		if (strcmp(sess->name, name))
			continue;
		if (sess->usable)
			return sess;
		seen = rnbd_clt_sessions_changes;
		mutex_unlock(&rnbd_clt_sessions_mutex);
		err = wait_event_killable(rnbd_clt_sessions_wait,
					  READ_ONCE(rnbd_clt_sessions_changes) != seen);
		mutex_lock(&rnbd_clt_sessions_mutex);
		if (err)
			return ERR_PTR(-EINTR);
		goto again;
	}
	return NULL;
}

/* Joins the session that @opts name, or connects it. May say *@why it failed. */
struct rnbd_clt_sess *rnbd_clt_sess_get(const struct rnbd_map_options *opts,
					const struct rtrs_addr *paths, const char **why)
{
	struct rnbd_clt_sess *sess;
	bool is_new;
	int err;

	mutex_lock(&rnbd_clt_sessions_mutex);
	sess = rnbd_clt_sess_await(opts->sessname);
	is_new = !sess;
	if (is_new && !opts->nr_paths) {
		*why = "a new session needs a path";
		sess = ERR_PTR(-ENXIO);
	} else if (is_new) {
		sess = rnbd_clt_sess_alloc(opts);
	} else if (!IS_ERR(sess)) {
		sess = rnbd_clt_sess_join(sess, opts, why);
	}
	mutex_unlock(&rnbd_clt_sessions_mutex);
	if (IS_ERR(sess) || !is_new)
		return sess;

	err = rnbd_clt_sess_connect(sess, opts, paths);
	if (!err)
		return sess;
	if (err == -EEXIST)
		*why = "a path is given twice, or another driver has a session of that name";
	else if (err == -EINVAL)
		*why = "the transport does not accept the identity or an address";
	rnbd_clt_sess_free(sess);
	return ERR_PTR(err);
}

static void rnbd_clt_sess_close(struct rnbd_clt_sess *sess)
{
	spin_lock_irq(&sess->lock);
	WRITE_ONCE(sess->ending, true);
	spin_unlock_irq(&sess->lock);
	wake_up_all(&sess->call_wait);
	cancel_delayed_work_sync(&sess->check_work);
	flush_work(&sess->orphan_work);

	/* With no disk there is no backlog, so nothing queues this again. */
	cancel_delayed_work_sync(&sess->backlog_work);
	rtrs_clt_close(sess->rtrs);
	rnbd_clt_sess_free(sess);
}

void rnbd_clt_sess_put(struct rnbd_clt_sess *sess)
{
	bool last;

	mutex_lock(&rnbd_clt_sessions_mutex);
	last = !--sess->users;
	if (last)
		sess->usable = false;
	mutex_unlock(&rnbd_clt_sessions_mutex);
	if (last)
		rnbd_clt_sess_close(sess);
}

static void rnbd_clt_wind_down_sess(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_disk *disk;

	rnbd_clt_sess_lock(sess);
	list_for_each_entry(disk, &sess->disks, node)
		if (disk->announced)
			rnbd_clt_wind_down(disk, RNBD_CLT_GRACE);
	rnbd_clt_sess_unlock(sess);
}

/* Drivers on top of ours still write while they stop, and must not wait for ever. */
static int rnbd_clt_on_reboot(struct notifier_block *nb, unsigned long action, void *unused)
{
	rnbd_clt_visit_sessions(rnbd_clt_wind_down_sess);
	return NOTIFY_DONE;
}

static struct notifier_block rnbd_clt_reboot_notifier = {
	.notifier_call = rnbd_clt_on_reboot,
	.priority = INT_MAX,
};

/* No map or unmap can be under way: the one has lost its file, the other holds the module. */
static void rnbd_clt_unmap_all(void)
{
	struct rnbd_clt_sess *sess;
	struct rnbd_clt_disk *disk;

	rnbd_clt_visit_sessions(rnbd_clt_wind_down_sess);
	while ((sess = list_first_entry_or_null(&rnbd_clt_sessions, struct rnbd_clt_sess, node))) {
		disk = list_first_entry(&sess->disks, struct rnbd_clt_disk, node);
		rnbd_clt_begin_unmap(disk, true);
		/* The end of the session closes its devices. */
		rnbd_clt_finish_unmap(disk, false);
	}
}

static int __init rnbd_clt_init(void)
{
	int err = -ENOMEM;

	rnbd_clt_io_wq = alloc_workqueue("rnbd_io", WQ_PERCPU | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	if (!rnbd_clt_io_wq)
		return err;
	rnbd_clt_reopen_wq = alloc_workqueue("rnbd_reopen", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	if (!rnbd_clt_reopen_wq)
		goto destroy_io_wq;
	err = register_blkdev(0, "rnbd");
	if (err < 0)
		goto destroy_reopen_wq;
	rnbd_clt_major = err;
	err = rnbd_clt_sysfs_init();
	if (err)
		goto unregister_major;
	register_reboot_notifier(&rnbd_clt_reboot_notifier);
	return 0;

unregister_major:
	unregister_blkdev(rnbd_clt_major, "rnbd");
destroy_reopen_wq:
	destroy_workqueue(rnbd_clt_reopen_wq);
destroy_io_wq:
	destroy_workqueue(rnbd_clt_io_wq);
	return err;
}

static void __exit rnbd_clt_exit(void)
{
	rnbd_clt_sysfs_stop();
	rnbd_clt_unmap_all();
	unregister_reboot_notifier(&rnbd_clt_reboot_notifier);
	rnbd_clt_sysfs_exit();
	unregister_blkdev(rnbd_clt_major, "rnbd");
	destroy_workqueue(rnbd_clt_reopen_wq);
	destroy_workqueue(rnbd_clt_io_wq);
}

/* Built in, it must start after the RDMA core and the transport. */
late_initcall(rnbd_clt_init);
module_exit(rnbd_clt_exit);

MODULE_DESCRIPTION("RNBD client: remote disks over RTRS");
MODULE_LICENSE("GPL");

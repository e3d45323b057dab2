// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Client sessions and their permits.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/key.h>
#include <linux/module.h>

#include "rtrs-clt.h"

#define CREATE_TRACE_POINTS
#include "client/trace.h"

/* Lines about a session's paths within DEFAULT_RATELIMIT_INTERVAL */
#define RTRS_CLT_LOG_BURST	20

static unsigned int nr_io_cons;
module_param(nr_io_cons, uint, 0644);
MODULE_PARM_DESC(nr_io_cons, "IO connections per path; 0 for one per online CPU");

static bool require_auth;
module_param(require_auth, bool, 0644);
MODULE_PARM_DESC(require_auth, "Refuse to open a session without an identity");

static int keyring_serial;
module_param_named(keyring, keyring_serial, int, 0444);
MODULE_PARM_DESC(keyring, "Serial number of the keyring for secrets (cannot be set)");

struct workqueue_struct *rtrs_clt_wq;
struct workqueue_struct *rtrs_clt_link_wq;
struct key *rtrs_clt_keyring;

static struct class rtrs_clt_class = { .name = "rtrs-client" };
/* Held while a session's directory comes or goes, which keeps names unique. */
static DEFINE_MUTEX(rtrs_clt_names_lock);

/* The first channel to come up decides how many permits there can ever be. */
int rtrs_clt_alloc_permits(struct rtrs_clt_sess *sess, u32 depth)
{
	struct rtrs_permit *permits = kvzalloc_objs(*permits, depth);
	int err = permits ? rtrs_slots_init(&sess->slots, depth) : -ENOMEM;

	if (err) {
		kvfree(permits);
		return err;
	}
	while (depth--)
		permits[depth].slot = depth;
	sess->permits = permits;
	return 0;
}

static struct rtrs_permit *rtrs_clt_take_permit(struct rtrs_clt_sess *sess, u16 cid,
						enum wait_type wait)
{
	int slot = wait ? rtrs_slots_get_wait(&sess->slots) : rtrs_slots_get(&sess->slots);

	if (slot < 0)
		return NULL;
	sess->permits[slot].cid = cid;
	sess->permits[slot].in_doubt = false;
	return &sess->permits[slot];
}

/**
 * rtrs_clt_get_permit() - take the right to have one request outstanding
 * @sess: the session, online or not
 * @con_type: which connection the permit's requests take
 * @wait: what to do if none is free
 *
 * Context: Any with RTRS_PERMIT_NOWAIT.
 * Return: the permit, or NULL.
 */
struct rtrs_permit *rtrs_clt_get_permit(struct rtrs_clt_sess *sess,
					enum rtrs_clt_con_type con_type,
					enum wait_type wait)
{
	return rtrs_clt_take_permit(sess, con_type == RTRS_ADMIN_CON ? 0 :
				    sess->queue_cid[raw_smp_processor_id()], wait);
}
EXPORT_SYMBOL(rtrs_clt_get_permit);

/**
 * rtrs_clt_get_queue_permit() - take a permit for a given queue
 * @sess: the session, online or not
 * @queue: a CPU's number, or RTRS_POLL_QUEUE()
 * @wait: what to do if none is free
 *
 * Context: Any with RTRS_PERMIT_NOWAIT.
 * Return: the permit, or NULL.
 */
struct rtrs_permit *rtrs_clt_get_queue_permit(struct rtrs_clt_sess *sess,
					      unsigned int queue,
					      enum wait_type wait)
{
	if (WARN_ON_ONCE(queue >= sess->nr_queues))
		return NULL;
	return rtrs_clt_take_permit(sess, sess->queue_cid[queue], wait);
}
EXPORT_SYMBOL(rtrs_clt_get_queue_permit);

/**
 * rtrs_clt_put_permit() - return a permit that has no request outstanding
 * @sess: the session
 * @permit: the permit
 *
 * Context: Any.
 */
void rtrs_clt_put_permit(struct rtrs_clt_sess *sess, struct rtrs_permit *permit)
{
	/* The last permit lets rtrs_clt_close() go on. */
	rcu_read_lock();
	rtrs_slots_put(&sess->slots, permit->slot, permit->in_doubt);
	rcu_read_unlock();
}
EXPORT_SYMBOL(rtrs_clt_put_permit);

/**
 * rtrs_clt_query() - read a session's limits
 * @sess: the session
 * @attr: where to
 *
 * Context: Any.
 * Return: 0, or -ECOMM if the session is offline.
 */
int rtrs_clt_query(struct rtrs_clt_sess *sess, struct rtrs_attrs *attr)
{
	if (!READ_ONCE(sess->online))
		return -ECOMM;
	attr->queue_depth = READ_ONCE(sess->attrs.queue_depth);
	attr->max_io_size = READ_ONCE(sess->attrs.max_io_size);
	attr->max_segments = READ_ONCE(sess->attrs.max_segments);
	return 0;
}
EXPORT_SYMBOL(rtrs_clt_query);

/* CPUs that share a connection are neighbours in one NUMA node where possible. */
static void rtrs_clt_assign_queues(struct rtrs_clt_sess *sess, u32 nr_cpus)
{
	u32 queue, rank = 0;
	int node, cpu;

	for (queue = 0; queue < nr_cpu_ids; queue++)
		sess->queue_cid[queue] = 1 + queue % sess->nr_io_cons;
	for_each_online_node(node)
		for_each_cpu_and(cpu, cpumask_of_node(node), cpu_online_mask)
			sess->queue_cid[cpu] = 1 + rank++ % nr_cpus * sess->nr_io_cons / nr_cpus;
	for (; queue < sess->nr_queues; queue++)
		sess->queue_cid[queue] = 1 + sess->nr_io_cons + queue - nr_cpu_ids;
}

static int rtrs_clt_alloc_queues(struct rtrs_clt_sess *sess, const struct rtrs_clt_config *cfg)
{
	u32 nr_cpus = num_online_cpus();

	sess->nr_io_cons = min3(cfg->nr_io_cons ?: READ_ONCE(nr_io_cons) ?: nr_cpus, nr_cpus,
				RTRS_MAX_CONS - 1 - cfg->nr_poll_queues);
	sess->nr_cons = 1 + sess->nr_io_cons + cfg->nr_poll_queues;
	sess->nr_queues = nr_cpu_ids + cfg->nr_poll_queues;
	sess->queue_cid = kzalloc_objs(*sess->queue_cid, sess->nr_queues);
	sess->last_path_id = alloc_percpu(u32);
	if (!sess->queue_cid || !sess->last_path_id)
		return -ENOMEM;
	rtrs_clt_assign_queues(sess, nr_cpus);
	return 0;
}

static void rtrs_clt_sess_release(struct device *dev)
{
	struct rtrs_clt_sess *sess = to_clt_sess(dev);

	if (sess->permits)
		rtrs_slots_exit(&sess->slots);
	kvfree(sess->permits);
	free_percpu(sess->last_path_id);
	kfree(sess->queue_cid);
	mutex_destroy(&sess->lock);
	kfree(sess);
}

static void rtrs_clt_sess_init(struct rtrs_clt_sess *sess, const struct rtrs_clt_ops *ops,
			       const struct rtrs_clt_config *cfg)
{
	u32 delay_ms = max_t(u32, cfg->reconnect_delay_sec * MSEC_PER_SEC, RTRS_FIRST_BACKOFF_MS);

	device_initialize(&sess->dev);
	sess->dev.class = &rtrs_clt_class;
	sess->dev.groups = rtrs_clt_sess_groups;
	sess->dev.release = rtrs_clt_sess_release;
	mutex_init(&sess->lock);
	INIT_LIST_HEAD(&sess->paths);
	init_waitqueue_head(&sess->wait);
	ratelimit_state_init(&sess->log_limit, DEFAULT_RATELIMIT_INTERVAL, RTRS_CLT_LOG_BURST);
	rtrs_clt_mpath_init(sess);

	sess->ops = *ops;
	uuid_gen(&sess->uuid);
	strscpy(sess->identity, cfg->identity ?: "", sizeof(sess->identity));
	sess->port = cfg->port;
	sess->max_reconnect_attempts = cfg->max_reconnect_attempts;
	rtrs_clt_default_tunables(sess);
	sess->tunables[RTRS_MAX_BACKOFF_MS] = min(sess->tunables[RTRS_MAX_BACKOFF_MS], delay_ms);
	if (cfg->tos)
		sess->tunables[RTRS_TOS] = cfg->tos;
}

static int rtrs_clt_sess_publish(struct rtrs_clt_sess *sess, const char *name)
{
	struct device *namesake;
	int err;

	mutex_lock(&rtrs_clt_names_lock);
	namesake = class_find_device_by_name(&rtrs_clt_class, name);
	err = namesake ? -EEXIST : rtrs_sess_dev_add(&sess->dev, name, &sess->paths_dir);
	mutex_unlock(&rtrs_clt_names_lock);
	put_device(namesake);
	return err;
}

static int rtrs_clt_check_config(const struct rtrs_clt_config *cfg)
{
	bool has_identity = cfg->identity && cfg->identity[0];

	if (!cfg->name || !rtrs_name_valid(cfg->name, RTRS_NAME_MAX + 1) ||
	    !cfg->path_cnt || cfg->path_cnt > RTRS_MAX_PATHS ||
	    cfg->nr_poll_queues > RTRS_MAX_CONS - 2 ||
	    (has_identity && !rtrs_identity_valid(cfg->identity, RTRS_IDENTITY_MAX + 1)))
		return -EINVAL;
	if (!has_identity && READ_ONCE(require_auth)) {
		pr_err_ratelimited("%s: require_auth is set, and the session has no identity\n",
				   cfg->name);
		return -ENOKEY;
	}
	return 0;
}

static int rtrs_clt_connect_all(struct rtrs_clt_sess *sess, const struct rtrs_clt_config *cfg)
{
	int err = 0;
	size_t i;

	for (i = 0; !err && i < cfg->path_cnt; i++)
		err = rtrs_clt_path_add(sess, &cfg->paths[i]);
	return err;
}

/* 0 if a path is up, -EINPROGRESS while one is on its first attempt, else why not. */
static int rtrs_clt_any_result(struct rtrs_clt_path **paths, size_t count)
{
	int result = 0;

	while (count--) {
		struct rtrs_clt_path *path = paths[count];

		/* START is a path's first command. */
		if (!rtrs_clt_command_done(path, 1))
			result = -EINPROGRESS;
		else if (!READ_ONCE(path->result))
			return 0;
		else if (result != -EINPROGRESS)
			result = READ_ONCE(path->result);
	}
	return result;
}

static int rtrs_clt_start_any(struct rtrs_clt_sess *sess, struct rtrs_clt_path **paths,
			      size_t count)
{
	int err = 0;
	size_t i;

	for (i = 0; i < count; i++) {
		paths[i]->persistent = true;
		err = rtrs_clt_path_publish(paths[i], false);
		if (err)
			return err;
		mutex_lock(&sess->lock);
		if (!paths[i]->leaving)
			rtrs_clt_post_event(paths[i], RTRS_CLT_EV_START);
		mutex_unlock(&sess->lock);
	}
	if (wait_event_killable(sess->wait, rtrs_clt_any_result(paths, count) != -EINPROGRESS))
		return -EINTR;
	return rtrs_clt_any_result(paths, count);
}

static int rtrs_clt_connect_any(struct rtrs_clt_sess *sess, const struct rtrs_clt_config *cfg)
{
	struct rtrs_clt_path **paths = kzalloc_objs(*paths, cfg->path_cnt);
	int err = paths ? 0 : -ENOMEM;
	size_t count = 0;

	while (!err && count < cfg->path_cnt) {
		paths[count] = rtrs_clt_path_create(sess, &cfg->paths[count]);
		err = PTR_ERR_OR_ZERO(paths[count]);
		count += !err;
	}
	err = err ?: rtrs_clt_start_any(sess, paths, count);
	while (count--)
		kobject_put(&paths[count]->base.kobj);
	kfree(paths);
	return err;
}

/* From here on the consumer hears of link events, the first being a loss. */
static int rtrs_clt_hand_over(struct rtrs_clt_sess *sess)
{
	int err;

	mutex_lock(&sess->lock);
	sess->opened = sess->online;
	err = sess->opened ? 0 : -ECONNRESET;
	mutex_unlock(&sess->lock);
	return err;
}

/**
 * rtrs_clt_open_config() - open a session
 * @ops: its callback; copied
 * @cfg: its name, paths and options; copied
 *
 * Context: Sleeps, and ends with -EINTR if the caller is killed.
 * Return: the session, or an error pointer: -EINVAL for a bad @cfg; -EEXIST if
 * the name is in use here or a path is given twice; -EHOSTUNREACH, -ETIMEDOUT
 * or -ECONNRESET if no server was reached; -ENOKEY if a secret or an identity
 * is missing; -ENOPROTOOPT if the server cannot authenticate; or the server's
 * refusal.
 */
struct rtrs_clt_sess *rtrs_clt_open_config(const struct rtrs_clt_ops *ops,
					   const struct rtrs_clt_config *cfg)
{
	struct rtrs_clt_sess *sess;
	int err = rtrs_clt_check_config(cfg);

	if (err)
		return ERR_PTR(err);
	sess = kzalloc_obj(*sess);
	if (!sess)
		return ERR_PTR(-ENOMEM);
	rtrs_clt_sess_init(sess, ops, cfg);
	err = rtrs_clt_alloc_queues(sess, cfg) ?: rtrs_clt_sess_publish(sess, cfg->name);
	if (err) {
		put_device(&sess->dev);
		return ERR_PTR(err);
	}

	rtrs_port_subscribe(&sess->port_nb);
	err = cfg->allow_partial ? rtrs_clt_connect_any(sess, cfg) :
				   rtrs_clt_connect_all(sess, cfg);
	err = err ?: rtrs_clt_hand_over(sess);
	if (err) {
		rtrs_clt_close(sess);
		return ERR_PTR(err);
	}
	return sess;
}
EXPORT_SYMBOL(rtrs_clt_open_config);

/**
 * rtrs_clt_open() - open a session, all of whose paths must connect
 * @ops: its callback; copied
 * @name: see &struct rtrs_clt_config, as for the other arguments
 * @paths: the paths
 * @path_cnt: how many
 * @port: server port for paths that are added later
 * @pdu_sz: ignored
 * @reconnect_delay_sec: longest pause between attempts
 * @max_reconnect_attempts: failures in a row before a path is left down
 * @nr_poll_queues: polled connections per path
 *
 * Context: Sleeps.
 * Return: as rtrs_clt_open_config().
 */
struct rtrs_clt_sess *rtrs_clt_open(struct rtrs_clt_ops *ops, const char *name,
				    const struct rtrs_addr *paths,
				    size_t path_cnt, u16 port, size_t pdu_sz,
				    u8 reconnect_delay_sec,
				    s16 max_reconnect_attempts,
				    u32 nr_poll_queues)
{
	struct rtrs_clt_config cfg = {
		.name = name,
		.paths = paths,
		.path_cnt = path_cnt,
		.port = port,
		.reconnect_delay_sec = reconnect_delay_sec,
		.max_reconnect_attempts = max_reconnect_attempts,
		.nr_poll_queues = nr_poll_queues,
	};

	return rtrs_clt_open_config(ops, &cfg);
}
EXPORT_SYMBOL(rtrs_clt_open);

/**
 * rtrs_clt_shutdown() - drop a session's paths for good
 * @sess: the session, which still has to be closed
 *
 * On return every request has completed, and new ones are refused.
 *
 * Context: Sleeps, but does not wait for the server.
 */
void rtrs_clt_shutdown(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_path *path;

	mutex_lock(&sess->lock);
	sess->shut_down = true;
	list_for_each_entry(path, &sess->paths, entry)
		if (!path->leaving)
			rtrs_clt_post_event(path, RTRS_CLT_EV_STOP);
	mutex_unlock(&sess->lock);
	wait_event(sess->wait, !atomic_read_acquire(&sess->nr_carrying));
}
EXPORT_SYMBOL(rtrs_clt_shutdown);

/**
 * rtrs_clt_close() - close a session
 * @sess: the session
 *
 * Completes every request and waits until all permits are returned. No
 * callback runs afterwards, and the name is free.
 *
 * Context: Sleeps. Not from the session's callbacks.
 */
void rtrs_clt_close(struct rtrs_clt_sess *sess)
{
	rtrs_clt_shutdown(sess);
	rtrs_port_unsubscribe(&sess->port_nb);
	rtrs_clt_destroy_paths(sess);

	mutex_lock(&rtrs_clt_names_lock);
	kobject_put(sess->paths_dir);
	device_del(&sess->dev);
	mutex_unlock(&rtrs_clt_names_lock);

	flush_work(&sess->link_work);
	if (sess->permits)
		rtrs_slots_wait_for_all(&sess->slots);
	synchronize_rcu();
	timer_delete_sync(&sess->watch);
	cancel_work_sync(&sess->poll_work);
	cancel_delayed_work_sync(&sess->ghost_work);
	cancel_delayed_work_sync(&sess->fence_work);
	cancel_work_sync(&sess->link_work);
	rtrs_clt_forget_losses(sess);
	put_device(&sess->dev);
}
EXPORT_SYMBOL(rtrs_clt_close);

static void rtrs_clt_free_globals(void)
{
	if (rtrs_clt_link_wq)
		destroy_workqueue(rtrs_clt_link_wq);
	if (rtrs_clt_wq)
		destroy_workqueue(rtrs_clt_wq);
	rtrs_keyring_destroy(rtrs_clt_keyring);
}

static int __init rtrs_clt_init(void)
{
	int err;

	rtrs_clt_keyring = rtrs_keyring_create(".rtrs_client");
	if (IS_ERR(rtrs_clt_keyring))
		return PTR_ERR(rtrs_clt_keyring);
	keyring_serial = key_serial(rtrs_clt_keyring);
	rtrs_clt_tunables_init();

	/* Two, as the one rescuer of each must not wait for its own queue. */
	rtrs_clt_wq = alloc_workqueue("rtrs_clt", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	rtrs_clt_link_wq = alloc_workqueue("rtrs_clt_link", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	err = rtrs_clt_wq && rtrs_clt_link_wq ? class_register(&rtrs_clt_class) : -ENOMEM;
	if (err)
		rtrs_clt_free_globals();
	return err;
}

static void __exit rtrs_clt_exit(void)
{
	class_unregister(&rtrs_clt_class);
	rtrs_clt_free_globals();
}

module_init(rtrs_clt_init);
module_exit(rtrs_clt_exit);

MODULE_DESCRIPTION("RDMA multipath transport: client");
MODULE_LICENSE("GPL");

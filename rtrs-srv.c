// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server module: its parameters, and the opening and closing of servers.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/key.h>
#include <linux/module.h>
#include <linux/ratelimit.h>
#include <linux/wait_bit.h>

#include "rtrs-srv-pri.h"

#define CREATE_TRACE_POINTS
#include "rtrs_srv_trace.h"

#define RTRS_SRV_LOG_INTERVAL	(5 * HZ)
#define RTRS_SRV_LOG_BURST	50

struct rtrs_srv_params rtrs_srv_params __read_mostly = {
	.always_invalidate = true,
	.max_chunk_size = SZ_128K,
	.sess_queue_depth = 512,
	.max_io_size = RTRS_SRV_MAX_IO_SIZE,
	.inline_size = RTRS_MIN_INLINE_SIZE,
	.session_memory_mb = 64,
	.max_sessions = 4096,
	.max_paths = RTRS_MAX_PATHS,
	.max_connections = RTRS_MAX_CONS,
	.max_handshakes = 256,
};

module_param_named(always_invalidate, rtrs_srv_params.always_invalidate, bool, 0444);
MODULE_PARM_DESC(always_invalidate,
		 "Keep protocol 2.0 clients from altering requests in progress (default: Y)");
module_param_named(max_chunk_size, rtrs_srv_params.max_chunk_size, int, 0444);
MODULE_PARM_DESC(max_chunk_size, "Bytes per slot of a protocol 2.0 path (default: 131072)");
module_param_named(sess_queue_depth, rtrs_srv_params.sess_queue_depth, int, 0444);
MODULE_PARM_DESC(sess_queue_depth, "Slots per session (default: 512)");
module_param_named(max_io_size, rtrs_srv_params.max_io_size, uint, 0444);
MODULE_PARM_DESC(max_io_size, "Largest request of an extended path (default: 1048576)");
module_param_named(inline_size, rtrs_srv_params.inline_size, uint, 0444);
MODULE_PARM_DESC(inline_size, "Largest message of an extended path (default: 8192)");
module_param_named(memory_budget_mb, rtrs_srv_params.memory_budget_mb, uint, 0644);
MODULE_PARM_DESC(memory_budget_mb, "MiB for all sessions (default: 0, half of the memory)");
module_param_named(session_memory_mb, rtrs_srv_params.session_memory_mb, uint, 0644);
MODULE_PARM_DESC(session_memory_mb, "MiB that load may add to one session (default: 64)");
module_param_named(max_sessions, rtrs_srv_params.max_sessions, uint, 0644);
MODULE_PARM_DESC(max_sessions, "Most sessions (default: 4096)");
module_param_named(max_paths, rtrs_srv_params.max_paths, uint, 0644);
MODULE_PARM_DESC(max_paths, "Most paths of a session (default: 128)");
module_param_named(max_connections, rtrs_srv_params.max_connections, uint, 0644);
MODULE_PARM_DESC(max_connections, "Most connections of a path (default: 4096)");
module_param_named(max_handshakes, rtrs_srv_params.max_handshakes, uint, 0644);
MODULE_PARM_DESC(max_handshakes, "Most paths that are not yet admitted (default: 256)");
module_param_named(require_auth, rtrs_srv_params.require_auth, bool, 0644);
MODULE_PARM_DESC(require_auth, "Refuse clients that do not authenticate (default: N)");

static int rtrs_srv_keyring_serial;
module_param_named(keyring, rtrs_srv_keyring_serial, int, 0444);
MODULE_PARM_DESC(keyring, "Shows the serial number of the keyring for clients' secrets");

/* Guards the lists of paths and sessions, and is never held to wait for a peer. */
DEFINE_MUTEX(rtrs_srv_mutex);
LIST_HEAD(rtrs_srv_paths);
struct key *rtrs_srv_keyring;
struct workqueue_struct *rtrs_srv_path_wq;
/* Apart from the next, whose workers can all be held up by the consumer. */
struct workqueue_struct *rtrs_srv_service_wq;
struct workqueue_struct *rtrs_srv_io_wq;

/* One each for strangers and admitted clients, so that a flood hides nothing. */
static struct ratelimit_state rtrs_srv_log_limit[2];

/* What a peer does is no fault of this kernel, so it is never a warning. */
void rtrs_srv_log(bool admitted, const char *fmt, ...)
{
	struct va_format vaf = { .fmt = fmt };
	va_list args;

	if (!__ratelimit(&rtrs_srv_log_limit[admitted]))
		return;
	va_start(args, fmt);
	vaf.va = &args;
	pr_notice("%pV", &vaf);
	va_end(args);
}

static void rtrs_srv_size_ctx(struct rtrs_srv_ctx *ctx)
{
	u32 chunk_size = rtrs_srv_params.max_chunk_size;

	ctx->max_io_size = rtrs_srv_params.max_io_size;
	if (ctx->ops.rdma_ev_vec) {
		ctx->piece_size = max_t(u32, RTRS_SRV_PIECE_SIZE, chunk_size / RTRS_SRV_MAX_VECS);
	} else {
		ctx->piece_size = chunk_size;
		ctx->max_io_size = min(ctx->max_io_size, chunk_size);
	}
	ctx->piece_size = PAGE_ALIGN(ctx->piece_size);
}

static bool rtrs_srv_config_valid(const struct rtrs_srv_config *cfg)
{
	size_t i;

	for (i = 0; i < cfg->addr_cnt; i++)
		if (!rdma_addr_size((const struct sockaddr *)&cfg->addrs[i]))
			return false;
	return true;
}

/**
 * rtrs_srv_open_config() - start a server
 * @ops: its callbacks, which are copied
 * @cfg: where it listens, which is copied
 *
 * The server listens on RDMA devices and addresses as they appear, so none has
 * to exist yet.
 *
 * Context: May sleep.
 * Return: the server, or an ERR_PTR(): -EINVAL if a callback is missing or an
 * address is of no known family, -EADDRINUSE if the port is taken, -ENOMEM.
 */
struct rtrs_srv_ctx *rtrs_srv_open_config(const struct rtrs_srv_ops *ops,
					  const struct rtrs_srv_config *cfg)
{
	struct rtrs_srv_ctx *ctx;
	size_t i;
	int err;

	if (!ops->link_ev || !(ops->rdma_ev || ops->rdma_ev_vec) || !rtrs_srv_config_valid(cfg))
		return ERR_PTR(-EINVAL);
	ctx = kzalloc(struct_size(ctx, addrs, cfg->addr_cnt), GFP_KERNEL);
	if (!ctx)
		return ERR_PTR(-ENOMEM);
	ctx->ops = *ops;
	ctx->port = cfg->port;
	ctx->addr_cnt = cfg->addr_cnt;
	for (i = 0; i < cfg->addr_cnt; i++)
		rtrs_addr_copy(&ctx->addrs[i], &cfg->addrs[i]);
	rtrs_srv_size_ctx(ctx);

	err = rtrs_srv_reserve_init(ctx) ?: rtrs_srv_listen(ctx);
	if (err) {
		rtrs_srv_close(ctx);
		return ERR_PTR(err);
	}
	return ctx;
}
EXPORT_SYMBOL(rtrs_srv_open_config);

/**
 * rtrs_srv_open() - start a server on every address
 * @ops: its callbacks, which are copied
 * @port: its port
 *
 * Context: May sleep.
 * Return: as rtrs_srv_open_config().
 */
struct rtrs_srv_ctx *rtrs_srv_open(struct rtrs_srv_ops *ops, u16 port)
{
	struct rtrs_srv_config cfg = { .port = port };

	return rtrs_srv_open_config(ops, &cfg);
}
EXPORT_SYMBOL(rtrs_srv_open);

/**
 * rtrs_srv_close() - stop a server and free it
 * @ctx: the server
 *
 * Drops every path, and waits for the consumer to answer the requests that it
 * has. No callback runs after this returns.
 *
 * Context: May sleep; not from a callback.
 */
void rtrs_srv_close(struct rtrs_srv_ctx *ctx)
{
	struct rtrs_srv_path *path;

	rtrs_srv_unlisten(ctx);

	mutex_lock(&rtrs_srv_mutex);
	list_for_each_entry(path, &rtrs_srv_paths, entry)
		if (path->ctx == ctx)
			rtrs_srv_fail(path, -ESHUTDOWN, "the server is closing");
	mutex_unlock(&rtrs_srv_mutex);

	wait_var_event(&ctx->nr_paths, !atomic_read(&ctx->nr_paths));
	mempool_exit(&ctx->reserve);
	kfree(ctx);
}
EXPORT_SYMBOL(rtrs_srv_close);

static int rtrs_srv_port_event(struct notifier_block *nb, unsigned long type, void *event)
{
	struct rtrs_srv_path *path;

	mutex_lock(&rtrs_srv_mutex);
	list_for_each_entry(path, &rtrs_srv_paths, entry)
		if (path->service)
			rtrs_port_check(&path->service->base, event);
	mutex_unlock(&rtrs_srv_mutex);
	return NOTIFY_OK;
}

static struct notifier_block rtrs_srv_port_notifier = {
	.notifier_call = rtrs_srv_port_event,
};

static const char * __init rtrs_srv_param_mistake(const struct rtrs_srv_params *p)
{
	if (p->max_chunk_size < SZ_8K || !is_power_of_2(p->max_chunk_size))
		return "max_chunk_size must be a power of two, at least 8192";
	if (p->sess_queue_depth < 1 || p->sess_queue_depth > U16_MAX)
		return "sess_queue_depth must be 1 to 65535";
	if (!rtrs_chunks_addressable(p->sess_queue_depth, p->max_chunk_size))
		return "sess_queue_depth and max_chunk_size together must fit in 28 bits";
	if (p->max_io_size < SZ_4K || p->max_io_size > RTRS_SRV_MAX_IO_SIZE)
		return "max_io_size must be 4096 to 1048576";
	if (p->inline_size < RTRS_MIN_INLINE_SIZE || p->inline_size > RTRS_MAX_INLINE_SIZE ||
	    !is_power_of_2(p->inline_size))
		return "inline_size must be 8192, 16384 or 32768";
	return NULL;
}

static void rtrs_srv_destroy_workqueues(void)
{
	if (rtrs_srv_path_wq)
		destroy_workqueue(rtrs_srv_path_wq);
	if (rtrs_srv_service_wq)
		destroy_workqueue(rtrs_srv_service_wq);
	if (rtrs_srv_io_wq)
		destroy_workqueue(rtrs_srv_io_wq);
}

static int __init rtrs_srv_create_workqueues(void)
{
	unsigned int flags = WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM;

	rtrs_srv_path_wq = alloc_workqueue("rtrs_srv_path", WQ_UNBOUND, WQ_MAX_ACTIVE);
	rtrs_srv_service_wq = alloc_workqueue("rtrs_srv_service", flags, 0);
	rtrs_srv_io_wq = alloc_workqueue("rtrs_srv_io", flags, WQ_MAX_ACTIVE);
	return rtrs_srv_path_wq && rtrs_srv_service_wq && rtrs_srv_io_wq ? 0 : -ENOMEM;
}

static int __init rtrs_srv_init(void)
{
	const char *mistake = rtrs_srv_param_mistake(&rtrs_srv_params);
	int err, i;

	if (mistake) {
		pr_err("%s\n", mistake);
		return -EINVAL;
	}
	for (i = 0; i < ARRAY_SIZE(rtrs_srv_log_limit); i++) {
		ratelimit_state_init(&rtrs_srv_log_limit[i], RTRS_SRV_LOG_INTERVAL,
				     RTRS_SRV_LOG_BURST);
		ratelimit_set_flags(&rtrs_srv_log_limit[i], RATELIMIT_MSG_ON_RELEASE);
	}

	rtrs_srv_keyring = rtrs_keyring_create(".rtrs_server");
	if (IS_ERR(rtrs_srv_keyring))
		return PTR_ERR(rtrs_srv_keyring);
	rtrs_srv_keyring_serial = key_serial(rtrs_srv_keyring);

	err = rtrs_srv_create_workqueues() ?: rtrs_srv_mem_init();
	if (err)
		goto destroy_workqueues;
	err = rtrs_srv_sysfs_init();
	if (err)
		goto exit_mem;
	rtrs_port_subscribe(&rtrs_srv_port_notifier);
	return 0;

exit_mem:
	rtrs_srv_mem_exit();
destroy_workqueues:
	rtrs_srv_destroy_workqueues();
	rtrs_keyring_destroy(rtrs_srv_keyring);
	return err;
}

static void __exit rtrs_srv_exit(void)
{
	rtrs_port_unsubscribe(&rtrs_srv_port_notifier);
	rtrs_srv_destroy_workqueues();
	rtrs_srv_sysfs_exit();
	rtrs_srv_mem_exit();
	rtrs_keyring_destroy(rtrs_srv_keyring);
}

module_init(rtrs_srv_init);
module_exit(rtrs_srv_exit);

MODULE_DESCRIPTION("RDMA multipath transport: server");
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server module's parameters, with their defaults and ranges.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "core/wire.h"
#include "params.h"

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
	.max_joins = 8,
};

static int rtrs_srv_set_busy_poll(const char *text, const struct kernel_param *kp)
{
	return param_set_uint_minmax(text, kp, 0, RTRS_SRV_MAX_BUSY_POLL_US);
}

static const struct kernel_param_ops rtrs_srv_busy_poll_ops = {
	.set = rtrs_srv_set_busy_poll,
	.get = param_get_uint,
};

module_param_named(always_invalidate, rtrs_srv_params.always_invalidate, bool, 0444);
MODULE_PARM_DESC(always_invalidate,
		 "Keep legacy clients from altering requests in progress (default: Y)");
module_param_named(max_chunk_size, rtrs_srv_params.max_chunk_size, int, 0444);
MODULE_PARM_DESC(max_chunk_size, "Bytes per slot of a legacy path (default: 131072)");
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
module_param_named(max_joins, rtrs_srv_params.max_joins, uint, 0644);
MODULE_PARM_DESC(max_joins, "Paths that one adapter connects at a time (default: 8; 0: all)");
module_param_cb(busy_poll_us, &rtrs_srv_busy_poll_ops, &rtrs_srv_params.busy_poll_us, 0644);
MODULE_PARM_DESC(busy_poll_us, "Microseconds to poll a connection after its last IO (default: 0)");
module_param_named(require_auth, rtrs_srv_params.require_auth, bool, 0644);
MODULE_PARM_DESC(require_auth, "Refuse clients that do not authenticate (default: N)");
module_param_named(keyring, rtrs_srv_params.keyring, int, 0444);
MODULE_PARM_DESC(keyring, "Shows the serial number of the keyring for clients' secrets");

static const char * __init rtrs_srv_params_mistake(const struct rtrs_srv_params *p)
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

int __init rtrs_srv_params_check(void)
{
	const char *mistake = rtrs_srv_params_mistake(&rtrs_srv_params);

	if (!mistake)
		return 0;
	pr_err("%s\n", mistake);
	return -EINVAL;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The server module's parameters.
 */
#ifndef RTRS_SRV_PARAMS_H
#define RTRS_SRV_PARAMS_H

#include <linux/sizes.h>
#include <linux/types.h>

/* The most that the max_io_size parameter can be. */
#define RTRS_SRV_MAX_IO_SIZE	SZ_1M

/* The most that the busy_poll_us parameter can be. */
#define RTRS_SRV_MAX_BUSY_POLL_US	100000

struct rtrs_srv_params {
	/* These are fixed once the module is loaded. */
	bool always_invalidate;
	int max_chunk_size;
	int sess_queue_depth;
	unsigned int max_io_size;
	unsigned int inline_size;
	int keyring;

	/* These can be written at any time, so they are read with READ_ONCE(). */
	bool require_auth;
	unsigned int memory_budget_mb;
	unsigned int session_memory_mb;
	unsigned int max_sessions;
	unsigned int max_paths;
	unsigned int max_connections;
	unsigned int max_handshakes;
	unsigned int max_joins;
	unsigned int busy_poll_us;
};

extern struct rtrs_srv_params rtrs_srv_params;

int rtrs_srv_params_check(void);

#endif /* RTRS_SRV_PARAMS_H */

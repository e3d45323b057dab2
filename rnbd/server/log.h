/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Log lines that a client can cause.
 */
#ifndef RNBD_SERVER_LOG_H
#define RNBD_SERVER_LOG_H

#include <linux/printk.h>
#include <linux/ratelimit.h>

/**
 * struct rnbd_srv_log - one session's share of the kernel's log
 * @sess_name: starts each line; it belongs to the session
 * @limit: bounds the session's lines
 */
struct rnbd_srv_log {
	const char *sess_name;
	struct ratelimit_state limit;
};

void rnbd_srv_log_init(struct rnbd_srv_log *log, const char *sess_name);
bool rnbd_srv_may_log(struct rnbd_srv_log *log);

/* Prints a line with @level, such as pr_warn, unless a limit has been reached. */
#define rnbd_srv_log(log, level, fmt, ...) \
	do { \
		struct rnbd_srv_log *logged = (log); \
		if (rnbd_srv_may_log(logged)) \
			level("session %s: " fmt "\n", logged->sess_name, ##__VA_ARGS__); \
	} while (0)

#endif /* RNBD_SERVER_LOG_H */

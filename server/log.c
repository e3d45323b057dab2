// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Log messages about clients. What a client does is no fault of this kernel, so
 * the messages are notices, never warnings, and their rate is limited. Refusals
 * are counted too, since the log may leave some out.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/errno.h>
#include <linux/printk.h>
#include <linux/ratelimit.h>

#include "log.h"

#define RTRS_SRV_LOG_LIMIT(name) \
	RATELIMIT_STATE_INIT_FLAGS(name, 5 * HZ, 50, RATELIMIT_MSG_ON_RELEASE)

/* With separate limits, a flood of refusals cannot hide news of real sessions. */
static struct ratelimit_state rtrs_srv_admitted_limit =
	RTRS_SRV_LOG_LIMIT(rtrs_srv_admitted_limit);
static struct ratelimit_state rtrs_srv_unadmitted_limit =
	RTRS_SRV_LOG_LIMIT(rtrs_srv_unadmitted_limit);

/* @admitted tells whether the message is about a link that is in a session. */
void rtrs_srv_log(bool admitted, const char *fmt, ...)
{
	struct va_format vaf = { .fmt = fmt };
	va_list args;

	if (!__ratelimit(admitted ? &rtrs_srv_admitted_limit : &rtrs_srv_unadmitted_limit))
		return;
	va_start(args, fmt);
	vaf.va = &args;
	pr_notice("%pV", &vaf);
	va_end(args);
}

struct rtrs_srv_refusals rtrs_srv_refusals;

void rtrs_srv_count_refusal(int err)
{
	atomic_long_inc(&rtrs_srv_refusals.paths);
	if (err == -EKEYREJECTED || err == -ENOKEY)
		atomic_long_inc(&rtrs_srv_refusals.authentications);
}

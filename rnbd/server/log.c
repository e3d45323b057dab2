// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Clients must not be able to flood the log. Each session has a limit, so that it
 * cannot silence the others, and all sessions together have a further one.
 */

#include "log.h"

#define RNBD_SRV_LOG_INTERVAL	(5 * HZ)
#define RNBD_SRV_LOG_PER_SESS	20
#define RNBD_SRV_LOG_IN_ALL	100

/*
 * Both limits have RATELIMIT_MSG_ON_RELEASE, because the counts of suppressed
 * lines would otherwise be further lines, and without a bound.
 */
static struct ratelimit_state rnbd_srv_log_limit =
	RATELIMIT_STATE_INIT_FLAGS(rnbd_srv_log_limit, RNBD_SRV_LOG_INTERVAL,
				   RNBD_SRV_LOG_IN_ALL, RATELIMIT_MSG_ON_RELEASE);

void rnbd_srv_log_init(struct rnbd_srv_log *log, const char *sess_name)
{
	log->sess_name = sess_name;
	ratelimit_state_init(&log->limit, RNBD_SRV_LOG_INTERVAL, RNBD_SRV_LOG_PER_SESS);
	ratelimit_set_flags(&log->limit, RATELIMIT_MSG_ON_RELEASE);
}

bool rnbd_srv_may_log(struct rnbd_srv_log *log)
{
	return __ratelimit(&log->limit) && __ratelimit(&rnbd_srv_log_limit);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_TRANSPORT_H
#define RNBD_CLT_TRANSPORT_H

#include <linux/jiffies.h>

#include "rtrs.h"

/* The pause before looking again at something that the transport does not signal. */
#define RNBD_CLT_RETRY		msecs_to_jiffies(10)

/**
 * struct rnbd_clt_transport - what every sender needs to know of its session
 * @rtrs: the RTRS session
 * @max_io_size: most data bytes in one request, which a reconnect can change
 * @epoch: counts the session's outages. A device id is valid only in the epoch
 *	in which the server gave it out
 *
 * session.c sets @rtrs and advances @epoch.
 */
struct rnbd_clt_transport {
	struct rtrs_clt_sess *rtrs;
	u32 max_io_size;
	u32 epoch;
};

static inline void rnbd_clt_transport_update_limits(struct rnbd_clt_transport *transport)
{
	struct rtrs_attrs attrs;

	if (!rtrs_clt_query(transport->rtrs, &attrs))
		WRITE_ONCE(transport->max_io_size, attrs.max_io_size);
}

#endif /* RNBD_CLT_TRANSPORT_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_MULTIPATH_H
#define RTRS_CLT_MULTIPATH_H

#include <linux/list.h>

#include "liveness.h"
#include "policy.h"
#include "rtrs.h"

struct rtrs_clt_link;
struct rtrs_clt_proto;

/**
 * struct rtrs_clt_multipath - the links of a session that are up
 * @links: the links, oldest path first. The IO path reads the list under RCU.
 * @policy: chooses among them
 * @liveness: watches them
 * @limits: what all of them can carry
 * @proto: the protocol of the link that came up last
 * @sess_id: that link's session id, if @proto identifies servers
 * @server_id: the id of the last server that had one, or 0
 * @lock: the session's lock, which guards changes of @links and what follows @liveness
 */
struct rtrs_clt_multipath {
	struct list_head links;
	struct rtrs_clt_policy policy;
	struct rtrs_clt_liveness liveness;
	struct rtrs_attrs limits;
	const struct rtrs_clt_proto *proto;
	u64 sess_id;
	u64 server_id;
	struct mutex *lock; /* &rtrs_clt_sess.lock */
};

int rtrs_clt_multipath_init(struct rtrs_clt_multipath *mp, struct mutex *lock,
			    const struct rtrs_clt_settings *settings);
void rtrs_clt_multipath_stop(struct rtrs_clt_multipath *mp);
void rtrs_clt_multipath_exit(struct rtrs_clt_multipath *mp);

bool rtrs_clt_multipath_same_server(struct rtrs_clt_multipath *mp,
				    const struct rtrs_clt_link *link);
void rtrs_clt_multipath_demand_answers(struct rtrs_clt_multipath *mp);
void rtrs_clt_multipath_add(struct rtrs_clt_multipath *mp, struct rtrs_clt_link *link,
			    u32 nr_permits);
void rtrs_clt_multipath_remove(struct rtrs_clt_multipath *mp, struct rtrs_clt_link *link);
void rtrs_clt_multipath_serve(struct rtrs_clt_multipath *mp);
bool rtrs_clt_multipath_is_serving(struct rtrs_clt_multipath *mp);
void rtrs_clt_multipath_get_limits(const struct rtrs_clt_multipath *mp, struct rtrs_attrs *limits);

int rtrs_clt_multipath_submit(struct rtrs_clt_multipath *mp, struct rtrs_permit *permit, bool more,
			      bool resend);
bool rtrs_clt_multipath_submit_empty(struct rtrs_clt_multipath *mp, struct rtrs_permit *permit);
void rtrs_clt_multipath_flush(struct rtrs_clt_multipath *mp, u16 cid);
int rtrs_clt_multipath_poll(struct rtrs_clt_multipath *mp, u16 cid);

static inline bool rtrs_clt_multipath_has_links(const struct rtrs_clt_multipath *mp)
{
	return !list_empty(&mp->links);
}

#endif /* RTRS_CLT_MULTIPATH_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_STALE_H
#define RTRS_CLT_STALE_H

#include <linux/socket.h>
#include <linux/uuid.h>
#include <rdma/ib_sa.h>

/**
 * struct rtrs_clt_stale_query - asks a legacy server whether it still has a lost link
 * @src: the local address of a link that is up
 * @dst: the server's address on that link
 * @route: that link's route, if @has_route
 * @has_route: the subnet administrator need not be asked
 * @sess_uuid: the session
 * @path_uuid: the path of the lost link
 * @timeout_ms: for how long to wait
 */
struct rtrs_clt_stale_query {
	struct sockaddr_storage src;
	struct sockaddr_storage dst;
	struct sa_path_rec route;
	bool has_route;
	uuid_t sess_uuid;
	uuid_t path_uuid;
	u32 timeout_ms;
};

bool rtrs_clt_stale_link_is_gone(struct rtrs_clt_stale_query *query);

#endif /* RTRS_CLT_STALE_H */

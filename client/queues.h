/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_QUEUES_H
#define RTRS_CLT_QUEUES_H

#include <linux/types.h>

struct rtrs_clt_config;

/* Connection 0 carries the handshake, heartbeats, fences and administrative requests. */
#define RTRS_CLT_SERVICE_CID	0

/**
 * struct rtrs_clt_queues - which connection of a link serves which queue
 * @cid: the connection's number, for each queue
 * @nr_queues: one queue for each possible CPU, and then the poll queues
 * @nr_cons: connections of each link: the service connection, then the
 *	interrupt-driven ones, and last one for each poll queue
 * @nr_io_cons: how many of them are interrupt-driven IO connections
 *
 * None of this changes during a session.
 */
struct rtrs_clt_queues {
	u16 *cid;
	u32 nr_queues;
	u32 nr_cons;
	u32 nr_io_cons;
};

int rtrs_clt_queues_init(struct rtrs_clt_queues *queues, const struct rtrs_clt_config *cfg);
void rtrs_clt_queues_exit(struct rtrs_clt_queues *queues);
int rtrs_clt_queues_first_cpu(const struct rtrs_clt_queues *queues, u16 cid);

/* The connections from this number on are polled. There may be none. */
static inline u32 rtrs_clt_queues_first_polled(const struct rtrs_clt_queues *queues)
{
	return 1 + queues->nr_io_cons;
}

#endif /* RTRS_CLT_QUEUES_H */

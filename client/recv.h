/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_RECV_H
#define RTRS_CLT_RECV_H

#include <rdma/ib_verbs.h>

struct rtrs_clt_con;
struct rtrs_clt_recv_ring;

/**
 * struct rtrs_clt_recvs - the receives of one connection
 * @ring: their buffers, or NULL until the handshake's last step
 * @count: how many there are
 * @next: the one that completes next, as they do in the order of posting
 * @nr_spent: how many before that one are not yet posted again
 * @failed: one has failed, so @next is out of step and the later ones are ignored
 * @cqe: the completion handler of all of them
 *
 * Once the receives are posted, only the completion handler touches this.
 */
struct rtrs_clt_recvs {
	struct rtrs_clt_recv_ring *ring;
	u32 count;
	u32 next;
	u32 nr_spent;
	bool failed;
	struct ib_cqe cqe;
};

u32 rtrs_clt_recvs_wanted(const struct rtrs_clt_con *con);
int rtrs_clt_recvs_start(struct rtrs_clt_con *con, u32 credits);
void rtrs_clt_recvs_free(struct rtrs_clt_con *con);
void rtrs_clt_recv_copy(struct rtrs_clt_con *con, void *msg, size_t size);

#endif /* RTRS_CLT_RECV_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_RECV_H
#define RTRS_CLT_RECV_H

#include <linux/types.h>

struct ib_recv_wr;
struct ib_wc;
struct rtrs_clt_con;
struct rtrs_clt_recv;

/**
 * struct rtrs_clt_recvs - the receives of one connection
 * @all: the receives, or NULL until the handshake's last step
 * @spent: a chain of those that have completed and are not yet posted again
 * @nr_spent: its length
 *
 * Once the receives are posted, only the completion handler touches this.
 */
struct rtrs_clt_recvs {
	struct rtrs_clt_recv *all;
	struct ib_recv_wr *spent;
	u32 nr_spent;
};

u32 rtrs_clt_recvs_wanted(const struct rtrs_clt_con *con);
int rtrs_clt_recvs_start(struct rtrs_clt_con *con, u32 credits);
void rtrs_clt_recvs_free(struct rtrs_clt_con *con);
void rtrs_clt_recv_copy(struct rtrs_clt_con *con, const struct ib_wc *wc, void *msg, size_t size);

#endif /* RTRS_CLT_RECV_H */

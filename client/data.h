/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_DATA_H
#define RTRS_CLT_DATA_H

#include <linux/scatterlist.h>

#include "permits.h"

struct rtrs_clt_link;
struct rtrs_clt_req;

void rtrs_clt_data_copy(const struct rtrs_permit *permit, void *buf);
int rtrs_clt_data_map(struct rtrs_clt_link *link, struct rtrs_clt_req *req);
void rtrs_clt_data_unmap(struct rtrs_clt_link *link, struct rtrs_clt_req *req);

/* Returns whether the permit's scatterlist holds as much as rtrs_clt_data_copy() will copy. */
static inline bool rtrs_clt_data_is_whole(const struct rtrs_permit *permit)
{
	if (!permit->len || likely(permit->sg->length >= permit->len))
		return true;
	return (u32)sg_nents_for_len(permit->sg, permit->len) <= permit->sg_cnt;
}

#endif /* RTRS_CLT_DATA_H */

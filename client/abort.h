/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_ABORT_H
#define RTRS_CLT_ABORT_H

#include <linux/list.h>

struct rtrs_clt_link;

bool rtrs_clt_abort_on_link(struct rtrs_clt_link *link, struct list_head *unsent);

#endif /* RTRS_CLT_ABORT_H */

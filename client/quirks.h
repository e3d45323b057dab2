/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_QUIRKS_H
#define RTRS_CLT_QUIRKS_H

struct ib_cq;

bool rtrs_clt_quirk_cq_is_pending(const struct ib_cq *cq);
void rtrs_clt_quirk_park_cq(struct ib_cq *cq);
void rtrs_clt_quirk_free_parked_cq(struct ib_cq *cq);

#endif /* RTRS_CLT_QUIRKS_H */

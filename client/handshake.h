/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_HANDSHAKE_H
#define RTRS_CLT_HANDSHAKE_H

#include "path-state.h"

struct rtrs_clt_con;
struct rtrs_clt_link;

int rtrs_clt_handshake_step(struct rtrs_clt_link *link, enum rtrs_clt_state state);
int rtrs_clt_handshake_send_join(struct rtrs_clt_con *con);
int rtrs_clt_handshake_check_join(struct rtrs_clt_con *con);

#endif /* RTRS_CLT_HANDSHAKE_H */

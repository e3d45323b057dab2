/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_SERVER_DISCOVER_H
#define RNBD_SERVER_DISCOVER_H

#include "export-options.h"

struct rtrs_srv_sess;
struct sockaddr;

int rnbd_srv_discover_server(struct rtrs_srv_sess *rtrs, struct rnbd_msg_server_rsp *rsp);
void rnbd_srv_discover_exports(const struct rnbd_requester *who, const struct rnbd_msg_exports *msg,
			       struct rnbd_msg_exports_rsp *rsp);
void rnbd_srv_encode_addr(const struct sockaddr *addr, struct rnbd_prefix *to);

#endif /* RNBD_SERVER_DISCOVER_H */

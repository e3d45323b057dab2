/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the name in an OPEN to a mapping.
 */
#ifndef RNBD_SERVER_OPEN_H
#define RNBD_SERVER_OPEN_H

#include "proto.h"

struct rnbd_srv_ask;
struct rnbd_srv_sess;
struct rnbd_srv_ticket;

int rnbd_srv_open(struct rnbd_srv_sess *sess, const struct rnbd_srv_ask *ask,
		  struct rnbd_srv_ticket *ticket, union rnbd_open_reply *reply);

#endif /* RNBD_SERVER_OPEN_H */

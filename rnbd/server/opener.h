/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Serving an OPEN without letting its request hang in a disk's driver.
 */
#ifndef RNBD_SERVER_OPENER_H
#define RNBD_SERVER_OPENER_H

#include "proto.h"

struct rnbd_srv_ask;
struct rnbd_srv_sess;
struct rnbd_srv_ticket;

int rnbd_srv_opener_run(struct rnbd_srv_sess *sess, const struct rnbd_srv_ask *ask,
			struct rnbd_srv_ticket *ticket, union rnbd_open_reply *reply);

#endif /* RNBD_SERVER_OPENER_H */

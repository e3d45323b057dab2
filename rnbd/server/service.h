/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Service requests: all that a client asks for other than IO.
 */
#ifndef RNBD_SERVER_SERVICE_H
#define RNBD_SERVER_SERVICE_H

#include <linux/types.h>

struct rnbd_srv_request;
struct rnbd_srv_sess;

int rnbd_srv_service(struct rnbd_srv_sess *sess, u16 type, const struct rnbd_srv_request *req);

#endif /* RNBD_SERVER_SERVICE_H */

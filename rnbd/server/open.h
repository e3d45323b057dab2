/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the name in an OPEN to a mapping.
 */
#ifndef RNBD_SERVER_OPEN_H
#define RNBD_SERVER_OPEN_H

#include "proto.h"

struct rnbd_requester;
struct rnbd_srv_map;
struct rnbd_srv_sess;

struct rnbd_srv_map *rnbd_srv_open(struct rnbd_srv_sess *sess, const char *name,
				   enum rnbd_access_mode mode, const struct rnbd_requester *who);

#endif /* RNBD_SERVER_OPEN_H */

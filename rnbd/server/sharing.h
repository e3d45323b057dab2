/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which client is given a disk, and which claims that ends.
 */
#ifndef RNBD_SERVER_SHARING_H
#define RNBD_SERVER_SHARING_H

#include "proto.h"

struct rnbd_srv_ask;
struct rnbd_srv_map;

/**
 * struct rnbd_srv_rights - what an export allows beyond a single writer
 * @may_share: a second writer may join for a migration
 * @may_take_over: a client may take the disk from another
 */
struct rnbd_srv_rights {
	bool may_share;
	bool may_take_over;
};

int rnbd_srv_check_claim(const struct rnbd_srv_ask *ask, struct rnbd_msg_lost_rsp *loss);
void rnbd_srv_await_namesake(const struct rnbd_srv_map *map);
int rnbd_srv_admit(struct rnbd_srv_map *map, const struct rnbd_srv_rights *rights,
		   struct rnbd_msg_lost_rsp *loss);
int rnbd_srv_take_over(struct rnbd_srv_map *map, const struct rnbd_srv_rights *rights);
bool rnbd_srv_narrow_to_rw(struct rnbd_srv_map *map);
void rnbd_srv_exclude(struct rnbd_srv_map *map);

#endif /* RNBD_SERVER_SHARING_H */

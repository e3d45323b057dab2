/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a client gives up a disk, and how the server's operator takes it away.
 */
#ifndef RNBD_SERVER_RELEASE_H
#define RNBD_SERVER_RELEASE_H

#include "proto.h"

struct rnbd_srv_claim;
struct rnbd_srv_map;
struct rnbd_srv_map_table;

void rnbd_srv_close(struct rnbd_srv_map_table *table, u32 id);
void rnbd_srv_release(struct rnbd_srv_map_table *table, const u8 token[RNBD_ID_SIZE]);
void rnbd_srv_withdraw_grant(struct rnbd_srv_map *map);
struct rnbd_srv_claim *rnbd_srv_suspend(struct rnbd_srv_map *map);
void rnbd_srv_force_close_map(struct rnbd_srv_map *map);
int rnbd_srv_evict(const char *name, const char *sess_name, const char **why);

#endif /* RNBD_SERVER_RELEASE_H */

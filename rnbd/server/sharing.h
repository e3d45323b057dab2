/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which mappings of one block device may exist side by side.
 */
#ifndef RNBD_SERVER_SHARING_H
#define RNBD_SERVER_SHARING_H

struct rnbd_srv_map;

void rnbd_srv_await_predecessors(const struct rnbd_srv_map *map);
int rnbd_srv_check_sharing(const struct rnbd_srv_map *map);

#endif /* RNBD_SERVER_SHARING_H */

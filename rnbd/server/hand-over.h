/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What must have happened before a client may write to the disk that it was given.
 */
#ifndef RNBD_SERVER_HAND_OVER_H
#define RNBD_SERVER_HAND_OVER_H

struct rnbd_srv_map;

int rnbd_srv_hand_over(struct rnbd_srv_map *map, bool is_new);
int rnbd_srv_confirm_claim(struct rnbd_srv_map *map);

#endif /* RNBD_SERVER_HAND_OVER_H */

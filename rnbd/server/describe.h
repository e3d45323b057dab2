/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a client is told of its disk, in the replies to OPEN and STATUS.
 */
#ifndef RNBD_SERVER_DESCRIBE_H
#define RNBD_SERVER_DESCRIBE_H

struct rnbd_msg_open_rsp;
struct rnbd_srv_map;

void rnbd_srv_describe(const struct rnbd_srv_map *map, struct rnbd_msg_open_rsp *rsp);

#endif /* RNBD_SERVER_DESCRIBE_H */

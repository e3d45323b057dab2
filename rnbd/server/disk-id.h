/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The id by which a client tells whether a name still leads to the same disk.
 */
#ifndef RNBD_SERVER_DISK_ID_H
#define RNBD_SERVER_DISK_ID_H

#include "proto.h"

struct block_device;

/**
 * struct rnbd_srv_disk_id - a disk id, as the reply to OPEN carries it
 * @kind: what it was derived from
 * @bytes: a digest of that source
 */
struct rnbd_srv_disk_id {
	enum rnbd_id_kind kind;
	u8 bytes[RNBD_ID_SIZE];
};

void rnbd_srv_derive_disk_id(struct rnbd_srv_disk_id *id, struct block_device *bdev,
			     const char *given_id);

#endif /* RNBD_SERVER_DISK_ID_H */

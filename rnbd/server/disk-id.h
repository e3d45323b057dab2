/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The evidence by which both ends tell whether a name still leads to the same disk.
 */
#ifndef RNBD_SERVER_DISK_ID_H
#define RNBD_SERVER_DISK_ID_H

#include "disk-ids.h"

struct block_device;

void rnbd_srv_gather_disk_ids(struct rnbd_disk_ids *ids, struct block_device *bdev,
			      const char *given_id);
void rnbd_srv_digest_place(u8 to[RNBD_ID_SIZE], const char *place);
enum rnbd_id_kind rnbd_srv_best_evidence(const struct rnbd_disk_ids *ids, bool with_volume);

#endif /* RNBD_SERVER_DISK_ID_H */

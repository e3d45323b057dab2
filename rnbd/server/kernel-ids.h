/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Ids that the kernel offers only as files: its boot id, and the UUIDs of volumes.
 */
#ifndef RNBD_SERVER_KERNEL_IDS_H
#define RNBD_SERVER_KERNEL_IDS_H

#include "proto.h"

/* Device-mapper's UUIDs are the longest, with 128 characters. */
#define RNBD_VOLUME_UUID_SIZE	129

struct gendisk;

void rnbd_srv_get_boot_id(u8 id[RNBD_ID_SIZE]);
bool rnbd_srv_is_dm(struct gendisk *gd);
size_t rnbd_srv_get_volume_uuid(struct gendisk *gd, char uuid[RNBD_VOLUME_UUID_SIZE]);

#endif /* RNBD_SERVER_KERNEL_IDS_H */

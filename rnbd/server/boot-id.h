/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The id by which a client tells whether the server's machine has rebooted.
 */
#ifndef RNBD_SERVER_BOOT_ID_H
#define RNBD_SERVER_BOOT_ID_H

#include "proto.h"

void rnbd_srv_get_boot_id(u8 id[RNBD_ID_SIZE]);

#endif /* RNBD_SERVER_BOOT_ID_H */

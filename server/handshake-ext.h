/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The handshake of the extended protocol.
 */
#ifndef RTRS_SRV_HANDSHAKE_EXT_H
#define RTRS_SRV_HANDSHAKE_EXT_H

#include "handshake.h"

extern const struct rtrs_srv_handshake_ops rtrs_srv_ext_handshake;

int rtrs_srv_keyring_create(void);
void rtrs_srv_keyring_destroy(void);

#endif /* RTRS_SRV_HANDSHAKE_EXT_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The handshake of the legacy protocol.
 */
#ifndef RTRS_SRV_HANDSHAKE_LEGACY_H
#define RTRS_SRV_HANDSHAKE_LEGACY_H

#include "handshake.h"

extern const struct rtrs_srv_handshake_ops rtrs_srv_legacy_handshake;

#endif /* RTRS_SRV_HANDSHAKE_LEGACY_H */

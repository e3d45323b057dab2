/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ICMP echo, to tell a broken network link from one that drops only large packets. */
#ifndef RTRSCTL_PING_H
#define RTRSCTL_PING_H

#include "address.h"

#define PING_SMALL	84

bool ping(const struct route *route, int packet_size);

#endif

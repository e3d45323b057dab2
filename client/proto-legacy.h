/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_PROTO_LEGACY_H
#define RTRS_CLT_PROTO_LEGACY_H

#include "proto.h"

/**
 * struct rtrs_clt_chunk - a legacy server's buffer for one slot
 * @addr: its address
 * @rkey: its rkey, which the server may replace with each reply
 */
struct rtrs_clt_chunk {
	u64 addr;
	u32 rkey;
};

extern const struct rtrs_clt_proto rtrs_clt_proto_legacy;

#endif /* RTRS_CLT_PROTO_LEGACY_H */

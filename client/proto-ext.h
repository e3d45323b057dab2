/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_PROTO_EXT_H
#define RTRS_CLT_PROTO_EXT_H

#include "core/auth.h"
#include "core/wire.h"
#include "proto.h"

/**
 * struct rtrs_clt_ext - a link's handshake in the extended protocol
 * @hello_sent: the admission has begun
 * @expected: the message that the server has to send next
 * @hello: the link's first message, from which @key is derived
 * @key: authenticates this link, if the session has an identity
 */
struct rtrs_clt_ext {
	bool hello_sent;
	enum rtrs_msg_type expected;
	struct rtrs_msg_hello hello;
	struct rtrs_link_key key;
};

/* The extended protocol as release 1.0.0 speaks it, and with the feature CUT */
extern const struct rtrs_clt_proto rtrs_clt_proto_ext;
extern const struct rtrs_clt_proto rtrs_clt_proto_cut;

#endif /* RTRS_CLT_PROTO_EXT_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Authentication by a shared secret.
 */
#ifndef RTRS_CORE_AUTH_H
#define RTRS_CORE_AUTH_H

#include <linux/key.h>

#include "wire.h"

/* The key that both ends derive for one link, and make its tags with. */
struct rtrs_link_key {
	u8 bytes[RTRS_TAG_SIZE];
};

int rtrs_auth_init(void);
void rtrs_auth_exit(void);
struct key *rtrs_keyring_create(const char *name);
void rtrs_keyring_destroy(struct key *keyring);
int rtrs_auth_derive(struct key *keyring, const char *prefix,
		     const struct rtrs_msg_hello *hello, const u8 *nonce,
		     struct rtrs_link_key *key);
int rtrs_auth_tag(const struct rtrs_link_key *key, enum rtrs_tag_label label,
		  u16 cid, u8 *tag, size_t len);
bool rtrs_auth_verify(const struct rtrs_link_key *key, enum rtrs_tag_label label,
		      u16 cid, const u8 *tag, size_t len);

#endif /* RTRS_CORE_AUTH_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Authentication by a shared secret.
 */
#ifndef RTRS_CORE_AUTH_H
#define RTRS_CORE_AUTH_H

#include <linux/key.h>

#include "wire.h"

/*
 * What a tag is for. @generation counts the replacements of
 * connection @cid, so that the tag of one cannot be replayed to make another.
 */
struct rtrs_tag_subject {
	enum rtrs_tag_label label;
	u16 cid;
	u32 generation;
};

#define RTRS_TAG(_label, _cid, _generation) \
	((struct rtrs_tag_subject){ RTRS_TAG_##_label, (_cid), (_generation) })

#define RTRS_FINGERPRINT_SIZE	8

/* The key that both ends derive for one link, and make its tags with. */
struct rtrs_link_key {
	u8 bytes[RTRS_TAG_SIZE];
	/* Tells people which secret it comes from. */
	u8 fingerprint[RTRS_FINGERPRINT_SIZE];
};

int rtrs_auth_init(void);
void rtrs_auth_exit(void);
struct key *rtrs_keyring_create(const char *name);
void rtrs_keyring_destroy(struct key *keyring);
int rtrs_auth_derive(struct key *keyring, const char *prefix,
		     const struct rtrs_msg_hello *hello, const u8 *nonce,
		     struct rtrs_link_key *key);
int rtrs_auth_tag(const struct rtrs_link_key *key, struct rtrs_tag_subject subject,
		  u8 *tag, size_t len);
bool rtrs_auth_verify(const struct rtrs_link_key *key, struct rtrs_tag_subject subject,
		      const u8 *tag, size_t len);

#endif /* RTRS_CORE_AUTH_H */

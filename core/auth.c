// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Authentication by a shared secret. Both ends derive a key for each link from
 * the secret and the handshake's nonces, and prove that they have it with tags,
 * which are HMACs under that key. Documentation/protocol.rst has the formulas.
 *
 * Secrets are kept as "logon" keys, which user space can write but never read.
 */
#include <crypto/algapi.h>
#include <crypto/hash.h>
#include <crypto/sha2.h>
#include <keys/user-type.h>
#include <linux/cred.h>
#include <linux/key.h>

#include "rtrs.h"
#include "auth.h"

#define RTRS_SECRET_MIN		16
#define RTRS_SECRET_MAX		256
#define RTRS_FINGERPRINT_LABEL	"rtrs-fingerprint:"

/*
 * The transform is allocated when the module loads, because a reconnect must
 * not have to read a crypto module from a disk that is waiting for it.
 */
static struct crypto_shash *rtrs_hmac;
/* Guards the key that is set in rtrs_hmac. */
static DEFINE_MUTEX(rtrs_hmac_lock);

static int rtrs_hmac_digest(const void *a, size_t a_len, const void *b, size_t b_len, u8 *out)
{
	SHASH_DESC_ON_STACK(desc, rtrs_hmac);
	int err;

	lockdep_assert_held(&rtrs_hmac_lock);
	desc->tfm = rtrs_hmac;
	err = crypto_shash_init(desc);
	if (err)
		goto wipe;
	err = crypto_shash_update(desc, a, a_len);
	if (err)
		goto wipe;
	err = crypto_shash_finup(desc, b, b_len, out);
wipe:
	shash_desc_zero(desc);
	return err;
}

/* Computes the HMAC of @a followed by @b. */
static int rtrs_hmac_of(const u8 *key, size_t key_len, const void *a, size_t a_len,
			const void *b, size_t b_len, u8 *out)
{
	int err;

	mutex_lock(&rtrs_hmac_lock);
	err = crypto_shash_setkey(rtrs_hmac, key, key_len);
	if (!err)
		err = rtrs_hmac_digest(a, a_len, b, b_len, out);
	mutex_unlock(&rtrs_hmac_lock);
	return err;
}

/* Root may add, replace, list and remove keys, but not revoke the keyring. */
struct key *rtrs_keyring_create(const char *name)
{
	return keyring_alloc(name, GLOBAL_ROOT_UID, GLOBAL_ROOT_GID, current_cred(),
			     (KEY_POS_ALL | KEY_USR_ALL) &
			     ~(KEY_POS_SETATTR | KEY_USR_SETATTR),
			     KEY_ALLOC_NOT_IN_QUOTA, NULL, NULL);
}
EXPORT_SYMBOL_GPL(rtrs_keyring_create);

void rtrs_keyring_destroy(struct key *keyring)
{
	key_invalidate(keyring);
	key_put(keyring);
}
EXPORT_SYMBOL_GPL(rtrs_keyring_destroy);

/* HMAC replaces a long secret with its plain digest, so this one has a label in front. */
static void rtrs_auth_fingerprint(const struct user_key_payload *secret, struct rtrs_link_key *key)
{
	u8 input[sizeof(RTRS_FINGERPRINT_LABEL) + RTRS_SECRET_MAX] = RTRS_FINGERPRINT_LABEL;
	size_t start = strlen(RTRS_FINGERPRINT_LABEL);
	u8 digest[SHA256_DIGEST_SIZE];

	memcpy(input + start, secret->data, secret->datalen);
	sha256(input, start + secret->datalen, digest);
	memzero_explicit(input, sizeof(input));
	memcpy(key->fingerprint, digest, sizeof(key->fingerprint));
}

/*
 * Derives a link's key from the client's @hello and the server's @nonce. The
 * secret is the one named "<prefix>:<identity>" in @keyring. Returns -ENOKEY if
 * there is no such secret of a valid length.
 */
int rtrs_auth_derive(struct key *keyring, const char *prefix,
		     const struct rtrs_msg_hello *hello, const u8 *nonce,
		     struct rtrs_link_key *key)
{
	char name[sizeof("rtrs-old:") + RTRS_IDENTITY_MAX];
	const struct user_key_payload *payload;
	struct key *secret;
	int err = -ENOKEY;
	key_ref_t ref;

	scnprintf(name, sizeof(name), "%s:%s", prefix, hello->identity);
	ref = keyring_search(make_key_ref(keyring, true), &key_type_logon, name, false);
	if (IS_ERR(ref))
		return -ENOKEY;

	secret = key_ref_to_ptr(ref);
	down_read(&secret->sem);
	payload = key_validate(secret) ? NULL : user_key_payload_locked(secret);
	if (payload && payload->datalen >= RTRS_SECRET_MIN &&
	    payload->datalen <= RTRS_SECRET_MAX)
		err = rtrs_hmac_of(payload->data, payload->datalen, hello,
				   sizeof(*hello), nonce, RTRS_NONCE_SIZE, key->bytes);
	if (!err)
		rtrs_auth_fingerprint(payload, key);
	up_read(&secret->sem);
	key_put(secret);
	return err;
}
EXPORT_SYMBOL_GPL(rtrs_auth_derive);

/* Writes the first @len bytes of the tag for @subject. */
int rtrs_auth_tag(const struct rtrs_link_key *key, struct rtrs_tag_subject subject,
		  u8 *tag, size_t len)
{
	const struct {
		__le16 cid;
		__le32 generation;
	} __packed con = { cpu_to_le16(subject.cid), cpu_to_le32(subject.generation) };
	u8 full[RTRS_TAG_SIZE], label = subject.label;
	int err;

	err = rtrs_hmac_of(key->bytes, sizeof(key->bytes), &label, sizeof(label), &con,
			   subject.generation ? sizeof(con) : sizeof(con.cid), full);
	if (!err)
		memcpy(tag, full, len);
	return err;
}
EXPORT_SYMBOL_GPL(rtrs_auth_tag);

/* Whether the peer's @tag is the right one. The comparison takes constant time. */
bool rtrs_auth_verify(const struct rtrs_link_key *key, struct rtrs_tag_subject subject,
		      const u8 *tag, size_t len)
{
	u8 expected[RTRS_TAG_SIZE];

	return !rtrs_auth_tag(key, subject, expected, len) &&
	       !crypto_memneq(expected, tag, len);
}
EXPORT_SYMBOL_GPL(rtrs_auth_verify);

int rtrs_auth_init(void)
{
	rtrs_hmac = crypto_alloc_shash("hmac(sha256)", 0, 0);
	return PTR_ERR_OR_ZERO(rtrs_hmac);
}

void rtrs_auth_exit(void)
{
	crypto_free_shash(rtrs_hmac);
}

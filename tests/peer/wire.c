// SPDX-License-Identifier: GPL-2.0-or-later
/* Fields of messages, and the keys and tags of authentication. */
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>
#include <sys/random.h>

#include "check.h"

u64 get(const u8 *msg, enum field field)
{
	u64 value = 0;

	for (int i = SIZE_OF(field) - 1; i >= 0; i--)
		value = value << 8 | msg[OFFSET_OF(field) + i];
	return value;
}

/* A field that is too wide for a number is filled with the value's low byte. */
void put(u8 *msg, enum field field, u64 value)
{
	int size = SIZE_OF(field);

	for (int i = 0; i < size; i++)
		msg[OFFSET_OF(field) + i] = size > 8 ? value : value >> 8 * i;
}

void put_bytes(u8 *msg, enum field field, const void *bytes)
{
	memcpy(msg + OFFSET_OF(field), bytes, SIZE_OF(field));
}

/* A text that fills the field gets no NUL. */
void put_text(u8 *msg, enum field field, const char *text)
{
	put(msg, field, 0);
	memcpy(msg + OFFSET_OF(field), text, strnlen(text, SIZE_OF(field)));
}

bool field_is(const u8 *msg, enum field field, const void *bytes)
{
	return !memcmp(msg + OFFSET_OF(field), bytes, SIZE_OF(field));
}

bool all_bytes_are(const u8 *bytes, size_t len, u8 value)
{
	return !len || (bytes[0] == value && !memcmp(bytes, bytes + 1, len - 1));
}

/* B, the bits of a protocol 2.0 request's immediate that hold the offset. */
unsigned int offset_bits(unsigned int queue_depth)
{
	unsigned int slot_bits = 0;

	while (1U << slot_bits < queue_depth)
		slot_bits++;
	return 28 - slot_bits;
}

void random_bytes(void *bytes, size_t len)
{
	expect(getrandom(bytes, len, 0) == (ssize_t)len, "getrandom: %m");
}

void derive_key(u8 *key, const char *secret, const u8 *hello, const u8 *nonce)
{
	u8 text[HELLO_SIZE + TAG_SIZE];

	memcpy(text, hello, HELLO_SIZE);
	memcpy(text + HELLO_SIZE, nonce, TAG_SIZE);
	expect(HMAC(EVP_sha256(), secret, strlen(secret), text, sizeof(text), key, NULL),
	       "no HMAC-SHA-256");
}

void make_tag(u8 *tag, const u8 *key, enum label label, u16 cid)
{
	u8 text[] = { label, cid & 0xff, cid >> 8 };

	expect(HMAC(EVP_sha256(), key, TAG_SIZE, text, sizeof(text), tag, NULL),
	       "no HMAC-SHA-256");
}

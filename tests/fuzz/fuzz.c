// SPDX-License-Identifier: GPL-2.0-or-later
/* libFuzzer's entry, and cutting its input into pieces. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	fuzz(&(struct input){ data, size });
	return 0;
}

/* An input that runs out goes on with zeroes. */
void take(struct input *in, void *to, size_t size)
{
	size_t len = min(size, in->size);

	memset(to, 0, size);
	memcpy(to, in->data, len);
	in->data += len;
	in->size -= len;
}

u32 take_u32(struct input *in)
{
	u32 value;

	take(in, &value, sizeof(value));
	return value;
}

/* The copy has no byte to spare, so that the sanitizer sees any read past it. */
void *take_rest(struct input *in, size_t *size)
{
	void *copy = malloc(in->size);

	*size = in->size;
	take(in, copy, *size);
	return copy;
}

/* A copy of the rest as a string. It leaves the input as it is. */
char *take_text(struct input *in)
{
	return strndup((const char *)in->data, in->size);
}

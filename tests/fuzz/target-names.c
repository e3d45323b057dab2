// SPDX-License-Identifier: GPL-2.0-or-later
/* A name that passes is terminated, and harmless in sysfs, a log and a key's name. */
#include "fuzz.h"
#include "core/wire.c"

void fuzz(struct input *in)
{
	size_t size;
	char *text = take_rest(in, &size);

	if (rtrs_name_valid(text, size))
		assert(*text && strlen(text) <= RTRS_NAME_MAX && !strpbrk(text, "/.\n\033\177"));
	if (rtrs_identity_valid(text, size))
		assert(*text && strlen(text) < size && !strpbrk(text, " :;,/\n\200"));
	free(text);
}

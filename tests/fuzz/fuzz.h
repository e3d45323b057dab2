/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzz targets share. Each includes the kernel source that it tests. */
#ifndef FUZZ_H
#define FUZZ_H

#include <assert.h>

#include "shim.h"

struct input {
	const u8 *data;
	size_t size;
};

void fuzz(struct input *in);
void take(struct input *in, void *to, size_t size);
u32 take_u32(struct input *in);
void *take_rest(struct input *in, size_t *size);
char *take_text(struct input *in);

#endif

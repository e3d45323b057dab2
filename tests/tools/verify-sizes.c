// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * verify-sizes DEVICE SIZE...: direct IO of each size, for a guest that has no fio.
 * Random bytes are written and read back, with buffers at several places in a page.
 * Each write has its own part of the device, so the caller can compare the whole.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SECTOR		512
#define POISON		0x5a

static int disk;

/* The buffers start at @skew within their first page. A read must touch nothing around its own. */
static void verify(off_t offset, size_t size, size_t skew)
{
	size_t page = getpagesize(), room = (skew + size + 2 * page - 1) / page * page;
	char *written = aligned_alloc(page, room), *seen = aligned_alloc(page, room);

	if (!written || !seen)
		err(1, "buffer");
	memset(written, POISON, room);
	memset(seen, POISON, room);
	for (size_t i = 0; i < size; i += sizeof(int))
		*(int *)(written + skew + i) = mrand48();

	if (pwrite(disk, written + skew, size, offset) != size)
		err(1, "write of %zu bytes from %zu in a page", size, skew);
	if (pread(disk, seen + skew, size, offset) != size)
		err(1, "read of %zu bytes to %zu in a page", size, skew);
	if (memcmp(written, seen, room))
		errx(1, "corrupt: %zu bytes at %zu in a page", size, skew);
	free(written);
	free(seen);
}

int main(int argc, char **argv)
{
	const size_t skews[] = { 0, SECTOR, getpagesize() - 4096, getpagesize() - SECTOR };
	off_t offset = SECTOR;

	if (argc < 3)
		errx(2, "usage: verify-sizes DEVICE SIZE...");
	disk = open(argv[1], O_RDWR | O_DIRECT);
	if (disk < 0)
		err(1, "%s", argv[1]);
	srand48(getpid());
	for (int i = 2; i < argc; i++) {
		for (int j = 0; j < sizeof(skews) / sizeof(*skews); j++) {
			verify(offset, atol(argv[i]), skews[j]);
			offset += atol(argv[i]);
		}
	}
	return 0;
}

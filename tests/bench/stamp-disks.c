// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * stamp-disks write|check DEVICE...: one small and one large request on each device, with
 * many devices at a time. Each word of the data tells its offset, and its device's place in
 * the list. One process does it all, as starting one is slow under emulation.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SMALL	4096
#define LARGE	65536
/* With many more, packets queue for longer than Soft-RoCE waits before it sends them again. */
#define AT_ONCE	50
#define WORDS	((SMALL + LARGE) / sizeof(uint64_t))

struct disk {
	const char *name;
	uint64_t number, *data;
	struct iocb requests[2];
};

static aio_context_t context;

static uint64_t stamp_of(const struct disk *disk, size_t word)
{
	return (disk->number + 1) << 32 | word;
}

static void prepare(struct disk *disk, bool write)
{
	int fd = open(disk->name, (write ? O_WRONLY : O_RDONLY) | O_DIRECT);

	disk->data = aligned_alloc(SMALL, SMALL + LARGE);
	if (fd < 0 || !disk->data)
		err(1, "%s", disk->name);
	for (size_t word = 0; word < WORDS; word++)
		disk->data[word] = write ? stamp_of(disk, word) : 0;
	for (int i = 0; i < 2; i++)
		disk->requests[i] = (struct iocb){
			.aio_data = (uintptr_t)disk,
			.aio_lio_opcode = write ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD,
			.aio_fildes = fd,
			.aio_buf = (uintptr_t)disk->data + i * SMALL,
			.aio_nbytes = i ? LARGE : SMALL,
			.aio_offset = i * SMALL,
		};
}

/* Requests that were submitted together would be merged. */
static void submit(struct disk *disk)
{
	for (int i = 0; i < 2; i++) {
		struct iocb *request = &disk->requests[i];

		if (syscall(SYS_io_submit, context, 1L, &request) != 1)
			err(1, "%s", disk->name);
	}
}

static void await_request(void)
{
	struct io_event event;

	if (syscall(SYS_io_getevents, context, 1L, 1L, &event, NULL) != 1)
		err(1, "io_getevents");
	if (event.res != ((struct iocb *)event.obj)->aio_nbytes)
		errx(1, "%s: %s", ((struct disk *)event.data)->name,
		     event.res < 0 ? strerror(-event.res) : "too few bytes");
}

static void check(const struct disk *disk)
{
	for (size_t word = 0; word < WORDS; word++)
		if (disk->data[word] != stamp_of(disk, word))
			errx(1, "%s: corrupt: byte %zu holds %#lx, not %#lx", disk->name,
			     word * sizeof(uint64_t), disk->data[word], stamp_of(disk, word));
}

int main(int argc, char **argv)
{
	struct rlimit files = { argc + 16, argc + 16 };
	int count = argc - 2;
	struct disk *disks;

	if (count < 1 || (strcmp(argv[1], "write") && strcmp(argv[1], "check")))
		errx(2, "usage: stamp-disks write|check DEVICE...");
	disks = calloc(count, sizeof(*disks));
	if (!disks || setrlimit(RLIMIT_NOFILE, &files) ||
	    syscall(SYS_io_setup, 2L * AT_ONCE, &context))
		err(1, "%d devices", count);

	for (int n = 0; n < count; n++) {
		disks[n] = (struct disk){ .name = argv[2 + n], .number = n };
		prepare(&disks[n], !strcmp(argv[1], "write"));
	}
	for (int n = 0; n < count + AT_ONCE; n++) {
		if (n >= AT_ONCE) {
			await_request();
			await_request();
		}
		if (n < count)
			submit(&disks[n]);
	}
	for (int n = 0; n < count; n++)
		check(&disks[n]);
	return 0;
}

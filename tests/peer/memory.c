// SPDX-License-Identifier: GPL-2.0-or-later
/* Registration is slow, so buffers are cut from an arena that is registered once. */
#include <fcntl.h>
#include <sys/mman.h>

#include "check.h"
#include "memory.h"

#define ARENA_SIZE	(4 << 20)
#define GRAIN		1024
#define GRAINS		(ARENA_SIZE / GRAIN)

struct device *devices;

static u8 *arena;
/* The length in grains of the buffer that starts at each grain, or 0 */
static u16 taken[GRAINS];

static void map_arena(void)
{
	if (arena)
		return;
	arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	expect(arena != MAP_FAILED && !madvise(arena, ARENA_SIZE, MADV_DONTFORK), "mmap: %m");
}

struct device *device_get(struct ibv_context *verbs)
{
	struct device *device;

	for (device = devices; device; device = device->next)
		if (device->verbs == verbs)
			return device;

	map_arena();
	device = calloc(1, sizeof(*device));
	expect(device, "out of memory");
	device->verbs = verbs;
	device->pd = ibv_alloc_pd(verbs);
	device->channel = ibv_create_comp_channel(verbs);
	expect(device->pd && device->channel, "cannot use the RDMA device: %m");
	fcntl(device->channel->fd, F_SETFL, O_NONBLOCK);
	device->mr = ibv_reg_mr(device->pd, arena, ARENA_SIZE, IBV_ACCESS_LOCAL_WRITE |
				IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_MW_BIND);
	expect(device->mr, "ibv_reg_mr: %m");
	device->next = devices;
	devices = device;
	return device;
}

/* The buffer comes zeroed. */
u8 *dma_alloc(size_t size)
{
	size_t need = size / GRAIN + 1, start = 0, end = 0;

	map_arena();
	while (end - start < need) {
		expect(end < GRAINS, "no room for a buffer of %zu bytes", size);
		if (taken[end]) {
			end += taken[end];
			start = end;
		} else {
			end++;
		}
	}
	taken[start] = need;
	return memset(arena + start * GRAIN, 0, size);
}

void dma_free(u8 *buffer)
{
	if (buffer)
		taken[(buffer - arena) / GRAIN] = 0;
}

void dma_free_all(void)
{
	memset(taken, 0, sizeof(taken));
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A QEMU plugin that counts every instruction of a one-CPU x86-64 guest. Unlike
 * sampling, it adds nothing to the guest's work and sees code that runs with
 * interrupts off.
 *
 * Its argument "dir=" names a folder. From the FIFO "markers" there it reads two
 * addresses: running the first opens a window, and running the second closes
 * it. Each window adds to the file "windows" an empty line after lines of
 *
 *	address  times run  instructions  instructions charged
 *
 * one for each block of code. A module's block is charged with its own
 * instructions and with those of the core kernel functions that it calls, so
 * that a memcpy() counts for the driver that asked for it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "qemu-plugin.h"

#define KERNEL_START	0xffffffff80000000
#define MODULES_START	0xffffffffc0000000
#define STACK_SLOTS	(1 << 22)

struct block {
	uint64_t address, length, runs, charged;
	struct block *next;
};

const int qemu_plugin_version = 1;

static struct block *blocks;
/* The innermost module code on the running stack, if there is any. */
static struct block *owner;
/* The owner at each call, by where its return address is: tasks have their own. */
static struct block *owner_at_call[STACK_SLOTS];
static _Atomic uint64_t open_at, close_at;
static bool counting;
static FILE *windows;

static void close_window(void)
{
	for (struct block *block = blocks; block; block = block->next) {
		if (block->runs || block->charged)
			fprintf(windows, "%" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
				block->address, block->runs, block->runs * block->length,
				block->charged);
		block->runs = 0;
		block->charged = 0;
	}
	fputc('\n', windows);
	fflush(windows);
	counting = false;
}

static void block_runs(unsigned int cpu, void *data)
{
	struct block *block = data;

	if (block->address >= MODULES_START)
		owner = block;
	if (!counting && block->address != open_at)
		return;

	counting = true;
	block->runs++;
	(owner ?: block)->charged += block->length;
	if (block->address == close_at)
		close_window();
}

/* An indirect call also loads. QEMU 7.2's own filter mixes the directions up. */
static void call_runs(unsigned int cpu, uint32_t info, uint64_t stack, void *data)
{
	if (qemu_plugin_mem_is_store(info))
		owner_at_call[stack / 8 % STACK_SLOTS] = owner;
}

/* A new task starts by returning, and must find nothing left on its stack. */
static void return_runs(unsigned int cpu, uint32_t info, uint64_t stack, void *data)
{
	owner = owner_at_call[stack / 8 % STACK_SLOTS];
	owner_at_call[stack / 8 % STACK_SLOTS] = NULL;
}

/* Either instruction ends a block, so only the last one needs a look. */
static void watch_call_or_return(struct qemu_plugin_insn *last)
{
	const uint8_t *code = qemu_plugin_insn_data(last);

	/* Skip CS and REX prefixes. */
	while (*code == 0x2e || (*code & 0xf0) == 0x40)
		code++;
	if (code[0] == 0xe8 || (code[0] == 0xff && (code[1] & 0x38) == 0x10))
		qemu_plugin_register_vcpu_mem_cb(last, call_runs, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW, NULL);
	else if (code[0] == 0xc3)
		qemu_plugin_register_vcpu_mem_cb(last, return_runs, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW, NULL);
}

static void block_translated(uint64_t id, struct qemu_plugin_tb *tb)
{
	struct block *block = malloc(sizeof(*block));

	if (!block)
		abort();
	*block = (struct block){
		.address = qemu_plugin_tb_vaddr(tb),
		.length = qemu_plugin_tb_n_insns(tb),
		.next = blocks,
	};
	blocks = block;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, block_runs, QEMU_PLUGIN_CB_NO_REGS, block);
	if (block->address >= KERNEL_START)
		watch_call_or_return(qemu_plugin_tb_get_insn(tb, block->length - 1));
}

/* The addresses are known only once the guest has booted. */
static void *read_markers(void *fifo)
{
	uint64_t first, second;

	if (fscanf(fifo, "%" SCNx64 " %" SCNx64, &first, &second) == 2) {
		close_at = second;
		open_at = first;
	}
	return NULL;
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	pthread_t reader;
	FILE *markers;
	int dir;

	if (argc != 1 || strncmp(argv[0], "dir=", 4))
		return -1;
	dir = open(argv[0] + 4, O_DIRECTORY);
	markers = fdopen(openat(dir, "markers", O_RDWR), "r");
	windows = fdopen(openat(dir, "windows", O_WRONLY | O_CREAT | O_APPEND, 0644), "a");
	close(dir);
	if (!markers || !windows)
		return -1;

	qemu_plugin_register_vcpu_tb_trans_cb(id, block_translated);
	return pthread_create(&reader, NULL, read_markers, markers);
}

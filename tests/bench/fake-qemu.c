// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stands in for QEMU, so that the profiler can be tested on a made-up guest. Its argument is
 * the plugin's. Each line of its input runs a block of 10 instructions on one of two CPUs:
 *
 *	CPU  BLOCK'S_ADDRESS  LAST_INSTRUCTION  ADDRESS_THAT_THIS_USES
 *
 * The last instruction is nop, load, store, call, icall (an indirect one) or ret.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "profiler/qemu-plugin.h"

#define LENGTH		10
#define MAX_WATCHERS	2

struct qemu_plugin_insn {
	const char *code;
	access_fn watchers[MAX_WATCHERS];
	void *data[MAX_WATCHERS];
	int nr_watchers;
};

struct qemu_plugin_tb {
	uint64_t address;
	struct qemu_plugin_insn insns[LENGTH];
	execution_fn run;
	void *data;
};

static translation_fn translated;

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translation_fn fn)
{
	translated = fn;
}

void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, execution_fn fn, int flags,
					  void *data)
{
	tb->run = fn;
	tb->data = data;
}

void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *insn, access_fn fn, int flags,
				      int direction, void *data)
{
	insn->watchers[insn->nr_watchers] = fn;
	insn->data[insn->nr_watchers++] = data;
}

void qemu_plugin_reset(uint64_t id, reset_fn fn)
{
	fn(id);
}

int qemu_plugin_n_max_vcpus(void)
{
	return 2;
}

bool qemu_plugin_mem_is_store(uint32_t info)
{
	return info;
}

uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb)
{
	return tb->address;
}

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb)
{
	return LENGTH;
}

struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index)
{
	return (struct qemu_plugin_insn *)&tb->insns[index];
}

const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn)
{
	return insn->code;
}

/* The input says whose turn it is. */
struct CPUState *qemu_get_cpu(int index)
{
	return NULL;
}

void cpu_exit(struct CPUState *cpu)
{
}

static void run_block(unsigned int cpu, uint64_t address, const char *name, uint64_t operand)
{
	struct qemu_plugin_tb tb = { .address = address };
	struct qemu_plugin_insn *last = &tb.insns[LENGTH - 1];
	bool stores = !strcmp(name, "store") || strstr(name, "call");

	last->code = !strcmp(name, "call") ? "\xe8" : !strcmp(name, "icall") ? "\xff\xd0" :
		     !strcmp(name, "ret") ? "\xc3" : "\x90";
	translated(0, &tb);
	tb.run(cpu, tb.data);
	for (int i = 0; strcmp(name, "nop") && i < last->nr_watchers; i++)
		last->watchers[i](cpu, stores, operand, last->data[i]);
}

int main(int argc, char **argv)
{
	uint64_t address, operand;
	unsigned int cpu;
	char name[8];

	if (qemu_plugin_install(0, NULL, argc - 1, argv + 1))
		errx(1, "the plugin has refused its arguments");
	/* The plugin takes its first plan when a block is translated. */
	translated(0, NULL);
	while (scanf("%u %" SCNx64 " %7s %" SCNx64, &cpu, &address, name, &operand) == 4)
		run_block(cpu, address, name, operand);
	return !feof(stdin);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A QEMU plugin that counts every instruction of an x86-64 guest, and the cache lines that
 * cross between its CPUs. Unlike sampling, it adds nothing to the guest's work and sees code
 * that runs with interrupts off. It needs -icount, with which one thread runs all CPUs.
 *
 * Its argument "dir=" names a folder, in which it waits for plans (see plan.c). A window opens
 * at a job's first submission, or after the plan's warm-up from there. It closes at the job's
 * end, or at the plan's length. Each adds to the file "windows" an empty line after these:
 *
 *	block  address  runs  direct runs  instructions  hosted  charged  locks
 *	crossing  address that pays  address that takes  lines
 *	submitters  number of CPUs
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lines.h"
#include "payer.h"
#include "plan.h"
#include "qemu-plugin.h"

#define KERNEL_DATA	0xffff800000000000
#define KERNEL_CODE	0xffffffff80000000
/* From here on are devices' registers, such as each CPU's own APIC at one address. */
#define FIXED_MAPPINGS	0xffffffffff000000
/* Starting fio takes far more blocks than this, so a plan is always in time for it. */
#define BLOCKS_PER_LOOK	(1 << 16)
/*
 * QEMU would let a CPU run until the next timer, which is dozens of IOs. A line that all CPUs
 * write for each IO would then seldom cross. So a turn ends after this many instructions.
 */
#define TURN		1000

const int qemu_plugin_version = 1;

static enum { WAITING, WARMING_UP, COUNTING, FINISHED } phase;
static struct plan plan;
static struct block *blocks;
static struct block *payers[MAX_CPUS];
/* The instructions of the present phase, and a bit for each CPU that has submitted IO in it. */
static uint64_t elapsed, submitters;
static bool many_cpus;
static FILE *windows;
static int dir;

static void write_counts(struct block *block)
{
	struct counts *counts = &block->counts;
	struct crossing *crossing;

	if (counts->runs || counts->charged)
		fprintf(windows, "block %" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64
			" %" PRIu64 " %" PRIu64 "\n", block->address, counts->runs,
			counts->direct_runs, counts->runs * block->length, counts->hosted,
			counts->charged, counts->locks);
	while ((crossing = counts->crossings)) {
		fprintf(windows, "crossing %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
			block->address, crossing->by->address, crossing->lines);
		counts->crossings = crossing->next;
		free(crossing);
	}
	*counts = (struct counts){};
}

static void begin_phase(int next)
{
	phase = next;
	elapsed = 0;
	submitters = 0;
}

static void close_window(void)
{
	for (struct block *block = blocks; block; block = block->next)
		write_counts(block);
	fprintf(windows, "submitters %d\n\n", __builtin_popcountll(submitters));
	fflush(windows);
	begin_phase(plan.window ? FINISHED : WAITING);
}

static void follow_plan(const struct block *block)
{
	if (phase == WAITING && block->role == ROLE_SUBMIT)
		begin_phase(WARMING_UP);
	if (phase == WARMING_UP && elapsed >= plan.warm_up)
		begin_phase(COUNTING);
	if (phase == COUNTING &&
	    (block->role == ROLE_END || (plan.window && elapsed >= plan.window)))
		close_window();
	elapsed += block->length;
}

static void look_for_plan(void)
{
	static unsigned int runs;

	if (++runs % BLOCKS_PER_LOOK || !plan_take(&plan, dir))
		return;
	for (struct block *block = blocks; block; block = block->next)
		plan_give_role(&plan, block);
	if (many_cpus)
		lines_forget();
	begin_phase(WAITING);
}

static void take_turns(unsigned int cpu, const struct block *block)
{
	static uint64_t used[MAX_CPUS];

	used[cpu] += block->length;
	if (used[cpu] < TURN)
		return;
	used[cpu] = 0;
	cpu_exit(qemu_get_cpu(cpu));
}

static void count_block(unsigned int cpu, struct block *block, struct block *payer)
{
	block->counts.runs++;
	block->counts.direct_runs += payer_is_submitting(cpu);
	payer->counts.charged += block->length;
	if (payer->role == ROLE_HOST || payer->role == ROLE_CORE)
		block->counts.hosted += block->length;
	if (block->role == ROLE_LOCK && block->starts_function)
		payer->counts.locks++;
	if (block->role == ROLE_SUBMIT)
		submitters |= UINT64_C(1) << cpu;
}

static void block_runs(unsigned int cpu, void *block)
{
	look_for_plan();
	follow_plan(block);
	payers[cpu] = payer_of(cpu, block);
	if (phase == COUNTING)
		count_block(cpu, block, payers[cpu]);
	if (many_cpus)
		take_turns(cpu, block);
}

static void count_crossing(struct block *payer, const struct block *by)
{
	struct crossing *crossing = payer->counts.crossings;

	while (crossing && crossing->by != by)
		crossing = crossing->next;
	if (!crossing) {
		crossing = malloc(sizeof(*crossing));
		if (!crossing)
			abort();
		*crossing = (struct crossing){ .by = by, .next = payer->counts.crossings };
		payer->counts.crossings = crossing;
	}
	crossing->lines++;
}

/* What the software adapter does to memory, a real one does by DMA and on no CPU. */
static void access_runs(unsigned int cpu, uint32_t info, uint64_t address, void *block)
{
	bool store;

	if (phase == WAITING || phase == FINISHED || address < KERNEL_DATA ||
	    address >= FIXED_MAPPINGS)
		return;
	store = qemu_plugin_mem_is_store(info);
	if (payers[cpu]->role == ROLE_ADAPTER || payers[cpu]->role == ROLE_PERIODIC) {
		if (store)
			lines_device_write(address);
	} else if ((store ? lines_write : lines_read)(cpu, address) && phase == COUNTING) {
		count_crossing(payers[cpu], block);
	}
}

static void call_runs(unsigned int cpu, uint32_t info, uint64_t stack, void *block)
{
	payer_call(cpu, stack, false);
}

/* It also loads its target. QEMU 7.2's own filter mixes the directions up. */
static void indirect_call_runs(unsigned int cpu, uint32_t info, uint64_t stack, void *data)
{
	const struct block *block = data;

	if (qemu_plugin_mem_is_store(info))
		payer_call(cpu, stack, block->role == ROLE_WORKER);
}

static void return_runs(unsigned int cpu, uint32_t info, uint64_t stack, void *block)
{
	payer_return(cpu, stack);
}

static void watch(struct qemu_plugin_insn *insn, access_fn fn, struct block *block)
{
	qemu_plugin_register_vcpu_mem_cb(insn, fn, QEMU_PLUGIN_CB_NO_REGS, QEMU_PLUGIN_MEM_RW,
					 block);
}

/* Either instruction ends a block, so only the last one needs a look. */
static void watch_call_or_return(struct qemu_plugin_insn *last, struct block *block)
{
	const uint8_t *code = qemu_plugin_insn_data(last);

	/* Skip CS and REX prefixes. */
	while (*code == 0x2e || (*code & 0xf0) == 0x40)
		code++;
	if (code[0] == 0xe8)
		watch(last, call_runs, block);
	else if (code[0] == 0xff && (code[1] & 0x38) == 0x10)
		watch(last, indirect_call_runs, block);
	else if (code[0] == 0xc3)
		watch(last, return_runs, block);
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
	plan_give_role(&plan, block);
	qemu_plugin_register_vcpu_tb_exec_cb(tb, block_runs, QEMU_PLUGIN_CB_NO_REGS, block);
	if (block->address < KERNEL_CODE)
		return;
	for (size_t i = 0; many_cpus && i < block->length; i++)
		watch(qemu_plugin_tb_get_insn(tb, i), access_runs, block);
	watch_call_or_return(qemu_plugin_tb_get_insn(tb, block->length - 1), block);
}

static void start_watching(uint64_t id)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, block_translated);
}

/* The guest boots at full speed. The reset makes QEMU translate all its code anew. */
static void await_first_plan(uint64_t id, struct qemu_plugin_tb *tb)
{
	if (!plan.nr_ranges && plan_take(&plan, dir))
		qemu_plugin_reset(id, start_watching);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	if (argc != 1 || strncmp(argv[0], "dir=", 4) || qemu_plugin_n_max_vcpus() > MAX_CPUS)
		return -1;
	many_cpus = qemu_plugin_n_max_vcpus() > 1;
	dir = open(argv[0] + 4, O_DIRECTORY);
	windows = fdopen(openat(dir, "windows", O_WRONLY | O_CREAT | O_APPEND, 0644), "a");
	if (!windows)
		return -1;
	qemu_plugin_register_vcpu_tb_trans_cb(id, await_first_plan);
	return 0;
}

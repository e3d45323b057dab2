/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the profiler uses of QEMU's plugin interface 1, for which Debian 12 has no header. */
#ifndef BENCH_QEMU_PLUGIN_H
#define BENCH_QEMU_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QEMU_PLUGIN_CB_NO_REGS	0
#define QEMU_PLUGIN_MEM_RW	3

struct CPUState;
struct qemu_plugin_tb;
struct qemu_plugin_insn;

typedef void (*reset_fn)(uint64_t id);
typedef void (*translation_fn)(uint64_t id, struct qemu_plugin_tb *tb);
typedef void (*execution_fn)(unsigned int cpu, void *data);
typedef void (*access_fn)(unsigned int cpu, uint32_t info, uint64_t address, void *data);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translation_fn fn);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, execution_fn fn, int flags,
					  void *data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *insn, access_fn fn, int flags,
				      int direction, void *data);
void qemu_plugin_reset(uint64_t id, reset_fn fn);
int qemu_plugin_n_max_vcpus(void);
bool qemu_plugin_mem_is_store(uint32_t info);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn);

/* The interface cannot end a CPU's turn. A QEMU that loads modules exports these too. */
struct CPUState *qemu_get_cpu(int index);
void cpu_exit(struct CPUState *cpu);

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

#endif /* BENCH_QEMU_PLUGIN_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef BENCH_LINES_H
#define BENCH_LINES_H

#include <stdbool.h>
#include <stdint.h>

bool lines_read(unsigned int cpu, uint64_t address);
bool lines_write(unsigned int cpu, uint64_t address);
void lines_device_write(uint64_t address);
void lines_forget(void);

#endif /* BENCH_LINES_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef BENCH_PAYER_H
#define BENCH_PAYER_H

#include "block.h"

struct block *payer_of(unsigned int cpu, struct block *block);
bool payer_is_submitting(unsigned int cpu);
void payer_call(unsigned int cpu, uint64_t stack_pointer, bool starts_work);
void payer_return(unsigned int cpu, uint64_t stack_pointer);

#endif /* BENCH_PAYER_H */

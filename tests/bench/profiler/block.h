/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A block of the guest's code, as QEMU has translated it. */
#ifndef BENCH_BLOCK_H
#define BENCH_BLOCK_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_CPUS	64

/* What a function means to the accounting. shares.py says which functions have each role. */
enum role {
	/* It works for its caller. */
	ROLE_HELPER	= '-',
	/* It pays for itself and its helpers, as host cost. */
	ROLE_HOST	= 'h',
	/* The same, unless the adapter has called it. */
	ROLE_CORE	= 'c',
	/* These pay for themselves and their helpers, but not as host cost. */
	ROLE_ADAPTER	= 'a',
	ROLE_OTHER	= 'o',
	/* It has nothing to do with the code that it runs on top of. */
	ROLE_UNRELATED	= 'u',
	/*
	 * The same for the tick and for balancing, which also take no cache line and leave none.
	 * The CPUs share one clock, so these run far more often for each IO than on a real host.
	 */
	ROLE_PERIODIC	= 'p',
	/* An interrupt's stub, which is unrelated too, but is not called and does not return. */
	ROLE_STUB	= 'i',
	/* A workqueue's loop, which works for the work item that its task began last. */
	ROLE_WORKER	= 'w',
	/* A helper that wakes a thread only because the adapter's interrupt is not a real one. */
	ROLE_RAISE	= 'r',
	/* Helpers that take a lock, submit a task's IO, and end a job. */
	ROLE_LOCK	= 'l',
	ROLE_SUBMIT	= 's',
	ROLE_END	= 'e',
};

/* The cache lines that the block @by has taken from other CPUs. */
struct crossing {
	const struct block *by;
	uint64_t lines;
	struct crossing *next;
};

struct counts {
	uint64_t runs;
	/* Those runs that were within a system call that submits IO. */
	uint64_t direct_runs;
	/* Those of its own instructions that were host cost. */
	uint64_t hosted;
	/* The instructions, locks and cache lines that it pays for, its helpers' included. */
	uint64_t charged, locks;
	struct crossing *crossings;
};

struct block {
	uint64_t address, length;
	enum role role;
	bool starts_function;
	struct counts counts;
	struct block *next;
};

#endif /* BENCH_BLOCK_H */

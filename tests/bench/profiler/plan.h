/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef BENCH_PLAN_H
#define BENCH_PLAN_H

#include <stddef.h>

#include "block.h"

/* The code from @start up to the next range has @role. */
struct range {
	uint64_t start;
	enum role role;
};

struct plan {
	/* The instructions before the window and within it, or 0 for a window on each job. */
	uint64_t warm_up, window;
	struct range *ranges;
	size_t nr_ranges;
};

bool plan_take(struct plan *plan, int dir);
void plan_give_role(const struct plan *plan, struct block *block);

#endif /* BENCH_PLAN_H */

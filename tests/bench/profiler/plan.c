// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The file "plan" tells the profiler what to count, once the guest has loaded its modules:
 *
 *	warm-up  window		see struct plan
 *	address  role		in ascending order from 0, and in hexadecimal
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "plan.h"

static void read_ranges(struct plan *plan, FILE *file)
{
	uint64_t start;
	char role;

	plan->nr_ranges = 0;
	while (fscanf(file, "%" SCNx64 " %c", &start, &role) == 2) {
		plan->ranges = reallocarray(plan->ranges, plan->nr_ranges + 1,
					    sizeof(*plan->ranges));
		if (!plan->ranges)
			abort();
		plan->ranges[plan->nr_ranges++] = (struct range){ start, role };
	}
}

/* Reads and removes the file in the folder @dir. Returns false if there is none. */
bool plan_take(struct plan *plan, int dir)
{
	int fd = openat(dir, "plan", O_RDONLY);
	FILE *file;

	if (fd < 0)
		return false;
	file = fdopen(fd, "r");
	if (!file || fscanf(file, "%" SCNu64 " %" SCNu64, &plan->warm_up, &plan->window) != 2)
		errx(1, "the profiler's plan lacks its first line");
	read_ranges(plan, file);
	if (!feof(file) || !plan->nr_ranges || plan->ranges[0].start)
		errx(1, "the profiler's plan lacks roles");
	fclose(file);
	unlinkat(dir, "plan", 0);
	return true;
}

void plan_give_role(const struct plan *plan, struct block *block)
{
	size_t low = 0, high = plan->nr_ranges;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (plan->ranges[middle].start <= block->address)
			low = middle;
		else
			high = middle;
	}
	block->role = plan->ranges[low].role;
	block->starts_function = plan->ranges[low].start == block->address;
}

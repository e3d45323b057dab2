// SPDX-License-Identifier: GPL-2.0-or-later
/* The self-test's verified IO, of each size alone and of many sizes at once. */
#include "checks.h"
#include "fio.h"
#include "step.h"

#define SECTOR		512
/* No request carries more than 1 MiB, so the largest size is one that has to be split. */
#define LARGEST		((1 << 20) + SECTOR)
#define JOBS_AT_ONCE	64
#define QUICK_SIZE	(4 << 20)

static bool is_power_of_two(int number)
{
	return number >= 4096 && !(number & (number - 1));
}

/* A quick test keeps to the powers of two and their neighbours, where the limits lie. */
static bool is_tested(const struct target *target, int size)
{
	return !target->quick || size == SECTOR || is_power_of_two(size - SECTOR) ||
	       is_power_of_two(size) || is_power_of_two(size + SECTOR);
}

/*
 * Returns jobs for the next sizes from *@size on, and moves that on. Their buffers and
 * offsets are aligned to a sector only.
 */
static struct list next_jobs(const struct target *target, int *size)
{
	int offset = DATA_START + SECTOR;
	struct list jobs = {};

	for (; *size <= LARGEST && jobs.count < JOBS_AT_ONCE; *size += SECTOR) {
		if (!is_tested(target, *size))
			continue;
		list_add(&jobs, format("[%d]\nbs=%d\nsize=%d\noffset=%d\niomem_align=%d\n", *size,
				       *size, *size, offset, *size % 4096));
		offset += *size;
	}
	return jobs;
}

static enum status verify_each_size(const void *context, struct json_object *found)
{
	long long bytes = 0;
	size_t sizes = 0;
	struct fio fio;

	for (int size = SECTOR; size <= LARGEST;) {
		struct list jobs = next_jobs(context, &size);

		fio_start(&fio, context, fio_verify_options(), list_join(&jobs, ""));
		if (fio_finish_verify(&fio, &bytes))
			return FAILED;
		sizes += jobs.count;
	}
	json_set_number(found, "sizes", format("%zu", sizes));
	json_set_number(found, "verified_bytes", format("%lld", bytes));
	return OK;
}

static enum status verify_mixed_sizes(const void *context, struct json_object *found)
{
	const struct target *target = context;
	int size = target->quick ? QUICK_SIZE : DATA_SIZE, small = size / 16 / SECTOR * SECTOR;
	long long bytes = 0;
	enum status status;
	struct fio fio;

	fio_start(&fio, target, format("%s --iomem_align=%d", fio_verify_options(), SECTOR),
		  format("[small]\nbsrange=512-16k\niodepth=64\noffset=%d\nsize=%d\n"
			 "[large]\nbsrange=512-%s\niodepth=16\noffset=%d\nsize=%d\n",
			 DATA_START, small, target->quick ? "256k" : "2m", DATA_START + small,
			 size - small));
	status = fio_finish_verify(&fio, &bytes);
	json_set_number(found, "verified_bytes", format("%lld", bytes));
	return status;
}

void test_sizes(const struct target *target)
{
	step_test("verify each size", verify_each_size, target);
	step_test("verify mixed sizes", verify_mixed_sizes, target);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* The self-test's run of the benchmark's jobs. */
#include <string.h>

#include "checks.h"
#include "fio.h"
#include "step.h"

/* The Makefile turns the benchmark's own job file into this list of bytes. */
static const char job_file[] = {
#include "jobs.inc"
	0
};

struct job {
	const struct target *target;
	const char *name;
};

static void add_speed(struct json_object *found, struct json_object *job)
{
	struct json_object *reads = json_object_object_get(job, "read");
	struct json_object *io = json_number(reads, "io_bytes") ?
				 reads : json_object_object_get(job, "write");
	struct json_object *completion = json_object_object_get(io, "clat_ns");

	json_set_number(found, "iops", json_text(io, "iops"));
	json_set_number(found, "bytes_per_s", json_text(io, "bw_bytes"));
	json_set_number(found, "mean_ns", json_text(json_object_object_get(io, "lat_ns"), "mean"));
	json_set_number(found, "p99_ns",
			json_text(json_object_object_get(completion, "percentile"), "99.000000"));
}

static enum status run_job(const void *context, struct json_object *found)
{
	const struct job *job = context;
	struct json_object *results;
	struct fio fio;

	fio_start(&fio, job->target,
		  format("--offset=%d --time_based --runtime=%d --section=%s", DATA_START,
			 job->target->job_seconds, job->name), job_file);
	results = fio_finish(&fio);
	if (!results)
		return FAILED;
	add_speed(found, json_at(json_object_object_get(results, "jobs"), 0));
	json_object_put(results);
	return OK;
}

void test_benchmark(const struct target *target)
{
	struct list lines = split(job_file, "\n");
	const char *line;

	list_for_each(line, &lines) {
		struct job job = { target, format("%.*s", (int)strcspn(line + 1, "]"), line + 1) };

		if (*line != '[' || same(job.name, "global"))
			continue;
		if (!target->quick || same(strchr(job.name, '-'), "-4k-32"))
			step_test(job.name, run_job, &job);
	}
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Running fio on the self-test's scratch disk. These functions are for use within a step. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fio.h"
#include "step.h"

#define POLL_S		0.05
#define NO_PROGRAM	127

/* With threads, all of fio ends with the step. It leaves no file behind. */
#define COMMAND		"fio --thread --eta=never --output-format=json --allow_file_create=0 " \
			"--verify_state_save=0 --ioengine=libaio --direct=1 --disk_util=0 " \
			"--clocksource=clock_gettime"

static __noreturn void exec_fio(const struct fio *fio, const char *options)
{
	struct list argv = split(format(COMMAND " --filename=/proc/self/fd/%d %s /proc/self/fd/%d",
					fio->disk, options, fio->jobs), " ");

	list_add(&argv, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(fio->output, STDOUT_FILENO);
	execvp(argv.items[0], (char **)argv.items);
	_exit(fail(NO_PROGRAM, "cannot run fio: %s", strerror(errno)));
}

/* @options hold for all of @jobs, which is the text of a job file. */
void fio_start(struct fio *fio, const struct target *target, const char *options, const char *jobs)
{
	*fio = (struct fio){
		.disk_name = target_disk(target),
		.disk = target_open(target),
		.jobs = memory_file(jobs),
		.output = memory_file(""),
	};
	fflush(stdout);
	fio->pid = fork();
	if (fio->pid < 0)
		die(FAILED, "cannot start fio: %s", strerror(errno));
	if (!fio->pid)
		exec_fio(fio, options);
}

/* The step makes progress for as long as the disk completes requests. */
bool fio_is_running(struct fio *fio)
{
	const char *stat = sysfs_read("block", format("%s/stat", fio->disk_name)) ?: "";
	long long reads, writes;

	if (sscanf(stat, "%lld %*s %*s %*s %lld", &reads, &writes) == 2 &&
	    reads + writes != fio->requests) {
		fio->requests = reads + writes;
		step_made_progress();
	}
	if (fio->pid && waitpid(fio->pid, &fio->wait_status, WNOHANG))
		fio->pid = 0;
	return fio->pid;
}

/* Waits for fio, and returns its results. Returns NULL after saying that it has failed. */
struct json_object *fio_finish(struct fio *fio)
{
	struct json_object *results;
	char *output, *json;

	while (fio_is_running(fio))
		sleep_seconds(POLL_S);
	close(fio->disk);
	close(fio->jobs);
	output = file_text(fio->output);
	/* Some of fio's messages come before its JSON. */
	json = strchrnul(output, '{');
	printf("%.*s", (int)(json - output), output);
	results = json_tokener_parse(json);
	if (!fio->wait_status && json_has(results, "jobs"))
		return results;
	json_object_put(results);
	fail(FAILED, "fio has failed");
	return NULL;
}

/* Returns options for jobs that write, read back and compare. The seed exposes stale data. */
const char *fio_verify_options(void)
{
	return format("--rw=randwrite --verify=crc32c --verify_fatal=1 --randseed=0x%s",
		      random_hex(4));
}

/* Waits for such jobs, and adds the bytes that they have verified to @bytes. */
enum status fio_finish_verify(struct fio *fio, long long *bytes)
{
	struct json_object *results = fio_finish(fio), *job;
	enum status status = results ? OK : FAILED;

	json_for_each(job, results, "jobs") {
		long long written = json_number(json_object_object_get(job, "write"), "io_bytes");
		long long checked = json_number(json_object_object_get(job, "read"), "io_bytes");

		if (json_number(job, "error") || !written || checked != written)
			status = fail(FAILED, "job %s wrote %lld bytes, and verified %lld",
				      json_text(job, "jobname"), written, checked);
		*bytes += checked;
	}
	json_object_put(results);
	return status;
}

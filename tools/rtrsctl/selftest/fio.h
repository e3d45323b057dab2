/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running fio on the self-test's scratch disk. */
#ifndef RTRSCTL_SELFTEST_FIO_H
#define RTRSCTL_SELFTEST_FIO_H

#include <sys/types.h>

#include "target.h"

struct fio {
	pid_t pid;		/* 0 once it has ended */
	int wait_status;
	int disk, jobs, output;	/* descriptors */
	const char *disk_name;
	long long requests;	/* that the disk had completed when it was last looked at */
};

void fio_start(struct fio *fio, const struct target *target, const char *options, const char *jobs);
bool fio_is_running(struct fio *fio);
struct json_object *fio_finish(struct fio *fio);
const char *fio_verify_options(void);
enum status fio_finish_verify(struct fio *fio, long long *bytes);

#endif

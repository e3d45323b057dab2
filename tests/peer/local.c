// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "local.h"

#define CONTROL		"/sys/class/rnbd-client/ctl"
#define MAX_JOBS	4
/* A job exits with 0, an errno or this. */
#define WRONG_DATA	255

static pid_t jobs[MAX_JOBS];
/* The last session's name, and the link to its disk */
static char session[32], disk_link[128];

/* Returns 0 in the job's process. */
static pid_t start_job(void)
{
	for (int i = 0; i < MAX_JOBS; i++) {
		if (jobs[i])
			continue;
		jobs[i] = fork();
		expect(jobs[i] >= 0, "fork: %m");
		return jobs[i];
	}
	fail("too many jobs at once");
}

static int write_file(const char *folder, const char *name, const char *text)
{
	char path[PATH_MAX];
	int fd, err;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	fd = open(path, O_WRONLY);
	err = fd < 0 || write(fd, text, strlen(text)) < 0 ? errno : 0;
	close(fd);
	return err;
}

pid_t local_map(const char *identity)
{
	static unsigned int serial;
	char options[512];
	pid_t job;

	snprintf(session, sizeof(session), "peer-%d-%u", getpid(), serial++);
	snprintf(disk_link, sizeof(disk_link), CONTROL "/devices/disk@%s", session);
	snprintf(options, sizeof(options),
		 "sessname=%s device_path=disk dest_port=%u path=ip:%s nr_io_cons=1 %s%s", session,
		 opt.port, opt.server[0], identity ? "identity=" : "", identity ?: "");
	job = start_job();
	if (!job)
		_exit(write_file(CONTROL, "map_device", options));
	return job;
}

static int unmap(void)
{
	return write_file(disk_link, "rnbd/unmap_device", "force");
}

pid_t local_unmap(void)
{
	pid_t job = start_job();

	if (!job)
		_exit(unmap());
	return job;
}

static int transfer(bool is_write, size_t len)
{
	u8 *buffer = memset(aligned_alloc(4096, len), is_write ? DISK_FILL : 0, len);
	char folder[PATH_MAX], device[PATH_MAX];
	ssize_t done;
	int fd;

	if (!realpath(disk_link, folder))
		return errno;
	snprintf(device, sizeof(device), "/dev%s", strrchr(folder, '/'));
	fd = open(device, O_RDWR | O_DIRECT);
	if (fd < 0)
		return errno;
	done = is_write ? write(fd, buffer, len) : read(fd, buffer, len);
	if (done < 0)
		return errno;
	return (size_t)done == len && all_bytes_are(buffer, len, DISK_FILL) ? 0 : WRONG_DATA;
}

pid_t local_io(bool write, size_t len)
{
	pid_t job = start_job();

	if (!job)
		_exit(transfer(write, len));
	return job;
}

/* A job that was killed comes to EINTR. */
bool local_done(pid_t job, int *outcome)
{
	int status;

	if (waitpid(job, &status, WNOHANG) != job)
		return false;
	for (int i = 0; i < MAX_JOBS; i++)
		if (jobs[i] == job)
			jobs[i] = 0;
	*outcome = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	expect(*outcome != WRONG_DATA, "a read succeeded, with wrong data");
	return true;
}

void local_clean_up(void)
{
	if (*disk_link)
		unmap();
	*disk_link = '\0';
	for (int i = 0; i < MAX_JOBS; i++) {
		if (jobs[i] > 0 && !kill(jobs[i], SIGKILL))
			waitpid(jobs[i], NULL, 0);
		jobs[i] = 0;
	}
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * hub OWNER QEMU...: run QEMU with the guest's port on descriptor 3, and share
 * that port among the callers on the socket "hub". The file "ready" appears
 * each time the agent starts. QEMU ends with the hub, and the hub with the
 * process OWNER, so that no guest outlives a test run.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "channel.h"

#define QEMU_PORT_FD 3

/* The callers take the first MAX_JOBS entries. */
enum { PORT = MAX_JOBS, LISTENER, OWNER, NR_FDS };

static struct pollfd fds[NR_FDS];
static uint32_t job_of[MAX_JOBS];
static uint32_t boot;
static struct frame frame;

static int start_qemu(char **argv)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
		err(1, "socketpair");
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(pair[0]);
		dup2(pair[1], QEMU_PORT_FD);
		execvp(argv[0], argv);
		err(1, "%s", argv[0]);
	}
	close(pair[1]);
	return pair[0];
}

static int listen_for_callers(void)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX, .sun_path = "hub" };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	if (bind(fd, (struct sockaddr *)&addr, sizeof(addr)) || listen(fd, MAX_JOBS))
		err(1, "listen");
	return fd;
}

static void accept_caller(void)
{
	static uint32_t last_job;
	int fd = accept(fds[LISTENER].fd, NULL, NULL);

	for (int i = 0; i < MAX_JOBS; i++) {
		if (fds[i].fd < 0) {
			fds[i].fd = fd;
			job_of[i] = ++last_job;
			return;
		}
	}
	warnx("too many commands at once");
	close(fd);
}

static void drop_caller(int i)
{
	close(fds[i].fd);
	fds[i].fd = -1;
}

static void forward_to_guest(int i)
{
	if (!frame_read(fds[i].fd, &frame)) {
		frame.hdr = (struct frame_header){ .type = FRAME_CANCEL };
		drop_caller(i);
	}
	frame.hdr.boot = boot;
	frame.hdr.job = job_of[i];
	frame_write(fds[PORT].fd, &frame);
}

static void forward_to_caller(void)
{
	bool hello;

	if (!frame_read(fds[PORT].fd, &frame))
		errx(1, "QEMU has ended");
	hello = frame.hdr.type == FRAME_HELLO;

	for (int i = 0; i < MAX_JOBS; i++) {
		if (fds[i].fd < 0 || (!hello && job_of[i] != frame.hdr.job))
			continue;
		if (!hello)
			frame_write(fds[i].fd, &frame);
		if (hello || frame.hdr.type == FRAME_EXIT)
			drop_caller(i);
	}
	if (hello) {
		boot = frame.hdr.boot;
		close(creat("ready", 0644));
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: hub OWNER QEMU...");
	/* Not a session of its own: "nice" has no effect between sessions. */
	setpgid(0, 0);
	for (int i = 0; i < NR_FDS; i++)
		fds[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	fds[OWNER].fd = syscall(SYS_pidfd_open, atoi(argv[1]), 0);
	if (fds[OWNER].fd < 0)
		err(1, "owner %s", argv[1]);
	fds[PORT].fd = start_qemu(argv + 2);
	fds[LISTENER].fd = listen_for_callers();
	signal(SIGPIPE, SIG_IGN);

	while (poll(fds, NR_FDS, -1) > 0 && !fds[OWNER].revents) {
		for (int i = 0; i < MAX_JOBS; i++)
			if (fds[i].revents)
				forward_to_guest(i);
		if (fds[PORT].revents)
			forward_to_caller();
		if (fds[LISTENER].revents)
			accept_caller();
	}
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * agent PORT: the guest's first process. It runs the host's scripts in bash,
 * any number at once, and sends back their output and exit status.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "channel.h"

struct job {
	uint32_t id;
	pid_t pid;	/* also its process group; 0 if the entry is free */
	int output[2];	/* stdout and stderr; -1 once closed */
};

static struct job jobs[MAX_JOBS];
static struct frame frame;
static uint32_t boot;
static int port;

static void send_frame(uint32_t job, enum frame_type type, uint32_t len)
{
	frame.hdr = (struct frame_header){ boot, job, type, len };
	if (!frame_write(port, &frame))
		err(1, "write to the host");
}

static void send_exit(uint32_t job, int status)
{
	frame.payload[0] = status;
	send_frame(job, FRAME_EXIT, 1);
}

static struct job *job_by_pid(pid_t pid)
{
	for (int i = 0; i < MAX_JOBS; i++)
		if (jobs[i].pid == pid)
			return &jobs[i];
	return NULL;
}

static bool spawn_shell(struct job *job, char *script)
{
	char *argv[] = { "bash", "-e", "-o", "pipefail", "-c", script, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	int pipes[2][2], error;

	if (pipe2(pipes[0], O_CLOEXEC) || pipe2(pipes[1], O_CLOEXEC))
		err(1, "pipe");
	/* With pages of over 4 KiB, a pipe would hold more than a frame. */
	for (int i = 0; i < 2; i++)
		fcntl(pipes[i][0], F_SETPIPE_SZ, MAX_PAYLOAD);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, pipes[0][1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, pipes[1][1], STDERR_FILENO);
	error = posix_spawn(&job->pid, "/bin/bash", &actions, &attr, argv, environ);
	posix_spawn_file_actions_destroy(&actions);

	for (int i = 0; i < 2; i++) {
		close(pipes[i][1]);
		job->output[i] = pipes[i][0];
		fcntl(job->output[i], F_SETFL, O_NONBLOCK);
		if (error)
			close(job->output[i]);
	}
	return !error;
}

static void start_job(uint32_t id, char *script)
{
	struct job *job = job_by_pid(0);

	if (job && spawn_shell(job, script))
		job->id = id;
	else
		send_exit(id, 126);
}

static void cancel_job(uint32_t id)
{
	for (int i = 0; i < MAX_JOBS; i++)
		if (jobs[i].pid && jobs[i].id == id)
			kill(-jobs[i].pid, SIGKILL);
}

static void handle_request(void)
{
	if (!frame_read(port, &frame))
		errx(1, "lost the host");
	if (frame.hdr.boot != boot)
		return;
	if (frame.hdr.type == FRAME_RUN)
		start_job(frame.hdr.job, frame.payload);
	else
		cancel_job(frame.hdr.job);
}

/* One read empties a pipe, as a frame holds as much as a pipe does. */
static void forward_output(struct job *job, int stream, bool last)
{
	ssize_t len;

	if (job->output[stream] < 0)
		return;
	len = read(job->output[stream], frame.payload, MAX_PAYLOAD);
	if (len > 0)
		send_frame(job->id, FRAME_STDOUT + stream, len);
	if (!len || last) {
		close(job->output[stream]);
		job->output[stream] = -1;
	}
}

static void reap_children(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	read_all(signals, (char *)&info, sizeof(info));
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		struct job *job = job_by_pid(pid);

		if (!job)
			continue;
		forward_output(job, 0, true);
		forward_output(job, 1, true);
		status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		send_exit(job->id, status);
		job->pid = 0;
	}
}

static void handle_events(int signals)
{
	struct pollfd fds[2 + 2 * MAX_JOBS] = { { port, POLLIN }, { signals, POLLIN } };
	struct pollfd *outputs = fds + 2;

	for (int i = 0; i < 2 * MAX_JOBS; i++) {
		outputs[i].fd = jobs[i / 2].pid ? jobs[i / 2].output[i % 2] : -1;
		outputs[i].events = POLLIN;
	}
	if (poll(fds, 2 + 2 * MAX_JOBS, -1) < 0)
		return;

	for (int i = 0; i < 2 * MAX_JOBS; i++)
		if (outputs[i].revents)
			forward_output(&jobs[i / 2], i % 2, false);
	if (fds[1].revents)
		reap_children(signals);
	if (fds[0].revents)
		handle_request();
}

int main(int argc, char **argv)
{
	sigset_t child;
	int signals;

	if (argc != 2)
		errx(2, "usage: agent PORT");
	port = open(argv[1], O_RDWR | O_CLOEXEC);
	if (port < 0 || getrandom(&boot, sizeof(boot), GRND_INSECURE) < 0)
		err(1, "%s", argv[1]);
	/* Stay responsive while a case exhausts the guest's memory. */
	mlockall(MCL_CURRENT | MCL_ONFAULT);

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	signals = signalfd(-1, &child, SFD_CLOEXEC);

	send_frame(0, FRAME_HELLO, 0);
	for (;;)
		handle_events(signals);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * call DIR SECONDS SCRIPT: run SCRIPT in the guest whose hub listens in DIR,
 * and pass on its output and exit status. Ending this process ends the script.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "channel.h"

#define EXIT_TIMED_OUT	124
#define EXIT_GUEST_GONE	125

static void time_out(int sig)
{
	static const char text[] = "call: the command ran out of time\n";

	write_all(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_TIMED_OUT);
}

static int connect_to_hub(const char *dir)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX, .sun_path = "hub" };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	/* A socket's full path may be too long for its address. */
	if (chdir(dir) || connect(fd, (struct sockaddr *)&addr, sizeof(addr)))
		err(EXIT_GUEST_GONE, "no guest in %s", dir);
	return fd;
}

int main(int argc, char **argv)
{
	static struct frame frame = { .hdr.type = FRAME_RUN };
	int hub;

	if (argc != 4 || strlen(argv[3]) >= MAX_PAYLOAD)
		errx(2, "usage: call DIR SECONDS SCRIPT, with a script under 64 KiB");
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	signal(SIGALRM, time_out);
	alarm(atoi(argv[2]));

	hub = connect_to_hub(argv[1]);
	frame.hdr.len = strlen(argv[3]) + 1;
	memcpy(frame.payload, argv[3], frame.hdr.len);
	frame_write(hub, &frame);

	while (frame_read(hub, &frame)) {
		if (frame.hdr.type == FRAME_EXIT)
			return (unsigned char)frame.payload[0];
		write_all(frame.hdr.type == FRAME_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
			  frame.payload, frame.hdr.len);
	}
	errx(EXIT_GUEST_GONE, "the guest stopped or restarted");
}

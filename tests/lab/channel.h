/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How the host runs commands in a guest:
 *
 *	call --(Unix socket)-- hub --(virtio serial port)-- agent
 *
 * There is one call for each command, and one hub and agent for each guest.
 */
#ifndef LAB_CHANNEL_H
#define LAB_CHANNEL_H

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#define MAX_JOBS	128
#define MAX_PAYLOAD	65536

enum frame_type {
	FRAME_HELLO,	/* the agent has started */
	FRAME_RUN,	/* payload: a script and its NUL */
	FRAME_CANCEL,
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_EXIT,	/* payload: one byte of exit status */
};

struct frame_header {
	uint32_t boot;	/* keeps a command from running in a later boot */
	uint32_t job;
	uint32_t type;
	uint32_t len;
};

struct frame {
	struct frame_header hdr;
	char payload[MAX_PAYLOAD];
};

static inline bool read_all(int fd, char *buf, size_t len)
{
	while (len) {
		ssize_t done = read(fd, buf, len);

		if (done <= 0)
			return false;
		buf += done;
		len -= done;
	}
	return true;
}

static inline bool write_all(int fd, const char *buf, size_t len)
{
	while (len) {
		ssize_t done = write(fd, buf, len);

		if (done < 0)
			return false;
		buf += done;
		len -= done;
	}
	return true;
}

static inline bool frame_read(int fd, struct frame *frame)
{
	return read_all(fd, (char *)&frame->hdr, sizeof(frame->hdr)) &&
	       frame->hdr.len <= MAX_PAYLOAD &&
	       read_all(fd, frame->payload, frame->hdr.len);
}

static inline bool frame_write(int fd, const struct frame *frame)
{
	return write_all(fd, (const char *)frame, sizeof(frame->hdr) + frame->hdr.len);
}

#endif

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

#include <endian.h>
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

/* A header travels little-endian, as a guest may have another byte order than the host. */
static inline void frame_convert(struct frame_header *hdr)
{
	*hdr = (struct frame_header){ htole32(hdr->boot), htole32(hdr->job), htole32(hdr->type),
				      htole32(hdr->len) };
}

static inline bool frame_read(int fd, struct frame *frame)
{
	if (!read_all(fd, (char *)&frame->hdr, sizeof(frame->hdr)))
		return false;
	frame_convert(&frame->hdr);
	return frame->hdr.len <= MAX_PAYLOAD && read_all(fd, frame->payload, frame->hdr.len);
}

static inline bool frame_write(int fd, struct frame *frame)
{
	size_t len = sizeof(frame->hdr) + frame->hdr.len;
	bool written;

	frame_convert(&frame->hdr);
	written = write_all(fd, (const char *)frame, len);
	frame_convert(&frame->hdr);
	return written;
}

#endif

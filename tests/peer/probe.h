/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A probe is a session for sending one bad request after another. It connects
 * anew whenever the server has dropped it, and shows in the end that the disk
 * is as it was.
 */
#ifndef PEER_PROBE_H
#define PEER_PROBE_H

#include "client.h"

/* The disk's first and last GUARDED bytes hold GUARD; bad writes carry SPOIL. */
#define GUARDED		32768
#define GUARD		0x11
#define SPOIL		0xee

struct probe {
	struct client *client;
	enum rnbd_mode mode;
};

struct probe *probe_begin(enum rnbd_mode mode);
struct client *probe_client(struct probe *probe);
void probe_try(struct probe *probe, struct request *req, int wanted);
void probe_rows(struct probe *probe, enum rnbd_op op, size_t len,
		const struct row *rows, size_t count);
void probe_end(struct probe *probe);

#endif

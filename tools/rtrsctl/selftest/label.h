/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The layout of the self-test's scratch disk. Its first MiB lets the two sides talk, so
 * they need no other connection. The tests use the rest.
 */
#ifndef RTRSCTL_SELFTEST_LABEL_H
#define RTRSCTL_SELFTEST_LABEL_H

#include "../util.h"

/* The export has this name, and the client's session starts with it. */
#define SELFTEST_NAME	"rtrs-selftest"
#define LABEL_MAGIC	"RTRS self-test scratch disk, layout 1"
#define DISK_SIZE	(128 << 20)
#define DATA_START	(1 << 20)
#define DATA_SIZE	(DISK_SIZE - DATA_START)
#define LABEL_BLOCK	4096
#define TOKEN_SIZE	40
#define BEAT_S		0.1

/* What the client has reached, and the server has answered. A byte has no byte order. */
enum stage { STAGE_NONE, STAGE_TESTING, STAGE_REPORTING };

/* Only the server writes the label. */
struct label {
	char magic[64];
	char token[TOKEN_SIZE];	/* random text that tells this disk from any other */
	uint8_t beat;		/* changes while the server waits, as it would not in a copy */
	uint8_t answered;	/* STAGE_REPORTING once the facts are final */
};

struct disk_head {
	union {
		struct label label;
		char label_block[LABEL_BLOCK];
	};
	union {
		uint8_t stage;	/* only the client writes this */
		char stage_block[LABEL_BLOCK];
	};
	char facts[DATA_START - 2 * LABEL_BLOCK];	/* the server's, as JSON */
};

static inline bool is_selftest_session(const char *name)
{
	return after_prefix(name, SELFTEST_NAME "-");
}

#endif

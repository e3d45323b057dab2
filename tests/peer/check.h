/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What every check uses: the options, verdicts, waiting and tampering. */
#ifndef PEER_CHECK_H
#define PEER_CHECK_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>

#include "wire.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))

struct options {
	/* FEATURE_EXT, or 0 for protocol 2.0 */
	u32 features;
	/* The server's address on each link, and the client's or NULL */
	const char *server[2];
	const char *source[2];
	u16 port;
	/* The server's disks; see the usage text */
	const char *disk, *slow_disk, *null_disk;
	/* Two identities that the kernel knows, and their secrets */
	const char *identity[2];
	const char *secret[2];
	const char *name;
	unsigned int count;
	unsigned int patience;
	bool verbose;
};

extern struct options opt;

enum protocols { V2 = 1, EXT = 2, BOTH = V2 | EXT };

struct check {
	const char *name;
	enum protocols protocols;
	void (*run)(void);
};

/* Each list ends with an empty entry. */
extern const struct check good_client_checks[], connect_checks[], request_checks[],
	isolation_checks[], block_checks[], auth_checks[], limit_checks[],
	answer_checks[], reply_checks[];

/* What a step came to: 0, a positive errno from the other end, or one of these. */
enum outcome {
	WORKS = 0,
	/* The other end disconnected. */
	DROPPED = -1,
	/* Only to be expected: */
	ANY_ERRNO = -2,
	REFUSED = -3,	/* ANY_ERRNO or DROPPED */
	HARMLESS = -4,	/* REFUSED or WORKS, but not silence */
};

extern char check_context[256], check_reason[512];

/* Say what the check is trying, for the report of a failure. */
#define trying(...) \
	(snprintf(check_context, sizeof(check_context), __VA_ARGS__), check_progress())
#define fail(...) \
	(snprintf(check_reason, sizeof(check_reason), __VA_ARGS__), check_abort())
#define expect(condition, ...)	((condition) ? (void)0 : fail(__VA_ARGS__))

void check_progress(void);
noreturn void check_abort(void);
bool check_run(const struct check *check);
void expect_outcome(int outcome, int wanted);
void *zalloc(size_t size);
double now(void);
bool in_time(double started, const char *awaited);

/* Repeat the statement that follows until the condition holds; fail if it never does. */
#define until(condition, awaited) \
	for (double started = now(); !(condition) && in_time(started, awaited);)

enum message_kind {
	MSG_NONE, MSG_CONNECT, MSG_JOIN, MSG_ACCEPT, MSG_JOINED, MSG_REJECT, MSG_INFO, MSG_CHUNKS,
	MSG_HELLO, MSG_CHALLENGE, MSG_PROOF, MSG_ADMIT, MSG_START, MSG_READY,
	MSG_HEADER, MSG_TRAILER, MSG_DATA, MSG_REPLY, MSG_RKEY, MSG_LIST,
	MSG_SESS_INFO, MSG_SESS_INFO_RSP, MSG_OPEN, MSG_OPENED, MSG_IO, MSG_CLOSE, MSG_SIZES,
};

/* One wrong value in an otherwise good message, and what must come of it. */
struct row {
	const char *text;
	enum message_kind kind;
	enum field field;
	u64 value;
	int outcome;
};

#define ROW(kind, field, value, outcome) \
	{ #kind " " #field " = " #value, MSG_##kind, field, value, outcome }

/* A buffer that may be tampered with needs this much room after the message. */
#define TAMPER_ROOM	128

void tamper_arm(const struct row *row);
size_t tamper(enum message_kind kind, u8 *msg, size_t len);
void tamper_expect_done(void);

#endif

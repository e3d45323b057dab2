// SPDX-License-Identifier: GPL-2.0-or-later
/* A server that answers wrongly, or not at all, while the kernel's client maps its disk. */
#include <signal.h>

#include "server.h"

/* Whatever the client's own limit is, it must be below this. */
#define MAP_BOUND	90

static void map_rows(struct server *s, const char *identity, const struct row *rows, size_t count)
{
	for (const struct row *row = rows; row < rows + count; row++) {
		tamper_arm(row);
		expect_outcome(server_try_map(s, identity), row->outcome);
		tamper_expect_done();
	}
}

static void answer_accept(void)
{
	static const struct row both[] = {
		ROW(ACCEPT, LENGTH, 0, ANY_ERRNO),
		ROW(ACCEPT, ACCEPT_VERSION, 0x0300, ANY_ERRNO),
		ROW(ACCEPT, ACCEPT_QUEUE_DEPTH, 0, ANY_ERRNO),
		ROW(ACCEPT, ACCEPT_QUEUE_DEPTH, 0xffff, HARMLESS),
		ROW(ACCEPT, ACCEPT_MAX_IO, 0, ANY_ERRNO),
		ROW(ACCEPT, ACCEPT_MAX_IO, ~0U, HARMLESS),
		ROW(ACCEPT, ACCEPT_MAX_HDR, 0, ANY_ERRNO),
		ROW(ACCEPT, ACCEPT_MAX_HDR, ~0U, ANY_ERRNO),
		ROW(JOINED, ACCEPT_MAGIC, 0, ANY_ERRNO),
	};
	static const struct row extended[] = {
		ROW(ACCEPT, ACCEPT_WINDOW, 0, ANY_ERRNO),
		ROW(ACCEPT, ACCEPT_WINDOW, 0xffff, HARMLESS),
		ROW(ACCEPT, ACCEPT_INLINE_SIZE, 0, ANY_ERRNO),
		ROW(ACCEPT, ACCEPT_INLINE_SIZE, 1U << 31, ANY_ERRNO),
		ROW(ACCEPT, ACCEPT_FEATURES, ~0U, ANY_ERRNO),
	};
	struct server *s = server_new();

	map_rows(s, NULL, both, ARRAY_SIZE(both));
	if (opt.features)
		map_rows(s, NULL, extended, ARRAY_SIZE(extended));
}

static void answer_reject(void)
{
	static const struct row rows[] = {
		ROW(REJECT, ACCEPT_ERRNO, -EUSERS, EUSERS),
		ROW(REJECT, ACCEPT_ERRNO, 0, ECONNRESET),
		ROW(REJECT, ACCEPT_ERRNO, 1, ECONNRESET),
		/* ERESTARTSYS, which would have the write to map_device repeated */
		ROW(REJECT, ACCEPT_ERRNO, -512, ECONNRESET),
		ROW(REJECT, ACCEPT_ERRNO, 0x8000, ECONNRESET),
	};
	struct server *s = server_new();

	s->refusal = ENOMEM;
	map_rows(s, NULL, rows, ARRAY_SIZE(rows));
}

static void answer_chunks(void)
{
	static const struct row rows[] = {
		ROW(CHUNKS, LENGTH, 0, ANY_ERRNO),
		ROW(CHUNKS, LENGTH, SERVER_CHUNKS_SIZE - 1, ANY_ERRNO),
		ROW(CHUNKS, TYPE, TYPE_INFO, ANY_ERRNO),
		ROW(CHUNKS, CHUNKS_COUNT, 0, ANY_ERRNO),
		ROW(CHUNKS, CHUNKS_COUNT, SERVER_DEPTH + 1, ANY_ERRNO),
		ROW(CHUNKS, CHUNKS_COUNT, 0xffff, ANY_ERRNO),
		ROW(CHUNKS, CHUNKS_FIRST_LEN, 0, ANY_ERRNO),
		ROW(CHUNKS, CHUNKS_FIRST_LEN, 2 * SERVER_CHUNK, ANY_ERRNO),
		ROW(CHUNKS, CHUNKS_FIRST_LEN, ~0U, ANY_ERRNO),
	};

	map_rows(server_new(), NULL, rows, ARRAY_SIZE(rows));
}

static void answer_steps(void)
{
	static const struct row rows[] = {
		ROW(ADMIT, LENGTH, 0, ANY_ERRNO),
		ROW(ADMIT, LENGTH, STEP_SIZE - 1, ANY_ERRNO),
		ROW(ADMIT, LENGTH, CLIENT_RECEIVE_SIZE + 1, WORKS),
		ROW(ADMIT, TYPE, TYPE_CHALLENGE, ANY_ERRNO),
		ROW(ADMIT, STEP_ERRNO, 1, ANY_ERRNO),
		ROW(ADMIT, STEP_PATH_ID, 0, ANY_ERRNO),
		ROW(ADMIT, STEP_PATH_ID, MAX_PAYLOAD, WORKS),
		ROW(ADMIT, STEP_PATH_ID, MAX_PAYLOAD + 1, ANY_ERRNO),
		ROW(ADMIT, STEP_SESSION_ID, 0, ANY_ERRNO),
		ROW(READY, TYPE, TYPE_ADMIT, ANY_ERRNO),
	};

	map_rows(server_new(), NULL, rows, ARRAY_SIZE(rows));
}

static void answer_open(void)
{
	static const struct row rows[] = {
		ROW(SESS_INFO_RSP, TYPE, RNBD_OPENED, EPROTO),
		ROW(OPENED, TYPE, RNBD_SESS_INFO_RSP, EPROTO),
		ROW(OPENED, OPENED_SECTORS, 0, WORKS),
		ROW(OPENED, OPENED_SECTORS, (1ULL << 54) - 1, WORKS),
		ROW(OPENED, OPENED_SECTORS, 1ULL << 54, EPROTO),
		ROW(OPENED, OPENED_LOGICAL, 0, EPROTO),
		ROW(OPENED, OPENED_LOGICAL, 513, EPROTO),
		ROW(OPENED, OPENED_LOGICAL, 4096, WORKS),
		ROW(OPENED, OPENED_LOGICAL, 32768, EPROTO),
		ROW(OPENED, OPENED_PHYSICAL, 0xffff, WORKS),
		ROW(OPENED, OPENED_GRANULARITY, 0, WORKS),
		ROW(OPENED, OPENED_LIMITS, 0xff, WORKS),
	};

	map_rows(server_new(), NULL, rows, ARRAY_SIZE(rows));
}

static void answer_auth(void)
{
	static const struct row rows[] = {
		ROW(ACCEPT, ACCEPT_FEATURES, FEATURE_EXT, ENOPROTOOPT),
		ROW(ACCEPT, ACCEPT_MARKER, 0, ENOPROTOOPT),
		ROW(CHALLENGE, TYPE, TYPE_ADMIT, ANY_ERRNO),
		ROW(ADMIT, STEP_TOKEN, 0, EKEYREJECTED),
		ROW(JOINED, ACCEPT_TAG, 0, EKEYREJECTED),
	};
	const char *identity = opt.identity[0];
	struct server *s = server_new();
	u8 proof[TAG_SIZE];

	expect_outcome(server_try_map(s, identity), WORKS);
	make_tag(proof, s->key, LABEL_PROOF, 0);
	expect(!memcmp(proof, s->proof, TAG_SIZE), "the client's proof is wrong");

	trying("the nonce and the tag that were good last time");
	s->fixed_nonce = true;
	s->fixed_tag = s->admit_tag;
	expect_outcome(server_try_map(s, identity), EKEYREJECTED);
	trying("the client's own proof as the tag");
	s->fixed_tag = s->proof;
	expect_outcome(server_try_map(s, identity), EKEYREJECTED);
	s->fixed_tag = NULL;
	map_rows(s, identity, rows, ARRAY_SIZE(rows));
	trying("another secret");
	s->secret = opt.secret[1];
	expect_outcome(server_try_map(s, identity), EKEYREJECTED);
}

/* Heartbeats are acknowledged, requests never answered. */
static void mute(void)
{
	struct server *s = server_new();
	pid_t job = local_map(NULL);
	int outcome;

	s->hold = true;
	trying("to kill a map that waits for an answer");
	server_next_held(s);
	kill(job, SIGKILL);
	expect_outcome(server_await(s, job), EINTR);

	trying("to outwait a map");
	opt.patience += MAP_BOUND;
	outcome = server_try_map(s, NULL);
	opt.patience -= MAP_BOUND;
	expect_outcome(outcome, ETIMEDOUT);
}

const struct check answer_checks[] = {
	{ "answer-accept", BOTH, answer_accept },
	{ "answer-reject", EXT, answer_reject },
	{ "answer-chunks", V2, answer_chunks },
	{ "answer-steps", EXT, answer_steps },
	{ "answer-open", EXT, answer_open },
	{ "answer-auth", EXT, answer_auth },
	{ "mute", EXT, mute },
	{}
};

// SPDX-License-Identifier: GPL-2.0-or-later
/* A server whose replies to the IO of the kernel's client are wrong. */
#include "server.h"

#define SMALL	4096
#define LARGE	16384

static struct server *mapped(struct server *s)
{
	expect_outcome(server_await(s, local_map(NULL)), WORKS);
	return s;
}

static void expect_io_works(struct server *s)
{
	for (int i = 0; i < 4; i++)
		expect_outcome(server_await(s, local_io(i & 1, i & 2 ? LARGE : SMALL)), WORKS);
}

static void reply_good(void)
{
	struct server *s = mapped(server_new());

	expect_io_works(s);
	expect_outcome(server_await(s, local_unmap()), WORKS);
	trying("without NEW_RKEY");
	s->new_rkey = false;
	expect_io_works(mapped(s));
	expect(s->path_id == 2, "the client dropped a good path");
}

/* Starts IO, and returns its request unanswered. */
static struct served *held_io(struct server *s, bool write, size_t len, pid_t *job)
{
	struct served *req;

	s->hold = true;
	*job = local_io(write, len);
	req = server_next_held(s);
	s->hold = false;
	return req;
}

/* After a drop the client must come back, and complete the IO with the right data. */
static int outcome_of(struct server *s, u32 path_id, pid_t job)
{
	int outcome = server_await(s, job);

	return !outcome && s->path_id != path_id ? DROPPED : outcome;
}

static void io_rows(struct server *s, size_t len, const struct row *rows, size_t count)
{
	for (const struct row *row = rows; row < rows + count; row++) {
		u32 path_id = s->path_id;

		tamper_arm(row);
		expect_outcome(outcome_of(s, path_id, local_io(false, len)), row->outcome);
		tamper_expect_done();
	}
}

static void reply_fields(void)
{
	static const struct row any[] = {
		ROW(REPLY, IMMEDIATE_SLOT, SERVER_DEPTH, DROPPED),
		ROW(REPLY, IMMEDIATE, IMM(IMM_REPLY, MAX_PAYLOAD), DROPPED),
		ROW(REPLY, IMMEDIATE_HIGH, IMM(IMM_REPLY, REPLY(511, 0)) >> 16, ANY_ERRNO),
		ROW(REPLY, IMMEDIATE_HIGH, IMM(IMM_REQUEST, 0) >> 16, DROPPED),
		ROW(REPLY, IMMEDIATE_HIGH, 0xf000, DROPPED),
	};
	static const struct row keys[] = {
		ROW(RKEY, LENGTH, RKEY_SIZE - 1, DROPPED),
		ROW(RKEY, TYPE, TYPE_READ, DROPPED),
		ROW(RKEY, RKEY_SLOT, SERVER_DEPTH, DROPPED),
	};
	static const struct row inline_data[] = {
		ROW(DATA, LENGTH, 0, REFUSED),
		ROW(DATA, LENGTH, SMALL - 1, REFUSED),
		ROW(DATA, LENGTH, SMALL + 1, REFUSED),
	};
	static const struct row lists[] = {
		ROW(LIST, LENGTH, 7, DROPPED),
		ROW(LIST, LENGTH, CLIENT_RECEIVE_SIZE + 1, DROPPED),
		ROW(LIST, TYPE, TYPE_RKEY, DROPPED),
		ROW(LIST, LIST_COUNT, 0, DROPPED),
		ROW(LIST, LIST_COUNT, MAX_LIST + 1, DROPPED),
		ROW(REPLY, IMMEDIATE_SLOT, SERVER_DEPTH, DROPPED),
	};
	static const struct row overrun = ROW(DATA, LENGTH, LARGE + 1, DROPPED);
	struct server *s = mapped(server_new());

	io_rows(s, SMALL, any, ARRAY_SIZE(any));
	io_rows(s, LARGE, &overrun, 1);
	if (opt.features) {
		io_rows(s, SMALL, inline_data, ARRAY_SIZE(inline_data));
		io_rows(s, LARGE, lists, ARRAY_SIZE(lists));
	} else {
		io_rows(s, SMALL, keys, ARRAY_SIZE(keys));
	}
}

/* The immediate goes ahead of a read's reply. A payload of ~0 stands for an idle slot. */
static void try_stray(struct server *s, enum immediate type, u32 payload, int wanted)
{
	u32 path_id = s->path_id;
	struct served *req;
	pid_t job;

	trying("an immediate of type %d with %#x", type, payload);
	req = held_io(s, false, SMALL, &job);
	con_send_imm(req->con, IMM(type, ~payload ? payload : (req->slot + 1) % SERVER_DEPTH));
	if (wanted != DROPPED)
		server_serve(s, req);
	expect_outcome(outcome_of(s, path_id, job), wanted);
}

static void reply_strays(void)
{
	struct server *s = mapped(server_new());
	struct served *req;
	u32 path_id;
	pid_t job;

	try_stray(s, IMM_REPLY, ~0U, DROPPED);
	try_stray(s, IMM_FENCE, 1, DROPPED);
	try_stray(s, IMM_CREDIT, MAX_PAYLOAD, opt.features ? HARMLESS : DROPPED);
	if (opt.features) {
		try_stray(s, IMM_RECLAIM, MAX_PAYLOAD, HARMLESS);
		trying("FENCED for the live path");
		con_send_imm(s->cons[0], IMM(IMM_FENCED, s->path_id));
		expect_io_works(s);
	}

	trying("two replies to one request");
	path_id = s->path_id;
	req = held_io(s, true, SMALL, &job);
	server_serve(s, req);
	server_serve(s, req);
	expect_outcome(server_await(s, job), WORKS);
	until(s->path_id != path_id, "the client to drop the path")
		server_poll(s);
	expect_io_works(s);
}

/* Once the IO has ended, its key must open nothing. A dropped path opens nothing either. */
static void expect_revoked(struct server *s, struct served *req, pid_t job)
{
	u32 path_id = s->path_id;
	u8 byte;

	expect(req->invalidate, "a large request needs no invalidation");
	server_serve(s, req);
	expect_outcome(server_await(s, job), WORKS);
	expect(req->write ? con_read(req->con, req->addr, req->key, &byte, 1) :
			    con_write(req->con, req->addr, req->key, 0, 1), "the key still works");
	until(s->path_id != path_id && s->ready, "the client to come back")
		server_poll(s);
	expect_outcome(server_await(s, local_io(false, SMALL)), WORKS);
}

static void reply_keys(void)
{
	struct server *s = mapped(server_new());
	struct served *req, *other;
	pid_t job, other_job;

	/* Only in the extended protocol does a write have a key. */
	for (int write = 0; write <= !!opt.features; write++) {
		trying("a reply to a %s that invalidates no key", write ? "write" : "read");
		req = held_io(s, write, LARGE, &job);
		req->revoked = 0;
		expect_revoked(s, req, job);
	}

	trying("a reply that invalidates the key of another read");
	req = held_io(s, false, LARGE, &job);
	other = held_io(s, false, LARGE, &other_job);
	req->revoked = other->key;
	expect_revoked(s, req, job);
	expect_outcome(server_await(s, other_job), WORKS);
}

const struct check reply_checks[] = {
	{ "reply-good", BOTH, reply_good },
	{ "reply-fields", BOTH, reply_fields },
	{ "reply-strays", BOTH, reply_strays },
	{ "reply-keys", BOTH, reply_keys },
	{}
};

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A client that wants too much. The case sets a limit on the server, and says
 * with --count how much room that leaves.
 */
#include "client.h"

/* An unfinished handshake may last 30 s. */
#define EXPIRY_BOUND	60

static int half_open(struct client *c)
{
	return client_connect(c, SERVICE_CID);
}

/* The server forgets what was closed a moment later. */
static struct client *expect_room_for(int (*step)(struct client *c))
{
	struct client *c;
	int outcome;

	until((outcome = step(c = client_new())) != EUSERS, "room below the limit") {
		client_close(c);
		con_idle(0.05);
	}
	expect_outcome(outcome, WORKS);
	return c;
}

static void limit_sessions(void)
{
	struct client *c = NULL;

	for (unsigned int i = 0; i < opt.count; i++)
		c = expect_room_for(client_establish);
	trying("one session more");
	expect_outcome(client_establish(client_new()), EUSERS);
	trying("another path of a session that is in");
	client_close(client_established(client_new_path(c, 1)));
	trying("a session in place of one that left");
	client_close(c);
	expect_room_for(client_establish);
}

/* With max_paths at 1. */
static void limit_paths(void)
{
	struct client *c = client_established(client_new());

	expect_outcome(client_establish(client_new_path(c, 1)), EUSERS);
	expect_outcome(client_ping(c), WORKS);
}

static void limit_connections(void)
{
	struct client *c = client_new();

	c->cid_num = opt.count;
	client_established(c);
	c = client_new();
	c->cid_num = opt.count + 1;
	expect_outcome(half_open(c), EUSERS);
}

static struct client *client_on_link_1(void)
{
	struct client *c = client_new();

	c->source = opt.source[1];
	c->server = opt.server[1];
	return c;
}

/* --count is the share of one address. */
static void limit_handshakes(void)
{
	struct client *c = NULL;

	for (unsigned int i = 0; i < opt.count; i++)
		c = expect_room_for(half_open);
	trying("one handshake more");
	expect_outcome(half_open(client_new()), EUSERS);
	trying("a client from another address");
	client_established(client_on_link_1());
	trying("a handshake in place of one that ended");
	client_close(c);
	expect_room_for(half_open);
}

/* With max_handshakes at 4, and five addresses that differ in their last digit. */
static void limit_all_handshakes(void)
{
	const char *first = opt.source[0];
	static char source[64];

	expect(first, "this check needs a source address");
	snprintf(source, sizeof(source), "%s", first);
	opt.source[0] = source;
	for (int i = 0; i < 4; i++, source[strlen(source) - 1]++)
		expect_room_for(half_open);
	trying("a fifth handshake, from %s", source);
	expect_outcome(half_open(client_new()), EUSERS);
	opt.source[0] = first;
}

/* Sessions up to the budget, at most --count of them. */
static void limit_memory(void)
{
	struct client *first = rnbd_mapped(client_new(), opt.disk, MODE_RW), *c = NULL;
	int outcome = WORKS;

	for (unsigned int i = 1; i < opt.count && !outcome; i++) {
		c = client_new();
		outcome = client_establish(c);
	}
	/* Protocol 2.0 can name a cause only while it connects. */
	expect_outcome(outcome, !first->features && outcome == DROPPED ? DROPPED : ENOMEM);
	trying("the largest request of a session that is in");
	rnbd_fill(first, 0, first->max_io, 1);
	rnbd_expect_filled(first, 0, first->max_io, 1);
}

/* Stop after each step, and go on acknowledging heartbeats. */
static void limit_expiry(void)
{
	struct client *stalled[] = { client_new(), client_new(), client_new(), client_new_as(0) };

	stalled[0]->features = 0;
	for (size_t i = 0; i < ARRAY_SIZE(stalled); i++)
		expect_outcome(half_open(stalled[i]), WORKS);
	expect_outcome(client_admit(stalled[2]), WORKS);
	client_send_hello(stalled[3]);

	opt.patience += EXPIRY_BOUND;
	for (size_t i = 0; i < ARRAY_SIZE(stalled); i++) {
		trying("to keep handshake %zu open", i);
		client_expect_drop(stalled[i]);
	}
	opt.patience -= EXPIRY_BOUND;
}

/* --count refusals from each module, for the case to count the log's lines. */
static void flood(void)
{
	static const struct row bad_magic = ROW(CONNECT, CONNECT_MAGIC, 0, ECONNRESET);
	struct client *c = rnbd_mapped(client_new(), opt.disk, MODE_RO);

	for (unsigned int i = 0; i < opt.count; i++) {
		tamper_arm(&bad_magic);
		expect_outcome(half_open(client_new()), bad_magic.outcome);
	}
	for (unsigned int i = 0; i < opt.count; i++) {
		expect_outcome(client_call(c, rnbd_io_request(c, OP_WRITE, 0, 512, 0)), EROFS);
		expect_outcome(rnbd_open(c, "/no/such/disk", MODE_RO), ENOENT);
	}
}

const struct check limit_checks[] = {
	{ "limit-sessions", BOTH, limit_sessions },
	{ "limit-paths", BOTH, limit_paths },
	{ "limit-connections", BOTH, limit_connections },
	{ "limit-handshakes", BOTH, limit_handshakes },
	{ "limit-all-handshakes", BOTH, limit_all_handshakes },
	{ "limit-memory", BOTH, limit_memory },
	{ "limit-expiry", EXT, limit_expiry },
	{ "flood", EXT, flood },
	{}
};

// SPDX-License-Identifier: GPL-2.0-or-later
/* A client whose handshake has wrong values or a wrong order. */
#include "client.h"

static void try_rows(const struct row *rows, size_t count, int (*step)(struct client *c))
{
	for (const struct row *row = rows; row < rows + count; row++) {
		struct client *c = client_new();

		tamper_arm(row);
		expect_outcome(step(c), row->outcome);
		tamper_expect_done();
		client_close(c);
	}
}

static int connect_first(struct client *c)
{
	return client_connect(c, SERVICE_CID);
}

static void connect_fields(void)
{
	static const struct row rows[] = {
		ROW(CONNECT, LENGTH, 0, ECONNRESET),
		ROW(CONNECT, LENGTH, 8, ECONNRESET),
		ROW(CONNECT, CONNECT_MAGIC, MAGIC + 1, ECONNRESET),
		ROW(CONNECT, CONNECT_VERSION, 0x0100, ECONNRESET),
		ROW(CONNECT, CONNECT_VERSION, 0x02ff, WORKS),
		ROW(CONNECT, CONNECT_VERSION, 0x0300, ECONNRESET),
		ROW(CONNECT, CONNECT_CID, 2, ECONNRESET),
		ROW(CONNECT, CONNECT_CID, 0xffff, ECONNRESET),
		ROW(CONNECT, CONNECT_CID_NUM, 0, ECONNRESET),
		ROW(CONNECT, CONNECT_CID_NUM, MAX_CID_NUM, WORKS),
		ROW(CONNECT, CONNECT_CID_NUM, MAX_CID_NUM + 1, ECONNRESET),
		ROW(CONNECT, CONNECT_CID_NUM, 0xffff, ECONNRESET),
		ROW(CONNECT, CONNECT_RECON_CNT, 0, WORKS),
		ROW(CONNECT, CONNECT_RESERVED, ~0U, WORKS),
		/* The accept may name none of these. */
		ROW(CONNECT, CONNECT_FEATURES, ~(FEATURE_EXT | FEATURE_AUTH), WORKS),
		ROW(CONNECT, CONNECT_FEATURES, FEATURE_AUTH, WORKS),
	};

	try_rows(rows, ARRAY_SIZE(rows), connect_first);
}

/* A path with connection 0, at the point where the others may join. */
static struct client *joinable(u16 cid_num)
{
	struct client *c = client_new();

	c->cid_num = cid_num;
	expect_outcome(connect_first(c), WORKS);
	if (c->features)
		expect_outcome(client_admit(c), WORKS);
	return c;
}

static int finish(struct client *c)
{
	return c->features ? client_start(c) : client_exchange_info(c);
}

static void connect_ids(void)
{
	static const struct row rows[] = {
		ROW(JOIN, CONNECT_CID, 0, ECONNRESET),
		ROW(JOIN, CONNECT_CID, 2, ECONNRESET),
		ROW(JOIN, CONNECT_CID, 3, ECONNRESET),
		ROW(JOIN, CONNECT_CID, 0xffff, ECONNRESET),
		ROW(JOIN, CONNECT_CID_NUM, 2, ECONNRESET),
		ROW(JOIN, CONNECT_CID_NUM, 4, ECONNRESET),
		ROW(JOIN, CONNECT_RECON_CNT, 0, ECONNRESET),
	};
	struct client *c = joinable(3);

	trying("connections out of order");
	expect_outcome(client_connect(c, 2), WORKS);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		tamper_arm(&rows[i]);
		expect_outcome(client_connect(c, 1), rows[i].outcome);
	}
	trying("to finish that path");
	expect_outcome(client_connect(c, 1) ?: finish(c), WORKS);
	trying("a repeated id on an established path");
	expect_outcome(client_connect(c, 1), ECONNRESET);
	expect_outcome(client_ping(c), WORKS);

	trying("to finish the handshake with an id skipped");
	c = joinable(3);
	expect_outcome(client_connect(c, 2), WORKS);
	expect_outcome(finish(c), DROPPED);
}

static void connect_too_early(void)
{
	struct client *c;

	trying("to finish the handshake before the other connections");
	expect_outcome(finish(joinable(2)), DROPPED);

	trying("a request before the handshake's end");
	c = joinable(1);
	if (c->features)
		client_submit(c, rnbd_info_request(SESS_INFO_SIZE));
	else
		con_send_imm(c->cons[SERVICE_CID], IMM(IMM_REQUEST, 0));
	client_expect_drop(c);

	trying("the handshake's last message twice");
	c = client_established(client_new());
	if (c->features)
		client_send_step(c, TYPE_START, NULL);
	else
		client_send_info(c);
	client_expect_drop(c);
}

static void connect_steps_swapped(void)
{
	struct client *c = client_new();

	trying("a join without a path");
	expect_outcome(client_connect(c, 1), ECONNRESET);
	trying("a join before ADMIT");
	expect_outcome(connect_first(c), WORKS);
	expect_outcome(client_connect(c, 1), ECONNRESET);
	trying("START in place of HELLO");
	client_send_step(c, TYPE_START, NULL);
	client_expect_drop(c);

	trying("HELLO twice");
	c = joinable(1);
	client_send_hello(c);
	client_expect_drop(c);

	trying("FENCE in place of HELLO");
	c = client_new();
	expect_outcome(connect_first(c), WORKS);
	expect_outcome(client_fence(c, 1), DROPPED);
}

static int establish_small(struct client *c)
{
	c->cid_num = 1;
	return client_establish(c);
}

static void connect_info(void)
{
	static const struct row rows[] = {
		ROW(INFO, LENGTH, 0, DROPPED),
		ROW(INFO, LENGTH, INFO_SIZE - 1, DROPPED),
		ROW(INFO, LENGTH, INFO_SIZE + 1, DROPPED),
		ROW(INFO, TYPE, TYPE_CHUNKS, DROPPED),
		ROW(INFO, TYPE, TYPE_HELLO, DROPPED),
		ROW(INFO, INFO_NAME, 'x', DROPPED),
		ROW(INFO, INFO_RESERVED, 0xff, WORKS),
	};

	try_rows(rows, ARRAY_SIZE(rows), establish_small);
}

static void connect_hello(void)
{
	static const struct row rows[] = {
		ROW(HELLO, LENGTH, 0, REFUSED),
		ROW(HELLO, LENGTH, HELLO_SIZE - 1, REFUSED),
		ROW(HELLO, LENGTH, HELLO_SIZE + 1, REFUSED),
		ROW(HELLO, TYPE, TYPE_INFO, REFUSED),
		ROW(HELLO, HELLO_RECON_CNT, 2, REFUSED),
		ROW(HELLO, HELLO_FEATURES, 0, REFUSED),
		ROW(HELLO, HELLO_FEATURES, FEATURE_EXT | FEATURE_AUTH, REFUSED),
		ROW(HELLO, HELLO_PATH_UUID, 0, REFUSED),
		ROW(HELLO, HELLO_SESSION_UUID, 0, REFUSED),
		ROW(HELLO, HELLO_IDENTITY, 'x', REFUSED),
		ROW(HELLO, HELLO_NAME, 'x', REFUSED),
		ROW(HELLO, HELLO_RESERVED, ~0ULL, WORKS),
		ROW(START, LENGTH, STEP_SIZE - 1, REFUSED),
		ROW(START, LENGTH, STEP_SIZE + 1, REFUSED),
		ROW(START, TYPE, TYPE_PROOF, REFUSED),
	};

	try_rows(rows, ARRAY_SIZE(rows), establish_small);
}

static void try_name(const char *name, bool valid)
{
	struct client *c = client_new();

	trying("a name of %zu characters, \"%.8s\"", strlen(name), name);
	c->name = name;
	expect_outcome(establish_small(c), valid ? WORKS : c->features ? EINVAL : DROPPED);
	client_close(c);
}

static void connect_names(void)
{
	static const char *const invalid[] = { "", "a/b", "..", "a\nb", "a\177" };
	char *longest = memset(zalloc(255), opt.features ? 'x' : 'y', 255);
	struct client *holder = client_established(client_new()), *c = client_new();

	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
		try_name(invalid[i], false);
	try_name(longest, false);
	try_name(longest + 1, true);
	try_name(opt.features ? "%s%n%p" : "%n%s%p", true);

	trying("the name of a live session");
	c->name = holder->name;
	expect_outcome(establish_small(c), c->features ? EADDRINUSE : DROPPED);
	expect_outcome(client_ping(holder), WORKS);
}

static void connect_attempts(void)
{
	static const u16 not_newer[] = { 0xfffe, 0xfffd, 0x7fff };
	struct client *old = client_new(), *c;

	old->recon_cnt = 0xfffe;
	client_established(old);
	for (size_t i = 0; i < ARRAY_SIZE(not_newer); i++) {
		trying("attempt %#x after %#x", not_newer[i], old->recon_cnt);
		expect_outcome(client_establish(client_new_attempt(old, not_newer[i])), ECONNRESET);
		expect_outcome(client_ping(old), WORKS);
	}
	trying("a newer attempt, past the counter's end");
	c = client_established(client_new_attempt(old, 1));
	client_expect_drop(old);

	trying("another path between the same addresses");
	old = c;
	expect_outcome(client_establish(client_new_path(old, 0)), old->features ? WORKS : EEXIST);
	if (old->features)
		client_expect_drop(old);
	else
		expect_outcome(client_ping(old), WORKS);

	trying("an unknown session without first_conn");
	c = client_new();
	c->first_conn = false;
	expect_outcome(establish_small(c), c->features ? WORKS : ENXIO);
}

const struct check connect_checks[] = {
	{ "connect-fields", BOTH, connect_fields },
	{ "connect-ids", BOTH, connect_ids },
	{ "connect-too-early", BOTH, connect_too_early },
	{ "connect-steps-swapped", EXT, connect_steps_swapped },
	{ "connect-info", V2, connect_info },
	{ "connect-hello", EXT, connect_hello },
	{ "connect-names", BOTH, connect_names },
	{ "connect-attempts", BOTH, connect_attempts },
	{}
};

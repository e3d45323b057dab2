// SPDX-License-Identifier: GPL-2.0-or-later
/* A client with wrong, replayed or no credentials. */
#include "client.h"

static struct client *challenged(struct client *c)
{
	expect_outcome(client_connect(c, SERVICE_CID), WORKS);
	client_send_hello(c);
	expect_outcome(client_await_step(c, TYPE_CHALLENGE), WORKS);
	return c;
}

static int prove_with(struct client *c, const u8 *token)
{
	client_send_step(c, TYPE_PROOF, token);
	return client_await_step(c, TYPE_ADMIT);
}

static void try_credentials(const char *identity, const char *secret, int wanted)
{
	struct client *c = client_new_as(0);

	trying("identity \"%s\"", identity);
	c->identity = identity;
	c->secret = secret;
	expect_outcome(client_establish(c), wanted);
	client_close(c);
}

static void auth_wrong(void)
{
	struct client *c = client_new_as(0);
	u8 tag[TAG_SIZE];

	try_credentials(opt.identity[0], opt.secret[0], WORKS);
	try_credentials(opt.identity[0], opt.secret[1], EKEYREJECTED);
	try_credentials(opt.identity[0], "", EKEYREJECTED);
	try_credentials("", opt.secret[0], EINVAL);
	try_credentials("a:b", opt.secret[0], EINVAL);
	try_credentials(memset(zalloc(64), 'x', 64), opt.secret[0], REFUSED);

	/* A server might stand in a key of zeroes, which HMAC takes for an empty one. */
	trying("an unknown identity, which must look like a known one");
	c->identity = "nobody";
	c->secret = "";
	make_tag(tag, challenged(c)->key, LABEL_PROOF, 0);
	expect_outcome(prove_with(c, tag), EKEYREJECTED);

	trying("a proof with its last bit wrong");
	c = challenged(client_new_as(0));
	make_tag(tag, c->key, LABEL_PROOF, 0);
	tag[TAG_SIZE - 1] ^= 1;
	expect_outcome(prove_with(c, tag), EKEYREJECTED);
	trying("a second guess on the same connection");
	tag[TAG_SIZE - 1] ^= 1;
	expect_outcome(prove_with(c, tag), REFUSED);

	trying("the server's own tag as the proof");
	c = challenged(client_new_as(0));
	make_tag(tag, c->key, LABEL_ADMIT, 0);
	expect_outcome(prove_with(c, tag), EKEYREJECTED);
}

static void auth_replayed(void)
{
	struct client *first = client_established(client_new_as(0)), *c;
	static const struct row renamed = ROW(HELLO, HELLO_RESERVED, 1, EKEYREJECTED);
	u8 proof[TAG_SIZE];

	make_tag(proof, first->key, LABEL_PROOF, 0);
	con_send_imm(first->cons[SERVICE_CID], IMM(IMM_FENCE, first->path_id));
	client_expect_drop(first);

	trying("the same bytes as a client that got in");
	c = client_new_attempt(first, first->recon_cnt);
	memcpy(c->nonce, first->nonce, TAG_SIZE);
	until(client_connect(c, SERVICE_CID) == WORKS, "the first path to be forgotten")
		con_idle(0.05);
	client_send_hello(c);
	expect(!memcmp(c->hello, first->hello, HELLO_SIZE), "this is no replay");
	expect_outcome(client_await_step(c, TYPE_CHALLENGE), WORKS);
	expect(memcmp(c->challenge, first->challenge, TAG_SIZE), "the server repeated its nonce");
	expect_outcome(prove_with(c, proof), EKEYREJECTED);

	tamper_arm(&renamed);
	expect_outcome(client_establish(client_new_as(0)), renamed.outcome);
}

static void auth_skipped(void)
{
	struct client *c = challenged(client_new_as(0));

	trying("a join before the proof, with the right tag");
	expect_outcome(client_connect(c, 1), ANY_ERRNO);
	trying("START in place of the proof");
	client_send_step(c, TYPE_START, NULL);
	expect_outcome(client_await_step(c, TYPE_ADMIT), REFUSED);

	trying("a request in place of the proof");
	c = challenged(client_new_as(0));
	client_submit(c, rnbd_info_request(SESS_INFO_SIZE));
	expect_outcome(client_await_step(c, TYPE_ADMIT), REFUSED);

	trying("an identity without AUTH");
	c = client_new_as(0);
	c->features = FEATURE_EXT;
	expect_outcome(client_establish(c), REFUSED);
}

static struct client *admitted(struct client *c)
{
	c->cid_num = 3;
	expect_outcome(client_connect(c, SERVICE_CID) ?: client_admit(c), WORKS);
	return c;
}

static void try_join(struct client *c, const u8 *key, enum label label, u16 cid)
{
	u8 tag[TAG_SIZE];

	trying("to join as 1 with a tag for label %d and connection %u", label, cid);
	make_tag(tag, key, label, cid);
	expect_outcome(client_connect_as(c, 1, tag), EKEYREJECTED);
}

static void auth_joins(void)
{
	static const struct row without_auth[] = {
		ROW(JOIN, CONNECT_FEATURES, FEATURE_EXT, ANY_ERRNO),
		ROW(JOIN, CONNECT_MARKER, 0, ANY_ERRNO),
	};
	struct client *c = admitted(client_new_as(0)), *other = admitted(client_new_as(0));

	try_join(c, c->key, LABEL_JOIN, 2);
	try_join(c, c->key, LABEL_JOINED, 1);
	try_join(c, other->key, LABEL_JOIN, 1);
	trying("to join with the session's UUID");
	expect_outcome(client_connect_as(c, 1, c->session_uuid), EKEYREJECTED);
	for (size_t i = 0; i < ARRAY_SIZE(without_auth); i++) {
		tamper_arm(&without_auth[i]);
		expect_outcome(client_connect_as(c, 1, c->session_uuid), without_auth[i].outcome);
	}
	trying("the right joins after all those");
	expect_outcome(client_join(c) ?: client_start(c), WORKS);
}

enum stranger { OTHER_IDENTITY, WRONG_SECRET, NO_IDENTITY, PROTOCOL_2, STRANGERS };

/* Take away the credentials of a client that knows all else about its victim. */
static struct client *estrange(struct client *c, enum stranger kind)
{
	c->secret = opt.secret[1];
	if (kind == OTHER_IDENTITY) {
		c->identity = opt.identity[1];
	} else if (kind != WRONG_SECRET) {
		c->identity = "";
		c->features = kind == NO_IDENTITY ? FEATURE_EXT : 0;
	}
	return c;
}

static void expect_kept_out(struct client *c, struct client *victim, int wanted)
{
	expect_outcome(client_establish(c), wanted);
	client_close(c);
	rnbd_expect_alive(victim);
}

static void auth_strangers(void)
{
	struct client *victim = rnbd_mapped(client_new_as(0), opt.disk, MODE_RO), *c;

	for (enum stranger kind = 0; kind < STRANGERS; kind++) {
		trying("to join the session, as stranger %d", kind);
		expect_kept_out(estrange(client_new_path(victim, 1), kind), victim, EKEYREJECTED);
		trying("to evict the path by its addresses, as stranger %d", kind);
		expect_kept_out(estrange(client_new_path(victim, 0), kind), victim, EKEYREJECTED);
		trying("to evict the path by its UUID, as stranger %d", kind);
		c = estrange(client_new_attempt(victim, 2), kind);
		expect_kept_out(c, victim, EKEYREJECTED);

		trying("the path's UUID in another session, as stranger %d", kind);
		c = estrange(client_new_as(0), kind);
		c->recon_cnt = 2;
		memcpy(c->path_uuid, victim->path_uuid, UUID_SIZE);
		expect_kept_out(c, victim, HARMLESS);
	}

	trying("to fence the path");
	c = client_established(client_new_as(1));
	expect_outcome(client_fence(c, victim->path_id), HARMLESS);
	rnbd_expect_alive(victim);

	/* An attempt that is never proved must not stand in the real one's way. */
	trying("to reconnect while another address holds a far newer attempt open");
	c = estrange(client_new_attempt(victim, 1000), WRONG_SECRET);
	c->source = opt.source[1];
	c->server = opt.server[1];
	challenged(c);
	rnbd_expect_alive(client_established(client_new_attempt(victim, 2)));
}

/* A silent session's name passes on, but only to its own identity. */
static void auth_names(void)
{
	struct client *victim = rnbd_mapped(client_new_as(0), opt.disk, MODE_RO), *c;

	victim->cons[SERVICE_CID]->ignore_heartbeats = true;
	for (enum stranger kind = 0; kind < STRANGERS; kind++) {
		trying("the name of a silent session, as stranger %d", kind);
		c = estrange(client_new_as(0), kind);
		c->name = victim->name;
		expect_kept_out(c, victim, REFUSED);
	}
}

static void auth_required(void)
{
	expect_outcome(client_establish(client_new()), ENOKEY);
}

const struct check auth_checks[] = {
	{ "auth-wrong", EXT, auth_wrong },
	{ "auth-replayed", EXT, auth_replayed },
	{ "auth-skipped", EXT, auth_skipped },
	{ "auth-joins", EXT, auth_joins },
	{ "auth-strangers", EXT, auth_strangers },
	{ "auth-names", EXT, auth_names },
	{ "required-auth", BOTH, auth_required },
	{}
};

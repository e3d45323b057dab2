// SPDX-License-Identifier: GPL-2.0-or-later
/* The client's handshakes, in steps that a check can take out of order. */
#include <unistd.h>

#include "client.h"

#define RECEIVES	32

/* The first path of a new session, on link 0, not yet connected. */
struct client *client_new(void)
{
	struct client *c = zalloc(sizeof(*c));
	static unsigned int serial;
	char *name = zalloc(32);

	snprintf(name, 32, "peer-%d-%u", getpid(), serial++);
	c->name = opt.name ?: name;
	c->identity = "";
	c->source = opt.source[0];
	c->server = opt.server[0];
	c->features = opt.features;
	c->recon_cnt = 1;
	c->cid_num = 2;
	c->first_conn = true;
	random_bytes(c->path_uuid, UUID_SIZE);
	random_bytes(c->session_uuid, UUID_SIZE);
	random_bytes(c->nonce, TAG_SIZE);
	return c;
}

/* The same, with the first or the second of the identities. */
struct client *client_new_as(int who)
{
	struct client *c = client_new();

	expect(opt.identity[who], "this check needs one more identity");
	c->features = FEATURE_EXT | FEATURE_AUTH;
	c->identity = opt.identity[who];
	c->secret = opt.secret[who];
	return c;
}

/* A further path of @other's session. */
struct client *client_new_path(const struct client *other, int link)
{
	struct client *c = client_new();

	c->source = opt.source[link];
	c->server = opt.server[link];
	c->features = other->features;
	c->name = other->name;
	c->identity = other->identity;
	c->secret = other->secret;
	c->device_id = other->device_id;
	memcpy(c->session_uuid, other->session_uuid, UUID_SIZE);
	return c;
}

/* Another attempt of the path @old. */
struct client *client_new_attempt(const struct client *old, u16 recon_cnt)
{
	struct client *c = client_new_path(old, 0);

	c->recon_cnt = recon_cnt;
	memcpy(c->path_uuid, old->path_uuid, UUID_SIZE);
	return c;
}

static int errno_of(u16 field)
{
	int err = -(short)field;

	expect(err > 0 && err < 4096, "a refusal with errno field %#x", field);
	return err;
}

static void take_limits(struct client *c, const u8 *accept)
{
	u32 features = get(accept, ACCEPT_MARKER) == MARKER ? get(accept, ACCEPT_FEATURES) : 0;

	expect(!(features & ~c->features), "features %#x were not offered", features);
	expect(features || all_bytes_are(accept + 20, CM_DATA_SIZE - 20, 0),
	       "a protocol 2.0 accept has bytes set from offset 20");
	expect(!get(accept, ACCEPT_RESERVED), "the accept's reserved bytes are set");
	c->features = features;
	c->queue_depth = get(accept, ACCEPT_QUEUE_DEPTH);
	c->max_io = get(accept, ACCEPT_MAX_IO);
	c->max_hdr = get(accept, ACCEPT_MAX_HDR);
	c->new_rkey = get(accept, ACCEPT_FLAGS) & FLAG_NEW_RKEY;
	c->window = get(accept, ACCEPT_WINDOW);
	c->inline_size = get(accept, ACCEPT_INLINE_SIZE);
	c->slots = zalloc(c->queue_depth * sizeof(*c->slots));
	expect(c->queue_depth && (!features || c->window), "no slots or no credits");
}

static void take_accept(struct client *c, struct con *con, u16 cid)
{
	size_t size = CLIENT_RECEIVE_SIZE;
	u8 tag[TAG_SIZE];

	expect(!get(con->cm_data, ACCEPT_ERRNO), "an accept with an errno");
	if (!c->slots)
		take_limits(c, con->cm_data);
	if (cid && c->features & FEATURE_AUTH) {
		make_tag(tag, c->key, LABEL_JOINED, cid);
		expect(field_is(con->cm_data, ACCEPT_TAG, tag), "the accept has a wrong tag");
	}
	if (!cid && !c->features)
		size = CHUNKS_HEAD_SIZE + DESCRIPTOR_SIZE * c->queue_depth;
	con_post_receives(con, RECEIVES, size);
	if (cid < CLIENT_CONS && !c->cons[cid]) {
		c->cons[cid] = con;
		c->credits[cid] = c->window;
	}
}

int client_connect_as(struct client *c, u16 cid, const u8 *uuid_or_tag)
{
	u8 msg[CM_DATA_SIZE + TAMPER_ROOM] = {};
	struct con *con;
	size_t len;

	put(msg, CONNECT_MAGIC, MAGIC);
	put(msg, CONNECT_VERSION, VERSION);
	put(msg, CONNECT_CID, cid);
	put(msg, CONNECT_CID_NUM, c->cid_num);
	put(msg, CONNECT_RECON_CNT, c->recon_cnt);
	put_bytes(msg, CONNECT_PATH_UUID, c->path_uuid);
	put_bytes(msg, CONNECT_SESSION_UUID, uuid_or_tag);
	put(msg, CONNECT_FIRST_CONN, c->first_conn);
	put(msg, CONNECT_MARKER, c->features ? MARKER : 0);
	put(msg, CONNECT_FEATURES, c->features);
	len = tamper(cid ? MSG_JOIN : MSG_CONNECT, msg, CM_DATA_SIZE);

	con = con_connect(c->source, c->server, opt.port, msg, len, c->features);
	expect(con->state != CON_REJECTED || con->reject_reason == REJECT_REASON,
	       "a reject with reason %d", con->reject_reason);
	expect(get(con->cm_data, ACCEPT_MAGIC) == MAGIC &&
	       get(con->cm_data, ACCEPT_VERSION) == VERSION, "an answer without magic or version");
	if (con->state != CON_REJECTED) {
		take_accept(c, con, cid);
		return WORKS;
	}
	con_close(con);
	expect(all_bytes_are(con->cm_data + 6, CM_DATA_SIZE - 6, 0), "a reject tells too much");
	return errno_of(get(con->cm_data, ACCEPT_ERRNO));
}

int client_connect(struct client *c, u16 cid)
{
	u8 tag[TAG_SIZE];

	if (!cid || !(c->features & FEATURE_AUTH))
		return client_connect_as(c, cid, c->session_uuid);
	make_tag(tag, c->key, LABEL_JOIN, cid);
	return client_connect_as(c, cid, tag);
}

/* Connect all but connection 0. */
int client_join(struct client *c)
{
	int outcome = WORKS;

	for (u16 cid = 1; cid < c->cid_num && !outcome; cid++)
		outcome = client_connect(c, cid);
	return outcome;
}

/* The next message of the handshake, or NULL if the server disconnects. */
static struct message *await_message(struct client *c, enum message_type type)
{
	struct con *con = c->cons[SERVICE_CID];
	struct message *msg;

	until(!STAILQ_EMPTY(&con->inbox) || client_dropped(c), "the next step of the handshake")
		con_pump();
	msg = con_take(con);
	if (msg)
		expect(msg->is_send && msg->len >= 8 && get(msg->data, TYPE) == type,
		       "got %u bytes, immediate %#x, not a message of type %d",
		       msg->len, msg->imm, type);
	return msg;
}

void client_send_info(struct client *c)
{
	u8 msg[INFO_SIZE] = {};

	put(msg, TYPE, TYPE_INFO);
	put_text(msg, INFO_NAME, c->name);
	con_send(c->cons[SERVICE_CID], MSG_INFO, msg, sizeof(msg));
}

static void take_chunks(struct client *c, const struct message *msg)
{
	u32 size = c->max_io + c->max_hdr, count = get(msg->data, CHUNKS_COUNT), slot = 0;

	expect(msg->len == CHUNKS_HEAD_SIZE + count * DESCRIPTOR_SIZE,
	       "%u descriptors in %u bytes", count, msg->len);
	c->chunks = zalloc(c->queue_depth * sizeof(*c->chunks));
	for (u32 i = 0; i < count; i++) {
		const u8 *at = msg->data + i * DESCRIPTOR_SIZE;

		for (u32 piece = 0; piece < get(at, CHUNKS_FIRST_LEN) / size; piece++, slot++) {
			expect(slot < c->queue_depth, "more chunks than slots");
			c->chunks[slot].addr = get(at, CHUNKS_FIRST_ADDR) + (u64)piece * size;
			c->chunks[slot].key = get(at, CHUNKS_FIRST_KEY);
		}
	}
	expect(slot == c->queue_depth, "%u chunks for %u slots", slot, c->queue_depth);
}

int client_exchange_info(struct client *c)
{
	struct message *msg;

	client_send_info(c);
	msg = await_message(c, TYPE_CHUNKS);
	if (!msg)
		return DROPPED;
	take_chunks(c, msg);
	return WORKS;
}

void client_send_hello(struct client *c)
{
	u8 *msg = c->hello;

	put(msg, TYPE, TYPE_HELLO);
	put(msg, HELLO_RECON_CNT, c->recon_cnt);
	put(msg, HELLO_FEATURES, c->features);
	put_bytes(msg, HELLO_PATH_UUID, c->path_uuid);
	put_bytes(msg, HELLO_SESSION_UUID, c->session_uuid);
	put_bytes(msg, HELLO_NONCE, c->nonce);
	put_text(msg, HELLO_IDENTITY, c->identity);
	put_text(msg, HELLO_NAME, c->name);
	con_send(c->cons[SERVICE_CID], MSG_HELLO, msg, HELLO_SIZE);
}

void client_send_step(struct client *c, enum message_type type, const u8 *token)
{
	u8 msg[STEP_SIZE] = {};

	put(msg, TYPE, type);
	if (token)
		put_bytes(msg, STEP_TOKEN, token);
	con_send(c->cons[SERVICE_CID], type == TYPE_PROOF ? MSG_PROOF : MSG_START, msg, STEP_SIZE);
}

static void take_admission(struct client *c, const u8 *msg)
{
	u8 tag[TAG_SIZE] = {};

	if (c->features & FEATURE_AUTH)
		make_tag(tag, c->key, LABEL_ADMIT, 0);
	expect(field_is(msg, STEP_TOKEN, tag), "ADMIT has a wrong tag");
	c->path_id = get(msg, STEP_PATH_ID);
	c->session_id = get(msg, STEP_SESSION_ID);
	expect(c->path_id && c->path_id <= MAX_PAYLOAD && c->session_id, "ADMIT has a bad id");
}

int client_await_step(struct client *c, enum message_type type)
{
	struct message *msg = await_message(c, type);

	if (!msg)
		return DROPPED;
	expect(msg->len == STEP_SIZE, "a step of %u bytes", msg->len);
	if (get(msg->data, STEP_ERRNO)) {
		expect(all_bytes_are(msg->data + 4, STEP_SIZE - 4, 0), "a refusal tells too much");
		return errno_of(get(msg->data, STEP_ERRNO));
	}
	if (type == TYPE_CHALLENGE) {
		memcpy(c->challenge, msg->data + OFFSET_OF(STEP_TOKEN), TAG_SIZE);
		derive_key(c->key, c->secret, c->hello, c->challenge);
	} else if (type == TYPE_ADMIT) {
		take_admission(c, msg->data);
	}
	return WORKS;
}

/* From HELLO to ADMIT. */
int client_admit(struct client *c)
{
	u8 proof[TAG_SIZE];
	int outcome;

	client_send_hello(c);
	if (c->features & FEATURE_AUTH) {
		outcome = client_await_step(c, TYPE_CHALLENGE);
		if (outcome)
			return outcome;
		make_tag(proof, c->key, LABEL_PROOF, 0);
		client_send_step(c, TYPE_PROOF, proof);
	}
	return client_await_step(c, TYPE_ADMIT);
}

int client_start(struct client *c)
{
	client_send_step(c, TYPE_START, NULL);
	return client_await_step(c, TYPE_READY);
}

/* The whole handshake, in the protocol that the server's accept names. */
int client_establish(struct client *c)
{
	int outcome = client_connect(c, SERVICE_CID);

	if (outcome)
		return outcome;
	if (!c->features)
		return client_join(c) ?: client_exchange_info(c);
	return client_admit(c) ?: client_join(c) ?: client_start(c);
}

struct client *client_established(struct client *c)
{
	u32 offered = c->features;

	expect_outcome(client_establish(c), WORKS);
	expect(c->features == offered, "the server took features %#x of %#x", c->features, offered);
	return c;
}

/* Has the server disconnected every connection? */
bool client_dropped(const struct client *c)
{
	for (int cid = 0; cid < CLIENT_CONS; cid++)
		if (c->cons[cid] && c->cons[cid]->state == CON_UP)
			return false;
	return true;
}

void client_expect_drop(struct client *c)
{
	until(client_dropped(c), "the server to drop the path")
		con_pump();
	client_close(c);
}

void client_close(struct client *c)
{
	for (int cid = 0; cid < CLIENT_CONS; cid++)
		con_close(c->cons[cid]);
}

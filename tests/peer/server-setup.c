// SPDX-License-Identifier: GPL-2.0-or-later
/* The server's handshakes, and its loop. */
#include "server.h"

#define RECEIVES	16
#define SESSION_ID	0x1234

struct server *server_new(void)
{
	struct server *s = zalloc(sizeof(*s));

	s->features = opt.features ? FEATURE_EXT | FEATURE_AUTH : 0;
	s->new_rkey = true;
	s->secret = opt.secret[0];
	s->chunks = dma_alloc(SERVER_DEPTH * SERVER_CHUNK);
	STAILQ_INIT(&s->held);
	con_listen(opt.server[0], opt.port);
	return s;
}

static void start_path(struct server *s, const u8 *request)
{
	for (int cid = 0; cid < SERVER_CONS; cid++) {
		con_close(s->cons[cid]);
		s->cons[cid] = NULL;
	}
	STAILQ_INIT(&s->held);
	s->path_id++;
	s->ready = false;
	s->in_use = get(request, CONNECT_MARKER) == MARKER ?
		    get(request, CONNECT_FEATURES) & s->features : 0;
}

static void put_terms(const struct server *s, u8 *msg)
{
	put(msg, ACCEPT_QUEUE_DEPTH, SERVER_DEPTH);
	put(msg, ACCEPT_MAX_IO, SERVER_MAX_IO);
	put(msg, ACCEPT_MAX_HDR, SERVER_MAX_HDR);
	put(msg, ACCEPT_FLAGS, s->new_rkey ? FLAG_NEW_RKEY : 0);
	if (!s->in_use)
		return;
	put(msg, ACCEPT_MARKER, MARKER);
	put(msg, ACCEPT_WINDOW, SERVER_WINDOW);
	put(msg, ACCEPT_FEATURES, s->in_use);
	put(msg, ACCEPT_INLINE_SIZE, SERVER_INLINE);
}

static void answer_connect(struct server *s, struct con *con)
{
	u8 msg[CM_DATA_SIZE + TAMPER_ROOM] = {}, tag[TAG_SIZE];
	u16 cid = get(con->cm_data, CONNECT_CID);

	expect(get(con->cm_data, CONNECT_MAGIC) == MAGIC &&
	       get(con->cm_data, CONNECT_VERSION) == VERSION &&
	       get(con->cm_data, CONNECT_CID_NUM) == SERVER_CONS && cid < SERVER_CONS &&
	       !get(con->cm_data, CONNECT_RESERVED), "a malformed connect request");
	put(msg, ACCEPT_MAGIC, MAGIC);
	put(msg, ACCEPT_VERSION, VERSION);
	if (s->refusal) {
		put(msg, ACCEPT_ERRNO, -s->refusal);
		con_reject(con, msg, tamper(MSG_REJECT, msg, CM_DATA_SIZE));
		return;
	}
	if (!cid)
		start_path(s, con->cm_data);
	put_terms(s, msg);
	if (cid && s->in_use & FEATURE_AUTH) {
		make_tag(tag, s->key, LABEL_JOIN, cid);
		expect(field_is(con->cm_data, CONNECT_SESSION_UUID, tag), "a join has a wrong tag");
		make_tag(tag, s->key, LABEL_JOINED, cid);
		put_bytes(msg, ACCEPT_TAG, tag);
	}
	s->cons[cid] = con;
	con_accept(con, msg, tamper(cid ? MSG_JOINED : MSG_ACCEPT, msg, CM_DATA_SIZE),
		   RECEIVES, SERVER_INLINE);
	if (!cid)
		s->depth = get(msg, ACCEPT_QUEUE_DEPTH);
}

static void send_chunks(struct server *s)
{
	u8 msg[SERVER_CHUNKS_SIZE] = {};

	put(msg, TYPE, TYPE_CHUNKS);
	put(msg, CHUNKS_COUNT, SERVER_DEPTH);
	for (int slot = 0; slot < SERVER_DEPTH; slot++) {
		u8 *at = msg + slot * DESCRIPTOR_SIZE;

		put(at, CHUNKS_FIRST_ADDR, (uintptr_t)s->chunks + slot * SERVER_CHUNK);
		put(at, CHUNKS_FIRST_KEY, s->cons[0]->device->mr->rkey);
		put(at, CHUNKS_FIRST_LEN, SERVER_CHUNK);
	}
	con_send(s->cons[0], MSG_CHUNKS, msg, sizeof(msg));
}

static void send_step(struct server *s, enum message_kind kind, enum message_type type,
		      const u8 *token)
{
	u8 msg[STEP_SIZE] = {};

	put(msg, TYPE, type);
	if (type == TYPE_ADMIT) {
		put(msg, STEP_PATH_ID, s->path_id);
		put(msg, STEP_SESSION_ID, SESSION_ID);
	}
	if (token)
		put_bytes(msg, STEP_TOKEN, token);
	con_send(s->cons[0], kind, msg, STEP_SIZE);
}

static void take_hello(struct server *s, const u8 *hello)
{
	const u8 *request = s->cons[0]->cm_data;

	expect(get(hello, HELLO_RECON_CNT) == get(request, CONNECT_RECON_CNT) &&
	       field_is(hello, HELLO_PATH_UUID, request + OFFSET_OF(CONNECT_PATH_UUID)) &&
	       field_is(hello, HELLO_SESSION_UUID, request + OFFSET_OF(CONNECT_SESSION_UUID)) &&
	       !get(hello, HELLO_RESERVED), "HELLO differs from the connect request");
	if (!(s->in_use & FEATURE_AUTH)) {
		send_step(s, MSG_ADMIT, TYPE_ADMIT, NULL);
		return;
	}
	expect(!field_is(hello, HELLO_NONCE, s->client_nonce), "the client repeated its nonce");
	memcpy(s->client_nonce, hello + OFFSET_OF(HELLO_NONCE), TAG_SIZE);
	if (!s->fixed_nonce)
		random_bytes(s->nonce, TAG_SIZE);
	derive_key(s->key, s->secret, hello, s->nonce);
	send_step(s, MSG_CHALLENGE, TYPE_CHALLENGE, s->nonce);
}

/* Any proof gets in: it is the client that has to notice a server without the secret. */
static void take_proof(struct server *s, const u8 *msg)
{
	memcpy(s->proof, msg + OFFSET_OF(STEP_TOKEN), TAG_SIZE);
	if (!s->fixed_tag)
		make_tag(s->admit_tag, s->key, LABEL_ADMIT, 0);
	send_step(s, MSG_ADMIT, TYPE_ADMIT, s->fixed_tag ?: s->admit_tag);
}

static bool is_message(const struct message *msg, enum message_type type, size_t len)
{
	return msg->is_send && msg->len == len && get(msg->data, TYPE) == type;
}

static void take_handshake(struct server *s, const struct message *msg)
{
	if (is_message(msg, TYPE_INFO, INFO_SIZE)) {
		s->ready = true;
		send_chunks(s);
	} else if (is_message(msg, TYPE_HELLO, HELLO_SIZE)) {
		take_hello(s, msg->data);
	} else if (is_message(msg, TYPE_PROOF, STEP_SIZE)) {
		take_proof(s, msg->data);
	} else {
		expect(is_message(msg, TYPE_START, STEP_SIZE), "%u bytes in a handshake", msg->len);
		s->ready = true;
		send_step(s, MSG_READY, TYPE_READY, NULL);
	}
}

static void take_message(struct server *s, struct con *con, const struct message *msg)
{
	u32 type = IMM_TYPE(msg->imm);

	if (!s->ready)
		take_handshake(s, msg);
	else if (type == IMM_REQUEST)
		server_take_request(s, con, msg);
	else if (s->in_use && type == IMM_FENCE)
		con_send_imm(con, IMM(IMM_FENCED, IMM_PAYLOAD(msg->imm)));
	else if (s->in_use && type == IMM_RETURN)
		expect(++s->returns <= SERVER_DEPTH, "the client took more credits than slots");
	else
		fail("immediate %#x", msg->imm);
}

void server_poll(struct server *s)
{
	struct message *msg;
	struct con *con;

	con_pump();
	while ((con = con_next_request()))
		answer_connect(s, con);
	for (int cid = 0; cid < SERVER_CONS; cid++)
		while (s->cons[cid] && (msg = con_take(s->cons[cid])))
			take_message(s, s->cons[cid], msg);
}

/* Serve until the job has ended, and return its outcome. */
int server_await(struct server *s, pid_t job)
{
	int outcome;

	until(local_done(job, &outcome), "the kernel's client")
		server_poll(s);
	return outcome;
}

/* What comes of mapping the disk. It does not stay mapped. */
int server_try_map(struct server *s, const char *identity)
{
	int outcome = server_await(s, local_map(identity));

	if (!outcome)
		expect_outcome(server_await(s, local_unmap()), WORKS);
	return outcome;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* The server's requests in both protocols, and its disk. */
#include "server.h"

#define DEVICE_ID	7
#define DISK_SECTORS	2048

static void decode_v2(struct server *s, struct served *req, u32 imm)
{
	u32 bits = offset_bits(SERVER_DEPTH), offset = imm & ((1U << bits) - 1);
	const u8 *chunk, *header;

	req->slot = imm >> bits;
	expect(req->slot < SERVER_DEPTH && offset + WRITE_HEADER_SIZE <= SERVER_CHUNK,
	       "a request outside the chunks: %#x", imm);
	chunk = s->chunks + req->slot * SERVER_CHUNK;
	header = chunk + offset;
	req->write = get(header, TYPE) == TYPE_WRITE;
	req->usr_len = get(header, HEADER_USR_LEN);
	expect(req->usr_len <= offset, "a user message longer than its request");
	req->len = offset - req->usr_len;
	req->usr = chunk + req->len;
	req->data = chunk;
	if (req->write)
		return;
	expect(get(header, TYPE) == TYPE_READ && get(header, HEADER_COUNT) == !!req->len &&
	       (!req->len || get(header, HEADER_LEN) == req->len), "a malformed read");
	req->addr = get(header, HEADER_ADDR);
	req->key = get(header, HEADER_KEY);
	req->invalidate = req->len && get(header, HEADER_FLAGS) & FLAG_NEED_INVAL;
}

static void decode_ext(struct server *s, struct served *req, const struct message *msg)
{
	const u8 *trailer = msg->data + msg->len - TRAILER_SIZE;
	size_t carried;

	expect(msg->is_send && msg->len >= TRAILER_SIZE, "a request without a trailer");
	req->addr = get(trailer, TRAILER_ADDR);
	req->key = get(trailer, TRAILER_KEY);
	req->len = get(trailer, TRAILER_LEN);
	req->slot = get(trailer, TRAILER_SLOT);
	req->usr_len = get(trailer, TRAILER_USR_LEN);
	req->write = get(trailer, TRAILER_DIRECTION);
	req->invalidate = get(trailer, TRAILER_FLAGS) & FLAG_LARGE;
	carried = req->write && !req->invalidate ? req->len : 0;
	req->data = req->invalidate ? NULL : msg->data;
	req->usr = msg->data + carried;
	expect(req->slot < s->depth && req->len <= SERVER_MAX_IO &&
	       carried + req->usr_len + TRAILER_SIZE == msg->len &&
	       (req->invalidate || req->len + req->usr_len + TRAILER_SIZE <= SERVER_INLINE) &&
	       !get(trailer, TRAILER_RESERVED), "a malformed trailer");
}

void server_take_request(struct server *s, struct con *con, const struct message *msg)
{
	struct served *req = zalloc(sizeof(*req));

	req->con = con;
	if (s->in_use)
		decode_ext(s, req, msg);
	else
		decode_v2(s, req, msg->imm);
	req->revoked = req->invalidate ? req->key : 0;
	if (s->hold)
		STAILQ_INSERT_TAIL(&s->held, req, link);
	else
		server_serve(s, req);
}

struct served *server_next_held(struct server *s)
{
	struct served *req;

	until(req = STAILQ_FIRST(&s->held), "a request")
		server_poll(s);
	STAILQ_REMOVE_HEAD(&s->held, link);
	return req;
}

static u32 reply_value(enum immediate type, const struct served *req)
{
	u8 imm[4];

	put(imm, IMMEDIATE, IMM(type, req->slot));
	tamper(MSG_REPLY, imm, sizeof(imm));
	return get(imm, IMMEDIATE);
}

static void reply_v2(struct server *s, struct served *req)
{
	u32 imm = reply_value(req->invalidate ? IMM_REPLY_INV : IMM_REPLY, req);
	u8 msg[RKEY_SIZE + TAMPER_ROOM] = {};

	if (req->revoked)
		con_post(req->con, &(struct work){ IBV_WR_SEND_WITH_INV, .key = req->revoked });
	if (!s->new_rkey) {
		con_send_imm(req->con, imm);
		return;
	}
	put(msg, TYPE, TYPE_RKEY);
	put(msg, RKEY_SLOT, req->slot);
	put(msg, RKEY_KEY, req->con->device->mr->rkey);
	con_post(req->con, &(struct work){
		IBV_WR_SEND_WITH_IMM, msg, tamper(MSG_RKEY, msg, RKEY_SIZE), imm,
	});
}

static void reply_list(struct served *req)
{
	u8 msg[CLIENT_RECEIVE_SIZE + TAMPER_ROOM] = {};

	put(msg, TYPE, TYPE_LIST);
	put(msg, LIST_COUNT, 1);
	put(msg, LIST_FIRST, reply_value(IMM_REPLY, req));
	con_post(req->con, &(struct work){
		req->revoked ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND, msg, tamper(MSG_LIST, msg, 8),
		.key = req->revoked,
	});
}

/* A read returns @data, which needs TAMPER_ROOM. */
static void reply(struct server *s, struct served *req, const u8 *data)
{
	struct work work = { IBV_WR_RDMA_WRITE, data, .addr = req->addr, .key = req->key };

	if (!req->write)
		work.len = tamper(MSG_DATA, NULL, req->len);
	if (s->in_use && !req->write && !req->invalidate) {
		work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		work.imm = reply_value(IMM_REPLY, req);
		con_post(req->con, &work);
		return;
	}
	if (work.len)
		con_post(req->con, &work);
	if (s->in_use)
		reply_list(req);
	else
		reply_v2(s, req);
}

static void serve_io(struct served *req, u8 *data)
{
	u32 op = get(req->usr, IO_OP);

	expect(get(req->usr, IO_ID) == DEVICE_ID && get(req->usr, IO_BYTES) == req->len &&
	       req->write == (op == OP_WRITE), "a malformed IO message");
	if (!req->write) {
		memset(data, DISK_FILL, req->len + TAMPER_ROOM);
		return;
	}
	if (!req->data)
		expect(!con_read(req->con, req->addr, req->key, data, req->len),
		       "cannot fetch a write's data");
	expect(all_bytes_are(req->data ?: data, req->len, DISK_FILL), "a write has wrong data");
}

static void serve_open(u8 *data)
{
	put(data, TYPE, RNBD_OPENED);
	put(data, OPENED_ID, DEVICE_ID);
	put(data, OPENED_SECTORS, DISK_SECTORS);
	put(data, OPENED_MAX_DISCARD, DISK_SECTORS);
	put(data, OPENED_GRANULARITY, SECTOR_SIZE);
	put(data, OPENED_PHYSICAL, SECTOR_SIZE);
	put(data, OPENED_LOGICAL, SECTOR_SIZE);
	tamper(MSG_OPENED, data, OPENED_SIZE);
}

static bool is_request(const struct served *req, enum rnbd_type type, size_t len, size_t room)
{
	return req->usr_len >= len && req->len >= room && get(req->usr, TYPE) == type;
}

/* Answer as a mainline server would, with none of RNBD's features. */
void server_serve(struct server *s, struct served *req)
{
	u8 *data = zalloc(req->len + TAMPER_ROOM);

	if (is_request(req, RNBD_IO, IO_SIZE, 0)) {
		serve_io(req, data);
	} else if (is_request(req, RNBD_OPEN, OPEN_SIZE, OPENED_SIZE)) {
		serve_open(data);
	} else if (is_request(req, RNBD_SESS_INFO, SESS_INFO_SIZE, SESS_INFO_SIZE)) {
		put(data, TYPE, RNBD_SESS_INFO_RSP);
		put(data, SESS_INFO_VERSION, RNBD_VERSION);
		tamper(MSG_SESS_INFO_RSP, data, SESS_INFO_SIZE);
	} else {
		expect(is_request(req, RNBD_CLOSE, CLOSE_SIZE, 0), "an unknown RNBD message");
	}
	reply(s, req, data);
}

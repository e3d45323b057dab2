// SPDX-License-Identifier: GPL-2.0-or-later
/* RNBD's requests. They pass through tamper() when they are made. */
#include "client.h"

static u8 *new_message(enum rnbd_type type, size_t size)
{
	u8 *msg = zalloc(size + TAMPER_ROOM);

	put(msg, TYPE, type);
	return msg;
}

static struct request *new_request(enum message_kind kind, u8 *msg, size_t size, size_t len)
{
	struct request *req = zalloc(sizeof(*req));

	req->usr = msg;
	req->usr_len = tamper(kind, msg, size);
	req->data = zalloc(len);
	req->len = len;
	return req;
}

struct request *rnbd_info_request(size_t reply_len)
{
	u8 *msg = new_message(RNBD_SESS_INFO, SESS_INFO_SIZE);

	put(msg, SESS_INFO_VERSION, RNBD_VERSION);
	return new_request(MSG_SESS_INFO, msg, SESS_INFO_SIZE, reply_len);
}

void rnbd_offer_features(struct client *c, u32 features)
{
	struct request *req = rnbd_info_request(SESS_INFO_SIZE);

	put(req->usr, SESS_INFO_MARKER, RNBD_MARKER);
	put(req->usr, SESS_INFO_FEATURES, features);
	req->usr_len = SESS_INFO_LONG_SIZE;
	expect_outcome(client_call(c, req), WORKS);
	expect(get(req->data, SESS_INFO_RSP_MARKER) == RNBD_MARKER &&
	       get(req->data, SESS_INFO_RSP_FEATURES) == (features & RNBD_FEATURES),
	       "other RNBD features");
}

struct request *rnbd_open_request(const char *name, enum rnbd_mode mode, size_t reply_len)
{
	u8 *msg = new_message(RNBD_OPEN, OPEN_SIZE);

	expect(name, "this check needs one more disk");
	put(msg, OPEN_MODE, mode);
	put_text(msg, OPEN_NAME, name);
	return new_request(MSG_OPEN, msg, OPEN_SIZE, reply_len);
}

struct request *rnbd_claim_request(const char *name, const u8 *claim, u64 serial)
{
	u8 *msg = new_message(RNBD_OPEN, OPEN_CLAIM_SIZE);

	put(msg, OPEN_MODE, MODE_RW);
	put_text(msg, OPEN_NAME, name);
	put_bytes(msg, OPEN_CLAIM, claim);
	put(msg, OPEN_SERIAL, serial);
	return new_request(MSG_OPEN, msg, OPEN_CLAIM_SIZE, OPENED_CLAIM_SIZE);
}

struct request *rnbd_release_request(const u8 *claim)
{
	u8 *msg = new_message(RNBD_RELEASE, RELEASE_SIZE);
	struct request *req;

	put_bytes(msg, RELEASE_CLAIM, claim);
	req = new_request(MSG_CLOSE, msg, RELEASE_SIZE, 0);
	req->write = true;
	return req;
}

/* STATUS starts as SIZES does, and asks in the same way. */
struct request *rnbd_status_request(u32 device_id, u32 count)
{
	u8 *msg = new_message(RNBD_STATUS, 8 + 8 * count);

	put(msg, SIZES_COUNT, count);
	put(msg, SIZES_FIRST_ID, device_id);
	return new_request(MSG_SIZES, msg, 8 + 8 * count, OPENED_CLAIM_SIZE * count);
}

/* Asks for @device_id, and for id 0 in all further places. */
struct request *rnbd_sizes_request(u32 device_id, u32 count)
{
	u8 *msg = new_message(RNBD_SIZES, 8 + 4 * count);

	put(msg, SIZES_COUNT, count);
	put(msg, SIZES_FIRST_ID, device_id);
	return new_request(MSG_SIZES, msg, 8 + 4 * count, 8 + 8 * count);
}

struct request *rnbd_close_request(u32 device_id)
{
	u8 *msg = new_message(RNBD_CLOSE, CLOSE_SIZE);
	struct request *req;

	put(msg, CLOSE_ID, device_id);
	req = new_request(MSG_CLOSE, msg, CLOSE_SIZE, 0);
	req->write = true;
	return req;
}

struct request *rnbd_io_request(struct client *c, enum rnbd_op op, u64 sector, size_t len, u8 fill)
{
	u8 *msg = new_message(RNBD_IO, IO_SIZE);
	struct request *req;

	put(msg, IO_ID, c->device_id);
	put(msg, IO_SECTOR, sector);
	put(msg, IO_OP, op);
	put(msg, IO_BYTES, len);
	req = new_request(MSG_IO, msg, IO_SIZE, op <= OP_WRITE ? len : 0);
	req->cid = c->cid_num > 1 ? IO_CID : SERVICE_CID;
	req->write = op != OP_READ && op != OP_FLUSH;
	memset(req->data, fill, req->len);
	return req;
}

int rnbd_open(struct client *c, const char *name, enum rnbd_mode mode)
{
	struct request *req = rnbd_open_request(name, mode, OPENED_SIZE);
	int outcome = client_call(c, req);

	if (outcome)
		return outcome;
	expect(get(req->data, TYPE) == RNBD_OPENED, "the answer to OPEN has another type");
	c->device_id = get(req->data, OPENED_ID);
	c->sectors = get(req->data, OPENED_SECTORS);
	return WORKS;
}

/* Establish the path and open a disk, whose last writer may still be leaving. */
struct client *rnbd_mapped(struct client *c, const char *name, enum rnbd_mode mode)
{
	int outcome;

	client_established(c);
	until((outcome = rnbd_open(c, name, mode)) != EPERM, "the disk's last writer to leave")
		con_idle(0.02);
	expect_outcome(outcome, WORKS);
	return c;
}

void rnbd_fill(struct client *c, u64 sector, size_t len, u8 fill)
{
	expect_outcome(client_call(c, rnbd_io_request(c, OP_WRITE, sector, len, fill)), WORKS);
}

void rnbd_expect_filled(struct client *c, u64 sector, size_t len, u8 fill)
{
	struct request *req = rnbd_io_request(c, OP_READ, sector, len, 0);

	expect_outcome(client_call(c, req), WORKS);
	expect(all_bytes_are(req->data, len, fill), "%zu bytes at sector %llu are not all %#x",
	       len, sector, fill);
}

/* The path still serves, and the session still has its disk. */
void rnbd_expect_alive(struct client *c)
{
	expect_outcome(client_call(c, rnbd_io_request(c, OP_READ, 0, SECTOR_SIZE, 0)), WORKS);
}

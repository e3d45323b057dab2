// SPDX-License-Identifier: GPL-2.0-or-later
/* The client's requests, in both protocols. Every answer is held to the letter. */
#include "client.h"

static bool is_large(const struct client *c, const struct request *req)
{
	if (req->force_large || req->force_inline)
		return req->force_large;
	return req->len && req->len + req->usr_len + TRAILER_SIZE > c->inline_size;
}

static void expose(struct client *c, struct request *req)
{
	req->buffer = dma_alloc(req->len);
	if (req->write)
		memcpy(req->buffer, req->data, req->len);
	else
		memset(req->buffer, UNTOUCHED, req->len);
	req->key = con_expose(c->cons[req->cid], req->buffer, req->len,
			      req->write ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
}

/* The data if @with_data, then the user message; *@end is left after them. */
static u8 *start_message(const struct request *req, bool with_data, u8 **end)
{
	size_t len = with_data ? req->len : 0;
	u8 *msg = zalloc(len + req->usr_len + TRAILER_SIZE + TAMPER_ROOM);

	*end = mempcpy(mempcpy(msg, req->data, len), req->usr, req->usr_len);
	return msg;
}

static size_t put_header(struct client *c, struct request *req, u8 *header)
{
	put(header, TYPE, req->write ? TYPE_WRITE : TYPE_READ);
	put(header, HEADER_USR_LEN, req->usr_len);
	if (req->write)
		return WRITE_HEADER_SIZE;
	if (!req->len)
		return READ_HEADER_SIZE;
	expose(c, req);
	put(header, HEADER_FLAGS, FLAG_NEED_INVAL);
	put(header, HEADER_COUNT, 1);
	put(header, HEADER_ADDR, (uintptr_t)req->buffer);
	put(header, HEADER_KEY, req->key);
	put(header, HEADER_LEN, req->len);
	return READ_HEADER_SIZE + DESCRIPTOR_SIZE;
}

static void submit_v2(struct client *c, struct request *req)
{
	const struct chunk *chunk = &c->chunks[req->slot];
	u32 imm = req->slot << offset_bits(c->queue_depth) | (req->len + req->usr_len);
	u8 *header, *msg = start_message(req, req->write, &header);
	size_t len = header - msg + tamper(MSG_HEADER, header, put_header(c, req, header));

	con_post(c->cons[req->cid], &(struct work){
		IBV_WR_RDMA_WRITE_WITH_IMM, msg, len, req->imm ?: imm,
		chunk->addr + (req->write ? 0 : req->len), chunk->key,
	});
}

static void submit_ext(struct client *c, struct request *req)
{
	bool large = is_large(c, req);
	u8 *trailer, *msg = start_message(req, req->write && !large, &trailer);
	size_t len;

	until(c->credits[req->cid] > 0 || client_dropped(c), "a credit")
		client_poll(c);
	c->credits[req->cid]--;
	if (req->len && (large || !req->write))
		expose(c, req);
	put(trailer, TRAILER_ADDR, (uintptr_t)req->buffer);
	put(trailer, TRAILER_KEY, req->key);
	put(trailer, TRAILER_LEN, req->len);
	put(trailer, TRAILER_SLOT, req->slot);
	put(trailer, TRAILER_USR_LEN, req->usr_len);
	put(trailer, TRAILER_DIRECTION, req->write);
	put(trailer, TRAILER_FLAGS, large ? FLAG_LARGE : 0);
	len = trailer - msg + tamper(MSG_TRAILER, trailer, TRAILER_SIZE);
	con_post(c->cons[req->cid], &(struct work){ IBV_WR_SEND, msg, len });
}

void client_submit(struct client *c, struct request *req)
{
	expect(req->slot < c->queue_depth, "this check needs more slots");
	c->slots[req->slot] = req;
	if (c->features)
		submit_ext(c, req);
	else
		submit_v2(c, req);
}

static struct request *complete(struct client *c, u16 cid, u32 reply)
{
	u32 slot = REPLY_SLOT(reply);
	struct request *req = slot < c->queue_depth ? c->slots[slot] : NULL;

	expect(req, "a reply for idle slot %u", slot);
	expect(req->cid == cid, "a reply on connection %u, not %u", cid, req->cid);
	c->slots[slot] = NULL;
	c->credits[cid]++;
	req->err = REPLY_ERRNO(reply);
	req->done = true;
	return req;
}

static void take_reply_v2(struct client *c, u16 cid, const struct message *msg)
{
	struct request *req = complete(c, cid, msg->imm);

	expect(req->invalidated == (IMM_TYPE(msg->imm) == IMM_REPLY_INV),
	       "the reply's type is wrong about the invalidation");
	expect(msg->is_send == c->new_rkey, "the reply's form is wrong for NEW_RKEY");
	if (!c->new_rkey)
		return;
	expect(msg->len == RKEY_SIZE && get(msg->data, TYPE) == TYPE_RKEY &&
	       get(msg->data, RKEY_SLOT) == req->slot, "a malformed key message");
	c->chunks[req->slot].key = get(msg->data, RKEY_KEY);
}

static void take_inline_reply(struct client *c, u16 cid, const struct message *msg)
{
	struct request *req = complete(c, cid, msg->imm);

	expect(IMM_TYPE(msg->imm) == IMM_REPLY && !msg->is_send, "a reply of the wrong form");
	expect(msg->len == (req->err || req->write ? 0 : req->len),
	       "a reply with %u bytes of data", msg->len);
}

static void take_list(struct client *c, u16 cid, const struct message *msg)
{
	u32 count = msg->len >= 4 ? get(msg->data, LIST_COUNT) : 0;

	expect(count && count <= MAX_LIST && get(msg->data, TYPE) == TYPE_LIST &&
	       msg->len == 4 + 4 * count, "a malformed reply list of %u bytes", msg->len);
	for (u32 i = 0; i < count; i++)
		complete(c, cid, get(msg->data + 4 * i, LIST_FIRST));
}

static void take_invalidation(struct client *c, u32 key)
{
	for (u32 slot = 0; slot < c->queue_depth; slot++) {
		if (c->slots[slot] && c->slots[slot]->key == key) {
			c->slots[slot]->invalidated = true;
			return;
		}
	}
	fail("the server invalidated key %#x, which no request has", key);
}

static void return_credits(struct client *c, u16 cid, u32 count)
{
	for (; count && c->credits[cid] > (int)c->window; count--) {
		c->credits[cid]--;
		con_send_imm(c->cons[cid], IMM(IMM_RETURN, 0));
	}
}

static void take_immediate(struct client *c, u16 cid, const struct message *msg)
{
	u32 type = IMM_TYPE(msg->imm), payload = IMM_PAYLOAD(msg->imm);

	if (type == IMM_HB_ACK && cid == SERVICE_CID)
		c->heartbeat_acks++;
	else if (!c->features && (type == IMM_REPLY || type == IMM_REPLY_INV))
		take_reply_v2(c, cid, msg);
	else if (type == IMM_REPLY)
		take_inline_reply(c, cid, msg);
	else if (c->features && type == IMM_FENCED && cid == SERVICE_CID)
		c->fenced = payload;
	else if (c->features && type == IMM_CREDIT)
		c->credits[cid] += payload;
	else if (c->features && type == IMM_RECLAIM)
		return_credits(c, cid, payload);
	else
		fail("immediate %#x on connection %u", msg->imm, cid);
	expect(!c->features || c->credits[cid] <= (int)c->queue_depth, "more credits than slots");
}

static void take_message(struct client *c, u16 cid, const struct message *msg)
{
	if (msg->invalidated)
		take_invalidation(c, msg->invalidated_key);
	if (msg->has_imm)
		take_immediate(c, cid, msg);
	else if (c->features)
		take_list(c, cid, msg);
	else
		expect(msg->invalidated && !msg->len, "a stray SEND of %u bytes", msg->len);
}

static bool take_messages(struct client *c)
{
	struct message *msg;
	bool any = false;

	for (u16 cid = 0; cid < CLIENT_CONS; cid++)
		for (; c->cons[cid] && (msg = con_take(c->cons[cid])); any = true)
			take_message(c, cid, msg);
	return any;
}

void client_poll(struct client *c)
{
	if (take_messages(c))
		return;
	con_pump();
	take_messages(c);
}

int client_wait(struct client *c, struct request *req)
{
	until(req->done || client_dropped(c), "an answer or a disconnect")
		client_poll(c);
	take_messages(c);
	if (req->buffer) {
		con_conceal(c->cons[req->cid], req->key);
		if (!req->write)
			memcpy(req->data, req->buffer, req->len);
		dma_free(req->buffer);
		req->buffer = NULL;
	}
	return req->done ? req->err : DROPPED;
}

int client_call(struct client *c, struct request *req)
{
	client_submit(c, req);
	return client_wait(c, req);
}

int client_ping(struct client *c)
{
	unsigned int before = c->heartbeat_acks;

	con_send_imm(c->cons[SERVICE_CID], IMM(IMM_HEARTBEAT, 0));
	until(c->heartbeat_acks != before || client_dropped(c), "HB_ACK")
		client_poll(c);
	return c->heartbeat_acks != before ? WORKS : DROPPED;
}

int client_fence(struct client *c, u32 path_id)
{
	c->fenced = ~0U;
	con_send_imm(c->cons[SERVICE_CID], IMM(IMM_FENCE, path_id));
	until(c->fenced == path_id || client_dropped(c), "FENCED")
		client_poll(c);
	return c->fenced == path_id ? WORKS : DROPPED;
}

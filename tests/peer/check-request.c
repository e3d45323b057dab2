// SPDX-License-Identifier: GPL-2.0-or-later
/* A client whose requests have wrong lengths, offsets, counts and ids. */
#include "probe.h"

#define SMALL	4096
#define LARGE	GUARDED

static void request_headers(void)
{
	struct probe *probe = probe_begin(MODE_RW);
	const struct row writes[] = {
		ROW(HEADER, TYPE, TYPE_INFO, REFUSED),
		ROW(HEADER, TYPE, 0xffff, REFUSED),
		ROW(HEADER, HEADER_USR_LEN, 0, ANY_ERRNO),
		ROW(HEADER, HEADER_USR_LEN, SMALL + IO_SIZE, ANY_ERRNO),
		ROW(HEADER, HEADER_USR_LEN, SMALL + IO_SIZE + 1, EINVAL),
		ROW(HEADER, HEADER_USR_LEN, 0xffff, EINVAL),
	};
	const struct row reads[] = {
		ROW(HEADER, HEADER_USR_LEN, SMALL + IO_SIZE + 1, EINVAL),
		ROW(HEADER, HEADER_FLAGS, 0, WORKS),
		ROW(HEADER, HEADER_FLAGS, 0xffff, WORKS),
		ROW(HEADER, HEADER_COUNT, 0, EINVAL),
		ROW(HEADER, HEADER_COUNT, 2, EINVAL),
		ROW(HEADER, HEADER_COUNT, 0xffff, EINVAL),
		ROW(HEADER, HEADER_LEN, 0, EINVAL),
		ROW(HEADER, HEADER_LEN, SMALL - 1, EINVAL),
		ROW(HEADER, HEADER_LEN, SMALL + 1, EINVAL),
		ROW(HEADER, HEADER_LEN, ~0U, EINVAL),
		ROW(HEADER, HEADER_KEY, 0, DROPPED),
		ROW(HEADER, HEADER_ADDR, ~0ULL, DROPPED),
	};

	probe_rows(probe, OP_WRITE, SMALL, writes, ARRAY_SIZE(writes));
	probe_rows(probe, OP_READ, SMALL, reads, ARRAY_SIZE(reads));
	probe_end(probe);
}

static void try_immediate(struct probe *probe, u32 slot, u32 offset)
{
	struct client *c = probe_client(probe);
	struct request *req = rnbd_io_request(c, OP_WRITE, 0, SMALL, SPOIL);

	trying("slot %u, offset %u", slot, offset);
	req->imm = slot << offset_bits(c->queue_depth) | offset;
	probe_try(probe, req, REFUSED);
}

/* A header of @type with @room bytes of the chunk left for it, cut off if need be. */
static void try_chunk_end(struct probe *probe, enum message_type type, u32 room)
{
	struct client *c = probe_client(probe);
	u32 offset = c->max_io + c->max_hdr - room;
	struct request *req = rnbd_io_request(c, OP_WRITE, 0, 0, 0);
	u8 header[READ_HEADER_SIZE + DESCRIPTOR_SIZE] = {};

	trying("a header of type %d in the chunk's last %u bytes", type, room);
	put(header, TYPE, type);
	put(header, HEADER_COUNT, 1);
	req->slot = c->queue_depth - 1;
	c->slots[req->slot] = req;
	con_post(c->cons[req->cid], &(struct work){
		IBV_WR_RDMA_WRITE_WITH_IMM, header, room,
		req->slot << offset_bits(c->queue_depth) | offset,
		c->chunks[req->slot].addr + offset, c->chunks[req->slot].key,
	});
	expect_outcome(client_wait(c, req), REFUSED);
}

static void request_offsets(void)
{
	struct probe *probe = probe_begin(MODE_RW);
	u32 depth = probe->client->queue_depth, bits = offset_bits(depth);

	expect(depth & (depth - 1), "this check needs a queue depth that is no power of two");
	try_immediate(probe, depth, SMALL + IO_SIZE);
	try_immediate(probe, MAX_PAYLOAD >> bits, SMALL + IO_SIZE);
	try_immediate(probe, 0, 1);
	try_immediate(probe, 0, (1U << bits) - 1);
	try_chunk_end(probe, TYPE_WRITE, WRITE_HEADER_SIZE);
	try_chunk_end(probe, TYPE_WRITE, WRITE_HEADER_SIZE - 1);
	try_chunk_end(probe, TYPE_WRITE, 0);
	try_chunk_end(probe, TYPE_READ, READ_HEADER_SIZE - 1);
	try_chunk_end(probe, TYPE_READ, READ_HEADER_SIZE + DESCRIPTOR_SIZE - 1);
	probe_end(probe);
}

static void request_trailers(void)
{
	struct probe *probe = probe_begin(MODE_RW);
	const struct client *c = probe->client;
	const struct row small_writes[] = {
		ROW(TRAILER, LENGTH, TRAILER_SIZE - 1, REFUSED),
		ROW(TRAILER, TRAILER_LEN, 0, DROPPED),
		ROW(TRAILER, TRAILER_LEN, SMALL + 1, DROPPED),
		ROW(TRAILER, TRAILER_LEN, ~0U, DROPPED),
		ROW(TRAILER, TRAILER_SLOT, c->queue_depth, DROPPED),
		ROW(TRAILER, TRAILER_SLOT, 0xffff, DROPPED),
		ROW(TRAILER, TRAILER_USR_LEN, 0, DROPPED),
		ROW(TRAILER, TRAILER_USR_LEN, IO_SIZE + 1, DROPPED),
		ROW(TRAILER, TRAILER_USR_LEN, 0xffff, DROPPED),
		ROW(TRAILER, TRAILER_DIRECTION, 0, DROPPED),
		ROW(TRAILER, TRAILER_DIRECTION, 2, DROPPED),
		ROW(TRAILER, TRAILER_FLAGS, FLAG_LARGE, DROPPED),
		ROW(TRAILER, TRAILER_RESERVED, 0xffff, WORKS),
	};
	const struct row small_reads[] = {
		ROW(TRAILER, TRAILER_LEN, 0, ANY_ERRNO),
		ROW(TRAILER, TRAILER_LEN, ~0U - IO_SIZE, REFUSED),
		ROW(TRAILER, TRAILER_KEY, 0, DROPPED),
	};
	const struct row large[] = {
		ROW(TRAILER, TRAILER_LEN, 0, REFUSED),
		ROW(TRAILER, TRAILER_LEN, ~0U, REFUSED),
		ROW(TRAILER, TRAILER_KEY, 0, DROPPED),
		ROW(TRAILER, TRAILER_ADDR, ~0ULL, DROPPED),
	};

	probe_rows(probe, OP_WRITE, SMALL, small_writes, ARRAY_SIZE(small_writes));
	probe_rows(probe, OP_READ, SMALL, small_reads, ARRAY_SIZE(small_reads));
	probe_rows(probe, OP_WRITE, LARGE, large, ARRAY_SIZE(large));
	probe_rows(probe, OP_READ, LARGE, large, ARRAY_SIZE(large));
	probe_end(probe);
}

/* SESS_INFO takes a message and a reply buffer of any greater length. */
static struct request *sized_request(size_t usr_len, size_t len)
{
	struct request *req = rnbd_info_request(len);

	trying("a message of %zu bytes with %zu of data", usr_len, len);
	req->usr = memcpy(zalloc(usr_len + SESS_INFO_SIZE), req->usr, SESS_INFO_SIZE);
	req->usr_len = usr_len;
	return req;
}

static void try_sizes(struct probe *probe, size_t usr_len, size_t len, int wanted)
{
	probe_client(probe);
	probe_try(probe, sized_request(usr_len, len), wanted);
}

static void request_sizes(void)
{
	struct probe *probe = probe_begin(MODE_RW);
	const struct client *c = probe->client;
	size_t longest = c->max_hdr - (c->features ? 0 : READ_HEADER_SIZE + DESCRIPTOR_SIZE);
	/* Protocol 2.0 limits only the sum of the two. */
	int too_long = c->features ? DROPPED : HARMLESS;

	try_sizes(probe, 0, 0, ANY_ERRNO);
	try_sizes(probe, longest, SESS_INFO_SIZE, WORKS);
	try_sizes(probe, c->max_hdr + 1, SESS_INFO_SIZE, too_long);
	try_sizes(probe, SESS_INFO_SIZE, c->max_io, WORKS);
	try_sizes(probe, SESS_INFO_SIZE, c->max_io + 1, too_long);
	probe_end(probe);
}

static void try_inline(struct probe *probe, bool write, int excess, int wanted)
{
	struct client *c = probe_client(probe);
	size_t len = c->inline_size - SECTOR_SIZE;
	struct request *req = rnbd_io_request(c, write, 0, len, wanted ? SPOIL : GUARD);

	trying("an inline %s of inline_size + %d", write ? "write" : "read", excess);
	req->usr = memcpy(zalloc(SECTOR_SIZE), req->usr, IO_SIZE);
	req->usr_len = SECTOR_SIZE - TRAILER_SIZE + excess;
	req->force_inline = true;
	probe_try(probe, req, wanted);
}

static void request_inline_sizes(void)
{
	struct probe *probe = probe_begin(MODE_RW);
	struct request *req;

	for (int write = 0; write <= 1; write++) {
		try_inline(probe, write, 0, WORKS);
		try_inline(probe, write, 1, REFUSED);
	}
	req = rnbd_io_request(probe_client(probe), OP_WRITE, 0, SECTOR_SIZE, GUARD);
	trying("LARGE for one sector");
	req->force_large = true;
	probe_try(probe, req, WORKS);
	probe_end(probe);
}

static void expect_violation(u16 cid, const struct work *work)
{
	struct client *c = client_established(client_new());

	trying("opcode %d with %zu bytes and immediate %#x on connection %u",
	       work->opcode, work->len, work->imm, cid);
	con_post(c->cons[cid], work);
	client_expect_drop(c);
}

static void expect_bad_immediate(u16 cid, enum immediate type, u32 payload)
{
	struct work work = { IBV_WR_RDMA_WRITE_WITH_IMM, .imm = IMM(type, payload) };

	expect_violation(cid, &work);
}

static void request_strays(void)
{
	static const u8 zeroes[TRAILER_SIZE];

	expect_bad_immediate(IO_CID, IMM_REPLY, 0);
	expect_bad_immediate(IO_CID, IMM_HEARTBEAT, 0);
	expect_bad_immediate(IO_CID, IMM_FENCE, 1);
	expect_bad_immediate(SERVICE_CID, IMM_CREDIT, MAX_PAYLOAD);
	expect_bad_immediate(SERVICE_CID, IMM_TYPES - 1, MAX_PAYLOAD);
	expect_bad_immediate(SERVICE_CID, opt.features ? IMM_REQUEST : IMM_FENCE, 1);
	expect_violation(IO_CID, &(struct work){ IBV_WR_SEND });
	expect_violation(IO_CID, &(struct work){ IBV_WR_SEND, zeroes, sizeof(zeroes) - 1 });
}

static void request_fence_ids(void)
{
	struct client *c = rnbd_mapped(client_new(), opt.disk, MODE_RO);
	const u32 unknown[] = { 0, c->path_id + 1, MAX_PAYLOAD };

	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++) {
		trying("FENCE for path %u", unknown[i]);
		expect_outcome(client_fence(c, unknown[i]), WORKS);
	}
	rnbd_expect_alive(c);
	trying("FENCE for the path that carries it");
	con_send_imm(c->cons[SERVICE_CID], IMM(IMM_FENCE, c->path_id));
	client_expect_drop(c);
}

static void request_credits(void)
{
	struct client *c = client_established(client_new());

	trying("to return more credits than there are");
	for (u32 i = 0; i <= c->queue_depth; i++)
		con_send_imm(c->cons[IO_CID], IMM(IMM_RETURN, 0));
	client_expect_drop(c);
}

static struct request *submit_slow_write(struct client *c, u8 fill)
{
	struct request *req = rnbd_io_request(c, OP_WRITE, 0, SMALL, fill);

	client_submit(c, req);
	expect(!con_flush(c->cons[req->cid]), "the request did not arrive");
	return req;
}

static void request_busy_slot(void)
{
	struct client *first = rnbd_mapped(client_new(), opt.slow_disk, MODE_RW);
	struct client *c = client_established(client_new_path(first, 1));

	trying("a slot that is busy on another path");
	submit_slow_write(first, 1);
	expect_outcome(client_ping(first), WORKS);
	expect_outcome(client_wait(c, submit_slow_write(c, 2)), WORKS);
	client_expect_drop(first);
	rnbd_expect_filled(c, 0, SMALL, 2);

	trying("a slot that is busy on its own path");
	submit_slow_write(c, 3);
	if (c->features)
		client_submit(c, rnbd_io_request(c, OP_WRITE, 0, SMALL, SPOIL));
	else
		con_send_imm(c->cons[IO_CID], IMM(IMM_REQUEST, SMALL + IO_SIZE));
	client_expect_drop(c);
	rnbd_expect_filled(rnbd_mapped(client_new(), opt.slow_disk, MODE_RW), 0, SMALL, 3);
}

/* Leave with every slot in use. */
static void request_abandon(void)
{
	struct client *c = rnbd_mapped(client_new(), opt.slow_disk, MODE_RW);

	for (u32 slot = 0; slot < c->queue_depth; slot++) {
		struct request *req = rnbd_io_request(c, OP_WRITE, slot * 8, SMALL, slot);

		req->slot = slot;
		client_submit(c, req);
	}
	expect(!con_flush(c->cons[IO_CID]), "the requests did not arrive");
	client_close(c);
	trying("to be the disk's next writer");
	rnbd_mapped(client_new(), opt.slow_disk, MODE_RW);
}

const struct check request_checks[] = {
	{ "request-headers", V2, request_headers },
	{ "request-offsets", V2, request_offsets },
	{ "request-trailers", EXT, request_trailers },
	{ "request-sizes", BOTH, request_sizes },
	{ "request-inline-sizes", EXT, request_inline_sizes },
	{ "request-strays", BOTH, request_strays },
	{ "request-fence-ids", EXT, request_fence_ids },
	{ "request-credits", EXT, request_credits },
	{ "request-busy-slot", BOTH, request_busy_slot },
	{ "request-abandon", BOTH, request_abandon },
	{}
};

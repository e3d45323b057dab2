// SPDX-License-Identifier: GPL-2.0-or-later
/* What a client can reach of the server's memory: guarantees 5 and 6. */
#include "client.h"

#define MARK	0x5a
#define PAGE	4096

static void expect_no_access(enum ibv_wc_status status)
{
	expect(status == IBV_WC_REM_ACCESS_ERR, "got \"%s\", not an access error",
	       ibv_wc_status_str(status));
}

static void isolation_keys(void)
{
	struct client *owner = rnbd_mapped(client_new(), opt.disk, MODE_RO);
	struct chunk chunk = owner->chunks[1];
	u32 size = owner->max_io + owner->max_hdr;
	struct client *c = client_established(client_new());

	trying("a key in its own session");
	expect(!con_write(owner->cons[IO_CID], chunk.addr + size - 1, chunk.key, 1, 1),
	       "the chunk's last byte is out of reach");
	trying("a key in another session");
	expect_no_access(con_write(c->cons[IO_CID], chunk.addr, chunk.key, 1, 1));
	client_expect_drop(c);
	rnbd_expect_alive(owner);

	trying("to write past a chunk");
	expect_no_access(con_write(owner->cons[IO_CID], chunk.addr + size - 1, chunk.key, 1, 2));
	expect(!owner->cons[IO_CID]->may_read, "the server takes RDMA READs");
}

/* Needs always_invalidate. The slow disk takes the data long after the request came. */
static void isolation_request_in_progress(void)
{
	struct client *c = rnbd_mapped(client_new(), opt.slow_disk, MODE_RW);
	const size_t sizes[] = { PAGE, c->max_io };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct request *req = rnbd_io_request(c, OP_WRITE, 0, sizes[i], 1 + i);
		struct request *later = rnbd_io_request(c, OP_READ, 0, SECTOR_SIZE, 0);
		struct chunk chunk = c->chunks[0];

		trying("to alter a write of %zu bytes", sizes[i]);
		client_submit(c, req);
		/* Only writes are slow. This answer shows that the first has been taken. */
		later->slot = 1;
		expect_outcome(client_call(c, later), WORKS);
		con_write(c->cons[SERVICE_CID], chunk.addr, chunk.key, MARK, sizes[i]);
		client_wait(c, req);
		client_close(c);
		c = rnbd_mapped(client_new(), opt.slow_disk, MODE_RW);
		rnbd_expect_filled(c, 0, sizes[i], 1 + i);
	}
}

static void mark_slots(struct client *c)
{
	for (u32 slot = 0; slot < c->queue_depth; slot++) {
		const size_t sizes[] = { c->max_io, PAGE };

		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			struct request *req = rnbd_io_request(c, OP_WRITE, 0, sizes[i], MARK);

			req->slot = slot;
			expect_outcome(client_call(c, req), WORKS);
		}
	}
}

/* Beyond the first @used bytes, the server may only write zeroes or nothing. */
static void expect_clean(struct client *c, struct request *req, size_t used, int wanted)
{
	expect_outcome(client_call(c, req), wanted);
	for (size_t i = used; i < req->len; i++)
		expect(!req->data[i] || req->data[i] == UNTOUCHED, "byte %zu of %zu is %#x",
		       i, req->len, req->data[i]);
}

static void ask_for_too_much(struct client *c, size_t len)
{
	struct row shorter = ROW(IO, IO_BYTES, SECTOR_SIZE, ANY_ERRNO);

	trying("SESS_INFO with room for %zu bytes", len);
	expect_clean(c, rnbd_info_request(len), OFFSET_OF(SESS_INFO_VERSION) + 1, WORKS);
	trying("OPEN with room for %zu bytes", len);
	expect_clean(c, rnbd_open_request(opt.disk, MODE_RW, len), OPENED_SIZE, WORKS);
	trying("an OPEN that fails, with room for %zu bytes", len);
	expect_clean(c, rnbd_open_request("/no/such/disk", MODE_RO, len), 0, ANY_ERRNO);
	trying("a read of %zu bytes across the disk's end", len);
	expect_clean(c, rnbd_io_request(c, OP_READ, c->sectors - 1, len, 0), 0, ANY_ERRNO);
	tamper_arm(&shorter);
	expect_clean(c, rnbd_io_request(c, OP_READ, 0, len, 0), 0, shorter.outcome);
}

static void isolation_stale_bytes(void)
{
	struct client *c = rnbd_mapped(client_new(), opt.disk, MODE_RW);

	mark_slots(c);
	ask_for_too_much(c, PAGE);
	ask_for_too_much(c, c->max_io);
}

/*
 * A disk that stores nothing "reads" whatever its buffer held. That may be the
 * session's own messages, but nothing from before the session.
 */
static void isolation_fresh_buffers(void)
{
	struct client *c = rnbd_mapped(client_new(), opt.disk, MODE_RW);

	mark_slots(c);
	client_close(c);
	/* Once the disk is free, the first session's memory is too. */
	client_close(rnbd_mapped(client_new(), opt.disk, MODE_RW));

	c = rnbd_mapped(client_new(), opt.null_disk, MODE_RO);
	for (u32 slot = 1; slot < c->queue_depth; slot++) {
		size_t len = slot % 2 ? c->max_io : PAGE, others = 0;
		struct request *req = rnbd_io_request(c, OP_READ, 0, len, 0);

		trying("to read %zu bytes that the disk does not fill, in slot %u", req->len, slot);
		req->slot = slot;
		expect_outcome(client_call(c, req), WORKS);
		for (size_t i = 0; i < req->len; i++)
			others += req->data[i] != 0;
		expect(others <= OPEN_SIZE, "%zu bytes are not zero", others);
	}
}

/* Path ids count within a session, so the fence is harmless for all others. */
static void isolation_fences(void)
{
	struct client *victim = rnbd_mapped(client_new(), opt.disk, MODE_RO);
	struct client *c = client_established(client_new());

	if (c->path_id == victim->path_id)
		c = client_established(client_new_path(c, 1));
	expect_outcome(client_fence(c, victim->path_id), WORKS);
	rnbd_expect_alive(victim);
}

static void isolation_device_ids(void)
{
	struct client *owner = rnbd_mapped(client_new(), opt.disk, MODE_RW);
	struct client *c = client_established(client_new());

	c->device_id = owner->device_id;
	expect_outcome(client_call(c, rnbd_io_request(c, OP_READ, 0, PAGE, 0)), ENOTCONN);
	expect_outcome(client_call(c, rnbd_close_request(c->device_id)), WORKS);
	rnbd_expect_alive(owner);
}

const struct check isolation_checks[] = {
	{ "isolation-keys", V2, isolation_keys },
	{ "isolation-in-progress", V2, isolation_request_in_progress },
	{ "isolation-stale-bytes", BOTH, isolation_stale_bytes },
	{ "isolation-fresh-buffers", BOTH, isolation_fresh_buffers },
	{ "isolation-fences", EXT, isolation_fences },
	{ "isolation-device-ids", BOTH, isolation_device_ids },
	{}
};

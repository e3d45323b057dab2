// SPDX-License-Identifier: GPL-2.0-or-later
/* A client that does as the pages say finds a server that does so too. */
#include "client.h"

static void write_and_read(struct client *c, size_t len)
{
	struct request *write = rnbd_io_request(c, OP_WRITE, 8, len, 0);
	struct request *read = rnbd_io_request(c, OP_READ, 8, len, 0);

	trying("%zu bytes", len);
	for (size_t i = 0; i < len; i++)
		write->data[i] = random();
	read->slot = c->queue_depth - 1;
	expect_outcome(client_call(c, write), WORKS);
	expect_outcome(client_call(c, read), WORKS);
	expect(!memcmp(read->data, write->data, len), "the data came back changed");
	if (!c->features || len >= c->inline_size)
		expect(read->invalidated, "the read's key was not invalidated");
	if (c->features && len >= c->inline_size)
		expect(write->invalidated, "the write's key was not invalidated");
}

static void good_io(void)
{
	struct client *c = client_established(opt.identity[0] ? client_new_as(0) : client_new());
	struct request *info = rnbd_info_request(SESS_INFO_SIZE);
	size_t sizes[] = { 512, 4096, 7680, 8192, 20480, c->max_io };

	expect_outcome(client_call(c, info), WORKS);
	expect(get(info->data, TYPE) == RNBD_SESS_INFO_RSP &&
	       get(info->data, SESS_INFO_VERSION) == RNBD_VERSION, "a wrong answer to SESS_INFO");
	expect_outcome(rnbd_open(c, opt.disk, MODE_MIGRATION), WORKS);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		write_and_read(c, sizes[i]);

	trying("a flush, a heartbeat, a probe and CLOSE");
	expect_outcome(client_call(c, rnbd_io_request(c, OP_FLUSH, ~0ULL, 0, 0)), WORKS);
	expect_outcome(client_ping(c), WORKS);
	expect(!con_write(c->cons[IO_CID], 0, 0, 0, 0), "an empty RDMA WRITE failed");
	expect_outcome(client_call(c, rnbd_close_request(c->device_id)), WORKS);
}

/* In the extended protocol, this takes more credits than a connection starts with. */
static void good_full_depth(void)
{
	struct client *c = rnbd_mapped(client_new(), opt.disk, MODE_RW);
	struct request **reqs = zalloc(c->queue_depth * sizeof(*reqs));

	for (u32 slot = 0; slot < c->queue_depth; slot++) {
		reqs[slot] = rnbd_io_request(c, OP_WRITE, slot, SECTOR_SIZE, slot + 1);
		reqs[slot]->slot = slot;
		client_submit(c, reqs[slot]);
	}
	for (u32 slot = 0; slot < c->queue_depth; slot++)
		expect_outcome(client_wait(c, reqs[slot]), WORKS);
	for (u32 slot = 0; slot < c->queue_depth; slot++)
		rnbd_expect_filled(c, slot, SECTOR_SIZE, slot + 1);
}

static void good_fence(void)
{
	struct client *lost = rnbd_mapped(client_new(), opt.disk, MODE_RO);
	struct client *c = client_established(client_new_path(lost, 1));

	expect(c->session_id == lost->session_id && c->path_id != lost->path_id, "wrong ids");
	expect_outcome(client_fence(c, lost->path_id), WORKS);
	client_expect_drop(lost);
	trying("to fence the same path again");
	expect_outcome(client_fence(c, lost->path_id), WORKS);
	rnbd_expect_alive(c);
}

const struct check good_client_checks[] = {
	{ "good-io", BOTH, good_io },
	{ "good-full-depth", BOTH, good_full_depth },
	{ "good-fence", EXT, good_fence },
	{}
};

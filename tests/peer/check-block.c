// SPDX-License-Identifier: GPL-2.0-or-later
/* A client whose RNBD messages are wrong. Each gets an error, and the path lives on. */
#include "probe.h"

#define BLOCK		4096
#define BLOCK_SECTORS	(BLOCK / SECTOR_SIZE)

static void block_io_fields(void)
{
	struct probe *probe = probe_begin(MODE_RW);
	const struct client *c = probe->client;
	const struct row any_op[] = {
		ROW(IO, LENGTH, 1, EINVAL),
		ROW(IO, LENGTH, OFFSET_OF(IO_PRIO) - 1, EINVAL),
		ROW(IO, TYPE, RNBD_OPENED, ANY_ERRNO),
		ROW(IO, TYPE, 0xffff, ANY_ERRNO),
		ROW(IO, IO_ID, c->device_id + 1, ENOTCONN),
		ROW(IO, IO_ID, ~0U, ENOTCONN),
		ROW(IO, IO_OP, OP_WRITE_ZEROES + 1, ANY_ERRNO),
		ROW(IO, IO_OP, 0xff, ANY_ERRNO),
		ROW(IO, IO_SECTOR, c->sectors - BLOCK_SECTORS + 1, ANY_ERRNO),
		ROW(IO, IO_SECTOR, c->sectors, ANY_ERRNO),
		ROW(IO, IO_SECTOR, 1ULL << 55, ANY_ERRNO),
		ROW(IO, IO_SECTOR, ~0ULL, ANY_ERRNO),
		ROW(IO, IO_BYTES, BLOCK + 1, ANY_ERRNO),
		ROW(IO, IO_BYTES, ~0U, ANY_ERRNO),
		ROW(IO, IO_BYTES, ~0U - BLOCK + 1, ANY_ERRNO),
	};
	const struct row with_data[] = {
		ROW(IO, IO_SECTOR, c->sectors - BLOCK_SECTORS, WORKS),
		ROW(IO, IO_BYTES, 0, ANY_ERRNO),
		ROW(IO, IO_BYTES, BLOCK - SECTOR_SIZE, ANY_ERRNO),
		ROW(IO, IO_BYTES, BLOCK + SECTOR_SIZE, ANY_ERRNO),
		ROW(IO, IO_OP, OP_FLUSH, ANY_ERRNO),
		ROW(IO, IO_OP, OP_DISCARD, ANY_ERRNO),
		ROW(IO, IO_FLAGS, 0xffffff, HARMLESS),
		ROW(IO, IO_PRIO, 0xffff, HARMLESS),
	};
	const struct row as_read = ROW(IO, IO_OP, OP_READ, ANY_ERRNO);
	const struct row as_write = ROW(IO, IO_OP, OP_WRITE, ANY_ERRNO);
	const struct row empty = ROW(IO, IO_BYTES, 0, HARMLESS);

	for (enum rnbd_op op = OP_READ; op <= OP_WRITE; op++) {
		probe_rows(probe, op, BLOCK, any_op, ARRAY_SIZE(any_op));
		probe_rows(probe, op, BLOCK, with_data, ARRAY_SIZE(with_data));
	}
	probe_rows(probe, OP_DISCARD, BLOCK, any_op, ARRAY_SIZE(any_op));
	probe_rows(probe, OP_DISCARD, BLOCK, &empty, 1);
	probe_rows(probe, OP_WRITE, BLOCK, &as_read, 1);
	probe_rows(probe, OP_READ, BLOCK, &as_write, 1);
	probe_rows(probe, OP_DISCARD, BLOCK, &as_read, 1);
	probe_rows(probe, OP_DISCARD, BLOCK, &as_write, 1);
	trying("a write of part of a sector");
	probe_try(probe, rnbd_io_request(probe->client, OP_WRITE, 0, 100, SPOIL), ANY_ERRNO);
	expect(probe_client(probe) == c, "the path was dropped");
	probe_end(probe);
}

static void block_read_only(void)
{
	static const enum rnbd_op ops[] = {
		OP_WRITE, OP_DISCARD, OP_SECURE_ERASE, OP_WRITE_ZEROES,
	};
	struct probe *probe = probe_begin(MODE_RO);
	struct client *c = probe_client(probe);
	u32 read_only_id = c->device_id;

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		trying("operation %d on a read-only mapping", ops[i]);
		probe_try(probe, rnbd_io_request(c, ops[i], 0, GUARDED, SPOIL), EROFS);
	}
	trying("a write after opening the same name again, for writing");
	if (rnbd_open(c, opt.disk, MODE_RW) || c->device_id != read_only_id) {
		c->device_id = read_only_id;
		probe_try(probe, rnbd_io_request(c, OP_WRITE, 0, BLOCK, SPOIL), ANY_ERRNO);
	} else {
		probe_try(probe, rnbd_io_request(c, OP_WRITE, 0, BLOCK, SPOIL), EROFS);
	}
	client_close(c);
	probe_end(probe);
}

static void block_admin_fields(void)
{
	static const struct row opens[] = {
		ROW(OPEN, LENGTH, 4, EINVAL),
		ROW(OPEN, LENGTH, OPEN_SIZE - 4, EINVAL),
		ROW(OPEN, OPEN_MODE, MODE_MIGRATION + 1, EINVAL),
		ROW(OPEN, OPEN_MODE, 0xff, EINVAL),
		ROW(OPEN, OPEN_NAME, 0, ANY_ERRNO),
		ROW(OPEN, OPEN_NAME, 'x', EINVAL),
	};
	struct client *c = client_established(client_new());
	struct request *req;

	for (size_t i = 0; i < ARRAY_SIZE(opens); i++) {
		tamper_arm(&opens[i]);
		expect_outcome(rnbd_open(c, opt.disk, MODE_RO), opens[i].outcome);
	}
	trying("names that lead elsewhere");
	expect_outcome(rnbd_open(c, "/dev/../dev/null", MODE_RO), EINVAL);
	expect_outcome(rnbd_open(c, "/dev/null", MODE_RO), ANY_ERRNO);
	trying("reply buffers that are too short");
	expect_outcome(client_call(c, rnbd_info_request(0)), EINVAL);
	expect_outcome(client_call(c, rnbd_info_request(SESS_INFO_SIZE - 1)), EINVAL);
	expect_outcome(client_call(c, rnbd_open_request(opt.disk, MODE_RO, 0)), EINVAL);
	expect_outcome(client_call(c, rnbd_open_request(opt.disk, MODE_RO, OPENED_SIZE - 1)),
		       EINVAL);
	trying("OPEN as a write");
	req = rnbd_open_request(opt.disk, MODE_RO, OPENED_SIZE);
	req->write = true;
	expect_outcome(client_call(c, req), EINVAL);
}

static void block_two_closes(void)
{
	struct client *c = rnbd_mapped(client_new(), opt.slow_disk, MODE_RW);
	u32 closed_id = c->device_id;
	struct request *reqs[] = {
		rnbd_io_request(c, OP_WRITE, 0, BLOCK, 7),
		rnbd_close_request(closed_id),
		rnbd_close_request(closed_id),
	};

	trying("two closes at once, behind a slow write");
	for (size_t i = 0; i < ARRAY_SIZE(reqs); i++) {
		reqs[i]->slot = i;
		reqs[i]->cid = i < 2 ? IO_CID : SERVICE_CID;
		client_submit(c, reqs[i]);
	}
	expect_outcome(client_wait(c, reqs[0]), HARMLESS);
	expect_outcome(client_wait(c, reqs[1]), WORKS);
	expect_outcome(client_wait(c, reqs[2]), WORKS);

	trying("the closed id, after another disk was opened");
	expect_outcome(rnbd_open(c, opt.disk, MODE_RO), WORKS);
	expect(c->device_id != closed_id, "device id %u was given out again", closed_id);
	expect_outcome(client_call(c, rnbd_close_request(closed_id)), WORKS);
	expect_outcome(client_call(c, rnbd_close_request(~0U)), WORKS);
	rnbd_expect_alive(c);
	c->device_id = closed_id;
	expect_outcome(client_call(c, rnbd_io_request(c, OP_READ, 0, BLOCK, 0)), ENOTCONN);
}

static void block_features(void)
{
	static const struct row rows[] = {
		ROW(SIZES, LENGTH, 4, EINVAL),
		ROW(SIZES, LENGTH, 8 + 4 * MAX_SIZES - 1, EINVAL),
		ROW(SIZES, SIZES_COUNT, 0, EINVAL),
		ROW(SIZES, SIZES_COUNT, 1U << 30, EINVAL),
		ROW(SIZES, SIZES_COUNT, ~0U, EINVAL),
	};
	struct client *c = rnbd_mapped(client_new(), opt.disk, MODE_RO);
	struct request *req = rnbd_open_request(opt.disk, MODE_RO, OPENED_LONG_SIZE);

	rnbd_offer_features(c, ~RNBD_FEATURE_CLAIMS);
	expect_outcome(rnbd_open(c, opt.disk, MODE_RO), EINVAL);
	expect_outcome(client_call(c, req), WORKS);
	expect(get(req->data, OPENED_ID) == c->device_id &&
	       !all_bytes_are(req->data + OFFSET_OF(OPENED_BOOT_ID), UUID_SIZE, 0),
	       "another device id, or no boot id");

	trying("SIZES");
	req = rnbd_sizes_request(c->device_id, MAX_SIZES);
	expect_outcome(client_call(c, req), WORKS);
	expect(get(req->data, TYPE) == RNBD_SIZES_RSP && get(req->data, SIZES_COUNT) == MAX_SIZES &&
	       get(req->data, SIZES_FIRST_SIZE) == c->sectors &&
	       all_bytes_are(req->data + 16, req->len - 16, 0xff), "wrong sizes");
	expect_outcome(client_call(c, rnbd_sizes_request(0, MAX_SIZES + 1)), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		tamper_arm(&rows[i]);
		expect_outcome(client_call(c, rnbd_sizes_request(0, MAX_SIZES)), rows[i].outcome);
	}
}

/* Opens the disk under a new random @claim, which then replaces the client's earlier one. */
static void block_claim(struct client *c, u8 *claim, u64 serial)
{
	struct request *req;

	random_bytes(claim, UUID_SIZE);
	req = rnbd_claim_request(opt.disk, claim, serial);
	until(client_call(c, req) != EPERM, "the disk's last writer to leave")
		req = rnbd_claim_request(opt.disk, claim, serial);
	expect(!req->err && get(req->data, TYPE) == RNBD_OPENED, "the claim was refused");
	c->device_id = get(req->data, OPENED_ID);
}

static void block_late_messages(void)
{
	struct client *c = client_established(client_new());
	u8 first[UUID_SIZE], second[UUID_SIZE];
	struct request *req;
	u32 first_id;

	rnbd_offer_features(c, ~0U);
	block_claim(c, first, 1);
	first_id = c->device_id;
	block_claim(c, second, 2);

	trying("the messages of a mapping that was given up, after the next one");
	expect_outcome(client_call(c, rnbd_claim_request(opt.disk, first, 1)), EEXIST);
	expect_outcome(client_call(c, rnbd_close_request(first_id)), WORKS);
	expect_outcome(client_call(c, rnbd_release_request(first)), WORKS);
	rnbd_expect_alive(c);

	trying("an OPEN that arrives after its RELEASE");
	expect_outcome(client_call(c, rnbd_release_request(second)), WORKS);
	req = rnbd_claim_request(opt.disk, second, 2);
	expect_outcome(client_call(c, req), WORKS);
	expect(get(req->data, TYPE) == RNBD_LOST, "a released claim was accepted");
}

static void block_claim_fields(void)
{
	static const struct row statuses[] = {
		ROW(SIZES, LENGTH, 4, EINVAL),
		ROW(SIZES, LENGTH, 8 + 8 * MAX_STATUS - 1, EINVAL),
		ROW(SIZES, SIZES_COUNT, 0, EINVAL),
		ROW(SIZES, SIZES_COUNT, MAX_STATUS + 1, EINVAL),
		ROW(SIZES, SIZES_COUNT, ~0U, EINVAL),
	};
	static const struct row short_open = ROW(OPEN, LENGTH, OPEN_CLAIM_SIZE - 1, EINVAL);
	static const struct row short_release = ROW(CLOSE, LENGTH, RELEASE_SIZE - 1, EINVAL);
	struct client *c = client_established(client_new());
	u8 claim[UUID_SIZE] = {};
	struct request *req;

	rnbd_offer_features(c, ~0U);
	expect_outcome(client_call(c, rnbd_claim_request(opt.disk, claim, 1)), EINVAL);
	block_claim(c, claim, 1);
	tamper_arm(&short_open);
	expect_outcome(client_call(c, rnbd_claim_request(opt.disk, claim, 1)), EINVAL);
	tamper_arm(&short_release);
	expect_outcome(client_call(c, rnbd_release_request(claim)), EINVAL);

	trying("STATUS");
	req = rnbd_status_request(c->device_id, MAX_STATUS);
	expect_outcome(client_call(c, req), WORKS);
	expect(get(req->data, TYPE) == RNBD_OPENED && get(req->data, OPENED_ID) == c->device_id &&
	       all_bytes_are(req->data + OPENED_CLAIM_SIZE, req->len - OPENED_CLAIM_SIZE, 0),
	       "a wrong status");
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
		tamper_arm(&statuses[i]);
		expect_outcome(client_call(c, rnbd_status_request(0, MAX_STATUS)), EINVAL);
	}
	expect_outcome(client_call(c, rnbd_release_request(claim)), WORKS);
}

const struct check block_checks[] = {
	{ "block-features", BOTH, block_features },
	{ "block-claim-fields", BOTH, block_claim_fields },
	{ "block-late-messages", BOTH, block_late_messages },
	{ "block-io-fields", BOTH, block_io_fields },
	{ "block-read-only", BOTH, block_read_only },
	{ "block-admin-fields", BOTH, block_admin_fields },
	{ "block-two-closes", BOTH, block_two_closes },
	{}
};

// SPDX-License-Identifier: GPL-2.0-or-later
#include "probe.h"

static u64 last_guarded(const struct client *c)
{
	return c->sectors - GUARDED / SECTOR_SIZE;
}

struct probe *probe_begin(enum rnbd_mode mode)
{
	struct client *c = rnbd_mapped(client_new(), opt.disk, MODE_RW);
	struct probe *probe = zalloc(sizeof(*probe));

	rnbd_fill(c, 0, GUARDED, GUARD);
	rnbd_fill(c, last_guarded(c), GUARDED, GUARD);
	if (mode != MODE_RW)
		client_close(c);
	probe->client = c;
	probe->mode = mode;
	return probe;
}

struct client *probe_client(struct probe *probe)
{
	if (client_dropped(probe->client)) {
		client_close(probe->client);
		probe->client = rnbd_mapped(client_new(), opt.disk, probe->mode);
	}
	return probe->client;
}

void probe_try(struct probe *probe, struct request *req, int wanted)
{
	int outcome = client_call(probe->client, req);

	tamper_expect_done();
	expect_outcome(outcome, wanted);
	if (outcome > 0 && !req->write && req->len)
		expect(all_bytes_are(req->data, req->len, UNTOUCHED), "a failed read gave data");
}

/* For each row, a request at sector 0 that is good but for that row. */
void probe_rows(struct probe *probe, enum rnbd_op op, size_t len,
		const struct row *rows, size_t count)
{
	for (const struct row *row = rows; row < rows + count; row++) {
		bool may_work = row->outcome == WORKS || row->outcome == HARMLESS;
		struct client *c = probe_client(probe);

		tamper_arm(row);
		probe_try(probe, rnbd_io_request(c, op, 0, len, may_work ? GUARD : SPOIL),
			  row->outcome);
	}
}

void probe_end(struct probe *probe)
{
	struct client *c = probe_client(probe);

	trying("to find the disk unchanged");
	rnbd_expect_filled(c, 0, GUARDED, GUARD);
	rnbd_expect_filled(c, last_guarded(c), GUARDED, GUARD);
	client_close(c);
}

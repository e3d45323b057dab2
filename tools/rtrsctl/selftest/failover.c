// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The self-test's failover. Each path of the test's own session is dropped under verified
 * IO, so no link is taken from anybody else. A session with one path has nothing to fail
 * over to, and its IO must wait for the reconnect.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../path.h"
#include "checks.h"
#include "fio.h"
#include "step.h"

#define POLL_S		0.001
#define QUICK_SIZE	(4 << 20)
/* On a fast link, the IO may be over or paused by the time that the path goes. */
#define ROUNDS		8

struct drop {
	const struct target *target;
	const char *dir;	/* the path's */
	bool alone;
	int size;		/* of the next round's IO */
	long long verified_bytes;
	double reconnect_s;
};

static long long path_number(const char *dir, const char *file)
{
	return atoll(sysfs_read(dir, file) ?: "0");
}

/* Returns how many requests the session's paths have taken over from lost ones. */
static long long requests_taken_over(const char *session)
{
	struct list paths = paths_of(CLIENT, session), numbers;
	long long sum = 0;
	const char *path;

	list_for_each(path, &paths) {
		numbers = split(sysfs_read(path_dir(CLIENT, session, path), "stats/rdma"), " ");
		sum += atoll(list_at(&numbers, 5) ?: "0");
	}
	return sum;
}

static enum status reconnect(struct drop *drop)
{
	double start = seconds_now();
	int error = sysfs_write(drop->dir, "reconnect", "1");

	if (error)
		return fail(FAILED, "the path does not connect again: %s (%s)", strerror(error),
			    sysfs_read(drop->dir, "last_connect_error") ?: "");
	drop->reconnect_s = seconds_now() - start;
	step_made_progress();
	return OK;
}

/* Sets @hit if the path had requests in flight, and fio was not done when the path was down. */
static enum status run_round(struct drop *drop, bool *hit)
{
	enum status status;
	struct fio fio;

	fio_start(&fio, drop->target, fio_verify_options(),
		  format("[failover]\nbsrange=4k-128k\niodepth=32\noffset=%d\nsize=%d\n",
			 DATA_START, drop->size));
	while (fio_is_running(&fio) && path_number(drop->dir, "stats/inflight") < 2)
		sleep_seconds(POLL_S);
	if (!fio_is_running(&fio))
		return fio_finish_verify(&fio, &drop->verified_bytes);
	status = sysfs_set(drop->dir, "disconnect", "1");
	*hit = fio_is_running(&fio);
	if (!status && drop->alone)
		status = reconnect(drop);
	if (!status)
		status = fio_finish_verify(&fio, &drop->verified_bytes);
	if (!status && !drop->alone)
		status = reconnect(drop);
	return status;
}

static enum status drop_path(struct drop *drop)
{
	const char *session = drop->target->session.name;
	long long before = requests_taken_over(session);

	for (int round = 0; round < ROUNDS; round++) {
		bool hit = false;
		enum status status = run_round(drop, &hit);

		if (status || (hit && (drop->alone || requests_taken_over(session) > before)))
			return status;
		drop->size = drop->size < DATA_SIZE / 2 ? 2 * drop->size : DATA_SIZE;
	}
	return fail(FAILED, "no request was caught on the path in %d rounds", ROUNDS);
}

static enum status drop_each_path(const void *context, struct json_object *found)
{
	const struct target *target = context;
	const char *session = target->session.name, *dir = session_dir(CLIENT, session), *path;
	const char *policy = sysfs_read(dir, "mpath_policy") ?: "";
	struct json_object *array = json_set_array(found, "paths");
	struct list paths = paths_of(CLIENT, session);

	/* Every path has to carry requests, even a slow one. */
	die_on(sysfs_set(dir, "mpath_policy", "round-robin"));
	if (paths.count == 1)
		puts("with one path, IO waits for the reconnect and does not fail over");
	list_for_each(path, &paths) {
		struct drop drop = { target, path_dir(CLIENT, session, path), paths.count == 1,
				     target->quick ? QUICK_SIZE : DATA_SIZE };
		struct json_object *entry = json_append_object(array);
		long long before = requests_taken_over(session);

		json_set_text(entry, "name", path);
		if (drop_path(&drop))
			return FAILED;
		json_set_number(entry, "verified_bytes", format("%lld", drop.verified_bytes));
		json_set_number(entry, "requests_taken_over",
				format("%lld", requests_taken_over(session) - before));
		json_set_number(entry, "reconnect_ms", format("%.0f", drop.reconnect_s * 1000));
	}
	return sysfs_set(dir, "mpath_policy", format("%.*s", (int)strcspn(policy, " "), policy));
}

void test_failover(const struct target *target)
{
	step_test("failover", drop_each_path, target);
}

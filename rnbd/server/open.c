// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The steps of an OPEN, in their order: the exports say whether the client may have
 * the name and where it leads, the block device is opened, the rules of sharing admit
 * the mapping, and a writer waits for the disk to be handed over.
 *
 * rnbd_srv_mutex is held throughout, but for the steps that say that they drop it.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/slab.h>

#include "claim.h"
#include "describe.h"
#include "device.h"
#include "export.h"
#include "hand-over.h"
#include "map.h"
#include "open.h"
#include "release.h"
#include "session.h"
#include "sharing.h"
#include "sysfs.h"

/**
 * struct rnbd_srv_opening - an OPEN that is under way
 * @ticket: its place among the session's requests
 * @before: what the exports granted before the block device was opened
 * @after: what they granted afterwards
 */
struct rnbd_srv_opening {
	struct rnbd_srv_ticket *ticket;
	struct rnbd_srv_grant before;
	struct rnbd_srv_grant after;
};

/*
 * The session's other requests run whenever the mutex is dropped. A RELEASE marks the
 * ticket before it takes the mutex, so it either shows here or finds the new mapping.
 */
static int rnbd_srv_open_check_session(const struct rnbd_srv_map_table *table,
				       const struct rnbd_srv_opening *opening)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (table->closed || READ_ONCE(opening->ticket->withdrawn))
		return -EINPROGRESS;
	return rnbd_srv_map_table_is_full(table) ? -EMFILE : 0;
}

/*
 * A client that returns by itself waits for a device that is missing, so it must not
 * take that for an unknown name. An operator gets ENOENT, as from a mainline server.
 */
static int rnbd_srv_device_missing(const struct rnbd_srv_map *map,
				   const struct rnbd_srv_grant *grant, int err)
{
	struct rnbd_srv_claim *claim = rnbd_srv_claim_find(map->ask.token);
	u32 flags = map->ask.flags & (RNBD_OPEN_RESUME | RNBD_OPEN_BY_OPERATOR);

	if (claim)
		rnbd_srv_claim_expect_client(claim);
	return grant->exported || flags == RNBD_OPEN_RESUME ? -ENOMEDIUM : err;
}

/* Opening or closing a block device can take any time, so rnbd_srv_mutex is dropped for it. */
static void rnbd_srv_open_enter_driver(struct rnbd_srv_opening *opening)
{
	WRITE_ONCE(opening->ticket->in_driver, true);
	mutex_unlock(&rnbd_srv_mutex);
}

static void rnbd_srv_open_leave_driver(struct rnbd_srv_opening *opening)
{
	WRITE_ONCE(opening->ticket->in_driver, false);
	mutex_lock(&rnbd_srv_mutex);
}

static int rnbd_srv_open_granted(struct rnbd_srv_map *map, struct rnbd_srv_opening *opening)
{
	struct rnbd_srv_grant *grant = &opening->before;
	int err;

	err = rnbd_srv_export_authorize(&map->ask, map->table->sess_name, grant);
	if (err)
		return err;
	rnbd_srv_open_enter_driver(opening);
	err = rnbd_srv_map_open_bdev(map, grant->path, grant->id,
				     grant->exported ? map->ask.name : grant->path);
	rnbd_srv_open_leave_driver(opening);
	if (err == -ENOENT || err == -ENXIO)
		return rnbd_srv_device_missing(map, grant, err);
	return err;
}

/*
 * The exports may have changed while the mutex was dropped, so they are asked again.
 * Returns -ERESTART if they lead elsewhere. From that answer until the mapping is
 * published the mutex is held, so any later change of the export finds the mapping.
 */
static int rnbd_srv_open_admit(struct rnbd_srv_map *map, struct rnbd_srv_opening *opening,
			       struct rnbd_msg_lost_rsp *loss)
{
	int err;

	rnbd_srv_await_namesake(map);
	err = rnbd_srv_open_check_session(map->table, opening);
	if (err)
		return err;
	err = rnbd_srv_export_authorize(&map->ask, map->table->sess_name, &opening->after);
	if (err)
		return err;
	if (strcmp(opening->before.path, opening->after.path) ||
	    strcmp(opening->before.id, opening->after.id))
		return -ERESTART;
	rnbd_srv_map_set_cgroup(map, opening->after.cgroup);
	return rnbd_srv_admit(map, &opening->after.rights, loss);
}

static int rnbd_srv_open_attempt(struct rnbd_srv_map *map, struct rnbd_srv_opening *opening,
				 struct rnbd_msg_lost_rsp *loss)
{
	int err;

	err = rnbd_srv_open_granted(map, opening);
	if (err)
		return err;
	err = rnbd_srv_open_admit(map, opening, loss);
	if (err) {
		rnbd_srv_open_enter_driver(opening);
		rnbd_srv_map_close_bdev(map);
		rnbd_srv_open_leave_driver(opening);
	}
	return err;
}

/* Answers for a mapping that has just been published. A failure closes it again. */
static int rnbd_srv_open_finish(struct rnbd_srv_map *map, struct rnbd_msg_open_rsp *rsp)
{
	struct rnbd_srv_turn *turn = rnbd_srv_map_get_turn(map);
	bool is_new = map->ask.legacy ? map->made_claim : !(map->ask.flags & RNBD_OPEN_RESUME);
	int err = 0;

	if (map->claim)
		err = rnbd_srv_hand_over(map, is_new);
	if (err) {
		rnbd_srv_withdraw_grant(map);
		goto put_turn;
	}
	rnbd_srv_describe(map, rsp);
	/* A claim that was made for a device with a cache needs flushes, even if that has gone. */
	if (map->claim && is_new && map->claim->client_flushes)
		rsp->cache_policy |= RNBD_CACHE_WRITEBACK;
	rnbd_srv_log(map->table->log, pr_info, "opened %s (%pg, %s)", map->ask.name, map->bdev,
		     rnbd_access_mode_name(rnbd_srv_map_mode(map)));
put_turn:
	rnbd_srv_turn_put(turn);
	return err;
}

static int rnbd_srv_open_new(struct rnbd_srv_sess *sess, const struct rnbd_srv_ask *ask,
			     struct rnbd_srv_opening *opening, union rnbd_open_reply *reply)
{
	struct rnbd_srv_map *map;
	int err;

	/* A client that has lost its claim is told so, whatever has become of the export. */
	err = rnbd_srv_check_claim(ask, &reply->lost);
	if (err)
		return err;
	err = rnbd_srv_open_check_session(&sess->maps, opening);
	if (err)
		return err;
	map = rnbd_srv_map_alloc(&sess->maps, ask, &rnbd_srv_map_ktype);
	if (!map)
		return -ENOMEM;
	do {
		err = rnbd_srv_open_attempt(map, opening, &reply->lost);
	} while (err == -ERESTART);
	if (err)
		goto discard_map;
	return rnbd_srv_open_finish(map, &reply->opened);

discard_map:
	rnbd_srv_map_discard(map);
	return err;
}

static int rnbd_srv_open_take_over(struct rnbd_srv_map *map, struct rnbd_srv_grant *grant)
{
	int err;

	err = rnbd_srv_export_authorize(&map->ask, map->table->sess_name, grant);
	if (err)
		return err;
	err = rnbd_srv_take_over(map, &grant->rights);
	if (err)
		return err;
	return rnbd_srv_claim_await_stored(map->claim);
}

/* A failover can deliver an OPEN twice, and a session can outlast its client's outage. */
static int rnbd_srv_open_again(struct rnbd_srv_map *map, const struct rnbd_srv_ask *ask,
			       struct rnbd_srv_grant *grant, struct rnbd_msg_open_rsp *rsp)
{
	struct rnbd_srv_turn *turn = rnbd_srv_map_get_turn(map);
	int err = 0;

	if (map->claim && (ask->flags & RNBD_OPEN_TAKE_OVER))
		err = rnbd_srv_open_take_over(map, grant);
	if (map->claim && !err)
		err = rnbd_srv_hand_over(map, false);
	if (!err)
		rnbd_srv_describe(map, rsp);
	rnbd_srv_turn_put(turn);
	return err;
}

static int rnbd_srv_open_locked(struct rnbd_srv_sess *sess, const struct rnbd_srv_ask *ask,
				struct rnbd_srv_opening *opening, union rnbd_open_reply *reply)
{
	struct rnbd_srv_map *map = rnbd_srv_map_find_name(&sess->maps, ask->name);

	if (!map)
		return rnbd_srv_open_new(sess, ask, opening, reply);
	if (memcmp(map->ask.token, ask->token, RNBD_ID_SIZE)) {
		/* The client has mapped the name twice, and has given up the earlier of the two. */
		if (ask->serial < map->ask.serial)
			return -EEXIST;
	} else if (!rnbd_srv_map_device_gone(map)) {
		return rnbd_srv_open_again(map, ask, &opening->before, &reply->opened);
	}
	rnbd_srv_map_close(map);
	return rnbd_srv_open_new(sess, ask, opening, reply);
}

/*
 * Returns 0 with the mapping's description in @reply, -EIDRM with the news of a
 * lost claim there, or another errno to refuse the OPEN with.
 */
int rnbd_srv_open(struct rnbd_srv_sess *sess, const struct rnbd_srv_ask *ask,
		  struct rnbd_srv_ticket *ticket, union rnbd_open_reply *reply)
{
	struct rnbd_srv_opening *opening;
	int err;

	err = rnbd_srv_claims_await_loaded();
	if (err && ask->mode != RNBD_ACCESS_RO)
		return err;
	opening = kvzalloc_obj(*opening);
	if (!opening)
		return -ENOMEM;
	opening->ticket = ticket;
	mutex_lock(&rnbd_srv_mutex);
	err = rnbd_srv_open_locked(sess, ask, opening, reply);
	mutex_unlock(&rnbd_srv_mutex);
	kvfree(opening);
	return err;
}

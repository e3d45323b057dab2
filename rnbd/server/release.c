// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ends of mappings and claims that are asked for: by a client with CLOSE or
 * RELEASE, and by the server's operator with force_close or evict.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "device.h"
#include "log.h"
#include "map.h"
#include "release.h"
#include "rivals.h"

/* Closes a mapping whose client will not use it, and forgets a claim that was made for it. */
void rnbd_srv_withdraw_grant(struct rnbd_srv_map *map)
{
	struct rnbd_srv_claim *claim = map->claim;
	struct rnbd_srv_claim *partner;

	lockdep_assert_held(&rnbd_srv_mutex);
	rnbd_srv_map_close(map);
	if (!map->made_claim || !rnbd_srv_claim_is_valid(claim) || claim->holder)
		return;
	partner = rnbd_srv_find_partner(claim);
	if (partner)
		partner->has_partner = false;
	rnbd_srv_claim_forget(claim);
}

/*
 * The client of @map drops its cached blocks when a reply to STATUS says that a writer
 * has left. It sends the next STATUS only after that, so two of them prove it done.
 */
static void rnbd_srv_await_cache_dropped(struct rnbd_srv_map *map)
{
	unsigned int polls = map->polls;
	long timeout = RNBD_SRV_CLOSE_WAIT;

	kobject_get(&map->kobj);
	map->watchers++;
	while (timeout && !map->closing && map->polls - polls < 2)
		timeout = rnbd_srv_maps_await_news(timeout);
	map->watchers--;
	kobject_put(&map->kobj);
}

/*
 * The client gives up its open mapping @map, its @claim, or both. Either may be NULL.
 * Once both have ended, this drops rnbd_srv_mutex to wait for what follows from that.
 */
static void rnbd_srv_give_up(struct rnbd_srv_map *map, struct rnbd_srv_claim *claim)
{
	struct rnbd_srv_claim *partner = NULL;

	lockdep_assert_held(&rnbd_srv_mutex);
	if (map) {
		rnbd_srv_log(map->table->log, pr_info, "closed %s", map->ask.name);
		rnbd_srv_map_close(map);
	}
	if (claim) {
		rnbd_srv_claim_get(claim);
		if (rnbd_srv_claim_is_valid(claim))
			partner = rnbd_srv_find_partner(claim);
		if (partner)
			rnbd_srv_claim_get(partner);
		if (claim->record.mode == RNBD_ACCESS_RO)
			rnbd_srv_claim_forget(claim);
		else
			rnbd_srv_end_claim(claim, RNBD_CLAIM_RELEASED, "");
	}
	if (map)
		rnbd_srv_map_await_gone(map, RNBD_SRV_CLOSE_WAIT);
	if (partner) {
		if (rnbd_srv_claim_is_in_use(partner) && !partner->holder->ask.legacy)
			rnbd_srv_await_cache_dropped(partner->holder);
		rnbd_srv_claim_put(partner);
	}
	if (claim) {
		/* If this fails, the claim is stored as ended before the disk's next one. */
		rnbd_srv_claim_await_stored(claim);
		rnbd_srv_claim_put(claim);
	}
}

/*
 * Serves a client's CLOSE. An id that is not open needs no closing, and is no error.
 * Only a legacy client gives up its claim this way. A client with claims sends CLOSE
 * when it must not resume on the device, so a claim just adopted for it is forgotten.
 */
void rnbd_srv_close(struct rnbd_srv_map_table *table, u32 id)
{
	struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	map = rnbd_srv_map_find_id(table, id);
	if (map && !map->ask.legacy && (map->ask.flags & RNBD_OPEN_RESUME))
		rnbd_srv_withdraw_grant(map);
	if (map)
		rnbd_srv_give_up(map, map->ask.legacy ? map->claim : NULL);
}

/* Serves a client's RELEASE. No two mappings have one token, so a late copy does no harm. */
void rnbd_srv_release(struct rnbd_srv_map_table *table, const u8 token[RNBD_ID_SIZE])
{
	lockdep_assert_held(&rnbd_srv_mutex);
	rnbd_srv_give_up(rnbd_srv_map_find_token(table, token), rnbd_srv_claim_find(token));
}

/*
 * Closes the open mapping @map so that its client does not reopen it by itself.
 * Returns the claim that records this, or NULL if there is none. A legacy client gets
 * none, because an OPEN from its operator looks like any other.
 */
struct rnbd_srv_claim *rnbd_srv_suspend(struct rnbd_srv_map *map)
{
	struct rnbd_srv_claim *claim = map->claim;

	rnbd_srv_map_close(map);
	if (map->ask.legacy)
		return NULL;
	if (!claim) {
		claim = rnbd_srv_claim_create();
		if (IS_ERR(claim))
			return NULL;
		rnbd_srv_map_fill_record(map, &claim->record);
	}
	/* A partner goes on writing, so the client's held writes must never be sent. */
	if (map->claim && rnbd_srv_find_partner(claim))
		rnbd_srv_end_claim(claim, RNBD_CLAIM_EVICTED, "");
	else
		rnbd_srv_end_claim(claim, RNBD_CLAIM_SUSPENDED, "");
	return claim;
}

/*
 * Serves a write to the mapping's force_close file. The mapping cannot go while
 * one of its files is being written, so this waits only for it to drain.
 */
void rnbd_srv_force_close_map(struct rnbd_srv_map *map)
{
	const char *sess_name = map->table->sess_name;
	struct rnbd_srv_claim *claim = NULL;

	pr_notice("session %s: closed %s by force\n", sess_name, map->ask.name);
	mutex_lock(&rnbd_srv_mutex);
	if (!map->closing)
		claim = rnbd_srv_suspend(map);
	if (claim && rnbd_srv_claim_await_stored(claim))
		pr_warn("session %s: could not store that %s was closed by force\n", sess_name,
			map->ask.name);
	mutex_unlock(&rnbd_srv_mutex);
	if (!wait_for_completion_killable_timeout(&map->drained, RNBD_SRV_FORCE_CLOSE_WAIT))
		pr_warn("session %s: IO on %s is still running\n", sess_name, map->ask.name);
}

static bool rnbd_srv_may_evict(const struct rnbd_srv_claim *claim, const char *name,
			       const char *sess_name)
{
	const struct rnbd_claim_record *record = &claim->record;

	return !rnbd_srv_claim_has_ended(claim) && record->mode != RNBD_ACCESS_RO &&
	       !strcmp(record->name, name) && (!sess_name || !strcmp(record->sess_name, sess_name));
}

/*
 * Ends the claims to @name, or only that of the session @sess_name if there is one.
 * Returns 0 when that is stored and their IO has left the disk, and else sets *@why.
 */
int rnbd_srv_evict(const char *name, const char *sess_name, const char **why)
{
	struct rnbd_srv_claim *claim, *last = NULL;
	int err;

	*why = "the server cannot store its claims";
	err = rnbd_srv_claims_await_loaded();
	if (err)
		return err;

	mutex_lock(&rnbd_srv_mutex);
	list_for_each_entry(claim, &rnbd_srv_claims, node) {
		if (!rnbd_srv_may_evict(claim, name, sess_name))
			continue;
		pr_notice("session %s: evicted from %s\n", claim->record.sess_name, name);
		rnbd_srv_end_claim(claim, RNBD_CLAIM_EVICTED, "");
		last = claim;
	}
	/* Ended claims are stored in the order of their ends. */
	err = last ? rnbd_srv_claim_await_stored(last) : -ESRCH;
	mutex_unlock(&rnbd_srv_mutex);
	if (!last)
		*why = "it has no such writer";
	if (err || rnbd_srv_maps_await_closed(name))
		return err;
	*why = "the writer is evicted, but its IO has not left the disk";
	return -EINPROGRESS;
}

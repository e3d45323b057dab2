// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A writer is answered only when the IO of all earlier writers has left the disk,
 * and the end of their claims is on stable storage (guarantee 9).
 *
 * A migration's source keeps its claim. If it is away when the destination joins,
 * it may hold writes that it would send on its return. The destination's claim is
 * then provisional: unless the source has returned by then, the destination's first
 * write ends the source's claim.
 */
#include "device.h"
#include "hand-over.h"
#include "map.h"
#include "rivals.h"

/* Is there IO in the disk that must end before the client of @map may write? */
static bool rnbd_srv_has_earlier_io(const struct rnbd_srv_map *map, bool is_new)
{
	const struct rnbd_srv_map *other;

	if (rnbd_srv_maps_writer_closing(&map->ids))
		return true;
	list_for_each_entry(other, &map->dev->maps, dev_node)
		if (is_new && other != map && other->claim && other->nr_turns > 1)
			return true;
	return false;
}

static int rnbd_srv_await_earlier_io(struct rnbd_srv_map *map, bool is_new)
{
	struct rnbd_srv_claim *partner = rnbd_srv_find_partner(map->claim);
	long timeout = RNBD_SRV_CLOSE_WAIT;
	int err;

	if (is_new && partner && partner->holder) {
		err = rnbd_srv_map_start_turn(partner->holder);
		if (err)
			return err;
	}
	while (!map->closing && rnbd_srv_has_earlier_io(map, is_new)) {
		if (!timeout)
			return -EINPROGRESS;
		timeout = rnbd_srv_maps_await_news(timeout);
	}
	return map->closing ? -EINPROGRESS : 0;
}

/*
 * The client of @claim is here, so its partner need not be provisional any more. A new
 * destination is provisional itself if its source is away. Without a state directory,
 * it may also have a source that the server has forgotten.
 */
static void rnbd_srv_meet_partner(struct rnbd_srv_claim *claim, bool is_new)
{
	struct rnbd_srv_claim *partner = rnbd_srv_find_partner(claim);
	bool source_away = !rnbd_srv_has_state_dir();

	if (partner)
		rnbd_srv_claim_set_flag(partner, RNBD_CLAIM_PROVISIONAL, false);
	if (!is_new || claim->record.mode != RNBD_ACCESS_MIGRATION)
		return;
	if (partner)
		source_away = !rnbd_srv_claim_is_in_use(partner);
	rnbd_srv_claim_set_flag(claim, RNBD_CLAIM_PROVISIONAL, source_away);
}

/*
 * Returns 0 when the writer of @map may be answered. If @is_new, its client has
 * not had the disk before. This drops rnbd_srv_mutex while it waits.
 */
int rnbd_srv_hand_over(struct rnbd_srv_map *map, bool is_new)
{
	int err;

	lockdep_assert_held(&rnbd_srv_mutex);
	err = rnbd_srv_await_earlier_io(map, is_new);
	if (err)
		return err;
	rnbd_srv_meet_partner(map->claim, is_new);
	/* A client that returns with a stored claim does not depend on the filesystem. */
	if (!is_new && (map->ask.flags & RNBD_OPEN_STORED) && !map->claim->unconfirmed)
		return 0;
	return rnbd_srv_claim_await_stored(map->claim);
}

/* Comes before the first write of a claim that is, or has been, provisional. */
int rnbd_srv_confirm_claim(struct rnbd_srv_map *map)
{
	struct rnbd_srv_claim *claim = map->claim;
	struct rnbd_srv_claim *partner;
	int err = -ENOTCONN;

	mutex_lock(&rnbd_srv_mutex);
	if (map->closing)
		goto unlock;
	if (claim->record.flags & RNBD_CLAIM_PROVISIONAL) {
		partner = rnbd_srv_find_partner(claim);
		if (partner)
			rnbd_srv_end_claim(partner, RNBD_CLAIM_TAKEN, map->table->sess_name);
		rnbd_srv_claim_set_flag(claim, RNBD_CLAIM_PROVISIONAL, false);
	}
	/* The client takes ENOTCONN as a reason to open the disk again, and holds the write. */
	if (rnbd_srv_await_earlier_io(map, false) || rnbd_srv_claim_await_stored(claim)) {
		rnbd_srv_map_close(map);
		goto unlock;
	}
	WRITE_ONCE(claim->unconfirmed, false);
	err = 0;
unlock:
	mutex_unlock(&rnbd_srv_mutex);
	return err;
}

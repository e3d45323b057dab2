// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finding the claims to one disk, and ending them. A disk has one valid claim, or
 * during a migration two, which are each other's partner. Its ended claims are kept
 * for a while, to tell their clients what happened.
 *
 * The table is searched from end to end, as no single key names a disk. That
 * happens when a disk is opened or given up, and never for IO that succeeds.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "device.h"
#include "map.h"
#include "rivals.h"

/*
 * How many of a disk's claims are kept after they were taken or evicted. Nothing but
 * its record keeps out a client that may be adopted, so more of those are kept.
 */
#define RNBD_LOST_CLAIMS_KEPT		16
#define RNBD_LOST_ADOPTED_CLAIMS_KEPT	256

/* Two exports can give one disk different ids, or only one of them can give it an id. */
static bool rnbd_srv_may_be_same_disk(const struct rnbd_disk_ids *a, const struct rnbd_disk_ids *b)
{
	int given = rnbd_has_evidence(a, RNBD_ID_GIVEN) + rnbd_has_evidence(b, RNBD_ID_GIVEN);
	struct rnbd_disk_ids bare_a, bare_b;

	if (rnbd_same_disk(a, b))
		return true;
	if (!given)
		return false;
	bare_a = *a;
	bare_b = *b;
	memset(bare_a.evidence[RNBD_ID_GIVEN], 0, RNBD_ID_SIZE);
	memset(bare_b.evidence[RNBD_ID_GIVEN], 0, RNBD_ID_SIZE);
	return rnbd_same_disk(&bare_a, &bare_b) &&
	       (given == 1 || rnbd_share_evidence(&bare_a, &bare_b));
}

/*
 * A claim without a working mapping is a rival if its client could ever resume on the
 * target, which includes all that came by the same export. One that has another device
 * open is a rival only if that is a second way to the target. A shared UUID does not
 * show that, since a snapshot has it too.
 */
static bool rnbd_srv_is_rival(const struct rnbd_srv_claim *claim,
			      const struct rnbd_srv_target *target)
{
	const struct rnbd_claim_record *record = &claim->record;
	bool same_place = !memcmp(record->place, target->place, RNBD_ID_SIZE);

	if (claim == target->own || record->mode == RNBD_ACCESS_RO)
		return false;
	if (rnbd_same_attachment(&record->ids, target->ids))
		return true;
	if (!claim->holder || rnbd_srv_map_device_gone(claim->holder))
		return same_place || rnbd_srv_may_be_same_disk(&record->ids, target->ids);
	if (!same_place && !rnbd_same_evidence(&record->ids, target->ids, RNBD_ID_HARDWARE))
		return false;
	return (same_place || rnbd_has_evidence(target->ids, RNBD_ID_HARDWARE)) &&
	       rnbd_same_disk(&record->ids, target->ids);
}

/* Returns the next younger rival after @after, the oldest if that is NULL, or NULL. */
struct rnbd_srv_claim *rnbd_srv_next_rival(const struct rnbd_srv_target *target,
					   struct rnbd_srv_claim *after)
{
	struct rnbd_srv_claim *claim = list_prepare_entry(after, &rnbd_srv_claims, node);

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry_continue(claim, &rnbd_srv_claims, node)
		if (rnbd_srv_is_rival(claim, target))
			return claim;
	return NULL;
}

/* Returns a rival of @claim that is valid, whether or not its client is there, or NULL. */
struct rnbd_srv_claim *rnbd_srv_find_partner(const struct rnbd_srv_claim *claim)
{
	const struct rnbd_srv_target target = rnbd_srv_target_of(claim);
	struct rnbd_srv_claim *rival = NULL;

	while ((rival = rnbd_srv_next_rival(&target, rival)))
		if (rnbd_srv_claim_is_valid(rival))
			break;
	return rival;
}

/* Does @claim keep other writers out? */
bool rnbd_srv_claim_is_firm(const struct rnbd_srv_claim *claim)
{
	return rnbd_srv_claim_is_valid(claim) &&
	       (rnbd_srv_claim_is_in_use(claim) || rnbd_srv_claim_is_awaited(claim));
}

/* Makes a claim that of an ordinary writer. */
void rnbd_srv_demote(struct rnbd_srv_claim *claim)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (claim->record.mode != RNBD_ACCESS_MIGRATION)
		return;
	WRITE_ONCE(claim->record.mode, RNBD_ACCESS_RW);
	rnbd_srv_claim_changed(claim);
}

static void rnbd_srv_invalidate(struct rnbd_srv_claim *claim, enum rnbd_claim_state state,
				const char *successor)
{
	struct rnbd_claim_record *record = &claim->record;

	if (state == RNBD_CLAIM_TAKEN)
		pr_notice_ratelimited("session %s: lost %s to session %s\n", record->sess_name,
				      record->name, successor);
	strscpy(record->successor, successor, sizeof(record->successor));
	rnbd_srv_claim_set_state(claim, state);
	if (claim->holder)
		rnbd_srv_map_close(claim->holder);
}

/* Takes a claim's validity, and closes its mapping. Its partner becomes the sole writer. */
void rnbd_srv_end_claim(struct rnbd_srv_claim *claim, enum rnbd_claim_state state,
			const char *successor)
{
	struct rnbd_srv_claim *partner = NULL;

	lockdep_assert_held(&rnbd_srv_mutex);
	if (rnbd_srv_claim_is_valid(claim) && claim->record.mode != RNBD_ACCESS_RO)
		partner = rnbd_srv_find_partner(claim);
	rnbd_srv_invalidate(claim, state, successor);
	if (!partner)
		return;
	partner->has_partner = false;
	rnbd_srv_claim_set_flag(partner, RNBD_CLAIM_PROVISIONAL, false);
	rnbd_srv_demote(partner);
}

/* @claim has been given its disk. Ends all other claims to it, but for a @spared one. */
void rnbd_srv_succeed_rivals(struct rnbd_srv_claim *claim, const struct rnbd_srv_claim *spared)
{
	const struct rnbd_srv_target target = rnbd_srv_target_of(claim);
	struct rnbd_srv_claim *rival = NULL;

	while ((rival = rnbd_srv_next_rival(&target, rival)))
		if (rival != spared && !rnbd_srv_claim_has_ended(rival))
			rnbd_srv_invalidate(rival, RNBD_CLAIM_TAKEN, claim->record.sess_name);
	claim->has_partner = spared;
}

/*
 * Forgets the older ended claims to the disk of @claim. One that was released stays,
 * as evidence that the disk has had a writer.
 */
void rnbd_srv_prune_rivals(const struct rnbd_srv_claim *claim)
{
	const struct rnbd_srv_target target = rnbd_srv_target_of(claim);
	unsigned int released = 0, adopted = 0, lost = 0;
	struct rnbd_srv_claim *rival, *older;
	bool surplus;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry_safe_reverse(rival, older, &rnbd_srv_claims, node) {
		if (!rnbd_srv_claim_has_ended(rival) || !rnbd_srv_is_rival(rival, &target))
			continue;
		if (rival->record.state == RNBD_CLAIM_RELEASED)
			surplus = released++;
		else if (rival->record.flags & RNBD_CLAIM_ADOPTED)
			surplus = adopted++ >= RNBD_LOST_ADOPTED_CLAIMS_KEPT;
		else
			surplus = lost++ >= RNBD_LOST_CLAIMS_KEPT;
		if (surplus)
			rnbd_srv_claim_forget(rival);
	}
}

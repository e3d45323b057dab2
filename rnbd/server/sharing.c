// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A disk may have any number of readers, and one writer. A client that asks for the
 * access mode "migration" may join one other writer.
 *
 * The functions here judge a new mapping, whose block device is open. A writer is
 * one of three kinds: it returns with a claim that the server knows, it returns with
 * one that was never stored and has to be adopted, or it is new. Judging changes
 * nothing, so a refusal leaves all claims as they were.
 */
#include <linux/blkdev.h>

#include "device.h"
#include "map.h"
#include "rivals.h"
#include "sharing.h"

/**
 * struct rnbd_srv_verdict - the terms on which a writer is given a disk
 * @claim: the claim that it returns with, or NULL if it needs a new one
 * @partner: the valid claim that stays beside it, or NULL
 * @mode: the access mode that it gets
 */
struct rnbd_srv_verdict {
	struct rnbd_srv_claim *claim;
	struct rnbd_srv_claim *partner;
	enum rnbd_access_mode mode;
};

static int rnbd_srv_tell_loss(struct rnbd_msg_lost_rsp *loss, enum rnbd_loss_cause cause,
			      time64_t time, const char *successor)
{
	*loss = (struct rnbd_msg_lost_rsp){
		.hdr.type = cpu_to_le16(RNBD_MSG_LOST_RSP),
		.cause = cause,
		.time = cpu_to_le64(time),
	};
	strscpy(loss->successor, successor, sizeof(loss->successor));
	return -EIDRM;
}

/* Returns -EIDRM and fills in @loss if the client presents a claim that it has lost. */
int rnbd_srv_check_claim(const struct rnbd_srv_ask *ask, struct rnbd_msg_lost_rsp *loss)
{
	const struct rnbd_srv_claim *claim = rnbd_srv_claim_find(ask->token);
	bool writes = ask->mode != RNBD_ACCESS_RO;
	const struct rnbd_claim_record *record;

	if (!claim && writes && (ask->flags & RNBD_OPEN_STORED))
		return rnbd_srv_tell_loss(loss, RNBD_LOSS_UNKNOWN, 0, "");
	if (!claim || (ask->legacy && !writes))
		return 0;
	record = &claim->record;
	if (record->mode == RNBD_ACCESS_RO ? writes : !writes)
		return -EINVAL;

	switch (record->state) {
	case RNBD_CLAIM_SUSPENDED:
		if (ask->flags & RNBD_OPEN_BY_OPERATOR)
			return 0;
		return rnbd_srv_tell_loss(loss, RNBD_LOSS_FORCE_CLOSED, record->time, "");
	case RNBD_CLAIM_TAKEN:
		return rnbd_srv_tell_loss(loss, RNBD_LOSS_TAKEN, record->time, record->successor);
	case RNBD_CLAIM_EVICTED:
		return rnbd_srv_tell_loss(loss, RNBD_LOSS_EVICTED, record->time, "");
	case RNBD_CLAIM_RELEASED:
		/* A legacy client has the same token each time that it maps a name. */
		return ask->legacy ? 0 : rnbd_srv_tell_loss(loss, RNBD_LOSS_UNKNOWN, 0, "");
	default:
		return 0;
	}
}

/* A mapping's directory has its session's name, so two such mappings cannot share a device. */
static struct rnbd_srv_map *rnbd_srv_find_namesake(const struct rnbd_srv_map *map)
{
	struct rnbd_srv_dev *dev = rnbd_srv_dev_find(map->bdev);
	struct rnbd_srv_map *other;

	if (!dev)
		return NULL;
	list_for_each_entry(other, &dev->maps, dev_node)
		if (!strcmp(map->table->sess_name, other->table->sess_name))
			return other;
	return NULL;
}

/*
 * A client that reconnects or reboots must not be refused because its own earlier
 * mapping is still closing, nor overtake that one's IO. This drops rnbd_srv_mutex
 * while it waits.
 */
void rnbd_srv_await_namesake(const struct rnbd_srv_map *map)
{
	long timeout = RNBD_SRV_CLOSE_WAIT;
	struct rnbd_srv_map *other;

	lockdep_assert_held(&rnbd_srv_mutex);
	while (timeout && (other = rnbd_srv_find_namesake(map)) && other->closing)
		timeout = rnbd_srv_map_await_gone(other, timeout);
}

static struct rnbd_srv_target rnbd_srv_target_for(const struct rnbd_srv_map *map)
{
	return (struct rnbd_srv_target){ &map->ids, map->place,
					 rnbd_srv_claim_find(map->ask.token) };
}

/* A session's name has one client at a time, so this client has given up such a claim. */
static bool rnbd_srv_is_abandoned(const struct rnbd_srv_claim *rival,
				  const struct rnbd_srv_map *map)
{
	return !rival->holder && !strcmp(rival->record.sess_name, map->table->sess_name);
}

/* Does it take a take-over to get the disk from @rival? */
static bool rnbd_srv_stands_firm(const struct rnbd_srv_claim *rival, const struct rnbd_srv_map *map)
{
	return rnbd_srv_claim_is_firm(rival) && !rnbd_srv_is_abandoned(rival, map);
}

/* A migration joins the writer that has the disk open or, if none has, the oldest. */
static struct rnbd_srv_claim *rnbd_srv_choose_partner(const struct rnbd_srv_map *map)
{
	const struct rnbd_srv_target target = rnbd_srv_target_for(map);
	struct rnbd_srv_claim *rival = NULL, *oldest = NULL;

	while ((rival = rnbd_srv_next_rival(&target, rival))) {
		if (!rnbd_srv_claim_is_valid(rival) || rnbd_srv_is_abandoned(rival, map))
			continue;
		if (rnbd_srv_claim_is_in_use(rival))
			return rival;
		if (!oldest)
			oldest = rival;
	}
	return oldest;
}

static bool rnbd_srv_is_opposed(const struct rnbd_srv_map *map,
				const struct rnbd_srv_claim *partner)
{
	const struct rnbd_srv_target target = rnbd_srv_target_for(map);
	struct rnbd_srv_claim *rival = NULL;

	while ((rival = rnbd_srv_next_rival(&target, rival)))
		if (rival != partner && rnbd_srv_stands_firm(rival, map))
			return true;
	return false;
}

static int rnbd_srv_judge_new(const struct rnbd_srv_map *map, const struct rnbd_srv_rights *rights,
			      struct rnbd_srv_verdict *verdict)
{
	bool takes_over = map->ask.flags & RNBD_OPEN_TAKE_OVER;

	if (verdict->mode == RNBD_ACCESS_MIGRATION && !rights->may_share)
		return -ECONNREFUSED;
	if (verdict->mode == RNBD_ACCESS_MIGRATION && !takes_over)
		verdict->partner = rnbd_srv_choose_partner(map);
	if (!rnbd_srv_is_opposed(map, verdict->partner))
		return 0;
	if (!takes_over)
		return -EPERM;
	return rights->may_take_over ? 0 : -ECONNREFUSED;
}

/* The export may have been narrowed since. The only writer then goes on as "rw". */
static int rnbd_srv_judge_mode(const struct rnbd_srv_rights *rights,
			       struct rnbd_srv_verdict *verdict)
{
	if (verdict->mode != RNBD_ACCESS_MIGRATION || rights->may_share)
		return 0;
	verdict->mode = RNBD_ACCESS_RW;
	return verdict->partner ? -ECONNREFUSED : 0;
}

static int rnbd_srv_judge_return(const struct rnbd_srv_map *map,
				 const struct rnbd_srv_rights *rights,
				 struct rnbd_srv_verdict *verdict)
{
	const struct rnbd_srv_target target = rnbd_srv_target_for(map);
	struct rnbd_srv_claim *rival = NULL;
	unsigned int holders = 0;

	verdict->mode = verdict->claim->record.mode;
	/* Claims become rivals later if an export is pointed at another's disk. */
	while ((rival = rnbd_srv_next_rival(&target, rival))) {
		bool shares = max(verdict->mode, rival->record.mode) == RNBD_ACCESS_MIGRATION;

		if (!rnbd_srv_claim_is_valid(rival))
			continue;
		if (rival->holder && (!shares || holders++))
			return -EPERM;
		if (shares)
			verdict->partner = rival;
	}
	return rnbd_srv_judge_mode(rights, verdict);
}

/* Can @rival be the other half of a migration that the client of @map was in? */
static bool rnbd_srv_may_coexist(const struct rnbd_srv_claim *rival, const struct rnbd_srv_map *map)
{
	if (rival->record.flags & RNBD_CLAIM_PROVISIONAL)
		return true;
	return (rival->record.flags & RNBD_CLAIM_ADOPTED) &&
	       max(rival->record.mode, map->ask.mode) == RNBD_ACCESS_MIGRATION;
}

/*
 * The client's claim is from a server that stored nothing: one without a state
 * directory, or of an older release. It is believed unless the disk has had
 * another writer since this server knows of it.
 */
static int rnbd_srv_judge_adoption(const struct rnbd_srv_map *map,
				   const struct rnbd_srv_rights *rights,
				   struct rnbd_srv_verdict *verdict, struct rnbd_msg_lost_rsp *loss)
{
	const struct rnbd_srv_target target = rnbd_srv_target_for(map);
	struct rnbd_srv_claim *rival = NULL;

	while ((rival = rnbd_srv_next_rival(&target, rival))) {
		const struct rnbd_claim_record *record = &rival->record;
		bool valid = rnbd_srv_claim_is_valid(rival);

		if (!rnbd_srv_may_coexist(rival, map))
			return rnbd_srv_tell_loss(loss, RNBD_LOSS_TAKEN, record->time,
						  record->sess_name);
		if (valid && verdict->partner)
			return -EPERM;
		if (valid)
			verdict->partner = rival;
	}
	return rnbd_srv_judge_mode(rights, verdict);
}

/* A legacy client cannot say whether it returns. It does if it asks for what it had. */
static bool rnbd_srv_legacy_returns(const struct rnbd_srv_map *map,
				    const struct rnbd_srv_claim *claim)
{
	return rnbd_srv_claim_is_valid(claim) && map->ask.mode >= claim->record.mode &&
	       rnbd_same_disk(&claim->record.ids, &map->ids);
}

static int rnbd_srv_judge(const struct rnbd_srv_map *map, const struct rnbd_srv_rights *rights,
			  struct rnbd_srv_verdict *verdict, struct rnbd_msg_lost_rsp *loss)
{
	struct rnbd_srv_claim *claim = rnbd_srv_claim_find(map->ask.token);

	*verdict = (struct rnbd_srv_verdict){ .mode = map->ask.mode };
	if (!claim && (map->ask.flags & RNBD_OPEN_RESUME))
		return rnbd_srv_judge_adoption(map, rights, verdict, loss);
	if (!claim)
		return rnbd_srv_judge_new(map, rights, verdict);
	if (map->ask.legacy && !rnbd_srv_legacy_returns(map, claim))
		return rnbd_srv_judge_new(map, rights, verdict);
	if (!rnbd_same_disk(&claim->record.ids, &map->ids))
		return -EMEDIUMTYPE;
	verdict->claim = claim;
	return rnbd_srv_judge_return(map, rights, verdict);
}

/* The device may have come back under another name or number, or in another boot. */
static void rnbd_srv_renew_claim(struct rnbd_srv_claim *claim, const struct rnbd_srv_map *map)
{
	struct rnbd_claim_record *record = &claim->record;

	if (claim->holder)
		rnbd_srv_map_close(claim->holder);
	if (!rnbd_srv_claim_is_valid(claim))
		rnbd_srv_claim_set_state(claim, RNBD_CLAIM_VALID);
	if (rnbd_same_attachment(&record->ids, &map->ids) &&
	    !memcmp(record->ids.evidence, map->ids.evidence, sizeof(map->ids.evidence)) &&
	    !memcmp(record->place, map->place, sizeof(record->place)))
		return;
	record->ids = map->ids;
	memcpy(record->place, map->place, sizeof(record->place));
	rnbd_srv_claim_changed(claim);
}

static void rnbd_srv_grant_claim(struct rnbd_srv_claim *claim, const struct rnbd_srv_map *map,
				 const struct rnbd_srv_verdict *verdict)
{
	struct rnbd_srv_claim *former = rnbd_srv_claim_find(map->ask.token);
	bool resumes = map->ask.flags & RNBD_OPEN_RESUME;

	if (former)
		rnbd_srv_claim_forget(former);
	rnbd_srv_map_fill_record(map, &claim->record);
	claim->record.mode = verdict->mode;
	rnbd_srv_claim_set_state(claim, RNBD_CLAIM_VALID);
	rnbd_srv_claim_set_flag(claim, RNBD_CLAIM_ADOPTED, resumes || map->ask.legacy);
	rnbd_srv_claim_set_flag(claim, RNBD_CLAIM_FLUSHES,
				!resumes && bdev_write_cache(map->bdev));
	rnbd_srv_succeed_rivals(claim, verdict->partner);
	rnbd_srv_prune_rivals(claim);
}

static void rnbd_srv_enact(struct rnbd_srv_claim *claim, const struct rnbd_srv_map *map,
			   const struct rnbd_srv_verdict *verdict)
{
	if (verdict->claim)
		rnbd_srv_renew_claim(claim, map);
	else
		rnbd_srv_grant_claim(claim, map, verdict);
	if (verdict->mode == RNBD_ACCESS_RW)
		rnbd_srv_demote(claim);
	if (map->ask.flags & RNBD_OPEN_RESUME)
		rnbd_srv_claim_set_flag(claim, RNBD_CLAIM_FLUSHES,
					map->ask.flags & RNBD_OPEN_FLUSHES);
	claim->has_partner = verdict->partner;
	if (verdict->partner)
		verdict->partner->has_partner = true;
}

static int rnbd_srv_check_namesake(const struct rnbd_srv_map *map)
{
	const struct rnbd_srv_map *other = rnbd_srv_find_namesake(map);

	if (!other)
		return 0;
	if (!other->closing)
		return -EEXIST;
	/* EINPROGRESS makes a client ask again, unless it is a legacy one. */
	return map->ask.legacy ? -EBUSY : -EINPROGRESS;
}

static int rnbd_srv_admit_reader(struct rnbd_srv_map *map)
{
	struct rnbd_srv_claim *suspended = rnbd_srv_claim_find(map->ask.token);
	int err;

	err = rnbd_srv_check_namesake(map);
	if (err)
		return err;
	err = rnbd_srv_map_prepare(map);
	if (err)
		return err;
	/* A reader has a record only while it is closed by force. */
	if (suspended && suspended->record.mode == RNBD_ACCESS_RO)
		rnbd_srv_claim_forget(suspended);
	rnbd_srv_map_publish(map, NULL, false);
	return 0;
}

static int rnbd_srv_admit_writer(struct rnbd_srv_map *map, const struct rnbd_srv_rights *rights,
				 struct rnbd_msg_lost_rsp *loss)
{
	struct rnbd_srv_verdict verdict;
	struct rnbd_srv_claim *claim;
	int err;

	err = rnbd_srv_judge(map, rights, &verdict, loss);
	if (err)
		return err;
	err = rnbd_srv_check_namesake(map);
	if (err)
		return err;
	claim = verdict.claim ?: rnbd_srv_claim_create();
	if (IS_ERR(claim))
		return PTR_ERR(claim);
	err = rnbd_srv_map_prepare(map);
	if (err)
		goto forget_claim;
	rnbd_srv_enact(claim, map, &verdict);
	rnbd_srv_map_publish(map, claim, !verdict.claim);
	return 0;

forget_claim:
	if (!verdict.claim)
		rnbd_srv_claim_forget(claim);
	return err;
}

/*
 * Publishes @map if its client may have the disk, or returns the errno to refuse the
 * OPEN with. A writer must not be answered before rnbd_srv_hand_over() has succeeded.
 */
int rnbd_srv_admit(struct rnbd_srv_map *map, const struct rnbd_srv_rights *rights,
		   struct rnbd_msg_lost_rsp *loss)
{
	int err;

	lockdep_assert_held(&rnbd_srv_mutex);
	if (map->ask.mode != RNBD_ACCESS_RO && !rnbd_srv_claim_find(map->ask.token))
		rnbd_srv_claims_make_room();
	err = rnbd_srv_check_claim(&map->ask, loss);
	if (err)
		return err;
	if (map->ask.mode == RNBD_ACCESS_RO)
		return rnbd_srv_admit_reader(map);
	return rnbd_srv_admit_writer(map, rights, loss);
}

/* Makes the writer of the open mapping @map the only one. */
int rnbd_srv_take_over(struct rnbd_srv_map *map, const struct rnbd_srv_rights *rights)
{
	struct rnbd_srv_claim *partner = rnbd_srv_find_partner(map->claim);

	if (!partner)
		return 0;
	if (!rights->may_take_over && rnbd_srv_stands_firm(partner, map))
		return -ECONNREFUSED;
	rnbd_srv_end_claim(partner, RNBD_CLAIM_TAKEN, map->table->sess_name);
	/* The partner's end is stored first, so the caller need only wait for this change. */
	rnbd_srv_claim_changed(map->claim);
	return 0;
}

/*
 * The export of @map, whose access mode is "migration", allows one writer from now on.
 * Returns true if this is that writer, and false if its partner is.
 */
bool rnbd_srv_narrow_to_rw(struct rnbd_srv_map *map)
{
	struct rnbd_srv_claim *partner = rnbd_srv_find_partner(map->claim);

	if (partner && !rnbd_srv_claim_is_in_use(partner) &&
	    (!partner->holder || rnbd_srv_claim_is_in_use(map->claim)))
		rnbd_srv_end_claim(partner, RNBD_CLAIM_TAKEN, map->table->sess_name);
	else if (partner && partner->record.mode == RNBD_ACCESS_RW)
		return false;
	rnbd_srv_demote(map->claim);
	return true;
}

/*
 * An edit of its export closes @map. If its partner goes on writing, its client must
 * not find the claim still valid when the export admits it again.
 */
void rnbd_srv_exclude(struct rnbd_srv_map *map)
{
	struct rnbd_srv_claim *partner = map->claim ? rnbd_srv_find_partner(map->claim) : NULL;

	if (partner && partner->holder)
		rnbd_srv_end_claim(map->claim, RNBD_CLAIM_EVICTED, "");
}

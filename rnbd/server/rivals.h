/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rivals: the other claims to write to a claim's disk.
 */
#ifndef RNBD_SERVER_RIVALS_H
#define RNBD_SERVER_RIVALS_H

#include "claim.h"

/**
 * struct rnbd_srv_target - the disk that a client has, or asks for
 * @ids: what is known of the disk
 * @place: the digest of the export or the path that leads to it
 * @own: that client's claim, which is not a rival; may be NULL
 */
struct rnbd_srv_target {
	const struct rnbd_disk_ids *ids;
	const u8 *place;
	const struct rnbd_srv_claim *own;
};

static inline struct rnbd_srv_target rnbd_srv_target_of(const struct rnbd_srv_claim *claim)
{
	return (struct rnbd_srv_target){ &claim->record.ids, claim->record.place, claim };
}

struct rnbd_srv_claim *rnbd_srv_next_rival(const struct rnbd_srv_target *target,
					   struct rnbd_srv_claim *after);
struct rnbd_srv_claim *rnbd_srv_find_partner(const struct rnbd_srv_claim *claim);
bool rnbd_srv_claim_is_firm(const struct rnbd_srv_claim *claim);
void rnbd_srv_demote(struct rnbd_srv_claim *claim);
void rnbd_srv_end_claim(struct rnbd_srv_claim *claim, enum rnbd_claim_state state,
			const char *successor);
void rnbd_srv_succeed_rivals(struct rnbd_srv_claim *claim, const struct rnbd_srv_claim *spared);
void rnbd_srv_prune_rivals(const struct rnbd_srv_claim *claim);

#endif /* RNBD_SERVER_RIVALS_H */

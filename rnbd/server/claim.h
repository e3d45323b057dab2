/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Claims: a claim is one client's right to write to one disk.
 */
#ifndef RNBD_SERVER_CLAIM_H
#define RNBD_SERVER_CLAIM_H

#include <linux/kref.h>
#include <linux/list.h>

#include "state-dir.h"

struct rnbd_srv_map;

/* Whether a claim's client is owed the news of a failed flush */
enum {
	RNBD_FLUSH_ERROR_NONE,
	RNBD_FLUSH_ERROR_OWED,
	/* It has been sent, but may not have arrived. */
	RNBD_FLUSH_ERROR_SENT,
};

/**
 * struct rnbd_srv_claim - a claim, whether it is still valid or not
 * @client_flushes: RNBD_CLAIM_FLUSHES, for the data path
 * @unconfirmed: a write must call rnbd_srv_confirm_claim() first
 * @flush_error: RNBD_FLUSH_ERROR_NONE or one of those that follow it
 * @flush_ack: how many failed flushes the client has said that it knows of
 * @refs: one for the table, one for each mapping, and one while it is being stored
 * @node: in the table, which is in the order of the claims' age
 * @holder: its mapping, unless it has none that is open
 * @has_partner: another claim to its disk is valid too
 * @awaited_until: until then its client is expected back, in jiffies
 * @slot: its place in the claims file
 * @unstored_node: among those that have changed since they were stored
 * @changes: counts the changes of @record
 * @stored_changes: how many of those are on stable storage
 * @record: what is stored
 *
 * rnbd_srv_mutex guards it, except that the data path uses the first four members
 * without a lock.
 */
struct rnbd_srv_claim {
	bool client_flushes;
	bool unconfirmed;
	atomic_t flush_error;
	u32 flush_ack;

	struct kref refs;
	struct list_head node;
	struct rnbd_srv_map *holder;
	bool has_partner;
	u64 awaited_until;

	u32 slot;
	struct list_head unstored_node;
	u32 changes;
	u32 stored_changes;
	struct rnbd_claim_record record;
};

extern struct list_head rnbd_srv_claims;

int rnbd_srv_claims_init(u64 *server_id);
void rnbd_srv_claims_exit(void);
int rnbd_srv_claims_await_loaded(void);
void rnbd_srv_claims_make_room(void);

struct rnbd_srv_claim *rnbd_srv_claim_find(const u8 token[RNBD_ID_SIZE]);
struct rnbd_srv_claim *rnbd_srv_claim_create(void);
void rnbd_srv_claim_changed(struct rnbd_srv_claim *claim);
void rnbd_srv_claim_set_state(struct rnbd_srv_claim *claim, enum rnbd_claim_state state);
void rnbd_srv_claim_set_flag(struct rnbd_srv_claim *claim, u32 flag, bool on);
void rnbd_srv_claim_forget(struct rnbd_srv_claim *claim);
int rnbd_srv_claim_await_stored(struct rnbd_srv_claim *claim);
void rnbd_srv_claim_put(struct rnbd_srv_claim *claim);

void rnbd_srv_claim_expect_client(struct rnbd_srv_claim *claim);
bool rnbd_srv_claim_is_awaited(const struct rnbd_srv_claim *claim);

static inline struct rnbd_srv_claim *rnbd_srv_claim_get(struct rnbd_srv_claim *claim)
{
	kref_get(&claim->refs);
	return claim;
}

static inline bool rnbd_srv_claim_is_valid(const struct rnbd_srv_claim *claim)
{
	return claim->record.state == RNBD_CLAIM_VALID;
}

/* Can the claim never give its client the disk again? */
static inline bool rnbd_srv_claim_has_ended(const struct rnbd_srv_claim *claim)
{
	return !rnbd_srv_claim_is_valid(claim) && claim->record.state != RNBD_CLAIM_SUSPENDED;
}

#endif /* RNBD_SERVER_CLAIM_H */

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of claims, and the work item that keeps the claims file in step with it.
 * sharing.c and release.c decide what becomes of a claim.
 *
 * A claim changes in memory at once. Whoever must not go on before the change is on
 * stable storage waits for that. The work item stores a valid claim only when all
 * that have lost their validity are stored, so no crash can leave a disk's new
 * claim without the end of the old one (guarantee 9).
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/idr.h>
#include <linux/list_sort.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/workqueue.h>

#include "claim.h"
#include "device.h"

#define RNBD_CLAIMS_MAX		(RNBD_CLAIM_SLOTS / 2)
#define RNBD_CLAIMS_PER_SYNC	32
/* How long the filesystem has to answer. A client waits 30 s for its OPEN. */
#define RNBD_CLAIMS_STORE_WAIT	(20 * HZ)
/* How long a client that was cut off through no fault of its own has to return. */
#define RNBD_CLAIM_RETURN_WAIT	(30 * HZ)

/**
 * struct rnbd_claim_batch - claims that share one sync of the file
 * @count: how many
 * @claims: a reference to each
 * @changes: the count of each one's changes when it was copied
 * @entries: the copies
 */
struct rnbd_claim_batch {
	unsigned int count;
	struct rnbd_srv_claim *claims[RNBD_CLAIMS_PER_SYNC];
	u32 changes[RNBD_CLAIMS_PER_SYNC];
	struct rnbd_claim_entry entries[RNBD_CLAIMS_PER_SYNC];
};

/* All of these change under rnbd_srv_mutex. */
LIST_HEAD(rnbd_srv_claims);
static unsigned int rnbd_nr_claims;
static bool rnbd_claims_loaded;
static LIST_HEAD(rnbd_unstored_valid);
static LIST_HEAD(rnbd_unstored_invalid);
static unsigned int rnbd_store_failures;

static DEFINE_IDA(rnbd_claim_slots);
static DECLARE_WAIT_QUEUE_HEAD(rnbd_store_wait);
static struct work_struct rnbd_store_work;
/* Only the work item uses this. */
static struct rnbd_claim_batch *rnbd_store_batch;

static void rnbd_srv_claim_free(struct kref *refs)
{
	struct rnbd_srv_claim *claim = container_of(refs, struct rnbd_srv_claim, refs);

	ida_free(&rnbd_claim_slots, claim->slot);
	kfree(claim);
}

void rnbd_srv_claim_put(struct rnbd_srv_claim *claim)
{
	kref_put(&claim->refs, rnbd_srv_claim_free);
}

/* Adds an empty claim with a free slot from @first to @last. */
static struct rnbd_srv_claim *rnbd_srv_claim_add(u32 first, u32 last)
{
	struct rnbd_srv_claim *claim = kzalloc_obj(*claim);
	int slot;

	lockdep_assert_held(&rnbd_srv_mutex);
	if (!claim)
		return ERR_PTR(-ENOMEM);
	slot = ida_alloc_range(&rnbd_claim_slots, first, last, GFP_KERNEL);
	if (slot < 0) {
		kfree(claim);
		return ERR_PTR(slot == -ENOSPC ? -ENOLCK : slot);
	}
	claim->slot = slot;
	claim->awaited_until = get_jiffies_64();
	kref_init(&claim->refs);
	INIT_LIST_HEAD(&claim->unstored_node);
	list_add_tail(&claim->node, &rnbd_srv_claims);
	rnbd_nr_claims++;
	return claim;
}

static void rnbd_srv_claim_remove(struct rnbd_srv_claim *claim)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	list_del(&claim->node);
	rnbd_nr_claims--;
	rnbd_srv_claim_put(claim);
}

/* Before it unlocks, the caller must give the claim a state, or forget it. */
struct rnbd_srv_claim *rnbd_srv_claim_create(void)
{
	if (!rnbd_claims_loaded || rnbd_nr_claims >= RNBD_CLAIMS_MAX)
		return ERR_PTR(-ENOLCK);
	return rnbd_srv_claim_add(0, RNBD_CLAIM_SLOTS - 1);
}

struct rnbd_srv_claim *rnbd_srv_claim_find(const u8 token[RNBD_ID_SIZE])
{
	struct rnbd_srv_claim *claim;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(claim, &rnbd_srv_claims, node)
		if (!memcmp(claim->record.token, token, RNBD_ID_SIZE))
			return claim;
	return NULL;
}

/* The list of unstored claims has a reference to each. */
static void rnbd_srv_claim_mark_unstored(struct rnbd_srv_claim *claim)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (list_empty(&claim->unstored_node))
		rnbd_srv_claim_get(claim);
	list_move_tail(&claim->unstored_node, rnbd_srv_claim_is_valid(claim) ?
		       &rnbd_unstored_valid : &rnbd_unstored_invalid);
}

/* The claim's record has changed, and the work item will store it. */
void rnbd_srv_claim_changed(struct rnbd_srv_claim *claim)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (!rnbd_srv_has_state_dir())
		return;
	claim->changes++;
	rnbd_srv_claim_mark_unstored(claim);
	queue_work(system_dfl_wq, &rnbd_store_work);
}

void rnbd_srv_claim_set_state(struct rnbd_srv_claim *claim, enum rnbd_claim_state state)
{
	claim->record.state = state;
	claim->record.time = ktime_get_real_seconds();
	rnbd_srv_claim_changed(claim);
}

static void rnbd_srv_claim_show_flags(struct rnbd_srv_claim *claim)
{
	WRITE_ONCE(claim->client_flushes, !!(claim->record.flags & RNBD_CLAIM_FLUSHES));
	if (claim->record.flags & RNBD_CLAIM_PROVISIONAL)
		WRITE_ONCE(claim->unconfirmed, true);
}

void rnbd_srv_claim_set_flag(struct rnbd_srv_claim *claim, u32 flag, bool on)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (!!(claim->record.flags & flag) == on)
		return;
	claim->record.flags ^= flag;
	rnbd_srv_claim_show_flags(claim);
	rnbd_srv_claim_changed(claim);
}

/* Takes a claim out of the table, and has its slot erased. */
void rnbd_srv_claim_forget(struct rnbd_srv_claim *claim)
{
	if (claim->record.state != RNBD_CLAIM_NONE)
		rnbd_srv_claim_set_state(claim, RNBD_CLAIM_NONE);
	rnbd_srv_claim_remove(claim);
}

/*
 * A full table forgets its oldest ended claim or, failing that, the oldest that has
 * no mapping. A client that presents a stored claim which is gone is refused.
 */
void rnbd_srv_claims_make_room(void)
{
	struct rnbd_srv_claim *claim, *victim = NULL;

	lockdep_assert_held(&rnbd_srv_mutex);
	if (rnbd_nr_claims < RNBD_CLAIMS_MAX)
		return;
	list_for_each_entry(claim, &rnbd_srv_claims, node) {
		if (rnbd_srv_claim_has_ended(claim)) {
			victim = claim;
			break;
		}
		if (!victim && !claim->holder)
			victim = claim;
	}
	if (victim)
		rnbd_srv_claim_forget(victim);
}

/* For a while, only a take-over gets the disk from this claim, though it has no mapping. */
void rnbd_srv_claim_expect_client(struct rnbd_srv_claim *claim)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	claim->awaited_until = get_jiffies_64() + RNBD_CLAIM_RETURN_WAIT;
}

bool rnbd_srv_claim_is_awaited(const struct rnbd_srv_claim *claim)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	return time_before64(get_jiffies_64(), claim->awaited_until);
}

/* Loading */

/* The claims that have been read so far. They join the table when all have been. */
static LIST_HEAD(rnbd_loading_claims);

static int rnbd_srv_claim_take_entry(const struct rnbd_claim_entry *entry)
{
	struct rnbd_srv_claim *claim;

	mutex_lock(&rnbd_srv_mutex);
	claim = rnbd_srv_claim_add(entry->slot, entry->slot);
	if (!IS_ERR(claim)) {
		claim->record = entry->record;
		rnbd_srv_claim_show_flags(claim);
		if (claim->record.flags & RNBD_CLAIM_FLUSH_FAILED)
			atomic_set(&claim->flush_error, RNBD_FLUSH_ERROR_OWED);
		rnbd_srv_claim_expect_client(claim);
		list_move_tail(&claim->node, &rnbd_loading_claims);
	}
	mutex_unlock(&rnbd_srv_mutex);
	return PTR_ERR_OR_ZERO(claim);
}

static int rnbd_srv_claim_is_younger(void *unused, const struct list_head *a,
				     const struct list_head *b)
{
	return list_entry(a, struct rnbd_srv_claim, node)->record.time >
	       list_entry(b, struct rnbd_srv_claim, node)->record.time;
}

static void rnbd_srv_claims_remove_all(struct list_head *claims)
{
	struct rnbd_srv_claim *claim, *next;

	list_for_each_entry_safe(claim, next, claims, node)
		rnbd_srv_claim_remove(claim);
}

static int rnbd_srv_claims_load(void)
{
	int err = rnbd_srv_read_claims(rnbd_srv_claim_take_entry);

	mutex_lock(&rnbd_srv_mutex);
	if (err)
		rnbd_srv_claims_remove_all(&rnbd_loading_claims);
	list_sort(NULL, &rnbd_loading_claims, rnbd_srv_claim_is_younger);
	list_splice_init(&rnbd_loading_claims, &rnbd_srv_claims);
	WRITE_ONCE(rnbd_claims_loaded, !err);
	mutex_unlock(&rnbd_srv_mutex);
	return err;
}

/* Storing */

/* Returns false if there is nothing to store. */
static bool rnbd_srv_batch_fill(struct rnbd_claim_batch *batch)
{
	struct rnbd_srv_claim *claim, *next;
	struct list_head *unstored;

	mutex_lock(&rnbd_srv_mutex);
	unstored = &rnbd_unstored_invalid;
	if (list_empty(unstored))
		unstored = &rnbd_unstored_valid;
	batch->count = 0;
	list_for_each_entry_safe(claim, next, unstored, unstored_node) {
		list_del_init(&claim->unstored_node);
		batch->claims[batch->count] = claim;
		batch->changes[batch->count] = claim->changes;
		batch->entries[batch->count].slot = claim->slot;
		batch->entries[batch->count].record = claim->record;
		if (++batch->count == RNBD_CLAIMS_PER_SYNC)
			break;
	}
	mutex_unlock(&rnbd_srv_mutex);
	return batch->count;
}

static int rnbd_srv_batch_store(struct rnbd_claim_batch *batch)
{
	int err = rnbd_srv_write_claims(batch->entries, batch->count);
	unsigned int i;

	mutex_lock(&rnbd_srv_mutex);
	for (i = 0; i < batch->count; i++) {
		if (err)
			rnbd_srv_claim_mark_unstored(batch->claims[i]);
		else
			WRITE_ONCE(batch->claims[i]->stored_changes, batch->changes[i]);
		rnbd_srv_claim_put(batch->claims[i]);
	}
	mutex_unlock(&rnbd_srv_mutex);
	wake_up_all(&rnbd_store_wait);
	return err;
}

/*
 * Requests must not wait for a filesystem without a limit, so the files are used
 * here. After a failure, the next waiter has this tried again.
 */
static void rnbd_srv_store_claims(struct work_struct *work)
{
	int err = 0;

	if (!READ_ONCE(rnbd_claims_loaded))
		err = rnbd_srv_claims_load();
	while (!err && rnbd_srv_batch_fill(rnbd_store_batch))
		err = rnbd_srv_batch_store(rnbd_store_batch);
	if (err)
		WRITE_ONCE(rnbd_store_failures, rnbd_store_failures + 1);
	wake_up_all(&rnbd_store_wait);
}

/* Is the table loaded and, if there is a @claim, are that many of its @changes stored? */
static bool rnbd_srv_store_has(const struct rnbd_srv_claim *claim, u32 changes)
{
	if (!claim)
		return READ_ONCE(rnbd_claims_loaded);
	return (s32)(READ_ONCE(claim->stored_changes) - changes) >= 0;
}

static int rnbd_srv_store_await(const struct rnbd_srv_claim *claim, u32 changes)
{
	unsigned int failures = READ_ONCE(rnbd_store_failures);

	lockdep_assert_not_held(&rnbd_srv_mutex);
	if (rnbd_srv_store_has(claim, changes))
		return 0;
	queue_work(system_dfl_wq, &rnbd_store_work);
	wait_event_killable_timeout(rnbd_store_wait, rnbd_srv_store_has(claim, changes) ||
				    READ_ONCE(rnbd_store_failures) != failures,
				    RNBD_CLAIMS_STORE_WAIT);
	return rnbd_srv_store_has(claim, changes) ? 0 : -ENOLCK;
}

/* Returns 0 or -ENOLCK. A state directory that could not be read is tried again. */
int rnbd_srv_claims_await_loaded(void)
{
	return rnbd_srv_store_await(NULL, 0);
}

/*
 * Waits until the claim is stored as it is now, and returns 0 or -ENOLCK. This drops
 * rnbd_srv_mutex meanwhile, so the caller needs a reference to use the claim again.
 */
int rnbd_srv_claim_await_stored(struct rnbd_srv_claim *claim)
{
	u32 changes = claim->changes;
	int err;

	lockdep_assert_held(&rnbd_srv_mutex);
	rnbd_srv_claim_get(claim);
	mutex_unlock(&rnbd_srv_mutex);
	err = rnbd_srv_store_await(claim, changes);
	mutex_lock(&rnbd_srv_mutex);
	rnbd_srv_claim_put(claim);
	return err;
}

/* A state directory that cannot be used does not fail this, since readers need none. */
int __init rnbd_srv_claims_init(u64 *server_id)
{
	INIT_WORK(&rnbd_store_work, rnbd_srv_store_claims);
	*server_id = 0;
	if (!rnbd_srv_has_state_dir()) {
		pr_notice("no state_dir: who may write to a disk is forgotten when this module is unloaded\n");
		rnbd_claims_loaded = true;
		return 0;
	}
	rnbd_store_batch = kvzalloc_obj(*rnbd_store_batch);
	if (!rnbd_store_batch)
		return -ENOMEM;
	*server_id = rnbd_srv_load_server_id();
	rnbd_srv_claims_load();
	return 0;
}

static void rnbd_srv_drop_unstored(struct list_head *unstored)
{
	struct rnbd_srv_claim *claim, *next;

	list_for_each_entry_safe(claim, next, unstored, unstored_node) {
		list_del_init(&claim->unstored_node);
		rnbd_srv_claim_put(claim);
	}
}

/* After a crash the clients know by themselves that a cache was lost, but not after a reload. */
static void rnbd_srv_keep_flush_errors(void)
{
	struct rnbd_srv_claim *claim;

	mutex_lock(&rnbd_srv_mutex);
	list_for_each_entry(claim, &rnbd_srv_claims, node)
		rnbd_srv_claim_set_flag(claim, RNBD_CLAIM_FLUSH_FAILED,
					atomic_read(&claim->flush_error) != RNBD_FLUSH_ERROR_NONE);
	mutex_unlock(&rnbd_srv_mutex);
}

/* No mapping is left. What could not be stored so far gets a last try. */
void rnbd_srv_claims_exit(void)
{
	rnbd_srv_keep_flush_errors();
	if (rnbd_srv_has_state_dir())
		queue_work(system_dfl_wq, &rnbd_store_work);
	flush_work(&rnbd_store_work);
	mutex_lock(&rnbd_srv_mutex);
	rnbd_srv_drop_unstored(&rnbd_unstored_valid);
	rnbd_srv_drop_unstored(&rnbd_unstored_invalid);
	rnbd_srv_claims_remove_all(&rnbd_srv_claims);
	mutex_unlock(&rnbd_srv_mutex);
	ida_destroy(&rnbd_claim_slots);
	kvfree(rnbd_store_batch);
}

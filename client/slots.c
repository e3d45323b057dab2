// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The free slots of a session. A slot is a request's place in the session: the
 * client and the server both keep the request under the slot's number.
 *
 * If the consumer has flows, every fourth slot is spare, and the others are common.
 * Common slots go to whoever comes first, with no lock and no counting. One that is
 * given back stays in its connection's cache, so that all memory which goes by its
 * number stays with one CPU. A connection whose cache is empty takes from the pool,
 * and then from the other caches.
 *
 * When no common slot is left, they are scarce: those that come back go to the pool,
 * and each wakes the oldest waiter. A flow that finds none gets a part of the spare
 * ones, which leaves one for each other flow. So flows that never complete their
 * requests cannot stop the others.
 *
 * A slot is withheld, which means that it stays taken although nobody has it, if its
 * last request completed in doubt and the server may still be running that request
 * (guarantee 4). A server with the cut says when each such request is over. With any
 * other, all of them wait until the session lifts the quarantine.
 */
#include <kunit/visibility.h>
#include <linux/bitmap.h>
#include <linux/export.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "slots.h"

#define RTRS_SPARE_EVERY	4
/* Common slots cease to be scarce when nobody waits, and one slot in this many is in the pool. */
#define RTRS_PLENTY_EVERY	16

/* A task that waits. It is handed its slot, so that busier takers cannot starve it. */
struct rtrs_slot_sleeper {
	struct list_head entry;
	struct task_struct *task;
	int slot;
};

static bool rtrs_slots_is_spare(const struct rtrs_slots *slots, u32 slot)
{
	return slots->keeps_spare && slot % RTRS_SPARE_EVERY == RTRS_SPARE_EVERY - 1;
}

static struct rtrs_clt_flow **rtrs_slots_holder(struct rtrs_slots *slots, u32 slot)
{
	return &slots->holders[slot / RTRS_SPARE_EVERY];
}

static unsigned long *rtrs_slots_cache(struct rtrs_slots *slots, u32 cid)
{
	return slots->caches + cid * slots->stride;
}

void rtrs_slots_exit(struct rtrs_slots *slots)
{
	kfree(slots->holders);
	bitmap_free(slots->spare);
	bitmap_free(slots->abandoned);
	bitmap_free(slots->withheld);
	kvfree(slots->caches);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_exit);

/* @slots is zeroed. */
int rtrs_slots_init(struct rtrs_slots *slots, u32 depth, u32 nr_cons, bool keeps_spare)
{
	u32 slot;

	slots->stride = L1_CACHE_ALIGN(BITS_TO_BYTES(depth)) / sizeof(long);
	slots->caches = kvzalloc_objs(*slots->caches, (nr_cons + 1) * slots->stride);
	slots->withheld = bitmap_zalloc(depth, GFP_KERNEL);
	slots->abandoned = bitmap_zalloc(depth, GFP_KERNEL);
	slots->spare = bitmap_zalloc(depth, GFP_KERNEL);
	slots->holders = kzalloc_objs(*slots->holders, DIV_ROUND_UP(depth, RTRS_SPARE_EVERY));
	if (!slots->caches || !slots->withheld || !slots->abandoned || !slots->spare ||
	    !slots->holders) {
		rtrs_slots_exit(slots);
		return -ENOMEM;
	}
	slots->pool = rtrs_slots_cache(slots, nr_cons);
	slots->nr_caches = nr_cons;
	slots->depth = depth;
	slots->usable = depth;
	slots->keeps_spare = keeps_spare;
	spin_lock_init(&slots->lock);
	INIT_LIST_HEAD(&slots->sleepers);
	INIT_LIST_HEAD(&slots->waiters);
	init_waitqueue_head(&slots->all_back);
	slots->main_flow.slots = slots;
	slots->nr_flows = 1;
	for (slot = 0; slot < depth; slot++)
		__set_bit(slot, rtrs_slots_is_spare(slots, slot) ? slots->spare : slots->pool);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_init);

/* Flows */

struct rtrs_clt_flow *rtrs_slots_open_flow(struct rtrs_slots *slots)
{
	struct rtrs_clt_flow *flow = kzalloc_obj(*flow);

	if (!flow)
		return NULL;
	flow->slots = slots;
	spin_lock_irq(&slots->lock);
	slots->nr_flows++;
	spin_unlock_irq(&slots->lock);
	return flow;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_open_flow);

static void rtrs_flow_free_if_unused(struct rtrs_clt_flow *flow)
{
	lockdep_assert_held(&flow->slots->lock);
	if (flow->closed && !flow->nr_spare && !flow->nr_abandoned)
		kfree(flow);
}

void rtrs_slots_close_flow(struct rtrs_clt_flow *flow)
{
	struct rtrs_slots *slots = flow->slots;

	spin_lock_irq(&slots->lock);
	slots->nr_flows--;
	flow->closed = true;
	rtrs_flow_free_if_unused(flow);
	spin_unlock_irq(&slots->lock);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_close_flow);

/* Taking slots */

/* Takes a slot from the pool or from a cache. */
static __always_inline int rtrs_slots_take_from(struct rtrs_slots *slots, unsigned long *map)
{
	u32 usable = READ_ONCE(slots->usable), slot;

	while ((slot = find_first_bit(map, usable)) < usable)
		if (test_and_clear_bit(slot, map))
			return slot;
	return -1;
}

static int rtrs_slots_steal(struct rtrs_slots *slots, u16 cid)
{
	int slot = -1;
	u32 i;

	for (i = cid + 1; i < cid + slots->nr_caches && slot < 0; i++)
		slot = rtrs_slots_take_from(slots, rtrs_slots_cache(slots, i % slots->nr_caches));
	return slot;
}

static void rtrs_slots_empty_cache(struct rtrs_slots *slots, u32 cid)
{
	unsigned long *cache = rtrs_slots_cache(slots, cid), slot;

	for_each_set_bit(slot, cache, slots->depth)
		if (test_and_clear_bit(slot, cache))
			set_bit(slot, slots->pool);
}

static void rtrs_slots_make_scarce(struct rtrs_slots *slots)
{
	u32 cid;

	lockdep_assert_held(&slots->lock);
	if (slots->scarce)
		return;
	/* This pairs with rtrs_slots_put(): either that sees the flag, or this sees its slot. */
	smp_store_mb(slots->scarce, true);
	for (cid = 0; cid < slots->nr_caches; cid++)
		rtrs_slots_empty_cache(slots, cid);
}

/*
 * A flow can always have one spare slot. It can have more while it holds less than
 * half of those that are neither taken nor reserved. Flows may be opened after others
 * have hung, so half of the spare slots are reserved in any case.
 */
static bool rtrs_flow_may_have_spare(const struct rtrs_clt_flow *flow, u32 nr_free)
{
	const struct rtrs_slots *slots = flow->slots;
	u32 nr_reserved = max(slots->nr_flows, slots->usable / RTRS_SPARE_EVERY / 2);

	lockdep_assert_held(&slots->lock);
	return nr_free > (flow->nr_spare ? nr_reserved + 2 * flow->nr_spare : 0);
}

static int rtrs_slots_take_scarce(struct rtrs_slots *slots, struct rtrs_clt_flow *flow)
{
	int slot = rtrs_slots_take_from(slots, slots->pool);

	lockdep_assert_held(&slots->lock);
	if (slot >= 0)
		return slot;
	if (!rtrs_flow_may_have_spare(flow, bitmap_weight(slots->spare, slots->usable)))
		return -1;
	slot = find_first_bit(slots->spare, slots->usable);
	__clear_bit(slot, slots->spare);
	*rtrs_slots_holder(slots, slot) = flow;
	flow->nr_spare++;
	return slot;
}

static noinline int rtrs_slots_get_slow(struct rtrs_slots *slots, struct rtrs_clt_flow *flow,
					u16 cid)
{
	int slot = rtrs_slots_take_from(slots, slots->pool);
	unsigned long flags;

	if (slot < 0 && !READ_ONCE(slots->scarce))
		slot = rtrs_slots_steal(slots, cid);
	if (slot >= 0)
		return slot;

	spin_lock_irqsave(&slots->lock, flags);
	rtrs_slots_make_scarce(slots);
	slot = rtrs_slots_take_scarce(slots, flow);
	spin_unlock_irqrestore(&slots->lock, flags);
	return slot;
}

/* Returns a slot for connection @cid, or -1 if none is free that @flow may have. */
int rtrs_slots_get(struct rtrs_slots *slots, struct rtrs_clt_flow *flow, u16 cid)
{
	int slot = rtrs_slots_take_from(slots, rtrs_slots_cache(slots, cid));

	return likely(slot >= 0) ? slot : rtrs_slots_get_slow(slots, flow, cid);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_get);

/* Waiting for slots */

static void rtrs_slots_serve_sleepers(struct rtrs_slots *slots)
{
	struct rtrs_slot_sleeper *sleeper, *next;

	lockdep_assert_held(&slots->lock);
	list_for_each_entry_safe(sleeper, next, &slots->sleepers, entry) {
		sleeper->slot = rtrs_slots_take_scarce(slots, &slots->main_flow);
		if (sleeper->slot < 0)
			return;
		list_del_init(&sleeper->entry);
		wake_up_process(sleeper->task);
	}
}

/* The consumer may free a waiter that it finds unlisted, so the callback comes first. */
static void rtrs_slots_wake(struct rtrs_permit_waiter *waiter)
{
	lockdep_assert_held(&waiter->flow->slots->lock);
	waiter->wake(waiter);
	list_del_init_careful(&waiter->entry);
}

/* Wakes the oldest waiter for which a slot is free. Returns false if there is none. */
static bool rtrs_slots_wake_next(struct rtrs_slots *slots)
{
	u32 nr_spare = bitmap_weight(slots->spare, slots->usable);
	bool any_common = !bitmap_empty(slots->pool, slots->usable);
	struct rtrs_permit_waiter *waiter;

	lockdep_assert_held(&slots->lock);
	list_for_each_entry(waiter, &slots->waiters, entry) {
		if (any_common || rtrs_flow_may_have_spare(waiter->flow, nr_spare)) {
			rtrs_slots_wake(waiter);
			return true;
		}
	}
	return false;
}

/* A slot may have become free. */
static void rtrs_slots_serve(struct rtrs_slots *slots)
{
	lockdep_assert_held(&slots->lock);
	rtrs_slots_serve_sleepers(slots);
	if (slots->closing)
		wake_up(&slots->all_back);
	else if (!list_empty(&slots->waiters))
		rtrs_slots_wake_next(slots);
	else if (slots->scarce && list_empty(&slots->sleepers) &&
		 bitmap_weight(slots->pool, slots->usable) > slots->usable / RTRS_PLENTY_EVERY)
		WRITE_ONCE(slots->scarce, false);
}

/* Sleeps in @state until the main flow has a slot. Returns -1 after a signal or @timeout. */
int rtrs_slots_get_wait(struct rtrs_slots *slots, u16 cid, unsigned int state, long timeout)
{
	struct rtrs_slot_sleeper sleeper = { .task = current };

	might_sleep();
	sleeper.slot = rtrs_slots_get(slots, &slots->main_flow, cid);
	if (sleeper.slot >= 0)
		return sleeper.slot;

	spin_lock_irq(&slots->lock);
	rtrs_slots_make_scarce(slots);
	list_add_tail(&sleeper.entry, &slots->sleepers);
	rtrs_slots_serve_sleepers(slots);
	while (sleeper.slot < 0 && timeout && !signal_pending_state(state, current)) {
		__set_current_state(state);
		spin_unlock_irq(&slots->lock);
		timeout = schedule_timeout(timeout);
		spin_lock_irq(&slots->lock);
	}
	list_del(&sleeper.entry);
	spin_unlock_irq(&slots->lock);
	return sleeper.slot;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_get_wait);

/* A waiter that was woken may not have come for its slot, so this passes such a slot on too. */
void rtrs_slots_await(struct rtrs_permit_waiter *waiter)
{
	struct rtrs_slots *slots = waiter->flow->slots;
	unsigned long flags;

	spin_lock_irqsave(&slots->lock, flags);
	rtrs_slots_make_scarce(slots);
	if (list_empty(&waiter->entry))
		list_add_tail(&waiter->entry, &slots->waiters);
	rtrs_slots_serve(slots);
	spin_unlock_irqrestore(&slots->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_await);

void rtrs_slots_wake_flow(struct rtrs_clt_flow *flow)
{
	struct rtrs_permit_waiter *waiter, *next;
	struct rtrs_slots *slots = flow->slots;
	unsigned long flags;

	spin_lock_irqsave(&slots->lock, flags);
	list_for_each_entry_safe(waiter, next, &slots->waiters, entry)
		if (waiter->flow == flow)
			rtrs_slots_wake(waiter);
	spin_unlock_irqrestore(&slots->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_wake_flow);

/* Giving slots back */

static void rtrs_slots_free(struct rtrs_slots *slots, u32 slot)
{
	struct rtrs_clt_flow *flow = NULL;

	lockdep_assert_held(&slots->lock);
	if (rtrs_slots_is_spare(slots, slot)) {
		swap(flow, *rtrs_slots_holder(slots, slot));
		flow->nr_spare--;
		rtrs_flow_free_if_unused(flow);
		__set_bit(slot, slots->spare);
	} else {
		set_bit(slot, slots->pool);
	}
	rtrs_slots_serve(slots);
}

/* Frees the taken @slot, or withholds it if there is a reason to. */
static void rtrs_slots_release(struct rtrs_slots *slots, u32 slot, bool in_doubt)
{
	bool withhold = test_bit(slot, slots->abandoned) || (in_doubt && slots->quarantine);

	lockdep_assert_held(&slots->lock);
	__assign_bit(slot, slots->withheld, withhold);
	if (withhold)
		return;
	/* The slot's next holder may take it without the lock. */
	smp_mb__before_atomic();
	rtrs_slots_free(slots, slot);
}

static noinline void rtrs_slots_put_slow(struct rtrs_slots *slots, u32 slot, bool in_doubt)
{
	unsigned long flags;

	spin_lock_irqsave(&slots->lock, flags);
	rtrs_slots_release(slots, slot, in_doubt);
	spin_unlock_irqrestore(&slots->lock, flags);
}

/* @in_doubt says that the slot's last request completed while a copy of it could run. */
void rtrs_slots_put(struct rtrs_slots *slots, u32 slot, u16 cid, bool in_doubt)
{
	unsigned long *cache = rtrs_slots_cache(slots, cid);

	if (likely(!in_doubt && !rtrs_slots_is_spare(slots, slot))) {
		/* The full barrier in this pairs with the one in rtrs_slots_make_scarce(). */
		WARN_ON_ONCE(test_and_set_bit(slot, cache));
		if (likely(!READ_ONCE(slots->scarce)) || !test_and_clear_bit(slot, cache))
			return;
	}
	rtrs_slots_put_slow(slots, slot, in_doubt);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_put);

/* Requests in doubt */

/* The request in @slot is about to complete in doubt, and rtrs_slots_settle() will follow. */
void rtrs_slots_abandon(struct rtrs_clt_flow *flow, u32 slot)
{
	struct rtrs_slots *slots = flow->slots;
	unsigned long flags;

	spin_lock_irqsave(&slots->lock, flags);
	__set_bit(slot, slots->abandoned);
	WRITE_ONCE(slots->nr_abandoned, slots->nr_abandoned + 1);
	WRITE_ONCE(flow->nr_abandoned, flow->nr_abandoned + 1);
	spin_unlock_irqrestore(&slots->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_abandon);

/* The server is done with the abandoned request in @slot, which may not have been put yet. */
void rtrs_slots_settle(struct rtrs_clt_flow *flow, u32 slot)
{
	struct rtrs_slots *slots = flow->slots;
	unsigned long flags;

	spin_lock_irqsave(&slots->lock, flags);
	__clear_bit(slot, slots->abandoned);
	WRITE_ONCE(slots->nr_abandoned, slots->nr_abandoned - 1);
	WRITE_ONCE(flow->nr_abandoned, flow->nr_abandoned - 1);
	rtrs_flow_free_if_unused(flow);
	if (test_bit(slot, slots->withheld))
		rtrs_slots_release(slots, slot, false);
	spin_unlock_irqrestore(&slots->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_settle);

/* Returns whether the last request in @slot, which completed in doubt, may still run. */
bool rtrs_slots_may_be_running(struct rtrs_slots *slots, u32 slot)
{
	unsigned long flags;
	bool running;

	spin_lock_irqsave(&slots->lock, flags);
	running = slots->quarantine || test_bit(slot, slots->abandoned);
	spin_unlock_irqrestore(&slots->lock, flags);
	return running;
}

static void rtrs_slots_set_limit(struct rtrs_slots *slots, u32 usable, bool quarantine)
{
	bool raised = usable > slots->usable;
	unsigned long slot;

	lockdep_assert_held(&slots->lock);
	WRITE_ONCE(slots->usable, usable);
	slots->quarantine = quarantine;
	/* Nothing records why a slot was withheld, so none is freed during a quarantine. */
	for_each_set_bit(slot, slots->withheld, slots->depth)
		rtrs_slots_release(slots, slot, true);
	if (!raised)
		return;
	rtrs_slots_serve_sleepers(slots);
	while (rtrs_slots_wake_next(slots))
		;
}

/* Sets which slots may be taken, and which are withheld, from here on. */
void rtrs_slots_limit(struct rtrs_slots *slots, u32 usable, bool quarantine)
{
	spin_lock_irq(&slots->lock);
	if (!slots->closing)
		rtrs_slots_set_limit(slots, usable, quarantine);
	spin_unlock_irq(&slots->lock);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_limit);

static bool rtrs_slots_all_free(struct rtrs_slots *slots)
{
	u32 depth = slots->depth;

	lockdep_assert_held(&slots->lock);
	return bitmap_weight(slots->pool, depth) + bitmap_weight(slots->spare, depth) == depth;
}

/* Sleeps until all slots have been put. The abandoned ones have been settled. */
void rtrs_slots_wait_for_all(struct rtrs_slots *slots)
{
	spin_lock_irq(&slots->lock);
	slots->closing = true;
	rtrs_slots_make_scarce(slots);
	rtrs_slots_set_limit(slots, slots->depth, false);
	wait_event_lock_irq(slots->all_back, rtrs_slots_all_free(slots), slots->lock);
	spin_unlock_irq(&slots->lock);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_wait_for_all);

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The free slots of a session. A slot is a request's place in the session: the
 * client and the server both keep the request under the slot's number.
 *
 * If the consumer has flows, every fourth slot is spare, and the others are common.
 * Common slots go to whoever comes first, with no lock and no counting. A flow that
 * finds none gets a part of the spare ones, which leaves one for each other flow. So
 * flows that never complete their requests cannot stop the others.
 *
 * A slot is withheld, which means that it stays taken although nobody has it,
 * for one of two reasons. The server's queue may be too short for it. Or its
 * last request completed in doubt, and the server may still be running that
 * request (guarantee 4). A server with the cut says when each such request is over.
 * With any other, all of them wait until the session lifts the quarantine.
 */
#include <kunit/visibility.h>
#include <linux/bitmap.h>
#include <linux/export.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "slots.h"

#define RTRS_SPARE_EVERY	4

static bool rtrs_slots_is_spare(const struct rtrs_slots *slots, u32 slot)
{
	return slots->keeps_spare && slot % RTRS_SPARE_EVERY == RTRS_SPARE_EVERY - 1;
}

static struct rtrs_clt_flow **rtrs_slots_holder(struct rtrs_slots *slots, u32 slot)
{
	return &slots->holders[slot / RTRS_SPARE_EVERY];
}

static void rtrs_slots_free_maps(struct rtrs_slots *slots)
{
	kfree(slots->holders);
	bitmap_free(slots->spare);
	bitmap_free(slots->abandoned);
	bitmap_free(slots->withheld);
}

/* @slots is zeroed. */
int rtrs_slots_init(struct rtrs_slots *slots, u32 depth, bool keeps_spare)
{
	u32 slot;

	slots->withheld = bitmap_zalloc(depth, GFP_KERNEL);
	slots->abandoned = bitmap_zalloc(depth, GFP_KERNEL);
	slots->spare = bitmap_zalloc(depth, GFP_KERNEL);
	slots->holders = kzalloc_objs(*slots->holders, DIV_ROUND_UP(depth, RTRS_SPARE_EVERY));
	if (!slots->withheld || !slots->abandoned || !slots->spare || !slots->holders ||
	    sbitmap_queue_init_node(&slots->taken, depth, -1, false, GFP_KERNEL, NUMA_NO_NODE)) {
		rtrs_slots_free_maps(slots);
		return -ENOMEM;
	}
	/*
	 * By default waiters are woken when a batch of bits has come back. All slots
	 * but one may be withheld or kept by the consumer, so each has to wake one.
	 */
	sbitmap_queue_min_shallow_depth(&slots->taken, 1);
	slots->usable = depth;
	slots->keeps_spare = keeps_spare;
	spin_lock_init(&slots->lock);
	slots->main_flow.slots = slots;
	slots->nr_flows = 1;
	for (slot = 0; slot < depth; slot++) {
		if (rtrs_slots_is_spare(slots, slot)) {
			sbitmap_set_bit(&slots->taken.sb, slot);
			__set_bit(slot, slots->spare);
		}
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_init);

void rtrs_slots_exit(struct rtrs_slots *slots)
{
	sbitmap_queue_free(&slots->taken);
	rtrs_slots_free_maps(slots);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_exit);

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

/* Giving slots back */

static void rtrs_slots_free_common(struct rtrs_slots *slots, u32 slot)
{
	sbitmap_queue_clear(&slots->taken, slot, raw_smp_processor_id());
}

static void rtrs_slots_free(struct rtrs_slots *slots, u32 slot)
{
	struct rtrs_clt_flow *flow = NULL;

	lockdep_assert_held(&slots->lock);
	if (rtrs_slots_is_spare(slots, slot))
		swap(flow, *rtrs_slots_holder(slots, slot));
	if (flow) {
		flow->nr_spare--;
		rtrs_flow_free_if_unused(flow);
	}
	if (flow && !slots->closing) {
		__set_bit(slot, slots->spare);
		sbitmap_queue_wake_up(&slots->taken, 1);
	} else {
		rtrs_slots_free_common(slots, slot);
	}
}

/* Frees the taken @slot, or withholds it if there is a reason to. */
static void rtrs_slots_release(struct rtrs_slots *slots, u32 slot, bool in_doubt)
{
	bool withhold = test_bit(slot, slots->abandoned) || (in_doubt && slots->quarantine) ||
			(slot >= slots->usable && !rtrs_slots_is_spare(slots, slot));

	lockdep_assert_held(&slots->lock);
	__assign_bit(slot, slots->withheld, withhold);
	if (!withhold)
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
void rtrs_slots_put(struct rtrs_slots *slots, u32 slot, bool in_doubt)
{
	if (unlikely(in_doubt || rtrs_slots_is_spare(slots, slot)))
		rtrs_slots_put_slow(slots, slot, in_doubt);
	else
		rtrs_slots_free_common(slots, slot);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_put);

/* Taking slots */

/* Flows may be opened after others have hung, so half of the spare slots are kept in any case. */
static u32 rtrs_slots_nr_reserved(const struct rtrs_slots *slots)
{
	lockdep_assert_held(&slots->lock);
	return max(slots->nr_flows, slots->usable / RTRS_SPARE_EVERY / 2);
}

/*
 * A flow can always have one spare slot. It can have more while it holds less than
 * half of those that are neither taken nor reserved.
 */
static noinline int rtrs_slots_get_spare(struct rtrs_slots *slots, struct rtrs_clt_flow *flow)
{
	unsigned long flags;
	int slot = -1;
	u32 nr_free;

	spin_lock_irqsave(&slots->lock, flags);
	nr_free = bitmap_weight(slots->spare, slots->usable);
	if (nr_free > (flow->nr_spare ? rtrs_slots_nr_reserved(slots) + 2 * flow->nr_spare : 0)) {
		slot = find_first_bit(slots->spare, slots->usable);
		__clear_bit(slot, slots->spare);
		*rtrs_slots_holder(slots, slot) = flow;
		flow->nr_spare++;
	}
	spin_unlock_irqrestore(&slots->lock, flags);
	return slot;
}

/* Returns a slot, or -1 if none is free that @flow may have. */
int rtrs_slots_get(struct rtrs_slots *slots, struct rtrs_clt_flow *flow)
{
	int slot;

	while (unlikely((slot = sbitmap_get(&slots->taken.sb)) >= (int)READ_ONCE(slots->usable)))
		rtrs_slots_put_slow(slots, slot, false);
	if (unlikely(slot < 0) && slots->keeps_spare)
		return rtrs_slots_get_spare(slots, flow);
	return slot;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_get);

/* Sleeps in @state until the main flow has a slot. Returns -1 if a signal ends the sleep. */
int rtrs_slots_get_wait(struct rtrs_slots *slots, unsigned int state)
{
	int slot = rtrs_slots_get(slots, &slots->main_flow);
	struct sbq_wait_state *ws;
	DEFINE_SBQ_WAIT(wait);

	might_sleep();
	if (slot >= 0)
		return slot;

	ws = sbq_wait_ptr(&slots->taken, &slots->wait_index);
	for (;;) {
		sbitmap_prepare_to_wait(&slots->taken, ws, &wait, state);
		slot = rtrs_slots_get(slots, &slots->main_flow);
		if (slot >= 0 || signal_pending_state(state, current))
			break;
		schedule();
	}
	sbitmap_finish_wait(&slots->taken, ws, &wait);
	/* This task may have been woken for a slot that it has not taken. */
	sbitmap_queue_wake_up(&slots->taken, 1);
	return slot;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_get_wait);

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

/* Nothing records why a slot was withheld, so none is freed during a quarantine. */
static void rtrs_slots_set_limit(struct rtrs_slots *slots, u32 usable, bool quarantine)
{
	unsigned long slot;

	lockdep_assert_held(&slots->lock);
	WRITE_ONCE(slots->usable, usable);
	slots->quarantine = quarantine;
	for_each_set_bit(slot, slots->withheld, rtrs_slots_depth(slots))
		rtrs_slots_release(slots, slot, true);
}

/* Sets which slots are withheld from here on. */
void rtrs_slots_limit(struct rtrs_slots *slots, u32 usable, bool quarantine)
{
	spin_lock_irq(&slots->lock);
	if (!slots->closing)
		rtrs_slots_set_limit(slots, usable, quarantine);
	spin_unlock_irq(&slots->lock);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_limit);

static void rtrs_slots_stop_withholding(struct rtrs_slots *slots)
{
	unsigned long slot;

	spin_lock_irq(&slots->lock);
	slots->closing = true;
	rtrs_slots_set_limit(slots, rtrs_slots_depth(slots), false);
	for_each_set_bit(slot, slots->spare, rtrs_slots_depth(slots)) {
		__clear_bit(slot, slots->spare);
		rtrs_slots_free_common(slots, slot);
	}
	spin_unlock_irq(&slots->lock);
}

/* Sleeps until all slots have been put. The abandoned ones have been settled. */
void rtrs_slots_wait_for_all(struct rtrs_slots *slots)
{
	struct sbq_wait_state *ws = sbq_wait_ptr(&slots->taken, &slots->wait_index);
	DEFINE_SBQ_WAIT(wait);

	rtrs_slots_stop_withholding(slots);
	for (;;) {
		sbitmap_prepare_to_wait(&slots->taken, ws, &wait, TASK_UNINTERRUPTIBLE);
		if (!sbitmap_any_bit_set(&slots->taken.sb))
			break;
		schedule();
	}
	sbitmap_finish_wait(&slots->taken, ws, &wait);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_wait_for_all);

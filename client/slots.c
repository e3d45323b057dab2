// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The free slots of a session. A slot is a request's place in the session: the
 * client and the server both keep the request under the slot's number.
 *
 * A slot is withheld, which means that it stays taken although nobody has it,
 * for one of two reasons. The server's queue may be too short for it. Or its
 * last request completed in doubt, and the server may still be running that
 * request (guarantee 4); this lasts until the session lifts the quarantine.
 */
#include <kunit/visibility.h>
#include <linux/bitmap.h>
#include <linux/export.h>
#include <linux/sched/signal.h>

#include "slots.h"

int rtrs_slots_init(struct rtrs_slots *slots, u32 depth)
{
	int err;

	slots->withheld = bitmap_zalloc(depth, GFP_KERNEL);
	if (!slots->withheld)
		return -ENOMEM;
	err = sbitmap_queue_init_node(&slots->taken, depth, -1, false, GFP_KERNEL, NUMA_NO_NODE);
	if (err) {
		bitmap_free(slots->withheld);
		return err;
	}
	/*
	 * By default waiters are woken when a batch of bits has come back. All slots
	 * but one may be withheld or kept by the consumer, so each has to wake one.
	 */
	sbitmap_queue_min_shallow_depth(&slots->taken, 1);
	slots->usable = depth;
	slots->quarantine = false;
	atomic_set(&slots->wait_index, 0);
	spin_lock_init(&slots->lock);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_init);

void rtrs_slots_exit(struct rtrs_slots *slots)
{
	sbitmap_queue_free(&slots->taken);
	bitmap_free(slots->withheld);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_exit);

/* Withholds the taken @slot if there is a reason to, and returns whether there was. */
static bool rtrs_slots_withhold(struct rtrs_slots *slots, u32 slot, bool in_doubt)
{
	unsigned long flags;
	bool withhold;

	spin_lock_irqsave(&slots->lock, flags);
	withhold = slot >= slots->usable || (in_doubt && slots->quarantine);
	if (withhold)
		__set_bit(slot, slots->withheld);
	spin_unlock_irqrestore(&slots->lock, flags);
	return withhold;
}

/* Returns a slot, or -1 if none is free. */
int rtrs_slots_get(struct rtrs_slots *slots)
{
	int slot;

	do {
		slot = sbitmap_get(&slots->taken.sb);
	} while (unlikely(slot >= (int)READ_ONCE(slots->usable)) &&
		 rtrs_slots_withhold(slots, slot, false));
	return slot;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_get);

/* Sleeps in @state until it has a slot. Returns -1 if a signal ends the sleep. */
int rtrs_slots_get_wait(struct rtrs_slots *slots, unsigned int state)
{
	int slot = rtrs_slots_get(slots);
	struct sbq_wait_state *ws;
	DEFINE_SBQ_WAIT(wait);

	might_sleep();
	if (slot >= 0)
		return slot;

	ws = sbq_wait_ptr(&slots->taken, &slots->wait_index);
	for (;;) {
		sbitmap_prepare_to_wait(&slots->taken, ws, &wait, state);
		slot = rtrs_slots_get(slots);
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

static void rtrs_slots_free(struct rtrs_slots *slots, u32 slot)
{
	sbitmap_queue_clear(&slots->taken, slot, raw_smp_processor_id());
}

/* @in_doubt says that the slot's last request completed without a fence. */
void rtrs_slots_put(struct rtrs_slots *slots, u32 slot, bool in_doubt)
{
	if (likely(!in_doubt) || !rtrs_slots_withhold(slots, slot, true))
		rtrs_slots_free(slots, slot);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_put);

/*
 * Sets which slots are withheld from here on. Nothing records why a slot was
 * withheld, so none is freed during a quarantine.
 */
void rtrs_slots_limit(struct rtrs_slots *slots, u32 usable, bool quarantine)
{
	unsigned long slot;

	spin_lock_irq(&slots->lock);
	WRITE_ONCE(slots->usable, usable);
	WRITE_ONCE(slots->quarantine, quarantine);
	for_each_set_bit(slot, slots->withheld, quarantine ? 0 : usable) {
		__clear_bit(slot, slots->withheld);
		rtrs_slots_free(slots, slot);
	}
	spin_unlock_irq(&slots->lock);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_limit);

/* Frees the withheld slots, and sleeps until all the others have been put. */
void rtrs_slots_wait_for_all(struct rtrs_slots *slots)
{
	struct sbq_wait_state *ws = sbq_wait_ptr(&slots->taken, &slots->wait_index);
	DEFINE_SBQ_WAIT(wait);

	rtrs_slots_limit(slots, rtrs_slots_depth(slots), false);
	for (;;) {
		sbitmap_prepare_to_wait(&slots->taken, ws, &wait, TASK_UNINTERRUPTIBLE);
		if (!sbitmap_any_bit_set(&slots->taken.sb))
			break;
		schedule();
	}
	sbitmap_finish_wait(&slots->taken, ws, &wait);
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_slots_wait_for_all);

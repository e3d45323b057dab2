/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The free slots of a session, from which permits are made.
 *
 * A slot is withheld, which is to stay taken though nobody has it, while the
 * server's queue is too short for it, or while a lost request may still be
 * running in it (guarantee 4).
 */
#ifndef RTRS_CLT_SLOTS_H
#define RTRS_CLT_SLOTS_H

#include <linux/bitmap.h>
#include <linux/sbitmap.h>
#include <linux/wait.h>

struct rtrs_slots {
	struct sbitmap taken;
	u32 usable;
	bool quarantine;
	wait_queue_head_t wait;
	/* Guards @withheld, and changes of @usable and @quarantine. */
	spinlock_t lock;
	unsigned long *withheld;
};

static inline int rtrs_slots_init(struct rtrs_slots *slots, u32 depth)
{
	int err;

	slots->withheld = bitmap_zalloc(depth, GFP_KERNEL);
	if (!slots->withheld)
		return -ENOMEM;
	err = sbitmap_init_node(&slots->taken, depth, -1, GFP_KERNEL, NUMA_NO_NODE,
				false, true);
	if (err) {
		bitmap_free(slots->withheld);
		return err;
	}
	slots->usable = depth;
	slots->quarantine = false;
	init_waitqueue_head(&slots->wait);
	spin_lock_init(&slots->lock);
	return 0;
}

static inline void rtrs_slots_exit(struct rtrs_slots *slots)
{
	sbitmap_free(&slots->taken);
	bitmap_free(slots->withheld);
}

static inline bool rtrs_slots_withhold(struct rtrs_slots *slots, u32 slot, bool in_doubt)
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
static inline int rtrs_slots_get(struct rtrs_slots *slots)
{
	int slot;

	do {
		slot = sbitmap_get(&slots->taken);
	} while (unlikely(slot >= (int)READ_ONCE(slots->usable)) &&
		 rtrs_slots_withhold(slots, slot, false));
	return slot;
}

static inline int rtrs_slots_get_wait(struct rtrs_slots *slots)
{
	int slot;

	wait_event(slots->wait, (slot = rtrs_slots_get(slots)) >= 0);
	return slot;
}

static inline void rtrs_slots_free(struct rtrs_slots *slots, u32 slot)
{
	/* Pairs with the acquire in sbitmap_get(). */
	smp_mb__before_atomic();
	sbitmap_clear_bit(&slots->taken, slot);
	/* Pairs with the barrier in wait_event(). */
	smp_mb__after_atomic();
	/* The barrier above orders this check. */
	if (waitqueue_active(&slots->wait))
		wake_up(&slots->wait);
}

static inline void rtrs_slots_put(struct rtrs_slots *slots, u32 slot, bool in_doubt)
{
	if (likely(!in_doubt) || !rtrs_slots_withhold(slots, slot, true))
		rtrs_slots_free(slots, slot);
}

/* Sets which slots are withheld from now on. Only a quarantine's end frees any. */
static inline void rtrs_slots_limit(struct rtrs_slots *slots, u32 usable, bool quarantine)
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

static inline void rtrs_slots_wait_for_all(struct rtrs_slots *slots)
{
	rtrs_slots_limit(slots, slots->taken.depth, false);
	wait_event(slots->wait, !sbitmap_any_bit_set(&slots->taken));
}

#endif /* RTRS_CLT_SLOTS_H */

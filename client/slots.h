/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_SLOTS_H
#define RTRS_CLT_SLOTS_H

#include <linux/sbitmap.h>
#include <linux/spinlock.h>

/**
 * struct rtrs_slots - which of a session's slots are free
 * @taken: has a bit set for each slot that is in use or withheld
 * @usable: the slots from this number on are beyond the server's queue
 * @quarantine: the server may still be running requests of a lost link
 * @wait_index: spreads waiters over the wait queues of @taken
 * @lock: guards @withheld, and changes of @usable and @quarantine
 * @withheld: the slots that stay taken although nobody has them
 */
struct rtrs_slots {
	struct sbitmap_queue taken;
	u32 usable;
	bool quarantine;
	atomic_t wait_index;
	spinlock_t lock; /* for the withheld slots */
	unsigned long *withheld;
};

int rtrs_slots_init(struct rtrs_slots *slots, u32 depth);
void rtrs_slots_exit(struct rtrs_slots *slots);
int rtrs_slots_get(struct rtrs_slots *slots);
int rtrs_slots_get_wait(struct rtrs_slots *slots, unsigned int state);
void rtrs_slots_put(struct rtrs_slots *slots, u32 slot, bool in_doubt);
void rtrs_slots_limit(struct rtrs_slots *slots, u32 usable, bool quarantine);
void rtrs_slots_wait_for_all(struct rtrs_slots *slots);

static inline u32 rtrs_slots_depth(const struct rtrs_slots *slots)
{
	return slots->taken.sb.depth;
}

static inline bool rtrs_slots_in_quarantine(const struct rtrs_slots *slots)
{
	return READ_ONCE(slots->quarantine);
}

#endif /* RTRS_CLT_SLOTS_H */

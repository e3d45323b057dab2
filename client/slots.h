/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_SLOTS_H
#define RTRS_CLT_SLOTS_H

#include <linux/sbitmap.h>
#include <linux/spinlock.h>

struct rtrs_slots;

/**
 * struct rtrs_clt_flow - requests that share their fate, such as those of one disk
 * @slots: the session's slots, whose lock guards the other members
 * @nr_spare: the spare slots that it holds, withheld ones included
 * @nr_abandoned: its requests that have completed and may still run on the server
 * @closed: the consumer has given it up, so it is freed when both counts are zero
 */
struct rtrs_clt_flow {
	struct rtrs_slots *slots;
	u32 nr_spare;
	u32 nr_abandoned;
	bool closed;
};

/**
 * struct rtrs_slots - which of a session's slots are free
 * @taken: has a bit set for each slot that is in use, withheld or spare
 * @usable: the slots from this number on are beyond the server's queue
 * @keeps_spare: every fourth slot is a spare one
 * @quarantine: a server without the cut may still be running requests of a lost link
 * @wait_index: spreads waiters over the wait queues of @taken
 * @lock: guards the members that follow, and changes of @usable and @quarantine
 * @closing: no slot is withheld or kept spare any more
 * @withheld: the slots that stay taken although nobody has them
 * @abandoned: the slots whose request has completed and may still run on the server
 * @nr_abandoned: how many those are
 * @spare: the spare slots that are free
 * @holders: for each spare slot that is not free, its flow
 * @nr_flows: how many flows there are, with @main_flow
 * @main_flow: the flow of the requests for which the consumer has named none
 */
struct rtrs_slots {
	struct sbitmap_queue taken;
	u32 usable;
	bool keeps_spare;
	bool quarantine;
	atomic_t wait_index;
	spinlock_t lock ____cacheline_aligned_in_smp; /* for all but the common slots */
	bool closing;
	unsigned long *withheld;
	unsigned long *abandoned;
	u32 nr_abandoned;
	unsigned long *spare;
	struct rtrs_clt_flow **holders;
	u32 nr_flows;
	struct rtrs_clt_flow main_flow;
};

int rtrs_slots_init(struct rtrs_slots *slots, u32 depth, bool keeps_spare);
void rtrs_slots_exit(struct rtrs_slots *slots);
struct rtrs_clt_flow *rtrs_slots_open_flow(struct rtrs_slots *slots);
void rtrs_slots_close_flow(struct rtrs_clt_flow *flow);
int rtrs_slots_get(struct rtrs_slots *slots, struct rtrs_clt_flow *flow);
int rtrs_slots_get_wait(struct rtrs_slots *slots, unsigned int state);
void rtrs_slots_put(struct rtrs_slots *slots, u32 slot, bool in_doubt);
void rtrs_slots_abandon(struct rtrs_clt_flow *flow, u32 slot);
void rtrs_slots_settle(struct rtrs_clt_flow *flow, u32 slot);
bool rtrs_slots_may_be_running(struct rtrs_slots *slots, u32 slot);
void rtrs_slots_limit(struct rtrs_slots *slots, u32 usable, bool quarantine);
void rtrs_slots_wait_for_all(struct rtrs_slots *slots);

static inline u32 rtrs_slots_depth(const struct rtrs_slots *slots)
{
	return slots->taken.sb.depth;
}

static inline bool rtrs_slots_settled(const struct rtrs_slots *slots)
{
	return !READ_ONCE(slots->nr_abandoned);
}

static inline bool rtrs_flow_settled(const struct rtrs_clt_flow *flow)
{
	return !READ_ONCE(flow->nr_abandoned);
}

#endif /* RTRS_CLT_SLOTS_H */

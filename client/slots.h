/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_SLOTS_H
#define RTRS_CLT_SLOTS_H

#include <linux/spinlock.h>
#include <linux/wait.h>

#include "rtrs.h"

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
 * @caches: a bitmap for each connection, of the free common slots that it has used last
 * @pool: a bitmap of the other free common slots
 * @stride: the distance between two of @caches, in words, which keeps their cache lines apart
 * @nr_caches: how many there are
 * @depth: how many slots there are
 * @usable: the slots from this number on are beyond the server's queue
 * @keeps_spare: every fourth slot is a spare one
 * @quarantine: a server without the cut may still be running requests of a lost link
 * @scarce: the common slots have run out, so those that come back go to @pool
 * @lock: guards the members that follow, and changes of the last three
 * @closing: the session waits on @all_back for the last slots
 * @withheld: the slots that stay taken although nobody has them
 * @abandoned: the slots whose request has completed and may still run on the server
 * @nr_abandoned: how many those are
 * @spare: the spare slots that are free
 * @holders: for each spare slot that is not free, its flow
 * @sleepers: the tasks that wait for a slot, oldest first
 * @waiters: the consumer's waiters, oldest first, which come after @sleepers
 * @all_back: see @closing
 * @nr_flows: how many flows there are, with @main_flow
 * @main_flow: the flow of the requests for which the consumer has named none
 */
struct rtrs_slots {
	unsigned long *caches;
	unsigned long *pool;
	u32 stride;
	u32 nr_caches;
	u32 depth;
	u32 usable;
	bool keeps_spare;
	bool quarantine;
	bool scarce;
	spinlock_t lock ____cacheline_aligned_in_smp; /* taken with interrupts off */
	bool closing;
	unsigned long *withheld;
	unsigned long *abandoned;
	u32 nr_abandoned;
	unsigned long *spare;
	struct rtrs_clt_flow **holders;
	struct list_head sleepers;
	struct list_head waiters;
	wait_queue_head_t all_back;
	u32 nr_flows;
	struct rtrs_clt_flow main_flow;
};

int rtrs_slots_init(struct rtrs_slots *slots, u32 depth, u32 nr_cons, bool keeps_spare);
void rtrs_slots_exit(struct rtrs_slots *slots);
struct rtrs_clt_flow *rtrs_slots_open_flow(struct rtrs_slots *slots);
void rtrs_slots_close_flow(struct rtrs_clt_flow *flow);
int rtrs_slots_get(struct rtrs_slots *slots, struct rtrs_clt_flow *flow, u16 cid);
int rtrs_slots_get_wait(struct rtrs_slots *slots, u16 cid, unsigned int state, long timeout);
void rtrs_slots_put(struct rtrs_slots *slots, u32 slot, u16 cid, bool in_doubt);
void rtrs_slots_await(struct rtrs_permit_waiter *waiter);
void rtrs_slots_wake_flow(struct rtrs_clt_flow *flow);
void rtrs_slots_abandon(struct rtrs_clt_flow *flow, u32 slot);
void rtrs_slots_settle(struct rtrs_clt_flow *flow, u32 slot);
bool rtrs_slots_may_be_running(struct rtrs_slots *slots, u32 slot);
void rtrs_slots_limit(struct rtrs_slots *slots, u32 usable, bool quarantine);
void rtrs_slots_wait_for_all(struct rtrs_slots *slots);

static inline u32 rtrs_slots_depth(const struct rtrs_slots *slots)
{
	return slots->depth;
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

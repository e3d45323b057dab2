/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_HOLD_H
#define RNBD_CLT_HOLD_H

#include <linux/blk-mq.h>
#include <linux/workqueue.h>

#include "disk-state.h"
#include "doubt.h"
#include "transport.h"

/**
 * struct rnbd_clt_waiter - the part of a block request that lets it be held
 * @node: among its disk's held requests
 * @cancel: if not 0, the errno that it is to fail with
 * @parked: @node is in that list
 * @in_doubt: its last attempt may still be running on the server
 *
 * It is the first member of the driver's data in a request. Once the request has
 * started, the hold's lock guards it.
 */
struct rnbd_clt_waiter {
	struct list_head node;
	int cancel;
	bool parked;
	bool in_doubt;
};

/* How far a disk that is going away has got. It only ever moves down this list. */
enum rnbd_clt_drain {
	RNBD_CLT_DRAIN_NONE,
	/* Requests are still sent, but an outage fails them at once. */
	RNBD_CLT_DRAIN_GRACE,
	/* All requests fail. */
	RNBD_CLT_DRAIN_ABORT,
};

/**
 * struct rnbd_clt_hold - decides whether a disk's requests run, wait or fail
 * @running: requests may be sent. It sums up @gate and @drain for the data path
 * @flow: the transport's flow, which limits the disk's share of the permits
 * @doubts: where writes that have completed may yet land
 * @lock: guards all of this structure. Completions take it, from any context
 * @rtrs: the RTRS session
 * @gate: whether the disk's state lets requests run, holds them or fails them
 * @drain: how far the disk is in going away
 * @hold_time: seconds for which an outage holds requests, or RNBD_HOLD_FOREVER
 * @holding_since: the start of the outage, in jiffies
 * @expiry_raised: @expired has been called for this outage
 * @expired: tells the disk that @hold_time is over; called without the lock
 * @held: requests that have to wait for more than a permit
 * @work: reviews @held
 * @errors: counts the requests that have failed, held or not; needs no lock
 */
struct rnbd_clt_hold {
	bool running;
	struct rtrs_clt_flow *flow;
	struct rnbd_clt_doubts doubts;

	spinlock_t lock;		/* taken with interrupts off */
	struct rtrs_clt_sess *rtrs;
	enum rnbd_clt_io_state gate;
	enum rnbd_clt_drain drain;
	int hold_time;
	u64 holding_since;
	bool expiry_raised;
	void (*expired)(struct rnbd_clt_hold *hold);
	struct list_head held;
	struct delayed_work work;
	atomic_long_t errors;
};

int rnbd_clt_hold_init(struct rnbd_clt_hold *hold, struct rtrs_clt_sess *rtrs, int hold_time,
		       void (*expired)(struct rnbd_clt_hold *hold));
void rnbd_clt_hold_stop(struct rnbd_clt_hold *hold);

void rnbd_clt_hold_set_gate(struct rnbd_clt_hold *hold, enum rnbd_clt_io_state gate);
void rnbd_clt_hold_set_drain(struct rnbd_clt_hold *hold, enum rnbd_clt_drain drain);
void rnbd_clt_hold_set_time(struct rnbd_clt_hold *hold, int seconds);
enum rnbd_clt_io_state rnbd_clt_hold_io_state(struct rnbd_clt_hold *hold);

bool rnbd_clt_hold_review(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter);
void rnbd_clt_hold_add(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter);
bool rnbd_clt_hold_cancel(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter, int err);
void rnbd_clt_hold_add_doubt(struct rnbd_clt_hold *hold, sector_t start, sector_t end);

static inline int rnbd_clt_hold_time(const struct rnbd_clt_hold *hold)
{
	return READ_ONCE(hold->hold_time);
}

/* Is the disk going away, with no time left for its requests? */
static inline bool rnbd_clt_hold_aborting(const struct rnbd_clt_hold *hold)
{
	return READ_ONCE(hold->drain) == RNBD_CLT_DRAIN_ABORT;
}

static inline bool rnbd_clt_hold_has_doubts(const struct rnbd_clt_hold *hold)
{
	return !rnbd_clt_doubts_empty(&hold->doubts);
}

static inline bool rnbd_clt_hold_running(const struct rnbd_clt_hold *hold)
{
	/* Pairs with rnbd_clt_hold_changed(), so that the caller sees the device id. */
	return smp_load_acquire(&hold->running);
}

/* As rnbd_clt_hold_review(), but takes no lock while all is well. */
static inline bool rnbd_clt_hold_admit(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter,
				       bool changes_data)
{
	if (likely(rnbd_clt_hold_running(hold) && !READ_ONCE(waiter->cancel) &&
		   !(rnbd_clt_hold_has_doubts(hold) && changes_data)))
		return true;
	return rnbd_clt_hold_review(hold, waiter);
}

#endif /* RNBD_CLT_HOLD_H */

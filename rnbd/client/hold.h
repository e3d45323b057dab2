/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_HOLD_H
#define RNBD_CLT_HOLD_H

#include "backlog.h"
#include "disk-state.h"
#include "doubt.h"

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
 * @line: where they wait for a permit
 * @doubts: where writes that have completed may yet land
 * @backlog: the session's. Its lock guards all of this structure
 * @gate: whether the disk's state lets requests run, holds them or fails them
 * @drain: how far the disk is in going away
 * @hold_time: seconds for which an outage holds requests, or RNBD_HOLD_FOREVER
 * @holding_since: the start of the outage, in jiffies
 * @expiry_raised: @expired has been called for this outage
 * @expired: tells the disk that @hold_time is over; called without the lock
 * @held: requests that have to wait for more than a permit
 * @work: reviews @held
 */
struct rnbd_clt_hold {
	bool running;
	struct rnbd_clt_line line;
	struct rnbd_clt_doubts doubts;

	struct rnbd_clt_backlog *backlog;
	enum rnbd_clt_io_state gate;
	enum rnbd_clt_drain drain;
	int hold_time;
	u64 holding_since;
	bool expiry_raised;
	void (*expired)(struct rnbd_clt_hold *hold);
	struct list_head held;
	struct delayed_work work;
};

int rnbd_clt_hold_init(struct rnbd_clt_hold *hold, struct rnbd_clt_backlog *backlog,
		       int hold_time, void (*expired)(struct rnbd_clt_hold *hold));
void rnbd_clt_hold_stop(struct rnbd_clt_hold *hold);

void rnbd_clt_hold_set_gate(struct rnbd_clt_hold *hold, enum rnbd_clt_io_state gate);
void rnbd_clt_hold_set_drain(struct rnbd_clt_hold *hold, enum rnbd_clt_drain drain);
void rnbd_clt_hold_set_time(struct rnbd_clt_hold *hold, int seconds);
enum rnbd_clt_io_state rnbd_clt_hold_io_state(struct rnbd_clt_hold *hold);

bool rnbd_clt_hold_review(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter);
void rnbd_clt_hold_add(struct rnbd_clt_hold *hold, struct rnbd_clt_waiter *waiter);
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
	if (likely(rnbd_clt_hold_running(hold) &&
		   !(rnbd_clt_hold_has_doubts(hold) && changes_data)))
		return true;
	return rnbd_clt_hold_review(hold, waiter);
}

#endif /* RNBD_CLT_HOLD_H */

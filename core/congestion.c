// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Telling congestion from a fault.
 *
 * One link cannot tell whether its packets are lost or are queued behind those of
 * other sessions. So all links between the same two addresses share a record. It
 * says when any of them was last heard, and how late probes have lately been
 * answered. Only timers write to it, and a lost update costs one sample.
 */
#include <linux/export.h>
#include <linux/jiffies.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "addr.h"
#include "congestion.h"

/* A delay counts for half as much after each period of this length. */
#define RTRS_DELAY_HALF_LIFE	(5 * HZ)
/* A silence is no fault until it is this many times as long as recent delays. */
#define RTRS_PATIENCE_FACTOR	8
#define RTRS_PATIENCE_MAX_MS	10000U

/**
 * struct rtrs_congestion - the record of one pair of addresses
 * @heard_at: a link has had a completion since this time, in jiffies
 * @delay_ms: the longest that a probe has lately waited for its answer
 * @delay_at: when that was, in jiffies
 * @users: counts the links
 * @entry: in rtrs_congestion_list
 * @local: this machine's address
 * @peer: the other machine's address
 */
struct rtrs_congestion {
	unsigned long heard_at;
	u32 delay_ms;
	unsigned long delay_at;
	struct kref users;
	struct list_head entry;
	struct sockaddr_storage local;
	struct sockaddr_storage peer;
};

/* Memory is never allocated under this mutex, because a reconnect may wait for it. */
static DEFINE_MUTEX(rtrs_congestion_mutex);
static LIST_HEAD(rtrs_congestion_list);

/* Returns a reference to the record of these addresses, or NULL if memory is short. */
struct rtrs_congestion *rtrs_congestion_get(const struct sockaddr_storage *local,
					    const struct sockaddr_storage *peer)
{
	struct rtrs_congestion *record, *new = kzalloc_obj(*new);

	if (!new)
		return NULL;
	new->heard_at = jiffies;
	kref_init(&new->users);
	rtrs_addr_copy(&new->local, local);
	rtrs_addr_copy(&new->peer, peer);

	guard(mutex)(&rtrs_congestion_mutex);
	list_for_each_entry(record, &rtrs_congestion_list, entry) {
		if (rtrs_addr_same_host(&record->local, local) &&
		    rtrs_addr_same_host(&record->peer, peer)) {
			kref_get(&record->users);
			kfree(new);
			return record;
		}
	}
	list_add(&new->entry, &rtrs_congestion_list);
	return new;
}
EXPORT_SYMBOL_GPL(rtrs_congestion_get);

static void rtrs_congestion_free(struct kref *users)
{
	struct rtrs_congestion *record = container_of(users, struct rtrs_congestion, users);

	lockdep_assert_held(&rtrs_congestion_mutex);
	list_del(&record->entry);
	kfree(record);
}

/* @record may be NULL. */
void rtrs_congestion_put(struct rtrs_congestion *record)
{
	if (!record)
		return;
	mutex_lock(&rtrs_congestion_mutex);
	kref_put(&record->users, rtrs_congestion_free);
	mutex_unlock(&rtrs_congestion_mutex);
}
EXPORT_SYMBOL_GPL(rtrs_congestion_put);

/*
 * A link has been heard at @when or later. The caller gives the earliest time that
 * is possible, so that a slow timer cannot make a dead network link seem alive.
 */
void rtrs_congestion_note_heard(struct rtrs_congestion *record, unsigned long when)
{
	if (time_after(when, READ_ONCE(record->heard_at)))
		WRITE_ONCE(record->heard_at, when);
}
EXPORT_SYMBOL_GPL(rtrs_congestion_note_heard);

u32 rtrs_congestion_quiet_ms(const struct rtrs_congestion *record)
{
	unsigned long heard_at = READ_ONCE(record->heard_at);

	return jiffies_to_msecs(jiffies - heard_at);
}
EXPORT_SYMBOL_GPL(rtrs_congestion_quiet_ms);

/* Returns the longest that a probe has lately waited for its answer. */
u32 rtrs_congestion_delay_ms(const struct rtrs_congestion *record)
{
	unsigned long delay_at = READ_ONCE(record->delay_at);

	return READ_ONCE(record->delay_ms) >> min((jiffies - delay_at) / RTRS_DELAY_HALF_LIFE, 31);
}
EXPORT_SYMBOL_GPL(rtrs_congestion_delay_ms);

/* A probe has been answered after @delay_ms. */
void rtrs_congestion_note_delay(struct rtrs_congestion *record, u32 delay_ms)
{
	delay_ms = min(delay_ms, RTRS_PATIENCE_MAX_MS / RTRS_PATIENCE_FACTOR);
	if (!delay_ms || delay_ms < rtrs_congestion_delay_ms(record))
		return;
	WRITE_ONCE(record->delay_at, jiffies);
	WRITE_ONCE(record->delay_ms, delay_ms);
}
EXPORT_SYMBOL_GPL(rtrs_congestion_note_delay);

/* Returns how long to wait for one connection's answer: @least_ms, or more under congestion. */
u32 rtrs_congestion_patience_ms(const struct rtrs_congestion *record, u32 least_ms)
{
	return max(least_ms, RTRS_PATIENCE_FACTOR * rtrs_congestion_delay_ms(record));
}
EXPORT_SYMBOL_GPL(rtrs_congestion_patience_ms);

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Permits. A permit is the consumer's right to have one request outstanding. It
 * belongs to the session and not to a link, so it outlasts failovers and outages.
 */
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "core/wire.h"
#include "permits.h"
#include "settings.h"
#include "trace.h"

/* The session's first link decides how many permits there are. Later calls do nothing. */
int rtrs_clt_permits_alloc(struct rtrs_clt_permits *permits, u32 depth,
			   const struct rtrs_clt_settings *settings)
{
	struct rtrs_permit *by_slot;
	u32 slot;
	int err;

	if (permits->by_slot)
		return 0;
	/* kvcalloc() would round this up to a power of two. */
	by_slot = vcalloc(depth, sizeof(*by_slot));
	if (!by_slot)
		return -ENOMEM;
	err = rtrs_slots_init(&permits->slots, depth, settings->queues.nr_cons,
			      settings->has_flows);
	if (err) {
		vfree(by_slot);
		return err;
	}
	for (slot = 0; slot < depth; slot++)
		by_slot[slot].slot = slot;
	permits->by_slot = by_slot;
	return 0;
}

void rtrs_clt_permits_free(struct rtrs_clt_permits *permits)
{
	if (!permits->by_slot)
		return;
	rtrs_slots_exit(&permits->slots);
	vfree(permits->by_slot);
}

/* Returns the most slots that a link of this session can have a use for. */
u32 rtrs_clt_permits_max_depth(const struct rtrs_clt_permits *permits)
{
	return permits->by_slot ? rtrs_slots_depth(&permits->slots) : RTRS_CLT_MAX_DEPTH;
}

void rtrs_clt_permits_wait_for_all(struct rtrs_clt_permits *permits)
{
	if (permits->by_slot)
		rtrs_slots_wait_for_all(&permits->slots);
}

/* Returns a permit of the main flow, or NULL after sleeping in @state for @timeout jiffies. */
struct rtrs_permit *rtrs_clt_permit_wait(struct rtrs_clt_permits *permits, u16 cid,
					 unsigned int state, long timeout)
{
	int slot = rtrs_slots_get_wait(&permits->slots, cid, state, timeout);

	return rtrs_clt_permit_of(permits, slot, &permits->slots.main_flow, cid);
}

struct rtrs_permit *rtrs_clt_permit_take(struct rtrs_clt_permits *permits, u16 cid,
					 enum wait_type wait)
{
	if (wait == RTRS_PERMIT_NOWAIT)
		return rtrs_clt_permit_try(permits, &permits->slots.main_flow, cid);
	return rtrs_clt_permit_wait(permits, cid, wait == RTRS_PERMIT_WAIT_KILLABLE ?
				    TASK_KILLABLE : TASK_UNINTERRUPTIBLE, MAX_SCHEDULE_TIMEOUT);
}

/* As rtrs_clt_permit_keep_usr(), for a message that is long or in parts. */
int rtrs_clt_permit_gather_usr(struct rtrs_permit *permit, const struct kvec *vec, size_t nr)
{
	size_t len = 0, i;

	for (i = 0; i < nr; i++) {
		if (vec[i].iov_len > RTRS_MAX_INLINE_SIZE - len)
			return -EMSGSIZE;
		len += vec[i].iov_len;
	}
	if (likely(len <= sizeof(permit->usr_inline)))
		permit->usr = permit->usr_inline;
	else
		permit->usr = kmalloc(len, GFP_ATOMIC | __GFP_NOWARN);
	if (!permit->usr)
		return -ENOMEM;

	permit->usr_len = 0;
	for (i = 0; i < nr; i++) {
		memcpy(permit->usr + permit->usr_len, vec[i].iov_base, vec[i].iov_len);
		permit->usr_len += vec[i].iov_len;
	}
	return 0;
}

/*
 * Makes the permit's request an empty one, which waits for the server to be done with
 * the slot. rtrs_clt_permit_give_up() has to follow, and tells the consumer.
 */
void rtrs_clt_permit_abandon(struct rtrs_permit *permit)
{
	rtrs_clt_permit_drop_usr(permit);
	permit->usr = permit->usr_inline;
	permit->usr_len = 0;
	permit->len = 0;
	permit->dir = READ;
	permit->in_doubt = true;
	permit->abandoned = true;
	rtrs_slots_abandon(permit->flow, permit->slot);
}

/* No copy of the abandoned request can run any more. The permit may be reused at once. */
void rtrs_clt_permit_settle(struct rtrs_permit *permit)
{
	permit->abandoned = false;
	rtrs_slots_settle(permit->flow, permit->slot);
}

/* The consumer may reuse or return the permit at once. */
static void rtrs_clt_permit_notify(struct rtrs_permit *permit,
				   const struct rtrs_clt_settings *settings, int errno)
{
	trace_rtrs_clt_complete(settings, permit, errno);
	rtrs_clt_permit_drop_usr(permit);
	permit->conf_fn(permit->priv, errno);
}

/* Fails the permit's request, which the server has not answered. */
void rtrs_clt_permit_give_up(struct rtrs_permit *permit,
			     const struct rtrs_clt_settings *settings, int errno)
{
	permit->gave_up = true;
	rtrs_clt_permit_notify(permit, settings, errno);
}

/* Ends the permit's request with the server's answer. */
void rtrs_clt_permit_complete(struct rtrs_permit *permit,
			      const struct rtrs_clt_settings *settings, int errno)
{
	if (unlikely(permit->abandoned))
		rtrs_clt_permit_settle(permit);
	else
		rtrs_clt_permit_notify(permit, settings, errno);
}

void rtrs_clt_batch_end(struct rtrs_clt_batch *batch, const struct rtrs_clt_settings *settings)
{
	if (batch->count)
		settings->batch_fn(batch->privs, batch->count);
	batch->count = 0;
}

/* As rtrs_clt_permit_complete(), but the consumer may not be told until the batch ends. */
void rtrs_clt_batch_add(struct rtrs_clt_batch *batch, struct rtrs_permit *permit,
			const struct rtrs_clt_settings *settings, int errno)
{
	if (unlikely(errno || permit->abandoned || !permit->may_batch || !settings->batch_fn)) {
		rtrs_clt_permit_complete(permit, settings, errno);
		return;
	}
	trace_rtrs_clt_complete(settings, permit, 0);
	rtrs_clt_permit_drop_usr(permit);
	batch->privs[batch->count++] = permit->priv;
	if (batch->count == ARRAY_SIZE(batch->privs))
		rtrs_clt_batch_end(batch, settings);
}

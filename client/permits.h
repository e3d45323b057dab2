/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_PERMITS_H
#define RTRS_CLT_PERMITS_H

#include <linux/cache.h>
#include <linux/list.h>
#include <linux/slab.h>

#include "core/wire.h"
#include "rtrs-pri.h"
#include "rtrs.h"
#include "slots.h"

struct rtrs_clt_settings;

/* A server may offer more slots than this. They stay unused. */
#define RTRS_CLT_MAX_DEPTH	4096

/**
 * struct rtrs_permit - the right to a slot, and the request that is made in it
 * @slot: the slot's number, which is also the permit's index
 * @cid: the connection that the request takes, on whichever link
 * @usr_len: the length of @usr
 * @dir: READ or WRITE
 * @in_doubt: the request has completed, or will, while a copy of it may run
 * @gave_up: it has completed without an answer
 * @aborted: the consumer has given up waiting for the request
 * @may_run: a copy that was lost with a connection may be running in the slot
 * @abandoned: the request has completed in doubt. The transport keeps it, without its
 *	data and user message, until the server's reply says that the slot is free.
 * @may_batch: see &struct rtrs_clt_req_ops
 * @nr_losses: how many failovers the request has been in
 * @nr_withdraws: how often WITHDRAW was sent for it
 * @len: bytes of data
 * @sg_cnt: entries of @sg
 * @sg: the data
 * @conf_fn: the consumer's completion callback
 * @priv: its argument
 * @flow: the flow that the permit was taken for
 * @usr: the user message, in @usr_inline if it fits
 * @usr_inline: room for an ordinary user message
 * @entry: on a failover's list while the request is on no link
 * @lost_at: when its first failover began, in jiffies
 * @withdraw_at: when WITHDRAW is sent again, in jiffies
 *
 * The permit keeps all that is needed to send the request again on another link.
 */
struct rtrs_permit {
	u16 slot;
	u16 cid;
	u16 usr_len;
	u8 dir;
	bool in_doubt;
	bool gave_up;
	bool aborted;
	bool may_run;
	bool abandoned;
	bool may_batch;
	u8 nr_losses;
	u8 nr_withdraws;
	u32 len;
	u32 sg_cnt;
	struct scatterlist *sg;
	void (*conf_fn)(void *priv, int errno);
	void *priv;
	struct rtrs_clt_flow *flow;
	void *usr;
	u8 usr_inline[RTRS_USR_INLINE_SIZE];
	struct list_head entry;
	unsigned long lost_at;
	unsigned long withdraw_at;
} ____cacheline_aligned_in_smp;

/**
 * struct rtrs_clt_permits - all permits of a session
 * @by_slot: the permits; NULL until the session's first link is up
 * @slots: which of them are free
 */
struct rtrs_clt_permits {
	struct rtrs_permit *by_slot;
	struct rtrs_slots slots;
};

/**
 * struct rtrs_clt_batch - requests that have succeeded, and that the consumer is yet to hear of
 * @count: how many they are
 * @privs: the consumer's pointer for each
 */
struct rtrs_clt_batch {
	unsigned int count;
	void *privs[RTRS_MAX_REPLIES];
};

int rtrs_clt_permits_alloc(struct rtrs_clt_permits *permits, u32 depth,
			   const struct rtrs_clt_settings *settings);
void rtrs_clt_permits_free(struct rtrs_clt_permits *permits);
u32 rtrs_clt_permits_max_depth(const struct rtrs_clt_permits *permits);
void rtrs_clt_permits_wait_for_all(struct rtrs_clt_permits *permits);
struct rtrs_permit *rtrs_clt_permit_take(struct rtrs_clt_permits *permits, u16 cid,
					 enum wait_type wait);
struct rtrs_permit *rtrs_clt_permit_wait(struct rtrs_clt_permits *permits, u16 cid,
					 unsigned int state, long timeout);
int rtrs_clt_permit_gather_usr(struct rtrs_permit *permit, const struct kvec *vec, size_t nr);
void rtrs_clt_permit_complete(struct rtrs_permit *permit,
			      const struct rtrs_clt_settings *settings, int errno);
void rtrs_clt_batch_add(struct rtrs_clt_batch *batch, struct rtrs_permit *permit,
			const struct rtrs_clt_settings *settings, int errno);
void rtrs_clt_batch_end(struct rtrs_clt_batch *batch, const struct rtrs_clt_settings *settings);
void rtrs_clt_permit_abandon(struct rtrs_permit *permit);
void rtrs_clt_permit_settle(struct rtrs_permit *permit);
void rtrs_clt_permit_give_up(struct rtrs_permit *permit,
			     const struct rtrs_clt_settings *settings, int errno);

static inline struct rtrs_permit *rtrs_clt_permit_of(struct rtrs_clt_permits *permits, int slot,
						     struct rtrs_clt_flow *flow, u16 cid)
{
	struct rtrs_permit *permit;

	if (slot < 0)
		return NULL;
	permit = &permits->by_slot[slot];
	permit->cid = cid;
	permit->flow = flow;
	permit->in_doubt = false;
	return permit;
}

/* Returns a permit of @flow whose requests take connection @cid, or NULL. */
static inline struct rtrs_permit *rtrs_clt_permit_try(struct rtrs_clt_permits *permits,
						      struct rtrs_clt_flow *flow, u16 cid)
{
	return rtrs_clt_permit_of(permits, rtrs_slots_get(&permits->slots, flow, cid), flow, cid);
}

static inline void rtrs_clt_permit_return(struct rtrs_clt_permits *permits,
					  struct rtrs_permit *permit)
{
	rtrs_slots_put(&permits->slots, permit->slot, permit->cid, permit->in_doubt);
}

/*
 * Returns whether the server may still be running this permit's last request, so
 * that the slot cannot be reused yet (guarantee 4).
 */
static inline bool rtrs_clt_permit_in_quarantine(struct rtrs_clt_permits *permits,
						 const struct rtrs_permit *permit)
{
	return unlikely(permit->in_doubt) &&
	       rtrs_slots_may_be_running(&permits->slots, permit->slot);
}

/* Copies the user message into the permit, because a failover needs it again. */
static inline int rtrs_clt_permit_keep_usr(struct rtrs_permit *permit, const struct kvec *vec,
					   size_t nr)
{
	if (unlikely(nr != 1 || vec->iov_len > sizeof(permit->usr_inline)))
		return rtrs_clt_permit_gather_usr(permit, vec, nr);
	permit->usr = permit->usr_inline;
	permit->usr_len = vec->iov_len;
	memcpy(permit->usr_inline, vec->iov_base, vec->iov_len);
	return 0;
}

static inline void rtrs_clt_permit_drop_usr(struct rtrs_permit *permit)
{
	if (unlikely(permit->usr != permit->usr_inline))
		kfree(permit->usr);
}

/* Records a new request, whose user message the permit has already. */
static inline void rtrs_clt_permit_set_request(struct rtrs_permit *permit,
					       const struct rtrs_clt_req_ops *ops, int dir,
					       struct scatterlist *sg, u32 sg_cnt, u32 len)
{
	permit->in_doubt = false;
	permit->gave_up = false;
	permit->may_run = false;
	permit->nr_losses = 0;
	permit->nr_withdraws = 0;
	WRITE_ONCE(permit->aborted, false);
	permit->dir = dir;
	permit->len = len;
	permit->sg = sg;
	permit->sg_cnt = sg_cnt;
	permit->conf_fn = ops->conf_fn;
	permit->priv = ops->priv;
	permit->may_batch = ops->may_batch;
}

#endif /* RTRS_CLT_PERMITS_H */

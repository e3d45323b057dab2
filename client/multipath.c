// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The channels that are up: how they join and leave their session, which one
 * a request takes, and what the consumer is told.
 *
 * A session goes offline with its last channel. Channels that come up later
 * serve only when every earlier request has completed, the consumer has heard
 * of the outage, and the server has drained all lost channels. So no request
 * crosses from one server session to another, and none is overtaken.
 */
#include <linux/sched/mm.h>

#include "rtrs-clt.h"

/* min-inflight adds up this many connections, not all that every CPU writes to. */
#define RTRS_INFLIGHT_GROUP	4

static u32 rtrs_clt_group_inflight(const struct rtrs_clt_chan *chan, u16 cid)
{
	u32 first = cid ? 1 + round_down(cid - 1, RTRS_INFLIGHT_GROUP) : 0;
	u32 end = min(first + RTRS_INFLIGHT_GROUP, chan->sess->nr_cons), sum = 0;

	while (first < end)
		sum += READ_ONCE(chan->cons[first++]->inflight);
	return sum;
}

static u64 rtrs_clt_cost(const struct rtrs_clt_chan *chan, enum rtrs_policy policy, u16 cid,
			 u64 now_ns)
{
	u64 cost = READ_ONCE(chan->suspect) || READ_ONCE(chan->failed) ? RTRS_COST_SUSPECT : 0;

	switch (policy) {
	case RTRS_ROUND_ROBIN:
		return cost + rtrs_round_robin_cost(chan->path->id,
						    this_cpu_read(*chan->sess->last_path_id));
	case RTRS_MIN_LATENCY:
		return cost + rtrs_latency_cost(&chan->cons[cid]->latency, now_ns);
	default:
		return cost + rtrs_clt_group_inflight(chan, cid);
	}
}

/* Under RCU. Returns NULL if the session is offline. */
struct rtrs_clt_con *rtrs_clt_pick(struct rtrs_clt_sess *sess, u16 cid, u64 now_ns)
{
	enum rtrs_policy policy = READ_ONCE(sess->policy);
	struct rtrs_clt_chan *chan, *best = NULL;
	u64 cost, best_cost = U64_MAX;

	list_for_each_entry_rcu(chan, &sess->chans, entry) {
		if (unlikely(!READ_ONCE(chan->serving)))
			continue;
		if (!best && READ_ONCE(chan->entry.next) == &sess->chans)
			return chan->cons[cid];
		cost = rtrs_clt_cost(chan, policy, cid, now_ns);
		if (cost < best_cost) {
			best_cost = cost;
			best = chan;
		}
	}
	if (!best)
		return NULL;
	if (policy == RTRS_ROUND_ROBIN)
		this_cpu_write(*sess->last_path_id, best->path->id);
	else if (policy == RTRS_MIN_LATENCY)
		rtrs_latency_chosen(&best->cons[cid]->latency, now_ns);
	return best->cons[cid];
}

/*
 * A new channel has found a server that is not in this session. The server may
 * have restarted, but the path may as well lead to the wrong machine, so the
 * channels that are up are only made to show that they are alive.
 */
static void rtrs_clt_doubt_chans(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_chan *chan;

	lockdep_assert_held(&sess->lock);
	list_for_each_entry(chan, &sess->chans, entry) {
		WRITE_ONCE(chan->doubted, true);
		rtrs_clt_watch_soon(sess);
	}
}

static int rtrs_clt_turn_away(struct rtrs_clt_chan *chan)
{
	rtrs_clt_doubt_chans(chan->sess);
	WRITE_ONCE(chan->transient, true);
	return rtrs_clt_chan_fail(chan, -ESTALE, "it leads to another server than the other paths",
				  NULL);
}

/* The consumer has sized its requests by the limits, so those never rise. */
static void rtrs_clt_merge_limits(struct rtrs_clt_sess *sess, const struct rtrs_clt_chan *chan)
{
	struct rtrs_attrs *attrs = &sess->attrs;
	u32 depth = list_empty(&sess->chans) ? sess->slots.taken.depth : attrs->queue_depth;

	WRITE_ONCE(attrs->queue_depth, min(depth, chan->depth));
	WRITE_ONCE(attrs->max_segments, min_not_zero(attrs->max_segments, chan->max_segments));
	WRITE_ONCE(attrs->max_io_size,
		   min_not_zero(attrs->max_io_size,
				min_t(u32, chan->terms.max_io_size,
				      attrs->max_segments * RTRS_MR_PAGE)));
}

static void rtrs_clt_insert(struct rtrs_clt_sess *sess, struct rtrs_clt_chan *chan)
{
	struct list_head *before = &sess->chans;
	struct rtrs_clt_chan *other;

	list_for_each_entry(other, &sess->chans, entry)
		if (other->path->id < chan->path->id)
			before = &other->entry;
	chan->serving = sess->online;
	WRITE_ONCE(chan->up, true);
	atomic_inc(&sess->nr_carrying);
	list_add_rcu(&chan->entry, before);
}

static int rtrs_clt_adopt_locked(struct rtrs_clt_sess *sess, struct rtrs_clt_chan *chan)
{
	int err;

	if (sess->shut_down)
		return rtrs_clt_chan_fail(chan, -ECANCELED, "closed on request", NULL);
	if (!list_empty(&sess->chans) && chan->server_id != sess->server_id)
		return rtrs_clt_turn_away(chan);
	if (!sess->permits) {
		err = rtrs_clt_alloc_permits(sess, chan->depth);
		if (err)
			return err;
		sess->online = true;
		sess->told_online = true;
	}

	sess->server_id = chan->server_id;
	rtrs_clt_merge_limits(sess, chan);
	rtrs_clt_insert(sess, chan);
	rtrs_clt_losses_ended_by(chan);
	rtrs_clt_review_losses(sess);
	return 0;
}

/* Takes a channel whose handshake is complete into its session. */
int rtrs_clt_adopt(struct rtrs_clt_chan *chan)
{
	struct rtrs_clt_sess *sess = chan->sess;
	int err;

	rtrs_path_set_link(&chan->path->base, chan->cons[0]->base.cm_id, chan->terms.features);
	mutex_lock(&sess->lock);
	err = rtrs_clt_adopt_locked(sess, chan);
	mutex_unlock(&sess->lock);
	if (err)
		return err;
	/* Gives the path a round-trip time before it is ever quiet. */
	rtrs_hb_send(&chan->hb);
	rtrs_clt_watch_soon(sess);
	return 0;
}

/* No new request finds @chan afterwards. If it was up, rtrs_clt_fail_over() follows. */
void rtrs_clt_withdraw(struct rtrs_clt_chan *chan)
{
	struct rtrs_clt_sess *sess = chan->sess;

	mutex_lock(&sess->lock);
	chan->path->chan = NULL;
	if (chan->up) {
		list_del_rcu(&chan->entry);
		sess->nr_closing++;
		if (list_empty(&sess->chans))
			WRITE_ONCE(sess->online, false);
	} else if (chan->reason.err == -ENXIO && READ_ONCE(chan->refused)) {
		rtrs_clt_doubt_chans(sess);
	}
	mutex_unlock(&sess->lock);
}

/* @chan is drained. */
void rtrs_clt_fail_over(struct rtrs_clt_chan *chan)
{
	struct rtrs_clt_sess *sess = chan->sess;

	mutex_lock(&sess->lock);
	rtrs_clt_record_loss(chan);
	sess->nr_closing--;
	rtrs_clt_review_losses(sess);
	mutex_unlock(&sess->lock);
	if (atomic_dec_and_test(&sess->nr_carrying))
		wake_up_all(&sess->wait);
}

/* Returns whether the session has changed over, and the consumer is to be told. */
static bool rtrs_clt_change_over(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_chan *chan;

	lockdep_assert_held(&sess->lock);
	if (sess->online || sess->nr_closing)
		return false;
	if (sess->told_online) {
		sess->told_online = false;
		return true;
	}
	if (list_empty(&sess->chans) || !list_empty(&sess->losses) || sess->shut_down)
		return false;
	list_for_each_entry(chan, &sess->chans, entry)
		WRITE_ONCE(chan->serving, true);
	WRITE_ONCE(sess->online, true);
	sess->told_online = true;
	return true;
}

/* Apart from the paths' workers, as the consumer may wait for requests here. */
static void rtrs_clt_link_work(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, link_work);
	unsigned int noio = memalloc_noio_save();

	mutex_lock(&sess->lock);
	while (rtrs_clt_change_over(sess)) {
		bool online = sess->told_online;

		if (!sess->opened)
			continue;
		mutex_unlock(&sess->lock);
		sess->ops.link_ev(sess->ops.priv, online ? RTRS_CLT_LINK_EV_RECONNECTED :
							   RTRS_CLT_LINK_EV_DISCONNECTED);
		mutex_lock(&sess->lock);
	}
	mutex_unlock(&sess->lock);
	memalloc_noio_restore(noio);
}

static int rtrs_clt_port_event(struct notifier_block *nb, unsigned long type, void *event)
{
	struct rtrs_clt_sess *sess = container_of(nb, struct rtrs_clt_sess, port_nb);
	struct rtrs_clt_path *path;

	mutex_lock(&sess->lock);
	list_for_each_entry(path, &sess->paths, entry) {
		if (path->chan && path->chan->up)
			rtrs_port_check(&path->chan->cons[0]->base, event);
		else if (type == IB_EVENT_PORT_ACTIVE || type == IB_EVENT_GID_CHANGE)
			rtrs_clt_post_event(path, RTRS_CLT_EV_KICK);
	}
	mutex_unlock(&sess->lock);
	return NOTIFY_OK;
}

void rtrs_clt_mpath_init(struct rtrs_clt_sess *sess)
{
	INIT_LIST_HEAD(&sess->chans);
	INIT_LIST_HEAD(&sess->losses);
	INIT_WORK(&sess->link_work, rtrs_clt_link_work);
	INIT_DELAYED_WORK(&sess->fence_work, rtrs_clt_fence_work);
	INIT_DELAYED_WORK(&sess->ghost_work, rtrs_clt_ghost_work);
	INIT_WORK(&sess->poll_work, rtrs_clt_poll_work);
	timer_setup(&sess->watch, rtrs_clt_watch_tick, 0);
	sess->watched_at = jiffies;
	sess->port_nb.notifier_call = rtrs_clt_port_event;
	sess->policy = RTRS_MIN_INFLIGHT;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Replacing a connection that has failed, while its link stays up.
 *
 * 1. A new connection takes the old one's place at once. It has no credits yet, so
 *    the policy avoids it, and requests that have no other link wait in its backlog.
 * 2. The old one is drained, and its requests go into a failover.
 * 3. The new one joins the link. The server cuts the old one before it accepts, so the
 *    accept serves as the fence, and the requests are sent again.
 * 4. The new one carries a full-size packet both ways, and only then gets its credits.
 *
 * If a step fails or takes too long, the link ends. All this runs in the path's
 * worker, and as in the handshake, no step waits for the server.
 */
#include "con.h"
#include "core/congestion.h"
#include "handshake.h"
#include "link.h"
#include "proto.h"
#include "replace.h"
#include "request.h"
#include "revoke.h"

/* A link ends if this many connections in a row, in one place, last less than this time. */
#define RTRS_CLT_MAX_SHORT_LIVES	5
#define RTRS_CLT_SHORT_LIFE		(5 * HZ)

/* The link is down if none of its connections is sound, or may soon be. */
static bool rtrs_clt_replace_is_hopeless(struct rtrs_clt_link *link)
{
	u32 cid;

	for (cid = 0; cid < rtrs_clt_link_nr_cons(link); cid++)
		if (rtrs_clt_con_health(link->cons[cid]) == RTRS_CON_SOUND)
			return false;
	return true;
}

static struct rtrs_clt_con *rtrs_clt_replace_alloc(struct rtrs_clt_con *old)
{
	const struct rtrs_clt_renewal *before = &old->renewal;
	struct rtrs_clt_con *con;
	u32 short_lives = 0;

	if (before->generation && !READ_ONCE(old->reqs.sacrificed) &&
	    jiffies - before->since < RTRS_CLT_SHORT_LIFE)
		short_lives = before->short_lives + 1;
	if (short_lives >= RTRS_CLT_MAX_SHORT_LIVES)
		return NULL;
	con = rtrs_clt_con_alloc(old->link, old->base.cid, old->base.ops);
	if (!con)
		return NULL;
	con->base.broken = true;
	con->health = RTRS_CON_JOINING;
	con->renewal = (struct rtrs_clt_renewal){
		.generation = before->generation + 1,
		.short_lives = short_lives,
		.cause = old->failure,
	};
	return con;
}

/* Takes the first two steps. After an error, the link's end deals with the requests. */
static int rtrs_clt_replace_begin(struct rtrs_clt_con *old)
{
	struct rtrs_clt_con *con = rtrs_clt_replace_alloc(old);
	struct rtrs_clt_link *link = old->link;
	int err;

	if (!con)
		return -ECONNRESET;
	rtrs_clt_link_swap_con(link, old, con);
	rtrs_con_stop(&old->base);
	rtrs_clt_con_drain(old);
	err = rtrs_clt_revoke(link, old);
	if (err)
		return err;
	err = link->params.ops->con_drained(old);
	if (err)
		return err;
	rtrs_clt_link_discard_con(link, old);
	/* The drain may have waited for a stalled CPU, which is not the link's fault. */
	con->renewal.since = jiffies;
	return rtrs_clt_link_resolve(con);
}

static int rtrs_clt_replace_send_join(struct rtrs_clt_con *con)
{
	int err = rtrs_clt_handshake_send_join(con);

	con->renewal.since = jiffies;
	return err;
}

/* The server has accepted @con, and so has cut the connection that it replaces. */
static int rtrs_clt_replace_send_echo(struct rtrs_clt_con *con)
{
	struct rtrs_clt_link *link = con->link;
	int err;

	err = rtrs_clt_handshake_check_join(con);
	if (err)
		return err;
	spin_lock_irq(&con->base.lock);
	con->base.broken = false;
	spin_unlock_irq(&con->base.lock);
	err = rtrs_clt_link_fill_pool(con);
	if (err)
		return err;
	/* No request can have a buffer yet, as nothing that the server sends has been received. */
	spin_lock_irq(&con->base.lock);
	con->renewal.echo = rtrs_clt_pool_take_buffer(&con->pool);
	spin_unlock_irq(&con->base.lock);
	err = rtrs_clt_recvs_start(con, 0);
	if (err)
		return err;
	if (!rtrs_clt_link_set_health(con, RTRS_CON_JOINING, RTRS_CON_ECHOING))
		return -ECONNRESET;
	con->renewal.since = jiffies;
	link->proto->send_echo(con);
	link->params.ops->con_cut(con);
	return 0;
}

static bool rtrs_clt_replace_is_overdue(const struct rtrs_clt_con *con)
{
	const struct rtrs_clt_link *link = con->link;
	u32 ms = rtrs_tuned(link->params.settings, RTRS_CONNECT_TIMEOUT_MS);

	ms = rtrs_congestion_patience_ms(link->congestion, ms);
	return time_after(jiffies, con->renewal.since + msecs_to_jiffies(ms));
}

/* Takes the next step for a connection that is on its way, if that step is due. */
static int rtrs_clt_replace_advance(struct rtrs_clt_con *con, rtrs_clt_replaced_fn *replaced)
{
	if (con->base.polled)
		rtrs_con_poll(&con->base);
	if (rtrs_clt_link_set_health(con, RTRS_CON_ECHOED, RTRS_CON_SOUND)) {
		spin_lock_irq(&con->base.lock);
		rtrs_clt_reqs_put_buffer(con, con->renewal.echo);
		/* Requests have come while the connection had no memory region. */
		rtrs_clt_mapper_kick(con);
		spin_unlock_irq(&con->base.lock);
		rtrs_clt_reqs_on_credits(con, con->link->terms.window, 0);
		replaced(con);
		return 0;
	}
	if (rtrs_clt_con_health(con) == RTRS_CON_JOINING) {
		if (rtrs_clt_con_stage(con) == RTRS_CON_ROUTED)
			return rtrs_clt_replace_send_join(con);
		if (rtrs_clt_con_stage(con) == RTRS_CON_ACCEPTED)
			return rtrs_clt_replace_send_echo(con);
	}
	return rtrs_clt_replace_is_overdue(con) ? -ETIMEDOUT : 0;
}

/*
 * Moves each replacement of @link on, and calls @replaced for each that is done.
 * Returns true if some are under way, so that their time limits have to be watched.
 */
bool rtrs_clt_replace_step(struct rtrs_clt_link *link, rtrs_clt_replaced_fn *replaced)
{
	bool under_way = false;
	u32 cid;

	for (cid = 0; cid < rtrs_clt_link_nr_cons(link) && !rtrs_clt_link_has_failed(link); cid++) {
		struct rtrs_clt_con *con = link->cons[cid];
		enum rtrs_clt_con_health health = rtrs_clt_con_health(con);
		struct rtrs_reason cause;

		if (health == RTRS_CON_SOUND)
			continue;
		under_way = true;
		if (health != RTRS_CON_FAILED) {
			if (rtrs_clt_replace_advance(con, replaced))
				rtrs_clt_link_replacement_failed(con);
			continue;
		}
		cause = con->failure;
		if (rtrs_clt_replace_is_hopeless(link) || rtrs_clt_replace_begin(con))
			rtrs_clt_link_fail(link, cause.err, cause.what, cause.detail);
	}
	return under_way;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Taking back the requests that the consumer has aborted, from a link that is up.
 *
 * A request may complete only when the server cannot reach its memory (guarantee 1).
 * A copied request exposes none, so it is abandoned at once: it completes in doubt,
 * and stays attached to its connection until the reply says that it is over. For a
 * registered request the client first sends WITHDRAW. The server promises to leave
 * the memory alone, and the client then invalidates the rkey. Without that promise,
 * the server's next access would break the connection.
 *
 * A server without the cut makes no such promise, so its link is dropped instead.
 */
#include "abort.h"
#include "con.h"
#include "core/congestion.h"
#include "link.h"
#include "proto.h"
#include "request.h"

#define RTRS_WITHDRAW_REPEAT		(HZ / 5)
/* After this time without an answer to WITHDRAW, the connection is replaced (guarantee 8). */
#define RTRS_WITHDRAW_TIMEOUT_MS	2000

/* WITHDRAW can overtake its request, or find the server busy with the data, so it is repeated. */
static void rtrs_clt_abort_ask_server(struct rtrs_clt_con *con, struct rtrs_permit *permit)
{
	struct rtrs_clt_link *link = con->link;
	u32 timeout_ms = rtrs_congestion_patience_ms(link->congestion, RTRS_WITHDRAW_TIMEOUT_MS);

	if (permit->nr_withdraws && time_before(jiffies, permit->withdraw_at))
		return;
	if (permit->nr_withdraws * RTRS_WITHDRAW_REPEAT >= msecs_to_jiffies(timeout_ms)) {
		rtrs_con_fail_alone(&con->base, -ETIMEDOUT, "a request cannot be taken back", NULL);
	} else if (link->proto->send_withdraw(con, permit->slot)) {
		permit->withdraw_at = jiffies + RTRS_WITHDRAW_REPEAT;
		permit->nr_withdraws++;
	}
}

/*
 * Takes back what can be taken back now. Requests that were not yet sent go to
 * @unsent, for the caller to fail. Returns true if it has to be called again.
 *
 * The caller holds the session's lock, which keeps the link's connections in place.
 */
bool rtrs_clt_abort_on_link(struct rtrs_clt_link *link, struct list_head *unsent)
{
	struct rtrs_clt_req *req;
	bool again = false;

	lockdep_assert_held(link->params.lock);
	for (req = link->reqs; req < link->reqs + link->depth; req++) {
		struct rtrs_clt_con *con = READ_ONCE(req->con);
		struct rtrs_permit *permit;

		if (!con)
			continue;
		switch (rtrs_clt_req_take_back(con, req, &permit)) {
		case RTRS_CLT_TAKEN_UNSENT:
			list_add_tail(&permit->entry, unsent);
			break;
		case RTRS_CLT_TAKEN_ABANDONED:
			rtrs_clt_permit_give_up(permit, link->params.settings, -ETIMEDOUT);
			break;
		case RTRS_CLT_TAKEN_NOT_YET:
			if (link->proto->has_cut)
				rtrs_clt_abort_ask_server(con, permit);
			else
				rtrs_clt_link_fail(link, -ETIMEDOUT, "a request timed out", NULL);
			again = true;
			break;
		case RTRS_CLT_TAKEN_SOON:
			again = true;
			break;
		case RTRS_CLT_TAKEN_NOTHING:
			break;
		}
	}
	return again;
}

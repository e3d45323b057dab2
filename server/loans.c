// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sharing data buffers among the flows of a session, once its caches may not grow.
 *
 * A flow can always have the buffers of one request on loan. It can have more while it
 * holds no more than the session has left, so some always remains for the others. So a
 * flow whose requests never end stops no other (guarantee 7). Within a flow, requests
 * are served in the order in which they have asked, whichever connection they are on.
 */
#include "loans.h"
#include "poller.h"

void rtrs_srv_loans_init(struct rtrs_srv_loans *loans)
{
	spin_lock_init(&loans->lock);
	INIT_LIST_HEAD(&loans->list);
}

/* Returns the oldest loan of @flow that waits, and adds up the bytes of those that do not. */
static struct rtrs_srv_loan *rtrs_srv_loans_scan(struct rtrs_srv_loans *loans, u32 flow, u64 *held)
{
	struct rtrs_srv_loan *loan, *oldest = NULL;

	lockdep_assert_held(&loans->lock);
	*held = 0;
	list_for_each_entry(loan, &loans->list, entry) {
		if (loan->flow != flow)
			continue;
		*held += loan->bytes;
		if (!loan->bytes && !oldest)
			oldest = loan;
	}
	return oldest;
}

/* Has the poller of the request that is next in @flow try again. */
static void rtrs_srv_loans_pass_turn(struct rtrs_srv_loans *loans, u32 flow)
{
	u64 held;
	struct rtrs_srv_loan *next = rtrs_srv_loans_scan(loans, flow, &held);

	if (next)
		rtrs_srv_poller_kick(next->poller);
}

/*
 * Asks for @bytes when the session has @left. The caller has set the flow and the poller.
 * A loan that has to wait keeps its turn, until it is granted or rtrs_srv_loan_end().
 */
enum rtrs_srv_loan_answer rtrs_srv_loan_ask(struct rtrs_srv_loans *loans,
					    struct rtrs_srv_loan *loan, u32 bytes, u64 left)
{
	enum rtrs_srv_loan_answer answer = RTRS_SRV_LOAN_WAIT;
	u64 held;

	spin_lock_irq(&loans->lock);
	loan->bytes = 0;
	if (list_empty(&loan->entry))
		list_add_tail(&loan->entry, &loans->list);
	if (rtrs_srv_loans_scan(loans, loan->flow, &held) == loan &&
	    (!held || held + bytes <= left)) {
		loan->bytes = bytes;
		answer = held ? RTRS_SRV_LOAN_FURTHER : RTRS_SRV_LOAN_FIRST;
	}
	spin_unlock_irq(&loans->lock);
	return answer;
}

/* The memory for a loan that was granted could not be had, so it waits again. */
void rtrs_srv_loan_postpone(struct rtrs_srv_loans *loans, struct rtrs_srv_loan *loan)
{
	spin_lock_irq(&loans->lock);
	loan->bytes = 0;
	spin_unlock_irq(&loans->lock);
}

/* Buffers can outlast their request, so a granted loan moves from it to one of them. */
void rtrs_srv_loan_move(struct rtrs_srv_loans *loans, struct rtrs_srv_loan *from,
			struct rtrs_srv_loan *to)
{
	spin_lock_irq(&loans->lock);
	to->flow = from->flow;
	to->bytes = from->bytes;
	list_replace_init(&from->entry, &to->entry);
	rtrs_srv_loans_pass_turn(loans, to->flow);
	spin_unlock_irq(&loans->lock);
}

/* Ends a loan, or the wait for one. It does nothing if there is neither. Any context. */
void rtrs_srv_loan_end(struct rtrs_srv_loans *loans, struct rtrs_srv_loan *loan)
{
	unsigned long flags;

	if (list_empty(&loan->entry))
		return;
	spin_lock_irqsave(&loans->lock, flags);
	list_del_init(&loan->entry);
	rtrs_srv_loans_pass_turn(loans, loan->flow);
	spin_unlock_irqrestore(&loans->lock, flags);
}

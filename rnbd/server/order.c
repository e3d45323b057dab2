// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Service requests run side by side, so that one that waits for its disk delays no other.
 * A client that has stopped waiting for an answer still relies on their order, in three ways:
 *
 * - OPENs of one name run one after another.
 * - An OPEN starts when the CLOSEs and RELEASEs before it have closed their mappings.
 * - A RELEASE withdraws the OPENs of its claim that came before it.
 *
 * A CLOSE cannot overtake the OPEN that it undoes, since it needs that one's device id.
 */
#include <linux/sched.h>
#include <linux/string.h>

#include "order.h"
#include "proto.h"

/* A client with claims asks again, and its request holds a slot for as long as it waits. */
#define RNBD_SRV_ORDER_WAIT		(HZ / 10)
/* Any other asks only once, and ours gives up after 30 s. */
#define RNBD_SRV_ORDER_WAIT_LEGACY	(25 * HZ)

void rnbd_srv_order_init(struct rnbd_srv_order *order)
{
	spin_lock_init(&order->lock);
	INIT_LIST_HEAD(&order->tickets);
	init_waitqueue_head(&order->wait);
}

static void rnbd_srv_order_withdraw(struct rnbd_srv_order *order, const u8 *token)
{
	struct rnbd_srv_ticket *ticket;

	lockdep_assert_held(&order->lock);
	list_for_each_entry(ticket, &order->tickets, node)
		if (ticket->token && !memcmp(ticket->token, token, RNBD_ID_SIZE))
			WRITE_ONCE(ticket->withdrawn, true);
}

/* @name and @token must last until the ticket leaves. This does not sleep. */
void rnbd_srv_order_enter(struct rnbd_srv_order *order, struct rnbd_srv_ticket *ticket,
			  const char *name, const u8 *token)
{
	*ticket = (struct rnbd_srv_ticket){ .name = name, .token = token };
	spin_lock(&order->lock);
	if (!name && token)
		rnbd_srv_order_withdraw(order, token);
	list_add_tail(&ticket->node, &order->tickets);
	spin_unlock(&order->lock);
}

static bool rnbd_srv_order_lets_open(struct rnbd_srv_order *order,
				     const struct rnbd_srv_ticket *ticket)
{
	const struct rnbd_srv_ticket *first;

	spin_lock(&order->lock);
	list_for_each_entry(first, &order->tickets, node)
		if (!first->name || !strcmp(first->name, ticket->name))
			break;
	spin_unlock(&order->lock);
	return first == ticket;
}

/* Returns 0 when the OPEN with this @ticket may start, or -EINPROGRESS if that takes too long. */
int rnbd_srv_order_await(struct rnbd_srv_order *order, const struct rnbd_srv_ticket *ticket)
{
	if (wait_event_timeout(order->wait, rnbd_srv_order_lets_open(order, ticket),
			       ticket->token ? RNBD_SRV_ORDER_WAIT : RNBD_SRV_ORDER_WAIT_LEGACY))
		return 0;
	return -EINPROGRESS;
}

/* @to takes the place of @from, with copies of its @name and @token that last longer. */
void rnbd_srv_order_pass_on(struct rnbd_srv_order *order, struct rnbd_srv_ticket *from,
			    struct rnbd_srv_ticket *to, const char *name, const u8 *token)
{
	spin_lock(&order->lock);
	*to = (struct rnbd_srv_ticket){ .name = name, .token = token };
	to->withdrawn = from->withdrawn;
	list_replace(&from->node, &to->node);
	spin_unlock(&order->lock);
}

/* Once the lock is dropped, the session of @order may be freed. */
void rnbd_srv_order_leave(struct rnbd_srv_order *order, struct rnbd_srv_ticket *ticket)
{
	spin_lock(&order->lock);
	list_del(&ticket->node);
	wake_up_all(&order->wait);
	spin_unlock(&order->lock);
}

static bool rnbd_srv_order_is_empty(struct rnbd_srv_order *order)
{
	guard(spinlock)(&order->lock);
	return list_empty(&order->tickets);
}

/* Waits for the OPENs that have outlasted their requests. */
void rnbd_srv_order_await_empty(struct rnbd_srv_order *order)
{
	wait_event_idle(order->wait, rnbd_srv_order_is_empty(order));
}

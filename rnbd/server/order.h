/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The order among a session's requests that open and close mappings.
 */
#ifndef RNBD_SERVER_ORDER_H
#define RNBD_SERVER_ORDER_H

#include <linux/list.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

/**
 * struct rnbd_srv_order - the tickets of one session
 * @lock: guards @tickets
 * @tickets: in the order in which their requests have arrived
 * @wait: is woken when a ticket leaves
 */
struct rnbd_srv_order {
	spinlock_t lock;	/* never taken in an interrupt */
	struct list_head tickets;
	wait_queue_head_t wait;
};

/**
 * struct rnbd_srv_ticket - an OPEN that has not ended, or a CLOSE or RELEASE that has not begun
 * @node: among its session's tickets
 * @name: what an OPEN asks for; NULL for the other two
 * @token: the claim that the request names, or NULL
 * @withdrawn: a RELEASE of @token has arrived after this OPEN
 * @in_driver: the OPEN is in a call to the block device's driver, which can take any time
 */
struct rnbd_srv_ticket {
	struct list_head node;
	const char *name;
	const u8 *token;
	bool withdrawn;
	bool in_driver;
};

void rnbd_srv_order_init(struct rnbd_srv_order *order);
void rnbd_srv_order_enter(struct rnbd_srv_order *order, struct rnbd_srv_ticket *ticket,
			  const char *name, const u8 *token);
int rnbd_srv_order_await(struct rnbd_srv_order *order, const struct rnbd_srv_ticket *ticket);
void rnbd_srv_order_pass_on(struct rnbd_srv_order *order, struct rnbd_srv_ticket *from,
			    struct rnbd_srv_ticket *to, const char *name, const u8 *token);
void rnbd_srv_order_await_empty(struct rnbd_srv_order *order);
void rnbd_srv_order_leave(struct rnbd_srv_order *order, struct rnbd_srv_ticket *ticket);

#endif /* RNBD_SERVER_ORDER_H */

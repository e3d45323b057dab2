/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which flows of a session have data buffers on loan, and which wait for some.
 */
#ifndef RTRS_SRV_LOANS_H
#define RTRS_SRV_LOANS_H

#include <linux/list.h>
#include <linux/spinlock.h>

struct rtrs_srv_poller;

/* The loans of a session, in the order in which they were asked for. */
struct rtrs_srv_loans {
	/* Guards @list and its members. It nests inside a connection's lock. */
	spinlock_t lock;
	struct list_head list;
};

/* The data buffers of one request. While @bytes is 0, the request waits for them. */
struct rtrs_srv_loan {
	/* This is empty unless the loan has been asked for. */
	struct list_head entry;
	u32 flow;
	u32 bytes;
	/* The poller of the request that waits. */
	struct rtrs_srv_poller *poller;
};

enum rtrs_srv_loan_answer {
	RTRS_SRV_LOAN_WAIT,
	/* The flow has no other loan, so this one is granted whatever the limits say. */
	RTRS_SRV_LOAN_FIRST,
	RTRS_SRV_LOAN_FURTHER,
};

void rtrs_srv_loans_init(struct rtrs_srv_loans *loans);
enum rtrs_srv_loan_answer rtrs_srv_loan_ask(struct rtrs_srv_loans *loans,
					    struct rtrs_srv_loan *loan, u32 bytes, u64 left);
void rtrs_srv_loan_postpone(struct rtrs_srv_loans *loans, struct rtrs_srv_loan *loan);
void rtrs_srv_loan_move(struct rtrs_srv_loans *loans, struct rtrs_srv_loan *from,
			struct rtrs_srv_loan *to);
void rtrs_srv_loan_end(struct rtrs_srv_loans *loans, struct rtrs_srv_loan *loan);

#endif /* RTRS_SRV_LOANS_H */

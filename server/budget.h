/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The limits on the memory that clients can make the server hold.
 */
#ifndef RTRS_SRV_BUDGET_H
#define RTRS_SRV_BUDGET_H

#include <linux/atomic.h>
#include <linux/gfp.h>

/**
 * enum rtrs_srv_charge - on what grounds memory is taken
 * @RTRS_SRV_FIXED: a link cannot work without it. It is granted up to the budget.
 * @RTRS_SRV_ELASTIC: load asks for it. It is granted up to three quarters of the
 *	budget, and up to the limit of one session.
 * @RTRS_SRV_RELIEF: it gives credits to a connection whose own are all stuck in disks.
 *	It is granted up to the budget, and a little beyond the limit of one session.
 *	Once granted, it is elastic.
 * @RTRS_SRV_BORROWED: it serves one request of a flow at a time, when elastic
 *	memory is denied. It is always granted.
 *
 * The limit of a session's identity applies in the same way as the budget.
 */
enum rtrs_srv_charge {
	RTRS_SRV_FIXED,
	RTRS_SRV_ELASTIC,
	RTRS_SRV_RELIEF,
	RTRS_SRV_BORROWED,
};

/* The bytes that are charged to a session or to the module, and the elastic part. */
struct rtrs_srv_account {
	atomic_long_t total;
	atomic_long_t elastic;
	/* Ties a session to its identity, or is NULL. It belongs to identity.c. */
	struct rtrs_srv_member *member;
};

bool rtrs_srv_budget_charge(struct rtrs_srv_account *account, size_t bytes,
			    enum rtrs_srv_charge type);
void rtrs_srv_budget_uncharge(struct rtrs_srv_account *account, size_t bytes,
			      enum rtrs_srv_charge type);
bool rtrs_srv_budget_has_room(size_t bytes);
u64 rtrs_srv_budget_left(const struct rtrs_srv_account *account);
unsigned long rtrs_srv_budget_elastic_pages(void);
const char *rtrs_srv_budget_shortage(void);
gfp_t rtrs_srv_budget_gfp(enum rtrs_srv_charge type);

static inline bool rtrs_srv_add_up_to(atomic_long_t *counter, size_t bytes, u64 limit)
{
	long old = atomic_long_read(counter);

	do {
		if ((u64)old + bytes > limit)
			return false;
	} while (!atomic_long_try_cmpxchg(counter, &old, old + bytes));
	return true;
}

#endif /* RTRS_SRV_BUDGET_H */

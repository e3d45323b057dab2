/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the sessions of one identity hold together, and the limits on that.
 */
#ifndef RTRS_SRV_IDENTITY_H
#define RTRS_SRV_IDENTITY_H

#include <linux/kref.h>
#include <linux/limits.h>
#include <linux/list.h>
#include <linux/spinlock.h>

#include "rtrs.h"
#include "budget.h"

#define RTRS_SRV_NO_LIMIT	ULONG_MAX

struct rtrs_srv_identity {
	/* identity-sysfs.c writes the limits at any time. */
	unsigned long max_sessions;
	unsigned long max_memory;
	/* The bytes that are charged to all its members, retired or not. */
	atomic_long_t memory;
	/* The part of those that is borrowed. */
	atomic_long_t borrowed;

	/* rtrs_srv_identity_mutex guards these two. */

	/* The members that are not retired. */
	unsigned int nr_sessions;
	struct list_head entry;

	/* Pollers read the list, so it has this lock of its own. */
	spinlock_t retired_lock;
	struct list_head retired;

	/* There is a reference for each member, and one for a directory in sysfs. */
	struct kref refs;
	char name[RTRS_IDENTITY_MAX + 1];
};

struct rtrs_srv_identity *rtrs_srv_identity_get(const char *name);
void rtrs_srv_identity_put(struct rtrs_srv_identity *identity);
bool rtrs_srv_identity_is_full(const char *name);

/* These take a session's account, and do nothing if the session has no identity. */
int rtrs_srv_identity_join(struct rtrs_srv_account *account, const char *name);
void rtrs_srv_identity_retire(struct rtrs_srv_account *account);
void rtrs_srv_identity_leave(struct rtrs_srv_account *account);
bool rtrs_srv_identity_charge(struct rtrs_srv_account *account, size_t bytes,
			      enum rtrs_srv_charge type);
void rtrs_srv_identity_uncharge(struct rtrs_srv_account *account, size_t bytes,
				enum rtrs_srv_charge type);
s64 rtrs_srv_identity_elastic_left(const struct rtrs_srv_account *account);
bool rtrs_srv_identity_is_short(struct rtrs_srv_account *account);

#endif /* RTRS_SRV_IDENTITY_H */

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The limits of an identity. Every authenticated session is a member of its
 * identity, whether that has limits or not, so a limit that is set later finds
 * the present use counted.
 *
 * A member is retired when its session has given up its name. It may hold memory
 * for as long as a request is stuck, but it must not keep its own client from
 * coming back after a reboot.
 */
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "core/wire.h"
#include "identity.h"

struct rtrs_srv_member {
	struct rtrs_srv_identity *identity;
	/* Its part of the identity's memory. */
	atomic_long_t memory;
	/* Its place among the identity's retired members. Until then this is empty. */
	struct list_head entry;
};

/* This mutex comes inside rtrs_srv_mutex, and no request ever waits for it. */
static DEFINE_MUTEX(rtrs_srv_identity_mutex);
static LIST_HEAD(rtrs_srv_identities);

static struct rtrs_srv_identity *rtrs_srv_identity_find(const char *name)
{
	struct rtrs_srv_identity *identity;

	lockdep_assert_held(&rtrs_srv_identity_mutex);
	list_for_each_entry(identity, &rtrs_srv_identities, entry)
		if (!strcmp(identity->name, name))
			return identity;
	return NULL;
}

static struct rtrs_srv_identity *rtrs_srv_identity_create(const char *name)
{
	struct rtrs_srv_identity *identity;

	lockdep_assert_held(&rtrs_srv_identity_mutex);
	identity = kzalloc_obj(*identity, GFP_KERNEL | __GFP_NOWARN);
	if (!identity)
		return NULL;
	identity->max_sessions = RTRS_SRV_NO_LIMIT;
	identity->max_memory = RTRS_SRV_NO_LIMIT;
	spin_lock_init(&identity->retired_lock);
	INIT_LIST_HEAD(&identity->retired);
	kref_init(&identity->refs);
	strscpy(identity->name, name, sizeof(identity->name));
	list_add(&identity->entry, &rtrs_srv_identities);
	return identity;
}

/* Finds or creates an identity, and takes a reference. Returns NULL if memory is short. */
struct rtrs_srv_identity *rtrs_srv_identity_get(const char *name)
{
	struct rtrs_srv_identity *identity;

	mutex_lock(&rtrs_srv_identity_mutex);
	identity = rtrs_srv_identity_find(name);
	if (identity)
		kref_get(&identity->refs);
	else
		identity = rtrs_srv_identity_create(name);
	mutex_unlock(&rtrs_srv_identity_mutex);
	return identity;
}

static void rtrs_srv_identity_free(struct kref *refs)
{
	struct rtrs_srv_identity *identity = container_of(refs, struct rtrs_srv_identity, refs);

	lockdep_assert_held(&rtrs_srv_identity_mutex);
	WARN_ON_ONCE(atomic_long_read(&identity->memory));
	list_del(&identity->entry);
	kfree(identity);
}

void rtrs_srv_identity_put(struct rtrs_srv_identity *identity)
{
	mutex_lock(&rtrs_srv_identity_mutex);
	kref_put(&identity->refs, rtrs_srv_identity_free);
	mutex_unlock(&rtrs_srv_identity_mutex);
}

/*
 * Returns whether the identity may have no further session. The answer holds for
 * as long as the caller holds rtrs_srv_mutex, under which sessions are created.
 */
bool rtrs_srv_identity_is_full(const char *name)
{
	struct rtrs_srv_identity *identity;
	bool full;

	mutex_lock(&rtrs_srv_identity_mutex);
	identity = rtrs_srv_identity_find(name);
	full = identity && identity->nr_sessions >= READ_ONCE(identity->max_sessions);
	mutex_unlock(&rtrs_srv_identity_mutex);
	return full;
}

/* Counts a new session. @name is empty if its client has not authenticated. */
int rtrs_srv_identity_join(struct rtrs_srv_account *account, const char *name)
{
	struct rtrs_srv_member *member;

	if (!*name)
		return 0;
	member = kzalloc_obj(*member, GFP_KERNEL | __GFP_NOWARN);
	if (!member)
		return -ENOMEM;
	member->identity = rtrs_srv_identity_get(name);
	if (!member->identity) {
		kfree(member);
		return -ENOMEM;
	}
	INIT_LIST_HEAD(&member->entry);
	account->member = member;

	mutex_lock(&rtrs_srv_identity_mutex);
	WRITE_ONCE(member->identity->nr_sessions, member->identity->nr_sessions + 1);
	mutex_unlock(&rtrs_srv_identity_mutex);
	return 0;
}

/* Stops counting a session against max_sessions. A second call does nothing. May sleep. */
void rtrs_srv_identity_retire(struct rtrs_srv_account *account)
{
	struct rtrs_srv_member *member = account->member;

	if (!member)
		return;
	mutex_lock(&rtrs_srv_identity_mutex);
	if (list_empty(&member->entry)) {
		spin_lock(&member->identity->retired_lock);
		list_add(&member->entry, &member->identity->retired);
		spin_unlock(&member->identity->retired_lock);
		WRITE_ONCE(member->identity->nr_sessions, member->identity->nr_sessions - 1);
	}
	mutex_unlock(&rtrs_srv_identity_mutex);
}

/* Forgets a session that is charged nothing any more. May sleep. */
void rtrs_srv_identity_leave(struct rtrs_srv_account *account)
{
	struct rtrs_srv_member *member = account->member;

	if (!member)
		return;
	rtrs_srv_identity_retire(account);
	spin_lock(&member->identity->retired_lock);
	list_del(&member->entry);
	spin_unlock(&member->identity->retired_lock);
	rtrs_srv_identity_put(member->identity);
	kfree(member);
}

/*
 * What retired members still hold is not held against a new link. That allowance
 * is at most the limit itself, so a client that reboots again and again over a
 * stuck disk cannot pile up memory. Nor do the buffers count that stuck disks have
 * borrowed.
 */
static u64 rtrs_srv_identity_fixed_limit(struct rtrs_srv_identity *identity)
{
	unsigned long limit = READ_ONCE(identity->max_memory), retired = 0;
	struct rtrs_srv_member *member;

	spin_lock(&identity->retired_lock);
	list_for_each_entry(member, &identity->retired, entry)
		retired += atomic_long_read(&member->memory);
	spin_unlock(&identity->retired_lock);
	return size_add(size_add(limit, min(retired, limit)),
			atomic_long_read(&identity->borrowed));
}

/* The last quarter is left for the identity's new paths, however busy the others are. */
static u64 rtrs_srv_identity_elastic_limit(const struct rtrs_srv_identity *identity)
{
	return min_t(u64, READ_ONCE(identity->max_memory) / 4 * 3, S64_MAX);
}

/* Returns the elastic bytes that max_memory leaves, which can be less than none. */
s64 rtrs_srv_identity_elastic_left(const struct rtrs_srv_account *account)
{
	const struct rtrs_srv_member *member = account->member;

	if (!member)
		return S64_MAX;
	return rtrs_srv_identity_elastic_limit(member->identity) -
	       atomic_long_read(&member->identity->memory);
}

/* Returns whether the bytes are granted. */
bool rtrs_srv_identity_charge(struct rtrs_srv_account *account, size_t bytes,
			      enum rtrs_srv_charge type)
{
	struct rtrs_srv_member *member = account->member;
	u64 limit = U64_MAX;

	if (!member)
		return true;
	if (type == RTRS_SRV_BORROWED)
		atomic_long_add(bytes, &member->identity->borrowed);
	else if (type == RTRS_SRV_ELASTIC)
		limit = rtrs_srv_identity_elastic_limit(member->identity);
	else
		limit = rtrs_srv_identity_fixed_limit(member->identity);
	if (!rtrs_srv_add_up_to(&member->identity->memory, bytes, limit))
		return false;
	atomic_long_add(bytes, &member->memory);
	return true;
}

void rtrs_srv_identity_uncharge(struct rtrs_srv_account *account, size_t bytes,
				enum rtrs_srv_charge type)
{
	struct rtrs_srv_member *member = account->member;

	if (!member)
		return;
	atomic_long_sub(bytes, &member->memory);
	atomic_long_sub(bytes, &member->identity->memory);
	if (type == RTRS_SRV_BORROWED)
		atomic_long_sub(bytes, &member->identity->borrowed);
}

/* Returns whether max_memory is the likely reason why a link could not have a receive buffer. */
bool rtrs_srv_identity_is_short(struct rtrs_srv_account *account)
{
	struct rtrs_srv_member *member = account->member;
	size_t largest = 2 * PAGE_ALIGN(RTRS_MAX_INLINE_SIZE);

	return member && (u64)atomic_long_read(&member->identity->memory) + largest >
			 rtrs_srv_identity_fixed_limit(member->identity);
}

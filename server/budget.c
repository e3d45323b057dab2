// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The memory budget. Queues and buffers are charged when they are allocated and
 * uncharged when they are freed, so a request that finds its buffers ready
 * touches none of these shared counters.
 */
#include <linux/highmem.h>
#include <linux/mm.h>

#include "core/wire.h"
#include "budget.h"
#include "identity.h"
#include "params.h"

/* What all sessions and connections hold. */
static struct rtrs_srv_account rtrs_srv_charged;

/* A 32-bit host cannot put buffers in its high memory, nor count more than a long holds. */
static u64 rtrs_srv_budget(void)
{
	u64 mb = READ_ONCE(rtrs_srv_params.memory_budget_mb);
	u64 low_pages = totalram_pages() - totalhigh_pages();

	return min_t(u64, mb ? mb * SZ_1M : low_pages * PAGE_SIZE / 2, LONG_MAX);
}

bool rtrs_srv_budget_has_room(size_t bytes)
{
	return (u64)atomic_long_read(&rtrs_srv_charged.total) + bytes <= rtrs_srv_budget();
}

unsigned long rtrs_srv_budget_elastic_pages(void)
{
	return atomic_long_read(&rtrs_srv_charged.elastic) >> PAGE_SHIFT;
}

/* Returns the likely reason why a link could not have a fixed buffer, for the log. */
const char *rtrs_srv_budget_shortage(void)
{
	size_t largest = rtrs_srv_params.max_chunk_size + RTRS_MAX_INLINE_SIZE;

	return rtrs_srv_budget_has_room(largest) ? "out of memory" : "memory_budget_mb is used up";
}

/* The last quarter of the budget is left for new clients, however busy the others are. */
static u64 rtrs_srv_elastic_budget(void)
{
	return rtrs_srv_budget() / 4 * 3;
}

static u64 rtrs_srv_session_limit(void)
{
	return (u64)READ_ONCE(rtrs_srv_params.session_memory_mb) * SZ_1M;
}

/* A window doubles when it is stuck, so all relief is at most two buffers for each slot. */
static u64 rtrs_srv_relief_limit(void)
{
	size_t buffer = 2 * PAGE_ALIGN(RTRS_MAX_INLINE_SIZE);

	return rtrs_srv_session_limit() + 2ULL * rtrs_srv_params.sess_queue_depth * buffer;
}

/* Returns the elastic bytes that the limits of the session, its identity and the server leave. */
u64 rtrs_srv_budget_left(const struct rtrs_srv_account *account)
{
	s64 own = rtrs_srv_session_limit() - atomic_long_read(&account->elastic);
	s64 all = rtrs_srv_elastic_budget() - atomic_long_read(&rtrs_srv_charged.total);

	return max_t(s64, min3(own, all, rtrs_srv_identity_elastic_left(account)), 0);
}

static bool rtrs_srv_charge_elastic(struct rtrs_srv_account *account, size_t bytes,
				    u64 session_limit, u64 budget)
{
	if (!rtrs_srv_add_up_to(&account->elastic, bytes, session_limit))
		return false;
	if (!rtrs_srv_add_up_to(&rtrs_srv_charged.total, bytes, budget)) {
		atomic_long_sub(bytes, &account->elastic);
		return false;
	}
	atomic_long_add(bytes, &rtrs_srv_charged.elastic);
	return true;
}

static bool rtrs_srv_charge_server(struct rtrs_srv_account *account, size_t bytes,
				   enum rtrs_srv_charge type)
{
	if (type == RTRS_SRV_FIXED)
		return rtrs_srv_add_up_to(&rtrs_srv_charged.total, bytes, rtrs_srv_budget());
	if (type == RTRS_SRV_ELASTIC)
		return rtrs_srv_charge_elastic(account, bytes, rtrs_srv_session_limit(),
					       rtrs_srv_elastic_budget());
	if (type == RTRS_SRV_RELIEF)
		return rtrs_srv_charge_elastic(account, bytes, rtrs_srv_relief_limit(),
					       rtrs_srv_budget());
	atomic_long_add(bytes, &rtrs_srv_charged.total);
	return true;
}

/*
 * Returns whether the bytes are granted. @account is the session's. It is NULL
 * for a connection's queues, which are fixed and exist before the session does.
 */
bool rtrs_srv_budget_charge(struct rtrs_srv_account *account, size_t bytes,
			    enum rtrs_srv_charge type)
{
	if (!account)
		return rtrs_srv_charge_server(NULL, bytes, type);
	if (!rtrs_srv_identity_charge(account, bytes, type))
		return false;
	if (!rtrs_srv_charge_server(account, bytes, type)) {
		rtrs_srv_identity_uncharge(account, bytes, type);
		return false;
	}
	atomic_long_add(bytes, &account->total);
	return true;
}

void rtrs_srv_budget_uncharge(struct rtrs_srv_account *account, size_t bytes,
			      enum rtrs_srv_charge type)
{
	atomic_long_sub(bytes, &rtrs_srv_charged.total);
	if (!account)
		return;
	atomic_long_sub(bytes, &account->total);
	rtrs_srv_identity_uncharge(account, bytes, type);
	if (type == RTRS_SRV_ELASTIC || type == RTRS_SRV_RELIEF) {
		atomic_long_sub(bytes, &account->elastic);
		atomic_long_sub(bytes, &rtrs_srv_charged.elastic);
	}
}

/*
 * No allocation for a client may call the OOM killer. One that is made for a
 * request must not wait for writeback either (guarantee 7).
 */
gfp_t rtrs_srv_budget_gfp(enum rtrs_srv_charge type)
{
	if (type == RTRS_SRV_FIXED)
		return GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	return GFP_NOIO | __GFP_NORETRY | __GFP_NOWARN;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Under memory pressure the server frees every idle data buffer. It cannot free
 * receive buffers here, because the client has to return their credits first.
 * Each link's tick asks for those.
 */
#include <linux/shrinker.h>

#include "budget.h"
#include "buffers.h"
#include "link.h"
#include "module.h"
#include "shrinker.h"

static struct shrinker *rtrs_srv_shrinker;

static unsigned long rtrs_srv_shrink_count(struct shrinker *shrinker, struct shrink_control *sc)
{
	return rtrs_srv_budget_elastic_pages() ?: SHRINK_EMPTY;
}

static unsigned long rtrs_srv_shrink_scan(struct shrinker *shrinker, struct shrink_control *sc)
{
	struct rtrs_srv_link *link;
	struct rtrs_srv_con *con;
	unsigned long freed = 0;

	/* The mutex's holder may be the one whose allocation is reclaiming. */
	if (!mutex_trylock(&rtrs_srv_mutex))
		return SHRINK_STOP;
	rtrs_srv_for_each_link(link) {
		if (!link->cons.complete)
			continue;
		rtrs_srv_for_each_con(con, link)
			freed += rtrs_srv_cache_trim(con, true);
		if (freed >= sc->nr_to_scan)
			break;
	}
	mutex_unlock(&rtrs_srv_mutex);
	return freed ?: SHRINK_STOP;
}

int __init rtrs_srv_shrinker_init(void)
{
	rtrs_srv_shrinker = shrinker_alloc(0, KBUILD_MODNAME);
	if (!rtrs_srv_shrinker)
		return -ENOMEM;
	rtrs_srv_shrinker->count_objects = rtrs_srv_shrink_count;
	rtrs_srv_shrinker->scan_objects = rtrs_srv_shrink_scan;
	shrinker_register(rtrs_srv_shrinker);
	return 0;
}

void rtrs_srv_shrinker_exit(void)
{
	shrinker_free(rtrs_srv_shrinker);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What users see of a link: a path, in sysfs, in the log and in uevents.
 */
#ifndef RTRS_SRV_PATH_H
#define RTRS_SRV_PATH_H

#include "core/path.h"

struct rtrs_srv_con;
struct rtrs_srv_link;

struct rtrs_srv_path {
	/* The addresses, the name and the statistics. */
	struct rtrs_path base;
	/* The link has the path's directory. rtrs_srv_mutex guards this. */
	bool published;
	/* The path has been announced as up. */
	bool was_up;
	/* Its end has been reported, so it needs its session's directory no more. */
	bool reported_down;
};

int rtrs_srv_path_init(struct rtrs_srv_path *path, const struct kobj_type *type,
		       struct rdma_cm_id *cm_id, u32 features);
int rtrs_srv_path_publish(struct rtrs_srv_link *link);
void rtrs_srv_path_unpublish(struct rtrs_srv_link *link);
void rtrs_srv_path_report_up(struct rtrs_srv_link *link);
void rtrs_srv_path_report_replaced(struct rtrs_srv_con *con);
void rtrs_srv_path_report_down(struct rtrs_srv_link *link, const char *reason);

/* Whether two links join the same pair of addresses. */
static inline bool rtrs_srv_path_equal(const struct rtrs_srv_path *a,
				       const struct rtrs_srv_path *b)
{
	return !strcmp(a->base.name, b->base.name);
}

#endif /* RTRS_SRV_PATH_H */

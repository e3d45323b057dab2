/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cgroup that an export's IO is charged to. NULL stands for none.
 */
#ifndef RNBD_SERVER_CGROUP_H
#define RNBD_SERVER_CGROUP_H

#include <linux/err.h>
#include <linux/string.h>

#include "export-options.h"

struct bio;
struct cgroup;

#ifdef CONFIG_BLK_CGROUP
struct cgroup *rnbd_srv_cgroup_find(const char *path, const char **why);
struct cgroup *rnbd_srv_cgroup_get(struct cgroup *cgroup);
void rnbd_srv_cgroup_put(struct cgroup *cgroup);
void rnbd_srv_cgroup_charge(struct cgroup __rcu **cgroup, struct bio *bio);
#else
static inline struct cgroup *rnbd_srv_cgroup_find(const char *path, const char **why)
{
	if (!strcmp(path, RNBD_NO_CGROUP))
		return NULL;
	*why = "a cgroup needs a kernel with CONFIG_BLK_CGROUP";
	return ERR_PTR(-EOPNOTSUPP);
}

static inline struct cgroup *rnbd_srv_cgroup_get(struct cgroup *cgroup)
{
	return NULL;
}

static inline void rnbd_srv_cgroup_put(struct cgroup *cgroup)
{
}

static inline void rnbd_srv_cgroup_charge(struct cgroup __rcu **cgroup, struct bio *bio)
{
}
#endif

#endif /* RNBD_SERVER_CGROUP_H */

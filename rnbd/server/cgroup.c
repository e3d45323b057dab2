// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An export can name a cgroup, whose io controller then counts and limits its IO.
 *
 * The reference is to the cgroup and not to the controller's state, which is made
 * anew each time that the controller is enabled. While the cgroup lacks it, or once
 * the cgroup has been removed, its nearest ancestor that has it is charged.
 */
#include <linux/bio.h>
#include <linux/cgroup.h>

#include "cgroup.h"

static bool rnbd_srv_cgroup_controls_io(struct cgroup *cgroup)
{
	struct cgroup_subsys_state *css = cgroup_get_e_css(cgroup, &io_cgrp_subsys);
	bool own = css->cgroup == cgroup;

	css_put(css);
	return own;
}

/*
 * Returns a reference to the cgroup at @path in the caller's view of the version 2
 * hierarchy, or NULL if @path asks for none. A failure sets *@why.
 */
struct cgroup *rnbd_srv_cgroup_find(const char *path, const char **why)
{
	struct cgroup *cgroup;

	if (!strcmp(path, RNBD_NO_CGROUP))
		return NULL;
	cgroup = cgroup_get_from_path(path);
	if (IS_ERR(cgroup)) {
		/* ENOENT would say that the export is missing. */
		*why = "its cgroup does not exist in the cgroup v2 hierarchy";
		return ERR_PTR(-ESRCH);
	}
	if (rnbd_srv_cgroup_controls_io(cgroup))
		return cgroup;
	cgroup_put(cgroup);
	*why = "its cgroup lacks the io controller; see the parent's cgroup.subtree_control";
	return ERR_PTR(-EOPNOTSUPP);
}

struct cgroup *rnbd_srv_cgroup_get(struct cgroup *cgroup)
{
	if (cgroup)
		cgroup_get(cgroup);
	return cgroup;
}

void rnbd_srv_cgroup_put(struct cgroup *cgroup)
{
	if (cgroup)
		cgroup_put(cgroup);
}

/* *@cgroup may change meanwhile, since a cgroup outlasts its last reference by a grace period. */
void rnbd_srv_cgroup_charge(struct cgroup __rcu **cgroup, struct bio *bio)
{
	struct cgroup_subsys_state *css;
	struct cgroup *present;

	rcu_read_lock();
	present = rcu_dereference(*cgroup);
	if (present) {
		css = cgroup_get_e_css(present, &io_cgrp_subsys);
		bio_associate_blkg_from_css(bio, css);
		css_put(css);
	}
	rcu_read_unlock();
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Unloading the modules that the self-test has loaded. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../disk.h"
#include "../export.h"
#include "../identity.h"
#include "../key.h"
#include "modules.h"
#include "step.h"

#define RELEASE_WAIT_S	10

/* Returns the modules that a test would load, each before those that it needs. */
struct list modules_absent(enum side side)
{
	struct list all = split(format("rnbd_%s rtrs_%s rtrs_core rdma_cm iw_cm ib_cm %s",
				       side_names[side], side_names[side],
				       side == SERVER ? "loop" : ""), " ");
	struct list absent = {};
	const char *name;

	list_for_each(name, &all)
		if (!sysfs_has("module", name))
			list_add(&absent, name);
	return absent;
}

/* Exports, disks and keys hold no reference to their module, and would go with it. */
static bool has_other_users(enum side side)
{
	if (key_names(side).count)
		return true;
	if (side == CLIENT)
		return disks_all().count;
	return exports_all().count || export_uses().count || identities_limited().count;
}

/* A step that was killed keeps its disk open, and so the module, until its IO has failed. */
static bool unload(const char *name)
{
	double deadline = seconds_now() + RELEASE_WAIT_S;

	while (syscall(SYS_delete_module, name, O_NONBLOCK)) {
		if (seconds_now() > deadline ||
		    sysfs_list("module", format("%s/holders", name)).count)
			return false;
		step_made_progress();
		sleep_seconds(0.1);
	}
	return true;
}

/*
 * "modprobe -r" would also unload idle modules that were there before. The kernel itself
 * refuses to unload one that another module has come to need.
 */
void modules_restore(enum side side, const struct list *absent)
{
	bool in_use = has_other_users(side);
	const char *name;

	list_for_each(name, absent) {
		if (!sysfs_has("module", name))
			continue;
		if ((in_use && !same(name, "loop")) || !unload(name))
			printf("%s stays loaded, as it is in use\n", name);
	}
}

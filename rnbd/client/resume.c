// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether a disk may carry on with the device that the server has reopened for it.
 * It must be the same disk, and must still have every acknowledged write.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "resume.h"

static bool rnbd_same_device(const struct rnbd_disk_info *old, const struct rnbd_disk_info *new)
{
	const struct rnbd_disk_ids *a = &old->ids, *b = &new->ids;

	if (!rnbd_same_disk(a, b))
		return false;
	/* After a reboot the kernel's name is weak evidence, so the size must match too. */
	return rnbd_share_evidence(a, b) || rnbd_same_boot(a, b) || old->nsectors == new->nsectors;
}

/* Returns 0, or -EMEDIUMTYPE or -ESTALE with the reason in *@why. */
int rnbd_check_resume(const struct rnbd_resume_terms *terms, const struct rnbd_disk_info *new,
		      const char **why)
{
	const struct rnbd_disk_info *old = terms->info;
	bool has_ids = old->has_ids && new->has_ids;

	*why = NULL;
	if (new->block_size != old->block_size)
		*why = "the server's disk has another block size";
	else if (terms->force)
		return 0;
	else if (has_ids && !rnbd_same_device(old, new))
		*why = "the name now leads to another disk";
	else if (new->nsectors < terms->sectors_in_use)
		*why = "the server's disk has shrunk";
	if (*why)
		return -EMEDIUMTYPE;

	/* A mainline server does not say whether it has lost its cache. */
	if (!has_ids || !terms->unflushed || !old->write_cache ||
	    rnbd_same_attachment(&old->ids, &new->ids))
		return 0;
	if (rnbd_same_boot(&old->ids, &new->ids))
		*why = "the server's disk was detached with acknowledged writes in its cache";
	else
		*why = "the server rebooted with acknowledged writes in its cache";
	return -ESTALE;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_check_resume);

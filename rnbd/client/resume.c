// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether a disk may carry on with the device that the server has reopened for it.
 * It must be the same disk, and must still have every acknowledged write.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "resume.h"

static bool rnbd_same_boot(const struct rnbd_disk_ids *a, const struct rnbd_disk_ids *b)
{
	return !memcmp(a->boot_id, b->boot_id, RNBD_ID_SIZE);
}

/* The device has stayed attached to a running server, and so has kept its cache. */
static bool rnbd_same_attachment(const struct rnbd_disk_ids *a, const struct rnbd_disk_ids *b)
{
	return rnbd_same_boot(a, b) && a->disk_seq == b->disk_seq &&
	       a->start_sector == b->start_sector;
}

static bool rnbd_same_disk(const struct rnbd_disk_info *old, const struct rnbd_disk_info *new)
{
	const struct rnbd_disk_ids *a = &old->ids, *b = &new->ids;
	bool same_id = !memcmp(a->disk_id, b->disk_id, RNBD_ID_SIZE);

	/* A disk id of a lasting kind settles the question. */
	if (a->kind == b->kind && a->kind != RNBD_ID_KERNEL_NAME)
		return same_id;
	if (rnbd_same_boot(a, b))
		return rnbd_same_attachment(a, b);
	/* After a reboot the kernel's name is weak evidence, so all else must match. */
	return a->kind == b->kind && same_id && a->start_sector == b->start_sector &&
	       old->nsectors == new->nsectors;
}

/* Returns 0, or -EMEDIUMTYPE or -ESTALE with the reason in *@why. */
int rnbd_check_resume(const struct rnbd_resume_terms *terms, const struct rnbd_disk_info *new,
		      const char **why)
{
	const struct rnbd_disk_info *old = terms->info;
	bool has_ids = old->ids.known && new->ids.known;

	*why = NULL;
	if (new->block_size != old->block_size)
		*why = "the server's disk has another block size";
	else if (terms->force)
		return 0;
	else if (has_ids && !rnbd_same_disk(old, new))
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

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whether two descriptions are of the same disk. The client asks that before it
 * resumes, and the server when it looks for a disk's claims. They must agree, or a
 * client could resume on a disk whose new writer had not voided its claim.
 */
#ifndef RNBD_DISK_IDS_H
#define RNBD_DISK_IDS_H

#include <linux/string.h>

#include "proto.h"

/**
 * struct rnbd_disk_ids - all that tells which disk a name has led to
 * @boot_id: the server's
 * @evidence: a digest for each enum rnbd_id_kind, or zeroes if there is none
 * @disk_seq: the disk's number in this boot of the server
 * @start_sector: where a partition starts on its disk
 * @complete: the server has given all its evidence, and not only the best
 */
struct rnbd_disk_ids {
	u8 boot_id[RNBD_ID_SIZE];
	u8 evidence[RNBD_ID_KINDS][RNBD_ID_SIZE];
	u64 disk_seq;
	u64 start_sector;
	bool complete;
};

static inline bool rnbd_has_evidence(const struct rnbd_disk_ids *ids, enum rnbd_id_kind kind)
{
	return memchr_inv(ids->evidence[kind], 0, RNBD_ID_SIZE);
}

static inline bool rnbd_same_evidence(const struct rnbd_disk_ids *a, const struct rnbd_disk_ids *b,
				      enum rnbd_id_kind kind)
{
	return !memcmp(a->evidence[kind], b->evidence[kind], RNBD_ID_SIZE);
}

static inline bool rnbd_same_boot(const struct rnbd_disk_ids *a, const struct rnbd_disk_ids *b)
{
	return !memcmp(a->boot_id, b->boot_id, RNBD_ID_SIZE);
}

/* The device has stayed attached to a running server, and so has kept its cache. */
static inline bool rnbd_same_attachment(const struct rnbd_disk_ids *a,
					const struct rnbd_disk_ids *b)
{
	return a->disk_seq == b->disk_seq && a->start_sector == b->start_sector &&
	       rnbd_same_boot(a, b);
}

/*
 * Lasting evidence that both have settles the question, and all of it must agree.
 * Without any, the kernel's name decides after a reboot, but only between disks
 * that both have nothing better.
 */
static inline bool rnbd_same_disk(const struct rnbd_disk_ids *a, const struct rnbd_disk_ids *b)
{
	bool agreed = false, one_sided = false;
	enum rnbd_id_kind kind;

	for (kind = RNBD_ID_PARTITION; kind < RNBD_ID_KINDS; kind++) {
		int sides = rnbd_has_evidence(a, kind) + rnbd_has_evidence(b, kind);

		if (sides == 2 && !rnbd_same_evidence(a, b, kind))
			return false;
		agreed |= sides == 2;
		/* A server that gives only its best evidence never looks for a volume's. */
		if (kind != RNBD_ID_VOLUME || (a->complete && b->complete))
			one_sided |= sides == 1;
	}
	if (agreed)
		return true;
	if (rnbd_same_boot(a, b))
		return rnbd_same_attachment(a, b);
	return !one_sided && rnbd_same_evidence(a, b, RNBD_ID_KERNEL_NAME) &&
	       a->start_sector == b->start_sector;
}

/* Is there lasting evidence that both have? */
static inline bool rnbd_share_evidence(const struct rnbd_disk_ids *a, const struct rnbd_disk_ids *b)
{
	enum rnbd_id_kind kind;

	for (kind = RNBD_ID_PARTITION; kind < RNBD_ID_KINDS; kind++)
		if (rnbd_has_evidence(a, kind) && rnbd_has_evidence(b, kind))
			return true;
	return false;
}

#endif /* RNBD_DISK_IDS_H */

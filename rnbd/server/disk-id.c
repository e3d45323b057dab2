// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server gathers a digest of each kind of evidence that it has about a disk:
 * the export's id option, the hardware's id, a partition's UUID, a volume's UUID
 * and the kernel's name for the device. The best of them is the disk id.
 */

#include <crypto/sha2.h>
#include <linux/blkdev.h>
#include <linux/uuid.h>

#include "disk-id.h"
#include "export-options.h"
#include "kernel-ids.h"

#define RNBD_EVIDENCE_MAX	(sizeof(__le64) + RNBD_VOLUME_UUID_SIZE)

static_assert(RNBD_EVIDENCE_MAX >= RNBD_EXPORT_ID_MAX);

/* Clients keep disk ids in their configuration, so this recipe must never change. */
static void rnbd_srv_add_evidence(struct rnbd_disk_ids *ids, enum rnbd_id_kind kind,
				  const void *source, size_t len)
{
	u8 input[1 + RNBD_EVIDENCE_MAX] = { kind };
	u8 digest[SHA256_DIGEST_SIZE];

	len = min(len, RNBD_EVIDENCE_MAX);
	memcpy(input + 1, source, len);
	sha256(input, 1 + len, digest);
	memcpy(ids->evidence[kind], digest, RNBD_ID_SIZE);
}

/* The partitions of a disk share its hardware id, so the first sector is part of the source. */
static void rnbd_srv_ask_hardware(struct rnbd_disk_ids *ids, struct gendisk *gd)
{
	static const enum blk_unique_id types[] = { BLK_UID_NAA, BLK_UID_EUI64 };
	struct {
		__le64 start_sector;
		u8 id[16];
	} source = { .start_sector = cpu_to_le64(ids->start_sector) };
	int i, len;

	/* Device-mapper passes on the id of the disk below, which all its volumes share. */
	if (!gd->fops->get_unique_id || rnbd_srv_is_dm(gd))
		return;
	for (i = 0; i < ARRAY_SIZE(types); i++) {
		len = gd->fops->get_unique_id(gd, source.id, types[i]);
		if (len <= 0 || len > sizeof(source.id) || !memchr_inv(source.id, 0, len))
			continue;
		rnbd_srv_add_evidence(ids, RNBD_ID_HARDWARE, &source,
				      sizeof(source.start_sector) + len);
		return;
	}
}

static void rnbd_srv_ask_volume(struct rnbd_disk_ids *ids, struct gendisk *gd)
{
	struct {
		__le64 start_sector;
		char uuid[RNBD_VOLUME_UUID_SIZE];
	} source = { .start_sector = cpu_to_le64(ids->start_sector) };
	size_t len = rnbd_srv_get_volume_uuid(gd, source.uuid);

	if (len)
		rnbd_srv_add_evidence(ids, RNBD_ID_VOLUME, &source,
				      sizeof(source.start_sector) + len);
}

/* @given_id is the export's id option, or empty. This may wait for the hardware. */
void rnbd_srv_gather_disk_ids(struct rnbd_disk_ids *ids, struct block_device *bdev,
			      const char *given_id)
{
	const struct partition_meta_info *partition = bdev->bd_meta_info;
	const char *name = kobject_name(bdev_kobj(bdev));

	*ids = (struct rnbd_disk_ids){
		.disk_seq = bdev->bd_disk->diskseq,
		.start_sector = get_start_sect(bdev),
		.complete = true,
	};
	rnbd_srv_get_boot_id(ids->boot_id);
	rnbd_srv_add_evidence(ids, RNBD_ID_KERNEL_NAME, name, strlen(name));
	if (*given_id)
		rnbd_srv_add_evidence(ids, RNBD_ID_GIVEN, given_id, strlen(given_id));
	/* Only GPT gives a UUID. Other tables give a short number that is often not unique. */
	if (partition && uuid_is_valid(partition->uuid))
		rnbd_srv_add_evidence(ids, RNBD_ID_PARTITION, partition->uuid, UUID_STRING_LEN);
	rnbd_srv_ask_hardware(ids, bdev->bd_disk);
	rnbd_srv_ask_volume(ids, bdev->bd_disk);
}

/* @place is an export's name or, if there is no export, the device's path. */
void rnbd_srv_digest_place(u8 to[RNBD_ID_SIZE], const char *place)
{
	u8 digest[SHA256_DIGEST_SIZE];

	sha256(place, strlen(place), digest);
	memcpy(to, digest, RNBD_ID_SIZE);
}

/*
 * Returns the kind of evidence that serves as the disk id, from which clients make
 * a disk's stable name. A volume's UUID comes last, so that no disk has another
 * name than in release 1.0.0. Clients of that release do not ask for it, as they
 * would take a new kind of id for another disk.
 */
enum rnbd_id_kind rnbd_srv_best_evidence(const struct rnbd_disk_ids *ids, bool with_volume)
{
	enum rnbd_id_kind kind;

	for (kind = RNBD_ID_GIVEN; kind > RNBD_ID_KERNEL_NAME; kind--)
		if (rnbd_has_evidence(ids, kind))
			return kind;
	if (with_volume && rnbd_has_evidence(ids, RNBD_ID_VOLUME))
		return RNBD_ID_VOLUME;
	return RNBD_ID_KERNEL_NAME;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A disk id is a digest of the best evidence that the server has: the export's id
 * option, the hardware's id, a partition's UUID or, failing those, the kernel's
 * name for the device.
 */

#include <crypto/sha2.h>
#include <linux/blkdev.h>
#include <linux/uuid.h>

#include "disk-id.h"
#include "export-options.h"

/* Clients keep disk ids in their configuration, so this recipe must never change. */
static void rnbd_srv_set_disk_id(struct rnbd_srv_disk_id *id, enum rnbd_id_kind kind,
				 const void *source, size_t len)
{
	u8 input[1 + RNBD_EXPORT_ID_MAX] = { kind };
	u8 digest[SHA256_DIGEST_SIZE];

	len = min_t(size_t, len, RNBD_EXPORT_ID_MAX);
	memcpy(input + 1, source, len);
	sha256(input, 1 + len, digest);
	memcpy(id->bytes, digest, RNBD_ID_SIZE);
	id->kind = kind;
}

/* The partitions of a disk share its hardware id, so the first sector is part of the source. */
static bool rnbd_srv_id_from_hardware(struct rnbd_srv_disk_id *id, struct block_device *bdev)
{
	static const enum blk_unique_id types[] = { BLK_UID_NAA, BLK_UID_EUI64 };
	struct gendisk *gd = bdev->bd_disk;
	struct {
		__le64 start_sector;
		u8 id[16];
	} source = { .start_sector = cpu_to_le64(get_start_sect(bdev)) };
	int i, len;

	for (i = 0; gd->fops->get_unique_id && i < ARRAY_SIZE(types); i++) {
		len = gd->fops->get_unique_id(gd, source.id, types[i]);
		if (len <= 0 || len > sizeof(source.id) || !memchr_inv(source.id, 0, len))
			continue;
		rnbd_srv_set_disk_id(id, RNBD_ID_HARDWARE, &source,
				     sizeof(source.start_sector) + len);
		return true;
	}
	return false;
}

static bool rnbd_srv_id_from_partition(struct rnbd_srv_disk_id *id, struct block_device *bdev)
{
	const struct partition_meta_info *info = bdev->bd_meta_info;

	/* Only GPT gives a UUID. Other tables give a short number that is often not unique. */
	if (!info || !uuid_is_valid(info->uuid))
		return false;
	rnbd_srv_set_disk_id(id, RNBD_ID_PARTITION, info->uuid, UUID_STRING_LEN);
	return true;
}

/* Derives @id from the best source there is. @given_id is the export's id option, or empty. */
void rnbd_srv_derive_disk_id(struct rnbd_srv_disk_id *id, struct block_device *bdev,
			     const char *given_id)
{
	const char *name = kobject_name(bdev_kobj(bdev));

	if (*given_id)
		rnbd_srv_set_disk_id(id, RNBD_ID_GIVEN, given_id, strlen(given_id));
	else if (!rnbd_srv_id_from_hardware(id, bdev) && !rnbd_srv_id_from_partition(id, bdev))
		rnbd_srv_set_disk_id(id, RNBD_ID_KERNEL_NAME, name, strlen(name));
}

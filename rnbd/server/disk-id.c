// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ids by which a client tells, after an outage, whether a name still leads
 * to the same disk and whether this machine has rebooted.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <crypto/sha2.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/uuid.h>

#include "rnbd-srv.h"

#define RNBD_BOOT_ID_FILE	"/proc/sys/kernel/random/boot_id"

/* Clients keep disk ids in their configuration, so this recipe must never change. */
static void rnbd_srv_set_disk_id(struct rnbd_srv_map *map, enum rnbd_id_kind kind,
				 const void *source, size_t len)
{
	u8 input[1 + RNBD_EXPORT_ID_MAX] = { kind };
	u8 digest[SHA256_DIGEST_SIZE];

	len = min_t(size_t, len, RNBD_EXPORT_ID_MAX);
	memcpy(input + 1, source, len);
	sha256(input, 1 + len, digest);
	memcpy(map->disk_id, digest, RNBD_ID_SIZE);
	map->id_kind = kind;
}

static bool rnbd_srv_identify_hardware(struct rnbd_srv_map *map)
{
	static const enum blk_unique_id types[] = { BLK_UID_NAA, BLK_UID_EUI64 };
	struct gendisk *gd = map->bdev->bd_disk;
	struct {
		__le64 start_sector;
		u8 id[16];
	} source = { .start_sector = cpu_to_le64(get_start_sect(map->bdev)) };
	int i, len;

	for (i = 0; gd->fops->get_unique_id && i < ARRAY_SIZE(types); i++) {
		len = gd->fops->get_unique_id(gd, source.id, types[i]);
		if (len <= 0 || len > sizeof(source.id) || !memchr_inv(source.id, 0, len))
			continue;
		rnbd_srv_set_disk_id(map, RNBD_ID_HARDWARE, &source,
				     sizeof(source.start_sector) + len);
		return true;
	}
	return false;
}

static bool rnbd_srv_identify_partition(struct rnbd_srv_map *map)
{
	const struct partition_meta_info *info = map->bdev->bd_meta_info;

	/* Other kinds of partition table give a short number that is often not unique. */
	if (!info || !uuid_is_valid(info->uuid))
		return false;
	rnbd_srv_set_disk_id(map, RNBD_ID_PARTITION, info->uuid, UUID_STRING_LEN);
	return true;
}

/* Takes the best source there is. @given_id is the export's id option, or empty. */
void rnbd_srv_identify_disk(struct rnbd_srv_map *map, const char *given_id)
{
	const char *name = kobject_name(bdev_kobj(map->bdev));

	if (*given_id)
		rnbd_srv_set_disk_id(map, RNBD_ID_GIVEN, given_id, strlen(given_id));
	else if (!rnbd_srv_identify_hardware(map) && !rnbd_srv_identify_partition(map))
		rnbd_srv_set_disk_id(map, RNBD_ID_KERNEL_NAME, name, strlen(name));
}

/* The kernel has no function for its boot id, and ours must outlast the module. */
static int rnbd_srv_read_boot_id(uuid_t *id)
{
	char text[UUID_STRING_LEN + 1] = "";
	struct file *file;
	loff_t pos = 0;
	ssize_t len;

	scoped_with_init_fs()
		file = filp_open(RNBD_BOOT_ID_FILE, O_RDONLY, 0);
	if (IS_ERR(file))
		return PTR_ERR(file);
	len = kernel_read(file, text, UUID_STRING_LEN, &pos);
	fput(file);
	return len < 0 ? len : uuid_parse(text, id);
}

/* Read at its first use, because a built-in server starts before /proc is there. */
void rnbd_srv_get_boot_id(u8 id[RNBD_ID_SIZE])
{
	static DEFINE_MUTEX(mutex);
	static uuid_t boot_id;

	mutex_lock(&mutex);
	if (uuid_is_null(&boot_id) && rnbd_srv_read_boot_id(&boot_id)) {
		pr_warn("cannot read %s: clients will take a reload of this module for a reboot\n",
			RNBD_BOOT_ID_FILE);
		uuid_gen(&boot_id);
	}
	export_uuid(id, &boot_id);
	mutex_unlock(&mutex);
}

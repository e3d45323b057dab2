// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The one place where the server reads /proc and /sys. The kernel keeps its boot
 * id private to drivers/char/random.c. md exports no function for an array's UUID,
 * and device-mapper's would make this module depend on it.
 *
 * The boot id tells a client whether a disk's volatile cache may have been lost.
 * It must differ after a reboot, and stay the same when this module is reloaded or
 * upgraded, so the module cannot make it up.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blkdev.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/mutex.h>
#include <linux/uuid.h>

#include "kernel-ids.h"

#define RNBD_BOOT_ID_FILE	"/proc/sys/kernel/random/boot_id"

/* Reads the first line of a file, and leaves @line empty if that fails. */
static void rnbd_srv_read_line(const char *path, char *line, size_t size)
{
	struct file *file;
	loff_t pos = 0;

	memset(line, 0, size);
	scoped_with_init_fs()
		file = filp_open(path, O_RDONLY, 0);
	if (IS_ERR(file))
		return;
	kernel_read(file, line, size - 1, &pos);
	fput(file);
	*strchrnul(line, '\n') = '\0';
}

static int rnbd_srv_read_boot_id(uuid_t *id)
{
	char text[UUID_STRING_LEN + 1];

	rnbd_srv_read_line(RNBD_BOOT_ID_FILE, text, sizeof(text));
	return uuid_parse(text, id);
}

/*
 * The id is read at its first use, because a built-in server starts before /proc
 * is mounted. Without /proc it is random, so that no client misses a real reboot.
 */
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

bool rnbd_srv_is_dm(struct gendisk *gd)
{
	return str_has_prefix(gd->disk_name, "dm-");
}

/* Returns the length of the UUID of a device-mapper or md volume, or 0 if @gd has none. */
size_t rnbd_srv_get_volume_uuid(struct gendisk *gd, char uuid[RNBD_VOLUME_UUID_SIZE])
{
	char path[sizeof("/sys/dev/block/4095:1048575/dm/uuid")];
	dev_t devt = disk_devt(gd);

	scnprintf(path, sizeof(path), "/sys/dev/block/%u:%u/%s/uuid", MAJOR(devt), MINOR(devt),
		  rnbd_srv_is_dm(gd) ? "dm" : "md");
	rnbd_srv_read_line(path, uuid, RNBD_VOLUME_UUID_SIZE);
	/* An md array without a superblock shows a UUID of zeroes. */
	return uuid[strspn(uuid, "0-")] ? strlen(uuid) : 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The boot id tells a client whether a disk's volatile cache may have been lost.
 * It must differ after a reboot, and stay the same when this module is reloaded or
 * upgraded, so the module cannot make it up.
 *
 * The kernel has such an id, but keeps it private to drivers/char/random.c and
 * shows it only as a sysctl. This file is therefore the one place where the server
 * reads /proc. An id derived from anything else would also differ from the one that
 * release 1.0.0 sends, and clients would take an upgrade for a reboot.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/mutex.h>
#include <linux/uuid.h>

#include "boot-id.h"

#define RNBD_BOOT_ID_FILE	"/proc/sys/kernel/random/boot_id"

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

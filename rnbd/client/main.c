// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * rnbd-client: the module's start and end. Documentation/rnbd-client-design.rst
 * has a map of its files, and follows a request through them.
 */
#include <linux/module.h>
#include <linux/reboot.h>

#include "discover.h"
#include "disk.h"
#include "hw-queue.h"
#include "map.h"
#include "recovery.h"
#include "sysfs.h"

/* Drivers on top of ours still write while they stop, and must not wait for ever. */
static int rnbd_clt_on_reboot(struct notifier_block *nb, unsigned long action, void *unused)
{
	rnbd_clt_drain_all();
	return NOTIFY_DONE;
}

static struct notifier_block rnbd_clt_reboot_notifier = {
	.notifier_call = rnbd_clt_on_reboot,
	.priority = INT_MAX,
};

static int __init rnbd_clt_init(void)
{
	int err;

	err = rnbd_clt_io_wq_create();
	if (err)
		return err;
	err = rnbd_clt_reopen_wq_create();
	if (err)
		goto destroy_io_wq;
	err = rnbd_clt_unmap_wq_create();
	if (err)
		goto destroy_reopen_wq;
	err = rnbd_clt_register_major();
	if (err)
		goto destroy_unmap_wq;
	err = rnbd_clt_discover_init();
	if (err)
		goto unregister_major;
	err = rnbd_clt_sysfs_init();
	if (err)
		goto exit_discover;
	register_reboot_notifier(&rnbd_clt_reboot_notifier);
	return 0;

exit_discover:
	rnbd_clt_discover_exit();
unregister_major:
	rnbd_clt_unregister_major();
destroy_unmap_wq:
	rnbd_clt_unmap_wq_destroy();
destroy_reopen_wq:
	rnbd_clt_reopen_wq_destroy();
destroy_io_wq:
	rnbd_clt_io_wq_destroy();
	return err;
}

static void __exit rnbd_clt_exit(void)
{
	rnbd_clt_discover_exit();
	rnbd_clt_sysfs_stop();
	rnbd_clt_unmap_all();
	unregister_reboot_notifier(&rnbd_clt_reboot_notifier);
	rnbd_clt_sysfs_exit();
	rnbd_clt_unregister_major();
	rnbd_clt_unmap_wq_destroy();
	rnbd_clt_reopen_wq_destroy();
	rnbd_clt_io_wq_destroy();
}

/* Built in, it must start after the RDMA core and the transport. */
late_initcall(rnbd_clt_init);
module_exit(rnbd_clt_exit);

MODULE_DESCRIPTION("RNBD client: remote disks over RTRS");
MODULE_LICENSE("GPL");

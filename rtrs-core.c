// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The start and end of rtrs-core, the module that holds what the client and the
 * server have in common. Its parts are in core/.
 */
#include <linux/module.h>

#include "core/auth.h"
#include "core/fault.h"
#include "core/port.h"

static int __init rtrs_core_init(void)
{
	int err = rtrs_auth_init();

	if (err)
		return err;
	err = rtrs_port_init();
	if (err) {
		rtrs_auth_exit();
		return err;
	}
	rtrs_fault_init();
	return 0;
}

static void __exit rtrs_core_exit(void)
{
	rtrs_fault_exit();
	rtrs_port_exit();
	rtrs_auth_exit();
}

module_init(rtrs_core_init);
module_exit(rtrs_core_exit);

MODULE_DESCRIPTION("RDMA multipath transport: core");
MODULE_LICENSE("GPL");

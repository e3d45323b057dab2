// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns off the retransmission timer of Soft-RoCE's new queue pairs.
 *
 * That timer can fire on a link that loses nothing, when traffic resumes just
 * as it runs out. If Linux 6.1 then repeats a key's registration, the send queue
 * stops without an error, and mainline's modules wait for ever.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <rdma/ib_verbs.h>

static int clear_timeout(struct kprobe *probe, struct pt_regs *regs)
{
	struct ib_qp_attr *attr = (struct ib_qp_attr *)regs_get_kernel_argument(regs, 1);
	int mask = regs_get_kernel_argument(regs, 2);

	if (mask & IB_QP_TIMEOUT)
		attr->timeout = 0;
	return 0;
}

static struct kprobe modify_probe = {
	.symbol_name = "rxe_qp_from_attr",
	.pre_handler = clear_timeout,
};

static int __init no_retransmit_init(void)
{
	return register_kprobe(&modify_probe);
}
module_init(no_retransmit_init);

static void __exit no_retransmit_exit(void)
{
	unregister_kprobe(&modify_probe);
}
module_exit(no_retransmit_exit);

MODULE_DESCRIPTION("Keeps Soft-RoCE from retransmitting on a timer");
MODULE_LICENSE("GPL");

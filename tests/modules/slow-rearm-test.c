// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stalls the RDMA core's softirq between marking a completion queue idle and
 * rearming it, as an interrupt or a hypervisor can, and warns if Soft-RoCE is
 * told to destroy that queue meanwhile.
 */
#include <linux/delay.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <rdma/ib_verbs.h>

static DEFINE_PER_CPU(struct irq_poll *, rearming);

static unsigned int stall_ms;
module_param(stall_ms, uint, 0644);
MODULE_PARM_DESC(stall_ms, "For how long to stall each softirq (default: 0)");

static unsigned int stalls;
module_param(stalls, uint, 0444);
MODULE_PARM_DESC(stalls, "How often a softirq was stalled");

static int note_queue(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	this_cpu_write(rearming, (struct irq_poll *)regs_get_kernel_argument(regs, 0));
	return 0;
}

static int stall(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	unsigned int ms = READ_ONCE(stall_ms);

	stalls += !!ms;
	mdelay(ms);
	this_cpu_write(rearming, NULL);
	return 0;
}

static int check_destroy(struct kprobe *probe, struct pt_regs *regs)
{
	struct ib_cq *cq = (struct ib_cq *)regs_get_kernel_argument(regs, 0);
	int cpu;

	for_each_online_cpu(cpu)
		WARN_ONCE(READ_ONCE(per_cpu(rearming, cpu)) == &cq->iop,
			  "a completion queue is destroyed under its softirq\n");
	return 0;
}

static struct kretprobe idle_probe = {
	.kp.symbol_name = "irq_poll_complete",
	.entry_handler = note_queue,
	.handler = stall,
};

static struct kprobe destroy_probe = {
	.symbol_name = "rxe_destroy_cq",
	.pre_handler = check_destroy,
};

static int __init slow_rearm_init(void)
{
	int err = register_kprobe(&destroy_probe);

	if (err)
		return err;
	err = register_kretprobe(&idle_probe);
	if (err)
		unregister_kprobe(&destroy_probe);
	return err;
}
module_init(slow_rearm_init);

static void __exit slow_rearm_exit(void)
{
	unregister_kretprobe(&idle_probe);
	unregister_kprobe(&destroy_probe);
}
module_exit(slow_rearm_exit);

MODULE_DESCRIPTION("Widens a race between freeing and rearming a completion queue");
MODULE_LICENSE("GPL");

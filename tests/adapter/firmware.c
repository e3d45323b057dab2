// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Creating, changing or destroying a queue or a memory region is a command to an
 * adapter's firmware, which is slow and runs one at a time.
 */
#include <linux/delay.h>
#include <linux/module.h>

#include "adapter.h"

/* One call of map_mr_sg() in this many fails, if it allocates. */
#define ADAPTER_MAP_FAILS_EVERY	61

static unsigned int command_us;
module_param(command_us, uint, 0644);
MODULE_PARM_DESC(command_us, "How long a firmware command takes");

static DEFINE_MUTEX(adapter_firmware_mutex);

/* A stock kernel's might_sleep() says nothing. */
static void adapter_might_sleep(void)
{
	WARN_ONCE(!preemptible() || rcu_preempt_depth(),
		  "a verb that sleeps was called atomically");
}

void adapter_command(void)
{
	unsigned int us = READ_ONCE(command_us);

	adapter_might_sleep();
	if (!us)
		return;
	guard(mutex)(&adapter_firmware_mutex);
	fsleep(us);
}

static struct ib_mr *adapter_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_num_sg)
{
	adapter_command();
	if (WARN_ONCE(max_num_sg > pd->device->attrs.max_fast_reg_page_list_len,
		      "a memory region of %u pages", max_num_sg))
		return ERR_PTR(-EINVAL);
	return adapter_rxe_ops->alloc_mr(pd, type, max_num_sg);
}

static int adapter_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	adapter_command();
	return adapter_rxe_ops->dereg_mr(mr, udata);
}

/* Only the mappings for IO fail, which are those of a region that has had one before. */
static int adapter_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents,
			     unsigned int *offset)
{
	static atomic_t calls;

	if (adapter_has(ADAPTER_MAP_MR_SLEEPS)) {
		adapter_might_sleep();
		if (mr->length && !(atomic_inc_return(&calls) % ADAPTER_MAP_FAILS_EVERY))
			return 0;
	}
	return adapter_rxe_ops->map_mr_sg(mr, sg, nents, offset);
}

void adapter_wrap_memory(struct ib_device *dev)
{
	dev->ops.alloc_mr = adapter_alloc_mr;
	dev->ops.dereg_mr = adapter_dereg_mr;
	dev->ops.map_mr_sg = adapter_map_mr_sg;
}

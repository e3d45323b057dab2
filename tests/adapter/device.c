// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Registers a Soft-RoCE device as an adapter of the chosen profile that does real DMA.
 * With swiotlb=force every buffer is then bounced, so a missing sync loses data.
 */
#include <linux/dma-mapping.h>
#include <linux/platform_device.h>

#include "adapter.h"

/* This holds only the verbs of a device, from before they were wrapped. */
static struct ib_device adapter_original;
const struct ib_device_ops *adapter_rxe_ops = &adapter_original.ops;

static DEFINE_MUTEX(adapter_bus_mutex);
/* What all devices do their DMA as. It lasts for as long as there is one. */
static struct platform_device *adapter_bus;
static unsigned int adapter_bus_users;

enum rdma_driver_id adapter_driver_id(void)
{
	return adapter_profile->driver_id;
}

static struct device *adapter_bus_get(void)
{
	static const struct platform_device_info info = {
		.name = KBUILD_MODNAME,
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = DMA_BIT_MASK(64),
	};

	guard(mutex)(&adapter_bus_mutex);
	if (!adapter_bus_users) {
		adapter_bus = platform_device_register_full(&info);
		if (IS_ERR(adapter_bus))
			return ERR_CAST(adapter_bus);
		dma_set_max_seg_size(&adapter_bus->dev, SZ_2G);
	}
	adapter_bus_users++;
	return &adapter_bus->dev;
}

static void adapter_dealloc(struct ib_device *dev)
{
	adapter_rxe_ops->dealloc_driver(dev);
	guard(mutex)(&adapter_bus_mutex);
	if (!--adapter_bus_users)
		platform_device_unregister(adapter_bus);
}

static void adapter_set_limits(struct ib_device_attr *attr)
{
	const struct adapter_profile *profile = adapter_profile;

	attr->max_qp_wr = profile->max_qp_wr ?: attr->max_qp_wr;
	attr->max_send_sge = profile->max_send_sge ?: attr->max_send_sge;
	attr->max_sge_rd = profile->max_sge_rd ?: attr->max_send_sge;
	attr->max_fast_reg_page_list_len = profile->max_mr_pages ?:
					   attr->max_fast_reg_page_list_len;
	attr->max_qp_rd_atom = profile->max_rd_atom ?: attr->max_qp_rd_atom;
	attr->max_qp_init_rd_atom = attr->max_qp_rd_atom;
	if (adapter_has(ADAPTER_NO_KERNEL_RC))
		attr->device_cap_flags &= ~IB_DEVICE_MEM_MGT_EXTENSIONS;
}

int adapter_register(struct ib_device *dev, const char *name)
{
	struct device *bus = adapter_bus_get();

	if (IS_ERR(bus))
		return PTR_ERR(bus);
	adapter_original.ops = dev->ops;
	dev->ops.driver_id = adapter_driver_id();
	dev->ops.dealloc_driver = adapter_dealloc;
	adapter_wrap_memory(dev);
	dev->use_cq_dim = adapter_has(ADAPTER_MODERATES);
	adapter_wrap_ports(dev);
	adapter_wrap_cqs(dev);
	adapter_wrap_qps(dev);
	adapter_set_limits(&to_rdev(dev)->attr);
	return ib_register_device(dev, name, bus);
}

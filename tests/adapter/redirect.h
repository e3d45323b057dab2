/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each file of Soft-RoCE is compiled with this header in front. It sends a few of
 * Soft-RoCE's calls to the test adapter, so that its source needs no patch for that.
 */
#ifndef ADAPTER_REDIRECT_H
#define ADAPTER_REDIRECT_H

#include <linux/io.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>

enum rdma_driver_id adapter_driver_id(void);
int adapter_register(struct ib_device *dev, const char *name);
enum rdma_network_type adapter_network_type(const struct ib_gid_attr *attr);
struct net_device *adapter_gid_netdev(const struct ib_gid_attr *attr);
const struct ib_gid_attr *adapter_find_gid(struct ib_device *dev, const union ib_gid *gid,
					   enum ib_gid_type type, u32 port,
					   struct net_device *ndev);

#ifndef ADAPTER_OWN_FILE
#define ib_register_device(dev, name, ...)	adapter_register(dev, name)
#define ib_unregister_driver(...)		ib_unregister_driver(adapter_driver_id())
#define ib_device_get_by_netdev(ndev, ...)	ib_device_get_by_netdev(ndev, adapter_driver_id())
#define rdma_gid_attr_network_type		adapter_network_type
#define rdma_read_gid_attr_ndev_rcu		adapter_gid_netdev
#define rdma_find_gid_by_port			adapter_find_gid
/* The adapter's DMA addresses are physical ones, mostly of bounce buffers. */
#define ib_virt_dma_to_page(dma)		pfn_to_page(PHYS_PFN(dma))
#ifndef ADAPTER_KEEP_CQ_POST
#define rxe_cq_post				adapter_cq_post
#endif
#endif

#endif /* ADAPTER_REDIRECT_H */

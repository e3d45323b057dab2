// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * With "infiniband=1" the ports are InfiniBand's, though their packets still travel as
 * Soft-RoCE's. A port's one GID is its interface's global IPv6 address, and each packet
 * has a global route header. The host whose GID ends in 1 is the subnet administrator.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <net/addrconf.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_sa.h>

#include "adapter.h"

#define ADAPTER_LID		1
#define ADAPTER_SM_LID		2
#define ADAPTER_SM_GUID		1
#define ADAPTER_HOP_LIMIT	64
#define ADAPTER_PACKET_LIFE	16
#define ADAPTER_SA_NO_RECORDS	0x0300

static bool infiniband;
module_param(infiniband, bool, 0444);
MODULE_PARM_DESC(infiniband, "The ports are InfiniBand's");

static unsigned int route_ms;
module_param(route_ms, uint, 0644);
MODULE_PARM_DESC(route_ms, "How long the subnet administrator takes for a route");

static unsigned int route_refusals;
module_param(route_refusals, uint, 0644);
MODULE_PARM_DESC(route_refusals, "How many more routes it refuses");

static unsigned int route_queries;
module_param(route_queries, uint, 0444);
MODULE_PARM_DESC(route_queries, "Counts the routes that it was asked for");

/* Guards the two counts. */
static DEFINE_SPINLOCK(adapter_sa_lock);

enum rdma_network_type adapter_network_type(const struct ib_gid_attr *attr)
{
	return infiniband ? RDMA_NETWORK_IPV6 : rdma_gid_attr_network_type(attr);
}

struct net_device *adapter_gid_netdev(const struct ib_gid_attr *attr)
{
	if (!infiniband)
		return rdma_read_gid_attr_ndev_rcu(attr);
	return rcu_dereference(attr->device->port_data[attr->port_num].netdev) ?: ERR_PTR(-ENODEV);
}

const struct ib_gid_attr *adapter_find_gid(struct ib_device *dev, const union ib_gid *gid,
					   enum ib_gid_type type, u32 port, struct net_device *ndev)
{
	if (infiniband)
		return rdma_find_gid_by_port(dev, gid, IB_GID_TYPE_IB, port, NULL);
	return rdma_find_gid_by_port(dev, gid, type, port, ndev);
}

static enum rdma_link_layer adapter_get_link_layer(struct ib_device *dev, u32 port)
{
	return IB_LINK_LAYER_INFINIBAND;
}

static int adapter_get_port_immutable(struct ib_device *dev, u32 port,
				      struct ib_port_immutable *immutable)
{
	int err = adapter_rxe_ops->get_port_immutable(dev, port, immutable);

	immutable->core_cap_flags = (RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI) |
				    RDMA_CORE_CAP_IB_GRH_REQUIRED;
	return err;
}

/* Soft-RoCE fills in all but the speed, and then fails because this is not Ethernet. */
static int adapter_query_port(struct ib_device *dev, u32 port, struct ib_port_attr *attr)
{
	adapter_rxe_ops->query_port(dev, port, attr);
	attr->gid_tbl_len = 1;
	attr->lid = ADAPTER_LID;
	attr->sm_lid = ADAPTER_SM_LID;
	attr->active_speed = IB_SPEED_EDR;
	attr->active_width = IB_WIDTH_4X;
	return 0;
}

static int adapter_query_gid(struct ib_device *dev, u32 port, int index, union ib_gid *gid)
{
	static const struct in6_addr global = { .s6_addr = { 0xfd } };
	struct net_device *ndev = ib_device_get_netdev(dev, port);
	struct in6_addr addr = {};

	if (ndev)
		ipv6_dev_get_saddr(dev_net(ndev), ndev, &global, 0, &addr);
	dev_put(ndev);
	memcpy(gid->raw, &addr, sizeof(addr));
	return 0;
}

static int adapter_create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init,
			     struct ib_udata *udata)
{
	if (rdma_ah_get_dlid(init->ah_attr) == ADAPTER_SM_LID)
		rdma_ah_set_interface_id(init->ah_attr, cpu_to_be64(ADAPTER_SM_GUID));
	return adapter_rxe_ops->create_ah(ah, init, udata);
}

static bool adapter_sa_refuses(void)
{
	guard(spinlock)(&adapter_sa_lock);
	route_queries++;
	if (!route_refusals)
		return false;
	route_refusals--;
	return true;
}

static void adapter_sa_fill_route(struct ib_sa_mad *mad)
{
	struct sa_path_rec route = { .rec_type = SA_PATH_REC_TYPE_IB };

	ib_sa_unpack_path(mad->data, &route);
	sa_path_set_slid(&route, ADAPTER_LID);
	sa_path_set_dlid(&route, ADAPTER_LID);
	route.hop_limit = ADAPTER_HOP_LIMIT;
	route.mtu = IB_MTU_4096;
	route.rate = IB_RATE_100_GBPS;
	route.packet_life_time = ADAPTER_PACKET_LIFE;
	ib_sa_pack_path(&route, mad->data);
}

/* The subnet administrator knows only how to give a route. */
static int adapter_process_mad(struct ib_device *dev, int flags, u32 port, const struct ib_wc *wc,
			       const struct ib_grh *grh, const struct ib_mad *in,
			       struct ib_mad *out, size_t *size, u16 *pkey_index)
{
	const struct ib_mad_hdr *header = &in->mad_hdr;

	if (header->mgmt_class != IB_MGMT_CLASS_SUBN_ADM || header->method != IB_MGMT_METHOD_GET ||
	    header->attr_id != cpu_to_be16(IB_SA_ATTR_PATH_REC))
		return IB_MAD_RESULT_SUCCESS;
	msleep(READ_ONCE(route_ms));
	*out = *in;
	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	if (adapter_sa_refuses())
		out->mad_hdr.status = cpu_to_be16(ADAPTER_SA_NO_RECORDS);
	else
		adapter_sa_fill_route((struct ib_sa_mad *)out);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

void adapter_wrap_ports(struct ib_device *dev)
{
	if (!infiniband)
		return;
	dev->ops.get_link_layer = adapter_get_link_layer;
	dev->ops.get_port_immutable = adapter_get_port_immutable;
	dev->ops.query_port = adapter_query_port;
	dev->ops.query_gid = adapter_query_gid;
	dev->ops.create_ah = adapter_create_ah;
	dev->ops.process_mad = adapter_process_mad;
}

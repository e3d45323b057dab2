// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The local addresses at which a server can be reached. They come from the ports' GID
 * tables, in which RoCE has the IP addresses of its interfaces, and from IPoIB's interfaces.
 */
#include <linux/if_arp.h>
#include <linux/inetdevice.h>
#include <rdma/ib.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "addresses.h"
#include "core/addr.h"
#include "core/port.h"
#include "core/quirks.h"
#include "ctx.h"

struct rtrs_srv_addr_list {
	const struct rtrs_srv_ctx *ctx;
	struct sockaddr_storage *addrs;
	size_t count;
	size_t max;
};

static bool rtrs_addr_among(const struct sockaddr_storage *addr,
			    const struct sockaddr_storage *addrs, size_t count)
{
	size_t i;

	for (i = 0; i < count; i++)
		if (rtrs_addr_same_host(&addrs[i], addr))
			return true;
	return false;
}

bool rtrs_srv_serves(const struct rtrs_srv_ctx *ctx, const struct sockaddr_storage *addr)
{
	return !ctx->addr_cnt || rtrs_addr_among(addr, ctx->addrs, ctx->addr_cnt);
}

/* The server listens in the first namespace. A link-local address means nothing to a peer. */
static bool rtrs_srv_roce_gid_is_useful(const struct ib_gid_attr *attr)
{
	struct net_device *ndev;
	bool ours;

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(attr);
	ours = !IS_ERR(ndev) && net_eq(dev_net(ndev), &init_net);
	rcu_read_unlock();
	return ours && !rdma_link_local_addr((struct in6_addr *)attr->gid.raw);
}

/* Keeps the address that is behind the last one, unless it is there already or not served. */
static void rtrs_srv_keep_addr(struct rtrs_srv_addr_list *list)
{
	const struct sockaddr_storage *addr = &list->addrs[list->count];

	if (rtrs_srv_serves(list->ctx, addr) && !rtrs_addr_among(addr, list->addrs, list->count))
		list->count++;
}

static void rtrs_srv_add_gid(struct rtrs_srv_addr_list *list, const struct ib_gid_attr *attr)
{
	struct sockaddr_storage *addr = &list->addrs[list->count];
	struct sockaddr_ib *ib = (struct sockaddr_ib *)addr;

	memset(addr, 0, sizeof(*addr));
	if (rdma_protocol_ib(attr->device, attr->port_num)) {
		ib->sib_family = AF_IB;
		memcpy(&ib->sib_addr, &attr->gid, sizeof(ib->sib_addr));
	} else if (rtrs_srv_roce_gid_is_useful(attr)) {
		rdma_gid2ip((struct sockaddr *)addr, &attr->gid);
	} else {
		return;
	}
	rtrs_srv_keep_addr(list);
}

static void rtrs_srv_add_port(struct ib_device *dev, u32 port, void *arg)
{
	int i, nr_gids = ib_port_immutable_read(dev, port)->gid_tbl_len;
	struct rtrs_srv_addr_list *list = arg;
	const struct ib_gid_attr *attr;

	if (rtrs_device_lacks(dev, port, false))
		return;
	for (i = 0; i < nr_gids && list->count < list->max; i++) {
		attr = rdma_get_gid_attr(dev, port, i);
		if (IS_ERR(attr))
			continue;
		rtrs_srv_add_gid(list, attr);
		rdma_put_gid_attr(attr);
	}
}

static void rtrs_srv_add_ipoib(struct rtrs_srv_addr_list *list, struct net_device *ndev)
{
	struct in_device *in_dev = __in_dev_get_rcu(ndev);
	const struct in_ifaddr *ifa;
	struct sockaddr_in *addr;

	if (ndev->type != ARPHRD_INFINIBAND || !in_dev)
		return;
	in_dev_for_each_ifa_rcu(ifa, in_dev) {
		if (list->count == list->max)
			return;
		addr = memset(&list->addrs[list->count], 0, sizeof(*list->addrs));
		addr->sin_family = AF_INET;
		addr->sin_addr.s_addr = ifa->ifa_local;
		rtrs_srv_keep_addr(list);
	}
}

size_t rtrs_srv_list_addrs(const struct rtrs_srv_ctx *ctx, struct sockaddr_storage *addrs,
			   size_t max)
{
	struct rtrs_srv_addr_list list = { .ctx = ctx, .addrs = addrs, .max = max };
	struct net_device *ndev;

	rtrs_port_for_each(rtrs_srv_add_port, &list);
	rcu_read_lock();
	for_each_netdev_rcu(&init_net, ndev)
		rtrs_srv_add_ipoib(&list, ndev);
	rcu_read_unlock();
	return list.count;
}

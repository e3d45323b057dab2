// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Discovery tells a client where else it can reach the server, and which exports it may
 * map. The callers clear the replies.
 */
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/slab.h>
#include <rdma/ib.h>

#include "device.h"
#include "discover.h"
#include "disk-id.h"
#include "export.h"
#include "kernel-ids.h"
#include "probe.h"
#include "rivals.h"
#include "rtrs.h"

/* How long the devices of one reply have to open, all together. */
#define RNBD_SRV_PROBE_WAIT	(2 * HZ)

void rnbd_srv_encode_addr(const struct sockaddr *addr, struct rnbd_prefix *to)
{
	*to = (struct rnbd_prefix){ .bits = 128 };
	switch (addr->sa_family) {
	case AF_INET:
		to->kind = RNBD_ADDR_IPV4;
		to->bits = 32;
		memcpy(to->bytes, &((const struct sockaddr_in *)addr)->sin_addr, 4);
		break;
	case AF_INET6:
		to->kind = RNBD_ADDR_IPV6;
		memcpy(to->bytes, &((const struct sockaddr_in6 *)addr)->sin6_addr, 16);
		rnbd_prefix_unmap_ipv4(to);
		break;
	case AF_IB:
		to->kind = RNBD_ADDR_GID;
		memcpy(to->bytes, &((const struct sockaddr_ib *)addr)->sib_addr, 16);
		break;
	}
}

int rnbd_srv_discover_server(struct rtrs_srv_sess *rtrs, struct rnbd_msg_server_rsp *rsp)
{
	struct sockaddr_storage *addrs = kvzalloc_objs(*addrs, RNBD_ADDRS_MAX);
	struct rnbd_prefix addr;
	size_t i, count;

	if (!addrs)
		return -ENOMEM;
	count = rtrs_srv_get_addrs(rtrs, addrs, RNBD_ADDRS_MAX);
	for (i = 0; i < count; i++) {
		rnbd_srv_encode_addr((struct sockaddr *)&addrs[i], &addr);
		rsp->addrs[i].kind = addr.kind;
		memcpy(rsp->addrs[i].bytes, addr.bytes, sizeof(addr.bytes));
	}
	kvfree(addrs);
	rsp->hdr.type = cpu_to_le16(RNBD_MSG_SERVER_RSP);
	rsp->count = cpu_to_le32(count);
	rsp->flags = cpu_to_le32(rnbd_srv_exports_are_required() ? 0 : RNBD_SERVER_OPEN);
	rnbd_srv_get_boot_id(rsp->boot_id);
	return 0;
}

static bool rnbd_srv_is_taken(const char *name, const struct rnbd_disk_ids *ids)
{
	u8 place[RNBD_ID_SIZE];
	const struct rnbd_srv_target target = { .ids = ids, .place = place };
	struct rnbd_srv_claim *rival = NULL;

	rnbd_srv_digest_place(place, name);
	mutex_lock(&rnbd_srv_mutex);
	while ((rival = rnbd_srv_next_rival(&target, rival)))
		if (rnbd_srv_claim_is_firm(rival))
			break;
	mutex_unlock(&rnbd_srv_mutex);
	return rival;
}

/* The state stays unknown if the device has not opened by @deadline. */
static void rnbd_srv_await_probe(struct rnbd_srv_probe *probe, unsigned long deadline,
				 struct rnbd_msg_export *export)
{
	if (!wait_for_completion_timeout(&probe->done, max_t(long, deadline - jiffies, 0)))
		return;
	if (probe->err) {
		export->state = probe->err == -ENOMEM ? RNBD_EXPORT_UNKNOWN : RNBD_EXPORT_MISSING;
		return;
	}
	/* Without the stored claims, a disk whose writer is about to return would seem free. */
	if (rnbd_srv_claims_await_loaded())
		return;
	export->nsectors = cpu_to_le64(probe->nsectors);
	if (probe->read_only)
		export->access_mode = RNBD_ACCESS_RO;
	if (probe->held || rnbd_srv_is_taken(export->name, &probe->ids))
		export->state = RNBD_EXPORT_TAKEN;
	else
		export->state = RNBD_EXPORT_FREE;
}

/* Enters the exports in @rsp, starts one of the @probes for each, and returns their number. */
static unsigned int rnbd_srv_choose_exports(const struct rnbd_requester *who,
					    const struct rnbd_msg_exports *msg,
					    struct rnbd_msg_exports_rsp *rsp,
					    struct rnbd_srv_probe **probes)
{
	struct rnbd_srv_offer offers[RNBD_EXPORTS_PER_REPLY];
	u32 next = *msg->name ? 0 : le32_to_cpu(msg->from);
	unsigned int i, count;

	mutex_lock(&rnbd_srv_mutex);
	if (*msg->name)
		count = rnbd_srv_export_find_offer(msg->name, who, offers);
	else
		count = rnbd_srv_exports_list(who, &next, offers, ARRAY_SIZE(offers));
	for (i = 0; i < count; i++) {
		strscpy(rsp->exports[i].name, offers[i].name, sizeof(rsp->exports[i].name));
		rsp->exports[i].access_mode = offers[i].mode;
		probes[i] = rnbd_srv_probe_get(offers[i].path, offers[i].id);
	}
	mutex_unlock(&rnbd_srv_mutex);
	rsp->next = cpu_to_le32(next);
	return count;
}

void rnbd_srv_discover_exports(const struct rnbd_requester *who, const struct rnbd_msg_exports *msg,
			       struct rnbd_msg_exports_rsp *rsp)
{
	struct rnbd_srv_probe *probes[RNBD_EXPORTS_PER_REPLY];
	unsigned long deadline;
	unsigned int i, count;

	count = rnbd_srv_choose_exports(who, msg, rsp, probes);
	deadline = jiffies + RNBD_SRV_PROBE_WAIT;
	for (i = 0; i < count; i++) {
		if (!probes[i])
			continue;
		rnbd_srv_await_probe(probes[i], deadline, &rsp->exports[i]);
		rnbd_srv_probe_put(probes[i]);
	}
	rsp->hdr.type = cpu_to_le16(RNBD_MSG_EXPORTS_RSP);
	rsp->count = cpu_to_le32(count);
}

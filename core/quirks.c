// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of the devices that need a workaround, each with its reason.
 *
 * Few users in the kernel send inline, and two drivers get it wrong. So a driver that is
 * not listed is not trusted with it; one whose inline sends were read is listed.
 */
#include <linux/export.h>

#include "quirks.h"
#include "sizing.h"
#include "wire.h"

static const struct {
	enum rdma_driver_id driver;
	u32 quirks;
} rtrs_quirk_table[] = {
	/*
	 * When a Soft-RoCE responder has to repeat the response to a READ, its
	 * read_reply() tests the length of the latest RDMA request, and not
	 * that of the READ. After an empty WRITE it thus finds no memory
	 * region, warns, and fails the connection. Linux 6.12 and 7.3 both do.
	 */
	{ RDMA_DRIVER_RXE, RTRS_QUIRK_READ_BARRIER },
	{ RDMA_DRIVER_MLX5 },
	{ RDMA_DRIVER_IRDMA },
	/* bnxt_re_copy_wr_payload() fills a field that the post does not read. */
	{ RDMA_DRIVER_BNXT_RE, RTRS_QUIRK_NO_INLINE },
	/*
	 * fill_ext_sge_inl_data() lets the next send overwrite the end of inline data,
	 * set_rc_opcode() lacks LOCAL_INV, and hns_roce_map_mr_sg() allocates.
	 */
	{ RDMA_DRIVER_HNS,
	  RTRS_QUIRK_NO_INLINE | RTRS_QUIRK_NO_LOCAL_INV | RTRS_QUIRK_MAP_MR_SLEEPS },
	/* qed tells the firmware of the error state only if it has told it of the queue. */
	{ RDMA_DRIVER_QEDR, RTRS_QUIRK_FLUSH_NEEDS_RTS },
	/* No post of rdmavt's tests the inline flag, and rvt_dereg_mr() waits for RCU. */
	{ RDMA_DRIVER_HFI1, RTRS_QUIRK_NO_INLINE | RTRS_QUIRK_SLOW_DEREG },
	/* erdma_ib_alloc_mr() gives the device PAGE_SIZE, and no registration changes that. */
	{ RDMA_DRIVER_ERDMA, RTRS_QUIRK_MR_HAS_CPU_PAGES },
	/* mana_ib_create_rc_qp() serves only user space. */
	{ RDMA_DRIVER_MANA, RTRS_QUIRK_NO_KERNEL_RC },
};

/* Returns the set of &enum rtrs_quirk that @dev needs. */
u32 rtrs_device_quirks(const struct ib_device *dev)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(rtrs_quirk_table); i++)
		if (rtrs_quirk_table[i].driver == dev->ops.driver_id)
			return rtrs_quirk_table[i].quirks;
	return RTRS_QUIRK_NO_INLINE;
}
EXPORT_SYMBOL_GPL(rtrs_device_quirks);

/*
 * Says why @port of @dev cannot carry a link, or returns NULL if it can. All clients
 * register memory, but a server @registers it only for the legacy protocol.
 */
const char *rtrs_device_lacks(const struct ib_device *dev, u32 port, bool registers)
{
	u32 quirks = rtrs_device_quirks(dev);
	struct rtrs_con_size size;

	if (quirks & RTRS_QUIRK_NO_KERNEL_RC)
		return "the RDMA device has no reliable connections for the kernel";
	if (rdma_protocol_iwarp(dev, port))
		return "the RDMA device speaks iWARP, which has no immediate data";
	if (!rtrs_size_con(&dev->attrs, 1, 1, &size))
		return "the RDMA device's queues are too small";
	if (registers && !(dev->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return "the RDMA device has no fast memory registration";
	if (registers && (quirks & RTRS_QUIRK_MR_HAS_CPU_PAGES) && PAGE_SIZE != RTRS_MR_PAGE)
		return "the RDMA device cannot register 4 KiB pages on this host";
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_device_lacks);

/*
 * Only the server sends RDMA READs, so it has to work around a defect of the
 * client's device. The client therefore describes @dev in its connect request.
 */
void rtrs_quirks_announce(const struct ib_device *dev, struct rtrs_conn_req *req)
{
	if (!(rtrs_device_quirks(dev) & RTRS_QUIRK_READ_BARRIER))
		req->flags |= RTRS_CONN_NO_READ_BARRIER;
}
EXPORT_SYMBOL_GPL(rtrs_quirks_announce);

/*
 * Returns the set of &enum rtrs_quirk that the sender of @req needs. A client
 * that does not know the flag may have any device, so it gets the barrier.
 */
u32 rtrs_quirks_of_client(const struct rtrs_conn_req *req)
{
	return req->flags & RTRS_CONN_NO_READ_BARRIER ? 0 : RTRS_QUIRK_READ_BARRIER;
}
EXPORT_SYMBOL_GPL(rtrs_quirks_of_client);

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Workarounds that only some RDMA devices need.
 */
#ifndef RTRS_CORE_QUIRKS_H
#define RTRS_CORE_QUIRKS_H

#include <linux/bits.h>
#include <rdma/ib_verbs.h>

/**
 * enum rtrs_quirk - a workaround for a defect of a device or its driver
 * @RTRS_QUIRK_READ_BARRIER: an RDMA WRITE of no bytes must not be on the wire
 *	together with an RDMA READ of the same connection
 * @RTRS_QUIRK_NO_INLINE: no send may be inline
 * @RTRS_QUIRK_NO_LOCAL_INV: an rkey ends only by the peer's doing, or with its region
 * @RTRS_QUIRK_MAP_MR_SLEEPS: ib_map_mr_sg() may sleep, and may fail for want of memory
 * @RTRS_QUIRK_FLUSH_NEEDS_RTS: a queue pair that never connected flushes nothing
 * @RTRS_QUIRK_MR_HAS_CPU_PAGES: a memory region's pages always have the CPU's size
 * @RTRS_QUIRK_NO_KERNEL_RC: the kernel cannot have a reliable connection
 * @RTRS_QUIRK_SLOW_DEREG: freeing a memory region takes far longer than any other command
 */
enum rtrs_quirk {
	RTRS_QUIRK_READ_BARRIER		= BIT(0),
	RTRS_QUIRK_NO_INLINE		= BIT(1),
	RTRS_QUIRK_NO_LOCAL_INV		= BIT(2),
	RTRS_QUIRK_MAP_MR_SLEEPS	= BIT(3),
	RTRS_QUIRK_FLUSH_NEEDS_RTS	= BIT(4),
	RTRS_QUIRK_MR_HAS_CPU_PAGES	= BIT(5),
	RTRS_QUIRK_NO_KERNEL_RC		= BIT(6),
	RTRS_QUIRK_SLOW_DEREG		= BIT(7),
};

struct rtrs_conn_req;

u32 rtrs_device_quirks(const struct ib_device *dev);
const char *rtrs_device_lacks(const struct ib_device *dev, u32 port, bool registers);
void rtrs_quirks_announce(const struct ib_device *dev, struct rtrs_conn_req *req);
u32 rtrs_quirks_of_client(const struct rtrs_conn_req *req);

#endif /* RTRS_CORE_QUIRKS_H */

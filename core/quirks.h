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
 */
enum rtrs_quirk {
	RTRS_QUIRK_READ_BARRIER = BIT(0),
};

struct rtrs_conn_req;

void rtrs_quirks_announce(const struct ib_device *dev, struct rtrs_conn_req *req);
u32 rtrs_quirks_of_client(const struct rtrs_conn_req *req);

#endif /* RTRS_CORE_QUIRKS_H */

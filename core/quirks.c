// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of the devices that need a workaround, each with its reason.
 */
#include <linux/export.h>

#include "quirks.h"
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
};

static u32 rtrs_device_quirks(const struct ib_device *dev)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(rtrs_quirk_table); i++)
		if (rtrs_quirk_table[i].driver == dev->ops.driver_id)
			return rtrs_quirk_table[i].quirks;
	return 0;
}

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

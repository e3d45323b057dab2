// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of the devices that need a workaround, each with its reason.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "quirks.h"

/*
 * The table is looked up with the local device, since neither the connection
 * manager nor the protocol tells which device the peer has. A defect that lies
 * in the peer is therefore worked around only if both ends use the same driver.
 */
static const struct {
	enum rdma_driver_id driver;
	u32 quirks;
} rtrs_quirk_table[] = {
	/*
	 * When a Soft-RoCE responder has to repeat the response to a READ, its
	 * read_reply() tests the length of the latest RDMA request, and not
	 * that of the READ. After an empty WRITE it thus finds no memory
	 * region, warns, and fails the connection. Linux 6.12 and 7.3 both do.
	 *
	 * Only the server reads, so the defect is in the client's device. A
	 * Soft-RoCE client of a server with a real adapter is not protected:
	 * packet loss during a large write can cost it the link, and the write
	 * then fails over.
	 */
	{ RDMA_DRIVER_RXE, RTRS_QUIRK_READ_BARRIER },
};

/* Returns the set of &enum rtrs_quirk that @dev needs. */
u32 rtrs_device_quirks(const struct ib_device *dev)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(rtrs_quirk_table); i++)
		if (rtrs_quirk_table[i].driver == dev->ops.driver_id)
			return rtrs_quirk_table[i].quirks;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rtrs_device_quirks);

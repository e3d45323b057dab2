// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Checks of a client's requests other than IO.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "wire.h"

/* Returns 0 if the @len bytes at @msg are a valid OPEN, and -EINVAL if not. */
int rnbd_check_open(const struct rnbd_msg_open *msg, size_t len, u32 features)
{
	if (len < rnbd_open_len(features) || msg->access_mode > RNBD_ACCESS_MIGRATION ||
	    !rnbd_name_is_valid(msg->dev_name))
		return -EINVAL;
	if ((features & RNBD_FEAT_CLAIMS) && !memchr_inv(msg->claim, 0, sizeof(msg->claim)))
		return -EINVAL;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_check_open);

/* Returns the number of device ids, or -EINVAL. */
int rnbd_check_sizes(const struct rnbd_msg_sizes *msg, size_t len)
{
	u32 count;

	if (len < rnbd_sizes_len(1))
		return -EINVAL;
	count = le32_to_cpu(msg->count);
	if (!count || count > RNBD_SIZES_MAX || len < rnbd_sizes_len(count))
		return -EINVAL;
	return count;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_check_sizes);

int rnbd_check_exports(const struct rnbd_msg_exports *msg, size_t len)
{
	return len < sizeof(*msg) || (*msg->name && !rnbd_name_is_valid(msg->name)) ? -EINVAL : 0;
}

/* Returns the number of devices, or -EINVAL. */
int rnbd_check_status(const struct rnbd_msg_status *msg, size_t len)
{
	u32 count;

	if (len < rnbd_status_len(1))
		return -EINVAL;
	count = le32_to_cpu(msg->count);
	if (!count || count > RNBD_STATUS_MAX || len < rnbd_status_len(count))
		return -EINVAL;
	return count;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_check_status);

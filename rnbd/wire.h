/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The facts about RNBD's messages that both ends need. They are inline because
 * one object cannot be linked into two modules. The decoders are in
 * client/wire.c, server/wire.h and server/wire.c.
 */
#ifndef RNBD_WIRE_H
#define RNBD_WIRE_H

#include <asm/byteorder.h>
#include <linux/errno.h>
#include <linux/string.h>

#include "proto.h"

#define RNBD_SECTOR_SIZE	512U

static inline bool rnbd_has_control_char(const char *text)
{
	for (; *text; text++)
		if ((u8)*text < ' ' || *text == 0x7f)
			return true;
	return false;
}

/*
 * Whether @name may name a device or a session. No more than RNBD_NAME_MAX + 1
 * bytes are read, so a name from a peer need not be terminated.
 */
static inline bool rnbd_name_is_valid(const char *name)
{
	size_t len = strnlen(name, RNBD_NAME_MAX + 1);

	return len && len <= RNBD_NAME_MAX && !rnbd_has_control_char(name) &&
	       !strstr(name, "..");
}

static inline size_t rnbd_sizes_len(u32 count)
{
	return offsetof(struct rnbd_msg_sizes, device_id) + count * sizeof(__le32);
}

static inline size_t rnbd_sizes_rsp_len(u32 count)
{
	return offsetof(struct rnbd_msg_sizes_rsp, nsectors) + count * sizeof(__le64);
}

static inline size_t rnbd_status_len(u32 count)
{
	return offsetof(struct rnbd_msg_status, devices) + count * 2 * sizeof(__le32);
}

static inline size_t rnbd_open_len(u32 features)
{
	return features & RNBD_FEAT_CLAIMS ? sizeof(struct rnbd_msg_open) : RNBD_OPEN_BASE_SIZE;
}

static inline size_t rnbd_open_rsp_len(u32 features)
{
	if (features & RNBD_FEAT_CLAIMS)
		return sizeof(struct rnbd_msg_open_rsp);
	return features & RNBD_FEAT_IDENTITY ? RNBD_OPEN_RSP_IDENTITY_SIZE :
					       RNBD_OPEN_RSP_BASE_SIZE;
}

static inline bool rnbd_op_changes_data(u8 op)
{
	return op != RNBD_OP_READ && op != RNBD_OP_FLUSH;
}

static inline bool rnbd_op_has_data(u8 op)
{
	return op == RNBD_OP_READ || op == RNBD_OP_WRITE;
}

#endif /* RNBD_WIRE_H */

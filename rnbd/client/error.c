// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server refuses an OPEN with nothing but an errno, and the errno's usual
 * text would mislead: EPERM means that another client is writing to the disk.
 * These words go to the log and to a disk's last_error.
 */
#include <linux/errno.h>

#include "error.h"

/* Returns what an errno of the transport or the server means for a map or a reopen. */
const char *rnbd_clt_strerror(int err)
{
	switch (err) {
	case -EHOSTUNREACH:	return "no route to the server over an RDMA device";
	case -ECONNRESET:	return "no server listens there, or it hung up";
	case -ETIMEDOUT:	return "the server does not answer";
	case -ECONNABORTED:	return "no path to the server is up";
	case -EADDRINUSE:	return "another client has this session name";
	case -EUSERS:		return "the server has reached one of its limits";
	case -ENOKEY:		return "an identity is required, or its secret is missing";
	case -EKEYREJECTED:	return "the secrets of client and server differ";
	case -ENOPROTOOPT:	return "the server cannot authenticate";
	case -EPROTO:		return "the server's reply makes no sense";
	case -ENOMEM:		return "out of memory, here or on the server";
	case -EINTR:
	case -ERESTARTSYS:	return "interrupted";
	case -ENOENT:		return "server refused: no such export or device";
	case -ECONNREFUSED:	return "server refused: the export does not allow this";
	case -EROFS:		return "server refused: the export is read-only";
	case -ENOMEDIUM:	return "server refused: the export's device is missing";
	case -ENOTBLK:		return "server refused: not a block device";
	case -EACCES:		return "server refused: the device is read-only";
	case -EBUSY:		return "server refused: the device is in use there";
	case -EPERM:		return "server refused: another client has it mapped for writing";
	case -EEXIST:		return "server refused: it is mapped under another name";
	case -EMFILE:		return "server refused: the session has too many disks";
	default:		return "unexpected error";
	}
}

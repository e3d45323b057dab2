/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The server refuses an OPEN with nothing but an errno, and the errno's usual
 * text would mislead: EPERM means that another client is writing to the disk.
 * These words go to the logs of both ends, and to a disk's last_error.
 */
#ifndef RNBD_ERROR_H
#define RNBD_ERROR_H

#include <linux/errno.h>
#include <linux/string.h>

#define RNBD_REFUSED	"server refused: "

/* Returns what an errno of the transport or the server means for a map or a reopen. */
static inline const char *rnbd_strerror(int err)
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
	case -ESOCKTNOSUPPORT:	return "an RDMA device, here or on the server, is unfit";
	case -EPROTO:		return "the server's reply makes no sense";
	case -ENOMSG:		return "the server is too old to hand a disk over";
	case -ENOMEM:		return "out of memory, here or on the server";
	case -EINTR:
	case -ERESTARTSYS:	return "interrupted";
	case -ENOENT:		return RNBD_REFUSED "no such export or device";
	case -ECONNREFUSED:	return RNBD_REFUSED "the export does not allow this";
	case -EROFS:		return RNBD_REFUSED "the export is read-only";
	case -ENOMEDIUM:	return RNBD_REFUSED "the export's device is missing";
	case -ENOTBLK:		return RNBD_REFUSED "not a block device";
	case -EACCES:		return RNBD_REFUSED "the device is read-only";
	case -EBUSY:		return RNBD_REFUSED "the device is in use on the server";
	case -EPERM:		return RNBD_REFUSED "another client has it mapped for writing";
	case -EEXIST:		return RNBD_REFUSED "it is mapped under another name";
	case -EMFILE:		return RNBD_REFUSED "the session has too many disks";
	case -EOPNOTSUPP:	return RNBD_REFUSED "a zoned device can only be mapped read-only";
	case -EINPROGRESS:	return RNBD_REFUSED "an earlier writer's IO has not left the disk";
	case -ENOLCK:		return RNBD_REFUSED "it cannot store who may write";
	case -EMEDIUMTYPE:	return RNBD_REFUSED "the name now leads to another disk";
	case -EIDRM:		return RNBD_REFUSED "the client has lost its claim to the disk";
	default:		return "unexpected error";
	}
}

/* Returns the same words as the server says them of itself. */
static inline const char *rnbd_refusal(int err)
{
	const char *text = rnbd_strerror(err);

	return text + str_has_prefix(text, RNBD_REFUSED);
}

#endif /* RNBD_ERROR_H */

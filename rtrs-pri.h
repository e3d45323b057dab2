/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The types that rtrs-core, rtrs-client and rtrs-server share. Each file of the
 * core has its own header in core/.
 */
#ifndef RTRS_PRI_H
#define RTRS_PRI_H

#include <rdma/ib.h>

#include "rtrs.h"

/* User messages up to this size are kept without an allocation. */
#define RTRS_USR_INLINE_SIZE	320

/* What a reason adds when small packets have passed and large ones have not. */
#define RTRS_MTU_HINT		"check the MTU of each hop"

/* Room for the text that rtrs_reason_format() makes. */
#define RTRS_REASON_SIZE	128

/**
 * struct rtrs_reason - why a link or a connection has ended, for the log, sysfs and uevents
 * @what: a constant string that says what happened
 * @detail: a constant string that says more, or NULL
 * @err: a negative errno
 * @con_only: it concerns one connection, and the link's others may be sound
 */
struct rtrs_reason {
	const char *what;
	const char *detail;
	int err;
	bool con_only;
};

#endif /* RTRS_PRI_H */

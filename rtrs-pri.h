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

/* Room for the text that rtrs_reason_format() makes. */
#define RTRS_REASON_SIZE	128

/**
 * struct rtrs_reason - why a link has ended, for the log, sysfs and uevents
 * @what: a constant string that says what happened
 * @detail: a constant string that says more, or NULL
 * @err: a negative errno
 */
struct rtrs_reason {
	const char *what;
	const char *detail;
	int err;
};

#endif /* RTRS_PRI_H */

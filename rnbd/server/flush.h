/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Making sure that each writer of a disk learns of a failed flush.
 */
#ifndef RNBD_SERVER_FLUSH_H
#define RNBD_SERVER_FLUSH_H

#include <linux/types.h>

struct rnbd_srv_claim;

/* How a client shows that its application has been told of a failed flush */
enum rnbd_flush_receipt {
	/* It cannot, so the answer is taken as delivered. */
	RNBD_RECEIPT_ASSUMED,
	/* It raises the count of failures in its later flushes. */
	RNBD_RECEIPT_COUNTED,
	/* No application waits for this request, so the answer tells nobody. */
	RNBD_RECEIPT_NEVER,
};

void rnbd_srv_flush_begin(struct rnbd_srv_claim *claim, u32 failures_seen);
void rnbd_srv_flush_failed(struct rnbd_srv_claim *claim);
int rnbd_srv_flush_result(struct rnbd_srv_claim *claim, enum rnbd_flush_receipt receipt, int err);

#endif /* RNBD_SERVER_FLUSH_H */

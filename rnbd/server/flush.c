// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Some devices, such as loop devices, report lost writes to one flush only. That
 * flush may be another writer's, or its answer may be lost with a path, so that the
 * client repeats it. A claim therefore remembers the failure, and fails its client's
 * flushes until the client has shown that it knows.
 */
#include "device.h"
#include "flush.h"
#include "rivals.h"

/* A flush has arrived from a client that has seen @failures_seen flushes fail. */
void rnbd_srv_flush_begin(struct rnbd_srv_claim *claim, u32 failures_seen)
{
	if ((s32)(failures_seen - READ_ONCE(claim->flush_ack)) <= 0)
		return;
	WRITE_ONCE(claim->flush_ack, failures_seen);
	atomic_cmpxchg(&claim->flush_error, RNBD_FLUSH_ERROR_SENT, RNBD_FLUSH_ERROR_NONE);
}

/* The disk of @claim may have lost writes from its cache. Process context. */
void rnbd_srv_flush_failed(struct rnbd_srv_claim *claim)
{
	struct rnbd_srv_claim *partner;

	mutex_lock(&rnbd_srv_mutex);
	atomic_set(&claim->flush_error, RNBD_FLUSH_ERROR_OWED);
	partner = rnbd_srv_find_partner(claim);
	if (partner)
		atomic_set(&partner->flush_error, RNBD_FLUSH_ERROR_OWED);
	mutex_unlock(&rnbd_srv_mutex);
}

/* Returns the errno to answer a flush with, which the device has ended with @err. Any context. */
int rnbd_srv_flush_result(struct rnbd_srv_claim *claim, enum rnbd_flush_receipt receipt, int err)
{
	if (likely(atomic_read(&claim->flush_error) == RNBD_FLUSH_ERROR_NONE))
		return err;
	if (receipt == RNBD_RECEIPT_COUNTED)
		atomic_set(&claim->flush_error, RNBD_FLUSH_ERROR_SENT);
	else if (receipt == RNBD_RECEIPT_ASSUMED)
		atomic_set(&claim->flush_error, RNBD_FLUSH_ERROR_NONE);
	return err ? err : -EIO;
}

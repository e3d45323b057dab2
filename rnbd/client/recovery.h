/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_RECOVERY_H
#define RNBD_CLT_RECOVERY_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

struct rnbd_clt_disk;
struct rnbd_clt_sess;

/* How much an operator accepts in a remap. Each includes those before it. */
enum rnbd_clt_remap {
	/* The disk resumes only as it would by itself, or after force_close. */
	RNBD_CLT_REMAP_PLAIN,
	/* It goes on with whatever the name leads to, and whoever has written there. */
	RNBD_CLT_REMAP_FORCE,
	/* It takes the device from another writer. */
	RNBD_CLT_REMAP_TAKE_OVER,
};

/**
 * struct rnbd_clt_recovery - the reopening of one disk
 * @mutex: lets one reopen run at a time, and is held while the server answers
 * @work: reopens the disk after an outage
 * @pause: jiffies until the next attempt; under the session's mutex
 */
struct rnbd_clt_recovery {
	struct mutex mutex;		/* before the session's mutex */
	struct delayed_work work;
	unsigned long pause;
};

int rnbd_clt_reopen_wq_create(void);
void rnbd_clt_reopen_wq_destroy(void);

void rnbd_clt_recovery_init(struct rnbd_clt_disk *disk);
void rnbd_clt_recovery_stop(struct rnbd_clt_recovery *recovery);

unsigned int rnbd_clt_close_disks(struct rnbd_clt_sess *sess);
void rnbd_clt_reopen_disks(struct rnbd_clt_sess *sess);
int rnbd_clt_remap(struct rnbd_clt_disk *disk, enum rnbd_clt_remap how, char *why, size_t size);
void rnbd_clt_set_hold_time(struct rnbd_clt_disk *disk, int seconds);

#endif /* RNBD_CLT_RECOVERY_H */

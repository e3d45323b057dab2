/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_RECOVERY_H
#define RNBD_CLT_RECOVERY_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

struct rnbd_clt_disk;
struct rnbd_clt_sess;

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

void rnbd_clt_recovery_init(struct rnbd_clt_recovery *recovery);
void rnbd_clt_recovery_stop(struct rnbd_clt_recovery *recovery);

unsigned int rnbd_clt_close_disks(struct rnbd_clt_sess *sess);
void rnbd_clt_reopen_disks(struct rnbd_clt_sess *sess);
int rnbd_clt_remap(struct rnbd_clt_disk *disk, bool force, const char **why);
void rnbd_clt_set_hold_time(struct rnbd_clt_disk *disk, int seconds);

#endif /* RNBD_CLT_RECOVERY_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_SERVER_PROBE_H
#define RNBD_SERVER_PROBE_H

#include <linux/completion.h>
#include <linux/kref.h>
#include <linux/workqueue.h>

#include "disk-ids.h"
#include "export-options.h"

/**
 * struct rnbd_srv_probe - a look at a block device that need not be mapped
 * @done: the five members that follow are set
 * @err: why the device could not be opened, or 0
 * @nsectors: its size
 * @read_only: no client could write to it
 * @held: the server itself uses it, as by mounting it
 * @ids: what is known of the disk
 * @work: opens and closes the device
 * @refs: one for @work, and one for each request that waits
 * @node: among the probes that are under way; under rnbd_srv_mutex
 * @id: the export's id option, or empty
 * @path: the block device's file
 */
struct rnbd_srv_probe {
	struct completion done;
	int err;
	u64 nsectors;
	bool read_only;
	bool held;
	struct rnbd_disk_ids ids;

	struct work_struct work;
	struct kref refs;
	struct list_head node;
	char id[RNBD_EXPORT_ID_MAX + 1];
	char path[];
};

int rnbd_srv_probes_init(void);
void rnbd_srv_probes_exit(void);
struct rnbd_srv_probe *rnbd_srv_probe_get(const char *path, const char *id);
void rnbd_srv_probe_put(struct rnbd_srv_probe *probe);

#endif /* RNBD_SERVER_PROBE_H */

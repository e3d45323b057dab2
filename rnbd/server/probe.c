// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A device has to be opened to learn its size, and the driver of a sick disk can keep an
 * open waiting for any time. So a probe is a work item that can outlast those who wait for
 * it (guarantee 10). They share a probe that is under way, so a sick disk holds up only one.
 */
#include <linux/blkdev.h>
#include <linux/fs_struct.h>
#include <linux/slab.h>

#include "device.h"
#include "disk-id.h"
#include "map.h"
#include "probe.h"

static LIST_HEAD(rnbd_srv_probes);
/* However many probes hang, they take no worker from an OPEN. */
static struct workqueue_struct *rnbd_srv_probe_wq;

static void rnbd_srv_probe_free(struct kref *refs)
{
	kfree(container_of(refs, struct rnbd_srv_probe, refs));
}

void rnbd_srv_probe_put(struct rnbd_srv_probe *probe)
{
	kref_put(&probe->refs, rnbd_srv_probe_free);
}

static int rnbd_srv_probe_device(struct rnbd_srv_probe *probe)
{
	struct block_device *bdev;
	struct file *file;

	scoped_with_init_fs()
		file = bdev_file_open_by_path(probe->path, BLK_OPEN_READ, NULL, NULL);
	if (IS_ERR(file))
		return PTR_ERR(file);
	bdev = file_bdev(file);
	probe->nsectors = bdev_nr_sectors(bdev);
	probe->read_only = bdev_read_only(bdev) || bdev_is_zoned(bdev);
	probe->held = rnbd_srv_bdev_is_held(bdev);
	rnbd_srv_gather_disk_ids(&probe->ids, bdev, probe->id);
	bdev_fput(file);
	return 0;
}

static void rnbd_srv_probe_work(struct work_struct *work)
{
	struct rnbd_srv_probe *probe = container_of(work, struct rnbd_srv_probe, work);

	probe->err = rnbd_srv_probe_device(probe);
	mutex_lock(&rnbd_srv_mutex);
	list_del(&probe->node);
	mutex_unlock(&rnbd_srv_mutex);
	complete_all(&probe->done);
	rnbd_srv_probe_put(probe);
}

static struct rnbd_srv_probe *rnbd_srv_probe_start(const char *path, const char *id)
{
	size_t size = strlen(path) + 1;
	struct rnbd_srv_probe *probe = kzalloc(struct_size(probe, path, size), GFP_KERNEL);

	if (!probe)
		return NULL;
	memcpy(probe->path, path, size);
	strscpy(probe->id, id, sizeof(probe->id));
	init_completion(&probe->done);
	INIT_WORK(&probe->work, rnbd_srv_probe_work);
	kref_init(&probe->refs);
	kref_get(&probe->refs);
	list_add(&probe->node, &rnbd_srv_probes);
	queue_work(rnbd_srv_probe_wq, &probe->work);
	return probe;
}

/* Returns a reference to a probe that is under way, or NULL if memory is short. */
struct rnbd_srv_probe *rnbd_srv_probe_get(const char *path, const char *id)
{
	struct rnbd_srv_probe *probe;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(probe, &rnbd_srv_probes, node) {
		if (!strcmp(probe->path, path) && !strcmp(probe->id, id)) {
			kref_get(&probe->refs);
			return probe;
		}
	}
	return rnbd_srv_probe_start(path, id);
}

int __init rnbd_srv_probes_init(void)
{
	rnbd_srv_probe_wq = alloc_workqueue("rnbd_server_probe", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return rnbd_srv_probe_wq ? 0 : -ENOMEM;
}

void rnbd_srv_probes_exit(void)
{
	destroy_workqueue(rnbd_srv_probe_wq);
}

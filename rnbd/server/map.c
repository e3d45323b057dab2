// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The life of a mapping. open.c allocates one, opens its block device and publishes
 * it, from when on requests can find it by its device id.
 *
 * A close only stops new requests. A work item does the rest once the last request
 * has ended, so whoever closes a mapping can stop waiting for a disk that is stuck.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blkdev.h>
#include <linux/fs_struct.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "device.h"
#include "log.h"
#include "map.h"

static unsigned int max_devices = 1024;
module_param(max_devices, uint, 0444);
MODULE_PARM_DESC(max_devices, "Most devices that a session may have open (default: 1024)");

/* The published mappings of all sessions, closing ones too; under rnbd_srv_mutex. */
static LIST_HEAD(rnbd_srv_maps);
static struct workqueue_struct *rnbd_srv_wq;

static void rnbd_srv_map_release(struct work_struct *work)
{
	struct rnbd_srv_map *map = container_of(work, struct rnbd_srv_map, release_work);

	rnbd_srv_map_close_bdev(map);
	/* kobject_del() waits for a writer of force_close, which waits for @drained. */
	complete_all(&map->drained);
	kobject_del(&map->kobj);

	mutex_lock(&rnbd_srv_mutex);
	list_del(&map->node);
	list_del(&map->table_node);
	map->table->count--;
	list_del(&map->dev_node);
	rnbd_srv_dev_drop_if_unused(map->dev);
	mutex_unlock(&rnbd_srv_mutex);

	complete_all(&map->gone);
	kobject_put(&map->kobj);
}

/* The last user can be a bio's completion, which must not sleep. */
static void rnbd_srv_map_unused(struct percpu_ref *users)
{
	struct rnbd_srv_map *map = container_of(users, struct rnbd_srv_map, users);

	queue_work(rnbd_srv_wq, &map->release_work);
}

/*
 * The release function of the mapping's kobject. rnbd_srv_map_get() cannot still
 * see the mapping, because killing its users took an RCU grace period.
 */
void rnbd_srv_map_free(struct kobject *kobj)
{
	struct rnbd_srv_map *map = container_of(kobj, struct rnbd_srv_map, kobj);

	percpu_ref_exit(&map->users);
	kfree(map);
}

/* @ktype has the mapping's sysfs files, and rnbd_srv_map_free() as its release function. */
struct rnbd_srv_map *rnbd_srv_map_alloc(struct rnbd_srv_map_table *table, const char *name,
					enum rnbd_access_mode mode,
					const struct rnbd_requester *who,
					const struct kobj_type *ktype)
{
	struct rnbd_srv_map *map = kzalloc_obj(*map);

	if (!map)
		return NULL;
	if (percpu_ref_init(&map->users, rnbd_srv_map_unused, 0, GFP_KERNEL)) {
		kfree(map);
		return NULL;
	}
	map->table = table;
	map->mode = mode;
	map->requester = *who;
	strscpy(map->name, name, sizeof(map->name));
	INIT_WORK(&map->release_work, rnbd_srv_map_release);
	init_completion(&map->drained);
	init_completion(&map->gone);
	kobject_init(&map->kobj, ktype);
	return map;
}

/* Frees a mapping that was never published, and whose block device is not open. */
void rnbd_srv_map_discard(struct rnbd_srv_map *map)
{
	kobject_put(&map->kobj);
}

/* Opens the block device at @path. @given_id is the export's id option, or empty. */
int rnbd_srv_map_open_bdev(struct rnbd_srv_map *map, const char *path, const char *given_id)
{
	blk_mode_t mode = BLK_OPEN_READ;
	void *holder = NULL;
	struct file *file;

	lockdep_assert_not_held(&rnbd_srv_mutex);
	/*
	 * A writer's open is exclusive, which keeps this machine's own users out. All
	 * writers name the same holder, and sharing.c decides between them.
	 */
	if (map->mode != RNBD_ACCESS_RO) {
		mode |= BLK_OPEN_WRITE;
		holder = &rnbd_srv_maps;
	}
	/* This is a kernel thread, which has no root filesystem of its own. */
	scoped_with_init_fs()
		file = bdev_file_open_by_path(path, mode, holder, NULL);
	if (IS_ERR(file))
		return PTR_ERR(file);
	map->bdev_file = file;
	map->bdev = file_bdev(file);
	rnbd_srv_derive_disk_id(&map->disk_id, map->bdev, given_id);
	return 0;
}

void rnbd_srv_map_close_bdev(struct rnbd_srv_map *map)
{
	lockdep_assert_not_held(&rnbd_srv_mutex);
	bdev_fput(map->bdev_file);
}

/*
 * Gives @map its device id and its directory, and lets requests find it. After a
 * success the caller is one of its users, and must call rnbd_srv_map_put().
 */
int rnbd_srv_map_publish(struct rnbd_srv_map *map)
{
	struct rnbd_srv_map_table *table = map->table;
	struct rnbd_srv_dev *dev;
	int err;

	lockdep_assert_held(&rnbd_srv_mutex);
	dev = rnbd_srv_dev_find_or_create(map->bdev);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	/* The reservation keeps the xa_store() below from failing. */
	err = xa_reserve(&table->open, table->ids_used, GFP_KERNEL);
	if (err)
		goto drop_dev;
	err = kobject_add(&map->kobj, dev->sessions, "%s", table->sess_name);
	if (err)
		goto release_id;

	map->dev = dev;
	map->id = table->first_id + table->ids_used;
	list_add_tail(&map->node, &rnbd_srv_maps);
	list_add_tail(&map->dev_node, &dev->maps);
	list_add_tail(&map->table_node, &table->all);
	table->count++;
	percpu_ref_get(&map->users);
	xa_store(&table->open, table->ids_used++, map, GFP_KERNEL);
	return 0;

release_id:
	xa_release(&table->open, table->ids_used);
drop_dev:
	rnbd_srv_dev_drop_if_unused(dev);
	return err;
}

/* Refuses new requests. rnbd_srv_map_release() follows when the running ones have ended. */
static void rnbd_srv_map_close(struct rnbd_srv_map *map)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (map->closing)
		return;
	map->closing = true;
	xa_erase(&map->table->open, map->id - map->table->first_id);
	percpu_ref_kill(&map->users);
}

/*
 * Waits for a closing mapping to go, and drops rnbd_srv_mutex meanwhile. Returns
 * the time left, or 0 if the time ran out or the caller was killed (guarantee 8).
 * Either way @map may have been freed.
 */
long rnbd_srv_map_await_gone(struct rnbd_srv_map *map, long timeout)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	kobject_get(&map->kobj);
	mutex_unlock(&rnbd_srv_mutex);
	timeout = wait_for_completion_killable_timeout(&map->gone, timeout);
	kobject_put(&map->kobj);
	mutex_lock(&rnbd_srv_mutex);
	return max(timeout, 0L);
}

/* Serves a client's CLOSE. An id that is not open needs no closing, and is no error. */
void rnbd_srv_map_close_id(struct rnbd_srv_map_table *table, u32 id)
{
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
	map = xa_load(&table->open, id - table->first_id);
	if (map) {
		rnbd_srv_log(table->log, pr_info, "closed %s", map->name);
		rnbd_srv_map_close(map);
		rnbd_srv_map_await_gone(map, RNBD_SRV_CLOSE_WAIT);
	}
	mutex_unlock(&rnbd_srv_mutex);
}

/*
 * Serves a write to the mapping's force_close file. The mapping cannot go while
 * one of its files is being written, so this waits only for @drained.
 */
void rnbd_srv_map_force_close(struct rnbd_srv_map *map)
{
	const char *sess_name = map->table->sess_name;

	pr_notice("session %s: closed %s by force\n", sess_name, map->name);
	mutex_lock(&rnbd_srv_mutex);
	rnbd_srv_map_close(map);
	mutex_unlock(&rnbd_srv_mutex);
	if (!wait_for_completion_killable_timeout(&map->drained, RNBD_SRV_FORCE_CLOSE_WAIT))
		pr_warn("session %s: IO on %s is still running\n", sess_name, map->name);
}

/* Closes every session's mapping of @name, unless there is a @keep that wants it. */
void rnbd_srv_maps_close_unless(const char *name,
				bool (*keep)(const struct rnbd_srv_map *map, const void *arg),
				const void *arg)
{
	struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(map, &rnbd_srv_maps, node) {
		if (map->closing || strcmp(map->name, name) || (keep && keep(map, arg)))
			continue;
		rnbd_srv_log(map->table->log, pr_notice,
			     "closed %s, which is no longer exported to it", name);
		rnbd_srv_map_close(map);
	}
}

static struct rnbd_srv_map *rnbd_srv_maps_find_closing(const char *name)
{
	struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(map, &rnbd_srv_maps, node)
		if (map->closing && !strcmp(map->name, name))
			return map;
	return NULL;
}

/* Gives the closing mappings of @name a bounded time to finish their IO. */
void rnbd_srv_maps_await_closed(const char *name)
{
	long timeout = RNBD_SRV_FORCE_CLOSE_WAIT;
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
	while (timeout && (map = rnbd_srv_maps_find_closing(name)))
		timeout = rnbd_srv_map_await_gone(map, timeout);
	mutex_unlock(&rnbd_srv_mutex);
}

/* Returns the open mapping of that name for rnbd_srv_map_put(), or NULL. */
struct rnbd_srv_map *rnbd_srv_map_get_by_name(struct rnbd_srv_map_table *table, const char *name)
{
	struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(map, &table->all, table_node) {
		if (!map->closing && !strcmp(map->name, name)) {
			percpu_ref_get(&map->users);
			return map;
		}
	}
	return NULL;
}

bool rnbd_srv_map_table_is_full(const struct rnbd_srv_map_table *table)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	return table->count >= max_devices || table->ids_used == U32_MAX;
}

void rnbd_srv_map_table_init(struct rnbd_srv_map_table *table, const char *sess_name,
			     struct rnbd_srv_log *log)
{
	xa_init(&table->open);
	/* With a random start, an id from the client's previous session finds nothing. */
	table->first_id = get_random_u32();
	table->ids_used = 0;
	INIT_LIST_HEAD(&table->all);
	table->count = 0;
	table->sess_name = sess_name;
	table->log = log;
}

/*
 * Closes all mappings of a session that has ended. Its requests have all been
 * answered by then, so this waits for the release work but for no IO.
 */
void rnbd_srv_map_table_destroy(struct rnbd_srv_map_table *table)
{
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
	list_for_each_entry(map, &table->all, table_node)
		rnbd_srv_map_close(map);
	while ((map = list_first_entry_or_null(&table->all, struct rnbd_srv_map, table_node))) {
		kobject_get(&map->kobj);
		mutex_unlock(&rnbd_srv_mutex);
		wait_for_completion(&map->gone);
		kobject_put(&map->kobj);
		mutex_lock(&rnbd_srv_mutex);
	}
	mutex_unlock(&rnbd_srv_mutex);
	xa_destroy(&table->open);
}

int __init rnbd_srv_maps_init(void)
{
	rnbd_srv_wq = alloc_workqueue("rnbd_server", WQ_UNBOUND, 0);
	return rnbd_srv_wq ? 0 : -ENOMEM;
}

void rnbd_srv_maps_exit(void)
{
	destroy_workqueue(rnbd_srv_wq);
	/* The last count of a mapping's users may have been dropped by an RCU callback. */
	rcu_barrier();
}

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

#include "cgroup.h"
#include "device.h"
#include "disk-id.h"
#include "log.h"
#include "map.h"
#include "stats.h"
#include "submitter.h"

static unsigned int max_devices = 1024;
module_param(max_devices, uint, 0444);
MODULE_PARM_DESC(max_devices, "Most devices that a session may have open (default: 1024)");

/* The published mappings of all sessions, closing ones too; under rnbd_srv_mutex. */
static LIST_HEAD(rnbd_srv_maps);
static struct workqueue_struct *rnbd_srv_wq;
/* These count, and signal, each time that a mapping closes, ends a turn or goes. */
static unsigned int rnbd_srv_news;
static DECLARE_WAIT_QUEUE_HEAD(rnbd_srv_news_wait);

static void rnbd_srv_maps_tell_news(void)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	WRITE_ONCE(rnbd_srv_news, rnbd_srv_news + 1);
	wake_up_all(&rnbd_srv_news_wait);
}

/* Waits for news of any mapping, and drops rnbd_srv_mutex meanwhile. Returns the time left. */
long rnbd_srv_maps_await_news(long timeout)
{
	unsigned int seen = rnbd_srv_news;

	lockdep_assert_held(&rnbd_srv_mutex);
	mutex_unlock(&rnbd_srv_mutex);
	timeout = wait_event_timeout(rnbd_srv_news_wait, READ_ONCE(rnbd_srv_news) != seen, timeout);
	mutex_lock(&rnbd_srv_mutex);
	/* News at the last moment leaves one jiffy, and constant news would do so for ever. */
	return timeout > 1 ? timeout : 0;
}

static void rnbd_srv_map_release(struct rnbd_srv_map *map)
{
	rnbd_srv_submitters_flush(map->submitters);
	rnbd_srv_map_close_bdev(map);
	/* kobject_del() waits for a writer of force_close, which waits for @drained. */
	complete_all(&map->drained);
	kobject_del(&map->kobj);

	mutex_lock(&rnbd_srv_mutex);
	list_del(&map->node);
	list_del(&map->table_node);
	map->table->count--;
	list_del(&map->dev_node);
	if (map->claim)
		map->dev->writers_left++;
	rnbd_srv_dev_drop_if_unused(map->dev);
	rnbd_srv_maps_tell_news();
	mutex_unlock(&rnbd_srv_mutex);

	complete_all(&map->gone);
	kobject_put(&map->kobj);
}

static void rnbd_srv_turn_free(struct rnbd_srv_turn *turn)
{
	percpu_ref_exit(&turn->users);
	kfree(turn);
}

static void rnbd_srv_turn_over(struct work_struct *work)
{
	struct rnbd_srv_turn *turn = container_of(work, struct rnbd_srv_turn, work);
	struct rnbd_srv_map *map = turn->map;
	bool last;

	rnbd_srv_turn_free(turn);
	mutex_lock(&rnbd_srv_mutex);
	last = !--map->nr_turns;
	rnbd_srv_maps_tell_news();
	mutex_unlock(&rnbd_srv_mutex);
	if (last)
		rnbd_srv_map_release(map);
}

/* The last user can be a bio's completion, which must not sleep. */
static void rnbd_srv_turn_unused(struct percpu_ref *users)
{
	struct rnbd_srv_turn *turn = container_of(users, struct rnbd_srv_turn, users);

	queue_work(rnbd_srv_wq, &turn->work);
}

static struct rnbd_srv_turn *rnbd_srv_map_present_turn(struct rnbd_srv_map *map)
{
	return rcu_dereference_protected(map->turn, lockdep_is_held(&rnbd_srv_mutex));
}

/* The mapping's requests so far have all ended when its nr_turns is back at one. */
int rnbd_srv_map_start_turn(struct rnbd_srv_map *map)
{
	struct rnbd_srv_turn *old = rnbd_srv_map_present_turn(map);
	struct rnbd_srv_turn *turn = kzalloc_obj(*turn);

	if (!turn)
		return -ENOMEM;
	if (percpu_ref_init(&turn->users, rnbd_srv_turn_unused, 0, GFP_KERNEL)) {
		kfree(turn);
		return -ENOMEM;
	}
	turn->map = map;
	INIT_WORK(&turn->work, rnbd_srv_turn_over);
	map->nr_turns++;
	rcu_assign_pointer(map->turn, turn);
	if (old)
		percpu_ref_kill(&old->users);
	return 0;
}

/*
 * The release function of the mapping's kobject. rnbd_srv_turn_get() cannot still
 * see the mapping, because ending its last turn took an RCU grace period.
 */
void rnbd_srv_map_free(struct kobject *kobj)
{
	struct rnbd_srv_map *map = container_of(kobj, struct rnbd_srv_map, kobj);

	if (map->claim)
		rnbd_srv_claim_put(map->claim);
	rnbd_srv_cgroup_put(rcu_access_pointer(map->cgroup));
	free_percpu(map->submitters);
	free_percpu(map->stats);
	kfree(map);
}

/* @ktype has the mapping's sysfs files, and rnbd_srv_map_free() as its release function. */
struct rnbd_srv_map *rnbd_srv_map_alloc(struct rnbd_srv_map_table *table,
					const struct rnbd_srv_ask *ask,
					const struct kobj_type *ktype)
{
	struct rnbd_srv_map *map = kzalloc_obj(*map);

	if (!map)
		return NULL;
	map->table = table;
	map->ask = *ask;
	init_completion(&map->drained);
	init_completion(&map->gone);
	kobject_init(&map->kobj, ktype);
	map->submitters = rnbd_srv_submitters_alloc();
	map->stats = rnbd_srv_stats_alloc();
	if (map->submitters && map->stats && !rnbd_srv_map_start_turn(map))
		return map;
	kobject_put(&map->kobj);
	return NULL;
}

/* Frees a mapping that was never published, and whose block device is not open. */
void rnbd_srv_map_discard(struct rnbd_srv_map *map)
{
	rnbd_srv_turn_free(rnbd_srv_map_present_turn(map));
	kobject_put(&map->kobj);
}

/*
 * Opens the block device at @path. @given_id is the export's id option, or empty.
 * @place is the export's name or, if there is no export, @path again.
 */
int rnbd_srv_map_open_bdev(struct rnbd_srv_map *map, const char *path, const char *given_id,
			   const char *place)
{
	blk_mode_t mode = BLK_OPEN_READ;
	void *holder = NULL;
	struct file *file;

	lockdep_assert_not_held(&rnbd_srv_mutex);
	/*
	 * A writer's open is exclusive, which keeps this machine's own users out. All
	 * writers name the same holder, and sharing.c decides between them.
	 */
	if (map->ask.mode != RNBD_ACCESS_RO) {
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
	/* The protocol has no zones, so a client's writes would break the device's rules. */
	if (holder && bdev_is_zoned(map->bdev)) {
		rnbd_srv_map_close_bdev(map);
		return -EOPNOTSUPP;
	}
	map->block_size = bdev_logical_block_size(map->bdev);
	map->honours_nowait = rnbd_srv_bdev_honours_nowait(map->bdev);
	rnbd_srv_gather_disk_ids(&map->ids, map->bdev, given_id);
	rnbd_srv_digest_place(map->place, place);
	return 0;
}

/* Is @bdev open exclusively, for anything but a mapping? The answer can be stale at once. */
bool rnbd_srv_bdev_is_held(struct block_device *bdev)
{
	void *holder = READ_ONCE(bdev->bd_holder);

	return holder && holder != &rnbd_srv_maps;
}

void rnbd_srv_map_close_bdev(struct rnbd_srv_map *map)
{
	lockdep_assert_not_held(&rnbd_srv_mutex);
	bdev_fput(map->bdev_file);
}

/* The requests that are in the block layer stay with the cgroup that they have. */
void rnbd_srv_map_set_cgroup(struct rnbd_srv_map *map, struct cgroup *cgroup)
{
	cgroup = rnbd_srv_cgroup_get(cgroup);
	cgroup = rcu_replace_pointer(map->cgroup, cgroup, lockdep_is_held(&rnbd_srv_mutex));
	rnbd_srv_cgroup_put(cgroup);
}

/* Has the device been removed, or become one that the client must look at anew? Any context. */
bool rnbd_srv_map_device_gone(const struct rnbd_srv_map *map)
{
	struct gendisk *gd = map->bdev->bd_disk;

	return !disk_live(gd) || test_bit(GD_DEAD, &gd->state) ||
	       rnbd_srv_map_medium_changed(map) ||
	       bdev_logical_block_size(map->bdev) != map->block_size;
}

/*
 * Has @claim a mapping whose client is here? A session without paths lasts, with all of
 * its mappings, for as long as one disk holds a request. Its client is away all the same.
 */
bool rnbd_srv_claim_is_in_use(const struct rnbd_srv_claim *claim)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	return claim->holder && rtrs_srv_is_connected(claim->holder->table->rtrs);
}

/* Fills in all of a record that says who has which disk. */
void rnbd_srv_map_fill_record(const struct rnbd_srv_map *map, struct rnbd_claim_record *record)
{
	record->mode = map->ask.mode;
	record->ids = map->ids;
	memcpy(record->token, map->ask.token, sizeof(record->token));
	memcpy(record->place, map->place, sizeof(record->place));
	strscpy(record->name, map->ask.name, sizeof(record->name));
	strscpy(record->sess_name, map->table->sess_name, sizeof(record->sess_name));
}

/* Takes all steps of publishing that can fail. The caller publishes @map before it unlocks. */
int rnbd_srv_map_prepare(struct rnbd_srv_map *map)
{
	struct rnbd_srv_map_table *table = map->table;
	struct rnbd_srv_dev *dev;
	int err;

	lockdep_assert_held(&rnbd_srv_mutex);
	dev = rnbd_srv_dev_find_or_create(map->bdev);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	/* The reservation keeps the later xa_store() from failing. */
	err = xa_reserve(&table->open, table->ids_used, GFP_KERNEL);
	if (err)
		goto drop_dev;
	err = kobject_add(&map->kobj, dev->sessions, "%s", table->sess_name);
	if (err)
		goto release_id;
	map->dev = dev;
	return 0;

release_id:
	xa_release(&table->open, table->ids_used);
drop_dev:
	rnbd_srv_dev_drop_if_unused(dev);
	return err;
}

/* Gives @map its device id, and lets requests find it. A reader has no @claim. */
void rnbd_srv_map_publish(struct rnbd_srv_map *map, struct rnbd_srv_claim *claim, bool made_claim)
{
	struct rnbd_srv_map_table *table = map->table;

	lockdep_assert_held(&rnbd_srv_mutex);
	if (claim) {
		map->claim = rnbd_srv_claim_get(claim);
		map->made_claim = made_claim;
		claim->holder = map;
		claim->awaited_until = get_jiffies_64();
	}
	map->id = table->first_id + table->ids_used;
	list_add_tail(&map->node, &rnbd_srv_maps);
	list_add_tail(&map->dev_node, &map->dev->maps);
	list_add_tail(&map->table_node, &table->all);
	table->count++;
	xa_store(&table->open, table->ids_used++, map, GFP_KERNEL);
}

/* Refuses new requests. rnbd_srv_map_release() follows when the running ones have ended. */
void rnbd_srv_map_close(struct rnbd_srv_map *map)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (map->closing)
		return;
	WRITE_ONCE(map->closing, true);
	if (map->claim)
		map->claim->holder = NULL;
	xa_erase(&map->table->open, map->id - map->table->first_id);
	percpu_ref_kill(&rnbd_srv_map_present_turn(map)->users);
	rnbd_srv_maps_tell_news();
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

/* Closes every session's mapping of @name, unless there is a @keep that wants it. */
void rnbd_srv_maps_close_unless(const char *name,
				bool (*keep)(struct rnbd_srv_map *map, const void *arg),
				const void *arg)
{
	struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(map, &rnbd_srv_maps, node) {
		if (map->closing || strcmp(map->ask.name, name) || (keep && keep(map, arg)))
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
		if (map->closing && !strcmp(map->ask.name, name))
			return map;
	return NULL;
}

/* May a closed writer still have IO in this disk, by any of the devices that lead to it? */
bool rnbd_srv_maps_writer_closing(const struct rnbd_disk_ids *ids)
{
	const struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(map, &rnbd_srv_maps, node)
		if (map->closing && map->claim &&
		    (rnbd_same_attachment(&map->ids, ids) || rnbd_same_disk(&map->ids, ids)))
			return true;
	return false;
}

/* Gives the closing mappings of @name a bounded time to finish their IO. Have they? */
bool rnbd_srv_maps_await_closed(const char *name)
{
	long timeout = RNBD_SRV_FORCE_CLOSE_WAIT;
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
	while ((map = rnbd_srv_maps_find_closing(name)) && timeout)
		timeout = rnbd_srv_map_await_gone(map, timeout);
	mutex_unlock(&rnbd_srv_mutex);
	return !map;
}

/* Each of these three returns one of a session's open mappings, or NULL. */
struct rnbd_srv_map *rnbd_srv_map_find_id(struct rnbd_srv_map_table *table, u32 id)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	return xa_load(&table->open, id - table->first_id);
}

struct rnbd_srv_map *rnbd_srv_map_find_name(struct rnbd_srv_map_table *table, const char *name)
{
	struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(map, &table->all, table_node)
		if (!map->closing && !strcmp(map->ask.name, name))
			return map;
	return NULL;
}

struct rnbd_srv_map *rnbd_srv_map_find_token(struct rnbd_srv_map_table *table,
					     const u8 token[RNBD_ID_SIZE])
{
	struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(map, &table->all, table_node)
		if (!map->closing && !memcmp(map->ask.token, token, RNBD_ID_SIZE))
			return map;
	return NULL;
}

/*
 * A client asks how its mapping @id is. Returns that mapping, or NULL if it is not open.
 * One whose device has gone is closed here, so that the device can come back.
 */
struct rnbd_srv_map *rnbd_srv_map_poll(struct rnbd_srv_map_table *table, u32 id)
{
	struct rnbd_srv_map *map = rnbd_srv_map_find_id(table, id);

	if (!map)
		return NULL;
	if (rnbd_srv_map_device_gone(map)) {
		rnbd_srv_log(table->log, pr_warn, "closed %s, whose device has gone or changed",
			     map->ask.name);
		if (map->claim)
			rnbd_srv_claim_expect_client(map->claim);
		rnbd_srv_map_close(map);
		return NULL;
	}
	map->polls++;
	if (map->watchers)
		rnbd_srv_maps_tell_news();
	return map;
}

bool rnbd_srv_map_table_is_full(const struct rnbd_srv_map_table *table)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	return table->count >= max_devices || table->ids_used == U32_MAX;
}

void rnbd_srv_map_table_init(struct rnbd_srv_map_table *table, struct rtrs_srv_sess *rtrs,
			     const char *sess_name, struct rnbd_srv_log *log)
{
	xa_init(&table->open);
	/* With a random start, an id from the client's previous session finds nothing. */
	table->first_id = get_random_u32();
	table->ids_used = 0;
	INIT_LIST_HEAD(&table->all);
	table->count = 0;
	table->closed = false;
	table->rtrs = rtrs;
	mutex_init(&table->rtrs_mutex);
	table->sess_name = sess_name;
	table->log = log;
}

/* Closes all mappings of a session, and keeps its OPENs from making any more. */
void rnbd_srv_map_table_close(struct rnbd_srv_map_table *table)
{
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
	table->closed = true;
	list_for_each_entry(map, &table->all, table_node)
		rnbd_srv_map_close(map);
	mutex_unlock(&rnbd_srv_mutex);
}

/* The table is closed, and the transport is about to free its session. */
void rnbd_srv_map_table_detach(struct rnbd_srv_map_table *table)
{
	guard(mutex)(&table->rtrs_mutex);
	table->rtrs = NULL;
}

/* Gives the mappings of a closed table up to @timeout to go. */
void rnbd_srv_map_table_await_empty(struct rnbd_srv_map_table *table, long timeout)
{
	mutex_lock(&rnbd_srv_mutex);
	while (table->count && timeout)
		timeout = rnbd_srv_maps_await_news(timeout);
	mutex_unlock(&rnbd_srv_mutex);
}

/* The table is closed and its requests are answered, so this waits for drivers but for no IO. */
void rnbd_srv_map_table_destroy(struct rnbd_srv_map_table *table)
{
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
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
	int err;

	rnbd_srv_wq = alloc_workqueue("rnbd_server", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!rnbd_srv_wq)
		return -ENOMEM;
	err = rnbd_srv_submitters_init();
	if (err)
		destroy_workqueue(rnbd_srv_wq);
	return err;
}

void rnbd_srv_maps_exit(void)
{
	destroy_workqueue(rnbd_srv_wq);
	rnbd_srv_submitters_exit();
	/* The last count of a turn's users may have been dropped by an RCU callback. */
	rcu_barrier();
}

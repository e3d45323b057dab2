/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mappings: a mapping is one session's use of one block device.
 */
#ifndef RNBD_SERVER_MAP_H
#define RNBD_SERVER_MAP_H

#include <linux/completion.h>
#include <linux/kobject.h>
#include <linux/percpu-refcount.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "disk-id.h"
#include "export-options.h"

struct rnbd_srv_dev;
struct rnbd_srv_log;

/* How long a client's request, and an operator's, wait for a closing mapping's IO. */
#define RNBD_SRV_CLOSE_WAIT		(2 * HZ)
#define RNBD_SRV_FORCE_CLOSE_WAIT	(30 * HZ)

/**
 * struct rnbd_srv_map_table - the mappings of one session
 * @open: the open ones, by device id less @first_id; read under RCU
 * @first_id: the first device id
 * @ids_used: how many device ids have been given out; none is given out twice
 * @all: the open and the closing ones
 * @count: the length of @all
 * @sess_name: the session's name
 * @log: the session's log
 *
 * It changes only under rnbd_srv_mutex.
 */
struct rnbd_srv_map_table {
	struct xarray open;
	u32 first_id;
	u32 ids_used;
	struct list_head all;
	unsigned int count;
	const char *sess_name;
	struct rnbd_srv_log *log;
};

/**
 * struct rnbd_srv_map - one session's use of one block device
 * @users: counts its running requests, plus one until it is closed
 * @bdev: the block device; valid while @users is held
 * @mode: what the client may do
 * @id: the device id on the wire
 * @bdev_file: keeps @bdev open
 * @table: its session's table, which lasts until @gone
 * @dev: gathers the mappings of @bdev
 * @node: in the list of all mappings; under rnbd_srv_mutex
 * @table_node: in @table's list; under rnbd_srv_mutex
 * @dev_node: in @dev's list; under rnbd_srv_mutex
 * @closing: it takes no new requests; under rnbd_srv_mutex
 * @requester: who opened it, for when its export changes
 * @disk_id: lets the client recognise the disk
 * @release_work: runs when @users has reached zero
 * @drained: its last request has ended, and @bdev is closed
 * @gone: it has also left sysfs and the lists
 * @kobj: its directory in sysfs, and the reference count of this memory
 * @name: the name that the client opened
 *
 * Other files may read it, but only map.c changes it.
 */
struct rnbd_srv_map {
	struct percpu_ref users;
	struct block_device *bdev;
	enum rnbd_access_mode mode;
	u32 id;
	struct file *bdev_file;
	struct rnbd_srv_map_table *table;
	struct rnbd_srv_dev *dev;
	struct list_head node;
	struct list_head table_node;
	struct list_head dev_node;
	bool closing;
	struct rnbd_requester requester;
	struct rnbd_srv_disk_id disk_id;
	struct work_struct release_work;
	struct completion drained;
	struct completion gone;
	struct kobject kobj;
	char name[RNBD_NAME_MAX + 1];
};

/* Returns the mapping for rnbd_srv_map_put(), or NULL if @id is not open. */
static inline struct rnbd_srv_map *rnbd_srv_map_get(struct rnbd_srv_map_table *table, u32 id)
{
	struct rnbd_srv_map *map;

	rcu_read_lock();
	map = xa_load(&table->open, id - table->first_id);
	if (map && !percpu_ref_tryget_live_rcu(&map->users))
		map = NULL;
	rcu_read_unlock();
	return map;
}

static inline void rnbd_srv_map_put(struct rnbd_srv_map *map)
{
	percpu_ref_put(&map->users);
}

int rnbd_srv_maps_init(void);
void rnbd_srv_maps_exit(void);

void rnbd_srv_map_table_init(struct rnbd_srv_map_table *table, const char *sess_name,
			     struct rnbd_srv_log *log);
void rnbd_srv_map_table_destroy(struct rnbd_srv_map_table *table);
bool rnbd_srv_map_table_is_full(const struct rnbd_srv_map_table *table);
struct rnbd_srv_map *rnbd_srv_map_get_by_name(struct rnbd_srv_map_table *table, const char *name);

struct rnbd_srv_map *rnbd_srv_map_alloc(struct rnbd_srv_map_table *table, const char *name,
					enum rnbd_access_mode mode,
					const struct rnbd_requester *who,
					const struct kobj_type *ktype);
void rnbd_srv_map_discard(struct rnbd_srv_map *map);
void rnbd_srv_map_free(struct kobject *kobj);
int rnbd_srv_map_open_bdev(struct rnbd_srv_map *map, const char *path, const char *given_id);
void rnbd_srv_map_close_bdev(struct rnbd_srv_map *map);
int rnbd_srv_map_publish(struct rnbd_srv_map *map);

long rnbd_srv_map_await_gone(struct rnbd_srv_map *map, long timeout);
void rnbd_srv_map_close_id(struct rnbd_srv_map_table *table, u32 id);
void rnbd_srv_map_force_close(struct rnbd_srv_map *map);
void rnbd_srv_maps_close_unless(const char *name,
				bool (*keep)(const struct rnbd_srv_map *map, const void *arg),
				const void *arg);
void rnbd_srv_maps_await_closed(const char *name);

#endif /* RNBD_SERVER_MAP_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mappings: a mapping is one session's use of one block device.
 */
#ifndef RNBD_SERVER_MAP_H
#define RNBD_SERVER_MAP_H

#include <linux/blkdev.h>
#include <linux/completion.h>
#include <linux/kobject.h>
#include <linux/percpu-refcount.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "claim.h"
#include "export-options.h"

struct cgroup;
struct rnbd_srv_dev;
struct rnbd_srv_log;
struct rnbd_srv_stats;
struct rnbd_srv_submitter;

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
 * @closed: the session is over, and gets no new mapping
 * @rtrs: the transport's session, or NULL once that has ended. An open mapping keeps it set
 * @rtrs_mutex: guards @rtrs for the sysfs files, which outlast it if a disk's close hangs
 * @sess_name: the session's name
 * @log: the session's log
 *
 * The rest changes only under rnbd_srv_mutex.
 */
struct rnbd_srv_map_table {
	struct xarray open;
	u32 first_id;
	u32 ids_used;
	struct list_head all;
	unsigned int count;
	bool closed;
	struct rtrs_srv_sess *rtrs;
	struct mutex rtrs_mutex;	/* innermost */
	const char *sess_name;
	struct rnbd_srv_log *log;
};

/**
 * struct rnbd_srv_ask - what a client asks for in an OPEN
 * @requester: who it is
 * @mode: the access mode
 * @legacy: the client knows nothing of claims, and the server has made @token for it
 * @flags: RNBD_OPEN_RESUME and those that follow it
 * @serial: orders the tokens of one client
 * @token: names the client's claim
 * @name: an export, or a path below dev_search_path
 */
struct rnbd_srv_ask {
	struct rnbd_requester requester;
	enum rnbd_access_mode mode;
	bool legacy;
	u32 flags;
	u64 serial;
	u8 token[RNBD_ID_SIZE];
	char name[RNBD_NAME_MAX + 1];
};

/**
 * struct rnbd_srv_turn - the requests that a mapping started in one period of time
 * @users: counts those that are running, plus one until the period ends
 * @map: the mapping, which stays open for as long as it has a turn
 * @work: runs when @users has reached zero
 *
 * A mapping starts a new turn when someone has to wait for the requests that it has
 * now, without stopping those that come later.
 */
struct rnbd_srv_turn {
	struct percpu_ref users;
	struct rnbd_srv_map *map;
	struct work_struct work;
};

/**
 * struct rnbd_srv_map - one session's use of one block device
 * @turn: the turn that new requests join; read under RCU
 * @bdev: the block device; valid while a turn is held
 * @claim: a reference to a writer's claim, or NULL for a reader
 * @cgroup: a reference to the cgroup that its IO is charged to, or NULL; read under RCU
 * @submitters: take the steps of its requests that can sleep; valid while a turn is held
 * @stats: counts its requests
 * @honours_nowait: a bio with REQ_NOWAIT can be submitted to @bdev without sleeping
 * @ids: what is known of the disk
 * @id: the device id on the wire
 * @block_size: the device's logical block size when it was opened
 * @bdev_file: keeps @bdev open
 * @table: its session's table, which lasts until @gone
 * @dev: gathers the mappings of @bdev
 * @node: in the list of all mappings
 * @table_node: in @table's list
 * @dev_node: in @dev's list
 * @nr_turns: the present turn, and the ended ones that still have requests
 * @closing: it takes no new requests
 * @made_claim: @claim was made for this mapping, and not presented by its client
 * @polls: counts the STATUS requests that have asked about it
 * @watchers: how many wait for @polls to change
 * @drained: its last request has ended, and @bdev is closed
 * @gone: it has also left sysfs and the lists
 * @kobj: its directory in sysfs, and the reference count of this memory
 * @place: a digest of the export's name, or of the device's path if there is no export
 * @ask: the OPEN that made it
 *
 * rnbd_srv_mutex guards the members from @node to @watchers. The data path reads
 * @closing without it.
 */
struct rnbd_srv_map {
	struct rnbd_srv_turn __rcu *turn;
	struct block_device *bdev;
	struct rnbd_srv_claim *claim;
	struct cgroup __rcu *cgroup;
	struct rnbd_srv_submitter __percpu *submitters;
	struct rnbd_srv_stats __percpu *stats;
	bool honours_nowait;
	struct rnbd_disk_ids ids;
	u32 id;
	u32 block_size;
	struct file *bdev_file;
	struct rnbd_srv_map_table *table;
	struct rnbd_srv_dev *dev;

	struct list_head node;
	struct list_head table_node;
	struct list_head dev_node;
	unsigned int nr_turns;
	bool closing;
	bool made_claim;
	unsigned int polls;
	unsigned int watchers;

	struct completion drained;
	struct completion gone;
	struct kobject kobj;
	u8 place[RNBD_ID_SIZE];
	struct rnbd_srv_ask ask;
};

/*
 * Joins the present turn of a mapping that is open. A turn is ended only after RCU
 * readers can no longer find it, and keeps its last count until they have all left.
 */
static inline struct rnbd_srv_turn *rnbd_srv_map_get_turn(struct rnbd_srv_map *map)
{
	struct rnbd_srv_turn *turn;

	rcu_read_lock();
	turn = rcu_dereference(map->turn);
	percpu_ref_get(&turn->users);
	rcu_read_unlock();
	return turn;
}

/* Returns a turn for rnbd_srv_turn_put(), or NULL if @id is not open. */
static inline struct rnbd_srv_turn *rnbd_srv_turn_get(struct rnbd_srv_map_table *table, u32 id)
{
	struct rnbd_srv_turn *turn = NULL;
	struct rnbd_srv_map *map;

	rcu_read_lock();
	map = xa_load(&table->open, id - table->first_id);
	if (map)
		turn = rnbd_srv_map_get_turn(map);
	rcu_read_unlock();
	return turn;
}

/* Returns a number above 0 that no other mapping of the session has, or 0 if @id is not open. */
static inline u32 rnbd_srv_map_number(struct rnbd_srv_map_table *table, u32 id)
{
	u32 index = id - table->first_id;

	return xa_load(&table->open, index) ? index + 1 : 0;
}

/* The same for a mapping that is at hand, which the transport counts its requests by. */
static inline u32 rnbd_srv_map_mark(const struct rnbd_srv_map *map)
{
	return map->id - map->table->first_id + 1;
}

static inline void rnbd_srv_turn_put(struct rnbd_srv_turn *turn)
{
	percpu_ref_put(&turn->users);
}

static inline enum rnbd_access_mode rnbd_srv_map_mode(const struct rnbd_srv_map *map)
{
	return map->claim ? READ_ONCE(map->claim->record.mode) : map->ask.mode;
}

/* Has another medium taken the place of the one that was opened? */
static inline bool rnbd_srv_map_medium_changed(const struct rnbd_srv_map *map)
{
	return map->bdev->bd_disk->diskseq != map->ids.disk_seq;
}

int rnbd_srv_maps_init(void);
void rnbd_srv_maps_exit(void);

void rnbd_srv_map_table_init(struct rnbd_srv_map_table *table, struct rtrs_srv_sess *rtrs,
			     const char *sess_name, struct rnbd_srv_log *log);
void rnbd_srv_map_table_close(struct rnbd_srv_map_table *table);
void rnbd_srv_map_table_detach(struct rnbd_srv_map_table *table);
void rnbd_srv_map_table_await_empty(struct rnbd_srv_map_table *table, long timeout);
void rnbd_srv_map_table_destroy(struct rnbd_srv_map_table *table);
bool rnbd_srv_map_table_is_full(const struct rnbd_srv_map_table *table);
struct rnbd_srv_map *rnbd_srv_map_find_id(struct rnbd_srv_map_table *table, u32 id);
struct rnbd_srv_map *rnbd_srv_map_find_name(struct rnbd_srv_map_table *table, const char *name);
struct rnbd_srv_map *rnbd_srv_map_find_token(struct rnbd_srv_map_table *table,
					     const u8 token[RNBD_ID_SIZE]);

struct rnbd_srv_map *rnbd_srv_map_alloc(struct rnbd_srv_map_table *table,
					const struct rnbd_srv_ask *ask,
					const struct kobj_type *ktype);
void rnbd_srv_map_discard(struct rnbd_srv_map *map);
void rnbd_srv_map_free(struct kobject *kobj);
int rnbd_srv_map_open_bdev(struct rnbd_srv_map *map, const char *path, const char *given_id,
			   const char *place);
bool rnbd_srv_bdev_is_held(struct block_device *bdev);
void rnbd_srv_map_close_bdev(struct rnbd_srv_map *map);
void rnbd_srv_map_set_cgroup(struct rnbd_srv_map *map, struct cgroup *cgroup);
int rnbd_srv_map_prepare(struct rnbd_srv_map *map);
void rnbd_srv_map_publish(struct rnbd_srv_map *map, struct rnbd_srv_claim *claim, bool made_claim);
void rnbd_srv_map_fill_record(const struct rnbd_srv_map *map, struct rnbd_claim_record *record);

bool rnbd_srv_map_device_gone(const struct rnbd_srv_map *map);
bool rnbd_srv_claim_is_in_use(const struct rnbd_srv_claim *claim);
int rnbd_srv_map_start_turn(struct rnbd_srv_map *map);
struct rnbd_srv_map *rnbd_srv_map_poll(struct rnbd_srv_map_table *table, u32 id);

void rnbd_srv_map_close(struct rnbd_srv_map *map);
long rnbd_srv_map_await_gone(struct rnbd_srv_map *map, long timeout);
long rnbd_srv_maps_await_news(long timeout);
void rnbd_srv_maps_close_unless(const char *name,
				bool (*keep)(struct rnbd_srv_map *map, const void *arg),
				const void *arg);
bool rnbd_srv_maps_writer_closing(const struct rnbd_disk_ids *ids);
bool rnbd_srv_maps_await_closed(const char *name);

#endif /* RNBD_SERVER_MAP_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the files of rnbd-server share. Documentation/rnbd-design.rst gives the
 * order of the locks.
 */
#ifndef RNBD_SRV_H
#define RNBD_SRV_H

#include <linux/blkdev.h>
#include <linux/completion.h>
#include <linux/kobject.h>
#include <linux/percpu-refcount.h>
#include <linux/ratelimit.h>
#include <linux/xarray.h>

#include "rnbd-export-options.h"
#include "rtrs-srv.h"

/* How long a client's CLOSE, and an operator's, wait for running IO. */
#define RNBD_SRV_CLOSE_WAIT		(2 * HZ)
#define RNBD_SRV_FORCE_CLOSE_WAIT	(30 * HZ)

/**
 * struct rnbd_srv_sess - one client
 * @maps: its open mappings, by device id less @first_id; changed under
 *	rnbd_srv_mutex and read under RCU
 * @first_id: its first device id
 * @version: the protocol version agreed on
 * @features: the features agreed on
 * @rtrs: the transport's session
 * @open_mutex: lets one OPEN run at a time
 * @ids_used: device ids given out so far; under @open_mutex
 * @all_maps: its mappings, closing ones too; under rnbd_srv_mutex
 * @nr_maps: length of @all_maps
 * @log_limit: bounds the log lines that it can cause
 * @name: the session's name
 */
struct rnbd_srv_sess {
	struct xarray maps;
	u32 first_id;
	u8 version;
	u32 features;
	struct rtrs_srv_sess *rtrs;
	struct mutex open_mutex;	/* before rnbd_srv_mutex */
	u32 ids_used;
	struct list_head all_maps;
	unsigned int nr_maps;
	struct ratelimit_state log_limit;
	char name[RNBD_NAME_MAX + 1];
};

/**
 * struct rnbd_srv_dev - the directory of a block device that has mappings
 * @node: in the list of devices
 * @maps: its mappings, closing ones too
 * @dir: devices/<device>
 * @sessions: devices/<device>/sessions
 *
 * All of it is under rnbd_srv_mutex.
 */
struct rnbd_srv_dev {
	struct list_head node;
	struct list_head maps;
	struct kobject *dir;
	struct kobject *sessions;
};

/**
 * struct rnbd_srv_map - one session's use of one block device
 * @users: counts its running requests, plus one until it is closed
 * @bdev: the device; valid while @users is held
 * @mode: what the client may do
 * @id: the device id on the wire
 * @handle: keeps @bdev open
 * @sess: its session, which lasts until @gone
 * @dev: its device's directory
 * @sess_node: in @sess's list; under rnbd_srv_mutex
 * @dev_node: in @dev's list; under rnbd_srv_mutex
 * @closing: takes no new requests; under rnbd_srv_mutex
 * @requester: who opened it
 * @id_kind: what @disk_id was derived from
 * @disk_id: lets the client recognise the disk
 * @release_work: runs when @users has reached zero
 * @drained: its last request has ended, and the device is closed
 * @gone: it has also left sysfs and the lists
 * @kobj: its directory, and its reference count
 * @name: what the client opened
 */
struct rnbd_srv_map {
	struct percpu_ref users;
	struct block_device *bdev;
	enum rnbd_access_mode mode;
	u32 id;
	struct file *handle;
	struct rnbd_srv_sess *sess;
	struct rnbd_srv_dev *dev;
	struct list_head sess_node;
	struct list_head dev_node;
	bool closing;
	struct rnbd_requester requester;
	enum rnbd_id_kind id_kind;
	u8 disk_id[RNBD_ID_SIZE];
	struct work_struct release_work;
	struct completion drained;
	struct completion gone;
	struct kobject kobj;
	char name[RNBD_NAME_MAX + 1];
};

/* Kept by the transport with each of its slots, so that IO allocates nothing. */
struct rnbd_srv_io {
	struct rtrs_srv_op *op;
	struct rnbd_srv_map *map;
	struct bio bio;
	struct bio_vec vecs[RTRS_SRV_MAX_VECS];
};

/* A request as the transport hands it over. */
struct rnbd_srv_request {
	struct rtrs_srv_op *op;
	const struct bio_vec *vecs;
	unsigned int nr_vecs;
	size_t datalen;
	const void *msg;
	size_t msglen;
};

/* What a name leads to, for a client that may open it. */
struct rnbd_srv_grant {
	bool exported;
	char id[RNBD_EXPORT_ID_MAX + 1];
	char path[PATH_MAX];
};

extern struct mutex rnbd_srv_mutex;

/* Returns the mapping with @users held, or NULL if @id is not open. */
static inline struct rnbd_srv_map *rnbd_srv_map_get(struct rnbd_srv_sess *sess, u32 id)
{
	struct rnbd_srv_map *map;

	rcu_read_lock();
	map = xa_load(&sess->maps, id - sess->first_id);
	if (map && !percpu_ref_tryget_live_rcu(&map->users))
		map = NULL;
	rcu_read_unlock();
	return map;
}

static inline void rnbd_srv_map_put(struct rnbd_srv_map *map)
{
	percpu_ref_put(&map->users);
}

/* rnbd-srv.c */
bool rnbd_srv_may_log(struct rnbd_srv_sess *sess);

/* For every line that a client can cause. */
#define rnbd_srv_log(sess, level, fmt, ...) \
	do { \
		struct rnbd_srv_sess *logged = (sess); \
		if (rnbd_srv_may_log(logged)) \
			level("session %s: " fmt "\n", logged->name, ##__VA_ARGS__); \
	} while (0)

/* rnbd-srv-io.c */
int rnbd_srv_submit(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req);

/* rnbd-srv-map.c */
int rnbd_srv_maps_init(void);
void rnbd_srv_maps_exit(void);
struct rnbd_srv_map *rnbd_srv_map_open(struct rnbd_srv_sess *sess, const char *name,
				       enum rnbd_access_mode mode,
				       const struct rnbd_requester *who);
void rnbd_srv_map_close(struct rnbd_srv_map *map);
void rnbd_srv_map_free(struct kobject *kobj);
void rnbd_srv_close_id(struct rnbd_srv_sess *sess, u32 id);
void rnbd_srv_close_all(struct rnbd_srv_sess *sess);
void rnbd_srv_close_unless(const char *name,
			   bool (*keep)(const struct rnbd_srv_map *map, const void *arg),
			   const void *arg);
void rnbd_srv_await_closed(const char *name);

/* rnbd-srv-export.c */
int rnbd_srv_authorize(const struct rnbd_srv_map *map, struct rnbd_srv_grant *grant);
int rnbd_srv_exports_init(struct kobject *ctl);
void rnbd_srv_exports_exit(struct kobject *ctl);

/* rnbd-srv-identity.c */
void rnbd_srv_identify_disk(struct rnbd_srv_map *map, const char *given_id);
void rnbd_srv_get_boot_id(u8 id[RNBD_ID_SIZE]);

/* rnbd-srv-sysfs.c */
extern const struct kobj_type rnbd_srv_map_ktype;
int rnbd_srv_sysfs_init(void);
void rnbd_srv_sysfs_exit(void);
int rnbd_srv_sysfs_add_dev(struct rnbd_srv_dev *dev, struct block_device *bdev);
void rnbd_srv_sysfs_del_dev(struct rnbd_srv_dev *dev);

#endif /* RNBD_SRV_H */

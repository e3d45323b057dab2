/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_DISK_H
#define RNBD_CLT_DISK_H

#include <linux/kobject.h>

#include "disk-state.h"
#include "idle-flush.h"
#include "io.h"
#include "recovery.h"
#include "session.h"

#define RNBD_CLT_ERROR_SIZE	128

/**
 * struct rnbd_clt_disk - one mapped disk
 * @queue: its requests
 * @idle_flush: the flush that is sent when it has gone idle
 * @recovery: its reopening after an outage
 * @sess: its session, until the end of the unmap
 * @lock: guards the members from @state to @last_error; completions take it
 * @state: see disk-state.h. Only a revocation changes it without the session's mutex
 * @phase: see disk-state.h. It changes under the session's mutex as well
 * @openers: how often it is open on this machine
 * @last_error: why IO is or was held or failing
 * @info: the server's description. The session's mutex guards the members from
 *	here to @position; what the server said of the disk id changes under @lock too
 * @follow_above: a server's size above this one means that the disk has grown
 * @node: in the session's list
 * @position: rises along that list, so that a walk can drop the mutex and go on
 * @access_mode: as it was mapped
 * @index: the N of rnbd<N>
 * @gd: the block layer's disk
 * @kobj: its directory rnbd/, and its reference count
 * @link_name: its symbolic link in devices/
 * @name: what the server knows it by, the map's device_path
 */
struct rnbd_clt_disk {
	struct rnbd_clt_queue queue;
	struct rnbd_clt_idle_flush idle_flush;
	struct rnbd_clt_recovery recovery;
	struct rnbd_clt_sess *sess;

	spinlock_t lock;		/* before the backlog's lock */
	enum rnbd_clt_disk_state state;
	enum rnbd_clt_disk_phase phase;
	unsigned int openers;
	char last_error[RNBD_CLT_ERROR_SIZE];

	struct rnbd_disk_info info;
	u64 follow_above;
	struct list_head node;
	u64 position;

	enum rnbd_access_mode access_mode;
	int index;
	struct gendisk *gd;
	struct kobject kobj;
	char *link_name;
	char name[RNBD_NAME_MAX + 1];
};

/* The caller holds the session's mutex. */
#define rnbd_clt_for_each_disk(disk, session) \
	list_for_each_entry(disk, &(session)->disks, node)

#define rnbd_clt_disk_log(level, disk, fmt, ...) \
	({ \
		const struct rnbd_clt_disk *logged = (disk); \
		level("rnbd%d (%s@%s): " fmt "\n", logged->index, logged->name, \
		      logged->sess->name, ##__VA_ARGS__); \
	})

int rnbd_clt_register_major(void);
void rnbd_clt_unregister_major(void);

/* The steps of a map, and those of an unmap that undo them */
int rnbd_clt_disk_init(struct rnbd_clt_disk *disk, struct rnbd_clt_sess *sess,
		       const struct rnbd_map_options *opts, const struct kobj_type *ktype);
int rnbd_clt_disk_join_session(struct rnbd_clt_disk *disk, const char **why);
int rnbd_clt_disk_alloc_gendisk(struct rnbd_clt_disk *disk, const struct rnbd_disk_info *info);
int rnbd_clt_disk_add_gendisk(struct rnbd_clt_disk *disk, const struct attribute_group **groups);
void rnbd_clt_disk_announce(struct rnbd_clt_disk *disk);
void rnbd_clt_disk_map_failed(struct rnbd_clt_disk *disk);
int rnbd_clt_disk_begin_unmap(struct rnbd_clt_disk *disk, bool force);
void rnbd_clt_disk_leave_session(struct rnbd_clt_disk *disk, bool tell_server);
void rnbd_clt_disk_destroy(struct rnbd_clt_disk *disk);

/* The server's device */
int rnbd_clt_disk_open_device(struct rnbd_clt_disk *disk, const struct rnbd_clt_scope *scope,
			      struct rnbd_disk_info *info);
int rnbd_clt_disk_attach(struct rnbd_clt_disk *disk, const struct rnbd_clt_scope *scope,
			 const struct rnbd_disk_info *info);
bool rnbd_clt_disk_outage(struct rnbd_clt_disk *disk);
bool rnbd_clt_disk_stays_closed(struct rnbd_clt_disk *disk, const char *why, bool refused);
void rnbd_clt_disk_follow_size(struct rnbd_clt_disk *disk, u64 nsectors);
int rnbd_clt_disk_resize(struct rnbd_clt_disk *disk, u64 nsectors);

bool rnbd_clt_disk_name_wanted(struct rnbd_clt_sess *sess, const char *name);
void rnbd_clt_disk_last_error(struct rnbd_clt_disk *disk, char text[RNBD_CLT_ERROR_SIZE]);
bool rnbd_clt_disk_lasting_id(struct rnbd_clt_disk *disk, u8 id[RNBD_ID_SIZE]);

static inline enum rnbd_clt_disk_state rnbd_clt_disk_state(const struct rnbd_clt_disk *disk)
{
	return READ_ONCE(disk->state);
}

static inline bool rnbd_clt_disk_mapped(const struct rnbd_clt_disk *disk)
{
	return READ_ONCE(disk->phase) == RNBD_CLT_DISK_MAPPED;
}

static inline bool rnbd_clt_disk_leaving(const struct rnbd_clt_disk *disk)
{
	return READ_ONCE(disk->phase) == RNBD_CLT_DISK_LEAVING;
}

#endif /* RNBD_CLT_DISK_H */

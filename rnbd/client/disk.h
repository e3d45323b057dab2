/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_DISK_H
#define RNBD_CLT_DISK_H

#include <linux/kobject.h>

#include "disk-state.h"
#include "follow.h"
#include "idle-flush.h"
#include "io.h"
#include "recovery.h"
#include "session.h"

#define RNBD_CLT_ERROR_SIZE	256
#define RNBD_CLT_CLOSED_BY_SERVER	"the server has closed the device"

/**
 * struct rnbd_clt_claim - the client's side of its right to a device
 * @token: random, and never used for another mapping
 * @serial: rises with each token of this machine
 * @presented: a server that knows claims has been sent it
 * @granted: the disk has had a device under it
 * @stored: the server has said that it has the claim on stable storage
 */
struct rnbd_clt_claim {
	u8 token[RNBD_ID_SIZE];
	u64 serial;
	bool presented;
	bool granted;
	bool stored;
};

/**
 * struct rnbd_clt_opening - one attempt to open a disk's device
 * @scope: the terms of its service requests
 * @claim: the claim that it presents
 * @flags: RNBD_OPEN_BY_OPERATOR and RNBD_OPEN_TAKE_OVER
 * @info: the server's description, after a success
 * @loss: what has become of @claim, after -EIDRM
 */
struct rnbd_clt_opening {
	struct rnbd_clt_scope scope;
	struct rnbd_clt_claim claim;
	u32 flags;
	struct rnbd_disk_info info;
	struct rnbd_claim_loss loss;
};

/**
 * struct rnbd_clt_disk - one mapped disk
 * @queue: its requests
 * @idle_flush: the flush that is sent when it has gone idle
 * @recovery: its reopening after an outage
 * @device_gone: starts a reopen when the server has closed the device; called under @lock
 * @sess: its session, until the end of the unmap
 * @lock: guards the members from @state to @last_error_time; completions take it
 * @state: see disk-state.h. Only a stale device id changes it without the session's mutex
 * @phase: see disk-state.h. It changes under the session's mutex as well
 * @openers: how often it is open on this machine
 * @last_error: why IO is or was held or failing
 * @last_error_time: since when that was the reason, in seconds since 1970
 * @info: the server's description. The session's mutex guards the members from
 *	here to @position; what the server said of the disk id changes under @lock too
 * @claim: its claim
 * @follow: how far it has followed @info
 * @node: in the session's list
 * @position: rises along that list, so that a walk can drop the mutex and go on
 * @requested_mode: the access mode that it was mapped with
 * @access_mode: the same, until a migration's end makes it "rw"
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
	void (*device_gone)(struct rnbd_clt_disk *disk);
	struct rnbd_clt_sess *sess;

	spinlock_t lock;		/* before the hold's lock */
	enum rnbd_clt_disk_state state;
	enum rnbd_clt_disk_phase phase;
	unsigned int openers;
	char last_error[RNBD_CLT_ERROR_SIZE];
	time64_t last_error_time;

	struct rnbd_disk_info info;
	struct rnbd_clt_claim claim;
	struct rnbd_clt_follow follow;
	struct list_head node;
	u64 position;

	enum rnbd_access_mode requested_mode;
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
void rnbd_clt_claim_init(struct rnbd_clt_claim *claim);
int rnbd_clt_disk_open_device(struct rnbd_clt_disk *disk, struct rnbd_clt_opening *opening);
int rnbd_clt_disk_attach(struct rnbd_clt_disk *disk, const struct rnbd_clt_opening *opening);
void rnbd_clt_disk_set_info(struct rnbd_clt_disk *disk, const struct rnbd_disk_info *info);
void rnbd_clt_disk_device_gone(struct rnbd_clt_disk *disk, u32 device_id);
bool rnbd_clt_disk_outage(struct rnbd_clt_disk *disk);
bool rnbd_clt_disk_stays_closed(struct rnbd_clt_disk *disk, enum rnbd_clt_disk_event event,
				const char *why);

bool rnbd_clt_disk_wanted(struct rnbd_clt_sess *sess, const char *name, const u8 *token);
time64_t rnbd_clt_disk_last_error(struct rnbd_clt_disk *disk, char text[RNBD_CLT_ERROR_SIZE]);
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

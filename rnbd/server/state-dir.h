/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files in the server's state directory: the claims, and the server's id.
 */
#ifndef RNBD_SERVER_STATE_DIR_H
#define RNBD_SERVER_STATE_DIR_H

#include "disk-ids.h"

/* Room for the most claims that the server keeps, and as many that await erasure. */
#define RNBD_CLAIM_SLOTS	131072

/* The file stores these numbers and the flags below. */
enum rnbd_claim_state {
	/* The claim is forgotten, and its slot is empty. */
	RNBD_CLAIM_NONE		= 0,
	RNBD_CLAIM_VALID	= 1,
	/* Its mapping was closed by force. Only its client's operator can revive it. */
	RNBD_CLAIM_SUSPENDED	= 2,
	/* The remaining three are final. */
	RNBD_CLAIM_TAKEN	= 3,
	RNBD_CLAIM_EVICTED	= 4,
	RNBD_CLAIM_RELEASED	= 5,
};

/* The client may have had the disk before the server knew of this claim. */
#define RNBD_CLAIM_ADOPTED	0x1
/* It joined a migration whose source was away, and has not written yet. */
#define RNBD_CLAIM_PROVISIONAL	0x2
/* The client sends flushes, because it knows of a write cache. */
#define RNBD_CLAIM_FLUSHES	0x4
/* When the module was unloaded, the client was owed the news of a failed flush. */
#define RNBD_CLAIM_FLUSH_FAILED	0x8

/**
 * struct rnbd_claim_record - the part of a claim that outlasts the module
 * @token: by which its client presents it
 * @state: whether it still gives its client the disk
 * @mode: the access mode that it gives
 * @flags: RNBD_CLAIM_ADOPTED and those that follow it
 * @time: when it entered @state, in seconds since 1970
 * @ids: the disk
 * @place: a digest of the export's name, or of the device's path if there is no export
 * @successor: the session that has taken the disk
 * @name: the name that the client opened
 * @sess_name: the client's session
 */
struct rnbd_claim_record {
	u8 token[RNBD_ID_SIZE];
	enum rnbd_claim_state state;
	enum rnbd_access_mode mode;
	u32 flags;
	time64_t time;
	struct rnbd_disk_ids ids;
	u8 place[RNBD_ID_SIZE];
	char successor[RNBD_SUCCESSOR_SIZE];
	char name[RNBD_NAME_MAX + 1];
	char sess_name[RNBD_NAME_MAX + 1];
};

/* A record, and its place in the file */
struct rnbd_claim_entry {
	u32 slot;
	struct rnbd_claim_record record;
};

bool rnbd_srv_has_state_dir(void);
u64 rnbd_srv_load_server_id(void);
int rnbd_srv_read_claims(int (*take)(const struct rnbd_claim_entry *entry));
int rnbd_srv_write_claims(const struct rnbd_claim_entry *entries, unsigned int count);

#endif /* RNBD_SERVER_STATE_DIR_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * RNBD's messages, as Documentation/rnbd-protocol.rst describes them.
 */
#ifndef RNBD_PROTO_H
#define RNBD_PROTO_H

#include <linux/build_bug.h>
#include <linux/types.h>

#define RNBD_PROTO_VER		2
#define RNBD_DEFAULT_PORT	1234
#define RNBD_SECTOR_SHIFT	9
/* Longest name of a device or a session, without its NUL. */
#define RNBD_NAME_MAX		254
#define RNBD_ID_SIZE		16

/* The marker "RNBX" says that a SESS_INFO or its reply has a valid @features. */
#define RNBD_EXT_MAGIC		0x58424e52

enum rnbd_feature {
	RNBD_FEAT_IDENTITY	= 0x1,
	RNBD_FEAT_SIZES		= 0x2,
	RNBD_FEAT_CLAIMS	= 0x4,
	RNBD_FEAT_DISCOVERY	= 0x8,
};

#define RNBD_FEATURES		(RNBD_FEAT_IDENTITY | RNBD_FEAT_SIZES | RNBD_FEAT_CLAIMS | \
				 RNBD_FEAT_DISCOVERY)

enum rnbd_msg_type {
	RNBD_MSG_SESS_INFO	= 0,
	RNBD_MSG_SESS_INFO_RSP	= 1,
	RNBD_MSG_OPEN		= 2,
	RNBD_MSG_OPEN_RSP	= 3,
	RNBD_MSG_IO		= 4,
	RNBD_MSG_CLOSE		= 5,
	/* These leave room for the numbers that mainline may add. */
	RNBD_MSG_SIZES		= 0x100,
	RNBD_MSG_SIZES_RSP	= 0x101,
	RNBD_MSG_STATUS		= 0x102,
	RNBD_MSG_RELEASE	= 0x103,
	RNBD_MSG_LOST_RSP	= 0x104,
	RNBD_MSG_SERVER		= 0x105,
	RNBD_MSG_SERVER_RSP	= 0x106,
	RNBD_MSG_EXPORTS	= 0x107,
	RNBD_MSG_EXPORTS_RSP	= 0x108,
};

/* Each mode allows more than the one before it. */
enum rnbd_access_mode {
	RNBD_ACCESS_RO		= 0,
	RNBD_ACCESS_RW		= 1,
	RNBD_ACCESS_MIGRATION	= 2,
};

enum rnbd_op {
	RNBD_OP_READ		= 0,
	RNBD_OP_WRITE		= 1,
	RNBD_OP_FLUSH		= 2,
	RNBD_OP_DISCARD		= 3,
	RNBD_OP_SECURE_ERASE	= 4,
	RNBD_OP_WRITE_ZEROES	= 5,
};

#define RNBD_OP_MASK		0xff
#define RNBD_F_SYNC		0x100
#define RNBD_F_FUA		0x200
#define RNBD_F_PREFLUSH		0x400
#define RNBD_F_NOUNMAP		0x800

#define RNBD_CACHE_FUA		0x1
#define RNBD_CACHE_WRITEBACK	0x2

/* What a disk_id was derived from. All but the first outlast a reboot. */
enum rnbd_id_kind {
	RNBD_ID_KERNEL_NAME	= 0,
	RNBD_ID_PARTITION	= 1,
	RNBD_ID_HARDWARE	= 2,
	RNBD_ID_GIVEN		= 3,
	RNBD_ID_VOLUME		= 4,
	RNBD_ID_KINDS
};

/* The flags of an OPEN */
#define RNBD_OPEN_RESUME	0x1	/* the client has had the disk under this claim */
#define RNBD_OPEN_STORED	0x2	/* and was told that the claim is stored */
#define RNBD_OPEN_BY_OPERATOR	0x4
#define RNBD_OPEN_TAKE_OVER	0x8
#define RNBD_OPEN_FLUSHES	0x10	/* the client sends flushes */

/* The flags of its reply */
#define RNBD_DISK_ROTATIONAL	0x1
#define RNBD_DISK_READ_ONLY	0x2
#define RNBD_DISK_SHARED	0x4	/* another client has a claim to write to it too */
#define RNBD_DISK_CLAIM_STORED	0x8

/* The flags of a device in STATUS */
#define RNBD_STATUS_FLUSHES	0x1	/* the client sends flushes */

/* Why a claim no longer gives its client the disk */
enum rnbd_loss_cause {
	RNBD_LOSS_UNKNOWN	= 0,
	RNBD_LOSS_TAKEN		= 1,
	RNBD_LOSS_EVICTED	= 2,
	RNBD_LOSS_FORCE_CLOSED	= 3,
};

#define RNBD_SUCCESSOR_SIZE	128

struct rnbd_msg_hdr {
	__le16 type;
	__le16 padding;
};

/* A mainline client's message ends before @magic. */
struct rnbd_msg_sess_info {
	struct rnbd_msg_hdr hdr;
	u8 ver;
	u8 reserved[31];
	__le32 magic;
	__le32 features;
};

#define RNBD_SESS_INFO_BASE_SIZE	36

struct rnbd_msg_sess_info_rsp {
	struct rnbd_msg_hdr hdr;
	u8 ver;
	u8 reserved[23];
	__le32 magic;
	__le32 features;
};

/* Without RNBD_FEAT_CLAIMS, the message ends before @claim. */
struct rnbd_msg_open {
	struct rnbd_msg_hdr hdr;
	u8 access_mode;
	u8 reserved1;
	char dev_name[RNBD_NAME_MAX + 1];
	u8 reserved2[3];
	u8 claim[RNBD_ID_SIZE];
	__le64 serial;
	__le32 flags;
	u8 reserved3[4];
};

#define RNBD_OPEN_BASE_SIZE		264

/*
 * Without RNBD_FEAT_CLAIMS the reply ends before @evidence, and without
 * RNBD_FEAT_IDENTITY before @boot_id.
 */
struct rnbd_msg_open_rsp {
	struct rnbd_msg_hdr hdr;
	__le32 device_id;
	__le64 nsectors;
	__le32 max_hw_sectors;
	__le32 max_write_zeroes_sectors;
	__le32 max_discard_sectors;
	__le32 discard_granularity;
	__le32 discard_alignment;
	__le16 physical_block_size;
	__le16 logical_block_size;
	__le16 max_segments;
	__le16 secure_discard;
	u8 reserved1;
	u8 cache_policy;
	u8 reserved2[10];
	u8 boot_id[RNBD_ID_SIZE];
	u8 disk_id[RNBD_ID_SIZE];
	__le64 disk_seq;
	__le64 start_sector;
	__le32 max_secure_erase_sectors;
	u8 id_kind;
	u8 reserved3[19];
	u8 evidence[RNBD_ID_KINDS][RNBD_ID_SIZE];
	__le32 io_min;
	__le32 io_opt;
	__le32 alignment_offset;
	__le32 flags;
	__le32 writers_left;
	u8 access_mode;
	u8 reserved4[27];
};

#define RNBD_OPEN_RSP_BASE_SIZE		56
#define RNBD_OPEN_RSP_IDENTITY_SIZE	128

/* This takes the place of the reply to an OPEN whose claim is no longer valid. */
struct rnbd_msg_lost_rsp {
	struct rnbd_msg_hdr hdr;
	u8 cause;
	u8 reserved[3];
	__le64 time;
	char successor[RNBD_SUCCESSOR_SIZE];
};

union rnbd_open_reply {
	struct rnbd_msg_hdr hdr;
	struct rnbd_msg_open_rsp opened;
	struct rnbd_msg_lost_rsp lost;
};

struct rnbd_msg_io {
	struct rnbd_msg_hdr hdr;
	__le32 device_id;
	__le64 sector;
	__le32 rw;
	__le32 bi_size;
	__le16 prio;
	u8 padding[6];
};

/* The shortest IO message ends before @prio. */
#define RNBD_IO_BASE_SIZE		24

struct rnbd_msg_close {
	struct rnbd_msg_hdr hdr;
	__le32 device_id;
};

struct rnbd_msg_release {
	struct rnbd_msg_hdr hdr;
	u8 reserved[4];
	u8 claim[RNBD_ID_SIZE];
};

/* The reply to this many fills the least that a request of the transport can carry. */
#define RNBD_STATUS_MAX		16

/* This message ends after @count elements. Its reply is a reply to OPEN for each. */
struct rnbd_msg_status {
	struct rnbd_msg_hdr hdr;
	__le32 count;
	struct {
		__le32 device_id;
		__le32 flags;
	} devices[RNBD_STATUS_MAX];
};

#define RNBD_SIZES_MAX		64
#define RNBD_SIZE_UNKNOWN	(~0ULL)

/* This message and its reply end after @count elements. */
struct rnbd_msg_sizes {
	struct rnbd_msg_hdr hdr;
	__le32 count;
	__le32 device_id[RNBD_SIZES_MAX];
};

struct rnbd_msg_sizes_rsp {
	struct rnbd_msg_hdr hdr;
	__le32 count;
	__le64 nsectors[RNBD_SIZES_MAX];
};

enum rnbd_addr_kind {
	RNBD_ADDR_NONE		= 0,
	RNBD_ADDR_IPV4		= 1,
	RNBD_ADDR_IPV6		= 2,
	RNBD_ADDR_GID		= 3,
};

struct rnbd_msg_addr {
	u8 kind;
	u8 reserved[3];
	u8 bytes[16];
};

#define RNBD_ADDRS_MAX		200
#define RNBD_SERVER_OPEN	0x1	/* it has no exports, and serves devices by their path */

/* The request is a bare header. */
struct rnbd_msg_server_rsp {
	struct rnbd_msg_hdr hdr;
	__le32 count;
	__le32 flags;
	u8 reserved[4];
	u8 boot_id[RNBD_ID_SIZE];
	struct rnbd_msg_addr addrs[RNBD_ADDRS_MAX];
};

/* With a @name, this asks for that export alone. */
struct rnbd_msg_exports {
	struct rnbd_msg_hdr hdr;
	__le32 from;
	char name[RNBD_NAME_MAX + 1];
	u8 reserved;
};

enum rnbd_export_state {
	RNBD_EXPORT_UNKNOWN	= 0,
	RNBD_EXPORT_FREE	= 1,
	RNBD_EXPORT_TAKEN	= 2,
	RNBD_EXPORT_MISSING	= 3,
};

struct rnbd_msg_export {
	__le64 nsectors;
	u8 access_mode;
	u8 state;
	u8 reserved1[6];
	char name[RNBD_NAME_MAX + 1];
	u8 reserved2;
};

#define RNBD_EXPORTS_PER_REPLY	15

struct rnbd_msg_exports_rsp {
	struct rnbd_msg_hdr hdr;
	__le32 count;
	__le32 next;
	u8 reserved[4];
	struct rnbd_msg_export exports[RNBD_EXPORTS_PER_REPLY];
};

static_assert(sizeof(struct rnbd_msg_sess_info) == 44);
static_assert(sizeof(struct rnbd_msg_sess_info_rsp) == 36);
static_assert(sizeof(struct rnbd_msg_open) == 296);
static_assert(sizeof(struct rnbd_msg_open_rsp) == 256);
static_assert(sizeof(struct rnbd_msg_lost_rsp) == 144);
static_assert(sizeof(struct rnbd_msg_io) == 32);
static_assert(sizeof(struct rnbd_msg_close) == 8);
static_assert(sizeof(struct rnbd_msg_release) == 24);
static_assert(sizeof(struct rnbd_msg_status) == 136);
static_assert(sizeof(struct rnbd_msg_sizes) == 264);
static_assert(sizeof(struct rnbd_msg_sizes_rsp) == 520);
static_assert(sizeof(struct rnbd_msg_server_rsp) == 4032);
static_assert(sizeof(struct rnbd_msg_exports) == 264);
static_assert(sizeof(struct rnbd_msg_exports_rsp) == 4096);

#endif /* RNBD_PROTO_H */

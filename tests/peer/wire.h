/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The tables of Documentation/protocol.rst and rnbd-protocol.rst. They are
 * taken from those pages and never from the kernel's headers, so that a page
 * and the code cannot differ unnoticed.
 */
#ifndef PEER_WIRE_H
#define PEER_WIRE_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

#define FIELD(offset, size)	((offset) << 16 | (size))
#define OFFSET_OF(field)	((field) >> 16)
#define SIZE_OF(field)		((field) & 0xffff)

enum field {
	/* Not a field: stands for the length of a message. */
	LENGTH			= FIELD(0, 0),
	TYPE			= FIELD(0, 2),

	CONNECT_MAGIC		= FIELD(2, 2),
	CONNECT_VERSION		= FIELD(4, 2),
	CONNECT_CID		= FIELD(6, 2),
	CONNECT_CID_NUM		= FIELD(8, 2),
	CONNECT_RECON_CNT	= FIELD(10, 2),
	CONNECT_PATH_UUID	= FIELD(12, 16),
	CONNECT_SESSION_UUID	= FIELD(28, 16),
	CONNECT_FIRST_CONN	= FIELD(44, 1),
	CONNECT_MARKER		= FIELD(46, 2),
	CONNECT_FEATURES	= FIELD(48, 4),
	CONNECT_RESERVED	= FIELD(52, 4),

	ACCEPT_MAGIC		= FIELD(0, 2),
	ACCEPT_VERSION		= FIELD(2, 2),
	ACCEPT_ERRNO		= FIELD(4, 2),
	ACCEPT_QUEUE_DEPTH	= FIELD(6, 2),
	ACCEPT_MAX_IO		= FIELD(8, 4),
	ACCEPT_MAX_HDR		= FIELD(12, 4),
	ACCEPT_FLAGS		= FIELD(16, 4),
	ACCEPT_MARKER		= FIELD(20, 2),
	ACCEPT_WINDOW		= FIELD(22, 2),
	ACCEPT_FEATURES		= FIELD(24, 4),
	ACCEPT_INLINE_SIZE	= FIELD(28, 4),
	ACCEPT_RESERVED		= FIELD(32, 8),
	ACCEPT_TAG		= FIELD(40, 16),

	INFO_NAME		= FIELD(2, 255),
	INFO_RESERVED		= FIELD(257, 15),
	CHUNKS_COUNT		= FIELD(2, 2),
	CHUNKS_FIRST_ADDR	= FIELD(8, 8),
	CHUNKS_FIRST_KEY	= FIELD(16, 4),
	CHUNKS_FIRST_LEN	= FIELD(20, 4),

	HEADER_USR_LEN		= FIELD(2, 2),
	HEADER_FLAGS		= FIELD(4, 2),
	HEADER_COUNT		= FIELD(6, 2),
	HEADER_ADDR		= FIELD(8, 8),
	HEADER_KEY		= FIELD(16, 4),
	HEADER_LEN		= FIELD(20, 4),

	RKEY_SLOT		= FIELD(2, 2),
	RKEY_KEY		= FIELD(4, 4),

	HELLO_RECON_CNT		= FIELD(2, 2),
	HELLO_FEATURES		= FIELD(4, 4),
	HELLO_PATH_UUID		= FIELD(8, 16),
	HELLO_SESSION_UUID	= FIELD(24, 16),
	HELLO_NONCE		= FIELD(40, 32),
	HELLO_IDENTITY		= FIELD(72, 64),
	HELLO_NAME		= FIELD(136, 256),
	HELLO_RESERVED		= FIELD(392, 8),

	STEP_ERRNO		= FIELD(2, 2),
	STEP_PATH_ID		= FIELD(4, 4),
	STEP_SESSION_ID		= FIELD(8, 8),
	STEP_TOKEN		= FIELD(16, 32),

	TRAILER_ADDR		= FIELD(0, 8),
	TRAILER_KEY		= FIELD(8, 4),
	TRAILER_LEN		= FIELD(12, 4),
	TRAILER_SLOT		= FIELD(16, 2),
	TRAILER_USR_LEN		= FIELD(18, 2),
	TRAILER_DIRECTION	= FIELD(20, 1),
	TRAILER_FLAGS		= FIELD(21, 1),
	TRAILER_RESERVED	= FIELD(22, 2),

	/* An immediate, while it passes through tamper() */
	IMMEDIATE		= FIELD(0, 4),
	IMMEDIATE_SLOT		= FIELD(0, 2),
	IMMEDIATE_HIGH		= FIELD(2, 2),

	LIST_COUNT		= FIELD(2, 2),
	LIST_FIRST		= FIELD(4, 4),

	SESS_INFO_VERSION	= FIELD(4, 1),
	SESS_INFO_MARKER	= FIELD(36, 4),
	SESS_INFO_FEATURES	= FIELD(40, 4),
	SESS_INFO_RSP_MARKER	= FIELD(28, 4),
	SESS_INFO_RSP_FEATURES	= FIELD(32, 4),
	OPEN_MODE		= FIELD(4, 1),
	OPEN_NAME		= FIELD(6, 255),
	OPEN_CLAIM		= FIELD(264, 16),
	OPEN_SERIAL		= FIELD(280, 8),
	OPENED_ID		= FIELD(4, 4),
	OPENED_SECTORS		= FIELD(8, 8),
	/* All from the largest request to the discard alignment */
	OPENED_LIMITS		= FIELD(16, 20),
	OPENED_MAX_DISCARD	= FIELD(24, 4),
	OPENED_GRANULARITY	= FIELD(28, 4),
	OPENED_PHYSICAL		= FIELD(36, 2),
	OPENED_LOGICAL		= FIELD(38, 2),
	OPENED_BOOT_ID		= FIELD(56, 16),
	IO_ID			= FIELD(4, 4),
	IO_SECTOR		= FIELD(8, 8),
	IO_OP			= FIELD(16, 1),
	IO_FLAGS		= FIELD(17, 3),
	IO_BYTES		= FIELD(20, 4),
	IO_PRIO			= FIELD(24, 2),
	CLOSE_ID		= FIELD(4, 4),
	RELEASE_CLAIM		= FIELD(8, 16),
	SIZES_COUNT		= FIELD(4, 4),
	SIZES_FIRST_ID		= FIELD(8, 4),
	SIZES_FIRST_SIZE	= FIELD(8, 8),
};

enum size {
	CM_DATA_SIZE		= 56,
	UUID_SIZE		= 16,
	TAG_SIZE		= 32,
	INFO_SIZE		= 272,
	CHUNKS_HEAD_SIZE	= 8,
	DESCRIPTOR_SIZE		= 16,
	WRITE_HEADER_SIZE	= 4,
	READ_HEADER_SIZE	= 8,
	RKEY_SIZE		= 8,
	HELLO_SIZE		= 400,
	STEP_SIZE		= 48,
	TRAILER_SIZE		= 24,
	CLIENT_RECEIVE_SIZE	= 64,
	SESS_INFO_SIZE		= 36,
	SESS_INFO_LONG_SIZE	= 44,
	OPEN_SIZE		= 264,
	OPENED_SIZE		= 56,
	OPENED_LONG_SIZE	= 128,
	IO_SIZE			= 32,
	OPEN_CLAIM_SIZE		= 296,
	OPENED_CLAIM_SIZE	= 256,
	CLOSE_SIZE		= 8,
	RELEASE_SIZE		= 24,
	SECTOR_SIZE		= 512,
};

enum message_type {
	TYPE_INFO, TYPE_CHUNKS, TYPE_WRITE, TYPE_READ, TYPE_RKEY,
	TYPE_HELLO = 16, TYPE_CHALLENGE, TYPE_PROOF, TYPE_ADMIT, TYPE_START,
	TYPE_READY, TYPE_LIST,
};

enum immediate {
	IMM_REQUEST, IMM_REPLY, IMM_REPLY_INV,
	IMM_HEARTBEAT = 8, IMM_HB_ACK, IMM_FENCE, IMM_FENCED, IMM_CREDIT,
	IMM_RECLAIM, IMM_RETURN, IMM_TYPES = 16,
};

enum rnbd_type {
	RNBD_SESS_INFO, RNBD_SESS_INFO_RSP, RNBD_OPEN, RNBD_OPENED, RNBD_IO, RNBD_CLOSE,
	RNBD_SIZES = 0x100, RNBD_SIZES_RSP, RNBD_STATUS, RNBD_RELEASE, RNBD_LOST,
};

enum label { LABEL_PROOF = 1, LABEL_ADMIT, LABEL_JOIN, LABEL_JOINED };
enum rnbd_op { OP_READ, OP_WRITE, OP_FLUSH, OP_DISCARD, OP_SECURE_ERASE, OP_WRITE_ZEROES };
enum rnbd_mode { MODE_RO, MODE_RW, MODE_MIGRATION };

#define MAGIC			0x1bbd
#define VERSION			0x0200
#define MARKER			0x5845
#define REJECT_REASON		28
#define MAX_CID_NUM		4096
#define FEATURE_EXT		0x1
#define FEATURE_AUTH		0x2
#define FLAG_NEW_RKEY		0x2
#define FLAG_NEED_INVAL		0x1
#define FLAG_LARGE		0x1
#define MAX_LIST		15
#define RNBD_VERSION		2
#define RNBD_MARKER		0x58424e52
#define RNBD_FEATURES		0xf
#define RNBD_FEATURE_CLAIMS	0x4
#define MAX_STATUS		16
#define MAX_SIZES		64

#define MAX_PAYLOAD		0x0fffffffU
#define MAX_REPLY_SLOT		0x7ffffU
#define IMM(type, payload)	((u32)(type) << 28 | (payload))
#define IMM_TYPE(imm)		((imm) >> 28)
#define IMM_PAYLOAD(imm)	((imm) & MAX_PAYLOAD)
#define REPLY(err, slot)	((u32)(err) << 19 | (slot))
#define REPLY_ERRNO(imm)	(IMM_PAYLOAD(imm) >> 19)
#define REPLY_SLOT(imm)		((imm) & MAX_REPLY_SLOT)

u64 get(const u8 *msg, enum field field);
void put(u8 *msg, enum field field, u64 value);
void put_bytes(u8 *msg, enum field field, const void *bytes);
void put_text(u8 *msg, enum field field, const char *text);
bool field_is(const u8 *msg, enum field field, const void *bytes);
bool all_bytes_are(const u8 *bytes, size_t len, u8 value);
unsigned int offset_bits(unsigned int queue_depth);

void random_bytes(void *bytes, size_t len);
void derive_key(u8 *key, const char *secret, const u8 *hello, const u8 *nonce);
void make_tag(u8 *tag, const u8 *key, enum label label, u16 cid);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One path of a client, with RNBD on top. A function that returns int returns
 * an outcome (see check.h), and fails the check if the server breaks the
 * protocol or stays silent.
 */
#ifndef PEER_CLIENT_H
#define PEER_CLIENT_H

#include "con.h"

#define CLIENT_CONS	4
#define SERVICE_CID	0
#define IO_CID		1
/* What a read's buffer holds until the server writes to it */
#define UNTOUCHED	0xa5

struct request {
	u16 cid, slot;
	bool write;
	u8 *usr;
	size_t usr_len;
	/* Sent by a write, filled by a read */
	u8 *data;
	size_t len;
	/* Extended protocol: LARGE, or not, whatever the size calls for */
	bool force_large, force_inline;
	/* Protocol 2.0: sent in place of the right immediate, if not 0 */
	u32 imm;

	bool done, invalidated;
	int err;
	u8 *buffer;
	u32 key;
};

struct chunk {
	u64 addr;
	u32 key;
};

struct client {
	/* Set by client_new(); a check may change them before it connects */
	const char *source, *server;
	u32 features;
	const char *name, *identity, *secret;
	u8 path_uuid[UUID_SIZE], session_uuid[UUID_SIZE], nonce[TAG_SIZE];
	u16 recon_cnt, cid_num;
	bool first_conn;

	/* From the server */
	u32 queue_depth, max_io, max_hdr, inline_size, window, path_id, fenced;
	bool new_rkey;
	u64 session_id;
	u8 challenge[TAG_SIZE];
	struct chunk *chunks;
	unsigned int heartbeat_acks;

	struct con *cons[CLIENT_CONS];
	int credits[CLIENT_CONS];
	u8 hello[HELLO_SIZE], key[TAG_SIZE];
	/* The request in each slot */
	struct request **slots;

	/* The disk that was opened last */
	u32 device_id;
	u64 sectors;
};

struct client *client_new(void);
struct client *client_new_as(int who);
struct client *client_new_path(const struct client *other, int link);
struct client *client_new_attempt(const struct client *old, u16 recon_cnt);
int client_connect(struct client *c, u16 cid);
int client_connect_as(struct client *c, u16 cid, const u8 *uuid_or_tag);
int client_join(struct client *c);
void client_send_info(struct client *c);
int client_exchange_info(struct client *c);
void client_send_hello(struct client *c);
void client_send_step(struct client *c, enum message_type type, const u8 *token);
int client_await_step(struct client *c, enum message_type type);
int client_admit(struct client *c);
int client_start(struct client *c);
int client_establish(struct client *c);
struct client *client_established(struct client *c);
bool client_dropped(const struct client *c);
void client_expect_drop(struct client *c);
void client_close(struct client *c);

void client_poll(struct client *c);
void client_submit(struct client *c, struct request *req);
int client_wait(struct client *c, struct request *req);
int client_call(struct client *c, struct request *req);
int client_ping(struct client *c);
int client_fence(struct client *c, u32 path_id);

struct request *rnbd_info_request(size_t reply_len);
void rnbd_offer_features(struct client *c, u32 features);
struct request *rnbd_open_request(const char *name, enum rnbd_mode mode, size_t reply_len);
struct request *rnbd_claim_request(const char *name, const u8 *claim, u64 serial);
struct request *rnbd_release_request(const u8 *claim);
struct request *rnbd_status_request(u32 device_id, u32 count);
struct request *rnbd_sizes_request(u32 device_id, u32 count);
struct request *rnbd_close_request(u32 device_id);
struct request *rnbd_io_request(struct client *c, enum rnbd_op op, u64 sector, size_t len, u8 fill);
int rnbd_open(struct client *c, const char *name, enum rnbd_mode mode);
struct client *rnbd_mapped(struct client *c, const char *name, enum rnbd_mode mode);
void rnbd_fill(struct client *c, u64 sector, size_t len, u8 fill);
void rnbd_expect_filled(struct client *c, u64 sector, size_t len, u8 fill);
void rnbd_expect_alive(struct client *c);

#endif

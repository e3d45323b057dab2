/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A server for one path at a time, with one disk. It fails the check if the
 * client breaks the protocol. All that it sends passes through tamper().
 */
#ifndef PEER_SERVER_H
#define PEER_SERVER_H

#include "con.h"
#include "local.h"

#define SERVER_CONS	2
#define SERVER_DEPTH	6
#define SERVER_WINDOW	4
#define SERVER_MAX_IO	32768
#define SERVER_MAX_HDR	4096
#define SERVER_CHUNK	(SERVER_MAX_IO + SERVER_MAX_HDR)
#define SERVER_CHUNKS_SIZE (CHUNKS_HEAD_SIZE + SERVER_DEPTH * DESCRIPTOR_SIZE)
#define SERVER_INLINE	8192

struct served {
	struct con *con;
	u32 slot;
	bool write;
	const u8 *usr;
	/* What a write carried, unless that is still to be fetched */
	const u8 *data;
	size_t usr_len, len;
	u64 addr;
	u32 key;
	/* LARGE, or NEED_INVAL */
	bool invalidate;
	/* The key that the answer invalidates, if not 0; a check may change it */
	u32 revoked;

	STAILQ_ENTRY(served) link;
};

struct server {
	/* Set by server_new(); a check may change them */
	u32 features;
	bool new_rkey;
	const char *secret;
	int refusal;
	/* Repeat the last nonce */
	bool fixed_nonce;
	/* Sent in place of ADMIT's tag */
	const u8 *fixed_tag;
	/* Leave requests to the check; see server_next_held() */
	bool hold;

	u32 in_use, depth, path_id, returns;
	struct con *cons[SERVER_CONS];
	u8 *chunks;
	u8 nonce[TAG_SIZE], key[TAG_SIZE], proof[TAG_SIZE], admit_tag[TAG_SIZE];
	u8 client_nonce[TAG_SIZE];
	bool ready;

	STAILQ_HEAD(, served) held;
};

struct server *server_new(void);
void server_poll(struct server *s);
int server_await(struct server *s, pid_t job);
int server_try_map(struct server *s, const char *identity);

void server_take_request(struct server *s, struct con *con, const struct message *msg);
struct served *server_next_held(struct server *s);
void server_serve(struct server *s, struct served *req);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A server and a client of rtrs.h in one kernel, joined through a local RDMA
 * device. Everything that a test opens is closed when the test ends.
 */
#ifndef RTRS_API_FIXTURE_H
#define RTRS_API_FIXTURE_H

#include <linux/completion.h>

#include "rtrs-kunit.h"
#include "rtrs.h"

#define API_PORT	4100
#define API_MAX_DATA	SZ_1M
#define API_MAX_USR	SZ_4K
/* Only a failing test waits this long. */
#define API_PATIENCE	(60 * HZ)

/* What the server is to do, and what it has seen. */
struct api_server {
	struct rtrs_srv_ctx *ctx;
	/* The result of CONNECTED, of rdma_ev and of rtrs_srv_resp_rdma(). */
	int admission, verdict, answer;
	/* If set, a request is left unanswered in held[its user message]. */
	struct rtrs_srv_op **held;

	atomic_t arrivals, departures, requests;
	char name[32];
	int queue_depth;
	/* The latest request. Writes fill @data and reads copy from it. */
	bool by_vec, aligned, padded;
	size_t len, usr_len;
	u8 usr[API_MAX_USR];
	u8 data[API_MAX_DATA];
};

struct api_client {
	struct rtrs_clt_sess *sess;
	struct rtrs_attrs attrs;
	atomic_t ups, downs;
	/* The connection that api_request() uses. */
	enum rtrs_clt_con_type con_type;
};

struct api_call {
	struct rtrs_clt_req_ops ops;
	atomic_t completions;
	int err;
};

#define API_TEST_SUITE(title, cases)	RTRS_TEST_SUITE_INIT(title, cases, api_init)

extern struct api_server *api_server;

int api_init(struct kunit *test);
void api_address(struct kunit *test, u16 port, struct sockaddr_storage *addr);
int api_listen(struct kunit *test, bool by_vec, const struct rtrs_srv_config *cfg);
void api_stop_listening(struct kunit *test, struct rtrs_srv_ctx *ctx);
struct api_client *api_try_connect(struct kunit *test, const char *name, u16 port);
struct api_client *api_connect(struct kunit *test, const char *name, u16 port);
struct api_client *api_start(struct kunit *test, bool by_vec);
void api_disconnect(struct kunit *test, struct api_client *client);
void api_await(struct kunit *test, atomic_t *counter, int value);
void api_call_init(struct api_call *call);
int api_request(struct api_client *client, int dir, const struct kvec *vec, size_t nr,
		struct scatterlist *sg);

#endif /* RTRS_API_FIXTURE_H */

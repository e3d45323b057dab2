// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Requests that the server's consumer holds while the client gives them up.
 */
#include <linux/delay.h>
#include <linux/sizes.h>

#include "api-fixture.h"

#define FILLING		0x5A

struct held_read {
	struct api_client *client;
	struct rtrs_srv_op *op;
	struct rtrs_permit *permit;
	struct api_call call;
	struct scatterlist sg;
	u8 *data;
};

/* Makes a read of @len bytes, which the server's consumer does not answer. */
static struct held_read *hold_read(struct kunit *test, size_t len)
{
	struct held_read *read = kunit_kzalloc(test, sizeof(*read), GFP_KERNEL);
	u32 index = 0;
	struct kvec vec = { &index, sizeof(index) };

	KUNIT_ASSERT_NOT_NULL(test, read);
	read->data = kunit_kzalloc(test, len, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, read->data);
	sg_init_one(&read->sg, read->data, len);
	read->client = api_start(test, true);
	memset(api_server->data, FILLING, len);
	api_server->held = &read->op;
	api_call_init(&read->call);
	read->permit = rtrs_clt_get_permit(read->client->sess, RTRS_IO_CON, RTRS_PERMIT_WAIT);
	KUNIT_EXPECT_EQ(test, rtrs_clt_request(READ, &read->call.ops, read->client->sess,
					       read->permit, &vec, 1, len, &read->sg, 1), 0);
	api_await(test, &api_server->requests, 1);
	api_server->held = NULL;
	return read;
}

static void await_settled(struct kunit *test, struct rtrs_clt_sess *sess)
{
	unsigned long deadline = jiffies + API_PATIENCE;

	while (!rtrs_clt_settled(sess) && time_before(jiffies, deadline))
		msleep(20);
	KUNIT_EXPECT_TRUE(test, rtrs_clt_settled(sess));
}

/* The session stays up, and the late answer touches neither the data nor the consumer. */
static void abort_read(struct kunit *test, size_t len)
{
	struct held_read *read = hold_read(test, len);
	struct rtrs_clt_sess *sess = read->client->sess;

	rtrs_clt_abort(sess, read->permit);
	api_await(test, &read->call.completions, 1);
	KUNIT_EXPECT_EQ(test, read->call.err, -ETIMEDOUT);
	KUNIT_EXPECT_TRUE(test, rtrs_clt_in_doubt(read->permit) && rtrs_clt_gave_up(read->permit));
	KUNIT_EXPECT_FALSE(test, rtrs_clt_settled(sess));
	KUNIT_EXPECT_EQ(test, rtrs_clt_request(WRITE, &read->call.ops, sess, read->permit, NULL, 0,
					       0, NULL, 0), -EAGAIN);
	rtrs_clt_put_permit(sess, read->permit);
	KUNIT_EXPECT_EQ(test, api_request(read->client, WRITE, NULL, 0, NULL), 0);

	rtrs_srv_resp_rdma(read->op, 0);
	await_settled(test, sess);
	KUNIT_EXPECT_NULL(test, memchr_inv(read->data, 0, len));
	KUNIT_EXPECT_EQ(test, atomic_read(&read->call.completions), 1);
	KUNIT_EXPECT_EQ(test, atomic_read(&read->client->downs), 0);
}

static void api_abort_copied_read(struct kunit *test)
{
	abort_read(test, SZ_4K);
}

static void api_abort_registered_read(struct kunit *test)
{
	abort_read(test, SZ_64K);
}

/* Closing needs no peer, so it does not wait for a request that was given up. */
static void api_close_with_abandoned_request(struct kunit *test)
{
	struct held_read *read = hold_read(test, SZ_4K);

	rtrs_clt_abort(read->client->sess, read->permit);
	api_await(test, &read->call.completions, 1);
	rtrs_clt_put_permit(read->client->sess, read->permit);
	api_disconnect(test, read->client);
	KUNIT_EXPECT_EQ(test, atomic_read(&api_server->departures), 0);
	rtrs_srv_resp_rdma(read->op, 0);
	api_await(test, &api_server->departures, 1);
}

static void api_flows_need_to_be_announced(struct kunit *test)
{
	struct api_client *client = api_start(test, false);

	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(rtrs_clt_open_flow(client->sess)), -EINVAL);
}

static struct kunit_case api_abort_cases[] = {
	KUNIT_CASE(api_abort_copied_read),
	KUNIT_CASE(api_abort_registered_read),
	KUNIT_CASE(api_close_with_abandoned_request),
	KUNIT_CASE(api_flows_need_to_be_announced),
	{}
};

API_TEST_SUITE("rtrs-api-abort", api_abort_cases);

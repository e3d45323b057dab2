// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Opening and closing, link events and permits, as rtrs.h promises them.
 */
#include <linux/delay.h>
#include <linux/workqueue.h>

#include "api-fixture.h"

static int open_error(struct kunit *test, const char *name, u16 port)
{
	return PTR_ERR_OR_ZERO(api_try_connect(test, name, port));
}

static int ping(struct api_client *client)
{
	return api_request(client, WRITE, NULL, 0, NULL);
}

static void api_open_errors(struct kunit *test)
{
	struct api_client *client = api_start(test, false);

	KUNIT_EXPECT_EQ(test, open_error(test, "", API_PORT), -EINVAL);
	KUNIT_EXPECT_EQ(test, open_error(test, "a/b", API_PORT), -EINVAL);
	KUNIT_EXPECT_EQ(test, open_error(test, "kunit", API_PORT), -EEXIST);
	KUNIT_EXPECT_EQ(test, open_error(test, "other", API_PORT + 1), -ECONNRESET);

	api_server->admission = -EDQUOT;
	KUNIT_EXPECT_EQ(test, open_error(test, "refused", API_PORT), -EDQUOT);
	KUNIT_EXPECT_STREQ(test, &api_server->name[0], "refused");
	KUNIT_EXPECT_EQ(test, ping(client), 0);

	/* Of the two that arrived, only the one that was admitted departs. */
	api_stop_listening(test, api_server->ctx);
	KUNIT_EXPECT_EQ(test, atomic_read(&api_server->arrivals), 2);
	KUNIT_EXPECT_EQ(test, atomic_read(&api_server->departures), 1);
}

static void api_link_events(struct kunit *test)
{
	struct api_client *client = api_start(test, false);
	struct rtrs_attrs attrs;

	KUNIT_EXPECT_EQ(test, api_server->queue_depth, client->attrs.queue_depth);
	api_stop_listening(test, api_server->ctx);
	KUNIT_EXPECT_EQ(test, atomic_read(&api_server->departures), 1);
	api_await(test, &client->downs, 1);
	KUNIT_EXPECT_EQ_MSG(test, atomic_read(&client->ups), 0, "none for the first connection");
	KUNIT_EXPECT_EQ(test, rtrs_clt_query(client->sess, &attrs), -ECOMM);
	KUNIT_EXPECT_EQ(test, ping(client), -ECONNABORTED);
	KUNIT_EXPECT_EQ(test, rtrs_clt_rdma_cq_direct(client->sess, RTRS_POLL_QUEUE(0)), -1);

	KUNIT_ASSERT_EQ(test, api_listen(test, false, NULL), 0);
	api_await(test, &client->ups, 1);
	KUNIT_EXPECT_EQ(test, rtrs_clt_query(client->sess, &attrs), 0);
	KUNIT_EXPECT_MEMEQ(test, &attrs, &client->attrs, sizeof(attrs));
	KUNIT_EXPECT_EQ(test, ping(client), 0);

	api_disconnect(test, client);
	KUNIT_EXPECT_EQ(test, atomic_read(&client->downs), 2);
	api_await(test, &api_server->departures, 2);
	KUNIT_EXPECT_EQ_MSG(test, open_error(test, "kunit", API_PORT), 0, "the name is free");
}

static void api_two_contexts(struct kunit *test)
{
	struct api_client *first = api_start(test, false), *second;
	struct rtrs_srv_ctx *first_ctx = api_server->ctx;
	struct sockaddr_storage addr;
	struct rtrs_srv_config cfg = { API_PORT + 1, &addr, 1 };

	api_address(test, 0, &addr);
	KUNIT_EXPECT_EQ(test, api_listen(test, true, NULL), -EADDRINUSE);
	KUNIT_ASSERT_EQ(test, api_listen(test, true, &cfg), 0);
	second = api_connect(test, "second", cfg.port);

	KUNIT_EXPECT_TRUE(test, !ping(first) && !api_server->by_vec);
	KUNIT_EXPECT_TRUE(test, !ping(second) && api_server->by_vec);

	api_stop_listening(test, first_ctx);
	api_await(test, &first->downs, 1);
	KUNIT_EXPECT_EQ(test, ping(second), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&second->downs), 0);
}

struct waiter {
	struct work_struct work;
	struct rtrs_clt_sess *sess;
	struct rtrs_permit *permit;
};

static void wait_for_permit(struct work_struct *work)
{
	struct waiter *waiter = container_of(work, struct waiter, work);

	WRITE_ONCE(waiter->permit,
		   rtrs_clt_get_permit(waiter->sess, RTRS_IO_CON, RTRS_PERMIT_WAIT));
}

/* With all permits taken, a waiter sleeps until it is given @permit. */
static void hand_over(struct kunit *test, struct rtrs_clt_sess *sess, struct rtrs_permit *permit)
{
	struct waiter waiter = { .sess = sess };

	INIT_WORK_ONSTACK(&waiter.work, wait_for_permit);
	queue_work(system_dfl_wq, &waiter.work);
	msleep(100);
	KUNIT_EXPECT_NULL(test, READ_ONCE(waiter.permit));
	rtrs_clt_put_permit(sess, permit);
	flush_work(&waiter.work);
	destroy_work_on_stack(&waiter.work);
	KUNIT_EXPECT_PTR_EQ(test, waiter.permit, permit);
}

/* Fills the empty places of @permits; returns how many it could not. */
static int take_permits(struct rtrs_clt_sess *sess, struct rtrs_permit **permits, int count)
{
	int missing = 0;

	while (count--) {
		permits[count] = permits[count] ?:
			rtrs_clt_get_permit(sess, count % 2 ? RTRS_IO_CON : RTRS_ADMIN_CON,
					    RTRS_PERMIT_NOWAIT);
		missing += !permits[count];
	}
	return missing;
}

static void return_permits(struct rtrs_clt_sess *sess, struct rtrs_permit **permits, int count,
			   int percent)
{
	while (count--) {
		if (!permits[count] || rtrs_test_below(100) >= percent)
			continue;
		rtrs_clt_put_permit(sess, permits[count]);
		permits[count] = NULL;
	}
}

static void api_exactly_queue_depth_permits(struct kunit *test)
{
	struct api_client *client = api_start(test, false);
	int places = client->attrs.queue_depth + 1, percent;
	struct rtrs_permit **permits = kunit_kcalloc(test, places, sizeof(*permits), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, permits);
	for (percent = 0; percent <= 100; percent += 10) {
		/* Permits do not depend on a link being up. */
		if (percent == 50) {
			api_stop_listening(test, api_server->ctx);
			api_await(test, &client->downs, 1);
		}
		return_permits(client->sess, permits, places, percent);
		KUNIT_EXPECT_EQ(test, take_permits(client->sess, permits, places), 1);
	}
	hand_over(test, client->sess, permits[places - 1]);
	return_permits(client->sess, permits, places, 100);
}

static struct kunit_case api_session_cases[] = {
	KUNIT_CASE_SLOW(api_open_errors),
	KUNIT_CASE_SLOW(api_link_events),
	KUNIT_CASE_SLOW(api_two_contexts),
	KUNIT_CASE_SLOW(api_exactly_queue_depth_permits),
	{}
};

API_TEST_SUITE("rtrs-api-session", api_session_cases);

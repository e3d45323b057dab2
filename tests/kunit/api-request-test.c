// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Requests in the shapes that rtrs.h allows and a block driver never makes.
 */
#include <linux/delay.h>
#include <linux/vmalloc.h>

#include "api-fixture.h"

#define BUFFER_SIZE	(API_MAX_DATA + 2 * SZ_4K)
#define UNTOUCHED	0x5A

/* Virtually contiguous, so it is simple to compare, but of scattered pages. */
struct buffer {
	u8 *bytes;
	struct scatterlist sg[BUFFER_SIZE / SZ_4K];
};

KUNIT_DEFINE_ACTION_WRAPPER(buffer_free, vfree, const void *);

static struct buffer *buffer_alloc(struct kunit *test)
{
	struct buffer *buffer = kunit_kmalloc(test, sizeof(*buffer), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, buffer);
	buffer->bytes = vmalloc(BUFFER_SIZE);
	KUNIT_ASSERT_NOT_NULL(test, buffer->bytes);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, buffer_free, buffer->bytes), 0);
	return buffer;
}

static struct scatterlist *buffer_range(struct buffer *buffer, size_t start, size_t len)
{
	struct scatterlist *sg = buffer->sg;

	if (!len)
		return NULL;
	sg_init_table(sg, DIV_ROUND_UP(start % SZ_4K + len, SZ_4K));
	for (; len; sg++) {
		size_t part = min(len, SZ_4K - start % SZ_4K);

		sg_set_page(sg, vmalloc_to_page(buffer->bytes + start), part,
			    offset_in_page(start));
		start += part;
		len -= part;
	}
	return buffer->sg;
}

/* Writes @len bytes, reads them back and checks the bytes on either side. */
static void round_trip(struct kunit *test, struct api_client *client, struct buffer *buffer,
		       size_t start, size_t len)
{
	struct kvec usr = { "user message", 12 };
	u8 *data = buffer->bytes + start;
	int dir;

	rtrs_test_fill(data, len);
	for (dir = WRITE; dir >= READ; dir--) {
		if (dir == READ)
			memset(buffer->bytes, UNTOUCHED, start + len + SZ_4K);
		KUNIT_ASSERT_EQ_MSG(test, api_request(client, dir, &usr, 1,
						      buffer_range(buffer, start, len)), 0,
				    "direction %d, %zu bytes at %zu", dir, len, start);
		KUNIT_ASSERT_EQ(test, api_server->len, len);
		KUNIT_ASSERT_TRUE(test, api_server->aligned && api_server->padded);
		KUNIT_ASSERT_MEMEQ(test, api_server->usr, usr.iov_base, usr.iov_len);
		KUNIT_ASSERT_EQ_MSG(test, memcmp(api_server->data, data, len), 0,
				    "direction %d, %zu bytes at %zu", dir, len, start);
	}
	KUNIT_ASSERT_NULL(test, memchr_inv(buffer->bytes, UNTOUCHED, start));
	KUNIT_ASSERT_NULL(test, memchr_inv(data + len, UNTOUCHED, SZ_4K));
}

static void try_sizes(struct kunit *test, struct api_client *client)
{
	/* With the user message and the trailer, 8156 bytes just fit inline. */
	static const u32 sizes[] = { 0, 1, 7, 4095, 4097, 8155, 8156, 8157, 8192, 65537 };
	u32 largest = min(client->attrs.max_io_size, client->attrs.max_segments * SZ_4K);
	struct buffer *buffer = buffer_alloc(test);
	int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		round_trip(test, client, buffer, 0, sizes[i]);
		round_trip(test, client, buffer, SZ_4K - 1, sizes[i]);
	}
	for (i = 0; i < 10; i++)
		round_trip(test, client, buffer, rtrs_test_below(SZ_4K), rtrs_test_below(SZ_32K));
	round_trip(test, client, buffer, 0, largest);
	round_trip(test, client, buffer, 1, largest - 1);
	KUNIT_EXPECT_EQ(test, api_request(client, WRITE, NULL, 0,
					  buffer_range(buffer, 0, client->attrs.max_io_size + 1)),
			-EMSGSIZE);
}

static void api_sizes_contiguous(struct kunit *test)
{
	try_sizes(test, api_start(test, false));
}

static void api_sizes_scattered(struct kunit *test)
{
	struct api_client *client = api_start(test, true);

	KUNIT_EXPECT_EQ(test, client->attrs.max_io_size, SZ_1M);
	try_sizes(test, client);
}

static void api_data_on_service_connection(struct kunit *test)
{
	struct api_client *client = api_start(test, false);
	struct buffer *buffer = buffer_alloc(test);

	client->con_type = RTRS_ADMIN_CON;
	round_trip(test, client, buffer, 3, 100);
	round_trip(test, client, buffer, 3, SZ_64K);
}

/* Cuts @len bytes into @nr parts, some of them empty. */
static void cut_up(u8 *bytes, size_t len, struct kvec *vec, size_t nr)
{
	for (; nr; nr--, vec++) {
		*vec = (struct kvec){ bytes, nr == 1 ? len : rtrs_test_below(len / nr * 2) };
		bytes += vec->iov_len;
		len -= vec->iov_len;
	}
}

static void api_any_number_of_kvecs(struct kunit *test)
{
	/* Parts, bytes in all of them, and bytes of data. */
	static const u32 shapes[][3] = {
		{ 0, 0, 0 }, { 0, 0, 512 }, { 2, 33, 4096 }, { 40, 321, 1 },
		{ 1000, 2000, SZ_64K }, { 100, 4000, 5000 },
	};
	struct kvec *vec = kunit_kcalloc(test, 1000, sizeof(*vec), GFP_KERNEL);
	u8 *message = kunit_kmalloc(test, SZ_8K, GFP_KERNEL);
	struct api_client *client = api_start(test, false);
	struct buffer *buffer = buffer_alloc(test);
	int i;

	KUNIT_ASSERT_TRUE(test, vec && message);
	for (i = 0; i < 2 * ARRAY_SIZE(shapes); i++) {
		const u32 *shape = shapes[i / 2];

		rtrs_test_fill(message, shape[1]);
		cut_up(message, shape[1], vec, shape[0]);
		KUNIT_ASSERT_EQ(test, api_request(client, i % 2, vec, shape[0],
						  buffer_range(buffer, 0, shape[2])), 0);
		KUNIT_EXPECT_EQ(test, api_server->usr_len, shape[1]);
		KUNIT_EXPECT_EQ(test, memcmp(api_server->usr, message, shape[1]), 0);
		KUNIT_EXPECT_TRUE(test, api_server->aligned && api_server->padded);
	}
	cut_up(message, SZ_8K, vec, 10);
	KUNIT_EXPECT_EQ(test, api_request(client, WRITE, vec, 10, NULL), -EMSGSIZE);
}

static void api_gaps_are_refused(struct kunit *test)
{
	struct api_client *client = api_start(test, false);
	struct buffer *buffer = buffer_alloc(test);
	int dir;

	for (dir = READ; dir <= WRITE; dir++) {
		struct scatterlist *sg = buffer_range(buffer, 0, SZ_64K);

		sg[3].length = 512;
		KUNIT_EXPECT_EQ(test, api_request(client, dir, NULL, 0, sg), -EINVAL);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&api_server->requests), 0);
	round_trip(test, client, buffer, 0, SZ_64K);
}

static void api_errors_reach_the_client(struct kunit *test)
{
	struct api_client *client = api_start(test, false);
	struct buffer *buffer = buffer_alloc(test);
	int i;

	/* Each direction and size, with the errno returned and with it answered. */
	for (i = 0; i < 8; i++) {
		api_server->verdict = i & 4 ? -ENOSPC : 0;
		api_server->answer = -EMEDIUMTYPE;
		KUNIT_EXPECT_EQ(test, api_request(client, i & 1, NULL, 0,
						  buffer_range(buffer, 0, i & 2 ? SZ_64K : 512)),
				i & 4 ? -ENOSPC : -EMEDIUMTYPE);
	}
	api_server->verdict = 0;
	api_server->answer = 0;
	round_trip(test, client, buffer, 0, SZ_64K);
	KUNIT_EXPECT_EQ(test, atomic_read(&client->downs), 0);
}

struct flight {
	struct rtrs_permit *permit;
	struct api_call call;
};

static void take_off(struct kunit *test, struct api_client *client, struct flight *flight,
		     unsigned int queue, u32 number, bool more)
{
	struct kvec usr = { &number, sizeof(number) };

	api_call_init(&flight->call);
	flight->call.ops.more = more;
	flight->permit = rtrs_clt_get_queue_permit(client->sess, queue, RTRS_PERMIT_WAIT);
	KUNIT_EXPECT_EQ(test, rtrs_clt_request(number % 2, &flight->call.ops, client->sess,
					       flight->permit, &usr, 1, 0, NULL, 0), 0);
}

static void land(struct kunit *test, struct api_client *client, struct flight *flight, int err)
{
	api_await(test, &flight->call.completions, 1);
	KUNIT_EXPECT_EQ(test, flight->call.err, err);
	rtrs_clt_put_permit(client->sess, flight->permit);
}

/* One batch takes every permit, and each answer must find its own request. */
static void api_full_queue_answered_backwards(struct kunit *test)
{
	struct api_client *client = api_start(test, false);
	int depth = client->attrs.queue_depth, i;
	struct flight *flights = kunit_kcalloc(test, depth, sizeof(*flights), GFP_KERNEL);
	struct rtrs_srv_op **held = kunit_kcalloc(test, depth, sizeof(*held), GFP_KERNEL);

	KUNIT_ASSERT_TRUE(test, flights && held);
	api_server->held = held;
	for (i = 0; i < depth; i++)
		take_off(test, client, &flights[i], 0, i, true);
	rtrs_clt_commit(client->sess, 0);
	api_await(test, &api_server->requests, depth);

	WRITE_ONCE(api_server->held, NULL);
	for (i = depth - 1; i >= 0; i--) {
		KUNIT_EXPECT_EQ(test, atomic_read(&flights[i].call.completions), 0);
		if (held[i])
			rtrs_srv_resp_rdma(held[i], -(i % 100));
	}
	for (i = 0; i < depth; i++)
		land(test, client, &flights[i], -(i % 100));
}

static void api_poll_queue(struct kunit *test)
{
	struct api_client *client = api_start(test, false);
	unsigned long deadline = jiffies + API_PATIENCE;
	struct flight flight;

	KUNIT_EXPECT_EQ(test, rtrs_clt_rdma_cq_direct(client->sess, RTRS_POLL_QUEUE(0)), 0);
	KUNIT_EXPECT_LE(test, rtrs_clt_rdma_cq_direct(client->sess, RTRS_POLL_QUEUE(1)), 0);
	KUNIT_EXPECT_LE(test, rtrs_clt_rdma_cq_direct(client->sess, UINT_MAX), 0);

	take_off(test, client, &flight, RTRS_POLL_QUEUE(0), 0, false);
	while (!atomic_read(&flight.call.completions) && time_before(jiffies, deadline)) {
		rtrs_clt_rdma_cq_direct(client->sess, RTRS_POLL_QUEUE(0));
		cond_resched();
	}
	land(test, client, &flight, 0);
}

/*
 * Every slot is answered by itself, which is more than there are receives. Only the liveness
 * timer polls for the replies, so whether the receives run out depends on its timing.
 */
static void api_more_replies_than_receives(struct kunit *test)
{
	struct api_client *client = api_start(test, false);
	int depth = client->attrs.queue_depth, i;
	struct flight *flights = kunit_kcalloc(test, depth, sizeof(*flights), GFP_KERNEL);
	struct rtrs_srv_op **held = kunit_kcalloc(test, depth, sizeof(*held), GFP_KERNEL);
	unsigned long deadline = jiffies + API_PATIENCE;

	KUNIT_ASSERT_TRUE(test, flights && held);
	api_server->held = held;
	for (i = 0; i < depth; i++)
		take_off(test, client, &flights[i], RTRS_POLL_QUEUE(0), i, false);
	while (atomic_read(&api_server->requests) < depth && time_before(jiffies, deadline)) {
		rtrs_clt_rdma_cq_direct(client->sess, RTRS_POLL_QUEUE(0));
		cond_resched();
	}
	api_await(test, &api_server->requests, depth);

	WRITE_ONCE(api_server->held, NULL);
	for (i = 0; i < depth && held[i]; i++) {
		rtrs_srv_resp_rdma(held[i], -(i % 100));
		cond_resched();
	}
	for (i = 0; i < depth; i++)
		land(test, client, &flights[i], -(i % 100));
	KUNIT_EXPECT_EQ(test, atomic_read(&client->downs), 0);
}

static struct kunit_case api_request_cases[] = {
	KUNIT_CASE_SLOW(api_sizes_contiguous),
	KUNIT_CASE_SLOW(api_sizes_scattered),
	KUNIT_CASE_SLOW(api_data_on_service_connection),
	KUNIT_CASE_SLOW(api_any_number_of_kvecs),
	KUNIT_CASE_SLOW(api_gaps_are_refused),
	KUNIT_CASE_SLOW(api_errors_reach_the_client),
	KUNIT_CASE_SLOW(api_full_queue_answered_backwards),
	KUNIT_CASE_SLOW(api_poll_queue),
	KUNIT_CASE_SLOW(api_more_replies_than_receives),
	{}
};

API_TEST_SUITE("rtrs-api-request", api_request_cases);

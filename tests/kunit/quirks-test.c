// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which devices get a workaround, and when the send queue applies it.
 */
#include "core/quirks.h"
#include "core/sendq.h"
#include "core/wire.h"
#include "rtrs-kunit.h"

/* A server's connection on a made-up adapter, which records what is posted to it. */
struct fake_con {
	struct rtrs_con con;
	struct ib_device dev;
	struct ib_qp qp;
	struct rtrs_wr staged[RTRS_SQ_BATCH];
	u32 marks[64];
	int nr_posted;
	int nr_barriers;
};

static int fake_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	struct fake_con *fake = container_of(qp, struct fake_con, qp);

	for (; wr; wr = wr->next) {
		fake->nr_posted++;
		fake->nr_barriers += !!(wr->send_flags & IB_SEND_FENCE);
	}
	return 0;
}

/* The workarounds that a server applies for a client whose device has @driver. */
static u32 quirks_for_client(struct kunit *test, enum rdma_driver_id driver)
{
	struct ib_device *dev = kunit_kzalloc(test, sizeof(*dev), GFP_KERNEL);
	struct rtrs_conn_req req = {};

	KUNIT_ASSERT_NOT_NULL(test, dev);
	dev->ops.driver_id = driver;
	rtrs_quirks_announce(dev, &req);
	return rtrs_quirks_of_client(&req);
}

static struct fake_con *fake_con_create(struct kunit *test, enum rdma_driver_id client)
{
	struct fake_con *fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, fake);
	fake->dev.ops.driver_id = RDMA_DRIVER_MLX5;
	fake->dev.ops.post_send = fake_post_send;
	fake->qp.device = &fake->dev;
	rtrs_con_init(&fake->con, NULL, NULL, 0);
	fake->con.qp = &fake->qp;
	fake->con.size.sq = ARRAY_SIZE(fake->marks);
	fake->con.marks = fake->marks;
	fake->con.staged = fake->staged;
	fake->con.peer_quirks = quirks_for_client(test, client);
	return fake;
}

/* Posts @opcode with data, and then an RDMA WRITE without. */
static void post_before_empty_write(struct rtrs_con *con, enum ib_wr_opcode opcode)
{
	spin_lock_irq(&con->lock);
	rtrs_wr_add(con, rtrs_sq_stage(con, opcode), 0, SZ_4K);
	rtrs_sq_stage_imm(con, 0);
	rtrs_sq_flush(con);
	spin_unlock_irq(&con->lock);
}

static void quirks_only_soft_roce_has_any(struct kunit *test)
{
	int driver;

	/* The range includes the ids of drivers that are yet to be written. */
	for (driver = RDMA_DRIVER_UNKNOWN; driver < 64; driver++)
		KUNIT_EXPECT_EQ_MSG(test, quirks_for_client(test, driver),
				    driver == RDMA_DRIVER_RXE ? RTRS_QUIRK_READ_BARRIER : 0,
				    "driver %d", driver);
}

/* Release 1.0.0 leaves the flags zero, whatever its device. */
static void quirks_silent_client_gets_read_barrier(struct kunit *test)
{
	const struct rtrs_conn_req req = {};

	KUNIT_EXPECT_EQ(test, rtrs_quirks_of_client(&req), RTRS_QUIRK_READ_BARRIER);
}

static void quirks_soft_roce_gets_read_barrier(struct kunit *test)
{
	struct fake_con *fake = fake_con_create(test, RDMA_DRIVER_RXE);

	post_before_empty_write(&fake->con, IB_WR_RDMA_WRITE);
	KUNIT_EXPECT_EQ(test, fake->nr_barriers, 0);
	KUNIT_EXPECT_TRUE(test, rtrs_sq_may_read(&fake->con));

	post_before_empty_write(&fake->con, IB_WR_RDMA_READ);
	KUNIT_EXPECT_EQ(test, fake->nr_posted, 4);
	KUNIT_EXPECT_EQ(test, fake->nr_barriers, 1);
	KUNIT_EXPECT_FALSE(test, rtrs_sq_may_read(&fake->con));
}

static void quirks_adapter_gets_no_read_barrier(struct kunit *test)
{
	struct fake_con *fake = fake_con_create(test, RDMA_DRIVER_MLX5);

	post_before_empty_write(&fake->con, IB_WR_RDMA_READ);
	KUNIT_EXPECT_EQ(test, fake->nr_posted, 2);
	KUNIT_EXPECT_EQ(test, fake->nr_barriers, 0);
	KUNIT_EXPECT_TRUE(test, rtrs_sq_may_read(&fake->con));
}

static struct kunit_case quirks_cases[] = {
	KUNIT_CASE(quirks_only_soft_roce_has_any),
	KUNIT_CASE(quirks_silent_client_gets_read_barrier),
	KUNIT_CASE(quirks_soft_roce_gets_read_barrier),
	KUNIT_CASE(quirks_adapter_gets_no_read_barrier),
	{}
};

RTRS_TEST_SUITE("rtrs-quirks", quirks_cases);

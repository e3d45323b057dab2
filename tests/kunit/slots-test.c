// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The slots that permits are made from.
 */
#include <linux/workqueue.h>

#include "client/slots.h"
#include "rtrs-kunit.h"

/* Not a whole number of the bitmap's words. */
#define DEPTH	70
#define TAKERS	4
#define CONS	3

KUNIT_DEFINE_ACTION_WRAPPER(slots_destroy, rtrs_slots_exit, struct rtrs_slots *);

static struct rtrs_slots *slots_alloc(struct kunit *test, u32 depth, bool keeps_spare)
{
	struct rtrs_slots *slots = kunit_kzalloc(test, sizeof(*slots), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, slots);
	KUNIT_ASSERT_EQ(test, rtrs_slots_init(slots, depth, CONS, keeps_spare), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, slots_destroy, slots), 0);
	return slots;
}

static struct rtrs_slots *slots_create(struct kunit *test, u32 depth)
{
	return slots_alloc(test, depth, false);
}

/* Which connection takes or gives back a slot must not matter to what is free. */
static int take(struct rtrs_slots *slots)
{
	return rtrs_slots_get(slots, &slots->main_flow, rtrs_test_below(CONS));
}

static void put(struct rtrs_slots *slots, u32 slot, bool in_doubt)
{
	rtrs_slots_put(slots, slot, rtrs_test_below(CONS), in_doubt);
}

static int take_all(struct rtrs_slots *slots)
{
	int count = 0;

	while (count <= DEPTH && take(slots) >= 0)
		count++;
	return count;
}

/* A slot whose request may still run on the server is not given out (guarantee 4). */
static void slots_in_doubt_wait_for_the_quarantine(struct kunit *test)
{
	struct rtrs_slots *slots = slots_create(test, DEPTH);

	KUNIT_ASSERT_EQ(test, take_all(slots), DEPTH);
	rtrs_slots_limit(slots, DEPTH, true);
	put(slots, 5, true);
	put(slots, 6, false);
	rtrs_slots_limit(slots, DEPTH, true);
	KUNIT_EXPECT_EQ(test, take(slots), 6);
	KUNIT_EXPECT_EQ(test, take(slots), -1);

	rtrs_slots_limit(slots, DEPTH, false);
	KUNIT_EXPECT_EQ(test, take(slots), 5);
	put(slots, 5, true);
	KUNIT_EXPECT_EQ(test, take(slots), 5);
}

/* With the cut, a slot in doubt waits for its own request only, however the two ends come. */
static void slots_abandoned_wait_one_by_one(struct kunit *test)
{
	struct rtrs_slots *slots = slots_create(test, DEPTH);
	struct rtrs_clt_flow *flow = &slots->main_flow;

	KUNIT_ASSERT_EQ(test, take_all(slots), DEPTH);
	rtrs_slots_abandon(flow, 5);
	rtrs_slots_abandon(flow, 6);
	put(slots, 5, true);
	rtrs_slots_limit(slots, DEPTH, false);
	rtrs_slots_settle(flow, 6);
	KUNIT_EXPECT_EQ(test, take(slots), -1);
	put(slots, 6, true);
	KUNIT_EXPECT_EQ(test, take(slots), 6);
	KUNIT_EXPECT_FALSE(test, rtrs_flow_settled(flow));
	rtrs_slots_settle(flow, 5);
	KUNIT_EXPECT_EQ(test, take(slots), 5);
	KUNIT_EXPECT_TRUE(test, rtrs_flow_settled(flow) && rtrs_slots_settled(slots));
}

#define FLOWS_DEPTH	512
/* With the main flow, there are as many flows as spare slots. */
#define MOST_FLOWS	(FLOWS_DEPTH / 4 - 1)

/* Flows hang one after another, each with all that it can get. The last still gets a slot. */
static void share_among(struct kunit *test, int nr_flows)
{
	struct rtrs_clt_flow **flows = kunit_kcalloc(test, nr_flows, sizeof(*flows), GFP_KERNEL);
	struct rtrs_slots *slots = slots_alloc(test, FLOWS_DEPTH, true);
	DECLARE_BITMAP(held, FLOWS_DEPTH) = {};
	int i, slot, count;

	KUNIT_ASSERT_NOT_NULL(test, flows);
	for (i = 0; i < nr_flows; i++) {
		flows[i] = rtrs_slots_open_flow(slots);
		KUNIT_ASSERT_NOT_NULL(test, flows[i]);
	}
	for (i = 0; i < nr_flows; i++) {
		for (count = 0; (slot = rtrs_slots_get(slots, flows[i], 0)) >= 0; count++)
			KUNIT_EXPECT_FALSE(test, __test_and_set_bit(slot, held));
		KUNIT_EXPECT_GT_MSG(test, count, i ? 0 : FLOWS_DEPTH / 4 * 3, "flow %d", i);
	}
	slot = take(slots);
	KUNIT_ASSERT_GE(test, slot, 0);
	put(slots, slot, false);

	for_each_set_bit(slot, held, FLOWS_DEPTH)
		put(slots, slot, false);
	for (i = 0; i < nr_flows; i++) {
		KUNIT_EXPECT_EQ(test, flows[i]->nr_spare, 0);
		rtrs_slots_close_flow(flows[i]);
	}
	rtrs_slots_wait_for_all(slots);
}

/* Each flow is opened when the earlier ones hang, and closed without giving anything back. */
static void slots_remain_for_later_flows(struct kunit *test)
{
	struct rtrs_slots *slots = slots_alloc(test, FLOWS_DEPTH, true);
	DECLARE_BITMAP(held, FLOWS_DEPTH) = {};
	struct rtrs_clt_flow *flow;
	int i, slot, count;

	for (i = 0; i < FLOWS_DEPTH / 8; i++) {
		flow = rtrs_slots_open_flow(slots);
		KUNIT_ASSERT_NOT_NULL(test, flow);
		for (count = 0; (slot = rtrs_slots_get(slots, flow, 0)) >= 0; count++)
			__set_bit(slot, held);
		KUNIT_EXPECT_GT_MSG(test, count, 0, "flow %d", i);
		rtrs_slots_close_flow(flow);
	}
	for_each_set_bit(slot, held, FLOWS_DEPTH)
		put(slots, slot, false);
	rtrs_slots_wait_for_all(slots);
}

static void slots_remain_for_every_flow(struct kunit *test)
{
	share_among(test, 1);
	share_among(test, 30);
	share_among(test, MOST_FLOWS);
}

static void slots_follow_the_servers_depth(struct kunit *test)
{
	struct rtrs_slots *slots = slots_create(test, DEPTH);

	rtrs_slots_limit(slots, 3, false);
	KUNIT_EXPECT_EQ(test, take_all(slots), 3);
	rtrs_slots_limit(slots, 65, false);
	KUNIT_EXPECT_EQ(test, take_all(slots), 62);
}

static void slots_stay_with_their_connection(struct kunit *test)
{
	struct rtrs_slots *slots = slots_create(test, DEPTH);
	struct rtrs_clt_flow *flow = &slots->main_flow;
	int first = rtrs_slots_get(slots, flow, 1), second = rtrs_slots_get(slots, flow, 2);

	rtrs_slots_put(slots, first, 1, false);
	rtrs_slots_put(slots, second, 2, false);
	KUNIT_EXPECT_GT(test, rtrs_slots_get(slots, flow, 0), max(first, second));
	KUNIT_EXPECT_EQ(test, rtrs_slots_get(slots, flow, 2), second);
	KUNIT_EXPECT_EQ(test, rtrs_slots_get(slots, flow, 1), first);
}

static void ignore_wake(struct rtrs_permit_waiter *waiter)
{
}

static void await(struct rtrs_permit_waiter *waiter, struct rtrs_clt_flow *flow)
{
	*waiter = (struct rtrs_permit_waiter){ LIST_HEAD_INIT(waiter->entry), flow, ignore_wake };
	rtrs_slots_await(waiter);
}

/* Slot 0 is a common one. A spare one is no use to a flow that has its share. */
static void slots_wake_those_who_may_have_them(struct kunit *test)
{
	struct rtrs_slots *slots = slots_alloc(test, DEPTH, true);
	struct rtrs_clt_flow *late = rtrs_slots_open_flow(slots);
	struct rtrs_permit_waiter greedy[2], modest;
	int spare;

	KUNIT_ASSERT_NOT_NULL(test, late);
	take_all(slots);
	spare = rtrs_slots_get(slots, late, 0);
	KUNIT_ASSERT_GE(test, spare, 0);
	while (rtrs_slots_get(slots, late, 0) >= 0)
		;
	await(&greedy[0], &slots->main_flow);
	await(&greedy[1], &slots->main_flow);
	await(&modest, late);
	KUNIT_EXPECT_TRUE(test, rtrs_clt_is_waiting(&modest));

	put(slots, spare, false);
	KUNIT_EXPECT_TRUE(test, rtrs_clt_is_waiting(&greedy[0]) && !rtrs_clt_is_waiting(&modest));
	put(slots, 0, false);
	KUNIT_EXPECT_FALSE(test, rtrs_clt_is_waiting(&greedy[0]));
	KUNIT_EXPECT_TRUE(test, rtrs_clt_is_waiting(&greedy[1]));
	KUNIT_EXPECT_EQ(test, take(slots), 0);
	KUNIT_EXPECT_EQ(test, rtrs_slots_get_wait(slots, 0, TASK_UNINTERRUPTIBLE, 1), -1);
	rtrs_slots_wake_flow(&slots->main_flow);
	KUNIT_EXPECT_TRUE(test, list_empty(&slots->waiters) && list_empty(&slots->sleepers));
	kfree(late);
}

/* What a slot is, in a model too simple to be wrong. */
enum { FREE, HELD, IN_DOUBT };

static void random_get(struct kunit *test, struct rtrs_slots *slots, u8 *model)
{
	int slot = take(slots);

	if (slot < 0) {
		KUNIT_ASSERT_TRUE(test, slots->quarantine || !memchr(model, FREE, slots->usable));
		return;
	}
	KUNIT_ASSERT_LT(test, slot, slots->usable);
	KUNIT_ASSERT_EQ(test, model[slot], FREE);
	model[slot] = HELD;
}

static void random_put(struct rtrs_slots *slots, u8 *model, int slot)
{
	bool in_doubt = !rtrs_test_below(4);

	if (model[slot] != HELD)
		return;
	put(slots, slot, in_doubt);
	model[slot] = in_doubt && slots->quarantine ? IN_DOUBT : FREE;
}

static void set_limit(struct rtrs_slots *slots, u8 *model, u32 usable, bool quarantine)
{
	int slot;

	rtrs_slots_limit(slots, usable, quarantine);
	for (slot = 0; slot < DEPTH && !quarantine; slot++)
		if (model[slot] == IN_DOUBT)
			model[slot] = FREE;
}

static void slots_random_use(struct kunit *test)
{
	struct rtrs_slots *slots = slots_create(test, DEPTH);
	u8 model[DEPTH] = {};
	int round;

	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		if (!rtrs_test_below(100))
			set_limit(slots, model, 1 + rtrs_test_below(DEPTH), rtrs_test_below(2));
		if (rtrs_test_below(2))
			random_get(test, slots, model);
		else
			random_put(slots, model, rtrs_test_below(DEPTH));
	}
	for (round = 0; round < DEPTH; round++)
		random_put(slots, model, round);
	set_limit(slots, model, DEPTH, false);
	KUNIT_EXPECT_EQ_MSG(test, take_all(slots), DEPTH, "no slot is lost");
}

struct taker {
	struct work_struct work;
	struct rtrs_slots *slots;
	/* Guarded by the one slot alone. */
	int *turns;
};

static void take_turns(struct work_struct *work)
{
	struct taker *taker = container_of(work, struct taker, work);
	int round, slot, turns;

	for (round = 0; round < 200; round++) {
		slot = rtrs_slots_get_wait(taker->slots, round % CONS, TASK_UNINTERRUPTIBLE,
					   MAX_SCHEDULE_TIMEOUT);
		turns = READ_ONCE(*taker->turns);
		schedule();
		WRITE_ONCE(*taker->turns, turns + 1);
		rtrs_slots_put(taker->slots, slot, round % CONS, false);
	}
}

/* A lost wake-up hangs this, and a slot that is given twice loses a turn. */
static void slots_one_among_many_cpus(struct kunit *test)
{
	struct taker *takers = kunit_kcalloc(test, TAKERS, sizeof(*takers), GFP_KERNEL);
	struct rtrs_slots *slots = slots_create(test, 1);
	int turns = 0, i;

	KUNIT_ASSERT_NOT_NULL(test, takers);
	for (i = 0; i < TAKERS; i++) {
		takers[i] = (struct taker){ .slots = slots, .turns = &turns };
		INIT_WORK(&takers[i].work, take_turns);
		queue_work(system_dfl_wq, &takers[i].work);
	}
	while (i--)
		flush_work(&takers[i].work);
	rtrs_slots_wait_for_all(slots);
	KUNIT_EXPECT_EQ(test, turns, TAKERS * 200);
}

static struct kunit_case slots_cases[] = {
	KUNIT_CASE(slots_in_doubt_wait_for_the_quarantine),
	KUNIT_CASE(slots_abandoned_wait_one_by_one),
	KUNIT_CASE(slots_remain_for_every_flow),
	KUNIT_CASE(slots_remain_for_later_flows),
	KUNIT_CASE(slots_follow_the_servers_depth),
	KUNIT_CASE(slots_stay_with_their_connection),
	KUNIT_CASE(slots_wake_those_who_may_have_them),
	KUNIT_CASE(slots_random_use),
	KUNIT_CASE(slots_one_among_many_cpus),
	{}
};

RTRS_TEST_SUITE("rtrs-slots", slots_cases);

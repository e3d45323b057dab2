// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The client path's state table, and its pauses between attempts.
 */
#include "client/path-state.h"
#include "rtrs-kunit.h"

static bool is_setting_up(int state)
{
	return state >= RTRS_CLT_RESOLVING && state <= RTRS_CLT_STARTING;
}

static bool needs_link(int state)
{
	return is_setting_up(state) || state == RTRS_CLT_CONNECTED;
}

static int after(int state, int event)
{
	return rtrs_clt_path_decide(state, event).next ?: state;
}

/* No move leaks a link, uses one that is not there, or waits without a limit. */
static void check_move(struct kunit *test, int state, int event)
{
	struct rtrs_clt_move move = rtrs_clt_path_decide(state, event);
	bool open = needs_link(state) && !(move.actions & RTRS_CLT_DO_CLOSE);
	bool enters = move.next != state || (move.actions & RTRS_CLT_DO_OPEN);

#define CHECK(rule) KUNIT_EXPECT_TRUE_MSG(test, rule, "state %d, event %d", state, event)
	if (move.next == RTRS_CLT_IGNORE) {
		CHECK(!move.actions);
		return;
	}
	CHECK(!(open && (move.actions & RTRS_CLT_DO_OPEN)));
	CHECK((open || (move.actions & RTRS_CLT_DO_OPEN)) == needs_link(move.next));
	CHECK(!!(move.actions & RTRS_CLT_DO_STEP) == is_setting_up(move.next));
	CHECK(!!(move.actions & RTRS_CLT_DO_PAUSE) == (move.next == RTRS_CLT_WAITING));
	CHECK(!!(move.actions & RTRS_CLT_DO_ANNOUNCE) ==
	      (enters && move.next == RTRS_CLT_CONNECTED));
	CHECK(!!(move.actions & RTRS_CLT_DO_REPLACE) ==
	      (!enters && move.next == RTRS_CLT_CONNECTED));
#undef CHECK
}

static void clt_every_move_is_sound(struct kunit *test)
{
	int state, event;

	for (state = RTRS_CLT_DOWN; state < RTRS_CLT_NR_STATES; state++) {
		KUNIT_EXPECT_NOT_NULL(test, rtrs_clt_state_name(state));
		for (event = 0; event < RTRS_CLT_NR_EVENTS; event++)
			check_move(test, state, event);
	}
}

static void clt_set_up_takes_every_step(struct kunit *test)
{
	static const char * const steps[] = {
		"resolving", "connecting", "admitting", "joining", "starting", "connected",
	};
	int state = after(RTRS_CLT_DOWN, RTRS_CLT_EV_START), i;

	for (i = 0; i < ARRAY_SIZE(steps); i++) {
		KUNIT_EXPECT_STREQ(test, rtrs_clt_state_name(state), steps[i]);
		KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_EV_PROGRESS), state);
		KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_EV_KICK), state);
		KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_EV_FAILED), RTRS_CLT_WAITING);
		/* The last step's timer may still fire once the path is up. */
		KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_EV_TIMEOUT),
				is_setting_up(state) ? RTRS_CLT_WAITING : state);
		state = after(state, RTRS_CLT_EV_DONE);
	}
}

static void clt_waiting_retries_or_gives_up(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, after(RTRS_CLT_WAITING, RTRS_CLT_EV_TIMEOUT), RTRS_CLT_RESOLVING);
	KUNIT_EXPECT_EQ(test, after(RTRS_CLT_WAITING, RTRS_CLT_EV_KICK), RTRS_CLT_RESOLVING);
	KUNIT_EXPECT_EQ(test, after(RTRS_CLT_WAITING, RTRS_CLT_EV_GIVE_UP), RTRS_CLT_DOWN);
}

static void clt_commands_always_work(struct kunit *test)
{
	int state;

	for (state = RTRS_CLT_DOWN; state <= RTRS_CLT_CONNECTED; state++) {
		KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_EV_REMOVE), RTRS_CLT_REMOVED);
		KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_EV_STOP), RTRS_CLT_DOWN);
		KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_EV_START), RTRS_CLT_RESOLVING);
	}
}

/* Late events must not revive a path that its user has stopped or removed. */
static void clt_stopped_paths_stay_so(struct kunit *test)
{
	int event;

	for (event = 0; event < RTRS_CLT_NR_EVENTS; event++) {
		KUNIT_EXPECT_EQ(test, rtrs_clt_path_decide(RTRS_CLT_REMOVED, event).next,
				RTRS_CLT_IGNORE);
		if (event != RTRS_CLT_EV_START && event != RTRS_CLT_EV_REMOVE)
			KUNIT_EXPECT_EQ(test, after(RTRS_CLT_DOWN, event), RTRS_CLT_DOWN);
	}
}

static void expect_pauses(struct kunit *test, u32 failures, u32 cap, u32 longest)
{
	u32 low = U32_MAX, high = 0, pause;
	int round;

	for (round = 0; round < 200; round++) {
		pause = rtrs_clt_backoff_ms(failures, cap, 0, rtrs_test_below(U32_MAX));
		low = min(low, pause);
		high = max(high, pause);
	}
	KUNIT_EXPECT_TRUE_MSG(test, low >= longest / 2 && high <= longest,
			      "%u to %u ms after %u failures", low, high, failures);
	KUNIT_EXPECT_GT_MSG(test, high - low, longest / 3, "too little jitter");
}

static void clt_backoff_doubles_with_jitter(struct kunit *test)
{
	u32 failures;

	for (failures = 0; failures <= 8; failures++)
		expect_pauses(test, failures, 30000, 100 << failures);
	expect_pauses(test, 9, 30000, 30000);
	expect_pauses(test, 32, 600000, 600000);
	expect_pauses(test, U32_MAX, 100, 100);

	/* A slow failure shortens the pause, but never to a busy loop. */
	KUNIT_EXPECT_EQ(test, rtrs_clt_backoff_ms(9, 1000, 300, 0), 700);
	KUNIT_EXPECT_EQ(test, rtrs_clt_backoff_ms(9, 1000, U32_MAX, 0), 125);
}

static struct kunit_case clt_state_cases[] = {
	KUNIT_CASE(clt_every_move_is_sound),
	KUNIT_CASE(clt_set_up_takes_every_step),
	KUNIT_CASE(clt_waiting_retries_or_gives_up),
	KUNIT_CASE(clt_commands_always_work),
	KUNIT_CASE(clt_stopped_paths_stay_so),
	KUNIT_CASE(clt_backoff_doubles_with_jitter),
	{}
};

RTRS_TEST_SUITE("rtrs-clt-state", clt_state_cases);

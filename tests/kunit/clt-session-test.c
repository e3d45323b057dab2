// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The client session's state table.
 */
#include "client/session-state.h"
#include "rtrs-kunit.h"

#define TELL	(RTRS_CLT_SESS_DO_TELL_DOWN | RTRS_CLT_SESS_DO_TELL_UP)

static int after(int state, int event)
{
	return rtrs_clt_sess_decide(state, event).next ?: state;
}

static void check_move(struct kunit *test, int state, int event)
{
	struct rtrs_clt_sess_move move = rtrs_clt_sess_decide(state, event);
	bool was_online = rtrs_clt_sess_state_online(state);
	bool was_shut_down = rtrs_clt_sess_state_shut_down(state);
	bool online = rtrs_clt_sess_state_online(after(state, event));
	bool shut_down = rtrs_clt_sess_state_shut_down(after(state, event));

#define CHECK(rule) KUNIT_EXPECT_TRUE_MSG(test, rule, "state %d, event %d", state, event)
	CHECK(move.next != RTRS_CLT_SESS_IGNORE || !move.actions);
	CHECK(!!(move.actions & RTRS_CLT_SESS_DO_SERVE) == (online && !was_online));
	CHECK(!!(move.actions & RTRS_CLT_SESS_DO_STOP_PATHS) == (shut_down && !was_shut_down));
	CHECK(shut_down == (was_shut_down || event == RTRS_CLT_SESS_EV_SHUT_DOWN));
	CHECK(!(was_shut_down && online && !was_online));
	CHECK(!(online && event == RTRS_CLT_SESS_EV_LAST_LINK_DOWN));
	/* Only the work item that calls the consumer raises these two events. */
	CHECK(!!(move.actions & TELL) ==
	      (move.next && (event == RTRS_CLT_SESS_EV_DRAINED ||
			     event == RTRS_CLT_SESS_EV_RECOVERED)));
#undef CHECK
}

static void clt_session_every_move_is_sound(struct kunit *test)
{
	int state, event;

	for (state = RTRS_CLT_SESS_CONNECTING; state < RTRS_CLT_SESS_NR_STATES; state++)
		for (event = 0; event < RTRS_CLT_SESS_NR_EVENTS; event++)
			check_move(test, state, event);
}

static void clt_session_opens_only_with_a_link(struct kunit *test)
{
	int state = RTRS_CLT_SESS_CONNECTING;

	KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_SESS_EV_OPENED), state);
	state = after(state, RTRS_CLT_SESS_EV_LINK_UP);
	KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_SESS_EV_OPENED), RTRS_CLT_SESS_ONLINE);
	state = after(state, RTRS_CLT_SESS_EV_LAST_LINK_DOWN);
	KUNIT_EXPECT_EQ(test, state, RTRS_CLT_SESS_CONNECTING);
}

/* Neither a new link nor the server's word ends an outage that the consumer has not heard of. */
static void clt_session_outage_takes_every_step(struct kunit *test)
{
	int state = after(RTRS_CLT_SESS_ONLINE, RTRS_CLT_SESS_EV_LAST_LINK_DOWN);

	KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_SESS_EV_LINK_UP), RTRS_CLT_SESS_DRAINING);
	KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_SESS_EV_RECOVERED), RTRS_CLT_SESS_DRAINING);
	state = after(state, RTRS_CLT_SESS_EV_DRAINED);
	KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_SESS_EV_LINK_UP), RTRS_CLT_SESS_OFFLINE);
	KUNIT_EXPECT_EQ(test, after(state, RTRS_CLT_SESS_EV_RECOVERED), RTRS_CLT_SESS_ONLINE);
}

/* Sends a session random events, and then ends it. */
static void random_life(struct kunit *test)
{
	static const int end[] = {
		RTRS_CLT_SESS_EV_SHUT_DOWN, RTRS_CLT_SESS_EV_LAST_LINK_DOWN,
		RTRS_CLT_SESS_EV_DRAINED,
	};
	int state = RTRS_CLT_SESS_CONNECTING, left = rtrs_test_below(40), i, event, actions;
	bool opened = false, told_up = true;

	for (i = 0; i < ARRAY_SIZE(end);) {
		event = left-- > 0 ? rtrs_test_below(RTRS_CLT_SESS_EV_SHUT_DOWN) : end[i++];
		actions = rtrs_clt_sess_decide(state, event).actions;
		state = after(state, event);
		opened |= event == RTRS_CLT_SESS_EV_OPENED && state == RTRS_CLT_SESS_ONLINE;
		if (!(actions & TELL))
			continue;
		KUNIT_ASSERT_TRUE(test, opened);
		KUNIT_ASSERT_EQ(test, actions & TELL,
				told_up ? RTRS_CLT_SESS_DO_TELL_DOWN : RTRS_CLT_SESS_DO_TELL_UP);
		told_up = !told_up;
	}
	KUNIT_ASSERT_EQ(test, state, RTRS_CLT_SESS_CLOSED);
	KUNIT_ASSERT_EQ_MSG(test, told_up, !opened, "the last event is DISCONNECTED");
}

/* rtrs.h promises that link events alternate, and that the first connection has none. */
static void clt_session_events_alternate(struct kunit *test)
{
	int round;

	for (round = 0; round < 500; round++)
		random_life(test);
}

static struct kunit_case clt_session_cases[] = {
	KUNIT_CASE(clt_session_every_move_is_sound),
	KUNIT_CASE(clt_session_opens_only_with_a_link),
	KUNIT_CASE(clt_session_outage_takes_every_step),
	KUNIT_CASE(clt_session_events_alternate),
	{}
};

RTRS_TEST_SUITE("rtrs-clt-session", clt_session_cases);

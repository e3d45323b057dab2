// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The state table of a link on the server.
 */
#include "rtrs-kunit.h"
#include "server/link-state.h"

#define EV(name)	RTRS_SRV_EV_##name
#define DO(name)	RTRS_SRV_DO_##name

struct step {
	u8 event;
	u8 action;
};

/* @steps ends with one that has no action. Returns the state reached. */
static int walk(struct kunit *test, int state, const struct step *steps)
{
	for (; steps->action; steps++) {
		struct rtrs_srv_move move = rtrs_srv_link_next(state, steps->event);

		KUNIT_EXPECT_EQ_MSG(test, move.action, steps->action, "event %d while %s",
				    steps->event, rtrs_srv_state_name(state));
		state = move.next;
	}
	return state;
}

static void srv_handshakes(struct kunit *test)
{
	static const struct step plain[] = {
		{ EV(JOIN), DO(ACCEPT) }, { EV(JOIN), DO(ACCEPT) },
		{ EV(MESSAGE), DO(READ_FIRST) }, { EV(IDENTIFIED), DO(ADMIT) },
		{ EV(TICK), DO(ADMIT) }, { EV(COMPLETE), DO(START) },
		{ EV(STARTED), DO(ANNOUNCE) }, { EV(TICK), DO(WATCH) }, {}
	};
	static const struct step authenticated[] = {
		{ EV(MESSAGE), DO(READ_FIRST) }, { EV(NEEDS_PROOF), DO(CHALLENGE) },
		{ EV(MESSAGE), DO(READ_PROOF) }, { EV(IDENTIFIED), DO(ADMIT) },
		{ EV(ADMITTED), DO(INVITE) }, { EV(JOIN), DO(ACCEPT) },
		{ EV(MESSAGE), DO(READ_START) }, { EV(COMPLETE), DO(START) },
		{ EV(STARTED), DO(ANNOUNCE) }, {}
	};
	static const struct step refused[] = {
		{ EV(NEEDS_PROOF), DO(CHALLENGE) }, { EV(REFUSE), DO(REFUSE) },
		{ EV(TICK), DO(EXPIRE) }, {}
	};

	KUNIT_EXPECT_EQ(test, walk(test, RTRS_SRV_GREETING, plain), RTRS_SRV_CONNECTED);
	KUNIT_EXPECT_EQ(test, walk(test, RTRS_SRV_GREETING, authenticated), RTRS_SRV_CONNECTED);
	KUNIT_EXPECT_EQ(test, walk(test, RTRS_SRV_GREETING, refused), RTRS_SRV_REFUSING);
}

static void srv_any_state_can_fail(struct kunit *test)
{
	static const struct step end[] = {
		{ EV(FAIL), DO(STOP) }, { EV(DRAINED), DO(RELEASE) }, {}
	};
	int state;

	for (state = 0; state < RTRS_SRV_DRAINING; state++)
		KUNIT_EXPECT_EQ(test, walk(test, state, end), RTRS_SRV_CLOSED);
}

/* Guarantee 8. Only STARTING, which waits for no peer, may ignore the clock. */
static void srv_waits_for_a_peer_are_timed(struct kunit *test)
{
	int state;

	for (state = 0; state < RTRS_SRV_DRAINING; state++)
		KUNIT_EXPECT_TRUE_MSG(test, state == RTRS_SRV_STARTING ||
				      rtrs_srv_link_next(state, EV(TICK)).action,
				      "%s", rtrs_srv_state_name(state));
}

/* A peer's messages cause checks; only the outcome of one moves the link on. */
static void srv_only_moves_forward(struct kunit *test)
{
	int state, event;

	for (state = 0; state < RTRS_SRV_NR_STATES; state++) {
		KUNIT_EXPECT_NOT_NULL(test, rtrs_srv_state_name(state));
		for (event = 0; event < RTRS_SRV_NR_EVENTS; event++) {
			struct rtrs_srv_move move = rtrs_srv_link_next(state, event);
			bool stays = event == EV(JOIN) || event == EV(MESSAGE) || !move.action;

			KUNIT_EXPECT_TRUE_MSG(test, stays ? move.next == state : move.next >= state,
					      "state %d, event %d", state, event);
			/* A connected link still accepts the connections that replace others. */
			KUNIT_EXPECT_FALSE(test, state >= RTRS_SRV_CONNECTED &&
					   !(state == RTRS_SRV_CONNECTED && event == EV(JOIN)) &&
					   rtrs_srv_is_setup_step(move.action));
		}
	}
}

/* Whether @action may follow the set @done of earlier ones. */
static bool may_follow(int action, unsigned long done)
{
	if (done & BIT(DO(STOP)))
		return !action || (!(done & BIT(DO(RELEASE))) &&
				   (action == DO(RELEASE) || action == DO(UNPARK) ||
				    action == DO(YIELD_NAME)));
	if (done & BIT(DO(REFUSE)))
		return !action || action == DO(EXPIRE) || action == DO(STOP);

	switch (action) {
	case DO(ACCEPT):
		/* Nobody joins between a challenge and the admission. */
		return !(done & BIT(DO(CHALLENGE))) || (done & (BIT(DO(INVITE)) | BIT(DO(START))));
	case DO(INVITE):
	case DO(START):
		return (done & BIT(DO(ADMIT))) && !(done & BIT(action));
	case DO(ANNOUNCE):
		return (done & BIT(DO(START))) && !(done & BIT(action));
	default:
		return action != DO(RELEASE) && action != DO(YIELD_NAME);
	}
}

static void srv_random_lives(struct kunit *test)
{
	unsigned long seen = 0;
	int round;

	for (round = 0; round < RTRS_TEST_ROUNDS / 5; round++) {
		struct rtrs_srv_move move = { RTRS_SRV_GREETING };
		unsigned long done = 0;
		int step;

		for (step = 0; step < 60; step++) {
			move = rtrs_srv_link_next(move.next, rtrs_test_below(RTRS_SRV_NR_EVENTS));
			KUNIT_ASSERT_TRUE_MSG(test, may_follow(move.action, done),
					      "action %d after %#lx", move.action, done);
			done |= BIT(move.action);
		}
		seen |= done;
	}
	KUNIT_EXPECT_EQ(test, seen, BIT(RTRS_SRV_NR_ACTIONS) - 1);
}

static struct kunit_case srv_state_cases[] = {
	KUNIT_CASE(srv_handshakes),
	KUNIT_CASE(srv_any_state_can_fail),
	KUNIT_CASE(srv_waits_for_a_peer_are_timed),
	KUNIT_CASE(srv_only_moves_forward),
	KUNIT_CASE(srv_random_lives),
	{}
};

RTRS_TEST_SUITE("rtrs-srv-state", srv_state_cases);

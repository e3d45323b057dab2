// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The state table of a session on the server.
 */
#include "rtrs-kunit.h"
#include "server/session-state.h"

#define STATE(name)	RTRS_SRV_SESS_##name
#define EV(name)	RTRS_SRV_SESS_EV_##name
#define DO(name)	RTRS_SRV_SESS_DO_##name

/* Every sequence of this many events is tried, which is more than a life can use. */
#define LIFE_LENGTH	6

static void srv_sess_opens_and_closes(struct kunit *test)
{
	struct rtrs_srv_sess_move move = rtrs_srv_sess_next(STATE(NEW), EV(PUBLISHED));

	KUNIT_EXPECT_EQ(test, move.next, STATE(OPENING));
	KUNIT_EXPECT_EQ(test, move.actions, 0);
	move = rtrs_srv_sess_next(move.next, EV(ACCEPTED));
	KUNIT_EXPECT_EQ(test, move.next, STATE(OPEN));
	KUNIT_EXPECT_EQ(test, move.actions, DO(WAKE));
	move = rtrs_srv_sess_next(move.next, EV(JOIN));
	KUNIT_EXPECT_EQ(test, move.next, STATE(OPEN));
	KUNIT_EXPECT_EQ(test, move.actions, DO(ADMIT));
	move = rtrs_srv_sess_next(move.next, EV(EMPTY));
	KUNIT_EXPECT_EQ(test, move.next, STATE(CLOSING));
	KUNIT_EXPECT_EQ(test, move.actions,
			DO(DISCONNECT) | DO(UNPUBLISH) | DO(RELEASE) | DO(WAKE));
}

/* What a session holds, kept apart from the table that is being tested. */
struct holdings {
	bool name;
	bool directory;
	bool consumer;
	bool superseded;
};

/* Returns the actions that @event must cause, and updates @has. */
static unsigned int due_actions(struct holdings *has, int event)
{
	unsigned int undo = DO(RELEASE) | DO(WAKE);

	if (!has->name)
		return 0;
	switch (event) {
	case EV(PUBLISHED):
		has->directory = !has->superseded;
		return 0;
	case EV(ACCEPTED):
		if (!has->directory || has->consumer)
			return 0;
		has->consumer = true;
		return DO(WAKE);
	case EV(JOIN):
		return has->consumer && !has->superseded ? DO(ADMIT) : 0;
	case EV(SUPERSEDE):
		if (!has->consumer || has->superseded)
			return 0;
		has->superseded = true;
		has->directory = false;
		return DO(SUPERSEDE) | DO(UNPUBLISH) | DO(WAKE);
	default:
		has->name = false;
		return undo | (has->directory ? DO(UNPUBLISH) : 0) |
		       (has->consumer ? DO(DISCONNECT) : 0);
	}
}

/*
 * Links join only while the consumer has the session, and the end undoes exactly
 * what was done, once. So a consumer that refused never sees DISCONNECTED.
 */
static void srv_sess_undoes_what_it_did(struct kunit *test)
{
	unsigned int life, nr_lives = 1, step;

	for (step = 0; step < LIFE_LENGTH; step++)
		nr_lives *= RTRS_SRV_SESS_NR_EVENTS;

	for (life = 0; life < nr_lives; life++) {
		struct holdings has = { .name = true };
		unsigned int state = STATE(NEW), digits = life;

		for (step = 0; step < LIFE_LENGTH; step++, digits /= RTRS_SRV_SESS_NR_EVENTS) {
			int event = digits % RTRS_SRV_SESS_NR_EVENTS;
			struct rtrs_srv_sess_move move = rtrs_srv_sess_next(state, event);
			unsigned int due = due_actions(&has, event);

			KUNIT_ASSERT_EQ_MSG(test, move.actions, due, "life %u, step %u",
					    life, step);
			KUNIT_ASSERT_GE(test, move.next, state);
			state = move.next;
		}
	}
}

static struct kunit_case srv_sess_cases[] = {
	KUNIT_CASE(srv_sess_opens_and_closes),
	KUNIT_CASE(srv_sess_undoes_what_it_did),
	{}
};

RTRS_TEST_SUITE("rtrs-srv-session", srv_sess_cases);

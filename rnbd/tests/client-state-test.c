// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The state tables of the client's sessions and disks.
 */
#include "../client/disk-state.h"
#include "../client/session-state.h"
#include "tests/kunit/rtrs-kunit.h"

static unsigned int sess_step(enum rnbd_clt_sess_state *state, enum rnbd_clt_sess_event event)
{
	struct rnbd_clt_sess_move move = rnbd_clt_sess_decide(*state, event);

	if (move.next != RNBD_CLT_SESS_IGNORE)
		*state = move.next;
	return move.actions;
}

static unsigned int disk_step(enum rnbd_clt_disk_state *state, enum rnbd_clt_disk_event event)
{
	struct rnbd_clt_disk_move move = rnbd_clt_disk_decide(*state, event);

	if (move.next != RNBD_CLT_DISK_IGNORE)
		*state = move.next;
	return move.actions;
}

/* Whenever the transport's events come, the session agrees with it from the time that it opens. */
static void sess_follows_transport(struct kunit *test)
{
	enum rnbd_clt_sess_state state;
	unsigned int actions, expected;
	int early, i;
	bool up;

	for (early = 0; early < 4; early++) {
		state = RNBD_CLT_SESS_OPENING;
		up = true;
		for (i = 0; i < 8; i++) {
			if (i == early)
				sess_step(&state, RNBD_CLT_SESS_EV_OPENED);
			KUNIT_EXPECT_EQ(test, rnbd_clt_sess_state_usable(state), i >= early);
			KUNIT_EXPECT_EQ(test, rnbd_clt_sess_state_online(state), i >= early && up);

			up = !up;
			actions = sess_step(&state, up ? RNBD_CLT_SESS_EV_RECONNECTED :
							 RNBD_CLT_SESS_EV_DISCONNECTED);
			expected = up ? RNBD_CLT_SESS_DO_REOPEN : RNBD_CLT_SESS_DO_END_EPOCH;
			KUNIT_EXPECT_EQ(test, actions, i >= early ? expected : 0);
		}
	}
}

/* The server behind a reconnect may be another, with other features. */
static void sess_negotiates_in_each_epoch(struct kunit *test)
{
	enum rnbd_clt_sess_state state = RNBD_CLT_SESS_CONNECTED;

	sess_step(&state, RNBD_CLT_SESS_EV_NEGOTIATED);
	KUNIT_EXPECT_EQ(test, state, RNBD_CLT_SESS_READY);
	KUNIT_EXPECT_EQ(test, sess_step(&state, RNBD_CLT_SESS_EV_DISCONNECTED),
			RNBD_CLT_SESS_DO_END_EPOCH);
	sess_step(&state, RNBD_CLT_SESS_EV_NEGOTIATED);
	KUNIT_EXPECT_EQ(test, state, RNBD_CLT_SESS_OFFLINE);
	sess_step(&state, RNBD_CLT_SESS_EV_RECONNECTED);
	KUNIT_EXPECT_EQ(test, state, RNBD_CLT_SESS_CONNECTED);
}

static void sess_closing_is_final(struct kunit *test)
{
	enum rnbd_clt_sess_state from, state;
	enum rnbd_clt_sess_event event;

	for (from = RNBD_CLT_SESS_OPENING; from < RNBD_CLT_SESS_NR_STATES; from++) {
		if (!rnbd_clt_sess_state_usable(from))
			continue;
		state = from;
		sess_step(&state, RNBD_CLT_SESS_EV_UNUSED);
		for (event = 0; event < RNBD_CLT_SESS_NR_EVENTS; event++) {
			KUNIT_EXPECT_EQ(test, sess_step(&state, event), 0);
			KUNIT_EXPECT_EQ(test, state, RNBD_CLT_SESS_CLOSING);
		}
	}
	KUNIT_EXPECT_FALSE(test, rnbd_clt_sess_state_usable(RNBD_CLT_SESS_CLOSING));
}

/* What the files "state" and "io_state" read, as one disk goes through every state. */
static void disk_life(struct kunit *test)
{
	static const struct {
		enum rnbd_clt_disk_event event;
		const char *name;
		enum rnbd_clt_io_state gate;
	} steps[] = {
		{ RNBD_CLT_DISK_EV_OUTAGE,	"init",		RNBD_CLT_FAILING },
		{ RNBD_CLT_DISK_EV_OPENED,	"open",		RNBD_CLT_RUNNING },
		{ RNBD_CLT_DISK_EV_OUTAGE,	"closed",	RNBD_CLT_HOLDING },
		{ RNBD_CLT_DISK_EV_OUTAGE,	"closed",	RNBD_CLT_HOLDING },
		{ RNBD_CLT_DISK_EV_REFUSED,	"closed",	RNBD_CLT_FAILING },
		{ RNBD_CLT_DISK_EV_OUTAGE,	"closed",	RNBD_CLT_FAILING },
		{ RNBD_CLT_DISK_EV_OPENED,	"open",		RNBD_CLT_RUNNING },
		{ RNBD_CLT_DISK_EV_ID_GONE,	"closed",	RNBD_CLT_HOLDING },
		{ RNBD_CLT_DISK_EV_DELAYED,	"closed",	RNBD_CLT_HOLDING },
		{ RNBD_CLT_DISK_EV_OPENED,	"open",		RNBD_CLT_RUNNING },
		{ RNBD_CLT_DISK_EV_ID_GONE,	"closed",	RNBD_CLT_HOLDING },
		{ RNBD_CLT_DISK_EV_REVOKED,	"closed",	RNBD_CLT_FAILING },
		{ RNBD_CLT_DISK_EV_OUTAGE,	"closed",	RNBD_CLT_FAILING },
		{ RNBD_CLT_DISK_EV_UNMAPPED,	"unmapped",	RNBD_CLT_FAILING },
		{ RNBD_CLT_DISK_EV_OPENED,	"unmapped",	RNBD_CLT_FAILING },
	};
	enum rnbd_clt_disk_state state = RNBD_CLT_DISK_INIT;
	int i;

	for (i = 0; i < ARRAY_SIZE(steps); i++) {
		disk_step(&state, steps[i].event);
		KUNIT_EXPECT_STREQ_MSG(test, rnbd_clt_disk_state_name(state), steps[i].name,
				       "step %d", i);
		KUNIT_EXPECT_EQ_MSG(test, rnbd_clt_disk_state_gate(state), steps[i].gate,
				    "step %d", i);
	}
}

static void disk_check_move(struct kunit *test, enum rnbd_clt_disk_state from,
			    enum rnbd_clt_disk_event event)
{
	enum rnbd_clt_disk_state to = from;
	unsigned int actions = disk_step(&to, event);
	bool ran = rnbd_clt_disk_state_gate(from) == RNBD_CLT_RUNNING;
	bool runs = rnbd_clt_disk_state_gate(to) == RNBD_CLT_RUNNING;
	bool ends_id = event == RNBD_CLT_DISK_EV_ID_GONE || event == RNBD_CLT_DISK_EV_OUTAGE ||
		       event == RNBD_CLT_DISK_EV_UNMAPPED;

	/* IO starts only on a device that was just opened, and never outlasts its id. */
	if (event == RNBD_CLT_DISK_EV_OPENED)
		KUNIT_EXPECT_EQ(test, runs, from != RNBD_CLT_DISK_UNMAPPED);
	else
		KUNIT_EXPECT_EQ(test, runs, ran && !ends_id);
	if (event == RNBD_CLT_DISK_EV_UNMAPPED || from == RNBD_CLT_DISK_UNMAPPED)
		KUNIT_EXPECT_EQ(test, to, RNBD_CLT_DISK_UNMAPPED);

	/* A CLOSE with a stale id could hit another disk. */
	KUNIT_EXPECT_EQ(test, !!(actions & RNBD_CLT_DISK_DO_CLOSE),
			ran && event == RNBD_CLT_DISK_EV_UNMAPPED);
	KUNIT_EXPECT_EQ(test, !!(actions & RNBD_CLT_DISK_DO_ONLINE),
			runs && !ran && from != RNBD_CLT_DISK_INIT);
	/* Whoever stops the disk says so, or asks the server for the reason first. */
	if (!runs && to != from && to != RNBD_CLT_DISK_UNMAPPED)
		KUNIT_EXPECT_TRUE(test, actions & (RNBD_CLT_DISK_DO_OFFLINE |
						   RNBD_CLT_DISK_DO_ASK));
	if (from == RNBD_CLT_DISK_REVOKED && !runs)
		KUNIT_EXPECT_FALSE(test, rnbd_clt_disk_state_reopens(to));
	KUNIT_EXPECT_EQ(test, !!(actions & RNBD_CLT_DISK_DO_TRACE), (runs && !ran) ||
			strcmp(rnbd_clt_disk_state_name(from), rnbd_clt_disk_state_name(to)));
}

static void disk_every_move(struct kunit *test)
{
	enum rnbd_clt_disk_state from;
	enum rnbd_clt_disk_event event;

	for (from = RNBD_CLT_DISK_INIT; from < RNBD_CLT_DISK_NR_STATES; from++)
		for (event = 0; event < RNBD_CLT_DISK_NR_EVENTS; event++)
			disk_check_move(test, from, event);
}

static struct kunit_case client_state_cases[] = {
	KUNIT_CASE(sess_follows_transport),
	KUNIT_CASE(sess_negotiates_in_each_epoch),
	KUNIT_CASE(sess_closing_is_final),
	KUNIT_CASE(disk_life),
	KUNIT_CASE(disk_every_move),
	{}
};

RTRS_TEST_SUITE("rnbd-client-state", client_state_cases);

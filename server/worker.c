// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each link has one worker. It takes the events that others have raised, looks
 * each up in the table of link-state.c, and takes the action that it finds.
 * Only the worker changes the link's state, sets the link up, tears it down and
 * frees it, so none of these steps can race with another.
 */
#include "core/fault.h"
#include "admission.h"
#include "con-end.h"
#include "handshake.h"
#include "identity.h"
#include "link.h"
#include "pace.h"
#include "session.h"
#include "trace.h"
#include "worker.h"

#define RTRS_SRV_TICK_MS		1000
/* A link that waits for admission ticks faster, as each tick is an attempt. */
#define RTRS_SRV_ADMIT_RETRY_MS		50

static void rtrs_srv_worker_replaced(struct rtrs_srv_con *con)
{
	/* The connection may have parked a request, and missed the news of its slot. */
	rtrs_srv_queues_unpark(&con->queues);
	rtrs_srv_poller_kick(&con->poller);
	rtrs_srv_path_report_replaced(con);
}

static void rtrs_srv_worker_accept_con(struct rtrs_srv_link *link, struct rtrs_srv_con *con)
{
	unsigned long began = jiffies;
	int err;

	err = rtrs_srv_con_size_queues(con);
	if (err) {
		rtrs_srv_link_fail(link, err, "the RDMA device's queues are too small");
		return;
	}
	err = rtrs_srv_con_charge_queues(con);
	if (err && con->generation) {
		rtrs_srv_link_fail(link, err, "memory_budget_mb is used up");
		return;
	}
	if (err) {
		rtrs_srv_refuse(link, err, "memory_budget_mb is used up");
		return;
	}
	err = rtrs_srv_con_create_queues(con);
	if (!err)
		err = rtrs_srv_handshake_accept(con);
	rtrs_srv_pace_note_accept(began);
	if (err)
		rtrs_srv_link_fail(link, err, "cannot accept a connection");
	else if (con->generation)
		rtrs_srv_worker_replaced(con);
}

static void rtrs_srv_worker_accept(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con;

	while (!rtrs_srv_link_is_ending(link)) {
		con = rtrs_srv_cons_next_joiner(&link->cons);
		if (!con)
			break;
		rtrs_srv_worker_accept_con(link, con);
		/* The event for a connection that was lost while it waited has come too early. */
		if (rtrs_srv_con_is_lost(con))
			rtrs_srv_link_raise(link, RTRS_SRV_EV_CON_LOST);
	}
}

static void rtrs_srv_worker_start(struct rtrs_srv_link *link)
{
	int err;

	mutex_lock(&rtrs_srv_mutex);
	rtrs_srv_cons_complete(&link->cons);
	err = rtrs_srv_path_publish(link);
	mutex_unlock(&rtrs_srv_mutex);

	if (err)
		rtrs_srv_refuse(link, err, "cannot create the path's directory");
	else if (!link->handshake.ops->start(link))
		rtrs_srv_link_raise(link, RTRS_SRV_EV_STARTED);
}

static void rtrs_srv_worker_announce(struct rtrs_srv_link *link)
{
	/* The client was waiting for the server, so its silence so far does not count. */
	rtrs_srv_liveness_heard(link);
	link->worker.next_chores = jiffies;
	rtrs_srv_path_report_up(link);
}

/* Once a second, a connected link gives back unused memory and checks on the client. */
static void rtrs_srv_worker_do_chores(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con;

	rtrs_srv_cons_reap(link);
	rtrs_srv_for_each_con(con, link) {
		if (rtrs_srv_con_is_ending(con))
			continue;
		rtrs_srv_cache_trim(con, false);
		if (link->proto->trim)
			link->proto->trim(con);
	}
	/* A late tick counts as one, so that a stalled server does not blame its clients. */
	rtrs_srv_liveness_tick(link, RTRS_SRV_TICK_MS);
}

static void rtrs_srv_worker_watch(struct rtrs_srv_link *link)
{
	struct rtrs_srv_worker *worker = &link->worker;

	if (time_after_eq(jiffies, worker->next_chores)) {
		worker->next_chores = worker->next_tick;
		rtrs_srv_worker_do_chores(link);
	}
	if (rtrs_srv_stall_tick(link))
		worker->next_tick = jiffies + msecs_to_jiffies(RTRS_SRV_BUSY_TICK_MS);
}

static void rtrs_srv_worker_stop(struct rtrs_srv_link *link)
{
	char reason[RTRS_REASON_SIZE];

	rtrs_srv_cons_stop_all(link);

	rtrs_reason_format(&link->events.reason, reason, sizeof(reason));
	if (link->sess) {
		/* The queues go at once, however long a disk keeps the rest of the link. */
		rtrs_srv_identity_uncharge(link->account, link->cons.identity_charge,
					   RTRS_SRV_FIXED);
		rtrs_srv_sess_set_error(link->sess, link->path.base.name, reason);
	}
	rtrs_srv_path_report_down(link, reason);
}

/* Tears down a link of which the consumer has no request left. */
static void rtrs_srv_worker_release(struct rtrs_srv_link *link)
{
	/* A fence may be waiting for the link to leave, and need not wait for its queue pairs. */
	rtrs_srv_admission_leave(link);
	rtrs_srv_cons_await_stopped(link);
	if (link->cons.complete && link->proto->release)
		link->proto->release(link);
	rtrs_srv_handshake_exit(link);
	rtrs_srv_cons_free(&link->cons);
	if (link->sess)
		rtrs_srv_sess_put(link->sess);
}

static void rtrs_srv_worker_act(struct rtrs_srv_link *link, enum rtrs_srv_action action)
{
	const struct rtrs_srv_handshake_ops *handshake = link->handshake.ops;

	switch (action) {
	case RTRS_SRV_DO_ACCEPT:
		rtrs_srv_worker_accept(link);
		break;
	case RTRS_SRV_DO_READ_FIRST:
		handshake->read_first(link);
		break;
	case RTRS_SRV_DO_CHALLENGE:
		handshake->challenge(link);
		break;
	case RTRS_SRV_DO_READ_PROOF:
		handshake->read_proof(link);
		break;
	case RTRS_SRV_DO_ADMIT:
		rtrs_srv_admission_try(link);
		break;
	case RTRS_SRV_DO_INVITE:
		handshake->invite(link);
		break;
	case RTRS_SRV_DO_READ_START:
		handshake->read_start(link);
		break;
	case RTRS_SRV_DO_START:
		rtrs_srv_worker_start(link);
		break;
	case RTRS_SRV_DO_ANNOUNCE:
		rtrs_srv_worker_announce(link);
		break;
	case RTRS_SRV_DO_WATCH:
		rtrs_srv_worker_watch(link);
		break;
	case RTRS_SRV_DO_STOP_LOST:
		rtrs_srv_cons_stop_lost(link);
		break;
	case RTRS_SRV_DO_UNPARK:
		if (link->sess)
			rtrs_srv_sess_unpark(link->sess);
		break;
	case RTRS_SRV_DO_YIELD_NAME:
		rtrs_srv_admission_yield_name(link);
		break;
	case RTRS_SRV_DO_EXPIRE:
		rtrs_srv_handshake_expire(link);
		break;
	case RTRS_SRV_DO_REFUSE:
		rtrs_srv_handshake_send_refusal(link);
		break;
	case RTRS_SRV_DO_STOP:
		rtrs_srv_worker_stop(link);
		break;
	case RTRS_SRV_DO_RELEASE:
		rtrs_srv_worker_release(link);
		break;
	case RTRS_SRV_IGNORE:
	case RTRS_SRV_NR_ACTIONS:
		break;
	}
}

/* Rounding to whole seconds lets the ticks of all idle links share one wake-up. */
static void rtrs_srv_worker_set_tick(struct rtrs_srv_worker *worker)
{
	if (worker->state == RTRS_SRV_ADMITTING)
		worker->next_tick = jiffies + msecs_to_jiffies(RTRS_SRV_ADMIT_RETRY_MS);
	else
		worker->next_tick = round_jiffies(jiffies + msecs_to_jiffies(RTRS_SRV_TICK_MS));
}

static void rtrs_srv_worker_handle(struct rtrs_srv_link *link, enum rtrs_srv_event event)
{
	struct rtrs_srv_worker *worker = &link->worker;
	struct rtrs_srv_move move = rtrs_srv_link_next(worker->state, event);

	if (move.next != worker->state) {
		trace_rtrs_srv_path_state(link, move.next);
		WRITE_ONCE(worker->state, move.next);
		worker->state_since = jiffies;
		rtrs_srv_worker_set_tick(worker);
	}
	if (rtrs_srv_is_setup_step(move.action) && rtrs_should_fail(RTRS_FAULT_CONNECT))
		rtrs_srv_link_fail(link, -EIO, "injected fault");
	else
		rtrs_srv_worker_act(link, move.action);
}

static void rtrs_srv_worker_run(struct work_struct *work)
{
	struct rtrs_srv_link *link = container_of(work, struct rtrs_srv_link, events.work.work);
	struct rtrs_srv_worker *worker = &link->worker;
	enum rtrs_srv_event event;

	while (rtrs_srv_events_take(&link->events, &event))
		rtrs_srv_worker_handle(link, event);
	if (worker->state == RTRS_SRV_CLOSED) {
		rtrs_srv_link_destroy(link);
		return;
	}

	if (time_after_eq(jiffies, worker->next_tick)) {
		rtrs_srv_worker_set_tick(worker);
		rtrs_srv_worker_handle(link, RTRS_SRV_EV_TICK);
	}
	rtrs_srv_events_run_at(&link->events, worker->next_tick);
}

/* The worker first runs when the link gets its first connection. */
void rtrs_srv_worker_init(struct rtrs_srv_link *link)
{
	link->worker.state = RTRS_SRV_GREETING;
	rtrs_srv_worker_set_tick(&link->worker);
	rtrs_srv_events_init(&link->events, rtrs_srv_worker_run);
}

/* Gives @link a connection for its worker to accept. Called by the listener. */
void rtrs_srv_worker_add_con(struct rtrs_srv_link *link, struct rtrs_srv_con *con,
			     struct rdma_cm_id *cm_id, u16 cid)
{
	/* The worker takes the mutex to get at @con, so it sees all of this done. */
	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_con_attach(con, link, cm_id, cid, &rtrs_srv_poller_con_ops);
	rtrs_srv_poller_init(con);
	rtrs_srv_liveness_heard(link);
	rtrs_srv_link_raise(link, RTRS_SRV_EV_JOIN);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The driver of a sick disk can keep an open waiting for any time. A request that waited
 * with it would hold up its client's return from an outage, and with that all of the
 * client's disks (guarantee 10).
 *
 * So an OPEN runs in an opener, a work item that can outlast the request. If the opener
 * stays in the driver, the request is answered with EINPROGRESS. The client then either
 * asks again and finds the mapping, or sends a RELEASE, which withdraws the opener.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kref.h>
#include <linux/slab.h>

#include "error.h"
#include "open.h"
#include "opener.h"
#include "session.h"
#include "stats.h"

#define RNBD_SRV_DRIVER_WAIT	(HZ / 2)
/* With this many openers in a session, the requests wait for theirs, so their slots bound them. */
#define RNBD_SRV_MAX_OPENERS	256

/**
 * struct rnbd_srv_opener - an OPEN that is being served
 * @work: serves it
 * @refs: one for @work, and one for the request
 * @sess: the session, which lasts until @ticket has left
 * @ticket: its place among the session's requests
 * @ask: what the client wants
 * @done: @err and @reply are set
 * @err: the result
 * @reply: the answer
 */
struct rnbd_srv_opener {
	struct work_struct work;
	struct kref refs;
	struct rnbd_srv_sess *sess;
	struct rnbd_srv_ticket ticket;
	struct rnbd_srv_ask ask;
	struct completion done;
	int err;
	union rnbd_open_reply reply;
};

static void rnbd_srv_opener_free(struct kref *refs)
{
	kfree(container_of(refs, struct rnbd_srv_opener, refs));
}

static void rnbd_srv_opener_work(struct work_struct *work)
{
	struct rnbd_srv_opener *opener = container_of(work, struct rnbd_srv_opener, work);
	const struct rnbd_srv_ask *ask = &opener->ask;
	struct rnbd_srv_sess *sess = opener->sess;
	int err;

	err = rnbd_srv_open(sess, ask, &opener->ticket, &opener->reply);
	/* A client that is told to ask again has not been refused yet. */
	if (err && err != -EINPROGRESS)
		rnbd_srv_count_refused_open();
	if (err)
		rnbd_srv_log(&sess->log, pr_warn, "refused %s (%s): %s (%pe)", ask->name,
			     rnbd_access_mode_name(ask->mode), rnbd_refusal(err), ERR_PTR(err));
	atomic_dec(&sess->nr_openers);
	rnbd_srv_order_leave(&sess->order, &opener->ticket);
	opener->err = err;
	complete(&opener->done);
	kref_put(&opener->refs, rnbd_srv_opener_free);
}

/* Returns false if the opener has been in the driver for too long, and the caller @may_leave. */
static bool rnbd_srv_opener_wait(struct rnbd_srv_opener *opener, bool may_leave)
{
	while (!wait_for_completion_timeout(&opener->done, RNBD_SRV_DRIVER_WAIT))
		if (may_leave && READ_ONCE(opener->ticket.in_driver))
			return false;
	return true;
}

/* Serves the OPEN that has @ticket, which this takes over. Returns as rnbd_srv_open() does. */
int rnbd_srv_opener_run(struct rnbd_srv_sess *sess, const struct rnbd_srv_ask *ask,
			struct rnbd_srv_ticket *ticket, union rnbd_open_reply *reply)
{
	struct rnbd_srv_opener *opener;
	bool may_leave;
	int err;

	err = rnbd_srv_order_await(&sess->order, ticket);
	opener = err ? NULL : kzalloc_obj(*opener);
	if (!opener) {
		rnbd_srv_order_leave(&sess->order, ticket);
		return err ?: -ENOMEM;
	}
	INIT_WORK(&opener->work, rnbd_srv_opener_work);
	kref_init(&opener->refs);
	kref_get(&opener->refs);
	init_completion(&opener->done);
	opener->sess = sess;
	opener->ask = *ask;
	rnbd_srv_order_pass_on(&sess->order, ticket, &opener->ticket, opener->ask.name,
			       ask->legacy ? NULL : opener->ask.token);
	may_leave = atomic_inc_return(&sess->nr_openers) <= RNBD_SRV_MAX_OPENERS && !ask->legacy;
	queue_work(rnbd_srv_sess_wq, &opener->work);

	if (rnbd_srv_opener_wait(opener, may_leave)) {
		*reply = opener->reply;
		err = opener->err;
	} else {
		rnbd_srv_log(&sess->log, pr_warn, "the device of %s is slow to open", ask->name);
		err = -EINPROGRESS;
	}
	kref_put(&opener->refs, rnbd_srv_opener_free);
	return err;
}
